//! Function templates: declarations, instances and specialisations.
//!
//! A template stays a syntax tree. Each instance checks it anew, with the parameters bound as names.
//! As in ispc, its names mean what they did where the template is defined. Its operators are those that are declared
//! before the instance is first used, so a template can add two structs that it has never heard of.

use super::Checker;
use super::overload_sets::{Heading, Overload};
use super::scopes::{Author, Entity, Namespace, View};
use crate::ir::Inline;
use crate::kernel::Scalar;
use crate::lang::lex::{Keyword, Name};
use crate::lang::syntax::{self, Ident, Specifiers, TemplateArg};
use crate::lang::typed::{Expr, FunctionId, TemplateValue, Visibility};
use crate::lang::types::{Shape, SignatureId, Ty, Variability, handles};
use crate::lang::{constant, limits};
use crate::source::Span;
use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use std::rc::Rc;

handles! { TemplateId }

/// How many of the instances that led to an error are shown.
const INSTANCES_SHOWN: usize = 4;

struct Template {
    syntax: Rc<syntax::Template>,
    /// The text of the body, for one of the library's.
    library_body: Option<&'static str>,
    /// The number of the file's item that `syntax` is.
    item: usize,
}

struct Instance {
    template: TemplateId,
    is_specialized: bool,
    /// The use that first asked for it, and the function that has that use.
    request: Option<(Span, Option<FunctionId>)>,
    /// The number of the last item whose operators were in view at that use.
    operators: usize,
    depth: u32,
}

#[derive(Default)]
pub(super) struct Templates {
    declared: PrimaryMap<TemplateId, Template>,
    /// `None` where the values make no valid signature.
    by_values: FxHashMap<(TemplateId, Vec<TemplateValue>), Option<FunctionId>>,
    instances: FxHashMap<FunctionId, Instance>,
    /// How many signatures of instances are being worked out, one inside another.
    open_signatures: u32,
}

impl Checker<'_> {
    pub(super) fn add_template(
        &mut self,
        syntax: Rc<syntax::Template>,
        library_body: Option<&'static str>,
    ) -> TemplateId {
        self.templates.declared.push(Template { syntax, library_body, item: self.scopes.view.names })
    }

    pub(super) fn template_syntax(&self, id: TemplateId) -> &Rc<syntax::Template> {
        &self.templates.declared[id].syntax
    }

    pub(super) fn declare_template(&mut self, syntax: &Rc<syntax::Template>) {
        let Some(ident) = syntax.function.declarator.name else { return };
        self.check_template_specifiers(&syntax.function.specifiers);
        let id = self.add_template(syntax.clone(), None);
        let errors = self.diagnostics.error_count();
        self.scoped(|checker| syntax.params.iter().for_each(|param| checker.check_template_param(param)));
        if self.diagnostics.error_count() > errors {
            self.has_gaps = true;
            return;
        }
        let probes = self.probe_signatures(id);
        let heading = probes[0].map(|_| Heading::Template(syntax.params.len(), probes));
        if let Some(heading) = &heading
            && let Some(Overload::Template(earlier)) = self.redeclared_overload(ident.name, heading)
        {
            return self.redeclare_template(earlier, ident, syntax);
        }
        let params = match probes[0] {
            Some(signature) => self.types()[signature].params.to_vec(),
            // Nothing is known of the parameters' types, and `Error` is the type that takes any argument.
            None => vec![Ty::ERROR; syntax.function.declarator.params().unwrap_or_default().len()],
        };
        self.add_overload(ident.name, Overload::Template(id), heading, &params);
    }

    fn redeclare_template(&mut self, id: TemplateId, ident: Ident, later: &Rc<syntax::Template>) {
        if later.function.body.is_none() {
            return;
        }
        let template = &mut self.templates.declared[id];
        if template.syntax.function.body.is_some() {
            let first = template.syntax.function.declarator.span;
            return self.report_redefinition(ident, first);
        }
        template.syntax = later.clone();
        template.item = self.scopes.view.names;
    }

    fn check_template_specifiers(&mut self, specifiers: &Specifiers) {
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

    /// A template's signatures for two arbitrary sets of values. They tell whether two declarations mean one template.
    fn probe_signatures(&mut self, id: TemplateId) -> [Option<SignatureId>; 2] {
        const UNUSUAL_NUMBER: usize = 37;
        const UNUSUAL: [Scalar; 4] = [Scalar::U16, Scalar::I8, Scalar::U64, Scalar::I16];
        let syntax = self.template_syntax(id).clone();
        [(Variability::Uniform, 0), (Variability::Varying, 1)].map(|(variability, shift)| {
            let value = |(position, param): (usize, &syntax::TemplateParam)| match param.ty {
                Some(_) => {
                    TemplateValue::Constant(Ty::uniform(Scalar::I32), (UNUSUAL_NUMBER + position + shift) as u64)
                }
                None => TemplateValue::Type(Ty::new(
                    Shape::Scalar(UNUSUAL[(position + shift) % UNUSUAL.len()]),
                    variability,
                )),
            };
            let mut values: Vec<_> = syntax.params.iter().enumerate().map(value).collect();
            self.quietly(|checker| {
                checker.with_values(id, &mut values, |checker| checker.signature_of(&syntax.function))?
            })
        })
    }

    /// Gives nothing if there was an error, which is not reported.
    fn quietly<T>(&mut self, attempt: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let outer = self.muted.replace(0);
        let result = attempt(self);
        let errors = std::mem::replace(&mut self.muted, outer);
        result.filter(|_| errors == Some(0))
    }

    /// Checks something with a template's parameters bound. Constants are converted to their parameters' types.
    fn with_values<T>(
        &mut self,
        id: TemplateId,
        values: &mut [TemplateValue],
        check: impl FnOnce(&mut Self) -> T,
    ) -> Option<T> {
        let Template { ref syntax, library_body, item } = self.templates.declared[id];
        let syntax = syntax.clone();
        let bind_all = |checker: &mut Self| {
            for (param, value) in syntax.params.iter().zip(values) {
                match (&param.ty, *value) {
                    (None, TemplateValue::Type(ty)) => {
                        checker.scopes.bind(Namespace::Type, param.name, Entity::Type(ty))
                    }
                    (Some(specifiers), TemplateValue::Constant(from, bits)) => {
                        let ty = checker.specified_type(specifiers).bound(Variability::Uniform).with_const(false);
                        let is_other_enum =
                            matches!((from.shape, ty.shape), (Shape::Enum(a), Shape::Enum(b)) if a != b);
                        let bits =
                            constant::convert(from.representation(), ty.arithmetic().filter(|_| !is_other_enum)?, bits);
                        *value = TemplateValue::Constant(ty, bits);
                        checker.scopes.bind(Namespace::Value, param.name, Entity::Constant(ty, bits));
                    }
                    _ => return None,
                }
            }
            Some(check(checker))
        };
        let author = if library_body.is_some() { Author::Library } else { Author::File };
        let outer = self.scopes.view;
        self.scopes.view = View { names: item, operators: outer.operators.max(item) };
        let checked = self.outermost(author, |checker| checker.scoped(bind_all));
        self.scopes.view = outer;
        checked
    }

    /// The function that a template gives for these values, if its signature is valid.
    pub(super) fn instance(&mut self, template: TemplateId, mut values: Vec<TemplateValue>) -> Option<FunctionId> {
        /// A signature can ask for another through `sizeof`, and so without end.
        const OPEN_SIGNATURES: u32 = 8;
        let syntax = self.template_syntax(template).clone();
        if values.len() != syntax.params.len() || self.templates.open_signatures == OPEN_SIGNATURES {
            return None;
        }
        if syntax.params.iter().any(|param| param.ty.is_some())
            || values.iter().any(|value| matches!(value, TemplateValue::Constant(..)))
        {
            self.with_values(template, &mut values, |_| ())?;
        }
        let key = (template, values);
        if let Some(&known) = self.templates.by_values.get(&key) {
            return known;
        }
        let (mut values, function) = (key.1.clone(), &syntax.function);
        self.templates.open_signatures += 1;
        let declared = self.quietly(|checker| {
            checker.with_values(template, &mut values, |checker| {
                let signature = checker.signature_of(function)?;
                Some(checker.new_function(
                    &function.specifiers,
                    &function.declarator,
                    function.declarator.name?,
                    signature,
                ))
            })?
        });
        self.templates.open_signatures -= 1;
        let id = declared.map(|mut function| {
            function.template_values = values;
            self.program.functions.push(function)
        });
        if let Some(id) = id {
            let instance = Instance { template, is_specialized: false, request: None, operators: 0, depth: 0 };
            self.templates.instances.insert(id, instance);
        }
        self.templates.by_values.insert(key, id);
        id
    }

    /// The values of written arguments. A type with no variability is varying.
    pub(super) fn template_values(&mut self, args: &[TemplateArg]) -> Option<Vec<TemplateValue>> {
        let value = |arg: &TemplateArg| match arg {
            TemplateArg::Type(name) => Some(self.type_name(name))
                .filter(|ty| !ty.is_error())
                .map(|ty| TemplateValue::Type(ty.bound(Variability::Varying))),
            TemplateArg::Value(expr) => match self.value(expr) {
                value
                    if let Some(bits) = value.constant_bits()
                        && value.ty.arithmetic().is_some_and(|scalar| !scalar.is_float()) =>
                {
                    Some(TemplateValue::Constant(value.ty.with_variability(Variability::Uniform), bits))
                }
                value if value.ty.is_error() => None,
                _ => {
                    self.error(expr.span, "a template argument is a type, or an integer that is known at compile time");
                    None
                }
            },
        };
        args.iter().map(value).collect()
    }

    pub(super) fn spell_template(&self, id: TemplateId) -> String {
        let function = &self.template_syntax(id).function;
        let last = function
            .declarator
            .params()
            .and_then(<[_]>::last)
            .map_or(function.declarator.span, |param| param.ty.declarator.span);
        let text = self.sources.text(self.sources.outermost(function.specifiers.span.to(last)));
        format!("template {}...)", text.split_whitespace().collect::<Vec<_>>().join(" "))
    }

    /// The instances of the templates with a name, for values that are all written.
    fn written_instances(&mut self, name: Name, args: &[TemplateArg]) -> Option<Vec<FunctionId>> {
        let values = self.template_values(args)?;
        let overloads = self.overloads_of(name);
        let instance =
            |overload| if let Overload::Template(id) = overload { self.instance(id, values.clone()) } else { None };
        Some(overloads.into_iter().filter_map(instance).collect())
    }

    /// `name<arguments>` outside a call.
    pub(super) fn instance_value(&mut self, ident: Ident, args: &[TemplateArg]) -> Expr {
        match self.written_instances(ident.name, args).as_deref() {
            Some(&[only]) => self.function_address(only, ident.span),
            Some(_) => self.fail(ident.span, "these arguments do not choose exactly one template"),
            None => Expr::error(ident.span),
        }
    }

    /// The instance that a specialisation or an explicit instantiation names.
    fn named_instance(&mut self, function: &syntax::Function) -> Option<FunctionId> {
        let (specifiers, ident) = (&function.specifiers, function.declarator.name?);
        self.check_template_specifiers(specifiers);
        let signature = self.signature_of(function)?;
        let Some(args) = &function.declarator.template_args else {
            self.error(ident.span, "write the template's arguments after its name, as in `add<int>`");
            return None;
        };
        let (instances, wanted) = (self.written_instances(ident.name, args)?, self.types()[signature].clone());
        let matches = |&id: &FunctionId| {
            let found = &self.types()[self.program.functions[id].signature];
            found.params == wanted.params && found.result == wanted.result
        };
        let Some(id) = instances.into_iter().find(matches) else {
            self.error(
                ident.span,
                format!("no template named `{}` gives a function of this type", &self.names[ident.name]),
            );
            return None;
        };
        let primary =
            self.templates.declared[self.templates.instances[&id].template].syntax.function.specifiers.qualifiers;
        let inherited = [Keyword::Static, Keyword::Extern, Keyword::Unmasked];
        if let Some(extra) =
            inherited.into_iter().find(|&keyword| specifiers.qualifiers.has(keyword) && !primary.has(keyword))
        {
            self.error(specifiers.span, format!("this is `{}`, but its template is not", extra.text()));
        }
        let inline = self.inlining(specifiers);
        if inline != Inline::ByCost {
            self.program.functions[id].inline = inline;
        }
        if inline == Inline::Always && self.program.functions[id].visibility == Visibility::Mangled {
            self.program.functions[id].visibility = Visibility::Private;
        }
        Some(id)
    }

    /// `template <> function`
    pub(super) fn specialization(&mut self, function: &syntax::Function) {
        let Some(id) = self.named_instance(function) else { return };
        let was_specialized = self
            .templates
            .instances
            .get_mut(&id)
            .is_some_and(|instance| std::mem::replace(&mut instance.is_specialized, true));
        if self.program.functions[id].is_referenced && !was_specialized {
            self.error(function.declarator.span, "this specialisation must be declared before it is first used");
        }
        self.program.functions[id].is_explicit = true;
        self.define_function(id, function);
    }

    /// `template function;`
    pub(super) fn explicit_instance(&mut self, function: &syntax::Function) {
        if function.body.is_some() {
            self.error(function.declarator.span, "an instantiation has no body; write `template <>` to specialise");
        }
        if let Some(id) = self.named_instance(function) {
            self.program.functions[id].is_explicit = true;
            self.reference(id, function.declarator.span);
        }
    }

    /// Notes the first use of a function, in case it is an instance.
    pub(super) fn note_request(&mut self, id: FunctionId, span: Span) {
        let asker = self.function.id;
        let depth = asker.and_then(|asker| self.templates.instances.get(&asker)).map_or(0, |outer| outer.depth + 1);
        if let Some(instance) = self.templates.instances.get_mut(&id) {
            instance.request = Some((span, asker));
            instance.operators = self.scopes.view.operators;
            instance.depth = depth;
        }
    }

    /// Checks the body of a function, if it is an instance that takes it from its template.
    pub(super) fn check_instance(&mut self, id: FunctionId) {
        let Some(&Instance { template, is_specialized: false, request, operators, depth }) =
            self.templates.instances.get(&id)
        else {
            return;
        };
        let (most, deepest) = (limits::INSTANCES, limits::INSTANCE_DEPTH);
        if depth > deepest || self.templates.instances.len() > most {
            let message = format!(
                "too many template instances: the limits are {most} in all, and {deepest} that each ask for the next"
            );
            self.error(request.map_or(Span::NONE, |(span, _)| span), message);
            self.has_gaps = true;
            return self.referenced.clear();
        }
        let Template { ref syntax, library_body, .. } = self.templates.declared[template];
        let syntax = syntax.clone();
        let type_names = syntax.params.iter().filter(|param| param.ty.is_none()).map(|param| param.name.name);
        let parsed = library_body.map(|text| self.parse_library_body(text, type_names));
        let Some(statements) = parsed.as_ref().or(syntax.function.body.as_ref()) else { return };
        let params = syntax.function.declarator.params().unwrap_or_default();
        let mut values = self.program.functions[id].template_values.clone();
        self.scopes.view.operators = operators;
        self.with_values(template, &mut values, |checker| checker.check_body(id, params, statements));
        let function = &mut self.program.functions[id];
        if function.visibility == Visibility::Mangled && !function.is_explicit {
            function.visibility = Visibility::Private;
        }
    }

    /// The uses that led to the instance being checked, innermost first.
    pub(super) fn instance_trail(&self) -> Vec<(Span, String)> {
        let request = |id: FunctionId| Some((id, self.templates.instances.get(&id)?.request?));
        let trail = std::iter::successors(self.function.id.and_then(request), |&(_, (_, asker))| request(asker?));
        trail
            .take(INSTANCES_SHOWN)
            .map(|(id, (span, _))| (span, format!("in `{}`, which is instantiated here", self.spell_function(id))))
            .collect()
    }
}
