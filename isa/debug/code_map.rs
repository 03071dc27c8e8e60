//! What a back end reports of a function's code: the source of each instruction, and the places of values.

use super::bits::{Step, Steps, VectorRegister};
use crate::ir::debug::{TermData, can_recompute};
use crate::ir::{Func, SourceLoc, StackSlot, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// How many instructions in a row a debugger repeats, to get a value that is nowhere.
pub(super) const MOST_RECOMPUTED: u32 = 4;

/// Where a value is. Registers have their numbers in DWARF.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::isa) enum Place {
    /// A register of 64 bits, which a debugger can compute with.
    Scalar(u16),
    Vector(VectorRegister),
    /// The memory at the address that this step gives.
    Memory(Step),
}

#[derive(Default)]
pub(in crate::isa) struct CodeMap {
    /// The offsets at which the source location changes. Where it is the default, no variable is shown.
    pub(super) locs: Vec<(u32, SourceLoc)>,
    pub(super) code_bytes: u32,
    /// Once finished, a value's ranges are in order, and do not overlap.
    places: FxHashMap<Value, Vec<(Range<u32>, Place)>>,
    /// The address of each slot that the frame has.
    pub(super) slots: SecondaryMap<StackSlot, Steps>,
}

impl CodeMap {
    pub(in crate::isa) fn new(code_bytes: usize) -> Self {
        Self { code_bytes: code_bytes as u32, ..Self::default() }
    }

    /// Says what the code from an offset on comes from. No offset may be less than the last.
    pub(in crate::isa) fn set_loc(&mut self, offset: u32, loc: SourceLoc) {
        self.locs.pop_if(|(last, _)| *last == offset);
        if offset < self.code_bytes && self.locs.last().is_none_or(|&(_, last)| last != loc) {
            self.locs.push((offset, loc));
        }
    }

    /// Says that a value is in a place whenever the code stops within a range of offsets.
    pub(in crate::isa) fn add_place(&mut self, value: Value, range: Range<u32>, place: Place) {
        if !range.is_empty() {
            self.places.entry(value).or_default().push((range, place));
        }
    }

    pub(in crate::isa) fn set_slot(&mut self, slot: StackSlot, address: &[Step]) {
        self.slots[slot] = address.into();
    }

    /// Of the places that a value has at once, keeps the one that it has had for longest.
    pub(super) fn finish(&mut self) {
        for ranges in self.places.values_mut() {
            ranges.sort_by_key(|(range, _)| (range.start, std::cmp::Reverse(range.end)));
            let mut end = 0;
            ranges.retain_mut(|(range, _)| {
                range.start = range.start.max(end);
                end = range.end.max(end);
                range.start < range.end
            });
        }
    }

    /// Each source location with its range of offsets.
    pub(super) fn runs(&self) -> impl Iterator<Item = (Range<u32>, SourceLoc)> + '_ {
        let ends = self.locs.iter().skip(1).map(|&(start, _)| start).chain([self.code_bytes]);
        self.locs.iter().zip(ends).map(|(&(start, loc), end)| (start..end, loc))
    }

    /// A value's place at an offset, and the offset at which that changes.
    pub(super) fn place_at(&self, value: Value, offset: u32) -> (Option<Place>, u32) {
        let ranges = self.places.get(&value).map_or(&[][..], Vec::as_slice);
        match ranges.get(ranges.partition_point(|(range, _)| range.end <= offset)) {
            Some((range, place)) if range.start <= offset => (Some(*place), range.end),
            Some((range, _)) => (None, range.start),
            None => (None, u32::MAX),
        }
    }
}

/// The values whose places are wanted: those that variables have, and those that they can be computed from.
pub(in crate::isa) fn shown_values(func: &Func) -> EntitySet<Value> {
    let mut values = EntitySet::new();
    let Some(points) = &func.points else { return values };
    let states = points.states_in_use(func);
    let mut pending: Vec<_> = states.iter().flat_map(|&state| points.bindings_of(state)).map(|it| it.term).collect();
    let mut seen = EntitySet::new();
    while let Some(term) = pending.pop() {
        match &points.terms[term] {
            _ if !seen.insert(term) => {}
            &TermData::Value(value) => add_with_operands(func, func.resolve(value), MOST_RECOMPUTED, &mut values),
            TermData::Composite(_, operands) => pending.extend(operands),
            _ => {}
        }
    }
    values
}

fn add_with_operands(func: &Func, value: Value, depth: u32, values: &mut EntitySet<Value>) {
    if func.is_constant(value) {
        return;
    }
    values.insert(value);
    if depth > 0 && can_recompute(func, value) {
        func.view(value).1.into_iter().for_each(|arg| add_with_operands(func, arg, depth - 1, values));
    }
}
