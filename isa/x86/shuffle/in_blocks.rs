//! The strategies for a pattern in which no byte leaves its block.

use super::pattern::*;
use super::{Plan, Planner, Sources, cheapest};
use crate::isa::x86::opcodes::Opcode::{Orps, Por, Pslldq, Psrldq};
use smallvec::SmallVec;

/// An instruction that brings bytes of both sources into one register.
#[derive(Clone, Copy)]
enum Merge {
    /// Each byte stays where it is.
    Blend,
    /// The units of one half of each source's block take turns.
    Interleave { unit: usize },
    /// Both sources are shifted down together, as by `palignr`.
    Align { by: usize },
}

impl Merge {
    /// Where a source's byte is after the merge.
    fn destination(self, byte: u8) -> usize {
        let offset = offset_of(byte) % BLOCK;
        let within_block = match self {
            Self::Blend => offset,
            Self::Interleave { unit } => (offset % 8 / unit * 2 + source_of(byte)) * unit + offset % unit,
            Self::Align { by } => (offset + BLOCK - by) % BLOCK,
        };
        block_start(offset_of(byte)) + within_block
    }
}

impl Planner {
    pub(super) fn in_blocks(&self, pattern: &[u8], sources: Sources) -> Plan {
        let best = if uses_both(pattern) {
            cheapest([
                self.merge_then_permute(pattern, sources),
                self.by_shufps(pattern, sources),
                self.permute_then_unpack(pattern, sources),
                self.permute_then_blend(pattern, sources),
                Some(self.permute_then_or(pattern, sources)),
            ])
        } else {
            // With `pshufb`, one source would have been done directly. These are for SSE2, and for AVX's floats.
            cheapest([
                self.move_then_clear(pattern, sources),
                self.by_word_shuffles(pattern, sources),
                self.by_doubling(pattern, sources),
                self.by_shifts(pattern, sources),
            ])
        };
        best.expect("some strategy always applies")
    }

    /// Puts each source's bytes in place among zeros, and joins the two.
    fn permute_then_or(&self, pattern: &[u8], sources: Sources) -> Plan {
        let [first, second] = [0, 1].map(|source| {
            let is_own = |byte| is_from_source(byte) && source_of(byte) == source;
            self.search(&mapped(pattern, |_, byte| if is_own(byte) { byte } else { ZERO }), sources)
        });
        Plan::binary(self.by_domain(pattern.len(), Orps, Por), pattern.len(), &first, &second)
    }

    /// For units that come from each source in turn: lines up each source's units, and interleaves them.
    fn permute_then_unpack(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let unit = granularity(pattern).min(8);
        let mut operands = [blank(pattern.len()), blank(pattern.len())];
        for (at, &byte) in pattern.iter().enumerate() {
            let (operand, offset) = unpack_origin(unit, at);
            operands[operand][offset] = byte;
        }
        if operands.iter().any(|operand| uses_both(operand)) {
            return None;
        }
        let [even, odd] = operands.map(|operand| self.search(&operand, sources));
        let interleave = mapped(pattern, |at, _| {
            let (operand, offset) = unpack_origin(unit, at);
            entry(operand, offset)
        });
        self.direct(&interleave, [&even, &odd])
    }

    /// Brings the bytes that are needed into one register with one instruction, and then orders them.
    fn merge_then_permute(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let lowest_offset = |source| {
            let own = moves(pattern).filter(|&(_, byte)| source_of(byte) == source);
            own.map(|(_, byte)| offset_of(byte) % BLOCK).min().unwrap_or(0)
        };
        let merges = [
            Merge::Blend,
            Merge::Interleave { unit: granularity(pattern).min(8) },
            Merge::Align { by: lowest_offset(0).max(lowest_offset(1)) },
        ];
        cheapest(merges.map(|merge| self.permute_after(merge, pattern, sources)))
    }

    fn permute_after(&self, merge: Merge, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let mut merged = blank(pattern.len());
        for (_, byte) in moves(pattern) {
            if !try_set(&mut merged, merge.destination(byte), byte) {
                return None;
            }
        }
        let merged = self.direct(&merged, sources)?;
        let order = mapped(pattern, |_, byte| if is_from_source(byte) { merge.destination(byte) as u8 } else { byte });
        Some(self.search(&order, [&merged, &merged]))
    }

    /// Any four lanes of two sources, in at most three `shufps`.
    ///
    /// A `shufps` takes the low *pair* of lanes of its result from one operand, and the high pair from the other. So a
    /// *mixed* pair, which has a lane from each source, must first be brought into one register.
    fn by_shufps(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        if granularity(pattern) < 4 || pattern.contains(&ZERO) {
            return None;
        }
        let pair_of = |at: usize| at / 8 % 2;
        let is_mixed =
            [0, 1].map(|pair| uses_both(&mapped(pattern, |at, byte| if pair_of(at) == pair { byte } else { ANY })));
        // The operand of the last `shufps` that a byte comes from, and its offset there. Two mixed pairs share one.
        let operand_of = |at: usize| if is_mixed == [true, true] { 0 } else { pair_of(at) };
        let offset_in_operand = |at: usize, byte: u8| {
            if is_mixed[pair_of(at)] {
                block_start(at) + source_of(byte) * 8 + pair_of(at) * 4 + at % 4
            } else {
                offset_of(byte)
            }
        };
        let mut operands = [blank(pattern.len()), blank(pattern.len())];
        for (at, byte) in moves(pattern) {
            if !try_set(&mut operands[operand_of(at)], offset_in_operand(at, byte), byte) {
                return None;
            }
        }
        let low = self.direct(&operands[0], sources)?;
        let high = self.direct(&operands[1], sources)?;
        self.direct(&mapped(pattern, |at, byte| entry(operand_of(at), offset_in_operand(at, byte))), [&low, &high])
    }

    /// 16-bit lanes of one source: `pshufd` brings into each half the pairs that it reads, and then `pshuflw` and
    /// `pshufhw` order the halves.
    fn by_word_shuffles(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        if pattern.len() != BLOCK || granularity(pattern) < 2 || pattern.contains(&ZERO) {
            return None;
        }
        let (pairs, order) = split_by_groups(pattern, 4, 8)?;
        let with_pairs = self.direct(&pairs, sources)?;
        let order_of_low_half: Bytes = order[..8].iter().copied().chain(8..16).collect();
        let with_low_half = self.direct(&order_of_low_half, [&with_pairs, &with_pairs])?;
        let order_of_high_half = mapped(&order, |at, byte| if at < 8 { at as u8 } else { byte });
        self.direct(&order_of_high_half, [&with_low_half, &with_low_half])
    }

    /// Bytes from one half of one source, when the result has each twice in a row. An unpack doubles every byte of that
    /// half, and what is left is a shuffle of 16-bit lanes.
    fn by_doubling(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let (_, first_byte) = first_move(pattern)?;
        let half_start = first_byte / 8 * 8;
        let is_doubled = |pair: &[u8]| pair[0] == pair[1] && (pair[0] == ANY || pair[0] / 8 * 8 == half_start);
        if pattern.len() != BLOCK || !pattern.chunks(2).all(is_doubled) {
            return None;
        }
        let doubling: Bytes = (0..16).map(|at| half_start + at / 2).collect();
        let doubled = self.direct(&doubling, sources)?;
        Some(self.search(&mapped(pattern, |at, byte| (byte - half_start) * 2 + at as u8 % 2), [&doubled, &doubled]))
    }

    /// The last resort for one block of one source: a shift and a mask for each distance that some byte moves.
    fn by_shifts(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        if pattern.len() != BLOCK {
            return None;
        }
        let distance_of = |at: usize, byte: u8| offset_of(byte) as isize - at as isize;
        let mut distances: SmallVec<[isize; 16]> = moves(pattern).map(|(at, byte)| distance_of(at, byte)).collect();
        distances.sort_unstable();
        distances.dedup();

        let source = sources[only_source(pattern)];
        let parts = distances.into_iter().map(|distance| {
            let shifted = match distance {
                0 => source.clone(),
                1.. => Plan::unary_imm(Psrldq, BLOCK, source, distance.unsigned_abs()),
                _ => Plan::unary_imm(Pslldq, BLOCK, source, distance.unsigned_abs()),
            };
            let moves_so_far = |at, byte| is_from_source(byte) && distance_of(at, byte) == distance;
            self.clear_zeros(&mapped(pattern, |at, byte| if moves_so_far(at, byte) { byte } else { ZERO }), &shifted)
        });
        Some(parts.reduce(|joined, part| Plan::binary(Por, BLOCK, &joined, &part)).unwrap_or(Plan::Undefined))
    }
}
