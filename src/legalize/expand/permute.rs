//! Permutes: each lane of the result is read from a table, at a place that is known only at run time.
//!
//! A small table stays in registers, and is read by words or by bytes, whichever the machine does better. A large one
//! is read from memory, a lane at a time.

use super::Expander;
use crate::analysis::range::Range;
use crate::ir::types::{I8, I32, I64};
use crate::ir::{IntCC, Machine, Op, TypeExt, Value};

const BLOCK: u32 = Machine::BLOCK_BYTES;
/// A table of more registers than this is read from memory.
const MOST_TABLE_REGISTERS: u32 = 8;
/// A table of more blocks than this is not read by bytes.
const MOST_TABLE_BLOCKS: u32 = 4;

impl Expander<'_> {
    pub(super) fn permute(&mut self, table: Value, lanes: Value) -> Value {
        let (from, count) = (self.ty(table), self.ty(lanes).lane_count());
        let to = from.lanes(count);
        if self.ty(lanes).lane_type() == I8 {
            return self.permute_by_byte_numbers(table, lanes);
        }
        let words = from.lane_count() * from.lane_bytes().max(4) / 4;
        let by_words = self.has(Op::Permute, to.with_lane(I32))
            && words <= MOST_TABLE_REGISTERS * self.machine.vector_bytes / 4
            && count <= 128;
        let blocks = from.bytes().div_ceil(BLOCK);
        // Each block of the result looks in each block of the table, which pays only if a block has enough lanes.
        let by_bytes = self.has(Op::ByteLookup, I8.lanes(BLOCK))
            && blocks <= MOST_TABLE_BLOCKS.min(BLOCK / from.lane_bytes() / 2)
            && count <= 64
            && to.bytes() <= 8 * BLOCK;
        match from.lane_bytes() {
            1 | 2 if by_bytes => self.permute_bytes(table, lanes),
            4 | 8 if by_bytes && !by_words => self.permute_bytes(table, lanes),
            _ if !by_words => self.permute_in_memory(table, lanes),
            4 => self.permute_registers(table, lanes),
            8 => {
                let (table, halves) = (self.builder.bitcast(I32.lanes(words), table), self.part_numbers(lanes, 2));
                let permuted = self.permute_registers(table, halves);
                self.builder.bitcast(to, permuted)
            }
            _ => {
                let wide = self.cast(Op::ExtU, I32, table);
                let permuted = self.permute_registers(wide, lanes);
                self.op(Op::Narrow, to, &[permuted])
            }
        }
    }

    fn permute_by_byte_numbers(&mut self, table: Value, lanes: Value) -> Value {
        let (size, count) = (self.ty(table).lane_count(), self.ty(lanes).lane_count());
        if !self.has(Op::ByteLookup, I8.lanes(BLOCK)) {
            return self.permute_in_memory(table, lanes);
        }
        let is_in_range = Range::of(self.builder.func, lanes).is_within(0, i64::from(size) - 1);
        let wrapped = if is_in_range { lanes } else { self.with(Op::And, lanes, u64::from(size) - 1) };
        let indices = self.builder.fit(wrapped, count.max(BLOCK));
        let found = self.look_in_table(table, indices);
        self.builder.fit(found, count)
    }

    /// Each lane reads the lane whose number is how many before it are on.
    pub(super) fn expand(&mut self, packed: Value, mask: Value) -> Value {
        const LOW_BIT_OF_EACH_BYTE: u64 = 0x0101_0101_0101_0101;
        const SPREADS_SEVEN_BITS: u64 = 0x0002_0408_1020_4081;
        let count = self.ty(packed).lane_count();
        let bits = self.builder.op(Op::MaskBits, I64, &[mask]);
        let mut counts = Vec::new();
        for first in (0..count).step_by(8) {
            // One product moves each bit to a byte of its own, and another adds each byte to all later ones.
            let own = self.with(Op::ShrU, bits, first.into());
            let own = self.with(Op::And, own, 0x7f);
            let spread = self.with(Op::Mul, own, SPREADS_SEVEN_BITS);
            let spread = self.with(Op::And, spread, LOW_BIT_OF_EACH_BYTE);
            let mut bytes = self.with(Op::Shl, spread, 8);
            if first > 0 {
                let earlier = self.with(Op::And, bits, (1 << first) - 1);
                let earlier = self.unary(Op::Popcnt, earlier);
                bytes = self.binary(Op::Add, bytes, earlier);
            }
            let sums = self.with(Op::Mul, bytes, LOW_BIT_OF_EACH_BYTE);
            counts.push(self.builder.bitcast(I8.lanes(8), sums));
        }
        let counts = self.builder.concat(&counts);
        let counts = self.builder.part(counts, count, 0);
        let lanes = if self.ty(packed).lane_type() == I8 { counts } else { self.cast(Op::ExtU, I32, counts) };
        self.permute(packed, lanes)
    }

    /// From the numbers of lanes to those of their parts. With two parts in each, `[3 0]` gives `[6 7 0 1]`.
    fn part_numbers(&mut self, lanes: Value, parts: u32) -> Value {
        let ty = self.ty(lanes).lanes(self.ty(lanes).lane_count() * parts);
        let firsts = self.with(Op::Shl, lanes, parts.ilog2().into());
        let pattern: Vec<u16> = (0..ty.lane_count()).map(|place| (place / parts) as u16).collect();
        let repeated = self.builder.shuffle(firsts, firsts, &pattern);
        let offsets: Vec<u64> = (0..ty.lane_count()).map(|place| (place % parts).into()).collect();
        let offsets = self.builder.func.constant_vector(ty, &offsets);
        self.binary(Op::Or, repeated, offsets)
    }

    /// Reads lanes of any type as their bytes.
    fn permute_bytes(&mut self, table: Value, lanes: Value) -> Value {
        let (from, count) = (self.ty(table), self.ty(lanes).lane_count());
        let (to, size) = (from.lanes(count), from.lane_bytes());
        let result_bytes = to.bytes().max(BLOCK);

        // Each byte of a lane gets the number of the lane's first byte, and then its own offset.
        let wrapped = self.with(Op::And, lanes, u64::from(from.lane_count()) - 1);
        let firsts = self.with(Op::Shl, wrapped, size.ilog2().into());
        let firsts = self.builder.bitcast(I8.lanes(4 * count), firsts);
        let pattern: Vec<u16> = (0..result_bytes).map(|place| (place / size % count * 4) as u16).collect();
        let repeated = self.builder.shuffle(firsts, firsts, &pattern);
        let offsets: Vec<u64> = (0..result_bytes).map(|place| (place % size).into()).collect();
        let offsets = self.builder.func.constant_vector(I8.lanes(result_bytes), &offsets);
        let indices = self.binary(Op::Or, repeated, offsets);

        let table = self.builder.bitcast(I8.lanes(from.bytes()), table);
        let found = self.look_in_table(table, indices);
        let found = self.builder.fit(found, to.bytes());
        self.builder.bitcast(to, found)
    }

    /// Looks in each block of a table of bytes, and chooses between them by the indices, which are all in range.
    fn look_in_table(&mut self, table: Value, indices: Value) -> Value {
        let size = self.ty(table).lane_count();
        let table = self.builder.fit(table, size.max(BLOCK));
        // An index from 128 up would look negative.
        let (in_block, greater) = if size > 128 {
            (self.with(Op::And, indices, u64::from(BLOCK) - 1), IntCC::UnsignedGreaterThan)
        } else {
            (indices, IntCC::SignedGreaterThan)
        };
        let mut found = self.look_in_block(table, 0, in_block);
        for block in 1..size / BLOCK {
            let is_later = self.icmp_with(greater, indices, u64::from(block * BLOCK) - 1);
            let later = self.look_in_block(table, block, in_block);
            found = self.select(is_later, later, found);
        }
        found
    }

    /// Looks up all the indices in one block of a table of bytes.
    fn look_in_block(&mut self, table: Value, block: u32, indices: Value) -> Value {
        let places = 0..self.ty(indices).lane_count();
        let pattern: Vec<u16> = places.map(|place| (block * BLOCK + place % BLOCK) as u16).collect();
        let repeated = self.builder.shuffle(table, table, &pattern);
        self.builder.binary(Op::ByteLookup, repeated, indices)
    }

    /// `ByteLookup`, for a machine that lacks it.
    pub(super) fn look_up_bytes(&mut self, table: Value, indices: Value) -> Value {
        let mut blocks = Vec::new();
        for block in 0..self.ty(table).lane_count() / BLOCK {
            let [table, indices] = [table, indices].map(|bytes| self.builder.part(bytes, BLOCK, block));
            blocks.push(self.permute_in_memory(table, indices));
        }
        let (found, is_negative) = (self.builder.concat(&blocks), self.icmp_with(IntCC::SignedLessThan, indices, 0));
        self.constant_if(is_negative, 0, found)
    }

    fn permute_in_memory(&mut self, table: Value, lanes: Value) -> Value {
        let from = self.ty(table);
        let to = from.lanes(self.ty(lanes).lane_count());
        let (start, lanes) = (self.in_memory(table), self.with(Op::And, lanes, u64::from(from.lane_count()) - 1));
        (0..to.lane_count()).fold(self.builder.undef(to), |result, lane| {
            let index = self.builder.extract(lanes, lane);
            let address = self.advance(start, index, from.lane_bytes());
            let element = self.load_inside(start, from.lane_type(), address);
            self.builder.op(Op::Insert(lane as u8), to, &[result, element])
        })
    }

    /// Cuts a vector into registers of this many lanes. One that is too short is repeated.
    pub(super) fn registers(&mut self, vector: Value, lanes: u32) -> Vec<Value> {
        let count = self.ty(vector).lane_count();
        if count < lanes {
            return vec![self.builder.concat(&vec![vector; (lanes / count) as usize])];
        }
        (0..count / lanes).map(|index| self.builder.part(vector, lanes, index)).collect()
    }

    /// Looks in each register of the table, and chooses between them by the lane numbers' higher bits.
    fn permute_registers(&mut self, table: Value, lanes: Value) -> Value {
        let count = self.ty(lanes).lane_count();
        let width = count.max(self.ty(table).lane_count()).clamp(4, self.machine.vector_bytes / 4);
        let tables = self.registers(table, width);
        let by_pairs = tables.len() > 1 && self.has(Op::PermutePair, I32.lanes(width));
        let mut results = Vec::new();
        for lanes in self.registers(lanes, width) {
            let mut found = Vec::new();
            for sources in tables.chunks(if by_pairs { 2 } else { 1 }) {
                found.push(match *sources {
                    [low, high] => self.builder.op(Op::PermutePair, self.ty(low), &[low, high, lanes]),
                    _ => self.builder.binary(Op::Permute, sources[0], lanes),
                });
            }
            for bit in width.ilog2() + u32::from(by_pairs)..width.ilog2() + tables.len().ilog2() {
                let raised = self.with(Op::Shl, lanes, 31 - u64::from(bit));
                let upper = self.icmp_with(IntCC::SignedLessThan, raised, 0);
                found = found.chunks(2).map(|pair| self.select(upper, pair[1], pair[0])).collect();
            }
            results.push(found[0]);
        }
        let all = self.builder.concat(&results);
        self.builder.part(all, count, 0)
    }
}
