//! Writes out an allocation: each instruction with its physical registers, and each move as an instruction.

use super::register_set::Register;
use super::spills::Slots;
use super::{Allocator, Assigned, Move, Storage};
use crate::isa::x86::body::{Body, Constant};
use crate::isa::x86::inst::{Address, Anchor, Detail, Inst, Role};
use crate::isa::x86::opcodes::Opcode;
use crate::isa::x86::registers::NONE;
use crate::isa::x86::transfer::{copy, load, store};

/// The new instructions of each block. The moves must have been sorted by position.
pub(super) fn blocks(allocator: &Allocator, slots: &Slots) -> Vec<Vec<Inst>> {
    let body = allocator.body;
    let mut moves = allocator.moves.iter().peekable();
    let mut blocks = Vec::with_capacity(body.blocks.len());
    for (number, block) in body.blocks.iter().enumerate() {
        let mut insts = Vec::with_capacity(block.insts.len() * 5 / 4);
        for position in allocator.flow.positions(number) {
            let Assigned { inst, registers } = &allocator.assigned[position as usize];
            while let Some(&(_, step)) = moves.next_if(|&&(before, _)| before == position) {
                insts.push(move_instruction(body, slots, step, inst));
            }
            let mut physical = *inst;
            for (reg, register) in physical.regs.iter_mut().zip(registers) {
                *reg = register.map_or(NONE, Register::operand);
            }
            let is_b_at_home = inst.has(Role::B) && !physical.has(Role::B);
            if is_b_at_home {
                physical = physical.at(address_of(body, slots, allocator.home(inst[Role::B])));
            }
            insts.push(physical);
        }
        blocks.push(insts);
    }
    blocks
}

/// The instruction for a move that comes just before `next`.
fn move_instruction(body: &Body, slots: &Slots, Move { to, from, bytes }: Move, next: &Inst) -> Inst {
    match (to, from) {
        (Storage::Register(to), Storage::Register(from)) => copy(to.operand(), from.operand(), bytes),
        (Storage::Register(to), Storage::Constant(value)) => {
            let opcode = if next.reads_flags() { Opcode::Materialize_keeping_flags } else { Opcode::Materialize };
            Inst::new(opcode, bytes).dst(to.operand()).with_detail(Detail::Constant(value))
        }
        (Storage::Register(to), slot) => load(to.class(), bytes).dst(to.operand()).at(address_of(body, slots, slot)),
        (slot, Storage::Register(from)) => store(from.operand(), bytes).at(address_of(body, slots, slot)),
        _ => unreachable!("a move goes to or from a register"),
    }
}

/// The address of a slot, or of a constant in the pool.
fn address_of(body: &Body, slots: &Slots, storage: Storage) -> Address {
    if let Storage::Constant(value) = storage
        && let Some(Constant::Bytes(entry)) = body.info(value).constant
    {
        return Address::at(Anchor::Pool(entry), 0);
    }
    Address::at(Anchor::Spills, slots.offset(storage) as i32)
}
