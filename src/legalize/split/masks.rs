//! Gives each connected group of masks a lane width, and converts masks between widths.
//!
//! Comparisons, selects and accesses each vote for their data's width, more heavily in loops.

use super::{Shape, Splitter};
use crate::ir::types::{I8, I64};
use crate::ir::{Cfg, Func, IntCC, Loops, Machine, Op, Type, TypeExt, Value, Values, int_type, mask_type};
use crate::legalize::shuffles::concat_pairs;
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

pub(super) struct MaskWidths {
    /// Each mask's way to the leader of its group.
    leaders: SecondaryMap<Value, Option<Value>>,
    bits: SecondaryMap<Value, u8>,
}

impl MaskWidths {
    pub(super) fn choose(func: &Func, cfg: &Cfg, machine: &Machine) -> Self {
        let mut this =
            Self { leaders: SecondaryMap::new(), bits: SecondaryMap::with_default(machine.call_mask_bits as u8) };
        let loops = Loops::new(func, cfg);
        // A constant is made at whatever width each use wants, so it joins no group.
        let is_mask = |&value: &Value| func.ty(value).is_mask() && func.constant_of(value).is_none();
        let mut votes: Vec<(Value, u32, u64)> = Vec::new();
        for &block in cfg.order() {
            let weight = if func.is_cold(block) { 1 } else { 2 << (3 * loops.depth(block).min(12)) };
            for inst in func.insts(block) {
                let values = || func.args(inst).into_iter().chain(func.results(inst).iter().copied());
                let mut masks = values().filter(is_mask).peekable();
                let Some(&first) = masks.peek() else { continue };
                let mut data = values().map(|value| func.ty(value)).filter(|ty| ty.is_vector() && !ty.is_mask());
                let data = if let Op::Gather(..) = func.op(inst) { data.next_back() } else { data.next() };
                match (func.op(inst), data) {
                    (Op::Call(..) | Op::CallIndirect(_) | Op::Return, _) => {
                        votes.extend(masks.map(|mask| (mask, machine.call_mask_bits, weight)));
                    }
                    (_, Some(data)) => votes.push((first, data.lane_bits(), weight)),
                    (_, None) => masks.for_each(|mask| this.join(first, mask)),
                }
            }
            for edge in func.edges(block) {
                let passed = func.edge_args(edge).into_iter().zip(func.params(func.target(edge)));
                passed.filter(|(arg, _)| is_mask(arg)).for_each(|(arg, &param)| this.join(param, arg));
            }
        }
        let mut totals: FxHashMap<Value, [u64; 4]> = FxHashMap::default();
        for (mask, bits, weight) in votes {
            totals.entry(this.leader(mask)).or_default()[bits.ilog2() as usize - 3] += weight;
        }
        let masks: Vec<Value> = this.leaders.keys().filter(|&mask| this.leaders[mask].is_some()).collect();
        for mask in masks.into_iter().chain(totals.keys().copied()) {
            if let Some(total) = totals.get(&this.leader(mask)) {
                // Narrow masks take fewer registers, so they win a tie.
                this.bits[mask] = 8 << (0..4).rev().max_by_key(|&index| total[index]).unwrap_or(2);
            }
        }
        this
    }

    fn leader(&mut self, mut mask: Value) -> Value {
        while let Some(next) = self.leaders[mask] {
            self.leaders[mask] = self.leaders[next].or(Some(next));
            mask = next;
        }
        mask
    }

    fn join(&mut self, a: Value, b: Value) {
        let (a, b) = (self.leader(a), self.leader(b));
        if a != b {
            self.leaders[a.max(b)] = Some(a.min(b));
        }
    }

    pub(super) fn of(&self, mask: Value) -> u32 {
        self.bits[mask].into()
    }
}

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
        match self.compared.get(&(mask, bits)) {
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

    /// Mask registers of a given shape, from lane `start` on of ones that hold `each` real lanes.
    pub(super) fn regroup(&mut self, pieces: &[Value], each: u32, start: u32, shape: Shape) -> Values {
        let piece = |index: u32| {
            let first = start + index * shape.lanes;
            let (from, lanes) = ((first / each) as usize, each.min(shape.lanes));
            let sources = &pieces[from..][..(shape.lanes / lanes) as usize];
            let parts = sources.iter().map(|&piece| self.b.part(piece, lanes, first % each / lanes)).collect();
            let joined = concat_pairs(&mut self.b, parts);
            self.b.fit(joined, shape.register.lane_count())
        };
        (0..shape.count).map(piece).collect()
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
        if register == mask_type(register.lane_count()) {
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
        let every = (1 << shape.lanes) - 1;
        let bits = self.b.with_constant(Op::And, bits, every);
        let (cc, other) = match op {
            Op::MaskBits => return bits,
            Op::Any => (IntCC::NotEqual, 0),
            _ => (IntCC::Equal, every),
        };
        let other = self.b.constant(I64, other);
        self.b.icmp(cc, bits, other)
    }
}
