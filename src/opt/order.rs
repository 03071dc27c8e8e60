//! The last pass: lays blocks out with each loop in one piece, and drops the hints that are left.

use super::Context;
use crate::ir::{Block, Cfg, Func, Loops, Op};

pub(crate) fn run(func: &mut Func, _: &mut Context) -> bool {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    // A loop stands where its header does, and its blocks keep their order inside it.
    let key = |&block: &Block| {
        let mut path: smallvec::SmallVec<[usize; 4]> =
            loops.around(block).map(|this| cfg.position(loops.all[this].header)).collect();
        path.reverse();
        path.push(cfg.position(block));
        path
    };
    let mut order = cfg.order().to_vec();
    order.sort_by_cached_key(key);
    let is_in_order = func.blocks().eq(order.iter().copied());
    for block in order {
        let mut insts: Vec<_> = func.insts(block).collect();
        if !is_in_order {
            let layout = &mut func.clif.layout;
            insts.iter().for_each(|&inst| layout.remove_inst(inst));
            layout.remove_block(block);
            layout.append_block(block);
            insts.iter().for_each(|&inst| layout.append_inst(inst, block));
        }
        insts.retain(|&inst| matches!(func.op(inst), Op::Distinct | Op::Unroll(_)));
        insts.into_iter().for_each(|hint| func.remove(hint));
    }
    func.clif.dfg.resolve_all_aliases();
    true
}
