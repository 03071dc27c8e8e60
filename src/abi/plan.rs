//! How the values of one signature cross between our code and C.

use super::{CType, Kind, Scalar};
use crate::ir::types::{I32, I64};
use crate::ir::{Conv, Type, TypeExt};
use smallvec::{SmallVec, smallvec};

pub(super) type Types = SmallVec<[Type; 8]>;

pub(crate) struct Plan {
    pub(crate) conv: Conv,
    pub(crate) result: Passing,
    pub(crate) args: Vec<Passing>,
    /// The parameters of the function in the IR.
    pub(crate) params: Vec<Param>,
}

#[derive(Clone, Copy)]
pub(crate) struct Param {
    pub(crate) ty: Type,
    /// Which piece it is, counting through the pieces of all arguments in order. The address for a result in memory
    /// comes before them all. `None` is padding.
    pub(crate) piece: Option<usize>,
}

impl Param {
    /// Only takes up a general register, or a word of the stack.
    pub(super) const PADDING: Self = Self { ty: I64, piece: None };

    pub(super) fn piece(index: usize, ty: Type) -> Self {
        Self { ty, piece: Some(index) }
    }
}

/// How one value crosses.
#[derive(Clone)]
pub(crate) enum Passing {
    /// For `void`.
    Nothing,
    /// A scalar or a varying value, as one value of the IR.
    Direct(Type),
    /// The value's bytes, cut into these types.
    Pieces(Types),
    /// A struct's members, each in a vector register of its own.
    Members(Types),
    /// The address of a copy, which the callee may change.
    Address,
}

impl Passing {
    /// The types of its pieces.
    pub(crate) fn types(&self) -> Types {
        match self {
            Self::Nothing => Types::new(),
            Self::Direct(ty) => smallvec![*ty],
            Self::Pieces(types) | Self::Members(types) => types.clone(),
            Self::Address => smallvec![I64],
        }
    }

    pub(crate) fn is_address(&self) -> bool {
        matches!(self, Self::Address)
    }

    pub(super) fn scalar(scalar: Scalar) -> Self {
        Self::Direct(scalar.passed_as())
    }

    /// So many bytes as 8-byte integers.
    pub(super) fn words(bytes: u64) -> Self {
        Self::Pieces(smallvec![I64; bytes.div_ceil(8) as usize])
    }

    /// A vector, or a struct that is just one vector, in one register.
    pub(super) fn in_vector_register(value: &CType) -> Self {
        match value.kind {
            Kind::Varying(lane) => Self::Direct(vector_of(lane, value.bytes)),
            _ => Self::Pieces(smallvec![I32.lanes(value.bytes as u32 / 4)]),
        }
    }
}

/// The IR's type for a vector of so many bytes.
pub(super) fn vector_of(lane: Scalar, bytes: u64) -> Type {
    lane.varying(bytes as u32 / lane.bytes())
}
