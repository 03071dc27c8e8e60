//! Builds one scalar instruction for a gang. With uniform operands it stays scalar.

use super::control::Emitter;
use crate::ir::types::I64;
use crate::ir::{Access, Align, Class, Inst, Mem, Op, StackSlot, Type, TypeExt, Value, Values};
use crate::kernel::{Scalar, Stored, Write};

impl Emitter<'_, '_, '_> {
    /// A value as a number: a mask becomes bytes of 0 and 1.
    pub(super) fn data(&mut self, scalar: Value) -> Value {
        let value = self.value(scalar);
        self.kernel.mask_to_bytes(value)
    }

    /// Whether a value is not zero, as a mask or as a scalar that is 0 or 1.
    pub(super) fn condition(&mut self, scalar: Value) -> Value {
        let value = self.value(scalar);
        let ty = self.kernel.ty(value);
        let is_condition = ty.is_mask() || !ty.is_vector() && self.plan.booleans.contains(scalar);
        if is_condition { value } else { self.kernel.nonzero(value) }
    }

    /// A number in every lane.
    pub(super) fn spread(&mut self, value: Value) -> Value {
        let ty = self.kernel.ty(value).lane_type();
        self.kernel.broadcast(Scalar::of(ty), value)
    }

    /// A value in another form. Only one that is 0 or 1 becomes a mask, and only a uniform one stays a scalar.
    pub(super) fn as_type(&mut self, value: Value, ty: Type) -> Value {
        match (ty.is_mask(), self.kernel.is_varying(value)) {
            _ if self.kernel.ty(value) == ty => value,
            (true, true) => self.kernel.nonzero(value),
            (true, false) => self.kernel.broadcast(Scalar::Bool, value),
            (false, true) => self.kernel.mask_to_bytes(value),
            (false, false) => self.spread(value),
        }
    }

    pub(super) fn instruction(&mut self, inst: Inst) {
        let func = &self.plan.func;
        let (op, args) = (func.op(inst), func.args(inst));
        if let Some(access) = func.access(inst).filter(|_| matches!(op, Op::Load(_) | Op::Store(_))) {
            return self.access(&access);
        }
        match op {
            Op::StackAddr(slot) => self.stack_address(func.result(inst), slot),
            _ if op.class() == Class::Constant => {
                let constant = self.kernel.intern(op, func.ty(func.result(inst)));
                self.define(func.result(inst), constant);
            }
            _ if op.is_pure() => {
                let value = self.pure_operation(op, func.result(inst), &args);
                self.define(func.result(inst), value);
            }
            Op::Call(callee, _) => self.call(inst, callee),
            Op::Fail(_) | Op::Fence => {
                let args: Values = args.iter().map(|&arg| self.data(arg)).collect();
                self.kernel.effect(op, &args);
            }
            // These are hints about the scalar code.
            Op::Assume | Op::Distinct | Op::Unroll(_) => {}
            _ => self.for_each_lane(&[inst]),
        }
    }

    fn pure_operation(&mut self, op: Op, result: Value, args: &[Value]) -> Value {
        let func = &self.plan.func;
        let (ty, values): (Type, Values) = (func.ty(result), args.iter().map(|&arg| self.value(arg)).collect());
        if !values.iter().any(|&value| self.kernel.is_varying(value)) {
            return self.kernel.op(op, ty, &values);
        }
        let wide =
            if self.plan.booleans.contains(result) { self.kernel.mask_type() } else { ty.lanes(self.kernel.lanes()) };
        match (op, &values[..]) {
            (Op::Select, &[_, taken, other]) => {
                let condition = self.condition(args[0]);
                let [taken, other] = [taken, other].map(|value| self.as_type(value, wide));
                self.kernel.select(condition, taken, other)
            }
            (Op::ExtS | Op::ExtU, &[mask]) if self.kernel.ty(mask).is_mask() => {
                self.kernel.convert(Scalar::Bool, Scalar::of(ty), mask)
            }
            (Op::Shl | Op::ShrU | Op::ShrS | Op::Rotl, &[value, _]) => {
                let (value, count) = (self.as_type(value, wide), self.shift_count(args[1], ty));
                self.kernel.op(op, wide, &[value, count])
            }
            (Op::And | Op::Or | Op::Xor | Op::AndNot, &[a, b]) => {
                let operands = [a, b].map(|value| self.as_type(value, wide));
                self.kernel.op(op, wide, &operands)
            }
            _ => {
                let mut operands = Values::new();
                for (&arg, &value) in args.iter().zip(&values) {
                    operands.push(self.as_type(value, func.ty(arg).lanes(self.kernel.lanes())));
                }
                let op = self.with_pointer_first(op, args, &mut operands);
                self.kernel.op(op, wide, &operands)
            }
        }
    }

    /// An offset that is added to a variable's address stays inside that variable, which lets a table go in registers.
    fn with_pointer_first(&self, op: Op, args: &[Value], operands: &mut [Value]) -> Op {
        let is_variable = |&arg: &Value| matches!(self.plan.func.op_of(arg), Op::SymbolAddr(symbol) if self.cx.module.is_constant(symbol));
        match args.iter().position(is_variable) {
            Some(position) if op == Op::Add => {
                operands.swap(0, position);
                Op::PtrAdd
            }
            _ => op,
        }
    }

    /// A scalar count is taken modulo the lane's bits, and a vector of counts is not.
    fn shift_count(&mut self, scalar: Value, lane: Type) -> Value {
        let count = self.data(scalar);
        if !self.kernel.is_varying(count) {
            return count;
        }
        let resized = self.kernel.resize(false, lane, count);
        self.kernel.with_constant(Op::And, resized, u64::from(lane.bits()) - 1)
    }

    fn stack_address(&mut self, scalar: Value, slot: StackSlot) {
        let (func, lanes) = (&self.plan.func, self.kernel.lanes());
        let align = func.slot_align(slot).bytes().max(8);
        let stride = func.slot_size(slot).max(1).next_multiple_of(align);
        let start = self.kernel.slot(stride * lanes, align.max(32));
        self.slots.insert(slot, start);
        let address = if self.plan.slots.slot_of(scalar).is_some() {
            self.kernel.constant(I64, 0)
        } else {
            let (start, offsets) = (self.spread(start), self.kernel.lane_numbers(I64, stride.into()));
            self.kernel.apply(Op::PtrAdd, start, offsets)
        };
        self.define(scalar, address);
    }

    fn access(&mut self, access: &Access) {
        let address = self.data(access.address);
        let stored = access.is_write().then(|| self.data(access.data));
        let ty = self.plan.func.ty(access.data);
        let loaded = match self.plan.slots.slot_of(access.address) {
            Some(slot) => self.interleaved_access(slot, address, access.mem, ty, stored),
            None if access.is_read()
                && let Some(loaded) = self.load_from_bitmap(access) =>
            {
                Some(loaded)
            }
            None => self.plain_access(address, access.mem, ty, stored),
        };
        if let Some(loaded) = loaded {
            self.define(access.data, loaded);
        }
    }

    /// Gives the loaded value, unless there is one to store.
    fn plain_access(&mut self, address: Value, mem: Mem, ty: Type, stored: Option<Value>) -> Option<Value> {
        let is_uniform = [address].iter().chain(&stored).all(|&value| !self.kernel.is_varying(value));
        let for_lanes = Mem { align: Align::BYTE, some_active: true, ..mem };
        let (base, mask) = (self.kernel.constant(I64, 0), self.kernel.mask());
        match stored {
            None if is_uniform => return Some(self.kernel.op(Op::Load(mem), ty, &[address])),
            None => {
                return Some(self.kernel.op(
                    Op::Gather(for_lanes, 1),
                    ty.lanes(self.kernel.lanes()),
                    &[base, address, mask],
                ));
            }
            Some(value) if is_uniform => self.kernel.effect(Op::Store(mem), &[value, address]),
            Some(value) => {
                let [value, address] = [value, address].map(|operand| self.spread(operand));
                self.kernel.effect(Op::Scatter(for_lanes, 1), &[value, base, address, mask]);
            }
        }
        None
    }

    /// The same in a slot where each element has its lanes side by side. `offset` is in the scalar slot.
    fn interleaved_access(
        &mut self,
        slot: StackSlot,
        offset: Value,
        mem: Mem,
        ty: Type,
        stored: Option<Value>,
    ) -> Option<Value> {
        let lanes = u64::from(self.kernel.lanes());
        let element = self.kernel.index(self.slots[&slot], Scalar::I64, offset, lanes);
        let address = self.kernel.offset(element, (i64::from(mem.offset) as u64).wrapping_mul(lanes));
        let Some(value) = stored else { return Some(self.kernel.load(Scalar::of(ty), Stored::Varying, address)) };
        let value = self.spread(value);
        self.kernel.store(Scalar::of(ty), Stored::Varying, address, value, Write::Assign);
        None
    }
}
