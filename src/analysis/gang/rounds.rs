//! The shape of a loop whose rounds can be counted before it starts, and how its scalars move from round to round.
//!
//! ```text
//! header(i):  brif (i < bound), body, exit
//! body:       ...;  jump header(i + step)
//! ```

use crate::analysis::counters::Counting;
use crate::analysis::range::Range;
use crate::ir::{Block, Cfg, Edge, Func, Inst, IntCC, Node, Op, SourceLoc, TypeExt, Value};

/// How many operations inside the loop a value is followed back through.
const MOST_DEPTH: u32 = 8;
/// Many steps of this size still fit a counter.
const LARGEST_STEP: i64 = 1 << 16;

pub(crate) struct Rounds<'a> {
    pub(crate) counting: Counting<'a>,
    pub(crate) header: Block,
    /// The edge from the header to the body, and the way back.
    pub(crate) into_body: Edge,
    pub(crate) latch: Edge,
    pub(crate) counter: Value,
    /// The counter's position among the header's parameters.
    pub(crate) position: usize,
    /// Its first value, if the loop has one way in.
    start: Option<Value>,
    pub(crate) step: i64,
    /// The loop goes on while the counter is less than the bound, in this order.
    pub(crate) less: IntCC,
    pub(crate) bound: Value,
}

/// What a scalar gains from one round to the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    /// It holds modulo the scalar's size.
    pub(crate) amount: i64,
    /// Whether it also holds of the scalar as a signed number.
    pub(crate) is_exact: bool,
}

impl<'a> Rounds<'a> {
    pub(crate) fn new(func: &Func, counting: Counting<'a>) -> Option<Self> {
        let header = counting.loops.all[counting.this].header;
        let (&[latch], branch) = (&counting.latches[..], func.terminator(header)) else { return None };
        let Node::Icmp { cc: less, a: counter, b: bound } = func.node_of(func.branch_condition(branch)?) else {
            return None;
        };
        let steps = counting.counter(func, counter)?;
        let step = func.signed_constant_of(steps.step)?;
        let [into_body, exit] = [true, false].map(|holds| Edge::of_outcome(branch, holds));
        let is_inside = |edge: Edge| counting.loops.contains(counting.this, func.target(edge));
        let is_counted = matches!(less, IntCC::SignedLessThan | IntCC::UnsignedLessThan)
            && (1..=LARGEST_STEP).contains(&step)
            && func.ty(counter).bits() >= 32
            && counting.can_be_computed_before(func, bound);
        let has_shape = is_inside(into_body) && !is_inside(exit) && func.op(latch.branch) == Op::Jump;
        let position = steps.position;
        let start = if let [entry] = counting.entries[..] { Some(func.edge_arg(entry, position)) } else { None };
        (is_counted && has_shape).then_some(Self {
            counting,
            header,
            into_body,
            latch,
            counter,
            position,
            start,
            step,
            less,
            bound,
        })
    }

    /// In reverse postorder.
    pub(crate) fn blocks(&self) -> &'a [Block] {
        &self.counting.loops.all[self.counting.this].blocks
    }

    pub(crate) fn insts<'f>(&self, func: &'f Func) -> impl Iterator<Item = Inst> + use<'a, 'f> {
        self.blocks().iter().flat_map(|&block| func.insts(block))
    }

    /// How many rounds there are, if the counter starts and ends at constants.
    pub(crate) fn constant_count(&self, func: &Func) -> Option<u64> {
        let (ty, start) = (func.ty(self.counter), func.constant_of(self.start?)?);
        let end = func.constant_of(self.bound)?;
        let has_rounds =
            if self.less == IntCC::SignedLessThan { ty.signed(start) < ty.signed(end) } else { start < end };
        let length = if has_rounds { end.wrapping_sub(start) & ty.lane_ones() } else { 0 };
        Some(length.div_ceil(self.step as u64))
    }

    /// The mark that makes this loop a `foreach`.
    pub(crate) fn mark(&self, func: &Func) -> Option<Inst> {
        let is_own = |&inst: &Inst| matches!(func.node(inst), Node::Foreach { counter, .. } if counter == self.counter);
        func.insts(self.header).find(is_own)
    }

    /// Where the loop's lanes may see one another, unless it is a `foreach` that promises that they do not.
    pub(super) fn observer(&self, func: &Func) -> Option<SourceLoc> {
        let Some(mark) = self.mark(func) else { return Some(SourceLoc::default()) };
        let [_, observer] = func.operands(mark);
        match func.constant_of(observer) {
            Some(0) => None,
            bits => Some(bits.map_or(SourceLoc::default(), |bits| SourceLoc::new(bits as u32))),
        }
    }

    /// Whether a branch other than the loop's own test can leave it.
    pub(super) fn leaves_early(&self, func: &Func, branch: Inst) -> bool {
        let block = func.block_of(branch).expect("a branch ends a block");
        block != self.header && self.counting.loops.is_left_from(func, self.counting.this, block)
    }

    /// Whether an instruction runs at most once in a round.
    pub(crate) fn is_outside_inner_loops(&self, func: &Func, inst: Inst) -> bool {
        func.block_of(inst).is_some_and(|block| self.counting.loops.innermost(block) == Some(self.counting.this))
    }

    /// Whether an instruction runs exactly once in each round.
    pub(crate) fn runs_once(&self, func: &Func, cfg: &Cfg, inst: Inst) -> bool {
        self.is_outside_inner_loops(func, inst)
            && func.block_of(inst).is_some_and(|block| self.counting.runs_every_trip(func, cfg, block))
    }

    /// The step of a scalar integer that can be computed before the loop, from the counter's first value.
    ///
    /// A load from a fixed address counts as fixed if every round makes it. That holds only once [`super::memory`] has
    /// shown that no round writes there.
    pub(crate) fn step_of(&self, func: &Func, cfg: &Cfg, value: Value) -> Option<Step> {
        self.step_within(func, cfg, value, MOST_DEPTH)
    }

    fn step_within(&self, func: &Func, cfg: &Cfg, value: Value, depth: u32) -> Option<Step> {
        const FIXED: Step = Step { amount: 0, is_exact: true };
        if value == self.counter {
            return Some(Step { amount: self.step, is_exact: self.less == IntCC::SignedLessThan });
        }
        if self.counting.is_outside(func, value) {
            return Some(FIXED);
        }
        let inst = func.def(value).filter(|&inst| depth > 0 && !func.may_trap(inst))?;
        let (op, args) = func.view(value);
        let mut steps = smallvec::SmallVec::<[Step; 3]>::new();
        for &arg in &args {
            steps.push(self.step_within(func, cfg, arg, depth - 1)?);
        }
        if steps.iter().all(|step| step.amount == 0 && step.is_exact) {
            let is_fixed_load = matches!(op, Op::Load(_)) && self.runs_once(func, cfg, inst);
            return (op.is_pure() || is_fixed_load).then_some(FIXED);
        }
        let ty = func.ty(value);
        let constant = |position: usize| func.signed_constant_of(args[position]);
        let count = || constant(1).filter(|count| (0..32).contains(count));
        let keeps_sign = || op == Op::ShrS || Range::of(func, args[0]).is_natural();
        let mut is_exact = steps.iter().all(|step| step.is_exact);
        let amount = match (op.wrapping(), &steps[..]) {
            _ if ty.is_vector() || ty.bits() < 32 => return None,
            (Op::Add, [a, b]) => a.amount.checked_add(b.amount)?,
            (Op::Sub, [a, b]) => a.amount.checked_sub(b.amount)?,
            (Op::Mul, [a, _]) => a.amount.checked_mul(constant(1)?)?,
            (Op::Shl, [a, _]) => a.amount.checked_mul(1 << count()?)?,
            (Op::ExtS, [a]) if is_exact => return Some(*a),
            (Op::ShrS | Op::ShrU, [a, _]) if is_exact && keeps_sign() && a.amount % (1 << count()?) == 0 => {
                return Some(Step { amount: a.amount >> count()?, is_exact });
            }
            _ => return None,
        };
        is_exact &= op != op.wrapping();
        (amount.unsigned_abs() < 1 << 24).then_some(Step { amount, is_exact })
    }
}
