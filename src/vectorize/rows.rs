//! The kernel around a scalar function: a `foreach` over the rows, which reads the varying inputs from their arrays, and
//! writes, packs or reduces the results.
//!
//! ```text
//! f(uniform a, index, varying x) -> (keep, array y)    =>    f(a, const x[], y[], start, end) -> rows kept
//! ```

use super::calls::define_callees;
use super::control::Emitter;
use super::flow::Shape;
use super::plan::{self, Obstacle, Signature};
use super::{Context, Input, Output, Request};
use crate::abi::interface::{self, Export, Param};
use crate::analysis::pointers;
use crate::ir::semantics::from_f64;
use crate::ir::types::{I32, I64};
use crate::ir::{Combine, Conv, Definition, Fault, Func, Inline, Linkage, Mem, Module, Op, Symbol, Type, TypeExt};
use crate::ir::{Node, Value, Values};
use crate::kernel::{Kernel, Range, Scalar, Spread, Stored, Unroll, Variable, Write};

/// A scalar function, with what each of its parameters and results is to its kernel.
pub(crate) struct Rows {
    pub(crate) function: Symbol,
    inputs: Vec<(Input, Scalar)>,
    outputs: Vec<(Output, Scalar)>,
    /// The type of the rows' numbers.
    index: Scalar,
}

/// One output while the loop is being built.
struct Sink {
    output: Output,
    scalar: Scalar,
    /// The kernel's parameter for it, if it has one.
    pointer: Option<Value>,
    /// For a reduction: how it combines, and what each lane has so far.
    total: Option<(Combine, Variable)>,
}

impl Output {
    fn has_pointer(self) -> bool {
        !matches!(self, Self::Keep | Self::Ignore)
    }

    /// For a reduction, how it combines and the bits that it starts from.
    fn reduction(self, ty: Type) -> Option<(Combine, u64)> {
        let greatest = ty.lane_ones() >> 1;
        Some(match (self, ty.is_float()) {
            (Self::Sum, false) => (Combine::Add, 0),
            (Self::Sum, true) => (Combine::FAdd, 0),
            (Self::Min, false) => (Combine::MinS, greatest),
            (Self::Max, false) => (Combine::MaxS, !greatest),
            (Self::Min, true) => (Combine::MinFast, from_f64(ty, f64::INFINITY)),
            (Self::Max, true) => (Combine::MaxFast, from_f64(ty, f64::NEG_INFINITY)),
            _ => return None,
        })
    }
}

impl Rows {
    /// Checks a request against its function. The error is words that follow "as".
    pub(crate) fn new(module: &Module, function: Symbol, request: &Request) -> Result<Self, String> {
        let func = module.function(function).ok_or("it is not a function with a body")?;
        let (params, results) = (func.param_types(), func.result_types());
        let outputs =
            if request.outputs.is_empty() { vec![Output::Array; results.len()] } else { request.outputs.clone() };
        if request.inputs.len() != params.len() {
            return Err(format!(
                "it needs an input for each parameter, which makes {} and not {}",
                params.len(),
                request.inputs.len()
            ));
        }
        if outputs.len() != results.len() {
            return Err(format!(
                "it needs an output for each result, which makes {} and not {}",
                results.len(),
                outputs.len()
            ));
        }
        if params.iter().chain(&results).any(|ty| ty.is_vector()) {
            return Err("it takes or returns a vector".into());
        }
        let inputs: Vec<_> = request.inputs.iter().copied().zip(params.iter().map(|&ty| Scalar::of(ty))).collect();
        let outputs: Vec<_> = outputs.into_iter().zip(results.iter().map(|&ty| Scalar::of(ty))).collect();
        let index = match *inputs.iter().filter(|(input, _)| *input == Input::Index).collect::<Vec<_>>() {
            [] => Scalar::I64,
            [&(_, index @ (Scalar::I32 | Scalar::I64))] => index,
            [_] => return Err("its index is neither an i32 nor an i64".into()),
            _ => return Err("only one parameter can be the index".into()),
        };
        if inputs.iter().any(|&(input, scalar)| input == Input::Pointer && scalar != Scalar::I64) {
            return Err("only an i64 can be a pointer".into());
        }
        match *outputs.iter().filter(|(output, _)| *output == Output::Keep).collect::<Vec<_>>() {
            [(_, scalar)] if scalar.is_float() => Err("a float cannot say whether a row is kept".into()),
            [_, _, ..] => Err("only one result can say whether a row is kept".into()),
            _ => Ok(Self { function, inputs, outputs, index }),
        }
    }

    fn filters(&self) -> bool {
        self.outputs.iter().any(|&(output, _)| output == Output::Keep)
    }

    /// How a host sees the kernel.
    pub(crate) fn export(&self, module: &Module, symbol: Symbol) -> Export {
        use interface::Type;

        let func = module.function(self.function).expect("`new` has found a function");
        let scalar_params = func.params(func.entry());
        let is_uniform = |position: usize| matches!(self.inputs[position].0, Input::Uniform | Input::Pointer);
        let offsets: Values =
            (0..self.inputs.len()).filter(|&at| !is_uniform(at)).map(|at| scalar_params[at]).collect();
        let guessed = pointers::find(func, pointers::Order::Any { offsets: &offsets });
        let are_marked = self.inputs.iter().any(|&(input, _)| input == Input::Pointer);

        let mut params = Vec::new();
        for (position, &(input, scalar)) in self.inputs.iter().enumerate() {
            let ty = match input {
                Input::Index => continue,
                Input::Varying => Type::pointer_to(Type::Scalar(scalar), true),
                Input::Uniform if are_marked || !guessed.contains(scalar_params[position]) => Type::Scalar(scalar),
                Input::Uniform | Input::Pointer => Type::pointer_to(Type::Void, false),
            };
            params.push(Param { name: format!("arg{position}"), ty });
        }
        for (position, &(_, scalar)) in self.outputs.iter().enumerate().filter(|(_, row)| row.0.has_pointer()) {
            params.push(Param { name: format!("result{position}"), ty: Type::pointer_to(Type::Scalar(scalar), false) });
        }
        params.extend(["start", "end"].map(|name| Param { name: name.into(), ty: Type::Scalar(self.index) }));
        Export {
            name: module.symbols[symbol].name.clone(),
            symbol,
            vectorcall_bytes: None,
            body: symbol,
            masked: false,
            params,
            result: if self.filters() { Type::Scalar(self.index) } else { Type::Void },
            in_header: true,
        }
    }

    /// Defines the kernel. Gives the reasons why the function, or some of its callees, run for one row at a time.
    pub(crate) fn define(&self, cx: &mut Context, symbol: Symbol) -> Result<Vec<Obstacle>, Fault> {
        let shape_of = |&(input, _): &(Input, Scalar)| match input {
            Input::Uniform | Input::Pointer => Shape::Uniform,
            Input::Index => Shape::PerRow,
            Input::Varying => Shape::Varying,
        };
        let signature = Signature { symbol: self.function, params: self.inputs.iter().map(shape_of).collect() };
        let (plans, obstacles) = match plan::with_callees(cx.module, &signature, cx.settings.lanes) {
            Ok(planned) => planned,
            Err(obstacle) => (Vec::new(), vec![obstacle]),
        };
        let mut symbols = vec![symbol];
        for plan in plans.iter().skip(1) {
            let name =
                format!("{}.x{}.{}", cx.module.symbols[plan.symbol].name, cx.settings.lanes, cx.module.symbols.len());
            symbols.push(cx.module.declare(name, Linkage::Local));
        }

        let export = self.export(cx.module, symbol);
        let taken = |param: &Param| match param.ty.scalar() {
            Some(scalar) if cx.settings.has_narrow_params => scalar.uniform(),
            _ => param.ty.passed_as(),
        };
        let params: Vec<Type> = export.params.iter().map(taken).collect();
        let mut func = Func::new(Conv::C, &params, self.filters().then(|| self.index.uniform()).as_slice());
        let mut kernel = Kernel::new(&mut func, cx.settings);
        let scalar = cx.module.function(self.function).expect("`new` has found a function");
        kernel.locate(scalar.loc(scalar.terminator(scalar.entry())));
        let mut mask_with_bitmap = None;
        let kept = self.build_loop(&mut kernel, |kernel, args| {
            if plans.is_empty() {
                return self.call_for_each_lane(kernel, cx.module, args);
            }
            let mask = kernel.mask();
            let mut emitter = Emitter::new(kernel, cx, &plans, 0, &symbols);
            let results = emitter.body(args);
            mask_with_bitmap = emitter.has_read_bitmap.then_some(mask);
            results
        });
        kernel.finish(kept.as_slice())?;
        // Bounds checks need to know the whole gangs, to test their range before the loop.
        if let Some(mask) = mask_with_bitmap.filter(|_| !cx.has_bounds_checks) {
            forgo_useless_tail(&mut func, mask);
        }
        cx.module.define(symbol, Definition::Function(Box::new(func), Inline::ByCost));
        define_callees(cx, &plans, &symbols)?;
        Ok(obstacles)
    }

    fn call_for_each_lane(&self, kernel: &mut Kernel, module: &Module, args: &[Value]) -> Values {
        let scalar = module.function(self.function).expect("`new` has found a function");
        let (conv, results) = (scalar.conv(), scalar.result_types());
        kernel.map_lanes(args, &results, |kernel, args| kernel.call(self.function, conv, &results, args))
    }

    /// Gives how many rows were kept, if the kernel filters.
    fn build_loop(&self, kernel: &mut Kernel, row: impl FnOnce(&mut Kernel, &[Value]) -> Values) -> Option<Value> {
        let mut params = kernel.params().into_iter();
        let mut next_param = || params.next().expect("the kernel has a parameter for each of these");
        let sources: Vec<Option<Value>> =
            self.inputs.iter().map(|&(input, _)| (input != Input::Index).then(&mut next_param)).collect();
        let mut sinks = Vec::new();
        for &(output, scalar) in &self.outputs {
            let total = output.reduction(scalar.uniform()).map(|(combine, bits)| {
                let start = kernel.constant(scalar.varying(kernel.lanes()), bits);
                (combine, kernel.variable_with(start))
            });
            sinks.push(Sink { output, scalar, pointer: output.has_pointer().then(&mut next_param), total });
        }
        let range = Range { start: next_param(), end: next_param(), scalar: self.index };
        let zero = kernel.constant(I64, 0);
        let kept = self.filters().then(|| kernel.variable_with(zero));

        // A scalar function cannot tell which rows share a gang.
        let (foreach, indices) = kernel.begin_foreach(&[range], Spread::Row, Unroll::ByCost, None);
        let args = self.read_inputs(kernel, &sources, indices[0]);
        let results = row(kernel, &args);
        self.write_outputs(kernel, &sinks, &results, indices[0], kept);
        kernel.end_foreach(foreach);

        for sink in &sinks {
            if let (Some((combine, total)), Some(pointer)) = (sink.total, sink.pointer) {
                let lanes = kernel.get(total);
                let reduced = kernel.op(Op::Reduce(combine), sink.scalar.uniform(), &[lanes]);
                kernel.store(sink.scalar, Stored::Uniform, pointer, reduced, Write::Assign);
            }
        }
        let count = kernel.get(kept?);
        Some(kernel.convert(Scalar::I64, self.index, count))
    }

    fn read_inputs(&self, kernel: &mut Kernel, sources: &[Option<Value>], index: Value) -> Values {
        let mut args = Values::new();
        for (&(input, scalar), &source) in self.inputs.iter().zip(sources) {
            args.push(match source {
                None => index,
                Some(array) if input == Input::Varying => {
                    let address = kernel.index(array, self.index, index, scalar.bytes().into());
                    kernel.load(scalar, Stored::Uniform, address)
                }
                Some(passed) if kernel.ty(passed) == I32 => kernel.convert(Scalar::I32, scalar, passed),
                Some(passed) => passed,
            });
        }
        args
    }

    fn write_outputs(
        &self,
        kernel: &mut Kernel,
        sinks: &[Sink],
        results: &[Value],
        index: Value,
        kept: Option<Variable>,
    ) {
        let mut lanes = kernel.mask();
        for (_, &keeps) in sinks.iter().zip(results).filter(|(sink, _)| sink.output == Output::Keep) {
            let keeps = kernel.nonzero(keeps);
            lanes = kernel.restrict(lanes, keeps);
        }
        let count = kept.map(|kept| kernel.get(kept));
        for (sink, &value) in sinks.iter().zip(results) {
            let bytes = sink.scalar.bytes().into();
            match (sink.total, sink.pointer, count) {
                (Some((combine, total)), ..) => {
                    // A lane that is not kept adds nothing, which keeps the blend out of the chain of additions.
                    let (_, nothing) = sink.output.reduction(sink.scalar.uniform()).expect("the sink has a total");
                    let nothing = kernel.constant(kernel.ty(value), nothing);
                    let (value, earlier) = (kernel.select(lanes, value, nothing), kernel.get(total));
                    let combined = kernel.apply(combine.op(), value, earlier);
                    kernel.set(total, combined, Write::Initialize);
                }
                (None, Some(array), Some(count)) => {
                    let address = kernel.index(array, Scalar::I64, count, bytes);
                    kernel.effect(Op::CompressStore(Mem::default()), &[value, address, lanes]);
                }
                (None, Some(array), None) => {
                    let address = kernel.index(array, self.index, index, bytes);
                    kernel.store(sink.scalar, Stored::Uniform, address, value, Write::Assign);
                }
                (None, None, _) => {}
            }
        }
        if let Some((kept, count)) = kept.zip(count) {
            let bits = kernel.mask_bits(lanes);
            let added = kernel.op(Op::Popcnt, I64, &[bits]);
            let count = kernel.apply(Op::Add, count, added);
            kernel.set(kept, count, Write::Initialize);
        }
    }
}

/// Keeps the tail in the loop of a kernel that reads a bitmap, unless some access or call has the loop's own `mask`.
///
/// A filter often starts with a test for null, and then all else is under narrower masks. A copy of the loop for whole
/// gangs would drop none of those, nor run several gangs at once, and takes a third of the time to compile.
fn forgo_useless_tail(func: &mut Func, mask: Value) {
    let mask = func.resolve(mask);
    if func.each_inst().any(|inst| !func.op(inst).is_pure() && func.args(inst).contains(&mask)) {
        return;
    }
    for inst in func.all_insts() {
        if let Node::WholeGang { condition, .. } = func.node(inst) {
            func.replace(inst, &[condition]);
        }
    }
}
