//! Copies a loop so that each of its trips does several rounds.
//!
//! A vector that differs between the rounds becomes one wide vector, with the first round's lanes first. A scalar that
//! differs is computed for each round. An operation with no wide form, such as a shuffle, is done for each round on that
//! round's part. So every lane has the value that it had, even one that depends on `programIndex`.

use super::Plan;
use super::guard::Entry;
use crate::analysis::gang::reductions::Reduction;
use crate::ir::{Block, Builder, Cfg, Class, Edge, Func, Inst, Op, Type, TypeExt, Value, Values};
use crate::opt::debug::copies::{FirstRound, describe_wide_copy};
use rustc_hash::FxHashMap;

/// How many operations back a vector that all rounds share is computed wide, and not just repeated.
const MOST_DEPTH: u32 = 4;

/// What stands for a value of the loop.
#[derive(Clone)]
enum StandIn {
    /// It is the same in all rounds.
    Shared(Value),
    /// A scalar for each round.
    Each(Values),
    Wide(Value),
}

/// What stands for the parts of a loop in its copy.
pub(super) struct WideCopy {
    pub(super) blocks: FxHashMap<Block, Block>,
    /// For the branches, the votes, and the accesses that have a wide form.
    pub(super) insts: FxHashMap<Inst, Inst>,
    /// For the vectors that differ between the rounds.
    pub(super) wide: FxHashMap<Value, Value>,
    /// The first round's counter.
    pub(super) counter: Value,
    /// It ends a trip.
    pub(super) last_block: Block,
}

impl WideCopy {
    pub(super) fn edge(&self, original: Edge) -> Edge {
        Edge { branch: self.insts[&original.branch], ..original }
    }
}

/// Makes a wide loop.
pub(super) fn build(func: &mut Func, cfg: &Cfg, plan: &Plan, entry: &Entry) {
    let mut copier = copy_blocks(func, cfg, plan, entry);
    copier.close(entry);
    let stand_ins = copier.stand_ins;
    let is_total = |value| plan.proof.reductions.iter().any(|it| it.param == value || it.members.contains(&value));
    describe_wide_copy(func, entry.first_number, |value| match stand_ins.get(&value) {
        // Each round has a total of its own here, and none has the one so far.
        _ if is_total(value) => FirstRound::Unknown,
        Some(&StandIn::Shared(shared)) => FirstRound::Is(shared),
        Some(StandIn::Each(scalars)) => FirstRound::Is(scalars[0]),
        Some(&StandIn::Wide(wide)) => FirstRound::PartOf(wide),
        None => FirstRound::Same,
    });
}

/// Makes the blocks of a wide loop, and leaves the last without its terminator.
pub(super) fn build_open(func: &mut Func, cfg: &Cfg, plan: &Plan, entry: &Entry) -> WideCopy {
    let mut copier = copy_blocks(func, cfg, plan, entry);
    let counter = copier.of_round(plan.rounds.counter, 0);
    let Copier { blocks, insts, stand_ins, .. } = copier;
    let as_wide = |(value, stand_in)| if let StandIn::Wide(wide) = stand_in { Some((value, wide)) } else { None };
    let last_block = blocks[&func.source(plan.rounds.latch)];
    WideCopy { blocks, insts, wide: stand_ins.into_iter().filter_map(as_wide).collect(), counter, last_block }
}

fn copy_blocks<'a>(func: &'a mut Func, cfg: &'a Cfg, plan: &'a Plan, entry: &Entry) -> Copier<'a> {
    let rounds = &plan.rounds;
    let mut blocks = FxHashMap::default();
    let mut last = entry.block;
    for &block in rounds.blocks() {
        last = func.add_block_after(last);
        if func.is_cold(block) {
            func.set_cold(last);
        }
        blocks.insert(block, last);
    }
    let mut copier = Copier {
        b: func.at_end(entry.block),
        cfg,
        plan,
        blocks,
        insts: FxHashMap::default(),
        stand_ins: FxHashMap::default(),
    };
    copier.enter(entry);
    for &block in rounds.blocks() {
        copier.copy_block(block);
    }
    copier
}

struct Copier<'a> {
    b: Builder<'a>,
    cfg: &'a Cfg,
    plan: &'a Plan<'a>,
    blocks: FxHashMap<Block, Block>,
    insts: FxHashMap<Inst, Inst>,
    stand_ins: FxHashMap<Value, StandIn>,
}

/// The way in and the way out. The wide header's parameters are the first round's counter, and then the totals.
impl Copier<'_> {
    fn enter(&mut self, entry: &Entry) {
        let Plan { rounds, proof, factor, .. } = self.plan;
        let header = self.blocks[&rounds.header];
        let counter = self.b.func.add_param(header, self.b.ty(rounds.counter));
        let mut args = Values::from_slice(&[entry.args[rounds.position]]);
        for reduction in &proof.reductions {
            let ty = self.wide_type(reduction.param);
            self.stand_ins.insert(reduction.param, StandIn::Wide(self.b.func.add_param(header, ty)));
            args.push(match reduction.neutral(ty) {
                Some(bits) => self.b.constant(ty, bits),
                None => self.repeated(entry.args[reduction.position], MOST_DEPTH),
            });
        }
        self.b.jump(header, &args);
        self.b.go_to_end(header);
        let counters = (0..*factor).map(|round| self.counter_after(counter, round)).collect();
        self.stand_ins.insert(rounds.counter, StandIn::Each(counters));
    }

    fn counter_after(&mut self, counter: Value, count: u32) -> Value {
        let rounds = &self.plan.rounds;
        let next = self.b.func.edge_args(rounds.latch)[rounds.position];
        let amount = (rounds.step * i64::from(count)) as u64;
        if count == 0 { counter } else { self.b.with_constant(self.b.func.op_of(next), counter, amount) }
    }

    /// Ends the last block of a trip. A block after it combines the totals, and goes on to the loop itself.
    fn close(&mut self, entry: &Entry) {
        let Plan { rounds, proof, factor, .. } = self.plan;
        let last = self.blocks[&self.b.func.source(rounds.latch)];
        let after = self.b.func.add_block_after(last);
        self.b.go_to_end(last);
        self.b.loc = self.b.func.loc(rounds.latch.branch);
        let (counter, passed) = (self.of_round(rounds.counter, 0), self.b.func.edge_args(rounds.latch));
        let next = self.counter_after(counter, *factor);
        let mut args = Values::from_slice(&[next]);
        args.extend(proof.reductions.iter().map(|reduction| self.wide(passed[reduction.position])));
        let has_more = self.b.icmp(rounds.less, next, entry.limit);
        self.b.brif(has_more, (self.blocks[&rounds.header], &args), (after, &[]));

        self.b.go_to_end(after);
        let mut resumed = entry.args.clone();
        let takes_first_round = self.plan.regrouping.is_none();
        resumed[rounds.position] = match rounds.constant_count(self.b.func).filter(|_| takes_first_round) {
            // A constant lets the rounds that are left unroll, or vanish.
            Some(count) => {
                let done = (count - count % u64::from(*factor)).wrapping_mul(rounds.step as u64);
                self.b.with_constant(Op::Add, entry.args[rounds.position], done)
            }
            None => next,
        };
        for (reduction, &totals) in proof.reductions.iter().zip(&args[1..]) {
            resumed[reduction.position] = self.combine(reduction, totals, entry.args[reduction.position]);
        }
        self.b.jump(entry.onward, &resumed);
    }

    fn combine(&mut self, reduction: &Reduction, mut totals: Value, first: Value) -> Value {
        while self.b.ty(totals) != self.b.ty(first) {
            let half = self.b.ty(totals).lane_count() / 2;
            let [low, high] = [0, 1].map(|number| self.b.part(totals, half, number));
            totals = self.b.binary(reduction.op, low, high);
        }
        if reduction.neutral(self.b.ty(first)).is_some() { self.b.binary(reduction.op, first, totals) } else { totals }
    }
}

/// Blocks and instructions.
impl Copier<'_> {
    fn copy_block(&mut self, block: Block) {
        let (rounds, copy) = (&self.plan.rounds, self.blocks[&block]);
        self.b.go_to_end(copy);
        if block != rounds.header {
            for param in Values::from_slice(self.b.func.params(block)) {
                let stand_in = self.add_params(copy, param);
                self.stand_ins.insert(param, stand_in);
            }
        }
        let branch = self.b.func.terminator(block);
        for inst in self.b.func.insts(block).filter(|&inst| inst != branch).collect::<Vec<_>>() {
            self.b.loc = self.b.func.loc(inst);
            self.copy_inst(inst);
        }
        self.b.loc = self.b.func.loc(branch);
        let made = match self.b.func.branch_condition(branch) {
            _ if branch == rounds.latch.branch => return,
            Some(condition) if block != rounds.header => {
                let [taken, other] = [true, false].map(|holds| self.destination(Edge::of_outcome(branch, holds)));
                let condition = self.of_round(condition, 0);
                self.b.brif(condition, (taken.0, &taken.1), (other.0, &other.1))
            }
            // The guard and the test at the end stand for the header's.
            _ => {
                let edge = if block == rounds.header { rounds.into_body } else { Edge::of_jump(branch) };
                let (target, args) = self.destination(edge);
                self.b.jump(target, &args)
            }
        };
        self.insts.insert(branch, made);
    }

    fn add_params(&mut self, block: Block, param: Value) -> StandIn {
        let ty = self.b.ty(param);
        if !self.plan.proof.own.contains(param) {
            StandIn::Shared(self.b.func.add_param(block, ty))
        } else if ty.is_vector() {
            StandIn::Wide(self.b.func.add_param(block, self.wide_type(param)))
        } else {
            StandIn::Each((0..self.plan.factor).map(|_| self.b.func.add_param(block, ty)).collect())
        }
    }

    fn destination(&mut self, edge: Edge) -> (Block, Values) {
        let target = self.b.func.target(edge);
        let params = Values::from_slice(self.b.func.params(target));
        let mut args = Values::new();
        for (arg, param) in self.b.func.edge_args(edge).into_iter().zip(params) {
            if !self.plan.proof.own.contains(param) {
                args.push(self.of_round(arg, 0));
            } else if self.b.ty(param).is_vector() {
                args.push(self.wide(arg));
            } else {
                args.extend((0..self.plan.factor).map(|round| self.of_round(arg, round)));
            }
        }
        (self.blocks[&target], args)
    }

    fn copy_inst(&mut self, inst: Inst) {
        let own = &self.plan.proof.own;
        let (op, args) = (self.b.func.op(inst), self.b.func.args(inst));
        let result = self.b.func.results(inst).first().copied();
        let made = if op.class() == Class::Constant {
            None
        } else if !args.iter().any(|&arg| own.contains(arg)) {
            self.for_round(inst, op, 0).map(StandIn::Shared)
        } else if let Some(vote) = result.filter(|&result| !own.contains(result)) {
            let mask = self.wide(args[0]);
            let made = self.b.inst(op, &[self.b.ty(vote)], &[mask]);
            self.insts.insert(inst, made);
            Some(StandIn::Shared(self.b.func.result(made)))
        } else if let Some(splat) = self.stepped_splat(inst) {
            Some(StandIn::Wide(splat))
        } else if self.has_wide_form(inst) {
            self.widened(inst).map(StandIn::Wide)
        } else {
            self.for_each_round(inst)
        };
        self.stand_ins.extend(result.zip(made));
    }

    /// Whether the same operation on wide vectors, with the first round's scalars, does the work of all rounds.
    fn has_wide_form(&self, inst: Inst) -> bool {
        let (func, op) = (&*self.b.func, self.b.func.op(inst));
        let is_own_scalar = |&arg: &Value| self.plan.proof.own.contains(arg) && !func.ty(arg).is_vector();
        let has_wide_meaning = match op {
            Op::Gather(..) | Op::Scatter(..) | Op::Coherent => true,
            Op::Bitcast => func.ty(func.result(inst)).is_vector(),
            _ => op.is_lanewise(),
        };
        self.plan.proof.separation.contiguous.contains(inst)
            || has_wide_meaning && !func.args(inst).iter().any(is_own_scalar)
    }

    fn widened(&mut self, inst: Inst) -> Option<Value> {
        let mut args = self.b.func.args(inst);
        for arg in &mut args {
            *arg = if self.b.ty(*arg).is_vector() { self.wide(*arg) } else { self.of_round(*arg, 0) };
        }
        let ty = self.b.func.results(inst).first().map(|&result| self.wide_type(result));
        let mut op = self.b.func.op(inst);
        // A total now has other terms, so its promise not to overflow may not hold.
        let is_total = |value: &Value| self.plan.proof.reductions.iter().any(|it| it.members.contains(value));
        if self.b.func.results(inst).iter().any(is_total) {
            op = op.wrapping();
        }
        let made = self.b.inst(op, ty.as_slice(), &args);
        self.insts.insert(inst, made);
        self.b.func.results(made).first().copied()
    }

    fn for_each_round(&mut self, inst: Inst) -> Option<StandIn> {
        let mut op = self.b.func.op(inst);
        // One of the rounds may have no lane on.
        if let Some(mem) = op.mem_mut().filter(|_| self.plan.proof.has_votes) {
            *mem = mem.unmasked();
        }
        let results: Values = (0..self.plan.factor).filter_map(|round| self.for_round(inst, op, round)).collect();
        let is_vector = self.b.ty(*results.first()?).is_vector();
        Some(if is_vector { StandIn::Wide(self.b.concat(&results)) } else { StandIn::Each(results) })
    }

    fn for_round(&mut self, inst: Inst, op: Op, round: u32) -> Option<Value> {
        let args: Values = self.b.func.args(inst).into_iter().map(|arg| self.of_round(arg, round)).collect();
        let ty = self.b.func.results(inst).first().map(|&result| self.b.ty(result));
        let made = self.b.inst(op, ty.as_slice(), &args);
        self.b.func.results(made).first().copied()
    }

    /// The splat of a scalar with a step, as the first round's plus constants. Lane analysis can take that apart.
    fn stepped_splat(&mut self, inst: Inst) -> Option<Value> {
        let (func, result) = (&*self.b.func, *self.b.func.results(inst).first()?);
        let [scalar] = func.matches(result, Op::Splat).filter(|_| !func.ty(result).is_mask())?;
        let step = self.plan.rounds.step_of(func, self.cfg, scalar)?;
        let (lanes, ty) = (func.ty(result).lane_count(), self.wide_type(result));
        let offsets: Vec<u64> =
            (0..ty.lane_count()).map(|lane| (step.amount * i64::from(lane / lanes)) as u64).collect();
        let (first, offsets) = (self.of_round(scalar, 0), self.b.func.constant_vector(ty, &offsets));
        let first = self.b.splat(ty, first);
        // A promise holds only for the lanes that form an address, so only the counter's own range is trusted.
        let is_counter = |value: Value| value == self.plan.rounds.counter;
        let is_shifted = matches!(self.b.func.view(scalar), (Op::ShrS | Op::ShrU, args) if is_counter(args[0]));
        let cannot_overflow = step.is_exact && (is_counter(scalar) || is_shifted);
        Some(self.b.binary(if cannot_overflow { Op::AddNsw } else { Op::Add }, first, offsets))
    }
}

/// Values.
impl Copier<'_> {
    fn wide_type(&self, value: Value) -> Type {
        let ty = self.b.ty(value);
        ty.lanes(ty.lane_count() * self.plan.factor)
    }

    fn stand_in(&self, value: Value) -> StandIn {
        self.stand_ins.get(&value).cloned().unwrap_or(StandIn::Shared(value))
    }

    /// A value as one round has it.
    fn of_round(&mut self, value: Value, round: u32) -> Value {
        match self.stand_in(value) {
            StandIn::Shared(shared) => shared,
            StandIn::Each(scalars) => scalars[round as usize],
            StandIn::Wide(wide) => self.b.part(wide, self.b.ty(value).lane_count(), round),
        }
    }

    /// The lanes that all rounds have of a vector.
    fn wide(&mut self, vector: Value) -> Value {
        match self.stand_in(vector) {
            StandIn::Shared(shared) => self.repeated(shared, MOST_DEPTH),
            StandIn::Wide(wide) => wide,
            StandIn::Each(_) => unreachable!("only a scalar is kept for each round"),
        }
    }

    /// A vector's lanes once for each round. Splats and constants stay in sight, for the passes that look for them.
    fn repeated(&mut self, vector: Value, depth: u32) -> Value {
        let (ty, (op, mut args)) = (self.wide_type(vector), self.b.func.view(vector));
        if let Some(lanes) = self.b.func.constant_lanes(vector) {
            return self.b.func.constant_vector(ty, &lanes.repeat(self.plan.factor as usize));
        }
        match op {
            Op::Undef => self.b.undef(ty),
            Op::Splat => self.b.splat(ty, args[0]),
            _ if depth > 0 && op.is_lanewise() && !op.is_division() && !ty.has_float_lanes() => {
                for arg in &mut args {
                    if self.b.ty(*arg).is_vector() {
                        *arg = self.repeated(*arg, depth - 1);
                    }
                }
                self.b.op(op, ty, &args)
            }
            _ => self.b.concat(&vec![vector; self.plan.factor as usize]),
        }
    }
}
