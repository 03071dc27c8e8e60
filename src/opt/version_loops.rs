//! Gives a loop a second copy for the case that two pointer parameters are equal, if that case holds the loop back.
//!
//! A caller may pass one array twice. Most loops are as fast either way, since each iteration reads its element
//! before it writes it. But a load of `settings->gain` cannot leave a loop that writes through another parameter,
//! unless the two differ. So a test before the loop finds out, and the accesses of the usual copy say that they do.
//!
//! ```text
//! loop:  out[i] = in[i] * settings->gain     =>     brif (settings != out), loop, cold copy of the loop
//! ```

use super::blocks::preheader;
use super::copy::Region;
use super::duplicate::Duplication;
use super::{Context, count_insts, is_kept_single};
use crate::analysis::alias::{self, Relation};
use crate::analysis::counters::Counting;
use crate::analysis::dependence::{Dependences, Effect};
use crate::ir::types::I8;
use crate::ir::{Access, Block, Cfg, Class, Edge, Func, IntCC, Loop, LoopData, Loops, Op, Origin, Value};
use cranelift_entity::SecondaryMap;
use std::collections::{BTreeMap, BTreeSet};

/// In instructions. A longer loop has no registers to spare for the loads that would leave it.
const LARGEST_FOR_HOISTING: usize = 400;
const LARGEST_LOOP: usize = 3000;
const LARGEST_FUNCTION: usize = 40_000;
/// How many accesses back a neighbour is searched for.
const WINDOW: usize = 32;
/// How many pairs of parameters may be compared before a loop.
const MOST_TESTS: usize = 64;

/// A loop that gets a copy.
struct Plan {
    this: Loop,
    /// The parameters that the usual copy takes to differ from the others.
    unshared: BTreeSet<Value>,
    /// The pairs that must differ for that to hold.
    tests: BTreeSet<(Value, Value)>,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let mut params: BTreeMap<Value, bool> = BTreeMap::new();
    for access in func.all_accesses() {
        if let Origin::Param(param) = access.mem.origin {
            *params.entry(param).or_default() |= access.is_write();
        }
    }
    if params.len() < 2 || !params.values().any(|&is_written| is_written) {
        return false;
    }
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let plans = Search { func, cfg: &cfg, loops: &loops, dependences: cx.dependences(func), params }.plans();
    if plans.is_empty() {
        return false;
    }
    let mut duplication = Duplication::start(func, &cfg, plans.iter().map(|plan| &loops.all[plan.this].blocks[..]));
    // One loop's exit may be another's entry, so all get their preheaders before any is copied.
    let preheaders: Vec<Block> = plans.iter().map(|plan| preheader(func, &cfg, &loops, plan.this)).collect();
    for (plan, preheader) in plans.iter().zip(preheaders) {
        make_versions(func, &mut duplication, &loops.all[plan.this], preheader, plan);
    }
    duplication.finish(func);
    true
}

fn make_versions(func: &mut Func, duplication: &mut Duplication, data: &LoopData, preheader: Block, plan: &Plan) {
    let fallback = duplication.paste(func, &Region::new(func, &data.blocks));
    for block in &data.blocks {
        func.set_cold(fallback[block]);
        for access in func.accesses(*block).collect::<Vec<_>>() {
            if let Origin::Param(param) = access.mem.origin
                && plan.unshared.contains(&param)
            {
                func.set_origin(access.inst, Origin::UnsharedParam(param));
            }
        }
    }
    let entry = Edge::of_jump(func.terminator(preheader));
    let args = func.edge_args(entry);
    let mut b = func.before(entry.branch);
    let mut all_differ = b.constant(I8, 1);
    for &(first, second) in &plan.tests {
        let differ = b.icmp(IntCC::NotEqual, first, second);
        all_differ = b.binary(Op::And, all_differ, differ);
    }
    b.brif(all_differ, (data.header, &args), (fallback[&data.header], &args));
    func.remove(entry.branch);
}

struct Search<'a, 'cx> {
    func: &'a Func,
    cfg: &'a Cfg,
    loops: &'a Loops,
    dependences: Dependences<'cx>,
    /// The parameters that are accessed, and whether each is written through.
    params: BTreeMap<Value, bool>,
}

impl Search<'_, '_> {
    /// No two of the loops share a block: an outer loop's copy also serves the loops inside it.
    fn plans(&mut self) -> Vec<Plan> {
        let mut wanted: SecondaryMap<Loop, BTreeSet<Value>> = SecondaryMap::new();
        for (this, data) in &self.loops.all {
            let is_rare = self.func.is_cold(data.header) || is_kept_single(self.func, data.header);
            if !is_rare && self.loops.size(self.func, this) <= LARGEST_LOOP {
                wanted[this] = self.params_that_hold_back(this);
            }
        }
        let mut function_size = count_insts(self.func);
        let mut plans = Vec::new();
        // Inner loops come first.
        for (this, data) in &self.loops.all {
            let unshared = std::mem::take(&mut wanted[this]);
            if unshared.is_empty() {
                continue;
            }
            if let Some(outer) = self.loops.around(data.header).skip(1).find(|&outer| !wanted[outer].is_empty()) {
                wanted[outer].extend(unshared);
                continue;
            }
            let tests = self.tests(&unshared);
            function_size += self.loops.size(self.func, this);
            if tests.len() <= MOST_TESTS && function_size <= LARGEST_FUNCTION {
                plans.push(Plan { this, unshared, tests });
            }
        }
        plans
    }

    /// An access is compared with those outside its loop too, so the tests cover the whole function's parameters.
    fn tests(&self, unshared: &BTreeSet<Value>) -> BTreeSet<(Value, Value)> {
        let mut tests = BTreeSet::new();
        for &param in unshared {
            for (&other, &is_written) in &self.params {
                if other != param && (is_written || self.params[&param]) {
                    tests.insert((param.min(other), param.max(other)));
                }
            }
        }
        tests
    }

    fn params_that_hold_back(&mut self, this: Loop) -> BTreeSet<Value> {
        let (func, loops) = (self.func, self.loops);
        let hot_blocks = loops.own_blocks(this).filter(|&block| !func.is_cold(block));
        let accesses: Vec<Access> = hot_blocks.flat_map(|block| func.accesses(block)).collect();
        let mut params = BTreeSet::new();
        if self.loops.size(self.func, this) <= LARGEST_FOR_HOISTING {
            self.find_stuck_loads(this, &accesses, &mut params);
        }
        for (position, access) in accesses.iter().enumerate() {
            if let Origin::Param(param) = access.mem.origin
                && !params.contains(&param)
                && self.is_cut_off_from_neighbour(access, &accesses[position.saturating_sub(WINDOW)..position])
            {
                params.insert(param);
            }
        }
        params
    }

    /// Adds the parameters of the loads that only writes through other parameters keep in a loop.
    fn find_stuck_loads(&self, this: Loop, accesses: &[Access], params: &mut BTreeSet<Value>) {
        let (func, loops) = (self.func, self.loops);
        let mut written = Vec::new();
        for inst in loops.all[this].blocks.iter().flat_map(|&block| func.insts(block)) {
            if func.op(inst).class() == Class::Barrier {
                return;
            }
            let write = func.access(inst).filter(Access::is_write);
            written.extend(write.map(|write| alias::origin(func, &write)));
        }
        let counting = Counting::new(func, self.cfg, loops, this);
        for read in accesses.iter().filter(|access| access.is_read()) {
            let Origin::Param(param) = read.mem.origin else { continue };
            let relations = || written.iter().map(|&origin| self.dependences.aliases.relation(read.mem.origin, origin));
            let only_params_interfere = relations().all(|relation| relation != Relation::Unknown)
                && relations().any(|relation| relation != Relation::Apart);
            let runs_every_trip = counting.runs_every_trip(func, self.cfg, func.def_block(read.data));
            let is_fixed = || func.args(read.inst).iter().all(|&arg| counting.is_invariant(func, arg));
            if only_params_interfere && runs_every_trip && is_fixed() {
                params.insert(param);
            }
        }
    }

    /// Whether an access could be merged with one of the `earlier`, but for one through another parameter between them.
    fn is_cut_off_from_neighbour(&mut self, access: &Access, earlier: &[Access]) -> bool {
        let Some(position) = earlier.iter().rposition(|other| self.could_merge(other, access)) else { return false };
        // A load would move up to its neighbour, and a store down to this one.
        let moved = if access.is_read() { access } else { &earlier[position] };
        earlier[position + 1..].iter().any(|between| {
            let relation = self.dependences.aliases.relation(moved.mem.origin, between.mem.origin);
            matches!(relation, Relation::SameIfEqual(..))
                && (moved.is_write() || between.is_write())
                && self.dependences.may_overlap(self.func, &Effect::Access(*between), moved)
        })
    }

    /// Whether two accesses could be made as one: gathers, scatters, scalar stores side by side, or loads of one vector.
    fn could_merge(&mut self, first: &Access, second: &Access) -> bool {
        let func = self.func;
        let is_scalar_store = |access: &Access| matches!(access.op, Op::Store(_)) && !func.ty(access.data).is_vector();
        let (are_indexed, are_scalars) =
            (first.index.is_some() && second.index.is_some(), is_scalar_store(first) && is_scalar_store(second));
        let are_alike = first.mem.origin == second.mem.origin
            && first.is_read() == second.is_read()
            && func.block_of(first.inst) == func.block_of(second.inst);
        let is_vector_load = |access: &Access| matches!(access.op, Op::Load(_)) && func.ty(access.data).is_vector();
        if are_alike && is_vector_load(first) && is_vector_load(second) {
            return (first.address, first.mem.offset) == (second.address, second.mem.offset);
        }
        if !are_alike || !are_indexed && !are_scalars {
            return false;
        }
        let [own, other] = [first, second].map(|access| self.dependences.lanes.address(func, access));
        own.terms == other.terms && (are_indexed || own.offset.abs_diff(other.offset) == first.size(func) as u64)
    }
}
