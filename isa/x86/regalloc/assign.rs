//! Gives units to one instruction's operands and results.

use super::{Allocator, Move, Place, Unit, Units, each, numbered, units_of};
use crate::isa::x86::inst::{Constant, GENERAL, Inst, NONE, Pinned, Reg, Role, VECTOR};
use regalloc2::{OperandConstraint, OperandKind};
use smallvec::SmallVec;

const READ_ROLES: [Role; 7] = [Role::Old, Role::A, Role::B, Role::C, Role::K, Role::Base, Role::Index];

/// A pinned instruction's operands of one kind, with their units.
fn pins(pinned: &Pinned, kind: OperandKind) -> impl Iterator<Item = (Reg, Unit)> {
    pinned.operands.iter().filter_map(move |operand| match operand.constraint() {
        OperandConstraint::FixedReg(reg) if operand.kind() == kind => Some((operand.vreg(), Unit::of(reg))),
        _ => None,
    })
}

impl Allocator<'_> {
    #[inline]
    pub(super) fn unit(&self, value: Reg) -> Option<Unit> {
        self.units[value.vreg()]
    }

    /// Whether the current instruction is the last to need a value.
    #[inline]
    fn dies(&self, value: Reg) -> bool {
        self.live.values[value.vreg()].end <= self.position
    }

    #[inline]
    pub(super) fn hold(&mut self, unit: Unit, value: Reg) {
        self.holdings[unit.index()] = value;
        self.occupied |= unit.bit();
        self.units[value.vreg()] = Some(unit);
        self.favourites[self.live.values[value.vreg()].family as usize].get_or_insert(unit);
    }

    #[inline]
    pub(super) fn release(&mut self, unit: Unit) {
        let value = std::mem::replace(&mut self.holdings[unit.index()], NONE);
        self.occupied &= !unit.bit();
        self.units[value.vreg()] = None;
    }

    /// Takes a value that is still needed out of its unit. That costs nothing until it is read back.
    pub(super) fn evict(&mut self, unit: Unit) {
        self.spills[self.holdings[unit.index()].vreg()].evicted_in.get_or_insert(self.block as u32);
        self.release(unit);
    }

    /// The best free unit for a value, among some.
    #[inline]
    pub(super) fn free_unit(&self, value: Reg, among: Units) -> Option<Unit> {
        let free = among & self.allowed(value.class()) & !self.occupied;
        let facts = &self.live.values[value.vreg()];
        let wishes = [self.favourites[facts.family as usize], self.favourites[facts.destiny as usize], facts.demanded];
        // A register that calls preserve costs a push, and is worth it only across one.
        let suitable = match self.live.crosses_call(value, self.position) {
            true if free & self.kept_by_calls != 0 => free & self.kept_by_calls,
            _ => free,
        };
        if let Some(wish) = wishes.into_iter().flatten().find(|wish| suitable & wish.bit() != 0) {
            return Some(wish);
        }
        // Without AVX, blends need the first vector register.
        let dear = self.kept_by_calls | if self.avx { 0 } else { numbered(VECTOR, 0..1) };
        let mut in_order = each(suitable & !dear).chain(each(suitable & dear));
        let first = in_order.next()?;
        let is_spare = |unit: &Unit| self.promised_until[unit.index()] <= self.position;
        Some(if is_spare(&first) { first } else { in_order.find(is_spare).unwrap_or(first) })
    }

    /// The unit, among some that are all occupied, whose value is least missed.
    fn victim(&mut self, among: Units, from: u32) -> Unit {
        let worthlessness = |unit: &Unit| {
            let value = self.holdings[unit.index()];
            let needs_no_store = self.body.info(value).constant.is_some() || self.spills[value.vreg()].is_read();
            u64::from(self.live.distance(value, self.block, from) + 1) << u32::from(needs_no_store)
        };
        each(among).max_by_key(worthlessness).expect("an instruction has fewer operands than there are registers")
    }

    /// A unit for a value, made free if none is. Uses before `from` no longer count.
    fn take_unit(&mut self, value: Reg, among: Units, from: u32) -> Unit {
        self.free_unit(value, among).unwrap_or_else(|| {
            let unit = self.victim(among & self.allowed(value.class()), from);
            self.evict(unit);
            unit
        })
    }

    /// Where a value can be read now.
    pub(super) fn source(&mut self, value: Reg) -> Place {
        self.unit(value).map_or_else(|| self.read_home(value, self.block), Place::Unit)
    }

    fn copy_to(&mut self, unit: Unit, value: Reg) {
        let from = self.source(value);
        self.moves.push((self.position, Move { to: Place::Unit(unit), from, bytes: self.body.info(value).bytes }));
    }

    /// Whether an instruction could read this value from memory as its `B`.
    fn can_fold(&self, inst: &Inst, value: Reg) -> bool {
        let Some(bytes) = inst.foldable_bytes(self.avx) else { return false };
        match self.body.info(value).constant {
            None => true,
            Some(Constant::Bytes(entry)) => self.body.pool[entry as usize].len() >= bytes.into(),
            Some(_) => false,
        }
    }

    /// Exchanges operands so that one in memory is `B`, and one that dies is the one that is overwritten.
    fn arrange(&self, inst: &mut Inst) {
        let in_memory = |value: Reg| value != NONE && self.unit(value).is_none();
        if inst.has(Role::B) && !in_memory(inst[Role::B]) {
            for role in [Role::A, Role::Old] {
                if in_memory(inst[role]) && self.can_fold(inst, inst[role]) && inst.exchange(role, Role::B) {
                    break;
                }
            }
        }
        let Some(tied) = inst.tied(self.avx) else { return };
        let wish = self.favourites[self.live.values[inst[Role::Dst].vreg()].destiny as usize];
        let fitness = |value: Reg| match self.unit(value) {
            Some(unit) if self.dies(value) => 2 + u8::from(Some(unit) == wish),
            Some(_) => 0,
            None => 1,
        };
        for role in [Role::A, Role::B] {
            // Loading the result's register saves a copy, but not if the load could have been folded for nothing.
            let keeps_fold = role == Role::B && in_memory(inst[role]) && fitness(inst[tied]) > 0;
            if role != tied && inst.has(role) && !keeps_fold && fitness(inst[role]) > fitness(inst[tied]) {
                inst.exchange(role, tied);
            }
        }
    }

    pub(super) fn assign(&mut self, mut inst: Inst) {
        let body = self.body;
        let pinned = inst.pinned.map(|index| &body.pinned[index as usize]);
        let (blocked, destroyed) = pinned.map_or((0, 0), |pinned| self.pin(&inst, pinned));
        self.arrange(&mut inst);
        let tied = inst.tied(self.avx);

        let mut units = [None; 8];
        let mut locked = inst.reads().filter_map(|value| self.unit(value)).fold(blocked, |all, unit| all | unit.bit());
        for role in READ_ROLES.into_iter().filter(|&role| inst.has(role) && !inst.writes(role) && Some(role) != tied) {
            let value = inst[role];
            if self.unit(value).is_none() {
                if role == Role::B && self.prefers_fold(&inst, value) {
                    self.read_home(value, self.block);
                    continue;
                }
                let unit = self.take_unit(value, !locked, self.position);
                self.copy_to(unit, value);
                self.hold(unit, value);
                locked |= unit.bit();
            }
            units[role as usize] = self.unit(value);
        }
        if let Some(role) = tied {
            let unit = self.overwrite(inst[role], inst[Role::Dst], locked, blocked);
            (units[role as usize], units[Role::Dst as usize]) = (Some(unit), Some(unit));
        }
        let results = [Role::Dst, Role::C].map(|role| (inst.has(role) && inst.writes(role)).then_some(role));
        if inst.writes_early() {
            for role in results.into_iter().flatten() {
                let unit = self.take_unit(inst[role], !locked, self.position);
                units[role as usize] = Some(unit);
                locked |= unit.bit();
            }
        }

        let pinned_reads = pinned.into_iter().flat_map(|pinned| pins(pinned, OperandKind::Use)).map(|(value, _)| value);
        for value in inst.reads().chain(pinned_reads) {
            match self.unit(value) {
                Some(unit) if self.dies(value) => self.release(unit),
                Some(unit) if destroyed & unit.bit() != 0 => self.evict(unit),
                _ => {}
            }
        }
        for role in results.into_iter().flatten() {
            let unit = units[role as usize].unwrap_or_else(|| self.take_unit(inst[role], !blocked, self.position + 1));
            units[role as usize] = Some(unit);
            self.define(inst[role], unit);
        }
        pinned
            .into_iter()
            .flat_map(|pinned| pins(pinned, OperandKind::Def))
            .for_each(|(value, unit)| self.define(value, unit));
        self.insts.push((inst, units));
    }

    /// A value is loaded instead if the instruction needs it twice, or if it is free to make and there is room.
    fn prefers_fold(&self, inst: &Inst, value: Reg) -> bool {
        let is_zero = self.body.constant_bytes(value).is_some_and(|bytes| bytes.iter().all(|&byte| byte == 0));
        let has_room = (self.allowed(value.class()) & !self.occupied).count_ones() > 1;
        self.can_fold(inst, value)
            && inst.reads().filter(|&other| other == value).count() == 1
            && !(is_zero && has_room)
    }

    fn define(&mut self, value: Reg, unit: Unit) {
        self.spills[value.vreg()].defined_in = Some(unit);
        if self.live.values[value.vreg()].is_used {
            self.hold(unit, value);
        }
    }

    /// A unit that has a value in it and that `result` may overwrite. It is left free.
    fn overwrite(&mut self, value: Reg, result: Reg, locked: Units, blocked: Units) -> Unit {
        let own = self.unit(value).filter(|unit| blocked & unit.bit() == 0);
        if let Some(unit) = own.filter(|_| self.dies(value)) {
            self.release(unit);
            return unit;
        }
        let unit = self.free_unit(result, !locked).unwrap_or_else(|| {
            self.victim(!locked & self.allowed(value.class()) | own.map_or(0, Unit::bit), self.position + 1)
        });
        if Some(unit) != own {
            self.copy_to(unit, value);
        }
        if self.occupied & unit.bit() != 0 {
            self.evict(unit);
        }
        unit
    }

    /// Clears the units that an instruction pins or destroys, and fills those that it reads.
    /// Gives all those units, and the ones that it destroys.
    fn pin(&mut self, inst: &Inst, pinned: &Pinned) -> (Units, Units) {
        let destroyed =
            pins(pinned, OperandKind::Def).fold(units_of(pinned.clobbers), |all, (_, unit)| all | unit.bit());
        let (mut blocked, mut settled) = (destroyed, 0);
        let mut moves = SmallVec::<[Move; 8]>::new();
        for (value, unit) in pins(pinned, OperandKind::Use) {
            moves.push(Move { to: Place::Unit(unit), from: self.source(value), bytes: self.body.info(value).bytes });
            blocked |= unit.bit();
            if self.unit(value) == Some(unit) {
                settled |= unit.bit() & !destroyed;
            }
        }
        let mut displaced: SmallVec<[(u32, Unit); 8]> = each(blocked & !settled & self.occupied)
            .map(|unit| (self.live.distance(self.holdings[unit.index()], self.block, self.position), unit))
            .collect();
        displaced.sort_by_key(|&(distance, _)| distance);
        for (_, unit) in displaced {
            let value = self.holdings[unit.index()];
            let info = self.body.info(value);
            let is_needed = !self.dies(value) || inst.reads().any(|read| read == value);
            let is_remade = info.constant.is_some() && value.class() == GENERAL;
            match self.free_unit(value, !blocked).filter(|_| is_needed && !is_remade) {
                Some(refuge) => {
                    moves.push(Move { to: Place::Unit(refuge), from: Place::Unit(unit), bytes: info.bytes });
                    self.release(unit);
                    self.hold(refuge, value);
                }
                None => self.evict(unit),
            }
        }
        self.move_at_once(self.position, &mut moves, self.occupied);
        (blocked, destroyed)
    }
}
