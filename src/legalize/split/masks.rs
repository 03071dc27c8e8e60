//! Splits masks: converts them between lane widths, and reads them into scalars.

use super::{Shape, Splitter};
use crate::ir::types::{I8, I64};
use crate::ir::{IntCC, Op, Type, TypeExt, Value, Values, int_type};
use crate::legalize::shuffles::concat_pairs;

impl Splitter<'_> {
    /// The registers of a mask that governs data with lanes of `bits`.
    pub(super) fn mask_at(&mut self, mask: Value, bits: u32) -> Values {
        let (ty, own) = (self.old.ty(mask), self.widths.of(mask));
        if bits == own {
            return self.pieces[mask].clone();
        }
        if self.old.constant_lanes(mask).is_some() {
            return self.constant_pieces(mask, self.shape_at(ty, bits));
        }
        match self.unconverted.get(&(mask, bits)) {
            Some(pieces) => pieces.clone(),
            None => self.resize_mask(self.pieces[mask].clone(), ty, own, bits),
        }
    }

    pub(super) fn resize_mask(&mut self, pieces: Values, ty: Type, from: u32, to: u32) -> Values {
        if self.machine.mask_registers {
            return self.regroup(&pieces, self.shape_at(ty, from).lanes, 0, self.shape_at(ty, to));
        }
        let op = if to > from { Op::ExtS } else { Op::MaskNarrow };
        self.convert_pieces(op, pieces, ty.with_lane(int_type(from)), ty.with_lane(int_type(to)))
    }

    /// Mask registers of a given shape, from lane `start` on. Each of `pieces` holds `lanes_each` real lanes.
    pub(super) fn regroup(&mut self, pieces: &[Value], lanes_each: u32, start: u32, shape: Shape) -> Values {
        // A new register is a part of one old one, or joins several whole ones.
        let part_lanes = lanes_each.min(shape.lanes);
        let mut regrouped = Values::new();
        for first_lane in (start..).step_by(shape.lanes as usize).take(shape.count as usize) {
            let sources = &pieces[(first_lane / lanes_each) as usize..][..(shape.lanes / part_lanes) as usize];
            let part_number = first_lane % lanes_each / part_lanes;
            let parts = sources.iter().map(|&piece| self.b.part(piece, part_lanes, part_number)).collect();
            let joined = concat_pairs(&mut self.b, parts);
            regrouped.push(self.b.fit(joined, shape.register.lane_count()));
        }
        regrouped
    }

    /// A mask for an access, in which the lanes that widening added are off.
    pub(super) fn exact_mask(&mut self, mask: Value, bits: u32) -> Values {
        let mut pieces = self.mask_at(mask, bits);
        let shape = self.shape_at(self.old.ty(mask), bits);
        pieces[0] = self.keep_lanes(pieces[0], shape.lanes);
        pieces
    }

    /// A mask register with all lanes from `count` on turned off.
    pub(super) fn keep_lanes(&mut self, mask: Value, count: u32) -> Value {
        let ty = self.b.ty(mask);
        if count == ty.lane_count() {
            return mask;
        }
        let kept: Vec<u64> = (0..ty.lane_count()).map(|lane| if lane < count { u64::MAX } else { 0 }).collect();
        let kept = self.b.func.constant_vector(ty, &kept);
        self.b.binary(Op::And, mask, kept)
    }

    /// The mask with a condition in every lane.
    pub(super) fn splat_mask(&mut self, register: Type, condition: Value) -> Value {
        if let Some(bits) = self.b.func.constant_of(condition) {
            return self.b.constant(register, bits.wrapping_neg());
        }
        if register.is_mask() {
            return self.b.splat(register, condition);
        }
        let one = self.b.resize(Op::ExtU, register.lane_type(), condition);
        let ones = self.b.unary(Op::Neg, one);
        self.b.splat(register, ones)
    }

    /// `Any`, `All` and `MaskBits`.
    pub(super) fn read_mask(&mut self, op: Op, mask: Value) -> Value {
        let (shape, pieces) = (self.shape_of(mask), self.pieces[mask].clone());
        let is_widened = shape.lanes < shape.register.lane_count();
        if op != Op::MaskBits && !is_widened {
            let combine = if op == Op::Any { Op::Or } else { Op::And };
            let all = pieces[1..].iter().fold(pieces[0], |all, &piece| self.b.binary(combine, all, piece));
            return self.b.op(op, I8, &[all]);
        }
        let mut bits = self.b.op(Op::MaskBits, I64, &pieces[..1]);
        for (&piece, index) in pieces[1..].iter().zip(1..) {
            let more = self.b.op(Op::MaskBits, I64, &[piece]);
            let more = self.b.with_constant(Op::Shl, more, u64::from(index * shape.lanes));
            bits = self.b.binary(Op::Or, bits, more);
        }
        if !is_widened {
            return bits;
        }
        // The lanes that widening added may hold anything.
        let all_on = (1 << shape.lanes) - 1;
        let bits = self.b.with_constant(Op::And, bits, all_on);
        let (cc, other) = match op {
            Op::MaskBits => return bits,
            Op::Any => (IntCC::NotEqual, 0),
            _ => (IntCC::Equal, all_on),
        };
        let other = self.b.constant(I64, other);
        self.b.icmp(cc, bits, other)
    }
}
