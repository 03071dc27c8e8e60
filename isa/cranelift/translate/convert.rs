//! Conversions between lane types.
//!
//! The two sides of a conversion may differ in their number of lanes. Only the first lanes count then.

use super::{New, NotLegal, Translated, Translator};
use crate::ir::types::{F32, F32X4, F64, F64X2, I16, I16X8, I32, I32X4, I64X2};
use crate::ir::{FloatCC, Op, Type, TypeExt, Value, semantics};
use crate::isa::cranelift::neon;
use cranelift_codegen::ir::{InstBuilder, Opcode};

/// A half of a register, or of each lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Half {
    Low,
    High,
}

impl Translator<'_> {
    pub(super) fn convert(&mut self, op: Op, to: Type, args: &[Value]) -> Translated<New> {
        match *args {
            [value] if !to.is_vector() => self.convert_scalar(op, to, value),
            [value] if op.is_narrowing() => Ok(self.narrow(op, to, value)),
            [value] => self.convert_vector(op, to, value),
            [low, high] => {
                let pair = [self.get(low), self.get(high)];
                Ok(match op {
                    Op::NarrowSatS => self.binary(Opcode::Snarrow, pair[0], pair[1]),
                    Op::NarrowSatU => self.binary(Opcode::Unarrow, pair[0], pair[1]),
                    _ => self.pack_halves(to, pair, Half::Low),
                })
            }
            _ => Err(NotLegal),
        }
    }

    fn convert_scalar(&mut self, op: Op, to: Type, value: Value) -> Translated<New> {
        let value = self.get(value);
        Ok(match op {
            Op::ToS => self.truncate(to, to, value),
            Op::FromHalf => {
                let halves = self.cursor.ins().splat(I16X8, value);
                let floats = self.neon(neon::FROM_HALVES, F32X4, &[halves]);
                self.cursor.ins().extractlane(floats, 0)
            }
            Op::ToHalf => {
                let floats = self.cursor.ins().scalar_to_vector(F32X4, value);
                let halves = self.neon(neon::TO_HALVES, I16X8, &[floats]);
                self.cursor.ins().extractlane(halves, 0)
            }
            _ => self.unary_as(op.opcode().ok_or(NotLegal)?, to, value),
        })
    }

    fn convert_vector(&mut self, op: Op, to: Type, value: Value) -> Translated<New> {
        let lanes = (self.ty(value).lane_type(), to.lane_type());
        let mut operand = match (op, lanes) {
            (Op::ExtS | Op::ExtU, _) => return Ok(self.extend(op == Op::ExtS, to, value)),
            (Op::FromS | Op::FromU, (I32, F64)) => self.extend(op == Op::FromS, I64X2, value),
            _ => self.get(value),
        };
        if lanes.0 == F32 && to.lane_bits() == 64 {
            operand = self.cursor.ins().fvpromote_low(operand);
        }
        Ok(match (op, lanes) {
            (Op::FloatWiden, _) => operand,
            (Op::FloatNarrow, _) => self.cursor.ins().fvdemote(operand),
            (Op::FromHalf, (I16, _)) => self.neon(neon::FROM_HALVES, to, &[operand]),
            (Op::ToHalf, _) => self.neon(neon::TO_HALVES, to, &[operand]),
            (Op::ToS, (F64, I32)) => {
                let (wide, zero) = (self.truncate(I64X2, I32X4, operand), self.constant(I64X2, 0));
                self.binary(Opcode::Snarrow, wide, zero)
            }
            (Op::ToS, _) => self.truncate(to, to, operand),
            (Op::FromS | Op::FromU, (I32, F64)) => self.unary_as(op.opcode().ok_or(NotLegal)?, F64X2, operand),
            _ => self.unary_as(op.opcode().ok_or(NotLegal)?, to, operand),
        })
    }

    /// From floats to integers of the type `to`, for a result of the type `range`.
    ///
    /// A number out of range and NaN give the least integer, as on x86. CLIF saturates, which does that only for
    /// negative numbers.
    fn truncate(&mut self, to: Type, range: Type, value: New) -> New {
        let (from, size) = (self.new_ty(value), 1u64 << (range.lane_bits() - 1));
        let (bound, least) = (self.constant(from, semantics::from_f64(from, size as f64)), size.wrapping_neg());
        let least = self.constant(to, least);
        let saturated = self.cursor.ins().fcvt_to_sint_sat(to, value);
        let is_below_bound = self.compare_floats(FloatCC::LessThan, value, bound);
        self.select(is_below_bound, saturated, least)
    }

    /// Doubles the width of the lanes in one half of a register.
    pub(super) fn widen(&mut self, signed: bool, half: Half, vector: New) -> New {
        let opcode = match (signed, half) {
            (true, Half::Low) => Opcode::SwidenLow,
            (true, Half::High) => Opcode::SwidenHigh,
            (false, Half::Low) => Opcode::UwidenLow,
            (false, Half::High) => Opcode::UwidenHigh,
        };
        self.reused(opcode, vector)
    }

    /// Each step can take the high half of its operand, so lanes that were shuffled down are read where they were.
    fn extend(&mut self, signed: bool, to: Type, value: Value) -> New {
        let from = self.ty(value);
        let (source, mut offset) = self.first_bytes_of(value, from.lane_bytes() * to.lane_count());
        let source = self.get(source);
        let mut vector = self.cast(from, source);
        while self.new_ty(vector) != to {
            vector = self.widen(signed, if offset < 8 { Half::Low } else { Half::High }, vector);
            offset = offset % 8 * 2;
        }
        vector
    }

    /// One half of each lane of two registers, as lanes of the type `ty`.
    pub(super) fn pack_halves(&mut self, ty: Type, pair: [New; 2], half: Half) -> New {
        let size = ty.lane_bytes() as usize;
        let start = if half == Half::Low { 0 } else { size };
        self.shuffle_bytes(ty, pair, std::array::from_fn(|at| Some((at / size * 2 * size + start + at % size) as u8)))
    }

    fn narrow(&mut self, op: Op, to: Type, value: Value) -> New {
        let (from, mut vector) = (self.ty(value), self.get(value));
        if matches!(op, Op::Narrow | Op::MaskNarrow) {
            let (wide, narrow) = (from.lane_bytes() as usize, to.lane_bytes() as usize);
            let source = |at: usize| Some(at / narrow * wide + at % narrow).filter(|&source| source < 16);
            return self.shuffle_bytes(to, [vector; 2], std::array::from_fn(|at| source(at).map(|at| at as u8)));
        }
        while self.new_ty(vector) != to {
            // Each step reads its operand as signed, so only the last may give unsigned lanes.
            let is_last = self.new_ty(vector).lane_bits() == 2 * to.lane_bits();
            let opcode = if is_last && op == Op::NarrowSatU { Opcode::Unarrow } else { Opcode::Snarrow };
            vector = self.with(opcode, vector, 0);
        }
        vector
    }
}
