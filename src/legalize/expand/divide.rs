//! Division: by multiplying when the divisor is constant, and through floats for vectors.
//!
//! The multipliers are those of Granlund and Montgomery's "Division by invariant integers using multiplication".

use super::{Expander, extension};
use crate::analysis::range::Range;
use crate::ir::types::{F32, F64, I32};
use crate::ir::{IntCC, Op, TypeExt, Value};

/// The least `shift`, and `m = ceil(2^(bits + shift) / divisor)`, for which `x * m >> (bits + shift)` is
/// `x / divisor` for every `x` below `2^range`. `m` may need one bit more than `bits`.
fn multiplier(divisor: u64, bits: u32, range: u32) -> (u128, u32) {
    let divisor = u128::from(divisor);
    let (mut quotient, mut remainder) = ((1 << bits) / divisor, (1 << bits) % divisor);
    let mut shift = 0;
    while (divisor - remainder - 1) >> (bits + shift - range) != 0 {
        (quotient, remainder) = (2 * quotient + 2 * remainder / divisor, 2 * remainder % divisor);
        shift += 1;
    }
    (quotient + 1, shift)
}

impl Expander<'_> {
    pub(super) fn divide(&mut self, op: Op, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let signed = matches!(op, Op::DivS | Op::RemS);
        let quotient = match self.builder.func.constant_of(b).filter(|&divisor| divisor != 0) {
            Some(divisor) if op == Op::RemU && divisor.is_power_of_two() => return self.with(Op::And, a, divisor - 1),
            Some(divisor) if signed => self.divide_signed(a, ty.signed(divisor)),
            Some(divisor) => self.divide_unsigned(a, divisor),
            None if !ty.is_vector() => return self.widened(op, signed, I32, &[a, b]),
            None if matches!(ty.lane_bits(), 16 | 32)
                && self.has(Op::ShrU, ty.with_lane(I32))
                && let Some(divisors) = self.builder.func.constant_lanes(b) =>
            {
                if signed {
                    self.divide_signed_lanes(a, &divisors)
                } else {
                    self.divide_unsigned_lanes(a, &divisors)
                }
            }
            None if ty.lane_bits() < 64 => self.divide_as_floats(signed, a, b),
            None => self.divide_each_lane(signed, a, b),
        };
        if matches!(op, Op::DivS | Op::DivU) {
            return quotient;
        }
        let product = match self.builder.func.constant_of(b) {
            Some(divisor) if divisor.is_power_of_two() => self.with(Op::Shl, quotient, divisor.ilog2().into()),
            _ => self.binary(Op::Mul, quotient, b),
        };
        self.binary(Op::Sub, a, product)
    }

    fn divide_unsigned(&mut self, a: Value, divisor: u64) -> Value {
        let ty = self.ty(a);
        let bits = ty.lane_bits();
        if divisor.is_power_of_two() {
            return self.with(Op::ShrU, a, divisor.ilog2().into());
        }
        let dividends = Range::of(self.builder.func, a);
        let range = if dividends.is_natural() { (dividends.high as u64 | divisor).ilog2() + 1 } else { bits };
        // Dividing by an even divisor's twos first narrows the range, so that the multiplier fits.
        let twos = if multiplier(divisor, bits, range).0 >> bits == 0 { 0 } else { divisor.trailing_zeros() };
        let (factor, shift) = multiplier(divisor >> twos, bits, range - twos);
        let (a, low_bits) = (self.with(Op::ShrU, a, twos.into()), self.constant(ty, factor as u64));
        let high = self.multiply_high(false, a, low_bits);
        if factor >> bits == 0 {
            return self.with(Op::ShrU, high, shift.into());
        }
        // The multiplier's top bit adds `a`. This halves the sum without overflow.
        let excess = self.binary(Op::Sub, a, high);
        let excess = self.with(Op::ShrU, excess, 1);
        let half = self.binary(Op::Add, excess, high);
        self.with(Op::ShrU, half, u64::from(shift) - 1)
    }

    fn divide_signed(&mut self, a: Value, divisor: i64) -> Value {
        let ty = self.ty(a);
        let (bits, magnitude) = (ty.lane_bits(), divisor.unsigned_abs());
        let quotient = if magnitude == 1 {
            a
        } else if magnitude.is_power_of_two() {
            // A shift rounds down, so a negative number is first raised by the divisor less one.
            let shift = magnitude.ilog2();
            let sign = if shift == 1 { a } else { self.sign_fill(a) };
            let bias = self.with(Op::ShrU, sign, (bits - shift).into());
            let raised = self.binary(Op::Add, a, bias);
            self.with(Op::ShrS, raised, shift.into())
        } else {
            let (factor, shift) = multiplier(magnitude, bits, bits - 1);
            let constant = self.constant(ty, factor as u64);
            let high = self.multiply_high(true, a, constant);
            // A multiplier with its top bit set was read as negative.
            let high = if factor >> (bits - 1) == 0 { high } else { self.binary(Op::Add, high, a) };
            let (rounded_down, negative) =
                (self.with(Op::ShrS, high, shift.into()), self.with(Op::ShrU, a, u64::from(bits) - 1));
            self.binary(Op::Add, rounded_down, negative)
        };
        if divisor < 0 { self.unary(Op::Neg, quotient) } else { quotient }
    }

    /// An operation with a constant that is worked out for each lane from its divisor.
    fn with_each(&mut self, op: Op, a: Value, divisors: &[u64], constant: impl Fn(u64) -> u64) -> Value {
        // Dividing by zero is undefined, so any constant does for that.
        let lanes: Vec<u64> = divisors.iter().map(|&divisor| constant(divisor.max(1))).collect();
        let constants = self.builder.func.constant_vector(self.ty(a), &lanes);
        match self.builder.func.constant_of(constants) {
            Some(count) if op.is_shift() => self.with(op, a, count),
            _ => self.binary(op, a, constants),
        }
    }

    /// Divisors that differ from lane to lane all take the longest form, whose multiplier has one bit more than a lane.
    fn divide_unsigned_lanes(&mut self, a: Value, divisors: &[u64]) -> Value {
        let bits = self.ty(a).lane_bits();
        let log = |divisor: u64| u64::from(divisor.next_power_of_two().ilog2());
        if divisors.iter().all(|divisor| divisor.is_power_of_two()) {
            return self.with_each(Op::ShrU, a, divisors, log);
        }
        let high =
            self.with_each(Op::MulHiU, a, divisors, |divisor| (((1 << log(divisor)) - divisor) << bits) / divisor + 1);
        let excess = self.binary(Op::Sub, a, high);
        let excess = self.with_each(Op::ShrU, excess, divisors, |divisor| log(divisor).min(1));
        let sum = self.binary(Op::Add, excess, high);
        self.with_each(Op::ShrU, sum, divisors, |divisor| log(divisor).saturating_sub(1))
    }

    fn divide_signed_lanes(&mut self, a: Value, divisors: &[u64]) -> Value {
        let ty = self.ty(a);
        let magnitude = |divisor: u64| ty.signed(divisor).unsigned_abs();
        let shift = |divisor: u64| u64::from(magnitude(divisor).next_power_of_two().ilog2().saturating_sub(1));
        let factor = |divisor: u64| (1 << (u64::from(ty.lane_bits()) + shift(divisor))) / magnitude(divisor) + 1;
        let high = self.with_each(Op::MulHiS, a, divisors, factor);
        let sum = self.binary(Op::Add, high, a);
        let (rounded_down, sign) = (self.with_each(Op::ShrS, sum, divisors, shift), self.sign_fill(a));
        let quotient = self.binary(Op::Sub, rounded_down, sign);
        // Folding removes these two where no divisor is negative.
        let sign_of = |divisor: u64| (ty.signed(divisor) >> 63) as u64;
        let flipped = self.with_each(Op::Xor, quotient, divisors, sign_of);
        self.with_each(Op::Sub, flipped, divisors, sign_of)
    }

    /// With enough bits, a float quotient never rounds across an integer.
    fn divide_as_floats(&mut self, signed: bool, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let narrow = ty.lane_bits() < 32;
        let float = if narrow { F32 } else { F64 };
        let to_float = |this: &mut Self, value| match narrow {
            true => {
                let wide = this.cast(extension(signed), I32, value);
                this.cast(Op::FromS, float, wide)
            }
            false => this.cast(if signed { Op::FromS } else { Op::FromU }, float, value),
        };
        let dividend = to_float(self, a);
        let quotient = if let Some([divisor]) = self.builder.func.matches(b, Op::Splat) {
            // A reciprocal that is a little too large keeps an exact quotient from falling short.
            let over_one = self.float_constant(float, 1.0 + 0.5f64.powi(if narrow { 20 } else { 40 }));
            let divisor = to_float(self, divisor);
            let reciprocal = self.binary(Op::FDiv, over_one, divisor);
            let reciprocal = self.spread(ty.with_lane(float), reciprocal);
            self.binary(Op::FMul, dividend, reciprocal)
        } else {
            let divisor = to_float(self, b);
            self.binary(Op::FDiv, dividend, divisor)
        };
        let quotient = self.cast(if signed || narrow { Op::ToS } else { Op::ToU }, I32, quotient);
        if narrow { self.op(Op::Narrow, ty, &[quotient]) } else { quotient }
    }

    /// Scalar division traps, so it is never given 0 or -1.
    fn divide_each_lane(&mut self, signed: bool, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let zero = self.icmp_with(IntCC::Equal, b, 0);
        let divisor = self.constant_if(zero, 1, b);
        if !signed {
            return self.lane_by_lane(Op::DivU, ty, &[a, divisor]);
        }
        let negates = self.icmp_with(IntCC::Equal, b, u64::MAX);
        let divisor = self.constant_if(negates, 1, divisor);
        let (quotient, negated) = (self.lane_by_lane(Op::DivS, ty, &[a, divisor]), self.unary(Op::Neg, a));
        self.select(negates, negated, quotient)
    }
}
