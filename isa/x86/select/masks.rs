//! Comparisons of lanes, blends, and operations on masks.
//!
//! With AVX-512, a mask has a type of its own, and is a bit for each lane in a mask register. Without it, a mask is an
//! ordinary vector whose lanes are 0 or -1, so only its comparisons, blends and tests need anything special.

use super::vector::{Logic, integer_opcode};
use super::{NotLegal, Selected, Selector, by_float, by_lane, operation_size};
use crate::ir::types::{I8, I32};
use crate::ir::{CondCode, FloatCC, IntCC, Node, Op, Type, TypeExt, Value};
use crate::isa::Features;
use crate::isa::x86::inst::{Condition, Inst, Role};
use crate::isa::x86::opcodes::Opcode::*;
use crate::isa::x86::registers::{MASK, Reg, VECTOR};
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
    /// Whether an operation tests a mask of either kind, or reads or writes a mask register other than to blend.
    pub(super) fn is_mask_operation(&self, op: Op, ty: Type, args: &[Value]) -> bool {
        matches!(op, Op::Any | Op::All | Op::MaskBits | Op::MaskFromBits)
            || ty.is_mask()
            || (op != Op::Select && args.iter().any(|&arg| self.ty(arg).is_mask()))
    }

    pub(super) fn mask_operation(&mut self, node: Node, ty: Type) -> Selected<Reg> {
        Ok(match node {
            Node::Any { mask } => {
                let condition = self.test_mask(Op::Any, mask);
                self.set(condition)
            }
            Node::All { mask } => {
                let condition = self.test_mask(Op::All, mask);
                self.set(condition)
            }
            Node::MaskBits { mask } => self.mask_bits(self.ty(mask), self.reg(mask)),
            Node::MaskFromBits { bits } if !ty.is_mask() => self.lanes_from_bits(ty, bits),
            Node::MaskFromBits { bits } if let Some(bits) = self.func.constant_of(bits) => self.mask_constant(bits),
            Node::MaskFromBits { bits } => self.unary(Kmovq_in, 16, self.reg(bits)),
            Node::Splat { scalar } => self.mask_of_condition(scalar),
            Node::Icmp { cc, a, b } => self.compare_integer_lanes(cc, a, b),
            Node::Fcmp { cc, a, b } => self.compare_float_lanes(cc, a, b),
            // `kandn` complements its first operand, which saves a `knot`.
            Node::And { a, b } if let Some(&original) = self.known.complements.get(&self.reg(b)) => {
                self.binary(Kandnq, 16, original, self.reg(a))
            }
            Node::And { a, b } => self.binary(Kandq, 16, self.reg(a), self.reg(b)),
            Node::AndNot { a, b } => self.binary(Kandnq, 16, self.reg(b), self.reg(a)),
            Node::Or { a, b } => self.binary(Korq, 16, self.reg(a), self.reg(b)),
            Node::Xor { a, b } => self.binary(Kxorq, 16, self.reg(a), self.reg(b)),
            Node::Not { value } => {
                let complement = self.unary(Knotq, 16, self.reg(value));
                self.known.complements.insert(complement, self.reg(value));
                complement
            }
            Node::Select { condition, taken, other } | Node::BitSelect { bits: condition, taken, other } => {
                let mask =
                    if self.ty(condition).is_mask() { self.reg(condition) } else { self.mask_of_condition(condition) };
                self.select_mask_bits(mask, self.reg(taken), self.reg(other))
            }
            // The bits above a mask may be anything, so its first part is the mask itself.
            Node::Part { number: 0, vector } => self.reg(vector),
            Node::Part { number, vector } => {
                self.unary_imm(Kshiftrq, 16, self.reg(vector), i32::from(number) * ty.lane_count() as i32)
            }
            Node::Concat { low, high } => self.concat_masks(ty.lane_count() / 2, self.reg(low), self.reg(high)),
            Node::Extract { lane, vector } => {
                let bits = self.unary(Kmovq_out, 16, self.reg(vector));
                let bits = self.unary_imm(Shr_imm, 8, bits, lane.into());
                self.unary_imm(And_imm, 4, bits, 1)
            }
            Node::Insert { lane, vector, scalar } => {
                let only_this_lane = self.mask_constant(1 << lane);
                let new = self.mask_of_condition(scalar);
                self.select_mask_bits(only_this_lane, new, self.reg(vector))
            }
            Node::Expand { packed, mask } => {
                let expand = Inst::new(if ty.lane_bytes() == 8 { Vexpandpd } else { Vexpandps }, operation_size(ty));
                self.make(expand.b(self.reg(packed)).with(Role::K, self.reg(mask)))
            }
            Node::ExtS { value } => {
                self.unary(by_lane(ty, [Pmovm2b, Pmovm2w, Pmovm2d, Pmovm2q]), operation_size(ty), self.reg(value))
            }
            _ => return Err(NotLegal),
        })
    }

    /// Takes each bit from one of two mask registers, as a third chooses.
    fn select_mask_bits(&mut self, chooser: Reg, then: Reg, otherwise: Reg) -> Reg {
        let then = self.binary(Kandq, 16, chooser, then);
        let otherwise = self.binary(Kandnq, 16, chooser, otherwise);
        self.binary(Korq, 16, then, otherwise)
    }

    /// A mask register with every lane on if a scalar is not zero, and none if it is.
    fn mask_of_condition(&mut self, condition: Value) -> Reg {
        if let Some(bits) = self.func.constant_of(condition) {
            return self.mask_constant(if bits == 0 { 0 } else { u64::MAX });
        }
        let bits = self.all_or_nothing(condition);
        self.unary(Kmovq_in, 16, bits)
    }

    /// Joins two masks of so many lanes each.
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
        if let Some(&bits) = self.known.mask_bits.get(&(mask, ty)) {
            return bits;
        }
        let bits = if ty.is_mask() {
            self.bits_of_mask_register(ty.lane_count(), mask)
        } else {
            self.bits_of_vector(ty, mask)
        };
        self.known.mask_bits.insert((mask, ty), bits);
        bits
    }

    fn bits_of_mask_register(&mut self, lanes: u32, mask: Reg) -> Reg {
        match lanes {
            8 => self.unary(Kmovb_out, 16, mask),
            16 => self.unary(Kmovw_out, 16, mask),
            32 => self.unary(Kmovd_out, 16, mask),
            64 => self.unary(Kmovq_out, 16, mask),
            _ => {
                let bits = self.unary(Kmovb_out, 16, mask);
                self.unary_imm(And_imm, 4, bits, low_bits(lanes) as i32)
            }
        }
    }

    fn bits_of_vector(&mut self, ty: Type, mask: Reg) -> Reg {
        let size = operation_size(ty);
        match ty.lane_bytes() {
            8 => self.unary(Movmskpd, size, mask),
            4 => self.unary(Movmskps, size, mask),
            // No instruction takes a bit from each 16-bit lane, so they are packed into bytes first.
            2 => {
                let high = if size == 32 { self.high_half(mask, 32) } else { self.filled(16, 0) };
                let low = if size == 32 { self.low_half(mask, 32) } else { mask };
                let bytes = self.binary(Packsswb, 16, low, high);
                self.unary(Pmovmskb, 16, bytes)
            }
            _ if self.needs_halves(size) => {
                let low = self.low_half(mask, 32);
                let low = self.unary(Pmovmskb, 16, low);
                let high = self.high_half(mask, 32);
                let high = self.unary(Pmovmskb, 16, high);
                let high = self.unary_imm(Shl_imm, 4, high, 16);
                self.binary(Or, 4, low, high)
            }
            _ => self.unary(Pmovmskb, size, mask),
        }
    }

    /// Sets the flags from a mask, and gives the condition under which `Any` or `All` holds.
    pub(super) fn test_mask(&mut self, op: Op, value: Value) -> Condition {
        let (ty, mask) = (self.ty(value), self.reg(value));
        match self.known.complements.get(&mask) {
            // Some lane of a complement is on if not all lanes of the original are, and the other way round.
            Some(&original) => self.test_lanes(if op == Op::Any { Op::All } else { Op::Any }, ty, original).inverse(),
            None => self.test_lanes(op, ty, mask),
        }
    }

    fn test_lanes(&mut self, op: Op, ty: Type, mask: Reg) -> Condition {
        if ty.is_mask() && ty.lane_count() >= 8 {
            // `kortest` sets the carry flag if all bits are set, and the zero flag if none is.
            let opcode = match ty.lane_count() {
                8 => Kortestb,
                16 => Kortestw,
                32 => Kortestd,
                _ => Kortestq,
            };
            self.push(Inst::new(opcode, 16).a(mask).b(mask));
            return if op == Op::All { Condition::BELOW } else { Condition::NOT_EQUAL };
        }
        // Read as bytes, a 16-bit lane gives two equal bits, which is as good as one here.
        let ty = if ty.lane_bytes() == 2 { I8.lanes(ty.bytes()) } else { ty };
        let bits = self.mask_bits(ty, mask);
        if op == Op::All {
            self.push(Inst::new(Cmp_imm, 4).b(bits).imm(low_bits(ty.lane_count()) as i32));
            Condition::EQUAL
        } else {
            self.push(Inst::new(Test, 4).a(bits).b(bits));
            Condition::NOT_EQUAL
        }
    }

    /// A vector mask from an integer with a bit for each lane. Each lane is given the byte that holds its bit, and is
    /// then compared with that bit alone.
    fn lanes_from_bits(&mut self, ty: Type, bits: Value) -> Reg {
        let (size, lane_bytes) = (operation_size(ty), ty.lane_bytes() as usize);
        let by_lane_number = |byte: &dyn Fn(usize) -> u8| -> SmallVec<[u8; 32]> {
            (0..size.into()).map(|at| byte(at / lane_bytes)).collect()
        };
        if let Some(bits) = self.func.constant_of(bits) {
            return self.pooled(VECTOR, &by_lane_number(&|lane| if bits >> lane & 1 == 1 { 0xff } else { 0 }));
        }
        let low = self.unary(Movd, 16, self.reg(bits));
        let sources = by_lane_number(&|lane| lane as u8 / 8);
        let spread =
            self.shuffle(I8.lanes(size.into()), Domain::Integer, [low, low], sources.into_iter().map(u16::from));
        let own_bits = self.pooled(VECTOR, &by_lane_number(&|lane| 1 << (lane % 8)));
        let tested = self.binary(Pand, size, spread, own_bits);
        self.binary(Pcmpeqb, size, tested, own_bits)
    }

    /// Whether an operand had better come second, where it can be in memory.
    fn wants_memory(&self, value: Value) -> bool {
        self.body.is_constant(self.reg(value)) || self.is_local_load(value)
    }

    pub(super) fn compare_float_lanes(&mut self, cc: FloatCC, a: Value, b: Value) -> Reg {
        let ty = self.ty(a);
        let size = operation_size(ty);
        let avx = self.has(Features::AVX);
        // AVX has each comparison in both orders. SSE has "less than" but not "greater than".
        let swap = if avx { self.wants_memory(a) } else { float_predicate(cc) >= 8 };
        let (cc, a, b) = if swap { (cc.swap_args(), self.reg(b), self.reg(a)) } else { (cc, self.reg(a), self.reg(b)) };
        let opcode = if self.has(Features::AVX512) {
            by_float(ty, [Cmpps_mask, Cmppd_mask, Cmpps_mask, Cmppd_mask])
        } else {
            by_float(ty, [Cmpps, Cmppd, Cmpss, Cmpsd])
        };
        // SSE makes these two comparisons from two others each.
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
        let size = operation_size(ty);
        if self.has(Features::AVX512) {
            if matches!(cc, IntCC::Equal | IntCC::NotEqual)
                && self.func.constant_of(b) == Some(0)
                && let Node::And { a, b } = self.local_node(a)
            {
                let opcodes = if cc == IntCC::Equal {
                    [Ptestnmb, Ptestnmw, Ptestnmd, Ptestnmq]
                } else {
                    [Ptestmb, Ptestmw, Ptestmd, Ptestmq]
                };
                return self.binary(by_lane(ty, opcodes), size, self.reg(a), self.reg(b));
            }
            let unsigned = cc == cc.unsigned();
            let opcodes = if unsigned { [Pcmpub, Pcmpuw, Pcmpud, Pcmpuq] } else { [Pcmpb, Pcmpw, Pcmpd, Pcmpq] };
            return self.binary_imm(by_lane(ty, opcodes), size, self.reg(a), self.reg(b), integer_predicate(cc));
        }
        // Before AVX-512 there are only "equal" and signed "greater than". All others are made from those.
        let equal = by_lane(ty, [Pcmpeqb, Pcmpeqw, Pcmpeqd, Pcmpeqq]);
        let greater = by_lane(ty, [Pcmpgtb, Pcmpgtw, Pcmpgtd, Pcmpgtq]);
        let has_unsigned_min_and_max = ty.lane_bytes() == 1 || (ty.lane_bytes() < 8 && self.has(Features::SSE41));
        match cc {
            IntCC::Equal => self.binary(equal, size, self.reg(a), self.reg(b)),
            IntCC::SignedGreaterThan => self.binary(greater, size, self.reg(a), self.reg(b)),
            IntCC::SignedLessThan => self.binary(greater, size, self.reg(b), self.reg(a)),
            // `a <= b` if `min(a, b) == a`.
            IntCC::UnsignedLessThanOrEqual | IntCC::UnsignedGreaterThanOrEqual if has_unsigned_min_and_max => {
                let op = if cc == IntCC::UnsignedLessThanOrEqual { Op::MinU } else { Op::MaxU };
                let bound = self.binary(integer_opcode(op, ty).unwrap_or(equal), size, self.reg(a), self.reg(b));
                self.binary(equal, size, bound, self.reg(a))
            }
            // Flipping the sign bits turns an unsigned order into a signed one. For a constant, that is free.
            IntCC::UnsignedGreaterThan | IntCC::UnsignedLessThan
                if !has_unsigned_min_and_max || self.func.constant_of(b).is_some() =>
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
    pub(super) fn select_lanes(&mut self, ty: Type, condition: Value, then: Value, otherwise: Value) -> Reg {
        if let Some(blended) = self.blend_by_sign(ty, condition, then, otherwise) {
            return blended;
        }
        let mask = self.mask_for_select(ty, condition);
        let logic = self.logic(operation_size(ty), &[then, otherwise]);
        let (mask, then, otherwise) = match self.known.complements.get(&mask) {
            Some(&original) => (original, self.reg(otherwise), self.reg(then)),
            None => (mask, self.reg(then), self.reg(otherwise)),
        };
        if mask.class() == MASK {
            return self.blend_by_mask_register(ty, mask, then, otherwise);
        }
        // A blend by a constant is a shuffle.
        if let Some(bytes) = self.body.constant_bytes(mask)
            && bytes.len() >= operation_size(ty).into()
        {
            let count = ty.lane_count() as u16;
            let is_on = |lane: u16| bytes[usize::from(lane) * ty.lane_bytes() as usize] != 0;
            let lanes: Vec<u16> = (0..count).map(|lane| if is_on(lane) { lane } else { count + lane }).collect();
            return self.shuffle(ty, Domain::of(ty), [then, otherwise], lanes.into_iter());
        }
        self.blend_by_vector(ty, logic, mask, then, otherwise)
    }

    /// A blend reads only the top bit of each lane of its mask, so a test of the sign needs no comparison.
    fn blend_by_sign(&mut self, ty: Type, condition: Value, then: Value, otherwise: Value) -> Option<Reg> {
        let Node::Icmp { cc: IntCC::SignedLessThan, a: signs, b: zero } = self.local_node(condition) else {
            return None;
        };
        let (then, otherwise) = (self.reg(then), self.reg(otherwise));
        let is_bitwise = [then, otherwise].iter().any(|&arm| self.body.is_filled_with(arm, 0));
        let has_same_lanes = ty.is_vector() && self.ty(signs) == ty.as_int() && !self.ty(condition).is_mask();
        if is_bitwise || !has_same_lanes || self.func.constant_of(zero) != Some(0) || !self.has(Features::SSE41) {
            return None;
        }
        let (sse_blend, avx_blend) = match ty.lane_bytes() {
            4 => (Blendvps, Blendvps_vex),
            8 => (Blendvpd, Blendvpd_vex),
            _ => return None,
        };
        let opcode = if self.has(Features::AVX) { avx_blend } else { sse_blend };
        Some(self.make(Inst::new(opcode, operation_size(ty)).a(otherwise).b(then).with(Role::C, self.reg(signs))))
    }

    /// A scalar condition becomes a mask that has it in every lane.
    fn mask_for_select(&mut self, ty: Type, condition: Value) -> Reg {
        if self.ty(condition).is_vector() {
            return self.reg(condition);
        }
        // A comparison of scalar floats can give its mask without going through the flags.
        if let Node::Fcmp { cc, a, b } = self.local_node(condition)
            && self.ty(a) == ty
        {
            return self.compare_float_lanes(cc, a, b);
        }
        if self.has(Features::AVX512) {
            return self.mask_of_condition(condition);
        }
        let bits = self.all_or_nothing(condition);
        let low = self.unary(Movq, 16, bits);
        if ty.is_vector() { self.broadcast(I32.lanes(ty.bytes() / 4), low) } else { low }
    }

    fn blend_by_mask_register(&mut self, ty: Type, mask: Reg, then: Reg, otherwise: Reg) -> Reg {
        let size = operation_size(ty);
        let inst = if self.body.is_filled_with(otherwise, 0) {
            Inst::new(by_lane(ty, [Vmovdqu8, Vmovdqu16, Movups, Movupd]), size)
        } else {
            Inst::new(by_lane(ty, [Pblendmb, Pblendmw, Pblendmd, Pblendmq]), size).a(otherwise)
        };
        self.make(inst.b(then).with(Role::K, mask))
    }

    fn blend_by_vector(&mut self, ty: Type, logic: Logic, mask: Reg, then: Reg, otherwise: Reg) -> Reg {
        let size = operation_size(ty);
        if self.body.is_filled_with(otherwise, 0) {
            return self.binary(logic.and, size, mask, then);
        }
        if self.body.is_filled_with(then, 0) {
            return self.binary(logic.and_not, size, mask, otherwise);
        }
        if self.body.is_filled_with(then, 0xff) {
            return self.binary(logic.or, size, mask, otherwise);
        }

        let is_float = logic.and == Andps;
        let (sse_blend, avx_blend) = match ty.lane_bytes() {
            4 if is_float => (Blendvps, Blendvps_vex),
            8 if is_float => (Blendvpd, Blendvpd_vex),
            _ => (Pblendvb, Pblendvb_vex),
        };
        // Three bitwise instructions are better than a blend of bytes in two halves.
        let has_blend = self.has(Features::SSE41) && !(sse_blend == Pblendvb && self.needs_halves(size));
        if has_blend {
            let opcode = if self.has(Features::AVX) { avx_blend } else { sse_blend };
            return self.make(Inst::new(opcode, size).a(otherwise).b(then).with(Role::C, mask));
        }
        let then = self.binary(logic.and, size, then, mask);
        let otherwise = self.binary(logic.and_not, size, mask, otherwise);
        self.binary(logic.or, size, then, otherwise)
    }
}
