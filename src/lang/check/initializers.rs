//! Initialisers, and the array lengths that their lists imply.

use super::Checker;
use super::conversions::Purpose;
use crate::lang::syntax;
use crate::lang::typed::{Expr, ExprKind};
use crate::lang::types::{Shape, Ty, Variability};
use crate::source::Span;

impl Checker<'_> {
    /// Gives each dimension that has no length that of its list.
    pub(super) fn sized_by(&mut self, ty: Ty, initializer: &syntax::Expr) -> Ty {
        let (Shape::Array(_, length), syntax::ExprKind::List(parts)) = (ty.shape, &initializer.kind) else { return ty };
        let declared = self.types().part(ty, 0).ty;
        let mut element = declared;
        if let Some((first, others)) = parts.split_first() {
            element = self.sized_by(declared, first);
            // If the first list has given a length to the elements, all others must give the same.
            if element != declared
                && let Some(odd) = others.iter().find(|part| self.sized_by(declared, part) != element)
            {
                let message = "these lists have different lengths, so they cannot give the array its size";
                return self.fail_type(odd.span, message);
            }
        }
        if element.is_error() {
            return element;
        }
        let listed = if parts.is_empty() { None } else { Some(parts.len() as u32) };
        self.program.types.array(element, length.or(listed))
    }

    /// The first value of something of type `ty`.
    pub(super) fn initializer(&mut self, ty: Ty, initializer: &syntax::Expr) -> Expr {
        let span = initializer.span;
        match &initializer.kind {
            syntax::ExprKind::List(_) if ty.is_error() => Expr::error(span),
            syntax::ExprKind::List(parts) => self.list(ty.with_const(false), parts, span),
            _ if ty.is_array() => self.fail(span, "an array is initialised by a list, such as `{ 1, 2, 3 }`"),
            _ => {
                let value = self.expr(initializer);
                self.convert(value, ty, Purpose::Initializer)
            }
        }
    }

    fn list(&mut self, ty: Ty, parts: &[syntax::Expr], span: Span) -> Expr {
        if let Some(width) = ty.soa_width()
            && !ty.is_aggregate()
        {
            let side_by_side = self.program.types.array(ty.with_variability(Variability::Uniform), Some(width));
            return self.list(side_by_side, parts, span);
        }
        if !ty.is_aggregate() {
            return self.scalar_list(ty, parts, span);
        }
        let most = self.types().part_count(ty);
        if let Some(extra) = parts.get(most) {
            let message =
                format!("`{}` takes at most {most} values, but this list has {}", self.spell(ty), parts.len());
            return self.fail(extra.span, message);
        }
        if parts.len() < most && ty.soa_width().is_some() {
            return self.fail(span, format!("`{}` needs all of its {most} values", self.spell(ty)));
        }
        let mut values = Vec::with_capacity(parts.len());
        for (position, part) in parts.iter().enumerate() {
            let ty = self.types().part(ty, position).ty;
            // As in C, a plain `0` may stand for an inner list of zeros.
            let is_zero = matches!(part.kind, syntax::ExprKind::Literal(_, 0));
            if is_zero && ty.is_aggregate() && ty.soa_width().is_none() {
                values.push(Expr::new(ExprKind::List(Vec::new()), ty, part.span));
            } else {
                values.push(self.initializer(ty, part));
            }
        }
        Expr::new(ExprKind::List(values), ty, span)
    }

    /// One value in braces, or one for each lane.
    fn scalar_list(&mut self, ty: Ty, parts: &[syntax::Expr], span: Span) -> Expr {
        let lanes = self.options.lanes as usize;
        match parts {
            [] if !ty.is_reference() => Expr::bits(ty, 0, span),
            [only] => self.initializer(ty, only),
            _ if ty.is_varying() && parts.len() == lanes => {
                let each = ty.with_variability(Variability::Uniform);
                let values = parts.iter().map(|part| self.initializer(each, part)).collect();
                self.folded(ExprKind::List(values), ty, span)
            }
            _ => {
                let or_each =
                    if ty.is_varying() { format!(", or one for each of the {lanes} lanes") } else { String::new() };
                self.fail(
                    span,
                    format!("`{}` takes one value{or_each}, but this list has {}", self.spell(ty), parts.len()),
                )
            }
        }
    }
}
