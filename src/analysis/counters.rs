//! How the values of a loop change from trip to trip: not at all, or by a fixed step.

use crate::ir::types::I32;
use crate::ir::{Block, Cfg, Edge, Func, Loop, Loops, Node, Op, Value};

/// How many operations inside the loop a value is followed back through.
const MOST_DEPTH: u32 = 6;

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
        let next = func.edge_args(latch)[position];
        let (op, args) = func.view(next);
        match (op.wrapping(), &args[..]) {
            (Op::Add, &[old, step]) if old == value && self.is_outside(func, step) => {
                Some(Counter { position, step, next })
            }
            _ => None,
        }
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
