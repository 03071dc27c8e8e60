//! From specifiers and declarators to types.

use super::Checker;
use super::scopes::{Entity, Namespace};
use crate::kernel::Scalar;
use crate::lang::lex::Keyword;
use crate::lang::syntax::{Base, Declarator, Derivation, Expr, Ident, Param, Qualifiers, Specifiers, TypeName};
use crate::lang::typed::Typedef;
use crate::lang::types::{Convention, Shape, Signature, Ty, Variability, builtin_type};
use crate::lang::{Unit, limits};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

const STORAGE_CLASSES: [Keyword; 3] = [Keyword::Static, Keyword::Extern, Keyword::Typedef];
const FUNCTION_QUALIFIERS: [Keyword; 7] = {
    use Keyword::*;
    [Export, Task, Inline, Noinline, Unmasked, Regcall, Vectorcall]
};

fn unsigned(scalar: Scalar) -> Scalar {
    match scalar {
        Scalar::I8 => Scalar::U8,
        Scalar::I16 => Scalar::U16,
        Scalar::I32 => Scalar::U32,
        Scalar::I64 => Scalar::U64,
        other => other,
    }
}

impl Checker<'_> {
    /// The type in a cast, a parameter or a template argument.
    pub(super) fn type_name(&mut self, name: &TypeName) -> Ty {
        let base = self.specified_type(&name.specifiers);
        let ty = self.declared_type(base, &name.specifiers, &name.declarator);
        self.forbid_qualifiers(&name.specifiers, ty, "here");
        ty
    }

    /// Refuses a storage class, and what only a function can be.
    pub(super) fn forbid_qualifiers(&mut self, specifiers: &Specifiers, ty: Ty, place: &str) {
        if let Some(keyword) = specifiers.qualifiers.first_of(&STORAGE_CLASSES) {
            self.error(specifiers.span, format!("`{}` is not allowed {place}", keyword.text()));
        }
        self.forbid_function_qualifiers(specifiers, ty);
    }

    pub(super) fn forbid_function_qualifiers(&mut self, specifiers: &Specifiers, ty: Ty) {
        let Some(keyword) = specifiers.qualifiers.first_of(&FUNCTION_QUALIFIERS) else { return };
        if !matches!(self.types().innermost_target(ty).shape, Shape::Function(_) | Shape::Error) {
            self.error(specifiers.span, format!("only a function can be `{}`", keyword.text()));
        }
    }

    /// The type that the declarators of a declaration start from.
    pub(super) fn specified_type(&mut self, specifiers: &Specifiers) -> Ty {
        let Specifiers { qualifiers, span, .. } = *specifiers;
        let mut ty = match &specifiers.base {
            Base::Void => Ty::VOID,
            Base::Scalar(scalar) => Ty::new(Shape::Scalar(*scalar), Variability::Unbound),
            Base::Named(ident) => self.named_type(*ident),
            Base::Struct(specifier) => self.struct_type(specifier, span),
            Base::Enum(specifier) => self.enum_type(specifier, span),
        };
        if ty.is_error() {
            return ty;
        }
        if let Some(length) = &specifiers.vector_length {
            ty = self.vector_type(ty, length);
        }
        if let Some(sign) = qualifiers.first_of(&[Keyword::Unsigned, Keyword::Signed]) {
            ty = match ty.arithmetic() {
                _ if qualifiers.has(Keyword::Signed) && sign == Keyword::Unsigned => {
                    self.fail_type(span, "a type cannot be both `signed` and `unsigned`")
                }
                Some(scalar) if scalar.is_integer() && sign == Keyword::Unsigned => ty.with_element(unsigned(scalar)),
                Some(scalar) if scalar.is_signed() => ty,
                _ => self.fail_type(span, format!("`{}` cannot be `{}`", self.spell(ty), sign.text())),
            };
        }
        ty = self.qualified(ty, qualifiers, span);
        match &specifiers.soa_width {
            Some(width) => self.soa_type(ty, width),
            None => ty,
        }
    }

    fn qualified(&mut self, ty: Ty, qualifiers: Qualifiers, span: Span) -> Ty {
        let ty = ty.with_const(ty.constant || qualifiers.has(Keyword::Const));
        match (qualifiers.has(Keyword::Uniform), qualifiers.has(Keyword::Varying)) {
            (false, false) => ty,
            (true, true) => self.fail_type(span, "a type cannot be both `uniform` and `varying`"),
            _ if ty.is_void() => self.fail_type(span, "`void` is neither `uniform` nor `varying`"),
            (true, false) => ty.with_variability(Variability::Uniform),
            (false, true) => ty.with_variability(Variability::Varying),
        }
    }

    /// Remembers for a debugger that a declaration begins with a typedef, and not with a type's own name.
    fn note_typedef(&mut self, base: Ty, specifiers: &Specifiers, declarator: &Declarator) {
        let (Base::Named(Ident { name, .. }), Some(declared)) = (&specifiers.base, declarator.name) else { return };
        let own_name = match base.shape {
            Shape::Struct(id) => self.types().structs[id].name,
            Shape::Enum(id) => self.types().enums[id].name,
            _ => None,
        };
        let is_changed = specifiers.vector_length.is_some() || specifiers.qualifiers.has(Keyword::Unsigned);
        if own_name != Some(*name) && !is_changed {
            for span in [declared.span, declarator.span] {
                self.program.typedefs.insert(span, Typedef { name: *name, shape: base.shape });
            }
        }
    }

    fn named_type(&mut self, ident: Ident) -> Ty {
        if let Some(Entity::Type(ty)) = self.scopes.find(Namespace::Type, ident.name).map(|binding| binding.entity) {
            return ty;
        }
        match builtin_type(&self.names[ident.name], self.options.addressing) {
            Some(scalar) => Ty::new(Shape::Scalar(scalar), Variability::Unbound),
            None => {
                self.report_unknown(Namespace::Type, ident);
                Ty::ERROR
            }
        }
    }

    /// A constant integer from 1 to `most`.
    fn bounded_count(&mut self, expr: &Expr, most: u32, what: &str) -> Option<u32> {
        let value = self.integer_constant(expr, what)?;
        let count = u32::try_from(value).ok().filter(|count| (1..=most).contains(count));
        if count.is_none() {
            self.error(expr.span, format!("{what} must be from 1 to {most}, but it is {value}"));
        }
        count
    }

    pub(super) fn power_of_two(&mut self, expr: &Expr, most: u32, what: &str) -> Option<u32> {
        let count = self.bounded_count(expr, most, what)?;
        if !count.is_power_of_two() {
            self.error(expr.span, format!("{what} must be a power of two, but it is {count}"));
        }
        Some(count.next_power_of_two())
    }

    fn vector_type(&mut self, element: Ty, length: &Expr) -> Ty {
        match (element.shape, self.bounded_count(length, limits::VECTOR_LENGTH, "the length of a short vector")) {
            (Shape::Scalar(scalar), Some(length)) => Ty { shape: Shape::Vector(scalar, length), ..element },
            (_, None) => Ty::ERROR,
            _ => self.fail_type(
                length.span,
                format!("a short vector holds numbers or `bool`s, not `{}`", self.spell(element)),
            ),
        }
    }

    fn soa_type(&mut self, ty: Ty, width: &Expr) -> Ty {
        let span = width.span;
        let Some(width) = self.power_of_two(width, limits::SOA_WIDTH, "the width of an `soa` type") else {
            return Ty::ERROR;
        };
        let id = match ty.shape {
            Shape::Struct(id) if self.types().is_complete(ty) => id,
            Shape::Error => return ty,
            _ => return self.fail_type(span, format!("`soa` needs a defined struct, not `{}`", self.spell(ty))),
        };
        if ty.variability != Variability::Unbound {
            return self.fail_type(span, "an `soa` type cannot also be `uniform` or `varying`");
        }
        let definition = &self.types().structs[id];
        if let Some(member) = definition.uniform_member.or(definition.varying_member) {
            let error = Diagnostic::error(span, format!("`{}` cannot be an `soa` type", self.spell(ty)));
            return self.fail_with(error.label(member, "this member is declared `uniform`, `varying` or `soa`")).ty;
        }
        let variability = Variability::Soa(width as u16);
        self.program.types.lay_out(id, variability);
        ty.with_variability(variability)
    }

    /// Applies a declarator's pointers, dimensions and parameters.
    pub(super) fn declared_type(&mut self, mut ty: Ty, specifiers: &Specifiers, declarator: &Declarator) -> Ty {
        let span = declarator.span;
        if !self.count_node(span) {
            return Ty::ERROR;
        }
        if self.options.debug_info {
            self.note_typedef(ty, specifiers, declarator);
        }
        for derivation in &declarator.derivations {
            ty = match derivation {
                _ if ty.is_error() => return ty,
                Derivation::Function(params) => self.function_type(ty, specifiers, params),
                _ if ty.is_reference() => {
                    self.fail_type(span, "a reference cannot be pointed to, referred to or held in an array")
                }
                Derivation::Pointer(qualifiers) => {
                    let pointer = self.program.types.pointer(ty, Variability::Unbound);
                    self.qualified(pointer, *qualifiers, span)
                }
                _ if matches!(ty.shape, Shape::Void | Shape::Function(_)) => self
                    .fail_type(span, format!("there is no array of `{0}`, and no reference to `{0}`", self.spell(ty))),
                Derivation::Reference => self.program.types.reference(ty),
                Derivation::Array(length) => self.array_type(ty, length.as_ref()),
            };
            ty = self.within_limits(ty, span);
        }
        self.check_attributes(&specifiers.attributes);
        ty
    }

    pub(super) fn within_limits(&mut self, ty: Ty, span: Span) -> Ty {
        if !self.types().is_within_limits(ty) {
            let (depth, parts) = (limits::TYPE_DEPTH, limits::TYPE_PARTS);
            return self
                .fail_type(span, format!("this type is too complex: the limits are {depth} levels and {parts} parts"));
        }
        if self.types().size(ty.bound(Variability::Uniform)) > limits::TYPE_BYTES {
            return self.fail_type(span, format!("this type is too large: the limit is {} bytes", limits::TYPE_BYTES));
        }
        ty
    }

    fn array_type(&mut self, element: Ty, length: Option<&Expr>) -> Ty {
        let Some(length) = length else { return self.program.types.array(element, None) };
        let Some(value) = self.integer_constant(length, "the length of an array") else { return Ty::ERROR };
        match u32::try_from(value) {
            // A length of zero is the same as none.
            Ok(0) => self.program.types.array(element, None),
            Ok(count) => self.program.types.array(element, Some(count)),
            Err(_) => self.fail_type(length.span, format!("an array cannot have {value} elements")),
        }
    }

    fn function_type(&mut self, result: Ty, specifiers: &Specifiers, params: &[Param]) -> Ty {
        let params: Vec<Ty> = params.iter().map(|param| self.param_type(param).with_const(false)).collect();
        if result.is_array() || matches!(result.shape, Shape::Function(_)) {
            return self.fail_type(specifiers.span, format!("a function cannot return `{}`", self.spell(result)));
        }
        let is_vectorcall = specifiers.qualifiers.has(Keyword::Vectorcall) && self.check_vectorcall(specifiers);
        let convention = match specifiers.qualifiers.first_of(&[Keyword::Task, Keyword::Unmasked]) {
            Some(Keyword::Task) => Convention::Task,
            _ if specifiers.extern_c && is_vectorcall => Convention::Vectorcall,
            _ if specifiers.extern_c => Convention::C,
            Some(_) => Convention::Unmasked,
            None => Convention::Masked,
        };
        if convention == Convention::Task && !result.is_void() {
            self.error(specifiers.span, "a task must return `void`");
        }
        let result = result.bound(Variability::Varying).with_const(false);
        Ty::new(
            Shape::Function(self.program.types.signature(Signature { params, result, convention })),
            Variability::Uniform,
        )
    }

    /// Reports an error unless a function with these specifiers can be `__vectorcall`.
    fn check_vectorcall(&mut self, specifiers: &Specifiers) -> bool {
        let message = if !specifiers.extern_c || specifiers.qualifiers.has(Keyword::Task) {
            "only an `extern \"C\"` function can be `__vectorcall`; for exports, use the flag `--vectorcall`"
        } else if !self.options.windows {
            "`__vectorcall` is only for Windows"
        } else if self.options.unit == Unit::Closed {
            "`__vectorcall` is only for object files, not for the JIT"
        } else {
            return true;
        };
        self.error(specifiers.span, message);
        false
    }

    /// An array parameter is a uniform pointer to its elements, which are varying by default.
    fn param_type(&mut self, param: &Param) -> Ty {
        let span = param.ty.declarator.span;
        let ty = self.type_name(&param.ty).bound(Variability::Varying);
        let is_address = ty.is_array() || !ty.is_varying() && self.types().target(ty).is_some();
        if !is_address && self.attribute(&param.ty.specifiers.attributes, "noescape").is_some() {
            self.error(span, "only a uniform pointer can be `noescape`");
        }
        match ty.shape {
            Shape::Void => self.fail_type(span, "a parameter cannot be `void`"),
            Shape::Function(_) => self.program.types.pointer(ty, Variability::Varying),
            Shape::Array(..) => {
                let element = self.types().part(ty, 0).ty;
                self.require_complete(element, span, "the elements of an array parameter");
                self.program.types.pointer(element, Variability::Uniform)
            }
            _ => ty,
        }
    }

    /// Reports an error unless the size of a type is known, and within the limit.
    pub(super) fn require_complete(&mut self, ty: Ty, span: Span, what: &str) -> bool {
        if self.types().is_complete(ty) {
            return !self.within_limits(ty, span).is_error();
        }
        let error = Diagnostic::error(span, format!("{what} cannot have the incomplete type `{}`", self.spell(ty)));
        let undefined = self.types().innermost_struct(ty).filter(|inner| !inner.is_defined());
        self.report(match undefined {
            Some(inner) => error.label(inner.span, "this struct is declared but not defined"),
            None if ty.is_array() => error.help("give the array a length, or an initialiser list"),
            None => error,
        });
        false
    }
}
