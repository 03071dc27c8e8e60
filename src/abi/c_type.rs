//! A type as the C conventions see it.

use super::{CConvention, Scalar};

/// The bytes of `__m128`, the smallest vector that fills a register.
pub(super) const XMM_BYTES: u64 = 16;

/// No convention passes a struct in registers if it has more members than this, so they need not be listed.
pub(crate) const MOST_MEMBERS: usize = 16;

pub(crate) struct CType {
    pub(crate) kind: Kind,
    pub(crate) bytes: u64,
    pub(crate) align: u32,
    /// For a struct, the greatest alignment of a member, whatever an attribute asks for the whole.
    pub(crate) member_align: u32,
}

pub(crate) enum Kind {
    Void,
    /// A number or a pointer.
    Scalar(Scalar),
    /// A vector of C with these lanes, which is one value in the IR.
    Varying(Scalar),
    /// A vector of C, which the IR keeps in memory.
    ShortVector,
    /// A struct, with its arrays and inner structs taken apart. The members are in order.
    Struct(Vec<Member>),
    /// A struct that has more than [`MOST_MEMBERS`] such members.
    LargeStruct,
}

#[derive(Clone, Copy)]
pub(crate) struct Member {
    pub(crate) kind: MemberKind,
    pub(crate) offset: u64,
    pub(crate) bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemberKind {
    Scalar(Scalar),
    /// A vector of C with these lanes.
    Varying(Scalar),
    /// What a header declares as an array of bytes.
    Opaque,
}

impl CType {
    pub(super) fn is_vector(&self) -> bool {
        matches!(self.kind, Kind::Varying(_) | Kind::ShortVector)
    }
}

/// The integer that stands for a lane of a varying `bool` in C, as it does for ispc. A target with mask registers has
/// masks of 1 bit, and there the lanes together fill at least an `__m128i`.
pub(crate) fn mask_lane(mask_bits: u32, lanes: u32) -> Scalar {
    let bits = if mask_bits == 1 { 128 / lanes } else { mask_bits };
    match bits {
        64.. => Scalar::I64,
        32.. => Scalar::I32,
        16.. => Scalar::I16,
        _ => Scalar::I8,
    }
}

/// The header that declares the types of [`vector_type_name`].
pub(crate) fn vector_header(convention: CConvention) -> &'static str {
    if convention.is_arm() { "arm_neon.h" } else { "immintrin.h" }
}

/// The name in C of a vector of so many bytes.
pub(crate) fn vector_type_name(convention: CConvention, lane: Scalar, bytes: u32) -> String {
    if convention.is_arm() {
        let family = if lane.is_float() {
            "float"
        } else if lane.is_signed() {
            "int"
        } else {
            "uint"
        };
        return format!("{family}{}x{}_t", 8 * lane.bytes(), bytes / lane.bytes());
    }
    let suffix = match lane {
        Scalar::F32 => "",
        Scalar::F64 => "d",
        _ => "i",
    };
    format!("__m{}{suffix}", 8 * bytes)
}
