//! What a compiled module shows to its host, as plain data: for headers, bindings and reflection.

pub(crate) use crate::abi::Scalar;
use crate::abi::Shape;
use crate::ir::{self, Symbol, types};
use std::any::TypeId;

/// Ends the name of a function that each object defines if it needs it, and of which the linker keeps one copy.
pub(crate) const MERGED_SUFFIX: &str = ".merged";

/// A type as the host sees it in memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Void,
    Scalar(Scalar),
    /// An index into [`Interface::enums`]. Its values take four bytes.
    Enum(usize),
    /// An index into [`Interface::structs`].
    Struct(usize),
    Pointer(Box<Qualified>),
    Reference(Box<Qualified>),
    /// A length of `None` ends a struct whose last array has no size.
    Array(Box<Type>, Option<u32>),
    /// A uniform short vector, padded to `bytes`, which is also its alignment.
    Vector {
        element: Scalar,
        length: u32,
        bytes: u32,
    },
    /// A scalar, an enum or a pointer for each lane, aligned to the size of the whole.
    Varying(Box<Type>),
    /// What a function pointer points to. A short vector among its values is passed as a vector of C.
    Function(Box<Signature>),
    /// What a function pointer points to, if the host has no way to declare it.
    IspcFunction,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Qualified {
    pub(crate) ty: Type,
    pub(crate) constant: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Signature {
    pub(crate) params: Vec<Type>,
    pub(crate) result: Type,
}

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) ty: Type,
    pub(crate) offset: u64,
}

/// One layout of a struct of the source, which has another for each variability.
#[derive(Clone, Debug)]
pub(crate) struct Struct {
    /// Unique among the structs of one `varying`. One with no name in the source is given one.
    pub(crate) name: String,
    pub(crate) varying: bool,
    /// `None` for a struct that is declared but not defined.
    pub(crate) fields: Option<Vec<Field>>,
    pub(crate) size: u64,
    pub(crate) align: u32,
    /// The words in which it is passed by value, if a `float16` member is then in a vector register. A host with
    /// only an integer to stand for that member would pass it elsewhere. On Arm each word is a float, which holds
    /// one member in its low bits.
    pub(crate) words_with_float16: Option<Vec<Scalar>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Enum {
    /// Empty for an enum with no name.
    pub(crate) name: String,
    pub(crate) enumerators: Vec<(String, i32)>,
}

#[derive(Clone, Debug)]
pub(crate) struct Param {
    /// Empty for a parameter with no name.
    pub(crate) name: String,
    pub(crate) ty: Type,
}

impl Enum {
    /// Its name, or else that of its first enumerator.
    pub(crate) fn key(&self) -> &str {
        match self.enumerators.first() {
            Some((first, _)) if self.name.is_empty() => first,
            _ => &self.name,
        }
    }
}

/// What a header says of an export.
#[derive(Clone, Debug)]
pub(crate) struct Prototype {
    pub(crate) name: String,
    pub(crate) vectorcall_bytes: Option<u64>,
    pub(crate) params: Vec<Param>,
    pub(crate) result: Type,
}

/// An `extern "C"` function that the source declares and does not define.
#[derive(Clone, Debug)]
pub(crate) struct Import {
    pub(crate) prototype: Prototype,
    pub(crate) loc: ir::SourceLoc,
}

/// A variable that the host can see.
#[derive(Clone, Debug)]
pub(crate) struct Global {
    pub(crate) name: String,
    pub(crate) symbol: Symbol,
    pub(crate) ty: Type,
    pub(crate) constant: bool,
}

/// A function that the host can call.
#[derive(Clone, Debug)]
pub(crate) struct Export {
    /// The name in the source, without a target's suffix.
    pub(crate) name: String,
    /// Follows the platform's C convention, also for structs that are passed by value.
    pub(crate) symbol: Symbol,
    /// If `symbol` is `__vectorcall`, the bytes of its arguments, which [end its name](decorated).
    pub(crate) vectorcall_bytes: Option<u64>,
    /// The function that `symbol` calls. It takes the address for a struct result, then one argument for each
    /// parameter (a struct as the address of a copy that it may change), then the mask if it is `masked`.
    pub(crate) body: Symbol,
    pub(crate) masked: bool,
    pub(crate) params: Vec<Param>,
    pub(crate) result: Type,
    /// False for the definition of an `extern "C"` function, which is dispatched but is in no header.
    pub(crate) in_header: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Interface {
    pub(crate) lanes: u32,
    pub(crate) exports: Vec<Export>,
    /// The exports that the source declares and another file defines.
    pub(crate) declared_exports: Vec<Prototype>,
    pub(crate) imports: Vec<Import>,
    pub(crate) globals: Vec<Global>,
    /// The Rust types whose layouts a host has made known, to be checked wherever a pointer leads to one.
    pub(crate) host_layouts: Vec<(TypeId, Shape)>,
    /// Those that all exports and [`Self::other_types`] reach. Each follows the structs that it contains, and may
    /// point to later ones.
    pub(crate) structs: Vec<Struct>,
    pub(crate) enums: Vec<Enum>,
    /// The types in `export { ... }`, of `extern "C"` functions, and of the variables that other objects can see.
    pub(crate) other_types: Vec<Type>,
    /// That of the platform, whatever single functions have.
    pub(crate) convention: super::CConvention,
}

impl Type {
    /// The scalar that a value of this type is, if it is one. An enum is an `int32`.
    pub(crate) fn scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(scalar) => Some(*scalar),
            Self::Enum(_) => Some(Scalar::I32),
            _ => None,
        }
    }

    /// What a pointer or a reference leads to.
    pub(crate) fn pointee(&self) -> Option<&Qualified> {
        match self {
            Self::Pointer(pointee) | Self::Reference(pointee) => Some(pointee),
            _ => None,
        }
    }

    /// What an array is made of, however deep. Any other type is its own.
    pub(crate) fn without_arrays(&self) -> &Type {
        if let Self::Array(inner, _) = self { inner.without_arrays() } else { self }
    }

    /// What an array or a varying value is made of, however deep. Any other type is its own.
    pub(crate) fn element(&self) -> &Type {
        match self {
            Self::Array(inner, _) | Self::Varying(inner) => inner.element(),
            _ => self,
        }
    }

    /// How C passes a scalar or a pointer.
    pub(crate) fn passed_as(&self) -> ir::Type {
        self.scalar().map_or(types::I64, Scalar::passed_as)
    }

    pub(crate) fn pointer_to(ty: Type, constant: bool) -> Self {
        Self::Pointer(Box::new(Qualified { ty, constant }))
    }

    /// Whether it is a struct or a short vector, which no one register holds.
    pub(crate) fn is_aggregate(&self) -> bool {
        matches!(self, Self::Struct(_) | Self::Vector { .. })
    }
}

impl Export {
    pub(crate) fn prototype(&self) -> Prototype {
        let (name, params, result) = (self.name.clone(), self.params.clone(), self.result.clone());
        Prototype { name, vectorcall_bytes: self.vectorcall_bytes, params, result }
    }

    /// Whether it takes a struct or a short vector by value.
    pub(crate) fn takes_aggregates(&self) -> bool {
        self.params.iter().any(|param| param.ty.is_aggregate())
    }

    /// The position of a parameter, or an error that lists them.
    pub(crate) fn find_param(&self, name: &str) -> Result<usize, String> {
        let names = self.params.iter().map(|param| param.name.as_str());
        find(names, name).map_err(|known| format!("`{}` has no parameter `{name}`; it has {known}", self.name))
    }
}

/// The symbol of a C function. That of a `__vectorcall` one ends in the bytes of its arguments, as in `scale@@16`.
pub(crate) fn decorated(name: &str, vectorcall_bytes: Option<u64>) -> String {
    vectorcall_bytes.map_or_else(|| name.into(), |bytes| format!("{name}@@{bytes}"))
}

fn find<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Result<usize, String> {
    let list = || names.clone().map(|name| format!("`{name}`")).reduce(|list, name| list + ", " + &name);
    names.clone().position(|name| name == wanted).ok_or_else(|| list().unwrap_or("none".into()))
}

impl Interface {
    /// The index of an export, or an error that lists them.
    pub(crate) fn find_export(&self, name: &str) -> Result<usize, String> {
        let names = self.exports.iter().map(|export| export.name.as_str());
        find(names, name).map_err(|known| format!("the module has no kernel `{name}`; it exports {known}"))
    }

    /// A variable, or an error that lists them.
    pub(crate) fn find_global(&self, name: &str) -> Result<&Global, String> {
        let names = self.globals.iter().map(|global| global.name.as_str());
        let index =
            find(names, name).map_err(|known| format!("the module has no variable `{name}`; it has {known}"))?;
        Ok(&self.globals[index])
    }

    pub(crate) fn size_of(&self, ty: &Type) -> u64 {
        match ty {
            Type::Void | Type::Function(_) | Type::IspcFunction => 0,
            Type::Struct(index) => self.structs[*index].size,
            Type::Array(element, length) => self.size_of(element) * u64::from(length.unwrap_or(0)),
            Type::Vector { bytes, .. } => (*bytes).into(),
            Type::Varying(lane) => self.size_of(lane) * u64::from(self.lanes),
            _ => ty.scalar().map_or(8, |scalar| scalar.bytes().into()),
        }
    }

    pub(crate) fn align_of(&self, ty: &Type) -> u64 {
        match ty {
            Type::Struct(index) => self.structs[*index].align.max(1).into(),
            Type::Array(element, _) => self.align_of(element),
            _ => self.size_of(ty).max(1),
        }
    }
}
