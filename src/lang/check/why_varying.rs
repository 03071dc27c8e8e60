//! Where a value became varying, so that an error can point there.

use super::Checker;
use crate::lang::typed::{Callee, Expr, ExprKind, Place, PlaceKind};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// Whether an operand is varying for a reason other than a conversion from a uniform value.
fn is_written_varying(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Convert(from) => from.ty.is_varying(),
        _ => expr.ty.is_varying() && expr.constant_bits().is_none(),
    }
}

impl Checker<'_> {
    /// Adds to an error the place where a value became varying.
    pub(super) fn explain_varying(&self, error: Diagnostic, expr: &Expr) -> Diagnostic {
        let (span, reason) = self.varying_origin(expr);
        error.label(span, reason)
    }

    fn varying_origin(&self, expr: &Expr) -> (Span, String) {
        let operands: &[Expr] = match &expr.kind {
            ExprKind::Read(place) | ExprKind::AddressOf(place) => return self.varying_place_origin(place, expr.span),
            ExprKind::Convert(operand) | ExprKind::Unary(_, operand) | ExprKind::Swizzle(operand, _) => {
                std::slice::from_ref(operand)
            }
            ExprKind::Binary(_, pair)
            | ExprKind::Compare(_, pair)
            | ExprKind::Logical(_, pair)
            | ExprKind::Distance(pair) => &pair[..],
            ExprKind::Select(operands) => &operands[..],
            ExprKind::Call(call) => match call.callee {
                Callee::Direct(id) if self.is_library(id) => &call.args,
                Callee::Direct(id) => {
                    let function = &self.program.functions[id];
                    return (function.span, format!("`{}` returns a varying value", &self.names[function.name]));
                }
                Callee::Indirect(_) => &[],
            },
            _ => &[],
        };
        match operands.iter().find(|operand| is_written_varying(operand)) {
            Some(operand) => self.varying_origin(operand),
            None => (expr.span, "this has a value for each program instance".into()),
        }
    }

    pub(super) fn varying_place_origin(&self, place: &Place, span: Span) -> (Span, String) {
        let declared = |name, span| {
            (span, format!("`{}` is varying, as variables are unless declared `uniform`", &self.names[name]))
        };
        match &place.kind {
            PlaceKind::Element(_, inner) | PlaceKind::Deref(inner) | PlaceKind::Temporary(inner)
                if inner.ty.is_varying() =>
            {
                self.varying_origin(inner)
            }
            PlaceKind::Element(outer, _) | PlaceKind::Member(outer, _) if outer.scattered || outer.ty.is_varying() => {
                self.varying_place_origin(outer, span)
            }
            PlaceKind::Global(id) => declared(self.program.globals[*id].name, self.program.globals[*id].span),
            PlaceKind::Local(id) => match &self.function.body.locals[*id] {
                local
                    if let Some(name) = local.name
                        && !local.ty.constant =>
                {
                    declared(name, local.span)
                }
                local => (local.span, "this has a value for each program instance".into()),
            },
            _ => (span, "this is stored as a varying value".into()),
        }
    }
}
