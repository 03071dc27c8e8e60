//! Calls through function pointers, and the entries that such pointers lead to.
//!
//! A pointer can reach C, or come from it, by way of a struct, a variable or a cast. So how it is called depends on
//! its type alone, and is C's convention unless that would slow down a call with varying arguments.
//!
//! # The mask
//!
//! A function that is not `unmasked` runs under its caller's mask, or with all lanes on if C calls it. But C passes
//! no mask, and leaves anything in the registers that it does not use. So an ISPC caller adds two arguments, which a
//! C callee ignores:
//!
//! ```text
//! record     the address of two words in the caller's frame: the mask's bits, and `!seal`
//! seal       record ^ the callee's address ^ SEAL
//! ```
//!
//! The entry reads the record only if the seal is right, which 64 bits of garbage are not. It then clears the second
//! word, so that arguments which stay behind in their registers do not count again when C calls it later.

use super::plan::{Argument, Caller, Plan};
use crate::abi::{Passing, Planned};
use crate::ir::types::I64;
use crate::ir::{Conv, Definition, Fault, Inline, Symbol, Value, Values, mask_type};
use crate::kernel::{BinaryOp, Comparison, Scalar, Stored, UnaryOp, Write};
use crate::lang::lower::calls::Target;
use crate::lang::lower::{Context, Lowerer};
use crate::lang::typed::FunctionId;
use crate::lang::types::{Convention, Signature, Ty};

/// Any number that ordinary data do not hold.
const SEAL: u64 = 0x9c3f_5a71_e2d8_46b7;
const WORD: Ty = Ty::uniform(Scalar::U64);

/// How the pointers of one type are called, unless that is as a direct call of an ISPC function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PointerCall {
    /// By C's convention, with a mask in a sealed record.
    C,
    /// With the arguments where C has them, and then a mask in a register. No vector register is preserved.
    CThenMask,
}

impl Context<'_> {
    /// Whether C code can both call and define the functions that such pointers lead to.
    pub(in crate::lang::lower) fn is_c_pointer(&self, signature: &Signature) -> bool {
        signature.convention == Convention::C || matches!(self.pointer_plan(signature), Some((PointerCall::C, _)))
    }

    /// Refuses a C function that passes a callback which C could neither call nor define. Only an `unmasked` one is
    /// surely meant for C: any other may be a handle that C just keeps.
    pub(super) fn check_callbacks(&self, signature: &Signature) -> Planned<()> {
        let types = self.types;
        for &ty in signature.params.iter().chain([&signature.result]) {
            let Some(callback) = types.pointed_signature(ty).map(|id| &types[id]) else { continue };
            if callback.convention == Convention::Unmasked && self.pointer_plan(callback).is_none() {
                return Err(format!(
                    "on this target, C cannot share a `{}`; let the callback take its varying values by pointer, or \
                     cast it to `void *` if C only keeps it",
                    types.spell(ty, self.names)
                ));
            }
        }
        Ok(())
    }

    /// Gives `None` if such pointers are called as the functions themselves are.
    ///
    /// A pointer to an `unmasked` or `extern "C"` function converts to a pointer to a masked one. So the mask must
    /// not change where any other argument goes.
    fn pointer_plan(&self, signature: &Signature) -> Option<(PointerCall, Plan)> {
        let types = self.types;
        let values = || signature.params.iter().chain([&signature.result]);
        let has_varying_value = values().any(|ty| ty.is_varying());
        let has_varying_reference =
            values().any(|&ty| ty.is_reference() && types.target(ty).is_some_and(|target| target.is_varying()));
        let is_masked = match signature.convention {
            Convention::Masked => true,
            Convention::Unmasked => false,
            Convention::C | Convention::Vectorcall | Convention::Task => return None,
        };
        let is_sealed = is_masked && !has_varying_value && !has_varying_reference;
        let mut params = signature.params.clone();
        if is_sealed {
            params.extend([WORD; 2]);
        }
        let mut plan = self.plan(signature.result, &params, false, Caller::Any).ok()?;
        if is_sealed || (!is_masked && !has_varying_value) {
            return Some((PointerCall::C, plan));
        }
        // C's convention is kept only if every varying value gets a register. Windows passes a vector argument in
        // memory, and System V does so with a wide one.
        let keeps_speed = |argument: &Argument| {
            let is_in_register = matches!(argument.passing, Passing::Direct(_)) && !argument.is_mask();
            is_in_register || !argument.ty.is_varying()
        };
        // Ours has no register for the address of a result. Where C has one, ours is otherwise the same as C's.
        if plan.conv != Conv::ResultAddress {
            plan.conv = Conv::Lanes;
        }
        let is_fast = plan.args.iter().all(keeps_speed) && keeps_speed(&plan.result);
        is_fast.then_some((PointerCall::CThenMask, plan))
    }

    /// Whether a pointer to a function cannot lead to what a direct call does. That includes a C function which
    /// cannot be called at all, so that defining the entry reports it.
    pub(in crate::lang::lower) fn needs_pointer_entry(&self, signature: &Signature) -> bool {
        if signature.convention.is_c() {
            return self.check_address_can_be_taken(signature).is_err();
        }
        let is_unchanged = |argument: &Argument| match argument.passing {
            Passing::Nothing => true,
            Passing::Direct(ty) => ty == self.types.register_type(argument.ty),
            _ => false,
        };
        match self.pointer_plan(signature) {
            None => false,
            Some((PointerCall::CThenMask, plan)) => !plan.args.iter().chain([&plan.result]).all(is_unchanged),
            Some(_) => true,
        }
    }

    fn check_address_can_be_taken(&self, signature: &Signature) -> Planned<()> {
        let is_incomplete = |&ty: &Ty| !ty.is_void() && !self.types.is_complete(ty);
        if signature.params.iter().chain([&signature.result]).any(is_incomplete) {
            return Err("this function's address is taken, so the structs that it passes must be defined".into());
        }
        let is_vectorcall = signature.convention == Convention::Vectorcall;
        self.plan(signature.result, &signature.params, is_vectorcall, Caller::Any).map(drop)
    }

    /// What a pointer to a function leads to, if [it needs an entry](Self::needs_pointer_entry).
    pub(in crate::lang::lower) fn pointer_entry(&mut self, id: FunctionId, entry: Symbol) -> Result<Definition, Fault> {
        let function = &self.program.functions[id];
        let signature = &self.types[function.signature];
        self.check_address_can_be_taken(signature).map_err(|message| Fault { loc: function.span.loc(), message })?;
        let (call, plan) = self.pointer_plan(signature).expect("a function that needs an entry has a plan");
        let is_masked = signature.convention == Convention::Masked;
        let body = self.function_symbol(id);
        let (mut params, results) = (plan.param_types(), plan.result.passing.types());
        if is_masked && call == PointerCall::CThenMask {
            params.push(mask_type(self.options.lanes));
        }
        let func = self.build(function, (plan.conv, &params, &results), |lowerer, params| {
            let mut args = lowerer.receive_arguments(&plan, params);
            let mask = match call {
                _ if !is_masked => lowerer.kernel.mask(),
                PointerCall::C => {
                    let (seal, record) = (args.pop(), args.pop());
                    let (record, seal) = record.zip(seal).expect("the plan ends in the record and the seal");
                    lowerer.open_record(entry, record, seal)
                }
                _ => params[params.len() - 1],
            };
            lowerer.call_body(body, signature, &plan, args, mask)
        })?;
        Ok(Definition::Function(func, Inline::ByCost))
    }
}

impl Lowerer<'_, '_, '_> {
    /// Calls the function at a uniform address. `args` are as an ISPC function would take them, with no mask.
    pub(in crate::lang::lower) fn call_pointer(
        &mut self,
        callee: Value,
        signature: &Signature,
        mut args: Values,
    ) -> Values {
        let target = Target::Address(callee);
        let Some((call, plan)) = self.cx.pointer_plan(signature) else {
            return self.call_target(target, signature, args);
        };
        if signature.convention != Convention::Masked {
            return self.call_by_plan(target, &plan, &args, None);
        }
        let mask = self.kernel.mask();
        match call {
            PointerCall::C => {
                args.extend(self.seal_record(callee, mask));
                self.call_by_plan(target, &plan, &args, None)
            }
            PointerCall::CThenMask => self.call_by_plan(target, &plan, &args, Some(mask)),
        }
    }

    fn seal_of(&mut self, record: Value, callee: Value) -> Value {
        let both = self.kernel.binary(BinaryOp::Xor, Scalar::U64, record, callee);
        self.with_constant(BinaryOp::Xor, Scalar::U64, both, SEAL)
    }

    /// Puts a mask in a record, and gives the two arguments that pass it.
    fn seal_record(&mut self, callee: Value, mask: Value) -> [Value; 2] {
        let record = self.kernel.slot(16, 8);
        let seal = self.seal_of(record, callee);
        let words = [self.kernel.mask_bits(mask), self.kernel.unary(UnaryOp::Not, Scalar::U64, seal)];
        for (word, offset) in words.into_iter().zip([0, 8]) {
            let address = self.kernel.offset(record, offset);
            self.kernel.store(Scalar::U64, Stored::Uniform, address, word, Write::Initialize);
        }
        [record, seal]
    }

    /// The mask that an ISPC caller has passed to `entry`, or else all lanes.
    fn open_record(&mut self, entry: Symbol, record: Value, seal: Value) -> Value {
        let [all_ones, zero] = [u64::MAX, 0].map(|bits| self.kernel.constant(I64, bits));
        let bits = self.kernel.variable_with(all_ones);
        let own_address = self.kernel.symbol_address(entry);
        let expected = self.seal_of(record, own_address);
        let is_sealed = self.kernel.compare(Comparison::Eq, Scalar::U64, seal, expected);
        self.kernel.begin_if(is_sealed);
        let second_word = self.kernel.offset(record, 8);
        let complement = self.kernel.load(Scalar::U64, Stored::Uniform, second_word);
        let both = self.kernel.binary(BinaryOp::Xor, Scalar::U64, complement, seal);
        let is_fresh = self.kernel.compare(Comparison::Eq, Scalar::U64, both, all_ones);
        self.kernel.begin_if(is_fresh);
        let passed = self.kernel.load(Scalar::U64, Stored::Uniform, record);
        self.kernel.set(bits, passed, Write::Assign);
        self.kernel.store(Scalar::U64, Stored::Uniform, second_word, zero, Write::Initialize);
        self.kernel.end_if();
        self.kernel.end_if();
        let bits = self.kernel.get(bits);
        self.kernel.mask_from_bits(bits)
    }
}
