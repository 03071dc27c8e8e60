//! Statements. A block becomes a plain run of statements, as the typed tree has no names. Only a debugger needs its scope.

use super::Checker;
use super::switch::SwitchState;
use crate::lang::syntax::{self, StmtKind as Syntax};
use crate::lang::typed::{Expr, Loop, Stmt, StmtKind};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// A construct around the statement that is being checked.
pub(super) enum Enclosing {
    Loop,
    Switch(SwitchState),
    /// A `foreach` or a `foreach_tiled`.
    Foreach(Span),
    /// A `foreach_active` or a `foreach_unique`, by its keyword.
    Serial(&'static str),
    Unmasked,
    /// An `if` with a varying condition.
    VaryingIf(Span),
}

impl Checker<'_> {
    pub(super) fn statement(&mut self, statement: &syntax::Stmt, out: &mut Vec<Stmt>) {
        let span = statement.span;
        if !self.count_node(span) {
            return;
        }
        let kind = match &statement.kind {
            Syntax::Expr(expr) => StmtKind::Expr(self.value(expr)),
            Syntax::Declaration(declaration) => return self.declaration(declaration, out),
            Syntax::Block(statements) => return self.scoped(|checker| checker.statements(statements, out)),
            Syntax::Labeled(statements) => return self.statements(statements, out),
            Syntax::If { condition, then, otherwise, is_coherent } => {
                return self.conditional(condition, then, otherwise.as_deref(), *is_coherent, span, out);
            }
            Syntax::Loop(looping) => {
                let (kind, scope) = self.scoped(|checker| (checker.iteration(looping, out), checker.function.scope));
                return out.push(Stmt { kind, span, scope });
            }
            Syntax::Case(value) => return self.case(value.as_ref(), span, out),
            Syntax::Unmasked(statements) => StmtKind::Unmasked(self.inside(Enclosing::Unmasked, statements).0),
            Syntax::Foreach { dimensions, spread, unroll, body } => {
                self.scoped(|checker| checker.foreach(dimensions, *spread, *unroll, body, span))
            }
            Syntax::ForeachActive { lane, body } => self.scoped(|checker| checker.foreach_active(*lane, body)),
            Syntax::ForeachUnique { name, values, body } => {
                self.scoped(|checker| checker.foreach_unique(*name, values, body))
            }
            Syntax::Switch { selector, body } => self.switch(selector, body),
            Syntax::Label(name) => self.define_label(*name),
            Syntax::Goto(name) => self.goto(*name, span),
            Syntax::Leave(exit) => self.leave(*exit, span),
            Syntax::Return(value) => self.return_statement(value.as_ref(), span),
            Syntax::Print { format, args } => self.print(format, args, span),
        };
        out.push(self.stmt(kind, span));
    }

    /// A statement of the current scope.
    pub(super) fn stmt(&self, kind: StmtKind, span: Span) -> Stmt {
        Stmt { kind, span, scope: self.function.scope }
    }

    pub(super) fn statements(&mut self, statements: &[syntax::Stmt], out: &mut Vec<Stmt>) {
        for statement in statements {
            self.statement(statement, out);
        }
    }

    /// Checks a statement in a scope of its own.
    fn body(&mut self, statement: &syntax::Stmt) -> Vec<Stmt> {
        let mut out = Vec::new();
        self.scoped(|checker| checker.statement(statement, &mut out));
        out
    }

    /// Checks the body of a construct, and gives the construct back with what it has learnt.
    pub(super) fn inside(&mut self, construct: Enclosing, statements: &[syntax::Stmt]) -> (Vec<Stmt>, Enclosing) {
        let is_unmasked = matches!(construct, Enclosing::Unmasked);
        self.function.enclosing.push(construct);
        let mut out = Vec::new();
        if is_unmasked {
            // As in ispc, what an `unmasked` block declares can be used after it.
            self.scoped_with_lasting_names(|checker| checker.statements(statements, &mut out));
        } else {
            self.scoped(|checker| checker.statements(statements, &mut out));
        }
        (out, self.function.enclosing.pop().expect("the construct is still open"))
    }

    pub(super) fn body_of(&mut self, construct: Enclosing, body: &syntax::Stmt) -> Vec<Stmt> {
        self.inside(construct, std::slice::from_ref(body)).0
    }

    /// An arm that a constant rules out is dropped, unless a label or a case leads into one of the arms.
    fn conditional(
        &mut self,
        condition: &syntax::Expr,
        then: &syntax::Stmt,
        otherwise: Option<&syntax::Stmt>,
        is_coherent: bool,
        span: Span,
        out: &mut Vec<Stmt>,
    ) {
        let condition = self.condition(condition);
        let earlier_targets = self.function.jump_targets;
        let then = self.arm(then, &condition, true);
        let otherwise = match otherwise {
            Some(statement) => self.arm(statement, &condition, false),
            None => Vec::new(),
        };
        let has_jump_target = self.function.jump_targets != earlier_targets;
        match condition.constant_bits() {
            Some(0) if !has_jump_target => out.extend(otherwise),
            Some(_) if !has_jump_target => out.extend(then),
            _ => out.push(self.stmt(StmtKind::If { condition, then, otherwise, is_coherent }, span)),
        }
    }

    /// Checks one arm of an `if`. In the library, an arm that a constant rules out may be wrong for the types at hand,
    /// so it is not even checked.
    fn arm(&mut self, statement: &syntax::Stmt, condition: &Expr, runs_when: bool) -> Vec<Stmt> {
        let is_ruled_out = condition.constant_bits().is_some_and(|bits| (bits != 0) != runs_when);
        if is_ruled_out && self.scopes.in_library() {
            Vec::new()
        } else if condition.ty.is_varying() {
            self.body_of(Enclosing::VaryingIf(condition.span), statement)
        } else {
            self.body(statement)
        }
    }

    /// Checks a `for`, a `while` or a `do`. The statements that initialise it go to `out`.
    fn iteration(&mut self, looping: &syntax::Loop, out: &mut Vec<Stmt>) -> StmtKind {
        let earlier_locals = self.function.body.locals.len();
        if let Some(init) = &looping.init {
            self.statement(init, out);
        }
        let own_locals = self.function.body.locals.keys().skip(earlier_locals).collect();
        let condition = looping.condition.as_ref().map(|condition| self.condition(condition));
        let step = looping.step.as_ref().map(|step| self.value(step));
        let body = self.body_of(Enclosing::Loop, &looping.body);
        let syntax::Loop { tests_last, is_coherent, unroll, .. } = *looping;
        StmtKind::Loop(Box::new(Loop { own_locals, condition, step, body, tests_last, is_coherent, unroll }))
    }

    fn print(&mut self, format: &[u8], args: &[syntax::Expr], span: Span) -> StmtKind {
        let wanted = format.iter().filter(|&&byte| byte == b'%').count();
        if wanted != args.len() {
            let message = format!("the format has {wanted} `%`, but `print` is given {} values", args.len());
            self.report(Diagnostic::error(span, message).note("each `%` stands for one value, whatever its type"));
        }
        let mut values = Vec::new();
        for arg in args {
            let mut value = self.value(arg);
            if !value.ty.is_scalar() && !value.ty.is_error() {
                let message = format!("`print` takes numbers, `bool`s and pointers, not `{}`", self.spell(value.ty));
                value = self.fail(value.span, message);
            }
            values.push(value);
        }
        StmtKind::Print { format: format.to_vec(), args: values }
    }
}
