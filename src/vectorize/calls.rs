//! Builds a call for a gang: of a callee that runs in lanes, of our library in place of the C library's, or else of the
//! scalar function, for each lane that is on.

use super::Context;
use super::control::Emitter;
use super::flow::Shape;
use super::plan::Plan;
use crate::ir::types::{F32, F64};
use crate::ir::{Conv, Definition, Fault, Func, Inline, Inst, Op, Symbol, Type, TypeExt, Value, Values, mask_type};
use crate::kernel::{Kernel, Scalar, Typed};
use rustc_hash::FxHashMap;

/// The C library's functions that our library has, by their names for `double`, with how many operands they take.
#[rustfmt::skip]
const LIBRARY: &[(&str, usize)] = &[
    ("sin", 1), ("cos", 1), ("tan", 1), ("asin", 1), ("acos", 1), ("atan", 1), ("atan2", 2),
    ("sinh", 1), ("cosh", 1), ("tanh", 1), ("exp", 1), ("expm1", 1), ("log", 1), ("log1p", 1),
    ("pow", 2), ("cbrt", 1), ("erf", 1), ("erfc", 1),
];

/// Those that are one operation.
#[rustfmt::skip]
const OPERATIONS: &[(&str, Op)] = &[
    ("sqrt", Op::Sqrt), ("fabs", Op::FAbs), ("copysign", Op::CopySign), ("floor", Op::Floor), ("ceil", Op::Ceil),
    ("trunc", Op::Trunc), ("rint", Op::Nearest), ("nearbyint", Op::Nearest),
];

impl Emitter<'_, '_, '_> {
    pub(super) fn call(&mut self, inst: Inst, callee: Symbol) {
        let func = &self.plan.func;
        if let Some(&position) = self.plan.callees.get(&inst) {
            let (params, results) = self.plans[position].signature(self.kernel.lanes());
            let mut args = Values::new();
            for (&arg, &ty) in func.args(inst).iter().zip(&params) {
                let value = self.value(arg);
                args.push(self.as_type(value, ty));
            }
            args.push(self.kernel.mask());
            let returned = self.kernel.call(self.symbols[position], Conv::Lanes, &results, &args);
            for (&result, value) in func.results(inst).iter().zip(returned) {
                self.define(result, value);
            }
        } else if let Some(value) = self.math_function(inst, callee) {
            self.define(func.result(inst), value);
        } else {
            self.for_each_lane(&[inst]);
        }
    }

    /// Builds our own code for a call, if it is of one of the C library's math functions that we have.
    fn math_function(&mut self, inst: Inst, callee: Symbol) -> Option<Value> {
        let (func, decl) = (&self.plan.func, &self.cx.module.symbols[callee]);
        let (args, &[result]) = (func.args(inst), func.results(inst)) else { return None };
        let ty = func.ty(result);
        let is_c_function = matches!(decl.definition, Definition::Import) && !(self.cx.is_hosts)(&decl.name);
        if !is_c_function || args.iter().any(|&arg| func.ty(arg) != ty) {
            return None;
        }
        let name = match ty {
            F32 => decl.name.strip_suffix('f')?,
            F64 => &decl.name,
            _ => return None,
        };
        let operation = OPERATIONS.iter().find(|row| row.0 == name && row.1.operand_names().len() == args.len());
        let in_library = LIBRARY.iter().find(|&&row| row == (name, args.len()));

        let mut values: Values = args.iter().map(|&arg| self.data(arg)).collect();
        if values.iter().any(|&value| self.kernel.is_varying(value)) {
            values = values.into_iter().map(|value| self.spread(value)).collect();
        }
        if let Some(&(_, op)) = operation {
            return Some(self.kernel.op(op, self.kernel.ty(values[0]), &values));
        }
        let typed: Vec<Typed> = values.iter().map(|&value| Typed { value, scalar: Scalar::of(ty) }).collect();
        let called = self.cx.library.call(self.kernel, self.cx.module, in_library?.0, &typed, &[]);
        called.expect("the library has each of these functions").map(|result| result.value)
    }

    /// Runs some scalar instructions for one lane after another, from the first lane that is on to the last.
    pub(super) fn for_each_lane(&mut self, insts: &[Inst]) {
        let func = &self.plan.func;
        let results: Values = insts.iter().flat_map(|&inst| func.results(inst)).copied().collect();
        let mut inputs: Values = insts.iter().flat_map(|&inst| func.args(inst)).collect();
        inputs.retain(|input| !results.contains(input));
        let wide: Values = inputs.iter().map(|&input| self.data(input)).collect();
        let types: Vec<Type> = results.iter().map(|&result| func.ty(result)).collect();

        let collected = self.kernel.map_lanes(&wide, &types, |kernel, scalars| {
            let mut own: FxHashMap<Value, Value> = inputs.iter().copied().zip(scalars.iter().copied()).collect();
            for &inst in insts {
                let args: Values = func.args(inst).iter().map(|arg| own[arg]).collect();
                let types: Vec<Type> = func.results(inst).iter().map(|&result| func.ty(result)).collect();
                kernel.locate(func.loc(inst));
                let values = match func.op(inst) {
                    Op::Call(callee, conv) => kernel.call(callee, conv, &types, &args),
                    op => kernel.inst(op, &types, &args).into(),
                };
                own.extend(func.results(inst).iter().copied().zip(values));
            }
            results.iter().map(|result| own[result]).collect()
        });
        for (result, value) in results.into_iter().zip(collected) {
            self.define(result, value);
        }
    }
}

impl Plan {
    /// The parameters, of which the mask is the last, and the results of the function that a callee's plan gives.
    fn signature(&self, lanes: u32) -> (Vec<Type>, Vec<Type>) {
        let func = &self.func;
        let mut params = Vec::new();
        for &param in func.params(func.entry()) {
            params.push(func.ty(param).lanes(if self.flow.shapes[param] == Shape::Uniform { 1 } else { lanes }));
        }
        params.push(mask_type(lanes));
        (params, func.result_types().iter().map(|ty| ty.lanes(lanes)).collect())
    }
}

/// Builds the function of each plan but the first, which is the kernel's own body.
pub(super) fn define_callees(cx: &mut Context, plans: &[Plan], symbols: &[Symbol]) -> Result<(), Fault> {
    for (position, plan) in plans.iter().enumerate().skip(1) {
        let (params, results) = plan.signature(cx.settings.lanes);
        let mut func = Func::new(Conv::Lanes, &params, &results);
        let mut kernel = Kernel::new(&mut func, cx.settings);
        let mut args = kernel.params();
        kernel.start_with_mask(args.pop().expect("the mask is the last parameter"));
        let results = Emitter::new(&mut kernel, cx, plans, position, symbols).body(&args);
        kernel.finish(&results)?;
        cx.module.define(symbols[position], Definition::Function(Box::new(func), Inline::ByCost));
    }
    Ok(())
}
