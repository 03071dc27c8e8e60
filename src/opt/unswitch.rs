//! Moves a test that a short loop does not change to before the loop, which gets a copy for each outcome.
//!
//! ```text
//! loop:  brif c, block1, block2     =>     brif c, loop1, loop2
//!                                          loop1:  jump block1          loop2:  jump block2
//! ```

use super::Context;
use super::blocks::{preheader, take_edge};
use super::copy::Region;
use super::duplicate::Duplication;
use crate::analysis::counters::Counting;
use crate::ir::{Block, Class, Edge, Func, Loop, LoopData, Loops, Value, Values};

/// In instructions. In a longer loop, a branch that always goes one way costs too little to matter.
const LARGEST_LOOP: usize = 48;
/// How many instructions the copies may add to a function.
const BUDGET: usize = 400;
/// Each round takes one test out of each loop.
const MOST_ROUNDS: usize = 4;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let mut budget = if cx.policy.unroll { BUDGET } else { 0 };
    for round in 0..MOST_ROUNDS {
        if !unswitch_once(func, cx, &mut budget) {
            return round > 0;
        }
        cx.analyses.forget_all();
    }
    true
}

fn unswitch_once(func: &mut Func, cx: &mut Context, budget: &mut usize) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut chosen: Vec<(Loop, Value)> = Vec::new();
    for (this, data) in &loops.all {
        if !loops.is_innermost(this) || func.is_cold(data.header) || data.blocks.len() == 1 {
            continue;
        }
        let size = loops.size(func, this);
        if !data.blocks.iter().any(|&block| super::is_kept_single(func, block))
            && size <= LARGEST_LOOP.min(*budget)
            && let Some(condition) = fixed_condition(func, &Counting::new(func, &cfg, &loops, this))
        {
            *budget -= size;
            chosen.push((this, condition));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let preheaders: Vec<Block> = chosen.iter().map(|&(this, _)| preheader(func, &cfg, &loops, this)).collect();
    // The tests are built first, so that the duplication sees their uses of values from other loops.
    let mut switches = Vec::new();
    for (&(this, condition), block) in chosen.iter().zip(preheaders) {
        let entry = Edge::of_jump(func.terminator(block));
        let (header, args) = (func.target(entry), func.edge_args(entry));
        let test = copy_out(func, &loops, this, condition, entry);
        let switch = func.before(entry.branch).brif(test, (header, &args), (header, &args));
        func.remove(entry.branch);
        switches.push((&loops.all[this], switch, deciding_blocks(func, &loops.all[this], condition)));
    }
    let cfg = cx.renew_cfg(func);
    let mut duplication = Duplication::start(func, &cfg, switches.iter().map(|(data, ..)| &data.blocks[..]));
    for (data, switch, deciding) in switches {
        let if_false = duplication.paste(func, &Region::new(func, &data.blocks));
        func.redirect(Edge::of_outcome(switch, false), if_false[&data.header]);
        for block in deciding {
            take_edge(func, Edge::of_outcome(func.terminator(block), true));
            take_edge(func, Edge::of_outcome(func.terminator(if_false[&block]), false));
        }
    }
    duplication.finish(func);
    true
}

/// The first condition that the loop branches on and does not change. A loop with a call has little to gain.
fn fixed_condition(func: &Func, counting: &Counting) -> Option<Value> {
    let blocks = &counting.loops.all[counting.this].blocks;
    if blocks.iter().flat_map(|&block| func.insts(block)).any(|inst| func.op(inst).class() == Class::Barrier) {
        return None;
    }
    let hot_blocks = blocks.iter().filter(|&&block| !func.is_cold(block));
    let mut conditions = hot_blocks.filter_map(|&block| func.branch_condition(func.terminator(block)));
    conditions.find(|&condition| counting.can_be_computed_before(func, condition))
}

fn deciding_blocks(func: &Func, data: &LoopData, condition: Value) -> Vec<Block> {
    let tests_it = |block: &Block| func.branch_condition(func.terminator(*block)) == Some(condition);
    data.blocks.iter().copied().filter(tests_it).collect()
}

/// Computes a value that the loop does not change, before the edge into it.
fn copy_out(func: &mut Func, loops: &Loops, this: Loop, value: Value, entry: Edge) -> Value {
    if !loops.defines(func, this, value) {
        return value;
    }
    let ((op, args), ty) = (func.view(value), func.ty(value));
    let args: Values = args.into_iter().map(|arg| copy_out(func, loops, this, arg, entry)).collect();
    func.before(entry.branch).op(op, ty, &args)
}
