//! Chooses whether a loop sets lanes aside, where, and how few they must be.
//!
//! How many lanes take an arm is known only when it runs, and is tested then. What is judged here is whether the arm
//! or the loop is costly enough to pay for the queue, and whether its lanes are likely to part at all.

use super::queue::{self, PACKED_LANES};
use crate::analysis::gang::suspension::{self, Point, Suspension};
use crate::analysis::gang::{Independence, Rounds};
use crate::ir::types::I32;
use crate::ir::{Block, Cfg, Edge, Func, Machine, Op, TypeExt, Value};
use rustc_hash::FxHashSet;

/// How many words a lane may take with it, and how many accesses may become gathers and scatters.
const MOST_WORDS: u32 = 12;
const MOST_ACCESSES: usize = 6;
/// In cycles: what setting aside and resuming a gang costs in all, for each word, and for each such access.
const FIXED_COST: f64 = 12.0;
const WORD_COST: f64 = 2.0;
const ACCESS_COST: f64 = 8.0;
/// In sixteenths of a gang: how few lanes must take an arm, and how few must be left in a loop.
const ARM_SHARE: u32 = 5;
const LOOP_SHARE: u32 = 8;
const LEAST_ROUNDS: u32 = 32;
const FIRST_CREDIT: u32 = 10;

/// When lanes are set aside.
#[derive(Clone, Copy)]
pub(in crate::opt::widen) struct Tuning {
    /// The most lanes that are set aside from one gang, in sixteenths of it.
    pub(super) share: u32,
    /// How many trips of a loop lie between its first checkpoints. The later ones are further apart.
    pub(super) interval: u32,
    /// In wide rounds: the shortest loop for which it is tried, and how long it is tried before it must show a gain.
    pub(in crate::opt::widen) least_rounds: u32,
    pub(super) first_credit: u32,
}

/// What the choice is made from.
pub(in crate::opt::widen) struct Chooser<'a> {
    pub(in crate::opt::widen) func: &'a Func,
    pub(in crate::opt::widen) cfg: &'a Cfg,
    pub(in crate::opt::widen) rounds: &'a Rounds<'a>,
    pub(in crate::opt::widen) proof: &'a Independence,
    /// In cycles, how long some blocks of the loop take for one gang. An inner loop among them counts for one trip.
    pub(in crate::opt::widen) time: &'a dyn Fn(&[Block]) -> f64,
}

impl Chooser<'_> {
    /// The first point that allows it, whatever it costs, with as many lanes set aside as can be.
    pub(in crate::opt::widen) fn any(&self, factor: u32) -> Option<(Suspension, Tuning)> {
        let mut points = self.points(factor).into_iter();
        let suspension = points.find_map(|point| self.check(point))?;
        Some((suspension, Tuning { share: 14, interval: 1, least_rounds: 1, first_credit: 3 }))
    }

    pub(in crate::opt::widen) fn best(&self, machine: &Machine, factor: u32) -> Option<(Suspension, Tuning)> {
        let packed = I32.lanes(PACKED_LANES);
        if !machine.has(Op::Permute, packed, packed) || machine.vector_bytes < packed.bytes() {
            return None;
        }
        let mut points: Vec<(Point, f64)> =
            self.points(factor).into_iter().map(|point| (point, self.time_at(point))).collect();
        points.retain(|&(point, time)| matches!(point, Point::Loop { .. }) || time > FIXED_COST + ACCESS_COST);
        // A loop before any arm, and then the costliest.
        let rank = |&(point, time): &(Point, f64)| (matches!(point, Point::Loop { .. }), time as u32);
        let (point, time) = points.into_iter().filter(|&(point, _)| self.is_erratic(point)).max_by_key(rank)?;
        let suspension = self.check(point)?;
        let cost = self.cost(&suspension)?;
        let (share, interval) = match point {
            Point::Arm(_) if time < cost => return None,
            Point::Arm(_) => (ARM_SHARE, 0),
            Point::Loop { .. } => (LOOP_SHARE, (cost / time).clamp(2.0, 16.0) as u32),
        };
        let has_rounds =
            self.rounds.constant_count(self.func).is_none_or(|count| count >= (LEAST_ROUNDS * factor).into());
        has_rounds
            .then_some((suspension, Tuning { share, interval, least_rounds: LEAST_ROUNDS, first_credit: FIRST_CREDIT }))
    }

    fn points(&self, factor: u32) -> Vec<Point> {
        let can_be_packed = (self.rounds.step * i64::from(factor)) % i64::from(PACKED_LANES) == 0;
        if can_be_packed { suspension::points(self.func, self.cfg, self.rounds, self.proof) } else { Vec::new() }
    }

    fn check(&self, point: Point) -> Option<Suspension> {
        suspension::check(self.func, self.cfg, self.rounds, self.proof, point)
    }

    /// The time of an arm, or of one trip of a loop.
    fn time_at(&self, point: Point) -> f64 {
        match point {
            Point::Loop { this, .. } => (self.time)(&self.rounds.counting.loops.all[this].blocks),
            Point::Arm(branch) => {
                let arm = self.func.target(Edge::of_outcome(branch, true));
                let blocks = self.rounds.blocks().iter().copied().filter(|&block| self.cfg.dominates(arm, block));
                (self.time)(&blocks.collect::<Vec<_>>())
            }
        }
    }

    /// What it takes to set a gang aside and to resume it. Gives `None` if that would slow the other gangs down.
    fn cost(&self, suspension: &Suspension) -> Option<f64> {
        let (func, separation) = (self.func, &self.proof.separation);
        let going_round = if let Point::Loop { .. } = suspension.point { func.params(suspension.start) } else { &[] };
        let vectors = suspension.inputs.iter().chain(going_round).filter(|&&value| func.ty(value).is_vector());
        let words: u32 = vectors.map(|&value| queue::words(func.ty(value))).sum();
        let mut accesses = 0;
        for access in suspension.rest.iter().flat_map(|&block| func.accesses(block)) {
            // Its index would no longer be known, so it would not be coalesced.
            if access.index.is_some() && separation.regular.contains(access.inst) {
                return None;
            }
            accesses += usize::from(separation.contiguous.contains(access.inst));
        }
        (words <= MOST_WORDS && accesses <= MOST_ACCESSES)
            .then(|| FIXED_COST + WORD_COST * f64::from(words) + ACCESS_COST * accesses as f64)
    }

    /// Whether neighbouring lanes are likely to go different ways: their mask depends on loaded data, or on the bits
    /// of an integer. Floats that come from the index alone, as a picture's coordinates do, change smoothly.
    fn is_erratic(&self, point: Point) -> bool {
        let func = self.func;
        let mut pending: Vec<Value> = match point {
            Point::Arm(branch) => func.args(branch).to_vec(),
            Point::Loop { latch, position, .. } => vec![func.edge_arg(latch, position)],
        };
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            let (op, args) = func.view(value);
            let is_own = self.proof.own.contains(value);
            let mixes_bits = matches!(op, Op::Xor | Op::ShrU | Op::RemS | Op::RemU) && !func.ty(value).is_mask();
            if is_own && (op.is_read() || mixes_bits) {
                return true;
            }
            if !(is_own || op == Op::Any) || value == self.rounds.counter || !seen.insert(value) {
                continue;
            }
            pending.extend(args);
            if let Some((block, position)) = func.as_param(value) {
                pending.extend(self.cfg.preds(block).iter().map(|&edge| func.edge_arg(edge, position)));
            }
        }
        false
    }
}
