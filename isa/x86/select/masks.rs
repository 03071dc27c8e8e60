//! Comparisons of lanes, blends, and tests of masks: in vector registers, or in mask registers.

use super::vector::integer_opcode;
use super::{Selector, by_float, by_lane, size_of};
use crate::ir::types::{I8, I32};
use crate::ir::{CondCode, FloatCC, IntCC, Op, Type, TypeExt, Value};
use crate::isa::x86::encode::Opcode::*;
use crate::isa::x86::features::Features;
use crate::isa::x86::inst::{Condition, Inst, MASK, Reg, Role, VECTOR};
use crate::isa::x86::shuffle::Domain;
use smallvec::SmallVec;

/// The immediate of `cmpps`. SSE has only those below 8.
fn float_predicate(cc: FloatCC) -> i32 {
    match cc {
        FloatCC::Equal => 0,
        FloatCC::LessThan => 1,
        FloatCC::LessThanOrEqual => 2,
        FloatCC::Unordered => 3,
        FloatCC::NotEqual => 4,
        FloatCC::UnorderedOrGreaterThanOrEqual => 5,
        FloatCC::UnorderedOrGreaterThan => 6,
        FloatCC::Ordered => 7,
        FloatCC::UnorderedOrEqual => 8,
        FloatCC::UnorderedOrLessThan => 9,
        FloatCC::UnorderedOrLessThanOrEqual => 10,
        FloatCC::OrderedNotEqual => 12,
        FloatCC::GreaterThanOrEqual => 13,
        FloatCC::GreaterThan => 14,
    }
}

/// The immediate of `vpcmpd`.
fn integer_predicate(cc: IntCC) -> i32 {
    match cc.unsigned() {
        IntCC::Equal => 0,
        IntCC::UnsignedLessThan => 1,
        IntCC::UnsignedLessThanOrEqual => 2,
        IntCC::NotEqual => 4,
        IntCC::UnsignedGreaterThanOrEqual => 5,
        _ => 6,
    }
}

fn low_bits(count: u32) -> u64 {
    u64::MAX >> (64 - count)
}

impl Selector<'_> {
    pub(super) fn is_mask_operation(&self, op: Op, ty: Type, args: &[Value]) -> bool {
        matches!(op, Op::Any | Op::All | Op::MaskBits | Op::MaskFromBits)
            || ty.is_mask()
            || op != Op::Select && self.ty(args[0]).is_mask()
    }

    pub(super) fn mask_operation(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let (a, b) = (self.reg(args[0]), self.reg(args[args.len() - 1]));
        let not_b = self.local.complements.get(&b).copied();
        Some(match op {
            Op::Any | Op::All => {
                let condition = self.test_mask(op, args[0]);
                self.set(condition)
            }
            Op::MaskBits => self.mask_bits(self.ty(args[0]), a),
            Op::MaskFromBits if !ty.is_mask() => self.lanes_from_bits(ty, args[0]),
            Op::MaskFromBits if let Some(bits) = self.func.constant_of(args[0]) => self.mask_constant(bits),
            Op::MaskFromBits => self.unary(Kmovq_in, 16, a),
            Op::Splat => self.mask_of_condition(args[0]),
            Op::Icmp(cc) => self.compare_integer_lanes(cc, args[0], args[1]),
            Op::Fcmp(cc) => self.compare_float_lanes(cc, args[0], args[1]),
            Op::And if let Some(not_b) = not_b => self.binary(Kandnq, 16, not_b, a),
            Op::And => self.binary(Kandq, 16, a, b),
            Op::AndNot => self.binary(Kandnq, 16, b, a),
            Op::Or => self.binary(Korq, 16, a, b),
            Op::Xor => self.binary(Kxorq, 16, a, b),
            Op::Not => {
                let complement = self.unary(Knotq, 16, a);
                self.local.complements.insert(complement, a);
                complement
            }
            Op::Select | Op::BitSelect => {
                let mask = if self.ty(args[0]).is_mask() { a } else { self.mask_of_condition(args[0]) };
                let (then, otherwise) =
                    (self.binary(Kandq, 16, mask, self.reg(args[1])), self.binary(Kandnq, 16, mask, b));
                self.binary(Korq, 16, then, otherwise)
            }
            Op::Part(0) => a,
            Op::Part(index) => self.unary_imm(Kshiftrq, 16, a, i32::from(index) * ty.lane_count() as i32),
            Op::Concat => self.concat_masks(ty.lane_count() / 2, a, b),
            Op::Extract(lane) => {
                let bits = self.unary(Kmovq_out, 16, a);
                let bits = self.unary_imm(Shr_imm, 8, bits, lane.into());
                self.unary_imm(And_imm, 4, bits, 1)
            }
            Op::Insert(lane) => {
                let (place, bit) = (self.mask_constant(1 << lane), self.mask_of_condition(args[1]));
                let (bit, rest) = (self.binary(Kandq, 16, place, bit), self.binary(Kandnq, 16, place, a));
                self.binary(Korq, 16, bit, rest)
            }
            Op::ExtS => self.unary(by_lane(ty, [Pmovm2b, Pmovm2w, Pmovm2d, Pmovm2q]), size_of(ty), a),
            _ => return None,
        })
    }

    fn mask_of_condition(&mut self, condition: Value) -> Reg {
        if let Some(bits) = self.func.constant_of(condition) {
            return self.mask_constant(if bits == 0 { 0 } else { u64::MAX });
        }
        let bits = self.all_or_nothing(condition);
        self.unary(Kmovq_in, 16, bits)
    }

    fn concat_masks(&mut self, lanes: u32, low: Reg, high: Reg) -> Reg {
        match lanes {
            _ if self.is_undefined(high) => low,
            8 => self.binary(Kunpckbw, 16, high, low),
            16 => self.binary(Kunpckwd, 16, high, low),
            32 => self.binary(Kunpckdq, 16, high, low),
            _ => {
                let keep = self.mask_constant(low_bits(lanes));
                let (low, high) = (self.binary(Kandq, 16, low, keep), self.unary_imm(Kshiftlq, 16, high, lanes as i32));
                self.binary(Korq, 16, low, high)
            }
        }
    }

    /// A bit for each lane, in a general register that is otherwise zero.
    pub(super) fn mask_bits(&mut self, ty: Type, mask: Reg) -> Reg {
        let size = size_of(ty);
        match (ty.is_mask(), ty.lane_count(), ty.lane_bytes()) {
            (true, 8, _) => self.unary(Kmovb_out, 16, mask),
            (true, 16, _) => self.unary(Kmovw_out, 16, mask),
            (true, 32, _) => self.unary(Kmovd_out, 16, mask),
            (true, 64, _) => self.unary(Kmovq_out, 16, mask),
            (true, lanes, _) => {
                let bits = self.unary(Kmovb_out, 16, mask);
                self.unary_imm(And_imm, 4, bits, low_bits(lanes) as i32)
            }
            (_, _, 8) => self.unary(Movmskpd, size, mask),
            (_, _, 4) => self.unary(Movmskps, size, mask),
            (_, _, 2) => {
                let high = if size == 32 { self.half(mask, 32, 1) } else { self.filled(16, 0) };
                let low = if size == 32 { self.half(mask, 32, 0) } else { mask };
                let bytes = self.binary(Packsswb, 16, low, high);
                self.unary(Pmovmskb, 16, bytes)
            }
            _ if size == 32 && !self.has(Features::AVX2) => {
                let [low, high] = [0, 1].map(|which| {
                    let half = self.half(mask, 32, which);
                    self.unary(Pmovmskb, 16, half)
                });
                let high = self.unary_imm(Shl_imm, 4, high, 16);
                self.binary(Or, 4, low, high)
            }
            _ => self.unary(Pmovmskb, size, mask),
        }
    }

    /// Sets the flags from a mask, and gives the condition under which `Any` or `All` holds.
    pub(super) fn test_mask(&mut self, op: Op, value: Value) -> Condition {
        let (ty, mask) = (self.ty(value), self.reg(value));
        let (all, mask, inverted) = match self.local.complements.get(&mask) {
            Some(&original) => (op == Op::Any, original, true),
            None => (op == Op::All, mask, false),
        };
        let condition = if ty.is_mask() && ty.lane_count() >= 8 {
            let opcode = [Kortestb, Kortestw, Kortestd, Kortestq][ty.lane_count().ilog2() as usize - 3];
            self.push(Inst::new(opcode, 16).a(mask).b(mask));
            if all { Condition::BELOW } else { Condition::NOT_EQUAL }
        } else {
            // A 16-bit lane gives two equal bits, which is as good as one here.
            let ty = if ty.lane_bytes() == 2 { I8.lanes(ty.bytes()) } else { ty };
            let bits = self.mask_bits(ty, mask);
            match all {
                true => self.push(Inst::new(Cmp_imm, 4).b(bits).imm(low_bits(ty.lane_count()) as i32)),
                false => self.push(Inst::new(Test, 4).a(bits).b(bits)),
            }
            if all { Condition::EQUAL } else { Condition::NOT_EQUAL }
        };
        if inverted { condition.inverse() } else { condition }
    }

    /// Gives each lane the byte that holds its bit, and tests that bit.
    fn lanes_from_bits(&mut self, ty: Type, bits: Value) -> Reg {
        let (size, lane_bytes) = (size_of(ty), ty.lane_bytes() as usize);
        let each_byte = |byte: &dyn Fn(usize) -> u8| -> SmallVec<[u8; 32]> {
            (0..size.into()).map(|at| byte(at / lane_bytes)).collect()
        };
        if let Some(bits) = self.func.constant_of(bits) {
            return self.pooled(VECTOR, &each_byte(&|lane| if bits >> lane & 1 == 1 { 0xff } else { 0 }));
        }
        let low = self.unary(Movd, 16, self.reg(bits));
        let sources = each_byte(&|lane| lane as u8 / 8);
        let spread =
            self.shuffle(I8.lanes(size.into()), Domain::Integer, [low, low], sources.into_iter().map(u16::from));
        let places = self.pooled(VECTOR, &each_byte(&|lane| 1 << (lane % 8)));
        let tested = self.binary(Pand, size, spread, places);
        self.binary(Pcmpeqb, size, tested, places)
    }

    /// Whether an operand had better come second, where it can be in memory.
    fn wants_memory(&self, value: Value) -> bool {
        self.is_constant(self.reg(value)) || matches!(self.nearby(value).0, Op::Load(_))
    }

    pub(super) fn compare_float_lanes(&mut self, cc: FloatCC, a: Value, b: Value) -> Reg {
        let ty = self.ty(a);
        let size = size_of(ty);
        let avx = self.has(Features::AVX);
        let swap = if avx { self.wants_memory(a) } else { float_predicate(cc) >= 8 };
        let (cc, a, b) = if swap { (cc.swap_args(), self.reg(b), self.reg(a)) } else { (cc, self.reg(a), self.reg(b)) };
        let opcode = match self.has(Features::AVX512) {
            true => by_float(ty, [Cmpps_mask, Cmppd_mask, Cmpps_mask, Cmppd_mask]),
            false => by_float(ty, [Cmpps, Cmppd, Cmpss, Cmpsd]),
        };
        let (combine, parts) = match cc {
            FloatCC::UnorderedOrEqual if !avx => (Orps, [FloatCC::Unordered, FloatCC::Equal]),
            FloatCC::OrderedNotEqual if !avx => (Andps, [FloatCC::Ordered, FloatCC::NotEqual]),
            _ => return self.binary_imm(opcode, size, a, b, float_predicate(cc)),
        };
        let [first, second] = parts.map(|cc| self.binary_imm(opcode, size, a, b, float_predicate(cc)));
        self.binary(combine, size, first, second)
    }

    pub(super) fn compare_integer_lanes(&mut self, cc: IntCC, a: Value, b: Value) -> Reg {
        let (cc, a, b) =
            if self.wants_memory(a) && !self.wants_memory(b) { (cc.swap_args(), b, a) } else { (cc, a, b) };
        let ty = self.ty(a);
        let size = size_of(ty);
        if self.has(Features::AVX512) {
            let unsigned = cc == cc.unsigned();
            let opcodes = if unsigned { [Pcmpub, Pcmpuw, Pcmpud, Pcmpuq] } else { [Pcmpb, Pcmpw, Pcmpd, Pcmpq] };
            return self.binary_imm(by_lane(ty, opcodes), size, self.reg(a), self.reg(b), integer_predicate(cc));
        }
        let equal = by_lane(ty, [Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpeqq]);
        let greater = by_lane(ty, [Pcmpgtb, Pcmpgtw, Pcmpgtd, Pcmpgtq]);
        let has_unsigned_bounds = ty.lane_bytes() == 1 || ty.lane_bytes() < 8 && self.has(Features::SSE41);
        match cc {
            IntCC::Equal => self.binary(equal, size, self.reg(a), self.reg(b)),
            IntCC::SignedGreaterThan => self.binary(greater, size, self.reg(a), self.reg(b)),
            IntCC::SignedLessThan => self.binary(greater, size, self.reg(b), self.reg(a)),
            IntCC::UnsignedLessThanOrEqual | IntCC::UnsignedGreaterThanOrEqual if has_unsigned_bounds => {
                let op = if cc == IntCC::UnsignedLessThanOrEqual { Op::MinU } else { Op::MaxU };
                let bound = self.binary(integer_opcode(op, ty).unwrap_or(equal), size, self.reg(a), self.reg(b));
                self.binary(equal, size, bound, self.reg(a))
            }
            IntCC::UnsignedGreaterThan | IntCC::UnsignedLessThan
                if !has_unsigned_bounds || self.func.constant_of(b).is_some() =>
            {
                let sign = 1 << (ty.lane_bits() - 1);
                let [a, b] = [a, b].map(|value| match self.func.constant_of(value) {
                    Some(bits) => self.splat_constant(ty, bits ^ sign),
                    None => self.with_splat(Pxor, ty, self.reg(value), sign),
                });
                if cc == IntCC::UnsignedGreaterThan {
                    self.binary(greater, size, a, b)
                } else {
                    self.binary(greater, size, b, a)
                }
            }
            _ => {
                let opposite = self.compare_integer_lanes(cc.complement(), a, b);
                self.complement(self.logic(size, &[]), size, opposite)
            }
        }
    }

    /// `Select` of vectors or of scalar floats.
    pub(super) fn select_lanes(&mut self, ty: Type, args: &[Value]) -> Reg {
        let size = size_of(ty);
        let mask = match self.nearby(args[0]) {
            _ if self.ty(args[0]).is_vector() => self.reg(args[0]),
            (Op::Fcmp(cc), operands) if self.ty(operands[0]) == ty => {
                self.compare_float_lanes(cc, operands[0], operands[1])
            }
            _ if self.has(Features::AVX512) => self.mask_of_condition(args[0]),
            _ => {
                let bits = self.all_or_nothing(args[0]);
                let low = self.unary(Movq, 16, bits);
                if ty.is_vector() { self.broadcast(I32.lanes(ty.bytes() / 4), low) } else { low }
            }
        };
        let (mask, then, otherwise) = match self.local.complements.get(&mask) {
            Some(&original) => (original, self.reg(args[2]), self.reg(args[1])),
            None => (mask, self.reg(args[1]), self.reg(args[2])),
        };
        if mask.class() == MASK {
            let inst = match self.is_filled(otherwise, 0) {
                true => Inst::new(by_lane(ty, [Vmovdqu8, Vmovdqu16, Movups, Movupd]), size),
                false => Inst::new(by_lane(ty, [Pblendmb, Pblendmw, Pblendmd, Pblendmq]), size).a(otherwise),
            };
            return self.make(inst.b(then).with(Role::K, mask));
        }
        if let Some(bytes) = self.body.constant_bytes(mask).filter(|bytes| bytes.len() >= size.into()) {
            let lanes = bytes.iter().step_by(ty.lane_bytes() as usize).take(ty.lane_count() as usize).zip(0..);
            let lanes: Vec<u16> =
                lanes.map(|(&byte, lane)| lane + u16::from(byte == 0) * ty.lane_count() as u16).collect();
            return self.shuffle(ty, Domain::of(ty), [then, otherwise], lanes.into_iter());
        }
        let logic = self.logic(size, &args[1..]);
        let float = logic.and == Andps;
        let blend = match (ty.lane_bytes(), self.has(Features::AVX)) {
            _ if self.is_filled(otherwise, 0) => return self.binary(logic.and, size, mask, then),
            _ if self.is_filled(then, 0) => return self.binary(logic.and_not, size, mask, otherwise),
            _ if self.is_filled(then, 0xff) => return self.binary(logic.or, size, mask, otherwise),
            _ if !self.has(Features::SSE41) => None,
            (4, true) if float => Some(Blendvps_vex),
            (8, true) if float => Some(Blendvpd_vex),
            (_, true) => (size == 16 || self.has(Features::AVX2)).then_some(Pblendvb_vex),
            (4, _) if float => Some(Blendvps),
            (8, _) if float => Some(Blendvpd),
            _ => Some(Pblendvb),
        };
        match blend {
            Some(opcode) => self.make(Inst::new(opcode, size).a(otherwise).b(then).with(Role::C, mask)),
            None => {
                let (then, otherwise) =
                    (self.binary(logic.and, size, then, mask), self.binary(logic.and_not, size, mask, otherwise));
                self.binary(logic.or, size, then, otherwise)
            }
        }
    }
}
