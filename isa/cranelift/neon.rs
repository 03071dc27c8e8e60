//! The instructions of AArch64 that we want and CLIF cannot name.
//!
//! Each is compiled as a *stand-in*: an instruction of CLIF that becomes exactly one machine instruction, with the
//! same kinds of register in the same fields. Cranelift allocates its registers, and reports where it is by the source
//! location that it was given. The stand-in's opcode is then replaced, and its registers stay:
//!
//! ```text
//! v2 = avg_round.i8x16 v0, v1     =>     urhadd v5.16b, v3.16b, v4.16b     =>     ushl v5.4s, v3.4s, v4.4s
//! ```
//!
//! If a release of Cranelift compiled a stand-in in another way, that would be an internal error, and not wrong code.

use crate::ir::{Locality, Type, TypeExt};

// The fields that hold registers.
const RD: u32 = 0x1f;
const RN: u32 = 0x1f << 5;
const RM: u32 = 0x1f << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum StandIn {
    /// `iabs`, which becomes `abs`.
    Unary,
    /// `avg_round`, which becomes `urhadd`.
    Binary,
    /// `bitselect`, which becomes `bsl`. Its result is in the register of its first operand.
    Tied,
    /// `atomic_load`, which becomes `ldar`. It gives an integer, and is never moved or deleted.
    Read,
    /// `atomic_store`, which becomes `stlr`. It takes an integer, and is never moved or deleted.
    Write,
}

impl StandIn {
    /// Its encoding, and the fields of that which vary.
    const fn encoding(self) -> (u32, u32) {
        match self {
            Self::Unary => (0x4e20_b800, RD | RN),
            Self::Binary => (0x6e20_1400, RD | RN | RM),
            Self::Tied => (0x6e60_1c00, RD | RN | RM),
            Self::Read => (0xc8df_fc00, RD | RN),
            Self::Write => (0xc89f_fc00, RD | RN),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Instruction {
    pub(super) stand_in: StandIn,
    opcode: u32,
    /// The fields that it takes from the stand-in.
    registers: u32,
}

const fn like(stand_in: StandIn, opcode: u32) -> Instruction {
    Instruction { stand_in, opcode, registers: stand_in.encoding().1 }
}

// These seven need the size of their operands' lanes, from `Instruction::on`.
/// Shifts each lane left by the signed low byte of a count, or right if that is negative.
pub(super) const USHL: Instruction = like(StandIn::Binary, 0x6e20_4400);
pub(super) const SSHL: Instruction = like(StandIn::Binary, 0x4e20_4400);
pub(super) const UABD: Instruction = like(StandIn::Binary, 0x6e20_7400);
pub(super) const CLZ: Instruction = like(StandIn::Unary, 0x6e20_4800);
/// Adds neighbouring lanes into lanes twice as wide.
pub(super) const UADDLP: Instruction = like(StandIn::Unary, 0x6e20_2800);
/// Adds the product of the other two operands to the first, or subtracts it.
pub(super) const MLA: Instruction = like(StandIn::Tied, 0x4e20_9400);
pub(super) const MLS: Instruction = like(StandIn::Tied, 0x6e20_9400);

/// Takes the second operand's bits where the third's are set, and keeps the first's elsewhere.
pub(super) const BIT: Instruction = like(StandIn::Tied, 0x6ea0_1c00);
/// The same, where the third's are clear.
pub(super) const BIF: Instruction = like(StandIn::Tied, 0x6ee0_1c00);
/// Looks bytes up in the second operand, and keeps the first's where an index in the third is out of range.
pub(super) const TBX: Instruction = like(StandIn::Tied, 0x4e00_1000);
/// `fcvtl`, from four halves to four floats.
pub(super) const FROM_HALVES: Instruction = like(StandIn::Unary, 0x0e21_7800);
/// `fcvtn`, from four floats to four halves.
pub(super) const TO_HALVES: Instruction = like(StandIn::Unary, 0x0e21_6800);

/// `mrs` of `fpcr`.
pub(super) const GET_FLOAT_MODE: Instruction = Instruction { registers: RD, ..like(StandIn::Read, 0xd53b_4400) };
/// `msr` of `fpcr`.
pub(super) const SET_FLOAT_MODE: Instruction = Instruction { registers: RD, ..like(StandIn::Write, 0xd51b_4400) };
/// `mrs` of `cntvct_el0`. A program may not read the cycle counter itself.
pub(super) const CLOCK: Instruction = Instruction { registers: RD, ..like(StandIn::Read, 0xd53b_e040) };

/// `prfm`, whose operation is in the field of the stand-in's result.
pub(super) fn prefetch(locality: Locality) -> Instruction {
    let operation = match locality {
        Locality::L1 => 0b00_000,
        Locality::L2 => 0b00_010,
        Locality::L3 => 0b00_100,
        Locality::Once => 0b00_001,
        Locality::Write => 0b10_000,
    };
    Instruction { registers: RN, ..like(StandIn::Read, 0xf980_0000 | operation) }
}

/// `umlal` and its kin: as [`MLA`] and [`MLS`], with factors that are widened from one half of their registers.
pub(super) fn multiply_add_long(signed: bool, subtracts: bool, is_high_half: bool) -> Instruction {
    let choices = u32::from(is_high_half) << 30 | u32::from(!signed) << 29 | u32::from(subtracts) << 13;
    like(StandIn::Tied, 0x0e20_8000 | choices)
}

/// `usra` or `ssra`: adds the second operand, shifted right by at least one bit, to the first.
pub(super) fn shift_right_and_add(signed: bool, ty: Type, count: u32) -> Instruction {
    let choices = u32::from(!signed) << 29 | (2 * ty.lane_bits() - count) << 16;
    Instruction { registers: RD | RN, ..like(StandIn::Tied, 0x4f00_1400 | choices) }
}

/// `ins`: replaces the lane `to` of the first operand by the lane `from` of the second. Lanes have `bytes` each.
pub(super) fn move_lane(bytes: u32, to: u32, from: u32) -> Instruction {
    let lanes = ((2 * to + 1) * bytes) << 16 | (from * bytes) << 11;
    Instruction { registers: RD | RN, ..like(StandIn::Tied, 0x6e00_0400 | lanes) }
}

impl Instruction {
    /// The same instruction on lanes of this type.
    pub(super) fn on(self, ty: Type) -> Self {
        Self { opcode: self.opcode | ty.lane_bytes().ilog2() << 22, ..self }
    }

    /// `code` has the stand-in, and perhaps the register allocator's moves.
    pub(super) fn replace_stand_in(self, code: &mut [u8]) -> Result<(), String> {
        let (expected, fields) = self.stand_in.encoding();
        for bytes in code.as_chunks_mut().0 {
            let word = u32::from_le_bytes(*bytes);
            if word & !fields == expected {
                *bytes = (self.opcode | word & self.registers).to_le_bytes();
                return Ok(());
            }
        }
        Err(format!("Cranelift has not compiled the stand-in for {:#x} as {expected:#x}", self.opcode))
    }
}
