//! Products of integer lanes, and the sums that NEON does in the same instruction as a product or a shift.

use super::convert::Half;
use super::{New, Translator};
use crate::analysis::range::Range;
use crate::ir::types::{I32X4, I64X2};
use crate::ir::{Node, Op, Type, TypeExt, Value, int_type};
use crate::isa::cranelift::neon;
use cranelift_codegen::ir::Opcode;

/// The factors of a product whose lanes are twice as wide as theirs.
struct NarrowFactors {
    signed: bool,
    half: Half,
    factors: [New; 2],
}

/// The type of a register whose lanes are half as wide.
fn halved(ty: Type) -> Type {
    int_type(ty.lane_bits() / 2).lanes(2 * ty.lane_count())
}

impl Translator<'_> {
    /// How a value has been widened, and from what, if it has.
    fn widened_from(&self, value: New) -> Option<(bool, Half, New)> {
        let ways = [
            (Opcode::SwidenLow, true, Half::Low),
            (Opcode::SwidenHigh, true, Half::High),
            (Opcode::UwidenLow, false, Half::Low),
            (Opcode::UwidenHigh, false, Half::High),
        ];
        ways.into_iter().find_map(|(opcode, signed, half)| Some((signed, half, self.operand_of(value, opcode)?)))
    }

    /// A register whose `half` gives a factor when it is widened, if that is cheap to come by.
    fn narrow_factor(&mut self, factor: Value, signed: bool, half: Half) -> Option<New> {
        let (ty, new) = (self.ty(factor), self.get(factor));
        if let Some((_, _, source)) = self.widened_from(new).filter(|way| (way.0, way.1) == (signed, half)) {
            return Some(source);
        }
        let (narrow, range) = (halved(ty), Range::of(self.func, factor));
        if !(if signed { range.fits(narrow) } else { range.fits_unsigned(narrow) }) {
            return None;
        }
        match self.func.constant_lanes(factor) {
            Some(lanes) => Some(self.constant_lanes(narrow, &lanes.repeat(2))),
            // A shuffle is worth it only where the whole product would take many instructions.
            None => (ty == I64X2).then(|| self.pack_halves(I32X4, [new; 2], Half::Low)),
        }
    }

    fn narrow_factors(&mut self, a: Value, b: Value) -> Option<NarrowFactors> {
        let operands = self.get_all(&[a, b]);
        let (signed, half) = match operands.iter().find_map(|&operand| self.widened_from(operand)) {
            Some((signed, half, _)) => (signed, half),
            None if self.ty(a) == I64X2 => (!Range::of(self.func, a).is_natural(), Half::Low),
            None => return None,
        };
        let factors = [self.narrow_factor(a, signed, half)?, self.narrow_factor(b, signed, half)?];
        Some(NarrowFactors { signed, half, factors })
    }

    /// Cranelift makes one widening multiplication of two factors that are widened in the same way.
    pub(super) fn multiply(&mut self, a: Value, b: Value) -> New {
        let [a, b] = match self.narrow_factors(a, b) {
            Some(NarrowFactors { signed, half, factors }) => factors.map(|factor| self.widen(signed, half, factor)),
            None => [self.get(a), self.get(b)],
        };
        self.binary(Opcode::Imul, a, b)
    }

    /// Adds a product or a shifted value to `total`, or subtracts a product, in one instruction and in place.
    pub(super) fn accumulate(&mut self, op: Op, total: Value, term: Value) -> Option<New> {
        let is_only_for_this = self.use_counts[term] == 1 && self.is_local(term);
        if !self.is_neon() || !is_only_for_this || !self.dies_here(total) {
            return None;
        }
        let (ty, subtracts, total) = (self.ty(total), op == Op::Sub, self.get(total));
        match self.func.node_of(term) {
            Node::Mul { a, b } if let Some(NarrowFactors { signed, half, factors }) = self.narrow_factors(a, b) => {
                let instruction = neon::multiply_add_long(signed, subtracts, half == Half::High).on(halved(ty));
                Some(self.neon(instruction, ty, &[total, factors[0], factors[1]]))
            }
            Node::Mul { a, b } if ty != I64X2 => {
                let operands = [total, self.get(a), self.get(b)];
                Some(self.neon(if subtracts { neon::MLS } else { neon::MLA }.on(ty), ty, &operands))
            }
            Node::ShrU { value, count } | Node::ShrS { value, count } if !subtracts && !self.ty(count).is_vector() => {
                let count = self.func.constant_of(count)? % u64::from(ty.lane_bits());
                if count == 0 {
                    return None;
                }
                let instruction = neon::shift_right_and_add(self.func.op_of(term) == Op::ShrS, ty, count as u32);
                let operands = [total, self.get(value)];
                Some(self.neon(instruction, ty, &operands))
            }
            _ => None,
        }
    }
}
