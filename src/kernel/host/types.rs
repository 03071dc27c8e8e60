//! The traits by which Rust checks a kernel's types and variabilities.

use super::record::Ty;
use super::{Builder, Pointer, RawPointer, Uniform, Val};
use crate::abi::Plain;
use crate::kernel::Scalar;

pub(super) mod sealed {
    pub struct Opaque(pub(in crate::kernel) super::Scalar);

    pub trait Element: Copy {
        const SCALAR: Opaque;
        fn bits(self) -> u64;
    }

    pub trait Variability: Copy {
        const IS_VARYING: bool;
    }

    pub trait Sealed {}
}

/// What a value can be: a `bool` or a [`Number`].
pub trait Element: sealed::Element + Plain {}
/// An [`Integer`] or a [`Float`].
pub trait Number: Element {}
/// `i8` to `i64`, `u8` to `u64`, `isize` or `usize`.
pub trait Integer: Number + Bitwise {}
/// `f32` or `f64`.
pub trait Float: Signed {}
/// A [`Number`] that can be negative.
pub trait Signed: Number {}
/// An [`Integer`] or a `bool`.
pub trait Bitwise: Element {}

macro_rules! elements {
    ($($type:ident $scalar:ident $bits:expr, [$($class:ident)*];)*) => {$(
        impl sealed::Element for $type {
            const SCALAR: sealed::Opaque = sealed::Opaque(Scalar::$scalar);
            fn bits(self) -> u64 {
                $bits(self).into()
            }
        }
        impl Element for $type {}
        $(impl $class for $type {})*
    )*};
}

elements! {
    bool Bool u8::from, [Bitwise];
    i8 I8 i8::cast_unsigned, [Number Bitwise Integer Signed];
    i16 I16 i16::cast_unsigned, [Number Bitwise Integer Signed];
    i32 I32 i32::cast_unsigned, [Number Bitwise Integer Signed];
    i64 I64 i64::cast_unsigned, [Number Bitwise Integer Signed];
    u8 U8 u8::from, [Number Bitwise Integer];
    u16 U16 u16::from, [Number Bitwise Integer];
    u32 U32 u32::from, [Number Bitwise Integer];
    u64 U64 u64::from, [Number Bitwise Integer];
    isize I64 (|number: isize| number as u64), [Number Bitwise Integer Signed];
    usize U64 (|number: usize| number as u64), [Number Bitwise Integer];
    f32 F32 f32::to_bits, [Number Signed Float];
    f64 F64 f64::to_bits, [Number Signed Float];
}

/// [`PerGang`] or [`PerLane`].
pub trait Variability: sealed::Variability + Fits<Self> {
    /// That of an operation on values of this variability and of `V`.
    type With<V: Variability>: Variability;
}

/// The variability of a [`Uniform`].
#[derive(Clone, Copy, Debug)]
pub enum PerGang {}
/// The variability of a [`Varying`](super::Varying).
#[derive(Clone, Copy, Debug)]
pub enum PerLane {}

impl sealed::Variability for PerGang {
    const IS_VARYING: bool = false;
}

impl sealed::Variability for PerLane {
    const IS_VARYING: bool = true;
}

impl Variability for PerGang {
    type With<V: Variability> = V;
}

impl Variability for PerLane {
    type With<V: Variability> = PerLane;
}

/// A value of this variability can go where one of `V` is wanted.
#[diagnostic::on_unimplemented(
    message = "a varying value cannot go where a uniform one is wanted",
    note = "reduce it first, as with `reduce_add`"
)]
pub trait Fits<V>: sealed::Variability {}

impl<V: sealed::Variability> Fits<V> for PerGang {}
impl Fits<PerLane> for PerLane {}

/// A [`Val`] of type `T`, or a plain `T`, which is a uniform constant.
pub trait Operand<'k, T: Element>: sealed::Sealed + Copy {
    /// Whether it is uniform or varying.
    type Variability: Variability;

    /// It as a value of this kernel.
    #[track_caller]
    fn to_val(self, builder: Builder<'k>) -> Val<'k, T, Self::Variability>;
}

impl<T: Element> sealed::Sealed for T {}
impl<'k, T: Element> Operand<'k, T> for T {
    type Variability = PerGang;

    fn to_val(self, builder: Builder<'k>) -> Uniform<'k, T> {
        builder.constant(self)
    }
}

impl<T, V> sealed::Sealed for Val<'_, T, V> {}
impl<'k, T: Element, V: Variability> Operand<'k, T> for Val<'k, T, V> {
    type Variability = V;

    fn to_val(self, _: Builder<'k>) -> Self {
        self
    }
}

/// The type of a kernel's parameter: an [`Element`], or a raw pointer to any [`Plain`] type.
pub trait Parameter: sealed::Sealed {
    /// What stands for it in the kernel's body.
    type Handle<'k>;

    #[doc(hidden)]
    #[track_caller]
    fn declare<'k>(builder: Builder<'k>, name: &str) -> Self::Handle<'k>;
}

impl<T: Element> Parameter for T {
    type Handle<'k> = Uniform<'k, T>;

    fn declare<'k>(builder: Builder<'k>, name: &str) -> Uniform<'k, T> {
        builder.wrap(builder.add_param(name, Ty::uniform(T::SCALAR.0), None))
    }
}

macro_rules! pointers {
    ($($pointer:ty),*) => {$(
        impl<T> sealed::Sealed for $pointer {}
        impl<T: Plain> Parameter for $pointer {
            type Handle<'k> = Pointer<'k, Self>;

            fn declare<'k>(builder: Builder<'k>, name: &str) -> Pointer<'k, Self> {
                let target = (T::shape(), <$pointer as RawPointer>::IS_CONSTANT);
                Pointer(builder.wrap(builder.add_param(name, Ty::uniform(Scalar::U64), Some(target))))
            }
        }
    )*};
}

pointers!(*const T, *mut T);
