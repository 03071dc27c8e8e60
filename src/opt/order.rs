//! The last pass: lays blocks out with each loop in one piece, and drops the hints that are left.

use super::Context;
use crate::analysis::float_mode;
use crate::ir::{Block, Func, Op};
use smallvec::SmallVec;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if cx.calls.set_float_mode {
        end_blocks_at_mode_changes(func);
        cx.analyses.forget_all();
    }
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    // A loop stands where its header does, and its blocks keep their order inside it.
    let place_of = |&block: &Block| {
        let mut path: SmallVec<[usize; 4]> =
            loops.around(block).map(|this| cfg.position(loops.all[this].header)).collect();
        path.reverse();
        path.push(cfg.position(block));
        path
    };
    let mut order = cfg.order().to_vec();
    order.sort_by_cached_key(place_of);
    if !func.blocks().eq(order.iter().copied()) {
        order.into_iter().for_each(|block| func.move_to_end(block));
    }
    for inst in func.all_insts() {
        if matches!(func.op(inst), Op::Distinct | Op::Foreach | Op::Unroll(_)) {
            func.remove(inst);
        }
    }
    true
}

/// A back end may move an operation down to its use, but not out of its block. So each keeps its float mode.
fn end_blocks_at_mode_changes(func: &mut Func) {
    for inst in func.all_insts().into_iter().rev() {
        if float_mode::may_change(func.op(inst)) {
            let block = func.block_of(inst).expect("the instruction is in a block");
            let next = func.next_inst(inst).expect("a block ends in a terminator");
            let rest = func.split_block(next);
            func.at_end(block).jump(rest, &[]);
        }
    }
}
