//! Drops the `and` of two masks of which one lies inside the other.
//!
//! Each `if` narrows the mask by its condition, though a condition that was made with `&&` is narrowed already.
//!
//! ```text
//! v2 = band m, c;  v3 = band v2, d;  v4 = band m, v3     =>     v4 = v3
//! ```

use super::Context;
use crate::analysis::masks::MaskTree;
use crate::ir::{Func, Inst, Node, Op, TypeExt, Value};

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let may_be_narrowed = |mask: Value| matches!(func.op_of(mask), Op::Param | Op::And | Op::AndNot | Op::Or);
    let mut candidates: Vec<(Inst, Value, Value)> = Vec::new();
    for inst in func.each_inst().filter(|&inst| func.op(inst) == Op::And) {
        if let Node::And { a, b } = func.node(inst)
            && func.ty(a).is_mask()
            && may_be_narrowed(b)
        {
            candidates.push((inst, a, b));
        }
    }
    if candidates.is_empty() {
        return false;
    }
    let cfg = cx.cfg(func);
    let Some(tree) = MaskTree::new(func, &cfg) else { return false };
    candidates.retain(|&(_, outer, inner)| tree.is_inside(tree.lanes_of(inner), outer));
    for &(inst, _, inner) in &candidates {
        func.replace(inst, &[func.resolve(inner)]);
    }
    !candidates.is_empty()
}
