//! Makes registers, constants and single instructions.
//!
//! AVX without AVX2 has no 32-byte integer instructions. Those are cut in two here, so the rest of
//! the selector need not know.

use super::Selector;
use crate::ir::{Type, TypeExt};
use crate::isa::x86::encode::{Access, Opcode};
use crate::isa::x86::features::Features;
use crate::isa::x86::inst::{Anchor, Constant, GENERAL, Inst, MASK, NONE, Pinned, Reg, Role, VECTOR};
use regalloc2::{Operand, PReg, RegClass};
use smallvec::{SmallVec, smallvec};

impl Selector<'_> {
    pub(super) fn new_reg(&mut self, class: RegClass, size: u8) -> Reg {
        self.add_reg(class, size, None)
    }

    fn add_reg(&mut self, class: RegClass, size: u8, constant: Option<Constant>) -> Reg {
        self.significant.push(8);
        self.body.new_reg(class, if class == VECTOR { size.max(16) } else { 8 }, constant)
    }

    pub(super) fn named_constant(&mut self, constant: Constant) -> Reg {
        if let Some(&reg) = self.constants.get(&constant) {
            return reg;
        }
        let reg = self.add_reg(GENERAL, 8, Some(constant));
        self.constants.insert(constant, reg);
        reg
    }

    pub(super) fn integer_constant(&mut self, bits: u64) -> Reg {
        self.named_constant(Constant::Integer(bits))
    }

    pub(super) fn undefined(&mut self, class: RegClass) -> Reg {
        self.add_reg(class, 16, Some(Constant::Undefined))
    }

    pub(super) fn is_undefined(&self, reg: Reg) -> bool {
        self.body.info(reg).constant == Some(Constant::Undefined)
    }

    pub(super) fn pooled(&mut self, class: RegClass, bytes: &[u8]) -> Reg {
        let key = (class, SmallVec::from_slice(bytes));
        if let Some(&reg) = self.pooled.get(&key) {
            return reg;
        }
        let reg = self.add_reg(class, bytes.len() as u8, Some(Constant::Bytes(self.body.pool.len() as u32)));
        self.body.pool.push(key.1.clone());
        self.pooled.insert(key, reg);
        reg
    }

    pub(super) fn address_of_bytes(&mut self, bytes: &[u8]) -> Reg {
        let entry = self.body.pool.iter().rposition(|entry| entry[..] == *bytes).unwrap_or_else(|| {
            self.body.pool.push(bytes.into());
            self.body.pool.len() - 1
        });
        self.named_constant(Constant::AddressOf(Anchor::Pool(entry as u32), 0))
    }

    /// A whole register with these bits in each lane of `ty`.
    pub(super) fn splat_constant(&mut self, ty: Type, bits: u64) -> Reg {
        let lane = &bits.to_le_bytes()[..ty.lane_bytes() as usize];
        let bytes: SmallVec<[u8; 64]> = lane.iter().copied().cycle().take(ty.bytes().max(16) as usize).collect();
        self.pooled(VECTOR, &bytes)
    }

    pub(super) fn mask_constant(&mut self, bits: u64) -> Reg {
        self.pooled(MASK, &bits.to_le_bytes())
    }

    pub(super) fn filled(&mut self, size: u8, byte: u8) -> Reg {
        self.pooled(VECTOR, &[byte; 64][..size.into()])
    }

    pub(super) fn is_filled(&self, reg: Reg, byte: u8) -> bool {
        self.body.constant_bytes(reg).is_some_and(|bytes| bytes.iter().all(|&other| other == byte))
    }

    pub(super) fn is_constant(&self, reg: Reg) -> bool {
        self.body.info(reg).constant.is_some()
    }

    #[inline]
    pub(super) fn push(&mut self, mut inst: Inst) {
        inst.loc = self.loc;
        self.insts.push(inst);
    }

    pub(super) fn push_pinned(&mut self, mut inst: Inst, pinned: Pinned) {
        inst.pinned = Some(self.body.pinned.len() as u32);
        self.body.pinned.push(pinned);
        self.push(inst);
    }

    /// Adds an instruction, and gives the new register that holds its result.
    pub(super) fn make(&mut self, inst: Inst) -> Reg {
        let row = inst.opcode.row();
        if inst.size == 32 && row.packed_integer && !self.has(Features::AVX2) {
            return self.make_in_halves(inst);
        }
        let dst = self.new_reg(row.result_class(), inst.size);
        if dst.class() == GENERAL {
            self.significant[dst.vreg()] = match inst.opcode {
                Opcode::Movzx_8 | Opcode::Pextrb | Opcode::Movmskps | Opcode::Movmskpd | Opcode::Kmovb_out => 1,
                Opcode::Popcnt | Opcode::Lzcnt | Opcode::Tzcnt => 1,
                Opcode::Movzx_16 | Opcode::Pextrw | Opcode::Kmovw_out => 2,
                Opcode::Movd_out | Opcode::Pextrd => 4,
                // These may leave the register as it was.
                Opcode::Set | Opcode::Bsf | Opcode::Bsr => 8,
                _ if row.is_general() && inst.size == 4 => 4,
                _ => 8,
            };
        }
        if matches!(inst.opcode, Opcode::Blendvps | Opcode::Blendvpd | Opcode::Pblendvb) {
            let operands = smallvec![Operand::reg_fixed_use(inst[Role::C], PReg::new(0, VECTOR))];
            self.push_pinned(inst.dst(dst).with(Role::C, NONE), Pinned { operands, ..Pinned::default() });
        } else {
            self.push(inst.dst(dst));
        }
        dst
    }

    fn make_in_halves(&mut self, inst: Inst) -> Reg {
        let [low, high] = [0, 1].map(|which| {
            let mut part = inst;
            part.size = 16;
            // A shift's count is not cut.
            let whole_b = inst.opcode.row().access == Access::Bytes(16);
            for role in [Role::A, Role::B, Role::C] {
                if inst.has(role) && !(role == Role::B && whole_b) {
                    part[role] = self.half(inst[role], 32, which);
                }
            }
            self.make(part)
        });
        self.join(low, high, 32)
    }

    pub(super) fn unary(&mut self, opcode: Opcode, size: u8, b: Reg) -> Reg {
        self.make(Inst::new(opcode, size).b(b))
    }

    pub(super) fn unary_imm(&mut self, opcode: Opcode, size: u8, b: Reg, imm: i32) -> Reg {
        self.make(Inst::new(opcode, size).b(b).imm(imm))
    }

    pub(super) fn binary(&mut self, opcode: Opcode, size: u8, a: Reg, b: Reg) -> Reg {
        self.binary_imm(opcode, size, a, b, 0)
    }

    /// Puts a constant second where it can, since only that operand can be in memory.
    pub(super) fn binary_imm(&mut self, opcode: Opcode, size: u8, a: Reg, b: Reg, imm: i32) -> Reg {
        let mut inst = Inst::new(opcode, size).a(a).b(b).imm(imm);
        if self.is_constant(a) {
            inst.exchange(Role::A, Role::B);
        }
        self.make(inst)
    }

    /// The low or the high half of a register of this size.
    pub(super) fn half(&mut self, reg: Reg, size: u8, which: usize) -> Reg {
        let bytes = usize::from(size / 2);
        if let Some(all) = self.body.constant_bytes(reg) {
            return match all.get(which * bytes..(which + 1) * bytes).map(SmallVec::<[u8; 32]>::from_slice) {
                Some(part) => self.pooled(VECTOR, &part),
                None if which == 0 => reg,
                None => self.undefined(VECTOR),
            };
        }
        if which == 0 {
            return self.local.low_halves.get(&(reg, size)).copied().unwrap_or(reg);
        }
        if self.body.info(reg).bytes < size {
            return self.undefined(VECTOR);
        }
        if let Some(&known) = self.local.high_halves.get(&(reg, size)) {
            return known;
        }
        let high = self.new_reg(VECTOR, size / 2);
        let opcode = if size == 64 { Opcode::Vextractf64x4 } else { Opcode::Vextractf128 };
        self.push(Inst::new(opcode, size).dst(high).a(reg).imm(1));
        self.local.high_halves.insert((reg, size), high);
        high
    }

    /// A register of this size, from its two halves.
    pub(super) fn join(&mut self, low: Reg, high: Reg, size: u8) -> Reg {
        let half = usize::from(size / 2);
        if self.is_undefined(high) && self.body.info(low).bytes < size {
            return low;
        }
        if let [Some(low), Some(high)] = [low, high].map(|reg| self.body.constant_bytes(reg)?.get(..half)) {
            let bytes = [low, high].concat();
            return self.pooled(VECTOR, &bytes);
        }
        let joined =
            self.binary_imm(if size == 64 { Opcode::Vinsertf64x4 } else { Opcode::Vinsertf128 }, size, low, high, 1);
        self.local.low_halves.insert((joined, size), low);
        self.local.high_halves.insert((joined, size), high);
        joined
    }

    /// The part with this number, when a register of `size` bytes is cut into parts of `bytes`.
    pub(super) fn part(&mut self, reg: Reg, size: u8, bytes: u8, index: usize) -> Reg {
        if size <= bytes {
            return reg;
        }
        let per_half = usize::from(size / 2 / bytes);
        let half = self.half(reg, size, index / per_half);
        self.part(half, size / 2, bytes, index % per_half)
    }
}
