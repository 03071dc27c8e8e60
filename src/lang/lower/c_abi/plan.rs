//! What the C conventions have in common: the C type that stands for each ISPC type, and the ways that a value crosses.
//!
//! | ISPC | C |
//! | --- | --- |
//! | A varying number or pointer; a uniform short vector | A vector of that size, such as `__m256` |
//! | A varying `bool` | A vector of integers that are 0 or -1 |
//! | A struct, or a varying short vector | A struct, in which a varying member is a vector and a short vector an array |
//! | A pointer to an `soa` type | A struct of a pointer and an `int32_t` |

use crate::ir::types::{F32, I32, I64};
use crate::ir::{Conv, Type, TypeExt};
use crate::kernel::Scalar;
use crate::lang::lower::Context;
use crate::lang::lower::functions::TypeList;
use crate::lang::types::{Ty, Types};
use crate::lang::{Options, limits};
use smallvec::smallvec;

/// The bytes of `__m128`, the smallest vector that fills a register.
pub(super) const XMM_BYTES: u64 = 16;

/// How one value crosses.
#[derive(Clone)]
pub(super) enum Passing {
    /// For `void`.
    Nothing,
    /// A scalar or a varying value, as one value of the IR.
    Direct(Type),
    /// The value's bytes, cut into these types.
    Pieces(TypeList),
    /// A homogeneous struct's scalars, each in a vector register.
    Members(TypeList),
    /// The address of a copy, which the callee may change.
    Address,
}

impl Passing {
    pub(super) fn types(&self) -> TypeList {
        match self {
            Self::Nothing => TypeList::new(),
            Self::Direct(ty) => smallvec![*ty],
            Self::Pieces(types) | Self::Members(types) => types.clone(),
            Self::Address => smallvec![I64],
        }
    }

    /// So many bytes as 8-byte integers.
    pub(super) fn words(bytes: u64) -> Self {
        Self::Pieces(smallvec![I64; bytes.div_ceil(8) as usize])
    }
}

/// An argument or a result.
#[derive(Clone)]
pub(super) struct Argument {
    pub(super) ty: Ty,
    /// The same, except that a varying `bool` has become a varying integer.
    pub(super) c_type: Ty,
    pub(super) passing: Passing,
}

impl Argument {
    pub(super) fn is_mask(&self) -> bool {
        self.ty != self.c_type
    }
}

/// The IR's parameters. Each has its position among the pieces of the arguments, unless it is padding.
/// The address for a result in memory is the first piece.
pub(super) type Params = Vec<(Type, Option<usize>)>;

pub(super) struct Plan {
    pub(super) conv: Conv,
    pub(super) result: Argument,
    pub(super) args: Vec<Argument>,
    pub(super) params: Params,
}

impl Plan {
    pub(super) fn param_types(&self) -> TypeList {
        self.params.iter().map(|&(ty, _)| ty).collect()
    }
}

/// Where the other side has its prototype from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// From our header, in which an export returns a short vector as a struct.
    Header,
    Any,
}

/// The error is a message for the user.
pub(super) type Planned<T> = Result<T, String>;

/// What carries a scalar that is narrower than a register. A `float16` travels in a vector register.
pub(super) fn carrier(ty: Ty) -> Option<Type> {
    match ty.representation() {
        _ if ty.is_varying() => None,
        Scalar::F16 => Some(F32),
        scalar => (scalar.bytes() < 4).then_some(I32),
    }
}

/// What C takes a value for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Void,
    Scalar,
    Vector,
    Struct,
}

/// A type with what the conventions ask about it.
#[derive(Clone, Copy)]
pub(super) struct CType {
    pub(super) ty: Ty,
    pub(super) kind: Kind,
    pub(super) bytes: u64,
}

pub(super) struct Planner<'p> {
    pub(super) types: &'p Types,
    pub(super) options: &'p Options,
}

impl<'c> Context<'c> {
    pub(super) fn planner(&self) -> Planner<'c> {
        Planner { types: &self.program.types, options: self.options }
    }
}

impl Planner<'_> {
    pub(super) fn plan(&self, result: Ty, params: &[Ty], is_vectorcall: bool, caller: Caller) -> Planned<Plan> {
        if params.iter().any(|&ty| self.types.size(ty) > limits::C_ARGUMENT_BYTES) {
            let limit = limits::C_ARGUMENT_BYTES;
            return Err(format!(
                "a struct of more than {limit} bytes cannot be passed to or from C by value; pass a pointer"
            ));
        }
        let mut c_result = self.c_type(result);
        if caller == Caller::Header && result.is_aggregate() {
            c_result.kind = Kind::Struct;
        }
        let c_params: Vec<CType> = params.iter().map(|&ty| self.c_type(ty)).collect();
        let (returned, passed, ir_params) = if is_vectorcall {
            self.plan_vectorcall(c_result, &c_params)?
        } else if self.options.windows {
            self.plan_windows(c_result, &c_params)?
        } else {
            self.plan_system_v(c_result, &c_params)?
        };
        let argument = |(&ty, passing)| Argument { ty, c_type: self.c_type(ty).ty, passing };
        Ok(Plan {
            conv: if is_vectorcall { Conv::Vectorcall } else { Conv::C },
            result: argument((&result, returned)),
            args: params.iter().zip(passed).map(argument).collect(),
            params: ir_params,
        })
    }

    pub(super) fn c_type(&self, mut ty: Ty) -> CType {
        let kind = if ty.is_void() {
            Kind::Void
        } else if ty.is_aggregate() {
            if ty.vector_length().is_some() && !ty.is_varying() { Kind::Vector } else { Kind::Struct }
        } else if self.types.is_soa_pointer(ty) {
            Kind::Struct
        } else if ty.is_varying() {
            Kind::Vector
        } else {
            Kind::Scalar
        };
        if kind == Kind::Vector && !ty.is_aggregate() && ty.representation() == Scalar::Bool {
            ty = Ty::varying(self.mask_lane());
        }
        CType { ty, kind, bytes: self.types.size(ty) }
    }

    /// The lanes of a varying `bool`, as ispc has them. A mask of AVX-512 fills at least an `__m128i`.
    fn mask_lane(&self) -> Scalar {
        let bits = if self.options.mask_bits == 1 { 128 / self.options.lanes } else { self.options.mask_bits };
        match bits {
            64.. => Scalar::I64,
            32.. => Scalar::I32,
            16.. => Scalar::I16,
            _ => Scalar::I8,
        }
    }

    /// A uniform scalar, or a varying one, as one value of the IR.
    pub(super) fn carried(&self, ty: Ty) -> Type {
        carrier(ty).unwrap_or(self.types.register_type(ty))
    }

    /// Whether C code for this instruction set has a register of so many bytes.
    pub(super) fn fits_register(&self, bytes: u64) -> Planned<bool> {
        let fits = bytes <= self.options.c_vector_bytes.into();
        if fits && bytes > self.options.vector_bytes.into() {
            return Err(format!(
                "C passes a vector of {bytes} bytes in a register that this target does not use; pass a pointer"
            ));
        }
        Ok(fits)
    }

    /// A vector, or a struct that is one vector, in one register.
    pub(super) fn in_vector_register(&self, value: CType) -> Passing {
        if value.ty.is_aggregate() {
            Passing::Pieces(smallvec![I32.lanes(value.bytes as u32 / 4)])
        } else {
            Passing::Direct(self.carried(value.ty))
        }
    }
}
