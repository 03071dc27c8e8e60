//! Calls and launches, and functions used as values.

use super::Checker;
use super::conversions::Purpose;
use super::overload_sets::Overload;
use super::scopes::Namespace;
use crate::kernel::Scalar;
use crate::lang::lex::Name;
use crate::lang::syntax::{self, ExprKind as Syntax, Ident};
use crate::lang::typed::{Call, Callee, Constant, Expr, ExprKind, FunctionId, Visibility};
use crate::lang::types::{Convention, Shape, SignatureId, Ty, Variability};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

impl Checker<'_> {
    /// Notes a use of a function, so that its body is checked.
    pub(super) fn note_reference(&mut self, id: FunctionId, span: Span) {
        self.function.names_function = true;
        let function = &mut self.program.functions[id];
        let is_first = !std::mem::replace(&mut function.is_referenced, true);
        let name = &self.names[function.name];
        if function.visibility == (Visibility::Export { external_only: true }) {
            let error =
                Diagnostic::error(span, format!("`{name}` is exported with no version that ISPC code can call"));
            self.report(error.help("move its body to a function that is not exported, and call that from both"));
        } else if let Some(advice) = &function.deprecation {
            let message = format!("`{name}` is deprecated{}{advice}", if advice.is_empty() { "" } else { ": " });
            self.warning(span, message);
        }
        if is_first {
            self.note_first_use(id, span);
            self.referenced.push_back(id);
        }
    }

    pub(super) fn function_address(&mut self, id: FunctionId, span: Span) -> Expr {
        self.note_reference(id, span);
        self.program.functions[id].is_address_taken = true;
        let function = Ty::new(Shape::Function(self.program.functions[id].signature), Variability::Uniform);
        Expr::new(
            ExprKind::Constant(Constant::Function(id)),
            self.program.types.pointer(function, Variability::Uniform),
            span,
        )
    }

    /// What a name means outside a call, if it names functions. Reports nothing if it does not.
    pub(super) fn function_value(&mut self, ident: Ident) -> Option<Expr> {
        if let Some(only) = self.only_function(ident.name) {
            return Some(self.function_address(only, ident.span));
        }
        let overloaded = Ty::new(Shape::Overloaded(ident.name), Variability::Uniform);
        self.names_functions(ident.name).then(|| Expr::new(ExprKind::Nothing, overloaded, ident.span))
    }

    /// The function of this name that a pointer of type `ty` can point to. Reports nothing.
    pub(super) fn overload_of_type(&mut self, name: Name, ty: Ty) -> Option<FunctionId> {
        let wanted = self.types().pointed_signature(ty)?;
        let params = self.types()[wanted].params.clone();
        let stand_in = |&param: &Ty| Expr::new(ExprKind::Nothing, self.referent(param), Span::NONE);
        let args: Vec<Expr> = params.iter().map(stand_in).collect();
        let mut overloads = self.plausible_overloads(name, &args);
        // Plain functions go before templates.
        overloads.sort_by_key(|overload| matches!(overload, Overload::Template(_)));
        for overload in overloads {
            let id = match overload {
                Overload::Function(id) => Some(id),
                Overload::Template(template) => self.deduced_instance(template, &[], &args, &params),
            };
            if id.is_some_and(|id| self.can_stand_for(self.program.functions[id].signature, wanted)) {
                return id;
            }
        }
        None
    }

    pub(super) fn choose_by_type(&mut self, name: Name, ty: Ty, span: Span) -> Expr {
        match self.overload_of_type(name, ty) {
            Some(id) => self.function_address(id, span),
            None => {
                self.fail(span, format!("no function named `{}` converts to `{}`", &self.names[name], self.spell(ty)))
            }
        }
    }

    pub(super) fn call(&mut self, callee: &syntax::Expr, args: &[syntax::Expr], span: Span) -> Expr {
        if let Some(special) = self.assertion_or_hint(callee, args, span) {
            return special;
        }
        if let Syntax::Name(name) = callee.kind
            && let Some(call) = self.tile_call(name, args, span)
        {
            return call;
        }
        match self.checked_call(callee, args, span) {
            Some(call) => self.finish_call(call, span),
            None => Expr::error(span),
        }
    }

    pub(super) fn finish_call(&mut self, call: Call, span: Span) -> Expr {
        let signature = self.types()[call.signature].clone();
        if signature.convention == Convention::Task {
            return self.fail(span, "a task cannot be called; write `launch` before the call");
        }
        if !signature.result.is_void() && !self.require_complete(signature.result, span, "the result of a call") {
            return Expr::error(span);
        }
        self.through_reference(Expr::new(ExprKind::Call(Box::new(call)), signature.result, span))
    }

    fn checked_call(&mut self, callee: &syntax::Expr, args: &[syntax::Expr], span: Span) -> Option<Call> {
        let args: Vec<Expr> = args.iter().map(|arg| self.expr(arg)).collect();
        let (name, explicit) = match &callee.kind {
            Syntax::Instance(name, explicit) => (*name, Some(self.template_values(explicit)?)),
            &Syntax::Name(name) if self.scopes.find(Namespace::Value, name).is_none() && self.names_functions(name) => {
                (name, None)
            }
            _ => {
                let pointer = self.value(callee);
                return self.indirect_call(pointer, args, span);
            }
        };
        let id = self.resolve(Ident { name, span: callee.span }, explicit.as_deref(), &args, span)?;
        Some(self.direct_call(id, args, span))
    }

    pub(super) fn direct_call(&mut self, id: FunctionId, args: Vec<Expr>, span: Span) -> Call {
        self.note_reference(id, span);
        let signature = self.program.functions[id].signature;
        let mut args = self.arguments(signature, args);
        let function = &self.program.functions[id];
        if let Some(left_out @ [_, ..]) = function.defaults.get(args.len()..) {
            args.extend(left_out.iter().flatten().cloned());
        }
        Call { callee: Callee::Direct(id), signature, args }
    }

    fn indirect_call(&mut self, pointer: Expr, args: Vec<Expr>, span: Span) -> Option<Call> {
        let Some(signature) = self.types().pointed_signature(pointer.ty) else {
            if !pointer.ty.is_error() {
                self.error(
                    pointer.span,
                    format!("`{}` is not a function, so it cannot be called", self.spell(pointer.ty)),
                );
            }
            return None;
        };
        let (wanted, result) = (self.types()[signature].params.len(), self.types()[signature].result);
        if wanted != args.len() {
            self.error(span, format!("this function takes {wanted} arguments, but the call has {}", args.len()));
            return None;
        }
        if pointer.ty.is_varying() && !result.is_void() && !result.is_varying() {
            self.error(
                span,
                format!(
                    "each lane may call a different function here, so the result cannot be `{}`",
                    self.spell(result)
                ),
            );
        }
        Some(Call { callee: Callee::Indirect(pointer), signature, args: self.arguments(signature, args) })
    }

    fn arguments(&mut self, signature: SignatureId, args: Vec<Expr>) -> Vec<Expr> {
        let signature = self.types()[signature].clone();
        args.into_iter()
            .zip(&signature.params)
            .map(|(arg, &param)| self.convert(arg, param, Purpose::Argument))
            .collect()
    }

    /// Calls the function that defines an operator for a struct.
    pub(super) fn call_operator(&mut self, symbol: &str, operands: Vec<Expr>, span: Span) -> Expr {
        let name = self.names.intern(&format!("operator{symbol}"));
        if !self.names_functions(name) && !operands.iter().any(|operand| operand.ty.is_error()) {
            let types: Vec<String> = operands.iter().map(|operand| format!("`{}`", self.spell(operand.ty))).collect();
            let error = Diagnostic::error(span, format!("`{symbol}` does not apply to {}", types.join(" and ")));
            return self.fail_with(error.help(format!("define a function named `operator{symbol}`")));
        }
        let Some(id) = self.resolve(Ident { name, span }, None, &operands, span) else { return Expr::error(span) };
        let call = self.direct_call(id, operands, span);
        self.finish_call(call, span)
    }

    pub(super) fn has_operator(&mut self, name: &str, operands: &[Expr]) -> bool {
        self.names.get(name).is_some_and(|name| self.can_call(name, operands))
    }

    pub(super) fn launch(
        &mut self,
        counts: &[syntax::Expr],
        callee: &syntax::Expr,
        args: &[syntax::Expr],
        span: Span,
    ) -> Expr {
        let counts =
            counts.iter().map(|count| self.value_as(count, Ty::uniform(Scalar::I32), Purpose::Count)).collect();
        let Some(call) = self.checked_call(callee, args, span) else { return Expr::error(span) };
        if self.types()[call.signature].convention != Convention::Task {
            return self.fail(callee.span, "only a function that is declared `task` can be launched");
        }
        if let Callee::Indirect(pointer) = &call.callee
            && pointer.ty.is_varying()
        {
            let error = Diagnostic::error(callee.span, "`launch` needs a uniform pointer to a task");
            return self.fail_with(self.explain_varying(error, pointer));
        }
        self.function.body.launches = true;
        Expr::new(ExprKind::Launch(Box::new(call), counts), Ty::VOID, span)
    }

    /// Checks a call of `__assert` or `assume`, unless the program has its own of that name.
    fn assertion_or_hint(&mut self, callee: &syntax::Expr, args: &[syntax::Expr], span: Span) -> Option<Expr> {
        let Syntax::Name(name) = callee.kind else { return None };
        let check = match &self.names[name] {
            "__assert" => Self::assertion,
            "assume" => Self::assumption,
            _ => return None,
        };
        if self.scopes.find(Namespace::Value, name).is_some() || self.names_functions(name) {
            return None;
        }
        Some(check(self, args, span))
    }

    /// `__assert("text", condition)`, which is what the macro `assert` gives.
    fn assertion(&mut self, args: &[syntax::Expr], span: Span) -> Expr {
        let [syntax::Expr { kind: Syntax::Str(text), .. }, condition] = args else {
            return self.fail(span, "`assert` takes one condition");
        };
        let condition = self.condition(condition);
        if !self.options.assertions {
            return Expr::new(ExprKind::Nothing, Ty::VOID, span);
        }
        let prefix = self.message_prefix(span);
        let message = format!("{prefix}Assertion failed: {}", String::from_utf8_lossy(text));
        Expr::new(ExprKind::Assert(Box::new(condition), message), Ty::VOID, span)
    }

    /// How a message that the program prints begins: with the file, the line and the column.
    pub(super) fn message_prefix(&self, span: Span) -> String {
        match self.sources.locate(span.start) {
            Some(at) => format!("{}:{}:{}: ", at.file, at.line, at.column),
            None => String::new(),
        }
    }

    /// `assume(condition)`. It must give no code, so a condition that may have effects is dropped.
    fn assumption(&mut self, args: &[syntax::Expr], span: Span) -> Expr {
        let [condition] = args else { return self.fail(span, "`assume` takes one condition") };
        let condition = self.value_as(condition, Ty::uniform(Scalar::Bool), Purpose::Condition);
        let kind = if condition.has_no_effects() { ExprKind::Assume(Box::new(condition)) } else { ExprKind::Nothing };
        Expr::new(kind, Ty::VOID, span)
    }
}
