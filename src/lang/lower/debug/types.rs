//! ISPC's types, for a debugger that knows those of C++.
//!
//! A varying number, enum or pointer is an array with an element for each lane. A struct has a layout for each
//! variability: the uniform one has the struct's name, and the others are `varying Name` and `soa<8> Name`.

use crate::ir::debug::{Member, SourceType, TypeData};
use crate::kernel::Scalar;
use crate::lang::lex::Name;
use crate::lang::lower::Context;
use crate::lang::typed::Typedef;
use crate::lang::types::{Part, Shape, Ty, Variability};
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct TypeDescriber {
    types: PrimaryMap<SourceType, TypeData>,
    known: FxHashMap<(Ty, Option<Typedef>), Option<SourceType>>,
    /// The structs whose members are still to be described. Pointers may chain any number of them together.
    pending: Vec<(Ty, SourceType)>,
}

fn encoding(scalar: Scalar) -> gimli::DwAte {
    match scalar {
        Scalar::Bool => gimli::DW_ATE_boolean,
        _ if scalar.is_float() => gimli::DW_ATE_float,
        _ if scalar.is_signed() => gimli::DW_ATE_signed,
        _ => gimli::DW_ATE_unsigned,
    }
}

/// The name of a struct or a typedef, in one of its variabilities.
fn qualified_name(cx: &Context, name: Name, ty: Ty) -> String {
    let name = &cx.names[name];
    match ty.variability {
        Variability::Unbound | Variability::Uniform => name.into(),
        Variability::Varying => format!("varying {name}"),
        Variability::Soa(width) => format!("soa<{width}> {name}"),
    }
}

impl TypeDescriber {
    /// Gives `None` for `void`. `typedef` is the name that the declaration begins with, if it has one.
    pub(super) fn describe(&mut self, cx: &Context, ty: Ty, typedef: Option<Typedef>) -> Option<SourceType> {
        // A type that is not made of others is the same type whatever it is part of.
        let has_parts = matches!(ty.shape, Shape::Pointer(_) | Shape::Reference(_) | Shape::Array(..));
        let typedef = typedef.filter(|typedef| has_parts || typedef.shape == ty.shape);
        let ty = ty.bound(Variability::Varying);
        if let Some(&known) = self.known.get(&(ty, typedef)) {
            return known;
        }
        let described = self.data(cx, ty, typedef).map(|data| self.types.push(data));
        if let Some(described) = described.filter(|_| ty.is_struct() && !ty.constant && typedef.is_none()) {
            self.pending.push((ty, described));
        }
        self.known.insert((ty, typedef), described);
        described
    }

    fn data(&mut self, cx: &Context, ty: Ty, typedef: Option<Typedef>) -> Option<TypeData> {
        let bytes = cx.types.size(ty);
        if ty.constant {
            return Some(TypeData::Const(self.describe(cx, ty.with_const(false), typedef)));
        }
        if ty.is_scalar() && ty.variability != Variability::Uniform && !cx.types.is_soa_pointer(ty) {
            let element = self.describe(cx, ty.with_variability(Variability::Uniform), typedef);
            let length = Some(ty.soa_width().unwrap_or(cx.types.lanes).into());
            return Some(TypeData::Array { element, length, bytes, is_vector: is_number(ty) });
        }
        if let Some(Typedef { name, .. }) = typedef.filter(|typedef| typedef.shape == ty.shape) {
            return Some(TypeData::Typedef {
                name: qualified_name(cx, name, ty),
                meaning: self.describe(cx, ty, None),
            });
        }
        Some(match ty.shape {
            Shape::Error | Shape::Void | Shape::Overloaded(_) => return None,
            Shape::Scalar(scalar) => TypeData::Base { name: scalar.name(), encoding: encoding(scalar), bytes },
            Shape::Enum(id) => {
                let own = &cx.types.enums[id];
                TypeData::Enum {
                    name: own.name.map(|name| cx.names[name].into()),
                    representation: self.describe(cx, Ty::uniform(ty.representation()), None)?,
                    enumerators: own.enumerators.iter().map(|&(name, value)| (cx.names[name].into(), value)).collect(),
                }
            }
            Shape::Pointer(_) if cx.types.is_soa_pointer(ty) => self.soa_pointer(cx, ty),
            Shape::Pointer(to) => TypeData::Pointer(self.describe(cx, cx.types[to], typedef)),
            Shape::Reference(to) => TypeData::Reference(self.describe(cx, cx.types[to], typedef)),
            Shape::Array(_, length) => {
                let element = self.describe(cx, cx.types.part(ty, 0).ty, typedef);
                TypeData::Array { element, length: length.map(u64::from), bytes, is_vector: false }
            }
            Shape::Vector(_, length) => {
                let element = self.describe(cx, cx.types.part(ty, 0).ty, None);
                TypeData::Array { element, length: Some(length.into()), bytes, is_vector: false }
            }
            Shape::Struct(id) => {
                let own = &cx.types.structs[id];
                let name = own.name.map(|name| qualified_name(cx, name, ty));
                let bytes = (own.is_defined() && bytes > 0).then_some(bytes);
                TypeData::Struct { name, position: own.span.loc(), bytes, members: Vec::new() }
            }
            Shape::Function(id) => {
                let signature = &cx.types[id];
                let params = signature.params.iter().map(|&param| self.describe(cx, param, None)).collect();
                TypeData::Function { result: self.describe(cx, signature.result, None), params }
            }
        })
    }

    /// A pointer into an `soa` block has the block's address, and a position in the block.
    fn soa_pointer(&mut self, cx: &Context, ty: Ty) -> TypeData {
        let [block, position] = cx.types.soa_pointer_parts(Part { ty, offset: 0 });
        let target = cx.types.target(ty).and_then(|target| self.describe(cx, target, None));
        let mut address = Some(self.types.push(TypeData::Pointer(target)));
        if ty.variability != Variability::Uniform {
            let bytes = cx.types.size(block.ty);
            let length = Some(bytes / u64::from(Scalar::U64.bytes()));
            address = Some(self.types.push(TypeData::Array { element: address, length, bytes, is_vector: false }));
        }
        let members = vec![
            Member { name: "block".into(), ty: address, offset: block.offset },
            Member { name: "index".into(), ty: self.describe(cx, position.ty, None), offset: position.offset },
        ];
        TypeData::Struct { name: None, position: Default::default(), bytes: Some(cx.types.size(ty)), members }
    }

    /// Describes the members of every struct, and gives all the types.
    pub(super) fn finish(mut self, cx: &Context) -> PrimaryMap<SourceType, TypeData> {
        while let Some((ty, described)) = self.pending.pop() {
            let Shape::Struct(id) = ty.shape else { continue };
            let mut own = Vec::new();
            for (position, member) in cx.types.structs[id].members().iter().enumerate() {
                let Part { ty, offset } = cx.types.part(ty, position);
                let ty = self.describe(cx, ty, cx.program.typedefs.get(&member.span).copied());
                own.push(Member { name: cx.names[member.name].into(), ty, offset });
            }
            if let TypeData::Struct { members, bytes: Some(_), .. } = &mut self.types[described] {
                *members = own;
            }
        }
        self.types
    }
}

/// A debugger prints a vector of bytes as numbers, and an array of them as text.
fn is_number(ty: Ty) -> bool {
    matches!(ty.shape, Shape::Scalar(scalar) if scalar != Scalar::Bool)
}
