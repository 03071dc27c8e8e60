//! Gives registers to one instruction's operands and results. [`Allocator::assign`] lists the steps.

use super::register_set::{Register, RegisterSet};
use super::{Allocator, Assigned, Move, Storage};
use crate::isa::x86::body::{Constant, FixedRegs};
use crate::isa::x86::inst::{Inst, Role};
use crate::isa::x86::registers::{GENERAL, NONE, Reg};
use smallvec::SmallVec;

/// What has been decided for the current instruction so far.
#[derive(Default)]
struct Choices {
    /// By [`Role`].
    registers: [Option<Register>; Role::COUNT],
    /// The registers that it reads or writes by name, or destroys. No other operand or result can be in one.
    fixed: RegisterSet,
    /// Those of `fixed` whose contents are gone after it.
    destroyed: RegisterSet,
    /// Those of `fixed`, and those that hold its operands. None can be taken until the operands have been read.
    locked: RegisterSet,
}

/// What it costs to let a result overwrite an operand, from the least to the most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum OverwriteCost {
    /// The operand dies, and its register is even the one that the result is hinted to have.
    FreeAndHinted,
    /// The operand dies.
    Free,
    /// The operand must be loaded, which it might have needed anyway.
    Load,
    /// The operand lives on in its register, so it must be copied first.
    Copy,
}

impl Allocator<'_> {
    pub(super) fn assign(&mut self, mut inst: Inst) {
        let fixed = self.body.fixed_regs(&inst);
        let mut choices = Choices::default();

        // Before the instruction: everything that it reads gets into place.
        if let Some(fixed) = fixed {
            self.prepare_fixed_registers(&inst, fixed, &mut choices);
        }
        self.commute_to_fold_a_reload(&mut inst);
        self.commute_to_save_a_copy(&mut inst);
        let tied = inst.tied(self.has_avx);
        self.load_operands(&inst, tied, &mut choices);
        if let Some(role) = tied {
            let register = self.register_to_overwrite(inst[role], inst[Role::Dst], &choices);
            choices.registers[role as usize] = Some(register);
            choices.registers[Role::Dst as usize] = Some(register);
        }
        if inst.writes_early() {
            self.choose_early_results(&inst, &mut choices);
        }

        // After it: the results may take the registers of the operands that have died.
        self.release_operands(&inst, fixed, choices.destroyed);
        self.define_results(&inst, fixed, &mut choices);
        self.assigned.push(Assigned { inst, registers: choices.registers });
    }

    /// Fills the registers that an instruction reads by name, and clears all the fixed ones of other values.
    fn prepare_fixed_registers(&mut self, inst: &Inst, fixed: &FixedRegs, choices: &mut Choices) {
        choices.destroyed = fixed.clobbers.into_iter().chain(fixed.defs().map(|(_, reg)| reg)).collect();
        choices.fixed = choices.destroyed;
        let mut moves = SmallVec::<[Move; 8]>::new();
        let mut already_in_place = RegisterSet::EMPTY;
        for (value, reg) in fixed.uses() {
            let register = Register::of(reg);
            choices.fixed.insert(register);
            moves.push(self.move_into(register, value));
            if self.register_of(value) == Some(register) && !choices.destroyed.contains(register) {
                already_in_place.insert(register);
            }
        }

        // The values that are needed soonest get the first pick of the registers that are left.
        let in_the_way = (choices.fixed - already_in_place) & self.occupied;
        let mut displaced: SmallVec<[(u32, Register); 8]> =
            in_the_way.iter().map(|register| (self.next_use_distance(self.value_in(register)), register)).collect();
        displaced.sort_by_key(|&(distance, _)| distance);
        for (_, register) in displaced {
            let value = self.value_in(register);
            let is_needed = self.live.outlives(&self.flow, value, self.block, self.position)
                || inst.reads().any(|operand| operand == value);
            let is_cheap_to_remake = self.body.is_constant(value) && value.class() == GENERAL;
            if is_needed
                && !is_cheap_to_remake
                && let Some(other) = self.choose_free(value, RegisterSet::ALL - choices.fixed)
            {
                moves.push(self.move_into(other, value));
                self.release(register);
                self.occupy(other, value);
            } else {
                self.evict(register);
            }
        }
        self.add_parallel_moves(self.position, &mut moves, self.occupied);
    }

    /// The move that copies a value, from wherever it is now, into a register.
    pub(super) fn move_into(&mut self, register: Register, value: Reg) -> Move {
        Move { to: Storage::Register(register), from: self.read(value), bytes: self.body.info(value).bytes }
    }

    /// Adds that move before the current instruction.
    fn copy_into(&mut self, register: Register, value: Reg) {
        let copy = self.move_into(register, value);
        self.moves.push((self.position, copy));
    }

    fn is_at_home(&self, value: Reg) -> bool {
        value != NONE && self.register_of(value).is_none()
    }

    /// Whether an instruction could read this value straight from its home, as its operand `B`.
    fn can_fold(&self, inst: &Inst, value: Reg) -> bool {
        let Some(bytes) = inst.foldable_bytes(self.has_avx) else { return false };
        match self.body.info(value).constant {
            None => true,
            Some(Constant::Bytes(entry)) => self.body.pool[entry as usize].len() >= bytes.into(),
            Some(_) => false,
        }
    }

    /// Whether that is also better than loading it. A load is better if the instruction reads the value twice, or if
    /// it is zero, which is free to make, and there are registers to spare.
    fn should_fold(&self, inst: &Inst, value: Reg) -> bool {
        let is_read_once = inst.reads().filter(|&operand| operand == value).count() == 1;
        let has_spare_registers = (self.allocatable[value.class()] - self.occupied).len() > 1;
        let is_free_to_make = has_spare_registers && self.body.is_filled_with(value, 0);
        self.can_fold(inst, value) && is_read_once && !is_free_to_make
    }

    /// Only `B` can be in memory. If that is in a register and another operand is not, they change places.
    fn commute_to_fold_a_reload(&self, inst: &mut Inst) {
        if !inst.has(Role::B) || self.is_at_home(inst[Role::B]) {
            return;
        }
        for role in [Role::A, Role::Old] {
            if self.is_at_home(inst[role]) && self.can_fold(inst, inst[role]) && inst.commute(role, Role::B) {
                return;
            }
        }
    }

    /// If the result overwrites an operand, makes that the operand which costs least to overwrite.
    fn commute_to_save_a_copy(&self, inst: &mut Inst) {
        let Some(tied) = inst.tied(self.has_avx) else { return };
        let hint = self.preferences[self.hints.of(inst[Role::Dst]).hinted_bundle.index()];
        let cost_of = |value: Reg| match self.register_of(value) {
            None => OverwriteCost::Load,
            Some(_) if !self.dies_here(value) => OverwriteCost::Copy,
            register if register == hint => OverwriteCost::FreeAndHinted,
            Some(_) => OverwriteCost::Free,
        };
        for role in [Role::A, Role::B] {
            if role != tied && inst.has(role) && cost_of(inst[role]) < cost_of(inst[tied]) {
                inst.commute(role, tied);
            }
        }
    }

    /// Reloads the operands that are in no register, apart from the tied one and one that can be folded.
    fn load_operands(&mut self, inst: &Inst, tied: Option<Role>, choices: &mut Choices) {
        choices.locked = choices.fixed;
        let roles = inst.read_roles();
        for role in roles {
            if let Some(register) = self.register_of(inst[role]) {
                choices.locked.insert(register);
            }
        }
        for role in roles {
            let value = inst[role];
            if Some(role) == tied {
                continue;
            }
            if self.is_at_home(value) {
                if role == Role::B && self.should_fold(inst, value) {
                    self.read_home(value);
                    continue;
                }
                let register = self.take_register(value, choices.locked, self.position);
                self.copy_into(register, value);
                self.occupy(register, value);
                choices.locked.insert(register);
            }
            choices.registers[role as usize] = self.register_of(value);
        }
    }

    /// A register that has the operand in it, and that the result may overwrite. It is left free, for the result.
    fn register_to_overwrite(&mut self, operand: Reg, result: Reg, choices: &Choices) -> Register {
        let own = self.register_of(operand).filter(|&register| !choices.fixed.contains(register));
        if let Some(own) = own
            && self.dies_here(operand)
        {
            self.release(own);
            return own;
        }

        // The operand must survive, so the result gets a copy of it. If no register is free, the operand itself may
        // be the best value to evict, and then no copy is needed.
        let mut candidates = self.allocatable[operand.class()] - choices.locked;
        let register = self.choose_free(result, candidates).unwrap_or_else(|| {
            if let Some(own) = own {
                candidates.insert(own);
            }
            self.choose_victim(candidates, self.position + 1)
        });
        if Some(register) != own {
            self.copy_into(register, operand);
        }
        if self.occupied.contains(register) {
            self.evict(register);
        }
        register
    }

    /// These results are written while the operands are still needed, so they share a register with none.
    fn choose_early_results(&mut self, inst: &Inst, choices: &mut Choices) {
        for role in inst.written_roles() {
            let register = self.take_register(inst[role], choices.locked, self.position);
            choices.registers[role as usize] = Some(register);
            choices.locked.insert(register);
        }
    }

    fn release_operands(&mut self, inst: &Inst, fixed: Option<&FixedRegs>, destroyed: RegisterSet) {
        for value in inst.reads() {
            self.release_operand(value, destroyed);
        }
        if let Some(fixed) = fixed {
            fixed.uses().for_each(|(value, _)| self.release_operand(value, destroyed));
        }
    }

    #[inline(always)]
    fn release_operand(&mut self, value: Reg, destroyed: RegisterSet) {
        let Some(register) = self.register_of(value) else { return };
        if self.dies_here(value) {
            self.release(register);
        } else if destroyed.contains(register) {
            self.evict(register);
        }
    }

    fn define_results(&mut self, inst: &Inst, fixed: Option<&FixedRegs>, choices: &mut Choices) {
        for role in inst.written_roles() {
            let register = match choices.registers[role as usize] {
                Some(chosen) => chosen,
                None => self.take_register(inst[role], choices.fixed, self.position + 1),
            };
            choices.registers[role as usize] = Some(register);
            self.define(inst[role], register);
        }
        if let Some(fixed) = fixed {
            for (value, reg) in fixed.defs() {
                self.define(value, Register::of(reg));
            }
        }
    }

    /// A value that nothing reads leaves its register free.
    pub(super) fn define(&mut self, value: Reg, register: Register) {
        self.spills[value.vreg()].defined_in = Some(register);
        if self.live.range(value).is_used {
            self.occupy(register, value);
        }
    }
}
