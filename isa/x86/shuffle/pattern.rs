//! A shuffle as a pattern of bytes, whatever its lanes' width, and what the planner asks of one.

use smallvec::{SmallVec, smallvec};

/// For each byte of the result: a byte of the first source, [`SECOND`] plus one of the second, [`ZERO`] or [`ANY`].
pub(crate) type Bytes = SmallVec<[u8; 64]>;
pub(crate) const SECOND: u8 = 64;
pub(crate) const ZERO: u8 = 0xfe;
pub(crate) const ANY: u8 = 0xff;
/// Most instructions cannot move data from one aligned block of this many bytes to another.
pub(super) const BLOCK: usize = 16;

pub(super) fn is_source(byte: u8) -> bool {
    byte < ZERO
}

pub(super) fn source_of(byte: u8) -> usize {
    usize::from(byte / SECOND)
}

pub(super) fn offset_of(byte: u8) -> usize {
    usize::from(byte % SECOND)
}

/// Each byte that comes from a source, with its place in the result.
pub(super) fn moves(pattern: &[u8]) -> impl Iterator<Item = (usize, u8)> + Clone + '_ {
    pattern.iter().copied().enumerate().filter(|&(_, byte)| is_source(byte))
}

pub(super) fn uses_both(pattern: &[u8]) -> bool {
    (0..2).all(|source| moves(pattern).any(|(_, byte)| source_of(byte) == source))
}

pub(super) fn stays_in_blocks(pattern: &[u8]) -> bool {
    moves(pattern).all(|(at, byte)| at / BLOCK == offset_of(byte) / BLOCK)
}

/// The widest aligned units, of up to a block, that the pattern moves whole.
pub(super) fn granularity(pattern: &[u8]) -> usize {
    let whole = |unit: &[u8]| match moves(unit).next() {
        None => true,
        Some((at, first)) => {
            let start = usize::from(first).wrapping_sub(at);
            start % unit.len() == 0
                && unit.iter().enumerate().all(|(at, &byte)| byte == ANY || usize::from(byte) == start + at)
        }
    };
    [16, 8, 4, 2].into_iter().find(|&size| pattern.chunks(size).all(whole)).unwrap_or(1)
}

pub(super) fn mapped(pattern: &[u8], change: impl Fn(usize, u8) -> u8) -> Bytes {
    pattern.iter().enumerate().map(|(at, &byte)| if byte == ANY { ANY } else { change(at, byte) }).collect()
}

/// The first byte of each block that a pattern reads, in order.
pub(super) fn blocks_of(pattern: &[u8]) -> SmallVec<[u8; 4]> {
    let mut starts: SmallVec<[u8; 16]> = moves(pattern).map(|(_, byte)| byte & !15).collect();
    starts.sort_unstable();
    starts.dedup();
    starts.into_iter().collect()
}

/// Splits a pattern in two: one that brings units into the groups that read them, if they fit, and one within groups.
pub(super) fn gather_units(pattern: &[u8], unit: usize, group: usize) -> Option<(Bytes, Bytes)> {
    let mut units: Bytes = smallvec![ANY; pattern.len()];
    let mut order = Bytes::from_slice(pattern);
    for (at, byte) in moves(pattern) {
        let within = byte % unit as u8;
        let start = at / group * group;
        let place = (start..start + group).step_by(unit).find(|&place| [byte - within, ANY].contains(&units[place]))?;
        (0..unit).for_each(|step| units[place + step] = byte - within + step as u8);
        order[at] = place as u8 + within;
    }
    Some((units, order))
}
