//! Operations across lanes: reductions, lanes chosen at run time, and compressing stores.

use super::Expander;
use crate::analysis::origins;
use crate::ir::types::{I8, I32, I64};
use crate::ir::{ANY_LANE, Align, IntCC, Machine, Mem, Op, Type, TypeExt, Value};

/// A table of more registers than this is read from memory.
const MOST_TABLE_REGISTERS: u32 = 8;

impl Expander<'_> {
    pub(super) fn reduce(&mut self, op: Op, mut vector: Value) -> Value {
        let mut count = self.ty(vector).lane_count();
        while count > 2 {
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
        let [low, high] = [0, 1].map(|lane| self.builder.extract(vector, lane));
        self.binary(op, low, high)
    }

    /// The address of a new stack slot.
    fn temporary(&mut self, bytes: u32) -> Value {
        let slot = self.builder.func.add_slot(bytes, Align::of(bytes.min(self.machine.vector_bytes).into()));
        self.builder.func.intern(Op::StackAddr(slot), I64)
    }

    fn in_memory(&mut self, vector: Value) -> Value {
        let address = self.temporary(self.ty(vector).bytes());
        self.builder.effect(Op::Store(Mem::default()), &[vector, address]);
        address
    }

    /// Loads from an address inside the slot that begins at `start`.
    fn load_inside(&mut self, start: Value, ty: Type, address: Value) -> Value {
        let mem = Mem { origin: origins::of_object(self.builder.func, start), ..Mem::default() };
        self.builder.op(Op::Load(mem), ty, &[address])
    }

    /// `address + count * bytes`.
    fn advance(&mut self, address: Value, count: Value, bytes: u32) -> Value {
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

    pub(super) fn permute(&mut self, table: Value, lanes: Value) -> Value {
        let (from, count) = (self.ty(table), self.ty(lanes).lane_count());
        let to = from.lanes(count);
        let words = from.lane_count() * from.lane_bytes().max(4) / 4;
        let in_registers = words <= MOST_TABLE_REGISTERS * self.machine.vector_bytes / 4 && count <= 128;
        match from.lane_bytes() {
            _ if !in_registers || !self.has(Op::Permute, to.with_lane(I32)) => self.permute_in_memory(table, lanes),
            4 => self.permute_registers(table, lanes),
            8 => {
                let doubled = self.binary(Op::Add, lanes, lanes);
                let odd = self.with(Op::Or, doubled, 1);
                let pairs: Vec<u16> = (0..2 * count).map(|lane| (lane % 2 * count + lane / 2) as u16).collect();
                let (table, lanes) =
                    (self.builder.bitcast(I32.lanes(words), table), self.builder.shuffle(doubled, odd, &pairs));
                let permuted = self.permute_registers(table, lanes);
                self.builder.bitcast(to, permuted)
            }
            _ => {
                let wide = self.cast(Op::ExtU, I32, table);
                let permuted = self.permute_registers(wide, lanes);
                self.op(Op::Narrow, to, &[permuted])
            }
        }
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
    fn registers(&mut self, vector: Value, lanes: u32) -> Vec<Value> {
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
        let mut results = Vec::new();
        for lanes in self.registers(lanes, width) {
            let mut found: Vec<Value> =
                tables.iter().map(|&table| self.builder.binary(Op::Permute, table, lanes)).collect();
            for bit in width.ilog2()..width.ilog2() + tables.len().ilog2() {
                let raised = self.with(Op::Shl, lanes, 31 - u64::from(bit));
                let upper = self.icmp_with(IntCC::SignedLessThan, raised, 0);
                found = found.chunks(2).map(|pair| self.select(upper, pair[1], pair[0])).collect();
            }
            results.push(found[0]);
        }
        let all = self.builder.concat(&results);
        self.builder.part(all, count, 0)
    }

    pub(super) fn compress_store(&mut self, mem: Mem, value: Value, mut address: Value, mask: Value) {
        let ty = self.ty(value);
        let mem = mem.plain();
        let native = self.has(Op::CompressStore(mem), ty) && ty.bytes() >= Machine::BLOCK_BYTES;
        let permutes = ty.lane_bytes() == 4 && ty.lane_count() >= 4 && self.has(Op::Permute, ty);
        let width = ty.lane_count().min(if native {
            self.machine.vector_bytes / ty.lane_bytes()
        } else if permutes {
            8
        } else {
            64
        });
        for index in 0..ty.lane_count() / width {
            let [value, mask] = [value, mask].map(|vector| self.builder.part(vector, width, index));
            let bits = self.builder.op(Op::MaskBits, I64, &[mask]);
            if native {
                self.builder.effect(Op::CompressStore(mem), &[value, address, mask]);
            } else if permutes {
                self.compress_by_permuting(mem, value, address, bits);
            } else {
                self.compress_lane_by_lane(mem, value, address, bits);
            }
            let stored = self.unary(Op::Popcnt, bits);
            address = self.advance(address, stored, ty.lane_bytes());
        }
    }

    /// Writes any number of lanes up to eight with four stores that overlap: of the first lane, the last two,
    /// the first four and the last four. One that would be too long goes to the stack. A masked store
    /// would be shorter, but some processors take many times as long over it.
    fn compress_by_permuting(&mut self, mem: Mem, value: Value, address: Value, bits: Value) {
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
