//! Constants. Each is made once, in the entry block.

use super::Kernel;
use crate::ir::types::I64;
use crate::ir::{Op, Symbol, Type, TypeExt, Value};
use smallvec::SmallVec;

impl Kernel<'_> {
    /// A scalar, vector or mask with the low bits of `bits` in every lane.
    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.func.constant(ty, bits)
    }

    /// A vector or mask with these bits in its lanes.
    pub(crate) fn constant_lanes(&mut self, ty: Type, lanes: &[u64]) -> Value {
        self.func.constant_vector(ty, lanes)
    }

    /// Each lane's number times `step`, in lanes of the integer type `lane`.
    pub(crate) fn lane_numbers(&mut self, lane: Type, step: u64) -> Value {
        let numbers: SmallVec<[u64; 16]> = (0..u64::from(self.lanes())).map(|number| number * step).collect();
        self.constant_lanes(lane.lanes(self.lanes()), &numbers)
    }

    /// The value of an operation that has no operands.
    pub(crate) fn intern(&mut self, op: Op, ty: Type) -> Value {
        self.func.intern(op, ty)
    }

    pub(crate) fn undefined(&mut self, ty: Type) -> Value {
        self.func.intern(Op::Undef, ty)
    }

    pub(crate) fn symbol_address(&mut self, symbol: Symbol) -> Value {
        self.func.intern(Op::SymbolAddr(symbol), I64)
    }

    /// The bits of a constant scalar, or of each lane of a constant splat.
    pub(super) fn constant_bits(&self, value: Value) -> Option<u64> {
        self.func.constant_of(value)
    }
}
