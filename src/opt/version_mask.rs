//! Gives a function that accesses memory under its caller's mask a second body, for when all lanes are on.
//!
//! One test then stands for a test at each store, and loads can take their values from the stores before them.
//!
//! ```text
//! block0(p, m):  masked_store x, p, m     =>     block0(p, m):  brif all(m), block1, block2
//!                                                block1:  store x, p            block2:  masked_store x, p, m
//! ```

use super::copy::Region;
use super::{Context, count_insts};
use crate::ir::types::I8;
use crate::ir::{Cfg, Class, Conv, Func, Inst, Op, TypeExt};

/// A function gets a second body if it has a masked access for each so many instructions, and is not too large.
const INSTS_FOR_EACH_ACCESS: usize = 60;
const LARGEST_FUNCTION: usize = 1500;
/// A gather is several instructions for each lane, and about as many under a full mask.
const MOST_GATHERS: usize = 8;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let entry = func.entry();
    let Some(&mask) = func.params(entry).last().filter(|&&last| func.ty(last).is_mask()) else { return false };
    if func.conv() != Conv::Lanes || !cx.is_used_in_module || !cx.policy.unroll {
        return false;
    }
    let (mut masked, mut gathers) = (0, 0);
    for inst in func.each_inst() {
        masked += usize::from(func.mask_of(inst) == Some(mask) && !func.runs_rarely(inst));
        gathers += usize::from(matches!(func.op(inst), Op::Gather(..)));
    }
    if masked < 2 || gathers > MOST_GATHERS || count_insts(func) > LARGEST_FUNCTION.min(masked * INSTS_FOR_EACH_ACCESS)
    {
        return false;
    }
    let belongs_in_entry = |inst: &Inst| {
        let op = func.op(*inst);
        op == Op::Distinct || op.class() == Class::Constant || op.is_pure() && func.is_constant(func.result(*inst))
    };
    let (staying, body): (Vec<Inst>, Vec<Inst>) = func.insts(entry).partition(belongs_in_entry);
    for inst in staying {
        func.move_before(inst, body[0]);
    }
    let general = func.split_block(body[0]);
    let jump = func.at_end(entry).jump(general, &[]);
    // Folding learns from the branch that the mask is all on in the copy.
    let all_on = Region::new(func, &Cfg::new(func).order()[1..]).paste(func, None, |_, _| {})[&general];
    let mut b = func.before(jump);
    let is_all_on = b.op(Op::All, I8, &[mask]);
    b.brif(is_all_on, (all_on, &[]), (general, &[]));
    func.remove(jump);
    true
}
