//! Microsoft's x64 convention. Each argument has one position, and one that does not fit a word goes by address.

use super::plan::{CType, Kind, Params, Passing, Planned, Planner, XMM_BYTES};
use crate::ir::types::I64;

impl Planner<'_> {
    pub(super) fn plan_windows(&self, result: CType, params: &[CType]) -> Planned<(Passing, Vec<Passing>, Params)> {
        let returned =
            if self.is_windows_vector(result)? { self.in_vector_register(result) } else { self.in_word(result) };
        let passed: Vec<Passing> = params.iter().map(|&param| self.in_word(param)).collect();
        let result_address = matches!(returned, Passing::Address).then_some(I64);
        let pieces = result_address.into_iter().chain(passed.iter().flat_map(Passing::types));
        let ir_params = pieces.enumerate().map(|(position, piece)| (piece, Some(position))).collect();
        Ok((returned, passed, ir_params))
    }

    /// Whether a value is an `__m128`, or a wider vector that fits a register. A smaller one counts as an integer.
    pub(super) fn is_windows_vector(&self, value: CType) -> Planned<bool> {
        Ok(value.kind == Kind::Vector && value.bytes >= XMM_BYTES && self.fits_register(value.bytes)?)
    }

    /// A value as it takes one position: itself if it has the size of an integer, or else its address.
    pub(super) fn in_word(&self, value: CType) -> Passing {
        match (value.kind, value.bytes) {
            (Kind::Void, _) => Passing::Nothing,
            (Kind::Scalar, _) => Passing::Direct(self.carried(value.ty)),
            (_, 1 | 2 | 4 | 8) => Passing::words(value.bytes),
            _ => Passing::Address,
        }
    }
}
