//! Chooses the values that are in registers at the start of a block.
//!
//! A block starts from the registers of its *main* predecessor, the one that probably runs most, so that this edge
//! needs few moves. Two kinds of block then change them:
//!
//! - A **join** drops the values that another predecessor does not have in a register, unless they are used at once.
//! - A **loop's header** makes room for what the loop computes, and loads the invariants that it uses most. So spills
//!   and reloads happen before and after the loop, and not in it.
//!
//! Nothing here emits a move. [`edges`](super::edges) later makes every predecessor deliver what was chosen.

use super::Allocator;
use super::register_set::{Register, RegisterSet};
use super::state::held_values;
use crate::isa::x86::body::Constant;
use crate::isa::x86::inst::Role;
use crate::isa::x86::registers::{ByClass, CLASSES, Reg, VECTOR};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// A use within this many instructions of a join keeps a value in its register there.
const SOON: u32 = 8;
/// How often an inner loop is guessed to run, for each trip of the loop around it.
const TRIPS: u64 = 8;
/// Deeper loops add no more weight.
const MOST_DEPTH: u32 = 8;
/// What having an invariant in a register saves at one use: a memory operand, or else a load of its own.
const FOLDED_RELOAD_COST: u64 = 2;
const SEPARATE_RELOAD_COST: u64 = 3;

/// A parameter that the block uses, with its argument on the main edge.
#[derive(Clone, Copy)]
struct Incoming {
    param: Reg,
    arg: Reg,
    arg_register: Option<Register>,
}

/// A value from outside a loop that the loop uses.
#[derive(Clone, Copy)]
struct Invariant {
    value: Reg,
    /// What it would cost, for each trip, to leave it at home.
    reload_cost: u64,
    /// Whether some instruction cannot read it from memory.
    needs_register: bool,
}

impl Allocator<'_> {
    pub(super) fn enter_block(&mut self, number: usize) {
        self.block = number;
        let blocks = &self.body.blocks;
        let likelihood = |&&block: &&usize| (!blocks[block].cold, !blocks[block].out_of_line);
        // Only the function's entry has no predecessor.
        let Some(&main) = self.flow.earlier_predecessors(number).iter().max_by_key(likelihood) else { return };
        self.resume_after(main);

        let mut incoming = Vec::new();
        for (&param, &arg) in blocks[number].params.iter().zip(&blocks[main].args) {
            if self.live.range(param).is_used {
                incoming.push(Incoming { param, arg, arg_register: self.register_of(arg) });
            }
        }
        for register in self.occupied.iter() {
            if !self.live.is_live_into(&self.flow, self.value_in(register), number) {
                self.release(register);
            }
        }
        match self.flow.loop_headed_by(number) {
            Some(index) => self.enter_loop(index, incoming),
            None => self.enter_ordinary_block(incoming),
        }
    }

    fn enter_ordinary_block(&mut self, mut incoming: Vec<Incoming>) {
        let is_join = self.flow.earlier_predecessors(self.block).len() > 1;
        if is_join {
            // Keeping a value that one path lacks would make that path load it, perhaps for nothing.
            let soon = SOON.min(self.body.blocks[self.block].insts.len() as u32);
            for register in self.occupied.iter() {
                if !self.is_held_on_every_path(register) && self.next_use_distance(self.value_in(register)) >= soon {
                    self.evict(register);
                }
            }
        }
        // An argument that is in its slot can stay there, as the parameter shares that slot if it can.
        incoming.retain(|incoming| incoming.arg_register.is_some() || self.body.is_constant(incoming.arg));
        self.place_params_as_on_detour(&incoming);
        self.place_params(&incoming);
    }

    /// A move on an edge that skips an arm costs two jumps as well, while in the arm it is only a move. So in a loop, a
    /// parameter takes the register that its argument has on such an edge, if that is free.
    fn place_params_as_on_detour(&mut self, incoming: &[Incoming]) {
        let blocks = &self.body.blocks;
        let is_detour = |&&from: &&usize| blocks[from].out_of_line && !blocks[from].cold && blocks[from].loop_depth > 0;
        let Some(&detour) = self.flow.earlier_predecessors(self.block).iter().find(is_detour) else { return };
        for (&param, &arg) in blocks[self.block].params.iter().zip(&blocks[detour].args) {
            if incoming.iter().any(|incoming| incoming.param == param)
                && let Some(register) =
                    Register::all().find(|register| self.block_exits[detour][register.index()] == arg)
            {
                self.place_param(param, RegisterSet::only(register));
            }
        }
    }

    /// Whether every predecessor that is not cold ends with this register's value in a register.
    fn is_held_on_every_path(&self, register: Register) -> bool {
        let value = self.value_in(register);
        self.flow.earlier_predecessors(self.block).iter().all(|&predecessor| {
            let exit = &self.block_exits[predecessor];
            // It is nearly always in the same register, which is quicker to see.
            self.body.blocks[predecessor].cold || exit[register.index()] == value || exit.contains(&value)
        })
    }

    /// Gives each parameter its argument's register if that is free, and then any other. A parameter that gets none
    /// arrives in its slot.
    fn place_params(&mut self, incoming: &[Incoming]) {
        for &Incoming { param, arg_register, .. } in incoming {
            if let Some(register) = arg_register
                && self.register_of(param).is_none()
            {
                self.place_param(param, RegisterSet::only(register));
            }
        }
        for &Incoming { param, .. } in incoming {
            if self.register_of(param).is_none() {
                self.place_param(param, RegisterSet::ALL);
            }
        }
    }

    fn place_param(&mut self, param: Reg, candidates: RegisterSet) {
        let Some(register) = self.choose_free(param, candidates) else { return };
        self.define(param, register);
        // The argument of a backward jump should end up here too, so other values keep away until then.
        let bundle = self.hints.of(param).bundle.index();
        self.preferences[bundle] = Some(register);
        self.reserved_until[register.index()] = self.hints.spans[bundle].end;
    }

    /// The loop's own values come first. What room they leave goes to its invariants, and then to the values that only
    /// pass through.
    fn enter_loop(&mut self, index: usize, mut incoming: Vec<Incoming>) {
        // This is negative where the loop's own values do not fit.
        let spare = ByClass::from_fn(|class| self.allocatable[class].len() - self.live.loop_pressure[index][class]);
        self.drop_params_that_do_not_fit(&mut incoming, spare);
        let kept = self.choose_values_to_keep(index, spare);
        for register in self.occupied.iter() {
            if !kept.contains(&self.value_in(register)) {
                self.evict(register);
            }
        }
        self.place_params(&incoming);
        for value in kept {
            if let Some(register) = self.register_of(value).or_else(|| self.choose_free(value, RegisterSet::ALL)) {
                self.occupy(register, value);
                // If it is evicted inside the loop, it should come back to the same register.
                self.preferences[self.hints.of(value).bundle.index()] = Some(register);
            }
        }
    }

    /// Where a loop is short of registers, the parameters that it uses last are left in their slots.
    fn drop_params_that_do_not_fit(&mut self, incoming: &mut Vec<Incoming>, spare: ByClass<i32>) {
        incoming.sort_by_cached_key(|incoming| self.next_use_distance(incoming.param));
        let mut budget = ByClass::from_fn(|class| {
            let wanted = incoming.iter().filter(|incoming| incoming.param.class() == class).count() as i32;
            // Parameters may always have a third of the registers, and must always leave two.
            let total = self.allocatable[class].len();
            (wanted + spare[class]).clamp(total / 3, total - 2)
        });
        incoming.retain(|incoming| {
            budget[incoming.param.class()] -= 1;
            budget[incoming.param.class()] >= 0
        });
    }

    /// The values from outside a loop that get its spare registers.
    fn choose_values_to_keep(&mut self, index: usize, spare: ByClass<i32>) -> SmallVec<[Reg; 16]> {
        let invariants = self.invariants(index, spare);
        let mut passing_through: SmallVec<[Reg; 16]> = held_values(&self.contents).map(|(_, value)| value).collect();
        passing_through.retain(|value| invariants.iter().all(|invariant| invariant.value != *value));
        passing_through.sort_by_cached_key(|&value| (self.body.is_constant(value), self.next_use_distance(value)));

        let mut kept = SmallVec::new();
        for class in CLASSES {
            let of_class = || invariants.iter().filter(|invariant| invariant.value.class() == class);
            let mut room = spare[class];
            // If an invariant that cannot be read from memory may be left out, reloading it takes a register.
            let needing_register = of_class().filter(|invariant| invariant.needs_register).count() as i32;
            if of_class().count() as i32 > room && needing_register >= room {
                room -= 1;
            }
            // Without AVX, an operand that must survive being overwritten takes one more, for its copy.
            if class == VECTOR && !self.has_avx {
                room -= 1;
            }
            let passing = passing_through.iter().copied().filter(|value| value.class() == class);
            let candidates = of_class().map(|invariant| invariant.value).chain(passing);
            kept.extend(candidates.take(room.max(0) as usize));
        }
        kept
    }

    /// A loop's invariants, with those that most deserve a register first. Classes with no room are left out.
    fn invariants(&self, index: usize, spare: ByClass<i32>) -> Vec<Invariant> {
        if CLASSES.into_iter().all(|class| spare[class] <= 0) {
            return Vec::new();
        }
        let this = &self.flow.loops[index];
        let header = &self.body.blocks[this.header];
        let mut found: FxHashMap<Reg, Invariant> = FxHashMap::default();
        for block in &self.body.blocks[this.header..=this.last_block] {
            if block.cold && !header.cold {
                continue;
            }
            let frequency = TRIPS.pow(block.loop_depth.saturating_sub(header.loop_depth).min(MOST_DEPTH));
            for inst in &block.insts {
                for value in inst.reads() {
                    let is_candidate = spare[value.class()] > 0
                        && self.body.info(value).constant != Some(Constant::Undefined)
                        && self.live.is_live_into(&self.flow, value, this.header);
                    if !is_candidate {
                        continue;
                    }
                    let can_be_b = inst[Role::B] == value || inst.is_fused() || inst.opcode.row().commutes;
                    let can_fold = can_be_b && inst.foldable_bytes(self.has_avx).is_some();
                    let invariant =
                        found.entry(value).or_insert(Invariant { value, reload_cost: 0, needs_register: false });
                    invariant.reload_cost +=
                        frequency * if can_fold { FOLDED_RELOAD_COST } else { SEPARATE_RELOAD_COST };
                    invariant.needs_register |= !can_fold;
                }
            }
        }
        // Among equals, a constant goes last, since leaving it out costs no store.
        let mut invariants: Vec<Invariant> = found.into_values().collect();
        invariants.sort_unstable_by_key(|&Invariant { value, reload_cost, .. }| {
            (Reverse(reload_cost), self.body.is_constant(value), value)
        });
        invariants
    }
}
