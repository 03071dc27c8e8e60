//! Which variables may lie too far from the code for a 32-bit displacement.
//!
//! Initialised variables are limited in size, so they are always near. A large variable that starts as zeros is
//! placed after everything else, and code loads its address from the global offset table.

use crate::ir::Data;

/// The size from which a variable is far by default. It is that of the medium code model of System V.
const FAR_BYTES: u64 = 64 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CodeModel {
    /// Only large variables are far. This assumes that those of other objects leave our small ones near the code.
    #[default]
    Medium,
    /// All zero-filled variables are far, as other objects may put any amount of such data before ours.
    Large,
}

impl CodeModel {
    pub(crate) fn is_far(self, variable: &Data) -> bool {
        (self == Self::Large || variable.size >= FAR_BYTES) && is_zero_filled(variable)
    }
}

pub(crate) fn is_zero_filled(variable: &Data) -> bool {
    variable.pointers.is_empty() && variable.bytes.iter().all(|&byte| byte == 0)
}
