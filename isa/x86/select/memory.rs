//! Loads and stores.

use super::{NotLegal, Selected, Selector, by_lane, class_of, operation_size};
use crate::ir::types::I32;
use crate::ir::{Mem, Node, Type, TypeExt, Value};
use crate::isa::Features;
use crate::isa::x86::inst::{Address, Anchor, Inst, Role};
use crate::isa::x86::opcodes::Opcode::{self, *};
use crate::isa::x86::registers::{GENERAL, MASK, NONE, Reg, VECTOR};
use crate::isa::x86::transfer::{load, store};

/// For 32-bit indices with lanes of 4 and of 8 bytes, and then for 64-bit indices.
const GATHERS: [[Opcode; 2]; 2] = [[Vgatherdps, Vgatherdpd], [Vgatherqps, Vgatherqpd]];
const SCATTERS: [[Opcode; 2]; 2] = [[Vscatterdps, Vscatterdpd], [Vscatterqps, Vscatterqpd]];

impl Selector<'_> {
    /// Selects an operation of the class `Read`.
    pub(super) fn read(&mut self, node: Node, ty: Type) -> Selected<Reg> {
        Ok(match node {
            Node::Load { mem, address } => self.load_bytes(ty, ty.bytes() as u8, self.address(address, mem)),
            Node::LoadPart { mem, bytes, address } if bytes.is_power_of_two() => {
                self.load_bytes(ty, bytes as u8, self.address(address, mem))
            }
            Node::MaskedLoad { mem, address, mask, merge } => {
                self.masked_load(ty, self.address(address, mem), self.reg(mask), self.reg(merge))
            }
            Node::Gather { mem, scale, base, index, mask } => {
                let address = self.indexed_address(base, index, scale, mem);
                let gather = self.gather_or_scatter(GATHERS, ty, address, self.ty(index), self.reg(mask));
                self.make(gather)
            }
            _ => return Err(NotLegal),
        })
    }

    /// Selects an operation of the class `Write`. `ty` is the data's type.
    pub(super) fn write(&mut self, node: Node, ty: Type) -> Selected<()> {
        match node {
            Node::Store { mem, value, address } => match streaming_store(ty, mem) {
                Some(inst) => self.push(inst.a(self.reg(value)).at(self.address(address, mem))),
                None => self.store_bytes(value, ty.bytes() as u8, self.address(address, mem)),
            },
            Node::StorePart { mem, bytes, value, address } if bytes.is_power_of_two() => {
                self.store_bytes(value, bytes as u8, self.address(address, mem));
            }
            Node::MaskedStore { mem, value, address, mask } => {
                self.masked_store(ty, self.reg(value), self.address(address, mem), self.reg(mask));
            }
            Node::CompressStore { mem, value, address, mask } if self.reg(mask).class() == MASK => {
                self.compress_store(value, self.address(address, mem), mask);
            }
            Node::Scatter { mem, scale, value, base, index, mask } => {
                let address = self.indexed_address(base, index, scale, mem);
                let scatter = self.gather_or_scatter(SCATTERS, ty, address, self.ty(index), self.reg(mask));
                self.push(scatter.a(self.reg(value)));
            }
            _ => return Err(NotLegal),
        }
        Ok(())
    }

    /// Loads the first bytes of a value. One or two bytes of a vector go by way of a general register.
    fn load_bytes(&mut self, ty: Type, bytes: u8, address: Address) -> Reg {
        if class_of(ty) == VECTOR && bytes < 4 {
            let scalar = self.make(load(GENERAL, bytes).at(address));
            return self.unary(Movd, 16, scalar);
        }
        self.make(load(class_of(ty), bytes).at(address))
    }

    /// Stores the first bytes of a value.
    fn store_bytes(&mut self, value: Value, bytes: u8, address: Address) {
        let (ty, reg) = (self.ty(value), self.reg(value));
        let node = self.local_node(value);
        let has_sse41 = self.has(Features::SSE41);
        let inst = if !ty.is_vector()
            && let Some(immediate) = self.immediate(value)
        {
            Inst::new(Mov_imm, bytes).imm(immediate)
        } else if !ty.is_vector()
            && let Node::Bitcast { value: source } = node
        {
            // Memory does not care which class of register the bits come from.
            return self.store_bytes(source, bytes, address);
        } else if let Node::Extract { lane, vector } = node
            && !self.ty(vector).is_mask()
            && ty.bytes() == u32::from(bytes)
            && (has_sse41 || (lane == 0 && bytes >= 4))
        {
            self.store_lane(vector, lane.into())
        } else if reg.class() != VECTOR || bytes >= 4 {
            store(reg, bytes)
        } else if has_sse41 {
            Inst::new(if bytes == 1 { Pextrb } else { Pextrw_store }, 16).a(reg)
        } else {
            store(self.out_of_vector(I32, reg), bytes)
        };
        self.push(inst.at(address));
    }

    /// The instruction that stores one lane straight from its vector. It has no address yet.
    fn store_lane(&mut self, vector: Value, lane: u32) -> Inst {
        let ty = self.ty(vector);
        let (block, lane) = self.block_with_lane(ty, self.reg(vector), lane);
        if lane == 0 && ty.lane_bytes() >= 4 {
            return store(block, ty.lane_bytes() as u8);
        }
        Inst::new(by_lane(ty, [Pextrb, Pextrw_store, Extractps, Movhps_store]), 16).a(block).imm(lane as i32)
    }

    fn masked_store(&mut self, ty: Type, value: Reg, address: Address, mask: Reg) {
        let (opcode, mask_role) = if mask.class() == MASK {
            (by_lane(ty, [Vmovdqu8_store, Vmovdqu16_store, Movups_store, Movupd_store]), Role::K)
        } else {
            (if ty.lane_bytes() == 8 { Vmaskmovpd_store } else { Vmaskmovps_store }, Role::C)
        };
        self.push(Inst::new(opcode, operation_size(ty)).a(value).with(mask_role, mask).at(address));
    }

    /// Compressing straight to memory is microcoded on some processors. So this compresses in a register, and then
    /// stores as many lanes as are on.
    fn compress_store(&mut self, value: Value, address: Address, mask: Value) {
        let ty = self.ty(value);
        let compress = Inst::new(if ty.lane_bytes() == 8 { Vcompresspd } else { Vcompressps }, operation_size(ty));
        let packed = self.make(compress.a(self.reg(value)).with(Role::K, self.reg(mask)));
        let bits = self.mask_bits(self.ty(mask), self.reg(mask));
        let count = self.unary(Popcnt, 4, bits);
        let ones = self.integer_constant(u64::MAX);
        let used_lanes = self.binary(Bzhi, 4, count, ones);
        let store_mask = self.unary(Kmovq_in, 16, used_lanes);
        self.masked_store(ty, packed, address, store_mask);
    }

    /// The instructions leave zeros in the lanes that are off, so keeping `old` there is extra work.
    fn masked_load(&mut self, ty: Type, address: Address, mask: Reg, old: Reg) -> Reg {
        let size = operation_size(ty);
        let keeps_old = !self.is_undefined(old) && !self.body.is_filled_with(old, 0);
        if mask.class() == MASK {
            let inst = Inst::new(by_lane(ty, [Vmovdqu8, Vmovdqu16, Movups, Movupd]), size).with(Role::K, mask);
            return self.make(inst.with(Role::Old, if keeps_old { old } else { NONE }).at(address));
        }
        let opcode = if ty.lane_bytes() == 8 { Vmaskmovpd } else { Vmaskmovps };
        let loaded = self.make(Inst::new(opcode, size).a(mask).at(address));
        if keeps_old { self.make(Inst::new(Blendvps_vex, size).a(old).b(loaded).with(Role::C, mask)) } else { loaded }
    }

    /// An address whose index is a vector.
    fn indexed_address(&self, base: Value, indices: Value, scale: u8, mem: Mem) -> Address {
        let mut address = self.address(base, mem);
        let has_room_for_index = address.index == NONE && !matches!(address.memory.anchor, Anchor::Symbol(_));
        if !has_room_for_index {
            address = Address::based(self.reg(base), mem.offset);
        }
        address.indexed(self.reg(indices), scale.ilog2() as u8)
    }

    /// The mask is `B` or `K`, or is left out if all lanes are on. The assembler copies it to the scratch register `C`.
    fn gather_or_scatter(
        &mut self,
        opcodes: [[Opcode; 2]; 2],
        ty: Type,
        address: Address,
        indices: Type,
        mask: Reg,
    ) -> Inst {
        let opcode = opcodes[usize::from(indices.lane_bytes() == 8)][usize::from(ty.lane_bytes() == 8)];
        let lanes = ty.lane_count().min(indices.lane_count());
        let size = (lanes * ty.lane_bytes().max(indices.lane_bytes())) as u8;
        let scratch = self.new_reg(mask.class(), size);
        let inst = Inst::new(opcode, size).at(address).with(Role::C, scratch);
        if self.body.is_filled_with(mask, 0xff) {
            return inst;
        }
        inst.with(if mask.class() == MASK { Role::K } else { Role::B }, mask)
    }
}

/// The instruction for a store that asks to bypass the caches, if there is one for its type and alignment.
fn streaming_store(ty: Type, mem: Mem) -> Option<Inst> {
    if mem.streaming && ty.is_int() && ty.bytes() >= 4 {
        Some(Inst::new(Movnti, operation_size(ty)))
    } else if mem.streaming && ty.is_vector() && mem.align.bytes() >= ty.bytes() {
        Some(Inst::new(Movntps, operation_size(ty)))
    } else {
        None
    }
}
