//! The instructions that load, store and copy a register of any class.

use super::encode::Opcode::*;
use super::inst::{GENERAL, Inst, MASK, Reg, VECTOR};
use regalloc2::RegClass;

/// The instruction that loads this many bytes into a register, and clears the rest.
pub(crate) fn load(class: RegClass, bytes: u8) -> Inst {
    match (class, bytes) {
        (GENERAL, 1) => Inst::new(Movzx_8, 4),
        (GENERAL, 2) => Inst::new(Movzx_16, 4),
        (GENERAL, _) => Inst::new(Mov, bytes),
        (MASK, _) => Inst::new(Kmovq, 16),
        (_, 4) => Inst::new(Movss_load, 16),
        (_, 8) => Inst::new(Movsd_load, 16),
        _ => Inst::new(Movups, bytes),
    }
}

/// The instruction that stores this many of a register's low bytes.
pub(crate) fn store(reg: Reg, bytes: u8) -> Inst {
    let inst = match (reg.class(), bytes) {
        (GENERAL, _) => Inst::new(Mov_store, bytes),
        (MASK, _) => Inst::new(Kmovq_store, 16),
        (_, 4) => Inst::new(Movss_store, 16),
        (_, 8) => Inst::new(Movsd_store, 16),
        _ => Inst::new(Movups_store, bytes),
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
