//! Lane-wise operations in vector registers: on vectors, and on scalar floats.

use super::multiply::ProductHalf;
use super::{NotLegal, Selected, Selector, by_float, by_lane, operation_size};
use crate::ir::{Node, Op, Type, TypeExt, Value};
use crate::isa::Features;
use crate::isa::x86::inst::{Detail, Fused, Inst, Role};
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::Reg;
use crate::isa::x86::shuffle::Domain;

/// For a float operation that is one instruction, the choices that [`by_float`] takes.
fn float_opcodes(op: Op) -> Option<[Opcode; 4]> {
    Some(match op {
        Op::FAdd => [Addps, Addpd, Addss, Addsd],
        Op::FSub => [Subps, Subpd, Subss, Subsd],
        Op::FMul => [Mulps, Mulpd, Mulss, Mulsd],
        Op::FDiv => [Divps, Divpd, Divss, Divsd],
        Op::MinFast => [Minps, Minpd, Minss, Minsd],
        Op::MaxFast => [Maxps, Maxpd, Maxss, Maxsd],
        Op::Sqrt => [Sqrtps, Sqrtpd, Sqrtss, Sqrtsd],
        _ => return None,
    })
}

/// For an integer operation that is one instruction, the opcodes for lanes of 1, 2, 4 and 8 bytes, as far as they exist.
fn integer_opcodes(op: Op) -> &'static [Opcode] {
    match op {
        Op::Add => &[Paddb, Paddw, Paddd, Paddq],
        Op::Sub => &[Psubb, Psubw, Psubd, Psubq],
        Op::MinS => &[Pminsb, Pminsw, Pminsd, Pminsq],
        Op::MinU => &[Pminub, Pminuw, Pminud, Pminuq],
        Op::MaxS => &[Pmaxsb, Pmaxsw, Pmaxsd, Pmaxsq],
        Op::MaxU => &[Pmaxub, Pmaxuw, Pmaxud, Pmaxuq],
        Op::Abs => &[Pabsb, Pabsw, Pabsd, Pabsq],
        Op::Popcnt => &[Popcntb, Popcntw, Popcntd, Popcntq],
        Op::AddSatS => &[Paddsb, Paddsw],
        Op::AddSatU => &[Paddusb, Paddusw],
        Op::SubSatS => &[Psubsb, Psubsw],
        Op::SubSatU => &[Psubusb, Psubusw],
        Op::AvgU => &[Pavgb, Pavgw],
        _ => &[],
    }
}

pub(super) fn integer_opcode(op: Op, ty: Type) -> Option<Opcode> {
    integer_opcodes(op).get(ty.lane_bytes().ilog2() as usize).copied()
}

/// As `roundps` numbers them.
#[derive(Clone, Copy)]
enum Rounding {
    Nearest = 0,
    Down = 1,
    Up = 2,
    TowardZero = 3,
}

/// The bitwise instructions of one [`Domain`].
#[derive(Clone, Copy)]
pub(super) struct Logic {
    pub(super) and: Opcode,
    /// `!a & b`.
    pub(super) and_not: Opcode,
    pub(super) or: Opcode,
    pub(super) xor: Opcode,
}

const FLOAT_LOGIC: Logic = Logic { and: Andps, and_not: Andnps, or: Orps, xor: Xorps };
const INTEGER_LOGIC: Logic = Logic { and: Pand, and_not: Pandn, or: Por, xor: Pxor };

impl Selector<'_> {
    /// The unit that probably computed a value, whatever its type says. It looks back through the operations that
    /// either unit could do.
    pub(super) fn domain(&self, mut value: Value) -> Domain {
        const MOST_STEPS: usize = 4;
        for _ in 0..MOST_STEPS {
            value = match self.func.node_of(value) {
                Node::Fcmp { .. } => return Domain::Float,
                Node::Bitcast { value: source } if !matches!(self.func.op_of(source), Op::Load(_)) => source,
                Node::Not { value: source } | Node::Shuffle { a: source, .. } => source,
                Node::And { a, b } | Node::Or { a, b } | Node::Xor { a, b } | Node::AndNot { a, b } => {
                    if self.body.is_constant(self.reg(b)) { a } else { b }
                }
                _ => break,
            };
        }
        Domain::of(self.ty(value))
    }

    /// The bitwise instructions that suit these operands.
    pub(super) fn logic(&self, size: u8, operands: &[Value]) -> Logic {
        if self.needs_halves(size) || operands.iter().any(|&value| self.domain(value) == Domain::Float) {
            FLOAT_LOGIC
        } else {
            INTEGER_LOGIC
        }
    }

    /// Flips every bit, and remembers that, so that a later instruction can use the original instead.
    pub(super) fn complement(&mut self, logic: Logic, size: u8, reg: Reg) -> Reg {
        if let Some(&original) = self.known.complements.get(&reg) {
            return original;
        }
        let ones = self.filled(size, 0xff);
        let complement = self.binary(logic.xor, size, reg, ones);
        self.known.complements.insert(complement, reg);
        complement
    }

    /// Selects an operation that the tables at the top of this file have an instruction for.
    pub(super) fn single_instruction(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let opcode = match float_opcodes(op) {
            Some(opcodes) => by_float(ty, opcodes),
            None => integer_opcode(op, ty)?,
        };
        match *args {
            [value] => Some(self.unary(opcode, operation_size(ty), self.reg(value))),
            [a, b] => Some(self.binary(opcode, operation_size(ty), self.reg(a), self.reg(b))),
            _ => None,
        }
    }

    pub(super) fn lanewise(&mut self, op: Op, node: Node, ty: Type) -> Selected<Reg> {
        let size = operation_size(ty);
        let sign = 1 << (ty.lane_bits() - 1);
        let has_avx512 = self.has(Features::AVX512);
        Ok(match node {
            Node::Not { value } => self.complement(self.logic(size, &[value]), size, self.reg(value)),
            Node::And { a, b } | Node::Or { a, b } | Node::Xor { a, b } | Node::AndNot { a, b } => {
                self.bitwise(op, self.logic(size, &[a, b]), size, self.reg(a), self.reg(b))
            }
            Node::BitSelect { bits, taken, other } => {
                const IF_FIRST_THEN_SECOND_ELSE_THIRD: i32 = 0xca;
                let inst = Inst::new(Pternlogd, size).with(Role::Old, self.reg(bits));
                self.make(inst.a(self.reg(taken)).b(self.reg(other)).imm(IF_FIRST_THEN_SECOND_ELSE_THIRD))
            }
            Node::FNeg { value } => self.with_splat(Xorps, ty, self.reg(value), sign),
            Node::FAbs { value } => self.with_splat(Andps, ty, self.reg(value), !sign),
            Node::Fma { a, b, addend } => self.fused(ty, a, b, addend),
            Node::Nearest { value } => self.round(Rounding::Nearest, value),
            Node::Floor { value } => self.round(Rounding::Down, value),
            Node::Ceil { value } => self.round(Rounding::Up, value),
            Node::Trunc { value } => self.round(Rounding::TowardZero, value),
            Node::Rcp { value } => self.unary(if has_avx512 { Vrcp14ps } else { Rcpps }, size, self.reg(value)),
            Node::Rsqrt { value } => self.unary(if has_avx512 { Vrsqrt14ps } else { Rsqrtps }, size, self.reg(value)),
            Node::Neg { value } => {
                let zero = self.filled(size, 0);
                self.binary(by_lane(ty, [Psubb, Psubw, Psubd, Psubq]), size, zero, self.reg(value))
            }
            Node::Mul { a, b } if ty.lane_bytes() == 2 => self.binary(Pmullw, size, self.reg(a), self.reg(b)),
            Node::Mul { a, b } if ty.lane_bytes() == 4 => self.multiply_32(ty, a, b),
            Node::Mul { a, b } if ty.lane_bytes() == 8 => self.multiply_64(size, a, b),
            Node::MulHiS { a, b } | Node::MulHiU { a, b } if ty.lane_bytes() == 2 => {
                self.binary(if op == Op::MulHiS { Pmulhw } else { Pmulhuw }, size, self.reg(a), self.reg(b))
            }
            Node::MulHiS { a, b } | Node::MulHiU { a, b } if ty.lane_bytes() == 4 => {
                let opcode = if op == Op::MulHiS { Pmuldq } else { Pmuludq };
                self.multiply_even_and_odd(opcode, ty, [a, b], ProductHalf::High)
            }
            Node::Shl { value, count } | Node::ShrU { value, count } | Node::ShrS { value, count }
                if ty.lane_bytes() > 1 =>
            {
                self.shift_vector(op, ty, self.reg(value), count)
            }
            Node::MulHiRound { a, b } => self.binary(Pmulhrsw, size, self.reg(a), self.reg(b)),
            Node::DotPairs { a, b } => self.binary(Pmaddwd, size, self.reg(a), self.reg(b)),
            Node::SumAbsDiff { a, b } => self.binary(Psadbw, size, self.reg(a), self.reg(b)),
            Node::DotBytes { unsigned, signed } => {
                let (inst, zeros) =
                    (Inst::new(if has_avx512 { Vpdpbusd } else { Vpdpbusd_vex }, size), self.filled(size, 0));
                self.make(inst.with(Role::Old, zeros).a(self.reg(unsigned)).b(self.reg(signed)))
            }
            Node::Rotl { value, count } => self.rotate_vector(ty, self.reg(value), count),
            Node::Clz { value } if ty.lane_bytes() >= 4 => {
                self.unary(by_lane(ty, [Plzcntd, Plzcntd, Plzcntd, Plzcntq]), size, self.reg(value))
            }
            Node::Icmp { cc, a, b } => self.compare_integer_lanes(cc, a, b),
            Node::Fcmp { cc, a, b } => self.compare_float_lanes(cc, a, b),
            Node::Select { condition, taken, other } => self.select_lanes(ty, condition, taken, other),
            _ => return Err(NotLegal),
        })
    }

    fn round(&mut self, rounding: Rounding, value: Value) -> Reg {
        const NO_EXCEPTION: i32 = 8;
        let ty = self.ty(value);
        let opcode = by_float(ty, [Roundps, Roundpd, Roundss, Roundsd]);
        self.unary_imm(opcode, operation_size(ty), self.reg(value), rounding as i32 | NO_EXCEPTION)
    }

    /// An instruction whose second operand has these bits in each lane.
    pub(super) fn with_splat(&mut self, opcode: Opcode, ty: Type, a: Reg, bits: u64) -> Reg {
        let constant = self.splat_constant(ty, bits);
        self.binary(opcode, operation_size(ty), a, constant)
    }

    /// Where an operand is a complement, as some comparisons leave, this uses its original if it can.
    pub(super) fn bitwise(&mut self, op: Op, logic: Logic, size: u8, a: Reg, b: Reg) -> Reg {
        let [not_a, not_b] = [a, b].map(|reg| self.known.complements.get(&reg).copied());
        match (op, not_a, not_b) {
            (Op::Xor, ..) if self.body.is_filled_with(b, 0xff) => self.complement(logic, size, a),
            (Op::And, _, Some(not_b)) => self.binary(logic.and_not, size, not_b, a),
            (Op::And, Some(not_a), _) => self.binary(logic.and_not, size, not_a, b),
            (Op::And, ..) => self.binary(logic.and, size, a, b),
            (Op::AndNot, _, Some(not_b)) => self.binary(logic.and, size, a, not_b),
            (Op::AndNot, ..) => self.binary(logic.and_not, size, b, a),
            (Op::Or, Some(not_a), Some(not_b)) => {
                let neither = self.binary(logic.and, size, not_a, not_b);
                self.complement(logic, size, neither)
            }
            (Op::Or, ..) => self.binary(logic.or, size, a, b),
            _ => self.binary(logic.xor, size, a, b),
        }
    }

    /// The instruction can negate any of its operands for nothing.
    fn fused(&mut self, ty: Type, a: Value, b: Value, addend: Value) -> Reg {
        let without_negation = |value: Value| match self.func.matches(value, Op::FNeg) {
            Some([original]) => (self.reg(original), true),
            None => (self.reg(value), false),
        };
        let (a, negates_a) = without_negation(a);
        let (b, negates_b) = without_negation(b);
        let (addend, negates_addend) = without_negation(addend);
        let variant = Fused { addend: Role::Old, negates_addend, negates_product: negates_a != negates_b };
        let opcode = by_float(ty, [Vfmadd132ps, Vfmadd132pd, Vfmadd132ss, Vfmadd132sd]);
        let inst = Inst::new(opcode, operation_size(ty)).with(Role::Old, addend).a(a).b(b);
        self.make(inst.with_detail(Detail::Fused(variant)))
    }

    fn rotate_vector(&mut self, ty: Type, value: Reg, count: Value) -> Reg {
        let size = operation_size(ty);
        let [by_immediate, by_lanes] = if ty.lane_bytes() == 8 { [Prolq, Prolvq] } else { [Prold, Prolvd] };
        if let Some(bits) = self.func.constant_of(count) {
            return self.unary_imm(by_immediate, size, value, bits as i32 & 63);
        }
        // Only the low bits of each count are read, so it does not matter how wide a scalar one is.
        let counts = if self.ty(count).is_vector() {
            self.reg(count)
        } else {
            self.unary(Pbroadcastd_general, size, self.reg(count))
        };
        self.binary(by_lanes, size, value, counts)
    }

    fn shift_vector(&mut self, op: Op, ty: Type, value: Reg, count: Value) -> Reg {
        let size = operation_size(ty);
        // For lanes of 2, 4 and 8 bytes.
        let by_width = match op {
            Op::Shl => [[Psllw_imm, Psllw, Psllvw], [Pslld_imm, Pslld, Psllvd], [Psllq_imm, Psllq, Psllvq]],
            Op::ShrU => [[Psrlw_imm, Psrlw, Psrlvw], [Psrld_imm, Psrld, Psrlvd], [Psrlq_imm, Psrlq, Psrlvq]],
            _ => [[Psraw_imm, Psraw, Psravw], [Psrad_imm, Psrad, Psravd], [Psraq_imm, Psraq, Psravq]],
        };
        let [by_immediate, by_scalar, by_lanes] = by_width[ty.lane_bytes().ilog2() as usize - 1];
        // A count for each lane shifts everything out if it is too large. A scalar count is taken modulo the bits.
        let constant = self.func.constant_of(count);
        if self.ty(count).is_vector() {
            return match constant {
                Some(bits) => self.unary_imm(by_immediate, size, value, bits.min(64) as i32),
                None => self.binary(by_lanes, size, value, self.reg(count)),
            };
        }
        let count_mask = ty.lane_bits() as i32 - 1;
        match constant {
            Some(1) if op == Op::Shl => self.binary(by_lane(ty, [Paddb, Paddw, Paddd, Paddq]), size, value, value),
            Some(bits) => self.unary_imm(by_immediate, size, value, bits as i32 & count_mask),
            None => {
                let count = self.unary_imm(And_imm, 4, self.reg(count), count_mask);
                let count = self.unary(Movd, 16, count);
                self.binary(by_scalar, size, value, count)
            }
        }
    }
}
