//! Whether several rounds of a loop can run together, as one wider gang. The answer is no unless it can be proved.
//!
//! A *round* is one trip of a counted loop: for a `foreach`, one gang. Rounds that run together take each instruction
//! in turn, all of them before the next. Each still computes its own values, so three things could change a result:
//!
//! | What | Must hold | File |
//! | --- | --- | --- |
//! | Memory | No round touches bytes that another writes. Some of that may be tested before the loop. | [`memory`] |
//! | Values that one round leaves for the next | They are sums, minima and the like, which nothing else in the loop reads. | [`reductions`] |
//! | Branches | All rounds go the same way, or the branch is a *vote* on a mask that only skips work. | here |
//!
//! A vote of several rounds runs an arm for rounds that have no lane in it. Only the front end knows whether that is
//! harmless, and it says so in the loop's `foreach` mark.
//!
//! [`suspension`] goes further, and finds where single lanes can leave their round and finish later.

pub(crate) mod memory;
pub(crate) mod reductions;
mod rounds;
pub(crate) mod suspension;

pub(crate) use rounds::Rounds;

use super::dependence::Dependences;
use super::settles;
use crate::ir::{Block, Cfg, Class, Func, Inst, Op, SourceLoc, TypeExt, Value};
use cranelift_entity::EntitySet;
use memory::{Order, Separation};
use reductions::Reduction;

/// What keeps the rounds of a loop from running together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Obstacle {
    pub(crate) loc: SourceLoc,
    /// What happens there, in the user's words.
    pub(crate) reason: &'static str,
}

impl Obstacle {
    fn at(func: &Func, inst: Inst, reason: &'static str) -> Self {
        Self { loc: func.loc(inst), reason }
    }
}

const SEES_LANES: &str = "this depends on which iterations share a gang";

/// The proof that a loop's rounds can run together.
pub(crate) struct Independence {
    /// The values that differ from round to round.
    pub(crate) own: EntitySet<Value>,
    /// Whether the rounds vote together.
    pub(crate) has_votes: bool,
    pub(crate) reductions: Vec<Reduction>,
    pub(crate) separation: Separation,
}

/// Judges a loop whose accesses have their origins.
pub(crate) fn judge(
    func: &Func,
    cfg: &Cfg,
    rounds: &Rounds,
    dependences: &mut Dependences,
    may_reorder_floats: bool,
) -> Result<Independence, Obstacle> {
    let mut judge = Judge { func, cfg, rounds, observer: rounds.observer(func), own: EntitySet::new() };
    judge.refuse_effects()?;
    judge.find_own_values()?;
    let has_votes = judge.check_branches()?;
    let mut reductions = Vec::new();
    for &param in func.params(rounds.header).iter().filter(|&&param| param != rounds.counter) {
        let reduction = reductions::find(func, cfg, rounds, param, may_reorder_floats);
        reductions.push(reduction.map_err(|obstacle| judge.observed_or(obstacle))?);
    }
    if has_votes {
        judge.check_idle_rounds()?;
    }
    let separation = memory::separate(func, cfg, rounds, dependences, Order::OfRounds)
        .map_err(|obstacle| judge.observed_or(obstacle))?;
    Ok(Independence { own: judge.own, has_votes, reductions, separation })
}

struct Judge<'a> {
    func: &'a Func,
    cfg: &'a Cfg,
    rounds: &'a Rounds<'a>,
    /// Where lanes see one another, if they may.
    observer: Option<SourceLoc>,
    own: EntitySet<Value>,
}

impl Judge<'_> {
    /// The front end's place is the better one to show, since it comes before any rewriting.
    fn observed_or(&self, obstacle: Obstacle) -> Obstacle {
        self.observer.filter(|loc| !loc.is_default()).map_or(obstacle, |loc| Obstacle { loc, reason: SEES_LANES })
    }

    fn refuse_effects(&self) -> Result<(), Obstacle> {
        let func = self.func;
        for inst in self.rounds.insts(func) {
            let reason = match func.op(inst) {
                Op::Call(..) | Op::CallIndirect(_) => "this call is not inlined",
                Op::Random | Op::Alloca => "this must happen in order",
                op if op.class() == Class::Barrier => "this must happen in order",
                Op::Brif if self.rounds.leaves_early(func, inst) => "this can end the loop",
                _ => continue,
            };
            return Err(Obstacle::at(func, inst, reason));
        }
        Ok(())
    }

    fn is_vote(&self, inst: Inst) -> bool {
        self.observer.is_none() && matches!(self.func.op(inst), Op::Any | Op::All)
    }

    fn has_own_operand(&self, inst: Inst) -> bool {
        self.func.args(inst).iter().any(|&arg| self.own.contains(arg))
    }

    fn find_own_values(&mut self) -> Result<(), Obstacle> {
        let func = self.func;
        self.own.extend(func.params(self.rounds.header).iter().copied());
        let is_settled = settles(|| {
            let mut needs_another = false;
            for &block in self.rounds.blocks() {
                for inst in func.insts(block) {
                    if self.has_own_operand(inst) && !self.is_vote(inst) {
                        self.own.extend(func.results(inst).iter().copied());
                    }
                }
                for edge in func.edges(block) {
                    for (arg, param) in func.passed_along(edge) {
                        let is_new = self.own.contains(arg) && self.own.insert(param);
                        needs_another |= is_new && self.cfg.goes_back(func, edge);
                    }
                }
            }
            needs_another
        });
        if is_settled {
            Ok(())
        } else {
            Err(Obstacle::at(func, self.rounds.latch.branch, "this loop is too intricate"))
        }
    }

    /// Says whether there are votes.
    fn check_branches(&self) -> Result<bool, Obstacle> {
        let func = self.func;
        let mut has_votes = false;
        for inst in self.rounds.insts(func).filter(|&inst| self.has_own_operand(inst)) {
            let is_branch = matches!(func.op(inst), Op::Brif | Op::JumpTable | Op::WholeGang);
            if is_branch && inst != func.terminator(self.rounds.header) {
                return Err(self.observed_or(Obstacle::at(func, inst, "this test is made once for each gang")));
            }
            has_votes |= self.is_vote(inst);
        }
        Ok(has_votes)
    }

    /// Checks that a round can run through an arm in which it has no lane.
    fn check_idle_rounds(&self) -> Result<(), Obstacle> {
        let func = self.func;
        for inst in self.rounds.insts(func) {
            let op = func.op(inst);
            let differs = self.has_own_operand(inst);
            // The lanes that are off may hold anything.
            let reads_other_lanes = match op {
                Op::Splat | Op::Any | Op::All => false,
                Op::Bitcast => func.ty(func.args(inst)[0]).lane_count() != func.ty(func.result(inst)).lane_count(),
                _ => op.class() == Class::CrossLane || matches!(op, Op::CompressStore(_)),
            };
            let ignores_mask = match op {
                Op::Store(_) | Op::StorePart(..) => true,
                Op::Load(_) | Op::LoadPart(..) => differs,
                _ if func.may_trap(inst) => differs && !func.ty(func.result(inst)).is_vector(),
                _ => func.access(inst).is_some_and(|access| differs && access.partial_mask(func).is_none()),
            };
            if reads_other_lanes && differs || ignores_mask && !self.rounds.runs_once(func, self.cfg, inst) {
                return Err(Obstacle::at(func, inst, SEES_LANES));
            }
        }
        Ok(())
    }
}

/// Whether a loop accesses vectors that fill only part of a register. More rounds at once would fill it.
pub(crate) fn has_narrow_access(func: &Func, blocks: &[Block], register_bytes: u32) -> bool {
    let is_narrow = |data: Value| {
        let ty = func.ty(data);
        ty.is_vector() && ty.lane_bytes() < 4 && ty.bytes() < register_bytes
    };
    blocks.iter().flat_map(|&block| func.accesses(block)).any(|access| is_narrow(access.data))
}
