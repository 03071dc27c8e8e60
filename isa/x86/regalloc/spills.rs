//! Stores each value whose slot is read, and gives the slots their places in the frame.
//!
//! A value never changes, so one store is enough, provided that it comes before every read on every path. Just after
//! the definition is always such a place. But a value is often evicted only on a path that seldom runs, or only after
//! the loop that defines it:
//!
//! ```text
//!       x = ...                      a store here would run every time
//!       branch rare, done
//! rare: call f        evicts x       a store here runs only when it is needed
//!       use x
//! ```
//!
//! So the store goes at the start of the block that runs least, among those that still have the value in a register
//! and dominate all the reads.

use super::flow::Position;
use super::hints::{BundleId, Span};
use super::register_set::Register;
use super::state::held_values;
use super::{Allocator, Move, Storage};
use crate::isa::x86::registers::Reg;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How far up the dominator tree from a value's first eviction a place for its store is looked for.
const MOST_STEPS: usize = 24;

/// What the walk has learnt of one value.
#[derive(Clone, Copy, Default)]
pub(super) struct SpillInfo {
    /// `None` for a constant, and for a parameter that arrives in its slot.
    pub(super) defined_in: Option<Register>,
    /// The first block in which it lost its register.
    pub(super) first_evicted_in: Option<u32>,
    /// The blocks that read it from its home, as the least and the greatest of their numbers in the dominator tree.
    /// A block dominates them all if it dominates those two.
    readers: Option<(u32, u32)>,
}

impl SpillInfo {
    pub(super) fn is_home_read(&self) -> bool {
        self.readers.is_some()
    }

    /// Whether the value will be in its slot, whatever is decided from now on.
    pub(super) fn reaches_its_slot(&self) -> bool {
        self.is_home_read() || self.defined_in.is_none()
    }
}

/// The layout of the part of the frame that is the allocator's.
pub(super) struct Slots {
    /// By bundle.
    offsets: Vec<u32>,
    borrow_slot_offset: u32,
    pub(super) total_bytes: u32,
}

impl Slots {
    pub(super) fn offset(&self, storage: Storage) -> u32 {
        match storage {
            Storage::Slot(bundle) => self.offsets[bundle.index()],
            Storage::CycleSlot => 0,
            Storage::BorrowSlot => self.borrow_slot_offset,
            Storage::Register(_) | Storage::Constant(_) => unreachable!("{storage:?} is not in the frame"),
        }
    }
}

/// A bundle that needs a slot.
struct SlotRequest {
    bundle: BundleId,
    bytes: u32,
    span: Span,
}

impl Allocator<'_> {
    /// Gives a value's home, and notes that the current block reads it there, so that it will have been stored.
    pub(super) fn read_home(&mut self, value: Reg) -> Storage {
        let reader = self.flow.blocks[self.block].subtree.start;
        let readers = &mut self.spills[value.vreg()].readers;
        let (least, greatest) = readers.unwrap_or((reader, reader));
        *readers = Some((least.min(reader), greatest.max(reader)));
        self.home(value)
    }

    /// Adds the stores, and sorts all moves by position. A store comes before the other moves at its position, as
    /// those may overwrite its register.
    pub(super) fn add_spill_stores(&mut self) {
        let mut moves = Vec::with_capacity(self.moves.len() * 3 / 2);
        for (number, (spill, info)) in self.spills.iter().zip(&self.body.regs).enumerate() {
            let (Some(defined_in), Some(readers)) = (spill.defined_in, spill.readers) else { continue };
            let value = Reg::new(number, info.class);
            let range = self.live.range(value);
            let after_definition = if range.is_param { range.start } else { range.start + 1 };
            let (position, register) = self.later_store(value, readers).unwrap_or((after_definition, defined_in));
            moves.push((position, Move { to: self.home(value), from: Storage::Register(register), bytes: info.bytes }));
        }
        moves.append(&mut self.moves);
        moves.sort_by_key(|&(position, _)| position);
        self.moves = moves;
    }

    /// The best start of a block at which to store a value, with the register that it is in there. It is one that runs
    /// no more often than the definition.
    fn later_store(&self, value: Reg, (least_reader, greatest_reader): (u32, u32)) -> Option<(Position, Register)> {
        let frequency = |block: usize| (!self.body.blocks[block].cold, self.body.blocks[block].loop_depth);
        let defining_block = self.live.range(value).block as usize;
        let mut best: Option<(usize, Register)> = None;
        let mut block = self.spills[value.vreg()].first_evicted_in? as usize;
        for _ in 0..MOST_STEPS {
            if block <= defining_block {
                break;
            }
            let dominated = &self.flow.blocks[block].subtree;
            let precedes_reads = dominated.contains(&least_reader) && dominated.contains(&greatest_reader);
            let is_better = match best {
                Some((other, _)) => frequency(block) < frequency(other),
                None => frequency(block) <= frequency(defining_block),
            };
            if precedes_reads
                && is_better
                && let Some((register, _)) = held_values(&self.block_entries[block]).find(|&(_, held)| held == value)
            {
                best = Some((block, register));
            }
            block = self.flow.blocks[block].dominator;
        }
        best.map(|(block, register)| (self.flow.positions(block).start, register))
    }

    /// The largest slots come first, which keeps each one aligned. Bundles of one size share a slot if their spans do
    /// not overlap.
    pub(super) fn lay_out_slots(&self) -> Slots {
        let widest = u32::from(self.widest_value_bytes);
        let needs_temporaries =
            self.moves.iter().any(|(_, step)| matches!(step.to, Storage::CycleSlot | Storage::BorrowSlot));
        let mut slots = Slots {
            offsets: vec![0; self.hints.spans.len()],
            borrow_slot_offset: widest,
            total_bytes: if needs_temporaries { 2 * widest } else { 0 },
        };
        let mut requests = self.slot_requests();
        requests.sort_by_key(|request| (Reverse(request.bytes), request.span));
        for same_size in requests.chunk_by(|a, b| a.bytes == b.bytes) {
            // Each slot of this size, with the last position at which it is in use. The earliest is on top.
            let mut in_use = BinaryHeap::new();
            for request in same_size {
                let offset = if let Some(&Reverse((last_use, offset))) = in_use.peek()
                    && last_use < request.span.start
                {
                    in_use.pop();
                    offset
                } else {
                    let offset = slots.total_bytes;
                    slots.total_bytes += request.bytes;
                    offset
                };
                in_use.push(Reverse((request.span.end, offset)));
                slots.offsets[request.bundle.index()] = offset;
            }
        }
        slots
    }

    /// One for each bundle whose slot some move writes.
    fn slot_requests(&self) -> Vec<SlotRequest> {
        // By bundle, the span in which its slot is in use, if it is at all.
        let mut spans: Vec<Option<Span>> = vec![None; self.hints.spans.len()];
        for &(position, step) in &self.moves {
            if let Storage::Slot(bundle) = step.to {
                // A jump writes a parameter's slot outside the parameter's live range.
                let span = spans[bundle.index()].get_or_insert(self.hints.spans[bundle.index()]);
                *span = Span { start: span.start.min(position), end: span.end.max(position) };
            }
        }
        let mut sizes = vec![0; spans.len()];
        for (hints, info) in self.hints.values.iter().zip(&self.body.regs) {
            let size = &mut sizes[hints.bundle.index()];
            *size = info.bytes.max(*size);
        }
        let mut requests = Vec::new();
        for (index, span) in spans.into_iter().enumerate() {
            if let Some(span) = span {
                requests.push(SlotRequest { bundle: BundleId(index as u32), bytes: sizes[index].into(), span });
            }
        }
        requests
    }
}
