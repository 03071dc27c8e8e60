//! Addresses, loads and stores.

use super::{Selector, by_lane, class_of, size_of};
use crate::ir::types::I32;
use crate::ir::{Mem, Op, Type, TypeExt, Value};
use crate::isa::x86::encode::Opcode::{self, *};
use crate::isa::x86::features::Features;
use crate::isa::x86::inst::{Address, Anchor, Constant, GENERAL, Inst, MASK, Memory, NONE, Reg, Role, VECTOR};
use crate::isa::x86::transfer::{load, store};

/// How many additions deep an address is taken apart.
const MOST_DEPTH: u32 = 4;
/// Displacements stay below this, so that adding the frame's size to one cannot overflow.
const FAR: u32 = 1 << 30;
/// Offsets from a symbol stay below this, so that the linker can still reach them.
const FAR_FROM_SYMBOL: i64 = 1 << 23;

/// The address, so many bytes further on, if its displacement stays in range.
fn displaced(address: Address, by: i32) -> Option<Address> {
    let displacement = address.memory.displacement.checked_add(by).filter(|sum| sum.unsigned_abs() < FAR)?;
    Some(Address { memory: Memory { displacement, ..address.memory }, ..address })
}

impl Selector<'_> {
    /// Adds a value to an address, taking it apart if its pieces fit. Fails if the address is full.
    fn plus(&self, address: Address, value: Value, depth: u32) -> Option<Address> {
        let reg = self.reg(value);
        let has_base = address.base != NONE || address.memory.anchor != Anchor::Absolute;
        let taken_apart = match self.body.info(reg).constant {
            Some(Constant::Integer(_)) => self.immediate(value).and_then(|by| displaced(address, by)),
            Some(Constant::AddressOf(anchor @ Anchor::Slot(_), by)) if address.memory.anchor == Anchor::Absolute => {
                // The stack pointer becomes the base.
                let mut moved = Address { base: NONE, ..address };
                moved.memory.anchor = anchor;
                match (address.base, address.index) {
                    (NONE, _) => displaced(moved, by),
                    (base, NONE) => displaced(Address { index: base, ..moved }, by),
                    _ => None,
                }
            }
            _ if depth == 0 => None,
            _ => self.plus_operands(address, value, depth - 1),
        };
        taken_apart.or(match (has_base, address.index) {
            (false, _) => Some(Address { base: reg, ..address }),
            (true, NONE) => Some(Address { index: reg, ..address }),
            _ => None,
        })
    }

    /// Adds a sum as its terms, or a shift as a scaled index.
    fn plus_operands(&self, address: Address, value: Value, depth: u32) -> Option<Address> {
        let inst = self.func.def(value)?;
        let operands = || (self.func.arg(inst, 0), self.func.arg(inst, 1));
        match self.func.op(inst) {
            Op::Add => {
                let (a, b) = operands();
                // A sum from another block stays whole, or two registers would be live in place of one.
                let near = self.func.block_of(inst) == Some(self.block);
                (near || self.is_free_in_address(a) || self.is_free_in_address(b)).then_some(())?;
                self.plus(self.plus(address, a, depth)?, b, depth)
                    .or_else(|| self.plus(self.plus(address, a, 0)?, b, depth))
            }
            Op::Shl if address.index == NONE => {
                let (index, count) = operands();
                let shift = self.func.constant_of(count).filter(|&shift| shift <= 3)? as u8;
                let mut scaled = Address { index: self.reg(index), ..address };
                scaled.memory.shift = shift;
                match self.nearby(index) {
                    (Op::Add, terms) if let Some(by) = self.immediate(terms[1]) => {
                        let inner = Address { index: self.reg(terms[0]), ..scaled };
                        by.checked_mul(1 << shift).and_then(|by| displaced(inner, by)).or(Some(scaled))
                    }
                    _ => Some(scaled),
                }
            }
            _ => None,
        }
    }

    fn is_free_in_address(&self, value: Value) -> bool {
        self.immediate(value).is_some() || matches!(self.func.op_of(value), Op::StackAddr(_))
    }

    /// An address that is the sum of two integers.
    pub(super) fn sum(&self, a: Value, b: Value) -> Address {
        let empty = Address::at(Anchor::Absolute, 0);
        // Taking a sum apart is a gain only where it removes a shift or a constant.
        let depth = |value| {
            u32::from(self.nearby(value).0 == Op::Shl || self.is_free_in_address(a) || self.is_free_in_address(b))
        };
        let taken_apart = self.plus(empty, a, depth(a)).and_then(|address| self.plus(address, b, depth(b)));
        // A `lea` with three parts is slower than an `add`.
        let simple =
            |address: &Address| address.memory.displacement == 0 || address.index == NONE || address.base == NONE;
        let whole = || self.plus(self.plus(empty, a, 0)?, b, 0);
        taken_apart
            .filter(simple)
            .or_else(whole)
            .unwrap_or(Address { index: self.reg(b), ..Address::based(self.reg(a), 0) })
    }

    pub(super) fn address(&mut self, value: Value, mem: Mem) -> Address {
        let (root, by) = match self.func.matches(value, Op::Add) {
            Some([root, by]) if let Some(by) = self.immediate(by) => (root, i64::from(by)),
            _ => (value, 0),
        };
        let mut address = match self.body.info(self.reg(root)).constant {
            Some(Constant::AddressOf(anchor @ Anchor::Symbol(_), _))
                if (by + i64::from(mem.offset)).abs() < FAR_FROM_SYMBOL =>
            {
                Address::at(anchor, by as i32 + mem.offset)
            }
            _ => {
                let start = Address::at(Anchor::Absolute, mem.offset);
                let parts = self.plus(start, value, MOST_DEPTH).filter(|_| mem.offset.unsigned_abs() < FAR);
                parts.unwrap_or(Address::based(self.reg(value), mem.offset))
            }
        };
        address.memory.aligned = mem.align.bytes() >= 16;
        address
    }

    /// The address that a value was loaded from, if loading it again here would give the same.
    pub(super) fn reloadable(&mut self, value: Value) -> Option<Address> {
        let inst = self.func.def(value)?;
        match self.func.op(inst) {
            Op::Load(mem) if self.load_epochs[value] == self.epoch => Some(self.address(self.func.arg(inst, 0), mem)),
            Op::Bitcast => self.reloadable(self.func.arg(inst, 0)),
            _ => None,
        }
    }

    /// Selects a read, which gives a register, or a write, which gives [`NONE`]. `ty` is the data's type.
    pub(super) fn access(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Reg> {
        let mem = op.mem()?;
        let pointer = args[op.address_operand()?];
        let mask = op.mask_operand().map_or(NONE, |index| self.reg(args[index]));
        if let Op::Gather(_, scale) | Op::Scatter(_, scale) = op {
            return Some(self.indexed(op, ty, args, mem, scale));
        }
        let (address, size) = (self.address(pointer, mem), size_of(ty));
        let wide = ty.lane_bytes() == 8;
        match op {
            Op::Load(_) => return Some(self.load_bytes(ty, ty.bytes() as u8, address)),
            Op::LoadPart(_, bytes) if bytes.is_power_of_two() => {
                return Some(self.load_bytes(ty, bytes as u8, address));
            }
            Op::MaskedLoad(_) => return Some(self.masked_load(ty, address, mask, args[2])),
            Op::Store(_) if mem.streaming && ty.is_int() && ty.bytes() >= 4 => {
                self.push(Inst::new(Movnti, size).a(self.reg(args[0])).at(address));
            }
            Op::Store(_) if mem.streaming && ty.is_vector() && mem.align.bytes() >= ty.bytes() => {
                self.push(Inst::new(Movntps, size).a(self.reg(args[0])).at(address));
            }
            Op::Store(_) => self.store_value(args[0], ty.bytes() as u8, address),
            Op::StorePart(_, bytes) if bytes.is_power_of_two() => self.store_value(args[0], bytes as u8, address),
            Op::MaskedStore(_) if mask.class() == MASK => self.masked_store(ty, self.reg(args[0]), address, mask),
            Op::MaskedStore(_) => {
                let inst = Inst::new(if wide { Vmaskmovpd_store } else { Vmaskmovps_store }, size);
                self.push(inst.a(self.reg(args[0])).with(Role::C, mask).at(address));
            }
            // Compressing straight to memory is microcoded on some processors.
            Op::CompressStore(_) if mask.class() == MASK => {
                let inst = Inst::new(if wide { Vcompresspd } else { Vcompressps }, size);
                let packed = self.make(inst.a(self.reg(args[0])).with(Role::K, mask));
                let bits = self.mask_bits(self.ty(args[2]), mask);
                let (count, ones) = (self.unary(Popcnt, 4, bits), self.integer_constant(u64::MAX));
                let beyond = self.binary(Shlx, 4, count, ones);
                let first = self.unary(Not, 4, beyond);
                let first = self.unary(Kmovq_in, 16, first);
                self.masked_store(ty, packed, address, first);
            }
            _ => return None,
        }
        Some(NONE)
    }

    fn load_bytes(&mut self, ty: Type, bytes: u8, address: Address) -> Reg {
        if class_of(ty) == VECTOR && bytes < 4 {
            let scalar = self.make(load(GENERAL, bytes).at(address));
            return self.unary(Movd, 16, scalar);
        }
        self.make(load(class_of(ty), bytes).at(address))
    }

    fn store_value(&mut self, value: Value, bytes: u8, address: Address) {
        let (ty, reg) = (self.ty(value), self.reg(value));
        let (op, args) = self.nearby(value);
        let sse41 = self.has(Features::SSE41);
        let inst = match op {
            _ if !ty.is_vector()
                && let Some(imm) = self.immediate(value) =>
            {
                Inst::new(Mov_imm, bytes).imm(imm)
            }
            Op::Bitcast if !ty.is_vector() => return self.store_value(args[0], bytes, address),
            Op::Extract(lane)
                if !self.ty(args[0]).is_mask() && ty.bytes() == bytes.into() && (sse41 || lane == 0 && bytes >= 4) =>
            {
                let (block, lane) = self.block_with_lane(self.ty(args[0]), self.reg(args[0]), lane.into());
                match (bytes, lane) {
                    (4 | 8, 0) => store(block, bytes),
                    _ => Inst::new(by_lane(ty, [Pextrb, Pextrw_store, Extractps, Movhps_store]), 16)
                        .a(block)
                        .imm(lane as i32),
                }
            }
            _ if reg.class() == VECTOR && bytes < 4 && sse41 => {
                Inst::new(if bytes == 1 { Pextrb } else { Pextrw_store }, 16).a(reg)
            }
            _ if reg.class() == VECTOR && bytes < 4 => store(self.out_of_vector(I32, reg), bytes),
            _ => store(reg, bytes),
        };
        self.push(inst.at(address));
    }

    fn masked_store(&mut self, ty: Type, value: Reg, address: Address, mask: Reg) {
        let opcode = by_lane(ty, [Vmovdqu8_store, Vmovdqu16_store, Movups_store, Movupd_store]);
        self.push(Inst::new(opcode, size_of(ty)).a(value).with(Role::K, mask).at(address));
    }

    fn masked_load(&mut self, ty: Type, address: Address, mask: Reg, merge: Value) -> Reg {
        let size = size_of(ty);
        let old = self.reg(merge);
        let keeps = !self.is_undefined(old) && !self.is_filled(old, 0);
        if mask.class() == MASK {
            let inst = Inst::new(by_lane(ty, [Vmovdqu8, Vmovdqu16, Movups, Movupd]), size).with(Role::K, mask);
            return self.make(inst.with(Role::Old, if keeps { old } else { NONE }).at(address));
        }
        let opcode = if ty.lane_bytes() == 8 { Vmaskmovpd } else { Vmaskmovps };
        let loaded = self.make(Inst::new(opcode, size).a(mask).at(address));
        if keeps { self.make(Inst::new(Blendvps_vex, size).a(old).b(loaded).with(Role::C, mask)) } else { loaded }
    }

    /// A gather or a scatter. Its mask is `B` or `K`, which the emitter copies to `C`.
    fn indexed(&mut self, op: Op, ty: Type, args: &[Value], mem: Mem, scale: u8) -> Reg {
        let gathers = matches!(op, Op::Gather(..));
        let &[base, index, mask] = &args[usize::from(!gathers)..] else { unreachable!("the verifier counts operands") };
        let mut address = self.address(base, mem);
        if address.index != NONE || matches!(address.memory.anchor, Anchor::Symbol(_)) {
            address = Address::based(self.reg(base), mem.offset);
        }
        address.index = self.reg(index);
        address.memory.shift = scale.ilog2() as u8;

        let indices = self.ty(index);
        let opcodes: [Opcode; 4] = match gathers {
            true => [Vgatherdps, Vgatherdpd, Vgatherqps, Vgatherqpd],
            false => [Vscatterdps, Vscatterdpd, Vscatterqps, Vscatterqpd],
        };
        let opcode = opcodes[2 * usize::from(indices.lane_bytes() == 8) + usize::from(ty.lane_bytes() == 8)];
        let size = (ty.lane_count().min(indices.lane_count()) * ty.lane_bytes().max(indices.lane_bytes())) as u8;
        let mask = self.reg(mask);
        let copy = self.new_reg(mask.class(), size);
        let role = if mask.class() == MASK { Role::K } else { Role::B };
        let inst = Inst::new(opcode, size).at(address).with(Role::C, copy);
        let inst = if self.is_filled(mask, 0xff) { inst } else { inst.with(role, mask) };
        if gathers {
            return self.make(inst);
        }
        self.push(inst.a(self.reg(args[0])));
        NONE
    }
}
