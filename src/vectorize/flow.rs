//! Which values are uniform, and how a gang goes through the steps of its [order](super::order).
//!
//! This is partial linearisation, after Moll and Hack (PLDI 2018). Lanes that take an edge *wait* at its target, and
//! the gang always goes on to the first step at which any may be waiting. A branch on a uniform condition sends all of
//! its lanes one way, so it stays a branch. A step that may be reached with no lanes is skipped by a test.
//!
//! ```text
//! A: brif varying, B, C          A                              waiting: B C
//! B: brif uniform, C, D    =>    if any(B) { B; brif uniform }  waiting: C, or C D
//! C: jump D                      if any(C) { C }                waiting: D
//! D:                             D, under the mask of A
//! ```
//!
//! What is uniform follows from the same sets. A parameter is varying if lanes can arrive at its block while others are
//! waiting there. A loop is *divergent* if lanes can leave it while others stay, and what it defines is then varying
//! outside it.

use super::order::{Order, Parent, Step, Way, only_fails};
use super::slots::Interleaved;
use crate::ir::types::I8;
use crate::ir::{Block, Func, Inst, Loop, Op, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use std::collections::BTreeSet;

/// In simple instructions: what may run in a row with no lane on, which is cheaper than a test that is hard to predict.
const UNTESTED_BUDGET: u32 = 14;
/// What a division costs there, and what each block costs for its masks.
const SLOW_COST: u32 = 6;
const BLOCK_COST: u32 = 2;

/// How a value differs between lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Shape {
    #[default]
    Uniform,
    /// Varying, and made from the row's number or a slot's address in a way that keeps rows apart.
    PerRow,
    Varying,
}

/// The positions of the steps at which lanes may be waiting.
pub(super) type Waiting = BTreeSet<usize>;

/// What is known of one step.
#[derive(Clone, Default)]
pub(super) struct StepFacts {
    /// While it runs.
    pub(super) waiting: Waiting,
    /// Where the gang goes on if the step has no lanes, if that is tested.
    pub(super) skip_to: Option<usize>,
    /// Whether all lanes of its parent come to it, so that it has the very same mask.
    pub(super) has_parents_lanes: bool,
    /// Whether the gang can come here with no lanes for it.
    may_be_empty: bool,
    /// What has run with perhaps no lanes on, up to its end. It is 0 if the step is sure to have some.
    untested_cost: u32,
}

pub(super) struct Flow {
    pub(super) steps: Vec<StepFacts>,
    pub(super) shapes: SecondaryMap<Value, Shape>,
    pub(super) divergent_loops: EntitySet<Loop>,
}

/// What the search starts from.
pub(super) struct Given<'a> {
    pub(super) func: &'a Func,
    pub(super) order: &'a Order,
    pub(super) params: &'a [Shape],
    pub(super) slots: &'a Interleaved,
    /// The instructions that run for one lane at a time.
    pub(super) serial: &'a EntitySet<Inst>,
}

impl Flow {
    pub(super) fn new(given: &Given) -> Self {
        let Given { func, order, .. } = *given;
        let mut flow = Self { steps: Vec::new(), shapes: SecondaryMap::new(), divergent_loops: EntitySet::new() };
        for (&param, &shape) in func.params(func.entry()).iter().zip(given.params) {
            flow.shapes[param] = shape;
        }
        let at_start = steps_with_parents_lanes(func, order);
        loop {
            flow.steps.clone_from(&at_start);
            let mut round = Round { given, flow: &mut flow, needs_another: false };
            for position in 0..order.steps.len() {
                round.visit(position);
            }
            if !round.needs_another {
                return flow;
            }
        }
    }

    /// Whether lanes may have left a loop at different times, between a value's definition and a block that uses it.
    pub(super) fn leaves_divergent_loop(&self, func: &Func, order: &Order, value: Value, user: Block) -> bool {
        order.loops_left(func, value, user).any(|this| self.divergent_loops.contains(this))
    }

    /// A value's shape as a block sees it.
    pub(super) fn shape_at(&self, func: &Func, order: &Order, value: Value, user: Block) -> Shape {
        match self.shapes[value] {
            Shape::Uniform if self.leaves_divergent_loop(func, order, value, user) => Shape::Varying,
            shape => shape,
        }
    }

    /// Whether the lanes of a block that has two ways on may take both.
    pub(super) fn diverges(&self, func: &Func, order: &Order, block: Block) -> bool {
        let condition = func.branch_condition(func.terminator(block));
        condition.is_some_and(|condition| self.shape_at(func, order, condition, block) != Shape::Uniform)
    }
}

/// A step has all lanes of its parent if no edge between the two leads past it.
fn steps_with_parents_lanes(func: &Func, order: &Order) -> Vec<StepFacts> {
    let farthest_target = |step: &Step| match *step {
        Step::Block(block) => order.ways(func, block).iter().map(|way| way.target).max().unwrap_or(0),
        Step::Latch(_) | Step::Exit => 0,
    };
    let farthest: Vec<usize> = order.steps.iter().map(farthest_target).collect();
    let mut steps = vec![StepFacts::default(); order.steps.len()];
    for (position, facts) in steps.iter_mut().enumerate() {
        facts.has_parents_lanes = order.parents[position].is_some_and(|parent| {
            let start = order.position(Step::Block(parent.block()));
            farthest[start..position].iter().all(|&target| target <= position)
        });
    }
    steps
}

/// One walk through the steps. Shapes and divergent loops only grow, so the walks come to an end.
struct Round<'a> {
    given: &'a Given<'a>,
    flow: &'a mut Flow,
    /// Whether something has changed that an earlier step depends on.
    needs_another: bool,
}

impl Round<'_> {
    fn visit(&mut self, position: usize) {
        let Given { func, order, .. } = *self.given;
        self.decide_test(position);
        let Step::Block(block) = order.steps[position] else { return };
        if let Some(this) = order.loop_at(block).filter(|&this| self.flow.divergent_loops.contains(this)) {
            // Lanes that have left on earlier trips are waiting.
            let latch = order.position(Step::Latch(this));
            let ways = order.loops.all[this].blocks.iter().flat_map(|&inside| order.ways(func, inside));
            self.flow.steps[position].waiting.extend(ways.map(|way| way.target).filter(|&target| target > latch));
        }
        for inst in func.insts(block) {
            for &result in func.results(inst) {
                self.flow.shapes[result] = self.flow.shapes[result].max(self.shape_of_result(block, inst));
            }
        }
        self.leave(position, block);
    }

    fn decide_test(&mut self, position: usize) {
        let order = self.given.order;
        let parents_cost = match order.parents[position] {
            Some(Parent::Block(parent)) => self.flow.steps[order.position(Step::Block(parent))].untested_cost,
            _ => 0,
        };
        let facts = &self.flow.steps[position];
        let may_be_empty = match order.steps[position] {
            // Unless some lanes can have left, all come here.
            Step::Latch(this) if !self.flow.divergent_loops.contains(this) => false,
            _ if facts.has_parents_lanes => parents_cost > 0,
            _ => facts.may_be_empty,
        };
        // If no lanes are waiting anywhere else, they are all here.
        let Some(&next) = facts.waiting.first().filter(|_| may_be_empty) else { return };
        let cost = self.cost_with_no_lanes(order.steps[position]).map(|cost| parents_cost + cost);
        if let Some(cost @ ..=UNTESTED_BUDGET) = cost {
            self.flow.steps[position].untested_cost = cost;
        } else {
            let waiting = facts.waiting.clone();
            self.flow.steps[position].skip_to = Some(next);
            self.go_on(waiting, None);
        }
    }

    /// `None` for a step that must not run unless it has lanes.
    fn cost_with_no_lanes(&self, step: Step) -> Option<u32> {
        let Given { func, order, serial, .. } = *self.given;
        let Step::Block(block) = step else { return None };
        let may_fail = func.edges(block).any(|edge| only_fails(func, func.target(edge)));
        if may_fail || func.is_cold(block) || order.loop_at(block).is_some() {
            return None;
        }
        let mut cost = BLOCK_COST;
        for inst in func.insts(block) {
            cost += match func.op(inst) {
                Op::Jump | Op::Brif | Op::Return => 0,
                op if !op.is_pure() || func.may_trap(inst) || serial.contains(inst) => return None,
                op if op.is_division() || matches!(op, Op::FDiv | Op::Sqrt) => SLOW_COST,
                _ => 1,
            };
        }
        Some(cost)
    }

    fn shape(&self, value: Value, user: Block) -> Shape {
        self.flow.shape_at(self.given.func, self.given.order, value, user)
    }

    fn shape_of_result(&self, block: Block, inst: Inst) -> Shape {
        let Given { func, slots, serial, .. } = *self.given;
        let shapes: Vec<Shape> = func.args(inst).iter().map(|&arg| self.shape(arg, block)).collect();
        let is_uniform = shapes.iter().all(|&shape| shape == Shape::Uniform);
        match (func.op(inst).wrapping(), &shapes[..]) {
            _ if serial.contains(inst) => Shape::Varying,
            (Op::StackAddr(_), _) if slots.slot_of(func.result(inst)).is_none() => Shape::PerRow,
            (Op::Load(_), _) if slots.slot_of(func.args(inst)[0]).is_some() => Shape::Varying,
            (op, _) if !op.is_pure() && !op.is_read() => Shape::Varying,
            _ if is_uniform => Shape::Uniform,
            (Op::Add | Op::Sub, [Shape::PerRow, _] | [_, Shape::PerRow])
            | (Op::Mul | Op::Shl, [Shape::PerRow, Shape::Uniform])
            | (Op::Mul, [Shape::Uniform, Shape::PerRow])
            | (Op::ExtS | Op::ExtU | Op::Narrow | Op::Neg, [Shape::PerRow])
            | (Op::Select, [_, Shape::PerRow, Shape::PerRow]) => Shape::PerRow,
            _ => Shape::Varying,
        }
    }

    fn leave(&mut self, position: usize, block: Block) {
        let Given { func, order, .. } = *self.given;
        let (ways, facts) = (order.ways(func, block), &self.flow.steps[position]);
        let (mut waiting, has_lanes) = (facts.waiting.clone(), facts.untested_cost == 0);
        let diverges = ways.len() == 2 && self.flow.diverges(func, order, block);
        for way in &ways {
            self.note_divergent_loops(block, way, diverges, &waiting);
            self.pass_arguments(block, way, waiting.contains(&way.target));
            if diverges {
                waiting.insert(way.target);
            } else {
                let mut with_own = waiting.clone();
                with_own.insert(way.target);
                self.go_on(with_own, has_lanes.then_some(way.target));
            }
        }
        if diverges || ways.is_empty() {
            self.go_on(waiting, None);
        }
    }

    fn note_divergent_loops(&mut self, block: Block, way: &Way, diverges: bool, waiting: &Waiting) {
        let order = self.given.order;
        for this in order.loops.around(block) {
            let latch = order.position(Step::Latch(this));
            let others_stay = diverges || waiting.first().is_some_and(|&first| first <= latch);
            if way.target > latch && others_stay {
                self.needs_another |= self.flow.divergent_loops.insert(this);
            }
        }
    }

    fn pass_arguments(&mut self, block: Block, way: &Way, joins_others: bool) {
        let Given { func, order, .. } = *self.given;
        let step = order.steps[way.target];
        for (&param, &arg) in order.params(func, step).iter().zip(&way.args) {
            let shape = match self.shape(arg, block) {
                Shape::Uniform if joins_others => Shape::Varying,
                shape => shape,
            };
            if shape > self.flow.shapes[param] {
                self.flow.shapes[param] = shape;
                self.needs_another |= matches!(step, Step::Latch(_));
            }
        }
    }

    /// Notes that the gang goes on to the first step at which lanes may wait. Some are sure to at `with_lanes`.
    fn go_on(&mut self, mut waiting: Waiting, with_lanes: Option<usize>) {
        let Some(next) = waiting.pop_first() else { return };
        let facts = &mut self.flow.steps[next];
        facts.waiting.append(&mut waiting);
        facts.may_be_empty |= with_lanes != Some(next);
    }
}

/// The `i8`s that are always 0 or 1. A varying one is kept as a mask.
pub(super) fn find_booleans(func: &Func, blocks: &[Block]) -> EntitySet<Value> {
    // Every parameter of a later block is taken for one, until an argument shows that it is not.
    let mut booleans = EntitySet::new();
    booleans.extend(
        blocks[1..].iter().flat_map(|&block| func.params(block)).copied().filter(|&param| func.ty(param) == I8),
    );
    let mut needs_another = true;
    while std::mem::take(&mut needs_another) {
        for &block in blocks {
            for inst in func.insts(block).filter(|&inst| func.op(inst).is_pure()) {
                let is_boolean = match (func.op(inst), &func.args(inst)[..]) {
                    (Op::Icmp(_) | Op::Fcmp(_), _) => true,
                    (Op::Const(0 | 1), _) => func.ty(func.result(inst)) == I8,
                    (Op::And | Op::Or | Op::Xor | Op::AndNot | Op::Select, &[.., a, b]) => {
                        booleans.contains(a) && booleans.contains(b)
                    }
                    _ => false,
                };
                if is_boolean {
                    booleans.insert(func.result(inst));
                } else {
                    booleans.remove(func.result(inst));
                }
            }
            for edge in func.edges(block) {
                for (arg, &param) in func.edge_args(edge).into_iter().zip(func.params(func.target(edge))) {
                    if booleans.contains(param) && !booleans.contains(arg) {
                        booleans.remove(param);
                        needs_another = true;
                    }
                }
            }
        }
    }
    booleans
}
