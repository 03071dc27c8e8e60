//! Splits accesses. Each piece keeps the access's flags and gets its own true alignment.
//!
//! An odd size takes a few accesses that stay inside the value. Only a load whose alignment puts the
//! bytes after it on the same page reads more, so three lanes are never stored as four.

use super::Splitter;
use crate::ir::{Align, Inst, Machine, Mem, Op, Origin, Type, TypeExt, Value, Values, int_type};
use crate::legalize::shuffles::shift_down;
use smallvec::smallvec;

const BLOCK: u32 = Machine::BLOCK_BYTES;

/// The offsets and sizes of the powers of two that add up to `bytes`, largest first.
fn powers_of_two(bytes: u32) -> impl Iterator<Item = (u32, u32)> {
    (0..=bytes.ilog2())
        .rev()
        .filter(move |bit| bytes >> bit & 1 == 1)
        .map(move |bit| (bytes >> (bit + 1) << (bit + 1), 1 << bit))
}

/// A block as lanes of `bytes` each.
fn block_of(bytes: u32) -> Type {
    int_type(bytes * 8).lanes(BLOCK / bytes)
}

impl Splitter<'_> {
    pub(super) fn access(&mut self, inst: Inst, op: Op, args: &[Value]) {
        let (Some(access), Some(at)) = (self.old.access(inst), op.address_operand()) else { return };
        let (mut op, mut mem, data) = (op, access.mem, access.data);
        if let Origin::Slot(slot) = mem.origin {
            mem.origin = Origin::Slot(self.slot(slot));
            op.mem_mut().into_iter().for_each(|own| own.origin = mem.origin);
        }
        let (ty, address) = (self.old.ty(data), self.scalar(args[at]));
        if let Op::StackAddr(slot) = self.old.op_of(args[at])
            && !op.is_indexed()
        {
            mem.align = mem.align.max(self.old.slot_align(slot).min(Align::of(mem.offset.into())));
        }
        let shape = self.shape(ty);
        let size = shape.register.bytes();
        let bytes = if let Op::LoadPart(_, bytes) | Op::StorePart(_, bytes) = op { bytes.into() } else { ty.bytes() };
        // Each piece's access, and how many of its bytes are moved.
        let piece = |index: u32| {
            let mem = mem.unmasked().advanced((index * size) as i32);
            (mem, bytes.saturating_sub(index * size).min(size))
        };
        let masks = op.mask_operand().map(|mask| self.exact_mask(args[mask], ty.lane_bits())).unwrap_or_default();
        let stored = self.pieces[data].clone();
        match op {
            Op::Load(_) | Op::LoadPart(..) => {
                let load = |index: u32| {
                    let (mem, count) = piece(index);
                    self.load(shape.register, address, mem, count, index * size)
                };
                self.pieces[data] = (0..shape.count).map(load).collect();
            }
            Op::Store(_) | Op::StorePart(..) => {
                for (value, (mem, count)) in stored.into_iter().zip((0..).map(piece)) {
                    self.store(value, address, mem, count);
                }
            }
            Op::MaskedLoad(_) => {
                let merges = self.pieces[args[2]].clone();
                let load =
                    |((mask, merge), (mem, _))| self.b.op(Op::MaskedLoad(mem), shape.register, &[address, mask, merge]);
                self.pieces[data] = masks.into_iter().zip(merges).zip((0..).map(piece)).map(load).collect();
            }
            Op::MaskedStore(_) => {
                for ((value, mask), (mem, _)) in stored.into_iter().zip(masks).zip((0..).map(piece)) {
                    self.b.effect(Op::MaskedStore(mem), &[value, address, mask]);
                }
            }
            Op::CompressStore(_) => _ = self.b.effect(op, &[stored[0], address, masks[0]]),
            _ => self.indexed(op, data, address, args[at + 1], args[at + 2]),
        }
    }

    /// Gathers and scatters, each on as many lanes as both a register of data and one of indices hold.
    fn indexed(&mut self, mut op: Op, data: Value, base: Value, index: Value, mask: Value) {
        let ty = self.old.ty(data);
        let (shape, index_shape) = (self.shape(ty), self.shape_of(index));
        let lanes = shape.lanes.min(index_shape.lanes);
        let (each, mask_shape) = (self.shape(ty.lanes(lanes)), self.shape_at(ty.condition(), ty.lane_bits()));
        let (values, indices, masks) =
            (self.pieces[data].clone(), self.pieces[index].clone(), self.mask_at(mask, ty.lane_bits()));
        if let Some(mem) = op.mem_mut() {
            mem.some_active = false;
        }
        let mut gathered: Values = smallvec![];
        for start in (0..ty.lane_count()).step_by(lanes as usize) {
            let index = self.slice(&indices, index_shape, start, lanes);
            let mask = match self.machine.mask_registers {
                true => self.regroup(
                    &masks,
                    mask_shape.lanes,
                    start,
                    self.shape_at(ty.lanes(lanes).condition(), ty.lane_bits()),
                )[0],
                false => self.slice(&masks, mask_shape, start, lanes),
            };
            let mask = self.keep_lanes(mask, lanes);
            if let Op::Gather(..) = op {
                gathered.push(self.b.op(op, each.register, &[base, index, mask]));
            } else {
                let value = self.slice(&values, shape, start, lanes);
                self.b.effect(op, &[value, base, index, mask]);
            }
        }
        if !gathered.is_empty() {
            self.pieces[data] =
                gathered.chunks((shape.lanes / lanes) as usize).map(|parts| self.join(parts, lanes)).collect();
        }
    }

    /// A register whose first `bytes` are loaded. The value has `behind` more bytes before them.
    fn load(&mut self, ty: Type, address: Value, mem: Mem, bytes: u32, behind: u32) -> Value {
        let size = ty.bytes();
        let whole = bytes.next_power_of_two();
        if bytes == 0 {
            self.b.undef(ty)
        } else if bytes == size {
            self.b.op(Op::Load(mem), ty, &[address])
        } else if !ty.is_vector() {
            self.load_integer(ty, address, mem, bytes)
        } else if bytes < whole && mem.align.bytes() >= whole {
            self.load(ty, address, mem, whole, behind)
        } else if size > BLOCK {
            let (half, low_bytes) = (ty.lanes(ty.lane_count() / 2), bytes.min(size / 2));
            let low = self.load(half, address, mem, low_bytes, behind);
            let high = self.load(half, address, mem.advanced(size as i32 / 2), bytes - low_bytes, behind + size / 2);
            self.b.concat(&[low, high])
        } else if bytes.count_ones() > 2 && behind >= BLOCK - bytes {
            let overlapping = self.b.op(Op::Load(mem.advanced(bytes as i32 - BLOCK as i32)), ty, &[address]);
            shift_down(&mut self.b, overlapping, BLOCK - bytes)
        } else {
            let mut block = self.b.op(Op::LoadPart(mem, 1 << bytes.ilog2()), ty, &[address]);
            for (offset, size) in powers_of_two(bytes).skip(1) {
                let scalar = self.b.op(Op::Load(mem.advanced(offset as i32)), int_type(size * 8), &[address]);
                let lanes = self.b.bitcast(block_of(size), block);
                block = self.b.binary(Op::Insert((offset / size) as u8), lanes, scalar);
            }
            self.b.bitcast(ty, block)
        }
    }

    /// An integer of 24 or 48 bits, say, extended with zeros.
    fn load_integer(&mut self, ty: Type, address: Value, mem: Mem, bytes: u32) -> Value {
        let mut sum = self.b.constant(ty.as_int(), 0);
        for (offset, size) in powers_of_two(bytes) {
            let part = self.b.op(Op::Load(mem.advanced(offset as i32)), int_type(size * 8), &[address]);
            let part = self.b.resize(Op::ExtU, ty.as_int(), part);
            let part = self.b.with_constant(Op::Shl, part, u64::from(offset * 8));
            sum = self.b.binary(Op::Or, part, sum);
        }
        self.b.bitcast(ty, sum)
    }

    /// Stores the first `bytes` of a register.
    fn store(&mut self, value: Value, address: Value, mem: Mem, bytes: u32) {
        let ty = self.b.ty(value);
        let size = ty.bytes();
        if bytes == 0 {
            return;
        }
        if bytes == size {
            self.b.effect(Op::Store(mem), &[value, address]);
        } else if size > BLOCK {
            let low_bytes = bytes.min(size / 2);
            let [low, high] = [0, 1].map(|index| self.b.part(value, ty.lane_count() / 2, index));
            self.store(low, address, mem, low_bytes);
            self.store(high, address, mem.advanced(size as i32 / 2), bytes - low_bytes);
        } else {
            for (offset, size) in powers_of_two(bytes) {
                let mem = mem.advanced(offset as i32);
                let (op, part) = if !ty.is_vector() {
                    let bits = self.b.bitcast(ty.as_int(), value);
                    let bits = self.b.with_constant(Op::ShrU, bits, u64::from(offset * 8));
                    (Op::Store(mem), self.b.resize(Op::ExtU, int_type(size * 8), bits))
                } else if offset == 0 {
                    (Op::StorePart(mem, size as u16), value)
                } else {
                    let lanes = self.b.bitcast(block_of(size), value);
                    (Op::Store(mem), self.b.extract(lanes, offset / size))
                };
                self.b.effect(op, &[part, address]);
            }
        }
    }
}
