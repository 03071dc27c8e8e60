//! Sets aside the few lanes that need a costly arm or more trips of a loop, and runs them when they fill a gang.
//!
//! The round that they leave goes on without them. A gang from the queue joins the same code at the point where they
//! left it, so nothing is copied. Only its contiguous accesses differ: they become gathers and scatters.
//!
//! ```text
//! next:     if a queue is full, or no round is left:  take its lanes;  goto resume
//!           start a new round
//!           ...
//!           if few lanes take the arm:  queue them;  goto skip
//! resume:   the arm
//! skip:     the rest of the round, for the lanes that are *live*;  goto next
//! ```
//!
//! A gang with many lanes in the arm runs it at once. A loop counts its lanes every few trips, and has a queue for each
//! of those checkpoints.
//!
//! All this costs a little on each round, so it must earn its keep: each round uses up a *credit*, and work that was
//! saved adds to that. Without credit, the queues are emptied and the rounds that are left go to the plain loop.

pub(super) mod cost;
mod queue;
mod rest;

use super::Plan;
use super::guard::Entry;
use super::wide_copy::WideCopy;
use crate::analysis::gang::memory::Separation;
use crate::analysis::gang::suspension::{Point, Suspension};
use crate::ir::types::{I8, I32, I64};
use crate::ir::{Block, Builder, Edge, Func, Inst, IntCC, Op, Type, TypeExt, Value, Values};
use crate::opt::variables::{Variable, Variables};
use cost::Tuning;
use queue::Queues;

/// How many checkpoints of a loop have a queue. It is a power of two.
const LOOP_LEVELS: u32 = 8;
/// The credit for a gang that skips an arm, or for one from a queue that reaches a checkpoint, and the most there can be.
const REWARD: u32 = 4;
const MOST_CREDIT: u32 = 64;

/// Where lanes are set aside, and when.
pub(super) struct Regrouping {
    pub(super) suspension: Suspension,
    /// What lets iterations finish in any order.
    pub(super) separation: Separation,
    pub(super) tuning: Tuning,
    /// Whether the rest of a round may read what it writes.
    pub(super) reads_own_writes: bool,
}

/// What the loop keeps track of.
#[derive(Clone, Copy)]
struct State {
    /// The lanes of this gang that have an iteration, and have not been set aside.
    live: Variable,
    /// Whether this gang comes from a queue.
    is_resumed: Variable,
    /// Each lane's iteration, counted from the loop's first.
    iterations: Variable,
    /// The counter of the next new round.
    next: Variable,
    /// A bit for the queue that fills a gang, if there is one, and a bit for each queue that is not empty.
    full: Variable,
    waiting: Variable,
    /// How many more rounds may start.
    credit: Variable,
}

struct Regrouper<'a> {
    b: Builder<'a>,
    plan: &'a Plan<'a>,
    regrouping: &'a Regrouping,
    entry: &'a Entry,
    copy: &'a WideCopy,
    variables: &'a mut Variables,
    state: State,
    /// The lanes of a wide round.
    lanes: u32,
    /// The variables for the vectors that a lane takes with it.
    saved: Vec<(Variable, Type)>,
}

/// Finishes a wide copy whose last block is still open.
pub(super) fn build(func: &mut Func, plan: &Plan, entry: &Entry, copy: &WideCopy, variables: &mut Variables) {
    let regrouping = plan.regrouping.as_ref().expect("the plan sets lanes aside");
    let lanes = plan.rounds.step as u32 * plan.factor;
    let (words, mask_type) = (I32.lanes(lanes), I32.lanes(lanes).condition());
    let [live, is_resumed, iterations, next, full, waiting, credit] =
        [mask_type, I8, words, I32, I32, I32, I32].map(|ty| variables.add(ty));
    let state = State { live, is_resumed, iterations, next, full, waiting, credit };
    let mut b = func.at_end(copy.last_block);
    b.loc = b.func.loc(plan.rounds.latch.branch);
    let next = variables.get(&mut b, state.next);
    b.jump(copy.blocks[&plan.rounds.header], &[next]);

    let saved = vec![(iterations, words)];
    let mut regrouper = Regrouper { b, plan, regrouping, entry, copy, variables, state, lanes, saved };
    let own_mask = regrouper.detach_rest();
    let resume = match regrouping.suspension.point {
        Point::Arm(branch) => regrouper.suspend_arm(copy.insts[&branch], own_mask),
        Point::Loop { entry, latch, position, .. } => {
            regrouper.suspend_loop(copy.edge(entry), copy.edge(latch), position)
        }
    };
    regrouper.dispatch(resume);
    regrouper.hide_lanes();
}

/// The two places at which lanes can be set aside. Each gives the block that takes lanes from a queue, whose
/// parameter has a bit for that queue.
impl Regrouper<'_> {
    fn suspend_arm(&mut self, branch: Inst, own_mask: Option<Variable>) -> Block {
        let [taken, other] = [true, false].map(|holds| Edge::of_outcome(branch, holds));
        let (arm, mask) = (self.b.func.target(taken), self.copy.wide[&self.regrouping.suspension.mask]);
        let [check, push, resume] = self.add_blocks(self.b.func.source(taken));
        let (queues, level) = (self.queues(1, &[]), self.b.constant(I32, 0));
        self.b.func.redirect(taken, check);

        self.b.go_to_end(check);
        let is_sparse = self.is_sparse(mask);
        self.b.brif(is_sparse, (push, &[]), (arm, &[]));

        self.b.go_to_end(push);
        self.set_aside(&queues, level, mask, &[]);
        let reward = self.b.constant(I32, REWARD.into());
        self.add_credit(reward);
        let (skip, args) = (self.b.func.target(other), self.b.func.edge_args(other));
        self.b.jump(skip, &args);

        self.b.go_to_end(resume);
        self.b.func.add_param(resume, I32);
        let (_, live) = self.take(&queues, level, &[]);
        if let Some(own_mask) = own_mask {
            self.set(own_mask, live);
        }
        self.b.jump(arm, &[]);
        resume
    }

    fn suspend_loop(&mut self, entry: Edge, latch: Edge, position: usize) -> Block {
        let header = self.b.func.target(entry);
        let types: Vec<Type> = self.b.func.params(header).iter().map(|&param| self.b.ty(param)).collect();
        let [enter, restart] = self.add_blocks(self.b.func.source(entry));
        let [tick, check, push, resume] = self.add_blocks(self.b.func.source(latch));
        let queued_types = without(&types, position);
        let queues = self.queues(LOOP_LEVELS, &queued_types);
        let [level, trips_left] = [(); 2].map(|()| self.variables.add(I32));

        let (first, next) = (self.b.func.edge_args(entry), self.b.func.edge_args(latch));
        self.b.func.set_edge(entry, enter, &[]);
        self.b.func.set_edge(latch, tick, &[]);
        self.b.go_to_end(enter);
        self.set_constant(level, I32, 0);
        self.b.jump(restart, &first);

        self.b.go_to_end(restart);
        let params: Values = types.iter().map(|&ty| self.b.func.add_param(restart, ty)).collect();
        let passed = self.get(level);
        let longer = self.b.with_constant(Op::ShrU, passed, 1);
        let longer = self.b.with_constant(Op::Add, longer, 1);
        let trips = self.b.with_constant(Op::Mul, longer, self.regrouping.tuning.interval.into());
        self.set(trips_left, trips);
        self.b.jump(header, &params);

        self.b.go_to_end(tick);
        let trips = self.get(trips_left);
        let trips = self.b.with_constant(Op::Sub, trips, 1);
        self.set(trips_left, trips);
        self.b.brif(trips, (header, &next), (check, &[]));

        self.b.go_to_end(check);
        let own_level = self.get(level);
        self.set_next_level(level, own_level);
        let is_resumed = self.get(self.state.is_resumed);
        let [reward, nothing] = [REWARD, 0].map(|amount| self.b.constant(I32, amount.into()));
        let earned = self.b.select(is_resumed, reward, nothing);
        self.add_credit(earned);
        let is_sparse = self.is_sparse(next[position]);
        let levels = self.b.constant(I32, LOOP_LEVELS.into());
        let has_queue = self.b.icmp(IntCC::UnsignedLessThan, own_level, levels);
        let is_worth_it = self.b.binary(Op::And, is_sparse, has_queue);
        self.b.brif(is_worth_it, (push, &[]), (restart, &next));

        self.b.go_to_end(push);
        self.set_aside(&queues, own_level, next[position], &without(&next, position));
        let mut emptied = next.clone();
        emptied[position] = self.b.constant(types[position], 0);
        self.b.jump(restart, &emptied);

        self.b.go_to_end(resume);
        let bits = self.b.func.add_param(resume, I32);
        let own_level = self.b.unary(Op::Ctz, bits);
        self.set_next_level(level, own_level);
        let (mut args, live) = self.take(&queues, own_level, &queued_types);
        args.insert(position, live);
        self.b.jump(restart, &args);
        self.allow_empty_trip();
        resume
    }

    fn set_next_level(&mut self, variable: Variable, level: Value) {
        let next = self.b.with_constant(Op::Add, level, 1);
        self.set(variable, next);
    }
}

/// The queues, and the choice of the next gang.
impl Regrouper<'_> {
    /// Makes them, for the saved vectors and for values of these types, and empties them before the loop.
    fn queues(&mut self, levels: u32, types: &[Type]) -> Queues {
        let all_types = self.with_saved_types(types);
        let queues = Queues::new(self.b.func, levels, self.lanes, &all_types);
        self.b.go_before(self.b.func.terminator(self.entry.block));
        queues.clear(&mut self.b);
        self.set_constant(self.state.full, I32, 0);
        self.set_constant(self.state.waiting, I32, 0);
        self.set_constant(self.state.credit, I32, self.regrouping.tuning.first_credit.into());
        queues
    }

    fn with_saved_types(&self, types: &[Type]) -> Vec<Type> {
        types.iter().copied().chain(self.saved.iter().map(|&(_, ty)| ty)).collect()
    }

    /// Whether a mask has few lanes, but some.
    fn is_sparse(&mut self, mask: Value) -> Value {
        let bits = self.b.op(Op::MaskBits, I64, &[mask]);
        let count = self.b.unary(Op::Popcnt, bits);
        let others = self.b.with_constant(Op::Sub, count, 1);
        let most = self.b.constant(I64, (self.lanes * self.regrouping.tuning.share / 16).into());
        self.b.icmp(IntCC::UnsignedLessThan, others, most)
    }

    fn add_credit(&mut self, amount: Value) {
        let credit = self.get(self.state.credit);
        let credit = self.b.binary(Op::Add, credit, amount);
        let credit = self.b.with_constant(Op::MinU, credit, MOST_CREDIT.into());
        self.set(self.state.credit, credit);
    }

    /// Queues the lanes of a mask, with these values and the saved ones.
    fn set_aside(&mut self, queues: &Queues, level: Value, mask: Value, values: &[Value]) {
        let mut values = values.to_vec();
        for (variable, _) in self.saved.clone() {
            values.push(self.get(variable));
        }
        let queue = queues.open(&mut self.b, level);
        let count = queues.push(&mut self.b, queue, mask, &values);
        let (live, waiting, b) = (self.get(self.state.live), self.get(self.state.waiting), &mut self.b);
        let [none, one, gang] = [0, 1, self.lanes.into()].map(|bits| b.constant(I32, bits));
        let (bit, is_full) = (b.binary(Op::Shl, one, level), b.icmp(IntCC::SignedGreaterThanOrEqual, count, gang));
        let (live, waiting, full) =
            (b.binary(Op::AndNot, live, mask), b.binary(Op::Or, waiting, bit), b.select(is_full, bit, none));
        self.set(self.state.live, live);
        self.set(self.state.waiting, waiting);
        self.set(self.state.full, full);
    }

    /// Starts a gang from a queue. Gives its values of these types, and its live lanes.
    fn take(&mut self, queues: &Queues, level: Value, types: &[Type]) -> (Vec<Value>, Value) {
        let (queue, all_types) = (queues.open(&mut self.b, level), self.with_saved_types(types));
        let (mut values, live, left) = queues.pop(&mut self.b, queue, &all_types);
        for ((variable, _), value) in self.saved.clone().into_iter().zip(values.split_off(types.len())) {
            self.set(variable, value);
        }
        let (waiting, b) = (self.get(self.state.waiting), &mut self.b);
        let one = b.constant(I32, 1);
        let bit = b.binary(Op::Shl, one, level);
        let without_level = b.binary(Op::AndNot, waiting, bit);
        let waiting = b.select(left, waiting, without_level);
        self.set(self.state.waiting, waiting);
        self.set(self.state.live, live);
        self.set(self.state.next, self.copy.counter);
        self.set_constant(self.state.full, I32, 0);
        self.set_constant(self.state.is_resumed, I8, 1);
        (values, live)
    }

    /// Makes the header choose between a full queue, a new round, the queues that are left, and the way out.
    fn dispatch(&mut self, resume: Block) {
        let (rounds, counter) = (&self.plan.rounds, self.copy.counter);
        let header = self.copy.blocks[&rounds.header];
        let round = self.b.func.split_block(self.b.func.first_inst(header));
        let [not_full, has_credit, new_round, no_round] = self.add_blocks(header);
        self.b.go_to_end(header);
        let full = self.get(self.state.full);
        self.b.brif(full, (resume, &[full]), (not_full, &[]));

        self.b.go_to_end(not_full);
        let credit = self.get(self.state.credit);
        self.b.brif(credit, (has_credit, &[]), (no_round, &[]));

        self.b.go_to_end(has_credit);
        let has_round = self.b.icmp(rounds.less, counter, self.entry.limit);
        self.b.brif(has_round, (new_round, &[]), (no_round, &[]));

        self.b.go_to_end(no_round);
        let waiting = self.get(self.state.waiting);
        self.b.brif(waiting, (resume, &[waiting]), (self.entry.onward, &[counter]));

        self.b.go_to_end(new_round);
        let (b, words) = (&mut self.b, I32.lanes(self.lanes));
        let done = b.binary(Op::Sub, counter, self.entry.args[rounds.position]);
        let (done, numbers) = (b.splat(words, done), queue::lane_numbers(b.func, self.lanes));
        let (iterations, next) =
            (b.binary(Op::Add, done, numbers), b.with_constant(Op::Add, counter, self.lanes.into()));
        let credit = b.with_constant(Op::Sub, credit, 1);
        self.set(self.state.credit, credit);
        self.set(self.state.iterations, iterations);
        self.set(self.state.next, next);
        self.set_constant(self.state.live, words.condition(), 1);
        self.set_constant(self.state.is_resumed, I8, 0);
        self.b.jump(round, &[]);
    }

    /// New blocks after one, in this order.
    fn add_blocks<const N: usize>(&mut self, mut last: Block) -> [Block; N] {
        [(); N].map(|()| {
            last = self.b.func.add_block_after(last);
            last
        })
    }

    fn get(&mut self, variable: Variable) -> Value {
        self.variables.get(&mut self.b, variable)
    }

    fn set(&mut self, variable: Variable, value: Value) {
        self.variables.set(&mut self.b, variable, value);
    }

    fn set_constant(&mut self, variable: Variable, ty: Type, bits: u64) {
        let value = self.b.constant(ty, bits);
        self.set(variable, value);
    }
}

fn without<T: Copy>(list: &[T], position: usize) -> Vec<T> {
    [&list[..position], &list[position + 1..]].concat()
}
