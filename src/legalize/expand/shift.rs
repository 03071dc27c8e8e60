//! Shifts of vectors, and rotations.

use super::{Expander, sign_bit};
use crate::ir::types::{I8, I16, I32, I64};
use crate::ir::{IntCC, MOST_LANES, Op, TypeExt, Value};

impl Expander<'_> {
    pub(super) fn shift_lanes(&mut self, op: Op, value: Value, count: Value) -> Value {
        let ty = self.ty(value);
        let most = u64::from(ty.lane_bits()) - 1;
        if !self.ty(count).is_vector() {
            return self.shift_by_scalar(op, value, count);
        }
        match self.builder.func.constant_of(count) {
            Some(bits) if bits > most && op != Op::ShrS => return self.constant(ty, 0),
            Some(bits) => return self.with(op, value, bits.min(most)),
            None => {}
        }
        if let Some([scalar]) = self.builder.func.matches(count, Op::Splat) {
            let bounded = self.with(Op::MinU, scalar, most);
            let shifted = self.binary(op, value, bounded);
            return self.shift_out(op, shifted, count);
        }
        if let Some(counts) = self.builder.func.constant_lanes(count).filter(|_| op == Op::Shl) {
            let factors: Vec<u64> = counts.iter().map(|&count| if count > most { 0 } else { 1 << count }).collect();
            let factors = self.builder.func.constant_vector(ty, &factors);
            return self.binary(Op::Mul, value, factors);
        }
        if op == Op::ShrS && self.has(Op::ShrU, ty) {
            let sign = self.sign_fill(value);
            let magnitude = self.binary(Op::Xor, value, sign);
            let shifted = self.binary(Op::ShrU, magnitude, count);
            return self.binary(Op::Xor, shifted, sign);
        }
        match [I16, I32].into_iter().find(|&lane| lane.bits() > ty.lane_bits() && self.has(op, ty.with_lane(lane))) {
            // A count that sign extension makes huge was too large already.
            Some(lane) => self.widened(op, op == Op::ShrS, lane, &[value, count]),
            None => self.shift_bit_by_bit(op, value, count),
        }
    }

    pub(super) fn rotate(&mut self, value: Value, count: Value) -> Value {
        let ty = self.ty(value);
        let (bits, size) = (u64::from(ty.lane_bits()), ty.lane_bytes() as u16);
        let (left, right) = match self.builder.func.constant_of(count).map(|count| count % bits) {
            Some(count)
                if count % 8 == 0 && ty.is_vector() && ty.bytes() <= MOST_LANES && self.has(Op::ByteLookup, ty) =>
            {
                return self.move_bytes(value, |place| (place + size - count as u16 / 8) % size);
            }
            Some(count) => (self.with(Op::Shl, value, count), self.with(Op::ShrU, value, (bits - count) % bits)),
            None => {
                let back = self.unary(Op::Neg, count);
                let [count, back] = [count, back].map(|count| self.with(Op::And, count, bits - 1));
                (self.binary(Op::Shl, value, count), self.binary(Op::ShrU, value, back))
            }
        };
        self.binary(Op::Or, left, right)
    }

    pub(super) fn reverse_bytes(&mut self, value: Value) -> Option<Value> {
        let ty = self.ty(value);
        let size = ty.lane_bytes() as u16;
        match size {
            1 => Some(value),
            2 => Some(self.with(Op::Rotl, value, 8)),
            _ => (ty.bytes() <= MOST_LANES).then(|| self.move_bytes(value, |place| size - 1 - place)),
        }
    }

    /// Gives each byte of each lane the one of that lane that `source` names.
    fn move_bytes(&mut self, value: Value, source: impl Fn(u16) -> u16) -> Value {
        let ty = self.ty(value);
        let size = ty.lane_bytes() as u16;
        let pattern: Vec<u16> = (0..ty.bytes() as u16).map(|at| at - at % size + source(at % size)).collect();
        let bytes = self.builder.bitcast(I8.lanes(ty.bytes()), value);
        let moved = self.builder.shuffle(bytes, bytes, &pattern);
        self.builder.bitcast(ty, moved)
    }

    /// Clears the lanes whose count is too large, unless the shift fills them with their sign.
    fn shift_out(&mut self, op: Op, shifted: Value, count: Value) -> Value {
        if op == Op::ShrS {
            return shifted;
        }
        let excess = self.with(Op::And, count, !(u64::from(self.ty(count).lane_bits()) - 1));
        let too_large = self.icmp_with(IntCC::NotEqual, excess, 0);
        self.constant_if(too_large, 0, shifted)
    }

    /// Shifts by each power of two, in the lanes whose count has that bit.
    fn shift_bit_by_bit(&mut self, op: Op, mut value: Value, count: Value) -> Value {
        let bits = u64::from(self.ty(value).lane_bits());
        let bounded = if op == Op::ShrS { self.with(Op::MinU, count, bits - 1) } else { count };
        for step in (0..bits.ilog2()).map(|bit| 1 << bit) {
            let bit = self.with(Op::And, bounded, step);
            let stays = self.icmp_with(IntCC::Equal, bit, 0);
            let shifted = self.with(op, value, step);
            value = self.select(stays, value, shifted);
        }
        self.shift_out(op, value, count)
    }

    fn shift_by_scalar(&mut self, op: Op, value: Value, count: Value) -> Value {
        let ty = self.ty(value);
        let most = u64::from(ty.lane_bits()) - 1;
        let known = self.builder.func.constant_of(count).map(|count| count & most);
        if op == Op::ShrS && known == Some(most) && self.has(Op::Icmp(IntCC::SignedLessThan), ty) {
            let (negative, zero) = (self.icmp_with(IntCC::SignedLessThan, value, 0), self.constant(ty, 0));
            return self.constant_if(negative, u64::MAX, zero);
        }
        if op == Op::Shl && known == Some(1) {
            return self.binary(Op::Add, value, value);
        }
        let shifted_constant = |this: &mut Self, op, bits: u64| match known {
            Some(count) => this.constant(ty, if op == Op::Shl { bits << count } else { bits >> count }),
            None => {
                let bits = this.constant(ty.lane_type(), bits);
                let shifted = this.binary(op, bits, count);
                this.spread(ty, shifted)
            }
        };
        if op == Op::ShrS {
            // Flipping the shifted sign bit and subtracting it spreads it upward.
            let (shifted, sign) = (self.binary(Op::ShrU, value, count), shifted_constant(self, Op::ShrU, sign_bit(ty)));
            let flipped = self.binary(Op::Xor, shifted, sign);
            return self.binary(Op::Sub, flipped, sign);
        }
        // Bytes shift as words, and then lose the bits that came from their neighbours.
        let bounded = match known {
            Some(count) => self.constant(I64, count),
            None => self.with(Op::And, count, most),
        };
        let words = self.builder.bitcast(I16.lanes(ty.bytes() / 2), value);
        let words = self.binary(op, words, bounded);
        let (bytes, own) = (self.builder.bitcast(ty, words), shifted_constant(self, op, 0xff));
        self.binary(Op::And, bytes, own)
    }
}
