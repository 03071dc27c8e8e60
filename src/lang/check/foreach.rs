//! The four kinds of `foreach`.

use super::Checker;
use super::conversions::Purpose;
use super::statements::Enclosing;
use crate::kernel::{Scalar, Spread, Unroll};
use crate::lang::lex::Keyword;
use crate::lang::limits;
use crate::lang::syntax::{self, Ident, Specifiers};
use crate::lang::typed::{Bound, Dimension, StmtKind};
use crate::lang::types::{Shape, Ty, Variability};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

impl Checker<'_> {
    pub(super) fn foreach(
        &mut self,
        dimensions: &[syntax::Dimension],
        spread: Spread,
        unroll: Unroll,
        body: &syntax::Stmt,
        span: Span,
    ) -> StmtKind {
        self.forbid_nested_foreach(span);
        if dimensions.len() > limits::FOREACH_DIMENSIONS {
            let limit = limits::FOREACH_DIMENSIONS;
            self.error(span, format!("this `foreach` has more than the limit of {limit} dimensions"));
        }
        // No bound sees an index, so all are checked before the first is declared.
        let mut ranges = Vec::new();
        // As in a declaration, a type goes on to the names after it.
        let mut scalar = Scalar::I32;
        for dimension in dimensions {
            if let Some(specifiers) = &dimension.ty {
                scalar = self.index_type(specifiers);
            }
            ranges.push((scalar, self.bound(&dimension.start, scalar), self.bound(&dimension.end, scalar)));
        }
        let mut checked = Vec::new();
        for (syntax::Dimension { name, .. }, (scalar, start, end)) in dimensions.iter().zip(ranges) {
            let index = self.declare_local(Some(*name), Ty::varying(scalar).with_const(true), name.span);
            checked.push(Dimension { index, scalar, start, end });
        }
        StmtKind::Foreach { dimensions: checked, spread, unroll, body: self.body_of(Enclosing::Foreach(span), body) }
    }

    /// One `foreach` may stand inside another only with an `unmasked` block between them.
    fn forbid_nested_foreach(&mut self, span: Span) {
        let mut enclosing = self.function.enclosing.iter().rev();
        let nearest = enclosing.find(|construct| matches!(construct, Enclosing::Foreach(_) | Enclosing::Unmasked));
        if let Some(&Enclosing::Foreach(outer)) = nearest {
            let error = Diagnostic::error(span, "a `foreach` cannot stand inside another")
                .label(outer, "the outer one is here");
            self.report(error.help("give one `foreach` several dimensions, or make one of the loops a `for`"));
        }
    }

    fn index_type(&mut self, specifiers: &Specifiers) -> Scalar {
        let ty = self.specified_type(specifiers);
        self.forbid_qualifiers(specifiers, ty, "here");
        match ty.shape {
            _ if specifiers.qualifiers.has(Keyword::Uniform) => {
                self.error(specifiers.span, "the index of a `foreach` is varying, so it cannot be `uniform`");
            }
            Shape::Scalar(scalar) if scalar.is_integer() && scalar.bytes() >= 4 => return scalar,
            Shape::Error => {}
            _ => self.error(specifiers.span, "the index of a `foreach` must be an integer of 32 or 64 bits"),
        }
        Scalar::I32
    }

    /// A bound keeps its own type, so that the program can test whether the index's type holds it.
    fn bound(&mut self, expr: &syntax::Expr, index: Scalar) -> Bound {
        let value = self.value(expr);
        let scalar = if let Shape::Scalar(own) = value.ty.shape { own } else { index };
        let value = self.convert(value, Ty::uniform(scalar), Purpose::Count);
        let overflow_message = self.options.assertions.then(|| {
            let prefix = self.message_prefix(expr.span);
            let advice = if index.bytes() < 8 { "; declare the index as in `foreach (int64 i = ...)`" } else { "" };
            format!("{prefix}Assertion failed: this bound of a `foreach` does not fit `{}`{advice}", index.name())
        });
        Bound { value, overflow_message }
    }

    pub(super) fn foreach_active(&mut self, name: Ident, body: &syntax::Stmt) -> StmtKind {
        let lane = self.declare_local(Some(name), Ty::uniform(Scalar::I64).with_const(true), name.span);
        StmtKind::ForeachActive { lane, body: self.body_of(Enclosing::Serial("foreach_active"), body) }
    }

    pub(super) fn foreach_unique(&mut self, name: Ident, values: &syntax::Expr, body: &syntax::Stmt) -> StmtKind {
        let mut values = self.value(values);
        if !values.ty.is_scalar() && !values.ty.is_error() {
            let message =
                format!("`foreach_unique` runs over numbers, enums or pointers, not `{}`", self.spell(values.ty));
            values = self.fail(values.span, message);
        }
        let ty = values.ty.with_variability(Variability::Uniform);
        let values = self.convert(values, ty.with_variability(Variability::Varying), Purpose::Operand);
        let value = self.declare_local(Some(name), ty.with_const(true), name.span);
        StmtKind::ForeachUnique { value, values, body: self.body_of(Enclosing::Serial("foreach_unique"), body) }
    }
}
