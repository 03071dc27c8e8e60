//! Which way branches go on one path through a function, judged by the branches and the constants on that path.
//!
//! A path may not enter a loop's header, so it meets each value's definition at most once.

use super::range::is_condition;
use crate::ir::types::I8;
use crate::ir::{Cfg, Edge, Func, Node, Op, TypeExt, Value, semantics};
use smallvec::SmallVec;

/// How many blocks before a path are searched for branches.
const MOST_BLOCKS: usize = 3;
/// How far a condition is taken apart.
const MOST_DEPTH: u32 = 5;

pub(crate) struct Outcomes<'a> {
    func: &'a Func,
    /// The conditions and the masks that are the same in every lane on this path, as 0 or 1, and other constants.
    known: SmallVec<[(Value, u64); 8]>,
}

impl<'a> Outcomes<'a> {
    /// What holds just before an edge is taken.
    pub(crate) fn before(func: &'a Func, cfg: &Cfg, edge: Edge) -> Self {
        let mut outcomes = Self { func, known: SmallVec::new() };
        let mut block = func.source(edge);
        for _ in 0..MOST_BLOCKS {
            let &[only] = cfg.preds(block) else { break };
            outcomes.learn_from(only);
            block = func.source(only);
        }
        outcomes
    }

    /// Goes on along an edge.
    pub(crate) fn take(&mut self, edge: Edge) {
        self.learn_from(edge);
        for (arg, param) in self.func.passed_along(edge) {
            if let Some(bits) = self.bits(arg, MOST_DEPTH) {
                self.known.push((param, bits));
            }
        }
    }

    /// Whether a condition holds at the end of the path, if that is known.
    pub(crate) fn holds(&self, condition: Value) -> Option<bool> {
        self.bits(condition, MOST_DEPTH).map(|bits| bits != 0)
    }

    fn learn_from(&mut self, edge: Edge) {
        if let Some(condition) = self.func.branch_condition(edge.branch) {
            self.learn(condition, edge.outcome());
        }
    }

    fn learn(&mut self, condition: Value, holds: bool) {
        if holds && !is_condition(self.func, condition) {
            return;
        }
        self.known.push((condition, holds.into()));
        match (self.func.node_of(condition), holds) {
            (Node::Any { mask }, false) | (Node::All { mask }, true) if self.func.ty(mask).is_mask() => {
                self.known.push((mask, holds.into()));
            }
            (Node::Xor { a, b }, _) if self.func.constant_of(b) == Some(1) && is_condition(self.func, a) => {
                self.known.push((a, (!holds).into()));
            }
            _ => {}
        }
    }

    /// The bits of a scalar integer, or of every lane of a mask.
    fn bits(&self, value: Value, depth: u32) -> Option<u64> {
        let (func, ty) = (self.func, self.func.ty(value));
        if !ty.is_mask() && !ty.is_int() {
            return None;
        }
        let recalled = self.known.iter().find(|&&(known, _)| known == value).map(|&(_, bits)| bits);
        if let Some(bits) = recalled.or(func.constant_of(value)) {
            return Some(bits);
        }
        let operand = |operand: Value| self.bits(operand, depth.checked_sub(1)?);
        match func.node_of(value) {
            Node::Any { mask } | Node::All { mask } => operand(mask),
            Node::Not { value } if ty.is_mask() => Some(operand(value)? ^ 1),
            Node::And { a, b } => match (operand(a), operand(b)) {
                (Some(0), _) | (_, Some(0)) => Some(0),
                (a, b) => Some(a? & b?),
            },
            Node::AndNot { a, b } if ty.is_mask() => match (operand(a), operand(b)) {
                (Some(0), _) | (_, Some(1)) => Some(0),
                (a, b) => Some(a? & !b?),
            },
            Node::Or { a, b } => match (operand(a), operand(b)) {
                (Some(1), _) | (_, Some(1)) if ty.is_mask() => Some(1),
                (a, b) => Some(a? | b?),
            },
            Node::Xor { a, b } => Some(operand(a)? ^ operand(b)?),
            Node::Icmp { cc, a, b } if ty == I8 => {
                semantics::lane(Op::Icmp(cc), I8, func.ty(a), &[operand(a)?, operand(b)?])
            }
            _ => None,
        }
    }
}
