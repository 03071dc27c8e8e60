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
//! `table`, or the machine's own gather with a scalar base and a narrow index. Rarely run code takes
//! the smallest plan instead. No plan faults where the program would not, or writes other bytes.

mod addresses;
mod dense;
mod groups;
mod remarks;
mod runs;
mod table;
#[cfg(test)]
mod tests;
mod words;

use super::scratch::{Fork, LaneLoop, Scratch};
use crate::analysis::lanes::{LaneAnalysis, Terms};
use crate::analysis::{bounds, masks};
use crate::ir::types::I8;
use crate::ir::{Block, Builder, Cfg, Func, Index, Inst, Loops, Mem, Op, Value, Values};
use crate::opt::Context;
use crate::opt::address_builder::{AddressBuilder, Consumer};
use addresses::{LaneAddresses, Scalars};
use dense::Dense;
use groups::{Field, Group, span};
use remarks::Tally;
use runs::Runs;
use rustc_hash::FxHashMap;
use std::ops::Range;
use words::Reach;

/// A lane this many bytes from the first needs an index, since an access's offset may not hold it.
const FAR_LANE: u64 = 1 << 29;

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
    if !func.each_inst().any(|inst| func.op(inst).is_indexed()) {
        return false;
    }
    let (cfg, loops, mut dependences) = (cx.cfg(func), cx.loops(func), cx.dependences(func));
    let found: Vec<(Block, Vec<Group>)> = cfg
        .order()
        .iter()
        .map(|&block| (block, groups::find(func, block, &loops, cx.calls, &mut dependences)))
        .collect();
    let mut coalescer = Coalescer {
        func,
        cx,
        cfg: &cfg,
        loops: &loops,
        analysis: dependences.lanes,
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
    loops: &'a Loops,
    analysis: LaneAnalysis,
    scratch: Scratch,
    scalars: Scalars,
    /// Bytes that a block read between, by the terms of their address, so that they cannot fault after it.
    read: FxHashMap<Terms, (Block, Range<i64>)>,
}

impl Coalescer<'_, '_> {
    fn note_read(&mut self, block: Block, group: &Group) {
        let extent = group.extent();
        let is_constant = !group.address.has_varying_term(self.func);
        if group.is_load
            && is_constant
            && self.func.constant_of(group.mask) == Some(1)
            && extent.end.abs_diff(extent.start) < self.cx.machine.page_bytes.into()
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
        // A wrapped index is placed by a lane that is on, which the earlier read says nothing about.
        let read = read.filter(|_| group.address.wrapped.is_none());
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
        let values = table::look_up(self.func, self.cx, group).unwrap_or_else(|| self.plan_and_emit(block, group));
        for (index, &member) in group.members.iter().enumerate() {
            self.func.replace(member, values.get(index..=index).unwrap_or_default());
        }
    }

    /// Where all lanes are usually on and that has a much better plan, a test picks it at run time.
    fn plan_and_emit(&mut self, block: Block, group: &Group) -> Values {
        let (place, is_cold) = (group.place(), self.func.is_cold(block));
        let (free, all_free) = (self.free_lanes(block, group), vec![true; group.lanes() as usize]);
        let usual = self.choose(group, &free, block);
        let all_on = (free != all_free && !is_cold && masks::is_usually_on(self.func, group.mask))
            .then(|| self.choose(group, &all_free, block));
        let Some(all_on) = all_on.filter(|all_on| 3 * all_on.cost < 2 * usual.cost) else {
            let (values, tally) = self.emit(group, place, usual, &free);
            self.report(group, place, &tally, &free);
            return values;
        };
        let condition = self.func.before(place).op(Op::All, I8, &[group.mask]);
        let fork = Fork::new(self.func, place, condition);
        let (first, tally) = self.emit(group, fork.ends[0], all_on, &all_free);
        self.report(group, place, &tally, &all_free);
        let (second, _) = self.emit(group, fork.ends[1], usual, &free);
        fork.join(self.func, [&first, &second])
    }

    fn choose(&mut self, group: &Group, free: &[bool], block: Block) -> Candidate {
        let (machine, lanes) = (self.cx.machine, group.lanes());
        let is_constant = !group.address.has_varying_term(self.func);
        let masked = free.iter().filter(|&&free| !free).count() as u32;
        let keep_apart = group.is_load || group.lanes_keep_apart(self.func);
        let fields = match (group.is_load, keep_apart) {
            (true, _) => words::cover(&group.fields, Reach::Inside),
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
        if masked > 0 && (self.func.is_cold(block) || lanes > i64::BITS) {
            return if has_hardware { hardware } else { Candidate { choice: Choice::Loop, ..hardware } };
        }
        let mut candidates = Vec::new();
        if is_constant && masked == 0 {
            let offsets = group.lane_offsets();
            let has_room =
                offsets.windows(2).all(|pair| pair[0].abs_diff(pair[1]) >= 3) && lanes * 4 <= 2 * machine.vector_bytes;
            let fields = match (group.is_load, has_room) {
                (true, true) => words::cover(&group.fields, Reach::Beyond),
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
    fn emit(&mut self, group: &Group, place: Inst, candidate: Candidate, free: &[bool]) -> (Values, Tally) {
        let Candidate { choice, fields, .. } = candidate;
        let offsets = group.lane_offsets();
        let needs_index = matches!(choice, Choice::Hardware | Choice::Loop)
            || group.address.has_varying_term(self.func)
            || offsets.iter().any(|offset| offset.unsigned_abs() >= FAR_LANE);
        let readonly = group.members.iter().all(|&member| self.func.op(member).mem().is_some_and(|mem| mem.readonly));
        let first = self.func.access(group.members[0]).expect("a member is an access");
        let written = needs_index.then(|| self.analysis.address_as_written(self.func, &first));
        let mut b = self.func.before(place);
        let mut builder = AddressBuilder { b: &mut b, loops: self.loops, mask: Some(group.mask) };
        let consumer = if matches!(choice, Choice::Runs(_)) { Consumer::Scalars } else { Consumer::Vector };
        let index =
            written.map(|written| builder.indexed(self.cx.module, (&group.address, &written), group.lanes(), consumer));
        let base = index.as_ref().map_or_else(|| builder.uniform(&group.address), |index| index.base);
        let start = (base.value, Mem { offset: base.offset, readonly, origin: group.origin, ..Mem::default() });
        let vector_index = index.as_ref().map(|index| Index { lanes: index.index, scale: index.scale as u8 });
        let emitted = match (choice, vector_index) {
            (Choice::Dense(dense), _) if group.is_load => dense.load(&mut b, start, &offsets, &fields, group.extent()),
            (Choice::Dense(dense), _) => dense.store(&mut b, start, &offsets, &fields),
            (Choice::Runs(runs), _) => {
                let mut addresses =
                    LaneAddresses::new(&mut b, &mut self.scratch, &self.scalars, group, start, index, free);
                let keep_apart = group.lanes_keep_apart(b.func);
                if group.is_load {
                    runs.load(&mut b, &mut addresses, &fields)
                } else {
                    runs.store(&mut b, &mut addresses, &fields, keep_apart)
                }
            }
            (Choice::Hardware, Some(index)) => by_hardware(&mut b, group, start, index, &fields, free),
            (Choice::Loop, Some(index)) => by_loop(b.func, &mut self.scratch, place, group, start, index, &fields),
            (_, None) => unreachable!("these plans were given an index"),
        };
        let loaded = group.fields.iter().filter(|_| group.is_load);
        let values: Values = loaded.map(|field| words::extract(&mut b, &fields, &emitted.values, field)).collect();
        if !emitted.scalars.is_empty() && group.fields[0].size() == fields[0].size() {
            self.scalars.insert(values[0], emitted.scalars);
        }
        (values, emitted.tally)
    }

    fn report(&mut self, group: &Group, place: Inst, tally: &Tally, free: &[bool]) {
        if self.cx.policy.remarks && !self.func.runs_rarely(place) {
            self.cx.remarks.push(remarks::describe(self.func, group, tally, free));
        }
    }
}

/// The machine's own gather or scatter, for each field.
fn by_hardware(
    b: &mut Builder,
    group: &Group,
    (base, mem): (Value, Mem),
    Index { lanes: index, scale }: Index,
    fields: &[Field],
    free: &[bool],
) -> Emitted {
    let mask = if free.iter().all(|&free| free) { b.constant(b.ty(group.mask), 1) } else { group.mask };
    let mut values = Vec::new();
    for field in fields {
        let mem = mem.advanced(field.offset as i32);
        match group.is_load {
            true => values.push(b.op(Op::Gather(mem, scale), field.ty, &[base, index, mask])),
            false => _ = b.effect(Op::Scatter(mem, scale), &[field.value, base, index, mask]),
        }
    }
    Emitted { values, ..Emitted::default() }
}

/// A loop over the lanes that are on. Stores whose lanes may overlap take one for each field.
fn by_loop(
    func: &mut Func,
    scratch: &mut Scratch,
    place: Inst,
    group: &Group,
    (base, mem): (Value, Mem),
    Index { lanes: index, scale }: Index,
    fields: &[Field],
) -> Emitted {
    let Group { is_load, mask, .. } = *group;
    let access = |field: &Field| {
        let value = if is_load { func.intern(Op::Undef, field.ty) } else { field.value };
        (value, mem.advanced(field.offset as i32))
    };
    let accesses: Vec<(Value, Mem)> = fields.iter().map(access).collect();
    let together = if is_load || group.lanes_keep_apart(func) { accesses.len() } else { 1 };
    let each_lane = |accesses: &[(Value, Mem)]| {
        let lanes =
            LaneLoop { is_load, base, index: Some(index), scale: scale.into(), mask, accesses: accesses.to_vec() };
        scratch.each_lane(func, place, &lanes)
    };
    Emitted { values: accesses.chunks(together).flat_map(each_lane).collect(), ..Emitted::default() }
}
