//! Structs and enums: their tags, their members and their enumerators.

use super::Checker;
use super::scopes::{Entity, Namespace};
use crate::lang::syntax::{Declaration, EnumSpecifier, Ident, StructSpecifier};
use crate::lang::types::{Enum, Member, Shape, StructId, Ty, Variability};
use crate::source::Span;
use rustc_hash::FxHashMap;

impl Checker<'_> {
    /// The type that a tag already names. A definition hides the outer scopes, so it looks only in the innermost.
    /// Reports nothing.
    fn tagged(&self, name: Ident, is_definition: bool) -> Option<Ty> {
        let binding = if is_definition {
            self.scopes.find_here(Namespace::Tag, name.name)
        } else {
            self.scopes.find(Namespace::Tag, name.name).or_else(|| self.scopes.find(Namespace::Type, name.name))
        };
        match binding?.entity {
            Entity::Type(ty) => Some(ty),
            _ => None,
        }
    }

    fn bind_tag(&mut self, name: Option<Ident>, ty: Ty) {
        if let Some(name) = name {
            self.scopes.bind(Namespace::Tag, name, Entity::Type(ty));
            self.scopes.bind(Namespace::Type, name, Entity::Type(ty));
        }
    }

    pub(super) fn struct_type(&mut self, specifier: &StructSpecifier, span: Span) -> Ty {
        let known = specifier.name.and_then(|name| self.tagged(name, specifier.members.is_some()));
        let id = match (known, specifier.name) {
            (Some(Ty { shape: Shape::Struct(id), .. }), _) => id,
            (Some(_), Some(name)) => {
                return self.fail_type(name.span, format!("`{}` is not a struct", &self.names[name.name]));
            }
            _ => {
                let span = specifier.name.map_or(span, |name| name.span);
                let id = self.program.types.declare_struct(specifier.name.map(|name| name.name), span);
                self.bind_tag(specifier.name, Ty::new(Shape::Struct(id), Variability::Unbound));
                id
            }
        };
        let ty = Ty::new(Shape::Struct(id), Variability::Unbound);
        let Some(declarations) = &specifier.members else { return ty };
        let (members, align) = (self.members(declarations), self.requested_align(&specifier.attributes));
        self.define_struct(id, specifier.name, members, align);
        self.within_limits(ty, span)
    }

    fn define_struct(&mut self, id: StructId, name: Option<Ident>, members: Vec<Member>, align: u32) {
        let definition = &self.types().structs[id];
        match name {
            Some(name) if definition.is_defined() => self.report_redefinition(name, definition.span),
            _ => self.program.types.define_struct(id, members, align),
        }
    }

    fn members(&mut self, declarations: &[Declaration]) -> Vec<Member> {
        let total: usize = declarations.iter().map(|declaration| declaration.declarators.len()).sum();
        let (mut members, mut seen) = (Vec::with_capacity(total), FxHashMap::default());
        for Declaration { specifiers, declarators } in declarations {
            let base = self.specified_type(specifiers);
            if let Some(attribute) = specifiers.attributes.first() {
                self.error(attribute.name.span, "a member of a struct cannot have an attribute");
            }
            for (declarator, _) in declarators {
                let Some(ident) = declarator.name else { continue };
                let mut ty = self.declared_type(base, specifiers, declarator);
                self.forbid_qualifiers(specifiers, ty, "on a member of a struct");
                // As in C, the last of several members may be an array with no length.
                let is_flexible = ty.is_array() && total > 1 && members.len() + 1 == total;
                let stored = if is_flexible { self.types().part(ty, 0).ty } else { ty };
                if !self.require_complete(stored, ident.span, "a member") {
                    ty = Ty::ERROR;
                }
                if let Some(earlier) = seen.insert(ident.name, ident.span) {
                    self.report_redefinition(ident, earlier);
                }
                members.push(Member { name: ident.name, ty, span: ident.span });
            }
        }
        members
    }

    pub(super) fn enum_type(&mut self, specifier: &EnumSpecifier, span: Span) -> Ty {
        let known = specifier.name.and_then(|name| self.tagged(name, specifier.enumerators.is_some()));
        let Some(enumerators) = &specifier.enumerators else {
            if let Some(ty @ Ty { shape: Shape::Enum(_), .. }) = known {
                return ty;
            }
            if let Some(name) = specifier.name {
                self.report_unknown(Namespace::Tag, name);
            }
            return Ty::ERROR;
        };
        if known.is_some() {
            self.error(span, "an enum or a struct with this name is already defined");
        }
        let id =
            self.program.types.enums.push(Enum { name: specifier.name.map(|name| name.name), enumerators: Vec::new() });
        let ty = Ty::new(Shape::Enum(id), Variability::Unbound);
        self.bind_tag(specifier.name, ty);
        let mut next = 0;
        for (ident, value) in enumerators {
            let value = value.as_ref().and_then(|value| self.integer_constant(value, "an enumerator")).unwrap_or(next);
            if !(i32::MIN.into()..=u32::MAX.into()).contains(&value) {
                self.error(ident.span, format!("the value of an enumerator must fit in 32 bits, but it is {value}"));
            }
            next = i128::from(value as i32) + 1;
            self.program.types.enums[id].enumerators.push((ident.name, value as u32));
            self.declare_value(*ident, Entity::Constant(ty.bound(Variability::Uniform), (value as u32).into()));
        }
        ty
    }
}
