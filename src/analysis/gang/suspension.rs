//! Finds where lanes of a `foreach` could be set aside, to go on later in a gang with lanes of other rounds.
//!
//! That can be at the start of a varying arm, or between two trips of a varying loop. The *rest* is all that a round
//! runs from there on. A lane that is set aside takes its part of each vector with it, and comes back in any lane of
//! another gang. So the rest must not depend on the lane or on the round in any other way:
//!
//! - What it has in common with other rounds is the same in every lane.
//! - The round's counter is used only in the addresses of contiguous accesses, which a lane can make on its own.
//! - An inner loop's scalars follow from the number of its trip, so lanes that stopped on one trip share them.
//!
//! Whether memory allows iterations to finish in any order is for [`super::memory`] to say.

use super::{Independence, Rounds};
use crate::analysis::alias::{self, Aliases};
use crate::analysis::counters::Counting;
use crate::analysis::masks::MaskTree;
use crate::ir::types::I32;
use crate::ir::{Block, Cfg, Edge, Func, Inst, Loop, Op, Origin, TypeExt, Value};
use cranelift_entity::EntitySet;

/// How many operations a value is followed back through.
const MOST_DEPTH: u32 = 6;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Point {
    /// The branch on whether any lane takes an arm.
    Arm(Inst),
    /// An inner loop's way in and its way back, with the position of its mask among the header's parameters.
    Loop { this: Loop, entry: Edge, latch: Edge, position: usize },
}

pub(crate) struct Suspension {
    pub(crate) point: Point,
    /// The arm's first block or the loop's header, and the lanes that are on there.
    pub(crate) start: Block,
    pub(crate) mask: Value,
    /// In reverse postorder.
    pub(crate) rest: Vec<Block>,
    /// The rounds' own vectors that the rest takes from before it.
    pub(crate) inputs: Vec<Value>,
    /// The votes and the accesses of the rest that could see a lane which has been set aside.
    pub(crate) exposed: Vec<Inst>,
}

impl Suspension {
    /// Whether the rest may read what it writes.
    pub(crate) fn reads_own_writes(&self, func: &Func, aliases: &Aliases) -> bool {
        let accesses = || self.rest.iter().flat_map(|&block| func.accesses(block));
        let is_read = |written: Origin| {
            let mut reads = accesses().filter(|access| access.is_read() && !aliases.reads_constant(func, access));
            reads.any(|read| aliases.may_meet(written, alias::origin(func, &read)))
        };
        accesses().any(|access| access.is_write() && is_read(alias::origin(func, &access)))
    }
}

/// The hot places in a round at which lanes part, in order.
pub(crate) fn points(func: &Func, cfg: &Cfg, rounds: &Rounds, proof: &Independence) -> Vec<Point> {
    let Counting { loops, this: outer, .. } = rounds.counting;
    let mut points = Vec::new();
    if !proof.has_votes || !proof.reductions.is_empty() || func.ty(rounds.counter) != I32 {
        return points;
    }
    for &block in rounds.blocks().iter().filter(|&&block| !func.is_cold(block)) {
        let (this, branch) = (loops.innermost(block).unwrap_or(outer), func.terminator(block));
        if this == outer {
            let is_vote = func.branch_condition(branch).is_some_and(|condition| func.op_of(condition) == Op::Any);
            let is_own_arm =
                |arm: Block| !func.is_cold(arm) && cfg.preds(arm).len() == 1 && func.params(arm).is_empty();
            if is_vote && is_own_arm(func.target(Edge::of_outcome(branch, true))) {
                points.push(Point::Arm(branch));
            }
        } else if loops.all[this].header == block && loops.all[this].parent == Some(outer) {
            let (entries, latches) = loops.entries_and_latches(func, cfg, this);
            let position = func.params(block).iter().position(|&param| func.ty(param).is_mask());
            if let (&[entry], &[latch], Some(position)) = (&entries[..], &latches[..], position) {
                points.push(Point::Loop { this, entry, latch, position });
            }
        }
    }
    points
}

/// Gives `None` if lanes cannot be set aside at this point.
pub(crate) fn check(func: &Func, cfg: &Cfg, rounds: &Rounds, proof: &Independence, point: Point) -> Option<Suspension> {
    let (start, mask, first_blocks) = match point {
        Point::Arm(branch) => {
            let [mask] = func.matches(func.branch_condition(branch)?, Op::Any)?;
            let ways = [true, false].map(|holds| func.target(Edge::of_outcome(branch, holds)));
            (ways[0], mask, ways)
        }
        Point::Loop { latch, position, .. } => {
            let header = func.target(latch);
            (header, func.params(header)[position], [header; 2])
        }
    };
    if i64::from(func.ty(mask).lane_count()) != rounds.step || !proof.own.contains(mask) {
        return None;
    }
    let mut in_rest: EntitySet<Block> = EntitySet::new();
    in_rest.extend(first_blocks);
    let mut rest = Vec::new();
    for &block in &rounds.blocks()[1..] {
        if in_rest.contains(block) {
            rest.push(block);
            in_rest.extend(func.edges(block).map(|edge| func.target(edge)).filter(|&next| next != rounds.header));
        }
    }
    let suspension = Suspension { point, start, mask, rest, inputs: Vec::new(), exposed: Vec::new() };
    let mut checker = Checker { func, cfg, rounds, proof, in_rest, tree: MaskTree::new(func, cfg)?, suspension };
    checker.holds().then_some(checker.suspension)
}

struct Checker<'a> {
    func: &'a Func,
    cfg: &'a Cfg,
    rounds: &'a Rounds<'a>,
    proof: &'a Independence,
    in_rest: EntitySet<Block>,
    tree: MaskTree<'a>,
    suspension: Suspension,
}

impl Checker<'_> {
    fn holds(&mut self) -> bool {
        let func = self.func;
        for block in self.suspension.rest.clone() {
            let differs = |param: Value| self.proof.own.contains(param);
            if func.params(block).iter().any(|&param| differs(param) != func.ty(param).is_vector()) {
                return false;
            }
            for inst in func.insts(block).filter(|&inst| inst != self.rounds.latch.branch) {
                if !func.uses(inst).all(|value| self.can_use(inst, value)) || !self.can_hide_lanes(inst) {
                    return false;
                }
            }
        }
        match self.suspension.point {
            Point::Arm(_) => true,
            Point::Loop { entry, latch, position, .. } => self.can_pause(entry, latch, position),
        }
    }

    /// Whether the rest can have a value in any lane of any gang. Notes it if it is an input.
    fn can_use(&mut self, user: Inst, value: Value) -> bool {
        let (func, ty) = (self.func, self.func.ty(value));
        let is_from_before = !self.in_rest.contains(func.def_block(value));
        let can_be_made_anew = || !is_from_before || self.rounds.step_of(func, self.cfg, value).is_some();
        if !self.proof.own.contains(value) {
            return can_be_made_anew() && self.is_same_in_all_lanes(value, MOST_DEPTH);
        }
        if !ty.is_vector() {
            let is_scalar_arithmetic = func.op(user).is_pure() && !func.ty(func.result(user)).is_vector();
            let is_address = self.proof.separation.contiguous.contains(user)
                && self.rounds.is_outside_inner_loops(func, user)
                && self.rounds.step_of(func, self.cfg, value).is_some();
            return can_be_made_anew() && (is_scalar_arithmetic && !func.may_trap(user) || is_address);
        }
        if is_from_before && !self.suspension.inputs.contains(&value) {
            self.suspension.inputs.push(value);
        }
        i64::from(ty.lane_count()) == self.rounds.step
    }

    fn is_same_in_all_lanes(&self, value: Value, depth: u32) -> bool {
        let (op, args) = self.func.view(value);
        !self.func.ty(value).is_vector()
            || matches!(op, Op::Splat | Op::Undef)
            || depth > 0 && op.is_lanewise() && args.iter().all(|&arg| self.is_same_in_all_lanes(arg, depth - 1))
    }

    /// Whether an instruction can do without the lanes that have been set aside. Notes it if it must be told which.
    fn can_hide_lanes(&mut self, inst: Inst) -> bool {
        let (func, op) = (self.func, self.func.op(inst));
        let differs = func.args(inst).iter().any(|&arg| self.proof.own.contains(arg));
        let mask = match func.access(inst) {
            Some(access) if !differs => return access.is_read() && !func.ty(access.data).is_vector(),
            Some(_) if self.proof.separation.contiguous.contains(inst) => {
                self.suspension.exposed.push(inst);
                return true;
            }
            Some(access) if op.is_indexed() => access.mask,
            Some(_) => return false,
            None if !differs => return op != Op::Foreach,
            None if op == Op::Any => func.args(inst).first().copied(),
            None if op == Op::All => None,
            None => return !matches!(op, Op::Foreach | Op::Prefetch(_)),
        };
        let block = func.block_of(inst).expect("the instruction is in a block");
        let is_in_construct = match self.suspension.point {
            Point::Arm(_) => self.cfg.dominates(self.suspension.start, block),
            Point::Loop { this, .. } => self.rounds.counting.loops.contains(this, block),
        };
        let is_hidden = is_in_construct && mask.is_some_and(|mask| self.is_inside_mask(mask));
        if !is_hidden {
            self.suspension.exposed.push(inst);
        }
        true
    }

    fn is_inside_mask(&self, mask: Value) -> bool {
        self.tree.is_inside(self.tree.lanes_of(mask), self.suspension.mask)
    }

    /// A loop is paused by going round with an empty mask. It must then do nothing, and end.
    fn can_pause(&self, entry: Edge, latch: Edge, position: usize) -> bool {
        let (func, header) = (self.func, self.suspension.start);
        let Point::Loop { this, .. } = self.suspension.point else { return false };
        let loops = self.rounds.counting.loops;
        let is_inside = |inst: Inst| func.block_of(inst).is_some_and(|block| loops.contains(this, block));
        let ends_if_empty = |&block: &Block| {
            let branch = func.terminator(block);
            let goes_on = || loops.contains(this, func.target(Edge::of_outcome(branch, true)));
            func.branch_condition(branch).is_some_and(|condition| self.needs_a_lane(condition, MOST_DEPTH))
                && goes_on()
                && !loops.contains(this, func.target(Edge::of_outcome(branch, false)))
                && self.cfg.dominates(block, func.source(latch))
        };
        let follows_from_trip = |(position, &param): (usize, &Value)| {
            let first = func.edge_arg(entry, position);
            func.ty(param).is_vector()
                || self.rounds.step_of(func, self.cfg, first).is_some()
                    && self.follows_from_trip(func.edge_arg(latch, position), MOST_DEPTH)
        };
        self.is_inside_mask(func.edge_arg(latch, position))
            && loops.all[this].blocks.iter().any(ends_if_empty)
            && !self.suspension.exposed.iter().any(|&inst| is_inside(inst))
            && func.params(header).iter().enumerate().all(follows_from_trip)
    }

    /// Whether a condition is false when no lane of the mask is on.
    fn needs_a_lane(&self, condition: Value, depth: u32) -> bool {
        match self.func.view(condition) {
            (Op::Any, args) => self.is_inside_mask(args[0]),
            (Op::And, args) => depth > 0 && args.iter().any(|&arg| self.needs_a_lane(arg, depth - 1)),
            _ => false,
        }
    }

    /// Whether a scalar is computed from the inner loop's own scalars, and from what no round changes.
    fn follows_from_trip(&self, value: Value, depth: u32) -> bool {
        let func = self.func;
        let (op, args) = func.view(value);
        let is_computed = (op.is_pure() || matches!(op, Op::Load(_))) && depth > 0;
        !func.ty(value).is_vector()
            && (!self.in_rest.contains(func.def_block(value))
                || func.as_param(value).is_some_and(|(block, _)| block == self.suspension.start)
                || is_computed && args.iter().all(|&arg| self.follows_from_trip(arg, depth - 1)))
    }
}
