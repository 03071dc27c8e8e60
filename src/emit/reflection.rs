//! Where a kernel takes each of its arguments, for hosts that learn its signature at run time.

use crate::abi::interface::{Export, Interface, Scalar, Type};
use crate::emit::header::c_type;
use rustc_hash::FxHashMap;
use std::sync::Arc;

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
    /// Its fields, if it is a struct.
    pub fields: Arc<[Field]>,
}

/// One field of a struct.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Field {
    /// Its name in the source.
    pub name: String,
    /// Its type, as C spells it.
    pub type_name: String,
    /// What sort of value it is. Of an array or a varying value, this is said of one element.
    pub kind: Kind,
    /// Where it starts in its struct.
    pub offset: usize,
    /// Its bytes, with all of its elements.
    pub size: usize,
    /// How many elements it has: 1, unless it is an array or is varying.
    pub count: usize,
    /// Its own fields, if it is a struct or an array of them.
    pub fields: Arc<[Field]>,
}

/// Describes each struct once, however often it is used.
struct Structs<'i> {
    interface: &'i Interface,
    known: FxHashMap<usize, Arc<[Field]>>,
}

impl Structs<'_> {
    fn fields_of(&mut self, ty: &Type) -> Arc<[Field]> {
        let &Type::Struct(index) = ty.element() else { return Arc::default() };
        if let Some(known) = self.known.get(&index) {
            return known.clone();
        }
        let interface = self.interface;
        let mut fields = Vec::new();
        for field in interface.structs[index].fields.iter().flatten() {
            let (size, element) = (interface.size_of(&field.ty), field.ty.element());
            fields.push(Field {
                name: field.name.clone(),
                type_name: c_type(&field.ty, interface),
                kind: Kind::of(element).unwrap_or(Kind::Pointer),
                offset: field.offset as usize,
                size: size as usize,
                count: size.checked_div(interface.size_of(element)).unwrap_or(1) as usize,
                fields: self.fields_of(element),
            });
        }
        self.known.entry(index).or_insert(fields.into()).clone()
    }

    fn pointee_of(&mut self, ty: &Type) -> Option<Pointee> {
        let pointee = ty.pointee()?;
        let element = pointee.ty.element();
        Some(Pointee {
            kind: Kind::of(element)?,
            size: self.interface.size_of(element) as usize,
            constant: pointee.constant,
            fields: self.fields_of(element),
        })
    }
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
    /// Its fields, if it is a struct that is passed by value.
    pub fields: Arc<[Field]>,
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
        let mut structs = Structs { interface, known: FxHashMap::default() };
        let arguments = export.params.iter().enumerate().map(|(position, param)| Argument {
            name: param.name.clone(),
            type_name: c_type(&param.ty, interface),
            kind: Kind::of(&param.ty).unwrap_or(Kind::Pointer),
            position,
            new_position: position,
            offset: None,
            size: interface.size_of(&param.ty) as usize,
            pointee: structs.pointee_of(&param.ty),
            fields: structs.fields_of(&param.ty),
        });
        Self { name: export.name.clone(), arguments: arguments.collect(), block_size: 0 }
    }
}
