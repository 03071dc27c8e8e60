//! What the front end needs to know of the target and of the command line.

use crate::abi::CConvention;
use crate::kernel::Scalar;

/// Which of the standard library's math functions are used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum MathLibrary {
    /// Our own vector code.
    #[default]
    Default,
    /// Allows less accurate functions. They are the same as those of `Default`.
    Fast,
    /// The C library's, called for one lane at a time.
    System,
}

/// The width of `size_t`, of `sizeof` and of a difference of pointers. Addresses themselves always have 64 bits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Addressing {
    #[default]
    Bits32,
    Bits64,
}

impl Addressing {
    pub(super) fn size_type(self) -> Scalar {
        if self == Self::Bits32 { Scalar::U32 } else { Scalar::U64 }
    }

    pub(super) fn distance_type(self) -> Scalar {
        if self == Self::Bits32 { Scalar::I32 } else { Scalar::I64 }
    }
}

/// What a module is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Unit {
    /// An object file that others may link with.
    #[default]
    Object,
    /// A module that nothing links with: only its exports and its variables are seen from outside.
    Closed,
}

/// How C's `stdout` is reached.
#[derive(Clone, Copy, Debug)]
pub(crate) enum StandardOutput {
    /// It is the variable of this name.
    Variable(&'static str),
    /// This function gives it, for the argument 1.
    Function(&'static str),
    /// The C library is not documented in public. A null pointer, which stands for every stream, must do.
    Unknown,
}

#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub(crate) lanes: u32,
    /// The element size in the target's name, which sets the size of uniform short vectors.
    pub(crate) element_bytes: u32,
    /// The instruction set's name, which is part of mangled names.
    pub(crate) isa: &'static str,
    /// The width of a mask's lanes in calls, which is part of mangled names.
    pub(crate) mask_bits: u32,
    pub(crate) c_convention: CConvention,
    /// Whether the C library is that of Windows.
    pub(crate) windows: bool,
    /// Whether exports are `__vectorcall`.
    pub(crate) vectorcall: bool,
    /// The size of the widest vector register.
    pub(crate) vector_bytes: u32,
    /// The size of the widest one that C code for this instruction set passes arguments in.
    pub(crate) c_vector_bytes: u32,
    /// Whether the C library is that of macOS or FreeBSD.
    pub(crate) bsd: bool,
    pub(crate) standard_output: StandardOutput,
    pub(crate) has_fma: bool,
    pub(crate) has_random_numbers: bool,
    /// These two are as in [`crate::ir::Machine`].
    pub(crate) estimate_bits: u32,
    pub(crate) flush_denormal_bits: u32,
    pub(crate) unit: Unit,
    pub(crate) addressing: Addressing,
    pub(crate) wrap_signed_int: bool,
    pub(crate) assertions: bool,
    pub(crate) bounds_checks: bool,
    pub(crate) division_checks: bool,
    pub(crate) llvm_intrinsics: bool,
    pub(crate) fast_math: bool,
    /// Whether each task flushes denormals while it runs, as exports then do.
    pub(crate) flush_denormals: bool,
    pub(crate) math_library: MathLibrary,
    /// Whether the standard library's names are declared.
    pub(crate) stdlib: bool,
    /// Whether ISPC code can call exported functions.
    pub(crate) internal_exports: bool,
    /// Whether the variables are described for a debugger. That changes no code.
    pub(crate) debug_info: bool,
    /// Whether every variable lives in the frame, as at `-O0`.
    pub(crate) keeps_variables: bool,
}
