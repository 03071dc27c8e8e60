//! Loads and stores.

use super::build::access_flags;
use super::{New, NotLegal, Translated, Translator};
use crate::ir::types::{F32, F64};
use crate::ir::{Machine, Mem, Node, Op, Type, TypeExt, Value, int_type};
use cranelift_codegen::ir::InstBuilder;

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

    fn load(&mut self, ty: Type, address: Value, mem: Mem) -> New {
        let address = self.address(address, mem);
        self.cursor.ins().load(ty, access_flags(), address, mem.offset)
    }

    pub(super) fn read(&mut self, node: Node, ty: Type) -> Translated<New> {
        match node {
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
        let address = self.address(address, mem);
        self.cursor.ins().store(access_flags(), stored, address, mem.offset);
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
