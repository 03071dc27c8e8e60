//! Describes ISPC's types to [`crate::abi`], which says how C passes them.
//!
//! | ISPC | C |
//! | --- | --- |
//! | A varying number or pointer; a uniform short vector | A vector of that size |
//! | A varying `bool` | A vector of integers that are 0 or -1 |
//! | A struct, or a varying short vector | A struct, in which a varying member is a vector and a short vector an array |
//! | A pointer to an `soa` type | A struct of a pointer and an `int32_t` |

use crate::abi::{self, CConvention, CType, Kind, Member, MemberKind, Param, Passing, Planned, Platform, Scalar};
use crate::ir::Conv;
use crate::lang::limits;
use crate::lang::lower::Context;
use crate::lang::lower::functions::TypeList;
use crate::lang::types::{Part, Signature, Ty, Types};

/// An [`abi::Plan`], with the ISPC type of each value.
pub(super) struct Plan {
    pub(super) conv: Conv,
    pub(super) result: Argument,
    pub(super) args: Vec<Argument>,
    pub(super) params: Vec<Param>,
}

impl Plan {
    pub(super) fn param_types(&self) -> TypeList {
        self.params.iter().map(|param| param.ty).collect()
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

/// Where the other side has its prototype from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Caller {
    /// From our header, in which an export returns a short vector as a struct.
    Header,
    Any,
}

impl Context<'_> {
    pub(super) fn plan(&self, result: Ty, params: &[Ty], is_vectorcall: bool, caller: Caller) -> Planned<Plan> {
        let types = self.types;
        if params.iter().any(|&ty| types.size(ty) > limits::C_ARGUMENT_BYTES) {
            let limit = limits::C_ARGUMENT_BYTES;
            return Err(format!(
                "a struct of more than {limit} bytes cannot be passed to or from C by value; pass a pointer"
            ));
        }
        let convention = if is_vectorcall { CConvention::Vectorcall } else { self.options.c_convention };
        let platform = Platform {
            convention,
            c_vector_bytes: self.options.c_vector_bytes,
            vector_bytes: self.options.vector_bytes,
        };
        let is_struct_in_header = caller == Caller::Header && result.is_aggregate();
        let c_result = if is_struct_in_header { as_c_struct(types, result) } else { self.c_type(result) };
        let plan = platform.plan(&c_result, &self.c_types(params))?;
        // A host's other ways into an export count on its scalar parameters being in order.
        let is_padded = plan.params.len() > params.len() + usize::from(plan.result.is_address());
        let has_only_scalars = self.c_types(params).iter().all(|param| matches!(param.kind, Kind::Scalar(_)));
        if convention == CConvention::AppleArm && caller == Caller::Header && has_only_scalars && is_padded {
            return Err("on Apple's systems, an export cannot take a `float16` after eight other floats".into());
        }

        let argument = |ty, passing| Argument { ty, c_type: self.with_integer_mask(ty), passing };
        Ok(Plan {
            conv: plan.conv,
            result: argument(result, plan.result),
            args: params.iter().zip(plan.args).map(|(&ty, passing)| argument(ty, passing)).collect(),
            params: plan.params,
        })
    }

    /// The number that ends the symbol of a `__vectorcall` function.
    pub(in crate::lang::lower) fn argument_bytes(&self, signature: &Signature) -> u64 {
        abi::decoration_bytes(&self.c_types(&signature.params))
    }

    /// See [`crate::abi::interface::Struct::words_with_float16`].
    pub(in crate::lang::lower) fn words_with_float16(&self, ty: Ty) -> Option<Vec<Scalar>> {
        let types = self.types;
        if types.has_varying_part(ty) {
            return None;
        }
        self.options.c_convention.words_with_float16(&as_c_struct(types, ty))
    }

    /// A varying `bool` as the varying integer that C has for it. Any other type stays as it is.
    fn with_integer_mask(&self, ty: Ty) -> Ty {
        let is_mask = ty.is_varying() && !ty.is_aggregate() && ty.representation() == Scalar::Bool;
        if is_mask { Ty::varying(abi::mask_lane(self.options.mask_bits, self.options.lanes)) } else { ty }
    }

    fn c_types(&self, types: &[Ty]) -> Vec<CType> {
        types.iter().map(|&ty| self.c_type(ty)).collect()
    }

    fn c_type(&self, ty: Ty) -> CType {
        let (types, ty) = (self.types, self.with_integer_mask(ty));
        let kind = if ty.is_void() {
            Kind::Void
        } else if ty.vector_length().is_some() && !ty.is_varying() {
            Kind::ShortVector
        } else if ty.is_aggregate() || types.is_soa_pointer(ty) {
            return as_c_struct(types, ty);
        } else if ty.is_varying() {
            Kind::Varying(ty.representation())
        } else {
            Kind::Scalar(ty.representation())
        };
        CType { kind, bytes: types.size(ty), align: types.align(ty), member_align: types.align(ty) }
    }
}

fn as_c_struct(types: &Types, ty: Ty) -> CType {
    let mut members = Vec::new();
    add_members(types, Part { ty, offset: 0 }, &mut members);
    let kind = if members.len() > abi::MOST_MEMBERS { Kind::LargeStruct } else { Kind::Struct(members) };
    let member_count = if ty.is_aggregate() { types.part_count(ty) } else { 0 };
    let member_aligns = (0..member_count).map(|position| types.align(types.part(ty, position).ty));
    let member_align = member_aligns.max().unwrap_or(types.align(ty));
    CType { kind, bytes: types.size(ty), align: types.align(ty), member_align }
}

/// Takes a value apart as its header does, but stops once there are too many members for that to matter.
fn add_members(types: &Types, Part { ty, offset }: Part, members: &mut Vec<Member>) {
    let bytes = types.size(ty);
    if bytes == 0 {
        return;
    }
    // A header gives a struct with no members of any size one byte, as C has no empty struct.
    let is_empty_struct = ty.is_struct() && (types.part_count(ty) == 0 || types.size(types.part(ty, 0).ty) == 0);
    if ty.soa_width().is_some() {
        members.push(Member { kind: MemberKind::Opaque, offset, bytes });
    } else if is_empty_struct {
        members.push(Member { kind: MemberKind::Opaque, offset, bytes: 1 });
    } else if ty.is_aggregate() {
        for position in 0..types.part_count(ty) {
            if members.len() > abi::MOST_MEMBERS {
                return;
            }
            let part = types.part(ty, position);
            add_members(types, Part { ty: part.ty, offset: offset + part.offset }, members);
        }
    } else if types.is_soa_pointer(ty) {
        for part in types.soa_pointer_parts(Part { ty, offset }) {
            add_members(types, part, members);
        }
    } else if ty.is_varying() {
        members.push(Member { kind: MemberKind::Varying(ty.representation()), offset, bytes });
    } else {
        members.push(Member { kind: MemberKind::Scalar(ty.representation()), offset, bytes });
    }
}
