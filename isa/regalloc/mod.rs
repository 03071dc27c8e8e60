//! Register allocation with `regalloc2`.

use super::abi::{RBP, RBX, RSP, general};
use super::encode::Opcode;
use super::features::Features;
use super::inst::{Address, Anchor, Body, Constant, GENERAL, Inst, MASK, NONE, Reg, Role, VECTOR};
use super::select::{load, store};
use regalloc2 as ra;
use regalloc2::{Allocation, Operand, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, RegClass};

struct View<'b> {
    body: &'b Body,
    insts: Vec<&'b Inst>,
    starts: Vec<usize>,
    operands: Vec<Operand>,
    operand_starts: Vec<usize>,
    successors: Vec<Vec<ra::Block>>,
    predecessors: Vec<Vec<ra::Block>>,
    vector_bytes: u8,
}

fn foldable(inst: &Inst, avx: bool) -> bool {
    inst.foldable_bytes(avx).is_some()
}

impl<'b> View<'b> {
    fn new(body: &'b Body, avx: bool) -> Self {
        let vector_bytes = body.regs.iter().map(|info| info.bytes).max().unwrap_or(0).max(16);
        let mut view = View {
            body,
            insts: vec![],
            starts: vec![0],
            operands: vec![],
            operand_starts: vec![0],
            successors: vec![],
            predecessors: vec![vec![]; body.blocks.len()],
            vector_bytes,
        };
        for (number, block) in body.blocks.iter().enumerate() {
            view.successors.push(block.successors.iter().map(|&next| ra::Block::new(next)).collect());
            block.successors.iter().for_each(|&next| view.predecessors[next].push(ra::Block::new(number)));
            for inst in &block.insts {
                let roles = || Role::ALL.into_iter().filter(|&role| inst.has(role));
                let tied = inst.tied(avx).and_then(|tied| roles().position(|role| role == tied));
                let early = inst.writes_early();
                for role in roles() {
                    let constraint = match role {
                        Role::Dst if let Some(tied) = tied => OperandConstraint::Reuse(tied),
                        Role::B if foldable(inst, avx) => OperandConstraint::Any,
                        Role::C if !avx => OperandConstraint::FixedReg(PReg::new(0, VECTOR)),
                        _ => OperandConstraint::Reg,
                    };
                    let kind = if inst.writes(role) { OperandKind::Def } else { OperandKind::Use };
                    let position = if inst.writes(role) == early { OperandPos::Early } else { OperandPos::Late };
                    view.operands.push(Operand::new(inst[role], constraint, kind, position));
                }
                view.operands.extend_from_slice(body.pinned_operands(inst));
                view.operand_starts.push(view.operands.len());
                view.insts.push(inst);
            }
            view.starts.push(view.insts.len());
        }
        view
    }
}

impl ra::Function for View<'_> {
    fn num_insts(&self) -> usize {
        self.insts.len()
    }
    fn num_blocks(&self) -> usize {
        self.body.blocks.len()
    }
    fn entry_block(&self) -> ra::Block {
        ra::Block::new(0)
    }
    fn block_insns(&self, block: ra::Block) -> ra::InstRange {
        ra::InstRange::new(ra::Inst::new(self.starts[block.index()]), ra::Inst::new(self.starts[block.index() + 1]))
    }
    fn block_succs(&self, block: ra::Block) -> &[ra::Block] {
        &self.successors[block.index()]
    }
    fn block_preds(&self, block: ra::Block) -> &[ra::Block] {
        &self.predecessors[block.index()]
    }
    fn block_params(&self, block: ra::Block) -> &[Reg] {
        &self.body.blocks[block.index()].params
    }
    fn is_ret(&self, inst: ra::Inst) -> bool {
        matches!(self.insts[inst.index()].opcode, Opcode::Return | Opcode::Ud2)
    }
    fn is_branch(&self, inst: ra::Inst) -> bool {
        matches!(self.insts[inst.index()].opcode, Opcode::Jump | Opcode::Branch)
    }
    fn branch_blockparams(&self, block: ra::Block, _: ra::Inst, _: usize) -> &[Reg] {
        &self.body.blocks[block.index()].args
    }
    fn inst_operands(&self, inst: ra::Inst) -> &[Operand] {
        &self.operands[self.operand_starts[inst.index()]..self.operand_starts[inst.index() + 1]]
    }
    fn inst_clobbers(&self, inst: ra::Inst) -> PRegSet {
        self.insts[inst.index()].pinned.map_or(PRegSet::empty(), |index| self.body.pinned[index as usize].clobbers)
    }
    fn num_vregs(&self) -> usize {
        self.body.regs.len()
    }
    fn spillslot_size(&self, class: RegClass) -> usize {
        if class == VECTOR { usize::from(self.vector_bytes) / 8 } else { 1 }
    }
    fn is_block_cold(&self, block: ra::Block) -> bool {
        self.body.blocks[block.index()].cold
    }
}

/// Folds each use of a constant into its instruction, or makes the constant just before.
fn place_constants(body: &mut Body, avx: bool) {
    for number in 0..body.blocks.len() {
        let mut insts = Vec::new();
        for mut inst in std::mem::take(&mut body.blocks[number].insts) {
            let opcode =
                if inst.opcode.row().reads_flags { Opcode::Materialize_keeping_flags } else { Opcode::Materialize };
            let mut fresh = |body: &mut Body, reg: Reg| match *body.info(reg) {
                info if info.constant.is_some() => {
                    let copy = body.new_reg(info.class, info.bytes, None);
                    insts.push(Inst::new(opcode, info.bytes).dst(copy).imm(reg.vreg() as i32));
                    copy
                }
                _ => reg,
            };
            if let Some(bytes) = inst.foldable_bytes(avx)
                && let Some(Constant::Bytes(entry)) = body.info(inst[Role::B]).constant
                && body.pool[entry as usize].len() >= bytes.into()
            {
                inst = inst.at(Address::at(Anchor::Pool(entry), 0));
            }
            for role in Role::ALL {
                if inst.has(role) {
                    inst[role] = fresh(body, inst[role]);
                }
            }
            if let Some(index) = inst.pinned {
                for at in 0..body.pinned[index as usize].operands.len() {
                    let old = body.pinned[index as usize].operands[at];
                    body.pinned[index as usize].operands[at] =
                        Operand::new(fresh(body, old.vreg()), old.constraint(), old.kind(), old.pos());
                }
            }
            if inst.opcode == Opcode::Jump {
                for at in 0..body.blocks[number].args.len() {
                    let arg = body.blocks[number].args[at];
                    body.blocks[number].args[at] = fresh(body, arg);
                }
            }
            insts.push(inst);
        }
        body.blocks[number].insts = insts;
    }
}

pub(super) fn run(body: &mut Body, features: Features, check: bool) -> Result<(), String> {
    let avx = features.has(Features::AVX);
    place_constants(body, avx);
    let allocas = body.blocks.iter().flat_map(|block| &block.insts).any(|inst| inst.opcode == Opcode::Alloca);
    let vectors = if features.has(Features::AVX512) { 32 } else { 16 };
    let env = ra::MachineEnv {
        preferred_regs_by_class: [
            [0, 1, 2, 6, 7, 8, 9, 10, 11].into_iter().map(general).collect(),
            (0..vectors).map(|number| PReg::new(number, VECTOR)).collect(),
            (1..8).map(|number| PReg::new(number, MASK)).collect(),
        ],
        non_preferred_regs_by_class: [
            [3, 12, 13, 14, 15].into_iter().map(general).filter(|&reg| !allocas || reg != RBX).collect(),
            PRegSet::empty(),
            PRegSet::empty(),
        ],
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    };
    let view = View::new(body, avx);
    let options = ra::RegallocOptions { validate_ssa: check, ..Default::default() };
    let output = ra::run(&view, &env, &options).map_err(|error| error.to_string())?;
    if check {
        let mut checker = ra::checker::Checker::new(&view, &env);
        checker.prepare(&output);
        checker.run().map_err(|errors| format!("{errors:?}"))?;
    }
    let physical = |reg: PReg| Reg::new(reg.hw_enc(), reg.class());
    let slot = |place: Allocation| Address::at(Anchor::Spills, place.index() as i32 * 8);
    let bytes = |reg: PReg| if reg.class() == VECTOR { view.vector_bytes } else { 8 };
    let rewrite = |item| match item {
        ra::InstOrEdit::Edit(&ra::Edit::Move { from, to }) => match (from.as_reg(), to.as_reg()) {
            (Some(from), Some(to)) => copy(physical(to), physical(from), bytes(to)),
            (Some(from), None) => store(physical(from), bytes(from)).at(slot(to)),
            (None, to) => load(to.unwrap().class(), bytes(to.unwrap())).dst(physical(to.unwrap())).at(slot(from)),
        },
        ra::InstOrEdit::Inst(index) => {
            let old = *view.insts[index.index()];
            let mut inst = old;
            for (role, &place) in Role::ALL.into_iter().filter(|&role| old.has(role)).zip(output.inst_allocs(index)) {
                match place.as_reg() {
                    Some(reg) => inst[role] = physical(reg),
                    None => inst = inst.at(slot(place)),
                }
            }
            inst
        }
    };
    let blocks: Vec<Vec<Inst>> = (0..body.blocks.len())
        .map(|block| output.block_insts_and_edits(&view, ra::Block::new(block)).map(rewrite).collect())
        .collect();
    body.spill_bytes = output.num_spillslots as u32 * 8;
    body.blocks.iter_mut().zip(blocks).for_each(|(block, insts)| block.insts = insts);
    Ok(())
}

/// The instruction that copies one register to another of its class.
pub(super) fn copy(to: Reg, from: Reg, bytes: u8) -> Inst {
    match to.class() {
        GENERAL => Inst::new(Opcode::Mov, 8),
        VECTOR => Inst::new(Opcode::Movaps, bytes),
        MASK => Inst::new(Opcode::Kmovq, 16),
    }
    .dst(to)
    .b(from)
}
