//! Calls of overloaded library functions that mix a variable with literals of other types.

use super::{Dialect, Generator};
use crate::number::Ty;
use crate::program::{Expr, Kind, Literal};

impl Generator<'_> {
    /// An expression of the type of the variable that it reads.
    pub(super) fn call_with_literals(&mut self, preferred: Ty, uniform: bool) -> Option<Expr> {
        let variable = self.readable_place(preferred, uniform, 0)?;
        let ty = self.program.type_of(&variable);
        if ty == Ty::Bool {
            return None;
        }
        let function = match ty.is_integer() && self.chance(25) {
            true => "saturating_add",
            false => self.pick(&["min", "max", "clamp"]),
        };

        // The variable's type holds each of these exactly.
        let mut values = vec![0.0, 1.0, 2.0, 10.0, 100.0];
        if ty.is_float() {
            values.extend([0.5, 2.25]);
        }
        // To ispc, a negative number is an expression, and so weighs as much as a variable.
        if (ty.is_float() || ty.is_signed()) && self.dialect == Dialect::Lanelift {
            values.extend([-1.0, -7.0]);
        }
        let count = if function == "clamp" { 2 } else { 1 };
        let mut values = self.random.choose_multiple(values, count);
        values.sort_by(f64::total_cmp);

        let literals = values.iter().map(|&value| self.literal(ty, value)).collect();
        let position = if function == "clamp" { 0 } else { self.random.usize(..2) };
        Some(Expr::new(ty, Kind::WithLiterals { function, variable, position, literals }))
    }

    fn literal(&mut self, ty: Ty, value: f64) -> Literal {
        let text = match self.random.u8(..8) {
            0 => format!("{value:?}d"),
            1 => format!("{value:?}f"),
            _ if value.fract() != 0.0 => format!("{value:?}"),
            2 if value >= 0.0 => format!("{value}u"),
            3 => format!("{value}ll"),
            4 if self.dialect == Dialect::Lanelift => format!("({} - 3)", value + 3.0),
            _ => format!("{value}"),
        };
        let bits = if ty.is_float() { ty.of_float(value) } else { ty.of_integer(value as i128) };
        Literal { text, bits }
    }
}
