//! Microsoft's x64 convention. Each argument has one position, and one that does not fit a word goes by address.
//!
//! The back end places the IR's parameters by position too, so they need no ordering and no padding.

use super::c_type::XMM_BYTES;
use super::{CType, Kind, Param, Passing, Plan, Planned, Platform};
use crate::ir::Conv;
use crate::ir::types::I64;

pub(super) fn plan(platform: Platform, result: &CType, params: &[CType]) -> Planned<Plan> {
    let result = if fills_register(platform, result)? { Passing::in_vector_register(result) } else { in_word(result) };
    let args: Vec<Passing> = params.iter().map(in_word).collect();
    let mut pieces = if result.is_address() { vec![I64] } else { Vec::new() };
    pieces.extend(args.iter().flat_map(Passing::types));
    let params = pieces.into_iter().enumerate().map(|(index, ty)| Param::piece(index, ty)).collect();
    Ok(Plan { conv: Conv::C, result, args, params })
}

/// Whether a value is an `__m128`, or a wider vector that fits a register. A smaller one counts as an integer.
pub(super) fn fills_register(platform: Platform, value: &CType) -> Planned<bool> {
    Ok(value.is_vector() && value.bytes >= XMM_BYTES && platform.fits_register(value.bytes)?)
}

/// A value as it takes one position: itself if it has the size of an integer, or else its address.
pub(super) fn in_word(value: &CType) -> Passing {
    match value.kind {
        Kind::Void => Passing::Nothing,
        Kind::Scalar(scalar) => Passing::scalar(scalar),
        _ if matches!(value.bytes, 1 | 2 | 4 | 8) => Passing::words(value.bytes),
        _ => Passing::Address,
    }
}
