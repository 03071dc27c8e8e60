//! Plans a shuffle of two registers as a tree of instructions.
//!
//! A pattern names bytes, whatever the lanes' width. [`direct`] finds the patterns that one
//! instruction does. This file takes the others apart in each way that it knows, and keeps the cheapest.
//! A *block* is 16 aligned bytes: most instructions cannot move data from one block to another.

mod direct;
mod pattern;
mod plan;

pub(super) use pattern::{ANY, Bytes, SECOND, ZERO};
pub(super) use plan::Plan;

use super::encode::Opcode::{self, *};
use super::features::Features;
use super::inst::Role;
use crate::ir::{Type, TypeExt};
use pattern::{
    BLOCK, blocks_of, gather_units, granularity, is_source, mapped, moves, offset_of, source_of, stays_in_blocks,
    uses_both,
};
use smallvec::{SmallVec, smallvec};

type Sources<'p> = [&'p Plan; 2];

fn cheapest(plans: impl IntoIterator<Item = Option<Plan>>) -> Plan {
    plans.into_iter().flatten().min_by_key(Plan::cost).expect("some way of taking a shuffle apart always applies")
}

/// The execution unit that computes a vector. A value that passes from one to the other may wait a cycle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Domain {
    Integer,
    Float,
}

impl Domain {
    pub(super) fn of(ty: Type) -> Self {
        if ty.has_float_lanes() { Self::Float } else { Self::Integer }
    }
}

/// Where [`Planner::units_last`] first tries to make a unit.
#[derive(Clone, Copy, PartialEq)]
enum Landing {
    /// Where its first byte is.
    InPlace,
    FirstFree,
}

/// Which of its two blocks the upper half of a result takes from the first operand of the last shuffle.
#[derive(Clone, Copy, PartialEq)]
enum Upper {
    Straight,
    Swapped,
}

pub(super) struct Planner {
    pub(super) features: Features,
    /// Whose instructions to prefer.
    pub(super) domain: Domain,
}

impl Planner {
    pub(super) fn plan(&self, pattern: &[u8]) -> Plan {
        self.any(pattern, [&Plan::Source(0), &Plan::Source(1)])
    }

    fn has(&self, feature: Features) -> bool {
        self.features.has(feature)
    }

    /// Whether integer instructions exist at this size.
    fn has_integers(&self, size: usize) -> bool {
        size == BLOCK || self.has(Features::AVX2)
    }

    fn choose(&self, size: usize, float: Opcode, integer: Opcode) -> Opcode {
        if self.domain == Domain::Float || !self.has_integers(size) { float } else { integer }
    }

    fn any(&self, pattern: &[u8], sources: Sources) -> Plan {
        // Narrower instructions are never dearer.
        let half = pattern.len() / 2;
        let only_low = |&byte: &u8| !is_source(byte) || offset_of(byte) < half;
        if half >= BLOCK && pattern[half..].iter().all(|&byte| byte == ANY) && pattern.iter().all(only_low) {
            return self.any(&pattern[..half], sources);
        }
        if let Some(plan) = self.direct(pattern, sources) {
            plan
        } else if !self.has_integers(pattern.len()) && granularity(pattern) < 4 {
            self.by_halves(pattern, sources)
        } else if self.has(Features::AVX512) && granularity(pattern) > 1 {
            self.then_clear(pattern, sources).expect("AVX-512 permutes words from two sources")
        } else if stays_in_blocks(pattern) {
            self.in_blocks(pattern, sources)
        } else if self.has(Features::AVX512) {
            self.then_clear(pattern, sources).unwrap_or_else(|| self.through_words(pattern, sources))
        } else {
            self.across_blocks(pattern, sources)
        }
    }

    fn in_blocks(&self, pattern: &[u8], sources: Sources) -> Plan {
        if !uses_both(pattern) {
            return cheapest([
                self.then_clear(pattern, sources),
                self.by_word_shuffles(pattern, sources),
                self.by_doubling(pattern, sources),
                (pattern.len() == BLOCK).then(|| self.by_shifts(pattern, sources)),
            ]);
        }
        cheapest([
            self.merge_then_permute(pattern, sources),
            self.by_shufps(pattern, sources),
            self.permute_then_unpack(pattern, sources),
            self.permute_then_blend(pattern, sources),
            Some(self.permute_then_or(pattern, sources)),
        ])
    }

    fn across_blocks(&self, pattern: &[u8], sources: Sources) -> Plan {
        cheapest([
            self.blocks_first(pattern, sources, Upper::Straight),
            self.blocks_first(pattern, sources, Upper::Swapped),
            self.units_last(pattern, sources, 8, Landing::InPlace),
            self.units_last(pattern, sources, 8, Landing::FirstFree),
            self.units_last(pattern, sources, 4, Landing::InPlace),
            self.units_last(pattern, sources, 4, Landing::FirstFree),
            self.units_first(pattern, sources),
            self.permute_then_blend(pattern, sources),
            self.then_clear(pattern, sources),
            Some(self.by_halves(pattern, sources)),
        ])
    }

    /// Moves the bytes without regard to the zeros, and then clears those.
    fn then_clear(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        pattern.contains(&ZERO).then(|| {
            let moved = self.any(&mapped(pattern, |_, byte| if byte == ZERO { ANY } else { byte }), sources);
            self.clear(pattern, &moved)
        })
    }

    fn clear(&self, pattern: &[u8], plan: &Plan) -> Plan {
        let keep = Plan::vector(pattern.iter().map(|&byte| if byte == ZERO { 0 } else { 0xff }));
        Plan::binary(self.choose(pattern.len(), Andps, Pand), pattern.len(), 0, plan, &keep)
    }

    /// Puts each source's bytes in place alone, and blends the two.
    fn permute_then_blend(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let side = |byte: u8| if is_source(byte) { source_of(byte) } else { 0 };
        if !uses_both(pattern) {
            return None;
        }
        let [first, second] = [0, 1]
            .map(|source| self.any(&mapped(pattern, |_, byte| if side(byte) == source { byte } else { ANY }), sources));
        self.direct(&mapped(pattern, |at, byte| at as u8 + SECOND * side(byte) as u8), [&first, &second])
    }

    /// Puts each source's bytes in place among zeros, and joins the two.
    fn permute_then_or(&self, pattern: &[u8], sources: Sources) -> Plan {
        let [first, second] = [0, 1].map(|source| {
            let own = |byte| is_source(byte) && source_of(byte) == source;
            self.any(&mapped(pattern, |_, byte| if own(byte) { byte } else { ZERO }), sources)
        });
        Plan::binary(self.choose(pattern.len(), Orps, Por), pattern.len(), 0, &first, &second)
    }

    /// For lanes that come from each source in turn: lines each source's up, and interleaves them.
    fn permute_then_unpack(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let unit = granularity(pattern).min(8);
        let mut sides: [Bytes; 2] = [smallvec![ANY; pattern.len()], smallvec![ANY; pattern.len()]];
        let place = |at: usize| (at / unit % 2, at / BLOCK * BLOCK + at % BLOCK / (2 * unit) * unit + at % unit);
        for (at, &byte) in pattern.iter().enumerate() {
            sides[place(at).0][place(at).1] = byte;
        }
        if sides.iter().any(|side| uses_both(side)) {
            return None;
        }
        let [even, odd] = sides.map(|side| self.any(&side, sources));
        self.direct(&mapped(pattern, |at, _| place(at).0 as u8 * SECOND + place(at).1 as u8), [&even, &odd])
    }

    /// Brings the bytes that are needed into one register with one instruction, and then orders them.
    fn merge_then_permute(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let unit = granularity(pattern).min(8);
        let lowest = |source| {
            moves(pattern).filter(|&(_, byte)| source_of(byte) == source).map(|(_, byte)| offset_of(byte) % BLOCK).min()
        };
        let (low, high) = (lowest(0)?, lowest(1)?);
        // Where a source's byte lands in its block after a blend, an interleave and an alignment.
        let landings: [&dyn Fn(usize, usize) -> usize; 3] = [
            &|_, offset| offset,
            &|source, offset| (offset % 8 / unit * 2 + source) * unit + offset % unit,
            &|_, offset| (offset + BLOCK - low.max(high)) % BLOCK,
        ];
        let plans = landings.map(|landing| {
            let place = |byte| offset_of(byte) / BLOCK * BLOCK + landing(source_of(byte), offset_of(byte) % BLOCK);
            let mut merged: Bytes = smallvec![ANY; pattern.len()];
            for (_, byte) in moves(pattern) {
                if ![ANY, byte].contains(&std::mem::replace(&mut merged[place(byte)], byte)) {
                    return None;
                }
            }
            let merged = self.direct(&merged, sources)?;
            let order = mapped(pattern, |_, byte| if is_source(byte) { place(byte) as u8 } else { byte });
            Some(self.any(&order, [&merged, &merged]))
        });
        plans.into_iter().flatten().min_by_key(Plan::cost)
    }

    /// Any four lanes of two sources, in at most three `shufps`.
    fn by_shufps(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        if granularity(pattern) < 4 || pattern.contains(&ZERO) {
            return None;
        }
        let mut pairs: [Bytes; 2] = [smallvec![ANY; pattern.len()], smallvec![ANY; pattern.len()]];
        let mixed =
            [0, 1].map(|pair| uses_both(&mapped(pattern, |at, byte| if at / 8 % 2 == pair { byte } else { ANY })));
        // Two pairs that each take a lane from both sources share one register.
        let register = |at: usize| if mixed == [true, true] { 0 } else { at / 8 % 2 };
        let place = |at: usize, byte: u8| match at / 8 % 2 {
            pair if mixed[pair] => at / BLOCK * BLOCK + source_of(byte) * 8 + pair * 4 + at % 4,
            _ => offset_of(byte),
        };
        for (at, byte) in moves(pattern) {
            if ![ANY, byte].contains(&std::mem::replace(&mut pairs[register(at)][place(at, byte)], byte)) {
                return None;
            }
        }
        let (low, high) = (self.direct(&pairs[0], sources)?, self.direct(&pairs[1], sources)?);
        self.direct(&mapped(pattern, |at, byte| register(at) as u8 * SECOND + place(at, byte) as u8), [&low, &high])
    }

    /// Words of one source without `pshufb`: brings two pairs into each half, and orders each half.
    fn by_word_shuffles(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        if pattern.len() != BLOCK || granularity(pattern) < 2 || pattern.contains(&ZERO) {
            return None;
        }
        let (pairs, order) = gather_units(pattern, 4, 8)?;
        let pairs = self.direct(&pairs, sources)?;
        let low: Bytes = order[..8].iter().copied().chain(8..16).collect();
        let low = self.direct(&low, [&pairs, &pairs])?;
        self.direct(&mapped(&order, |at, byte| if at < 8 { at as u8 } else { byte }), [&low, &low])
    }

    /// Bytes of one half of one source without `pshufb`, when they come in equal pairs: as words of doubled bytes.
    fn by_doubling(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let (_, first) = moves(pattern).next()?;
        let start = first / 8 * 8;
        let doubled = |pair: &[u8]| pair[0] == pair[1] && (pair[0] == ANY || pair[0] / 8 * 8 == start);
        if pattern.len() != BLOCK || !pattern.chunks(2).all(doubled) {
            return None;
        }
        let words = self.direct(&(0..16).map(|at| start + at / 2).collect::<Bytes>(), sources)?;
        Some(self.any(&mapped(pattern, |at, byte| (byte - start) * 2 + at as u8 % 2), [&words, &words]))
    }

    /// The last resort for one source: a shift and a mask for each distance that some byte moves.
    fn by_shifts(&self, pattern: &[u8], sources: Sources) -> Plan {
        let distance = |(at, byte): (usize, u8)| offset_of(byte) as i32 - at as i32;
        let mut distances: SmallVec<[i32; 16]> = moves(pattern).map(distance).collect();
        distances.sort_unstable();
        distances.dedup();
        let source = sources[moves(pattern).next().map_or(0, |(_, byte)| source_of(byte))];
        let parts = distances.into_iter().map(|by| {
            let shifted = match by {
                0 => source.clone(),
                _ => Plan::unary(if by > 0 { Psrldq } else { Pslldq }, BLOCK, by.unsigned_abs() as usize, source),
            };
            let own =
                mapped(pattern, |at, byte| if is_source(byte) && distance((at, byte)) == by { byte } else { ZERO });
            self.clear(&own, &shifted)
        });
        parts.reduce(|all, part| Plan::binary(Por, BLOCK, 0, &all, &part)).unwrap_or(Plan::Undefined)
    }

    /// If each block of the result reads at most two blocks, moves those into line first.
    fn blocks_first(&self, pattern: &[u8], sources: Sources, upper: Upper) -> Option<Plan> {
        let mut lined_up: [Bytes; 2] = [smallvec![ANY; 32], smallvec![ANY; 32]];
        let mut rest = Bytes::from_slice(pattern);
        for (block, bytes) in pattern.chunks(BLOCK).enumerate() {
            let mut needed = blocks_of(bytes);
            // A block that is already in line comes first, so that it need not move.
            needed.sort_by_key(|&start| (source_of(start), offset_of(start) / BLOCK != block));
            if needed.len() > 2 {
                return None;
            }
            for (at, byte) in moves(bytes) {
                let side = usize::from(needed[0] != byte & !15) ^ usize::from(upper == Upper::Swapped && block == 1);
                let place = block * BLOCK + offset_of(byte) % BLOCK;
                lined_up[side][place] = byte;
                rest[block * BLOCK + at] = side as u8 * SECOND + place as u8;
            }
        }
        let (first, second) = (self.whole_blocks(&lined_up[0], sources)?, self.whole_blocks(&lined_up[1], sources)?);
        Some(self.any(&rest, [&first, &second]))
    }

    /// Plans a pattern that moves whole blocks, as such, so that other shuffles can share the result.
    fn whole_blocks(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let whole = |block: &[u8]| {
            let start = blocks_of(block).first().copied();
            (0..16).map(move |at| start.map_or(ANY, |start| start + at))
        };
        self.direct(&pattern.chunks(BLOCK).flat_map(whole).collect::<Bytes>(), sources)
    }

    /// Makes each unit of the result inside the block that its bytes are in, and then permutes the units.
    fn units_last(&self, pattern: &[u8], sources: Sources, unit: usize, landing: Landing) -> Option<Plan> {
        let mut made: Bytes = smallvec![ANY; 32];
        let mut order: Bytes = smallvec![ANY; 32];
        for (bytes, order) in pattern.chunks(unit).zip(order.chunks_mut(unit)) {
            if bytes.iter().all(|&byte| byte == ANY) {
                continue;
            }
            let first = offset_of(moves(bytes).next()?.1);
            let block = first / BLOCK * BLOCK;
            if moves(bytes).any(|(_, byte)| offset_of(byte) / BLOCK * BLOCK != block) {
                return None;
            }
            let mut places = (landing == Landing::InPlace)
                .then_some(first / unit * unit)
                .into_iter()
                .chain((block..block + BLOCK).step_by(unit));
            let fits =
                |&at: &usize| made[at..at + unit] == *bytes || made[at..at + unit].iter().all(|&byte| byte == ANY);
            let place = places.find(fits)?;
            made[place..place + unit].copy_from_slice(bytes);
            order.iter_mut().enumerate().for_each(|(at, byte)| *byte = (place + at) as u8);
        }
        let made = self.any(&made, sources);
        self.direct(&order, [&made, &made])
    }

    /// Permutes four-byte units into the blocks that need them, and then orders each block's bytes.
    fn units_first(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let (units, order) = gather_units(pattern, 4, BLOCK)?;
        let units = self.direct(&units, sources)?;
        Some(self.any(&order, [&units, &units]))
    }

    /// Makes each half of 32 bytes alone.
    fn by_halves(&self, pattern: &[u8], sources: Sources) -> Plan {
        let block = |start: u8| match sources[source_of(start)] {
            source if offset_of(start) == 0 => source.clone(),
            source => Plan::step(Vextractf128, 32, 1, [(Role::A, source)]),
        };
        let from_two = |bytes: &[u8], starts: &[u8]| {
            let inputs = [0, 1].map(|side| starts.get(side).map_or(Plan::Undefined, |&start| block(start)));
            let local = mapped(bytes, |_, byte| match starts.iter().position(|&start| start == byte & !15) {
                _ if byte == ZERO => ZERO,
                Some(side) => side as u8 * SECOND + byte % 16,
                None => ANY,
            });
            self.any(&local, [&inputs[0], &inputs[1]])
        };
        let half = |bytes: &[u8]| match blocks_of(bytes).as_slice() {
            starts if starts.len() <= 2 => from_two(bytes, starts),
            starts => {
                let side = |byte: u8| u8::from(starts[2..].contains(&(byte & !15)));
                let blend = mapped(bytes, |at, byte| side(byte) * SECOND + at as u8);
                self.any(&blend, [&from_two(bytes, &starts[..2]), &from_two(bytes, &starts[2..])])
            }
        };
        match half(&pattern[BLOCK..]) {
            Plan::Undefined => half(&pattern[..BLOCK]),
            high => Plan::binary(Vinsertf128, 32, 1, &half(&pattern[..BLOCK]), &high),
        }
    }

    /// Bytes with AVX-512 but no `vpermb`: fetches the word around each even byte, and around each odd one.
    fn through_words(&self, pattern: &[u8], sources: Sources) -> Plan {
        let [even, odd] = [0, 1].map(|parity| {
            let word = |at: usize| match pattern[at / 2 * 2 + parity] {
                ANY => ANY,
                byte => byte & !1 | at as u8 & 1,
            };
            self.any(&(0..pattern.len()).map(word).collect::<Bytes>(), sources)
        });
        self.any(&mapped(pattern, |at, byte| at as u8 % 2 * SECOND + (at as u8 & !1) + byte % 2), [&even, &odd])
    }
}
