//! The platform's C convention, in both directions: the entries that C calls, and calls of C functions.
//!
//! [`crate::abi`] says how each value is cut into pieces, and in what order they are passed. This file builds the code
//! that follows such a [`Plan`]: [`Lowerer::send`] turns a value into its pieces, and [`Lowerer::receive`] turns them
//! back. An entry receives its arguments and sends its result, and a call does the opposite.

mod plan;
mod pointers;

use super::calls::Target;
use super::places::{Location, Memory};
use super::{Context, Lowerer};
use crate::abi::{Passing, Planned};
use crate::ir::types::I32;
use crate::ir::{Conv, Definition, Fault, Inline, Mem, Op, Symbol, Type, Value, Values};
use crate::kernel::{Scalar, Write};
use crate::lang::typed::{FunctionId, Visibility};
use crate::lang::types::{Convention, Signature, Ty};
use plan::{Argument, Caller, Plan};
use smallvec::smallvec;

impl Context<'_> {
    fn c_function_plan(&self, signature: &Signature, is_vectorcall: bool, caller: Caller) -> Planned<Plan> {
        self.check_callbacks(signature)?;
        self.plan(signature.result, &signature.params, is_vectorcall, caller)
    }

    /// The function that C calls by name, which calls the body with all lanes on.
    pub(super) fn c_entry(&mut self, id: FunctionId) -> Result<Definition, Fault> {
        let function = &self.program.functions[id];
        let signature = &self.types[function.signature];
        let caller =
            if matches!(function.visibility, Visibility::Export { .. }) { Caller::Header } else { Caller::Any };
        let plan = self
            .c_function_plan(signature, self.has_vectorcall_entry(function), caller)
            .map_err(|message| Fault { loc: function.span.loc(), message })?;
        let body = self.function_symbol(id);
        let (params, results) = (plan.param_types(), plan.result.passing.types());
        let func = self.build(function, (plan.conv, &params, &results), |lowerer, params| {
            lowerer.begin_function(id, true);
            let args = lowerer.receive_arguments(&plan, params);
            lowerer.show_arguments(id, &args);
            let all_on = lowerer.kernel.mask();
            lowerer.call_body(body, signature, &plan, args, all_on)
        })?;
        Ok(Definition::Function(func, Inline::ByCost))
    }
}

impl Lowerer<'_, '_, '_> {
    /// Turns an entry's parameters into the arguments that an ISPC function takes, apart from the mask.
    fn receive_arguments(&mut self, plan: &Plan, params: &[Value]) -> Values {
        // The convention may pass the pieces in another order than the arguments have, and with padding between them.
        let mut numbered = Vec::new();
        for (planned, &param) in plan.params.iter().zip(params) {
            if let Some(index) = planned.piece {
                numbered.push((index, param));
            }
        }
        numbered.sort_unstable();
        let mut pieces = numbered.into_iter().map(|(_, param)| param);

        let mut args = Values::new();
        if plan.result.passing.is_address() {
            args.extend(pieces.next());
        } else if plan.result.ty.is_aggregate() {
            args.push(self.temporary(plan.result.ty).address);
        }
        for argument in &plan.args {
            args.extend(self.receive(argument, &mut pieces, None));
        }
        args
    }

    /// Calls an ISPC function with what [`Self::receive_arguments`] gave, and gives the pieces of its result.
    fn call_body(&mut self, body: Symbol, signature: &Signature, plan: &Plan, mut args: Values, mask: Value) -> Values {
        // C may want a result in memory that ISPC returns in registers.
        let is_stored_here = plan.result.passing.is_address() && !signature.result.is_aggregate();
        let destination = is_stored_here.then(|| args.remove(0));
        if signature.convention == Convention::Masked {
            args.push(mask);
        }
        if plan.args.iter().chain([&plan.result]).all(|argument| !argument.ty.is_aggregate()) {
            self.promise_distinct(signature, &args);
        }
        let results = self.kernel.call(body, Conv::Lanes, &self.types.result_types(signature), &args);
        if signature.result.is_void() {
            return Values::new();
        }
        let result = if signature.result.is_aggregate() { args[0] } else { results[0] };
        self.send(&plan.result, result, destination)
    }

    /// Calls an `extern "C"` function. `args` are as an ISPC function would take them, with no mask.
    pub(super) fn call_by_c_convention(&mut self, target: Target, signature: &Signature, args: &[Value]) -> Values {
        let is_vectorcall = signature.convention == Convention::Vectorcall;
        match self.cx.c_function_plan(signature, is_vectorcall, Caller::Any) {
            Ok(plan) => self.call_by_plan(target, &plan, args, None),
            Err(message) => {
                self.kernel.refuse(self.kernel.loc(), &message);
                self.types.result_types(signature).into_iter().map(|ty| self.kernel.undefined(ty)).collect()
            }
        }
    }

    /// A `mask` follows all that the plan passes.
    fn call_by_plan(&mut self, target: Target, plan: &Plan, args: &[Value], mask: Option<Value>) -> Values {
        let (destination, args) = match args.split_first() {
            Some((&address, rest)) if plan.result.ty.is_aggregate() => (Some(address), rest),
            _ => (None, args),
        };
        let mut pieces = Values::new();
        if plan.result.passing.is_address() {
            pieces.push(destination.unwrap_or_else(|| self.temporary(plan.result.c_type).address));
        }
        for (argument, &value) in plan.args.iter().zip(args) {
            pieces.extend(self.send(argument, value, None));
        }
        let mut operands = Values::new();
        for param in &plan.params {
            operands.push(match param.piece {
                Some(index) => pieces[index],
                None => self.kernel.constant(param.ty, 0),
            });
        }
        operands.extend(mask);

        let mut results = self.emit_call(target, plan.conv, &plan.result.passing.types(), &operands);
        if plan.result.passing.is_address() {
            // The callee returns the address that it was given, but the optimiser knows more about our own copy.
            results[0] = pieces[0];
        }
        let value = self.receive(&plan.result, &mut results.into_iter(), destination);
        if destination.is_some() { Values::new() } else { value.into_iter().collect() }
    }

    /// The pieces of a value, or of the aggregate at an address. A value that must be in memory goes to
    /// `destination`, or to a new slot.
    fn send(&mut self, argument: &Argument, mut value: Value, destination: Option<Value>) -> Values {
        let ty = argument.c_type;
        if argument.is_mask() {
            let [on, off] = [u64::MAX, 0].map(|bits| self.kernel.constant(self.types.register_type(ty), bits));
            value = self.kernel.select(value, on, off);
        }
        if let Passing::Direct(passed) = argument.passing {
            return smallvec![if is_extended(passed) { self.extend_for_c(ty, value) } else { value }];
        }
        let mut address = value;
        if !ty.is_aggregate() {
            address = destination.unwrap_or_else(|| self.temporary(ty).address);
            self.store(Location::Memory(Memory::at(address, ty)), &[value], Write::Initialize);
        }
        match &argument.passing {
            Passing::Pieces(types) => {
                let addresses = self.piece_addresses(address, types);
                let load = |(&ty, address)| self.kernel.op(Op::Load(Mem::default()), ty, &[address]);
                types.iter().zip(addresses).map(load).collect()
            }
            Passing::Members(_) => {
                let members = self.load(Location::Memory(Memory::at(address, ty)));
                let types = self.types.scalar_types(ty);
                types.into_iter().zip(members).map(|(ty, member)| self.extend_for_c(ty, member)).collect()
            }
            _ => smallvec![address],
        }
    }

    /// A value from its pieces, or the address of an aggregate. That is put together at `destination`, or in a new
    /// slot. There is none for `void`.
    fn receive(
        &mut self,
        argument: &Argument,
        pieces: &mut impl Iterator<Item = Value>,
        destination: Option<Value>,
    ) -> Option<Value> {
        let ty = argument.c_type;
        let mut next_piece = || pieces.next().expect("the plan has counted the pieces");
        let mut value = match &argument.passing {
            Passing::Nothing => return None,
            &Passing::Direct(passed) if is_extended(passed) => self.narrow_from_c(ty, next_piece()),
            Passing::Direct(_) => next_piece(),
            Passing::Address => next_piece(),
            Passing::Pieces(types) => {
                let start = destination.unwrap_or_else(|| self.temporary(ty).address);
                for address in self.piece_addresses(start, types) {
                    self.kernel.effect(Op::Store(Mem::default()), &[next_piece(), address]);
                }
                start
            }
            Passing::Members(_) => {
                let start = destination.unwrap_or_else(|| self.temporary(ty).address);
                let mut members = Values::new();
                for member in self.types.scalar_types(ty) {
                    members.push(self.narrow_from_c(member, next_piece()));
                }
                self.store(Location::Memory(Memory::at(start, ty)), &members, Write::Initialize);
                start
            }
        };
        if !ty.is_aggregate() && !matches!(argument.passing, Passing::Direct(_)) {
            value = self.load(Location::Memory(Memory::at(value, ty)))[0];
        }
        if argument.is_mask() {
            value = self.kernel.convert(ty.representation(), Scalar::Bool, value);
        }
        Some(value)
    }

    fn piece_addresses(&mut self, start: Value, types: &[Type]) -> Values {
        let (mut addresses, mut offset) = (Values::new(), 0);
        for ty in types {
            addresses.push(self.kernel.offset(start, offset));
            offset += u64::from(ty.bytes());
        }
        addresses
    }

    /// Widens a narrow scalar to [what it is passed as](Scalar::passed_as). Code from Clang counts on an integer being
    /// extended.
    fn extend_for_c(&mut self, ty: Ty, value: Value) -> Value {
        if !is_narrow_scalar(ty) {
            return value;
        }
        let bits = if ty.representation() == Scalar::F16 { Scalar::U16 } else { ty.representation() };
        let extended = self.kernel.convert(bits, Scalar::I32, value);
        self.kernel.reinterpret(ty.representation().passed_as(), extended)
    }

    /// Takes a narrow scalar out of the 32 bits that it is passed in. The other bits may be anything.
    fn narrow_from_c(&mut self, ty: Ty, piece: Value) -> Value {
        if !is_narrow_scalar(ty) {
            return piece;
        }
        let extended = self.kernel.reinterpret(I32, piece);
        let bits = if ty.representation().bytes() == 1 { Scalar::U8 } else { Scalar::U16 };
        self.kernel.convert(Scalar::I32, bits, extended)
    }
}

/// Whether a scalar that is passed as this type has been widened, if it is narrow. Apple's stack has it as it is.
fn is_extended(passed: Type) -> bool {
    passed.bytes() >= I32.bytes()
}

fn is_narrow_scalar(ty: Ty) -> bool {
    !ty.is_varying() && ty.representation().bytes() < 4
}
