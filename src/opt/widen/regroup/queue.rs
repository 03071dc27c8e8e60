//! The stack memory in which lanes wait, and the code that puts them there and takes them out.
//!
//! There is one queue for each *level*: the lanes in it stopped on the same trip of their loop. It has a count, that
//! trip's scalars, and a row for each 32-bit word of a lane's values. A queue is emptied as soon as it fills a gang,
//! so its rows hold two gangs.

use crate::ir::types::{I8, I32, I64};
use crate::ir::{Align, Builder, Func, IntCC, Mem, Op, Type, TypeExt, Value, Values};

/// How many lanes are packed by one permutation.
pub(in crate::opt::widen) const PACKED_LANES: u32 = 8;
const WORD_BYTES: u32 = 4;
/// The room that the count and each scalar take.
const SCALAR_BYTES: u32 = 8;
const ALIGN: u32 = 32;

/// How many words a lane of this type takes.
pub(in crate::opt::widen) fn words(ty: Type) -> u32 {
    if ty.is_mask() { 1 } else { ty.lane_bytes().div_ceil(WORD_BYTES) }
}

pub(super) struct Queues {
    memory: Value,
    levels: u32,
    lanes: u32,
    /// Where in a queue its rows begin, and the size of a whole queue.
    first_row: u32,
    bytes: u32,
}

/// One level's queue.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    address: Value,
    count: Value,
}

impl Queues {
    /// For lanes with values of these types, among which the scalars are those of the level.
    pub(super) fn new(func: &mut Func, levels: u32, lanes: u32, types: &[Type]) -> Self {
        let scalars = types.iter().filter(|ty| !ty.is_vector()).count() as u32;
        let rows: u32 = types.iter().filter(|ty| ty.is_vector()).map(|&ty| words(ty)).sum();
        let first_row = ((1 + scalars) * SCALAR_BYTES).next_multiple_of(ALIGN);
        let bytes = first_row + rows * row_bytes(lanes);
        let slot = func.add_slot(levels * bytes, Align::of(ALIGN.into()));
        Self { memory: func.intern(Op::StackAddr(slot), I64), levels, lanes, first_row, bytes }
    }

    pub(super) fn clear(&self, b: &mut Builder) {
        let zero = b.constant(I32, 0);
        for level in 0..self.levels {
            b.effect(Op::Store(Mem::at((level * self.bytes) as i32)), &[zero, self.memory]);
        }
    }

    /// The level is an `i32`, which is taken modulo their number.
    pub(super) fn open(&self, b: &mut Builder, level: Value) -> Queue {
        let level = b.with_constant(Op::And, level, (self.levels - 1).into());
        let address = advance(b, self.memory, level, self.bytes);
        Queue { address, count: b.op(Op::Load(Mem::default()), I32, &[address]) }
    }

    /// Adds the lanes of a mask, and gives the new count. It also writes over the lanes after those.
    pub(super) fn push(&self, b: &mut Builder, queue: Queue, mask: Value, values: &[Value]) -> Value {
        let (mut rows, mut scalars) = (Vec::new(), 0);
        for &value in values {
            if b.ty(value).is_vector() {
                rows.extend(to_words(b, value));
            } else {
                scalars += 1;
                b.effect(Op::Store(Mem::at((scalars * SCALAR_BYTES) as i32)), &[value, queue.address]);
            }
        }
        let mut count = queue.count;
        for part in 0..self.lanes / PACKED_LANES {
            let own_mask = b.part(mask, PACKED_LANES, part);
            let bits = b.op(Op::MaskBits, I64, &[own_mask]);
            let (order, added) = (b.unary(Op::CompressOrder, bits), b.unary(Op::Popcnt, bits));
            let order = b.bitcast(I8.lanes(PACKED_LANES), order);
            let (order, added) = (b.resize(Op::ExtU, I32, order), b.resize(Op::ExtU, I32, added));
            // That order has the first four lanes in its low half, and the last four in its high half. With no more
            // than four, the high half goes to the start too, where the low half then covers it.
            let half = PACKED_LANES / 2;
            let beyond_half = b.with_constant(Op::MaxS, added, half.into());
            let beyond_half = b.with_constant(Op::Sub, beyond_half, half.into());
            let low_start = advance(b, queue.address, count, WORD_BYTES);
            let high_start = advance(b, low_start, beyond_half, WORD_BYTES);
            for (&row, number) in rows.iter().zip(0..) {
                let own_row = b.part(row, PACKED_LANES, part);
                let packed = b.binary(Op::Permute, own_row, order);
                for (which, start) in [(1, high_start), (0, low_start)] {
                    let piece = b.part(packed, half, which);
                    b.effect(Op::Store(self.row(number)), &[piece, start]);
                }
            }
            count = b.binary(Op::Add, count, added);
        }
        b.effect(Op::Store(Mem::default()), &[count, queue.address]);
        count
    }

    /// Takes out the last gang, or all lanes if there are fewer. Gives their values, the lanes that have any, and
    /// the new count.
    pub(super) fn pop(&self, b: &mut Builder, queue: Queue, types: &[Type]) -> (Vec<Value>, Value, Value) {
        let taken = b.with_constant(Op::MinS, queue.count, self.lanes.into());
        let left = b.binary(Op::Sub, queue.count, taken);
        b.effect(Op::Store(Mem::default()), &[left, queue.address]);
        let (start, word_type) = (advance(b, queue.address, left, WORD_BYTES), I32.lanes(self.lanes));
        let (taken, numbers) = (b.splat(word_type, taken), lane_numbers(b.func, self.lanes));
        let is_taken = b.icmp(IntCC::SignedGreaterThan, taken, numbers);

        let (mut values, mut rows, mut scalars) = (Vec::new(), 0, 0);
        for &ty in types {
            if ty.is_vector() {
                let own_rows = rows..rows + words(ty);
                let loaded: Values = own_rows.map(|row| b.op(Op::Load(self.row(row)), word_type, &[start])).collect();
                values.push(from_words(b, ty, &loaded));
                rows += words(ty);
            } else {
                scalars += 1;
                values.push(b.op(Op::Load(Mem::at((scalars * SCALAR_BYTES) as i32)), ty, &[queue.address]));
            }
        }
        (values, is_taken, left)
    }

    fn row(&self, number: u32) -> Mem {
        Mem::at((self.first_row + number * row_bytes(self.lanes)) as i32)
    }
}

/// Two gangs, and what a push may write beyond them.
fn row_bytes(lanes: u32) -> u32 {
    (2 * lanes + PACKED_LANES) * WORD_BYTES
}

pub(super) fn lane_numbers(func: &mut Func, lanes: u32) -> Value {
    func.constant_vector(I32.lanes(lanes), &(0..lanes.into()).collect::<Vec<u64>>())
}

fn advance(b: &mut Builder, address: Value, count: Value, bytes_each: u32) -> Value {
    let count = b.resize(Op::ExtU, I64, count);
    let bytes = b.with_constant(Op::Mul, count, bytes_each.into());
    b.binary(Op::PtrAdd, address, bytes)
}

fn to_words(b: &mut Builder, value: Value) -> Values {
    let ty = b.ty(value);
    if ty.is_mask() {
        let [on, off] = [u64::MAX, 0].map(|bits| b.constant(ty.with_lane(I32), bits));
        return Values::from_slice(&[b.select(value, on, off)]);
    }
    let bits = b.bitcast(ty.as_int(), value);
    let mut all = Values::from_slice(&[b.resize(Op::ExtU, I32, bits)]);
    if words(ty) == 2 {
        let high = b.with_constant(Op::ShrU, bits, 32);
        all.push(b.resize(Op::ExtU, I32, high));
    }
    all
}

fn from_words(b: &mut Builder, ty: Type, words: &[Value]) -> Value {
    if ty.is_mask() {
        let zeros = b.constant(b.ty(words[0]), 0);
        return b.icmp(IntCC::SignedLessThan, words[0], zeros);
    }
    let mut bits = b.resize(Op::ExtU, ty.lane_type().as_int(), words[0]);
    if let Some(&high) = words.get(1) {
        let high = b.resize(Op::ExtU, I64, high);
        let high = b.with_constant(Op::Shl, high, 32);
        bits = b.binary(Op::Or, bits, high);
    }
    b.bitcast(ty, bits)
}
