//! Shows an allocation to `regalloc2`'s checker, which proves that every operand reads the right value.
//!
//! The checker has no notion of a constant, so each is given an imaginary slot that the entry fills.

use super::spills::Slots;
use super::{Allocator, Place, Unit};
use crate::isa::x86::encode::Opcode;
use crate::isa::x86::inst::{Reg, Role};
use regalloc2::checker::Checker;
use regalloc2::{
    Allocation, Block, Edit, Function, Inst, InstRange, MachineEnv, Operand, OperandConstraint, OperandKind,
    OperandPos, Output, PReg, PRegSet, ProgPoint, RegClass, SpillSlot,
};

struct View<'a> {
    allocator: &'a Allocator<'a>,
    operands: Vec<Vec<Operand>>,
    successors: Vec<Vec<Block>>,
    predecessors: Vec<Vec<Block>>,
}

pub(super) fn run(allocator: &Allocator, slots: &Slots) -> Result<(), String> {
    let body = allocator.body;
    let physical = |unit: Unit| PReg::new(unit.reg().vreg(), unit.reg().class());
    let allocation = |place| match place {
        Place::Unit(unit) => Allocation::reg(physical(unit)),
        Place::Constant(value) => Allocation::stack(SpillSlot::new(slots.bytes as usize / 8 + value.vreg())),
        _ => Allocation::stack(SpillSlot::new(slots.offset(place) as usize / 8)),
    };
    let blocks = |numbers: &[usize]| numbers.iter().map(|&number| Block::new(number)).collect();
    let mut view = View {
        allocator,
        operands: Vec::new(),
        successors: body.blocks.iter().map(|block| blocks(&block.successors)).collect(),
        predecessors: allocator.live.blocks.iter().map(|block| blocks(&block.predecessors)).collect(),
    };
    let mut output = Output::default();
    for (inst, units) in &allocator.insts {
        output.inst_alloc_offsets.push(output.allocs.len() as u32);
        let mut operands = Vec::new();
        let roles = || Role::ALL.into_iter().filter(|&role| inst.has(role));
        let tied = inst.tied(allocator.avx).and_then(|tied| roles().position(|role| role == tied));
        for role in roles() {
            let constraint = match role {
                Role::Dst if let Some(tied) = tied => OperandConstraint::Reuse(tied),
                Role::B if inst.foldable_bytes(allocator.avx).is_some() => OperandConstraint::Any,
                _ => OperandConstraint::Reg,
            };
            let kind = if inst.writes(role) { OperandKind::Def } else { OperandKind::Use };
            let position = if inst.writes(role) == inst.writes_early() { OperandPos::Early } else { OperandPos::Late };
            operands.push(Operand::new(inst[role], constraint, kind, position));
            output.allocs.push(allocation(units[role as usize].map_or(allocator.home(inst[role]), Place::Unit)));
        }
        for &operand in body.pinned_operands(inst) {
            if let OperandConstraint::FixedReg(reg) = operand.constraint() {
                operands.push(operand);
                output.allocs.push(Allocation::reg(reg));
            }
        }
        if inst.opcode == Opcode::Entry {
            let regs = body.regs.iter().enumerate().filter(|(_, info)| info.constant.is_some());
            for value in regs.map(|(number, info)| Reg::new(number, info.class)) {
                operands.push(Operand::any_def(value));
                output.allocs.push(allocation(Place::Constant(value)));
            }
        }
        view.operands.push(operands);
    }
    for &(position, step) in &allocator.moves {
        let edit = Edit::Move { from: allocation(step.from), to: allocation(step.to) };
        output.edits.push((ProgPoint::before(Inst::new(position as usize)), edit));
    }
    let env = MachineEnv {
        preferred_regs_by_class: allocator.allowed.map(|units| super::each(units).map(physical).collect()),
        non_preferred_regs_by_class: [PRegSet::empty(); 3],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let mut checker = Checker::new(&view, &env);
    checker.prepare(&output);
    checker.run().map_err(|errors| format!("the register allocation is wrong: {errors:?}"))
}

impl View<'_> {
    fn opcode(&self, inst: Inst) -> Opcode {
        self.allocator.insts[inst.index()].0.opcode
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
        let [start, end] =
            [0, 1].map(|step| Inst::new(self.allocator.live.block_starts[block.index() + step] as usize));
        InstRange::new(start, end)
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
        matches!(self.opcode(inst), Opcode::Jump | Opcode::Branch)
    }

    fn branch_blockparams(&self, block: Block, _: Inst, _: usize) -> &[Reg] {
        &self.allocator.body.blocks[block.index()].args
    }

    fn inst_operands(&self, inst: Inst) -> &[Operand] {
        &self.operands[inst.index()]
    }

    fn inst_clobbers(&self, inst: Inst) -> PRegSet {
        let pinned = self.allocator.insts[inst.index()].0.pinned;
        pinned.map_or(PRegSet::empty(), |index| self.allocator.body.pinned[index as usize].clobbers)
    }

    fn num_vregs(&self) -> usize {
        self.allocator.body.regs.len()
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
