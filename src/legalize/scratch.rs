//! Stack memory that a function's lane-by-lane accesses share.

use crate::ir::types::I64;
use crate::ir::{Align, Builder, Func, Mem, Op, StackSlot, Value};

/// Each use is over before the next begins.
#[derive(Default)]
pub(super) struct Scratch {
    lanes: Option<StackSlot>,
    stand_in: Option<StackSlot>,
}

/// The address of a slot, which is made or enlarged to hold `bytes`.
fn reserve(func: &mut Func, slot: &mut Option<StackSlot>, bytes: u32, align: Align) -> Value {
    let slot = *slot.get_or_insert_with(|| func.add_slot(bytes, align));
    let data = &mut func.slots[slot];
    (data.size, data.align) = (data.size.max(bytes), data.align.max(align));
    func.intern(Op::StackAddr(slot), I64)
}

impl Scratch {
    /// Stores vectors where scalar loads can reach their lanes. Gives the address, and each one's offset.
    pub(super) fn spill(&mut self, b: &mut Builder, vectors: &[Value]) -> (Value, Vec<i32>) {
        let each = vectors.iter().map(|&vector| b.ty(vector).bytes()).max().unwrap_or(0);
        let memory = reserve(b.func, &mut self.lanes, each * vectors.len() as u32, Align::of(each.min(32).into()));
        let offsets: Vec<i32> = (0..vectors.len() as i32).map(|index| index * each as i32).collect();
        for (&vector, &offset) in vectors.iter().zip(&offsets) {
            b.effect(Op::Store(Mem::at(offset)), &[vector, memory]);
        }
        (memory, offsets)
    }

    /// Memory that a lane that is off can read and write in place of its own.
    pub(super) fn stand_in(&mut self, func: &mut Func, bytes: u32) -> Value {
        reserve(func, &mut self.stand_in, bytes, Align::of(16))
    }
}
