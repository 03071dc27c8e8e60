//! What a header or Rust bindings declare: a module's interface with its types by name, as C has them.
//!
//! A varying value becomes an array, and a short vector a struct. What cannot be declared becomes a pointer to
//! something opaque, so that the host's compiler refuses to use it.

use crate::abi;
use crate::abi::interface::{Enum, Interface, Prototype, Scalar, Struct, Type};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// A type as a host's language has it. Structs and enums are known by name, so that targets can be compared.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum HostType {
    Void,
    Scalar(Scalar),
    Enum(String),
    Struct(String),
    Pointer {
        to: Box<HostType>,
        constant: bool,
        is_reference: bool,
    },
    Array(Box<HostType>, Option<u32>),
    Function {
        params: Vec<HostType>,
        result: Box<HostType>,
    },
    /// A function that only ISPC code can call or define.
    IspcFunction,
    /// A short vector that is passed by value in a call through a pointer: its type in C, and the header that has that.
    Register {
        name: String,
        header: &'static str,
    },
}

impl HostType {
    /// What an array is made of, however deep. Any other type is its own.
    pub(super) fn element(&self) -> &Self {
        match self {
            Self::Array(element, _) => element.element(),
            _ => self,
        }
    }

    /// Visits this type and those that it is derived from.
    pub(super) fn walk<'t>(&'t self, visit: &mut impl FnMut(&'t Self)) {
        visit(self);
        match self {
            Self::Pointer { to: inner, .. } | Self::Array(inner, _) => inner.walk(visit),
            Self::Function { params, result } => {
                for param in params {
                    param.walk(visit);
                }
                result.walk(visit);
            }
            _ => {}
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) name: String,
    pub(super) ty: HostType,
    pub(super) offset: u64,
    pub(super) size: u64,
    pub(super) align: u64,
    /// The alignment that its type has in C. That of a varying member is less than `align`.
    pub(super) natural_align: u64,
}

/// A struct or a short vector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Record {
    pub(super) name: String,
    pub(super) is_short_vector: bool,
    /// `None` if it is only declared, or if its layout differs between targets.
    pub(super) members: Option<Vec<Member>>,
    pub(super) size: u64,
    pub(super) align: u64,
    /// See [`Struct::words_with_float16`].
    pub(super) words_with_float16: Option<Vec<Scalar>>,
}

#[derive(Clone, Debug)]
pub(super) struct Function {
    pub(super) name: String,
    pub(super) vectorcall_bytes: Option<u64>,
    /// A name is empty if the source gives none.
    pub(super) params: Vec<(String, HostType)>,
    pub(super) result: HostType,
    /// False for an export that another file defines.
    pub(super) is_defined: bool,
}

impl Function {
    pub(super) fn types(&self) -> impl Iterator<Item = &HostType> {
        self.params.iter().map(|(_, ty)| ty).chain([&self.result])
    }
}

#[derive(Default)]
pub(super) struct Declarations {
    pub(super) enums: Vec<Enum>,
    /// Each follows those that it contains.
    pub(super) records: Vec<Record>,
    pub(super) functions: Vec<Function>,
}

/// How an export declares a pointer to varying data.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum VaryingPointers {
    Typed,
    /// As `void *`, which is right for every gang's width.
    Void,
}

impl Declarations {
    pub(super) fn of(interface: &Interface, varying_pointers: VaryingPointers) -> Self {
        let mut converter = Converter::new(interface);
        let structs: Vec<Record> = interface.structs.iter().map(|definition| converter.record(definition)).collect();
        // These are converted only to find the short vectors among them.
        for ty in &interface.other_types {
            converter.convert(ty);
        }
        converter.varying_pointers = varying_pointers;
        let mut functions = Vec::new();
        for export in interface.exports.iter().filter(|export| export.in_header) {
            functions.push(converter.function(&export.prototype(), true));
        }
        for prototype in &interface.declared_exports {
            functions.push(converter.function(prototype, false));
        }
        let enums = interface.enums.iter().filter(|definition| !definition.enumerators.is_empty());
        Self {
            enums: enums.cloned().collect(),
            records: converter.vectors.into_values().chain(structs).collect(),
            functions,
        }
    }

    /// The types of all members, parameters and results.
    pub(super) fn types(&self) -> impl Iterator<Item = &HostType> {
        let members = self.records.iter().flat_map(|record| record.members.iter().flatten());
        members.map(|member| &member.ty).chain(self.functions.iter().flat_map(Function::types))
    }

    /// Every name of the user's.
    pub(super) fn names(&self) -> FxHashSet<&str> {
        let mut names = FxHashSet::default();
        for definition in &self.enums {
            names.insert(&*definition.name);
            names.extend(definition.enumerators.iter().map(|(name, _)| &**name));
        }
        for record in &self.records {
            names.insert(&*record.name);
            names.extend(record.members.iter().flatten().map(|member| &*member.name));
        }
        for function in &self.functions {
            names.insert(&*function.name);
            names.extend(function.params.iter().map(|(name, _)| &**name));
        }
        names
    }
}

/// A name with as many underscores after it as make it free.
pub(super) fn unused_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.to_owned();
    while is_taken(&name) {
        name.push('_');
    }
    name
}

/// The name of an integer type in `<stdint.h>`, or of `bool`, `float` or `double`.
pub(super) fn c_scalar_name(scalar: Scalar) -> String {
    match scalar {
        Scalar::Bool | Scalar::F32 | Scalar::F64 => scalar.name().into(),
        _ => format!("{}_t", scalar.name()),
    }
}

/// Turns the types of an interface into [`HostType`]s.
pub(super) struct Converter<'a> {
    interface: &'a Interface,
    /// The names of the user's structs and enums, which the names that we make up must not take.
    tags: FxHashSet<&'a str>,
    /// The structs that stand for the short vectors so far, by name.
    vectors: BTreeMap<String, Record>,
    varying_pointers: VaryingPointers,
}

impl<'a> Converter<'a> {
    pub(super) fn new(interface: &'a Interface) -> Self {
        let structs =
            interface.structs.iter().filter(|definition| !definition.varying).map(|definition| &*definition.name);
        let tags = structs.chain(interface.enums.iter().map(|definition| &*definition.name)).collect();
        Self { interface, tags, vectors: BTreeMap::new(), varying_pointers: VaryingPointers::Typed }
    }

    pub(super) fn convert(&mut self, ty: &Type) -> HostType {
        match ty {
            Type::Void => HostType::Void,
            Type::Scalar(scalar) => HostType::Scalar(*scalar),
            Type::Enum(index) => match &self.interface.enums[*index] {
                Enum { name, enumerators } if name.is_empty() || enumerators.is_empty() => {
                    HostType::Scalar(Scalar::I32)
                }
                Enum { name, .. } => HostType::Enum(name.clone()),
            },
            Type::Struct(index) => HostType::Struct(self.struct_name(&self.interface.structs[*index])),
            Type::Pointer(pointee) | Type::Reference(pointee) => {
                let is_void = self.varying_pointers == VaryingPointers::Void && self.is_varying(&pointee.ty);
                let to = if is_void { HostType::Void } else { self.convert(&pointee.ty) };
                let is_reference = matches!(ty, Type::Reference(_)) && !is_void;
                HostType::Pointer { to: Box::new(to), constant: pointee.constant, is_reference }
            }
            Type::Array(element, length) => HostType::Array(Box::new(self.convert(element)), *length),
            Type::Varying(lane) => HostType::Array(Box::new(self.convert(lane)), Some(self.interface.lanes)),
            &Type::Vector { element, length, bytes } => HostType::Struct(self.short_vector(element, length, bytes)),
            Type::Function(signature) => HostType::Function {
                params: signature.params.iter().map(|ty| self.through_pointer(ty)).collect(),
                result: Box::new(self.through_pointer(&signature.result)),
            },
            Type::IspcFunction => HostType::IspcFunction,
        }
    }

    /// A parameter or the result of a function that is called through a pointer.
    fn through_pointer(&mut self, ty: &Type) -> HostType {
        match *ty {
            Type::Vector { element, bytes, .. } => {
                let convention = self.interface.convention;
                HostType::Register {
                    name: abi::vector_type_name(convention, element, bytes),
                    header: abi::vector_header(convention),
                }
            }
            _ => self.convert(ty),
        }
    }

    fn is_varying(&self, ty: &Type) -> bool {
        match ty {
            Type::Struct(index) => self.interface.structs[*index].varying,
            Type::Array(element, _) => self.is_varying(element),
            _ => matches!(ty, Type::Varying(_)),
        }
    }

    /// The name of a struct's layout, which says the width if it is varying.
    fn struct_name(&self, definition: &Struct) -> String {
        if !definition.varying {
            return definition.name.clone();
        }
        unused_name(&format!("v{}_varying_{}", self.interface.lanes, definition.name), |name| self.tags.contains(name))
    }

    /// Declares a struct such as `float3` or `int32_t4`, and gives its name.
    fn short_vector(&mut self, element: Scalar, length: u32, bytes: u32) -> String {
        let name = unused_name(&format!("{}{length}", c_scalar_name(element)), |name| self.tags.contains(name));
        let elements = Type::Array(Box::new(Type::Scalar(element)), Some(length));
        let member = self.member("v", &elements, 0);
        // Only an export's result passes it by value, and then as this struct.
        let size = u64::from(element.bytes());
        let part = |index| abi::Member { kind: abi::MemberKind::Scalar(element), offset: index * size, bytes: size };
        let kind = abi::Kind::Struct((0..length.into()).map(part).collect());
        let passed = abi::CType { kind, bytes: bytes.into(), align: bytes, member_align: element.bytes() };
        let record = Record {
            name: name.clone(),
            is_short_vector: true,
            members: Some(vec![member]),
            size: bytes.into(),
            align: bytes.into(),
            words_with_float16: self.interface.convention.words_with_float16(&passed),
        };
        self.vectors.insert(name.clone(), record);
        name
    }

    fn member(&mut self, name: &str, ty: &Type, offset: u64) -> Member {
        Member {
            name: name.into(),
            ty: self.convert(ty),
            offset,
            size: self.interface.size_of(ty),
            align: self.interface.align_of(ty),
            natural_align: self.interface.align_of(ty.element()),
        }
    }

    fn record(&mut self, definition: &Struct) -> Record {
        let members = definition.fields.as_ref().map(|fields| {
            let mut members: Vec<_> =
                fields.iter().map(|field| self.member(&field.name, &field.ty, field.offset)).collect();
            // A struct has at least one byte. In C it would have none, or be an error.
            if members.iter().all(|member| member.size == 0) {
                members = vec![self.member("_unused", &Type::Scalar(Scalar::U8), 0)];
            }
            members
        });
        Record {
            name: self.struct_name(definition),
            is_short_vector: false,
            members,
            size: definition.size,
            align: definition.align.into(),
            words_with_float16: definition.words_with_float16.clone(),
        }
    }

    fn function(&mut self, prototype: &Prototype, is_defined: bool) -> Function {
        let (mut params, mut seen) = (Vec::new(), FxHashSet::default());
        for param in &prototype.params {
            // ISPC lets a declaration give two parameters one name, and C does not.
            let name = if seen.insert(&param.name) { param.name.clone() } else { String::new() };
            params.push((name, self.convert(&param.ty)));
        }
        Function {
            name: prototype.name.clone(),
            vectorcall_bytes: prototype.vectorcall_bytes,
            params,
            result: self.convert(&prototype.result),
            is_defined,
        }
    }
}
