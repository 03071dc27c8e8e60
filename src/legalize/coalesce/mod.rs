//! Turns groups of gathers and scatters into wide accesses and shuffles.
//!
//! ```text
//! v1 = gather(p + 0, [0, 8, 16, ...])          v3 = load p;  v4 = load p+32
//! v2 = gather(p + 4, [0, 8, 16, ...])    =>    v1 = shuffle(v3, v4, [0, 2, 4, ...])
//!                                              v2 = shuffle(v3, v4, [1, 3, 5, ...])
//! ```
//!
//! **Vocabulary.** A *group* is the gathers, or the scatters, of one block that have one mask and addresses a constant
//! apart, as the members of `points[i]` have. Each is a *field* of the group: a vector with one element at each lane's
//! address plus the field's offset. A lane is *safe* if its accesses may be made whether or not it is on.
//! A group's address is a `Linear` of `analysis::lanes`: a sum of *terms*, a constant, and a constant for each lane.
//! Its lanes are *at constant offsets* if no term varies between them. Otherwise they need an *index*.
//!
//! **Steps.** `groups` finds the groups of a block. `plan` prices each way of making a group by the machine's costs,
//! and the cheapest is built:
//!
//! | Plan | Needs | Makes |
//! | --- | --- | --- |
//! | `table` | Loads from a variable that fits two registers | A load of all of it, and a permutation |
//! | `dense` | Safe lanes at constant offsets | Wide accesses, and shuffles |
//! | `masked` | Constant offsets, and masked accesses in the machine | Those, with the mask spread over memory, and shuffles |
//! | `runs` | Nothing | For each lane, one access to its neighbouring fields; and a transpose |
//! | Hardware | The instruction | The machine's own gather or scatter, with a scalar base and a narrow index |
//! | Loop | Nothing; it is for code that rarely runs | A loop over the lanes that are on |
//!
//! Before that, `words` joins fields of 8 and 16 bits into wider ones, and `lane_order` may change the order of a
//! block's lanes. For `runs`, lanes that are not safe take a `stand_in` for their index, `repeat` a lane that is on, or
//! else go to scratch memory; and `overreach` loads three fields as four.
//!
//! **Invariants.** No plan faults where the program would not. A load may read bytes that the program does not, but
//! only on a page that the program does read. A store writes just the program's
//! bytes, and where two lanes write the same ones the higher lane wins.

mod addresses;
mod dense;
mod groups;
mod lane_order;
mod masked;
mod overreach;
mod plan;
mod remarks;
mod repeat;
mod runs;
mod stand_in;
mod table;
#[cfg(test)]
mod tests;
mod words;

use super::fork::Fork;
use super::lane_loop::LaneLoop;
use super::scratch::Scratch;
use crate::analysis::lanes::{LaneAnalysis, Terms};
use crate::analysis::{bounds, masks};
use crate::ir::types::I8;
use crate::ir::{Block, Builder, Cfg, Func, Index, Inst, Loop, Loops, Mem, Op, Value, Values};
use crate::opt::address_builder::{AddressBuilder, Consumer, Indexed};
use crate::opt::variables::Variables;
use crate::opt::{Context, count_uses};
use addresses::{LaneAddresses, Scalars};
use cranelift_entity::{EntitySet, SecondaryMap};
use groups::{Field, Group, span};
use lane_order::LaneOrder;
use plan::{Plan, PricedPlan};
use remarks::Tally;
use runs::Runs;
use rustc_hash::FxHashMap;
use stand_in::MaskedLoad;
use std::ops::Range;

/// A lane this many bytes from the first needs an index, since an access's offset may not hold it.
const FAR_LANE: u64 = 1 << 29;

/// A scalar address, with the offset and the promises of an access there.
#[derive(Clone, Copy)]
struct Start {
    base: Value,
    mem: Mem,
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

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if !func.each_inst().any(|inst| func.op(inst).is_indexed()) {
        return false;
    }
    let (cfg, loops, mut dependences) = (cx.cfg(func), cx.loops(func), cx.dependences(func));
    let mut found = Vec::new();
    for &block in cfg.order() {
        found.push((block, groups::find(func, block, &loops, cx.calls, &mut dependences), None));
    }
    // Work that moves might come to run in another float mode.
    let may_reorder = |groups: &[Group]| !cx.calls.set_float_mode && groups.iter().any(|group| !group.is_load);
    let mut uses = None;
    for (_, groups, order) in found.iter_mut().filter(|(_, groups, _)| may_reorder(groups)) {
        *order = LaneOrder::choose(func, cx.machine, uses.get_or_insert_with(|| count_uses(func)), groups);
    }
    let mut exits = SecondaryMap::new();
    cfg.order().iter().for_each(|&block| exits[block] = Some(func.terminator(block)));
    let mut coalescer = Coalescer {
        loops_with_calls: stand_in::loops_with_calls(func, &loops),
        exits,
        current_loop: None,
        variables: Variables::default(),
        func,
        cx,
        cfg: &cfg,
        loops: &loops,
        analysis: dependences.lanes,
        scratch: Scratch::default(),
        scalars: Scalars::default(),
        readable: FxHashMap::default(),
    };
    for (block, mut groups, mut order) in found {
        coalescer.current_loop = loops.innermost(block);
        for group in &mut groups {
            let order = order.as_mut().filter(|_| group.is_reordered);
            coalescer.rewrite(block, group, order);
        }
        for group in &groups {
            coalescer.note_readable(block, group);
        }
    }
    if !coalescer.variables.is_empty() {
        coalescer.variables.finish(coalescer.func);
    }
    true
}

/// Bytes that cannot fault after a block, because it read the first and the last of them.
struct Readable {
    block: Block,
    bytes: Range<i64>,
}

struct Coalescer<'a, 'cx> {
    func: &'a mut Func,
    cx: &'a mut Context<'cx>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    loops_with_calls: EntitySet<Loop>,
    /// The loop around the groups that are being rewritten.
    current_loop: Option<Loop>,
    /// The terminator of each block that `cfg` knows. A fork moves it to a new block.
    exits: SecondaryMap<Block, Option<Inst>>,
    variables: Variables,
    analysis: LaneAnalysis,
    scratch: Scratch,
    scalars: Scalars,
    /// By the part of their address that is not constant.
    readable: FxHashMap<Terms, Readable>,
}

impl Coalescer<'_, '_> {
    fn rewrite(&mut self, block: Block, group: &mut Group, mut order: Option<&mut LaneOrder>) {
        let anchor = group.anchor();
        if !group.is_load {
            self.func.hide_memory_between(group.members[0], anchor);
        }
        if let Some(order) = order.as_mut().filter(|_| !group.is_load) {
            for field in &mut group.fields {
                field.value = order.twin(&mut self.func.before(anchor), field.value);
            }
        }
        let mut loaded = table::look_up(self.func, self.cx, group).unwrap_or_else(|| self.plan_and_emit(block, group));
        if let Some(order) = order {
            for value in &mut loaded {
                *value = order.restore(&mut self.func.before(anchor), *value);
            }
        }
        for (index, &member) in group.members.iter().enumerate() {
            self.func.replace(member, loaded.get(index).copied().as_slice());
        }
    }

    fn note_readable(&mut self, block: Block, group: &Group) {
        let extent = group.extent();
        let reads_every_lane = group.is_load && self.func.constant_of(group.mask) == Some(1);
        let holds_no_whole_page = extent.end.abs_diff(extent.start) < self.cx.machine.page_bytes.into();
        if reads_every_lane && holds_no_whole_page && !group.address.has_varying_term(self.func) {
            let bytes = group.address.offset.wrapping_add(extent.start)..group.address.offset.wrapping_add(extent.end);
            self.readable.insert(group.address.terms.clone(), Readable { block, bytes });
        }
    }

    /// For each lane, whether its accesses may be made whatever the mask says at run time.
    fn safe_lanes(&self, block: Block, group: &Group) -> Vec<bool> {
        let mut safe = match self.func.constant_lanes(group.mask) {
            Some(lanes) => lanes.into_iter().map(|lane| lane != 0).collect(),
            None => vec![false; group.lanes() as usize],
        };
        if !group.is_load {
            return safe;
        }
        let span = span(&group.fields);
        if bounds::of(self.func, self.cx.module, &group.address).is_some_and(|bounds| bounds.holds(&span)) {
            return vec![true; safe.len()];
        }
        // A wrapped index is placed by a lane that is on, which an earlier read says nothing about.
        if let Some(Readable { block: reader, bytes }) = self.readable.get(&group.address.terms)
            && self.cfg.dominates(*reader, block)
            && group.address.wrapped.is_none()
        {
            for (is_safe, lane_offset) in safe.iter_mut().zip(group.lane_offsets()) {
                let start = group.address.offset.wrapping_add(lane_offset);
                *is_safe |=
                    bytes.start <= start.saturating_add(span.start) && start.saturating_add(span.end) <= bytes.end;
            }
        }
        safe
    }

    /// Where all lanes are usually on and that has a much better plan, a test picks it at run time.
    fn plan_and_emit(&mut self, block: Block, group: &Group) -> Values {
        let (anchor, is_cold) = (group.anchor(), self.func.is_cold(block));
        let (safe, all_safe) = (self.safe_lanes(block, group), vec![true; group.lanes() as usize]);
        let general = plan::cheapest(self.func, self.cx.machine, group, &safe, is_cold);
        if safe != all_safe && !is_cold && masks::is_usually_on(self.func, group.mask) {
            let when_all_on = plan::cheapest(self.func, self.cx.machine, group, &all_safe, is_cold);
            if 3 * when_all_on.cost < 2 * general.cost {
                let is_all_on = self.func.before(anchor).op(Op::All, I8, &[group.mask]);
                let fork = Fork::new(self.func, anchor, is_all_on);
                let (if_all_on, tally) = self.emit(group, fork.if_true, when_all_on, &all_safe);
                self.report(group, &tally, &all_safe);
                let (otherwise, _) = self.emit(group, fork.if_false, general, &safe);
                return fork.join(self.func, &if_all_on, &otherwise);
            }
        }
        if safe == all_safe
            && !is_cold
            && matches!(general.plan, Plan::Runs(_))
            && let Some(loaded) = self.load_with_overreach(group, &general.fields)
        {
            return loaded;
        }
        let (loaded, tally) = self.emit(group, anchor, general, &safe);
        self.report(group, &tally, &safe);
        loaded
    }

    fn load_with_overreach(&mut self, group: &Group, fields: &[Field]) -> Option<Values> {
        let is_indexed_load = group.is_load && group.address.has_varying_term(self.func);
        let padded = overreach::padded(fields).filter(|_| is_indexed_load && group.address.lanes.is_empty())?;
        let (anchor, machine, all_safe) = (group.anchor(), self.cx.machine, vec![true; group.lanes() as usize]);
        let plan = Plan::Runs(Runs::new(machine, true, &padded, true));
        let (start, indexed) = self.build_address(group, anchor, &plan);
        let indexed = indexed.filter(|indexed| indexed.lane_offsets.is_empty())?;
        let is_safe = overreach::stays_on_page(&mut self.func.before(anchor), machine, start, &indexed, padded.last()?);
        let fork = Fork::likely(self.func, anchor, is_safe);
        let (wide, tally) = self.emit(group, fork.if_true, PricedPlan { plan, cost: 0, fields: padded }, &all_safe);
        self.report(group, &tally, &all_safe);
        let (exact, _) = self.emit(group, fork.if_false, plan::smallest(machine, group, fields.to_vec()), &all_safe);
        Some(fork.join(self.func, &wide, &exact))
    }

    /// Makes a group's accesses before `anchor`, and gives each member's loaded value.
    fn emit(&mut self, group: &Group, anchor: Inst, priced: PricedPlan, safe: &[bool]) -> (Values, Tally) {
        let PricedPlan { plan, mut fields, .. } = priced;
        let (start, mut indexed) = self.build_address(group, anchor, &plan);
        let index = indexed.as_ref().map(|indexed| Index { lanes: indexed.index, scale: indexed.scale as u8 });
        let mut safe = safe.to_vec();
        if let Some(indexed) = &mut indexed
            && group.is_load
            && matches!(plan, Plan::Runs(_))
            && safe.contains(&false)
        {
            let Group { mask, some_active, .. } = *group;
            let load = MaskedLoad { anchor, start, indexed, fields: &fields, mask, some_active };
            if let Some(index) = self.index_for_all_lanes(&load) {
                indexed.index = index;
                safe.fill(true);
            }
        }
        let mut b = self.func.before(anchor);
        let emitted = match (plan, index) {
            (Plan::Dense(dense), _) if group.is_load => {
                dense.load(&mut b, start, &group.lane_offsets(), &fields, group.extent())
            }
            (Plan::Dense(dense), _) => dense.store(&mut b, start, &group.lane_offsets(), &fields),
            (Plan::Masked(masked), _) => masked.emit(&mut b, self.cx.machine, group, start, &fields),
            (Plan::Runs(runs), _) => {
                if let Some(indexed) = &mut indexed
                    && indexed.lane_offsets.is_empty()
                    && safe.contains(&false)
                    && plan::can_repeat_a_lane(b.func, group, &fields)
                {
                    let stored = fields.iter_mut().filter(|_| !group.is_load).map(|field| &mut field.value);
                    for vector in stored.chain([&mut indexed.index]) {
                        *vector = repeat::last_active_lane(&mut b, self.cx.machine, *vector, group.mask);
                    }
                    safe.fill(true);
                }
                let mut addresses =
                    LaneAddresses::new(&mut b, &mut self.scratch, &self.scalars, group, start, indexed, &safe);
                if group.is_load {
                    runs.load(&mut b, &mut addresses, &fields)
                } else {
                    let lanes_keep_apart = group.lanes_keep_apart(b.func);
                    runs.store(&mut b, &mut addresses, &fields, lanes_keep_apart)
                }
            }
            (Plan::Hardware, Some(index)) => by_hardware(&mut b, group, start, index, &fields, &safe),
            (Plan::Loop, Some(index)) => by_loop(b.func, &mut self.scratch, anchor, group, start, index, &fields),
            (_, None) => unreachable!("these plans were given an index"),
        };
        let mut loaded = Values::new();
        if group.is_load {
            loaded.extend(group.fields.iter().map(|field| words::extract(&mut b, &fields, &emitted.values, field)));
        }
        if !emitted.scalars.is_empty() && group.fields[0].size() == fields[0].size() {
            self.scalars.insert(loaded[0], emitted.scalars);
        }
        (loaded, emitted.tally)
    }

    /// The scalar part of a group's address, and a vector of indices if the lanes or the plan need one.
    fn build_address(&mut self, group: &Group, anchor: Inst, plan: &Plan) -> (Start, Option<Indexed>) {
        let needs_index = matches!(plan, Plan::Hardware | Plan::Loop)
            || group.address.has_varying_term(self.func)
            || group.lane_offsets().iter().any(|offset| offset.unsigned_abs() >= FAR_LANE);
        let readonly = group.members.iter().all(|&member| self.func.op(member).mem().is_some_and(|mem| mem.readonly));
        let first = self.func.access(group.members[0]).expect("a member is an access");
        let written = needs_index.then(|| self.analysis.address_as_written(self.func, &first));
        let mut b = self.func.before(anchor);
        let mut builder = AddressBuilder { b: &mut b, loops: self.loops, mask: Some(group.mask) };
        let consumer = if matches!(plan, Plan::Runs(_)) { Consumer::Scalars } else { Consumer::Vector };
        let indexed =
            written.map(|written| builder.indexed(self.cx.module, (&group.address, &written), group.lanes(), consumer));
        let base = indexed.as_ref().map_or_else(|| builder.uniform(&group.address), |indexed| indexed.base);
        let mem = Mem { offset: base.offset, readonly, origin: group.origin, ..Mem::default() };
        (Start { base: base.value, mem }, indexed)
    }

    fn report(&mut self, group: &Group, tally: &Tally, safe: &[bool]) {
        let is_in_source = !self.func.loc(group.members[0]).is_default();
        if self.cx.policy.remarks && is_in_source && !self.func.runs_rarely(group.anchor()) {
            self.cx.remarks.push(remarks::describe(self.func, group, tally, safe));
        }
    }
}

/// The machine's own gather or scatter, for each field.
fn by_hardware(b: &mut Builder, group: &Group, start: Start, index: Index, fields: &[Field], safe: &[bool]) -> Emitted {
    let mask = if safe.contains(&false) { group.mask } else { b.constant(b.ty(group.mask), 1) };
    let mut values = Vec::new();
    for field in fields {
        let mem = start.mem.advanced(field.offset as i32);
        if group.is_load {
            values.push(b.op(Op::Gather(mem, index.scale), field.ty, &[start.base, index.lanes, mask]));
        } else {
            b.effect(Op::Scatter(mem, index.scale), &[field.value, start.base, index.lanes, mask]);
        }
    }
    Emitted { values, ..Emitted::default() }
}

/// A loop over the lanes that are on. Stores whose lanes may overlap take one loop for each field.
fn by_loop(
    func: &mut Func,
    scratch: &mut Scratch,
    anchor: Inst,
    group: &Group,
    start: Start,
    index: Index,
    fields: &[Field],
) -> Emitted {
    let Group { is_load, mask, .. } = *group;
    let mut accesses = Vec::new();
    for field in fields {
        let vector = if is_load { func.intern(Op::Undef, field.ty) } else { field.value };
        accesses.push((vector, start.mem.advanced(field.offset as i32)));
    }
    let per_loop = if is_load || group.lanes_keep_apart(func) { accesses.len() } else { 1 };
    let mut values = Vec::new();
    for accesses in accesses.chunks(per_loop) {
        let (base, scale, accesses) = (start.base, index.scale.into(), accesses.to_vec());
        let lane_loop = LaneLoop { is_load, base, index: Some(index.lanes), scale, mask, accesses };
        values.extend(lane_loop.emit(func, scratch, anchor));
    }
    Emitted { values, ..Emitted::default() }
}
