//! The standard library's functions, as methods of values. They are the very code that ISPC source calls.

use super::operators::Joined;
use super::{Element, Float, Integer, Number, Operand, Signed, Step, Uniform, Val, Variability, Varying};

macro_rules! unary {
    ($class:ident -> $result:ty: $($method:ident $name:literal)*) => {
        impl<'k, T: $class, V: Variability> Val<'k, T, V> {$(
            #[doc = concat!("The standard library's `", $name, "`.")]
            pub fn $method(self) -> Val<'k, $result, V> {
                self.builder.value(Step::Library($name), &[self.id])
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
        impl<'k, T: $class, V: Variability> Val<'k, T, V> {$(
            #[doc = concat!("The standard library's `", $name, "(self, other)`.")]
            pub fn $method<R: Operand<'k, T>>(self, other: R) -> Val<'k, T, Joined<'k, T, V, R>> {
                self.combine(Step::Library($name), other)
            }
        )*}
    };
}

binary!(Number: min "min" max "max");
binary!(Float: powf "pow" atan2 "atan2" fmod "fmod");
binary!(Integer: saturating_add "saturating_add" saturating_sub "saturating_sub" saturating_mul "saturating_mul");

impl<'k, T: Element> Varying<'k, T> {
    fn reduce(self, name: &'static str) -> Uniform<'k, T> {
        self.builder.note_sees_width();
        self.builder.value(Step::Library(name), &[self.id])
    }
}

impl<'k, T: Number> Varying<'k, T> {
    /// The sum over the lanes that are on.
    pub fn reduce_add(self) -> Uniform<'k, T> {
        self.reduce("reduce_add")
    }

    /// The least value in the lanes that are on.
    pub fn reduce_min(self) -> Uniform<'k, T> {
        self.reduce("reduce_min")
    }

    /// The greatest value in the lanes that are on.
    pub fn reduce_max(self) -> Uniform<'k, T> {
        self.reduce("reduce_max")
    }
}

impl<'k> Varying<'k, bool> {
    /// Whether it holds in any lane that is on.
    pub fn any(self) -> Uniform<'k, bool> {
        self.reduce("any")
    }

    /// Whether it holds in every lane that is on.
    pub fn all(self) -> Uniform<'k, bool> {
        self.reduce("all")
    }
}
