//! Arithmetic, comparisons and conversions: from a source type and an operator to IR operations.

use super::{Kernel, Scalar};
use crate::ir::types::{F32, I8, I16, I64};
use crate::ir::{FloatCC, IntCC, Op, Type, TypeExt, Value};

const HALF_SIGN: u64 = 0x8000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnaryOp {
    Neg,
    /// Inverts every bit of an integer, or a `bool`.
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BinaryOp {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    Shl,
    Shr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    pub(crate) fn is_shift(self) -> bool {
        matches!(self, Self::Shl | Self::Shr)
    }

    /// Whether it applies to `bool`s as they are.
    pub(crate) fn is_bitwise(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::Xor)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// How freely floating-point division may be rewritten.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum FloatRules {
    #[default]
    Exact,
    /// Dividing by a constant multiplies by its reciprocal.
    Fast,
}

impl Kernel<'_> {
    pub(crate) fn unary(&mut self, op: UnaryOp, scalar: Scalar, a: Value) -> Value {
        let ty = self.ty(a);
        match (op, scalar) {
            (UnaryOp::Neg, Scalar::F16) => self.with_constant(Op::Xor, a, HALF_SIGN),
            (UnaryOp::Neg, _) => self.op(if scalar.is_float() { Op::FNeg } else { Op::Neg }, ty, &[a]),
            (UnaryOp::Not, Scalar::Bool) if ty == I8 => self.with_constant(Op::Xor, a, 1),
            (UnaryOp::Not, _) => self.op(Op::Not, ty, &[a]),
        }
    }

    /// Both operands have one type, but a shift of a varying value may have a uniform count.
    /// Only integers have a remainder or shift, and a `bool` has only the bitwise operators.
    pub(crate) fn binary(&mut self, op: BinaryOp, scalar: Scalar, a: Value, b: Value) -> Value {
        if scalar == Scalar::F16 {
            let [a, b] = [a, b].map(|half| self.convert(Scalar::F16, Scalar::F32, half));
            let exact = self.binary(op, Scalar::F32, a, b);
            return self.convert(Scalar::F32, Scalar::F16, exact);
        }
        if let Some(reciprocal) = self.allowed_reciprocal(op, scalar, b) {
            return self.with_constant(Op::FMul, a, reciprocal);
        }
        if self.settings.division_checks && matches!(op, BinaryOp::Div | BinaryOp::Rem) && scalar.is_integer() {
            self.check_division(scalar, a, b);
        }
        let no_overflow = scalar.is_signed() && scalar.bytes() >= 4 && !self.settings.wrap_signed;
        let pick = |float, unbounded, wrapping| match (scalar.is_float(), no_overflow) {
            (true, _) => float,
            (false, true) => unbounded,
            (false, false) => wrapping,
        };
        let by_sign = |signed, unsigned| if scalar.is_signed() { signed } else { unsigned };
        let op = match op {
            BinaryOp::Add => pick(Op::FAdd, Op::AddNsw, Op::Add),
            BinaryOp::Sub => pick(Op::FSub, Op::SubNsw, Op::Sub),
            BinaryOp::Mul => pick(Op::FMul, Op::MulNsw, Op::Mul),
            BinaryOp::Div if scalar.is_float() => Op::FDiv,
            BinaryOp::Div => by_sign(Op::DivS, Op::DivU),
            BinaryOp::Rem => by_sign(Op::RemS, Op::RemU),
            BinaryOp::Shl => Op::Shl,
            BinaryOp::Shr => by_sign(Op::ShrS, Op::ShrU),
            BinaryOp::And => Op::And,
            BinaryOp::Or => Op::Or,
            BinaryOp::Xor => Op::Xor,
        };
        self.apply(op, a, b)
    }

    /// The bits of `1 / divisor`, if a multiplication by them may stand for this operation.
    fn allowed_reciprocal(&self, op: BinaryOp, scalar: Scalar, divisor: Value) -> Option<u64> {
        if op != BinaryOp::Div || self.settings.floats != FloatRules::Fast {
            return None;
        }
        let bits = self.constant_bits(divisor)?;
        match scalar {
            Scalar::F32 => {
                Some(f32::from_bits(bits as u32).recip()).filter(|r| r.is_normal()).map(|r| r.to_bits().into())
            }
            Scalar::F64 => Some(f64::from_bits(bits).recip()).filter(|r| r.is_normal()).map(f64::to_bits),
            _ => None,
        }
    }

    /// Gives a `bool`. Only `!=` holds of a NaN.
    pub(crate) fn compare(&mut self, comparison: Comparison, scalar: Scalar, a: Value, b: Value) -> Value {
        let ty = self.ty(a).condition();
        let (float, signed) = match comparison {
            Comparison::Eq => (FloatCC::Equal, IntCC::Equal),
            Comparison::Ne => (FloatCC::NotEqual, IntCC::NotEqual),
            Comparison::Lt => (FloatCC::LessThan, IntCC::SignedLessThan),
            Comparison::Le => (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            Comparison::Gt => (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            Comparison::Ge => (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        };
        match scalar {
            Scalar::Bool if matches!(comparison, Comparison::Eq | Comparison::Ne) => {
                let differ = self.apply(Op::Xor, a, b);
                if comparison == Comparison::Ne { differ } else { self.unary(UnaryOp::Not, scalar, differ) }
            }
            Scalar::Bool | Scalar::F16 => {
                let wide = if scalar == Scalar::Bool { Scalar::I8 } else { Scalar::F32 };
                let [a, b] = [a, b].map(|value| self.convert(scalar, wide, value));
                self.compare(comparison, wide, a, b)
            }
            Scalar::F32 | Scalar::F64 => self.op(Op::Fcmp(float), ty, &[a, b]),
            _ => self.op(Op::Icmp(if scalar.is_signed() { signed } else { signed.unsigned() }), ty, &[a, b]),
        }
    }

    /// Converts as a cast does, keeping the variability.
    pub(crate) fn convert(&mut self, from: Scalar, to: Scalar, value: Value) -> Value {
        let ty = self.ty(value);
        let result = ty.with_lane(to.uniform());
        match (from, to) {
            _ if from == to => value,
            (Scalar::F16, _) => {
                let single = self.op(Op::FromHalf, ty.with_lane(F32), &[value]);
                self.convert(Scalar::F32, to, single)
            }
            (Scalar::F64, Scalar::F16) => self.double_to_half(value),
            (_, Scalar::F16) => {
                let single = self.convert(from, Scalar::F32, value);
                self.op(Op::ToHalf, ty.with_lane(I16), &[single])
            }
            (_, Scalar::Bool) => {
                let zero = self.constant(ty, 0);
                self.compare(Comparison::Ne, from, value, zero)
            }
            (Scalar::Bool, _) if ty.is_mask() || to.is_float() => {
                let one = match to {
                    Scalar::F32 => 1f32.to_bits().into(),
                    Scalar::F64 => 1f64.to_bits(),
                    _ => 1,
                };
                let [one, zero] = [one, 0].map(|bits| self.constant(result, bits));
                self.select(value, one, zero)
            }
            (Scalar::F32, Scalar::F64) => self.op(Op::FloatWiden, result, &[value]),
            (Scalar::F64, Scalar::F32) => self.op(Op::FloatNarrow, result, &[value]),
            (Scalar::F32 | Scalar::F64, _) if to.bytes() < 4 => {
                // Out of range, a narrow result wraps as it does in C on this hardware.
                let word = self.convert(from, Scalar::I32, value);
                self.convert(Scalar::I32, to, word)
            }
            (Scalar::F32 | Scalar::F64, _) => self.op(if to.is_signed() { Op::ToS } else { Op::ToU }, result, &[value]),
            (_, Scalar::F32 | Scalar::F64) => {
                self.op(if from.is_signed() { Op::FromS } else { Op::FromU }, result, &[value])
            }
            _ => self.resize(from.is_signed(), to.uniform(), value),
        }
    }

    /// Whether the integer type `to` has room for a number, or for the whole part of a float.
    /// Gives `None` if it has room for any value of the type `from`.
    pub(crate) fn fits(&mut self, from: Scalar, to: Scalar, value: Value) -> Option<Value> {
        let (least, greatest) = to.integer_range();
        if from.is_float() {
            let number = self.convert(from, Scalar::F64, value);
            let whole = self.op(Op::Trunc, self.ty(number), &[number]);
            let [start, end] =
                [least, greatest + 1].map(|bound| self.constant(self.ty(whole), (bound as f64).to_bits()));
            let above = self.compare(Comparison::Ge, Scalar::F64, whole, start);
            let below = self.compare(Comparison::Lt, Scalar::F64, whole, end);
            return Some(self.apply(Op::And, above, below));
        }
        let (own_least, own_greatest) = from.integer_range();
        let mut within = |comparison, bound: i128| {
            let bound = self.constant(self.ty(value), bound as u64);
            self.compare(comparison, from, value, bound)
        };
        match (own_least < least, own_greatest > greatest) {
            (false, false) => None,
            (true, false) => Some(within(Comparison::Ge, least)),
            (false, true) => Some(within(Comparison::Le, greatest)),
            (true, true) => {
                let (above, below) = (within(Comparison::Ge, least), within(Comparison::Le, greatest));
                Some(self.apply(Op::And, above, below))
            }
        }
    }

    /// Rounds once: the `float` in between is rounded to odd, so it never lands on a tie.
    fn double_to_half(&mut self, value: Value) -> Value {
        const DROPPED: u64 = (1 << 29) - 1;
        let ty = self.ty(value);
        let bits = self.op(Op::Bitcast, ty.with_lane(I64), &[value]);
        let dropped = self.with_constant(Op::And, bits, DROPPED);
        let sticky = self.with_constant(Op::Add, dropped, DROPPED);
        let marked = self.apply(Op::Or, bits, sticky);
        let odd = self.with_constant(Op::And, marked, !DROPPED);
        let double = self.op(Op::Bitcast, ty, &[odd]);
        let single = self.convert(Scalar::F64, Scalar::F32, double);
        self.convert(Scalar::F32, Scalar::F16, single)
    }

    /// An integer with lanes of another width.
    pub(crate) fn resize(&mut self, signed: bool, lane: Type, value: Value) -> Value {
        let from = self.ty(value);
        let to = from.with_lane(lane);
        if let Some(bits) = self.constant_bits(value) {
            return self.constant(to, if signed { from.signed(bits) as u64 } else { bits });
        }
        match lane.bits().cmp(&from.lane_bits()) {
            std::cmp::Ordering::Less => self.op(Op::Narrow, to, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(if signed { Op::ExtS } else { Op::ExtU }, to, &[value]),
        }
    }

    /// The same bits as another type of their size.
    pub(crate) fn reinterpret(&mut self, ty: Type, value: Value) -> Value {
        if self.ty(value) == ty { value } else { self.op(Op::Bitcast, ty, &[value]) }
    }

    pub(crate) fn with_constant(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.apply(op, a, b)
    }

    pub(crate) fn nonzero(&mut self, integer: Value) -> Value {
        self.convert(Scalar::U64, Scalar::Bool, integer)
    }

    /// Turns the bytes of a `bool` into a condition. A value of any other type stays as it is.
    pub(super) fn bytes_to_mask(&mut self, scalar: Scalar, data: Value) -> Value {
        if scalar == Scalar::Bool { self.nonzero(data) } else { data }
    }

    /// A mask as bytes of 0 and 1, or any other value as it is.
    pub(crate) fn mask_to_bytes(&mut self, value: Value) -> Value {
        if self.ty(value).is_mask() { self.convert(Scalar::Bool, Scalar::U8, value) } else { value }
    }
}
