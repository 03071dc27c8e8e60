//! Sends an edge past the branches that it decides, through copies of the blocks that end in them.
//!
//! A test of a flag or a mask often follows a join at which one way has just settled it, as in `a && b`:
//!
//! ```text
//! block0:  brif any(a), block1, block2(all_off)            block0:  brif any(a), block1, block4
//! block1:  jump block2(band a, b)                   =>     block1:  brif any(band a, b), block3, block4
//! block2(m):  brif any(m), block3, block4
//! ```
//!
//! Folding does this for a block that holds nothing but its branch. This pass also pays for copies, so it runs once,
//! late, when no other pass needs the shape that the source gave the branches.

use super::Context;
use super::copy::Region;
use super::duplicate::Duplication;
use crate::analysis::outcomes::Outcomes;
use crate::ir::{Block, Cfg, Class, Edge, Func, Op};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The most instructions that are copied for one edge.
const MOST_COPIED: usize = 16;

/// An edge, and the edges that must follow it.
struct Path {
    first: Edge,
    rest: SmallVec<[Edge; 2]>,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let cfg = cx.cfg(func);
    if !cfg.is_reducible() {
        return false;
    }
    let mut paths = Vec::new();
    for &block in cfg.order() {
        if cfg.preds(block).len() > 1 && size_to_copy(func, &cfg, block).is_some() {
            paths.extend(cfg.preds(block).iter().filter_map(|&edge| follow(func, &cfg, edge)));
        }
    }
    if paths.is_empty() {
        return false;
    }
    let mut passed: Vec<Block> = paths.iter().flat_map(|path| &path.rest).map(|&edge| func.source(edge)).collect();
    passed.sort_unstable();
    passed.dedup();
    let mut duplication = Duplication::start(func, &cfg, passed.iter().map(std::slice::from_ref));
    // Each region is taken before any edge changes, since a block on one path may start another.
    let regions: FxHashMap<Block, Region> = passed.iter().map(|&block| (block, Region::new(func, &[block]))).collect();
    for path in paths {
        let mut incoming = path.first;
        let is_cold = func.is_cold(func.source(incoming));
        for onward in path.rest {
            let original = func.source(onward);
            let copy = duplication.paste(func, &regions[&original])[&original];
            func.redirect(incoming, copy);
            if is_cold {
                func.set_cold(copy);
            }
            super::blocks::take_edge(func, Edge::of_outcome(func.terminator(copy), onward.outcome()));
            incoming = Edge::of_jump(func.terminator(copy));
        }
    }
    duplication.finish(func);
    true
}

/// How far an edge decides the branches after it, if it decides any.
fn follow(func: &Func, cfg: &Cfg, first: Edge) -> Option<Path> {
    let mut outcomes = Outcomes::before(func, cfg, first);
    let (mut rest, mut last, mut copied) = (SmallVec::new(), first, 0);
    while let Some(size) = size_to_copy(func, cfg, func.target(last)).filter(|size| copied + size <= MOST_COPIED) {
        outcomes.take(last);
        let branch = func.terminator(func.target(last));
        let Some(holds) = func.branch_condition(branch).and_then(|condition| outcomes.holds(condition)) else { break };
        last = Edge::of_outcome(branch, holds);
        // A loop keeps its one entry and its one latch.
        if is_header(func, cfg, func.target(last)) {
            break;
        }
        rest.push(last);
        copied += size;
    }
    (!rest.is_empty()).then_some(Path { first, rest })
}

/// The instructions of a block that may be copied: one that is short, ends in a branch and heads no loop.
fn size_to_copy(func: &Func, cfg: &Cfg, block: Block) -> Option<usize> {
    if func.op(func.terminator(block)) != Op::Brif || is_header(func, cfg, block) {
        return None;
    }
    let mut size = 0;
    for inst in func.insts(block) {
        size += 1;
        if size > MOST_COPIED || matches!(func.op(inst).class(), Class::Pinned | Class::Barrier) {
            return None;
        }
    }
    Some(size)
}

fn is_header(func: &Func, cfg: &Cfg, block: Block) -> bool {
    cfg.preds(block).iter().any(|&edge| cfg.goes_back(func, edge))
}
