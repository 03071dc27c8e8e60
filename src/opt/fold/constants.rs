//! What is done for every operation alike: one on constants is evaluated, and one on splats is done once, in scalars.

use super::folder::Folder;
use crate::analysis::float_mode;
use crate::ir::semantics::{self, Operand};
use crate::ir::types::I8;
use crate::ir::{Class, Node, Op, Type, TypeExt, Value, Values};
use crate::opt::Stage;
use smallvec::SmallVec;

impl Folder<'_, '_> {
    /// The one value that the function has for a constant.
    pub(super) fn canonical_constant(&mut self, op: Op, ty: Type) -> Value {
        let value = self.func.intern(op, ty);
        if !matches!(op, Op::Vconst(_)) {
            return value;
        }
        // If its lanes are equal, it becomes a splat.
        let lanes = self.func.constant_lanes(value).expect("the value is a constant");
        self.func.constant_vector(ty, &lanes)
    }

    /// The result of an operation whose operands are all constants.
    #[inline]
    pub(super) fn evaluate(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        for &arg in args {
            if !self.func.is_constant(arg) {
                return None;
            }
        }
        self.evaluate_constants(op, ty, args)
    }

    fn evaluate_constants(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let lanes = match Node::new(op, args) {
            // An approximation's result is the machine's, and so is the rounding of an unfused `Fma`.
            Node::Rcp { .. } | Node::Rsqrt { .. } => return None,
            Node::Fma { .. } if !self.cx.machine.fma => return None,
            // The rules for shuffles make better use of undefined lanes.
            Node::Shuffle { .. } => return None,
            Node::Splat { scalar } => return self.func.constant_of(scalar).map(|bits| self.func.constant(ty, bits)),
            _ if op.is_lanewise()
                && let Some(bits) = self.uniform_operands(op, args) =>
            {
                // A scalar division must still trap.
                let result = self.evaluate_lane(op, ty, args, &bits[..args.len()])??;
                return Some(self.func.constant(ty, result));
            }
            _ if op.is_lanewise() => self.evaluate_lanewise(op, ty, args)?,
            _ => self.evaluate_across_lanes(op, ty, args)?,
        };
        // A mask is written as the bits of an `i64`, unless its lanes are equal.
        let is_writable = !ty.is_mask() || lanes.len() <= 64 || lanes.iter().all(|&lane| lane == lanes[0]);
        is_writable.then(|| self.func.constant_vector(ty, &lanes))
    }

    /// The bits of each operand of a lane-wise operation, if all lanes have the same ones.
    fn uniform_operands(&self, op: Op, args: &[Value]) -> Option<[u64; 3]> {
        let mut bits = [0; 3];
        if args.len() > bits.len() || op.class() == Class::Convert && args.len() > 1 {
            return None;
        }
        for (bits, &arg) in bits.iter_mut().zip(args) {
            *bits = self.func.constant_of(arg)?;
        }
        Some(bits)
    }

    /// One lane of the result, from that lane of each operand. The outer `None` says that it must be left for run
    /// time, and the inner one that it is undefined.
    fn evaluate_lane(&self, op: Op, ty: Type, args: &[Value], bits: &[u64]) -> Option<Option<u64>> {
        let operand = self.func.ty(args[0]);
        let bits = match (args, bits) {
            (&[_, count], &[value, by]) if op.is_shift() && !self.func.ty(count).is_vector() => {
                &[value, by % u64::from(ty.lane_bits())]
            }
            _ => bits,
        };
        let result = semantics::lane(op, ty, operand, bits);
        // A host may flush denormals, so what is done with one is left for run time.
        (!float_mode::affects_lane(op, (operand, bits), (ty, result.unwrap_or(0)))).then_some(result)
    }

    /// Each lane of the result, where they may differ.
    fn evaluate_lanewise(&self, op: Op, ty: Type, args: &[Value]) -> Option<Vec<u64>> {
        let func = &*self.func;
        let mut columns: SmallVec<[Vec<u64>; 3]> = SmallVec::new();
        if let (Class::Convert, &[low, high]) = (op.class(), args) {
            // It narrows the lanes of the first operand followed by those of the second.
            columns.push([func.constant_lanes(low)?, func.constant_lanes(high)?].concat());
        } else {
            for &arg in args {
                columns.push(func.constant_of(arg).map(|bits| vec![bits]).or_else(|| func.constant_lanes(arg))?);
            }
        }
        let mut lanes = Vec::new();
        for lane in 0..ty.lane_count() as usize {
            let bits: SmallVec<[u64; 3]> = columns.iter().map(|column| column[lane % column.len()]).collect();
            // One undefined lane among others can be anything.
            lanes.push(self.evaluate_lane(op, ty, args, &bits)?.unwrap_or(0));
        }
        Some(lanes)
    }

    fn evaluate_across_lanes(&self, op: Op, ty: Type, args: &[Value]) -> Option<Vec<u64>> {
        let columns: Vec<Vec<u64>> = args.iter().map(|&arg| self.func.constant_lanes(arg)).collect::<Option<_>>()?;
        if matches!(op, Op::Reduce(_)) && columns[0].iter().any(|&bits| float_mode::may_sum_to_denormal(ty, bits)) {
            return None;
        }
        let operands: Vec<Operand> =
            args.iter().zip(&columns).map(|(&arg, lanes)| Operand { ty: self.func.ty(arg), lanes }).collect();
        Some(semantics::across_lanes(self.func, op, ty, &operands, 0).to_vec())
    }

    /// A lane-wise operation on splats is the splat of a scalar operation.
    pub(super) fn compute_once(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        if !op.is_lanewise() || !ty.is_vector() || self.cx.stage == Stage::Split {
            return None;
        }
        for &arg in args {
            if self.func.op_of(arg) != Op::Splat && self.func.ty(arg).is_vector() {
                return None;
            }
        }
        if !self.is_better_in_scalars(op, ty, args) {
            return None;
        }
        let scalar_of = |&arg: &Value| self.func.matches(arg, Op::Splat).map_or(arg, |[scalar]| scalar);
        let scalars: Values = args.iter().map(scalar_of).collect();
        let scalar = match op {
            Op::Not if ty.is_mask() => {
                let one = self.func.constant(I8, 1);
                self.build(Op::Xor, I8, &[scalars[0], one])
            }
            _ if ty.is_mask() => self.build(op, I8, &scalars),
            _ => self.build(op, ty.lane_type(), &scalars),
        };
        Some(self.build(Op::Splat, ty, &[scalar]))
    }

    /// Whether an operation has a scalar form that means the same, and that every machine has.
    fn is_better_in_scalars(&self, op: Op, ty: Type, args: &[Value]) -> bool {
        match (op, args) {
            // A scalar division traps where a lane is only undefined.
            (_, &[_, divisor]) if op.is_division() => self.func.signed_constant_of(divisor).is_some_and(|k| k > 0),
            (_, &[_, count]) if op.is_shift() => !self.func.ty(count).is_vector(),
            (Op::Icmp(_) | Op::Fcmp(_), _) => ty.is_mask(),
            (Op::AddSatS | Op::AddSatU | Op::SubSatS | Op::SubSatU | Op::AvgU | Op::BitSelect, _) => false,
            (Op::AbsDiffU | Op::MulHiRound | Op::DotPairs | Op::DotBytes | Op::SumAbsDiff, _) => false,
            (Op::And | Op::Or | Op::Xor | Op::Not | Op::AndNot, _) => !ty.has_float_lanes(),
            // A fused multiplication takes a negated vector for nothing.
            (Op::FNeg, _) => false,
            _ => true,
        }
    }
}
