//! Any shuffle of the bytes of two registers, in one instruction or two.
//!
//! Cranelift knows NEON's own shuffles only by their exact patterns. For any other it loads a table on the spot, and
//! moves both sources to fixed registers. So undefined lanes are filled in here to give a pattern that it knows, and
//! the rest is done with tables that are constants like any other, and so stay out of loops.

use super::{New, Translator};
use crate::ir::Type;
use crate::ir::types::I8X16;
use crate::isa::cranelift::neon;
use cranelift_codegen::ir::{InstBuilder, Opcode};
use std::array::from_fn;
use std::sync::LazyLock;

/// For each byte of a result, its number among the 32 of two sources, or `None` if any will do.
pub(super) type Wanted = [Option<u8>; 16];
type BytePattern = [u8; 16];

const LANE_SIZES: [u8; 4] = [8, 4, 2, 1];
/// An index for which a look-up gives 0, or keeps what is there.
const NO_BYTE: u8 = 0xff;

/// The pattern that gives each lane of `size` bytes the lane that `source` names.
fn by_lanes(size: u8, source: impl Fn(u8) -> u8) -> BytePattern {
    from_fn(|at| source(at as u8 / size) * size + at as u8 % size)
}

/// The patterns that are one instruction.
static SINGLE_INSTRUCTIONS: LazyLock<Vec<BytePattern>> = LazyLock::new(|| {
    let mut patterns = Vec::new();
    for size in LANE_SIZES {
        let count = 16 / size;
        // `dup`
        patterns.extend((0..count).map(|only| by_lanes(size, |_| only)));
        for second in [0, 1] {
            // `uzp`, `zip` and `trn`
            patterns.push(by_lanes(size, |lane| 2 * lane + second));
            patterns.push(by_lanes(size, |lane| lane % 2 * count + lane / 2 + second * count / 2));
            patterns.push(by_lanes(size, |lane| lane % 2 * count + lane / 2 * 2 + second));
        }
        // `rev16`, `rev32` and `rev64`
        let groups = [2, 4, 8].into_iter().filter(|&group| group > size);
        patterns.extend(groups.map(|group| by_lanes(size, |lane| lane ^ (group / size - 1))));
    }
    // `ext`
    patterns.extend((1..16).map(|start| by_lanes(1, |byte| start + byte)));
    patterns
});

fn uses_second(pattern: &BytePattern) -> bool {
    pattern.iter().any(|&source| source >= 16)
}

fn gives(wanted: &Wanted, source_of: impl Fn(usize) -> u8) -> bool {
    wanted.iter().enumerate().all(|(at, source)| source.is_none_or(|source| source == source_of(at)))
}

/// The same bytes, with the two sources in the other order.
fn swapped(wanted: Wanted) -> Wanted {
    wanted.map(|source| source.map(|source| source ^ 16))
}

/// The size of a lane, and which lane of the first source is replaced by which of the second, if that is all.
fn as_lane_move(wanted: &Wanted) -> Option<(u8, u8, u8)> {
    let (at, source) =
        wanted.iter().zip(0..).find_map(|(source, at)| Some((at, source.filter(|&byte| byte >= 16)?)))?;
    LANE_SIZES.into_iter().find_map(|size| {
        let (to, from) = (at / size, source / size);
        let pattern = by_lanes(size, |lane| if lane == to { from } else { lane });
        gives(wanted, |at| pattern[at]).then_some((size, to, from - 16 / size))
    })
}

impl Translator<'_> {
    /// The sources may be any vectors, and the result has the type `ty`.
    pub(super) fn shuffle_bytes(&mut self, ty: Type, sources: [New; 2], wanted: Wanted) -> New {
        let [a, b] = sources.map(|source| self.cast(I8X16, source));
        let is_all_from = |first: u8| wanted.iter().flatten().all(|source| source & 16 == first);
        let shuffled = if a == b || is_all_from(0) || is_all_from(16) {
            let source = if is_all_from(16) { b } else { a };
            self.shuffle_one(source, wanted.map(|source| source.map(|source| source % 16)))
        } else {
            self.shuffle_two([a, b], wanted)
        };
        self.cast(ty, shuffled)
    }

    fn known_shuffle(&mut self, [a, b]: [New; 2], pattern: &BytePattern) -> New {
        let pattern = self.cursor.func.dfg.immediates.push(pattern.as_slice().into());
        self.cursor.ins().shuffle(a, b, pattern)
    }

    /// The indices that pick what is wanted of the source whose bytes are numbered from `first`.
    fn indices(&mut self, wanted: &Wanted, first: u8) -> New {
        let index = |source: Option<u8>| source.filter(|source| source & 16 == first).map_or(NO_BYTE, |at| at % 16);
        self.constant_bytes(I8X16, wanted.map(index))
    }

    fn shuffle_one(&mut self, source: New, wanted: Wanted) -> New {
        if gives(&wanted, |at| at as u8) {
            return source;
        }
        if let Some(pattern) = SINGLE_INSTRUCTIONS.iter().find(|pattern| gives(&wanted, |at| pattern[at] % 16)) {
            return self.known_shuffle([source; 2], pattern);
        }
        let indices = self.indices(&wanted, 0);
        self.cursor.ins().swizzle(source, indices)
    }

    fn shuffle_two(&mut self, [a, b]: [New; 2], wanted: Wanted) -> New {
        let orders = [([a, b], wanted), ([b, a], swapped(wanted))];
        for (sources, wanted) in &orders {
            if let Some(pattern) = SINGLE_INSTRUCTIONS.iter().find(|pattern| gives(wanted, |at| pattern[at])) {
                return self.known_shuffle(*sources, pattern);
            }
        }
        for (sources, wanted) in &orders {
            if let Some((size, to, from)) = as_lane_move(wanted).filter(|_| self.is_neon()) {
                return self.neon(neon::move_lane(size.into(), to.into(), from.into()), I8X16, sources);
            }
        }
        if gives(&wanted.map(|source| source.map(|source| source % 16)), |at| at as u8) {
            let is_from_second = wanted.map(|source| if source >= Some(16) { u8::MAX } else { 0 });
            let mask = self.constant_bytes(I8X16, is_from_second);
            return self.insert_bits(a, b, mask);
        }
        // One instruction may bring all the bytes into one register, and another then puts them in order.
        for (sources, wanted) in &orders {
            for pattern in SINGLE_INSTRUCTIONS.iter().filter(|pattern| uses_second(pattern)) {
                if wanted.iter().flatten().all(|source| pattern.contains(source)) {
                    let place_of = |source: u8| pattern.iter().position(|&byte| byte == source).map(|at| at as u8);
                    let gathered = self.known_shuffle(*sources, pattern);
                    return self.shuffle_one(gathered, wanted.map(|source| place_of(source?)));
                }
            }
        }
        let [from_a, from_b] = [0, 16].map(|first| self.indices(&wanted, first));
        let first = self.cursor.ins().swizzle(a, from_a);
        if self.is_neon() {
            return self.neon(neon::TBX, I8X16, &[first, b, from_b]);
        }
        let second = self.cursor.ins().swizzle(b, from_b);
        self.binary(Opcode::Bor, first, second)
    }
}
