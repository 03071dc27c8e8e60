//! Products: by constants, of bytes, their high halves, and sums of them.

use super::{Expander, extension};
use crate::ir::types::I16;
use crate::ir::{Func, MOST_LANES, Machine, Op, TypeExt, Value, int_type};

/// A product as `(x << first) + (x << second)`, or as the difference of those.
#[derive(Clone, Copy)]
pub(super) struct Shifts {
    first: u32,
    combine: Op,
    second: u32,
}

impl Shifts {
    /// The shifts that multiply a vector by a constant, if they are faster than a multiplication.
    pub(super) fn for_factor(func: &Func, factor: Value) -> Option<Self> {
        let ty = func.ty(factor);
        // Machines multiply 16-bit lanes as fast as they shift them.
        let bits = func.constant_of(factor).filter(|&bits| bits != 0 && ty.is_vector() && ty.lane_bits() != 16)?;
        let lowest = bits.trailing_zeros();
        let log2 = |bits: u64| Some(bits & ty.lane_ones()).filter(|bits| bits.is_power_of_two()).map(u64::ilog2);
        let shifts = if let Some(first) = log2(bits - (1 << lowest)) {
            Self { first, combine: Op::Add, second: lowest }
        } else if let Some(first) = log2(bits.wrapping_add(1 << lowest)).filter(|_| !bits.is_power_of_two()) {
            Self { first, combine: Op::Sub, second: lowest }
        } else {
            Self { first: lowest, combine: Op::Sub, second: log2((1u64 << lowest).wrapping_sub(bits))? }
        };
        // A product of 32-bit lanes takes as long as one shift and an addition, and one of other lanes much longer.
        (lowest == 0 || ty.lane_bits() != 32).then_some(shifts)
    }
}

impl Expander<'_> {
    pub(super) fn multiply_by_shifts(&mut self, value: Value, Shifts { first, combine, second }: Shifts) -> Value {
        let [first, second] = [first, second].map(|count| self.with(Op::Shl, value, count.into()));
        self.binary(combine, first, second)
    }

    /// Multiplies the even bytes and the odd ones as the halves of words.
    pub(super) fn multiply_bytes(&mut self, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        if ty.bytes() < Machine::BLOCK_BYTES {
            return self.widened(Op::Mul, false, I16, &[a, b]);
        }
        let [a, b] = [a, b].map(|bytes| self.builder.bitcast(I16.lanes(ty.bytes() / 2), bytes));
        let even = self.binary(Op::Mul, a, b);
        let even = self.with(Op::And, even, 0xff);
        let (a, b) = (self.with(Op::ShrU, a, 8), self.with(Op::And, b, 0xff00));
        let odd = self.binary(Op::Mul, a, b);
        let both = self.binary(Op::Or, even, odd);
        self.builder.bitcast(ty, both)
    }

    pub(super) fn multiply_high(&mut self, signed: bool, a: Value, b: Value) -> Value {
        let ty = self.ty(a);
        let bits = ty.lane_bits();
        let op = if signed { Op::MulHiS } else { Op::MulHiU };
        if bits == 8 || bits < 64 && !ty.is_vector() {
            let [a, b] = [a, b].map(|factor| self.widen_factor(signed, factor));
            let product = self.binary(Op::Mul, a, b);
            let high = self.with(Op::ShrU, product, bits.into());
            return self.op(Op::Narrow, ty, &[high]);
        }
        if self.has(op, ty) {
            return self.builder.binary(op, a, b);
        }
        if signed {
            // Read as unsigned, a negative factor adds the other factor to the high half.
            let unsigned = self.multiply_high(false, a, b);
            return [(a, b), (b, a)].into_iter().fold(unsigned, |high, (factor, other)| {
                let sign = self.sign_fill(factor);
                let excess = self.binary(Op::And, sign, other);
                self.binary(Op::Sub, high, excess)
            });
        }
        // Long multiplication, with digits of half a lane.
        let digits = |this: &mut Self, value| {
            [this.with(Op::And, value, ty.lane_ones() >> (bits / 2)), this.with(Op::ShrU, value, (bits / 2).into())]
        };
        let multiply_add = |this: &mut Self, a, b, carry| {
            let product = this.binary(Op::Mul, a, b);
            this.binary(Op::Add, product, carry)
        };
        let ([a_low, a_high], [b_low, b_high]) = (digits(self, a), digits(self, b));
        let lowest = self.binary(Op::Mul, a_low, b_low);
        let [_, carry] = digits(self, lowest);
        let first = multiply_add(self, a_high, b_low, carry);
        let [first_low, first_high] = digits(self, first);
        let second = multiply_add(self, a_low, b_high, first_low);
        let [_, second_high] = digits(self, second);
        let high = multiply_add(self, a_high, b_high, first_high);
        self.binary(Op::Add, high, second_high)
    }

    fn widen_factor(&mut self, signed: bool, factor: Value) -> Value {
        let ty = self.ty(factor);
        let wide = ty.with_lane(int_type(2 * ty.lane_bits()));
        match self.builder.func.constant_of(factor) {
            Some(bits) => self.constant(wide, if signed { ty.signed(bits) as u64 } else { bits }),
            None => self.op(extension(signed), wide, &[factor]),
        }
    }

    /// Twice the high half, plus what the top two bits of the low half round to.
    pub(super) fn multiply_high_rounded(&mut self, a: Value, b: Value) -> Value {
        let (high, low) = (self.multiply_high(true, a, b), self.binary(Op::Mul, a, b));
        let quarters = self.with(Op::ShrU, low, u64::from(self.ty(a).lane_bits()) - 2);
        let raised = self.with(Op::Add, quarters, 1);
        let (halves, doubled) = (self.with(Op::ShrU, raised, 1), self.binary(Op::Add, high, high));
        self.binary(Op::Add, doubled, halves)
    }

    /// The low half and the high half of each lane, each extended to fill a lane.
    fn halves_of_lanes(&mut self, signed: bool, value: Value) -> [Value; 2] {
        let half = u64::from(self.ty(value).lane_bits() / 2);
        if !signed {
            return [self.with(Op::And, value, (1 << half) - 1), self.with(Op::ShrU, value, half)];
        }
        let raised = self.with(Op::Shl, value, half);
        [raised, value].map(|value| self.with(Op::ShrS, value, half))
    }

    pub(super) fn dot_pairs(&mut self, a: Value, b: Value) -> Value {
        let [[a_low, a_high], [b_low, b_high]] = [a, b].map(|pairs| self.halves_of_lanes(true, pairs));
        let (low, high) = (self.binary(Op::Mul, a_low, b_low), self.binary(Op::Mul, a_high, b_high));
        self.binary(Op::Add, low, high)
    }

    /// Extends the even bytes and the odd ones to 16 bits, and multiplies those in pairs.
    pub(super) fn dot_bytes(&mut self, unsigned: Value, signed: Value) -> Value {
        let ty = self.ty(unsigned);
        if 2 * ty.lane_count() > MOST_LANES {
            return self.lane_by_lane(Op::DotBytes, ty, &[unsigned, signed]);
        }
        let [[a_even, a_odd], [b_even, b_odd]] = [(false, unsigned), (true, signed)].map(|(is_signed, bytes)| {
            let words = self.builder.bitcast(I16.lanes(2 * ty.lane_count()), bytes);
            self.halves_of_lanes(is_signed, words).map(|words| self.builder.bitcast(ty, words))
        });
        let (even, odd) = (self.binary(Op::DotPairs, a_even, b_even), self.binary(Op::DotPairs, a_odd, b_odd));
        self.binary(Op::Add, even, odd)
    }
}
