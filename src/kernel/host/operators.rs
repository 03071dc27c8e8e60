//! Operators, comparisons and conversions on values.

use super::record::Step;
use super::{Bitwise, Element, Integer, Number, Operand, Signed, Val, Variability, Varying};
use crate::kernel::{BinaryOp, Comparison, UnaryOp};
use std::ops;

/// The variability of an operation on a value of `V` and the operand `R`.
pub(super) type Joined<'k, T, V, R> = <<R as Operand<'k, T>>::Variability as Variability>::With<V>;
/// The same with two operands, as in a choice between them by a condition of `V`.
pub(super) type Chosen<'k, T, V, A, B> = Joined<'k, T, Joined<'k, T, V, A>, B>;

impl<'k, T: Element, V: Variability> Val<'k, T, V> {
    #[track_caller]
    pub(super) fn combine<R: Operand<'k, T>, U: Element>(
        self,
        step: Step,
        right: R,
    ) -> Val<'k, U, Joined<'k, T, V, R>> {
        let args =
            [self.builder.operand_as::<T, Joined<T, V, R>>(self), self.builder.operand_as::<T, Joined<T, V, R>>(right)];
        self.builder.value(step, &args)
    }

    /// Converts as a cast in C does. A float that is out of an integer's range gives any value.
    #[track_caller]
    pub fn cast<U: Element>(self) -> Val<'k, U, V> {
        self.builder.value(Step::Convert, &[self.id])
    }

    /// The same value in each lane, if it is not varying already.
    #[track_caller]
    pub fn to_varying(self) -> Varying<'k, T> {
        self.builder.wrap(self.builder.spread_if(true, self.id))
    }
}

impl<'k, V: Variability> Val<'k, bool, V> {
    /// `a` where this holds, and `b` elsewhere. Both have been computed.
    #[track_caller]
    pub fn select<T: Element, A: Operand<'k, T>, B: Operand<'k, T>>(
        self,
        a: A,
        b: B,
    ) -> Val<'k, T, Chosen<'k, T, V, A, B>> {
        let builder = self.builder;
        let (a, b) = (builder.operand_as::<T, Chosen<T, V, A, B>>(a), builder.operand_as::<T, Chosen<T, V, A, B>>(b));
        builder.value(Step::Select, &[self.id, a, b])
    }
}

macro_rules! comparisons {
    ($($method:ident $comparison:ident $symbol:literal)*) => {
        impl<'k, T: Number, V: Variability> Val<'k, T, V> {$(
            #[doc = concat!("`self ", $symbol, " right`.")]
            #[track_caller]
            pub fn $method<R: Operand<'k, T>>(self, right: R) -> Val<'k, bool, Joined<'k, T, V, R>> {
                self.combine(Step::Compare(Comparison::$comparison), right)
            }
        )*}
    };
}

comparisons!(eq Eq "==" ne Ne "!=" lt Lt "<" le Le "<=" gt Gt ">" ge Ge ">=");

macro_rules! binary {
    ($class:ident $types:tt: $($trait:ident $method:ident $op:ident),*) => {$(
        impl<'k, T: $class, V: Variability, R: Operand<'k, T>> ops::$trait<R> for Val<'k, T, V> {
            type Output = Val<'k, T, Joined<'k, T, V, R>>;

            #[track_caller]
            fn $method(self, right: R) -> Self::Output {
                self.combine(Step::Binary(BinaryOp::$op), right)
            }
        }
        binary!(@plain_on_the_left $types $trait $method $op);
    )*};
    (@plain_on_the_left [$($type:ident)*] $trait:ident $method:ident $op:ident) => {$(
        impl<'k, V: Variability> ops::$trait<Val<'k, $type, V>> for $type {
            type Output = Val<'k, $type, V>;

            #[track_caller]
            fn $method(self, right: Self::Output) -> Self::Output {
                right.builder.value(Step::Binary(BinaryOp::$op), &[right.builder.operand_as::<$type, V>(self), right.id])
            }
        }
    )*};
}

binary!(Number [i8 u8 i16 u16 i32 u32 i64 u64 isize usize f32 f64]: Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);
binary!(Integer [i8 u8 i16 u16 i32 u32 i64 u64 isize usize]: Rem rem Rem, Shl shl Shl, Shr shr Shr);
binary!(Bitwise [bool i8 u8 i16 u16 i32 u32 i64 u64 isize usize]: BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl<T: Signed, V: Variability> ops::Neg for Val<'_, T, V> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        self.builder.value(Step::Unary(UnaryOp::Neg), &[self.id])
    }
}

impl<T: Bitwise, V: Variability> ops::Not for Val<'_, T, V> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        self.builder.value(Step::Unary(UnaryOp::Not), &[self.id])
    }
}
