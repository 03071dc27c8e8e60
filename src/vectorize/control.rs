//! Builds a function's control flow for a gang, step by step, as its [flow](super::flow) says.
//!
//! Each step has an *inbox*: variables with the lanes that wait for it, and with their arguments. A block's code
//! dominates that of the blocks that it dominates, so values need no variables, unless they are used after their loop.

use super::Context;
use super::flow::{Shape, Waiting};
use super::order::{Parent, Step, Way, only_fails};
use super::plan::Plan;
use crate::ir::{Block, Inst, Loop, Op, StackSlot, Symbol, Type, TypeExt, Value, Values};
use crate::kernel::{Kernel, Scalar, UnaryOp, Unroll, Variable, Write};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

#[derive(Clone, Default)]
struct Inbox {
    /// A step that has its parent's lanes needs none.
    lanes: Option<Variable>,
    args: Vec<Variable>,
}

/// A loop whose latch has not been built yet.
struct OpenLoop {
    header: Block,
    /// The lanes of the next trip, if the loop is divergent.
    lanes: Option<Variable>,
    params: Vec<Variable>,
}

/// Builds one function's body.
pub(super) struct Emitter<'a, 'c, 'k> {
    pub(super) kernel: &'a mut Kernel<'k>,
    pub(super) cx: &'a mut Context<'c>,
    pub(super) plans: &'a [Plan],
    pub(super) plan: &'a Plan,
    /// For each plan, the function that is built from it.
    pub(super) symbols: &'a [Symbol],
    /// The scalar block whose code is being built.
    pub(super) block: Block,
    /// What stands for each scalar value: a scalar, a vector or a mask.
    values: SecondaryMap<Value, Option<Value>>,
    /// For a value that is used after its loop, a variable with its last value. If the flag is set, lanes leave the loop
    /// at different times, and each has its own last value.
    last_values: FxHashMap<(Value, bool), Variable>,
    pub(super) slots: FxHashMap<StackSlot, Value>,
    pub(super) has_read_bitmap: bool,
    labels: Vec<Block>,
    inboxes: Vec<Inbox>,
    masks: FxHashMap<Parent, Value>,
    open_loops: FxHashMap<Loop, OpenLoop>,
}

impl<'a, 'c, 'k> Emitter<'a, 'c, 'k> {
    pub(super) fn new(
        kernel: &'a mut Kernel<'k>,
        cx: &'a mut Context<'c>,
        plans: &'a [Plan],
        position: usize,
        symbols: &'a [Symbol],
    ) -> Self {
        let plan = &plans[position];
        let labels = plan.order.steps.iter().map(|_| kernel.block()).collect();
        let (block, inboxes) = (plan.func.entry(), vec![Inbox::default(); plan.order.steps.len()]);
        let (values, last_values, slots, has_read_bitmap, masks, open_loops) = Default::default();
        Self {
            kernel,
            cx,
            plans,
            plan,
            symbols,
            block,
            values,
            last_values,
            slots,
            has_read_bitmap,
            labels,
            inboxes,
            masks,
            open_loops,
        }
    }

    /// Builds the body under the current mask, in which some lane is on. Gives its results, which are varying.
    pub(super) fn body(&mut self, args: &[Value]) -> Values {
        let Plan { func, order, .. } = self.plan;
        let outer_mask = self.kernel.mask();
        self.declare_last_values();
        self.run_block(0, func.entry(), args);
        for (position, &step) in order.steps.iter().enumerate().skip(1) {
            match step {
                Step::Block(block) => self.block_step(position, block),
                Step::Latch(this) => self.latch_step(position, this),
                Step::Exit => self.kernel.enter(self.labels[position]),
            }
        }
        self.kernel.continue_under(outer_mask);
        self.waiting_args(order.position(Step::Exit))
    }

    fn declare_last_values(&mut self) {
        let Plan { func, order, .. } = self.plan;
        for &step in &order.steps {
            let Step::Block(block) = step else { continue };
            for value in func.insts(block).flat_map(|inst| func.uses(inst)) {
                if let Some(key @ (_, is_per_lane)) = self.last_value_key(value, block)
                    && !self.last_values.contains_key(&key)
                {
                    let ty = self.type_of(value, is_per_lane);
                    self.last_values.insert(key, self.kernel.variable(ty));
                }
            }
        }
    }

    /// Which of a value's variables a block reads, if the value is from a loop that the block is not in.
    fn last_value_key(&self, value: Value, user: Block) -> Option<(Value, bool)> {
        let Plan { func, order, flow, .. } = self.plan;
        order.loops_left(func, value, user).next()?;
        Some((value, flow.leaves_divergent_loop(func, order, value, user)))
    }

    /// The type of a variable for a scalar value.
    fn type_of(&self, value: Value, is_per_lane: bool) -> Type {
        match (is_per_lane || self.plan.flow.shapes[value] != Shape::Uniform, self.plan.booleans.contains(value)) {
            (false, _) => self.plan.func.ty(value),
            (true, false) => self.plan.func.ty(value).lanes(self.kernel.lanes()),
            (true, true) => self.kernel.mask_type(),
        }
    }

    /// What stands for a scalar value in the current block.
    pub(super) fn value(&mut self, scalar: Value) -> Value {
        match self.last_value_key(scalar, self.block) {
            Some(key) => self.kernel.get(self.last_values[&key]),
            None => self.values[scalar].expect("a definition is built before its uses"),
        }
    }

    pub(super) fn define(&mut self, scalar: Value, wide: Value) {
        self.values[scalar] = Some(wide);
        for (is_per_lane, write) in [(false, Write::Initialize), (true, Write::Assign)] {
            if let Some(&variable) = self.last_values.get(&(scalar, is_per_lane)) {
                let value = self.as_type(wide, self.type_of(scalar, is_per_lane));
                self.kernel.set(variable, value, write);
            }
        }
    }

    fn open_inboxes(&mut self, parent: Parent) {
        let Plan { func, order, flow, .. } = self.plan;
        self.masks.insert(parent, self.kernel.mask());
        for &child in order.children(parent) {
            let position = order.position(child);
            let types: Vec<Type> = match child {
                Step::Exit => func.result_types().iter().map(|ty| ty.lanes(self.kernel.lanes())).collect(),
                _ => order.params(func, child).iter().map(|&param| self.type_of(param, false)).collect(),
            };
            let none = self.kernel.constant(self.kernel.mask_type(), 0);
            self.inboxes[position] = Inbox {
                lanes: (!flow.steps[position].has_parents_lanes).then(|| self.kernel.variable_with(none)),
                args: types.into_iter().map(|ty| self.kernel.variable(ty)).collect(),
            };
        }
    }

    fn waiting_args(&mut self, position: usize) -> Values {
        self.inboxes[position].args.iter().map(|&variable| self.kernel.get(variable)).collect()
    }

    /// Goes on at a step's label, under the lanes that wait there. If there may be none, the step is then skipped.
    fn enter_step(&mut self, position: usize, is_cold: bool) -> bool {
        let skip_to = self.plan.flow.steps[position].skip_to;
        let was_cold = self.kernel.set_cold(is_cold && skip_to.is_none());
        self.kernel.enter(self.labels[position]);
        let mask = match self.inboxes[position].lanes {
            Some(lanes) => self.kernel.get(lanes),
            None => self.masks[&self.plan.order.parents[position].expect("only the first step has no parent")],
        };
        self.kernel.continue_under(mask);
        self.kernel.set_cold(is_cold);
        if let Some(next) = skip_to {
            let any = self.kernel.any(mask);
            self.kernel.proceed_if(any, self.labels[next]);
        }
        was_cold
    }

    fn block_step(&mut self, position: usize, block: Block) {
        let Plan { func, order, flow, .. } = self.plan;
        self.kernel.locate(func.loc(func.first_inst(block)));
        let was_cold = self.enter_step(position, func.is_cold(block));
        let mut args = self.waiting_args(position);
        if let Some(this) = order.loop_at(block) {
            self.open_inboxes(Parent::LoopAt(block));
            let params: Vec<Variable> = args.iter().map(|&arg| self.kernel.variable_with(arg)).collect();
            let lanes = flow.divergent_loops.contains(this).then(|| self.kernel.variable_with(self.kernel.mask()));
            let header = self.kernel.begin_header(Unroll::ByCost);
            args = params.iter().map(|&param| self.kernel.get(param)).collect();
            if let Some(lanes) = lanes {
                let mask = self.kernel.get(lanes);
                self.kernel.continue_under(mask);
            }
            self.open_loops.insert(this, OpenLoop { header, lanes, params });
        }
        self.run_block(position, block, &args);
        self.kernel.restore_cold(was_cold);
    }

    fn latch_step(&mut self, position: usize, this: Loop) {
        self.enter_step(position, false);
        let OpenLoop { header, lanes, params } =
            self.open_loops.remove(&this).expect("a header comes before its latch");
        for (param, arg) in params.into_iter().zip(self.waiting_args(position)) {
            self.kernel.set(param, arg, Write::Initialize);
        }
        if let Some(lanes) = lanes {
            self.kernel.set(lanes, self.kernel.mask(), Write::Initialize);
        }
        self.kernel.jump_back(header);
    }

    fn run_block(&mut self, position: usize, block: Block, args: &[Value]) {
        let Plan { func, serial, .. } = self.plan;
        self.block = block;
        self.open_inboxes(Parent::Block(block));
        for (&param, &arg) in func.params(block).iter().zip(args) {
            self.define(param, arg);
        }
        let mut insts: Vec<Inst> = func.insts(block).collect();
        insts.pop();
        for run in insts.chunk_by(|&earlier, &later| serial.contains(earlier) && serial.contains(later)) {
            self.kernel.locate(func.loc(run[0]));
            if serial.contains(run[0]) {
                self.for_each_lane(run);
            } else {
                self.instruction(run[0]);
            }
        }
        self.kernel.locate(func.loc(func.terminator(block)));
        self.test_failures(block);
        self.leave(position, block);
    }

    /// The condition of a block's branch, as a mask or as a scalar that is 0 or 1.
    fn branch_condition(&mut self, block: Block) -> Option<Value> {
        let condition = self.plan.func.branch_condition(self.plan.func.terminator(block))?;
        Some(self.condition(condition))
    }

    /// Fails if any lane takes an edge to a block that only does that.
    fn test_failures(&mut self, block: Block) {
        let func = &self.plan.func;
        for edge in func.edges(block).filter(|&edge| only_fails(func, func.target(edge))) {
            let taken = match self.branch_condition(block) {
                Some(condition) if edge.outcome() => condition,
                Some(condition) => self.kernel.unary(UnaryOp::Not, Scalar::Bool, condition),
                None => self.kernel.mask(),
            };
            let failure = self.kernel.begin_failure(taken);
            for inst in func.insts(func.target(edge)).filter(|&inst| func.op(inst) != Op::Trap) {
                self.kernel.locate(func.loc(inst));
                self.instruction(inst);
            }
            self.kernel.end_failure(failure);
        }
    }

    /// Ends the current block.
    fn leave(&mut self, position: usize, block: Block) {
        let Plan { func, order, flow, .. } = self.plan;
        let (mask, mut waiting) = (self.kernel.mask(), flow.steps[position].waiting.clone());
        match (&order.ways(func, block)[..], self.branch_condition(block)) {
            ([taken, other], Some(condition)) if flow.diverges(func, order, block) => {
                let condition = self.kernel.broadcast(Scalar::Bool, condition);
                let holds = self.kernel.restrict(mask, condition);
                let fails = self.kernel.apply(Op::AndNot, mask, condition);
                self.send(taken, holds, &mut waiting);
                self.send(other, fails, &mut waiting);
                self.go_on(&waiting);
            }
            ([taken, other], Some(condition)) => {
                let arms = [self.kernel.block(), self.kernel.block()];
                self.kernel.branch(condition, arms[0], arms[1]);
                for (arm, way) in arms.into_iter().zip([taken, other]) {
                    let mut waiting = waiting.clone();
                    self.kernel.enter(arm);
                    self.send(way, mask, &mut waiting);
                    self.go_on(&waiting);
                }
            }
            ([only], _) => {
                self.send(only, mask, &mut waiting);
                self.go_on(&waiting);
            }
            _ => self.kernel.end_with_trap(),
        }
    }

    /// Has some lanes wait at the end of a way, with its arguments.
    fn send(&mut self, way: &Way, lanes: Value, waiting: &mut Waiting) {
        let Plan { func, order, .. } = self.plan;
        let (inbox, joins_others) = (self.inboxes[way.target].clone(), !waiting.insert(way.target));
        let params = order.params(func, order.steps[way.target]);
        for (position, (&variable, &arg)) in inbox.args.iter().zip(&way.args).enumerate() {
            let ty = params
                .get(position)
                .map_or(func.ty(arg).lanes(self.kernel.lanes()), |&param| self.type_of(param, false));
            let value = self.value(arg);
            let mut value = self.as_type(value, ty);
            if joins_others {
                let others = self.kernel.get(variable);
                value = self.kernel.select(lanes, value, others);
            }
            self.kernel.set(variable, value, Write::Initialize);
        }
        if let Some(variable) = inbox.lanes {
            let others = joins_others.then(|| self.kernel.get(variable));
            let all = others.map_or(lanes, |others| self.kernel.apply(Op::Or, others, lanes));
            self.kernel.set(variable, all, Write::Initialize);
        }
    }

    fn go_on(&mut self, waiting: &Waiting) {
        self.kernel.jump(self.labels[*waiting.first().expect("the lanes that have just left are waiting")]);
    }
}
