//! Builds one function's recorded steps, by calls on the [`Kernel`].

use super::record::{Callee, Function, Id, Pointee, Record, Step, Ty};
use super::replay::Context;
use crate::abi::interface::Type;
use crate::ir::types::I32;
use crate::ir::{Conv, Fault, Op, Value, Values};
use crate::kernel::foreach::Foreach;
use crate::kernel::serial::Serial;
use crate::kernel::{BinaryOp, Exit, Kernel, Range, Scalar, Spread, Stored, Typed, UnaryOp, Unroll, Variable, Write};
use crate::source::Trap;
use rustc_hash::FxHashMap;

/// The scalar that a narrower one is extended to, in C's calls and as the index of a `foreach`.
fn promoted(scalar: Scalar) -> Scalar {
    if scalar.bytes() < 4 { Scalar::I32 } else { scalar }
}

/// A scalar from the register in which C has passed it.
fn from_register(kernel: &mut Kernel, scalar: Scalar, passed: Value) -> Value {
    // Only the low byte of a `bool` is sure to be set.
    let stored = if scalar == Scalar::Bool { Scalar::U8 } else { scalar };
    let is_promoted = kernel.ty(passed).lane_type() != stored.uniform();
    let narrowed = if is_promoted { kernel.convert(promoted(stored), stored, passed) } else { passed };
    kernel.convert(stored, scalar, narrowed)
}

fn describe(ty: Option<Ty>) -> String {
    match ty {
        Some(Ty { scalar, is_varying }) => format!("a {} {scalar:?}", if is_varying { "varying" } else { "uniform" }),
        None => "nothing".into(),
    }
}

pub(super) struct Player<'a, 'c> {
    kernel: Kernel<'a>,
    function: &'a Function,
    cx: &'a mut Context<'c>,
    values: FxHashMap<Id, Value>,
    variables: FxHashMap<Id, Variable>,
    /// The open `foreach`, with its indices.
    foreach: Option<(Foreach, Values)>,
    /// The open loops over lanes or values, the outermost first.
    serials: Vec<Serial>,
}

impl<'a, 'c> Player<'a, 'c> {
    pub(super) fn new(kernel: Kernel<'a>, function: &'a Function, cx: &'a mut Context<'c>) -> Self {
        let (values, variables, foreach, serials) = Default::default();
        Self { kernel, function, cx, values, variables, foreach, serials }
    }

    pub(super) fn play_all(mut self) -> Result<(), Fault> {
        let Function { is_kernel, place, result, ref records, .. } = *self.function;
        self.kernel.locate(self.cx.loc(place));
        self.bind_params();
        let lanes = self.kernel.lanes();
        self.kernel.begin_body(result.map(|ty| ty.in_registers(lanes)).as_slice());
        for (id, record) in records.iter().enumerate() {
            let loc = self.cx.loc(record.place);
            self.kernel.locate(loc);
            self.play(id, record).map_err(|message| Fault { loc, message })?;
        }
        let mut results = self.kernel.end_body();
        if let Some(Ty { scalar, .. }) = result.filter(|_| is_kernel) {
            results[0] = self.kernel.convert(scalar, promoted(scalar), results[0]);
        }
        self.kernel.finish(&results)
    }

    /// A parameter may have been declared inside a branch, and used after it. So all are bound first.
    fn bind_params(&mut self) {
        let (function, params) = (self.function, self.kernel.params());
        if !function.is_kernel {
            self.kernel.start_with_mask(params[function.params.len()]);
        }
        for (id, record) in function.records.iter().enumerate() {
            let Step::Param(position) = record.step else { continue };
            let (scalar, passed) = (function.params[position].ty.scalar, params[position]);
            self.values
                .insert(id, if function.is_kernel { from_register(&mut self.kernel, scalar, passed) } else { passed });
        }
    }

    fn play(&mut self, id: Id, record: &Record) -> Result<(), String> {
        // A variable is known by the step that declared it, and has no value of its own.
        let variable = record.args.first().and_then(|first| self.variables.get(first)).copied();
        let mut operands = Vec::new();
        for arg in &record.args {
            if let (Some(&value), Some(ty)) = (self.values.get(arg), self.function.records[*arg].ty) {
                operands.push(Typed { value, scalar: ty.scalar });
            }
        }
        let result = match (&record.step, record.ty) {
            (Step::Param(_), _) => None,
            (Step::Declare, _) => {
                self.variables.insert(id, self.kernel.variable_with(operands[0].value));
                None
            }
            (Step::Call(callee, name), wanted) => self.call(callee, name, &operands, wanted)?,
            (step, Some(ty)) => Some(self.expression(step, ty, variable, &operands)?),
            (_, None) => {
                self.statement(id, variable, &operands);
                None
            }
        };
        self.values.extend(result.map(|value| (id, value)));
        Ok(())
    }

    fn expression(
        &mut self,
        step: &Step,
        ty: Ty,
        variable: Option<Variable>,
        operands: &[Typed],
    ) -> Result<Value, String> {
        let (kernel, scalar) = (&mut self.kernel, ty.scalar);
        let lanes = kernel.lanes();
        let copies = |stored: Stored| if stored == Stored::Varying { lanes } else { 1 };
        Ok(match (step, operands) {
            (&Step::Constant(bits), []) => kernel.constant(scalar.uniform(), bits),
            (&Step::Unary(op), [operand]) => kernel.unary(op, scalar, operand.value),
            (&Step::Binary(op), [a, b]) => kernel.binary(op, scalar, a.value, b.value),
            (&Step::Compare(comparison), [a, b]) => kernel.compare(comparison, a.scalar, a.value, b.value),
            (Step::Op(Op::Bitcast), [operand]) => kernel.reinterpret(ty.in_registers(lanes), operand.value),
            (&Step::Op(op), _) => {
                let args: Values = operands.iter().map(|operand| operand.value).collect();
                kernel.op(op, ty.in_registers(lanes), &args)
            }
            (Step::Convert, [operand]) => kernel.convert(operand.scalar, scalar, operand.value),
            (Step::Broadcast, [operand]) => kernel.broadcast(scalar, operand.value),
            (Step::Select, [condition, a, b]) => kernel.select(condition.value, a.value, b.value),
            (Step::LaneIndex, []) => kernel.lane_numbers(I32, 1),
            (Step::LaneCount, []) => kernel.constant(I32, lanes.into()),
            (Step::MaskFromBits, [bits]) => kernel.mask_from_bits(bits.value),
            (Step::Get, []) if let Some(variable) = variable => kernel.get(variable),
            (Step::Table(bytes, align), []) => kernel.symbol_address(self.cx.table(bytes, *align)),
            (&Step::Global(position), []) => {
                let (name, shape) = &self.function.globals[position];
                kernel.symbol_address(self.cx.global(name, shape)?)
            }
            (&Step::Array(stored, bytes, align), []) => kernel.slot(bytes as u32 * copies(stored), align.max(32)),
            (&Step::Address(stored, bytes), [pointer, index]) => {
                kernel.index(pointer.value, index.scalar, index.value, bytes * u64::from(copies(stored)))
            }
            (&Step::Load(stored), [address]) => kernel.load(scalar, stored, address.value),
            (&Step::Index(dimension), []) => {
                let (_, indices) = self.foreach.as_ref().expect("an index follows its `foreach`");
                kernel.convert(promoted(scalar), scalar, indices[dimension])
            }
            (Step::EachLane | Step::EachValue, _) => {
                let (serial, value) = match operands.first() {
                    Some(values) => kernel.begin_each_value(values.value),
                    None => kernel.begin_each_lane(),
                };
                self.serials.push(serial);
                value
            }
            _ => unreachable!("the builder has recorded the wrong operands for {step:?}"),
        })
    }

    fn statement(&mut self, id: Id, variable: Option<Variable>, operands: &[Typed]) {
        let (kernel, records) = (&mut self.kernel, &self.function.records);
        let paired = "the builder pairs each end with a start";
        match (&records[id].step, operands) {
            (Step::Set, [new]) if let Some(variable) = variable => kernel.set(variable, new.value, Write::Assign),
            (Step::Increment, []) if let (Some(variable), Some(ty)) = (variable, records[records[id].args[0]].ty) => {
                let current = kernel.get(variable);
                let one = kernel.constant(kernel.ty(current), 1);
                let next = kernel.binary(BinaryOp::Add, ty.scalar, current, one);
                kernel.set(variable, next, Write::Assign);
            }
            (&Step::Store(stored), [address, new]) => {
                kernel.store(new.scalar, stored, address.value, new.value, Write::Assign)
            }
            (Step::If, [condition]) => kernel.begin_if(condition.value),
            (Step::Else, []) => kernel.begin_else(),
            (Step::EndIf, []) => kernel.end_if(),
            (Step::Loop, []) => kernel.begin_loop(Unroll::ByCost),
            (Step::While, [condition]) => kernel.loop_while(condition.value),
            (Step::NextRound, []) => kernel.begin_step(),
            (Step::EndLoop, []) => kernel.end_loop(),
            (&Step::Foreach(spread), bounds) => self.begin_foreach(id, spread, bounds),
            (Step::EndForeach, []) => kernel.end_foreach(self.foreach.take().expect(paired).0),
            (Step::EndEach, []) => kernel.end_serial(self.serials.pop().expect(paired)),
            (Step::Unmasked, []) => kernel.begin_unmasked(),
            (Step::EndUnmasked, []) => kernel.end_unmasked(),
            (&Step::Leave(exit), []) => kernel.leave(exit),
            (Step::Return, results) => self.leave_with(results.first().copied()),
            (Step::Assert(message), [condition]) => {
                let fails = kernel.unary(UnaryOp::Not, Scalar::Bool, condition.value);
                kernel.fail_if(fails, Trap::Assertion, Some(self.cx.module.add_text(message)));
            }
            (Step::Assume, [condition]) => kernel.assume(condition.value),
            (step, _) => unreachable!("the builder has recorded the wrong operands for {step:?}"),
        }
    }

    fn begin_foreach(&mut self, id: Id, spread: Spread, bounds: &[Typed]) {
        let mut ranges = Vec::new();
        for pair in bounds.chunks(2) {
            let scalar = promoted(pair[0].scalar);
            let [start, end] = [pair[0], pair[1]].map(|bound| self.kernel.convert(bound.scalar, scalar, bound.value));
            ranges.push(Range { start, end, scalar });
        }
        let mut body = self.function.records[id..].iter().take_while(|record| !matches!(record.step, Step::EndForeach));
        let observer = body.find(|record| record.sees_lanes).map(|record| self.cx.loc(record.place));
        self.foreach = Some(self.kernel.begin_foreach(&ranges, spread, Unroll::ByCost, observer));
    }

    fn leave_with(&mut self, result: Option<Typed>) {
        if let (Some(Typed { value, scalar }), Some(ty)) = (result, self.function.result) {
            let value = if ty.is_varying { self.kernel.broadcast(scalar, value) } else { value };
            self.kernel.set_results(&[value]);
        }
        self.kernel.leave(Exit::Return);
    }

    /// A value as one of a type, if it has that type or is only less varying.
    fn fitted(&mut self, given: Typed, wanted: Ty) -> Option<Value> {
        let suits = given.scalar == wanted.scalar && (wanted.is_varying || !self.kernel.is_varying(given.value));
        suits.then(|| if wanted.is_varying { self.kernel.broadcast(given.scalar, given.value) } else { given.value })
    }

    fn type_of(&self, value: Typed) -> Ty {
        Ty { scalar: value.scalar, is_varying: self.kernel.is_varying(value.value) }
    }

    fn call(
        &mut self,
        callee: &Callee,
        name: &str,
        args: &[Typed],
        wanted: Option<Ty>,
    ) -> Result<Option<Value>, String> {
        let result = match callee {
            Callee::Own => self.call_own(name, args)?,
            Callee::Host(pointees) => self.call_host(name, args, pointees, wanted)?,
            Callee::Library(pointees) => {
                self.cx.library.call(&mut self.kernel, self.cx.module, name, args, pointees)?
            }
        };
        let Some(ty) = wanted else { return Ok(None) };
        match result.and_then(|result| self.fitted(result, ty)) {
            Some(value) => Ok(Some(value)),
            None => {
                let given = describe(result.map(|result| self.type_of(result)));
                Err(format!("`{name}` gives {given} where {} is wanted", describe(wanted)))
            }
        }
    }

    fn call_own(&mut self, name: &str, args: &[Typed]) -> Result<Option<Typed>, String> {
        let Some(&(callee, symbol)) = self.cx.functions.get(name).filter(|(callee, _)| !callee.is_kernel) else {
            return Err(format!("the program has no function `{name}`; a kernel cannot be called"));
        };
        if args.len() != callee.params.len() {
            return Err(format!("`{name}` takes {} arguments, but is given {}", callee.params.len(), args.len()));
        }
        let mut values = Values::new();
        for (&arg, param) in args.iter().zip(&callee.params) {
            let Some(value) = self.fitted(arg, param.ty) else {
                let [wanted, given] = [param.ty, self.type_of(arg)].map(|ty| describe(Some(ty)));
                return Err(format!("`{}` of `{name}` is {wanted}, but is given {given}", param.name));
            };
            values.push(value);
        }
        values.push(self.kernel.mask());
        let result = callee.result.map(|ty| ty.in_registers(self.kernel.lanes()));
        let results = self.kernel.call(symbol, Conv::Lanes, result.as_slice(), &values);
        Ok(callee.result.map(|ty| Typed { value: results[0], scalar: ty.scalar }))
    }

    fn call_host(
        &mut self,
        name: &str,
        args: &[Typed],
        pointees: &[Option<Pointee>],
        result: Option<Ty>,
    ) -> Result<Option<Typed>, String> {
        let declared = |(arg, pointee): (&Typed, &Option<Pointee>)| match pointee {
            Some(pointee) => Type::pointer_to(Type::Void, pointee.is_constant),
            None => Type::Scalar(arg.scalar),
        };
        let (params, scalar) = (args.iter().zip(pointees).map(declared).collect(), result.map(|ty| ty.scalar));
        let symbol = self.cx.import(name, params, scalar, self.kernel.loc())?;

        let kernel = &mut self.kernel;
        let values: Values =
            args.iter().map(|arg| kernel.convert(arg.scalar, promoted(arg.scalar), arg.value)).collect();
        let returned = scalar.map(Scalar::passed_as);
        let call = |kernel: &mut Kernel, values: &[Value]| kernel.call(symbol, Conv::C, returned.as_slice(), values);
        let is_per_lane =
            result.is_some_and(|ty| ty.is_varying) || values.iter().any(|&value| kernel.is_varying(value));
        let results =
            if is_per_lane { kernel.map_lanes(&values, returned.as_slice(), call) } else { call(kernel, &values) };
        Ok(scalar.map(|scalar| Typed { value: from_register(kernel, scalar, results[0]), scalar }))
    }
}
