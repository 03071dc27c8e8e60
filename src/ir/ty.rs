//! Types: Cranelift's own, with `i128xN` reserved for masks.
//!
//! Lanes are `i8` to `i64`, `f32` or `f64`. An address is an `i64`, and a half is the bits of an `i16`.

use super::Type;
use super::types::{I8, I16, I32, I64, I128};

/// The most lanes that a vector has.
pub(crate) const MOST_LANES: u32 = 256;

/// The mask for this many lanes. No data has 128-bit lanes, so a mask is never mistaken for data.
pub(crate) fn mask_type(lanes: u32) -> Type {
    I128.lanes(lanes)
}

/// The scalar integer of 8, 16, 32 or 64 bits.
pub(crate) fn int_type(bits: u32) -> Type {
    match bits {
        8 => I8,
        16 => I16,
        32 => I32,
        _ => I64,
    }
}

/// The largest type of at most this many bytes, for moving bytes whose meaning does not matter.
pub(crate) fn chunk_type(most_bytes: u32) -> Type {
    match 1 << most_bytes.ilog2() {
        bytes @ ..=8 => int_type(8 * bytes),
        bytes => I32.lanes(bytes / 4),
    }
}

/// The bits of a lane, from its bytes in memory.
pub(crate) fn lane_from_bytes(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// What wide CLIF asks of a type.
pub(crate) trait TypeExt: Copy {
    fn is_mask(self) -> bool;
    /// This lane type with that many lanes, a power of two up to 256. One lane is a scalar.
    fn lanes(self, count: u32) -> Type;
    /// As many lanes as this has, of another type.
    fn with_lane(self, lane: Type) -> Type;
    /// What comparing two such values gives: `i8` or a mask.
    fn condition(self) -> Type;
    fn has_float_lanes(self) -> bool;
    fn lane_bytes(self) -> u32;
    /// A lane with every bit set. A mask's lane is one bit.
    fn lane_ones(self) -> u64;
    /// A lane's bits as a signed number.
    fn signed(self, bits: u64) -> i64;
    /// The bits of each lane, from the bytes in memory.
    fn lanes_from_bytes(self, bytes: &[u8]) -> impl Iterator<Item = u64>;
    fn bytes_of_lanes(self, lanes: &[u64]) -> Vec<u8>;
}

impl TypeExt for Type {
    #[inline]
    fn is_mask(self) -> bool {
        self.lane_type() == I128
    }

    #[inline]
    fn lanes(self, count: u32) -> Type {
        self.lane_type().by(count).expect("a lane count is a power of two up to 256")
    }

    #[inline]
    fn with_lane(self, lane: Type) -> Type {
        lane.lanes(self.lane_count())
    }

    #[inline]
    fn condition(self) -> Type {
        if self.is_vector() { mask_type(self.lane_count()) } else { I8 }
    }

    #[inline]
    fn has_float_lanes(self) -> bool {
        self.lane_type().is_float()
    }

    #[inline]
    fn lane_bytes(self) -> u32 {
        self.lane_bits() / 8
    }

    #[inline]
    fn lane_ones(self) -> u64 {
        if self.is_mask() { 1 } else { u64::MAX >> (64 - self.lane_bits()) }
    }

    #[inline]
    fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.lane_bits().min(64);
        (bits << unused) as i64 >> unused
    }

    fn lanes_from_bytes(self, bytes: &[u8]) -> impl Iterator<Item = u64> {
        bytes.chunks(self.lane_bytes() as usize).map(lane_from_bytes)
    }

    fn bytes_of_lanes(self, lanes: &[u64]) -> Vec<u8> {
        lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(self.lane_bytes() as usize)).collect()
    }
}
