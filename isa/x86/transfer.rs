//! The instructions that load, store and copy a register of any class.

use super::inst::Inst;
use super::opcodes::Opcode::*;
use super::registers::{GENERAL, MASK, Reg, VECTOR};
use regalloc2::RegClass;

/// The instruction that loads this many bytes into a register, and clears the rest. It has no operands yet.
pub(crate) fn load(class: RegClass, bytes: u8) -> Inst {
    match (class, bytes) {
        (GENERAL, 1) => Inst::new(Movzx_8, 4),
        (GENERAL, 2) => Inst::new(Movzx_16, 4),
        (GENERAL, _) => Inst::new(Mov, bytes),
        (MASK, _) => Inst::new(Kmovq, 16),
        (VECTOR, 4) => Inst::new(Movss_load, 16),
        (VECTOR, 8) => Inst::new(Movsd_load, 16),
        (VECTOR, _) => Inst::new(Movups, bytes),
    }
}

/// The instruction that stores this many of a register's low bytes. It has no address yet.
pub(crate) fn store(reg: Reg, bytes: u8) -> Inst {
    let inst = match (reg.class(), bytes) {
        (GENERAL, _) => Inst::new(Mov_store, bytes),
        (MASK, _) => Inst::new(Kmovq_store, 16),
        (VECTOR, 4) => Inst::new(Movss_store, 16),
        (VECTOR, 8) => Inst::new(Movsd_store, 16),
        (VECTOR, _) => Inst::new(Movups_store, bytes),
    };
    inst.a(reg)
}

/// The instruction that copies one register to another of its class.
pub(crate) fn copy(to: Reg, from: Reg, bytes: u8) -> Inst {
    let inst = match to.class() {
        GENERAL => Inst::new(Mov, 8),
        VECTOR => Inst::new(Movaps, bytes),
        MASK => Inst::new(Kmovq, 16),
    };
    inst.dst(to).b(from)
}
