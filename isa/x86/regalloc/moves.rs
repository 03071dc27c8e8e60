//! Orders moves that should happen all at once, so that none overwrites what another has yet to read.

use super::{Allocator, Move, Place, Unit, Units, each};
use crate::isa::x86::inst::{GENERAL, VECTOR};
use regalloc2::RegClass;
use rustc_hash::FxHashMap;

fn bit(place: Place) -> Units {
    if let Place::Unit(unit) = place { unit.bit() } else { 0 }
}

impl Allocator<'_> {
    /// Adds moves before a position. No two have one destination. `kept` are units that must not be disturbed,
    /// unless a move writes them.
    pub(super) fn move_at_once(&mut self, position: u32, moves: &mut [Move], kept: Units) {
        let is_real = |step: &&Move| step.to != step.from;
        let written = moves.iter().filter(is_real).fold(0, |all, step| all | bit(step.to));
        let read = moves.iter().filter(is_real).fold(0, |all, step| all | bit(step.from));
        let staying = moves.iter().fold(kept, |all, step| all | bit(step.to)) & !written;
        let mut busy = staying | read;
        let is_simple = |step: &Move| bit(step.to) & !read != 0;
        if moves.iter().filter(is_real).all(is_simple) {
            return self.moves.extend(moves.iter().filter(is_real).map(|&step| (position, step)));
        }

        let mut readers: FxHashMap<Place, u32> = FxHashMap::default();
        let mut writers: FxHashMap<Place, usize> = FxHashMap::default();
        for (index, step) in moves.iter().enumerate().filter(|(_, step)| is_real(step)) {
            *readers.entry(step.from).or_default() += 1;
            writers.insert(step.to, index);
        }
        let is_ready = |&index: &usize| is_real(&&moves[index]) && !readers.contains_key(&moves[index].to);
        let mut ready: Vec<usize> = (0..moves.len()).filter(is_ready).collect();
        // Moves to memory go first, while the registers that others will fill are free to carry them.
        ready.sort_by_key(|&index| bit(moves[index].to) == 0);
        for next in 0..=moves.len() {
            while let Some(index) = ready.pop() {
                let step = moves[index];
                self.add_move(position, step, busy);
                writers.remove(&step.to);
                busy |= bit(step.to);
                let left = readers.entry(step.from).or_insert(1);
                *left -= 1;
                if *left == 0 {
                    busy &= !bit(step.from) | staying;
                    ready.extend(writers.get(&step.from));
                }
            }
            // Only cycles are left. Breaks one by setting a source aside.
            if let Some(&step) = moves.get(next).filter(|step| writers.contains_key(&step.to)) {
                let spare = each(self.allowed(self.class_of(step)) & !busy).next();
                let aside = spare.map_or(Place::Temporary(0), Place::Unit);
                self.add_move(position, Move { to: aside, ..step }, busy);
                busy = (busy | bit(aside)) & !bit(step.from);
                moves[next].from = aside;
                readers.insert(aside, 1);
                ready.extend(writers.get(&step.from));
            }
        }
    }

    /// The class of a register that can carry a move.
    fn class_of(&self, step: Move) -> RegClass {
        match (step.to, step.from) {
            (Place::Unit(unit), _) | (_, Place::Unit(unit)) => unit.reg().class(),
            (_, Place::Constant(value)) => value.class(),
            _ if step.bytes > 8 => VECTOR,
            _ => GENERAL,
        }
    }

    /// Sends a move from memory to memory through a register, which is borrowed if all are `busy`.
    fn add_move(&mut self, position: u32, step: Move, busy: Units) {
        if bit(step.to) | bit(step.from) != 0 {
            return self.moves.push((position, step));
        }
        let class = self.class_of(step);
        let spare = each(self.allowed(class) & !busy).next();
        let carrier = Place::Unit(spare.unwrap_or(Unit(self.allowed(class).trailing_zeros() as u8)));
        let bytes = if class == VECTOR { self.live.widest } else { 8 };
        let [save, restore] = [(Place::Temporary(1), carrier), (carrier, Place::Temporary(1))]
            .map(|(to, from)| spare.is_none().then_some(Move { to, from, bytes }));
        let steps = [save, Some(Move { to: carrier, ..step }), Some(Move { from: carrier, ..step }), restore];
        self.moves.extend(steps.into_iter().flatten().map(|step| (position, step)));
    }
}
