//! Fuses a multiplication into the addition or subtraction that is its only use.
//!
//! Fusing changes how a result rounds. So this pass runs before `peel_tails` copies the body of a `foreach`, and
//! no later pass fuses: equal inputs then give equal results in whole gangs and in the tail.
//!
//! ```text
//! v2 = fmul v0, v1;  v4 = fsub v2, v3     =>     v4 = fma v0, v1, (fneg v3)
//! ```

use super::{Context, count_uses};
use crate::ir::{Func, Op, Value};

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if !cx.module.may_contract || !cx.machine.fma {
        return false;
    }
    let uses = count_uses(func);
    let mut changed = false;
    for inst in func.all_insts() {
        let op @ (Op::FAdd | Op::FSub) = func.op(inst) else { continue };
        let args = func.args(inst);
        // A product from another block may be outside a loop, and must not come in.
        let product = |side: usize| {
            let is_free = uses[args[side]] == 1 && Some(func.def_block(args[side])) == func.block_of(inst);
            func.matches(args[side], Op::FMul).filter(|_| is_free).map(|factors: [Value; 2]| (side, factors))
        };
        // The later product, so that the earlier has the longer time to finish.
        let later = usize::from(
            func.def(args[0])
                .zip(func.def(args[1]))
                .is_none_or(|(a, b)| func.block_of(a) != func.block_of(b) || func.clif.layout.pp_cmp(a, b).is_lt()),
        );
        let Some((side, [mut x, y])) = product(later).or_else(|| product(1 - later)) else { continue };
        let (mut b, mut addend) = (func.before(inst), args[1 - side]);
        match (op, side) {
            (Op::FSub, 0) => addend = b.unary(Op::FNeg, addend),
            (Op::FSub, _) => x = b.unary(Op::FNeg, x),
            _ => {}
        }
        let fused = b.op(Op::Fma, b.ty(x), &[x, y, addend]);
        func.replace(inst, &[fused]);
        changed = true;
    }
    changed
}
