//! A function in machine instructions, as it passes from one stage of the back end to the next.

use super::inst::{Anchor, Inst};
use super::registers::Reg;
use crate::ir::debug::IS_BUILT;
use crate::ir::{Symbol, Value};
use regalloc2::{Operand, OperandConstraint, OperandKind, PReg, PRegSet, RegClass};
use smallvec::SmallVec;

/// Each block comes after those that dominate it, and the blocks of a loop stand together.
#[derive(Debug, Default)]
pub(crate) struct Body {
    pub(crate) blocks: Vec<Block>,
    /// By virtual register.
    pub(crate) regs: Vec<RegInfo>,
    /// What [`Inst::fixed`] indexes.
    pub(crate) fixed: Vec<FixedRegs>,
    /// The bytes of each vector constant and table.
    pub(crate) pool: Vec<SmallVec<[u8; 32]>>,
    /// The most that any call passes or gets back on the stack.
    pub(crate) outgoing_bytes: u32,
    /// The size of all spill slots. The allocator sets it.
    pub(crate) spill_bytes: u32,
    /// For a debugger, the virtual registers of the IR's values. It is empty if the function has no variables to show.
    pub(crate) value_regs: Vec<(Value, Reg)>,
    /// For such a function, what each block does to the places of values. A change has the index of its instruction,
    /// or none if it holds from the block's start. The allocator sets them.
    pub(crate) changes: Vec<Vec<(Option<usize>, Change)>>,
}

/// A physical register, or the spill slot at an offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Register(PReg),
    Slot(u32),
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Change {
    /// It now holds this virtual register, or `NONE`.
    Set(Holder, Reg),
    Copy {
        to: Holder,
        from: Holder,
        bytes: u8,
    },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Block {
    pub(crate) params: Vec<Reg>,
    /// The last is the terminator.
    pub(crate) insts: Vec<Inst>,
    /// A `Branch` goes to the first if its condition holds. No successor of that or of a `JumpIndirect` has any other
    /// predecessor, or parameters.
    pub(crate) successors: SmallVec<[usize; 2]>,
    /// What a `Jump` passes to its successor's parameters.
    pub(crate) args: Vec<Reg>,
    /// Whether it seldom runs.
    pub(crate) cold: bool,
    /// Whether its code goes after that of all the ordinary blocks.
    pub(crate) out_of_line: bool,
    pub(crate) loop_depth: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RegInfo {
    pub(crate) class: RegClass,
    /// How much a copy or a spill must move.
    pub(crate) bytes: u8,
    pub(crate) constant: Option<Constant>,
}

/// The value of a register that no instruction defines. The allocator makes it wherever it is needed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Constant {
    Undefined,
    Integer(u64),
    /// The contents of an entry of [`Body::pool`].
    Bytes(u32),
    AddressOf(Anchor),
    /// A symbol's address, as the linker left it in the global offset table.
    FromGot(Symbol),
}

/// The operands of an instruction that must be in certain registers, and the registers that it destroys.
#[derive(Clone, Debug, Default)]
pub(crate) struct FixedRegs {
    pub(crate) operands: SmallVec<[Operand; 4]>,
    pub(crate) clobbers: PRegSet,
}

impl FixedRegs {
    /// The instruction reads this value from this register.
    pub(crate) fn add_use(&mut self, value: Reg, reg: PReg) {
        self.operands.push(Operand::reg_fixed_use(value, reg));
    }

    /// The instruction leaves this value in this register.
    pub(crate) fn add_def(&mut self, value: Reg, reg: PReg) {
        self.operands.push(Operand::reg_fixed_def(value, reg));
        self.clobbers.remove(reg);
    }

    pub(crate) fn uses(&self) -> impl Iterator<Item = (Reg, PReg)> {
        self.of_kind(OperandKind::Use)
    }

    pub(crate) fn defs(&self) -> impl Iterator<Item = (Reg, PReg)> {
        self.of_kind(OperandKind::Def)
    }

    fn of_kind(&self, kind: OperandKind) -> impl Iterator<Item = (Reg, PReg)> {
        self.operands.iter().filter_map(move |operand| match operand.constraint() {
            OperandConstraint::FixedReg(reg) if operand.kind() == kind => Some((operand.vreg(), reg)),
            _ => None,
        })
    }
}

impl Body {
    /// Whether a debugger is to be told where its values are.
    #[inline]
    pub(crate) fn shows_values(&self) -> bool {
        IS_BUILT && !self.value_regs.is_empty()
    }

    pub(crate) fn new_reg(&mut self, class: RegClass, bytes: u8, constant: Option<Constant>) -> Reg {
        self.regs.push(RegInfo { class, bytes, constant });
        // The number is capped only to keep going. A function with too many registers is refused after selection.
        Reg::new((self.regs.len() - 1).min(Reg::MAX - 1), class)
    }

    #[inline]
    pub(crate) fn info(&self, reg: Reg) -> &RegInfo {
        &self.regs[reg.vreg()]
    }

    #[inline]
    pub(crate) fn is_constant(&self, reg: Reg) -> bool {
        self.info(reg).constant.is_some()
    }

    /// The bytes of a register that holds a vector or mask constant.
    pub(crate) fn constant_bytes(&self, reg: Reg) -> Option<&[u8]> {
        match self.info(reg).constant {
            Some(Constant::Bytes(entry)) => Some(&self.pool[entry as usize]),
            _ => None,
        }
    }

    /// Whether a register holds a vector or mask constant, all of whose bytes are this one.
    pub(crate) fn is_filled_with(&self, reg: Reg, byte: u8) -> bool {
        self.constant_bytes(reg).is_some_and(|bytes| bytes.iter().all(|&other| other == byte))
    }

    #[inline]
    pub(crate) fn fixed_regs(&self, inst: &Inst) -> Option<&FixedRegs> {
        inst.fixed.map(|index| &self.fixed[index as usize])
    }

    pub(crate) fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }
}
