//! Unrolls loops: fully when the trip count is a constant and the result is small, or as a pragma asks.
//!
//! The trip count comes from running the loop's scalar arithmetic. A loop whose counter indexes a
//! small local array or a constant table may grow more, since that then needs no loads.
//!
//! ```text
//! block0:     jump block1(0)
//! block1(i):  brif (i < 2), block2, block3                  =>   store v0, p
//! block2:     store v0, p + i * 4;  jump block1(i + 1)           store v0, p+4
//! ```

use super::blocks::{preheader, redirect, take_edge};
use super::copy::{Escapes, Region};
use super::{Context, count_insts};
use crate::analysis::float_mode;
use crate::ir::{Block, Cfg, Edge, Func, Loop, Loops, Op, Value, Values, semantics};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// In instructions, what a loop may grow to: as a rule, to free an array, and when a pragma asks.
const BUDGET: usize = 160;
const ARRAY_BUDGET: usize = 640;
const ASKED_BUDGET: usize = 32_768;
const MOST_TRIPS: usize = 1024;
/// An array of more registers than this would only be spilled.
const ARRAY_REGISTERS: u32 = 32;
/// Past this size a function grows only where a pragma asks.
const LARGEST_FUNCTION: usize = 40_000;
const LARGEST_ASKED_FUNCTION: usize = 4 * LARGEST_FUNCTION;
/// The instructions of a trip that fold away: the counter, its test and the branches.
const OVERHEAD: usize = 4;
/// How many operations back a counter's test is followed.
const MOST_DEPTH: u32 = 8;

enum Plan {
    /// The loop leaves by `exit` after this many trips round it.
    Fully { trips: usize, exit: Edge },
    /// This many copies of the body, each with its tests.
    Times(usize),
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let mut regions: SecondaryMap<Block, Option<u32>> = SecondaryMap::new();
    let mut plans = Vec::new();
    let mut total = if loops.all.is_empty() { 0 } else { count_insts(func) };
    for (this, data) in &loops.all {
        if data.blocks.iter().all(|&block| regions[block].is_none())
            && let Some(plan) = plan(func, cx, &cfg, &loops, this, &mut total)
        {
            data.blocks.iter().for_each(|&block| regions[block] = Some(this.as_u32()));
            plans.push((this, plan));
        }
    }
    if plans.is_empty() {
        return false;
    }
    let mut escapes = Escapes::open(func, &cfg, &regions);
    // An earlier loop's exits are copied with it, so each header gets one entry that stays put.
    for &(this, _) in &plans {
        preheader(func, &cfg, &loops, this);
    }
    let cfg_after = Cfg::new(func);
    let edges: Vec<_> = plans.iter().map(|&(this, _)| loops.entries_and_latches(func, &cfg_after, this)).collect();
    for ((this, plan), (entries, latches)) in plans.into_iter().zip(edges) {
        unroll(func, &mut escapes, &loops.all[this].blocks, entries, &latches, plan);
    }
    escapes.close(func);
    true
}

fn plan(func: &mut Func, cx: &Context, cfg: &Cfg, loops: &Loops, this: Loop, total: &mut usize) -> Option<Plan> {
    let data = &loops.all[this];
    let own = || {
        data.blocks.iter().filter(|&&block| loops.innermost(block) == Some(this)).flat_map(|&block| func.insts(block))
    };
    // A `foreach` is unrolled once its tail has been peeled off.
    if own().any(|inst| func.op(inst) == Op::WholeGang) {
        return None;
    }
    let asked = own()
        .find_map(|inst| if let Op::Unroll(times) = func.op(inst) { Some((inst, usize::from(times))) } else { None });
    let size = data.blocks.iter().map(|&block| func.insts(block).count()).sum::<usize>();
    let budget = match asked {
        Some((_, 1)) => return None,
        Some(_) => ASKED_BUDGET,
        None if !cx.policy.unroll || *total > LARGEST_FUNCTION => return None,
        None if indexes_small_array(func, cx, &data.blocks) => ARRAY_BUDGET,
        None if func.is_cold(data.header) => size,
        None => BUDGET,
    };
    let most = (budget / size.saturating_sub(OVERHEAD).max(1)).clamp(1, MOST_TRIPS);
    let plan = match (count_trips(func, cfg, loops, this, most), asked) {
        (Some((trips, exit)), _) if asked.is_none_or(|(_, times)| times == 0 || times >= trips) => {
            Plan::Fully { trips, exit }
        }
        (_, Some((_, times))) if times > 1 && most > 1 => Plan::Times(times.min(most)),
        _ => return None,
    };
    let (Plan::Fully { trips: copies, .. } | Plan::Times(copies)) = plan;
    if *total + copies * size > LARGEST_ASKED_FUNCTION {
        return None;
    }
    *total += copies * size;
    if let Some((pragma, _)) = asked {
        if let Plan::Times(_) = plan {
            func.before(pragma).effect(Op::Unroll(1), &[]);
        }
        func.remove(pragma);
    }
    Some(plan)
}

fn indexes_small_array(func: &Func, cx: &Context, blocks: &[Block]) -> bool {
    let is_small = |value: Value| match func.op_of(value) {
        Op::StackAddr(slot) => func.slot_size(slot) <= ARRAY_REGISTERS * cx.machine.vector_bytes,
        Op::SymbolAddr(symbol) => cx.module.is_constant(symbol),
        _ => false,
    };
    blocks.iter().flat_map(|&block| func.insts(block)).any(|inst| {
        func.op(inst) == Op::PtrAdd && {
            let base = func.arg(inst, 0);
            // An inner dimension's row may have been computed outside the loop.
            std::iter::successors(Some(base), |&base| func.matches::<2>(base, Op::PtrAdd).map(|[base, _]| base))
                .take(4)
                .any(is_small)
        }
    })
}

/// How many times control goes round a loop before it must leave, and by which edge.
fn count_trips(func: &Func, cfg: &Cfg, loops: &Loops, this: Loop, most: usize) -> Option<(usize, Edge)> {
    let data = &loops.all[this];
    let (entries, latches) = loops.entries_and_latches(func, cfg, this);
    let is_passed = |&&block: &&Block| {
        loops.innermost(block) == Some(this) && latches.iter().all(|&latch| cfg.dominates(block, func.source(latch)))
    };
    let exits: Vec<Edge> = data
        .blocks
        .iter()
        .filter(is_passed)
        .flat_map(|&block| func.edges(block))
        .filter(|&edge| !loops.contains(this, func.target(edge)))
        .collect();
    let mut known = Known { func, values: FxHashMap::default() };
    let mut incoming = &entries;
    for trips in 0..=most {
        let args: Vec<Values> = incoming.iter().map(|&edge| func.edge_args(edge)).collect();
        let next = |(index, &param): (usize, &Value)| {
            let first = known.value(args[0][index], MOST_DEPTH);
            (param, first.filter(|_| args[1..].iter().all(|args| known.value(args[index], MOST_DEPTH) == first)))
        };
        known.values = func
            .params(data.header)
            .iter()
            .enumerate()
            .filter(|&(_, &param)| !func.ty(param).is_vector())
            .map(next)
            .collect();
        if known.values.values().all(Option::is_none) {
            return None;
        }
        let is_taken = |&exit: &Edge| {
            func.op(exit.branch) == Op::Brif
                && known
                    .value(func.arg(exit.branch, 0), MOST_DEPTH)
                    .is_some_and(|bits| usize::from(bits == 0) == exit.index)
        };
        if let Some(exit) = exits.iter().copied().find(is_taken) {
            return Some((trips, exit));
        }
        incoming = &latches;
    }
    None
}

/// The scalars whose values are known on one trip.
struct Known<'a> {
    func: &'a Func,
    values: FxHashMap<Value, Option<u64>>,
}

impl Known<'_> {
    fn value(&mut self, value: Value, depth: u32) -> Option<u64> {
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let ((op, args), ty) = (self.func.view(value), self.func.ty(value));
        if let Op::Const(bits) = op {
            return Some(bits);
        }
        if depth == 0 || !op.is_lanewise() || ty.is_vector() || matches!(op, Op::Rcp | Op::Rsqrt | Op::Fma) {
            return None;
        }
        let mut operands: Vec<Option<u64>> = args.iter().map(|&arg| self.value(arg, depth - 1)).collect();
        if op.is_shift() {
            operands[1] = operands[1].map(|count| count % u64::from(ty.lane_bits()));
        }
        let known = match operands.iter().copied().collect::<Option<Vec<u64>>>() {
            Some(bits) => {
                let operand = self.func.ty(args[0]);
                let result = semantics::lane(op, ty, operand, &bits);
                result.filter(|&result| !float_mode::affects_lane(op, (operand, &bits), (ty, result)))
            }
            None => (op == Op::And && operands.contains(&Some(0))).then_some(0),
        };
        self.values.insert(value, known);
        known
    }
}

/// Runs copies of the loop before it. For a partial unrolling its own latches lead to the first copy.
fn unroll(func: &mut Func, escapes: &mut Escapes, blocks: &[Block], entries: Vec<Edge>, latches: &[Edge], plan: Plan) {
    let (region, header) = (Region::new(func, blocks), blocks[0]);
    let sources: Vec<Block> = latches.iter().map(|&latch| func.source(latch)).collect();
    let (copies, mut incoming) = match plan {
        Plan::Fully { trips, .. } => (trips, entries),
        Plan::Times(times) => (times - 1, latches.to_vec()),
    };
    for _ in 0..copies {
        let copy = escapes.paste(func, &region);
        incoming.iter().for_each(|&edge| redirect(func, edge, copy[&header]));
        incoming = sources
            .iter()
            .zip(latches)
            .map(|(source, latch)| Edge { branch: func.terminator(copy[source]), ..*latch })
            .collect();
    }
    incoming.iter().for_each(|&edge| redirect(func, edge, header));
    if let Plan::Fully { exit, .. } = plan {
        take_edge(func, exit);
    }
}
