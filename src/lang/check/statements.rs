//! Statements. Blocks are flattened, since their scopes have done their work.

use super::Checker;
use super::conversions::Purpose;
use super::scopes::suggest;
use crate::kernel::{Exit, Scalar};
use crate::lang::constant;
use crate::lang::syntax::{self, Ident, StmtKind as Syntax};
use crate::lang::typed::{Cases, LabelId, Loop, Stmt, StmtKind, WidthUse};
use crate::lang::types::{Shape, Ty};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use rustc_hash::FxHashMap;

/// Each costs a search for a near name.
const MISSING_LABELS_SHOWN: usize = 10;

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

pub(super) struct SwitchState {
    scalar: Scalar,
    cases: Cases,
    /// Where each value, and the default, was given its case.
    seen: FxHashMap<Option<u64>, Span>,
}

#[derive(Clone, Copy)]
pub(super) struct LabelUse {
    id: LabelId,
    first: Span,
    definition: Option<Span>,
}

impl Checker<'_> {
    pub(super) fn statement(&mut self, statement: &syntax::Stmt, out: &mut Vec<Stmt>) {
        let span = statement.span;
        if !self.admit_node(span) {
            return;
        }
        let kind = match &statement.kind {
            Syntax::Expr(expr) => StmtKind::Expr(self.value(expr)),
            Syntax::Declaration(declaration) => return self.declaration(declaration, out),
            Syntax::Block(statements) => return self.scoped(|checker| checker.statements(statements, out)),
            Syntax::Marked(statements) => return self.statements(statements, out),
            Syntax::If { condition, then, otherwise } => {
                return self.conditional(condition, then, otherwise.as_deref(), span, out);
            }
            Syntax::Loop(looping) => self.scoped(|checker| checker.iteration(looping, out)),
            Syntax::Case(value) => return self.case(value.as_ref(), span, out),
            Syntax::Unmasked(statements) => {
                self.note_width(WidthUse::Observed);
                StmtKind::Unmasked(self.inside(Enclosing::Unmasked, statements).0)
            }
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
        out.push(Stmt { kind, span });
    }

    fn statements(&mut self, statements: &[syntax::Stmt], out: &mut Vec<Stmt>) {
        statements.iter().for_each(|statement| self.statement(statement, out));
    }

    /// Checks a statement in a scope of its own.
    fn body(&mut self, statement: &syntax::Stmt) -> Vec<Stmt> {
        let mut out = Vec::new();
        self.scoped(|checker| checker.statement(statement, &mut out));
        out
    }

    /// Checks the body of a construct, and gives the construct back.
    fn inside(&mut self, construct: Enclosing, statements: &[syntax::Stmt]) -> (Vec<Stmt>, Option<Enclosing>) {
        let diverges = u32::from(!matches!(construct, Enclosing::Loop));
        // As in ispc, what an `unmasked` block declares can be used after it.
        let is_unmasked = matches!(construct, Enclosing::Unmasked);
        self.function.enclosing.push(construct);
        self.function.divergence += diverges;
        let mut out = Vec::new();
        let check = |checker: &mut Self| checker.statements(statements, &mut out);
        if is_unmasked {
            self.half_scoped(check)
        } else {
            self.scoped(check)
        }
        self.function.divergence -= diverges;
        (out, self.function.enclosing.pop())
    }

    pub(super) fn body_of(&mut self, construct: Enclosing, body: &syntax::Stmt) -> Vec<Stmt> {
        self.inside(construct, std::slice::from_ref(body)).0
    }

    /// An arm that a constant rules out is dropped, unless a label leads into it. The library's is not even checked.
    fn conditional(
        &mut self,
        condition: &syntax::Expr,
        then: &syntax::Stmt,
        otherwise: Option<&syntax::Stmt>,
        span: Span,
        out: &mut Vec<Stmt>,
    ) {
        let condition = self.condition(condition);
        let (known, marks) = (condition.constant_bits().map(|bits| bits != 0), self.function.marks);
        let mut arm = |statement: Option<&syntax::Stmt>, taken_when: bool| match statement {
            Some(_) if self.scopes.in_library() && known == Some(!taken_when) => Vec::new(),
            Some(statement) if condition.ty.is_varying() => {
                self.body_of(Enclosing::VaryingIf(condition.span), statement)
            }
            Some(statement) => self.body(statement),
            None => Vec::new(),
        };
        let (then, otherwise) = (arm(Some(then), true), arm(otherwise, false));
        match known.filter(|_| marks == self.function.marks) {
            Some(holds) => out.extend(if holds { then } else { otherwise }),
            None => out.push(Stmt { kind: StmtKind::If { condition, then, otherwise }, span }),
        }
    }

    fn iteration(&mut self, looping: &syntax::Loop, out: &mut Vec<Stmt>) -> StmtKind {
        let diverges = u32::from(self.may_diverge());
        self.function.divergence += diverges;
        looping.init.iter().for_each(|init| self.statement(init, out));
        let condition = looping.condition.as_ref().map(|condition| self.condition(condition));
        let step = looping.step.as_ref().map(|step| self.value(step));
        let body = self.body_of(Enclosing::Loop, &looping.body);
        self.function.divergence -= diverges;
        StmtKind::Loop(Box::new(Loop { condition, step, body, tests_last: looping.tests_last, unroll: looping.unroll }))
    }

    fn switch(&mut self, selector: &syntax::Expr, body: &syntax::Stmt) -> StmtKind {
        let selector = self.value(selector);
        let scalar = if selector.ty.representation().bytes() == 8 { Scalar::I64 } else { Scalar::I32 };
        let selector = self.convert_scalar(selector, scalar, Purpose::Condition);
        let state = SwitchState { scalar, cases: Cases::default(), seen: FxHashMap::default() };
        let (body, Some(Enclosing::Switch(state))) = self.inside(Enclosing::Switch(state), std::slice::from_ref(body))
        else {
            unreachable!("the innermost construct is this switch")
        };
        StmtKind::Switch { selector, cases: state.cases, body }
    }

    /// Cases with nothing between them become one.
    fn case(&mut self, value: Option<&syntax::Expr>, span: Span, out: &mut Vec<Stmt>) {
        self.function.marks += 1;
        let value = match value.map(|value| self.integer_constant(value, "the value of a `case`")) {
            Some(None) => return,
            value => value.flatten(),
        };
        if matches!(self.function.enclosing.last(), Some(Enclosing::Loop)) {
            // This is a jump into the loop, just as a label is.
            self.function.body.labels.push(false);
        }
        let innermost = self.function.enclosing.iter_mut().rfind(|construct| !matches!(construct, Enclosing::Loop));
        let Some(Enclosing::Switch(SwitchState { scalar, cases, seen })) = innermost else {
            return self
                .error(span, "`case` and `default` must stand in a `switch`, and under no varying control inside it");
        };
        if !matches!(out.last(), Some(Stmt { kind: StmtKind::Case, .. })) {
            cases.values.push(Vec::new());
            out.push(Stmt { kind: StmtKind::Case, span });
        }
        let (bits, position) =
            (value.map(|value| constant::convert(Scalar::I64, *scalar, value as u64)), cases.values.len() - 1);
        match bits {
            Some(bits) => cases.values[position].push(bits),
            None => cases.default = Some(position),
        }
        if let Some(earlier) = seen.insert(bits, span) {
            self.report(
                Diagnostic::error(span, "this `switch` already has this case").label(earlier, "the first one is here"),
            );
        }
    }

    fn label(&mut self, name: Ident) -> &mut LabelUse {
        let labels = &mut self.function.body.labels;
        self.function.labels.entry(name.name).or_insert_with(|| LabelUse {
            id: labels.push(false),
            first: name.span,
            definition: None,
        })
    }

    fn define_label(&mut self, name: Ident) -> StmtKind {
        self.function.marks += 1;
        let label = self.label(name);
        let (id, earlier) = (label.id, label.definition.replace(name.span));
        earlier.into_iter().for_each(|earlier| self.report_redefinition(name, earlier));
        StmtKind::Label(id)
    }

    /// The builder refuses the rest of the jumps that would strand some lanes.
    fn goto(&mut self, name: Ident, span: Span) -> StmtKind {
        let varying = |construct: &Enclosing| match *construct {
            Enclosing::VaryingIf(span) | Enclosing::Foreach(span) => Some(span),
            _ => None,
        };
        if let Some(control) = self.function.enclosing.iter().rev().find_map(varying) {
            let error =
                Diagnostic::error(span, "`goto` is only legal under uniform control flow, where all lanes go together");
            self.report(error.label(control, "lanes may part here"));
        }
        let id = self.label(name).id;
        self.function.body.labels[id] = true;
        StmtKind::Goto(id)
    }

    pub(super) fn check_labels(&mut self) {
        let mut labels: Vec<_> = self.function.labels.drain().collect();
        labels.sort_by_key(|(_, label)| label.first);
        for (name, label) in labels.iter().filter(|(_, label)| label.definition.is_none()).take(MISSING_LABELS_SHOWN) {
            let word = &self.names[*name];
            let error = Diagnostic::error(label.first, format!("this function has no label `{word}`"));
            let defined =
                labels.iter().filter(|(_, other)| other.definition.is_some()).map(|(name, _)| &self.names[*name]);
            self.report(suggest(error, word, defined));
        }
    }

    /// Reports an error unless there is something for an exit to leave, and no `foreach` on the way.
    fn check_exit(&mut self, exit: Exit, keyword: &str, span: Span) {
        for construct in self.function.enclosing.iter().rev() {
            let foreach = match (construct, exit) {
                (Enclosing::Loop, Exit::Break | Exit::Continue) | (Enclosing::Switch(_), Exit::Break) => return,
                (Enclosing::Foreach(_) | Enclosing::Serial(_), Exit::Continue) => return,
                (Enclosing::Foreach(_), _) => "foreach",
                (Enclosing::Serial(keyword), _) => keyword,
                _ => continue,
            };
            let error = Diagnostic::error(span, format!("`{keyword}` cannot leave a `{foreach}` loop"));
            return self.report(error.help("`continue` skips the rest of the body for the lanes that reach it"));
        }
        if exit != Exit::Return {
            let or_switch = if exit == Exit::Break { " or a `switch`" } else { "" };
            self.error(span, format!("`{keyword}` must stand inside a loop{or_switch}"));
        }
    }

    fn leave(&mut self, exit: Exit, span: Span) -> StmtKind {
        self.check_exit(exit, if exit == Exit::Break { "break" } else { "continue" }, span);
        StmtKind::Leave(exit)
    }

    fn return_statement(&mut self, value: Option<&syntax::Expr>, span: Span) -> StmtKind {
        self.check_exit(Exit::Return, "return", span);
        self.function.body.returns += 1;
        let result = self.function.id.map_or(Ty::ERROR, |id| self.types()[self.program.functions[id].signature].result);
        self.note_return(result);
        let value = match value.map(|value| self.expr(value)) {
            None if result.is_void() => None,
            None => Some(self.fail(span, format!("this function must return `{}`", self.spell(result)))),
            Some(value) if result.is_void() && !value.ty.is_void() && !value.ty.is_error() => Some(
                self.fail(value.span, format!("this function returns `void`, but this is `{}`", self.spell(value.ty))),
            ),
            Some(value) => Some(self.convert(value, result, Purpose::Result)),
        };
        StmtKind::Return(value)
    }

    fn print(&mut self, format: &[u8], args: &[syntax::Expr], span: Span) -> StmtKind {
        self.note_width(WidthUse::Observed);
        let places = format.iter().filter(|&&byte| byte == b'%').count();
        if places != args.len() {
            let message = format!("the format has {places} `%`, but `print` is given {} values", args.len());
            self.report(Diagnostic::error(span, message).note("each `%` stands for one value, whatever its type"));
        }
        let printable = |arg| match self.value(arg) {
            value if matches!(value.ty.shape, Shape::Scalar(_) | Shape::Enum(_) | Shape::Pointer(_) | Shape::Error) => {
                value
            }
            value => self.fail(
                value.span,
                format!("`print` takes numbers, `bool`s and pointers, not `{}`", self.spell(value.ty)),
            ),
        };
        StmtKind::Print { format: format.to_vec(), args: args.iter().map(printable).collect() }
    }
}
