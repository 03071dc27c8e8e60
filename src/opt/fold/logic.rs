//! Rules for bitwise operations, masks and selects.
//!
//! In `and(m, c)` of masks, `m` is the enclosing mask by convention, so no rule swaps the two.

use super::Folder;
use crate::analysis::range::{Range, is_condition};
use crate::ir::types::I8;
use crate::ir::{CondCode, FloatCC, IntCC, Op, Type, TypeExt, Value, semantics};
use crate::opt::Stage;

impl Folder<'_, '_> {
    /// The opposite of a condition.
    pub(super) fn negate(&mut self, condition: Value) -> Value {
        match self.ty(condition).is_vector() {
            true => self.unary(Op::Not, condition),
            false => self.with_constant(Op::Xor, condition, 1),
        }
    }

    pub(super) fn bitwise(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let a = args[0];
        let Some(&b) = args.get(1) else {
            return self.func.matches(a, Op::Not).map(|[inner]| inner);
        };
        if let Some(bits) = self.constant(b) {
            return self.bitwise_constant(op, ty, a, b, bits);
        }
        let not = |value: Value| self.func.matches(value, Op::Not).map(|[inner]| inner).filter(|_| ty.is_vector());
        let (not_a, not_b) = (not(a), not(b));
        match op {
            Op::And | Op::Or if a == b => Some(a),
            Op::Xor | Op::AndNot if a == b => Some(self.func.constant(ty, 0)),
            Op::And if self.implies(a, b) => Some(a),
            Op::And if self.implies(b, a) => Some(b),
            Op::And if not_b.is_some() => Some(self.binary(Op::AndNot, a, not_b?)),
            Op::And if not_a.is_some() && !(ty.is_mask() && self.cx.stage == Stage::Wide) => {
                Some(self.binary(Op::AndNot, b, not_a?))
            }
            Op::Or if self.implies(a, b) => Some(b),
            Op::Or if self.implies(b, a) => Some(a),
            Op::Or if not_a == Some(b) || not_b == Some(a) => Some(self.func.constant(ty, u64::MAX)),
            Op::Or => self.rejoin(a, b).or_else(|| self.rejoin(b, a)),
            Op::AndNot if self.constant(a) == Some(0) => Some(a),
            Op::AndNot if self.constant(a) == Some(ty.lane_ones()) => Some(self.unary(Op::Not, b)),
            Op::AndNot if not_b.is_some() => Some(self.binary(Op::And, a, not_b?)),
            Op::AndNot => match self.func.view(b) {
                (Op::And, inner) if inner[0] == a => Some(self.binary(Op::AndNot, a, inner[1])),
                (Op::AndNot, inner) if inner[0] == a => Some(self.binary(Op::And, a, inner[1])),
                _ => None,
            },
            _ => None,
        }
    }

    fn bitwise_constant(&mut self, op: Op, ty: Type, a: Value, b: Value, bits: u64) -> Option<Value> {
        let ones = ty.lane_ones();
        match op {
            Op::And if bits == 0 => return Some(b),
            Op::And if bits == ones => return Some(a),
            Op::Or if bits == ones => return Some(b),
            Op::Or | Op::Xor if bits == 0 => return Some(a),
            Op::Xor if bits == ones && ty.is_vector() => return Some(self.unary(Op::Not, a)),
            Op::AndNot => return Some(self.with_constant(Op::And, a, !bits)),
            _ if ty.has_float_lanes() => return None,
            _ => {}
        }
        if let Some((x, first)) = self.constant_operand(a, op) {
            let both = semantics::lane(op, ty, ty, &[first, bits])?;
            return Some(self.with_constant(op, x, both));
        }
        match (op, self.func.view(a)) {
            (Op::Xor, (Op::Icmp(cc), args)) if ty == I8 && bits == 1 => {
                Some(self.build(Op::Icmp(cc.complement()), ty, &args))
            }
            (Op::Or, _) if ty == I8 && bits == 1 && is_condition(self.func, a) => Some(b),
            (Op::And, _) if self.is_wide() => {
                let low_ones = (1u64 << bits.trailing_ones().min(63)) - 1;
                Range::of(self.func, a).is_within(0, low_ones as i64).then_some(a)
            }
            _ => None,
        }
    }

    /// Whether `inner` is plainly on only where `outer` is.
    fn implies(&self, inner: Value, outer: Value) -> bool {
        match self.func.view(inner) {
            (Op::And, args) => args.contains(&outer),
            (Op::AndNot, args) => args[0] == outer,
            _ => false,
        }
    }

    /// `m & c | m & !c` is `m`.
    fn rejoin(&self, taken: Value, other: Value) -> Option<Value> {
        let split: [Value; 2] = self.func.matches(taken, Op::And)?;
        (self.func.matches(other, Op::AndNot)? == split).then_some(split[0])
    }

    pub(super) fn select(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(bits) = self.constant(condition) {
            return Some(if bits != 0 { a } else { b });
        }
        if a == b || self.func.op_of(b) == Op::Undef {
            return Some(a);
        }
        if self.func.op_of(a) == Op::Undef {
            return Some(b);
        }
        if let Some([opposite]) = self.func.matches(condition, Op::Not).filter(|_| self.ty(condition).is_vector()) {
            return Some(self.build(Op::Select, ty, &[opposite, b, a]));
        }
        if let Some([inner, taken, _]) = self.func.matches(a, Op::Select)
            && (inner == condition || self.ty(inner).is_vector() && self.implies(condition, inner))
        {
            return Some(self.build(Op::Select, ty, &[condition, taken, b]));
        }
        if let Some([inner, _, other]) = self.func.matches(b, Op::Select)
            && (inner == condition || self.ty(inner).is_vector() && self.implies(inner, condition))
        {
            return Some(self.build(Op::Select, ty, &[condition, a, other]));
        }
        let is_lane_mask = self.ty(condition).is_vector() && !self.ty(condition).is_mask();
        if self.ty(condition) == ty && (ty.is_mask() || is_condition(self.func, condition)) {
            self.select_conditions(ty, condition, a, b)
        } else if is_lane_mask {
            self.select_by_arithmetic(ty, condition, a, b)
        } else {
            self.select_extreme(ty, condition, a, b)
        }
    }

    fn select_conditions(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        if !(ty.is_mask() || is_condition(self.func, a) && is_condition(self.func, b)) {
            return None;
        }
        Some(match (self.constant(a), self.constant(b)) {
            (_, Some(0)) => self.binary(Op::And, condition, a),
            (Some(1), _) => self.binary(Op::Or, condition, b),
            (Some(0), _) => self.binary(Op::AndNot, b, condition),
            (_, Some(1)) => {
                let opposite = self.negate(condition);
                self.binary(Op::Or, opposite, a)
            }
            _ if ty.is_mask() && self.cx.stage > Stage::Wide => {
                let (taken, other) = (self.binary(Op::And, condition, a), self.binary(Op::AndNot, b, condition));
                self.binary(Op::Or, taken, other)
            }
            _ => return None,
        })
    }

    /// With lanes of 0 and -1 as the mask, a bitwise operation or a sum is cheaper than a blend.
    fn select_by_arithmetic(&mut self, ty: Type, mask: Value, a: Value, b: Value) -> Option<Value> {
        if self.constant(b) == Some(0) || self.constant(a) == Some(0) {
            let mask = self.build(Op::Bitcast, ty, &[mask]);
            let (op, kept) = if self.constant(b) == Some(0) { (Op::And, a) } else { (Op::AndNot, b) };
            return Some(self.binary(op, kept, mask));
        }
        let (op, args) = self.func.view(a);
        match op {
            Op::Add if args[0] == b && self.constant(args[1]) == Some(1) => Some(self.binary(Op::Sub, b, mask)),
            Op::Add if args[0] == b && self.constant(args[1]) == Some(ty.lane_ones()) => {
                Some(self.binary(Op::Add, b, mask))
            }
            Op::Add | Op::Sub | Op::Or | Op::Xor if args[0] == b && self.ty(mask) == ty => {
                let step = self.binary(Op::And, args[1], mask);
                Some(self.binary(op, b, step))
            }
            _ => None,
        }
    }

    /// `a < b ? a : b`, and the like.
    fn select_extreme(&mut self, ty: Type, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (op, args) = self.func.view(condition);
        let op = match op {
            _ if !self.is_wide() => return None,
            // A select keeps a denormal in any mode, and a minimum does not.
            Op::Fcmp(_) if self.cx.sets_float_mode => return None,
            Op::Icmp(_) | Op::Fcmp(_) if args[..] == [a, b] => op,
            Op::Icmp(cc) if args[..] == [b, a] => Op::Icmp(cc.swap_args()),
            Op::Fcmp(cc) if args[..] == [b, a] => Op::Fcmp(cc.swap_args()),
            _ => return None,
        };
        let extreme = match op {
            Op::Icmp(IntCC::SignedLessThan | IntCC::SignedLessThanOrEqual) => Op::MinS,
            Op::Icmp(IntCC::SignedGreaterThan | IntCC::SignedGreaterThanOrEqual) => Op::MaxS,
            Op::Icmp(IntCC::UnsignedLessThan | IntCC::UnsignedLessThanOrEqual) => Op::MinU,
            Op::Icmp(IntCC::UnsignedGreaterThan | IntCC::UnsignedGreaterThanOrEqual) => Op::MaxU,
            Op::Fcmp(FloatCC::LessThan) => Op::MinFast,
            Op::Fcmp(FloatCC::GreaterThan) => Op::MaxFast,
            _ => return None,
        };
        self.cx.machine.has(extreme, ty, ty).then(|| self.binary(extreme, a, b))
    }

    /// A bitwise select on a comparison's lanes is a blend.
    pub(super) fn bit_select(&mut self, ty: Type, bits: Value, a: Value, b: Value) -> Option<Value> {
        if a == b {
            return Some(a);
        }
        let bits = self.func.matches(bits, Op::Bitcast).map_or(bits, |[inner]| inner);
        if !ty.is_vector() || !self.is_wide() || self.ty(bits).lane_count() != ty.lane_count() {
            return None;
        }
        let [mask, on, off] = self.func.matches(bits, Op::Select)?;
        let is_spread = self.func.signed_constant_of(on)? == -1 && self.constant(off)? == 0;
        is_spread.then(|| self.build(Op::Select, ty, &[mask, a, b]))
    }

    /// `Any` and `All`.
    pub(super) fn test_mask(&mut self, op: Op, mask: Value) -> Option<Value> {
        let is_any = op == Op::Any;
        if let Some(lanes) = self.func.constant_lanes(mask) {
            let holds = if is_any { lanes.iter().any(|&on| on != 0) } else { lanes.iter().all(|&on| on != 0) };
            return Some(self.func.constant(I8, holds.into()));
        }
        let (inner, args) = self.func.view(mask);
        if inner == Op::Not && self.cx.stage > Stage::Wide {
            let opposite = self.build(if is_any { Op::All } else { Op::Any }, I8, &args);
            return Some(self.negate(opposite));
        }
        let [uniform] = self.func.matches(*args.get(1).unwrap_or(&mask), Op::Splat).filter(|_| self.is_wide())?;
        let uniform = match inner {
            Op::Splat => return Some(uniform),
            Op::And | Op::Or => uniform,
            Op::AndNot => self.negate(uniform),
            _ => return None,
        };
        let varying = self.build(op, I8, &args[..1]);
        Some(self.binary(if inner == Op::Or { Op::Or } else { Op::And }, varying, uniform))
    }
}
