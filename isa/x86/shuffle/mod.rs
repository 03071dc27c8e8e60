//! Plans a shuffle of two registers as a tree of instructions.
//!
//! x86 has dozens of shuffle instructions, and each can do only some patterns. Above all, most cannot move data from
//! one *block* of 16 aligned bytes to another. So the planner searches:
//!
//! 1. [`direct`] tries each single instruction.
//! 2. Otherwise each *strategy* that applies splits the pattern into simpler ones, which are planned in turn. The
//!    cheapest result wins. The strategies are in [`in_blocks`] and [`across_blocks`].
//!
//! For example, no one instruction of AVX2 interleaves the low halves of two vectors of eight floats. One strategy finds:
//!
//! ```text
//! [a0 b0 a1 b1 | a2 b2 a3 b3]     =>     low  = unpcklps a, b              [a0 b0 a1 b1 | ...]
//!                                        high = unpckhps a, b              [a2 b2 a3 b3 | ...]
//!                                        vinsertf128 low, high
//! ```
//!
//! A [`pattern`] names bytes, whatever the lanes' width. A matcher or a strategy gives `None` if it does not apply. In
//! each list of strategies there is one that always does.

mod across_blocks;
mod direct;
mod in_blocks;
mod pattern;
mod plan;

pub(super) use pattern::{ANY, Bytes, SECOND, ZERO};
pub(super) use plan::Plan;

use super::opcodes::Opcode::{self, Andps, Pand};
use crate::ir::{Type, TypeExt};
use crate::isa::Features;
use pattern::{
    BLOCK, entry, granularity, is_blank, is_from_source, mapped, moves, offset_of, source_of, stays_in_blocks,
    uses_both,
};

/// The plans of the two registers that a pattern reads.
type Sources<'p> = [&'p Plan; 2];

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

pub(super) struct Planner {
    pub(super) features: Features,
    /// Whose instructions to prefer.
    pub(super) domain: Domain,
}

/// The first of the cheapest plans, among those of the strategies that applied.
fn cheapest(plans: impl IntoIterator<Item = Option<Plan>>) -> Option<Plan> {
    plans.into_iter().flatten().min_by_key(Plan::cost)
}

impl Planner {
    pub(super) fn plan(&self, pattern: &[u8]) -> Plan {
        self.search(pattern, [&Plan::Source(0), &Plan::Source(1)])
    }

    fn has(&self, feature: Features) -> bool {
        self.features.has(feature)
    }

    /// Whether integer instructions exist at this size.
    fn has_integers(&self, size: usize) -> bool {
        size == BLOCK || self.has(Features::AVX2)
    }

    /// Of two instructions that do the same, the one that suits the domain.
    fn by_domain(&self, size: usize, float: Opcode, integer: Opcode) -> Opcode {
        if self.domain == Domain::Float || !self.has_integers(size) { float } else { integer }
    }

    /// The best plan that can be found for any pattern.
    fn search(&self, pattern: &[u8], sources: Sources) -> Plan {
        // Narrower instructions never cost more.
        let half = pattern.len() / 2;
        if half >= BLOCK && is_blank(&pattern[half..]) && moves(pattern).all(|(_, byte)| offset_of(byte) < half) {
            return self.search(&pattern[..half], sources);
        }
        if let Some(plan) = self.direct(pattern, sources) {
            plan
        } else if !self.has_integers(pattern.len()) && granularity(pattern) < 4 {
            self.by_halves(pattern, sources)
        } else if self.has(Features::AVX512) && granularity(pattern) > 1 {
            self.move_then_clear(pattern, sources).expect("only zeros keep AVX-512 from permuting words directly")
        } else if stays_in_blocks(pattern) {
            self.in_blocks(pattern, sources)
        } else if self.has(Features::AVX512) {
            self.move_then_clear(pattern, sources).unwrap_or_else(|| self.through_words(pattern, sources))
        } else {
            self.across_blocks(pattern, sources)
        }
    }

    /// Moves the bytes without regard to the zeros, and then clears those.
    fn move_then_clear(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        if !pattern.contains(&ZERO) {
            return None;
        }
        let moved = self.search(&mapped(pattern, |_, byte| if byte == ZERO { ANY } else { byte }), sources);
        Some(self.clear_zeros(pattern, &moved))
    }

    /// Clears the bytes of a register at which a pattern has zeros.
    fn clear_zeros(&self, pattern: &[u8], plan: &Plan) -> Plan {
        let keep = Plan::vector(pattern.iter().map(|&byte| if byte == ZERO { 0 } else { 0xff }));
        Plan::binary(self.by_domain(pattern.len(), Andps, Pand), pattern.len(), plan, &keep)
    }

    /// Puts each source's bytes in place alone, and blends the two. The first source also supplies any zeros.
    fn permute_then_blend(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        if !uses_both(pattern) {
            return None;
        }
        let supplier = |byte: u8| if is_from_source(byte) { source_of(byte) } else { 0 };
        let [first, second] = [0, 1].map(|source| {
            let own_bytes = mapped(pattern, |_, byte| if supplier(byte) == source { byte } else { ANY });
            self.search(&own_bytes, sources)
        });
        self.direct(&mapped(pattern, |at, byte| entry(supplier(byte), at)), [&first, &second])
    }
}
