//! Arguments and results whose types are known only at run time.

use crate::abi::interface::{Interface, Scalar, Type};
use crate::ir::semantics::{from_half, to_half};
use crate::jit::rust_type::RustType;
use std::fmt;
use std::marker::PhantomData;

/// An argument or a result of a [dynamic call](crate::DynamicKernel), or a constant to
/// [specialise](crate::Compiler::specialize) on.
///
/// It is made with `into()` from a `bool`, a number, a slice or a raw pointer, or with [`Value::bytes`].
/// An integer suits any numeric parameter that can hold it, and a float any floating-point one.
#[derive(Clone, Debug)]
pub struct Value<'a> {
    inner: Inner,
    borrowed: PhantomData<&'a mut [u8]>,
}

#[derive(Clone, Debug)]
enum Inner {
    Bool(bool),
    Integer(i128),
    Float(f64),
    Address { address: usize, pointee: RustType },
    Bytes(Vec<u8>),
}

impl Value<'_> {
    fn new(inner: Inner) -> Self {
        Self { inner, borrowed: PhantomData }
    }

    /// A struct or a short vector, as it lies in memory.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::new(Inner::Bytes(bytes.into()))
    }

    /// The value, if it is a `bool`.
    pub fn as_bool(&self) -> Option<bool> {
        if let Inner::Bool(truth) = self.inner { Some(truth) } else { None }
    }

    /// The value, if it is an integer that `T` can hold.
    pub fn as_int<T: TryFrom<i128>>(&self) -> Option<T> {
        if let Inner::Integer(number) = self.inner { number.try_into().ok() } else { None }
    }

    /// The value, if it is a float of any width.
    pub fn as_float(&self) -> Option<f64> {
        if let Inner::Float(number) = self.inner { Some(number) } else { None }
    }

    /// The value, if it is an address.
    pub fn as_ptr<T>(&self) -> Option<*mut T> {
        let Inner::Address { address, .. } = self.inner else { return None };
        Some(std::ptr::with_exposed_provenance_mut(address))
    }

    /// A kernel's result from its bits, if it has one.
    pub(crate) fn of_result(ty: &Type, bits: u64) -> Option<Self> {
        (*ty != Type::Void).then(|| Self::decode(ty, bits))
    }

    /// The value whose bytes are the low ones of `bits`.
    pub(crate) fn decode(ty: &Type, bits: u64) -> Self {
        let Some(scalar) = ty.scalar() else { return std::ptr::with_exposed_provenance::<()>(bits as usize).into() };
        let unused = 64 - 8 * scalar.bytes();
        Self::new(match scalar {
            Scalar::Bool => Inner::Bool(bits as u8 != 0),
            Scalar::F16 => Inner::Float(from_half(bits as u16).into()),
            Scalar::F32 => Inner::Float(f32::from_bits(bits as u32).into()),
            Scalar::F64 => Inner::Float(f64::from_bits(bits)),
            _ if scalar.is_signed() => Inner::Integer(((bits << unused) as i64 >> unused).into()),
            _ => Inner::Integer((bits << unused >> unused).into()),
        })
    }

    /// The bits of the value as a scalar or a pointer, extended to 64, if it is one of that type.
    pub(crate) fn bits(&self, ty: &Type, interface: &Interface) -> Option<u64> {
        let float = |scalar: Scalar, number: f64| match scalar {
            Scalar::F16 => to_half(number as f32).into(),
            Scalar::F32 => (number as f32).to_bits().into(),
            _ => number.to_bits(),
        };
        match (&self.inner, ty.scalar()) {
            (&Inner::Bool(truth), Some(Scalar::Bool)) => Some(truth.into()),
            (&Inner::Float(number), Some(scalar)) if scalar.is_float() => Some(float(scalar, number)),
            (&Inner::Integer(number), Some(scalar)) if scalar.is_float() => Some(float(scalar, number as f64)),
            (&Inner::Integer(number), Some(scalar)) if scalar.is_integer() => {
                let count = 1 << (8 * scalar.bytes());
                let least = if scalar.is_signed() { -count / 2 } else { 0 };
                (least..least + count).contains(&number).then_some(number as u64)
            }
            (Inner::Address { address, pointee }, None) => {
                pointee.is_pointee_of(ty, interface).then_some(*address as u64)
            }
            _ => None,
        }
    }

    /// An address or an integer as 8 bytes, for Cranelift's `i64`, which may be either.
    pub(crate) fn as_word(&self, ty: &Type) -> Option<Vec<u8>> {
        let word = match self.inner {
            Inner::Address { address, .. } => address as u64,
            Inner::Integer(number) => number as u64,
            _ => return None,
        };
        (ty.passed_as() == crate::ir::types::I64).then(|| word.to_le_bytes().into())
    }

    /// For a pointer to a type whose layout the host has made known: how that differs from what `ty` points to.
    pub(crate) fn layout_difference(&self, ty: &Type, interface: &Interface) -> Option<String> {
        let Inner::Address { pointee, .. } = &self.inner else { return None };
        pointee.difference_as_pointee(ty, interface)
    }

    /// The value as it lies in memory, if it is one of that type.
    pub(crate) fn encode(&self, ty: &Type, interface: &Interface) -> Option<Vec<u8>> {
        let size = interface.size_of(ty) as usize;
        match &self.inner {
            Inner::Bytes(bytes) => (bytes.len() == size).then(|| bytes.clone()),
            _ => Some(self.bits(ty, interface)?.to_le_bytes()[..size].into()),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.inner {
            Inner::Bool(truth) => write!(f, "{truth}"),
            Inner::Integer(number) => write!(f, "{number}"),
            Inner::Float(number) => write!(f, "{number:?}"),
            Inner::Address { pointee, .. } => write!(f, "a pointer to {pointee}"),
            Inner::Bytes(bytes) => write!(f, "{} bytes", bytes.len()),
        }
    }
}

macro_rules! from_primitives {
    ($($variant:ident as $wide:ty: $($type:ty)*;)*) => {
        $($(impl From<$type> for Value<'_> {
            fn from(value: $type) -> Self {
                Self::new(Inner::$variant(value as $wide))
            }
        })*)*
    };
}

from_primitives! {
    Bool as bool: bool;
    Integer as i128: i8 u8 i16 u16 i32 u32 i64 u64 isize usize;
    Float as f64: f32 f64;
}

impl<T: 'static> From<*const T> for Value<'_> {
    fn from(pointer: *const T) -> Self {
        Self::new(Inner::Address { address: pointer.expose_provenance(), pointee: RustType::of::<T>() })
    }
}

impl<T: 'static> From<*mut T> for Value<'_> {
    fn from(pointer: *mut T) -> Self {
        pointer.cast_const().into()
    }
}

impl<'a, T: 'static> From<&'a [T]> for Value<'a> {
    fn from(slice: &'a [T]) -> Self {
        slice.as_ptr().into()
    }
}

impl<'a, T: 'static> From<&'a mut [T]> for Value<'a> {
    fn from(slice: &'a mut [T]) -> Self {
        slice.as_mut_ptr().into()
    }
}
