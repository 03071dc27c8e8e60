//! Chooses what each block starts with in registers, and adds the moves that make each edge deliver it.

use super::{Allocator, Holdings, Move, Place, UNITS, Unit, each};
use crate::isa::x86::inst::{Constant, GENERAL, MASK, NONE, Reg, Role, VECTOR};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cmp::Reverse;

/// A use within this many instructions of a join keeps a value in its unit there.
const SOON: u32 = 8;

fn held(holdings: &Holdings) -> impl Iterator<Item = (Unit, Reg)> {
    (0..UNITS as u8).map(Unit).zip(holdings.iter().copied()).filter(|&(_, value)| value != NONE)
}

impl Allocator<'_> {
    fn restore(&mut self, holdings: &Holdings) {
        if self.holdings != *holdings {
            each(self.occupied).for_each(|unit| self.release(unit));
            held(holdings).for_each(|(unit, value)| self.hold(unit, value));
        }
    }

    /// Starts a block from the predecessor that probably runs most, so that its edge needs few moves.
    pub(super) fn enter(&mut self, number: usize) {
        let body = self.body;
        self.block = number;
        let forward: SmallVec<[usize; 4]> =
            self.live.blocks[number].predecessors.iter().copied().filter(|&earlier| earlier < number).collect();
        let heat = |&earlier: &usize| (!body.blocks[earlier].cold, !body.blocks[earlier].aside);
        if let Some(main) = forward.iter().copied().max_by_key(heat) {
            self.restore(&self.exits[main].clone());
            let params = body.blocks[number].params.iter().zip(&body.blocks[main].args);
            let params = params.filter(|(param, _)| self.live.values[param.vreg()].is_used);
            let params: Vec<Incoming> =
                params.map(|(&param, &arg)| Incoming { param, arg, unit: self.unit(arg) }).collect();
            for unit in each(self.occupied) {
                if !self.live.is_live_into(self.holdings[unit.index()], number) {
                    self.release(unit);
                }
            }
            match self.live.blocks[number].innermost.filter(|&inner| self.live.loops[inner].header == number) {
                Some(inner) => self.enter_loop(inner, params),
                None => self.enter_join(&forward, &params),
            }
        }
        self.entries.push(self.holdings);
    }

    fn enter_join(&mut self, predecessors: &[usize], params: &[Incoming]) {
        // A value that one path lacks stays only if it is about to be used: that path would have to load it.
        let length = self.body.blocks[self.block].insts.len() as u32;
        for unit in each(if predecessors.len() > 1 { self.occupied } else { 0 }) {
            let value = self.holdings[unit.index()];
            let has_it = |&earlier: &usize| {
                let exit = &self.exits[earlier];
                self.body.blocks[earlier].cold || exit[unit.index()] == value || exit.contains(&value)
            };
            if !predecessors.iter().all(has_it)
                && self.live.distance(value, self.block, self.position) >= length.min(SOON)
            {
                self.evict(unit);
            }
        }
        let in_registers =
            |incoming: &&Incoming| incoming.unit.is_some() || self.body.info(incoming.arg).constant.is_some();
        let params: SmallVec<[Incoming; 8]> = params.iter().filter(in_registers).copied().collect();
        self.place_params(&params);
    }

    /// Leaves each parameter where its argument is, if it can. One that finds no unit arrives in its slot.
    fn place_params(&mut self, params: &[Incoming]) {
        for first_choice in [true, false] {
            for &Incoming { param, unit, .. } in params {
                let among = if first_choice { unit.map_or(0, Unit::bit) } else { !0 };
                if let Some(unit) = self.free_unit(param, among).filter(|_| self.unit(param).is_none()) {
                    self.hold(unit, param);
                    self.spills[param.vreg()].defined_in = Some(unit);
                    let family = self.live.values[param.vreg()].family as usize;
                    self.favourites[family] = Some(unit);
                    self.promised_until[unit.index()] = self.live.hulls[family].1;
                }
            }
        }
    }

    /// The loop's own values come first. What room they leave goes to the invariants that it uses most,
    /// and then to values that only pass through.
    fn enter_loop(&mut self, index: usize, mut params: Vec<Incoming>) {
        let pressure = self.live.loops[index].pressure;
        let mut room = [0, 1, 2].map(|class| self.allowed[class].count_ones() as i32 - pressure[class]);
        params.sort_by_cached_key(|incoming| self.live.distance(incoming.param, self.block, self.position));
        for class in [GENERAL, VECTOR, MASK] {
            let (count, units) = (
                params.iter().filter(|incoming| incoming.param.class() == class).count() as i32,
                self.allowed(class).count_ones() as i32,
            );
            let mut left = (count + room[class as usize]).max(units / 3).min(units - 2);
            params.retain(|incoming| {
                left -= i32::from(incoming.param.class() == class);
                incoming.param.class() != class || left >= 0
            });
        }

        let mut wanted = SmallVec::<[Reg; 16]>::new();
        let (used, remade) = self.invariants(index, room);
        let mut passing: SmallVec<[Reg; 16]> = held(&self.holdings).map(|(_, value)| value).collect();
        passing.retain(|value| !used.iter().any(|(other, _)| other == value));
        passing.sort_by_cached_key(|&value| {
            (self.body.info(value).constant.is_some(), self.live.distance(value, self.block, self.position))
        });
        for class in [GENERAL, VECTOR, MASK] {
            // What is left out, and is not read straight from memory, needs a unit for a moment.
            let of_class = |value: &Reg| value.class() == class;
            let needed = used.iter().filter(|(value, _)| of_class(value)).count() as i32;
            let room = &mut room[class as usize];
            *room -=
                i32::from(needed > *room && remade[class as usize] >= *room) + i32::from(!self.avx && class == VECTOR);
            let candidates = used.iter().map(|(value, _)| *value).chain(passing.iter().copied()).filter(of_class);
            wanted.extend(candidates.take((*room).max(0) as usize));
        }
        for unit in each(self.occupied) {
            if !wanted.contains(&self.holdings[unit.index()]) {
                self.evict(unit);
            }
        }
        self.place_params(&params);
        for value in wanted {
            if let Some(unit) = self.unit(value).or_else(|| self.free_unit(value, !0)) {
                self.hold(unit, value);
                self.favourites[self.live.values[value.vreg()].family as usize] = Some(unit);
            }
        }
    }

    /// The values from outside that a loop uses, by what having each in a register saves; and by class,
    /// how many of them some instruction cannot read from memory.
    fn invariants(&self, index: usize, room: [i32; 3]) -> (Vec<(Reg, u64)>, [i32; 3]) {
        let this = &self.live.loops[index];
        let header = &self.body.blocks[this.header];
        let mut savings: FxHashMap<Reg, (u64, bool)> = FxHashMap::default();
        let blocks = self.body.blocks[this.header..=this.last_block].iter().filter(|block| !block.cold || header.cold);
        for block in blocks.filter(|_| room.iter().any(|&room| room > 0)) {
            let weight = 1 << (3 * block.loop_depth.saturating_sub(header.loop_depth).min(8));
            for inst in &block.insts {
                for value in inst.reads().filter(|value| room[value.class() as usize] > 0) {
                    let info = self.body.info(value);
                    if info.constant == Some(Constant::Undefined) || !self.live.is_live_into(value, this.header) {
                        continue;
                    }
                    let exchanges = inst.is_fused() || inst.opcode.row().commutes;
                    let folds = (inst[Role::B] == value || exchanges) && inst.foldable_bytes(self.avx).is_some();
                    let (saving, loaded) = savings.entry(value).or_default();
                    *saving += weight * if folds { 2 } else { 3 };
                    *loaded |= !folds;
                }
            }
        }
        let mut remade = [0; 3];
        savings.iter().for_each(|(value, (_, loaded))| remade[value.class() as usize] += i32::from(*loaded));
        let mut used: Vec<(Reg, u64)> = savings.into_iter().map(|(value, (saving, _))| (value, saving)).collect();
        used.sort_unstable_by_key(|&(value, saving)| {
            (Reverse(saving), self.body.info(value).constant.is_some(), value)
        });
        (used, remade)
    }

    /// A branch's targets start as it ends, so only jumps need moves.
    pub(super) fn join_edges(&mut self) {
        let body = self.body;
        let mut moves = Vec::new();
        for (number, block) in body.blocks.iter().enumerate() {
            let &[target] = &block.successors[..] else { continue };
            self.block = number;
            self.restore(&self.exits[number].clone());
            let entry = self.entries[target];
            for (unit, value) in held(&entry) {
                let facts = &self.live.values[value.vreg()];
                if !facts.is_param || facts.block as usize != target {
                    moves.push(Move { to: Place::Unit(unit), from: self.source(value), bytes: body.info(value).bytes });
                }
            }
            for (&param, &arg) in body.blocks[target].params.iter().zip(&block.args) {
                if !self.live.values[param.vreg()].is_used {
                    continue;
                }
                let to = self.spills[param.vreg()].defined_in.map_or(self.home(param), Place::Unit);
                let is_there = to == self.home(arg) && self.is_stored(arg);
                let from = if is_there { self.read_home(arg, number) } else { self.source(arg) };
                moves.push(Move { to, from, bytes: body.info(param).bytes.min(body.info(arg).bytes) });
            }
            self.move_at_once(self.live.block_starts[number + 1] - 1, &mut moves, 0);
            moves.clear();
        }
    }
}

/// A block's parameter, with its argument on the main edge and where that is.
#[derive(Clone, Copy)]
struct Incoming {
    param: Reg,
    arg: Reg,
    unit: Option<Unit>,
}
