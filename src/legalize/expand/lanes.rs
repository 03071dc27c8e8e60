//! Operations across lanes: reductions, a lane chosen at run time, and compressing stores.

use super::Expander;
use crate::analysis::origins;
use crate::ir::types::{I8, I32, I64};
use crate::ir::{ANY_LANE, Access, Align, Func, Inst, IntCC, Machine, Mem, Op, Type, TypeExt, Value};

/// How many instructions before its use a load is looked for.
const MOST_STEPS_TO_LOAD: usize = 32;

/// The load that gave a vector, if the same bytes are sure to be there still at `user`.
pub(super) fn repeatable_load(func: &Func, vector: Value, user: Inst) -> Option<Access> {
    let load = func.access(func.def(vector)?)?;
    if !matches!(load.op, Op::Load(mem) if !mem.streaming) {
        return None;
    }
    let earlier = std::iter::successors(Some(user), |&inst| func.previous_inst(inst));
    let mut since_last_effect =
        earlier.take(MOST_STEPS_TO_LOAD).take_while(|&inst| func.op(inst).is_pure() || func.op(inst).is_read());
    since_last_effect.any(|inst| inst == load.inst).then_some(load)
}

impl Expander<'_> {
    pub(super) fn reduce(&mut self, op: Op, mut vector: Value) -> Value {
        let mut count = self.ty(vector).lane_count();
        if op == Op::Add && self.ty(vector).lane_type() == I8 && count >= 8 && self.has(Op::SumAbsDiff, I64.lanes(2)) {
            return self.sum_bytes(vector);
        }
        // Integers reach a general register by a slow move, so the last step is made before that.
        let ends_in_vector = !self.ty(vector).has_float_lanes() && self.has(op, self.ty(vector));
        while count > if ends_in_vector { 1 } else { 2 } {
            let ty = self.ty(vector);
            count /= 2;
            let [low, high] = if ty.bytes() > Machine::BLOCK_BYTES {
                [0, 1].map(|index| self.builder.part(vector, count, index))
            } else {
                let lane = |lane: u32| if lane < count { (lane + count) as u16 } else { ANY_LANE };
                let lanes: Vec<u16> = (0..ty.lane_count()).map(lane).collect();
                [vector, self.builder.shuffle(vector, vector, &lanes)]
            };
            vector = self.binary(op, low, high);
        }
        if ends_in_vector {
            return self.builder.extract(vector, 0);
        }
        let [low, high] = [0, 1].map(|lane| self.builder.extract(vector, lane));
        self.binary(op, low, high)
    }

    /// One instruction adds up each eight bytes, as their distances from zero.
    fn sum_bytes(&mut self, bytes: Value) -> Value {
        let count = self.ty(bytes).lane_count();
        let filled = self.builder.fit(bytes, count.max(Machine::BLOCK_BYTES));
        let words = self.builder.bitcast(I64.lanes(self.ty(filled).bytes() / 8), filled);
        let sums = self.with(Op::SumAbsDiff, words, 0);
        let sum = if count == 8 { self.builder.extract(sums, 0) } else { self.reduce(Op::Add, sums) };
        self.op(Op::Narrow, I8, &[sum])
    }

    /// The address of a new stack slot.
    fn temporary(&mut self, bytes: u32) -> Value {
        let slot = self.builder.func.add_slot(bytes, self.alignment(bytes));
        self.builder.func.intern(Op::StackAddr(slot), I64)
    }

    fn alignment(&self, bytes: u32) -> Align {
        Align::of(bytes.min(self.machine.vector_bytes).into())
    }

    pub(super) fn in_memory(&mut self, vector: Value) -> Value {
        let bytes = self.ty(vector).bytes();
        let align = self.alignment(bytes);
        let slot = self.tables.take(self.builder.func, bytes, align);
        let address = self.builder.func.intern(Op::StackAddr(slot), I64);
        self.builder.effect(Op::Store(Mem::default()), &[vector, address]);
        address
    }

    /// Loads from an address inside the slot that begins at `start`.
    pub(super) fn load_inside(&mut self, start: Value, ty: Type, address: Value) -> Value {
        let mem = Mem { origin: origins::of_object(self.builder.func, start), ..Mem::default() };
        self.builder.op(Op::Load(mem), ty, &[address])
    }

    /// `address + count * bytes`.
    pub(super) fn advance(&mut self, address: Value, count: Value, bytes: u32) -> Value {
        let count = self.builder.resize(Op::ExtU, I64, count);
        let offset = self.with(Op::Shl, count, bytes.ilog2().into());
        self.binary(Op::Add, address, offset)
    }

    pub(super) fn extract_at(&mut self, vector: Value, lane: Value) -> Value {
        let ty = self.ty(vector);
        let lane = self.with(Op::And, lane, u64::from(ty.lane_count()) - 1);
        let start = self.in_memory(vector);
        let address = self.advance(start, lane, ty.lane_bytes());
        self.load_inside(start, ty.lane_type(), address)
    }

    /// Reads one lane from where its vector was loaded.
    pub(super) fn load_lane(&mut self, load: &Access, lane: Value) -> Value {
        let ty = self.ty(load.data);
        let lane = self.with(Op::And, lane, u64::from(ty.lane_count()) - 1);
        let address = self.advance(load.address, lane, ty.lane_bytes());
        self.builder.op(Op::Load(load.mem.plain()), ty.lane_type(), &[address])
    }

    pub(super) fn compress_store(&mut self, mem: Mem, value: Value, mut address: Value, mask: Value) {
        let ty = self.ty(value);
        let mem = mem.plain();
        let native = self.has(Op::CompressStore(mem), ty) && ty.bytes() >= Machine::BLOCK_BYTES;
        let permutes = ty.lane_bytes() >= 4 && ty.bytes() >= 16 && self.has(Op::Permute, ty.with_lane(I32));
        let width = ty.lane_count().min(if native {
            self.machine.vector_bytes / ty.lane_bytes()
        } else if permutes {
            32 / ty.lane_bytes()
        } else {
            64
        });
        for index in 0..ty.lane_count() / width {
            let [value, mask] = [value, mask].map(|vector| self.builder.part(vector, width, index));
            let bits = self.builder.op(Op::MaskBits, I64, &[mask]);
            if native {
                self.builder.effect(Op::CompressStore(mem), &[value, address, mask]);
            } else if permutes {
                self.compress_by_permuting(mem, value, address, mask);
            } else {
                self.compress_lane_by_lane(mem, value, address, bits);
            }
            let stored = self.unary(Op::Popcnt, bits);
            address = self.advance(address, stored, ty.lane_bytes());
        }
    }

    /// A bit for each four bytes of data of this type, set where its lane is on.
    fn word_bits(&mut self, ty: Type, mut mask: Value) -> Value {
        if ty.lane_bytes() > 4 {
            let [on, off] = [u64::MAX, 0].map(|bits| self.constant(ty.as_int(), bits));
            let lanes = self.select(mask, on, off);
            let words = self.builder.bitcast(I32.lanes(ty.bytes() / 4), lanes);
            mask = self.icmp_with(IntCC::SignedLessThan, words, 0);
        }
        self.builder.op(Op::MaskBits, I64, &[mask])
    }

    /// Writes any number of words up to eight with four stores that overlap: of the first word, the last two,
    /// the first four and the last four. One that would be too long goes to the stack. A masked store
    /// would be shorter, but some processors take many times as long over it.
    fn compress_by_permuting(&mut self, mem: Mem, value: Value, address: Value, mask: Value) {
        let ty = self.ty(value);
        let (bits, is_in_pairs) = (self.word_bits(ty, mask), ty.lane_bytes() > 4);
        let value = if is_in_pairs { self.builder.bitcast(I32.lanes(ty.bytes() / 4), value) } else { value };
        let (order, count) = (self.unary(Op::CompressOrder, bits), self.unary(Op::Popcnt, bits));
        let order = self.builder.bitcast(I8.lanes(8), order);
        let (table, order) = (self.registers(value, 8)[0], self.cast(Op::ExtU, I32, order));
        let packed = self.builder.binary(Op::Permute, table, order);
        let [first, last] = [0, 1].map(|index| self.builder.part(packed, 4, index));
        let pairs = self.builder.bitcast(I64.lanes(2), last);
        let (first_one, last_two) = (self.builder.extract(first, 0), self.builder.extract(pairs, 1));

        let (waste, start) = (self.temporary(32), self.with(Op::Add, address, i64::from(mem.offset) as u64));
        for (lanes, at_start, at_end) in
            [(1, Some(first_one), None), (2, None, Some(last_two)), (4, Some(first), Some(last))]
        {
            if is_in_pairs && lanes == 1 {
                continue;
            }
            let (fits, waste) =
                (self.icmp_with(IntCC::UnsignedGreaterThanOrEqual, count, lanes), self.with(Op::Add, waste, 16));
            let start = self.select(fits, start, waste);
            if let Some(value) = at_start {
                self.builder.effect(Op::Store(Mem { offset: 0, ..mem }), &[value, start]);
            }
            if let Some(value) = at_end {
                let end = self.advance(start, count, 4);
                self.builder.effect(Op::Store(Mem { offset: -4 * lanes as i32, ..mem }), &[value, end]);
            }
        }
    }

    /// Stores every lane, with no branch: those that are off go to the stack.
    fn compress_lane_by_lane(&mut self, mem: Mem, value: Value, address: Value, bits: Value) {
        let ty = self.ty(value);
        let waste = self.temporary(ty.lane_bytes());
        let mut next = self.with(Op::Add, address, i64::from(mem.offset) as u64);
        for lane in 0..ty.lane_count() {
            let shifted = self.with(Op::ShrU, bits, lane.into());
            let on = self.with(Op::And, shifted, 1);
            let is_on = self.icmp_with(IntCC::NotEqual, on, 0);
            let (element, place) = (self.builder.extract(value, lane), self.select(is_on, next, waste));
            self.builder.effect(Op::Store(Mem { offset: 0, ..mem }), &[element, place]);
            next = self.advance(next, on, ty.lane_bytes());
        }
    }
}
