//! Rules for integer arithmetic, shifts, comparisons and conversions.

use super::Folder;
use crate::analysis::range::{Range, is_condition};
use crate::ir::types::{I8, I32, I64};
use crate::ir::{CondCode, IntCC, Op, Type, TypeExt, Value, semantics};
use crate::opt::Stage;

impl Folder<'_, '_> {
    pub(super) fn integer(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let a = args[0];
        let Some(&b) = args.get(1) else {
            return match op {
                Op::Neg => self.func.matches(a, Op::Neg).map(|[inner]| inner),
                Op::Abs => self.is_natural(a).then_some(a),
                _ => None,
            };
        };
        match op.wrapping() {
            Op::Add => self.add(op, ty, a, b),
            Op::Sub => self.subtract(op, ty, a, b),
            Op::Mul => self.multiply(op, ty, a, b),
            Op::Shl | Op::ShrU | Op::ShrS => self.shift(op, ty, a, b),
            Op::DivS | Op::DivU | Op::RemS | Op::RemU => self.divide(op, ty, a, b),
            Op::MinS | Op::MaxS | Op::MinU | Op::MaxU => self.extreme(op, a, b),
            _ => None,
        }
    }

    fn is_natural(&self, value: Value) -> bool {
        self.is_wide() && Range::of(self.func, value).is_natural()
    }

    fn add(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        if let Some(bits) = self.constant(b) {
            if bits == 0 {
                return Some(a);
            }
            let inner = self.func.op_of(a);
            let (x, first) = self.constant_operand(a, inner).filter(|_| inner.wrapping() == Op::Add)?;
            let sum = first.wrapping_add(bits);
            let exact = inner == op && ty.signed(first).checked_add(ty.signed(bits)) == Some(ty.signed(sum));
            return Some(self.with_constant(if exact { op } else { Op::Add }, x, sum));
        }
        if op == Op::PtrAdd {
            return None;
        }
        [(a, b), (b, a)].into_iter().find_map(|(x, y)| {
            let [negated] = self.func.matches(y, Op::Neg)?;
            Some(self.binary(Op::Sub, x, negated))
        })
    }

    fn subtract(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(self.func.constant(ty, 0));
        }
        if let Some(bits) = self.constant(b) {
            let exact = op == Op::SubNsw && bits != ty.lane_ones() / 2 + 1;
            return Some(self.with_constant(if exact { Op::AddNsw } else { Op::Add }, a, bits.wrapping_neg()));
        }
        match self.func.view(a) {
            (Op::Add | Op::AddNsw | Op::PtrAdd, args) if args[0] == b => Some(args[1]),
            (Op::Add | Op::AddNsw | Op::PtrAdd, args) if args[1] == b => Some(args[0]),
            _ => None,
        }
    }

    fn multiply(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        match self.constant(b)? {
            0 => Some(b),
            1 => Some(a),
            bits if bits.is_power_of_two() && self.cx.stage == Stage::Addressed => {
                Some(self.with_constant(Op::Shl, a, bits.trailing_zeros().into()))
            }
            bits => {
                let (x, first) = self.constant_operand(a, op)?;
                let product = first.wrapping_mul(bits);
                let exact = ty.signed(first).checked_mul(ty.signed(bits)) == Some(ty.signed(product));
                Some(self.with_constant(if exact { op } else { Op::Mul }, x, product))
            }
        }
    }

    fn shift(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        let bits = u64::from(ty.lane_bits());
        let Some(count) = self.constant(b) else {
            // One count for all lanes is cheaper as a scalar, where that means the same.
            let [scalar] = self.func.matches(b, Op::Splat).filter(|_| self.is_wide())?;
            return Range::of(self.func, scalar).is_within(0, bits as i64 - 1).then(|| self.binary(op, a, scalar));
        };
        if self.ty(b).is_vector() && self.is_wide() {
            return Some(match op {
                Op::Shl | Op::ShrU if count >= bits => self.func.constant(ty, 0),
                _ => self.with_constant(op, a, count.min(bits - 1)),
            });
        }
        if self.ty(b).is_vector() {
            return None;
        }
        if count % bits == 0 {
            return Some(a);
        }
        if count >= bits || self.ty(b) != I64 {
            return Some(self.with_constant(op, a, count % bits));
        }
        if op == Op::ShrS && self.is_natural(a) {
            return Some(self.binary(Op::ShrU, a, b));
        }
        let [x, earlier] = self.func.matches(a, op)?;
        let total = count + self.constant(earlier).filter(|_| self.ty(earlier) == I64)?;
        (total < bits).then(|| self.with_constant(op, x, total))
    }

    fn divide(&mut self, op: Op, ty: Type, a: Value, b: Value) -> Option<Value> {
        let divisor = self.constant(b).filter(|_| self.is_wide())?;
        match op {
            Op::DivS | Op::DivU if divisor == 1 => Some(a),
            Op::RemS | Op::RemU if divisor == 1 => Some(self.func.constant(ty, 0)),
            Op::DivU if divisor.is_power_of_two() => {
                Some(self.with_constant(Op::ShrU, a, divisor.trailing_zeros().into()))
            }
            Op::RemU if divisor.is_power_of_two() => Some(self.with_constant(Op::And, a, divisor - 1)),
            Op::DivS | Op::RemS if ty.signed(divisor) > 0 && self.is_natural(a) => {
                Some(self.binary(if op == Op::DivS { Op::DivU } else { Op::RemU }, a, b))
            }
            _ => None,
        }
    }

    fn extreme(&mut self, op: Op, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(a);
        }
        self.constant(b).filter(|_| self.is_wide())?;
        let below = if matches!(op, Op::MinS | Op::MaxS) {
            IntCC::SignedLessThanOrEqual
        } else {
            IntCC::UnsignedLessThanOrEqual
        };
        let a_is_less = Range::of(self.func, a).compare(below, Range::of(self.func, b))?;
        Some(if a_is_less == matches!(op, Op::MinS | Op::MinU) { a } else { b })
    }

    pub(super) fn compare(&mut self, cc: IntCC, ty: Type, a: Value, b: Value) -> Option<Value> {
        let truth = if ty.is_vector() { u64::MAX } else { 1 };
        if a == b {
            let holds = semantics::lane(Op::Icmp(cc), I8, I8, &[0, 0])?;
            return Some(self.func.constant(ty, holds * truth));
        }
        if !self.is_wide() {
            return None;
        }
        if self.is_constant(a) {
            return Some(self.build(Op::Icmp(cc.swap_args()), ty, &[b, a]));
        }
        if let Some(bits) = self.constant(b) {
            if let Some(holds) = Range::of(self.func, a).compare(cc, Range::of(self.func, b)) {
                return Some(self.func.constant(ty, u64::from(holds) * truth));
            }
            if matches!(cc, IntCC::Equal | IntCC::NotEqual)
                && let Some(equal) = self.equals(ty, a, bits)
            {
                return Some(if cc == IntCC::Equal { equal } else { self.negate(equal) });
            }
        }
        (ty.is_vector() && self.cx.stage == Stage::Addressed).then(|| self.cheaper_compare(cc, ty, a, b))?
    }

    /// The condition behind a value that was made from one, as for a `bool` that went through memory.
    fn equals(&mut self, ty: Type, value: Value, bits: u64) -> Option<Value> {
        let (op, args) = self.func.view(value);
        match op {
            _ if ty == I8 && bits <= 1 && is_condition(self.func, value) => {
                Some(if bits == 1 { value } else { self.negate(value) })
            }
            Op::Select if self.ty(args[0]) == ty && (ty.is_vector() || is_condition(self.func, args[0])) => {
                match (self.constant(args[1])? == bits, self.constant(args[2])? == bits) {
                    (true, false) => Some(args[0]),
                    (false, true) => Some(self.negate(args[0])),
                    _ => None,
                }
            }
            Op::ExtU
                if bits <= self.ty(args[0]).lane_ones() && (ty == I8 || self.func.op_of(args[0]) == Op::Select) =>
            {
                self.equals(ty, args[0], bits)
            }
            _ => None,
        }
    }

    /// Without mask registers a machine has only signed `==` and `>`, and a negation often folds away.
    fn cheaper_compare(&mut self, cc: IntCC, ty: Type, a: Value, b: Value) -> Option<Value> {
        use IntCC::*;
        let operand = self.ty(a);
        let signed = match cc {
            _ if self.cx.machine.mask_registers => return None,
            Equal | SignedLessThan | SignedGreaterThan => return None,
            SignedLessThanOrEqual | SignedGreaterThanOrEqual if self.constant(b).is_some() => {
                // The ends of the range were decided above, so this does not wrap.
                let (cc, step) =
                    if cc == SignedLessThanOrEqual { (SignedLessThan, 1) } else { (SignedGreaterThan, !0) };
                let bound = self.func.constant(operand, self.constant(b)?.wrapping_add(step));
                return Some(self.build(Op::Icmp(cc), ty, &[a, bound]));
            }
            NotEqual | SignedLessThanOrEqual | SignedGreaterThanOrEqual => {
                let opposite = self.build(Op::Icmp(cc.complement()), ty, &[a, b]);
                return Some(self.unary(Op::Not, opposite));
            }
            UnsignedLessThan => SignedLessThan,
            UnsignedLessThanOrEqual => SignedLessThanOrEqual,
            UnsignedGreaterThan => SignedGreaterThan,
            UnsignedGreaterThanOrEqual => SignedGreaterThanOrEqual,
        };
        (self.is_natural(a) && self.is_natural(b)).then(|| self.build(Op::Icmp(signed), ty, &[a, b]))
    }

    /// Conversions from integers.
    pub(super) fn convert(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let &[a] = args else { return None };
        if !self.is_wide() && ty.is_vector() {
            return None;
        }
        let (inner, operands) = self.func.view(a);
        let source = operands.first().copied();
        match (op, inner) {
            (Op::ExtS | Op::ExtU, Op::ExtU) | (Op::ExtS, Op::ExtS) | (Op::Narrow, Op::Narrow) => {
                Some(self.build(inner, ty, &[source?]))
            }
            (Op::Narrow, Op::ExtS | Op::ExtU) => Some(self.resize(inner, ty, source?)),
            (Op::ExtS | Op::ExtU, Op::Narrow) if self.is_wide() => self.extend_narrowed(op, ty, a, source?),
            (_, Op::Select) if operands[1..].iter().all(|&arm| self.constant(arm).is_some()) => {
                let arms = [1, 2].map(|arm| self.build(op, ty, &[operands[arm]]));
                Some(self.build(Op::Select, ty, &[operands[0], arms[0], arms[1]]))
            }
            (Op::FromS | Op::FromU, _) if self.is_wide() => {
                let from = self.ty(a);
                let range = Range::of(self.func, a);
                let is_signed = op == Op::FromS || range.is_natural();
                let word = match from.lane_bits() {
                    8 | 16 => self.build(if op == Op::FromS { Op::ExtS } else { Op::ExtU }, from.with_lane(I32), &[a]),
                    64 if is_signed && range.fits(I32) => self.build(Op::Narrow, from.with_lane(I32), &[a]),
                    _ if is_signed && op == Op::FromU => a,
                    _ => return None,
                };
                Some(self.build(Op::FromS, ty, &[word]))
            }
            _ => None,
        }
    }

    /// Extending what was narrowed gives the wide value back if it fitted, and else only clears bits.
    fn extend_narrowed(&mut self, op: Op, ty: Type, narrow: Value, wide: Value) -> Option<Value> {
        let (narrow, range) = (self.ty(narrow), Range::of(self.func, wide));
        let fitted = if op == Op::ExtS { range.fits(narrow) } else { range.is_within(0, narrow.lane_ones() as i64) };
        if fitted {
            return Some(self.resize(op, ty, wide));
        }
        if self.ty(wide) != ty || !ty.is_vector() {
            return None;
        }
        if op == Op::ExtU {
            return Some(self.with_constant(Op::And, wide, narrow.lane_ones()));
        }
        let unused = u64::from(ty.lane_bits() - narrow.lane_bits());
        let raised = (ty.lane_bits() < 64).then(|| self.with_constant(Op::Shl, wide, unused))?;
        Some(self.with_constant(Op::ShrS, raised, unused))
    }

    fn resize(&mut self, extend: Op, ty: Type, value: Value) -> Value {
        match ty.lane_bits().cmp(&self.ty(value).lane_bits()) {
            std::cmp::Ordering::Less => self.build(Op::Narrow, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.build(extend, ty, &[value]),
        }
    }
}
