//! Lets one arm of a varying `if` read a variable as it was before the other arm blended it.
//!
//! The arms then do not wait for each other, and their two blends often fold into one.
//!
//! ```text
//! v1 = select c, a, x                     v1 = select c, a, x
//! v2 = fmul v1, k                 =>      v2 = fmul x, k
//! v3 = select c, v1, v2                   v3 = select c, v1, v2
//! ```
//!
//! A backward walk finds, for each vector, the *sides* of masks that all its uses lie on.

use super::Context;
use crate::analysis::masks;
use crate::ir::{Func, Inst, Node, Op, TypeExt, Value};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// How many of the enclosing masks are remembered.
const MOST_SIDES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    /// The lanes in which a mask is on.
    On(Value),
    Off(Value),
}

type Sides = SmallVec<[Side; MOST_SIDES]>;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if func.each_inst().filter(|&inst| as_blend(func, func.node(inst)).is_some()).nth(1).is_none() {
        return false;
    }
    let cfg = cx.cfg(func);
    // A value is `None` until its first use is seen. The walk sees all uses before the definition.
    let mut seen_on: SecondaryMap<Value, Option<Sides>> = SecondaryMap::new();
    let mut changed = false;
    for &block in cfg.order().iter().rev() {
        for edge in func.edges(block) {
            func.edge_args(edge).into_iter().for_each(|arg| seen_on[arg] = Some(Sides::new()));
        }
        for inst in func.insts(block).rev().collect::<Vec<_>>() {
            let own = if func.op(inst).is_lanewise() { seen_on[func.result(inst)].take() } else { None };
            let mut args = func.args(inst);
            let mut has_bypassed = false;
            for (position, arg) in args.iter_mut().enumerate().filter(|(_, arg)| func.ty(**arg).is_vector()) {
                let mut sides = own.clone().unwrap_or_default();
                if let Some(side) = side_of_operand(func, inst, position) {
                    sides.truncate(MOST_SIDES - 1);
                    sides.insert(0, side);
                }
                while let Some(older) = unblended(func, *arg, &sides) {
                    (*arg, has_bypassed) = (older, true);
                }
                match &mut seen_on[*arg] {
                    Some(known) => known.retain(|side| sides.contains(side)),
                    unseen => *unseen = Some(sides),
                }
            }
            if has_bypassed {
                func.set_args(inst, &args);
                changed = true;
            }
        }
    }
    changed
}

/// The mask of a blend, and what it gives where that is off.
fn as_blend(func: &Func, node: Node) -> Option<(Value, Value)> {
    match node {
        Node::Select { condition, other, .. } if func.ty(condition).is_mask() => Some((condition, other)),
        _ => None,
    }
}

/// Where an instruction looks at one of its operands, if not everywhere.
fn side_of_operand(func: &Func, inst: Inst, position: usize) -> Option<Side> {
    let role = *func.op(inst).operand_names().get(position)?;
    match (func.node(inst), role) {
        (Node::Select { condition, .. }, "taken") if func.ty(condition).is_mask() => Some(Side::On(condition)),
        (Node::Select { condition, .. }, "other") if func.ty(condition).is_mask() => Some(Side::Off(condition)),
        (Node::MaskedStore { mask, .. }, "value") => Some(Side::On(mask)),
        _ => None,
    }
}

/// The old value of a blend that changes no lane on these sides.
fn unblended(func: &Func, value: Value, sides: &[Side]) -> Option<Value> {
    if sides.is_empty() || func.op_of(value) != Op::Select {
        return None;
    }
    let (mask, old) = as_blend(func, func.node_of(value))?;
    let misses = |side: &Side| match *side {
        Side::On(seen) => masks::are_disjoint(func, seen, mask),
        Side::Off(hidden) => masks::is_inside(func, mask, hidden),
    };
    sides.iter().any(misses).then_some(old)
}
