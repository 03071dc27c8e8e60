//! Expressions.

use super::{Lanes, Machine, Mask};
use crate::number::{Operator, Ty};
use crate::program::{Expr, Kind, Literal};
use std::cmp::Ordering;

fn hash(ty: Ty, bits: u64) -> u64 {
    let wide = match ty {
        _ if ty.is_float() && ty.float(bits).is_nan() => return 1,
        Ty::Float16 => Ty::Float.convert(ty, bits),
        _ if ty.bits() < 32 => Ty::Uint32.convert(ty, bits),
        _ => bits,
    };
    (wide ^ wide >> 32) & u64::from(u32::MAX)
}

fn invert(ty: Ty, bits: u64) -> u64 {
    match ty {
        Ty::Bool => bits ^ 1,
        _ if ty.is_float() => ty.of_float(-ty.float(bits)),
        _ => ty.of_integer(!ty.integer(bits)),
    }
}

fn holds(comparison: &str, ordering: Option<Ordering>) -> bool {
    match ordering {
        Some(Ordering::Less) => ["<", "<=", "!="].contains(&comparison),
        Some(Ordering::Equal) => ["<=", ">=", "=="].contains(&comparison),
        Some(Ordering::Greater) => [">", ">=", "!="].contains(&comparison),
        None => comparison == "!=",
    }
}

/// The lesser or the greater of two numbers, neither of which is a NaN.
pub(super) fn extreme(ty: Ty, wanted: Ordering, a: u64, b: u64) -> u64 {
    if ty.compare(a, b) == Some(wanted) { a } else { b }
}

fn with_literals(function: &str, ty: Ty, bits: u64, literals: &[Literal]) -> u64 {
    let has_no_order = ty.is_float() && (ty.float(bits) == 0.0 || ty.float(bits).is_nan());
    let value = if has_no_order { ty.of_integer(1) } else { bits };
    let literal = literals[0].bits;
    match function {
        "min" => extreme(ty, Ordering::Less, value, literal),
        "max" => extreme(ty, Ordering::Greater, value, literal),
        "clamp" => extreme(ty, Ordering::Less, extreme(ty, Ordering::Greater, value, literal), literals[1].bits),
        "saturating_add" => ty.saturate(ty.integer(value) + ty.integer(literal)),
        _ => unreachable!("the generator does not call `{function}`"),
    }
}

impl Machine<'_> {
    pub(super) fn value(&mut self, expr: &Expr, mask: Mask) -> Option<Lanes> {
        if mask == 0 {
            return Some(self.splat(0));
        }
        let ty = expr.ty;
        match &expr.kind {
            Kind::Constant(bits) => Some(self.splat(*bits)),
            Kind::Read(place) => self.load(place, mask),
            Kind::Cast(from) | Kind::Promoted(from) => {
                let values = self.value(from, mask)?;
                self.each_lane(mask, |lane| Some(ty.convert(from.ty, values[lane])))
            }
            Kind::Hash(place) => {
                let values = self.load(place, mask)?;
                self.each_lane(mask, |lane| Some(hash(self.program.type_of(place), values[lane])))
            }
            Kind::Invert(operand) => {
                let values = self.value(operand, mask)?;
                self.each_lane(mask, |lane| Some(invert(ty, values[lane])))
            }
            Kind::Binary(operator, operands) => self.binary(*operator, operands, mask),
            Kind::Compare(comparison, operands) => {
                let (a, b) = (self.value(&operands[0], mask)?, self.value(&operands[1], mask)?);
                self.each_lane(mask, |lane| Some(holds(comparison, operands[0].ty.compare(a[lane], b[lane])).into()))
            }
            Kind::Select(operands) => {
                let chosen = self.condition(&operands[0], mask)?;
                let (then, otherwise) = (self.value(&operands[1], chosen)?, self.value(&operands[2], mask & !chosen)?);
                self.each_lane(mask, |lane| Some(if chosen >> lane & 1 == 1 { then[lane] } else { otherwise[lane] }))
            }
            Kind::Call(function, args) => self.call(*function, args, mask)?.pop(),
            Kind::WithLiterals { function, variable, literals, .. } => {
                let values = self.load(variable, mask)?;
                self.each_lane(mask, |lane| Some(with_literals(function, ty, values[lane], literals)))
            }
            Kind::CrossLane(operation, operands) => self.cross_lane(*operation, ty, operands, mask),
        }
    }

    fn binary(&mut self, operator: Operator, [left, right]: &[Expr; 2], mask: Mask) -> Option<Lanes> {
        let a = self.value(left, mask)?;
        // The right side of `&&` and `||` runs only in the lanes that the left side leaves undecided.
        let undecided = match (left.ty, operator) {
            (Ty::Bool, Operator::And) => super::lanes_where(mask, |lane| a[lane] == 1),
            (Ty::Bool, Operator::Or) => super::lanes_where(mask, |lane| a[lane] == 0),
            _ => mask,
        };
        let b = self.value(right, undecided)?;
        self.each_lane(mask, |lane| match undecided >> lane & 1 {
            1 => left.ty.apply(operator, a[lane], b[lane]),
            _ => Some(a[lane]),
        })
    }
}
