//! Conversions between lane types.

use super::{NotLegal, Selected, Selector, by_lane, operation_size};
use crate::analysis::range::Range;
use crate::ir::types::I16;
use crate::ir::{Op, Type, TypeExt, Value, int_type};
use crate::isa::Features;
use crate::isa::x86::inst::Inst;
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::Reg;

/// The immediate of `vcvtps2ph` that rounds to the nearest half.
const TO_NEAREST: i32 = 0;

/// One of six choices, for lanes of 1 and 2 bytes, 1 and 4, 1 and 8, 2 and 4, 2 and 8, and 4 and 8.
pub(super) fn by_widths(narrow: Type, wide: Type, choices: [Opcode; 6]) -> Opcode {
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

fn extension(op: Op, from: Type, to: Type) -> Opcode {
    if op == Op::ExtS {
        by_widths(from, to, [Pmovsxbw, Pmovsxbd, Pmovsxbq, Pmovsxwd, Pmovsxwq, Pmovsxdq])
    } else {
        by_widths(from, to, [Pmovzxbw, Pmovzxbd, Pmovzxbq, Pmovzxwd, Pmovzxwq, Pmovzxdq])
    }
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
            // Most instructions clear the upper half of a register anyway.
            Op::ExtS if from.bytes() == 4 && Range::of(self.func, value).is_natural() => {
                return Ok(self.zero_extend(reg, 4));
            }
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
            Op::ExtS | Op::ExtU => return Ok(self.extend_value(op, value, to, size)),
            _ if op.is_narrowing() => {
                return Ok(self.narrow_value(op, value, from.lanes(u32::from(size) / from.lane_bytes()), to));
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

    /// Extending straight from memory needs no shuffle to bring the lanes to the bottom of a register.
    fn extend_value(&mut self, op: Op, value: Value, to: Type, size: u8) -> Reg {
        let from = self.ty(value);
        let read_bytes = u32::from(size) * from.lane_bytes() / to.lane_bytes();
        if self.has(Features::SSE41)
            && !self.needs_halves(size)
            && let Some(address) = self.address_of_piece(value, read_bytes)
        {
            return self.make(Inst::new(extension(op, from, to), size).at(address));
        }
        self.extend(op, from, to, size, self.reg(value))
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
            return self.unary(extension(op, from, to), size, reg);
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
}
