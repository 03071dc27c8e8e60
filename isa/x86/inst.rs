//! Machine instructions, and functions made of them.
//!
//! Until allocation, registers are virtual and each is defined once. After it, a register's number
//! is the processor's own. A scalar narrower than its register, and a mask with fewer than 64 lanes,
//! has arbitrary bits above it.

use super::encode::{Access, Form, Opcode};
use crate::ir::{SourceLoc, StackSlot, Symbol};
use regalloc2::{Operand, PRegSet, RegClass};
use smallvec::SmallVec;
use std::ops::{Index, IndexMut};

pub(crate) use regalloc2::VReg as Reg;

pub(crate) const GENERAL: RegClass = RegClass::Int;
/// Vectors and scalar floats.
pub(crate) const VECTOR: RegClass = RegClass::Float;
pub(crate) const MASK: RegClass = RegClass::Vector;

/// Marks an operand that an instruction does not have.
pub(crate) const NONE: Reg = Reg::invalid();

/// The part that a register plays in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Dst,
    /// What `Dst` holds beforehand: an accumulator, or the lanes that a mask keeps.
    Old,
    A,
    /// The operand that may be in memory instead.
    B,
    /// A mask in a vector register. In a gather or a scatter, the copy of the mask that is destroyed.
    C,
    /// A mask in a mask register.
    K,
    Base,
    Index,
}

impl Role {
    pub(crate) const ALL: [Role; 8] =
        [Role::Dst, Role::Old, Role::A, Role::B, Role::C, Role::K, Role::Base, Role::Index];
}

/// The fixed part of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    /// The address has only registers and a displacement.
    Absolute,
    Slot(StackSlot),
    /// The allocator's slots.
    Spills,
    /// Four bytes of the frame that no value lives in.
    Scratch,
    /// This function's arguments and results on the stack.
    Incoming,
    /// Those of a function that it calls.
    Outgoing,
    Symbol(Symbol),
    GotEntry(Symbol),
    /// An entry of [`Body::pool`].
    Pool(u32),
}

impl Anchor {
    pub(crate) fn is_in_frame(self) -> bool {
        matches!(self, Self::Slot(_) | Self::Spills | Self::Scratch | Self::Incoming | Self::Outgoing)
    }
}

/// A memory operand, without its registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Memory {
    pub(crate) anchor: Anchor,
    pub(crate) displacement: i32,
    /// The logarithm of the index's scale.
    pub(crate) shift: u8,
    /// Whether it is a multiple of 16, as SSE's arithmetic demands.
    pub(crate) aligned: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Address {
    pub(crate) memory: Memory,
    pub(crate) base: Reg,
    pub(crate) index: Reg,
}

impl Address {
    pub(crate) fn at(anchor: Anchor, displacement: i32) -> Self {
        let aligned = matches!(anchor, Anchor::Spills | Anchor::Pool(_));
        Self { memory: Memory { anchor, displacement, shift: 0, aligned }, base: NONE, index: NONE }
    }

    pub(crate) fn based(base: Reg, displacement: i32) -> Self {
        Self { base, ..Self::at(Anchor::Absolute, displacement) }
    }
}

/// A condition on the flags, by its number in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Condition(pub(crate) u8);

impl Condition {
    pub(crate) const BELOW: Self = Self(2);
    pub(crate) const ABOVE_OR_EQUAL: Self = Self(3);
    pub(crate) const EQUAL: Self = Self(4);
    pub(crate) const NOT_EQUAL: Self = Self(5);
    pub(crate) const BELOW_OR_EQUAL: Self = Self(6);
    pub(crate) const ABOVE: Self = Self(7);
    pub(crate) const SIGN: Self = Self(8);
    pub(crate) const PARITY: Self = Self(10);
    pub(crate) const LESS: Self = Self(12);
    pub(crate) const GREATER_OR_EQUAL: Self = Self(13);
    pub(crate) const LESS_OR_EQUAL: Self = Self(14);
    pub(crate) const GREATER: Self = Self(15);

    pub(crate) fn inverse(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// A fused multiply-add's variant, as the number that is added to its opcode. It is kept in `imm`.
pub(crate) struct Fused;

impl Fused {
    pub(crate) const NEGATE_ADDEND: i32 = 2;
    pub(crate) const NEGATE_PRODUCT: i32 = 4;
    const ORDER: i32 = 0x30;
    /// Which of `Old`, `A` and `B` is the addend in the orders 132, 213 and 231.
    const ADDENDS: [Role; 3] = [Role::A, Role::B, Role::Old];
    pub(crate) const ADDEND_IS_OLD: i32 = 0x20;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Inst {
    pub(crate) opcode: Opcode,
    /// The bytes of its general operands, or of its widest vector.
    pub(crate) size: u8,
    /// Whether the memory operand is one lane, for all.
    pub(crate) broadcast: bool,
    pub(crate) imm: i32,
    pub(crate) regs: [Reg; 8],
    pub(crate) memory: Option<Memory>,
    /// An entry of [`Body::pinned`].
    pub(crate) pinned: Option<u32>,
    pub(crate) loc: SourceLoc,
}

impl Index<Role> for Inst {
    type Output = Reg;

    #[inline]
    fn index(&self, role: Role) -> &Reg {
        &self.regs[role as usize]
    }
}

impl IndexMut<Role> for Inst {
    #[inline]
    fn index_mut(&mut self, role: Role) -> &mut Reg {
        &mut self.regs[role as usize]
    }
}

impl Inst {
    #[inline]
    pub(crate) fn new(opcode: Opcode, size: u8) -> Self {
        let loc = SourceLoc::default();
        Self { opcode, size, broadcast: false, imm: 0, regs: [NONE; 8], memory: None, pinned: None, loc }
    }

    #[inline]
    pub(crate) fn with(mut self, role: Role, reg: Reg) -> Self {
        self[role] = reg;
        self
    }

    pub(crate) fn dst(self, reg: Reg) -> Self {
        self.with(Role::Dst, reg)
    }

    pub(crate) fn a(self, reg: Reg) -> Self {
        self.with(Role::A, reg)
    }

    pub(crate) fn b(self, reg: Reg) -> Self {
        self.with(Role::B, reg)
    }

    pub(crate) fn imm(self, imm: i32) -> Self {
        Self { imm, ..self }
    }

    pub(crate) fn when(self, condition: Condition) -> Self {
        self.imm(condition.0.into())
    }

    /// With a memory operand in place of `B`.
    pub(crate) fn at(self, address: Address) -> Self {
        let inst = Self { memory: Some(address.memory), ..self };
        inst.b(NONE).with(Role::Base, address.base).with(Role::Index, address.index)
    }

    pub(crate) fn address(&self) -> Option<Address> {
        Some(Address { memory: self.memory?, base: self[Role::Base], index: self[Role::Index] })
    }

    #[inline]
    pub(crate) fn has(&self, role: Role) -> bool {
        self[role] != NONE
    }

    /// Whether the register in this role is written rather than read.
    #[inline]
    pub(crate) fn writes(&self, role: Role) -> bool {
        role == Role::Dst || role == Role::C && self.opcode.row().form == Form::Indexed
    }

    /// The registers that it reads, apart from pinned ones.
    #[inline]
    pub(crate) fn reads(&self) -> impl Iterator<Item = Reg> {
        let temporary = if self.writes(Role::C) { self[Role::C] } else { NONE };
        self.regs[1..].iter().copied().filter(move |&reg| reg != NONE && reg != temporary)
    }

    /// Whether it writes its results before it has read its operands.
    pub(crate) fn writes_early(&self) -> bool {
        self.opcode.row().form == Form::Indexed || self.opcode == Opcode::Alloca
    }

    /// The operand whose register the result overwrites.
    #[inline]
    pub(crate) fn tied(&self, avx: bool) -> Option<Role> {
        let row = self.opcode.row();
        match row.form {
            _ if !self.has(Role::Dst) => None,
            _ if self.has(Role::Old) => Some(Role::Old),
            Form::Binary if row.is_legacy(avx) => Some(Role::A),
            Form::Digit if row.is_legacy(avx) && self.has(Role::B) => Some(Role::B),
            Form::Out if self.memory.is_some() => Some(Role::A),
            _ => None,
        }
    }

    /// The bytes that its memory operand covers, or would.
    pub(crate) fn access_bytes(&self) -> Option<u8> {
        let row = self.opcode.row();
        match row.access {
            _ if self.broadcast => Some(row.broadcast_bytes()),
            Access::None => None,
            Access::Bytes(bytes) => Some(bytes),
            Access::Fraction(divisor) => Some(self.size / divisor),
        }
    }

    /// The bytes that it would read if `B` were in memory, if it can be.
    pub(crate) fn foldable_bytes(&self, avx: bool) -> Option<u8> {
        let row = self.opcode.row();
        let possible = match row.form {
            _ if !self.has(Role::B) || self.memory.is_some() => false,
            Form::Digit => !self.has(Role::Dst) || row.evex && avx && self.size == 64,
            // From memory it has no source lane to choose.
            Form::Binary => self.opcode != Opcode::Insertps || self.imm >> 6 == 0,
            Form::Unary | Form::Merge | Form::Compare => true,
            _ => false,
        };
        self.access_bytes().filter(|_| possible)
    }

    pub(crate) fn is_fused(&self) -> bool {
        matches!(self.opcode, Opcode::Vfmadd132ps | Opcode::Vfmadd132pd | Opcode::Vfmadd132ss | Opcode::Vfmadd132sd)
    }

    /// Exchanges two operands, if some variant of the instruction then gives the same result.
    pub(crate) fn exchange(&mut self, first: Role, second: Role) -> bool {
        if !self.has(first) || !self.has(second) {
            return false;
        }
        let a_and_b = matches!((first, second), (Role::A, Role::B) | (Role::B, Role::A));
        let inputs = Fused::ADDENDS.contains(&first) && Fused::ADDENDS.contains(&second);
        if self.is_fused() && inputs && (a_and_b || !self.has(Role::K)) {
            let addend = Fused::ADDENDS[(self.imm >> 4) as usize];
            let moved = [(first, second), (second, first)].into_iter().find(|pair| pair.0 == addend);
            let order = Fused::ADDENDS.iter().position(|&role| role == moved.map_or(addend, |pair| pair.1));
            self.imm = self.imm & !Fused::ORDER | (order.unwrap_or(0) as i32) << 4;
        } else if a_and_b && self.opcode == Opcode::Cmov {
            self.imm ^= 1;
        } else if a_and_b && matches!(self.opcode, Opcode::Blendps | Opcode::Pblendd | Opcode::Pblendw) {
            self.imm ^= 0xff;
        } else if !(a_and_b && self.opcode.row().commutes) {
            return false;
        }
        self.regs.swap(first as usize, second as usize);
        true
    }

    pub(crate) fn is_call(&self) -> bool {
        matches!(self.opcode, Opcode::Call | Opcode::CallSymbol)
    }

    /// Whether it may change memory, or depends on more than memory and its operands.
    pub(crate) fn is_barrier(&self) -> bool {
        use Opcode::*;
        match self.opcode.row().form {
            Form::Pseudo | Form::Bare => true,
            Form::Out => self.memory.is_some(),
            Form::Indexed => !self.has(Role::Dst),
            _ => matches!(self.opcode, Call | Rdrand | Ldmxcsr | Stmxcsr | Mov_imm),
        }
    }
}

/// Operands that must be in certain registers, and the registers that an instruction destroys.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pinned {
    pub(crate) operands: SmallVec<[Operand; 4]>,
    pub(crate) clobbers: PRegSet,
}

/// The value of a register that no instruction defines: it is made again wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    Undefined,
    Integer(u64),
    /// An entry of [`Body::pool`].
    Bytes(u32),
    AddressOf(Anchor, i32),
    /// A symbol's address, as the linker left it in the global offset table.
    Linked(Symbol),
}

impl Constant {
    pub(crate) fn anchor(self) -> Option<Anchor> {
        if let Self::AddressOf(anchor, _) = self { Some(anchor) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RegInfo {
    pub(crate) class: RegClass,
    /// What a copy or a spill must move.
    pub(crate) bytes: u8,
    pub(crate) constant: Option<Constant>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub(crate) params: Vec<Reg>,
    /// The last is the terminator.
    pub(crate) insts: Vec<Inst>,
    /// A `Branch` takes the first when its condition holds. Each of its two has no other predecessor.
    pub(crate) successors: SmallVec<[usize; 2]>,
    /// What a `Jump` passes.
    pub(crate) args: Vec<Reg>,
    /// Seldom run.
    pub(crate) cold: bool,
    /// Emitted after all the other blocks.
    pub(crate) aside: bool,
    pub(crate) loop_depth: u32,
}

/// A function. Each block comes after those that dominate it, and loops are contiguous.
#[derive(Debug, Default)]
pub(crate) struct Body {
    pub(crate) blocks: Vec<Block>,
    pub(crate) regs: Vec<RegInfo>,
    pub(crate) pinned: Vec<Pinned>,
    pub(crate) pool: Vec<SmallVec<[u8; 32]>>,
    pub(crate) outgoing_bytes: u32,
    pub(crate) spill_bytes: u32,
}

impl Body {
    pub(crate) fn new_reg(&mut self, class: RegClass, bytes: u8, constant: Option<Constant>) -> Reg {
        self.regs.push(RegInfo { class, bytes, constant });
        // A function with too many registers is refused after selection.
        Reg::new((self.regs.len() - 1).min(Reg::MAX - 1), class)
    }

    #[inline]
    pub(crate) fn info(&self, reg: Reg) -> &RegInfo {
        &self.regs[reg.vreg()]
    }

    #[inline]
    pub(crate) fn pinned_operands(&self, inst: &Inst) -> &[Operand] {
        inst.pinned.map_or(&[], |index| &self.pinned[index as usize].operands)
    }

    /// The bytes of a register that holds a vector or mask constant.
    pub(crate) fn constant_bytes(&self, reg: Reg) -> Option<&[u8]> {
        match self.info(reg).constant? {
            Constant::Bytes(entry) => Some(&self.pool[entry as usize]),
            _ => None,
        }
    }
}
