//! The conditions of integer and float comparisons.

use std::fmt;

pub(crate) trait CondCode: Copy {
    /// The condition that holds exactly when this one does not.
    fn complement(self) -> Self;
    /// The condition that says the same of the operands in the other order.
    fn swap_args(self) -> Self;
}

/// Each row has a condition, its name in text, its complement, and what it is when the operands change places.
macro_rules! conditions {
    ($type:ident { $($name:ident $text:literal $complement:ident $swapped:ident;)* }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(crate) enum $type {
            $($name,)*
        }

        impl $type {
            pub(crate) fn all() -> &'static [Self] {
                &[$(Self::$name),*]
            }
        }

        impl CondCode for $type {
            fn complement(self) -> Self {
                match self {
                    $(Self::$name => Self::$complement,)*
                }
            }

            fn swap_args(self) -> Self {
                match self {
                    $(Self::$name => Self::$swapped,)*
                }
            }
        }

        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$name => $text,)*
                })
            }
        }

        impl std::str::FromStr for $type {
            type Err = ();

            fn from_str(text: &str) -> Result<Self, ()> {
                match text {
                    $($text => Ok(Self::$name),)*
                    _ => Err(()),
                }
            }
        }
    };
}

conditions!(IntCC {
    Equal "eq" NotEqual Equal;
    NotEqual "ne" Equal NotEqual;
    SignedLessThan "slt" SignedGreaterThanOrEqual SignedGreaterThan;
    SignedGreaterThanOrEqual "sge" SignedLessThan SignedLessThanOrEqual;
    SignedGreaterThan "sgt" SignedLessThanOrEqual SignedLessThan;
    SignedLessThanOrEqual "sle" SignedGreaterThan SignedGreaterThanOrEqual;
    UnsignedLessThan "ult" UnsignedGreaterThanOrEqual UnsignedGreaterThan;
    UnsignedGreaterThanOrEqual "uge" UnsignedLessThan UnsignedLessThanOrEqual;
    UnsignedGreaterThan "ugt" UnsignedLessThanOrEqual UnsignedLessThan;
    UnsignedLessThanOrEqual "ule" UnsignedGreaterThan UnsignedGreaterThanOrEqual;
});

conditions!(FloatCC {
    Ordered "ord" Unordered Ordered;
    Unordered "uno" Ordered Unordered;
    Equal "eq" NotEqual Equal;
    NotEqual "ne" Equal NotEqual;
    OrderedNotEqual "one" UnorderedOrEqual OrderedNotEqual;
    UnorderedOrEqual "ueq" OrderedNotEqual UnorderedOrEqual;
    LessThan "lt" UnorderedOrGreaterThanOrEqual GreaterThan;
    LessThanOrEqual "le" UnorderedOrGreaterThan GreaterThanOrEqual;
    GreaterThan "gt" UnorderedOrLessThanOrEqual LessThan;
    GreaterThanOrEqual "ge" UnorderedOrLessThan LessThanOrEqual;
    UnorderedOrLessThan "ult" GreaterThanOrEqual UnorderedOrGreaterThan;
    UnorderedOrLessThanOrEqual "ule" GreaterThan UnorderedOrGreaterThanOrEqual;
    UnorderedOrGreaterThan "ugt" LessThanOrEqual UnorderedOrLessThan;
    UnorderedOrGreaterThanOrEqual "uge" LessThan UnorderedOrLessThanOrEqual;
});

impl IntCC {
    /// The same comparison of unsigned numbers.
    pub(crate) fn unsigned(self) -> Self {
        match self {
            Self::SignedLessThan => Self::UnsignedLessThan,
            Self::SignedGreaterThanOrEqual => Self::UnsignedGreaterThanOrEqual,
            Self::SignedGreaterThan => Self::UnsignedGreaterThan,
            Self::SignedLessThanOrEqual => Self::UnsignedLessThanOrEqual,
            _ => self,
        }
    }
}
