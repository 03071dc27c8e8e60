//! What a branch proves about values in the blocks that only it leads to.
//!
//! Past `brif any(m)`, another `any(m)` is true. Past `brif all(m)`, `m` is all on.

use super::folder::Folder;
use crate::analysis::range::is_condition;
use crate::ir::types::I8;
use crate::ir::{Block, Edge, Node, Op, TypeExt, Value};
use cranelift_entity::SecondaryMap;

/// A long chain of branches on one value is searched only this far back.
const MOST_RECENT: usize = 4;
/// How far a condition is taken apart.
const MOST_DEPTH: u32 = 4;

/// That a condition or a mask holds, or does not, in all that a block dominates.
#[derive(Clone, Copy)]
struct Fact {
    block: Block,
    holds: bool,
    /// The position of the fact before it about the same value.
    earlier: Option<u32>,
}

#[derive(Default)]
pub(super) struct Facts {
    all: Vec<Fact>,
    /// The position of the latest fact about each value.
    latest: SecondaryMap<Value, Option<u32>>,
}

impl Folder<'_, '_> {
    /// Records what holds in the current block, whose only way in is `edge`.
    pub(super) fn learn_from(&mut self, edge: Edge) {
        if let Some(condition) = self.func.branch_condition(edge.branch) {
            self.learn(condition, edge.outcome(), MOST_DEPTH);
        }
    }

    fn learn(&mut self, condition: Value, holds: bool, depth: u32) {
        if depth == 0 || self.func.is_constant(condition) || !is_condition(self.func, condition) {
            return;
        }
        self.record(condition, holds);
        match (self.func.node_of(condition), holds) {
            (Node::And { a, b }, true) | (Node::Or { a, b }, false) => {
                self.learn(a, holds, depth - 1);
                self.learn(b, holds, depth - 1);
            }
            (Node::Xor { a, b }, _) if self.func.constant_of(b) == Some(1) => self.learn(a, !holds, depth - 1),
            (Node::All { mask }, true) if self.func.ty(mask).is_mask() => self.record(mask, true),
            _ => {}
        }
    }

    fn record(&mut self, value: Value, holds: bool) {
        if self.facts.all.is_empty() {
            self.facts.latest = self.func.dense_map();
        }
        let earlier = self.facts.latest[value].replace(self.facts.all.len() as u32);
        self.facts.all.push(Fact { block: self.block, holds, earlier });
    }

    #[inline]
    fn recall(&self, value: Value) -> Option<bool> {
        let mut next = self.facts.latest[value];
        for _ in 0..MOST_RECENT {
            let fact = self.facts.all[next? as usize];
            if self.cfg.dominates(fact.block, self.block) {
                return Some(fact.holds);
            }
            next = fact.earlier;
        }
        None
    }

    /// Whether a condition, or every lane of a mask, is known to hold or known not to.
    fn known(&self, value: Value) -> Option<bool> {
        match (self.recall(value), self.func.matches(value, Op::Splat)) {
            (None, Some([scalar])) => self.recall(scalar),
            (known, _) => known,
        }
    }

    /// A simpler value that equals `value` in the current block.
    #[inline(always)]
    pub(super) fn refine(&mut self, value: Value) -> Value {
        if self.may_be_refined(value) { self.refine_condition(value) } else { value }
    }

    #[inline(always)]
    pub(super) fn may_be_refined(&self, value: Value) -> bool {
        let ty = self.func.ty(value);
        !self.facts.all.is_empty() && (ty == I8 || ty.is_mask())
    }

    fn refine_condition(&mut self, value: Value) -> Value {
        match self.known(value) {
            Some(holds) => self.func.constant(self.func.ty(value), holds.into()),
            None => self.without_settled_test(value),
        }
    }

    /// Inside `if (c)` with a uniform `c`, the mask `m & c` is `m`. Inside its `else`, so is `m & !c`.
    fn without_settled_test(&self, value: Value) -> Value {
        if !matches!(self.func.op_of(value), Op::And | Op::AndNot) {
            return value;
        }
        match self.func.node_of(value) {
            Node::And { a, b } if self.func.ty(value).is_mask() && self.known(b) == Some(true) => a,
            Node::AndNot { a, b } if self.known(b) == Some(false) => a,
            _ => value,
        }
    }

    /// Refines the masks on a block's edges, so that a loop's mask can turn out not to change.
    /// Constants are not put there, since they would hide that two edges pass the same value.
    pub(super) fn refine_edges(&mut self, block: Block) {
        if self.facts.all.is_empty() {
            return;
        }
        for edge in self.func.edges(block) {
            let target = self.func.target(edge);
            for position in 0..self.func.params(target).len() {
                if self.func.ty(self.func.params(target)[position]).is_mask() {
                    let refined = self.without_settled_test(self.func.edge_arg(edge, position));
                    self.func.set_edge_arg(edge, position, refined);
                }
            }
        }
    }
}
