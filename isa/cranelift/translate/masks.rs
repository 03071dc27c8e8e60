//! Comparisons of lanes, blends, and tests of masks.
//!
//! A negation is left as a `bnot` on the outside, where a blend, a test or an `and` can take it in for nothing.

use super::{New, Translator};
use crate::ir::types::{I8X16, I16, I16X8, I32, I32X4, I64, I64X2};
use crate::ir::{CondCode, FloatCC, IntCC, Node, Type, Value};
use crate::isa::cranelift::neon;
use cranelift_codegen::ir::{InstBuilder, Opcode};

impl Translator<'_> {
    /// What a vector is the complement of, if it is known to be one.
    fn complement_of(&self, value: New) -> Option<New> {
        self.operand_of(self.uncast(value), Opcode::Bnot)
    }

    pub(super) fn not(&mut self, value: New) -> New {
        match self.complement_of(value) {
            Some(original) => self.cast(self.new_ty(value), original),
            None => self.unary(Opcode::Bnot, value),
        }
    }

    pub(super) fn compare_integers(&mut self, cc: IntCC, a: New, b: New) -> New {
        if cc == IntCC::NotEqual && self.new_ty(a).is_vector() {
            let equal = self.cursor.ins().icmp(IntCC::Equal, a, b);
            return self.not(equal);
        }
        self.cursor.ins().icmp(cc, a, b)
    }

    pub(super) fn compare_floats(&mut self, cc: FloatCC, a: New, b: New) -> New {
        use FloatCC::*;
        match cc {
            _ if !self.new_ty(a).is_vector() => self.cursor.ins().fcmp(cc, a, b),
            Ordered if a == b => self.compare_float_lanes(Equal, a, a),
            Ordered | Equal | LessThan | LessThanOrEqual | GreaterThan | GreaterThanOrEqual => {
                self.compare_float_lanes(cc, a, b)
            }
            OrderedNotEqual => {
                let [less, greater] = [LessThan, GreaterThan].map(|cc| self.compare_float_lanes(cc, a, b));
                self.binary(Opcode::Bor, less, greater)
            }
            // The others hold for NaN, which no comparison of lanes does.
            _ => {
                let fails = self.compare_floats(cc.complement(), a, b);
                self.not(fails)
            }
        }
    }

    /// On x86, Cranelift would merge a load into `cmpps` or `cmppd`, which fault unless the address is aligned.
    fn compare_float_lanes(&mut self, cc: FloatCC, a: New, b: New) -> New {
        let [a, b] = [a, b].map(|operand| if self.is_neon() { operand } else { self.opaque(operand) });
        self.cursor.ins().fcmp(cc, a, b)
    }

    /// Chooses by a condition, or by a mask whose register the result may take.
    pub(super) fn select(&mut self, condition: New, taken: New, other: New) -> New {
        if !self.new_ty(condition).is_vector() {
            return self.cursor.ins().select(condition, taken, other);
        }
        let mask = self.cast(self.new_ty(taken), condition);
        self.cursor.ins().bitselect(mask, taken, other)
    }

    /// `into`, with the bits of `from` where those of `mask` are set. The result may take the register of `into`.
    pub(super) fn insert_bits(&mut self, into: New, from: New, mask: New) -> New {
        if self.is_neon() {
            self.neon(neon::BIT, self.new_ty(into), &[into, from, mask])
        } else {
            self.select(mask, from, into)
        }
    }

    /// NEON has a blend that overwrites each of its three operands. This takes the one that needs no copy.
    pub(super) fn blend(&mut self, mask: Value, mut taken: Value, mut other: Value) -> New {
        let (mut bits, mut mask_dies) = (self.get(mask), self.dies_here(mask));
        if let Some(original) = self.complement_of(bits) {
            (bits, taken, other) = (original, other, taken);
            if let Node::Not { value } = self.func.node_of(mask) {
                mask_dies &= self.use_counts[value] == 1;
            }
        }
        // A variable that goes round a loop is best changed where it is.
        let is_overwritten =
            |value: Value| self.dies_here(value) && (!mask_dies || self.func.as_param(value).is_some());
        let (overwrites_other, overwrites_taken) = (is_overwritten(other), is_overwritten(taken));
        let (ty, taken, other) = (self.ty(taken), self.get(taken), self.get(other));
        if overwrites_other {
            self.insert_bits(other, taken, bits)
        } else if overwrites_taken && self.is_neon() {
            self.neon(neon::BIF, ty, &[taken, other, bits])
        } else {
            self.select(bits, taken, other)
        }
    }

    /// Whether any lane of a mask is on, or whether all are.
    ///
    /// Narrowing with saturation keeps a lane of zeros or of ones as it is, so the mask then fits a general register.
    pub(super) fn test_mask(&mut self, mask: Value, wants_all: bool) -> New {
        let mask = self.get(mask);
        let complement = self.complement_of(mask);
        let (pairs, zero) = (self.cast(I16X8, complement.unwrap_or(mask)), self.constant(I16X8, 0));
        let narrowed = self.binary(Opcode::Snarrow, pairs, zero);
        let words = self.cast(I64X2, narrowed);
        let mut word = self.cursor.ins().extractlane(words, 0);
        // Each test is one of zero, which a branch makes by itself.
        if wants_all != complement.is_some() {
            word = self.with(Opcode::Iadd, word, 1);
        }
        self.icmp_with(if wants_all { IntCC::Equal } else { IntCC::NotEqual }, word, 0)
    }

    /// In each lane, the bit that stands for it in its byte of a mask's bits.
    fn lane_bits(&mut self, ty: Type) -> New {
        let bits: Vec<u64> = (0..ty.lane_count()).map(|lane| 1 << (lane % 8)).collect();
        self.constant_lanes(ty, &bits)
    }

    pub(super) fn mask_bits(&mut self, mask: Value) -> New {
        let mask = self.get(mask);
        let mask = self.cast(self.new_ty(mask).as_int(), mask);
        let bits = if self.is_neon() && self.new_ty(mask) == I32X4 {
            // Cranelift's `vhigh_bits` would spread the signs first, and load its constant each time.
            let lane_bits = self.lane_bits(I32X4);
            let own = self.binary(Opcode::Band, mask, lane_bits);
            let pairs = self.binary(Opcode::IaddPairwise, own, own);
            let sum = self.binary(Opcode::IaddPairwise, pairs, pairs);
            self.cursor.ins().extractlane(sum, 0)
        } else {
            self.cursor.ins().vhigh_bits(I32, mask)
        };
        // Cranelift would fold the extension in, and then miss that the sum is one instruction.
        let bits = self.opaque(bits);
        self.cursor.ins().uextend(I64, bits)
    }

    pub(super) fn mask_from_bits(&mut self, ty: Type, bits: Value) -> New {
        let (lanes, bits) = (ty.as_int(), self.get(bits));
        let spread = if lanes == I8X16 {
            let low_bits = self.cursor.ins().ireduce(I16, bits);
            let pairs = self.cursor.ins().splat(I16X8, low_bits);
            self.shuffle_bytes(lanes, [pairs; 2], std::array::from_fn(|lane| Some(lane as u8 / 8)))
        } else {
            let low_bits = if lanes == I64X2 { bits } else { self.cursor.ins().ireduce(lanes.lane_type(), bits) };
            self.cursor.ins().splat(lanes, low_bits)
        };
        let lane_bits = self.lane_bits(lanes);
        let own = self.binary(Opcode::Band, spread, lane_bits);
        let mask = self.cursor.ins().icmp(IntCC::Equal, own, lane_bits);
        self.cast(ty, mask)
    }
}
