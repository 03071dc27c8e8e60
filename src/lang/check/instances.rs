//! The functions that templates give: instances, specialisations and explicit instantiations.
//!
//! An instance gets its signature as soon as a call might mean it. Its body is checked only if it is used, after the
//! rest of the file.

use super::Checker;
use super::overload_sets::Overload;
use super::templates::{Template, TemplateId};
use crate::ir::Inline;
use crate::lang::lex::{Keyword, Name};
use crate::lang::limits;
use crate::lang::syntax::{self, Ident, TemplateArg};
use crate::lang::typed::{Expr, FunctionId, TemplateValue, Visibility};
use crate::source::Span;
use rustc_hash::FxHashMap;

/// How many of the instances that led to an error are shown.
const INSTANCES_SHOWN: usize = 4;
/// A signature can ask for another through `sizeof`, and so without end.
const MOST_OPEN_SIGNATURES: u32 = 8;

struct Instance {
    template: TemplateId,
    is_specialized: bool,
    first_use: Option<FirstUse>,
}

#[derive(Clone, Copy)]
struct FirstUse {
    span: Span,
    /// The function that it stands in.
    user: Option<FunctionId>,
    /// The number of the last item whose operators were in view there.
    operators: usize,
    /// How many instances lie between it and a plain function.
    depth: u32,
}

#[derive(Default)]
pub(super) struct Instances {
    /// `None` where the values make no valid signature.
    by_values: FxHashMap<(TemplateId, Vec<TemplateValue>), Option<FunctionId>>,
    by_function: FxHashMap<FunctionId, Instance>,
    /// How many signatures of instances are being worked out, one inside another.
    open_signatures: u32,
}

impl Checker<'_> {
    /// The function that a template gives for these values. Gives `None`, and reports nothing, if they make no valid
    /// signature.
    pub(super) fn instance(&mut self, template: TemplateId, mut values: Vec<TemplateValue>) -> Option<FunctionId> {
        let syntax = self.template_syntax(template).clone();
        if values.len() != syntax.params.len() || self.instances.open_signatures == MOST_OPEN_SIGNATURES {
            return None;
        }
        let has_constants = syntax.params.iter().any(|param| param.ty.is_some())
            || values.iter().any(|value| matches!(value, TemplateValue::Constant(..)));
        if has_constants {
            // This converts them to their parameters' types, so that `f<1>` and `f<1u>` are one instance.
            self.with_values(template, &mut values, |_| ())?;
        }
        let key = (template, values);
        if let Some(&known) = self.instances.by_values.get(&key) {
            return known;
        }
        let id = self.declare_instance(template, key.1.clone(), &syntax.function);
        self.instances.by_values.insert(key, id);
        id
    }

    fn declare_instance(
        &mut self,
        template: TemplateId,
        mut values: Vec<TemplateValue>,
        written: &syntax::Function,
    ) -> Option<FunctionId> {
        let name = written.declarator.name?;
        self.instances.open_signatures += 1;
        let declared = self.try_with_values(template, &mut values, |checker| {
            let signature = checker.signature_of(written)?;
            Some(checker.new_function(&written.specifiers, &written.declarator, name, signature))
        });
        self.instances.open_signatures -= 1;

        let mut function = declared?;
        function.template_values = values;
        let id = self.program.functions.push(function);
        self.instances.by_function.insert(id, Instance { template, is_specialized: false, first_use: None });
        Some(id)
    }

    /// The instances of the templates with a name, for values that are all written.
    fn written_instances(&mut self, name: Name, args: &[TemplateArg]) -> Option<Vec<FunctionId>> {
        let values = self.template_values(args)?;
        let mut instances = Vec::new();
        for overload in self.overloads_of(name) {
            if let Overload::Template(template) = overload {
                instances.extend(self.instance(template, values.clone()));
            }
        }
        Some(instances)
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
        let template = &self.templates[self.instances.by_function[&id].template];
        let inherited = template.syntax.function.specifiers.qualifiers;
        let is_extra = |&keyword: &Keyword| specifiers.qualifiers.has(keyword) && !inherited.has(keyword);
        if let Some(extra) = [Keyword::Static, Keyword::Extern, Keyword::Unmasked].into_iter().find(is_extra) {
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
        let instance = self.instances.by_function.get_mut(&id).expect("a specialisation names an instance");
        let was_specialized = std::mem::replace(&mut instance.is_specialized, true);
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
            self.note_reference(id, function.declarator.span);
        }
    }

    /// Notes the first use of a function, in case it is an instance.
    pub(super) fn note_first_use(&mut self, id: FunctionId, span: Span) {
        let user = self.function.id;
        let depth = match user.and_then(|user| self.instances.by_function.get(&user)) {
            Some(outer) => outer.first_use.map_or(0, |first_use| first_use.depth) + 1,
            None => 0,
        };
        if let Some(instance) = self.instances.by_function.get_mut(&id) {
            instance.first_use = Some(FirstUse { span, user, operators: self.scopes.view.operators, depth });
        }
    }

    /// Checks the body of a function that has been used, if it is an instance that takes its body from its template.
    pub(super) fn check_instance(&mut self, id: FunctionId) {
        let instance = self.instances.by_function.get(&id);
        let Some(&Instance { template, is_specialized: false, first_use: Some(first_use) }) = instance else { return };
        let (most, deepest) = (limits::INSTANCES, limits::INSTANCE_DEPTH);
        if first_use.depth > deepest || self.instances.by_function.len() > most {
            let message = format!(
                "too many template instances: the limits are {most} in all, and {deepest} that each ask for the next"
            );
            self.error(first_use.span, message);
            self.may_lack_declarations = true;
            return self.referenced.clear();
        }
        let Template { ref syntax, library_body, .. } = self.templates[template];
        let syntax = syntax.clone();
        let type_names = syntax.params.iter().filter(|param| param.ty.is_none()).map(|param| param.name.name);
        let parsed = library_body.map(|text| self.parse_library_body(text, type_names));
        let Some(statements) = parsed.as_ref().or(syntax.function.body.as_ref()) else { return };
        let params = syntax.function.declarator.params().unwrap_or_default();
        let mut values = self.program.functions[id].template_values.clone();
        self.scopes.view.operators = first_use.operators;
        self.with_values(template, &mut values, |checker| checker.check_body(id, params, statements));
        let function = &mut self.program.functions[id];
        if function.visibility == Visibility::Mangled && !function.is_explicit {
            function.visibility = Visibility::Private;
        }
    }

    /// The uses that led to the instance being checked, innermost first.
    pub(super) fn instance_trail(&self) -> Vec<(Span, String)> {
        let mut trail = Vec::new();
        let mut function = self.function.id;
        while trail.len() < INSTANCES_SHOWN
            && let Some(id) = function
            && let Some(&Instance { first_use: Some(first_use), .. }) = self.instances.by_function.get(&id)
        {
            trail.push((first_use.span, format!("in `{}`, which is instantiated here", self.spell_function(id))));
            function = first_use.user;
        }
        trail
    }
}
