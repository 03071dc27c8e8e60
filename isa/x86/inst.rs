//! Machine instructions.
//!
//! Every instruction is written in the three-operand form of AVX, `Dst = op(A, B)`. Where the encoding makes the
//! result overwrite an operand, the two are [tied](Inst::tied), and the allocator gives them one register.
//!
//! A scalar narrower than its register, and a mask with fewer than 64 lanes, has arbitrary bits above it.

use super::opcodes::{Access, Form, Opcode};
use super::registers::{NONE, Reg};
use crate::ir::{SourceLoc, StackSlot, Symbol};
use std::ops::{Index, IndexMut};

/// The part that a register plays in an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    /// The result.
    Dst,
    /// What `Dst` holds beforehand: an accumulator, or the lanes that a mask keeps.
    Old,
    /// The first operand, or the value that is stored.
    A,
    /// The last operand, which is the only one that can be in memory instead.
    B,
    /// A mask in a vector register. In a gather or a scatter, it is a scratch copy of the mask, which is destroyed.
    C,
    /// A mask in a mask register.
    K,
    /// The base of the address.
    Base,
    /// The index of the address.
    Index,
}

impl Role {
    pub(crate) const COUNT: usize = 8;
    pub(crate) const ALL: [Role; Self::COUNT] =
        [Role::Dst, Role::Old, Role::A, Role::B, Role::C, Role::K, Role::Base, Role::Index];
}

/// A set of roles, with a bit for each. Iterating gives them in order.
#[derive(Clone, Copy)]
pub(crate) struct Roles(u8);

impl Iterator for Roles {
    type Item = Role;

    #[inline(always)]
    fn next(&mut self) -> Option<Role> {
        let role = *Role::ALL.get(self.0.trailing_zeros() as usize)?;
        self.0 &= self.0 - 1;
        Some(role)
    }
}

/// The registers that an instruction reads.
pub(crate) struct Reads<'i> {
    inst: &'i Inst,
    roles: Roles,
}

impl Iterator for Reads<'_> {
    type Item = Reg;

    #[inline(always)]
    fn next(&mut self) -> Option<Reg> {
        Some(self.inst[self.roles.next()?])
    }
}

/// What an address counts from, besides its registers. The assembler turns each into a register or a relocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    /// Nothing: the address has only registers and a displacement.
    Absolute,
    /// A variable in the frame.
    Slot(StackSlot),
    /// The allocator's spill slots.
    Spills,
    /// Four bytes of the frame that no value lives in.
    Scratch,
    /// This function's arguments and results on the stack.
    Incoming,
    /// The arguments and results on the stack of a function that it calls.
    Outgoing,
    Symbol(Symbol),
    /// The word in the global offset table that holds a symbol's address.
    GotEntry(Symbol),
    /// An entry of the function's constant pool, which has no place yet.
    Pool(u32),
    /// The table of the jump that ends this block. It has an `i32` for each successor, and no place yet either.
    JumpTable,
    /// The start of the function's constants, once the assembler has placed them.
    Constants,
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
    /// How far the index is shifted left: 0 to 3.
    pub(crate) shift: u8,
    /// Whether the address is a multiple of 16, as SSE's arithmetic demands.
    pub(crate) aligned: bool,
}

/// `anchor + base + (index << shift) + displacement`.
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

    pub(crate) fn indexed(self, index: Reg, shift: u8) -> Self {
        Self { index, memory: Memory { shift, ..self.memory }, ..self }
    }
}

/// A condition on the flags, by its number in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Condition(pub(crate) u8);

impl Condition {
    /// The carry flag is set.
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

/// The variant of a fused multiply-add. Of its operands `Old`, `A` and `B`, one is the addend, and the other two are
/// multiplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fused {
    pub(crate) addend: Role,
    pub(crate) negates_addend: bool,
    pub(crate) negates_product: bool,
}

/// What an instruction needs besides its opcode and its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    None,
    Immediate(i32),
    /// For `Branch`, `Cmov` and `Set`.
    Condition(Condition),
    Fused(Fused),
    /// For `Materialize`: the virtual register whose constant it makes.
    Constant(Reg),
    /// For a call or a return that goes to C code, which is slow while the upper halves of vector registers are in use.
    ClearUpperHalves,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Inst {
    pub(crate) opcode: Opcode,
    /// The bytes of its general operands, or of its widest vector.
    pub(crate) size: u8,
    /// Whether the memory operand is one lane, which is repeated in all.
    pub(crate) broadcast: bool,
    pub(crate) detail: Detail,
    /// By [`Role`]. A role that the instruction does not use holds [`NONE`].
    pub(crate) regs: [Reg; Role::COUNT],
    pub(crate) memory: Option<Memory>,
    /// If it has operands that must be in certain registers, their index in the function's list of those.
    pub(crate) fixed: Option<u32>,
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

/// An instruction is built step by step, as in `Inst::new(Addps, 32).dst(sum).a(x).at(address)`.
impl Inst {
    #[inline]
    pub(crate) fn new(opcode: Opcode, size: u8) -> Self {
        Self {
            opcode,
            size,
            broadcast: false,
            detail: Detail::None,
            regs: [NONE; Role::COUNT],
            memory: None,
            fixed: None,
            loc: SourceLoc::default(),
        }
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

    pub(crate) fn with_detail(self, detail: Detail) -> Self {
        Self { detail, ..self }
    }

    pub(crate) fn imm(self, immediate: i32) -> Self {
        self.with_detail(Detail::Immediate(immediate))
    }

    pub(crate) fn when(self, condition: Condition) -> Self {
        self.with_detail(Detail::Condition(condition))
    }

    /// With a memory operand in place of `B`.
    pub(crate) fn at(self, address: Address) -> Self {
        let inst = Self { memory: Some(address.memory), ..self };
        inst.b(NONE).with(Role::Base, address.base).with(Role::Index, address.index)
    }
}

impl Inst {
    #[inline]
    pub(crate) fn has(&self, role: Role) -> bool {
        self[role] != NONE
    }

    /// Its immediate, or zero if it has none.
    pub(crate) fn immediate(&self) -> i32 {
        if let Detail::Immediate(immediate) = self.detail { immediate } else { 0 }
    }

    pub(crate) fn address(&self) -> Option<Address> {
        self.memory.map(|memory| Address { memory, base: self[Role::Base], index: self[Role::Index] })
    }

    /// Whether the register in this role is written rather than read.
    #[inline]
    pub(crate) fn writes(&self, role: Role) -> bool {
        role == Role::Dst || (role == Role::C && self.is_gather_or_scatter())
    }

    /// The roles of the registers that it writes, apart from fixed ones.
    #[inline]
    pub(crate) fn written_roles(&self) -> Roles {
        let has_scratch = self.has(Role::C) && self.writes(Role::C);
        Roles(u8::from(self.has(Role::Dst)) << Role::Dst as u8 | u8::from(has_scratch) << Role::C as u8)
    }

    /// The roles of the registers that it reads, apart from fixed ones.
    #[inline]
    pub(crate) fn read_roles(&self) -> Roles {
        let mut present = 0;
        for (position, &reg) in self.regs.iter().enumerate() {
            present |= u8::from(reg != NONE) << position;
        }
        Roles(present & !self.written_roles().0)
    }

    /// The registers in those roles.
    #[inline]
    pub(crate) fn reads(&self) -> Reads<'_> {
        Reads { inst: self, roles: self.read_roles() }
    }

    /// Whether it writes its results before it has read its operands, so that they cannot share a register.
    pub(crate) fn writes_early(&self) -> bool {
        self.is_gather_or_scatter() || self.opcode == Opcode::Alloca
    }

    /// The operand whose register the result overwrites, if there is one.
    #[inline]
    pub(crate) fn tied(&self, has_avx: bool) -> Option<Role> {
        if !self.has(Role::Dst) {
            return None;
        }
        if self.has(Role::Old) {
            return Some(Role::Old);
        }
        let row = self.opcode.row();
        match row.form {
            Form::Binary if row.is_legacy(has_avx) => Some(Role::A),
            Form::Digit if row.is_legacy(has_avx) && self.has(Role::B) => Some(Role::B),
            // An atomic exchange leaves the old contents of memory in the register that it stores.
            Form::Out if self.memory.is_some() => Some(Role::A),
            _ => None,
        }
    }

    /// The bytes that its memory operand covers, or would cover if it had one.
    pub(crate) fn access_bytes(&self) -> Option<u8> {
        let row = self.opcode.row();
        if self.broadcast {
            return Some(row.broadcast_bytes());
        }
        match row.access {
            Access::None => None,
            Access::Bytes(bytes) => Some(bytes),
            Access::Fraction(divisor) => Some(self.size / divisor),
        }
    }

    /// If `B` is a register and could be in memory instead, the bytes that would be read there.
    pub(crate) fn foldable_bytes(&self, has_avx: bool) -> Option<u8> {
        if !self.has(Role::B) || self.memory.is_some() {
            return None;
        }
        let row = self.opcode.row();
        let can_fold = match row.form {
            // With a result, most of these would write to memory as well. Only EVEX can shift what it loads.
            Form::Digit => !self.has(Role::Dst) || (row.evex && has_avx && self.size == 64),
            // The top two bits of `insertps`'s immediate choose a source lane, but only in a register.
            Form::Binary => self.opcode != Opcode::Insertps || self.immediate() >> 6 == 0,
            Form::Unary | Form::Merge | Form::Compare => true,
            _ => false,
        };
        if can_fold { self.access_bytes() } else { None }
    }

    /// Exchanges two operands, if some variant of the instruction then gives the same result. Says whether it did.
    pub(crate) fn commute(&mut self, first: Role, second: Role) -> bool {
        if !self.has(first) || !self.has(second) {
            return false;
        }
        let Some(detail) = self.commuted_detail(first, second) else { return false };
        self.detail = detail;
        self.regs.swap(first as usize, second as usize);
        true
    }

    /// The detail that gives the same result once two operands have been exchanged, if there is one.
    fn commuted_detail(&self, first: Role, second: Role) -> Option<Detail> {
        let are_a_and_b = matches!((first, second), (Role::A, Role::B) | (Role::B, Role::A));
        if let Detail::Fused(mut fused) = self.detail {
            // Under a mask, `Old` also supplies the lanes that are off, so it must stay.
            if !are_a_and_b && self.has(Role::K) {
                return None;
            }
            if fused.addend == first {
                fused.addend = second;
            } else if fused.addend == second {
                fused.addend = first;
            }
            return Some(Detail::Fused(fused));
        }
        if !are_a_and_b {
            return None;
        }
        match (self.opcode, self.detail) {
            (Opcode::Cmov, Detail::Condition(condition)) => Some(Detail::Condition(condition.inverse())),
            (Opcode::Blendps | Opcode::Pblendd | Opcode::Pblendw, _) => {
                Some(Detail::Immediate(self.immediate() ^ 0xff))
            }
            // "Less" becomes "not less or equal", and so on. Equality is the same both ways.
            _ if self.is_integer_comparison_to_mask() => {
                let predicate = self.immediate();
                Some(Detail::Immediate(if predicate % 4 == 0 { predicate } else { predicate ^ 7 }))
            }
            _ if self.opcode.row().commutes => Some(self.detail),
            _ => None,
        }
    }

    fn is_integer_comparison_to_mask(&self) -> bool {
        use Opcode::*;
        matches!(self.opcode, Pcmpb | Pcmpw | Pcmpd | Pcmpq | Pcmpub | Pcmpuw | Pcmpud | Pcmpuq)
    }

    /// For a comparison into a mask register, the one that gives the opposite in each lane.
    pub(crate) fn negated_comparison(self) -> Option<Self> {
        use Opcode::*;
        const NEGATES: i32 = 4;
        const OPPOSITES: [[Opcode; 2]; 4] =
            [[Ptestmb, Ptestnmb], [Ptestmw, Ptestnmw], [Ptestmd, Ptestnmd], [Ptestmq, Ptestnmq]];
        if self.is_integer_comparison_to_mask() || matches!(self.opcode, Cmpps_mask | Cmppd_mask) {
            return Some(self.imm(self.immediate() ^ NEGATES));
        }
        let &[one, other] = OPPOSITES.iter().find(|pair| pair.contains(&self.opcode))?;
        Some(Self { opcode: if self.opcode == one { other } else { one }, ..self })
    }

    pub(crate) fn is_fused(&self) -> bool {
        matches!(self.detail, Detail::Fused(_))
    }

    pub(crate) fn is_call(&self) -> bool {
        matches!(self.opcode, Opcode::Call | Opcode::CallSymbol)
    }

    #[inline]
    pub(crate) fn is_gather_or_scatter(&self) -> bool {
        self.opcode.row().form == Form::Indexed
    }

    /// Whether it is one of SSE4's blends, which take their mask in `xmm0`.
    pub(crate) fn blends_by_xmm0(&self) -> bool {
        matches!(self.opcode, Opcode::Blendvps | Opcode::Blendvpd | Opcode::Pblendvb)
    }

    /// Whether it reads the flags that the instruction before it has set.
    #[inline]
    pub(crate) fn reads_flags(&self) -> bool {
        self.opcode.row().reads_flags
    }

    /// Whether it may change memory, or depends on more than memory and its operands.
    pub(crate) fn has_side_effects(&self) -> bool {
        use Opcode::{Call, JumpIndirect, Ldmxcsr, Mov_imm, Rdrand, Stmxcsr};
        match self.opcode.row().form {
            Form::Pseudo | Form::Bare | Form::Tile => true,
            Form::Out => self.memory.is_some(),
            Form::Indexed => !self.has(Role::Dst),
            _ => matches!(self.opcode, Call | JumpIndirect | Rdrand | Ldmxcsr | Stmxcsr | Mov_imm),
        }
    }
}
