//! A shuffle as a pattern of bytes, whatever its lanes' width, and what the planner asks about one.
//!
//! Throughout the planner, `at` is a position in the result, and `byte` is the pattern's entry there.

use smallvec::{SmallVec, smallvec};

/// For each byte of the result: an offset in the first source, [`SECOND`] plus an offset in the second, [`ZERO`] or
/// [`ANY`].
pub(crate) type Bytes = SmallVec<[u8; 64]>;
pub(crate) const SECOND: u8 = 64;
pub(crate) const ZERO: u8 = 0xfe;
/// The result's byte does not matter.
pub(crate) const ANY: u8 = 0xff;
/// Most instructions cannot move data from one aligned block of this many bytes to another.
pub(super) const BLOCK: usize = 16;

/// A pattern that asks for nothing yet.
pub(super) fn blank(size: usize) -> Bytes {
    smallvec![ANY; size]
}

/// The entry for a byte of a source, which is 0 or 1.
pub(super) fn entry(source: usize, offset: usize) -> u8 {
    source as u8 * SECOND + offset as u8
}

pub(super) fn is_from_source(byte: u8) -> bool {
    byte < ZERO
}

pub(super) fn source_of(byte: u8) -> usize {
    usize::from(byte / SECOND)
}

pub(super) fn offset_of(byte: u8) -> usize {
    usize::from(byte % SECOND)
}

/// The start of the block that holds a position.
pub(super) fn block_start(at: usize) -> usize {
    at / BLOCK * BLOCK
}

/// The entry for the first byte of the block that an entry is in.
pub(super) fn block_entry(byte: u8) -> u8 {
    byte & !15
}

/// Sets an entry of a pattern that is being built. Fails if it has been set to something else.
#[must_use]
pub(super) fn try_set(pattern: &mut [u8], at: usize, byte: u8) -> bool {
    let is_free = pattern[at] == ANY || pattern[at] == byte;
    pattern[at] = byte;
    is_free
}

/// Each entry that comes from a source, after its position.
pub(super) fn moves(pattern: &[u8]) -> impl Iterator<Item = (usize, u8)> + Clone + '_ {
    pattern.iter().copied().enumerate().filter(|&(_, byte)| is_from_source(byte))
}

pub(super) fn first_move(pattern: &[u8]) -> Option<(usize, u8)> {
    moves(pattern).next()
}

/// The source of a pattern that reads only one.
pub(super) fn only_source(pattern: &[u8]) -> usize {
    first_move(pattern).map_or(0, |(_, byte)| source_of(byte))
}

pub(super) fn is_blank(pattern: &[u8]) -> bool {
    pattern.iter().all(|&byte| byte == ANY)
}

pub(super) fn uses_both(pattern: &[u8]) -> bool {
    (0..2).all(|source| moves(pattern).any(|(_, byte)| source_of(byte) == source))
}

pub(super) fn stays_in_blocks(pattern: &[u8]) -> bool {
    moves(pattern).all(|(at, byte)| at / BLOCK == offset_of(byte) / BLOCK)
}

/// The size of the widest aligned *units*, of up to a block, that the pattern moves whole.
pub(super) fn granularity(pattern: &[u8]) -> usize {
    [16, 8, 4, 2].into_iter().find(|&size| pattern.chunks(size).all(is_whole_unit)).unwrap_or(1)
}

/// Whether the entries for one unit of the result name one aligned unit of a source in order, or no source at all.
fn is_whole_unit(unit: &[u8]) -> bool {
    let Some((first_at, first_byte)) = first_move(unit) else { return true };
    let start = usize::from(first_byte).wrapping_sub(first_at);
    let is_in_order = |(at, &byte): (usize, &u8)| byte == ANY || usize::from(byte) == start + at;
    start % unit.len() == 0 && unit.iter().enumerate().all(is_in_order)
}

/// A pattern with each entry but [`ANY`] replaced by a function of its position and itself.
pub(super) fn mapped(pattern: &[u8], change: impl Fn(usize, u8) -> u8) -> Bytes {
    pattern.iter().enumerate().map(|(at, &byte)| if byte == ANY { ANY } else { change(at, byte) }).collect()
}

/// The [entry](block_entry) of each block that a pattern reads, in order.
pub(super) fn blocks_read(pattern: &[u8]) -> SmallVec<[u8; 4]> {
    let mut blocks: SmallVec<[u8; 16]> = moves(pattern).map(|(_, byte)| block_entry(byte)).collect();
    blocks.sort_unstable();
    blocks.dedup();
    blocks.into_iter().collect()
}

/// Splits a pattern into two that follow each other. The first moves whole units into each *group* of the result that
/// reads them. The second orders the bytes within each group. Fails if a group reads more units than it can hold.
pub(super) fn split_by_groups(pattern: &[u8], unit: usize, group: usize) -> Option<(Bytes, Bytes)> {
    let mut units = blank(pattern.len());
    let mut order = Bytes::from_slice(pattern);
    for (at, byte) in moves(pattern) {
        let within_unit = byte % unit as u8;
        let unit_entry = byte - within_unit;
        let group_start = at / group * group;
        let mut places = (group_start..group_start + group).step_by(unit);
        let place = places.find(|&place| units[place] == unit_entry || units[place] == ANY)?;
        for step in 0..unit {
            units[place + step] = unit_entry + step as u8;
        }
        order[at] = place as u8 + within_unit;
    }
    Some((units, order))
}

/// The operand, and the offset in it, that an unpack of the low halves of blocks takes a byte of its result from.
pub(super) fn unpack_origin(unit: usize, at: usize) -> (usize, usize) {
    let unit_in_operand = at % BLOCK / (2 * unit);
    (at / unit % 2, block_start(at) + unit_in_operand * unit + at % unit)
}
