//! Splits accesses. Each piece keeps the access's flags and gets its own true alignment.
//!
//! An odd size takes a few accesses that stay inside the value. Only a load whose alignment puts the
//! bytes after it on the same page reads more, so three lanes are never stored as four.

use super::{Shape, Splitter};
use crate::ir::types::I8;
use crate::ir::{
    Access, Align, Inst, Machine, Mem, Node, Op, Origin, Type, TypeExt, Value, Values, int_type, mask_type,
};
use crate::legalize::shuffles::shift_down;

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
    pub(super) fn access(&mut self, inst: Inst) {
        let access = self.old.access(inst).expect("reads and writes are accesses");
        let (mem, address, data) = (self.new_mem(&access), self.scalar(access.address), access.data);
        let ty = self.old.ty(data);
        let Shape { register, count, .. } = self.shape(ty);
        let masks = access.mask.map(|mask| self.exact_mask(mask, ty.lane_bits())).unwrap_or_default();
        let offset_of = |piece: usize| piece as u32 * register.bytes();
        // A piece may have no lane on, though the whole has.
        let mem_of = |piece: usize| mem.unmasked().advanced(offset_of(piece) as i32);
        let size = access.size(self.old) as u32;
        let bytes_of = |piece: usize| size.saturating_sub(offset_of(piece)).min(register.bytes());
        let pieces = 0..count as usize;
        match self.old.node(inst) {
            Node::Load { .. } | Node::LoadPart { .. } => {
                let load = |piece| self.load(register, address, mem_of(piece), bytes_of(piece), offset_of(piece));
                self.pieces[data] = pieces.map(load).collect();
            }
            Node::Store { .. } | Node::StorePart { .. } => {
                for piece in pieces {
                    self.store(self.pieces[data][piece], address, mem_of(piece), bytes_of(piece));
                }
            }
            Node::MaskedLoad { merge, .. } => {
                let load = |piece: usize| {
                    self.b.op(
                        Op::MaskedLoad(mem_of(piece)),
                        register,
                        &[address, masks[piece], self.pieces[merge][piece]],
                    )
                };
                self.pieces[data] = pieces.map(load).collect();
            }
            Node::MaskedStore { .. } => {
                for piece in pieces {
                    self.b.effect(Op::MaskedStore(mem_of(piece)), &[self.pieces[data][piece], address, masks[piece]]);
                }
            }
            // `expand` has left only those of one register.
            Node::CompressStore { .. } => {
                self.b.effect(Op::CompressStore(mem), &[self.scalar(data), address, masks[0]]);
            }
            Node::Gather { scale, index, mask, .. } => {
                self.indexed(Op::Gather(mem.unmasked(), scale), data, address, index, mask);
            }
            Node::Scatter { scale, index, mask, .. } => {
                self.indexed(Op::Scatter(mem.unmasked(), scale), data, address, index, mask);
            }
            _ => unreachable!("every access is listed"),
        }
    }

    /// What an access knows, in terms of the new function's slots, and with the alignment that its slot gives it.
    fn new_mem(&mut self, access: &Access) -> Mem {
        let mut mem = access.mem;
        if let Origin::Slot(slot) = mem.origin {
            mem.origin = Origin::Slot(self.slot(slot));
        }
        if let (Op::StackAddr(slot), None) = (self.old.op_of(access.address), access.index) {
            mem.align = mem.align.max(self.old.slot_align(slot).min(Align::of(mem.offset.into())));
        }
        mem
    }

    /// Gathers and scatters, each on as many lanes as both a register of data and one of indices hold.
    fn indexed(&mut self, op: Op, data: Value, base: Value, index: Value, mask: Value) {
        let ty = self.old.ty(data);
        let (shape, index_shape) = (self.shape(ty), self.shape_of(index));
        let lanes = shape.lanes.min(index_shape.lanes);
        let mask_shape = self.shape_at(ty.condition(), ty.lane_bits());
        let part_mask_shape = self.shape_at(ty.lanes(lanes).condition(), ty.lane_bits());
        let (values, indices) = (self.pieces[data].clone(), self.pieces[index].clone());
        let masks = self.mask_at(mask, ty.lane_bits());
        let mut gathered = Values::new();
        for start in (0..ty.lane_count()).step_by(lanes as usize) {
            let index = self.slice(&indices, index_shape, start, lanes);
            let mask = if self.machine.mask_registers {
                self.regroup(&masks, mask_shape.lanes, start, part_mask_shape)[0]
            } else {
                self.slice(&masks, mask_shape, start, lanes)
            };
            let mask = self.keep_lanes(mask, lanes);
            if op.is_read() {
                gathered.push(self.b.op(op, self.shape(ty.lanes(lanes)).register, &[base, index, mask]));
            } else {
                let value = self.slice(&values, shape, start, lanes);
                self.b.effect(op, &[value, base, index, mask]);
            }
        }
        if op.is_read() {
            let parts_per_piece = (shape.lanes / lanes) as usize;
            self.pieces[data] = gathered.chunks(parts_per_piece).map(|parts| self.join(parts, lanes)).collect();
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
            // The extra bytes are on the same page.
            self.load(ty, address, mem, whole, behind)
        } else if size > BLOCK && bytes < whole && self.machine.mask_registers {
            let (as_bytes, mask) = (I8.lanes(size), mask_type(size));
            let mask =
                self.b.func.constant_vector(mask, &(0..size).map(|byte| (byte < bytes).into()).collect::<Vec<u64>>());
            let undefined = self.b.undef(as_bytes);
            let loaded = self.b.op(Op::MaskedLoad(mem), as_bytes, &[address, mask, undefined]);
            self.b.bitcast(ty, loaded)
        } else if size > BLOCK {
            let (half, low_bytes) = (ty.lanes(ty.lane_count() / 2), bytes.min(size / 2));
            let low = self.load(half, address, mem, low_bytes, behind);
            let high = self.load(half, address, mem.advanced(size as i32 / 2), bytes - low_bytes, behind + size / 2);
            self.b.concat(&[low, high])
        } else if bytes.count_ones() > 2 && behind >= BLOCK - bytes {
            // One load that ends at the last byte is cheaper than three small ones.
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
