//! Passes small aggregates in registers, to and from a function that only this file calls, and only by name.
//!
//! Everywhere else an aggregate is passed as an address. That is still what both sides work with here: the caller loads
//! the aggregate's *registers* just before the call, and the callee stores them in a slot of its own. Neither slot's
//! address escapes, so the optimiser removes both. A result goes the same way back.

use super::calls::Target;
use super::functions::TypeList;
use super::places::{Location, Memory};
use super::short_vectors::as_short_vector;
use super::{Context, Lowerer};
use crate::ir::types::I64;
use crate::ir::{Conv, Fault, Func, Symbol, Value, Values, mask_type};
use crate::kernel::Write;
use crate::lang::typed::{Function, FunctionId};
use crate::lang::types::{Convention, Part, Signature, Ty, Types};
use smallvec::SmallVec;

/// The most scalars and short vectors that one aggregate is passed as.
const MOST_REGISTERS: usize = 8;

type Registers = SmallVec<[Part; MOST_REGISTERS]>;

impl Types {
    /// The scalars and short vectors that an aggregate is passed as. Gives `None` for one that is passed in memory, and
    /// for any other type.
    fn registers(&self, ty: Ty) -> Option<Registers> {
        if !ty.is_aggregate() || self.is_large(ty) || self.scalar_count(ty) == 0 {
            return None;
        }
        let mut registers = Registers::new();
        self.add_registers(Part { ty, offset: 0 }, &mut registers);
        if registers.len() <= MOST_REGISTERS { Some(registers) } else { None }
    }

    fn add_registers(&self, whole: Part, registers: &mut Registers) {
        if !whole.ty.is_aggregate() || as_short_vector(whole.ty).is_some() {
            registers.push(whole);
        } else if self.scalar_count(whole.ty) > 0 {
            for position in 0..self.part_count(whole.ty) {
                let part = self.part(whole.ty, position);
                self.add_registers(Part { offset: whole.offset + part.offset, ..part }, registers);
            }
        }
    }

    /// The IR's types for a parameter or a result.
    fn passed_types(&self, ty: Ty) -> TypeList {
        let type_of = |ty: Ty| match as_short_vector(ty) {
            Some(vector) => vector.register_type(),
            None => self.register_type(ty),
        };
        match self.registers(ty) {
            Some(registers) => registers.iter().map(|register| type_of(register.ty)).collect(),
            None if ty.is_aggregate() => TypeList::from_slice(&[I64]),
            None => TypeList::from_slice(&[self.register_type(ty)]),
        }
    }

    fn returned_types(&self, signature: &Signature) -> TypeList {
        if self.registers(signature.result).is_some() {
            self.passed_types(signature.result)
        } else {
            self.result_types(signature)
        }
    }

    fn returns_in_memory(&self, signature: &Signature) -> bool {
        signature.result.is_aggregate() && self.registers(signature.result).is_none()
    }
}

impl Context<'_> {
    /// Whether a function takes or gives an aggregate in registers.
    pub(super) fn has_register_calls(&self, function: &Function) -> bool {
        let signature = &self.types[function.signature];
        let is_reached_otherwise = function.is_address_taken
            || self.is_linked(function)
            || self.has_c_entry(function)
            || signature.convention == Convention::Task;
        let mut types = signature.params.iter().chain([&signature.result]);
        function.body.is_some() && !is_reached_otherwise && types.any(|&ty| self.types.registers(ty).is_some())
    }
}

impl Context<'_> {
    /// Builds a function that [has register calls](Self::has_register_calls).
    pub(super) fn register_function(&mut self, id: FunctionId) -> Result<Box<Func>, Fault> {
        let (function, types) = (&self.program.functions[id], self.types);
        let signature = &types[function.signature];
        let mut params = TypeList::new();
        if types.returns_in_memory(signature) {
            params.push(I64);
        }
        for &ty in &signature.params {
            params.extend(types.passed_types(ty));
        }
        if signature.convention == Convention::Masked {
            params.push(mask_type(types.lanes));
        }
        self.build(function, (Conv::Lanes, &params, &types.returned_types(signature)), |lowerer, params| {
            lowerer.begin_function(id, false);
            let params = lowerer.take_mask(signature, params);
            let args = lowerer.receive_registers(signature, params);
            let results = lowerer.whole_function(function, &args);
            match types.registers(signature.result) {
                Some(registers) => lowerer.load_registers(Memory::at(args[0], signature.result), &registers),
                None => results,
            }
        })
    }
}

impl Lowerer<'_, '_, '_> {
    /// Turns a function's parameters into the arguments that its body takes, with an address for each aggregate.
    fn receive_registers(&mut self, signature: &Signature, mut params: &[Value]) -> Values {
        let mut take = |count: usize| params.split_off(..count).expect("the signature has counted the parameters");
        let mut args = Values::new();
        let mut pointers = Values::new();
        if self.types.returns_in_memory(signature) {
            args.extend_from_slice(take(1));
            pointers.extend_from_slice(&args);
        } else if signature.result.is_aggregate() {
            args.push(self.temporary(signature.result).address);
        }
        for &ty in &signature.params {
            if let Some(registers) = self.types.registers(ty) {
                let own = self.temporary(ty);
                self.store_registers(own, &registers, take(registers.len()));
                args.push(own.address);
                continue;
            }
            let param = take(1)[0];
            args.push(param);
            if self.is_distinct_pointer(ty) {
                pointers.push(param);
            }
        }
        self.kernel.distinct(&pointers);
        args
    }

    /// Calls a function that has register calls. `args` are as its body takes them.
    pub(super) fn call_with_registers(&mut self, callee: Symbol, signature: &Signature, args: &[Value]) -> Values {
        let (result_address, args) = args.split_at(usize::from(signature.result.is_aggregate()));
        let mut operands = Values::new();
        if self.types.returns_in_memory(signature) {
            operands.extend_from_slice(result_address);
        }
        for (&ty, &arg) in signature.params.iter().zip(args) {
            match self.types.registers(ty) {
                Some(registers) => operands.extend(self.load_registers(Memory::at(arg, ty), &registers)),
                None => operands.push(arg),
            }
        }
        if signature.convention == Convention::Masked {
            operands.push(self.kernel.mask());
        }
        let results =
            self.emit_call(Target::Symbol(callee), Conv::Lanes, &self.types.returned_types(signature), &operands);
        let Some(registers) = self.types.registers(signature.result) else { return results };
        self.store_registers(Memory::at(result_address[0], signature.result), &registers, &results);
        Values::new()
    }

    fn load_registers(&mut self, aggregate: Memory, registers: &[Part]) -> Values {
        let mut values = Values::new();
        for &register in registers {
            let memory = self.part_of(aggregate, register);
            match as_short_vector(register.ty) {
                Some(vector) => values.push(self.load_short_vector(vector, memory)),
                None => values.extend(self.load(Location::Memory(memory))),
            }
        }
        values
    }

    fn store_registers(&mut self, aggregate: Memory, registers: &[Part], values: &[Value]) {
        for (&register, &value) in registers.iter().zip(values) {
            let memory = self.part_of(aggregate, register);
            match as_short_vector(register.ty) {
                Some(vector) => self.store_short_vector(vector, memory, value, Write::Initialize),
                None => self.store(Location::Memory(memory), &[value], Write::Initialize),
            }
        }
    }
}
