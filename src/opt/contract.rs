//! Fuses a multiplication into the addition or subtraction that is its only use.
//!
//! Fusing changes how a result rounds. So this pass runs before `peel_tails` copies the body of a `foreach`, and
//! no later pass fuses: equal inputs then give equal results in whole gangs and in the tail.
//!
//! A product that its loop does not change is left alone, so that it can be made once before the loop.
//!
//! ```text
//! v2 = fmul v0, v1;  v4 = fsub v2, v3     =>     v4 = fma v0, v1, (fneg v3)
//! ```

use super::{Context, count_uses};
use crate::analysis::float_mode;
use crate::ir::{Class, Func, Inst, Op, Value};
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if !cx.module.may_contract || !cx.machine.fma || !func.each_inst().any(|inst| func.op(inst) == Op::FMul) {
        return false;
    }
    let (uses, depths) = (count_uses(func), change_depths(func, cx));
    let mut changed = false;
    // The products that can be fused here, each with its position in the function.
    let mut products: FxHashMap<Value, usize> = FxHashMap::default();
    for (position, inst) in func.all_insts().into_iter().enumerate() {
        match func.op(inst) {
            Op::FMul if uses[func.result(inst)] == 1 => _ = products.insert(func.result(inst), position),
            Op::FAdd | Op::FSub => {
                let changes_with_sum = |&arg: &Value| depths[arg] == depths[func.result(inst)];
                let operands = func.args(inst).into_iter().filter(changes_with_sum);
                let operands = operands.filter_map(|arg| Some((products.remove(&arg)?, arg)));
                // The later product, so that the earlier has the longer time to finish.
                if let Some((_, product)) = operands.max() {
                    fuse(func, inst, product);
                    changed = true;
                }
            }
            // A product from another block may be outside a loop, and must not come in.
            op if op.class() == Class::Terminator => products = FxHashMap::default(),
            op if cx.calls.set_float_mode && float_mode::may_change(op) => products = FxHashMap::default(),
            _ => {}
        }
    }
    changed
}

/// For each value, the depth of the innermost loop in which it may change from trip to trip.
fn change_depths(func: &Func, cx: &mut Context) -> SecondaryMap<Value, u32> {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut may_write = EntitySet::new();
    for &block in cfg.order() {
        if func.insts(block).any(|inst| matches!(func.op(inst).class(), Class::Write | Class::Barrier)) {
            loops.around(block).for_each(|this| _ = may_write.insert(this));
        }
    }
    let mut depths = func.dense_map();
    for &block in cfg.order().iter().filter(|&&block| loops.depth(block) > 0) {
        let own = loops.depth(block);
        let of_memory = loops.around(block).filter(|&this| may_write.contains(this)).count() as u32;
        for &param in func.params(block) {
            depths[param] = own;
        }
        for inst in func.insts(block) {
            let of_operands = func.each_arg(inst).map(|value| depths[value]).fold(0, u32::max);
            let depth = match func.op(inst) {
                op if op.is_pure() => of_operands.min(own),
                Op::Load(_) => of_operands.max(of_memory).min(own),
                _ => own,
            };
            for &result in func.results(inst) {
                depths[result] = depth;
            }
        }
    }
    depths
}

/// Replaces an addition or a subtraction, of which `product` is an operand.
fn fuse(func: &mut Func, sum: Inst, product: Value) {
    let [mut x, y] = func.matches(product, Op::FMul).expect("the operand is a product");
    let [left, right] = func.operands(sum);
    let mut addend = if left == product { right } else { left };
    let is_subtraction = func.op(sum) == Op::FSub;
    let mut b = func.before(sum);
    if is_subtraction && left == product {
        addend = b.unary(Op::FNeg, addend);
    } else if is_subtraction {
        x = b.unary(Op::FNeg, x);
    }
    let fused = b.op(Op::Fma, b.ty(x), &[x, y, addend]);
    func.replace(sum, &[fused]);
}
