//! The contents of the registers during the walk, and the two choices that the walk keeps making: which free register
//! to take, and which value to evict when none is free.

use super::flow::Position;
use super::register_set::{Register, RegisterSet};
use super::{Allocator, Contents, Storage};
use crate::isa::x86::registers::{GENERAL, NONE, Reg, XMM0};
use std::cmp::Reverse;

/// What it would cost to evict a value. The further away its next use is, the less it weighs.
type SpillWeight = Reverse<u64>;

/// The registers that hold a value, each with that value.
pub(super) fn held_values(contents: &Contents) -> impl Iterator<Item = (Register, Reg)> {
    Register::all().zip(contents.iter().copied()).filter(|&(_, value)| value != NONE)
}

impl Allocator<'_> {
    #[inline]
    pub(super) fn register_of(&self, value: Reg) -> Option<Register> {
        self.registers[value.vreg()]
    }

    #[inline]
    pub(super) fn value_in(&self, register: Register) -> Reg {
        self.contents[register.index()]
    }

    /// Where a value is when it is in no register.
    pub(super) fn home(&self, value: Reg) -> Storage {
        if self.body.is_constant(value) { Storage::Constant(value) } else { Storage::Slot(self.hints.of(value).bundle) }
    }

    /// Where to read a value now: in its register if it has one, or else at home.
    pub(super) fn read(&mut self, value: Reg) -> Storage {
        match self.register_of(value) {
            Some(register) => Storage::Register(register),
            None => self.read_home(value),
        }
    }

    /// Whether nothing after the current instruction needs a value.
    #[inline]
    pub(super) fn dies_here(&self, value: Reg) -> bool {
        self.live.range(value).end <= self.position
    }

    /// How many instructions run before a value's next use, which may be in the current one.
    pub(super) fn next_use_distance(&mut self, value: Reg) -> u32 {
        self.live.next_use_distance(&self.flow, value, self.block, self.position)
    }

    /// Notes that a value is now in a free register. The first register of a bundle becomes its preference.
    #[inline]
    pub(super) fn occupy(&mut self, register: Register, value: Reg) {
        self.contents[register.index()] = value;
        self.occupied.insert(register);
        self.registers[value.vreg()] = Some(register);
        self.preferences[self.hints.of(value).bundle.index()].get_or_insert(register);
    }

    /// Frees a register whose value is dead, or has moved to another.
    #[inline]
    pub(super) fn release(&mut self, register: Register) {
        let value = std::mem::replace(&mut self.contents[register.index()], NONE);
        self.occupied.remove(register);
        self.registers[value.vreg()] = None;
    }

    /// Frees a register whose value is still needed. That emits nothing: the value will be stored if its home is read.
    pub(super) fn evict(&mut self, register: Register) {
        let value = self.value_in(register);
        self.spills[value.vreg()].first_evicted_in.get_or_insert(self.block as u32);
        self.release(register);
    }

    /// Sets the registers to how they were at the end of a block.
    pub(super) fn resume_after(&mut self, block: usize) {
        let contents = self.block_exits[block];
        if self.contents == contents {
            return;
        }
        for register in self.occupied.iter() {
            self.release(register);
        }
        for (register, value) in held_values(&contents) {
            self.occupy(register, value);
        }
    }

    /// The best free register for a value, among some candidates.
    #[inline]
    pub(super) fn choose_free(&self, value: Reg, candidates: RegisterSet) -> Option<Register> {
        let mut free = (candidates & self.allocatable[value.class()]) - self.occupied;
        let free_callee_saved = free & self.callee_saved;
        if value.class() == GENERAL
            && !free_callee_saved.is_empty()
            && self.live.is_live_across_call(&self.flow, value, self.block, self.position)
        {
            free = free_callee_saved;
        }

        let hints = self.hints.of(value);
        let own_preference = self.preferences[hints.bundle.index()];
        let hinted_preference = self.preferences[hints.hinted_bundle.index()];
        for hint in [own_preference, hinted_preference, hints.hinted_register] {
            if hint.is_some_and(|register| free.contains(register)) {
                return hint;
            }
        }

        // A callee-saved register costs a push and a pop. Without AVX, blends need `xmm0` for their masks.
        let mut costly = self.callee_saved;
        if !self.has_avx {
            costly.insert(Register::of(XMM0));
        }
        for choices in [free - costly, free & costly] {
            for register in choices.iter() {
                if self.reserved_until[register.index()] <= self.position {
                    return Some(register);
                }
            }
        }
        (free - costly).first().or(free.first())
    }

    /// Only the uses from `first_position` on count.
    fn spill_weight(&mut self, value: Reg, first_position: Position) -> SpillWeight {
        let distance = u64::from(self.live.next_use_distance(&self.flow, value, self.block, first_position)) + 1;
        // A value that needs no new store is half as costly to evict.
        let needs_no_store = self.body.is_constant(value) || self.spills[value.vreg()].is_home_read();
        Reverse(if needs_no_store { 2 * distance } else { distance })
    }

    /// The register whose value has the least spill weight, among candidates that are all occupied.
    pub(super) fn choose_victim(&mut self, candidates: RegisterSet, first_position: Position) -> Register {
        let mut lightest: Option<(Register, SpillWeight)> = None;
        for register in candidates.iter() {
            let weight = self.spill_weight(self.value_in(register), first_position);
            if lightest.is_none_or(|(_, least)| weight <= least) {
                lightest = Some((register, weight));
            }
        }
        lightest.expect("an instruction has fewer operands than there are registers").0
    }

    /// A free register for a value, which is freed by an eviction if need be. It is never one of the `excluded`.
    pub(super) fn take_register(&mut self, value: Reg, excluded: RegisterSet, first_position: Position) -> Register {
        let candidates = self.allocatable[value.class()] - excluded;
        if let Some(register) = self.choose_free(value, candidates) {
            return register;
        }
        let victim = self.choose_victim(candidates, first_position);
        self.evict(victim);
        victim
    }
}
