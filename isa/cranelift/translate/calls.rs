//! Calls, returns, and the other operations that have effects.

use super::build::access_flags;
use super::{New, NotLegal, Translated, Translator};
use crate::ir::types::{I32, I64};
use crate::ir::{Combine, Conv, Definition, Inst, Node, Op, Symbol, Type, Value, Values};
use crate::isa::Referent;
use crate::isa::cranelift::{Helper, Named, call_conv, neon};
use cranelift_codegen::ir::{AbiParam, ArgumentPurpose, AtomicRmwOp, ExtFuncData, InstBuilder, Signature};
use smallvec::{SmallVec, smallvec};

type Types = SmallVec<[Type; 8]>;

fn atomic_operation(combine: Combine) -> Translated<AtomicRmwOp> {
    Ok(match combine {
        Combine::Add => AtomicRmwOp::Add,
        Combine::And => AtomicRmwOp::And,
        Combine::Or => AtomicRmwOp::Or,
        Combine::Xor => AtomicRmwOp::Xor,
        Combine::MinS => AtomicRmwOp::Smin,
        Combine::MinU => AtomicRmwOp::Umin,
        Combine::MaxS => AtomicRmwOp::Smax,
        Combine::MaxU => AtomicRmwOp::Umax,
        Combine::FAdd | Combine::MinFast | Combine::MaxFast => return Err(NotLegal),
    })
}

impl Translator<'_> {
    pub(super) fn signature(&self, conv: Conv, params: &[Type], results: &[Type]) -> Signature {
        let describe = |types: &[Type]| types.iter().map(|&ty| AbiParam::new(ty)).collect();
        let mut signature =
            Signature { params: describe(params), returns: describe(results), call_conv: call_conv(self.target) };
        // In the IR such a function also returns the address. Cranelift does that itself, and shows no result.
        if conv == Conv::ResultAddress && params.first() == Some(&I64) && results == [I64] {
            signature.params[0].purpose = ArgumentPurpose::StructReturn;
            signature.returns.clear();
        }
        signature
    }

    pub(super) fn leave(&mut self, results: &[Value]) {
        self.check_canary();
        let results = self.get_all(&results[..self.cursor.func.signature.returns.len()]);
        self.cursor.ins().return_(&results);
    }

    fn signature_of_call(&self, conv: Conv, args: &[New], results: &[Type]) -> Signature {
        self.signature(conv, &args.iter().map(|&arg| self.new_ty(arg)).collect::<Types>(), results)
    }

    /// A call's results as the IR has them, with the address that [`Self::signature`] has left out.
    fn results_of_call(&self, call: Inst, args: &[New], results: &[Type]) -> Values {
        let given = self.cursor.func.dfg.inst_results(call);
        if given.len() < results.len() { smallvec![args[0]] } else { given.into() }
    }

    pub(super) fn call_named(&mut self, callee: Named, conv: Conv, args: &[New], results: &[Type]) -> Values {
        let (name, signature) = (self.name(callee), self.signature_of_call(conv, args, results));
        let signature = self.cursor.func.import_signature(signature);
        // A linker adds a stub for a callee that turns out to be far away.
        let callee =
            self.cursor.func.import_function(ExtFuncData { name, signature, colocated: true, patchable: false });
        let call = self.cursor.ins().call(callee, args);
        self.results_of_call(call, args, results)
    }

    fn call_symbol(&mut self, callee: Symbol, conv: Conv, args: &[New], results: &[Type]) -> Values {
        let is_c_import = conv == Conv::C && matches!(self.module.symbols[callee].definition, Definition::Import);
        let needs_count = !self.is_neon() && is_c_import && args.iter().any(|&arg| !self.new_ty(arg).is_int());
        let named = if needs_count {
            Named::Helper(Helper::Variadic(callee))
        } else {
            Named::Referent(Referent::Callee(callee))
        };
        self.call_named(named, conv, args, results)
    }

    fn call_address(&mut self, callee: New, conv: Conv, args: &[New], results: &[Type]) -> Values {
        let signature = self.signature_of_call(conv, args, results);
        let signature = self.cursor.func.import_signature(signature);
        let call = self.cursor.ins().call_indirect(signature, callee, args);
        self.results_of_call(call, args, results)
    }

    /// Translates an operation of the classes `Barrier` and `Pinned`, and gives its results their new values.
    pub(super) fn effect(&mut self, inst: Inst, ty: Type) -> Translated<()> {
        let (results, args) = (self.func.results(inst), self.get_all(&self.func.args(inst)));
        let types: Types = results.iter().map(|&result| self.ty(result)).collect();
        let new_results = match self.func.op(inst) {
            Op::Call(callee, conv) => self.call_symbol(callee, conv, &args, &types),
            Op::CallIndirect(conv) => self.call_address(args[0], conv, &args[1..], &types),
            // These only tell the passes something.
            Op::Distinct | Op::Unroll(_) => Values::new(),
            _ => self.other_effect(self.func.node(inst), ty, &args)?.into_iter().collect(),
        };
        for (&result, new) in results.iter().zip(new_results) {
            self.values[result] = new.into();
        }
        Ok(())
    }

    fn other_effect(&mut self, node: Node, ty: Type, args: &[New]) -> Translated<Option<New>> {
        Ok(match (node, args) {
            (Node::AtomicSwap { .. }, &[address, value]) => {
                Some(self.cursor.ins().atomic_rmw(ty, access_flags(), AtomicRmwOp::Xchg, address, value))
            }
            (Node::Atomic { combine, .. }, &[address, value]) => {
                Some(self.cursor.ins().atomic_rmw(ty, access_flags(), atomic_operation(combine)?, address, value))
            }
            (Node::AtomicCas { .. }, &[address, expected, new]) => {
                Some(self.cursor.ins().atomic_cas(access_flags(), address, expected, new))
            }
            (Node::Fence {}, _) => {
                self.cursor.ins().fence();
                None
            }
            (Node::Prefetch { locality, .. }, &[address]) => {
                // It is only a hint, so x86 can do without.
                if self.is_neon() {
                    self.neon_effect(neon::prefetch(locality), address);
                }
                None
            }
            (Node::Clock {}, _) => Some(self.read_system_register(neon::CLOCK, Helper::Clock)),
            (Node::GetFloatMode {}, _) => {
                let mode = self.read_system_register(neon::GET_FLOAT_MODE, Helper::GetFloatMode);
                Some(self.cursor.ins().ireduce(I32, mode))
            }
            (Node::SetFloatMode { .. }, &[mode]) => {
                let mode = self.cursor.ins().uextend(I64, mode);
                if self.is_neon() {
                    self.neon_effect(neon::SET_FLOAT_MODE, mode);
                } else {
                    self.call_named(Named::Helper(Helper::SetFloatMode), Conv::C, &[mode], &[]);
                }
                None
            }
            _ => return Err(NotLegal),
        })
    }

    fn read_system_register(&mut self, on_arm: neon::Instruction, on_x86: Helper) -> New {
        if self.is_neon() {
            let unused_address = self.constant(I64, 0);
            self.neon_effect(on_arm, unused_address)
        } else {
            self.call_named(Named::Helper(on_x86), Conv::C, &[], &[I64])[0]
        }
    }
}
