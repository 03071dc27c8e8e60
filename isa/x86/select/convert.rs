//! Conversions between lane types.

use super::{NotLegal, Selected, Selector, by_lane, operation_size};
use crate::ir::types::{I16, I32};
use crate::ir::{Op, Type, TypeExt, Value, int_type};
use crate::isa::Features;
use crate::isa::x86::inst::Inst;
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::Reg;
use crate::isa::x86::shuffle::Domain;

/// The immediate of `vcvtps2ph` that rounds to the nearest half.
const TO_NEAREST: i32 = 0;

/// One of six choices, for lanes of 1 and 2 bytes, 1 and 4, 1 and 8, 2 and 4, 2 and 8, and 4 and 8.
fn by_widths(narrow: Type, wide: Type, choices: [Opcode; 6]) -> Opcode {
    let index = match (narrow.lane_bytes(), wide.lane_bytes()) {
        (1, 2) => 0,
        (1, 4) => 1,
        (1, _) => 2,
        (2, 4) => 3,
        (2, _) => 4,
        _ => 5,
    };
    choices[index]
}

/// One of four choices, for 32-bit integers with `f32` and with `f64`, and then for 64-bit ones.
fn by_integer_and_float(integer: Type, float: Type, choices: [Opcode; 4]) -> Selected<Opcode> {
    match (integer.lane_bytes(), float.lane_bytes()) {
        (4, 4) => Ok(choices[0]),
        (4, 8) => Ok(choices[1]),
        (8, 4) => Ok(choices[2]),
        (8, 8) => Ok(choices[3]),
        _ => Err(NotLegal),
    }
}

impl Selector<'_> {
    pub(super) fn convert_scalar(&mut self, op: Op, to: Type, value: Value) -> Selected<Reg> {
        let (from, reg) = (self.ty(value), self.reg(value));
        let opcode = match op {
            Op::Narrow => return Ok(reg),
            Op::ExtU => return Ok(self.zero_extend(reg, from.bytes())),
            Op::ExtS => return Ok(self.sign_extend(reg, from.bytes(), operation_size(to))),
            Op::FromHalf => {
                let low = self.in_vector(I16, reg);
                return Ok(self.unary(Vcvtph2ps, 16, low));
            }
            Op::ToHalf => {
                let low = self.make(Inst::new(Vcvtps2ph, 16).a(reg).imm(TO_NEAREST));
                return Ok(self.out_of_vector(I16, low));
            }
            Op::FloatWiden => Cvtss2sd,
            Op::FloatNarrow => Cvtsd2ss,
            Op::FromS => by_integer_and_float(from, to, [Cvtsi2ss, Cvtsi2sd, Cvtsi2ss_64, Cvtsi2sd_64])?,
            Op::FromU => by_integer_and_float(from, to, [Vcvtusi2ss, Vcvtusi2sd, Vcvtusi2ss_64, Vcvtusi2sd_64])?,
            Op::ToS => by_integer_and_float(to, from, [Cvttss2si, Cvttsd2si, Cvttss2si_64, Cvttsd2si_64])?,
            Op::ToU => by_integer_and_float(to, from, [Vcvttss2usi, Vcvttsd2usi, Vcvttss2usi_64, Vcvttsd2usi_64])?,
            _ => return Err(NotLegal),
        };
        Ok(self.unary(opcode, 16, reg))
    }

    pub(super) fn convert_vector(&mut self, op: Op, to: Type, value: Value) -> Selected<Reg> {
        let (from, reg) = (self.ty(value), self.reg(value));
        // A register may have more lanes than are converted. The size is that of the wider side of those that are.
        let count = from.lane_count().min(to.lane_count());
        let size = (count * from.lane_bytes().max(to.lane_bytes())).max(16) as u8;
        let opcode = match op {
            Op::ExtS | Op::ExtU => return Ok(self.extend(op, from, to, size, reg)),
            Op::Narrow | Op::MaskNarrow => {
                return Ok(self.narrow(op, from.lanes(u32::from(size) / from.lane_bytes()), to, reg));
            }
            Op::ToHalf => return Ok(self.make(Inst::new(Vcvtps2ph, size).a(reg).imm(TO_NEAREST))),
            Op::FromHalf => Vcvtph2ps,
            Op::FloatWiden => Cvtps2pd,
            Op::FloatNarrow => Cvtpd2ps,
            Op::FromS => by_integer_and_float(from, to, [Cvtdq2ps, Cvtdq2pd, Vcvtqq2ps, Vcvtqq2pd])?,
            Op::FromU => by_integer_and_float(from, to, [Vcvtudq2ps, Vcvtudq2pd, Vcvtuqq2ps, Vcvtuqq2pd])?,
            Op::ToS => by_integer_and_float(to, from, [Cvttps2dq, Cvttpd2dq, Vcvttps2qq, Vcvttpd2qq])?,
            Op::ToU => by_integer_and_float(to, from, [Vcvttps2udq, Vcvttpd2udq, Vcvttps2uqq, Vcvttpd2uqq])?,
            _ => return Err(NotLegal),
        };
        Ok(self.unary(opcode, size, reg))
    }

    /// Widens the first lanes of a register, to fill one of this size.
    fn extend(&mut self, op: Op, from: Type, to: Type, size: u8, reg: Reg) -> Reg {
        let signed = op == Op::ExtS;
        if self.needs_halves(size) {
            let low = self.low_half(reg, 32);
            let source_bytes_per_half = 16 * from.lane_bytes() / to.lane_bytes();
            let high = self.unary_imm(Psrldq, 16, low, source_bytes_per_half as i32);
            let [low, high] = [low, high].map(|half| self.extend(op, from, to, 16, half));
            return self.join(low, high, 32);
        }
        if self.has(Features::SSE41) {
            let opcodes = if signed {
                [Pmovsxbw, Pmovsxbd, Pmovsxbq, Pmovsxwd, Pmovsxwq, Pmovsxdq]
            } else {
                [Pmovzxbw, Pmovzxbd, Pmovzxbq, Pmovzxwd, Pmovzxwq, Pmovzxdq]
            };
            return self.unary(by_widths(from, to, opcodes), size, reg);
        }
        // SSE2 doubles the lanes step by step, interleaving them with zeros or with their signs.
        let zero = self.filled(16, 0);
        let (mut lane, mut reg) = (from.lane_type(), reg);
        while lane.bytes() < to.lane_bytes() {
            let greater = by_lane(lane, [Pcmpgtb, Pcmpgtw, Pcmpgtd, Pcmpgtq]);
            let fill = if signed { self.binary(greater, 16, zero, reg) } else { zero };
            reg = self.binary(by_lane(lane, [Punpcklbw, Punpcklwd, Punpckldq, Punpcklqdq]), 16, reg, fill);
            lane = int_type(2 * lane.bits());
        }
        reg
    }

    /// Narrows every lane of a register of type `from`. For `MaskNarrow`, each lane is known to be 0 or -1.
    fn narrow(&mut self, op: Op, from: Type, to: Type, reg: Reg) -> Reg {
        let size = operation_size(from);
        if from.lane_bytes() == to.lane_bytes() {
            return reg;
        }
        if self.has(Features::AVX512) {
            let opcode = by_widths(to, from, [Pmovwb, Pmovdb, Pmovqb, Pmovdw, Pmovqw, Pmovqd]);
            return self.make(Inst::new(opcode, size).a(reg));
        }
        if op == Op::Narrow && self.has(Features::SSE41) {
            let step = (from.lane_bytes() / to.lane_bytes()) as u16;
            let lanes = (0..from.lane_count() as u16).map(|lane| lane * step);
            return self.shuffle(to.lanes(from.bytes() / to.lane_bytes()), Domain::Integer, [reg, reg], lanes);
        }
        // Otherwise the lanes are halved step by step.
        let block = from.lanes(16 / from.lane_bytes());
        let pair = if size == 32 { self.halves(reg, 32) } else { [reg, reg] };
        let halved = self.narrow_pair(op, block, pair);
        self.narrow(op, int_type(from.lane_bits() / 2).lanes(2 * block.lane_count()), to, halved)
    }

    /// Halves the lanes of two registers of type `from`, into one.
    pub(super) fn narrow_pair(&mut self, op: Op, from: Type, pair: [Reg; 2]) -> Reg {
        let size = operation_size(from);
        let to = int_type(from.lane_bits() / 2).lanes(2 * from.lane_count());
        let sse41 = self.has(Features::SSE41);
        if from.lane_bytes() == 8 || (self.has(Features::AVX512) && from.lane_bytes() == 4) {
            return self.shuffle(to, Domain::Integer, pair, (0..to.lane_count() as u16).map(|lane| 2 * lane));
        }
        if self.needs_halves(size) {
            let [low, high] = pair.map(|reg| {
                let halves = self.halves(reg, 32);
                self.narrow_pair(op, from.lanes(from.lane_count() / 2), halves)
            });
            return self.join(low, high, 32);
        }
        // The packing instructions saturate, so first bring each lane into their range.
        let (opcode, [a, b]) = match (op, from.lane_bytes()) {
            (Op::MaskNarrow, 2) => (Packsswb, pair),
            (Op::MaskNarrow, _) => (Packssdw, pair),
            (_, 2) => (Packuswb, pair.map(|reg| self.with_splat(Pand, from, reg, 0xff))),
            _ if sse41 => (Packusdw, pair.map(|reg| self.with_splat(Pand, from, reg, 0xffff))),
            _ => {
                let raised = pair.map(|reg| self.unary_imm(Pslld_imm, size, reg, 16));
                (Packssdw, raised.map(|reg| self.unary_imm(Psrad_imm, size, reg, 16)))
            }
        };
        // They also work block by block, so the result has 8 bytes from each source in turn. A shuffle sorts those.
        let packed = self.binary(opcode, size, a, b);
        let words_per_source = u16::from(size) / 8;
        let order = (0..2 * words_per_source).map(|word| {
            let (source, within) = (word / words_per_source, word % words_per_source);
            let block = within / 2;
            4 * block + 2 * source + within % 2
        });
        self.shuffle(I32.lanes(u32::from(size) / 4), Domain::Integer, [packed, packed], order)
    }
}
