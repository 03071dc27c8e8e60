//! How the values of a loop change from trip to trip: not at all, or by a fixed step.

use super::known_bits::KnownBits;
use super::range::Range;
use crate::ir::types::I32;
use crate::ir::{Block, Cfg, CondCode, CounterFacts, Edge, Func, IntCC, Loop, Loops, Node, Op, Value};

/// How many operations inside the loop a value is followed back through.
const MOST_DEPTH: u32 = 6;
/// Several steps of this size still fit a counter.
const LARGEST_STEP: u64 = 1 << 20;

/// A parameter of a loop's header to which each trip adds the same amount.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Counter {
    /// Its position among the header's parameters.
    pub(crate) position: usize,
    /// It is defined outside the loop.
    pub(crate) step: Value,
    /// The sum of the two, which the way back passes on.
    pub(crate) next: Value,
}

/// The test at the end of a loop: it goes round again if `counter + step`, compared with `bound`, satisfies `cc`.
/// That is an order, and the counter moves towards the bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limit {
    /// A parameter of the header, of 32 or 64 bits, and its position there.
    pub(crate) counter: Value,
    pub(crate) position: usize,
    pub(crate) step: i64,
    pub(crate) cc: IntCC,
    /// It may be computed inside the loop.
    pub(crate) bound: Value,
    may_wrap: bool,
}

impl Limit {
    /// Whether the counter is a signed 32-bit number that is greater on each trip.
    pub(crate) fn only_rises(self) -> bool {
        self.step > 0 && !self.may_wrap && self.cc != self.cc.unsigned()
    }
}

/// A loop with its edges.
pub(crate) struct Counting<'a> {
    pub(crate) loops: &'a Loops,
    pub(crate) this: Loop,
    /// The edges into the header from outside the loop, and from inside.
    pub(crate) entries: Vec<Edge>,
    pub(crate) latches: Vec<Edge>,
}

impl<'a> Counting<'a> {
    pub(crate) fn new(func: &Func, cfg: &Cfg, loops: &'a Loops, this: Loop) -> Self {
        let (entries, latches) = loops.entries_and_latches(func, cfg, this);
        Self { loops, this, entries, latches }
    }

    pub(crate) fn is_outside(&self, func: &Func, value: Value) -> bool {
        !self.loops.defines(func, self.this, value)
    }

    /// Whether a value is defined outside the loop, or is computed inside it from such values alone.
    pub(crate) fn is_invariant(&self, func: &Func, value: Value) -> bool {
        self.is_invariant_within(func, value, MOST_DEPTH)
    }

    fn is_invariant_within(&self, func: &Func, value: Value, depth: u32) -> bool {
        if self.is_outside(func, value) {
            return true;
        }
        let (op, args) = func.view(value);
        depth > 0 && op.is_pure() && args.iter().all(|&arg| self.is_invariant_within(func, arg, depth - 1))
    }

    pub(crate) fn counter(&self, func: &Func, value: Value) -> Option<Counter> {
        let (block, position) = func.as_param(value)?;
        let [latch] = self.latches[..] else { return None };
        if block != self.loops.all[self.this].header {
            return None;
        }
        let next = func.edge_arg(latch, position);
        let (op, args) = func.view(next);
        match (op.wrapping(), &args[..]) {
            (Op::Add, &[old, step]) if old == value && self.is_outside(func, step) => {
                Some(Counter { position, step, next })
            }
            _ => None,
        }
    }

    /// The test that ends each trip, if the loop has one latch, and that compares a counter.
    pub(crate) fn limit(&self, func: &Func) -> Option<Limit> {
        use IntCC::*;
        let [latch] = self.latches[..] else { return None };
        let Node::Icmp { cc, a, b } = func.node_of(func.branch_condition(latch.branch)?) else { return None };
        let cc = if latch.outcome() { cc } else { cc.complement() };
        let mut counters =
            func.params(func.target(latch)).iter().filter_map(|&param| Some((param, self.counter(func, param)?)));
        let (counter, Counter { position, step, next }) =
            counters.find(|(_, counter)| [a, b].contains(&counter.next))?;
        let (cc, bound) = if next == a { (cc, b) } else { (cc.swap_args(), a) };
        let (step, ty) = (func.signed_constant_of(step)?, func.ty(counter));
        let nears_bound = match cc {
            SignedLessThan | SignedLessThanOrEqual | UnsignedLessThan | UnsignedLessThanOrEqual => step > 0,
            Equal | NotEqual => false,
            _ => step < 0,
        };
        let may_wrap = func.op_of(next) != Op::AddNsw || ty != I32;
        let is_usable = nears_bound && step.unsigned_abs() <= LARGEST_STEP && !ty.is_vector() && ty.bits() >= 32;
        is_usable.then_some(Limit { counter, position, step, cc, bound, may_wrap })
    }

    /// What holds of a scalar counter with a constant step on every trip.
    pub(crate) fn facts(&self, func: &Func, param: Value) -> Option<CounterFacts> {
        let Counter { position, step, next } = self.counter(func, param).filter(|_| !func.ty(param).is_vector())?;
        let step = func.signed_constant_of(step)?;
        let mut facts = CounterFacts {
            trailing_zeros: step.trailing_zeros().min(8) as u8,
            is_natural: step > 0 && func.op_of(next) == Op::AddNsw,
        };
        for &entry in &self.entries {
            let first = func.edge_arg(entry, position);
            facts.trailing_zeros = facts.trailing_zeros.min(KnownBits::of(func, first).trailing_zeros() as u8);
            facts.is_natural &= Range::of(func, first).is_natural();
        }
        (facts.is_natural || facts.trailing_zeros > 0).then_some(facts)
    }

    /// Whether a value is invariant, and computing it early cannot trap.
    pub(crate) fn can_be_computed_before(&self, func: &Func, value: Value) -> bool {
        self.is_invariant(func, value) && !self.may_trap(func, value)
    }

    fn may_trap(&self, func: &Func, invariant: Value) -> bool {
        let Some(inst) = func.def(invariant).filter(|_| !self.is_outside(func, invariant)) else { return false };
        func.may_trap(inst) || func.args(inst).iter().any(|&arg| self.may_trap(func, arg))
    }

    /// Whether a value changes by the same amount on each trip, for as long as its 32-bit parts do not wrap.
    pub(crate) fn moves_steadily(&self, func: &Func, value: Value) -> bool {
        self.moves_within(func, value, MOST_DEPTH)
    }

    fn moves_within(&self, func: &Func, value: Value, depth: u32) -> bool {
        let moves = |operand: Value| depth > 0 && self.moves_within(func, operand, depth - 1);
        let is_fixed = |operand: Value| self.is_outside(func, operand);
        match func.node_of(value) {
            _ if is_fixed(value) => false,
            Node::Param {} => self.counter(func, value).is_some(),
            Node::Add { a, b } | Node::Mul { a, b } => is_fixed(a) && moves(b) || is_fixed(b) && moves(a),
            Node::Sub { a, b } | Node::Shl { value: a, count: b } => is_fixed(b) && moves(a),
            Node::ExtS { value } => func.ty(value) == I32 && moves(value),
            _ => false,
        }
    }

    /// Whether every trip that goes round again has run a block.
    pub(crate) fn runs_every_trip(&self, func: &Func, cfg: &Cfg, block: Block) -> bool {
        self.latches.iter().all(|&latch| cfg.dominates(block, func.source(latch)))
    }
}
