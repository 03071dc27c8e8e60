//! Code that is being written: its bytes so far, with their relocations and their effects on the frame.

use super::encode::{self, Reach};
use super::inst::{Anchor, Condition, Inst};
use super::opcodes::Opcode;
use super::registers::physical;
use super::unwind::{FrameChange, FrameEvent};
use crate::ir::Symbol;
use crate::isa::{AddressPart, Code, Referent, Relocation};
use regalloc2::PReg;
use std::sync::Arc;

/// The fields are those of [`Code`].
#[derive(Default)]
pub(super) struct CodeBuffer {
    pub(super) bytes: Vec<u8>,
    pub(super) constants: Vec<u8>,
    pub(super) relocations: Vec<Relocation>,
    pub(super) frame_events: Vec<FrameEvent>,
    /// Whether instructions that have both an SSE and an AVX encoding get the latter.
    pub(super) has_avx: bool,
}

/// A jump that has been written before its target.
#[must_use]
pub(super) struct ForwardJump {
    /// The offset just after it.
    end: usize,
    reach: Reach,
}

impl CodeBuffer {
    pub(super) fn finish(self) -> Code {
        let Self { bytes, constants, relocations, frame_events, .. } = self;
        Code { bytes, constants, relocations, description: None, unwind: Arc::new(frame_events) }
    }

    /// Appends an instruction. Its registers must be physical, and its address must not be in the frame or the pool.
    pub(super) fn put(&mut self, inst: Inst) {
        let displacement_offset = encode::instruction(&mut self.bytes, &inst, self.has_avx);
        let (Some(offset), Some(memory)) = (displacement_offset, inst.memory) else { return };
        let referent = match memory.anchor {
            Anchor::Symbol(symbol) => Referent::Address(symbol),
            Anchor::GotEntry(symbol) => Referent::GotEntry(symbol),
            Anchor::Constants => Referent::Constants,
            unresolved => unreachable!("{unresolved:?} has no place yet"),
        };
        self.relocate(offset, referent, memory.displacement);
    }

    /// Notes a displacement in the last instruction. The processor counts it from that instruction's end.
    fn relocate(&mut self, offset: usize, referent: Referent, displacement: i32) {
        let addend = displacement - (self.bytes.len() - offset) as i32;
        self.relocations.push(Relocation { offset: offset as u32, referent, addend, part: AddressPart::Distance });
    }

    /// Appends `reg = reg op immediate`, on so many bytes.
    pub(super) fn update(&mut self, opcode: Opcode, size: u8, reg: PReg, immediate: i32) {
        self.put(Inst::new(opcode, size).dst(physical(reg)).b(physical(reg)).imm(immediate));
    }

    pub(super) fn move_immediate(&mut self, reg: PReg, value: u64) {
        encode::move_immediate(&mut self.bytes, physical(reg), value);
    }

    pub(super) fn push(&mut self, reg: PReg) {
        encode::push(&mut self.bytes, physical(reg));
        self.note(FrameChange::Push(reg));
    }

    pub(super) fn pop(&mut self, reg: PReg) {
        encode::pop(&mut self.bytes, physical(reg));
    }

    /// Notes what the last instruction did to the frame.
    pub(super) fn note(&mut self, change: FrameChange) {
        self.frame_events.push(FrameEvent { end: self.bytes.len() as u32, change });
    }

    pub(super) fn call(&mut self, callee: Symbol) {
        encode::call(&mut self.bytes);
        self.relocate(self.bytes.len() - 4, Referent::Callee(callee), 0);
    }

    pub(super) fn tail_call(&mut self, callee: Symbol) {
        encode::jump(&mut self.bytes, None, 0, Reach::Long);
        self.relocate(self.bytes.len() - 4, Referent::Callee(callee), 0);
    }

    /// Appends a jump to the place where [`Self::land`] will be called.
    pub(super) fn skip_if(&mut self, condition: Condition, reach: Reach) -> ForwardJump {
        encode::jump(&mut self.bytes, Some(condition), 0, reach);
        ForwardJump { end: self.bytes.len(), reach }
    }

    pub(super) fn land(&mut self, jump: ForwardJump) {
        let distance = (self.bytes.len() - jump.end) as i32;
        let width = jump.reach.distance_bytes();
        self.bytes[jump.end - width..jump.end].copy_from_slice(&distance.to_le_bytes()[..width]);
    }
}
