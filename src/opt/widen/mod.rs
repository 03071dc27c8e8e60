//! Gives each loop the width that suits it, by running several of its rounds together as one wider gang.
//!
//! A loop on bytes then fills whole registers, and one that waits on a long chain of results has other chains to work
//! on meanwhile. The results stay the same bits: [`gang`] proves that, and `cost` chooses how many rounds.
//!
//! ```text
//! loop(i):  brif (i < n), body, exit             guard:    brif (two rounds are left), wide(i), loop(i)
//! body:     v = load.f32x8 p + 4 * i;  ...  =>   wide(i):  v = load.f32x16 p + 4 * i;  ...
//!           jump loop(i + 8)                               brif (i + 16 < n - 8), wide(i + 16), loop(i + 16)
//! ```
//!
//! The loop itself stays, for the rounds that are left and for arrays that overlap. Every way out leads through it,
//! so nothing after the loop needs a value of the wide copy. In the end no `foreach` mark is left.

mod cost;
mod guard;
mod wide_copy;

use super::blocks::preheader;
use super::{Context, Remark, count_insts, origins};
use crate::analysis::cache::Analysis;
use crate::analysis::counters::Counting;
use crate::analysis::gang::{self, Independence, Obstacle, Rounds};
use crate::ir::{Block, Cfg, Func, Inst, Loop, Op};
use cranelift_entity::EntitySet;

/// In instructions: the largest loop that gets a wide copy, and the size past which a function gains no more.
const LARGEST_LOOP: usize = 2000;
const LARGEST_FUNCTION: usize = 40_000;
/// The most lanes of a wide vector. A constant mask has no more.
const MOST_LANES: u32 = 64;

/// A loop that gets a wide copy.
struct Plan<'a> {
    rounds: Rounds<'a>,
    proof: Independence,
    /// How many rounds run together: a power of two.
    factor: u32,
}

/// Why a loop stays as it is.
enum Refusal {
    Obstacle(Obstacle),
    NoGain,
    TurnedOff,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let marks: Vec<Inst> = func.each_inst().filter(|&inst| func.op(inst) == Op::Foreach).collect();
    let mut planner = Planner { function_size: None, has_origins: false };
    let mut taken: EntitySet<Block> = EntitySet::new();
    let mut described: EntitySet<Inst> = EntitySet::new();
    let mut plans = Vec::new();
    let mut may_unroll_now = false;
    // Inner loops come first. A loop around one that is widened stays as it is.
    for (this, data) in &loops.all {
        let is_foreach = marks.iter().any(|&mark| func.block_of(mark) == Some(data.header));
        if !is_foreach && !cost::may_gain_without_mark(func, &loops, this) && cx.policy.rounds_at_once.is_none() {
            continue;
        }
        let Some(rounds) = Rounds::new(func, Counting::new(func, &cfg, &loops, this)) else { continue };
        let mark = rounds.mark(func);
        may_unroll_now |= mark.is_some() && func.is_constant(rounds.bound);
        let outcome = if func.is_cold(data.header) || data.blocks.iter().any(|&block| taken.contains(block)) {
            Err(Refusal::NoGain)
        } else {
            planner.plan(func, cx, &cfg, rounds)
        };
        if let Some(mark) = mark.filter(|_| cx.policy.remarks) {
            cx.remarks.push(describe(func, mark, &outcome));
            described.insert(mark);
        }
        if let Ok(plan) = outcome {
            taken.extend(data.blocks.iter().copied());
            plans.push((this, plan));
        }
    }
    for mark in marks {
        // Such a loop has been unrolled, or is shorter than a gang.
        if cx.policy.remarks && !described.contains(mark) {
            cx.remarks.push(describe(func, mark, &Err(Refusal::NoGain)));
        }
        func.remove(mark);
    }
    // One loop's exit may be another's entry, so all get their preheaders before any is copied.
    let preheaders: Vec<Block> =
        plans.iter().map(|&(this, _): &(Loop, _)| preheader(func, &cfg, &loops, this)).collect();
    for ((_, plan), preheader) in plans.iter().zip(preheaders) {
        let entry = guard::build(func, plan, preheader);
        wide_copy::build(func, &cfg, plan, entry);
        // Few rounds are left for the loop itself.
        let first = func.first_inst(plan.rounds.header);
        if !func.is_constant(plan.rounds.bound) {
            func.before(first).effect(Op::Unroll(1), &[]);
        }
    }
    !plans.is_empty() || may_unroll_now
}

struct Planner {
    /// With the copies that are planned, once it has been needed.
    function_size: Option<usize>,
    has_origins: bool,
}

impl Planner {
    fn plan<'a>(
        &mut self,
        func: &mut Func,
        cx: &mut Context,
        cfg: &Cfg,
        rounds: Rounds<'a>,
    ) -> Result<Plan<'a>, Refusal> {
        let Counting { loops, this, .. } = rounds.counting;
        let has_pragma = |block: Block| func.insts(block).any(|inst| matches!(func.op(inst), Op::Unroll(_)));
        if !cx.policy.unroll || cx.policy.rounds_at_once == Some(1) || loops.own_blocks(this).any(has_pragma) {
            return Err(Refusal::TurnedOff);
        }
        let size = loops.size(func, this);
        let function_size = self.function_size.get_or_insert_with(|| count_insts(func));
        if size > LARGEST_LOOP || *function_size + size > LARGEST_FUNCTION {
            return Err(Refusal::NoGain);
        }
        if !std::mem::replace(&mut self.has_origins, true) {
            origins::stamp(func, cfg);
            cx.analyses.keep(&[Analysis::Cfg, Analysis::Loops]);
        }
        let proof = gang::judge(func, cfg, &rounds, &mut cx.dependences(func), cx.policy.reorder_floats)
            .map_err(Refusal::Obstacle)?;
        let most = most_rounds(func, &rounds, &proof);
        let factor = match cx.policy.rounds_at_once {
            Some(asked) => asked.min(most),
            None => cost::best_factor(func, cfg, cx.machine, &rounds, &proof, most),
        };
        if factor == 1 {
            return Err(Refusal::NoGain);
        }
        *function_size += size;
        Ok(Plan { rounds, proof, factor })
    }
}

/// The largest power of two of rounds that the loop has, that are apart in memory, and whose vectors are not too wide.
fn most_rounds(func: &Func, rounds: &Rounds, proof: &Independence) -> u32 {
    let values = rounds.insts(func).flat_map(|inst| func.uses(inst));
    let lanes = values.map(|value| func.ty(value).lane_count()).max().unwrap_or(1);
    if lanes == 1 {
        return 1;
    }
    let count = rounds.constant_count(func).map_or(u32::MAX, |count| count.try_into().unwrap_or(u32::MAX));
    1 << (MOST_LANES / lanes).min(proof.separation.most_rounds).min(count).max(1).ilog2()
}

fn describe(func: &Func, mark: Inst, outcome: &Result<Plan, Refusal>) -> Remark {
    let mut cause = None;
    let message = match outcome {
        Ok(Plan { factor, proof, .. }) => {
            let has_tests = !proof.separation.must_differ.is_empty() || !proof.separation.must_not_meet.is_empty();
            let condition = if has_tests { ", unless its arrays overlap" } else { "" };
            format!("this `foreach` runs {factor} gangs at once{condition}")
        }
        Err(Refusal::NoGain) => "this `foreach` runs one gang at a time, as more would not be faster".into(),
        Err(Refusal::TurnedOff) => "this `foreach` runs one gang at a time, as an option or a pragma asks".into(),
        Err(Refusal::Obstacle(obstacle)) => {
            cause = Some((obstacle.loc, obstacle.reason));
            "this `foreach` must run one gang at a time".into()
        }
    };
    Remark { loc: func.loc(mark), message, missed: false, cause }
}
