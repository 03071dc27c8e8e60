//! Gives an arm of a `cif`, or the body of a `cfor`, a second copy for when all lanes are on.
//!
//! The front end marks the start of such code with `coherent`. The code is all that the mark dominates. In the copy
//! behind `all(m)`, folding removes the blends and makes the masked accesses plain.
//!
//! ```text
//! block1:  coherent m                    block1:  brif all(m), block2, block3
//!          masked_store v, p, m    =>    block2:  store v, p
//!                                        block3:  masked_store v, p, m
//! ```
//!
//! This runs after `contract`, so both copies round alike. Code that would gain little is not copied, and neither is code
//! inside other code that is. In the end no mark is left.

use super::copy::Region;
use super::duplicate::Duplication;
use super::{Context, count_insts};
use crate::ir::types::I8;
use crate::ir::{Block, Cfg, Func, Inst, Machine, Node, Op, Value};
use cranelift_entity::EntitySet;

/// In instructions: what a copy must save to pay for its test, and how much larger than that saving it may be.
const LEAST_SAVING: usize = 6;
const MOST_SIZE_PER_SAVING: usize = 24;
/// The size past which a function gains no more copies.
const LARGEST_FUNCTION: usize = 20_000;

/// Marked code that is to be copied. The mark is in the first block.
struct Marked {
    mask: Value,
    blocks: Vec<Block>,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let marks: Vec<Inst> = func.each_inst().filter(|&inst| func.op(inst) == Op::Coherent).collect();
    if marks.is_empty() {
        return false;
    }
    let cfg = cx.cfg(func);
    let chosen = if cx.policy.optimize { choose(func, &cfg, cx.machine) } else { Vec::new() };
    for mark in marks {
        func.remove(mark);
    }
    if chosen.is_empty() {
        return true;
    }
    let mut duplication = Duplication::start(func, &cfg, chosen.iter().map(|marked| &marked.blocks[..]));
    for Marked { mask, mut blocks } in chosen {
        // The first block keeps only its edges in, and gets the test.
        let (test, first_inst) = (blocks[0], func.first_inst(blocks[0]));
        let loc = func.loc(first_inst);
        blocks[0] = func.split_block(first_inst);
        let copy = duplication.paste(func, &Region::new(func, &blocks));
        let mut b = func.at_end(test);
        b.loc = loc;
        let all_on = b.op(Op::All, I8, &[mask]);
        b.brif(all_on, (copy[&blocks[0]], &[]), (blocks[0], &[]));
    }
    duplication.finish(func);
    true
}

fn choose(func: &Func, cfg: &Cfg, machine: &Machine) -> Vec<Marked> {
    let mut function_size = count_insts(func);
    let mut taken = EntitySet::new();
    let mut chosen = Vec::new();
    // In this order, the blocks that one dominates come right after it.
    let order = cfg.dominator_order();
    for (position, &block) in order.iter().enumerate() {
        if function_size > LARGEST_FUNCTION {
            break;
        }
        let Some(mask) = marked_mask(func, cfg, block) else { continue };
        if taken.contains(block) || taken.contains(func.def_block(mask)) {
            continue;
        }
        let mut blocks: Vec<Block> =
            order[position..].iter().copied().take_while(|&later| cfg.dominates(block, later)).collect();
        blocks.sort_by_key(|&block| cfg.position(block));
        let (mut size, mut saving) = (0, 0);
        for inst in blocks.iter().flat_map(|&block| func.insts(block)) {
            size += 1;
            if func.uses(inst).any(|value| value == mask) {
                saving += cost_of_mask(func.op(inst), machine);
            }
        }
        if saving >= LEAST_SAVING && size <= saving * MOST_SIZE_PER_SAVING {
            function_size += size;
            taken.extend(blocks.iter().copied());
            chosen.push(Marked { mask, blocks });
        }
    }
    chosen
}

/// The mask of a hot block's mark, if it is made before the block. If the arm has lost its branch, the mark is in the
/// middle of other code, and the mask is as a rule made there too.
fn marked_mask(func: &Func, cfg: &Cfg, block: Block) -> Option<Value> {
    if func.is_cold(block) || cfg.preds(block).len() != 1 {
        return None;
    }
    for inst in func.insts(block) {
        if let Node::Coherent { mask } = func.node(inst)
            && func.def_block(mask) != block
            && !func.is_constant(mask)
        {
            return Some(mask);
        }
    }
    None
}

/// Roughly how many instructions an operation takes only because its mask may have lanes off.
fn cost_of_mask(op: Op, machine: &Machine) -> usize {
    match op {
        Op::Coherent => 0,
        Op::Gather(..) | Op::Scatter(..) | Op::CompressStore(_) => 4,
        // A loop over the lanes that are on may unroll, and a callee may have a version for a full mask.
        Op::MaskBits | Op::Call(..) => 4,
        _ if machine.mask_registers => 0,
        Op::MaskedStore(_) => 6,
        Op::MaskedLoad(_) => 2,
        _ => 1,
    }
}
