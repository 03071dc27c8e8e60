//! Orders moves that should happen all at once, so that none overwrites what another has yet to read.
//!
//! A move is *ready* when no other still reads its destination. Ready moves are emitted one by one, and each may make
//! another ready. What is then left is cycles. A cycle is broken by setting one source aside, in a free register or in
//! a slot:
//!
//! ```text
//! rax <- rcx, rcx <- rax      =>      rdx <- rcx;  rcx <- rax;  rax <- rdx
//! ```

use super::flow::Position;
use super::register_set::RegisterSet;
use super::{Allocator, Move, Storage};
use crate::isa::x86::registers::{GENERAL, VECTOR};
use regalloc2::RegClass;
use rustc_hash::FxHashMap;

impl Storage {
    /// The set of just this register, or the empty set if this is not a register.
    fn registers(self) -> RegisterSet {
        if let Self::Register(register) = self { RegisterSet::only(register) } else { RegisterSet::EMPTY }
    }

    fn is_register(self) -> bool {
        matches!(self, Self::Register(_))
    }
}

impl Move {
    fn does_something(&self) -> bool {
        self.to != self.from
    }

    /// The class of a register that can carry it.
    fn class(&self) -> RegClass {
        match (self.to, self.from) {
            (Storage::Register(register), _) | (_, Storage::Register(register)) => register.class(),
            (_, Storage::Constant(value)) => value.class(),
            _ if self.bytes > 8 => VECTOR,
            _ => GENERAL,
        }
    }
}

impl Allocator<'_> {
    /// Adds moves before a position. No two may have one destination. The `live` registers keep their values, unless a
    /// move writes them. Any other that no move mentions may be used for a moment.
    pub(super) fn add_parallel_moves(&mut self, position: Position, moves: &mut [Move], live: RegisterSet) {
        let (mut read, mut written, mut destinations) = (RegisterSet::EMPTY, RegisterSet::EMPTY, RegisterSet::EMPTY);
        for step in moves.iter() {
            destinations = destinations | step.to.registers();
            if step.does_something() {
                read = read | step.from.registers();
                written = written | step.to.registers();
            }
        }

        // Nearly always, the moves write only registers that none of them reads, and then any order will do.
        let real_moves = || moves.iter().filter(|step| step.does_something());
        if (read & written).is_empty() && real_moves().all(|step| step.to.is_register()) {
            self.moves.extend(real_moves().map(|&step| (position, step)));
            return;
        }
        let untouchable = (live | destinations) - written;
        Sequencer::new(self, position, moves, untouchable, read).run();
    }
}

struct Sequencer<'a, 'b> {
    allocator: &'a mut Allocator<'b>,
    position: Position,
    moves: &'a mut [Move],
    /// How many of the moves that are left read each place.
    reader_counts: FxHashMap<Storage, u32>,
    /// The index of the move that writes each place, while that move is left.
    writers: FxHashMap<Storage, usize>,
    /// The indices of the moves that are ready. The last goes first.
    ready: Vec<usize>,
    /// The registers that must keep their values throughout.
    untouchable: RegisterSet,
    /// Those, and the registers that are yet to be read or have been written.
    busy: RegisterSet,
}

impl<'a, 'b> Sequencer<'a, 'b> {
    fn new(
        allocator: &'a mut Allocator<'b>,
        position: Position,
        moves: &'a mut [Move],
        untouchable: RegisterSet,
        read: RegisterSet,
    ) -> Self {
        let mut reader_counts = FxHashMap::default();
        let mut writers = FxHashMap::default();
        for (index, step) in moves.iter().enumerate() {
            if step.does_something() {
                *reader_counts.entry(step.from).or_default() += 1;
                writers.insert(step.to, index);
            }
        }
        let is_ready = |step: &Move| step.does_something() && !reader_counts.contains_key(&step.to);
        let mut ready: Vec<usize> = (0..moves.len()).filter(|&index| is_ready(&moves[index])).collect();
        // Moves to memory go first, while the registers that others will fill are still free to carry them.
        ready.sort_by_key(|&index| !moves[index].to.is_register());
        Self { allocator, position, moves, reader_counts, writers, ready, untouchable, busy: untouchable | read }
    }

    fn run(mut self) {
        self.emit_ready_moves();
        for index in 0..self.moves.len() {
            let is_left = self.writers.contains_key(&self.moves[index].to);
            if is_left {
                self.break_cycle_at(index);
                self.emit_ready_moves();
            }
        }
    }

    fn emit_ready_moves(&mut self) {
        while let Some(index) = self.ready.pop() {
            let step = self.moves[index];
            self.emit(step);
            self.writers.remove(&step.to);
            self.busy = self.busy | step.to.registers();

            let readers = self.reader_counts.get_mut(&step.from).expect("each source has been counted");
            *readers -= 1;
            if *readers == 0 {
                self.busy = self.busy - (step.from.registers() - self.untouchable);
                self.ready.extend(self.writers.get(&step.from));
            }
        }
    }

    /// Lets a move read a copy of its source, which makes the move that writes that source ready.
    fn break_cycle_at(&mut self, index: usize) {
        let step = self.moves[index];
        let spare = (self.allocator.allocatable[step.class()] - self.busy).first();
        let aside = spare.map_or(Storage::CycleSlot, Storage::Register);
        self.emit(Move { to: aside, ..step });
        self.busy = (self.busy | aside.registers()) - step.from.registers();
        self.moves[index].from = aside;
        self.reader_counts.insert(aside, 1);
        self.ready.extend(self.writers.get(&step.from));
    }

    /// A move from memory to memory goes through a register. If all are busy, one is saved and restored around it.
    fn emit(&mut self, step: Move) {
        if step.to.is_register() || step.from.is_register() {
            self.push(step);
            return;
        }
        let allocatable = self.allocator.allocatable[step.class()];
        if let Some(spare) = (allocatable - self.busy).first() {
            self.push_by_way_of(Storage::Register(spare), step);
            return;
        }
        let borrowed = Storage::Register(allocatable.first().expect("each class has registers"));
        let bytes = if step.class() == VECTOR { self.allocator.widest_value_bytes } else { 8 };
        self.push(Move { to: Storage::BorrowSlot, from: borrowed, bytes });
        self.push_by_way_of(borrowed, step);
        self.push(Move { to: borrowed, from: Storage::BorrowSlot, bytes });
    }

    fn push_by_way_of(&mut self, carrier: Storage, step: Move) {
        self.push(Move { to: carrier, ..step });
        self.push(Move { from: carrier, ..step });
    }

    fn push(&mut self, step: Move) {
        self.allocator.moves.push((self.position, step));
    }
}
