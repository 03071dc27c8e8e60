//! Makes a short loop do several trips for one test, for as long as its counter is far enough from its bound.
//! The loop itself stays, for the trips that are left.
//!
//! ```text
//! loop(i):  body(i);  brif (i + 1 < n), loop(i + 1), exit
//!
//! =>        brif (i < n - 1), twice(i), loop(i)
//!           twice(j):  body(j);  body(j + 1);  brif (j + 2 < n - 1), twice(j + 2), rest
//!           rest:      brif (j + 2 < n), loop(j + 2), exit
//! ```

use super::Context;
use super::blocks::{preheader, take_edge};
use super::copy::Region;
use super::duplicate::Duplication;
use crate::analysis::counters::{Counting, Limit};
use crate::analysis::range::Range;
use crate::ir::{Block, Builder, Class, Edge, Func, Inst, IntCC, LoopData, Machine, Op, TypeExt, Value};

/// In machine instructions, roughly, what the copies of a body may come to.
const BUDGET: u32 = 40;
const MOST_COPIES: u32 = 4;
/// How many loops of a function are unrolled.
const MOST_LOOPS: usize = 16;

struct Plan<'a> {
    data: &'a LoopData,
    latch: Edge,
    limit: Limit,
    copies: u32,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut plans = Vec::new();
    for (this, data) in loops.all.iter().filter(|_| cx.policy.unroll) {
        if !loops.is_innermost(this) || func.is_cold(data.header) || plans.len() == MOST_LOOPS {
            continue;
        }
        let counting = Counting::new(func, &cfg, &loops, this);
        let Some(limit) = counting.limit(func).filter(|limit| counting.is_outside(func, limit.bound)) else { continue };
        let copies = count_copies(func, cx.machine, &data.blocks, |block| counting.runs_every_trip(func, &cfg, block));
        if copies > 1 && !has_few_trips(func, &counting, limit, copies) {
            plans.push((this, Plan { data, latch: counting.latches[0], limit, copies }));
        }
    }
    if plans.is_empty() {
        return false;
    }
    let preheaders: Vec<Block> = plans.iter().map(|(this, _)| preheader(func, &cfg, &loops, *this)).collect();
    // The tests are built first, so that the duplication sees their uses of values from other loops.
    let guards: Vec<Guard> =
        plans.iter().zip(preheaders).map(|((_, plan), block)| Guard::new(func, plan, block)).collect();
    let cfg = cx.renew_cfg(func);
    let mut duplication = Duplication::start(func, &cfg, plans.iter().map(|(_, plan)| &plan.data.blocks[..]));
    for ((_, plan), guard) in plans.iter().zip(guards) {
        unroll(func, &mut duplication, plan, guard);
    }
    duplication.finish(func);
    true
}

/// It is 1 for a loop that is long, or whose time goes to something other than its test.
fn count_copies(func: &Func, machine: &Machine, blocks: &[Block], runs_every_trip: impl Fn(Block) -> bool) -> u32 {
    let mut doubled_size = 0;
    for &block in blocks {
        let Some(size) = size_of_block(func, machine, block) else { return 1 };
        // A block that some trips skip is taken to run on half of them.
        doubled_size += if runs_every_trip(block) { 2 * size } else { size };
    }
    1 << (2 * BUDGET / doubled_size.max(1)).clamp(1, MOST_COPIES).ilog2()
}

/// In machine instructions, roughly. `None` if one of them is slow.
fn size_of_block(func: &Func, machine: &Machine, block: Block) -> Option<u32> {
    let mut size = 0;
    for inst in func.insts(block) {
        let op = func.op(inst);
        let is_slow = op.is_indexed() || op.is_division() || matches!(op, Op::FDiv | Op::Sqrt | Op::MaskedStore(_));
        if is_slow || matches!(op.class(), Class::Barrier | Class::Pinned) {
            return None;
        }
        let data = func.access(inst).map(|access| access.data).or(func.results(inst).first().copied());
        size += match data.map(|data| func.ty(data)) {
            Some(ty) if ty.is_mask() => ty.lane_count().div_ceil(machine.vector_bytes / 4),
            Some(ty) if ty.is_vector() => ty.bytes().div_ceil(machine.vector_bytes),
            // An address is made by the access itself.
            _ if op == Op::PtrAdd || op == Op::ExtS || op == Op::Shl => 0,
            // These are usually part of another instruction, or none at all.
            _ if matches!(op, Op::Jump | Op::Icmp(_) | Op::ExtU | Op::Narrow) => 0,
            // It is probably a stride, for which each copy would need a register.
            _ if op.wrapping() == Op::Mul && !func.uses(inst).any(|factor| func.is_constant(factor)) => 4,
            _ => 1,
        };
    }
    Some(size)
}

/// Whether the counter is known to end before the copies have run twice.
fn has_few_trips(func: &Func, counting: &Counting, limit: Limit, copies: u32) -> bool {
    let bound = Range::of(func, limit.bound);
    counting.entries.iter().all(|&entry| {
        let first = Range::of(func, func.edge_args(entry)[limit.position]);
        let distance = if limit.step > 0 {
            i128::from(bound.high) - i128::from(first.low)
        } else {
            i128::from(first.high) - i128::from(bound.low)
        };
        distance < 2 * i128::from(copies) * i128::from(limit.step.abs())
    })
}

/// The test of whether all the copies may run, and the branch that makes it before the loop.
struct Guard {
    cc: IntCC,
    /// The loop's bound, moved towards the counter by the steps between the first copy and the last.
    near_bound: Value,
    branch: Inst,
}

impl Guard {
    fn new(func: &mut Func, plan: &Plan, preheader: Block) -> Self {
        let entry = Edge::of_jump(func.terminator(preheader));
        let args = func.edge_args(entry);
        let mut b = func.before(entry.branch);
        let (cc, near_bound) = near_bound(&mut b, plan);
        let has_room = b.icmp(cc, args[plan.limit.position], near_bound);
        let branch = b.brif(has_room, (plan.data.header, &args), (plan.data.header, &args));
        func.remove(entry.branch);
        Self { cc, near_bound, branch }
    }
}

/// The moved bound stops at the end of its type, and the test is strict, so that no count passes it there.
fn near_bound(b: &mut Builder, plan: &Plan) -> (IntCC, Value) {
    let Limit { bound, step, cc, .. } = plan.limit;
    let (ones, is_unsigned) = (b.ty(bound).lane_ones(), cc == cc.unsigned());
    let (strict, clamp, end) = match (step > 0, is_unsigned) {
        (true, true) => (IntCC::UnsignedLessThan, Op::MaxU, 0),
        (true, false) => (IntCC::SignedLessThan, Op::MaxS, ones / 2 + 1),
        (false, true) => (IntCC::UnsignedGreaterThan, Op::MinU, ones),
        (false, false) => (IntCC::SignedGreaterThan, Op::MinS, ones / 2),
    };
    let steps = (step * i64::from(plan.copies - 1)) as u64;
    let clamped = b.with_constant(clamp, bound, end.wrapping_add(steps));
    (strict, b.with_constant(Op::Sub, clamped, steps))
}

fn unroll(func: &mut Func, duplication: &mut Duplication, plan: &Plan, guard: Guard) {
    let (header, region) = (plan.data.header, Region::new(func, &plan.data.blocks));
    let latch_block = func.source(plan.latch);
    let copies: Vec<_> = (0..plan.copies).map(|_| duplication.paste(func, &region)).collect();
    let latch_of =
        |func: &Func, copy: usize| Edge { branch: func.terminator(copies[copy][&latch_block]), ..plan.latch };
    func.redirect(Edge::of_outcome(guard.branch, true), copies[0][&header]);
    for (earlier, next) in copies[1..].iter().enumerate() {
        let latch = latch_of(func, earlier);
        func.redirect(latch, next[&header]);
        take_edge(func, latch);
    }
    // The last copy goes round if there is room, and otherwise makes the loop's own test.
    let latch = latch_of(func, copies.len() - 1);
    func.redirect(latch, header);
    let (last_block, args, loc) = (func.source(latch), func.edge_args(latch), func.loc(latch.branch));
    let rest = func.split_block(latch.branch);
    let mut b = func.at_end(last_block);
    b.loc = loc;
    let has_room = b.icmp(guard.cc, args[plan.limit.position], guard.near_bound);
    b.brif(has_room, (copies[0][&header], &args), (rest, &[]));
}
