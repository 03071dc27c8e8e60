//! Conversions between integers, floats and halves.

use super::{Expander, extension, sign_bit};
use crate::ir::types::{F32, F64, I32, I64};
use crate::ir::{FloatCC, IntCC, Op, Type, TypeExt, Value};

/// How much larger a float's exponent bias is than a half's, in a float's exponent field.
const REBIAS: u64 = (127 - 15) << 23;
const FLOAT_INFINITY: u64 = 0xff << 23;
/// The least normal half, as a float.
const LEAST_NORMAL: u64 = REBIAS + (1 << 23);

impl Expander<'_> {
    pub(super) fn convert(&mut self, op: Op, to: Type, a: Value) -> Option<Value> {
        let from = self.ty(a);
        Some(match (op, from.lane_bits(), to.lane_bits()) {
            (Op::FromS | Op::FromU, ..32, _) => {
                let wide = self.cast(extension(op == Op::FromS), I32, a);
                self.op(Op::FromS, to, &[wide])
            }
            (Op::FromU, 32, _) if !to.is_vector() => {
                let wide = self.cast(Op::ExtU, I64, a);
                self.op(Op::FromS, to, &[wide])
            }
            (Op::FromU, 32, 64) => {
                let lowered = self.with(Op::Xor, a, sign_bit(from));
                let lowered = self.op(Op::FromS, to, &[lowered]);
                self.with_float(Op::FAdd, lowered, 2f64.powi(31))
            }
            (Op::FromU, 32, _) => {
                let halves = [self.with(Op::And, a, 0xffff), self.with(Op::ShrU, a, 16)];
                let halves = halves.map(|half| self.op(Op::FromS, to, &[half]));
                self.join_digits(halves, 16)
            }
            (Op::FromS | Op::FromU, _, 64) if to.is_vector() => {
                let high = self.with(Op::ShrU, a, 32);
                let [low, high] = [a, high].map(|half| self.cast(Op::Narrow, I32, half));
                let halves = [self.cast(Op::FromU, F64, low), self.cast(op, F64, high)];
                self.join_digits(halves, 32)
            }
            (Op::FromU, ..) => self.unsigned_to_float(to, a),
            (Op::ToS | Op::ToU, _, ..32) => {
                let wide = self.cast(Op::ToS, I32, a);
                self.op(Op::Narrow, to, &[wide])
            }
            (Op::ToU, _, 32) if !to.is_vector() => {
                let wide = self.cast(Op::ToS, I64, a);
                self.op(Op::Narrow, to, &[wide])
            }
            (Op::ToU, ..) => self.float_to_unsigned(to, a),
            (Op::ToSatS | Op::ToSatU, ..) => self.saturating(op == Op::ToSatS, to, a),
            (Op::NarrowSatS | Op::NarrowSatU, ..) => {
                let most = if op == Op::NarrowSatS { sign_bit(to) - 1 } else { to.lane_ones() };
                let raised = self.with(Op::MaxS, a, if op == Op::NarrowSatS { !most } else { 0 });
                let clamped = self.with(Op::MinS, raised, most);
                self.op(Op::Narrow, to, &[clamped])
            }
            (Op::FromHalf, ..) => self.half_to_float(a),
            (Op::ToHalf, ..) => self.float_to_half(to, a),
            _ => return None,
        })
    }

    /// `low + high * 2^bits`. The product is exact, so there is one rounding.
    fn join_digits(&mut self, [low, high]: [Value; 2], bits: i32) -> Value {
        let base = self.float_constant(self.ty(low), 2f64.powi(bits));
        self.op(Op::Fma, self.ty(low), &[high, base, low])
    }

    /// Halves a number that is too large to be signed, keeping its last bit for the rounding.
    fn unsigned_to_float(&mut self, to: Type, a: Value) -> Value {
        let large = self.icmp_with(IntCC::SignedLessThan, a, 0);
        let (half, last) = (self.with(Op::ShrU, a, 1), self.with(Op::And, a, 1));
        let half = self.binary(Op::Or, half, last);
        let signed = self.select(large, half, a);
        let float = self.op(Op::FromS, to, &[signed]);
        let doubled = self.binary(Op::FAdd, float, float);
        self.select(large, doubled, float)
    }

    /// Takes the top bit's worth off a number that is too large to be signed.
    fn float_to_unsigned(&mut self, to: Type, a: Value) -> Value {
        let top = sign_bit(to);
        let large = self.fcmp_with(FloatCC::GreaterThanOrEqual, a, top as f64);
        let lowered = self.with_float(Op::FSub, a, top as f64);
        let signed = self.select(large, lowered, a);
        let (integer, zero) = (self.op(Op::ToS, to, &[signed]), self.constant(to, 0));
        let top = self.constant_if(large, top, zero);
        self.binary(Op::Or, integer, top)
    }

    fn saturating(&mut self, signed: bool, to: Type, a: Value) -> Value {
        let top = sign_bit(to);
        let (op, least, most) = if signed { (Op::ToS, top, top - 1) } else { (Op::ToU, 0, to.lane_ones()) };
        let exact = self.op(op, to, &[a]);
        let above = self.fcmp_with(FloatCC::GreaterThanOrEqual, a, top as f64 * if signed { 1.0 } else { 2.0 });
        let below = self.fcmp_with(FloatCC::LessThanOrEqual, a, -(least as f64));
        let nan = self.fcmp(FloatCC::Unordered, a, a);
        [(above, most), (below, least), (nan, 0)]
            .into_iter()
            .fold(exact, |value, (holds, bits)| self.constant_if(holds, bits, value))
    }

    fn half_to_float(&mut self, half: Value) -> Value {
        let wide = self.cast(Op::ExtU, I32, half);
        let (ty, float) = (self.ty(wide), self.ty(wide).with_lane(F32));
        let (magnitude, sign) = (self.with(Op::And, wide, 0x7fff), self.with(Op::And, wide, 0x8000));
        let shifted = self.with(Op::Shl, magnitude, 13);
        let normal = self.with(Op::Add, shifted, REBIAS);
        let special = self.with(Op::Or, shifted, FLOAT_INFINITY);
        let count = self.op(Op::FromS, float, &[magnitude]);
        let subnormal = self.with_float(Op::FMul, count, 0.5f64.powi(24));
        let subnormal = self.builder.bitcast(ty, subnormal);

        let is_special = self.icmp_with(IntCC::SignedGreaterThan, magnitude, 0x7bff);
        let is_subnormal = self.icmp_with(IntCC::SignedLessThan, magnitude, 0x400);
        let bits = self.select(is_special, special, normal);
        let (bits, sign) = (self.select(is_subnormal, subnormal, bits), self.with(Op::Shl, sign, 16));
        let bits = self.binary(Op::Or, bits, sign);
        self.builder.bitcast(float, bits)
    }

    fn float_to_half(&mut self, to: Type, float: Value) -> Value {
        let ty = to.with_lane(I32);
        let bits = self.builder.bitcast(ty, float);
        let magnitude = self.with(Op::And, bits, 0x7fff_ffff);

        // Just under half a unit, and the last bit that is kept, round to the nearest even.
        let kept = self.with(Op::ShrU, magnitude, 13);
        let (odd, rebiased) =
            (self.with(Op::And, kept, 1), self.with(Op::Add, magnitude, 0xfff_u64.wrapping_sub(REBIAS)));
        let rounded = self.binary(Op::Add, rebiased, odd);
        let normal = self.with(Op::ShrU, rounded, 13);

        // The last bit of 0.5 is worth that of a subnormal half.
        let absolute = self.unary(Op::FAbs, float);
        let raised = self.with_float(Op::FAdd, absolute, 0.5);
        let raised = self.builder.bitcast(ty, raised);
        let subnormal = self.with(Op::And, raised, 0x7ff);

        let is_subnormal = self.icmp_with(IntCC::SignedLessThan, magnitude, LEAST_NORMAL);
        let overflows = self.icmp_with(IntCC::SignedGreaterThan, magnitude, REBIAS + (31 << 23) - 1);
        let is_nan = self.icmp_with(IntCC::SignedGreaterThan, magnitude, FLOAT_INFINITY);
        let payload = self.with(Op::And, kept, 0x1ff);
        let nan = self.with(Op::Or, payload, 0x7e00);
        let half = self.select(is_subnormal, subnormal, normal);
        let half = self.constant_if(overflows, 0x7c00, half);
        let (half, high) = (self.select(is_nan, nan, half), self.with(Op::ShrU, bits, 16));
        let sign = self.with(Op::And, high, 0x8000);
        let half = self.binary(Op::Or, half, sign);
        self.op(Op::Narrow, to, &[half])
    }
}
