//! Shows an allocation to `regalloc2`'s checker, which proves that every operand reads the right value.
//!
//! The checker runs the function symbolically. It follows the values in each register and slot through the moves, and
//! compares them with what each instruction expects. This file only translates our types into its own.
//!
//! It has no notion of a constant. So each constant gets an imaginary slot, which the function's entry fills.

use super::spills::Slots;
use super::{Allocator, Assigned, Storage};
use crate::isa::x86::inst::Role;
use crate::isa::x86::opcodes::Opcode;
use crate::isa::x86::registers::{CLASSES, Reg};
use regalloc2::checker::Checker;
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind,
    OperandPos, Output, PRegSet, ProgPoint, RegClass, SpillSlot,
};

/// The function as the checker sees it.
struct View<'a> {
    allocator: &'a Allocator<'a>,
    /// By position.
    operands: Vec<Vec<Operand>>,
    successors: Vec<Vec<Block>>,
    predecessors: Vec<Vec<Block>>,
}

pub(super) fn run(allocator: &Allocator, slots: &Slots) -> Result<(), String> {
    let blocks = |numbers: &[usize]| numbers.iter().map(|&number| Block::new(number)).collect();
    let mut view = View {
        allocator,
        operands: Vec::new(),
        successors: allocator.body.blocks.iter().map(|block| blocks(&block.successors)).collect(),
        predecessors: allocator.flow.blocks.iter().map(|block| blocks(&block.predecessors)).collect(),
    };
    let mut output = Output::default();
    for assigned in &allocator.assigned {
        let (operands, allocations): (Vec<_>, Vec<_>) = operands(allocator, slots, assigned).into_iter().unzip();
        view.operands.push(operands);
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        output.allocs.extend(allocations);
    }
    for &(position, step) in &allocator.moves {
        let edit = Edit::Move { from: allocation(slots, step.from), to: allocation(slots, step.to) };
        output.edits.push((ProgPoint::before(Inst::new(position as usize)), edit));
    }

    let registers = CLASSES.map(|class| allocator.allocatable[class].iter().map(|register| register.preg()).collect());
    let environment = MachineEnv {
        preferred_regs_by_class: registers,
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let mut checker = Checker::new(&view, &environment);
    checker.prepare(&output);
    checker.run().map_err(|errors| format!("the register allocation is wrong: {errors:?}"))
}

/// Slots are numbered by their offsets in words. Those of the constants come after the real ones.
fn allocation(slots: &Slots, storage: Storage) -> Allocation {
    match storage {
        Storage::Register(register) => Allocation::reg(register.preg()),
        Storage::Constant(value) => Allocation::stack(SpillSlot::new(slots.total_bytes as usize / 8 + value.vreg())),
        slot => Allocation::stack(SpillSlot::new(slots.offset(slot) as usize / 8)),
    }
}

/// Each operand and result of an instruction, with what it demands and what it was given.
fn operands(allocator: &Allocator, slots: &Slots, assigned: &Assigned) -> Vec<(Operand, Allocation)> {
    let Assigned { inst, registers } = assigned;
    let roles: Vec<Role> = Role::ALL.into_iter().filter(|&role| inst.has(role)).collect();
    let tied_index = roles.iter().position(|&role| Some(role) == inst.tied(allocator.has_avx));
    let mut operands = Vec::new();
    for role in roles {
        let constraint = match (role, tied_index) {
            (Role::Dst, Some(index)) => OperandConstraint::Reuse(index),
            (Role::B, _) if inst.foldable_bytes(allocator.has_avx).is_some() => OperandConstraint::Any,
            _ => OperandConstraint::Reg,
        };
        // Usually operands are read early and results are written late, so the two can share registers.
        let (kind, time) = match (inst.writes(role), inst.writes_early()) {
            (false, false) => (OperandKind::Use, OperandPos::Early),
            (true, false) => (OperandKind::Def, OperandPos::Late),
            (false, true) => (OperandKind::Use, OperandPos::Late),
            (true, true) => (OperandKind::Def, OperandPos::Early),
        };
        let storage = registers[role as usize].map_or(allocator.home(inst[role]), Storage::Register);
        operands.push((Operand::new(inst[role], constraint, kind, time), allocation(slots, storage)));
    }
    for &operand in allocator.body.fixed_regs(inst).iter().flat_map(|fixed| &fixed.operands) {
        if let OperandConstraint::FixedReg(reg) = operand.constraint() {
            operands.push((operand, Allocation::reg(reg)));
        }
    }
    if inst.opcode == Opcode::Entry {
        for (number, info) in allocator.body.regs.iter().enumerate() {
            if info.constant.is_some() {
                let value = Reg::new(number, info.class);
                operands.push((Operand::any_def(value), allocation(slots, Storage::Constant(value))));
            }
        }
    }
    operands
}

impl View<'_> {
    fn opcode(&self, inst: Inst) -> Opcode {
        self.allocator.assigned[inst.index()].inst.opcode
    }
}

impl Function for View<'_> {
    fn num_insts(&self) -> usize {
        self.operands.len()
    }

    fn num_blocks(&self) -> usize {
        self.successors.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        let positions = self.allocator.flow.positions(block.index());
        InstRange::new(Inst::new(positions.start as usize), Inst::new(positions.end as usize))
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.successors[block.index()]
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.predecessors[block.index()]
    }

    fn block_params(&self, block: Block) -> &[Reg] {
        &self.allocator.body.blocks[block.index()].params
    }

    fn is_ret(&self, inst: Inst) -> bool {
        matches!(self.opcode(inst), Opcode::Return | Opcode::Ud2)
    }

    fn is_branch(&self, inst: Inst) -> bool {
        matches!(self.opcode(inst), Opcode::Jump | Opcode::Branch | Opcode::JumpIndirect)
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[Reg] {
        &self.allocator.body.blocks[block.index()].args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[inst.index()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let fixed = self.allocator.body.fixed_regs(&self.allocator.assigned[inst.index()].inst);
        fixed.map_or(PRegSet::empty(), |fixed| fixed.clobbers)
    }

    fn num_vregs(&self) -> usize {
        self.allocator.body.regs.len()
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
