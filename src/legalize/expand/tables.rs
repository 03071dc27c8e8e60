//! The stack slots in which a vector waits to be read at a lane that is known only at run time.
//!
//! Each such use is over within its block, so the blocks share their slots. A slot for each use would give a long
//! function a frame of several pages, which every call has to probe.

use crate::ir::{Align, Block, Func, StackSlot};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Tables {
    by_size: FxHashMap<u32, Row>,
    /// Where the instruction that is being expanded lies. Each block's instructions come in one run.
    pub(super) block: Option<Block>,
}

#[derive(Default)]
struct Row {
    slots: Vec<StackSlot>,
    /// The block that took a slot last, and how many it has taken.
    taker: Option<Block>,
    taken: usize,
}

impl Tables {
    /// A slot that nothing else in this block uses, which leaves the scheduler free to overlap the uses.
    pub(super) fn take(&mut self, func: &mut Func, bytes: u32, align: Align) -> StackSlot {
        let row = self.by_size.entry(bytes).or_default();
        if row.taker != self.block {
            (row.taker, row.taken) = (self.block, 0);
        }
        if row.taken == row.slots.len() {
            row.slots.push(func.add_slot(bytes, align));
        }
        row.taken += 1;
        row.slots[row.taken - 1]
    }
}
