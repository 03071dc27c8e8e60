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
use super::debug::{StaleBindings, Verdict};
use crate::analysis::masks;
use crate::ir::{Func, Inst, Node, Op, TypeExt, Value};
use cranelift_entity::SecondaryMap;

/// How many of the enclosing masks are remembered.
const MOST_SIDES: usize = 3;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    /// The lanes in which a mask is on.
    On(Value),
    Off(Value),
}

/// The innermost come first.
#[derive(Clone, Copy, Default)]
struct Sides([Option<Side>; MOST_SIDES]);

impl Sides {
    fn is_empty(&self) -> bool {
        self.0[0].is_none()
    }

    /// These with one more inside them, and without the outermost if there is no room.
    fn within(mut self, side: Side) -> Self {
        self.0.copy_within(..MOST_SIDES - 1, 1);
        self.0[0] = Some(side);
        self
    }

    fn common_with(&self, other: &Self) -> Self {
        let (mut common, mut count) = (Self::default(), 0);
        for side in self.0 {
            if side.is_some() && other.0.contains(&side) {
                common.0[count] = side;
                count += 1;
            }
        }
        common
    }
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let is_blend = |&inst: &Inst| func.op(inst) == Op::Select && as_blend(func, func.node(inst)).is_some();
    if func.each_inst().filter(is_blend).nth(1).is_none() {
        return false;
    }
    let cfg = cx.cfg(func);
    // A value is `None` until its first use is seen. The walk sees all uses before the definition.
    let mut seen_on: SecondaryMap<Value, Option<Sides>> = func.dense_map();
    let mut changed = Vec::new();
    for &block in cfg.order().iter().rev() {
        for edge in func.edges(block) {
            func.passed_along(edge).for_each(|(arg, _)| seen_on[arg] = Some(Sides::default()));
        }
        let mut next = Some(func.terminator(block));
        while let Some(inst) = next {
            next = func.previous_inst(inst);
            if visit(func, inst, &mut seen_on) {
                changed.push(inst);
            }
        }
    }
    let results = changed.iter().filter_map(|&inst| func.only_result(inst));
    StaleBindings::find(func, &cfg, results, |value, lanes| verdict(func, value, seen_on[value], lanes)).apply(func);
    !changed.is_empty()
}

/// A value stays what it was on the sides that it is seen on.
fn verdict(func: &Func, value: Value, seen_on: Option<Sides>, lanes: Option<Value>) -> Verdict {
    let holds_lanes = |side: &Side| match (*side, lanes) {
        (Side::On(mask), Some(lanes)) => {
            masks::is_inside(func, lanes, mask) || masks::is_directly_inside(func, lanes, mask)
        }
        (Side::Off(mask), Some(lanes)) => masks::are_disjoint(func, lanes, mask),
        (_, None) => false,
    };
    let is_seen_in_lanes = seen_on.unwrap_or_default().0.iter().flatten().all(holds_lanes);
    if is_seen_in_lanes || !func.op_of(value).is_lanewise() { Verdict::Right } else { Verdict::Wrong }
}

/// Bypasses what blends it can among an instruction's operands, and notes where the rest are seen.
fn visit(func: &mut Func, inst: Inst, seen_on: &mut SecondaryMap<Value, Option<Sides>>) -> bool {
    let own =
        if func.op(inst).is_lanewise() { seen_on[func.result(inst)].unwrap_or_default() } else { Sides::default() };
    let mut changed = false;
    for position in 0..func.stored_args(inst).len() {
        let mut arg = func.resolve(func.stored_args(inst)[position]);
        if !func.ty(arg).is_vector() {
            continue;
        }
        let sides = side_of_operand(func, inst, position).map_or(own, |side| own.within(side));
        while let Some(older) = unblended(func, arg, &sides) {
            func.set_arg(inst, position, older);
            (arg, changed) = (older, true);
        }
        match &mut seen_on[arg] {
            Some(known) if known.is_empty() => {}
            Some(known) => *known = known.common_with(&sides),
            unseen => *unseen = Some(sides),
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
    if !matches!(func.op(inst), Op::Select | Op::MaskedStore(_)) {
        return None;
    }
    match (func.node(inst), func.op(inst).operand_names()[position]) {
        (Node::Select { condition, .. }, "taken") if func.ty(condition).is_mask() => Some(Side::On(condition)),
        (Node::Select { condition, .. }, "other") if func.ty(condition).is_mask() => Some(Side::Off(condition)),
        (Node::MaskedStore { mask, .. }, "value") => Some(Side::On(mask)),
        _ => None,
    }
}

/// The old value of a blend that changes no lane on these sides.
fn unblended(func: &Func, value: Value, sides: &Sides) -> Option<Value> {
    if sides.is_empty() || func.op_of(value) != Op::Select {
        return None;
    }
    let (mask, old) = as_blend(func, func.node_of(value))?;
    let misses = |side: &Side| match *side {
        Side::On(seen) => masks::are_disjoint(func, seen, mask),
        Side::Off(hidden) => masks::is_inside(func, mask, hidden),
    };
    sides.0.iter().flatten().any(misses).then_some(old)
}
