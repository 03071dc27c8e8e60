//! Rules for floats. Each gives the same bits, except for a NaN's.

use super::Folder;
use crate::ir::semantics::{from_f64, to_f64};
use crate::ir::types::F32;
use crate::ir::{CondCode, Op, Type, Value};

impl Folder<'_, '_> {
    pub(super) fn float(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let a = args[0];
        let (inner, operands) = self.func.view(a);
        // Arithmetic that leaves every other number as it is still flushes a denormal.
        let keeps_denormals = !self.cx.sets_float_mode;
        let Some(&b) = args.get(1) else {
            return match (op, inner) {
                (Op::FNeg, Op::FNeg) => Some(operands[0]),
                (Op::FAbs, Op::FNeg | Op::FAbs) => Some(self.unary(Op::FAbs, operands[0])),
                (Op::FloatNarrow, Op::FloatWiden) if self.is_wide() && keeps_denormals => Some(operands[0]),
                (Op::ToS, Op::Trunc) => Some(self.build(op, ty, &operands)),
                _ => None,
            };
        };
        let number = self.constant(b).map(|bits| to_f64(self.ty(b), bits));
        let negated = self.func.matches(b, Op::FNeg).map(|[inner]| inner);
        match (op, number) {
            (Op::FAdd, Some(zero @ 0.0)) if zero.is_sign_negative() && keeps_denormals => Some(a),
            (Op::FSub, Some(zero @ 0.0)) if zero.is_sign_positive() && keeps_denormals => Some(a),
            (Op::FMul | Op::FDiv, Some(1.0)) if keeps_denormals => Some(a),
            (Op::FMul, Some(-1.0)) if keeps_denormals => Some(self.unary(Op::FNeg, a)),
            (Op::FMul | Op::FDiv, Some(number)) if inner == Op::FNeg => {
                Some(self.with_constant(op, operands[0], from_f64(ty, -number)))
            }
            (Op::FDiv, Some(divisor)) => {
                let reciprocal = from_f64(ty, divisor.recip());
                let is_normal = |x: f64| if ty.lane_type() == F32 { (x as f32).is_normal() } else { x.is_normal() };
                let exact = divisor.to_bits() << 12 == 0;
                (is_normal(divisor) && is_normal(divisor.recip()) && exact)
                    .then(|| self.with_constant(Op::FMul, a, reciprocal))
            }
            (Op::FAdd, _) if inner == Op::FNeg => Some(self.binary(Op::FSub, b, operands[0])),
            (Op::FAdd, _) => Some(self.binary(Op::FSub, a, negated?)),
            (Op::FSub, _) => Some(self.binary(Op::FAdd, a, negated?)),
            (Op::Fma, Some(1.0)) => Some(self.binary(Op::FAdd, a, args[2])),
            (Op::Fcmp(cc), None) if self.is_constant(a) && !self.is_constant(b) => {
                Some(self.build(Op::Fcmp(cc.swap_args()), ty, &[b, a]))
            }
            _ => None,
        }
    }
}
