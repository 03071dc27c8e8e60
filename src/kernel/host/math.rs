//! Math and bits, as methods of values. The standard library's functions are the very code that ISPC source calls.

use super::operators::{Chosen, Joined};
use super::record::Step;
use super::{Float, Integer, Number, Operand, Signed, Val, Variability};
use crate::ir::Op;

macro_rules! unary {
    ($class:ident -> $result:ty: $($method:ident $name:literal)*) => {
        impl<'k, T: $class, V: Variability> Val<'k, T, V> {$(
            #[doc = concat!("The standard library's `", $name, "`.")]
            #[track_caller]
            pub fn $method(self) -> Val<'k, $result, V> {
                self.builder.value(Step::library($name), &[self.id])
            }
        )*}
    };
}

unary!(Signed -> T: abs "abs");
unary!(Float -> bool: is_nan "isnan" is_infinite "isinf" is_finite "isfinite");
unary! { Float -> T:
    floor "floor" ceil "ceil" trunc "trunc" round_ties_even "round" sqrt "sqrt" rsqrt "rsqrt" cbrt "cbrt"
    exp "exp" exp_m1 "expm1" ln "log" ln_1p "log1p" erf "erf" erfc "erfc"
    sin "sin" cos "cos" tan "tan" asin "asin" acos "acos" atan "atan" sinh "sinh" cosh "cosh" tanh "tanh"
}

macro_rules! binary {
    ($class:ident: $($method:ident $name:literal)*) => {
        binary! { $class {$(
            #[doc = concat!("The standard library's `", $name, "(self, other)`.")]
            $method Step::library($name);
        )*}}
    };
    ($class:ident { $($(#[$doc:meta])* $method:ident $step:expr;)* }) => {
        impl<'k, T: $class, V: Variability> Val<'k, T, V> {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $method<R: Operand<'k, T>>(self, other: R) -> Val<'k, T, Joined<'k, T, V, R>> {
                self.combine($step, other)
            }
        )*}
    };
}

binary!(Number: min "min" max "max");
binary!(Float: powf "pow" atan2 "atan2" fmod "fmod");
binary!(Integer: saturating_add "saturating_add" saturating_sub "saturating_sub" saturating_mul "saturating_mul");
binary! { Float {
    /// Its magnitude, with the sign of `other`.
    copysign Step::Op(Op::CopySign);
}}
binary! { Integer {
    /// A sum that wraps, even if it is signed.
    wrapping_add Step::Op(Op::Add);
    /// A difference that wraps, even if it is signed.
    wrapping_sub Step::Op(Op::Sub);
    /// A product that wraps, even if it is signed.
    wrapping_mul Step::Op(Op::Mul);
    /// Moves its bits up by `other`, and those that leave back in at the bottom.
    rotate_left Step::Op(Op::Rotl);
}}

macro_rules! on_bits {
    ($($(#[$doc:meta])* $method:ident $op:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> Self {
            self.builder.value(Step::Op(Op::$op), &[self.id])
        }
    )*};
}

impl<'k, T: Integer, V: Variability> Val<'k, T, V> {
    on_bits! {
        /// How many of its bits are set. Like the other counts, it has the number's own type.
        count_ones Popcnt;
        /// How many zeros are above its highest set bit.
        leading_zeros Clz;
        /// How many zeros are below its lowest set bit.
        trailing_zeros Ctz;
    }

    /// Its bytes in the opposite order.
    #[track_caller]
    pub fn swap_bytes(self) -> Self {
        if size_of::<T>() == 1 { self } else { self.builder.value(Step::Op(Op::Bswap), &[self.id]) }
    }

    /// Moves its bits down by `other`, and those that leave back in at the top.
    #[track_caller]
    pub fn rotate_right<R: Operand<'k, T>>(self, other: R) -> Val<'k, T, Joined<'k, T, V, R>> {
        let negated: Val<'k, T, R::Variability> =
            self.builder.value(Step::Op(Op::Neg), &[other.to_val(self.builder).id]);
        self.rotate_left(negated)
    }
}

impl<'k, T: Number, V: Variability> Val<'k, T, V> {
    /// The same bits as another type, which must have the same size.
    #[track_caller]
    pub fn bitcast<U: Number>(self) -> Val<'k, U, V> {
        self.builder.refuse_if(|_| size_of::<T>() != size_of::<U>(), "`bitcast` needs two types of one size");
        self.builder.value(Step::Op(Op::Bitcast), &[self.id])
    }

    /// `self.max(low).min(high)`.
    #[track_caller]
    pub fn clamp<L: Operand<'k, T>, H: Operand<'k, T>>(self, low: L, high: H) -> Val<'k, T, Chosen<'k, T, V, L, H>> {
        self.max(low).min(high)
    }
}

macro_rules! float_bits {
    ($($float:ident $bits:ident),*) => {$(
        impl<'k, V: Variability> Val<'k, $float, V> {
            /// Its bits, as an integer.
            #[track_caller]
            pub fn to_bits(self) -> Val<'k, $bits, V> {
                self.bitcast()
            }
        }
    )*};
}

float_bits!(f32 u32, f64 u64);
