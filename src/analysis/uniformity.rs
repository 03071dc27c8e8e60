//! Which vectors hold one scalar in all their lanes, perhaps plus a constant for each lane.
//!
//! This is optimistic about loops: a parameter is taken to have the form of its first value, until a way back
//! brings another. So `for (int k = 0; k < 4; ++k)` has a uniform `k`, although its type is varying.

use super::range::Range;
use super::settles;
use crate::ir::{Cfg, Func, Inst, Op, TypeExt, Value};
use cranelift_entity::SecondaryMap;
use std::rc::Rc;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Form {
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

impl Form {
    /// The form of a value that may be either of two.
    fn merge(&self, other: &Self) -> Self {
        match (self, other) {
            (Self::Any, form) | (form, Self::Any) => form.clone(),
            _ if self == other => self.clone(),
            (Self::Stepped { lanes, .. }, Self::Stepped { lanes: others, .. }) if lanes == others => {
                Self::Stepped { lanes: lanes.clone(), only_rises: false }
            }
            _ => Self::Varying,
        }
    }
}

/// The form of each vector, unless the search does not settle.
pub(crate) fn find(func: &Func, cfg: &Cfg) -> Option<SecondaryMap<Value, Form>> {
    let mut forms = func.dense_map();
    for &param in func.params(func.entry()) {
        forms[param] = Form::Varying;
    }
    settles(|| propagate(func, cfg, &mut forms)).then_some(forms)
}

/// Whether an operation on one lane is a scalar instruction with the same meaning.
pub(crate) fn has_scalar_twin(func: &Func, op: Op, args: &[Value]) -> bool {
    match (op.wrapping(), args) {
        (Op::Add | Op::Sub | Op::Mul | Op::FAdd | Op::FSub | Op::FMul | Op::Fma, _) => true,
        (Op::ExtS | Op::ExtU | Op::Narrow, _) => true,
        (Op::Shl | Op::ShrU | Op::ShrS, &[_, count]) => !func.ty(count).is_vector(),
        _ => false,
    }
}

/// Says whether a loop's parameter changed, so that another round is needed.
fn propagate(func: &Func, cfg: &Cfg, forms: &mut SecondaryMap<Value, Form>) -> bool {
    let mut needs_another = false;
    for &block in cfg.order() {
        for inst in func.insts(block) {
            for &result in func.results(inst) {
                if func.ty(result).is_vector() && !matches!(forms[result], Form::Varying) {
                    forms[result] = derive(func, inst, result, forms);
                }
            }
        }
        for edge in func.edges(block) {
            for (arg, param) in func.passed_along(edge).filter(|&(arg, _)| func.ty(arg).is_vector()) {
                let form = if func.ty(arg).is_mask() { Form::Varying } else { forms[param].merge(&forms[arg]) };
                needs_another |= form != forms[param] && cfg.goes_back(func, edge);
                forms[param] = form;
            }
        }
    }
    needs_another
}

fn derive(func: &Func, inst: Inst, result: Value, forms: &SecondaryMap<Value, Form>) -> Form {
    let (op, ty, (args, count)) = (func.op(inst), func.ty(result), func.padded_args(inst));
    let Some(args) = args.get(..count) else { return Form::Varying };
    let form_of = |arg: Value| if func.ty(arg).is_vector() { &forms[arg] } else { &Form::Uniform };
    let moved = |stepped: Value| match form_of(stepped) {
        Form::Stepped { lanes, only_rises } => {
            // With a natural number on either side, a sum cannot overflow downwards.
            let rises = op == Op::AddNsw && args.iter().any(|&arg| Range::of(func, arg).is_natural());
            Form::Stepped { lanes: lanes.clone(), only_rises: *only_rises && rises }
        }
        form => form.clone(),
    };
    match (op.wrapping(), args) {
        _ if ty.is_mask() => Form::Varying,
        (Op::Undef, _) => Form::Any,
        (Op::Splat, _) => Form::Uniform,
        (Op::Vconst(_), _) if !ty.has_float_lanes() => of_constant(func, result),
        _ if !has_scalar_twin(func, op, args) => Form::Varying,
        _ if args.iter().all(|&arg| matches!(form_of(arg), Form::Uniform | Form::Any)) => Form::Uniform,
        (Op::Add | Op::Sub, &[a, b]) if *form_of(b) == Form::Uniform => moved(a),
        (Op::Add, &[a, b]) if *form_of(a) == Form::Uniform => moved(b),
        _ => Form::Varying,
    }
}

fn of_constant(func: &Func, constant: Value) -> Form {
    let (ty, lanes) = (func.ty(constant), func.constant_lanes(constant).expect("the value is a constant"));
    let first = lanes[0];
    let only_rises = lanes.iter().all(|&lane| ty.signed(lane) >= ty.signed(first).max(0));
    Form::Stepped { lanes: lanes.iter().map(|lane| lane.wrapping_sub(first) & ty.lane_ones()).collect(), only_rises }
}
