//! Conversions to narrower integer lanes.
//!
//! Most go through the packing instructions, which halve the lanes of two registers into one. Those saturate, and they
//! work block by block, so that their result has 8 bytes from each source in turn. A shuffle sorts those. If the lanes
//! are halved again, the second pack reads the unsorted register, and one shuffle serves both.

use super::convert::by_widths;
use super::{Selector, operation_size};
use crate::analysis::range::Range;
use crate::ir::{Op, Type, TypeExt, Value, int_type};
use crate::isa::Features;
use crate::isa::x86::inst::Inst;
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::Reg;
use crate::isa::x86::shuffle::Domain;

/// A register that has a vector's lanes in another order.
#[derive(Clone)]
pub(super) struct Unsorted {
    reg: Reg,
    /// Where each lane of the vector is.
    places: Vec<u16>,
}

/// As many lanes of half the width as fill the same register.
fn halved(ty: Type) -> Type {
    int_type(ty.lane_bits() / 2).lanes(2 * ty.lane_count())
}

impl Selector<'_> {
    /// Narrows the lanes of a value that `from` covers. For `MaskNarrow`, each lane is known to be 0 or -1.
    pub(super) fn narrow_value(&mut self, op: Op, value: Value, from: Type, to: Type) -> Reg {
        let (size, mut reg) = (operation_size(from), self.reg(value));
        let opcode = match (op, from.lane_bytes(), to.lane_bytes()) {
            (Op::Narrow | Op::MaskNarrow, ..) if self.has(Features::AVX512) => {
                by_widths(to, from, [Pmovwb, Pmovdb, Pmovqb, Pmovdw, Pmovqw, Pmovqd])
            }
            _ if size < 64 => return self.narrow(op, from, to, reg),
            (Op::NarrowSatS, 2, _) => Pmovswb,
            (Op::NarrowSatS, _, 1) => Pmovsdb,
            (Op::NarrowSatS, ..) => Pmovsdw,
            (_, 2, _) => Pmovuswb,
            (_, _, 1) => Pmovusdb,
            _ => Pmovusdw,
        };
        // Unlike the packs, these read their operand as unsigned.
        if op == Op::NarrowSatU && !Range::of(self.func, value).is_natural() {
            reg = self.with_splat(if from.lane_bytes() == 2 { Pmaxsw } else { Pmaxsd }, from, reg, 0);
        }
        self.make(Inst::new(opcode, size).a(reg))
    }

    fn narrow(&mut self, op: Op, from: Type, to: Type, reg: Reg) -> Reg {
        if op == Op::Narrow && self.has(Features::SSE41) {
            let step = (from.lane_bytes() / to.lane_bytes()) as u16;
            let lanes = (0..from.lane_count() as u16).map(|lane| lane * step);
            return self.shuffle(to.lanes(from.bytes() / to.lane_bytes()), Domain::Integer, [reg, reg], lanes);
        }
        // Otherwise the lanes are halved step by step. Each step reads its operand as signed.
        let block = from.lanes(16 / from.lane_bytes());
        let is_last_step = from.lane_bytes() == 2 * to.lane_bytes();
        let step = if op == Op::NarrowSatU && !is_last_step { Op::NarrowSatS } else { op };
        let narrower = if from.bytes() == 32 {
            let Unsorted { reg, places } = self.unsorted(from, reg);
            let halves = self.halves(reg, 32);
            let packed = self.narrow_pair(step, block, halves);
            self.shuffle(halved(block), Domain::Integer, [packed, packed], places.into_iter())
        } else {
            self.narrow_pair(step, block, [reg, reg])
        };
        if is_last_step { narrower } else { self.narrow(op, halved(block), to, narrower) }
    }

    fn unsorted(&self, ty: Type, reg: Reg) -> Unsorted {
        match self.known.unsorted.get(&reg) {
            Some(unsorted)
                if unsorted.places.len() == ty.lane_count() as usize
                    && self.body.info(reg).bytes == operation_size(ty) =>
            {
                unsorted.clone()
            }
            _ => Unsorted { reg, places: (0..ty.lane_count() as u16).collect() },
        }
    }

    /// Halves the lanes of two registers of type `from`, into one.
    pub(super) fn narrow_pair(&mut self, op: Op, from: Type, pair: [Reg; 2]) -> Reg {
        let (size, to) = (operation_size(from), halved(from));
        let can_permute_words = op == Op::Narrow && self.has(Features::AVX512) && from.lane_bytes() == 4;
        if from.lane_bytes() == 8 || can_permute_words {
            return self.shuffle(to, Domain::Integer, pair, (0..to.lane_count() as u16).map(|lane| 2 * lane));
        }
        if self.needs_halves(size) {
            let [low, high] = pair.map(|reg| {
                let halves = self.halves(reg, 32);
                self.narrow_pair(op, from.lanes(from.lane_count() / 2), halves)
            });
            return self.join(low, high, 32);
        }
        let sources = pair.map(|reg| self.unsorted(from, reg));
        let (opcode, [a, b]) = self.prepare_pack(op, from, [sources[0].reg, sources[1].reg]);
        let packed = self.binary(opcode, size, a, b);

        let per_block = (16 / from.lane_bytes()) as u16;
        let mut places = Vec::new();
        for (source, number) in sources.iter().zip(0..) {
            places.extend(
                source.places.iter().map(|place| (2 * (place / per_block) + number) * per_block + place % per_block),
            );
        }
        let sorted = self.shuffle(to, Domain::Integer, [packed, packed], places.iter().copied());
        if sorted != packed {
            self.known.unsorted.insert(sorted, Unsorted { reg: packed, places });
        }
        sorted
    }

    /// The instruction that packs, and its operands. To truncate, it first brings each lane into that one's range.
    fn prepare_pack(&mut self, op: Op, from: Type, pair: [Reg; 2]) -> (Opcode, [Reg; 2]) {
        let size = operation_size(from);
        match (op, from.lane_bytes()) {
            (Op::MaskNarrow | Op::NarrowSatS, 2) => (Packsswb, pair),
            (Op::MaskNarrow | Op::NarrowSatS, _) => (Packssdw, pair),
            (Op::NarrowSatU, 2) => (Packuswb, pair),
            (Op::NarrowSatU, _) => (Packusdw, pair),
            (_, 2) => (Packuswb, pair.map(|reg| self.with_splat(Pand, from, reg, 0xff))),
            _ if self.has(Features::SSE41) => (Packusdw, pair.map(|reg| self.with_splat(Pand, from, reg, 0xffff))),
            _ => {
                let raised = pair.map(|reg| self.unary_imm(Pslld_imm, size, reg, 16));
                (Packssdw, raised.map(|reg| self.unary_imm(Psrad_imm, size, reg, 16)))
            }
        }
    }
}
