//! `goto` and its labels, `break`, `continue` and `return`.

use super::Checker;
use super::conversions::Purpose;
use super::statements::Enclosing;
use super::suggestions::suggest;
use crate::kernel::Exit;
use crate::lang::syntax::{self, Ident};
use crate::lang::typed::{LabelId, StmtKind};
use crate::lang::types::Ty;
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// How many missing labels are reported. Each costs a search for a similar name.
const MISSING_LABELS_SHOWN: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct LabelUse {
    id: LabelId,
    /// Where it is first named, by a `goto` or by its definition.
    first: Span,
    definition: Option<Span>,
}

impl Checker<'_> {
    fn label(&mut self, name: Ident) -> &mut LabelUse {
        let labels = &mut self.function.body.labels;
        self.function.labels.entry(name.name).or_insert_with(|| LabelUse {
            id: labels.push(false),
            first: name.span,
            definition: None,
        })
    }

    pub(super) fn define_label(&mut self, name: Ident) -> StmtKind {
        self.function.jump_targets += 1;
        let label = self.label(name);
        let (id, earlier) = (label.id, label.definition.replace(name.span));
        if let Some(earlier) = earlier {
            self.report_redefinition(name, earlier);
        }
        StmtKind::Label(id)
    }

    /// Whether lanes can part in a loop is known only once it is built, so the builder refuses a `goto` out of those.
    pub(super) fn goto(&mut self, name: Ident, span: Span) -> StmtKind {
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

    pub(super) fn leave(&mut self, exit: Exit, span: Span) -> StmtKind {
        self.check_exit(exit, if exit == Exit::Break { "break" } else { "continue" }, span);
        StmtKind::Leave(exit)
    }

    pub(super) fn return_statement(&mut self, value: Option<&syntax::Expr>, span: Span) -> StmtKind {
        self.check_exit(Exit::Return, "return", span);
        self.function.body.returns += 1;
        let result = self.function.id.map_or(Ty::ERROR, |id| self.types()[self.program.functions[id].signature].result);
        let Some(value) = value else {
            if result.is_void() {
                return StmtKind::Return(None);
            }
            let message = format!("this function must return `{}`", self.spell(result));
            return StmtKind::Return(Some(self.fail(span, message)));
        };
        let value = self.expr(value);
        if result.is_void() && !value.ty.is_void() && !value.ty.is_error() {
            let message = format!("this function returns `void`, but this is `{}`", self.spell(value.ty));
            return StmtKind::Return(Some(self.fail(value.span, message)));
        }
        StmtKind::Return(Some(self.convert(value, result, Purpose::Result)))
    }
}
