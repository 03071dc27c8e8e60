//! Expressions of a given type. `uniform` asks for a uniform one, and `depth` limits how deep it nests.

use super::Generator;
use crate::number::{Operator, Ty};
use crate::program::{Expr, Kind};

impl Generator<'_> {
    pub(super) fn expr(&mut self, ty: Ty, uniform: bool, depth: u32) -> Expr {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty, uniform, 0) };
        let uniform = uniform || self.chance(5);
        if let Some(call) = self.library_call(ty, uniform, depth) {
            return call.cast(ty);
        }
        let other = if self.chance(15) { self.pick(&Ty::ALL) } else { self.ty() };
        let kind = match self.random.u8(..14) {
            0 | 1 => return self.leaf(ty, uniform, depth),
            2 => Kind::Cast(Box::new(self.expr(other, uniform, depth))),
            3 => Kind::Invert(Box::new(self.expr(ty, uniform, depth))),
            4 => Kind::Select(Box::new([Ty::Bool, ty, ty].map(|ty| self.expr(ty, uniform, depth)))),
            5 => return self.call(uniform, depth).unwrap_or_else(|| self.leaf(ty, uniform, depth)).cast(ty),
            6..=10 if ty == Ty::Bool => {
                let comparison = self.pick(&["<", "<=", ">", ">=", "==", "!="]);
                Kind::Compare(comparison, Box::new([other; 2].map(|ty| self.expr(ty, uniform, depth))))
            }
            _ => return self.operation(ty, uniform, depth),
        };
        Expr::new(ty, kind)
    }

    /// A read or a constant. Only the index of a read has any depth.
    pub(super) fn leaf(&mut self, ty: Ty, uniform: bool, depth: u32) -> Expr {
        if self.chance(80)
            && let Some(place) = self.readable_place(ty, uniform, depth)
        {
            return self.program.read(place).cast(ty);
        }
        Expr::new(ty, Kind::Constant(ty.random_value(self.random)))
    }

    /// Now and then, a call of one of the kinds that are among the program's features.
    fn library_call(&mut self, preferred: Ty, uniform: bool, depth: u32) -> Option<Expr> {
        let may_cross_lanes = self.features.cross_lane || self.context.lone_lane.is_some();
        if may_cross_lanes && !self.in_uniform_function && self.chance(15) {
            return self.cross_lane(uniform, depth);
        }
        if self.features.literals && self.chance(12) {
            return self.call_with_literals(preferred, uniform);
        }
        None
    }

    fn operation(&mut self, ty: Ty, uniform: bool, depth: u32) -> Expr {
        use Operator::*;
        let operator = self.pick(match ty {
            Ty::Bool => &[And, Or, Xor][..],
            _ if ty.is_float() => &[Add, Add, Sub, Mul, Mul, Div],
            _ => &[Add, Add, Add, Sub, Sub, Mul, Mul, Div, Rem, And, Or, Xor, Shl, Shr, Min, Max],
        });
        let left = self.expr(ty, uniform, depth);
        let narrower = self.ty();
        let longest_shift = i128::from(ty.bits()) - 1;
        let right = match operator {
            Shl | Shr if self.chance(50) => Expr::integer(ty, self.random.i128(0..=longest_shift)),
            Shl | Shr => Expr::binary(And, self.expr(ty, uniform, depth), Expr::integer(ty, longest_shift)),
            Div | Rem if ty.is_integer() => return self.division(operator, left, uniform),
            Add | Mul | Xor if narrower < ty && narrower.is_integer() && self.chance(30) => {
                Expr::new(ty, Kind::Promoted(Box::new(self.expr(narrower, uniform, depth))))
            }
            _ => self.expr(ty, uniform, depth),
        };
        Expr::binary(operator, left, right)
    }

    /// By a constant, or only in the lanes where the divisor is safe.
    fn division(&mut self, operator: Operator, dividend: Expr, uniform: bool) -> Expr {
        let ty = dividend.ty;
        let constant = ty.integer(ty.random_value(self.random));
        if constant != 0 && constant != -1 && self.chance(60) {
            return Expr::binary(operator, dividend, Expr::integer(ty, constant));
        }
        let divisor = self.leaf(ty, uniform, 0);
        let differs_from =
            |bad| Expr::new(Ty::Bool, Kind::Compare("!=", Box::new([divisor.clone(), Expr::integer(ty, bad)])));
        let is_safe = Expr::binary(Operator::And, differs_from(0), differs_from(-1));
        let quotient = Expr::binary(operator, dividend, divisor);
        Expr::new(ty, Kind::Select(Box::new([is_safe, quotient, Expr::integer(ty, constant)])))
    }
}
