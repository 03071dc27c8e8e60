//! Orders the blocks, selects their terminators, and splits edges.
//!
//! The allocator puts moves only before a jump. So an edge of a branch gets a block of its own, with just a jump in it,
//! if its target has parameters or other predecessors. An edge block that ends up with no moves costs nothing, as the
//! assembler leaves it out.

use super::{Selector, class_of, operation_size};
use crate::ir::{self, Cfg, Edge, Fault, Func, Loops, Node, Op, Value};
use crate::isa::x86::body::Block;
use crate::isa::x86::inst::{Address, Anchor, Inst};
use crate::isa::x86::opcodes::Opcode;
use crate::isa::x86::registers::{NONE, Reg};
use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The machine blocks that a function will have.
struct BlockPlan<'f> {
    func: &'f Func,
    cfg: Cfg,
    loops: Loops,
    order: Vec<ir::Block>,
    /// See [`loop_exit_params`].
    extra_params: SecondaryMap<ir::Block, &'f [Value]>,
    /// Each block's number in the result. Its edge blocks have the next numbers.
    numbers: SecondaryMap<ir::Block, usize>,
}

impl<'f> BlockPlan<'f> {
    fn new(func: &'f Func) -> Self {
        let cfg = Cfg::new(func);
        let loops = Loops::new(func, &cfg);
        let order = order_blocks(func, &cfg, &loops);
        let extra_params = loop_exit_params(func, &cfg, &loops, &order);
        let mut plan = Self { func, cfg, loops, order, extra_params, numbers: SecondaryMap::new() };
        let mut next_number = 0;
        for &block in &plan.order {
            plan.numbers[block] = next_number;
            next_number += 1 + func.edges(block).filter(|&edge| plan.needs_own_block(edge)).count();
        }
        plan
    }

    fn params(&self, block: ir::Block) -> impl Iterator<Item = Value> {
        self.func.params(block).iter().chain(self.extra_params[block]).copied()
    }

    fn needs_own_block(&self, edge: Edge) -> bool {
        let target = self.func.target(edge);
        let may_need_moves = self.cfg.preds(target).len() > 1 || self.params(target).next().is_some();
        self.func.op(edge.branch) != Op::Jump && may_need_moves
    }
}

/// The layout's order, changed only so that each block follows all that lead forward to it, and loops stand together.
///
/// This is a topological sort. Of the blocks that are ready, it takes one from the deepest loop that has been entered.
fn order_blocks(func: &Func, cfg: &Cfg, loops: &Loops) -> Vec<ir::Block> {
    let goes_forward = |edge: Edge| cfg.position(func.source(edge)) < cfg.position(func.target(edge));
    let mut layout_index = SecondaryMap::new();
    let mut waiting_for = SecondaryMap::new();
    for (index, block) in func.blocks().enumerate().filter(|&(_, block)| cfg.reaches(block)) {
        layout_index[block] = index;
        waiting_for[block] = cfg.preds(block).iter().filter(|&&edge| goes_forward(edge)).count();
    }
    let priority = |block| {
        // A loop has not been entered until its header has been placed.
        let is_header = loops.innermost(block).is_some_and(|inner| loops.all[inner].header == block);
        (loops.depth(block) - u32::from(is_header), Reverse(layout_index[block]), block)
    };
    let mut ready = BinaryHeap::from([priority(func.entry())]);
    let mut order = Vec::with_capacity(cfg.order().len());
    while let Some((_, _, block)) = ready.pop() {
        order.push(block);
        for target in func.edges(block).filter(|&edge| goes_forward(edge)).map(|edge| func.target(edge)) {
            waiting_for[target] -= 1;
            if waiting_for[target] == 0 {
                ready.push(priority(target));
            }
        }
    }
    order
}

/// Gives the block after a loop the header's parameters as parameters of its own, if the loop is left from its middle.
///
/// ```text
/// header(i):  branch done, body
/// body:       next = i + 1; jump header(next)
/// done:       use i                                =>     done(i'):  use i'
/// ```
///
/// A live range has no gaps. Without this, `i` would seem live all through `body`, beside the `next` that replaces it,
/// and the two could not share a register.
fn loop_exit_params<'f>(
    func: &'f Func,
    cfg: &Cfg,
    loops: &Loops,
    order: &[ir::Block],
) -> SecondaryMap<ir::Block, &'f [Value]> {
    let mut positions = SecondaryMap::new();
    for (position, &block) in order.iter().enumerate() {
        positions[block] = position;
    }
    let mut params = SecondaryMap::<_, &[Value]>::new();
    for (this, data) in &loops.all {
        let targets = data.blocks.iter().flat_map(|&block| func.edges(block)).map(|edge| func.target(edge));
        let mut exits = targets.filter(|&target| !loops.contains(this, target));
        let Some(after) = exits.next() else { continue };
        if exits.any(|other| other != after) {
            continue;
        }
        let last_position = data.blocks.iter().map(|&block| positions[block]).max().unwrap_or(0);
        let sources = || cfg.preds(after).iter().map(|&edge| func.source(edge));
        let follows_only_this_loop =
            last_position < positions[after] && sources().all(|from| loops.contains(this, from));
        let is_left_from_middle = sources().any(|from| positions[from] < last_position);
        if follows_only_this_loop && is_left_from_middle {
            params[after] = func.params(data.header);
        }
    }
    params
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self) -> Result<(), Fault> {
        let plan = BlockPlan::new(self.func);
        for (position, &block) in plan.order.iter().enumerate() {
            self.block = block;
            let mut params = self.define_params(&plan)?;
            if block == self.func.entry() {
                // The function's arguments are the results of an instruction instead.
                self.entry();
                params.clear();
            }
            let terminator = self.func.terminator(block);
            for inst in self.func.insts(block).filter(|&inst| inst != terminator) {
                self.instruction(inst)?;
            }
            self.terminator(terminator);
            // Cold blocks are moved out of line, so they do not come between two others.
            let mut later = plan.order[position + 1..].iter().copied();
            let next = later.find(|&other| self.func.is_cold(block) || !self.func.is_cold(other));
            self.finish_block_and_edges(&plan, params, next);
        }
        Ok(())
    }

    fn define_params(&mut self, plan: &BlockPlan) -> Result<Vec<Reg>, Fault> {
        let mut regs = Vec::with_capacity(self.func.params(self.block).len());
        for param in plan.params(self.block) {
            let ty = self.ty(param);
            self.check_type(ty)?;
            if self.func.has_points() && self.regs[param] != NONE {
                // It is a loop's parameter, which has another register after the loop.
                self.body.value_regs.push((param, self.regs[param]));
            }
            self.regs[param] = self.new_reg(class_of(ty), operation_size(ty));
            regs.push(self.regs[param]);
        }
        Ok(regs)
    }

    fn terminator(&mut self, inst: ir::Inst) {
        self.loc = self.func.loc(inst);
        match self.func.node(inst) {
            Node::Jump {} => self.push(Inst::new(Opcode::Jump, 0)),
            Node::Brif { condition } => {
                let condition = self.test_nonzero(condition);
                self.push(Inst::new(Opcode::Branch, 0).when(condition));
            }
            Node::JumpTable { index } => {
                let index = self.zero_extend(self.reg(index), 4);
                let table = self.make(Inst::new(Opcode::Lea, 8).at(Address::at(Anchor::JumpTable, 0)));
                let distance = self.make(Inst::new(Opcode::Movsxd, 8).at(Address::based(table, 0).indexed(index, 2)));
                let origin = self.make(Inst::new(Opcode::TableOrigin, 8));
                let target = self.binary(Opcode::Add, 8, distance, origin);
                self.push(Inst::new(Opcode::JumpIndirect, 4).b(target));
            }
            _ if self.func.op(inst) == Op::Return => self.leave(&self.func.args(inst)),
            _ => self.push(Inst::new(Opcode::Ud2, 0)),
        }
    }

    fn edge_args(&self, plan: &BlockPlan, edge: Edge) -> Vec<Reg> {
        let extra_args = plan.extra_params[self.func.target(edge)];
        self.func.edge_args(edge).iter().chain(extra_args).map(|&arg| self.reg(arg)).collect()
    }

    /// Adds the current block, and after it a block for each edge that needs one. `next` will follow those.
    fn finish_block_and_edges(&mut self, plan: &BlockPlan, params: Vec<Reg>, next: Option<ir::Block>) {
        let (func, block) = (self.func, self.block);
        let goes_back = |edge: Edge| plan.numbers[func.target(edge)] <= plan.numbers[block];
        let falls_through = |edge: Edge| next == Some(func.target(edge));
        // The block of a backward edge comes first, to keep its loop together. That of an edge to `next` comes last.
        let mut split_edges: SmallVec<[Edge; 2]> =
            func.edges(block).filter(|&edge| plan.needs_own_block(edge)).collect();
        split_edges.sort_by_key(|&edge| (!goes_back(edge), falls_through(edge)));

        let mut successors = SmallVec::new();
        let mut args = Vec::new();
        for edge in func.edges(block) {
            successors.push(match split_edges.iter().position(|&split| split == edge) {
                Some(index) => plan.numbers[block] + 1 + index,
                None => plan.numbers[func.target(edge)],
            });
            if func.op(edge.branch) == Op::Jump {
                args = self.edge_args(plan, edge);
            }
        }
        let cold = block != func.entry() && func.is_cold(block);
        let loop_depth = plan.loops.depth(block);
        self.finish_block(Block { params, successors, args, cold, out_of_line: cold, loop_depth, insts: Vec::new() });

        for edge in split_edges {
            let target = func.target(edge);
            let cold = cold || func.is_cold(target);
            self.push(Inst::new(Opcode::Jump, 0));
            self.finish_block(Block {
                successors: smallvec![plan.numbers[target]],
                args: self.edge_args(plan, edge),
                cold,
                out_of_line: cold || !(goes_back(edge) || falls_through(edge)),
                loop_depth: loop_depth.min(plan.loops.depth(target)),
                ..Block::default()
            });
        }
    }
}
