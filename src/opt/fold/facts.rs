//! What a branch proves about values in the blocks that only it leads to.

use super::Folder;
use crate::analysis::range::is_condition;
use crate::ir::types::I8;
use crate::ir::{Block, Edge, Op, TypeExt, Value};
use rustc_hash::FxHashMap;

/// For a value, a block, and the constant that it is in all that the block dominates.
#[derive(Default)]
pub(super) struct Facts {
    known: FxHashMap<Value, Vec<(Block, u64)>>,
}

/// A long chain of branches on one value is searched only this far back.
const MOST_RECENT: usize = 4;
/// How far a condition is taken apart.
const MOST_DEPTH: u32 = 4;

impl Folder<'_, '_> {
    /// Records what holds in the current block, whose only way in is `edge`.
    pub(super) fn learn_from(&mut self, edge: Edge) {
        if self.func.op(edge.branch) == Op::Brif {
            self.learn(self.func.arg(edge.branch, 0), edge.index == 0, MOST_DEPTH);
        }
    }

    fn learn(&mut self, condition: Value, holds: bool, depth: u32) {
        if depth == 0 || self.is_constant(condition) || !is_condition(self.func, condition) {
            return;
        }
        self.facts.known.entry(condition).or_default().push((self.block, holds.into()));
        match (self.func.view(condition), holds) {
            ((Op::And, args), true) | ((Op::Or, args), false) => {
                args.into_iter().for_each(|arg| self.learn(arg, holds, depth - 1));
            }
            ((Op::Xor, args), _) if self.constant(args[1]) == Some(1) => self.learn(args[0], !holds, depth - 1),
            ((Op::All, args), true) if self.ty(args[0]).is_mask() => {
                self.facts.known.entry(args[0]).or_default().push((self.block, 1));
            }
            _ => {}
        }
    }

    fn known(&self, value: Value) -> Option<u64> {
        let mut recent = self.facts.known.get(&value)?.iter().rev().take(MOST_RECENT);
        recent.find(|&&(block, _)| self.cfg.dominates(block, self.block)).map(|&(_, bits)| bits)
    }

    /// A simpler value that equals `value` in the current block.
    #[inline]
    pub(super) fn refine(&mut self, value: Value) -> Value {
        let ty = self.ty(value);
        if ty != I8 && !ty.is_mask() || self.facts.known.is_empty() {
            return value;
        }
        match self.known_lanes(value) {
            Some(bits) => self.func.constant(ty, bits),
            None => self.without_true_test(value),
        }
    }

    fn known_lanes(&self, value: Value) -> Option<u64> {
        self.known(value).or_else(|| self.known(self.func.matches::<1>(value, Op::Splat)?[0]))
    }

    /// Inside `if (c)` with a uniform `c`, the mask `m & c` is `m`.
    fn without_true_test(&self, value: Value) -> Value {
        match self.func.view(value) {
            (Op::And, args) if self.known_lanes(args[1]) == Some(1) && self.ty(value).is_mask() => args[0],
            (Op::AndNot, args) if self.known_lanes(args[1]) == Some(0) => args[0],
            _ => value,
        }
    }

    /// Refines the masks on a block's edges, so that a loop's mask can turn out not to change.
    /// Constants are not put there, since they would hide that two edges pass the same value.
    pub(super) fn refine_edges(&mut self, block: Block) {
        for edge in self.func.edges(block) {
            if !self.func.params(self.func.target(edge)).iter().any(|&param| self.ty(param).is_mask()) {
                continue;
            }
            let mut args = self.func.edge_args(edge);
            let mut changed = false;
            for arg in args.iter_mut().filter(|arg| self.ty(**arg).is_mask()) {
                let refined = self.without_true_test(*arg);
                changed |= std::mem::replace(arg, refined) != refined;
            }
            if changed {
                self.func.set_edge(edge, self.func.target(edge), &args);
            }
        }
    }
}
