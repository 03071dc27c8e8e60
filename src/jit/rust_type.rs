//! Rust's types as the JIT sees them, to check them against a kernel's.

use crate::abi::interface::{Interface, Scalar, Type};
use crate::ir::{self, types};
use std::any::{TypeId, type_name};
use std::ffi::c_void;
use std::fmt;

/// It is `pub` only because the sealed traits of [`Signature`](crate::Signature) name it.
#[derive(Clone, Debug)]
pub struct RustType {
    id: TypeId,
    name: &'static str,
    size: u64,
    align: u64,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Void,
    Scalar(Scalar),
    Pointer(Box<RustType>),
    Other,
}

fn scalar_of(id: TypeId) -> Option<Scalar> {
    macro_rules! table {
        ($($type:ty: $scalar:ident),*) => { [$((TypeId::of::<$type>(), Scalar::$scalar)),*] };
    }
    let table = table!(bool: Bool, i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64, isize: I64, usize: U64, f32: F32, f64: F64);
    table.into_iter().find(|row| row.0 == id).map(|row| row.1)
}

impl RustType {
    pub(crate) fn of<T: 'static>() -> Self {
        let id = TypeId::of::<T>();
        let is_void = id == TypeId::of::<()>() || id == TypeId::of::<c_void>();
        let shape = if is_void { Shape::Void } else { scalar_of(id).map_or(Shape::Other, Shape::Scalar) };
        Self { id, name: type_name::<T>(), size: size_of::<T>() as u64, align: align_of::<T>() as u64, shape }
    }

    pub(crate) fn pointer<P: 'static, T: 'static>() -> Self {
        Self { shape: Shape::Pointer(Box::new(Self::of::<T>())), ..Self::of::<P>() }
    }

    /// Whether a value of this type can stand for one of the kernel's.
    pub(crate) fn suits(&self, ty: &Type, interface: &Interface) -> bool {
        match (&self.shape, ty) {
            (Shape::Void, Type::Void) | (Shape::Scalar(Scalar::U32), Type::Enum(_)) => true,
            (Shape::Scalar(scalar), _) => ty.scalar() == Some(*scalar),
            (Shape::Pointer(pointee), _) => pointee.is_pointee_of(ty, interface),
            _ => false,
        }
    }

    /// For a pointer to a type whose layout the host has made known: how that differs from what `ty` points to.
    pub(crate) fn layout_difference(&self, ty: &Type, interface: &Interface) -> Option<String> {
        let Shape::Pointer(pointee) = &self.shape else { return None };
        pointee.difference_as_pointee(ty, interface)
    }

    /// The same, if this is the type that is pointed to.
    pub(crate) fn difference_as_pointee(&self, pointer: &Type, interface: &Interface) -> Option<String> {
        let (_, layout) = interface.host_layouts.iter().find(|row| row.0 == self.id)?;
        layout.check_is_element(&pointer.pointee()?.ty, interface).err()
    }

    /// Whether a pointer to this type can stand for the kernel's `pointer`.
    pub(crate) fn is_pointee_of(&self, pointer: &Type, interface: &Interface) -> bool {
        let Some(pointee) = pointer.pointee() else { return false };
        if self.difference_as_pointee(pointer, interface).is_some() {
            return false;
        }
        let element = pointee.ty.without_arrays();
        let size = interface.size_of(element);
        match self.shape {
            _ if size == 0 => true,
            Shape::Void => true,
            // The kernel takes each element for a whole gang's values, and would run past an array of single ones.
            Shape::Scalar(_) if matches!(element, Type::Varying(_)) => false,
            Shape::Other if element.is_aggregate() || matches!(element, Type::Varying(_)) => {
                self.size == size || self.size == interface.size_of(&pointee.ty)
            }
            // An array of the scalars, or a struct of them.
            Shape::Other => self.align >= size && self.size.is_multiple_of(size),
            Shape::Scalar(Scalar::U16) if *element == Type::Scalar(Scalar::F16) => true,
            _ => self.suits(element, interface),
        }
    }

    /// How C passes it. An integer of less than 32 bits is extended.
    pub(crate) fn passed_as(&self) -> Option<ir::Type> {
        match self.shape {
            Shape::Void => None,
            Shape::Scalar(scalar) => Some(Type::Scalar(scalar).passed_as()),
            _ => Some(types::I64),
        }
    }

    pub(super) fn size(&self) -> u64 {
        self.size
    }
}

impl fmt::Display for RustType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.shape {
            Shape::Other => write!(f, "{} /* {} bytes */", self.name, self.size),
            Shape::Pointer(pointee) => write!(f, "{} {pointee}", self.name.split(' ').next().unwrap_or("*")),
            _ => f.write_str(self.name),
        }
    }
}
