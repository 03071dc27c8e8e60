//! The ways in which a running kernel can fail.

#[cfg(feature = "cranelift")]
use cranelift_codegen::ir::TrapCode;
use std::fmt;

/// Why a kernel was stopped. [`Error::trap`](crate::Error::trap) gives it.
///
/// A Cranelift [`TrapCode`] converts into the one that its `trap` instruction gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Trap {
    /// An `assert` has failed.
    Assertion,
    /// An integer was divided by zero.
    DivisionByZero,
    /// The least integer was divided by -1, or a float was too large for Cranelift's conversion to an integer.
    Overflow,
    /// Cranelift's conversion to an integer was given a NaN.
    BadConversion,
    /// An access would have left its slice, array or variable.
    OutOfBounds,
    /// Cranelift's trap code `stk_ovf`.
    StackOverflow,
    /// A host closure has panicked.
    Panic,
    /// One of Cranelift's trap codes `user1`, `user2` and so on, with its number.
    User(u8),
}

/// The traps that have names.
const NAMED: [Trap; 7] = [
    Trap::Assertion,
    Trap::DivisionByZero,
    Trap::Overflow,
    Trap::BadConversion,
    Trap::OutOfBounds,
    Trap::StackOverflow,
    Trap::Panic,
];

/// The numbers below this one are those of [`Trap::User`].
const FIRST_NAMED: u16 = 256;

impl Trap {
    /// The number that stands for it in compiled code.
    pub(crate) fn number(self) -> u16 {
        if let Self::User(number) = self {
            return number.into();
        }
        let position = NAMED.iter().position(|&named| named == self).expect("every other trap has a name");
        FIRST_NAMED + position as u16
    }

    pub(crate) fn from_number(number: u16) -> Self {
        match number.checked_sub(FIRST_NAMED) {
            Some(position) => NAMED[usize::from(position)],
            None => Self::User(number as u8),
        }
    }
}

#[cfg(feature = "cranelift")]
impl From<TrapCode> for Trap {
    fn from(code: TrapCode) -> Self {
        match code {
            TrapCode::INTEGER_DIVISION_BY_ZERO => Self::DivisionByZero,
            TrapCode::INTEGER_OVERFLOW => Self::Overflow,
            TrapCode::BAD_CONVERSION_TO_INTEGER => Self::BadConversion,
            TrapCode::HEAP_OUT_OF_BOUNDS => Self::OutOfBounds,
            TrapCode::STACK_OVERFLOW => Self::StackOverflow,
            _ => Self::User(code.as_raw().get()),
        }
    }
}

impl fmt::Display for Trap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Assertion => f.write_str("assertion failed"),
            Self::DivisionByZero => f.write_str("division by zero"),
            Self::Overflow => f.write_str("integer overflow"),
            Self::BadConversion => f.write_str("a NaN is converted to an integer"),
            Self::OutOfBounds => f.write_str("an access is out of bounds"),
            Self::StackOverflow => f.write_str("stack overflow"),
            Self::Panic => f.write_str("a host function has panicked"),
            Self::User(number) => write!(f, "the trap `user{number}` is reached"),
        }
    }
}
