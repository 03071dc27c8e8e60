//! Function templates: their declarations, and the values of their parameters. `instances.rs` makes functions of them.
//!
//! A template stays a syntax tree. Each instance checks it anew, with the parameters bound as names.
//! As in ispc, its names mean what they did where the template is defined. Its operators are those that are declared
//! before the instance is first used, so a template can add two structs that it has never heard of.

use super::Checker;
use super::overload_sets::{Heading, Overload};
use super::scopes::{Author, Entity, Namespace, View};
use crate::kernel::Scalar;
use crate::lang::constant;
use crate::lang::lex::Keyword;
use crate::lang::syntax::{self, Ident, Specifiers, TemplateArg, TemplateParam};
use crate::lang::typed::TemplateValue;
use crate::lang::types::{Shape, SignatureId, Ty, Variability, handles};
use std::rc::Rc;

handles! { TemplateId }

pub(super) struct Template {
    pub(super) syntax: Rc<syntax::Template>,
    /// The text of the body, for one of the library's.
    pub(super) library_body: Option<&'static str>,
    /// The number of the file's item that `syntax` is.
    item: usize,
}

impl Checker<'_> {
    pub(super) fn add_template(
        &mut self,
        syntax: Rc<syntax::Template>,
        library_body: Option<&'static str>,
    ) -> TemplateId {
        self.templates.push(Template { syntax, library_body, item: self.scopes.view.names })
    }

    pub(super) fn template_syntax(&self, id: TemplateId) -> &Rc<syntax::Template> {
        &self.templates[id].syntax
    }

    pub(super) fn declare_template(&mut self, syntax: &Rc<syntax::Template>) {
        let Some(ident) = syntax.function.declarator.name else { return };
        self.check_template_specifiers(&syntax.function.specifiers);
        let id = self.add_template(syntax.clone(), None);
        let errors = self.diagnostics.error_count();
        self.scoped(|checker| {
            for param in &syntax.params {
                checker.check_template_param(param);
            }
        });
        if self.diagnostics.error_count() > errors {
            self.may_lack_declarations = true;
            return;
        }
        let probes = [self.probe_signature(id, Variability::Uniform), self.probe_signature(id, Variability::Varying)];
        let [Some(signature), _] = probes else {
            // Nothing is known of the parameters' types, and `Error` is the type that takes any argument.
            let params = vec![Ty::ERROR; syntax.function.declarator.params().unwrap_or_default().len()];
            return self.add_overload(ident.name, Overload::Template(id), None, &params);
        };
        let heading = Heading::Template(syntax.params.len(), probes);
        if let Some(Overload::Template(earlier)) = self.redeclared_overload(ident.name, &heading) {
            return self.redeclare_template(earlier, ident, syntax);
        }
        let signature = self.types()[signature].clone();
        self.add_overload(ident.name, Overload::Template(id), Some(heading), &signature.params);
    }

    fn redeclare_template(&mut self, id: TemplateId, ident: Ident, later: &Rc<syntax::Template>) {
        if later.function.body.is_none() {
            return;
        }
        let template = &mut self.templates[id];
        if template.syntax.function.body.is_some() {
            let first = template.syntax.function.declarator.span;
            return self.report_redefinition(ident, first);
        }
        template.syntax = later.clone();
        template.item = self.scopes.view.names;
    }

    pub(super) fn check_template_specifiers(&mut self, specifiers: &Specifiers) {
        let forbidden =
            specifiers.qualifiers.first_of(&[Keyword::Export, Keyword::Task, Keyword::Typedef]).map(Keyword::text);
        if let Some(word) = forbidden.or(specifiers.extern_c.then_some("extern \"C\"")) {
            self.error(specifiers.span, format!("a template cannot be `{word}`"));
        }
    }

    fn check_template_param(&mut self, param: &syntax::TemplateParam) {
        let Some(specifiers) = &param.ty else {
            return self.scopes.bind(Namespace::Type, param.name, Entity::Type(Ty::uniform(Scalar::I32)));
        };
        let ty = self.specified_type(specifiers);
        if ty.is_varying() || ty.is_aggregate() || !ty.is_error() && ty.arithmetic().is_none_or(Scalar::is_float) {
            let message = format!(
                "a template parameter is a type, or a uniform integer, `bool` or enum, not `{}`",
                self.spell(ty)
            );
            self.error(specifiers.span, message);
        }
    }

    /// A template's signature for arbitrary values, with types of this variability. Two declarations are taken to mean
    /// one template if such signatures agree. Gives `None`, and reports nothing, if the values do not suit it.
    fn probe_signature(&mut self, id: TemplateId, variability: Variability) -> Option<SignatureId> {
        // The values are unusual ones, so that they do not coincide with what the parameters spell out.
        const FIRST_NUMBER: usize = 37;
        const SCALARS: [Scalar; 4] = [Scalar::U16, Scalar::I8, Scalar::U64, Scalar::I16];
        let syntax = self.template_syntax(id).clone();
        let mut values = Vec::new();
        for (position, param) in syntax.params.iter().enumerate() {
            let choice = position + usize::from(variability == Variability::Varying);
            values.push(match param.ty {
                Some(_) => TemplateValue::Constant(Ty::uniform(Scalar::I32), (FIRST_NUMBER + choice) as u64),
                None => TemplateValue::Type(Ty::new(Shape::Scalar(SCALARS[choice % SCALARS.len()]), variability)),
            });
        }
        self.try_with_values(id, &mut values, |checker| checker.signature_of(&syntax.function))
    }

    /// Like [`Self::with_values`], but an error is not reported, and makes the result `None`.
    pub(super) fn try_with_values<T>(
        &mut self,
        id: TemplateId,
        values: &mut [TemplateValue],
        check: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let outer = self.muted_errors.replace(0);
        let result = self.with_values(id, values, check).flatten();
        let errors = std::mem::replace(&mut self.muted_errors, outer);
        if errors == Some(0) { result } else { None }
    }

    /// Checks something in a template's own scope, with its parameters bound to `values`. The constants among those are
    /// converted to their parameters' types. Gives `None`, and reports nothing, if a value does not suit its parameter.
    pub(super) fn with_values<T>(
        &mut self,
        id: TemplateId,
        values: &mut [TemplateValue],
        check: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let Template { ref syntax, library_body, item } = self.templates[id];
        let syntax = syntax.clone();
        let bind_and_check = |checker: &mut Self| {
            for (param, value) in syntax.params.iter().zip(values) {
                if !checker.bind_template_param(param, value) {
                    return None;
                }
            }
            Some(check(checker))
        };
        let author = if library_body.is_some() { Author::Library } else { Author::File };
        let outer = self.scopes.view;
        self.scopes.view = View { names: item, operators: outer.operators.max(item) };
        let checked = self.outermost(author, |checker| checker.scoped(bind_and_check));
        self.scopes.view = outer;
        checked
    }

    /// Says whether the value suits the parameter.
    fn bind_template_param(&mut self, param: &TemplateParam, value: &mut TemplateValue) -> bool {
        match (&param.ty, *value) {
            (None, TemplateValue::Type(ty)) => self.scopes.bind(Namespace::Type, param.name, Entity::Type(ty)),
            (Some(specifiers), TemplateValue::Constant(from, bits)) => {
                let ty = self.specified_type(specifiers).bound(Variability::Uniform).with_const(false);
                let Some(scalar) = ty.arithmetic() else { return false };
                if matches!((from.shape, ty.shape), (Shape::Enum(given), Shape::Enum(wanted)) if given != wanted) {
                    return false;
                }
                let bits = constant::convert(from.representation(), scalar, bits);
                *value = TemplateValue::Constant(ty, bits);
                self.scopes.bind(Namespace::Value, param.name, Entity::Constant(ty, bits));
            }
            _ => return false,
        }
        true
    }

    /// The values of written arguments.
    pub(super) fn template_values(&mut self, args: &[TemplateArg]) -> Option<Vec<TemplateValue>> {
        args.iter().map(|arg| self.template_value(arg)).collect()
    }

    /// A type with no variability is varying.
    fn template_value(&mut self, arg: &TemplateArg) -> Option<TemplateValue> {
        let expr = match arg {
            TemplateArg::Type(name) => {
                let ty = self.type_name(name);
                return if ty.is_error() { None } else { Some(TemplateValue::Type(ty.bound(Variability::Varying))) };
            }
            TemplateArg::Value(expr) => expr,
        };
        let value = self.value(expr);
        let is_integer = value.ty.arithmetic().is_some_and(|scalar| !scalar.is_float());
        if is_integer && let Some(bits) = value.constant_bits() {
            return Some(TemplateValue::Constant(value.ty.with_variability(Variability::Uniform), bits));
        }
        if !value.ty.is_error() {
            self.error(expr.span, "a template argument is a type, or an integer that is known at compile time");
        }
        None
    }

    /// A template's declaration as it is written, up to its last parameter, on one line.
    pub(super) fn spell_template(&self, id: TemplateId) -> String {
        let function = &self.template_syntax(id).function;
        let end = match function.declarator.params() {
            Some([.., last]) => last.ty.declarator.span,
            _ => function.declarator.span,
        };
        let text = self.sources.text(self.sources.outermost(function.specifiers.span.to(end)));
        format!("template {}...)", text.split_whitespace().collect::<Vec<_>>().join(" "))
    }
}
