//! Loads and stores.

use super::build::access_flags;
use super::{New, NotLegal, Translated, Translator};
use crate::ir::types::{F32, F32X4, F64};
use crate::ir::{Inst, Machine, Mem, Node, Op, Type, TypeExt, Value, int_type};
use cranelift_codegen::ir::{InstBuilder, Opcode};

// An access on Arm takes an offset of fewer bytes than this in either direction, or of fewer times its own size.
const BYTE_OFFSETS: i32 = 256;
const SCALED_OFFSETS: i32 = 4096;

/// The scalar in which so many bytes of a vector are best moved. A float stays in the vector registers.
fn part_type(bytes: u16) -> Translated<Type> {
    match bytes {
        1 | 2 => Ok(int_type(8 * u32::from(bytes))),
        4 => Ok(F32),
        8 => Ok(F64),
        _ => Err(NotLegal),
    }
}

fn vector_of(lane: Type) -> Type {
    lane.lanes(Machine::BLOCK_BYTES / lane.bytes())
}

impl Translator<'_> {
    /// An access on Arm adds either an index or an offset to its base. Cranelift prefers the index, and then adds
    /// the offset anew for each access. So a sum that is needed anyway is hidden from it.
    fn address(&mut self, address: Value, mem: Mem) -> New {
        let new = self.get(address);
        let Node::Add { b, .. } = self.func.node_of(address) else { return new };
        let is_needed_anyway = mem.offset != 0 || self.use_counts[address] > 1;
        if self.is_neon() && is_needed_anyway && !self.func.is_constant(b) { self.opaque(new) } else { new }
    }

    /// A base and an offset for an access of this type. An offset that fits no instruction is split, so that its
    /// neighbours share one addition.
    fn base_and_offset(&mut self, ty: Type, address: Value, mem: Mem) -> (New, i32) {
        let (base, size) = (self.address(address, mem), ty.bytes() as i32);
        let is_scaled = mem.offset % size == 0 && (0..SCALED_OFFSETS * size).contains(&mem.offset);
        // Cranelift adds a slot's own offset, which only it knows.
        let is_slot = matches!(self.func.op_of(address), Op::StackAddr(_));
        if !self.is_neon() || is_scaled || is_slot || (-BYTE_OFFSETS..BYTE_OFFSETS).contains(&mem.offset) {
            return (base, mem.offset);
        }
        let near = mem.offset.rem_euclid(BYTE_OFFSETS);
        let key = (address, mem.offset - near);
        if !self.far_bases.contains_key(&key) {
            let sum = self.with(Opcode::Iadd, base, i64::from(key.1) as u64);
            let sum = self.opaque(sum);
            self.far_bases.insert(key, sum);
        }
        (self.far_bases[&key], near)
    }

    fn load(&mut self, ty: Type, address: Value, mem: Mem) -> New {
        let (base, offset) = self.base_and_offset(ty, address, mem);
        self.cursor.ins().load(ty, access_flags(), base, offset)
    }

    pub(super) fn read(&mut self, inst: Inst, ty: Type) -> Translated<New> {
        match self.func.node(inst) {
            Node::Load { mem, address } if let Some(&(first, lane)) = self.rows.get(&inst) => {
                if !self.loaded_rows.contains_key(&first) {
                    let row = self.load(F32X4, address, Mem::at(mem.offset - 4 * i32::from(lane)));
                    self.loaded_rows.insert(first, row);
                }
                Ok(self.cursor.ins().extractlane(self.loaded_rows[&first], lane))
            }
            Node::Load { mem, address } => Ok(self.load(ty, address, mem)),
            Node::LoadPart { mem, bytes, address } if ty.is_vector() => {
                let part = self.load(part_type(bytes)?, address, mem);
                // The other lanes are undefined, and a load into all lanes is one instruction.
                let lanes = vector_of(self.new_ty(part));
                let loaded = self.cursor.ins().splat(lanes, part);
                Ok(self.cast(ty, loaded))
            }
            _ => Err(NotLegal),
        }
    }

    pub(super) fn write(&mut self, node: Node) -> Translated<()> {
        let (stored, address, mem) = match node {
            Node::Store { mem, value, address } => (self.stored_value(value), address, mem),
            Node::StorePart { mem, bytes, value, address } if self.ty(value).is_vector() => {
                (self.lane_as(part_type(bytes)?, value, 0), address, mem)
            }
            _ => return Err(NotLegal),
        };
        let (base, offset) = self.base_and_offset(self.new_ty(stored), address, mem);
        self.cursor.ins().store(access_flags(), stored, base, offset);
        Ok(())
    }

    /// A lane that is only stored need not go through a general register.
    fn stored_value(&mut self, value: Value) -> New {
        let is_only_stored = self.use_counts[value] == 1 && self.is_local(value);
        if let (Op::Extract(lane), operands) = self.func.view(value)
            && is_only_stored
            && let Ok(part) = part_type(self.ty(value).bytes() as u16)
        {
            return self.lane_as(part, operands[0], lane);
        }
        self.get(value)
    }

    fn lane_as(&mut self, lane_type: Type, vector: Value, lane: u8) -> New {
        let vector = self.get(vector);
        let lanes = self.cast(vector_of(lane_type), vector);
        self.cursor.ins().extractlane(lanes, lane)
    }
}
