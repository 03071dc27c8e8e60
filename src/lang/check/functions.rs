//! Declarations and definitions of functions.

use super::Checker;
use super::jumps::LabelUse;
use super::overload_sets::{Heading, Overload};
use super::scopes::Namespace;
use super::statements::Enclosing;
use crate::ir::Inline;
use crate::kernel::Scalar;
use crate::lang::lex::{Keyword, Name};
use crate::lang::syntax::{self, Declarator, Derivation, Ident, Param, Specifiers};
use crate::lang::typed::{Body, Expr, Function, FunctionId, ScopeId, TASK_VARIABLES, Visibility};
use crate::lang::types::{Convention, Shape, Signature, SignatureId, Ty};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use rustc_hash::FxHashMap;

/// What is known while a body is being checked.
#[derive(Default)]
pub(super) struct FunctionState {
    pub(super) id: Option<FunctionId>,
    pub(super) body: Body,
    pub(super) enclosing: Vec<Enclosing>,
    pub(super) labels: FxHashMap<Name, LabelUse>,
    /// How many labels and cases there have been.
    pub(super) jump_targets: u32,
    /// Whether any function has been named.
    pub(super) names_function: bool,
    /// The scope that is being checked.
    pub(super) scope: ScopeId,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Passed {
    In,
    Out,
}

impl Passed {
    fn noun(self) -> &'static str {
        match self {
            Self::In => "a parameter",
            Self::Out => "a function's result",
        }
    }
}

/// Whether a parameter is `const` inside its function. What an array parameter points to does not count.
fn is_const_param(param: &Param) -> bool {
    match param.ty.declarator.derivations.last() {
        None => param.ty.specifiers.qualifiers.has(Keyword::Const),
        Some(Derivation::Pointer(qualifiers)) => qualifiers.has(Keyword::Const),
        Some(_) => false,
    }
}

impl Checker<'_> {
    pub(super) fn signature_of(&mut self, function: &syntax::Function) -> Option<SignatureId> {
        let base = self.specified_type(&function.specifiers);
        let ty = self.declared_type(base, &function.specifiers, &function.declarator);
        if let Shape::Function(signature) = ty.shape { Some(signature) } else { None }
    }

    pub(super) fn function_item(&mut self, function: &syntax::Function) {
        let Some(signature) = self.signature_of(function) else {
            self.may_lack_declarations = true;
            return;
        };
        if let Some(id) = self.declare_function(&function.specifiers, &function.declarator, signature) {
            self.define_function(id, function);
        }
    }

    /// Checks a function's body, if it has one here.
    pub(super) fn define_function(&mut self, id: FunctionId, function: &syntax::Function) {
        let (Some(statements), Some(ident)) = (&function.body, function.declarator.name) else { return };
        let earlier = &mut self.program.functions[id];
        let first = std::mem::replace(&mut earlier.span, ident.span);
        if earlier.body.is_some() {
            self.report_redefinition(ident, first);
        }
        let result = self.types()[self.program.functions[id].signature].result;
        if !result.is_void() && !self.require_complete(result, ident.span, Passed::Out.noun()) {
            return;
        }
        self.check_body(id, function.declarator.params().unwrap_or_default(), statements);
    }

    /// A function that no call can find yet.
    pub(super) fn new_function(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        ident: Ident,
        signature: SignatureId,
    ) -> Function {
        let deprecation =
            self.attribute(&specifiers.attributes, "deprecated").map(|attribute| match &attribute.argument {
                Some(syntax::Expr { kind: syntax::ExprKind::Str(advice), .. }) => {
                    String::from_utf8_lossy(advice).into()
                }
                _ => String::new(),
            });
        let inline = self.inlining(specifiers);
        // A function that is declared through a typedef has no list of its own.
        let mut const_params: Vec<bool> = declarator.params().unwrap_or_default().iter().map(is_const_param).collect();
        const_params.resize(self.types()[signature].params.len(), false);
        let visibility = self.visibility(specifiers);
        let defaults = self.defaults(declarator.params().unwrap_or_default(), signature);
        Function {
            name: ident.name,
            span: ident.span,
            signature,
            template_values: Vec::new(),
            visibility,
            inline,
            unmasked: specifiers.qualifiers.has(Keyword::Unmasked),
            param_names: Vec::new(),
            const_params,
            defaults,
            deprecation,
            is_referenced: false,
            is_address_taken: false,
            is_explicit: false,
            body: None,
        }
    }

    pub(super) fn inlining(&mut self, specifiers: &Specifiers) -> Inline {
        match (specifiers.qualifiers.has(Keyword::Inline), specifiers.qualifiers.has(Keyword::Noinline)) {
            (false, false) => Inline::ByCost,
            (true, false) => Inline::Always,
            (false, true) => Inline::Never,
            (true, true) => {
                self.error(specifiers.span, "a function cannot be both `inline` and `noinline`");
                Inline::Never
            }
        }
    }

    fn visibility(&mut self, specifiers: &Specifiers) -> Visibility {
        let has = |keyword| specifiers.qualifiers.has(keyword);
        let [unmangled, external_only] =
            ["unmangled", "external_only"].map(|name| self.attribute(&specifiers.attributes, name).is_some());
        let conflicts = [
            (has(Keyword::Export) && has(Keyword::Task), "a function cannot be both `export` and `task`"),
            (has(Keyword::Export) && specifiers.extern_c, "a function cannot be both `export` and `extern \"C\"`"),
            (has(Keyword::Static) && has(Keyword::Extern), "a function cannot be both `static` and `extern`"),
            (unmangled && (has(Keyword::Export) || specifiers.extern_c), "this function's name is already not mangled"),
            (has(Keyword::Regcall), "lanelift does not support the `__regcall` convention"),
        ];
        if let Some((_, message)) = conflicts.iter().find(|(holds, _)| *holds) {
            self.error(specifiers.span, *message);
        }
        if self.scopes.in_library() {
            Visibility::Library
        } else if has(Keyword::Export) {
            Visibility::Export { external_only: external_only || !self.options.internal_exports }
        } else if has(Keyword::Static) {
            Visibility::Private
        } else if specifiers.extern_c || unmangled {
            Visibility::Plain
        } else if has(Keyword::Inline) {
            Visibility::Private
        } else {
            Visibility::Mangled
        }
    }

    /// The default argument of each parameter.
    fn defaults(&mut self, params: &[Param], signature: SignatureId) -> Vec<Option<Expr>> {
        if params.iter().all(|param| param.default.is_none()) {
            return Vec::new();
        }
        let signature = self.types()[signature].clone();
        let outer = std::mem::take(&mut self.function);
        let mut defaults = Vec::new();
        for (param, &ty) in params.iter().zip(&signature.params) {
            defaults.push(param.default.as_ref().map(|written| self.default_argument(ty, written)));
        }
        self.function = outer;
        defaults
    }

    fn default_argument(&mut self, ty: Ty, written: &syntax::Expr) -> Expr {
        self.function.names_function = false;
        let value = self.initializer(ty, written);
        // A function's address is a constant, and is allowed.
        let has_call = self.function.names_function && value.constant().is_none();
        if has_call {
            return self.fail(value.span, "a default argument cannot call a function");
        }
        value
    }

    /// Declares a function, or finds that it has been.
    pub(super) fn declare_function(
        &mut self,
        specifiers: &Specifiers,
        declarator: &Declarator,
        signature: SignatureId,
    ) -> Option<FunctionId> {
        let ident = declarator.name?;
        if declarator.template_args.is_some() {
            self.error(ident.span, "a function with template arguments needs `template` or `template <>` before it");
        }
        let mut function = self.new_function(specifiers, declarator, ident, signature);
        if self.scopes.in_library() {
            return Some(self.program.functions.push(function));
        }
        if let Some(variable) = self.scopes.find_here(Namespace::Value, ident.name) {
            self.report_redefinition(ident, variable.span);
        }
        self.check_signature(&function, declarator.params().unwrap_or_default());
        let params = declarator.params().unwrap_or_default().iter();
        function.param_names = params.map(|param| param.ty.declarator.name.map(|ident| ident.name)).collect();
        self.add_or_redeclare(function, specifiers.qualifiers.has(Keyword::Static))
    }

    /// Makes a function of the file an overload of its name, unless an earlier declaration has done so.
    fn add_or_redeclare(&mut self, function: Function, is_static: bool) -> Option<FunctionId> {
        let (name, signature) = (function.name, self.types()[function.signature].clone());
        let heading = Heading::Function(signature.params[..].into());
        let earlier = match self.redeclared_overload(name, &heading) {
            Some(Overload::Function(id)) => Some(id),
            _ => None,
        };
        if function.visibility.has_plain_name()
            && let Some(plain) = self.plain_overload(name)
            && Some(plain) != earlier
        {
            let message =
                format!("`{}` is seen by C under its plain name, so it cannot be overloaded", &self.names[name]);
            let error = Diagnostic::error(function.span, message);
            self.report(error.label(self.program.functions[plain].span, "the other one is here"));
            return None;
        }
        let id = match earlier {
            Some(id) => self.redeclare(id, function, is_static)?,
            None => {
                let id = self.program.functions.push(function);
                self.add_overload(name, Overload::Function(id), Some(heading), &signature.params);
                id
            }
        };
        self.update_overload(id);
        Some(id)
    }

    /// Adds what a later declaration says of a function.
    fn redeclare(&mut self, id: FunctionId, later: Function, is_static: bool) -> Option<FunctionId> {
        let earlier = &self.program.functions[id];
        let (old, new) = (&self.types()[earlier.signature], &self.types()[later.signature]);
        // A later declaration may leave out `unmasked` or `extern "C"`.
        let inherits = new.convention == Convention::Masked && old.convention != Convention::Task;
        if old.result != new.result || old.convention != new.convention && !inherits {
            let message =
                format!("`{}` was declared with the same parameters and a different type", &self.names[later.name]);
            let error = Diagnostic::error(later.span, message)
                .label(earlier.span, format!("here it is `{}`", self.spell_function(id)));
            self.report(error.note("functions are overloaded only by their parameters"));
            return None;
        }
        let function = &mut self.program.functions[id];
        // As in ispc, a function that was first declared without `inline` stays visible to other files.
        let is_only_inline = later.visibility == Visibility::Private && !is_static;
        if later.visibility != Visibility::Mangled && !is_only_inline {
            function.visibility = later.visibility;
        }
        if later.inline != Inline::ByCost {
            function.inline = later.inline;
        }
        if function.defaults.is_empty() {
            function.defaults = later.defaults;
        }
        if function.body.is_none() {
            function.param_names = later.param_names;
        }
        function.unmasked |= later.unmasked;
        function.deprecation = later.deprecation.or(function.deprecation.take());
        Some(id)
    }

    fn check_signature(&mut self, function: &Function, params: &[Param]) {
        let signature = self.types()[function.signature].clone();
        let spans = params.iter().map(|param| param.ty.declarator.span).chain(std::iter::repeat(function.span));
        let is_exported = matches!(function.visibility, Visibility::Export { .. });
        for (&ty, span) in signature.params.iter().zip(spans) {
            if !ty.is_void() && self.require_complete(ty, span, Passed::In.noun()) && is_exported {
                self.check_exported(ty, span, Passed::In);
            }
        }
        // As in C, the result of a prototype may be a struct that is defined later, before any call or definition.
        if is_exported && !signature.result.is_void() {
            self.check_exported(signature.result, function.span, Passed::Out);
        }
    }

    /// Reports an error unless C can pass a value of this type.
    fn check_exported(&mut self, ty: Ty, span: Span, passed: Passed) {
        let what = passed.noun();
        let error = Diagnostic::error(span, format!("in an exported function, {what} cannot be `{}`", self.spell(ty)));
        if self.types().has_varying_part(ty) {
            let advice = if ty.is_pointer() { "write `uniform` after the `*`" } else { "declare it `uniform`" };
            self.report(error.note("C passes one value, not one for each program instance").help(advice));
        } else if ty.vector_length().is_some() && passed == Passed::In {
            self.report(error.help("pass a pointer or a reference to the short vector"));
        } else if self.is_or_points_to_soa(ty) {
            self.report(error.help("pass a pointer to `void` or to the elements' type, and cast it"));
        }
    }

    fn is_or_points_to_soa(&self, ty: Ty) -> bool {
        ty.soa_width().is_some() || matches!(ty.shape, Shape::Pointer(to) if self.is_or_points_to_soa(self.types()[to]))
    }

    pub(super) fn check_body(&mut self, id: FunctionId, params: &[Param], statements: &[syntax::Stmt]) {
        let Function { span, signature, .. } = self.program.functions[id];
        let signature = self.types()[signature].clone();
        self.function = FunctionState { id: Some(id), ..FunctionState::default() };
        let mut checked = Vec::new();
        self.scoped(|checker| {
            checker.declare_params(&signature, params, span);
            checker.scoped(|checker| checker.statements(statements, &mut checked));
        });
        self.check_labels();
        if self.function.body.returns == 0 && !signature.result.is_void() && !self.may_lack_declarations {
            let message =
                format!("this function has no `return`, but its result is `{}`", self.spell(signature.result));
            self.report_warning(Diagnostic::advisory(span, message));
        }
        let body = std::mem::take(&mut self.function).body;
        self.program.functions[id].body = Some(Body { statements: checked, ..body });
    }

    fn declare_params(&mut self, signature: &Signature, params: &[Param], span: Span) {
        for (param, &ty) in params.iter().zip(&signature.params) {
            let declarator = &param.ty.declarator;
            self.declare_local(declarator.name, ty.with_const(is_const_param(param)), declarator.span);
        }
        if signature.convention == Convention::Task {
            let ty = Ty::uniform(Scalar::U32).with_const(true);
            for name in TASK_VARIABLES {
                // The variable has no name if the file never spells it, or if a parameter has taken it.
                let name = self.names.get(name).filter(|&name| self.scopes.find_here(Namespace::Value, name).is_none());
                self.declare_local(name.map(|name| Ident { name, span }), ty, span);
            }
        }
    }
}
