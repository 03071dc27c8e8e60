//! Calls of the standard library's functions across the gang.

use super::Generator;
use crate::number::{Operator, Ty};
use crate::program::{CrossLane, Expr, Form, Kind, Lvalue};

fn call(ty: Ty, operation: CrossLane, operands: Vec<Expr>) -> Expr {
    Expr::new(ty, Kind::CrossLane(operation, operands))
}

impl Generator<'_> {
    /// An expression of any type, if the chosen kind is possible here.
    pub(super) fn cross_lane(&mut self, uniform: bool, depth: u32) -> Option<Expr> {
        use CrossLane::*;
        let wide = self.pick(&[Ty::Int32, Ty::Uint32, Ty::Int64, Ty::Uint64]);
        // Signed sums could overflow.
        let unsigned = self.pick(&[Ty::Uint32, Ty::Uint64]);
        let (ty, operation, operand) = match self.random.u8(..if uniform { 9 } else { 18 }) {
            0 => return Some(call(Ty::Uint64, LaneMask, Vec::new())),
            1 => (Ty::Bool, self.pick(&[Any, All, None]), Ty::Bool),
            2 if self.chance(20) => return Some(call(Ty::Int32, ProgramCount, Vec::new())),
            2 if self.chance(50) => (Ty::Int32, PopCount, Ty::Bool),
            2 => (Ty::Uint64, PackMask, Ty::Bool),
            3 => (unsigned, ReduceAdd, unsigned),
            4 => (wide, self.pick(&[ReduceMin, ReduceMax]), wide),
            5 if self.chance(50) => (Ty::Bool, ReduceEqual, wide),
            5 => return Some(self.float_reduction(depth)),
            6 => return self.own_lane(depth),
            7 | 8 => return self.movement(Extract, depth),
            9 => return Some(call(Ty::Int32, ProgramIndex, Vec::new())),
            10 => (unsigned, ScanAdd, unsigned),
            11 => (wide, self.pick(&[ScanAnd, ScanOr]), wide),
            12 => {
                let ty = self.ty();
                let operands = vec![self.expr(ty, false, depth), self.lane(true, depth), self.expr(ty, true, depth)];
                return Some(call(ty, Insert, operands));
            }
            _ => {
                let operation = self.pick(&[Broadcast, Rotate, Shift, Shuffle, ShuffleTwo]);
                return self.movement(operation, depth);
            }
        };
        Some(call(ty, operation, vec![self.expr(operand, false, depth)]))
    }

    /// Its operands are small whole numbers, so that neither the order of the additions nor NaNs can matter.
    fn float_reduction(&mut self, depth: u32) -> Expr {
        let ty = self.pick(&[Ty::Float, Ty::Double]);
        let operation = self.pick(&[CrossLane::ReduceAdd, CrossLane::ReduceMin, CrossLane::ReduceMax]);
        call(ty, operation, vec![self.expr(Ty::Int16, false, depth).cast(ty)])
    }

    /// Inside `foreach_active`, the value of the one lane that is on.
    fn own_lane(&mut self, depth: u32) -> Option<Expr> {
        let lane = self.program.read(Lvalue::fixed(self.context.lone_lane?, 0));
        let ty = self.ty();
        Some(call(ty, CrossLane::ExtractOwn, vec![self.expr(ty, false, depth), lane]))
    }

    /// An operation that reads other lanes, whether they are on or off.
    fn movement(&mut self, operation: CrossLane, depth: u32) -> Option<Expr> {
        if self.context.is_unordered {
            return None;
        }
        let first = self.gang_variable(None)?;
        let ty = first.ty;
        let mut operands = vec![first];
        if operation == CrossLane::ShuffleTwo {
            operands.push(self.gang_variable(Some(ty))?);
        }
        let is_shuffle = matches!(operation, CrossLane::Shuffle | CrossLane::ShuffleTwo);
        operands.push(self.lane(!is_shuffle, depth));
        Some(call(ty, operation, operands))
    }

    fn gang_variable(&mut self, ty: Option<Ty>) -> Option<Expr> {
        let variable = self.choose(|variable| {
            let has_type = ty.map_or(variable.cells[0] != Ty::Bool, |ty| variable.cells[0] == ty);
            variable.form == Form::Scalar && variable.fills_gang && !variable.uniform && has_type
        })?;
        Some(self.program.read(Lvalue::fixed(variable, 0)))
    }

    /// Chooses a lane. The compiler can often work out which, and then uses other instructions.
    fn lane(&mut self, uniform: bool, depth: u32) -> Expr {
        if self.chance(50) {
            return self.expr(Ty::Int32, uniform, depth);
        }
        let constant = Expr::integer(Ty::Int32, self.random.i128(-9..18));
        if uniform {
            return constant;
        }
        let operator = self.pick(&[Operator::Add, Operator::Xor, Operator::Mul, Operator::And]);
        Expr::binary(operator, call(Ty::Int32, CrossLane::ProgramIndex, Vec::new()), constant)
    }
}
