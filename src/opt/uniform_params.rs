//! Makes a varying block parameter a scalar when its lanes are always one value plus fixed constants.
//!
//! `for (int k = 0; k < 4; ++k)` counts alike in every lane, and `i = programIndex; i += programCount`
//! keeps its lanes in order. As scalars they unroll, and index memory with plain loads.
//!
//! ```text
//! block1(v1: i32x8):  jump block1(v1 + splat(8))     =>     block1(v2: i32):  v1 = splat(v2) + [0, 1, ...]
//! ```

use super::Context;
use crate::analysis::range::Range;
use crate::analysis::settles;
use crate::ir::{Block, Cfg, Func, Inst, Op, Type, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;
use std::rc::Rc;

/// How many operations back lane 0 is computed in scalars, and not extracted.
const MOST_DEPTH: u32 = 32;

#[derive(Clone, Default, PartialEq)]
enum Form {
    /// A loop's parameter that has not been reached, or an undefined value.
    #[default]
    Any,
    Uniform,
    /// A uniform integer plus these lanes, of which the first is 0.
    Stepped {
        lanes: Rc<[u64]>,
        /// Whether lane 0 is the least, and has only risen by steps that promise not to overflow. It then overflows
        /// only if all lanes do, so adding the lanes to it can make the same promise.
        only_rises: bool,
    },
    Varying,
}

pub(crate) fn run(func: &mut Func, _: &mut Context) -> bool {
    let is_candidate = |value: Value| func.ty(value).is_vector() && !func.ty(value).is_mask();
    if !func.blocks().skip(1).any(|block| func.params(block).iter().any(|&param| is_candidate(param))) {
        return false;
    }
    let cfg = Cfg::new(func);
    let mut forms: SecondaryMap<Value, Form> = SecondaryMap::new();
    func.params(func.entry()).iter().for_each(|&param| forms[param] = Form::Varying);
    if !settles(|| propagate(func, &cfg, &mut forms)) {
        return false;
    }
    let is_chosen = |func: &Func, param: Value| {
        func.ty(param).is_vector() && matches!(forms[param], Form::Uniform | Form::Stepped { .. })
    };
    let mut scalars: SecondaryMap<Value, Option<Value>> = SecondaryMap::new();
    let mut vectors = Vec::new();
    let mut blocks = Vec::new();
    for &block in &cfg.order()[1..] {
        if !func.params(block).iter().any(|&param| is_chosen(func, param)) {
            continue;
        }
        blocks.push(block);
        for param in func.detach_params(block) {
            if !is_chosen(func, param) {
                func.attach_param(block, param);
                continue;
            }
            let (scalar, vector) = add_scalar_param(func, block, func.ty(param), &forms[param]);
            scalars[vector] = Some(scalar);
            vectors.push((param, vector));
        }
    }
    vectors.iter().for_each(|&(param, vector)| func.alias(param, vector));
    for &block in &blocks {
        for &edge in cfg.preds(block) {
            let (args, params) = (func.edge_args(edge), Values::from_slice(func.params(block)));
            let arg = |(arg, param): (Value, Value)| {
                if func.ty(arg) == func.ty(param) {
                    arg
                } else {
                    first_lane(func, &mut scalars, arg, edge.branch, MOST_DEPTH)
                }
            };
            let args: Values = args.into_iter().zip(params).map(arg).collect();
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

/// Says whether a loop's parameter changed.
fn propagate(func: &Func, cfg: &Cfg, forms: &mut SecondaryMap<Value, Form>) -> bool {
    let mut again = false;
    for &block in cfg.order() {
        for inst in func.insts(block) {
            for &result in func.results(inst).iter().filter(|&&result| func.ty(result).is_vector()) {
                if forms[result] != Form::Varying {
                    forms[result] = derive(func, inst, forms);
                }
            }
        }
        for edge in func.edges(block) {
            let target = func.target(edge);
            for (arg, &param) in
                func.edge_args(edge).into_iter().zip(func.params(target)).filter(|&(arg, _)| func.ty(arg).is_vector())
            {
                let form = match (&forms[param], &forms[arg]) {
                    _ if func.ty(arg).is_mask() => Form::Varying,
                    (Form::Any, form) | (form, Form::Any) => form.clone(),
                    (old, new) if old == new => old.clone(),
                    (Form::Stepped { lanes, .. }, Form::Stepped { lanes: others, .. }) if lanes == others => {
                        Form::Stepped { lanes: lanes.clone(), only_rises: false }
                    }
                    _ => Form::Varying,
                };
                again |= form != forms[param] && cfg.goes_back(func, edge);
                forms[param] = form;
            }
        }
    }
    again
}

fn derive(func: &Func, inst: Inst, forms: &SecondaryMap<Value, Form>) -> Form {
    let (op, args, result) = (func.op(inst), func.args(inst), func.result(inst));
    let ty = func.ty(result);
    let operands = || args.iter().map(|&arg| if func.ty(arg).is_vector() { &forms[arg] } else { &Form::Uniform });
    let moved = |form: &Form| match form {
        Form::Stepped { lanes, only_rises } => {
            // With a natural number on either side, a sum cannot overflow downwards.
            let rises = op == Op::AddNsw && args.iter().any(|&arg| Range::of(func, arg).is_natural());
            Form::Stepped { lanes: lanes.clone(), only_rises: *only_rises && rises }
        }
        form => form.clone(),
    };
    match op.wrapping() {
        _ if ty.is_mask() => Form::Varying,
        Op::Undef => Form::Any,
        Op::Splat => Form::Uniform,
        Op::Vconst(_) if !ty.has_float_lanes() => {
            let lanes = func.constant_lanes(result).unwrap_or_default();
            let only_rises = lanes.iter().all(|&lane| ty.signed(lane) >= ty.signed(lanes[0]) && ty.signed(lane) >= 0);
            let lanes = lanes.iter().map(|lane| lane.wrapping_sub(lanes[0]) & ty.lane_ones()).collect();
            Form::Stepped { lanes, only_rises }
        }
        _ if !has_scalar_twin(func, op, &args) || operands().any(|form| *form == Form::Varying) => Form::Varying,
        _ if operands().all(|form| matches!(form, Form::Uniform | Form::Any)) => Form::Uniform,
        Op::Add | Op::Sub if forms[args[1]] == Form::Uniform => moved(&forms[args[0]]),
        Op::Add if forms[args[0]] == Form::Uniform => moved(&forms[args[1]]),
        _ => Form::Varying,
    }
}

/// Whether the operation on one lane is a scalar instruction with the same meaning.
fn has_scalar_twin(func: &Func, op: Op, args: &[Value]) -> bool {
    match op.wrapping() {
        Op::Add | Op::Sub | Op::Mul | Op::FAdd | Op::FSub | Op::FMul | Op::Fma | Op::ExtS | Op::ExtU | Op::Narrow => {
            true
        }
        Op::Shl | Op::ShrU | Op::ShrS => !func.ty(args[1]).is_vector(),
        _ => false,
    }
}

/// Lane 0 of a vector, computed in scalars before `place` as far as that is easy.
fn first_lane(
    func: &mut Func,
    scalars: &mut SecondaryMap<Value, Option<Value>>,
    value: Value,
    place: Inst,
    depth: u32,
) -> Value {
    let ((op, args), ty) = (func.view(value), func.ty(value));
    if let Some(scalar) = scalars[value] {
        return scalar;
    }
    let Some(inst) = func.def(value).filter(|_| ty.is_vector() && depth > 0 && has_scalar_twin(func, op, &args)) else {
        return if ty.is_vector() { func.before(place).extract(value, 0) } else { value };
    };
    let args: Values = args.into_iter().map(|arg| first_lane(func, scalars, arg, inst, depth - 1)).collect();
    // Lane 0 may be off, and so free to overflow.
    let op = if op == Op::PtrAdd { op } else { op.wrapping() };
    let scalar = func.before(inst).op(op, ty.lane_type(), &args);
    scalars[value] = Some(scalar);
    scalar
}
