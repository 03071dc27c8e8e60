//! Recognises a varying value that rounds only accumulate into, such as a sum or a maximum.
//!
//! Rounds that run together then each have a total of their own, and those are combined after the loop. A lane ends up
//! with the terms that it would have had, in another order. That changes nothing for integers.
//!
//! The *members* of a reduction are the header's parameter and all that the loop computes from it.

use super::{Obstacle, Rounds};
use crate::analysis::settles;
use crate::ir::{Cfg, Func, Inst, Node, Op, Type, TypeExt, Value};
use rustc_hash::FxHashSet;

const CARRIES: &str = "this uses what an earlier gang has left";

pub(crate) struct Reduction {
    /// A parameter of the loop's header, and its position there.
    pub(crate) param: Value,
    pub(crate) position: usize,
    /// What combines two totals.
    pub(crate) op: Op,
    pub(crate) members: FxHashSet<Value>,
}

impl Reduction {
    /// The bits of a total that changes no other. Without them, a total starts from the first value, which it is
    /// harmless to combine twice.
    pub(crate) fn neutral(&self, ty: Type) -> Option<u64> {
        match self.op {
            Op::Add | Op::Xor => Some(0),
            // Negative zero.
            Op::FAdd => Some(1 << (ty.lane_bits() - 1)),
            _ => None,
        }
    }
}

pub(super) fn find(
    func: &Func,
    cfg: &Cfg,
    rounds: &Rounds,
    param: Value,
    may_reorder_floats: bool,
) -> Result<Reduction, Obstacle> {
    let (_, position) = func.as_param(param).expect("the value is a parameter");
    let next = func.edge_args(rounds.latch)[position];
    let carrier = func.def(next).unwrap_or(rounds.latch.branch);
    let carries = Obstacle::at(func, carrier, "this leaves a value for the next gang");
    let members = find_members(func, cfg, rounds, param).filter(|_| func.ty(param).is_vector()).ok_or(carries)?;

    let mut combining: Option<Op> = None;
    for inst in rounds.insts(func).filter(|&inst| func.args(inst).iter().any(|arg| members.contains(arg))) {
        let is_member = |value: Value| members.contains(&value);
        if let Node::Select { condition, taken, other } = func.node(inst)
            && !is_member(condition)
            && is_member(taken)
            && is_member(other)
        {
            continue;
        }
        let op = accumulation(func, inst, is_member).ok_or(Obstacle::at(func, inst, CARRIES))?;
        if func.ty(param).has_float_lanes() && !may_reorder_floats {
            let reason = "this depends on the order of its floats, which only `--opt=fast-math` may change";
            return Err(Obstacle::at(func, inst, reason));
        }
        if *combining.get_or_insert(op) != op {
            return Err(Obstacle::at(func, inst, CARRIES));
        }
    }

    // A member that is a parameter gets a member on every edge, and no other parameter of the header does.
    for edge in rounds.blocks().iter().flat_map(|&block| func.edges(block)) {
        let target = func.target(edge);
        let mut passed = func.edge_args(edge).into_iter().zip(func.params(target));
        let is_inside = rounds.counting.loops.contains(rounds.counting.this, target);
        if is_inside && passed.any(|(arg, param)| members.contains(&arg) != members.contains(param)) {
            return Err(carries);
        }
    }
    Ok(Reduction { param, position, op: combining.ok_or(carries)?, members })
}

fn find_members(func: &Func, cfg: &Cfg, rounds: &Rounds, param: Value) -> Option<FxHashSet<Value>> {
    let mut members = FxHashSet::from_iter([param]);
    let is_settled = settles(|| {
        let mut needs_another = false;
        for &block in rounds.blocks() {
            for inst in func.insts(block) {
                if func.args(inst).iter().any(|arg| members.contains(arg)) {
                    members.extend(func.results(inst));
                }
            }
            for edge in func.edges(block).filter(|&edge| edge != rounds.latch) {
                for (arg, param) in func.passed_along(edge) {
                    let is_new = members.contains(&arg) && members.insert(param);
                    needs_another |= is_new && cfg.goes_back(func, edge);
                }
            }
        }
        needs_another
    });
    is_settled.then_some(members)
}

/// If an instruction accumulates other values into one member: the operation that combines such totals.
fn accumulation(func: &Func, inst: Inst, is_member: impl Fn(Value) -> bool) -> Option<Op> {
    let (op, args) = (func.op(inst).wrapping(), func.args(inst));
    let mut positions = (0..args.len()).filter(|&position| is_member(args[position]));
    let (Some(position), None) = (positions.next(), positions.next()) else { return None };
    match (op, position) {
        (Op::Add, _) | (Op::Sub, 0) => Some(Op::Add),
        (Op::FAdd, _) | (Op::FSub, 0) | (Op::Fma, 2) => Some(Op::FAdd),
        (Op::MinS | Op::MinU | Op::MaxS | Op::MaxU | Op::MinFast | Op::MaxFast, _) => Some(op),
        (Op::And | Op::Or | Op::Xor, _) => Some(op),
        _ => None,
    }
}
