//! Pointers: what they lead to, and their arithmetic.
//!
//! In a register, a pointer into an `soa` array is the address of a block, shifted left by a byte, with the position
//! in the block below it. So it is one scalar, and compares like any other pointer. In memory the two are apart.

use super::Lowerer;
use super::places::Memory;
use crate::ir::{Op, Value};
use crate::kernel::{BinaryOp, Scalar, UnaryOp};
use crate::lang::typed::{Expr, ExprKind};
use crate::lang::types::{Part, Ty};

const POSITION_BITS: u64 = 8;

impl<'c> Lowerer<'_, 'c, '_> {
    /// The element that is `index` elements after another. The index has the integer type `scalar`.
    pub(super) fn element(&mut self, first: Memory, scalar: Scalar, index: Value) -> Memory {
        Memory { address: self.kernel.index(first.address, scalar, index, self.types.size(first.ty)), ..first }
    }

    /// Like [`Self::element`], in an array whose length is known, so that its offsets have 32 bits.
    ///
    /// ispc computes a varying offset in those bits. Programs rely on that without knowing: a NaN converts to the least
    /// `int`, whose offset wraps to 0.
    pub(super) fn element_of_array(&mut self, first: Memory, scalar: Scalar, index: Value) -> Memory {
        if scalar != Scalar::I32 || !self.kernel.is_varying(index) || self.cx.options.bounds_checks {
            return self.element(first, scalar, index);
        }
        let size = self.kernel.constant(self.kernel.ty(index), self.types.size(first.ty));
        let bytes = self.kernel.apply(Op::MulNsw, index, size);
        Memory { address: self.kernel.index(first.address, scalar, bytes, 1), ..first }
    }

    /// The slice that is `index` slices after another.
    pub(super) fn slice(&mut self, first: Memory, scalar: Scalar, index: Value) -> Memory {
        let width = u64::from(first.ty.soa_width().unwrap_or(1));
        let wide = if scalar.bytes() == 8 || scalar == Scalar::U32 { Scalar::I64 } else { Scalar::I32 };
        let mut index = self.kernel.convert(scalar, wide, index);
        if let Some(position) = first.position {
            let position = self.kernel.convert(Scalar::I32, wide, position);
            index = self.binary_with_broadcast(BinaryOp::Add, wide, index, position);
        }
        let block = self.with_constant(BinaryOp::Shr, wide, index, width.ilog2().into());
        let position = self.with_constant(BinaryOp::And, wide, index, width - 1);
        Memory { position: Some(self.kernel.convert(wide, Scalar::I32, position)), ..self.element(first, wide, block) }
    }

    /// What a pointer leads to.
    pub(super) fn pointee(&mut self, pointer: &'c Expr) -> Memory {
        match &pointer.kind {
            ExprKind::AddressOf(place) => self.memory(place),
            ExprKind::Binary(op, operands) => {
                let [base, offset] = &**operands;
                let (first, count) = (self.pointee(base), self.scalar(offset));
                self.step_over(first, *op, offset.ty.representation(), count)
            }
            _ => {
                let value = self.scalar(pointer);
                self.memory_at_pointer(value, pointer.ty)
            }
        }
    }

    /// What a pointer of type `ty` with this value leads to.
    pub(super) fn memory_at_pointer(&mut self, pointer: Value, ty: Ty) -> Memory {
        let Some(target) = self.types.sliced_target(ty) else {
            return Memory::at(pointer, self.types.target(ty).unwrap_or(Ty::VOID));
        };
        let address = self.with_constant(BinaryOp::Shr, Scalar::U64, pointer, POSITION_BITS);
        let position = self.with_constant(BinaryOp::And, Scalar::U64, pointer, (1 << POSITION_BITS) - 1);
        Memory { address, position: Some(self.kernel.convert(Scalar::U64, Scalar::I32, position)), ty: target }
    }

    pub(super) fn pack_slice_pointer(&mut self, block: Value, position: Option<Value>) -> Value {
        let shifted = self.with_constant(BinaryOp::Shl, Scalar::U64, block, POSITION_BITS);
        let Some(position) = position else { return shifted };
        let position = self.kernel.convert(Scalar::U32, Scalar::U64, position);
        self.binary_with_broadcast(BinaryOp::Or, Scalar::U64, shifted, position)
    }

    /// Makes a pointer to a slice the address of the slice's first scalar. Any other value is unchanged.
    pub(super) fn plain_address(&mut self, value: Value, ty: Ty) -> Value {
        let Some(mut first) = self.types.sliced_target(ty) else { return value };
        let slice = self.memory_at_pointer(value, ty);
        while self.types.part_count(first) > 0 {
            first = self.types.part(first, 0).ty;
        }
        self.scalar_address(slice, Part { ty: first, offset: 0 })
    }

    /// The value of a pointer to some memory.
    pub(super) fn pointer_to(&mut self, memory: Memory) -> Value {
        if memory.ty.soa_width().is_none() || memory.ty.is_array() {
            return memory.address;
        }
        self.pack_slice_pointer(memory.address, memory.position)
    }

    /// The element that is `count` after another for `Add`, or before it for `Sub`.
    pub(super) fn step_over(&mut self, first: Memory, op: BinaryOp, mut scalar: Scalar, mut count: Value) -> Memory {
        if op == BinaryOp::Sub {
            let wide = self.kernel.convert(scalar, Scalar::I64, count);
            (scalar, count) = (Scalar::I64, self.kernel.unary(UnaryOp::Neg, Scalar::I64, wide));
        }
        let is_slice = first.ty.soa_width().is_some() && !first.ty.is_array();
        if is_slice { self.slice(first, scalar, count) } else { self.element(first, scalar, count) }
    }

    /// How many elements lie between two, as an `int64`.
    pub(super) fn distance(&mut self, to: Memory, from: Memory) -> Value {
        let bytes = self.binary_with_broadcast(BinaryOp::Sub, Scalar::I64, to.address, from.address);
        let size = self.types.size(to.ty);
        let (op, by) =
            if size.is_power_of_two() { (BinaryOp::Shr, size.ilog2().into()) } else { (BinaryOp::Div, size) };
        let blocks = self.with_constant(op, Scalar::I64, bytes, by);
        let Some((last, first)) = to.position.zip(from.position) else { return blocks };
        let slices = self.with_constant(BinaryOp::Mul, Scalar::I64, blocks, to.ty.soa_width().unwrap_or(1).into());
        let within = self.binary_with_broadcast(BinaryOp::Sub, Scalar::I32, last, first);
        let within = self.kernel.convert(Scalar::I32, Scalar::I64, within);
        self.binary_with_broadcast(BinaryOp::Add, Scalar::I64, slices, within)
    }
}
