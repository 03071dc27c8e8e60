//! Stores the values that are read back from memory, and gives their families slots in the frame.

use super::{Allocator, Move, Place, Unit};
use crate::isa::x86::inst::Reg;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// How far up from a value's first eviction a cheap place for its store is looked for.
const MOST_STEPS: usize = 24;

#[derive(Clone, Copy, Default)]
pub(super) struct Spill {
    /// Nothing for a parameter that arrives in its slot.
    pub(super) defined_in: Option<Unit>,
    /// The first block in which it lost its unit.
    pub(super) evicted_in: Option<u32>,
    /// The least and the greatest number, in the dominator tree, of the blocks that read its slot.
    read_in: Option<(u32, u32)>,
}

impl Spill {
    pub(super) fn is_read(&self) -> bool {
        self.read_in.is_some()
    }
}

pub(super) struct Slots {
    /// By family.
    offsets: Vec<u32>,
    temporaries: [u32; 2],
    pub(super) bytes: u32,
}

impl Slots {
    pub(super) fn offset(&self, place: Place) -> u32 {
        match place {
            Place::Slot(family) => self.offsets[family as usize],
            Place::Temporary(index) => self.temporaries[usize::from(index)],
            Place::Unit(_) | Place::Constant(_) => unreachable!("{place:?} is not in the frame"),
        }
    }
}

impl Allocator<'_> {
    /// Where a value is when it is in no unit. It will have been stored before `block` reads it there.
    pub(super) fn read_home(&mut self, value: Reg, block: usize) -> Place {
        let (number, read_in) = (self.live.blocks[block].dominated.0, &mut self.spills[value.vreg()].read_in);
        *read_in =
            Some(read_in.map_or((number, number), |(least, greatest)| (least.min(number), greatest.max(number))));
        self.home(value)
    }

    /// Whether a value goes to its slot in any case.
    pub(super) fn is_stored(&self, value: Reg) -> bool {
        self.spills[value.vreg()].is_read() || self.spills[value.vreg()].defined_in.is_none()
    }

    /// The block that runs least, of those that start with a value in a unit and come before all reads of its slot.
    fn cheapest_store(&self, value: Reg) -> Option<(u32, Unit)> {
        let (spill, defining) = (self.spills[value.vreg()], self.live.values[value.vreg()].block as usize);
        let (least, greatest) = spill.read_in?;
        let heat = |block: usize| (!self.body.blocks[block].cold, self.body.blocks[block].loop_depth);
        let upward = std::iter::successors(spill.evicted_in.map(|block| block as usize), |&block| {
            Some(self.live.blocks[block].dominator)
        });
        let candidates = upward.take_while(|&block| block > defining).take(MOST_STEPS).filter_map(|block| {
            let (first, end) = self.live.blocks[block].dominated;
            (first <= least && greatest < end && heat(block) <= heat(defining)).then_some(())?;
            Some((block, Unit(self.entries[block].iter().position(|&held| held == value)? as u8)))
        });
        candidates.min_by_key(|&(block, _)| heat(block)).map(|(block, unit)| (self.live.block_starts[block], unit))
    }

    /// Adds the stores, and sorts all moves by position. A store comes before the other moves at its position.
    pub(super) fn add_stores(&mut self) {
        let mut moves = Vec::with_capacity(self.moves.len() * 3 / 2);
        for (number, spill) in self.spills.iter().enumerate().filter(|(_, spill)| spill.is_read()) {
            let Some(unit) = spill.defined_in else { continue };
            let (info, facts) = (&self.body.regs[number], &self.live.values[number]);
            let value = Reg::new(number, info.class);
            let (position, unit) =
                self.cheapest_store(value).unwrap_or((facts.start + u32::from(!facts.is_param), unit));
            moves.push((position, Move { to: self.home(value), from: Place::Unit(unit), bytes: info.bytes }));
        }
        moves.append(&mut self.moves);
        moves.sort_by_key(|&(position, _)| position);
        self.moves = moves;
    }

    /// Families whose slots are never in use together share one.
    pub(super) fn lay_out_slots(&self) -> Slots {
        let mut spans = self.live.hulls.clone();
        let mut sizes = vec![0; spans.len()];
        let mut uses_temporaries = false;
        for &(position, Move { to, .. }) in &self.moves {
            match to {
                // An edge writes a parameter's slot outside the parameter's interval.
                Place::Slot(family) => {
                    let span = &mut spans[family as usize];
                    *span = (span.0.min(position), span.1.max(position));
                    sizes[family as usize] = 8;
                }
                Place::Temporary(_) => uses_temporaries = true,
                _ => {}
            }
        }
        for (value, info) in self.live.values.iter().zip(&self.body.regs) {
            let size = &mut sizes[value.family as usize];
            *size = if *size == 0 { 0 } else { u32::from(info.bytes).max(*size) };
        }
        let mut families: Vec<usize> = (0..sizes.len()).filter(|&family| sizes[family] > 0).collect();
        families.sort_by_key(|&family| (Reverse(sizes[family]), spans[family]));

        let widest = u32::from(self.live.widest);
        let bytes = if uses_temporaries { 2 * widest } else { 0 };
        let mut slots = Slots { offsets: vec![0; spans.len()], temporaries: [0, widest], bytes };
        for alike in families.chunk_by(|&a, &b| sizes[a] == sizes[b]) {
            let mut in_use = BinaryHeap::new();
            for &family in alike {
                let (start, end) = spans[family];
                let offset = match in_use.peek() {
                    Some(&Reverse((free_after, offset))) if free_after < start => in_use.pop().map_or(0, |_| offset),
                    _ => {
                        slots.bytes += sizes[family];
                        slots.bytes - sizes[family]
                    }
                };
                in_use.push(Reverse((end, offset)));
                slots.offsets[family] = offset;
            }
        }
        slots
    }
}
