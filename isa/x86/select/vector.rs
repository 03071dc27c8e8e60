//! Lane-wise operations in vector registers: on vectors, and on scalar floats.

use super::{Selector, by_float, by_lane, size_of};
use crate::ir::types::{I32, I64};
use crate::ir::{Op, Type, TypeExt, Value};
use crate::isa::x86::encode::Opcode::{self, *};
use crate::isa::x86::features::Features;
use crate::isa::x86::inst::{Fused, Inst, Reg, Role};
use crate::isa::x86::shuffle::Domain;

/// The instruction for a float operation that is nothing more.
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

/// The instruction for an integer operation that is nothing more, by the lanes' width.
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
    /// The unit that probably computed a value, whatever its type says.
    pub(super) fn domain(&self, mut value: Value) -> Domain {
        for _ in 0..4 {
            let Some(inst) = self.func.def(value) else { break };
            value = match self.func.op(inst) {
                Op::Fcmp(_) => return Domain::Float,
                Op::Bitcast if !matches!(self.func.op_of(self.func.arg(inst, 0)), Op::Load(_)) => {
                    self.func.arg(inst, 0)
                }
                Op::Not | Op::Shuffle(_) => self.func.arg(inst, 0),
                Op::And | Op::Or | Op::Xor | Op::AndNot => {
                    let last = self.func.arg(inst, 1);
                    if self.is_constant(self.reg(last)) { self.func.arg(inst, 0) } else { last }
                }
                _ => break,
            };
        }
        Domain::of(self.ty(value))
    }

    /// The bitwise instructions that suit these operands.
    pub(super) fn logic(&self, size: u8, operands: &[Value]) -> Logic {
        let halves = size == 32 && !self.has(Features::AVX2);
        if halves || operands.iter().any(|&value| self.domain(value) == Domain::Float) {
            FLOAT_LOGIC
        } else {
            INTEGER_LOGIC
        }
    }

    pub(super) fn complement(&mut self, logic: Logic, size: u8, reg: Reg) -> Reg {
        if let Some(&original) = self.local.complements.get(&reg) {
            return original;
        }
        let ones = self.filled(size, 0xff);
        let complement = self.binary(logic.xor, size, reg, ones);
        self.local.complements.insert(complement, reg);
        complement
    }

    pub(super) fn lanewise(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let size = size_of(ty);
        let (a, b) = (self.reg(args[0]), self.reg(args[args.len() - 1]));
        if let Some(opcode) = float_opcodes(op).map(|opcodes| by_float(ty, opcodes)).or_else(|| integer_opcode(op, ty))
        {
            return Some(if args.len() == 1 { self.unary(opcode, size, a) } else { self.binary(opcode, size, a, b) });
        }
        let sign = 1 << (ty.lane_bits() - 1);
        Some(match op {
            Op::And | Op::Or | Op::Xor | Op::AndNot | Op::Not => self.bitwise(op, self.logic(size, args), size, a, b),
            Op::BitSelect => {
                const IF_FIRST_THEN_SECOND_ELSE_THIRD: i32 = 0xca;
                let inst = Inst::new(Pternlogd, size).with(Role::Old, a).a(self.reg(args[1])).b(b);
                self.make(inst.imm(IF_FIRST_THEN_SECOND_ELSE_THIRD))
            }
            Op::FNeg => self.with_splat(Xorps, ty, a, sign),
            Op::FAbs => self.with_splat(Andps, ty, a, !sign),
            Op::Fma => self.fused(ty, args),
            Op::Nearest | Op::Floor | Op::Ceil | Op::Trunc => {
                const NO_EXCEPTION: i32 = 8;
                let mode = [Op::Nearest, Op::Floor, Op::Ceil, Op::Trunc].iter().position(|&other| other == op)? as i32;
                self.unary_imm(by_float(ty, [Roundps, Roundpd, Roundss, Roundsd]), size, a, mode | NO_EXCEPTION)
            }
            Op::Rcp => self.unary(if self.has(Features::AVX512) { Vrcp14ps } else { Rcpps }, size, a),
            Op::Rsqrt => self.unary(if self.has(Features::AVX512) { Vrsqrt14ps } else { Rsqrtps }, size, a),
            Op::Neg => {
                let zero = self.filled(size, 0);
                self.binary(integer_opcode(Op::Sub, ty)?, size, zero, a)
            }
            Op::Mul if ty.lane_bytes() == 2 => self.binary(Pmullw, size, a, b),
            Op::Mul if ty.lane_bytes() == 4 => self.multiply_32(ty, args),
            Op::Mul if ty.lane_bytes() == 8 => self.multiply_64(size, args),
            Op::MulHiS | Op::MulHiU if ty.lane_bytes() == 2 => {
                self.binary(if op == Op::MulHiS { Pmulhw } else { Pmulhuw }, size, a, b)
            }
            Op::MulHiS | Op::MulHiU if ty.lane_bytes() == 4 => {
                self.multiply_even_and_odd(if op == Op::MulHiS { Pmuldq } else { Pmuludq }, ty, args, 1)
            }
            Op::Shl | Op::ShrU | Op::ShrS if ty.lane_bytes() > 1 => self.shift_vector(op, ty, a, args[1]),
            Op::Clz if ty.lane_bytes() >= 4 => self.unary(by_lane(ty, [Plzcntd, Plzcntd, Plzcntd, Plzcntq]), size, a),
            Op::Icmp(cc) => self.compare_integer_lanes(cc, args[0], args[1]),
            Op::Fcmp(cc) => self.compare_float_lanes(cc, args[0], args[1]),
            Op::Select => self.select_lanes(ty, args),
            _ => return None,
        })
    }

    pub(super) fn with_splat(&mut self, opcode: Opcode, ty: Type, a: Reg, bits: u64) -> Reg {
        let constant = self.splat_constant(ty, bits);
        self.binary(opcode, size_of(ty), a, constant)
    }

    /// Absorbs the complements that comparisons leave.
    pub(super) fn bitwise(&mut self, op: Op, logic: Logic, size: u8, a: Reg, b: Reg) -> Reg {
        let [not_a, not_b] = [a, b].map(|reg| self.local.complements.get(&reg).copied());
        match (op, not_a, not_b) {
            (Op::Not, ..) => self.complement(logic, size, a),
            (Op::Xor, ..) if self.is_filled(b, 0xff) => self.complement(logic, size, a),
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

    fn fused(&mut self, ty: Type, args: &[Value]) -> Reg {
        let mut variant = Fused::ADDEND_IS_OLD;
        let [a, b, addend] = [0, 1, 2].map(|index| match self.func.matches(args[index], Op::FNeg) {
            Some([negated]) => {
                variant ^= if index == 2 { Fused::NEGATE_ADDEND } else { Fused::NEGATE_PRODUCT };
                self.reg(negated)
            }
            None => self.reg(args[index]),
        });
        let opcode = by_float(ty, [Vfmadd132ps, Vfmadd132pd, Vfmadd132ss, Vfmadd132sd]);
        self.make(Inst::new(opcode, size_of(ty)).with(Role::Old, addend).a(a).b(b).imm(variant))
    }

    /// An upper bound on the bits that a value's lanes need, as unsigned or as signed numbers.
    fn lane_width(&self, value: Value, signed: bool, depth: u32) -> u32 {
        let ty = self.ty(value);
        let (op, args) = self.func.view(value);
        let sign = u32::from(signed);
        let of = |value, signed| if depth == 0 { ty.lane_bits() } else { self.lane_width(value, signed, depth - 1) };
        let count =
            || self.func.constant_of(args[1]).filter(|&count| count < ty.lane_bits().into()).unwrap_or(0) as u32;
        let width = match op {
            Op::Splat | Op::Vconst(_) if let Some(lanes) = self.func.constant_lanes(value) => {
                let magnitude = |bits: u64| if signed && ty.signed(bits) < 0 { !ty.signed(bits) as u64 } else { bits };
                64 - lanes.into_iter().fold(0, |all, bits| all | magnitude(bits)).leading_zeros() + sign
            }
            Op::Splat => of(args[0], signed),
            Op::ExtU => self.ty(args[0]).lane_bits() + sign,
            Op::ExtS if signed => self.ty(args[0]).lane_bits(),
            Op::And | Op::MinU => of(args[0], false).min(of(args[1], false)) + sign,
            Op::ShrU => of(args[0], false).saturating_sub(count()) + sign,
            Op::ShrS if signed => of(args[0], true).saturating_sub(count()).max(1),
            Op::Add => of(args[0], signed).max(of(args[1], signed)) + 1,
            Op::Sub if signed => of(args[0], true).max(of(args[1], true)) + 1,
            _ => ty.lane_bits(),
        };
        width.min(ty.lane_bits())
    }

    fn fits(&self, value: Value, signed: bool, bits: u32) -> bool {
        self.lane_width(value, signed, 3) <= bits
    }

    fn multiply_32(&mut self, ty: Type, args: &[Value]) -> Reg {
        let (size, a, b) = (size_of(ty), self.reg(args[0]), self.reg(args[1]));
        // `pmaddwd` adds the products of signed 16-bit halves. One factor's high half must be zero.
        if [0, 1].into_iter().any(|first| self.fits(args[first], false, 15) && self.fits(args[1 - first], true, 16)) {
            self.binary(Pmaddwd, size, a, b)
        } else if self.has(Features::SSE41) {
            self.binary(Pmulld, size, a, b)
        } else {
            self.multiply_even_and_odd(Pmuludq, ty, args, 0)
        }
    }

    /// The low or the high halves of the 64-bit products of 32-bit lanes.
    fn multiply_even_and_odd(&mut self, opcode: Opcode, ty: Type, args: &[Value], half: u16) -> Reg {
        let size = size_of(ty);
        let even = self.binary(opcode, size, self.reg(args[0]), self.reg(args[1]));
        let [a, b] = [args[0], args[1]].map(|value| match self.func.op_of(value) {
            Op::Splat => self.reg(value),
            _ => self.unary_imm(Pshufd, size, self.reg(value), 0b11_11_01_01),
        });
        let odd = self.binary(opcode, size, a, b);
        let count = ty.lane_count() as u16;
        self.shuffle(
            ty.with_lane(I32),
            Domain::Integer,
            [even, odd],
            (0..count).map(|lane| lane % 2 * count + lane / 2 * 2 + half),
        )
    }

    fn multiply_64(&mut self, size: u8, args: &[Value]) -> Reg {
        let regs = [self.reg(args[0]), self.reg(args[1])];
        let narrow = [0, 1].map(|index| self.fits(args[index], false, 32));
        if narrow != [true; 2] && self.has(Features::SSE41) && args.iter().all(|&arg| self.fits(arg, true, 32)) {
            return self.binary(Pmuldq, size, regs[0], regs[1]);
        }
        if narrow != [true; 2] && self.has(Features::AVX512) {
            return self.binary(Pmullq, size, regs[0], regs[1]);
        }
        let low = self.binary(Pmuludq, size, regs[0], regs[1]);
        let mut crossed = None;
        for index in (0..2).filter(|&index| !narrow[index]) {
            let high = match self.func.constant_of(args[index]) {
                Some(bits) => self.splat_constant(I64.lanes(u32::from(size) / 8), bits >> 32),
                None => self.unary_imm(Psrlq_imm, size, regs[index], 32),
            };
            let product = self.binary(Pmuludq, size, high, regs[1 - index]);
            crossed = Some(crossed.map_or(product, |other| self.binary(Paddq, size, other, product)));
        }
        let Some(crossed) = crossed else { return low };
        let crossed = self.unary_imm(Psllq_imm, size, crossed, 32);
        self.binary(Paddq, size, low, crossed)
    }

    fn shift_vector(&mut self, op: Op, ty: Type, value: Reg, count: Value) -> Reg {
        let size = size_of(ty);
        let by_width = match op {
            Op::Shl => [[Psllw_imm, Psllw, Psllvw], [Pslld_imm, Pslld, Psllvd], [Psllq_imm, Psllq, Psllvq]],
            Op::ShrU => [[Psrlw_imm, Psrlw, Psrlvw], [Psrld_imm, Psrld, Psrlvd], [Psrlq_imm, Psrlq, Psrlvq]],
            _ => [[Psraw_imm, Psraw, Psravw], [Psrad_imm, Psrad, Psravd], [Psraq_imm, Psraq, Psravq]],
        };
        let [by_immediate, by_scalar, by_lanes] = by_width[ty.lane_bytes().ilog2() as usize - 1];
        let most = ty.lane_bits() as i32 - 1;
        match self.func.constant_of(count) {
            Some(bits) if self.ty(count).is_vector() => self.unary_imm(by_immediate, size, value, bits.min(64) as i32),
            None if self.ty(count).is_vector() => self.binary(by_lanes, size, value, self.reg(count)),
            Some(1) if op == Op::Shl => self.binary(by_lane(ty, [Paddb, Paddw, Paddd, Paddq]), size, value, value),
            Some(bits) => self.unary_imm(by_immediate, size, value, bits as i32 & most),
            None => {
                let count = self.unary_imm(And_imm, 4, self.reg(count), most);
                let count = self.unary(Movd, 16, count);
                self.binary(by_scalar, size, value, count)
            }
        }
    }
}
