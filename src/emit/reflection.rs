//! Where a kernel takes each of its arguments, for hosts that learn its signature at run time.

use crate::abi::interface::{Export, Interface, Scalar, Type};
use crate::emit::header::c_type;

/// What sort of value an argument is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// One byte, 0 or 1.
    Bool,
    /// A signed integer, or an enum.
    Signed,
    /// An unsigned integer.
    Unsigned,
    /// A `float16`, a `float` or a `double`.
    Float,
    /// A pointer, a reference or an array.
    Pointer,
    /// A struct.
    Struct,
    /// A short vector.
    Vector,
}

impl Kind {
    fn of(ty: &Type) -> Option<Self> {
        Some(match (ty, ty.scalar()) {
            (_, Some(Scalar::Bool)) => Self::Bool,
            (_, Some(scalar)) if scalar.is_float() => Self::Float,
            (_, Some(scalar)) if scalar.is_signed() => Self::Signed,
            (_, Some(_)) => Self::Unsigned,
            (Type::Pointer(_) | Type::Reference(_), _) => Self::Pointer,
            (Type::Struct(_), _) => Self::Struct,
            (Type::Vector { .. }, _) => Self::Vector,
            _ => return None,
        })
    }
}

/// What a pointer [`Argument`] leads to. Of an array or a varying value, it is one element.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pointee {
    /// What sort of value it is.
    pub kind: Kind,
    /// Its bytes.
    pub size: usize,
    /// Whether the kernel declares it `const`.
    pub constant: bool,
}

/// One argument of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Argument {
    /// Its name in the source.
    pub name: String,
    /// Its type, as C spells it.
    pub type_name: String,
    /// What sort of value it is.
    pub kind: Kind,
    /// Its place among the source's parameters, from 0.
    pub position: usize,
    /// The place, among the clustered entry's parameters, of itself or of the block that holds it.
    pub new_position: usize,
    /// Where it starts in the block, unless it is passed by itself.
    pub offset: Option<usize>,
    /// Its bytes.
    pub size: usize,
    /// What it points to, unless that is `void`, a function, or nothing.
    pub pointee: Option<Pointee>,
}

/// A kernel's arguments, and their places once they are clustered.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reflection {
    /// The kernel's name.
    pub name: String,
    /// In the order of the source.
    pub arguments: Vec<Argument>,
    /// The bytes of the block, with any prefix. With no block, 0.
    pub block_size: usize,
}

impl Reflection {
    /// That of an export whose arguments are all passed by themselves.
    pub(crate) fn new(export: &Export, interface: &Interface) -> Self {
        let pointee = |ty: &Type| {
            let pointee = ty.pointee()?;
            let element = pointee.ty.element();
            Some(Pointee {
                kind: Kind::of(element)?,
                size: interface.size_of(element) as usize,
                constant: pointee.constant,
            })
        };
        let arguments = export.params.iter().enumerate().map(|(position, param)| Argument {
            name: param.name.clone(),
            type_name: c_type(&param.ty, interface),
            kind: Kind::of(&param.ty).unwrap_or(Kind::Pointer),
            position,
            new_position: position,
            offset: None,
            size: interface.size_of(&param.ty) as usize,
            pointee: pointee(&param.ty),
        });
        Self { name: export.name.clone(), arguments: arguments.collect(), block_size: 0 }
    }
}
