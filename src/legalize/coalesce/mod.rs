//! Turns groups of gathers and scatters into wide accesses and shuffles.
//!
//! ```text
//! v1 = gather(p + 0, [0, 8, 16, ...])          v3 = load p;  v4 = load p+32
//! v2 = gather(p + 4, [0, 8, 16, ...])    =>    v1 = shuffle(v3, v4, [0, 2, 4, ...])
//!                                              v2 = shuffle(v3, v4, [1, 3, 5, ...])
//! ```
//!
//! `groups` finds accesses that can be made together. Each group then takes the cheapest plan by the
//! machine's costs: `dense` for constant offsets, `runs` for an address a lane, a look-up in a small
//! table, or the machine's own gather with a scalar base and a narrow index. Rarely run code takes
//! the smallest plan instead. No plan faults where the program would not, or writes other bytes.

mod addresses;
mod dense;
mod groups;
mod runs;
#[cfg(test)]
mod tests;
mod words;

use super::scratch::{Fork, LaneLoop, Scratch};
use crate::ir::types::{I8, I32};
use crate::ir::{Block, Cfg, Func, Inst, Loops, Mem, Op, TypeExt, Value, Values};
use crate::opt::alias::Aliases;
use crate::opt::lanes::{Address, LaneAnalysis, Terms, near_offset};
use crate::opt::{Context, bounds};
use addresses::{LaneAddresses, Scalars};
use dense::Dense;
use groups::{Field, Group, span};
use runs::Runs;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::ops::Range;

/// How many accesses of each lane count a plan made.
#[derive(Default)]
struct Tally(BTreeMap<u32, u32>);

impl Tally {
    fn add(&mut self, lanes: u32) {
        *self.0.entry(lanes).or_default() += 1;
    }
}

/// What a plan made.
#[derive(Default)]
struct Emitted {
    /// A value for each loaded field.
    values: Vec<Value>,
    /// For a single field that was loaded lane by lane, the scalars.
    scalars: Vec<Value>,
    tally: Tally,
}

enum Choice {
    Dense(Dense),
    Runs(Runs),
    Hardware,
    Loop,
}

/// A plan with its cost, and the fields that it moves.
struct Candidate {
    choice: Choice,
    cost: u32,
    fields: Vec<Field>,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let cfg = Cfg::new(func);
    let is_indexed = |inst: Inst| matches!(func.op(inst), Op::Gather(..) | Op::Scatter(..));
    if !cfg.order().iter().any(|&block| func.insts(block).any(is_indexed)) {
        return false;
    }
    let (loops, aliases) = (Loops::new(func, &cfg), Aliases::new(func, &cfg, cx.module));
    let mut analysis = LaneAnalysis::new(&loops, cx.policy.narrow_addresses);
    let found: Vec<(Block, Vec<Group>)> =
        cfg.order().iter().map(|&block| (block, groups::find(func, block, &mut analysis, &aliases))).collect();
    let mut coalescer = Coalescer {
        func,
        cx,
        cfg: &cfg,
        analysis,
        scratch: Scratch::default(),
        scalars: Scalars::default(),
        read: FxHashMap::default(),
    };
    for (block, groups) in found {
        groups.iter().for_each(|group| coalescer.rewrite(block, group));
        groups.iter().for_each(|group| coalescer.note_read(block, group));
    }
    true
}

struct Coalescer<'a, 'cx> {
    func: &'a mut Func,
    cx: &'a mut Context<'cx>,
    cfg: &'a Cfg,
    analysis: LaneAnalysis<'a>,
    scratch: Scratch,
    scalars: Scalars,
    /// Bytes that a block read between, by the terms of their address, so that they cannot fault after it.
    read: FxHashMap<Terms, (Block, Range<i64>)>,
}

impl Coalescer<'_, '_> {
    /// The bytes from the first that any lane accesses to the last, counted from the group's address.
    fn extent(group: &Group) -> Range<i64> {
        let (lanes, span) = (group.lane_offsets(), span(&group.fields));
        lanes.iter().min().unwrap_or(&0).saturating_add(span.start)
            ..lanes.iter().max().unwrap_or(&0).saturating_add(span.end)
    }

    fn note_read(&mut self, block: Block, group: &Group) {
        let extent = Self::extent(group);
        let is_constant = group.address.varying_stride(self.func).is_none();
        if group.is_load
            && is_constant
            && self.func.constant_of(group.mask) == Some(1)
            && extent.end.abs_diff(extent.start) < 4096
        {
            let from = |offset: i64| group.address.offset.wrapping_add(offset);
            self.read.insert(group.address.terms.clone(), (block, from(extent.start)..from(extent.end)));
        }
    }

    /// For each lane, whether it may make its accesses even if it is off.
    fn free_lanes(&self, block: Block, group: &Group) -> Vec<bool> {
        let span = span(&group.fields);
        let on = self.func.constant_lanes(group.mask);
        let inside = group.is_load
            && bounds::of(self.func, self.cx.module, &group.address).is_some_and(|bounds| bounds.holds(&span));
        let read =
            self.read.get(&group.address.terms).filter(|(by, _)| group.is_load && self.cfg.dominates(*by, block));
        let is_free = |lane: u32| {
            let start = group.address.offset.wrapping_add(group.address.lane(lane));
            let was_read = read.is_some_and(|(_, read)| {
                read.start <= start.saturating_add(span.start) && start.saturating_add(span.end) <= read.end
            });
            inside || was_read || on.as_ref().is_some_and(|on| on[lane as usize] != 0)
        };
        (0..group.lanes()).map(is_free).collect()
    }

    fn rewrite(&mut self, block: Block, group: &Group) {
        let (place, free) = (group.place(), self.free_lanes(block, group));
        let is_cold = self.func.clif.layout.is_cold(block);
        let values = if let Some(values) = self.look_up(group) {
            values
        } else {
            let all_free = free.iter().all(|&free| free);
            let usual = self.choose(group, &free, is_cold);
            let all_on = (!all_free && !is_cold && self.is_usually_on(group.mask, 4))
                .then(|| self.choose(group, &vec![true; free.len()], false));
            match all_on.filter(|all_on| 3 * all_on.cost < 2 * usual.cost) {
                Some(all_on) => {
                    let condition = self.func.before(place).op(Op::All, I8, &[group.mask]);
                    let fork = Fork::new(self.func, place, condition, false);
                    let first = self.emit(group, fork.ends[0], all_on, &vec![true; free.len()], true);
                    let second = self.emit(group, fork.ends[1], usual, &free, false);
                    fork.join(self.func, [&first, &second])
                }
                None => self.emit(group, place, usual, &free, true),
            }
        };
        for (index, &member) in group.members.iter().enumerate() {
            self.func.replace(member, values.get(index..=index).unwrap_or_default());
        }
    }

    /// Whether a mask is a caller's or a loop's, or compares a counter: it is then all on, most of the time.
    fn is_usually_on(&self, mask: Value, depth: u32) -> bool {
        match self.func.view(mask) {
            (Op::Param, _) => true,
            (Op::And, args) => depth > 0 && args.iter().all(|&arg| self.is_usually_on(arg, depth - 1)),
            (Op::Icmp(_), args) => args.iter().any(|&arg| {
                self.func.view(arg).1.get(1).is_some_and(|&step| matches!(self.func.op_of(step), Op::Vconst(_)))
            }),
            _ => false,
        }
    }

    /// Loads from a table that fits two registers become permutes of it.
    fn look_up(&mut self, group: &Group) -> Option<Values> {
        let (machine, ty) = (self.cx.machine, group.fields[0].ty);
        let bounds = bounds::of(self.func, self.cx.module, &group.address)
            .filter(|_| group.is_load && group.address.lanes.is_empty())?;
        let (index, factor) =
            group.address.sole_index(self.func).filter(|&(index, _)| self.func.ty(index).lane_type() == I32)?;
        let (size, unit) = (bounds.size, i64::from(ty.lane_bytes()));
        let lanes = (size as u64 / unit as u64).next_power_of_two().max(u64::from(machine.vector_bytes) / unit as u64);
        let fits = |field: &Field| field.size() == unit && (bounds.offset + field.offset) % unit == 0;
        let is_small = lanes * unit as u64 <= 2 * u64::from(machine.vector_bytes) && size % unit == 0;
        if !is_small
            || factor % unit != 0
            || !group.fields.iter().all(fits)
            || !bounds.is_exact
            || !machine.has(Op::Permute, ty, ty)
        {
            return None;
        }
        let mut b = self.func.before(group.place());
        let table = b.op(Op::LoadPart(Mem::default(), size as u16), ty.lanes(lanes as u32), &[bounds.object]);
        let scaled = b.with_constant(Op::Mul, index, (factor / unit) as u64);
        let field = |field: &Field| {
            let lanes = b.with_constant(Op::Add, scaled, ((bounds.offset + field.offset) / unit) as u64);
            let value = b.op(Op::Permute, ty, &[table, lanes]);
            b.bitcast(field.ty, value)
        };
        let values = group.fields.iter().map(field).collect();
        self.cx.remark(b.loc, false, || {
            format!("turned {} into a look-up in registers", count(group.members.len(), "gather"))
        });
        Some(values)
    }

    fn choose(&mut self, group: &Group, free: &[bool], is_cold: bool) -> Candidate {
        let (machine, lanes) = (self.cx.machine, group.lanes());
        let is_constant = group.address.varying_stride(self.func).is_none();
        let masked = free.iter().filter(|&&free| !free).count() as u32;
        let keep_apart = group.is_load || group.lanes_keep_apart(self.func);
        let fields = match (group.is_load, keep_apart) {
            (true, _) => words::cover(&group.fields, false),
            (false, true) => words::pack(&mut self.func.before(group.place()), &group.fields),
            (false, false) => group.fields.clone(),
        };
        let op = if group.is_load { Op::Gather(Mem::default(), 1) } else { Op::Scatter(Mem::default(), 1) };
        let per_lane = if group.is_load { machine.costs.gather_lane } else { machine.costs.scatter_lane };
        let has_hardware = fields.iter().all(|field| machine.has(op, field.ty, field.ty));
        let hardware = Candidate {
            choice: Choice::Hardware,
            cost: fields.len() as u32 * lanes * per_lane,
            fields: fields.clone(),
        };
        if masked > 0 && (is_cold || lanes > 64) {
            return if has_hardware { hardware } else { Candidate { choice: Choice::Loop, ..hardware } };
        }
        let mut candidates = Vec::new();
        if is_constant && masked == 0 {
            let offsets = group.lane_offsets();
            let has_room =
                offsets.windows(2).all(|pair| pair[0].abs_diff(pair[1]) >= 3) && lanes * 4 <= 2 * machine.vector_bytes;
            let fields = match (group.is_load, has_room) {
                (true, true) => words::cover(&group.fields, true),
                (true, false) => words::distinct(&group.fields),
                (false, _) => fields.clone(),
            };
            let dense = Dense::best(machine, group.is_load, &offsets, &fields);
            candidates.extend(dense.map(|dense| Candidate { cost: dense.cost, choice: Choice::Dense(dense), fields }));
        }
        let runs = Runs::new(machine, group.is_load, &fields, keep_apart);
        let addressing = if is_constant { 0 } else { lanes * machine.costs.load + machine.costs.store };
        let is_blended = group.is_load && group.some_active && !is_constant;
        let cost =
            runs.cost + addressing + if is_blended { masked.min(4) } else { masked } * machine.costs.lane_move / 2;
        candidates.push(Candidate { cost, choice: Choice::Runs(runs), fields });
        candidates.extend(has_hardware.then_some(hardware));
        candidates.into_iter().min_by_key(|candidate| candidate.cost).expect("runs are always possible")
    }

    /// Makes a group's accesses before `place`, and gives each member's loaded value.
    fn emit(&mut self, group: &Group, place: Inst, candidate: Candidate, free: &[bool], report: bool) -> Values {
        let Candidate { choice, fields, .. } = candidate;
        let offsets = group.lane_offsets();
        let is_far = offsets.iter().any(|offset| offset.unsigned_abs() >= 1 << 29);
        let needs_index = is_far || matches!(choice, Choice::Hardware | Choice::Loop);
        let readonly = group.members.iter().all(|&member| self.func.op(member).mem().is_some_and(|mem| mem.readonly));
        let mut b = self.func.before(place);
        let Address { base, index } = self.analysis.build(&mut b, &group.address, group.lanes(), needs_index);
        let (base, offset) = near_offset(&mut b, base, group.address.offset);
        let mem = Mem { offset, readonly, ..Mem::default() };
        let at = |field: &Field| mem.advanced(field.offset as i32);
        let emitted = match (choice, index) {
            (Choice::Dense(dense), _) if group.is_load => {
                dense.load(&mut b, (base, mem), &offsets, &fields, Self::extent(group))
            }
            (Choice::Dense(dense), _) => dense.store(&mut b, (base, mem), &offsets, &fields),
            (Choice::Runs(runs), _) => {
                let mut addresses =
                    LaneAddresses::new(&mut b, &mut self.scratch, &self.scalars, group, (base, mem), index, free);
                let keep_apart = group.lanes_keep_apart(b.func);
                if group.is_load {
                    runs.load(&mut b, &mut addresses, &fields)
                } else {
                    runs.store(&mut b, &mut addresses, &fields, keep_apart)
                }
            }
            (Choice::Hardware, Some((index, scale))) => {
                let mask = if free.iter().all(|&free| free) { b.constant(b.ty(group.mask), 1) } else { group.mask };
                let mut values = Vec::new();
                for field in &fields {
                    match group.is_load {
                        true => values.push(b.op(Op::Gather(at(field), scale), field.ty, &[base, index, mask])),
                        false => _ = b.effect(Op::Scatter(at(field), scale), &[field.value, base, index, mask]),
                    }
                }
                Emitted { values, ..Emitted::default() }
            }
            (_, index) => {
                let accesses = fields
                    .iter()
                    .map(|field| (if group.is_load { b.undef(field.ty) } else { field.value }, at(field)))
                    .collect();
                let (index, scale) = (index.map(|(index, _)| index), index.map_or(1, |(_, scale)| scale.into()));
                let lanes = LaneLoop { is_load: group.is_load, base, index, scale, mask: group.mask, accesses };
                let values = if group.is_load || group.lanes_keep_apart(b.func) {
                    self.scratch.each_lane(b.func, place, &lanes).into_vec()
                } else {
                    let one = |&access: &(Value, Mem)| LaneLoop { accesses: vec![access], ..lanes };
                    lanes
                        .accesses
                        .iter()
                        .flat_map(|access| self.scratch.each_lane(b.func, place, &one(access)))
                        .collect()
                };
                Emitted { values, ..Emitted::default() }
            }
        };
        let loaded = group.fields.iter().filter(|_| group.is_load);
        let values: Values = loaded.map(|field| words::extract(&mut b, &fields, &emitted.values, field)).collect();
        if !emitted.scalars.is_empty() && group.fields[0].size() == fields[0].size() {
            self.scalars.insert(values[0], emitted.scalars);
        }
        if report {
            self.report(group, place, &emitted.tally, free);
        }
        values
    }

    fn report(&mut self, group: &Group, place: Inst, tally: &Tally, free: &[bool]) {
        let is_cold = self.func.block_of(place).is_some_and(|block| self.func.clif.layout.is_cold(block));
        if !self.cx.policy.remarks || is_cold {
            return;
        }
        let (indexed, plain) = if group.is_load { ("gather", "load") } else { ("scatter", "store") };
        let (members, total) = (count(group.members.len(), indexed), tally.0.values().sum::<u32>() as usize);
        let is_wide = tally.0.keys().any(|&lanes| lanes > 1);
        let message = if is_wide {
            let sizes: Vec<String> =
                tally.0.iter().rev().map(|(lanes, count)| format!("{count} x {lanes}-wide")).collect();
            format!("coalesced {members} into {} ({})", count(total, plain), sizes.join(", "))
        } else {
            let reason = match group.address.varying_stride(self.func) {
                Some(_) => {
                    "the lanes' addresses are not a constant distance apart, and no neighbour is accessed with them"
                }
                None if free.iter().all(|&free| free) => "the lanes are too far apart to share a wide access",
                None => "some lanes may be off, and their bytes must not be touched",
            };
            let how =
                if total == 0 { String::new() } else { format!(" as {}", count(total, &format!("scalar {plain}"))) };
            format!("kept {members}{how}: {reason}")
        };
        self.cx.remark(self.func.loc(group.members[0]), !is_wide, || message);
    }
}

fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
