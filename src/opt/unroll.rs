//! Unrolls loops: fully when the trip count is a constant and the result is small, or as a pragma asks.
//!
//! A loop whose counter indexes a small local array or a constant table may grow more, since that then needs no loads.
//! One that walks a very short array is unrolled even if its count is unknown, as the array's length bounds it.
//!
//! ```text
//! block0:     jump block1(0)
//! block1(i):  brif (i < 2), block2, block3                  =>   store v0, p
//! block2:     store v0, p + i * 4;  jump block1(i + 1)           store v0, p+4
//! ```

use super::blocks::{preheader, take_edge};
use super::copy::Region;
use super::duplicate::Duplication;
use super::{Context, count_insts};
use crate::analysis::counters::Counting;
use crate::analysis::gang;
use crate::analysis::trip_count::{self, TripCount};
use crate::ir::{Block, Cfg, Class, Edge, Func, Inst, Node, Op, Value};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashSet;

/// In instructions, what a loop may grow to: as a rule, to free an array, and when a pragma asks.
const BUDGET: usize = 192;
const ARRAY_BUDGET: usize = 640;
const ASKED_BUDGET: usize = 32_768;
const MOST_TRIPS: usize = 1024;
/// A loop whose count is known only to fit its array is copied this many times at most, each with its test.
const MOST_POSSIBLE_TRIPS: usize = 4;
/// Arrays of more registers than this would only be spilled.
const ARRAY_REGISTERS: u32 = 40;
/// Past this size a function grows only where a pragma asks.
const LARGEST_FUNCTION: usize = 40_000;
const LARGEST_ASKED_FUNCTION: usize = 4 * LARGEST_FUNCTION;
/// How many dimensions of an array are looked through.
const MOST_DIMENSIONS: usize = 4;

#[derive(Clone, Copy)]
enum Plan {
    Fully(TripCount),
    /// This many copies of the body, each with its tests.
    Times(usize),
}

impl Plan {
    fn copies(self) -> usize {
        match self {
            Self::Fully(count) => count.trips,
            Self::Times(times) => times,
        }
    }
}

/// What the source asks of a loop.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pragma {
    None,
    Never,
    Fully,
    Times(usize),
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    if loops.all.is_empty() {
        return false;
    }
    let mut function_size = count_insts(func);
    let mut taken: EntitySet<Block> = EntitySet::new();
    let mut plans = Vec::new();
    // Inner loops come first. A loop around one that is unrolled waits for the next round.
    for (this, data) in &loops.all {
        if data.blocks.iter().any(|&block| taken.contains(block)) {
            continue;
        }
        let Some(plan) = plan(func, cx, &cfg, &Counting::new(func, &cfg, &loops, this), function_size) else {
            continue;
        };
        function_size += plan.copies() * loops.size(func, this);
        data.blocks.iter().for_each(|&block| _ = taken.insert(block));
        if let Some(hint) = loops.own_blocks(this).find_map(|block| find_hint(func, block)) {
            if let Plan::Times(_) = plan {
                func.before(hint).effect(Op::Unroll(1), &[]);
            }
            func.remove(hint);
        }
        plans.push((this, plan));
    }
    if plans.is_empty() {
        return false;
    }
    let mut duplication = Duplication::start(func, &cfg, plans.iter().map(|&(this, _)| &loops.all[this].blocks[..]));
    // An earlier loop's exits are copied with it, so each header gets one entry that stays put.
    for &(this, _) in &plans {
        preheader(func, &cfg, &loops, this);
    }
    let cfg = cx.renew_cfg(func);
    let countings: Vec<Counting> = plans.iter().map(|&(this, _)| Counting::new(func, &cfg, &loops, this)).collect();
    for (counting, (_, plan)) in countings.into_iter().zip(plans) {
        unroll(func, &mut duplication, counting, plan);
    }
    duplication.finish(func);
    true
}

fn find_hint(func: &Func, block: Block) -> Option<Inst> {
    func.insts(block).find(|&inst| matches!(func.op(inst), Op::Unroll(_)))
}

fn plan(func: &Func, cx: &Context, cfg: &Cfg, counting: &Counting, function_size: usize) -> Option<Plan> {
    let (loops, data) = (counting.loops, &counting.loops.all[counting.this]);
    // A `foreach` is unrolled once its tail has been peeled off, and not before `widen` if it may gain from that.
    let has_mark = |mark: Op| func.insts(data.header).any(|inst| func.op(inst) == mark);
    let may_widen =
        || !loops.is_innermost(counting.this) || gang::has_narrow_access(func, &data.blocks, cx.machine.vector_bytes);
    if has_mark(Op::WholeGang) || has_mark(Op::Foreach) && may_widen() {
        return None;
    }
    let pragma =
        match loops.own_blocks(counting.this).find_map(|block| find_hint(func, block)).map(|hint| func.op(hint)) {
            Some(Op::Unroll(0)) => Pragma::Fully,
            Some(Op::Unroll(1)) => Pragma::Never,
            Some(Op::Unroll(times)) => Pragma::Times(times.into()),
            _ => Pragma::None,
        };
    let size = loops.size(func, counting.this);
    let budget = match pragma {
        Pragma::Never => return None,
        Pragma::Fully | Pragma::Times(_) => ASKED_BUDGET,
        Pragma::None if !cx.policy.unroll || function_size > LARGEST_FUNCTION => return None,
        Pragma::None if indexes_small_array(func, cx, &data.blocks) => ARRAY_BUDGET,
        Pragma::None if func.is_cold(data.header) => size.min(2 * size_of_copy(func, counting, size)),
        Pragma::None => BUDGET,
    };
    let most_copies = (budget / size_of_copy(func, counting, budget).max(1)).clamp(1, MOST_TRIPS);
    let plan = match (trip_count::find(func, cfg, counting, most_copies), pragma) {
        (Some(count), Pragma::Times(times)) if count.trips <= times => Plan::Fully(count),
        (_, Pragma::Times(times)) if most_copies > 1 => Plan::Times(times.min(most_copies)),
        (Some(count), Pragma::None | Pragma::Fully) => Plan::Fully(count),
        (None, Pragma::None) => {
            Plan::Fully(trip_count::bounded_by_array(func, cfg, counting, most_copies.min(MOST_POSSIBLE_TRIPS))?)
        }
        _ => return None,
    };
    (function_size + plan.copies() * size <= LARGEST_ASKED_FUNCTION).then_some(plan)
}

/// How many instructions of a trip would be left if the counters that start from constants were constants.
/// It stops counting above `most`.
fn size_of_copy(func: &Func, counting: &Counting, most: usize) -> usize {
    let data = &counting.loops.all[counting.this];
    let mut constant: FxHashSet<Value> = FxHashSet::default();
    for (position, &param) in func.params(data.header).iter().enumerate() {
        let starts_constant = counting.entries.iter().all(|&entry| func.is_constant(func.edge_arg(entry, position)));
        if starts_constant && counting.counter(func, param).is_some() {
            constant.insert(param);
        }
    }
    let mut size = 0;
    for inst in data.blocks.iter().flat_map(|&block| func.insts(block)) {
        if size > most {
            break;
        }
        let is_constant = |value: Value| func.is_constant(value) || constant.contains(&value);
        let is_run_time_stride = |a: Value, b: Value| {
            let is_fixed = |value: Value| counting.is_outside(func, value);
            !func.ty(a).is_vector() && !is_constant(a) && !is_constant(b) && is_fixed(a) != is_fixed(b)
        };
        let op = func.op(inst);
        match if matches!(op, Op::PtrAdd | Op::Mul | Op::MulNsw) { func.node(inst) } else { Node::Other } {
            // The bytes become the offset of an access.
            Node::PtrAdd { bytes, .. } if is_constant(bytes) => {}
            // A loop steps a row's address by one addition, but each copy would multiply and extend it anew.
            Node::Mul { a, b } | Node::MulNsw { a, b } if is_run_time_stride(a, b) => size += 3,
            _ if !func.each_arg(inst).all(is_constant) => size += 1,
            _ if op.is_pure() => _ = constant.insert(func.result(inst)),
            _ => size += usize::from(op.class() != Class::Terminator),
        }
    }
    size
}

/// Whether some blocks index a constant table, or local arrays that could all be kept in registers.
fn indexes_small_array(func: &Func, cx: &Context, blocks: &[Block]) -> bool {
    let outer_pointer = |&address: &Value| match func.node_of(address) {
        Node::PtrAdd { pointer, .. } => Some(pointer),
        _ => None,
    };
    let most_bytes = ARRAY_REGISTERS * cx.machine.vector_bytes;
    let mut small_arrays = FxHashSet::default();
    for inst in blocks.iter().flat_map(|&block| func.insts(block)).filter(|&inst| func.op(inst) == Op::PtrAdd) {
        // An inner dimension's row may have been computed outside the loop.
        for address in std::iter::successors(outer_pointer(&func.result(inst)), outer_pointer).take(MOST_DIMENSIONS) {
            match func.op_of(address) {
                Op::StackAddr(slot) if func.slot_size(slot) <= most_bytes => _ = small_arrays.insert(slot),
                Op::SymbolAddr(symbol) if cx.module.is_constant(symbol) => return true,
                _ => {}
            }
        }
    }
    (1..=most_bytes).contains(&small_arrays.into_iter().map(|slot| func.slot_size(slot)).sum())
}

/// Chains copies of the loop before it. For a partial unrolling, its own latches lead to the first copy.
fn unroll(func: &mut Func, duplication: &mut Duplication, counting: Counting, plan: Plan) {
    let Counting { loops, this, entries, latches } = counting;
    let (region, header) = (Region::new(func, &loops.all[this].blocks), loops.all[this].header);
    // `incoming` has the edges that are to lead to the next copy.
    let (copies, mut incoming) = match plan {
        Plan::Fully(count) => (count.trips, entries),
        Plan::Times(times) => (times - 1, latches.clone()),
    };
    for _ in 0..copies {
        let copy = duplication.paste(func, &region);
        incoming.iter().for_each(|&edge| func.redirect(edge, copy[&header]));
        incoming =
            latches.iter().map(|&latch| Edge { branch: func.terminator(copy[&func.source(latch)]), ..latch }).collect();
    }
    incoming.iter().for_each(|&edge| func.redirect(edge, header));
    if let Plan::Fully(count) = plan {
        take_edge(func, count.exit);
    }
}
