//! Variables, which end up in registers.
//!
//! The construction in `ssa.rs` costs a function's variables times its blocks. So only the first few go
//! through it. The rest start in stack slots, which `opt::promote_slots` promotes in linear time.

use super::{Kernel, Variable, Write};
use crate::ir::types::I8;
use crate::ir::{Mem, Op, Type, TypeExt, Value};

/// How many variables start as values. A mask in a slot is turned into bytes and back, so its limit is higher.
const MOST_SSA_VARIABLES: u32 = 96;
const MOST_SSA_MASKS: u32 = 1024;

impl Kernel<'_> {
    /// A variable whose value is not defined yet.
    pub(crate) fn variable(&mut self, ty: Type) -> Variable {
        let undefined = self.undefined(ty);
        self.variable_with(undefined)
    }

    pub(crate) fn variable_with(&mut self, value: Value) -> Variable {
        let limit = if self.ty(value).is_mask() { MOST_SSA_MASKS } else { MOST_SSA_VARIABLES };
        self.new_variable(value, |variable| variable.as_u32() > limit)
    }

    /// A variable that starts in a stack slot, where it stays at `-O0`.
    pub(crate) fn variable_in_frame(&mut self, value: Value) -> Variable {
        self.new_variable(value, |_| true)
    }

    fn new_variable(&mut self, value: Value, needs_slot: impl FnOnce(Variable) -> bool) -> Variable {
        let ty = self.ty(value);
        let variable = self.variables.declare(ty);
        if needs_slot(variable) {
            let bytes = stored(ty).bytes();
            self.slots[variable] = Some((self.slot(bytes, bytes.min(64)), ty));
        }
        self.define(variable, value);
        variable
    }

    pub(crate) fn get(&mut self, variable: Variable) -> Value {
        let Some((slot, ty)) = self.slots[variable] else {
            return self.variables.read(self.func, variable, self.current);
        };
        let data = self.op(Op::Load(Mem::default()), stored(ty), &[slot]);
        if ty.is_mask() { self.nonzero(data) } else { data }
    }

    pub(crate) fn set(&mut self, variable: Variable, mut value: Value, write: Write) {
        if write == Write::Assign && self.is_varying(value) && self.mask != self.all_on {
            let old = self.get(variable);
            value = self.select(self.mask, value, old);
        }
        self.define(variable, value);
    }

    /// Sets all lanes of a variable.
    pub(super) fn define(&mut self, variable: Variable, value: Value) {
        let Some((slot, _)) = self.slots[variable] else { return self.variables.write(variable, self.current, value) };
        let data = self.mask_to_bytes(value);
        self.effect(Op::Store(Mem::default()), &[data, slot]);
    }
}

/// The type in which a variable lies in a slot.
fn stored(ty: Type) -> Type {
    if ty.is_mask() { ty.with_lane(I8) } else { ty }
}
