//! Makes a varying block parameter a scalar when its lanes are always one value plus fixed constants.
//!
//! `for (int k = 0; k < 4; ++k)` counts alike in every lane, and `i = programIndex; i += programCount`
//! keeps its lanes in order. As scalars they unroll, and index memory with plain loads.
//!
//! ```text
//! block1(v1: i32x8):  jump block1(v1 + splat(8))     =>     block1(v2: i32):  v1 = splat(v2) + [0, 1, ...]
//! ```

use super::Context;
use crate::analysis::uniformity::{self, Form, has_scalar_twin};
use crate::ir::{Block, Func, Inst, Op, Type, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;

/// How many operations back lane 0 is computed in scalars, and not extracted.
const MOST_DEPTH: u32 = 32;

/// For some vectors, a scalar that is their lane 0.
type FirstLanes = SecondaryMap<Value, Option<Value>>;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let is_data = |&param: &Value| func.ty(param).is_vector() && !func.ty(param).is_mask();
    if !func.blocks().skip(1).any(|block| func.params(block).iter().any(is_data)) {
        return false;
    }
    let cfg = cx.cfg(func);
    let Some(forms) = uniformity::find(func, &cfg) else { return false };
    let can_be_scalar = |param: Value| matches!(forms[param], Form::Uniform | Form::Stepped { .. });
    let mut blocks = cfg.order()[1..].to_vec();
    blocks.retain(|&block| func.params(block).iter().any(|&param| can_be_scalar(param)));

    let mut first_lanes = FirstLanes::new();
    for &block in &blocks {
        for param in func.detach_params(block) {
            if can_be_scalar(param) {
                let (scalar, vector) = add_scalar_param(func, block, func.ty(param), &forms[param]);
                first_lanes[vector] = Some(scalar);
                func.alias(param, vector);
            } else {
                func.attach_param(block, param);
            }
        }
    }
    for &block in &blocks {
        for &edge in cfg.preds(block) {
            let mut args = func.edge_args(edge);
            for (arg, param) in args.iter_mut().zip(Values::from_slice(func.params(block))) {
                if func.ty(*arg) != func.ty(param) {
                    *arg = first_lane(func, &mut first_lanes, *arg, edge.branch, MOST_DEPTH);
                }
            }
            func.set_edge(edge, block, &args);
        }
    }
    !blocks.is_empty()
}

/// Gives a new parameter, and the vector of this form that it is lane 0 of.
fn add_scalar_param(func: &mut Func, block: Block, ty: Type, form: &Form) -> (Value, Value) {
    let scalar = func.add_param(block, ty.lane_type());
    let mut b = func.before(func.first_inst(block));
    let splat = b.splat(ty, scalar);
    let Form::Stepped { lanes, only_rises } = form else { return (scalar, splat) };
    let steps = b.func.constant_vector(ty, lanes);
    let add = if *only_rises { Op::AddNsw } else { Op::Add };
    (scalar, b.binary(add, splat, steps))
}

/// Lane 0 of a vector, computed in scalars as far as that is easy, and otherwise extracted before `place`.
fn first_lane(func: &mut Func, known: &mut FirstLanes, value: Value, place: Inst, depth: u32) -> Value {
    let ((op, args), ty) = (func.view(value), func.ty(value));
    if !ty.is_vector() {
        return value;
    }
    if let Some(scalar) = known[value] {
        return scalar;
    }
    let Some(inst) = func.def(value).filter(|_| depth > 0 && has_scalar_twin(func, op, &args)) else {
        return func.before(place).extract(value, 0);
    };
    let args: Values = args.into_iter().map(|arg| first_lane(func, known, arg, inst, depth - 1)).collect();
    // Lane 0 may be off, and so free to overflow.
    let op = if op == Op::PtrAdd { op } else { op.wrapping() };
    let scalar = func.before(inst).op(op, ty.lane_type(), &args);
    known[value] = Some(scalar);
    scalar
}
