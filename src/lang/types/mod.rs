//! ISPC's types: a shape, a variability and `const`.
//!
//! The variability and `const` of an array, a short vector or a struct are those of its elements, or of
//! its members that have none of their own. So changing them is as cheap for one type as for another.

mod layout;
mod text;

pub(super) use layout::Part;

use super::lex::Name;
use super::{Addressing, limits};
use crate::kernel::Scalar;
use crate::source::Span;
use cranelift_entity::PrimaryMap;
use layout::Layout;
use rustc_hash::FxHashMap;
use std::sync::Arc;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub(in crate::lang) struct $name(u32);
        cranelift_entity::entity_impl!($name);
    )*};
}
pub(super) use handles;

handles! {
    /// A type that is part of another.
    TypeId
    StructId
    EnumId
    SignatureId
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Variability {
    /// Not written. Each use of the type has its own default.
    Unbound,
    Uniform,
    Varying,
    /// Stored as that many values side by side.
    Soa(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    /// Stands for a type about which an error has been reported.
    Error,
    Void,
    Scalar(Scalar),
    Enum(EnumId),
    Pointer(TypeId),
    Reference(TypeId),
    /// With no length, it is incomplete.
    Array(TypeId, Option<u32>),
    Vector(Scalar, u32),
    Struct(StructId),
    Function(SignatureId),
    /// The name of several functions, until its use chooses one.
    Overloaded(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ty {
    pub(super) shape: Shape,
    pub(super) variability: Variability,
    pub(super) constant: bool,
}

/// The integer types that have a name but no keyword.
pub(super) fn builtin_type(name: &str, addressing: Addressing) -> Option<Scalar> {
    match name {
        "size_t" => Some(addressing.size_type()),
        "uintptr_t" => Some(Scalar::U64),
        "ptrdiff_t" | "intptr_t" => Some(Scalar::I64),
        _ => None,
    }
}

impl Ty {
    pub(super) const ERROR: Self = Self::new(Shape::Error, Variability::Uniform);
    pub(super) const VOID: Self = Self::new(Shape::Void, Variability::Uniform);

    pub(super) const fn new(shape: Shape, variability: Variability) -> Self {
        Self { shape, variability, constant: false }
    }

    pub(super) const fn uniform(scalar: Scalar) -> Self {
        Self::new(Shape::Scalar(scalar), Variability::Uniform)
    }

    pub(super) const fn varying(scalar: Scalar) -> Self {
        Self::new(Shape::Scalar(scalar), Variability::Varying)
    }

    pub(super) fn with_variability(self, variability: Variability) -> Self {
        match self.shape {
            Shape::Error | Shape::Void | Shape::Reference(_) | Shape::Function(_) | Shape::Overloaded(_) => self,
            _ => Self { variability, ..self },
        }
    }

    /// With this variability, unless it has one.
    pub(super) fn bound(self, default: Variability) -> Self {
        if self.variability == Variability::Unbound { self.with_variability(default) } else { self }
    }

    pub(super) fn varying_if(self, varying: bool) -> Self {
        if varying { self.with_variability(Variability::Varying) } else { self }
    }

    pub(super) fn with_const(self, constant: bool) -> Self {
        Self { constant, ..self }
    }

    /// A scalar or short vector like this, with other elements.
    pub(super) fn with_element(self, element: Scalar) -> Self {
        let shape = self.vector_length().map_or(Shape::Scalar(element), |length| Shape::Vector(element, length));
        Self::new(shape, self.variability)
    }

    pub(super) fn is_varying(self) -> bool {
        self.variability == Variability::Varying
    }

    pub(super) fn is_error(self) -> bool {
        self.shape == Shape::Error
    }

    pub(super) fn is_void(self) -> bool {
        self.shape == Shape::Void
    }

    pub(super) fn is_pointer(self) -> bool {
        matches!(self.shape, Shape::Pointer(_))
    }

    pub(super) fn is_reference(self) -> bool {
        matches!(self.shape, Shape::Reference(_))
    }

    pub(super) fn is_array(self) -> bool {
        matches!(self.shape, Shape::Array(..))
    }

    pub(super) fn is_struct(self) -> bool {
        matches!(self.shape, Shape::Struct(_))
    }

    /// Whether it is one number, enum or pointer, or one for each lane.
    pub(super) fn is_scalar(self) -> bool {
        matches!(self.shape, Shape::Scalar(_) | Shape::Enum(_) | Shape::Pointer(_))
    }

    pub(super) fn is_aggregate(self) -> bool {
        matches!(self.shape, Shape::Array(..) | Shape::Vector(..) | Shape::Struct(_))
    }

    pub(super) fn soa_width(self) -> Option<u32> {
        if let Variability::Soa(width) = self.variability { Some(width.into()) } else { None }
    }

    pub(super) fn vector_length(self) -> Option<u32> {
        if let Shape::Vector(_, length) = self.shape { Some(length) } else { None }
    }

    /// The type in which a number, an enum or the elements of a short vector are computed.
    pub(super) fn arithmetic(self) -> Option<Scalar> {
        match self.shape {
            Shape::Scalar(scalar) | Shape::Vector(scalar, _) => Some(scalar),
            Shape::Enum(_) => Some(Scalar::U32),
            _ => None,
        }
    }

    /// What holds a value of this type, or each element of a short vector. An address is a `uint64`.
    pub(super) fn representation(self) -> Scalar {
        self.arithmetic().unwrap_or(Scalar::U64)
    }
}

/// How a function is called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Convention {
    Masked,
    Unmasked,
    C,
    Task,
    /// `extern "C" __vectorcall`.
    Vectorcall,
}

impl Convention {
    pub(super) fn is_c(self) -> bool {
        matches!(self, Self::C | Self::Vectorcall)
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Signature {
    /// Without `const`, which matters only inside the function.
    pub(super) params: Vec<Ty>,
    pub(super) result: Ty,
    pub(super) convention: Convention,
}

impl Signature {
    /// Whether a call through a pointer of this type passes every value as C does, on every system.
    pub(super) fn is_same_in_c(&self) -> bool {
        self.params.iter().chain([&self.result]).all(|ty| !ty.is_varying())
    }
}

#[derive(Clone)]
pub(super) struct Member {
    pub(super) name: Name,
    pub(super) ty: Ty,
    pub(super) span: Span,
}

#[derive(Clone)]
pub(super) struct Struct {
    pub(super) name: Option<Name>,
    pub(super) span: Span,
    /// `None` until it is defined.
    members: Option<Vec<Member>>,
    positions: FxHashMap<Name, usize>,
    /// The first member, at any depth, that is `const`.
    pub(super) const_member: Option<Span>,
    /// The first that all lanes share, as it is declared `uniform` or `soa`.
    pub(super) uniform_member: Option<Span>,
    pub(super) varying_member: Option<Span>,
    soa_member: Option<Span>,
    least_align: u32,
    layouts: Vec<(Variability, Layout)>,
    depth: u32,
}

#[derive(Clone)]
pub(super) struct Enum {
    pub(super) name: Option<Name>,
    pub(super) enumerators: Vec<(Name, u32)>,
}

#[derive(Clone)]
pub(super) struct Types {
    pub(super) lanes: u32,
    /// The fewest elements that a uniform short vector is padded to.
    least_vector_length: u32,
    /// Each with its [weight](Self::weight), as are the signatures.
    interned: PrimaryMap<TypeId, (Ty, u32)>,
    ids: FxHashMap<Ty, TypeId>,
    signatures: PrimaryMap<SignatureId, (Arc<Signature>, u32)>,
    signature_ids: FxHashMap<Arc<Signature>, SignatureId>,
    pub(super) structs: PrimaryMap<StructId, Struct>,
    pub(super) enums: PrimaryMap<EnumId, Enum>,
}

impl std::ops::Index<TypeId> for Types {
    type Output = Ty;

    fn index(&self, id: TypeId) -> &Ty {
        &self.interned[id].0
    }
}

impl std::ops::Index<SignatureId> for Types {
    type Output = Arc<Signature>;

    fn index(&self, id: SignatureId) -> &Arc<Signature> {
        &self.signatures[id].0
    }
}

impl Types {
    pub(super) fn new(lanes: u32, element_bytes: u32) -> Self {
        Self {
            lanes,
            least_vector_length: 16 / element_bytes,
            interned: PrimaryMap::new(),
            ids: FxHashMap::default(),
            signatures: PrimaryMap::new(),
            signature_ids: FxHashMap::default(),
            structs: PrimaryMap::new(),
            enums: PrimaryMap::new(),
        }
    }

    fn intern(&mut self, ty: Ty) -> TypeId {
        let weight = self.weight(ty);
        *self.ids.entry(ty).or_insert_with(|| self.interned.push((ty, weight)))
    }

    /// How many pointers, dimensions and parameters a type has when it is spelled out.
    fn weight(&self, ty: Ty) -> u32 {
        match ty.shape {
            Shape::Pointer(inner) | Shape::Reference(inner) | Shape::Array(inner, _) => 1 + self.interned[inner].1,
            Shape::Function(signature) => self.signatures[signature].1,
            _ => 1,
        }
    }

    /// How many arrays and structs lie inside one another.
    fn depth(&self, ty: Ty) -> u32 {
        match ty.shape {
            Shape::Array(element, _) => 1 + self.depth(self[element]),
            Shape::Struct(id) => self.structs[id].depth,
            _ => 0,
        }
    }

    /// Whether every walk over a type is short enough.
    pub(super) fn is_within_limits(&self, ty: Ty) -> bool {
        self.weight(ty) <= limits::TYPE_PARTS && self.depth(ty) <= limits::TYPE_DEPTH
    }

    /// What a pointer points to is uniform by default.
    pub(super) fn pointer(&mut self, to: Ty, variability: Variability) -> Ty {
        Ty::new(Shape::Pointer(self.intern(to.bound(Variability::Uniform))), variability)
    }

    pub(super) fn reference(&mut self, to: Ty) -> Ty {
        Ty::new(Shape::Reference(self.intern(to.bound(Variability::Varying))), Variability::Uniform)
    }

    pub(super) fn array(&mut self, element: Ty, length: Option<u32>) -> Ty {
        Ty { shape: Shape::Array(self.intern(Ty::new(element.shape, Variability::Unbound)), length), ..element }
    }

    pub(super) fn signature(&mut self, signature: Signature) -> SignatureId {
        if let Some(&known) = self.signature_ids.get(&signature) {
            return known;
        }
        let weights = signature.params.iter().map(|&param| self.weight(param));
        let weight = weights.fold(self.weight(signature.result), u32::saturating_add);
        let shared = Arc::new(signature);
        let id = self.signatures.push((shared.clone(), weight));
        self.signature_ids.insert(shared, id);
        id
    }

    /// What a pointer or a reference leads to.
    pub(super) fn target(&self, ty: Ty) -> Option<Ty> {
        if let Shape::Pointer(to) | Shape::Reference(to) = ty.shape { Some(self[to]) } else { None }
    }

    /// The signature of the functions that a pointer can point to.
    pub(super) fn pointed_signature(&self, ty: Ty) -> Option<SignatureId> {
        if let Shape::Function(signature) = self.target(ty)?.shape { Some(signature) } else { None }
    }

    /// The elements of an array or a short vector.
    pub(super) fn element(&self, ty: Ty) -> Option<Ty> {
        match ty.shape {
            Shape::Array(element, _) => Some(Ty { shape: self[element].shape, ..ty }),
            Shape::Vector(scalar, _) => Some(Ty { shape: Shape::Scalar(scalar), ..ty }),
            _ => None,
        }
    }

    /// What is left of a type once all of its arrays and short vectors are taken apart.
    pub(super) fn innermost_element(&self, ty: Ty) -> Ty {
        match self.element(ty) {
            Some(element) => self.innermost_element(element),
            None => ty,
        }
    }

    /// Like [`Self::innermost_element`], and it follows pointers and references too.
    pub(super) fn innermost_target(&self, ty: Ty) -> Ty {
        let element = self.innermost_element(ty);
        match self.target(element) {
            Some(target) => self.innermost_target(target),
            None => element,
        }
    }

    /// The struct that a type is, or is an array of.
    pub(super) fn innermost_struct(&self, ty: Ty) -> Option<&Struct> {
        match ty.shape {
            Shape::Array(element, _) => self.innermost_struct(self[element]),
            Shape::Struct(id) => Some(&self.structs[id]),
            _ => None,
        }
    }

    /// Whether its size is known.
    pub(super) fn is_complete(&self, ty: Ty) -> bool {
        match ty.shape {
            Shape::Void | Shape::Function(_) | Shape::Overloaded(_) | Shape::Array(_, None) => false,
            Shape::Array(element, _) => self.is_complete(self[element]),
            Shape::Struct(id) => self.structs[id].members.is_some(),
            _ => true,
        }
    }

    /// Whether any part of a value has a lane for each program instance.
    pub(super) fn has_varying_part(&self, ty: Ty) -> bool {
        ty.is_varying() || self.innermost_struct(ty).is_some_and(|inner| inner.varying_member.is_some())
    }

    pub(super) fn has_soa_member(&self, ty: Ty) -> bool {
        self.innermost_struct(ty).is_some_and(|inner| inner.soa_member.is_some())
    }

    pub(super) fn declare_struct(&mut self, name: Option<Name>, span: Span) -> StructId {
        self.structs.push(Struct {
            name,
            span,
            members: None,
            positions: FxHashMap::default(),
            const_member: None,
            uniform_member: None,
            varying_member: None,
            soa_member: None,
            least_align: 1,
            layouts: Vec::new(),
            depth: 0,
        })
    }

    /// The first of some members that has a property, or that is a struct in which `inside` finds one that has it.
    fn first_member(
        &self,
        members: &[Member],
        has_property: fn(Ty) -> bool,
        inside: fn(&Struct) -> Option<Span>,
    ) -> Option<Span> {
        for member in members {
            if has_property(member.ty) {
                return Some(member.span);
            }
            if let Some(nested) = self.innermost_struct(member.ty).and_then(inside) {
                return Some(nested);
            }
        }
        None
    }

    /// Each member is complete, or is a last array with no length.
    pub(super) fn define_struct(&mut self, id: StructId, members: Vec<Member>, least_align: u32) {
        let is_shared = |ty: Ty| matches!(ty.variability, Variability::Uniform | Variability::Soa(_));
        self.structs[id] = Struct {
            const_member: self.first_member(&members, |ty| ty.constant, |inner| inner.const_member),
            uniform_member: self.first_member(&members, is_shared, |inner| inner.uniform_member),
            soa_member: self.first_member(&members, |ty| ty.soa_width().is_some(), |inner| inner.soa_member),
            varying_member: self.first_member(&members, Ty::is_varying, |inner| inner.varying_member),
            depth: 1 + members.iter().map(|member| self.depth(member.ty)).max().unwrap_or(0),
            positions: members.iter().enumerate().map(|(position, member)| (member.name, position)).collect(),
            members: Some(members),
            least_align,
            layouts: Vec::new(),
            ..self.structs[id]
        };
        self.lay_out(id, Variability::Uniform);
        self.lay_out(id, Variability::Varying);
    }
}

impl Struct {
    pub(super) fn is_defined(&self) -> bool {
        self.members.is_some()
    }

    pub(super) fn members(&self) -> &[Member] {
        self.members.as_deref().unwrap_or_default()
    }

    pub(super) fn position(&self, name: Name) -> Option<usize> {
        self.positions.get(&name).copied()
    }
}
