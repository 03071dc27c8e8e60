//! Multiplications of 32-bit and 64-bit lanes, which are slow or missing, unless the factors are known to be small.

use super::{Selector, operation_size};
use crate::analysis::range::Range;
use crate::ir::types::{I16, I32, I64};
use crate::ir::{Op, Type, TypeExt, Value};
use crate::isa::Features;
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::Reg;
use crate::isa::x86::shuffle::Domain;

/// Which 32 bits of a 64-bit product are wanted.
#[derive(Clone, Copy)]
pub(super) enum ProductHalf {
    Low = 0,
    High = 1,
}

impl Selector<'_> {
    pub(super) fn multiply_32(&mut self, ty: Type, a: Value, b: Value) -> Reg {
        // `pmaddwd` adds the products of the signed 16-bit halves of each lane. That is the whole product if both
        // factors fit a low half, and the high half of one is zero.
        let ranges = [a, b].map(|factor| Range::of(self.func, factor));
        if ranges.iter().all(|range| range.fits(I16)) && ranges.iter().any(|range| range.is_natural()) {
            self.binary(Pmaddwd, operation_size(ty), self.reg(a), self.reg(b))
        } else if self.has(Features::SSE41) {
            self.binary(Pmulld, operation_size(ty), self.reg(a), self.reg(b))
        } else {
            self.multiply_even_and_odd(Pmuludq, ty, [a, b], ProductHalf::Low)
        }
    }

    /// `pmuludq` and `pmuldq` multiply only the even 32-bit lanes, into 64 bits. A second one does the odd lanes, and
    /// a shuffle takes one half of each product.
    pub(super) fn multiply_even_and_odd(
        &mut self,
        opcode: Opcode,
        ty: Type,
        factors: [Value; 2],
        half: ProductHalf,
    ) -> Reg {
        const ODD_LANES_TO_EVEN: i32 = 0b11_11_01_01;
        let size = operation_size(ty);
        let even = self.binary(opcode, size, self.reg(factors[0]), self.reg(factors[1]));
        let [a, b] = factors.map(|factor| match self.func.op_of(factor) {
            Op::Splat => self.reg(factor),
            _ => self.unary_imm(Pshufd, size, self.reg(factor), ODD_LANES_TO_EVEN),
        });
        let odd = self.binary(opcode, size, a, b);
        let count = ty.lane_count() as u16;
        let lanes = (0..count).map(|lane| {
            let source_start = if lane % 2 == 0 { 0 } else { count };
            source_start + lane / 2 * 2 + half as u16
        });
        self.shuffle(ty.with_lane(I32), Domain::Integer, [even, odd], lanes)
    }

    /// Failing a better way, this is `low(a) * low(b) + ((high(a) * low(b) + high(b) * low(a)) << 32)`, without the
    /// terms that are known to be zero.
    pub(super) fn multiply_64(&mut self, size: u8, a: Value, b: Value) -> Reg {
        let ranges = [a, b].map(|factor| Range::of(self.func, factor));
        let [a_is_narrow, b_is_narrow] = ranges.map(|range| range.is_within(0, u32::MAX.into()));
        if a_is_narrow && b_is_narrow {
            return self.binary(Pmuludq, size, self.reg(a), self.reg(b));
        }
        if self.has(Features::SSE41) && ranges.iter().all(|range| range.fits(I32)) {
            return self.binary(Pmuldq, size, self.reg(a), self.reg(b));
        }
        if self.has(Features::AVX512) {
            return self.binary(Pmullq, size, self.reg(a), self.reg(b));
        }
        let low_product = self.binary(Pmuludq, size, self.reg(a), self.reg(b));
        let cross_products = if a_is_narrow {
            self.high_times_low(size, b, a)
        } else if b_is_narrow {
            self.high_times_low(size, a, b)
        } else {
            let first = self.high_times_low(size, a, b);
            let second = self.high_times_low(size, b, a);
            self.binary(Paddq, size, first, second)
        };
        let shifted = self.unary_imm(Psllq_imm, size, cross_products, 32);
        self.binary(Paddq, size, low_product, shifted)
    }

    /// The high 32 bits of each lane of `a`, times the low 32 bits of that of `b`.
    fn high_times_low(&mut self, size: u8, a: Value, b: Value) -> Reg {
        let high = match self.func.constant_of(a) {
            Some(bits) => self.splat_constant(I64.lanes(u32::from(size) / 8), bits >> 32),
            None => self.unary_imm(Psrlq_imm, size, self.reg(a), 32),
        };
        self.binary(Pmuludq, size, high, self.reg(b))
    }
}
