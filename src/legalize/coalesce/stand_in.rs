//! Gives the lanes of a load that are off an index that cannot fault, without a search for a lane that is on.
//!
//! That search is a long chain of instructions, and the load waits for all of it. Here it waits for one select:
//!
//! | Where | The lanes that are off take |
//! | --- | --- |
//! | The base is in an object that is large enough | Zero |
//! | The index has 64 bits, and counts bytes | The distance to scratch memory |
//! | A loop that keeps the base | An index that an earlier trip has read at |

use super::groups::{Field, span};
use super::{Coalescer, Start, repeat};
use crate::analysis::bounds;
use crate::ir::types::I8;
use crate::ir::{Class, Func, Inst, Loop, Loops, Op, Value};
use crate::legalize::fork::Fork;
use crate::opt::address_builder::Indexed;
use cranelift_entity::EntitySet;

/// The most scratch memory that the fields of one lane may take.
const MOST_SCRATCH_BYTES: i64 = 1024;
/// How many operations of a loop may go into a base that it does not change.
const MOST_DEPTH: u32 = 4;

/// A load that is about to be made before `anchor`, lane by lane.
pub(super) struct MaskedLoad<'a> {
    pub(super) anchor: Inst,
    pub(super) start: Start,
    pub(super) indexed: &'a Indexed,
    pub(super) fields: &'a [Field],
    pub(super) mask: Value,
    pub(super) some_active: bool,
}

impl Coalescer<'_, '_> {
    /// An index at which every lane may load, and which is the load's own where its mask is on.
    pub(super) fn index_for_all_lanes(&mut self, load: &MaskedLoad) -> Option<Value> {
        if !load.indexed.lane_offsets.is_empty() {
            return None;
        }
        let stand_in = self.zero(load).or_else(|| self.index_of_scratch(load)).or_else(|| self.read_earlier(load))?;
        Some(self.func.before(load.anchor).select(load.mask, load.indexed.index, stand_in))
    }

    fn zero(&mut self, load: &MaskedLoad) -> Option<Value> {
        let (offset, span) = (i64::from(load.start.mem.offset), span(load.fields));
        let is_safe =
            bounds::holds_bytes(self.func, self.cx.module, load.start.base, offset + span.start..offset + span.end);
        is_safe.then(|| self.func.constant(self.func.ty(load.indexed.index), 0))
    }

    fn index_of_scratch(&mut self, load: &MaskedLoad) -> Option<Value> {
        let (ty, span) = (self.func.ty(load.indexed.index), span(load.fields));
        if ty.lane_bits() != 64 || load.indexed.scale != 1 || span.end - span.start > MOST_SCRATCH_BYTES {
            return None;
        }
        let scratch = self.scratch.stand_in(self.func, (span.end - span.start) as u32);
        let mut b = self.func.before(load.anchor);
        let first_byte = i64::from(load.start.mem.offset) + span.start;
        let start = b.with_constant(Op::Sub, scratch, first_byte as u64);
        let distance = b.binary(Op::Sub, start, load.start.base);
        Some(b.splat(ty, distance))
    }

    /// The first trip that comes here searches for a lane that is on, and the later ones keep its index.
    fn read_earlier(&mut self, load: &MaskedLoad) -> Option<Value> {
        let this = self.current_loop.filter(|_| load.some_active && self.cfg.is_reducible())?;
        if !self.is_unchanged_by(this, load.start.base, MOST_DEPTH) || self.loops_with_calls.contains(this) {
            return None;
        }
        let ty = self.func.ty(load.indexed.index);
        let (is_found, found) = (self.variables.add(I8), self.variables.add(ty));
        let before_loop = self.exits[self.cfg.dominator(self.loops.all[this].header)].expect("each block has an end");
        let mut b = self.func.before(before_loop);
        let [no, yes] = [0, 1].map(|bits| b.constant(I8, bits));
        let undefined = b.undef(ty);
        self.variables.set(&mut b, is_found, no);
        self.variables.set(&mut b, found, undefined);

        let has_index = self.variables.get(&mut self.func.before(load.anchor), is_found);
        let fork = Fork::likely(self.func, load.anchor, has_index);
        let mut b = self.func.before(fork.if_false);
        let index = repeat::last_active_lane(&mut b, self.cx.machine, load.indexed.index, load.mask);
        self.variables.set(&mut b, found, index);
        let mut b = self.func.before(load.anchor);
        self.variables.set(&mut b, is_found, yes);
        Some(self.variables.get(&mut b, found))
    }

    fn is_unchanged_by(&self, this: Loop, value: Value, depth: u32) -> bool {
        let block = self.func.def_block(value);
        // The blocks that forks have added are not in the graph.
        if self.exits[block].is_some() && !self.loops.contains(this, block) {
            return true;
        }
        let (op, args) = self.func.view(value);
        op.is_pure() && depth > 0 && args.iter().all(|&arg| self.is_unchanged_by(this, arg, depth - 1))
    }
}

/// The loops in which memory might be freed between one trip and the next.
pub(super) fn loops_with_calls(func: &Func, loops: &Loops) -> EntitySet<Loop> {
    let mut found = EntitySet::new();
    for block in func.blocks().filter(|&block| loops.depth(block) > 0) {
        if func.insts(block).any(|inst| func.op(inst).class() == Class::Barrier) {
            loops.around(block).for_each(|this| _ = found.insert(this));
        }
    }
    found
}
