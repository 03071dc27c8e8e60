//! `switch`, and its cases.

use super::Checker;
use super::conversions::Purpose;
use super::statements::Enclosing;
use crate::kernel::Scalar;
use crate::lang::typed::{Cases, Stmt, StmtKind};
use crate::lang::{constant, syntax};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use rustc_hash::FxHashMap;

/// A `switch` whose body is being checked.
pub(super) struct SwitchState {
    /// The type of the selector, to which each case's value is converted.
    scalar: Scalar,
    cases: Cases,
    /// Where each value was given its case. `None` stands for `default`.
    seen: FxHashMap<Option<u64>, Span>,
}

impl Checker<'_> {
    pub(super) fn switch(&mut self, selector: &syntax::Expr, body: &syntax::Stmt) -> StmtKind {
        let selector = self.value(selector);
        let scalar = if selector.ty.representation().bytes() == 8 { Scalar::I64 } else { Scalar::I32 };
        let selector = self.convert_scalar(selector, scalar, Purpose::Condition);
        let state = SwitchState { scalar, cases: Cases::default(), seen: FxHashMap::default() };
        let (body, construct) = self.inside(Enclosing::Switch(state), std::slice::from_ref(body));
        let Enclosing::Switch(state) = construct else { unreachable!("the innermost construct is this switch") };
        StmtKind::Switch { selector, cases: state.cases, body }
    }

    /// Checks `case value:`, or `default:` if there is no value. Cases with nothing between them become one.
    pub(super) fn case(&mut self, written: Option<&syntax::Expr>, span: Span, out: &mut Vec<Stmt>) {
        self.function.jump_targets += 1;
        let value = written.and_then(|written| self.integer_constant(written, "the value of a `case`"));
        if written.is_some() && value.is_none() {
            return;
        }
        if matches!(self.function.enclosing.last(), Some(Enclosing::Loop)) {
            // This is a jump into the loop, so the function counts as one that has labels.
            self.function.body.labels.push(false);
        }
        let innermost = self.function.enclosing.iter_mut().rfind(|construct| !matches!(construct, Enclosing::Loop));
        let Some(Enclosing::Switch(SwitchState { scalar, cases, seen })) = innermost else {
            let message = "`case` and `default` must stand in a `switch`, and under no varying control inside it";
            return self.error(span, message);
        };
        let follows_case = matches!(out.last(), Some(Stmt { kind: StmtKind::Case, .. }));
        if !follows_case {
            cases.values.push(Vec::new());
            out.push(Stmt { kind: StmtKind::Case, span, scope: self.function.scope });
        }
        let position = cases.values.len() - 1;
        let bits = value.map(|value| constant::convert(Scalar::I64, *scalar, value as u64));
        match bits {
            Some(bits) => cases.values[position].push(bits),
            None => cases.default = Some(position),
        }
        if let Some(earlier) = seen.insert(bits, span) {
            let error = Diagnostic::error(span, "this `switch` already has this case");
            self.report(error.label(earlier, "the first one is here"));
        }
    }
}
