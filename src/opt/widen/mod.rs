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
//! Where few lanes take a costly arm or stay in a loop, another copy can `regroup` them.
//!
//! The loop itself stays, for the rounds that are left and for arrays that overlap. Every way out leads through it,
//! so nothing after the loop needs a value of the wide copy. In the end no `foreach` mark is left.

mod cost;
mod guard;
mod regroup;
mod wide_copy;

use super::blocks::preheader;
use super::variables::Variables;
use super::{Context, Remark, count_insts, debug, origins};
use crate::analysis::cache::Analysis;
use crate::analysis::counters::Counting;
use crate::analysis::gang::memory::{self, Order};
use crate::analysis::gang::suspension::Point;
use crate::analysis::gang::{self, Independence, Obstacle, Rounds};
use crate::ir::{Block, Cfg, Edge, Func, Inst, Loop, Op};
use cranelift_entity::EntitySet;
use regroup::Regrouping;
use regroup::cost::Chooser;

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
    regrouping: Option<Regrouping>,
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
    let mut variables = Variables::default();
    for ((_, plan), preheader) in plans.iter().zip(preheaders) {
        build(func, &cfg, plan, preheader, &mut variables);
    }
    if plans.iter().any(|(_, plan)| plan.regrouping.is_some()) {
        variables.finish(func);
    }
    !plans.is_empty() || may_unroll_now
}

/// Puts the copies of a loop before it: the one that regroups lanes for as long as that pays, and then the wide one.
fn build(func: &mut Func, cfg: &Cfg, plan: &Plan, mut preheader: Block, variables: &mut Variables) {
    let Plan { rounds, factor, .. } = plan;
    if let Some(regrouping) = &plan.regrouping {
        let next = func.add_block_after(preheader);
        let counter = func.add_param(next, func.ty(rounds.counter));
        func.at_end(next).jump(rounds.header, &[counter]);
        func.redirect(Edge::of_jump(func.terminator(preheader)), next);
        let entry =
            guard::build(func, plan, preheader, regrouping.tuning.least_rounds * factor, &regrouping.separation);
        let copy = wide_copy::build_open(func, cfg, plan, &entry);
        regroup::build(func, plan, &entry, &copy, variables);
        debug::copies::describe_regrouped_copy(func, entry.first_number, rounds.blocks());
        preheader = next;
    }
    if *factor > 1 {
        let entry = guard::build(func, plan, preheader, *factor, &plan.proof.separation);
        wide_copy::build(func, cfg, plan, &entry);
        // Few rounds are left for the loop itself. With constant bounds they are better unrolled.
        if !func.is_constant(rounds.bound) || plan.regrouping.is_some() {
            func.before(func.first_inst(rounds.header)).effect(Op::Unroll(1), &[]);
        }
    }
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
        if !cx.policy.unroll || loops.own_blocks(this).any(has_pragma) {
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
        let mut dependences = cx.dependences(func);
        let proof =
            gang::judge(func, cfg, &rounds, &mut dependences, cx.policy.reorder_floats).map_err(Refusal::Obstacle)?;
        let (model, most) = (cost::Model::new(func, cx.machine, &rounds, &proof), most_rounds(func, &rounds, &proof));
        let factor =
            cx.policy.rounds_at_once.map_or_else(|| model.best_factor(cfg, &rounds, most), |asked| asked.min(most));

        let time = |blocks: &[Block]| model.work(loops, blocks);
        let chooser = Chooser { func, cfg, rounds: &rounds, proof: &proof, time: &time };
        let choice = match cx.policy.regroup {
            Some(always) => always.then(|| chooser.any(factor)).flatten(),
            None => chooser.best(cx.machine, factor),
        };
        let regrouping = choice.and_then(|(suspension, tuning)| {
            let separation = memory::separate(func, cfg, &rounds, &mut dependences, Order::Any).ok()?;
            let reads_own_writes = suspension.reads_own_writes(func, &dependences.aliases);
            Some(Regrouping { suspension, separation, reads_own_writes, tuning })
        });
        if factor == 1 && regrouping.is_none() {
            return Err(if cx.policy.rounds_at_once == Some(1) { Refusal::TurnedOff } else { Refusal::NoGain });
        }
        *function_size += size * (usize::from(factor > 1) + usize::from(regrouping.is_some()));
        Ok(Plan { rounds, proof, factor, regrouping })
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
        Ok(Plan { factor, proof, regrouping, .. }) => {
            let has_tests = !proof.separation.must_differ.is_empty() || !proof.separation.must_not_meet.is_empty();
            let condition = if has_tests { ", unless its arrays overlap" } else { "" };
            let gangs = if *factor == 1 { "one gang at a time".into() } else { format!("{factor} gangs at once") };
            cause = regrouping.as_ref().map(|regrouping| match regrouping.suspension.point {
                Point::Arm(branch) => {
                    (func.loc(branch), "if few lanes take this arm, they wait until they fill a gang")
                }
                Point::Loop { latch, .. } => {
                    (func.loc(latch.branch), "if few lanes stay in this loop, they wait until they fill a gang")
                }
            });
            let regroups = if cause.is_some() { ", and regroups its lanes" } else { "" };
            format!("this `foreach` runs {gangs}{regroups}{condition}")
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
