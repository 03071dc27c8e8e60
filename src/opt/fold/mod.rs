//! Folds constants, applies the algebraic rules, numbers values, and deletes what that leaves dead.
//!
//! ```text
//! v2 = iadd (iadd v0, 1), 2;  v3 = select all_on, v2, v0     =>     v3 = iadd v0, 3
//! ```
//!
//! | File | Job |
//! | --- | --- |
//! | This one | Alternates walks with cleaning up the control flow that they have decided |
//! | `walk` | Visits each block that can run, and decides branches as it goes |
//! | `folder` | Simplifies one instruction, and gives equal expressions one value |
//! | `numbering` | Finds an earlier instruction for an expression |
//! | `constants` | Evaluates operations on constants, and makes those on splats scalar |
//! | `facts` | Remembers what a branch proves |
//! | `rules` | Runs the rewrites in `rules/*.isle`, and says how to add one |
//! | `terms`, `interval`, `shuffle` | The conditions and the arithmetic that rules can ask for |

mod constants;
mod facts;
mod folder;
mod interval;
mod numbering;
mod rules;
mod shuffle;
mod terms;
#[cfg(test)]
mod tests;
mod walk;

use super::{Context, blocks, dead};
use crate::ir::{Block, Cfg, Func};

/// A walk that changes control flow can enable another. Later ones find little.
const MOST_WALKS: usize = 4;
/// Removing one block's parameter can leave another's with a single value.
const MOST_PARAMETER_ROUNDS: usize = 8;

/// It keeps the analyses of control flow up to date itself.
pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    // Each stage has rules of its own.
    if std::mem::replace(&mut cx.folded_stage, cx.stage) != cx.stage {
        func.forget_folding();
    }
    let mut cfg = cx.cfg(func);
    blocks::remove_unreachable(func, &cfg);
    for _ in 0..MOST_WALKS {
        remove_constant_params(func, &cfg);
        if walk::run(func, &cfg, cx) {
            cfg = cx.renew_cfg(func);
            blocks::remove_unreachable(func, &cfg);
        }
        // The walk has done all that follows from its decisions, except in loops.
        let mut needs_another = remove_constant_params(func, &cfg);
        dead::run(func, &cfg);
        if blocks::thread(func, &cfg) {
            cfg = cx.renew_cfg(func);
            blocks::remove_unreachable(func, &cfg);
            needs_another |= cfg.order().iter().any(|&block| branches_to_one_place(func, block));
        }
        if blocks::join(func, &cfg) {
            cx.analyses.forget_all();
        }
        if !needs_another {
            break;
        }
        cfg = cx.cfg(func);
    }
    if func.is_sparse() {
        func.compact();
        cx.analyses.forget_all();
    }
    true
}

/// Says whether it removed any.
fn remove_constant_params(func: &mut Func, cfg: &Cfg) -> bool {
    let mut removed_any = false;
    for _ in 0..MOST_PARAMETER_ROUNDS {
        let mut removed = false;
        for &block in cfg.order().iter().rev() {
            removed |= blocks::remove_constant_params(func, cfg, block, cfg.preds(block));
        }
        if !removed {
            break;
        }
        removed_any = true;
    }
    removed_any
}

/// Whether a block ends in a two-way branch whose edges are alike.
fn branches_to_one_place(func: &Func, block: Block) -> bool {
    let mut edges = func.edges(block);
    let (Some(first), Some(second)) = (edges.next(), edges.next()) else { return false };
    func.target(first) == func.target(second) && func.passed_along(first).eq(func.passed_along(second))
}
