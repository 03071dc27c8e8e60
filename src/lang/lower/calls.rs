//! Calls of functions, through pointers too, and the library's built-ins.

use super::Lowerer;
use super::places::{Location, Memory};
use crate::ir::types::I8;
use crate::ir::{Conv, Op, Symbol, Type, Value, Values};
use crate::kernel::{Typed, Write};
use crate::lang::typed::{Call, Callee, Expr, Visibility};
use crate::lang::types::{Convention, Signature, Ty};
use smallvec::smallvec;

/// What a call instruction names.
#[derive(Clone, Copy)]
pub(super) enum Target {
    Symbol(Symbol),
    /// Uniform.
    Address(Value),
}

impl<'c> Lowerer<'_, 'c, '_> {
    /// A call whose result is not large.
    pub(super) fn call(&mut self, call: &'c Call) -> Values {
        if !self.types[call.signature].result.is_aggregate() {
            return self.call_with_result(call, None);
        }
        let result = self.call_into_memory(call);
        self.load(Location::Memory(result))
    }

    /// A call whose result is an aggregate.
    pub(super) fn call_into_memory(&mut self, call: &'c Call) -> Memory {
        let result = self.temporary(self.types[call.signature].result);
        self.call_with_result(call, Some(result));
        result
    }

    fn call_with_result(&mut self, call: &'c Call, result: Option<Memory>) -> Values {
        let signature = &self.types[call.signature];
        let id = match &call.callee {
            Callee::Direct(id) => *id,
            Callee::Indirect(pointer) => {
                let (address, args) = (self.scalar(pointer), self.arguments(call, result));
                if pointer.ty.is_varying() {
                    return self.call_each(address, signature, args, result);
                }
                return self.call_pointer(address, signature, args);
            }
        };
        let (function, args) = (&self.cx.program.functions[id], self.arguments(call, result));
        if function.visibility == Visibility::Library {
            return self.library_body(function, &args);
        }
        let symbol = self.cx.direct_symbol(id);
        if self.cx.has_register_calls(function) {
            return self.call_with_registers(symbol, signature, &args);
        }
        self.call_target(Target::Symbol(symbol), signature, args)
    }

    /// The address for the result, if there is one, and then the arguments. An aggregate is the address of a new copy.
    fn arguments(&mut self, call: &'c Call, result: Option<Memory>) -> Values {
        let mut args = Values::new();
        if let Some(result) = result {
            args.push(result.address);
        }
        for arg in &call.args {
            if arg.ty.is_aggregate() {
                let copy = self.temporary(arg.ty);
                self.write(copy, arg, Write::Initialize);
                args.push(copy.address);
            } else {
                args.push(self.scalar(arg));
            }
        }
        args
    }

    pub(super) fn call_target(&mut self, target: Target, signature: &Signature, mut args: Values) -> Values {
        match signature.convention {
            Convention::C | Convention::Vectorcall => return self.call_by_c_convention(target, signature, &args),
            Convention::Masked => args.push(self.kernel.mask()),
            Convention::Unmasked | Convention::Task => {}
        }
        self.emit_call(target, Conv::Lanes, &self.types.result_types(signature), &args)
    }

    pub(super) fn emit_call(&mut self, target: Target, conv: Conv, results: &[Type], args: &[Value]) -> Values {
        match target {
            Target::Symbol(symbol) => self.kernel.call(symbol, conv, results, args),
            Target::Address(address) => self.kernel.call_address(address, conv, results, args),
        }
    }

    /// Calls each function that some lane points to, once, with the lanes that point to it.
    fn call_each(
        &mut self,
        addresses: Value,
        signature: &Signature,
        mut args: Values,
        result: Option<Memory>,
    ) -> Values {
        let variable = self.types.result_types(signature).first().map(|&ty| self.kernel.variable(ty));
        // A callee may write all lanes of its result, so each gets memory of its own, from which its lanes are copied.
        let own_result = result.map(|result| self.temporary(result.ty));
        if let Some(own) = own_result {
            args[0] = own.address;
        }
        let (serial, address) = self.kernel.begin_each_value(addresses);
        let params = args.iter_mut().skip(usize::from(result.is_some())).zip(&signature.params);
        for (arg, &ty) in params.filter(|(_, ty)| ty.is_aggregate()) {
            // A function may change its copy, and the next must not see that.
            let copy = self.temporary(ty);
            self.transfer(copy, Some(Memory::at(*arg, ty)), Write::Initialize);
            *arg = copy.address;
        }
        let values = self.call_pointer(address, signature, args);
        if let Some(variable) = variable {
            self.kernel.set(variable, values[0], Write::Assign);
        }
        if let Some(result) = result {
            self.transfer(result, own_result, Write::Assign);
        }
        self.kernel.end_serial(serial);
        variable.map(|variable| self.kernel.get(variable)).into_iter().collect()
    }

    /// Builds a library function for a client that has its arguments' values. `call` says how they convert.
    pub(in crate::lang) fn library_call(&mut self, call: &Call, args: &[Typed]) -> Option<Typed> {
        let (Callee::Direct(id), signature) = (&call.callee, &self.types[call.signature]) else { return None };
        let converted = |(arg, param): (&Typed, &Ty)| {
            let value = self.kernel.convert(arg.scalar, param.representation(), arg.value);
            if param.is_varying() { self.kernel.broadcast(param.representation(), value) } else { value }
        };
        let args: Values = args.iter().zip(&signature.params).map(converted).collect();
        let results = self.library_body(&self.cx.program.functions[*id], &args);
        Some(Typed { value: *results.first()?, scalar: signature.result.representation() })
    }

    pub(super) fn builtin(&mut self, op: Op, args: &'c [Expr], ty: Ty) -> Values {
        let operands: Values = args.iter().map(|arg| self.scalar(arg)).collect();
        if op == Op::Random {
            let target = self.memory_at_pointer(operands[0], args[0].ty);
            let results = Values::from_slice(self.kernel.inst(op, &[self.types.register_type(target.ty), I8], &[]));
            self.store(Location::Memory(target), &results[..1], Write::Assign);
            return smallvec![results[1]];
        }
        if ty.is_void() {
            self.kernel.effect(op, &operands);
            return Values::new();
        }
        let result = self.types.register_type(ty);
        smallvec![if op == Op::Bitcast {
            self.kernel.reinterpret(result, operands[0])
        } else {
            self.kernel.op(op, result, &operands)
        }]
    }
}
