//! Instructions as they are, calls, and moves between lanes. None of them changes the mask.

use super::{Kernel, Scalar};
use crate::ir::types::{I8, I64};
use crate::ir::{Conv, Op, Symbol, Type, TypeExt, Value, Values};
use smallvec::SmallVec;

impl Kernel<'_> {
    /// Any operation but a terminator.
    pub(crate) fn inst(&mut self, op: Op, results: &[Type], args: &[Value]) -> &[Value] {
        let inst = self.builder().inst(op, results, args);
        self.func.results(inst)
    }

    /// An operation with one result.
    pub(crate) fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.inst(op, &[ty], args)[0]
    }

    /// An operation with no result.
    pub(crate) fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, &[], args);
    }

    /// An operation whose result has its first operand's type.
    pub(crate) fn apply(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a), &[a, b])
    }

    /// `a` where a condition holds and `b` elsewhere. A varying condition needs varying values.
    pub(crate) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        if condition == self.all_on { a } else { self.op(Op::Select, self.ty(a), &[condition, a, b]) }
    }

    /// Whether a condition holds in any lane, on or off.
    pub(crate) fn any(&mut self, mask: Value) -> Value {
        self.op(Op::Any, I8, &[mask])
    }

    /// The lanes of `mask` in which a condition holds.
    pub(crate) fn restrict(&mut self, mask: Value, condition: Value) -> Value {
        if mask == self.all_on { condition } else { self.apply(Op::And, mask, condition) }
    }

    /// Whether a condition holds in any lane that is on.
    pub(crate) fn any_active(&mut self, condition: Value) -> Value {
        if !self.is_varying(condition) {
            return condition;
        }
        let active = self.restrict(self.mask, condition);
        self.any(active)
    }

    /// A value for each lane, if it is not one already. A `bool` becomes a mask.
    pub(crate) fn broadcast(&mut self, scalar: Scalar, value: Value) -> Value {
        if self.is_varying(value) { value } else { self.splat(scalar.varying(self.lanes()), value) }
    }

    pub(super) fn splat(&mut self, ty: Type, value: Value) -> Value {
        match self.constant_bits(value) {
            Some(bits) => self.constant(ty, bits),
            None => self.op(Op::Splat, ty, &[value]),
        }
    }

    /// One lane of a varying value, or a uniform value itself.
    pub(crate) fn lane(&mut self, value: Value, lane: u32) -> Value {
        if !self.is_varying(value) {
            return value;
        }
        let data = self.mask_to_bytes(value);
        self.op(Op::Extract(lane as u8), self.ty(data).lane_type(), &[data])
    }

    /// One lane of a varying value, chosen by an `i32`.
    pub(crate) fn lane_at(&mut self, value: Value, lane: Value) -> Value {
        let data = self.mask_to_bytes(value);
        self.op(Op::ExtractAt, self.ty(data).lane_type(), &[data, lane])
    }

    /// A varying value in the first lane that is on.
    pub(crate) fn first_active(&mut self, value: Value) -> Value {
        let bits = self.mask_bits(self.mask);
        let lane = self.first_lane(bits);
        self.lane_at(value, lane)
    }

    /// The number of the lowest bit that is set, as an `i32`.
    pub(super) fn first_lane(&mut self, bits: Value) -> Value {
        let first = self.op(Op::Ctz, I64, &[bits]);
        self.convert(Scalar::I64, Scalar::I32, first)
    }

    /// A varying value made of one uniform value for each lane.
    pub(crate) fn assemble(&mut self, scalar: Scalar, lanes: &[Value]) -> Value {
        let data = self.vector_of(scalar.uniform().lanes(self.lanes()), lanes);
        self.bytes_to_mask(scalar, data)
    }

    /// A vector whose first lanes are these scalars. Any others repeat the first.
    pub(super) fn vector_of(&mut self, ty: Type, scalars: &[Value]) -> Value {
        let mut vector = self.splat(ty, scalars[0]);
        for (lane, &scalar) in scalars.iter().enumerate().skip(1) {
            vector = self.op(Op::Insert(lane as u8), ty, &[vector, scalar]);
        }
        vector
    }

    /// Promises the optimiser that a uniform condition holds here.
    pub(crate) fn assume(&mut self, condition: Value) {
        self.effect(Op::Assume, &[condition]);
    }

    /// Says that all lanes are likely to be on in the arm or the body that has just begun.
    pub(crate) fn expect_coherence(&mut self) {
        if self.mask != self.all_on {
            self.effect(Op::Coherent, &[self.mask]);
        }
    }

    /// A mask as the low bits of an `i64`.
    pub(crate) fn mask_bits(&mut self, mask: Value) -> Value {
        self.op(Op::MaskBits, I64, &[mask])
    }

    pub(crate) fn mask_from_bits(&mut self, bits: Value) -> Value {
        self.op(Op::MaskFromBits, self.mask_type(), &[bits])
    }

    pub(crate) fn call(&mut self, callee: Symbol, conv: Conv, results: &[Type], args: &[Value]) -> Values {
        self.calls += 1;
        Values::from_slice(self.inst(Op::Call(callee, conv), results, args))
    }

    pub(crate) fn call_address(&mut self, callee: Value, conv: Conv, results: &[Type], args: &[Value]) -> Values {
        let operands: SmallVec<[Value; 8]> = std::iter::once(callee).chain(args.iter().copied()).collect();
        self.calls += 1;
        Values::from_slice(self.inst(Op::CallIndirect(conv), results, &operands))
    }
}
