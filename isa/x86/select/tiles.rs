//! AMX. The allocator knows nothing of tiles: their numbers are part of the instruction.

use super::Selector;
use crate::ir::tile::{TileOp, TileOperand};
use crate::ir::{Node, Value};
use crate::isa::x86::inst::{Address, Inst};
use crate::isa::x86::opcodes::Opcode::*;

impl Selector<'_> {
    /// The operands have passed [`crate::ir::tile::check`].
    pub(super) fn tile(&mut self, op: TileOp, args: &[Value]) {
        let opcode = match op {
            TileOp::LoadConfig => Ldtilecfg,
            TileOp::StoreConfig => Sttilecfg,
            TileOp::Release => Tilerelease,
            TileOp::Zero => Tilezero,
            TileOp::Load => Tileloadd,
            TileOp::LoadOnce => Tileloaddt1,
            TileOp::Store => Tilestored,
            TileOp::DotSignedSigned => Tdpbssd,
            TileOp::DotSignedUnsigned => Tdpbsud,
            TileOp::DotUnsignedSigned => Tdpbusd,
            TileOp::DotUnsignedUnsigned => Tdpbuud,
            TileOp::DotBrainFloats => Tdpbf16ps,
            TileOp::DotHalves => Tdpfp16ps,
        };
        let (mut tiles, mut address) = ([0; 4], None);
        for (position, (&arg, kind)) in args.iter().zip(op.operands()).enumerate() {
            match kind {
                TileOperand::Tile => {
                    tiles[position] = self.func.constant_of(arg).expect("a tile's number is a constant") as u8
                }
                TileOperand::Address => address = Some(self.address_without_index(arg)),
                // The stride stands where an index would.
                TileOperand::Stride => address = address.map(|first_row| first_row.indexed(self.reg(arg), 0)),
            }
        }
        let inst = Inst::new(opcode, 16).imm(i32::from_le_bytes(tiles));
        self.push(address.map_or(inst, |address| inst.at(address)));
    }

    fn address_without_index(&self, pointer: Value) -> Address {
        if let Node::Add { a, b } = self.local_node(pointer)
            && let Some(displacement) = self.immediate(b)
        {
            return Address::based(self.reg(a), displacement);
        }
        Address::based(self.reg(pointer), 0)
    }
}
