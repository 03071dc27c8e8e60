//! Constant expressions. Each node is folded as it is made, so only its own operands matter.
//!
//! A constant of a short vector's type has that value in every element.

use super::Checker;
use crate::kernel::{BinaryOp, Scalar};
use crate::lang::constant;
use crate::lang::syntax::{self, Logical};
use crate::lang::typed::{Constant, Expr, ExprKind, Place, PlaceKind};
use crate::lang::types::Ty;
use crate::source::Span;

impl Expr {
    pub(super) fn constant(&self) -> Option<&Constant> {
        if let ExprKind::Constant(constant) = &self.kind { Some(constant) } else { None }
    }

    /// The bits of a constant that is the same in every lane.
    pub(super) fn constant_bits(&self) -> Option<u64> {
        if let &Constant::Bits(bits) = self.constant()? { Some(bits) } else { None }
    }

    fn constant_integer(&self) -> Option<i128> {
        let scalar = self.ty.arithmetic().filter(|scalar| !scalar.is_float() && !self.ty.is_aggregate())?;
        Some(constant::integer_value(scalar, self.constant_bits()?))
    }
}

/// Applies `compute` to each lane of some constant numbers.
fn lanewise<const N: usize>(operands: [&Expr; N], compute: impl Fn([u64; N]) -> Option<u64>) -> Option<Constant> {
    let mut lanes = None;
    for operand in operands {
        match operand.constant()? {
            Constant::Bits(_) => {}
            Constant::Lanes(each) => lanes = Some(each.len()),
            Constant::Global(..) | Constant::Function(_) => return None,
        }
    }
    let lane = |lane: usize| {
        compute(operands.map(|operand| match operand.constant() {
            Some(Constant::Lanes(each)) => each[lane],
            _ => operand.constant_bits().unwrap_or(0),
        }))
    };
    match lanes {
        Some(count) => (0..count).map(lane).collect::<Option<_>>().map(Constant::Lanes),
        None => lane(0).map(Constant::Bits),
    }
}

/// A constant address, moved by some bytes.
fn displaced(address: &Constant, bytes: i128) -> Option<Constant> {
    match *address {
        Constant::Bits(bits) => Some(Constant::Bits(bits.wrapping_add(bytes as u64))),
        Constant::Global(global, offset) => Some(Constant::Global(global, offset.wrapping_add(bytes as i64))),
        _ => None,
    }
}

impl Checker<'_> {
    /// An expression, or the constant that it comes to.
    pub(super) fn folded(&mut self, kind: ExprKind, ty: Ty, span: Span) -> Expr {
        let Some(constant) = self.fold(&kind, ty) else { return Expr::new(kind, ty, span) };
        Expr::new(ExprKind::Constant(constant), ty, span)
    }

    fn leads_to_soa(&self, ty: Ty) -> bool {
        self.types().target(ty).is_some_and(|target| target.soa_width().is_some())
    }

    /// Gives `None`, and reports nothing, if the expression is not constant.
    fn fold(&self, kind: &ExprKind, ty: Ty) -> Option<Constant> {
        let scalar = ty.representation();
        match kind {
            ExprKind::Convert(from) if from.constant_bits() == Some(0) && !ty.is_void() => Some(Constant::Bits(0)),
            _ if ty.is_void() || self.leads_to_soa(ty) => None,
            ExprKind::Convert(from) if from.ty.is_pointer() && ty.is_pointer() => from.constant().cloned(),
            ExprKind::Convert(from) => {
                lanewise([from], |[bits]| Some(constant::convert(from.ty.representation(), scalar, bits)))
            }
            ExprKind::Unary(op, operand) => lanewise([operand], |[bits]| Some(constant::unary(*op, scalar, bits))),
            ExprKind::Binary(op, operands) if ty.is_pointer() => self.fold_pointer_step(*op, operands),
            ExprKind::Binary(op, operands) => {
                lanewise(operands.each_ref(), |[a, b]| constant::binary(*op, scalar, a, b))
            }
            ExprKind::Compare(comparison, operands) => {
                let [a, b] = &**operands;
                let compared = a.ty.representation();
                lanewise([a, b], |[a, b]| Some(constant::compare(*comparison, compared, a, b).into()))
            }
            ExprKind::Logical(op, operands) => {
                let [left, right] = &**operands;
                match (op, left.constant_bits()) {
                    // The left side decides, so the right need not be constant.
                    (Logical::And, Some(bits @ 0)) | (Logical::Or, Some(bits @ 1..)) => Some(Constant::Bits(bits)),
                    _ => lanewise([left, right], |[a, b]| constant::binary(op.bitwise(), Scalar::Bool, a, b)),
                }
            }
            ExprKind::Select(operands) => {
                let [condition, then, otherwise] = &**operands;
                match condition.constant_bits() {
                    Some(0) => otherwise.constant().cloned(),
                    Some(_) => then.constant().cloned(),
                    None => {
                        lanewise([condition, then, otherwise], |[holds, a, b]| Some(if holds != 0 { a } else { b }))
                    }
                }
            }
            ExprKind::List(lanes) => lanes.iter().map(Expr::constant_bits).collect::<Option<_>>().map(Constant::Lanes),
            ExprKind::AddressOf(place) => self.constant_address(place),
            _ => None,
        }
    }

    fn fold_pointer_step(&self, op: BinaryOp, [pointer, count]: &[Expr; 2]) -> Option<Constant> {
        let (address, count) = (pointer.constant()?, count.constant_integer()?);
        let bytes = count * i128::from(self.types().size(self.types().target(pointer.ty)?));
        displaced(address, if op == BinaryOp::Sub { -bytes } else { bytes })
    }

    fn constant_address(&self, place: &Place) -> Option<Constant> {
        match &place.kind {
            PlaceKind::Global(global) => Some(Constant::Global(*global, 0)),
            PlaceKind::Deref(pointer) => pointer.constant().cloned(),
            PlaceKind::Member(outer, position) => {
                displaced(&self.constant_address(outer)?, self.types().part(outer.ty, *position).offset.into())
            }
            PlaceKind::Element(outer, index) => displaced(
                &self.constant_address(outer)?,
                index.constant_integer()? * i128::from(self.types().size(place.ty)),
            ),
            PlaceKind::Local(_) | PlaceKind::Temporary(_) => None,
        }
    }

    /// The value of an integer that must be known when the program is compiled.
    pub(super) fn integer_constant(&mut self, expr: &syntax::Expr, what: &str) -> Option<i128> {
        let value = self.value(expr);
        let integer = value.constant_integer();
        if integer.is_none() && !value.ty.is_error() {
            self.error(expr.span, format!("{what} must be an integer that is known at compile time"));
        }
        integer
    }
}
