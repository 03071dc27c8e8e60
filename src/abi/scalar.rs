//! The types of single values, with the signedness that the IR leaves to its operations.

use crate::ir::types::{F32, F64, I32};
use crate::ir::{Type, TypeExt, int_type, mask_type};

/// In the order in which ISPC promotes: an operation on two types takes the later one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    F16,
    F32,
    I64,
    U64,
    F64,
}

impl Scalar {
    /// The type that the IR's scalar counts as where nothing says more. An integer is signed.
    pub(crate) fn of(ty: Type) -> Self {
        match (ty.is_float(), ty.bits()) {
            (true, 32) => Self::F32,
            (true, _) => Self::F64,
            (false, 8) => Self::I8,
            (false, 16) => Self::I16,
            (false, 32) => Self::I32,
            (false, _) => Self::I64,
        }
    }

    /// The name in ISPC source.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bool => "bool",
            Self::I8 => "int8",
            Self::U8 => "uint8",
            Self::I16 => "int16",
            Self::U16 => "uint16",
            Self::F16 => "float16",
            Self::I32 => "int32",
            Self::U32 => "uint32",
            Self::F32 => "float",
            Self::I64 => "int64",
            Self::U64 => "uint64",
            Self::F64 => "double",
        }
    }

    /// The size of one value in memory.
    pub(crate) fn bytes(self) -> u32 {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub(crate) fn is_integer(self) -> bool {
        self != Self::Bool && !self.is_float()
    }

    /// Whether this is a signed integer.
    pub(crate) fn is_signed(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The least and the greatest value of an integer type.
    pub(crate) fn integer_range(self) -> (i128, i128) {
        let count = 1i128 << (self.bytes() * 8);
        if self.is_signed() { (-count / 2, count / 2 - 1) } else { (0, count - 1) }
    }

    /// The IR's type for one value. A `bool` is a byte, and a `float16` is its bits.
    pub(crate) fn uniform(self) -> Type {
        match self {
            Self::F32 => F32,
            Self::F64 => F64,
            _ => int_type(self.bytes() * 8),
        }
    }

    /// The IR's type for one value in a call of C. A narrow integer is extended to 32 bits, and a `float16` is the low
    /// bits of a float.
    pub(crate) fn passed_as(self) -> Type {
        match self {
            Self::F16 => F32,
            _ if self.bytes() < 4 => I32,
            _ => self.uniform(),
        }
    }

    /// The IR's type for a value in each lane. That of a `bool` is the mask.
    pub(crate) fn varying(self, lanes: u32) -> Type {
        if self == Self::Bool { mask_type(lanes) } else { self.uniform().lanes(lanes) }
    }
}
