//! Gives a `foreach` two copies of its loop: one for the whole gangs, in which all lanes are on, and one for the tail.
//!
//! The front end builds one loop, whose `whole_gang` says which kind of round this is. In each copy that is a
//! constant, so folding removes the masks from the first, and as a rule the way back from the second.
//!
//! ```text
//! block1(i):  w = whole_gang(i < whole_end)           block1(i):  brif (i < whole_end), block2, block3(i)
//!             body(w);  brif w, block1(i + 8), exit   block2:     body(1);  jump block1(i + 8)
//!                                                 =>  block3(j):  body(0);  jump exit
//! ```
//!
//! A loop that is left whole is still right. It only runs every round under a mask.

use super::copy::Region;
use super::duplicate::Duplication;
use super::{Context, count_insts};
use crate::ir::types::I8;
use crate::ir::{Block, Func, Inst, LoopData, Node, Op, Values};
use cranelift_entity::EntitySet;

/// In instructions, the size past which a function gains no more tails.
const LARGEST_FUNCTION: usize = 100_000;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if !func.each_inst().any(|inst| func.op(inst) == Op::WholeGang) {
        return false;
    }
    // Each round takes the outermost loops that are left.
    while peel_outermost(func, cx) {}
    for inst in func.all_insts() {
        if let Node::WholeGang { condition, .. } = func.node(inst) {
            func.replace(inst, &[condition]);
        }
    }
    true
}

/// Says whether there may be loops inside those that it peeled.
fn peel_outermost(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut function_size = count_insts(func);
    let mut taken: EntitySet<Block> = EntitySet::new();
    let mut chosen = Vec::new();
    let mut has_nested = false;
    for (this, data) in loops.all.iter().rev() {
        let Some(marker) = find_marker(func, data.header) else { continue };
        let size = loops.size(func, this);
        if taken.contains(data.header) {
            has_nested = true;
        } else if !func.is_cold(data.header) && function_size + size <= LARGEST_FUNCTION {
            function_size += size;
            data.blocks.iter().for_each(|&block| _ = taken.insert(block));
            chosen.push((data, marker));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut duplication = Duplication::start(func, &cfg, chosen.iter().map(|(data, _)| &data.blocks[..]));
    for (data, marker) in chosen {
        peel(func, &mut duplication, data, marker);
    }
    duplication.finish(func);
    cx.analyses.forget_all();
    has_nested
}

/// The `whole_gang` of a header, if it is not a constant. The tail repeats what stands before it, so that
/// must have no effect.
fn find_marker(func: &Func, header: Block) -> Option<Inst> {
    let is_repeatable = |op: Op| op.is_pure() || matches!(op, Op::Unroll(_) | Op::Foreach);
    let marker = func.insts(header).find(|&inst| !is_repeatable(func.op(inst)))?;
    matches!(func.node(marker), Node::WholeGang { condition, .. } if !func.is_constant(condition)).then_some(marker)
}

fn peel(func: &mut Func, duplication: &mut Duplication, data: &LoopData, marker: Inst) {
    let [is_whole, tail_is_rare] = func.operands(marker);
    let tail_runs_once = data.blocks.iter().all(|&block| {
        let goes_back = func.edges(block).any(|edge| func.target(edge) == data.header);
        !goes_back || func.branch_condition(func.terminator(block)) == Some(func.result(marker))
    });

    let tail = duplication.paste(func, &Region::new(func, &data.blocks));
    let tail_header = tail[&data.header];
    for inst in func.insts(tail_header).collect::<Vec<_>>() {
        match func.op(inst) {
            Op::Unroll(_) | Op::Foreach => func.remove(inst),
            Op::WholeGang => {
                let never = func.constant(I8, 0);
                func.replace(inst, &[never]);
                break;
            }
            _ => {}
        }
    }
    if func.constant_of(tail_is_rare) == Some(1) {
        // The test for whether there is a tail at all runs every time.
        let rare_blocks = &data.blocks[usize::from(tail_runs_once)..];
        rare_blocks.iter().for_each(|block| func.set_cold(tail[block]));
    }

    let (params, loc) = (Values::from_slice(func.params(data.header)), func.loc(marker));
    let whole_gang = func.split_block(marker);
    let mut b = func.at_end(data.header);
    b.loc = loc;
    b.brif(is_whole, (whole_gang, &[]), (tail_header, &params));
    let always = func.constant(I8, 1);
    func.replace(marker, &[always]);
}
