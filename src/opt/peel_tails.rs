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

use super::copy::{Escapes, Region};
use super::{Context, count_insts};
use crate::ir::types::I8;
use crate::ir::{Block, Cfg, Func, Inst, LoopData, Loops, Op, Values};
use cranelift_entity::SecondaryMap;

/// In instructions, the size past which a function gains no more tails.
const LARGEST_FUNCTION: usize = 100_000;

pub(crate) fn run(func: &mut Func, _: &mut Context) -> bool {
    if !func.each_inst().any(|inst| func.op(inst) == Op::WholeGang) {
        return false;
    }
    // Each round takes the outermost loops that are left.
    while peel_outermost(func) {}
    for inst in func.all_insts() {
        if func.op(inst) == Op::WholeGang {
            func.replace(inst, &[func.arg(inst, 0)]);
        }
    }
    true
}

/// Says whether there may be loops inside those that it peeled.
fn peel_outermost(func: &mut Func) -> bool {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let mut function_size = count_insts(func);
    let mut regions: SecondaryMap<Block, Option<u32>> = SecondaryMap::new();
    let mut chosen = Vec::new();
    let mut has_nested = false;
    for (this, data) in loops.all.iter().rev() {
        let Some(marker) = find_marker(func, data.header) else { continue };
        let size: usize = data.blocks.iter().map(|&block| func.insts(block).count()).sum();
        if regions[data.header].is_some() {
            has_nested = true;
        } else if !func.is_cold(data.header) && function_size + size <= LARGEST_FUNCTION {
            function_size += size;
            data.blocks.iter().for_each(|&block| regions[block] = Some(this.as_u32()));
            chosen.push((data, marker));
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut escapes = Escapes::open(func, &cfg, &regions);
    for (data, marker) in chosen {
        peel(func, &mut escapes, data, marker);
    }
    escapes.close(func);
    has_nested
}

/// The `whole_gang` of a header, if it is not a constant. The tail repeats what stands before it, so that
/// must have no effect.
fn find_marker(func: &Func, header: Block) -> Option<Inst> {
    let is_repeatable = |op: Op| op.is_pure() || matches!(op, Op::Unroll(_));
    let marker = func.insts(header).find(|&inst| !is_repeatable(func.op(inst)))?;
    (func.op(marker) == Op::WholeGang && func.constant_of(func.arg(marker, 0)).is_none()).then_some(marker)
}

fn peel(func: &mut Func, escapes: &mut Escapes, data: &LoopData, marker: Inst) {
    let (is_whole, tail_is_rare) = (func.arg(marker, 0), func.constant_of(func.arg(marker, 1)) == Some(1));
    let tail_runs_once = data.blocks.iter().all(|&block| {
        let branch = func.terminator(block);
        let goes_back = func.edges(block).any(|edge| func.target(edge) == data.header);
        !goes_back || func.op(branch) == Op::Brif && func.arg(branch, 0) == func.result(marker)
    });

    let tail = escapes.paste(func, &Region::new(func, &data.blocks));
    let tail_header = tail[&data.header];
    for inst in func.insts(tail_header).collect::<Vec<_>>() {
        match func.op(inst) {
            Op::Unroll(_) => func.remove(inst),
            Op::WholeGang => {
                let never = func.constant(I8, 0);
                func.replace(inst, &[never]);
                break;
            }
            _ => {}
        }
    }
    if tail_is_rare {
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
