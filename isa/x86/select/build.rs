//! Makes registers, constants and single instructions.
//!
//! AVX without AVX2 has no 32-byte integer instructions. Those are cut in two here, so the rest of
//! the selector need not know.

use super::Selector;
use crate::ir::{Type, TypeExt};
use crate::isa::x86::body::{Constant, FixedRegs};
use crate::isa::x86::inst::{Anchor, Inst, Role};
use crate::isa::x86::opcodes::{Access, Opcode};
use crate::isa::x86::registers::{GENERAL, MASK, NONE, Reg, VECTOR, XMM0};
use regalloc2::RegClass;
use smallvec::SmallVec;

impl Selector<'_> {
    pub(super) fn new_reg(&mut self, class: RegClass, size: u8) -> Reg {
        self.add_reg(class, size, None)
    }

    fn add_reg(&mut self, class: RegClass, size: u8, constant: Option<Constant>) -> Reg {
        self.significant_bytes.push(8);
        self.body.new_reg(class, if class == VECTOR { size.max(16) } else { 8 }, constant)
    }

    /// The register of an integer or an address that is constant.
    pub(super) fn scalar_constant(&mut self, constant: Constant) -> Reg {
        if let Some(&reg) = self.scalar_constants.get(&constant) {
            return reg;
        }
        let reg = self.add_reg(GENERAL, 8, Some(constant));
        self.scalar_constants.insert(constant, reg);
        reg
    }

    pub(super) fn integer_constant(&mut self, bits: u64) -> Reg {
        self.scalar_constant(Constant::Integer(bits))
    }

    pub(super) fn undefined(&mut self, class: RegClass) -> Reg {
        self.add_reg(class, 16, Some(Constant::Undefined))
    }

    pub(super) fn is_undefined(&self, reg: Reg) -> bool {
        self.body.info(reg).constant == Some(Constant::Undefined)
    }

    /// The register of a vector or mask constant.
    pub(super) fn pooled(&mut self, class: RegClass, bytes: &[u8]) -> Reg {
        let key = (class, SmallVec::from_slice(bytes));
        if let Some(&reg) = self.pooled_constants.get(&key) {
            return reg;
        }
        let reg = self.add_reg(class, bytes.len() as u8, Some(Constant::Bytes(self.body.pool.len() as u32)));
        self.body.pool.push(key.1.clone());
        self.pooled_constants.insert(key, reg);
        reg
    }

    /// The register of the address of a constant table.
    pub(super) fn address_of_bytes(&mut self, bytes: &[u8]) -> Reg {
        let entry = self.body.pool.iter().rposition(|entry| entry[..] == *bytes).unwrap_or_else(|| {
            self.body.pool.push(bytes.into());
            self.body.pool.len() - 1
        });
        self.scalar_constant(Constant::AddressOf(Anchor::Pool(entry as u32)))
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

    /// A vector constant, all of whose bytes are this one.
    pub(super) fn filled(&mut self, size: u8, byte: u8) -> Reg {
        self.pooled(VECTOR, &[byte; 64][..size.into()])
    }

    #[inline]
    pub(super) fn push(&mut self, mut inst: Inst) {
        inst.loc = self.loc;
        self.insts.push(inst);
    }

    pub(super) fn push_with_fixed(&mut self, mut inst: Inst, fixed: FixedRegs) {
        inst.fixed = Some(self.body.fixed.len() as u32);
        self.body.fixed.push(fixed);
        self.push(inst);
    }

    /// Adds an instruction, and gives the new register that holds its result.
    pub(super) fn make(&mut self, inst: Inst) -> Reg {
        let row = inst.opcode.row();
        if row.packed_integer && self.needs_halves(inst.size) {
            return self.make_in_halves(inst);
        }
        let dst = self.new_reg(row.result_class(), inst.size);
        if dst.class() == GENERAL {
            self.significant_bytes[dst.vreg()] = significant_bytes(&inst);
        }
        if inst.blends_by_xmm0() {
            let mut fixed = FixedRegs::default();
            fixed.add_use(inst[Role::C], XMM0);
            self.push_with_fixed(inst.dst(dst).with(Role::C, NONE), fixed);
        } else {
            self.push(inst.dst(dst));
        }
        dst
    }

    fn make_in_halves(&mut self, inst: Inst) -> Reg {
        // A shift's count has 16 bytes at any size, and serves both halves.
        let b_is_count = inst.opcode.row().access == Access::Bytes(16);
        let [low, high] = [Self::low_half, Self::high_half].map(|half_of| {
            let mut half = Inst { size: 16, ..inst };
            for role in [Role::A, Role::B, Role::C] {
                if inst.has(role) && !(role == Role::B && b_is_count) {
                    half[role] = half_of(self, inst[role], 32);
                }
            }
            self.make(half)
        });
        self.join(low, high, 32)
    }

    pub(super) fn unary(&mut self, opcode: Opcode, size: u8, b: Reg) -> Reg {
        self.make(Inst::new(opcode, size).b(b))
    }

    pub(super) fn unary_imm(&mut self, opcode: Opcode, size: u8, b: Reg, immediate: i32) -> Reg {
        self.make(Inst::new(opcode, size).b(b).imm(immediate))
    }

    pub(super) fn binary(&mut self, opcode: Opcode, size: u8, a: Reg, b: Reg) -> Reg {
        self.binary_imm(opcode, size, a, b, 0)
    }

    /// A constant goes second where it can, since only that operand can be in memory.
    pub(super) fn binary_imm(&mut self, opcode: Opcode, size: u8, a: Reg, b: Reg, immediate: i32) -> Reg {
        let mut inst = Inst::new(opcode, size).a(a).b(b).imm(immediate);
        if self.body.is_constant(a) {
            inst.commute(Role::A, Role::B);
        }
        self.make(inst)
    }

    /// The low half of a register of this size. That takes no instruction, as a narrower one reads only that half.
    pub(super) fn low_half(&mut self, reg: Reg, size: u8) -> Reg {
        let half = usize::from(size / 2);
        match self.body.constant_bytes(reg) {
            Some(bytes) if bytes.len() >= half => {
                self.pooled(VECTOR, &SmallVec::<[u8; 32]>::from_slice(&bytes[..half]))
            }
            _ => self.known.low_halves.get(&(reg, size)).copied().unwrap_or(reg),
        }
    }

    /// The high half of a register of this size. If the register is narrower than that, the half is undefined.
    pub(super) fn high_half(&mut self, reg: Reg, size: u8) -> Reg {
        if self.body.info(reg).bytes < size {
            return self.undefined(VECTOR);
        }
        if let Some(bytes) = self.body.constant_bytes(reg) {
            let half = SmallVec::<[u8; 32]>::from_slice(&bytes[usize::from(size / 2)..size.into()]);
            return self.pooled(VECTOR, &half);
        }
        if let Some(&known) = self.known.high_halves.get(&(reg, size)) {
            return known;
        }
        let high = self.new_reg(VECTOR, size / 2);
        let opcode = if size == 64 { Opcode::Vextractf64x4 } else { Opcode::Vextractf128 };
        self.push(Inst::new(opcode, size).dst(high).a(reg).imm(1));
        self.known.high_halves.insert((reg, size), high);
        high
    }

    pub(super) fn halves(&mut self, reg: Reg, size: u8) -> [Reg; 2] {
        [self.low_half(reg, size), self.high_half(reg, size)]
    }

    /// A register of this size, from its two halves.
    pub(super) fn join(&mut self, low: Reg, high: Reg, size: u8) -> Reg {
        let half = usize::from(size / 2);
        if self.is_undefined(high) && self.body.info(low).bytes < size {
            return low;
        }
        if let (Some(low), Some(high)) = (self.body.constant_bytes(low), self.body.constant_bytes(high))
            && low.len() >= half
            && high.len() >= half
        {
            let bytes = [&low[..half], &high[..half]].concat();
            return self.pooled(VECTOR, &bytes);
        }
        let opcode = if size == 64 { Opcode::Vinsertf64x4 } else { Opcode::Vinsertf128 };
        let joined = self.binary_imm(opcode, size, low, high, 1);
        self.known.low_halves.insert((joined, size), low);
        self.known.high_halves.insert((joined, size), high);
        joined
    }

    /// The part with this number, when a register of `size` bytes is cut into parts of `bytes`.
    pub(super) fn part(&mut self, reg: Reg, size: u8, bytes: u8, index: usize) -> Reg {
        if size <= bytes {
            return reg;
        }
        let per_half = usize::from(size / 2 / bytes);
        let half = if index < per_half { self.low_half(reg, size) } else { self.high_half(reg, size) };
        self.part(half, size / 2, bytes, index % per_half)
    }
}

/// How many low bytes of an instruction's general result may differ from zero.
fn significant_bytes(inst: &Inst) -> u8 {
    use Opcode::*;
    match inst.opcode {
        Movzx_8 | Pextrb | Movmskps | Movmskpd | Kmovb_out | Popcnt | Lzcnt | Tzcnt => 1,
        Movzx_16 | Pextrw | Kmovw_out => 2,
        Movd_out | Pextrd => 4,
        // These may leave some or all of the register as it was.
        Set | Bsf | Bsr => 8,
        // Any other instruction on 32 bits clears the upper half.
        _ if inst.opcode.row().is_general() && inst.size == 4 => 4,
        _ => 8,
    }
}
