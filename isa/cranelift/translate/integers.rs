//! The operations on integer lanes that are no single instruction of CLIF.

use super::convert::Half;
use super::{New, Translator};
use crate::analysis::range::Range;
use crate::ir::types::{I8X16, I16X8};
use crate::ir::{IntCC, Node, Op, Type, TypeExt, Value, int_type};
use crate::isa::cranelift::neon;
use cranelift_codegen::ir::Opcode;

impl Translator<'_> {
    /// Gives `None` for any other operation.
    pub(super) fn on_integer_lanes(&mut self, op: Op, node: Node, ty: Type) -> Option<New> {
        Some(match node {
            Node::Shl { value, count } | Node::ShrU { value, count } | Node::ShrS { value, count }
                if self.ty(count).is_vector() =>
            {
                self.shift_by_lanes(op, value, count)
            }
            Node::Mul { a, b } => self.multiply(a, b),
            Node::Add { a, b } => self.accumulate(op, a, b).or_else(|| self.accumulate(op, b, a))?,
            Node::Sub { a, b } => self.accumulate(op, a, b)?,
            Node::MulHiS { a, b } | Node::MulHiU { a, b } => {
                let [low, high] = self.wide_products(op == Op::MulHiS, ty, a, b);
                self.pack_halves(ty, [low, high], Half::High)
            }
            Node::MulHiRound { a, b } => self.multiply_high_rounded(a, b),
            Node::DotPairs { a, b } => {
                let [low, high] = self.wide_products(true, I16X8, a, b);
                self.binary(Opcode::IaddPairwise, low, high)
            }
            Node::AbsDiffU { a, b } => {
                let operands = self.get_all(&[a, b]);
                self.neon(neon::UABD.on(ty), ty, &operands)
            }
            Node::SumAbsDiff { a, b } => {
                let operands = self.get_all(&[a, b]);
                let is_plain_sum = self.func.constant_of(b) == Some(0);
                let differences = if is_plain_sum { operands[0] } else { self.neon(neon::UABD, I8X16, &operands) };
                self.sum_bytes(ty, differences)
            }
            Node::Popcnt { value } => {
                let value = self.get(value);
                let bytes = self.cast(I8X16, value);
                let counts = self.unary(Opcode::Popcnt, bytes);
                self.sum_bytes(ty, counts)
            }
            Node::Clz { value } => {
                let value = self.get(value);
                self.neon(neon::CLZ.on(ty), ty, &[value])
            }
            _ => return None,
        })
    }

    /// NEON reads only the low byte of a count, and shifts right by a negative one.
    fn shift_by_lanes(&mut self, op: Op, value: Value, count: Value) -> New {
        let ty = self.ty(value);
        let (bits, is_right) = (u64::from(ty.lane_bits()), op != Op::Shl);
        let counts = if let Some(mut counts) = self.func.constant_lanes(count) {
            for count in &mut counts {
                *count = if is_right { bits.min(*count).wrapping_neg() } else { bits.min(*count) };
            }
            self.constant_lanes(ty, &counts)
        } else {
            let mut counts = self.get(count);
            if !Range::of(self.func, count).is_within(0, i8::MAX.into()) {
                counts = self.with(Opcode::Umin, counts, bits);
            }
            if is_right { self.reused(Opcode::Ineg, counts) } else { counts }
        };
        let (value, instruction) = (self.get(value), if op == Op::ShrS { neon::SSHL } else { neon::USHL });
        self.neon(instruction.on(ty), ty, &[value, counts])
    }

    /// The whole products of the low lanes and of the high lanes, of two vectors that are read as the type `ty`.
    fn wide_products(&mut self, signed: bool, ty: Type, a: Value, b: Value) -> [New; 2] {
        let factors = [a, b].map(|factor| {
            let factor = self.get(factor);
            self.cast(ty, factor)
        });
        [Half::Low, Half::High].map(|half| {
            let [a, b] = factors.map(|factor| self.widen(signed, half, factor));
            self.binary(Opcode::Imul, a, b)
        })
    }

    /// CLIF's product saturates where ours wraps, which is only if both factors are the least integer.
    fn multiply_high_rounded(&mut self, a: Value, b: Value) -> New {
        let least = 1 << (self.ty(a).lane_bits() - 1);
        let may_be_least = |factor| self.func.constant_lanes(factor).is_none_or(|lanes| lanes.contains(&least));
        let may_wrap = may_be_least(a) && may_be_least(b);
        let (a, b) = (self.get(a), self.get(b));
        let product = self.binary(Opcode::SqmulRoundSat, a, b);
        if !may_wrap {
            return product;
        }
        let greater = self.binary(Opcode::Smax, a, b);
        let wraps = self.icmp_with(IntCC::Equal, greater, least);
        self.binary(Opcode::Bxor, product, wraps)
    }

    /// The sum of the unsigned bytes in each lane of the type `ty`.
    fn sum_bytes(&mut self, ty: Type, mut sums: New) -> New {
        for step in 0..ty.lane_bytes().ilog2() {
            sums = self.neon(neon::UADDLP.on(int_type(8 << step)), ty, &[sums]);
        }
        sums
    }
}
