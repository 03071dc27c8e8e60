//! The types of an interface, and how each platform's C passes them.
//!
//! [`interface`] describes what a module shows to its host. The other files say how C passes each of its types.
//!
//! The IR passes only scalars and vectors, and the back end gives each the next register of its kind. C also passes
//! structs, by rules that differ between platforms. A [`Plan`] closes the gap: it cuts each value into *pieces* that
//! the IR can pass, and orders and pads those so that each lands where C has it. On System V, for example:
//!
//! ```text
//! f(struct { float x, y; int64 id; } s, bool b)     =>     f(i64 s.id, i32 b, f64 s.x_and_y)
//! ```
//!
//! A front end describes its types as [`CType`]s, asks [`Platform::plan`], and builds the code that follows the plan.

mod aapcs;
mod c_type;
pub(crate) mod interface;
mod plain;
mod plan;
mod scalar;
mod system_v;
mod vectorcall;
mod windows;

pub(crate) use aapcs::ARGUMENT_REGISTERS;
pub(crate) use c_type::{CType, Kind, MOST_MEMBERS, Member, MemberKind, mask_lane, vector_header, vector_type_name};
pub(crate) use plain::{Form, offset_of_part};
pub use plain::{Plain, Shape};
pub(crate) use plan::{Param, Passing, Plan};
pub(crate) use scalar::Scalar;
pub(crate) use vectorcall::decoration_bytes;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum CConvention {
    #[default]
    SystemV,
    Windows,
    Vectorcall,
    Aapcs,
    AppleArm,
}

impl CConvention {
    pub(crate) fn is_arm(self) -> bool {
        matches!(self, Self::Aapcs | Self::AppleArm)
    }

    /// See [`interface::Struct::words_with_float16`].
    pub(crate) fn words_with_float16(self, value: &CType) -> Option<Vec<Scalar>> {
        match self {
            Self::SystemV => system_v::words_with_float16(value),
            Self::Aapcs | Self::AppleArm => aapcs::words_with_float16(value),
            Self::Windows | Self::Vectorcall => None,
        }
    }
}

/// A C convention on one instruction set.
#[derive(Clone, Copy)]
pub(crate) struct Platform {
    pub(crate) convention: CConvention,
    /// The widest register in which C code passes a vector.
    pub(crate) c_vector_bytes: u32,
    /// The widest register that our code uses, which may be narrower.
    pub(crate) vector_bytes: u32,
}

/// The error is a message for the user.
pub(crate) type Planned<T> = Result<T, String>;

impl Platform {
    pub(crate) fn plan(self, result: &CType, params: &[CType]) -> Planned<Plan> {
        match self.convention {
            CConvention::SystemV => system_v::plan(self, result, params),
            CConvention::Windows => windows::plan(self, result, params),
            CConvention::Vectorcall => vectorcall::plan(self, result, params),
            CConvention::Aapcs | CConvention::AppleArm => Ok(aapcs::plan(self.convention, result, params)),
        }
    }

    /// Whether C has a register for a vector of so many bytes. It is an error if C has one and we do not.
    fn fits_register(self, bytes: u64) -> Planned<bool> {
        let fits = bytes <= self.c_vector_bytes.into();
        if fits && bytes > self.vector_bytes.into() {
            return Err(format!(
                "C passes a vector of {bytes} bytes in a register that this target does not use; pass a pointer"
            ));
        }
        Ok(fits)
    }
}
