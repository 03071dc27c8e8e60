//! Integer arithmetic, comparison and bit counting.

use super::{Expander, Shifts, extension, sign_bit};
use crate::ir::types::{F32, I8, I16, I32};
use crate::ir::{CondCode, IntCC, MOST_LANES, Machine, Node, Op, Type, TypeExt, Value};

impl Expander<'_> {
    pub(super) fn integer(&mut self, node: Node, ty: Type) -> Option<Value> {
        Some(match node {
            Node::MinS { a, b } => self.choose(IntCC::SignedLessThan, a, b),
            Node::MinU { a, b } => self.choose(IntCC::UnsignedLessThan, a, b),
            Node::MaxS { a, b } => self.choose(IntCC::SignedGreaterThan, a, b),
            Node::MaxU { a, b } => self.choose(IntCC::UnsignedGreaterThan, a, b),
            Node::Abs { value } => {
                let sign = self.sign_fill(value);
                let flipped = self.binary(Op::Xor, value, sign);
                self.binary(Op::Sub, flipped, sign)
            }
            Node::Mul { a, b } if let Some(shifts) = Shifts::for_factor(self.builder.func, b) => {
                self.multiply_by_shifts(a, shifts)
            }
            Node::MulHiRound { a, b } => self.multiply_high_rounded(a, b),
            Node::DotPairs { a, b } => self.dot_pairs(a, b),
            Node::DotBytes { unsigned, signed } => self.dot_bytes(unsigned, signed),
            Node::AbsDiffU { a, b } if self.has(Op::SubSatU, ty) => {
                let (one, other) = (self.binary(Op::SubSatU, a, b), self.binary(Op::SubSatU, b, a));
                self.binary(Op::Or, one, other)
            }
            Node::AbsDiffU { a, b } => {
                let (greater, smaller) = (self.binary(Op::MaxU, a, b), self.binary(Op::MinU, a, b));
                self.binary(Op::Sub, greater, smaller)
            }
            Node::SumAbsDiff { a, b } => self.sum_of_differences(a, b),
            Node::Mul { a, b } if ty.lane_bits() == 8 => self.multiply_bytes(a, b),
            Node::MulHiS { a, b } => self.multiply_high(true, a, b),
            Node::MulHiU { a, b } => self.multiply_high(false, a, b),
            Node::AddSatU { a, b } if !ty.is_vector() || !self.has(Op::MinU, ty) => {
                let sum = self.binary(Op::Add, a, b);
                let has_wrapped = self.icmp(IntCC::UnsignedLessThan, sum, a);
                self.constant_if(has_wrapped, ty.lane_ones(), sum)
            }
            Node::AddSatU { a, b } => {
                let room = self.unary(Op::Not, a);
                let most = self.binary(Op::MinU, b, room);
                self.binary(Op::Add, a, most)
            }
            Node::SubSatU { a, b } if ty.is_vector() && !self.has(Op::MaxU, ty) => {
                let (difference, wraps) = (self.binary(Op::Sub, a, b), self.icmp(IntCC::UnsignedLessThan, a, b));
                self.constant_if(wraps, 0, difference)
            }
            Node::SubSatU { a, b } => {
                let least = self.binary(Op::MaxU, a, b);
                self.binary(Op::Sub, least, b)
            }
            Node::AddSatS { a, b } => self.saturate(true, a, b),
            Node::SubSatS { a, b } => self.saturate(false, a, b),
            Node::AvgU { a, b } => {
                let (either, differing) = (self.binary(Op::Or, a, b), self.binary(Op::Xor, a, b));
                let half = self.with(Op::ShrU, differing, 1);
                self.binary(Op::Sub, either, half)
            }
            Node::Popcnt { value } if ty.lane_bits() < 32 && self.has(Op::Popcnt, ty.with_lane(I32)) => {
                self.widened(Op::Popcnt, false, I32, &[value])
            }
            Node::Popcnt { value }
                if (Machine::BLOCK_BYTES..=MOST_LANES).contains(&ty.bytes()) && self.has(Op::ByteLookup, ty) =>
            {
                self.count_ones_by_table(value)
            }
            Node::Popcnt { value } => self.count_ones(value),
            Node::Clz { value } => self.leading_zeros(value),
            Node::Ctz { value } => self.trailing_zeros(value),
            Node::Icmp { cc, a, b } => self.compare_in_halves(cc, a, b),
            _ => return None,
        })
    }

    /// Does an operation in wider lanes.
    pub(super) fn widened<const N: usize>(&mut self, op: Op, signed: bool, lane: Type, args: &[Value; N]) -> Value {
        let ty = self.ty(*args.first().expect("the operation has an operand"));
        let wide = args.map(|arg| self.cast(extension(signed), lane, arg));
        let result = self.op(op, ty.with_lane(lane), &wide);
        self.op(Op::Narrow, ty, &[result])
    }

    /// Every bit of a lane set to its sign.
    pub(super) fn sign_fill(&mut self, a: Value) -> Value {
        self.with(Op::ShrS, a, u64::from(self.ty(a).lane_bits()) - 1)
    }

    fn choose(&mut self, cc: IntCC, a: Value, b: Value) -> Value {
        let holds = self.icmp(cc, a, b);
        self.select(holds, a, b)
    }

    fn sum_of_differences(&mut self, a: Value, b: Value) -> Value {
        let mut sum = self.constant(self.ty(a), 0);
        for position in (0..64).step_by(8) {
            let [a, b] = [a, b].map(|bytes| {
                let shifted = self.with(Op::ShrU, bytes, position);
                self.with(Op::And, shifted, 0xff)
            });
            let difference = self.binary(Op::AbsDiffU, a, b);
            sum = self.binary(Op::Add, difference, sum);
        }
        sum
    }

    fn saturate(&mut self, adds: bool, a: Value, b: Value) -> Value {
        let wrapped = self.binary(if adds { Op::Add } else { Op::Sub }, a, b);
        let (changed, opposed) = (self.binary(Op::Xor, a, wrapped), self.binary(Op::Xor, a, b));
        let overflow = self.binary(if adds { Op::AndNot } else { Op::And }, changed, opposed);
        let overflow = self.icmp_with(IntCC::SignedLessThan, overflow, 0);
        let sign = self.sign_fill(a);
        let bound = self.with(Op::Xor, sign, sign_bit(self.ty(a)) - 1);
        self.select(overflow, bound, wrapped)
    }

    /// Sums bits in pairs, then in nibbles, then in ever wider fields.
    fn count_ones(&mut self, a: Value) -> Value {
        let shifted = self.with(Op::ShrU, a, 1);
        let odd = self.with(Op::And, shifted, 0x5555_5555_5555_5555);
        let pairs = self.binary(Op::Sub, a, odd);
        let shifted = self.with(Op::ShrU, pairs, 2);
        let [low, high] = [pairs, shifted].map(|pairs| self.with(Op::And, pairs, 0x3333_3333_3333_3333));
        let mut sums = self.binary(Op::Add, low, high);
        for width in [4, 8, 16, 32].into_iter().take(self.ty(a).lane_bytes().ilog2() as usize + 1) {
            let shifted = self.with(Op::ShrU, sums, width);
            sums = self.binary(Op::Add, sums, shifted);
            if width == 4 {
                sums = self.with(Op::And, sums, 0x0f0f_0f0f_0f0f_0f0f);
            }
        }
        self.with(Op::And, sums, 0x7f)
    }

    /// Looks up each half of each byte, and sums the bytes of a lane.
    fn count_ones_by_table(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let (bytes, pairs) = (I8.lanes(ty.bytes()), I16.lanes(ty.bytes() / 2));
        let counts: Vec<u64> = (0..ty.bytes()).map(|place| (place % 16).count_ones().into()).collect();
        let table = self.builder.func.constant_vector(bytes, &counts);
        let low = self.builder.bitcast(pairs, a);
        let high = self.with(Op::ShrU, low, 4);
        let [low, high] = [low, high].map(|nibbles| {
            let nibbles = self.with(Op::And, nibbles, 0x0f0f);
            let indices = self.builder.bitcast(bytes, nibbles);
            self.builder.binary(Op::ByteLookup, table, indices)
        });
        let sums = self.binary(Op::Add, low, high);
        match ty.lane_bytes() {
            1 => sums,
            8 => {
                let sums = self.builder.bitcast(ty, sums);
                self.with(Op::SumAbsDiff, sums, 0)
            }
            size => {
                // The product has the sum of both bytes in its high one.
                let sums = self.builder.bitcast(pairs, sums);
                let raised = self.with(Op::Mul, sums, 0x0101);
                let sums = self.with(Op::ShrU, raised, 8);
                let sums = self.builder.bitcast(ty, sums);
                if size == 2 { sums } else { self.with(Op::DotPairs, sums, 0x0001_0001) }
            }
        }
    }

    fn leading_zeros(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        match ty.lane_bits() {
            32 => {
                // Reads the exponent of the nearest float. Clearing a bit below the top one keeps it from rounding up.
                let shifted = self.with(Op::ShrU, a, 8);
                let thinned = self.binary(Op::AndNot, a, shifted);
                let float = self.cast(Op::FromS, F32, thinned);
                let bits = self.builder.bitcast(ty, float);
                let (exponent, of_top_bit) = (self.with(Op::ShrU, bits, 23), self.constant(ty, 127 + 31));
                let count = self.binary(Op::Sub, of_top_bit, exponent);
                let count = self.with(Op::MaxS, count, 0);
                self.with(Op::MinS, count, 32)
            }
            64 if ty.lane_count() > MOST_LANES / 2 => self.lane_by_lane(Op::Clz, ty, &[a]),
            // The low half counts only where the high half is zero.
            64 => {
                let halves = self.builder.bitcast(I32.lanes(2 * ty.lane_count()), a);
                let counts = self.unary(Op::Clz, halves);
                let (counts, all_high) = (self.builder.bitcast(ty, counts), self.constant(ty, 32));
                let (high, low) = (self.with(Op::ShrU, counts, 32), self.with(Op::And, counts, 0xff));
                let (is_zero, zero) = (self.icmp(IntCC::Equal, high, all_high), self.constant(ty, 0));
                let low = self.select(is_zero, low, zero);
                self.binary(Op::Add, high, low)
            }
            bits => {
                let count = self.widened(Op::Clz, false, I32, &[a]);
                self.with(Op::Sub, count, 32 - u64::from(bits))
            }
        }
    }

    fn trailing_zeros(&mut self, a: Value) -> Value {
        let ty = self.ty(a);
        let below = self.with(Op::Sub, a, 1);
        let trailing = self.binary(Op::AndNot, below, a);
        if self.has(Op::Popcnt, ty) || ty.lane_bits() != 32 && !self.has(Op::Clz, ty) {
            return self.unary(Op::Popcnt, trailing);
        }
        let (others, bits) = (self.unary(Op::Clz, trailing), self.constant(ty, ty.lane_bits().into()));
        self.binary(Op::Sub, bits, others)
    }

    /// Compares 64-bit lanes by computing 32 bits that tell the answer.
    fn compare_in_halves(&mut self, cc: IntCC, a: Value, b: Value) -> Value {
        let differing = self.binary(Op::Xor, a, b);
        let (test, telling) = match cc.unsigned() {
            IntCC::Equal | IntCC::NotEqual => {
                let raised = self.with(Op::Shl, differing, 32);
                (cc, self.binary(Op::Or, differing, raised))
            }
            IntCC::UnsignedGreaterThan | IntCC::UnsignedLessThanOrEqual => {
                return self.compare_in_halves(cc.swap_args(), b, a);
            }
            order => {
                // Where the top bits differ they decide; elsewhere the difference cannot overflow.
                let difference = self.binary(Op::Sub, a, b);
                let less = self.bit_select(differing, if order == cc { b } else { a }, difference);
                let wanted = order == IntCC::UnsignedLessThan;
                (if wanted { IntCC::SignedLessThan } else { IntCC::SignedGreaterThanOrEqual }, less)
            }
        };
        let high = self.with(Op::ShrU, telling, 32);
        let high = self.cast(Op::Narrow, I32, high);
        self.icmp_with(test, high, 0)
    }
}
