//! Orders the blocks, selects their terminators, and gives each edge that may need moves a block of its own.

use super::{Selector, class_of, size_of};
use crate::ir::{self, Cfg, Edge, Fault, Func, Loops, Op, Value};
use crate::isa::x86::encode::Opcode;
use crate::isa::x86::inst::{Block, Inst, Reg};
use cranelift_entity::SecondaryMap;
use smallvec::{SmallVec, smallvec};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// The layout's order, changed only so that each block follows all that lead forward to it, and loops are whole.
fn order(func: &Func, cfg: &Cfg, loops: &Loops) -> Vec<ir::Block> {
    let forward = |edge: Edge| cfg.position(func.source(edge)) < cfg.position(func.target(edge));
    let mut place = SecondaryMap::new();
    let mut waiting = SecondaryMap::new();
    for (index, block) in func.blocks().enumerate().filter(|&(_, block)| cfg.reaches(block)) {
        place[block] = index;
        waiting[block] = cfg.preds(block).iter().filter(|&&edge| forward(edge)).count();
    }
    let priority = |block| {
        let enters = loops.innermost(block).is_some_and(|inner| loops.all[inner].header == block);
        (loops.depth(block) - u32::from(enters), Reverse(place[block]), block)
    };
    let mut ready = BinaryHeap::from([priority(func.entry())]);
    let mut order = Vec::with_capacity(cfg.order().len());
    while let Some((_, _, block)) = ready.pop() {
        order.push(block);
        for target in func.edges(block).filter(|&edge| forward(edge)).map(|edge| func.target(edge)) {
            waiting[target] -= 1;
            if waiting[target] == 0 {
                ready.push(priority(target));
            }
        }
    }
    order
}

/// For a block that all of a loop's exits lead to, from before the loop's end: the header's parameters.
///
/// The block takes them as parameters of its own. Otherwise one that is used after the loop would seem
/// live all through it, beside the value that replaces it.
fn handed_on<'f>(
    func: &'f Func,
    cfg: &Cfg,
    loops: &Loops,
    order: &[ir::Block],
) -> SecondaryMap<ir::Block, &'f [Value]> {
    let mut positions = SecondaryMap::new();
    order.iter().enumerate().for_each(|(position, &block)| positions[block] = position);
    let mut handed_on = SecondaryMap::<_, &[Value]>::new();
    for (this, data) in &loops.all {
        let edges = data.blocks.iter().flat_map(|&block| func.edges(block));
        let mut exits = edges.map(|edge| func.target(edge)).filter(|&target| !loops.contains(this, target));
        let Some(after) = exits.next().filter(|&first| exits.all(|other| other == first)) else { continue };
        let last = data.blocks.iter().map(|&block| positions[block]).max().unwrap_or(0);
        let mut sources = cfg.preds(after).iter().map(|&edge| func.source(edge));
        if last < positions[after]
            && sources.clone().all(|source| loops.contains(this, source))
            && sources.any(|source| positions[source] < last)
        {
            handed_on[after] = func.params(data.header);
        }
    }
    handed_on
}

impl Selector<'_> {
    pub(super) fn blocks(&mut self) -> Result<(), Fault> {
        let func = self.func;
        let cfg = Cfg::new(func);
        let loops = Loops::new(func, &cfg);
        let order = order(func, &cfg, &loops);
        let handed_on = handed_on(func, &cfg, &loops, &order);
        let params_of = |block| func.params(block).iter().chain(handed_on[block]).copied();
        let edge_args = |this: &Self, edge| -> Vec<Reg> {
            func.edge_args(edge).iter().chain(handed_on[func.target(edge)]).map(|&arg| this.reg(arg)).collect()
        };
        let needs_block = |edge: Edge| {
            let target = func.target(edge);
            func.op(edge.branch) == Op::Brif && (cfg.preds(target).len() > 1 || params_of(target).next().is_some())
        };
        let mut numbers = SecondaryMap::new();
        let mut count = 0;
        for &block in &order {
            numbers[block] = count;
            count += 1 + func.edges(block).filter(|&edge| needs_block(edge)).count();
        }

        for (position, &block) in order.iter().enumerate() {
            self.block = block;
            let mut params = Vec::with_capacity(func.params(block).len());
            for param in params_of(block) {
                let ty = self.ty(param);
                self.check_type(ty)?;
                self.regs[param] = self.new_reg(class_of(ty), size_of(ty));
                params.push(self.regs[param]);
            }
            if position == 0 {
                self.entry();
                params.clear();
            }
            let terminator = func.terminator(block);
            for inst in func.insts(block).filter(|&inst| inst != terminator) {
                self.instruction(inst)?;
            }
            self.terminator(terminator);

            // A back edge's block comes first, to keep its loop whole; the edge that falls through comes last.
            let mut split: SmallVec<[Edge; 2]> = func.edges(block).filter(|&edge| needs_block(edge)).collect();
            let goes_back = |edge: Edge| numbers[func.target(edge)] <= numbers[block];
            let falls_through = |edge: Edge| order.get(position + 1) == Some(&func.target(edge));
            split.sort_by_key(|&edge| (!goes_back(edge), falls_through(edge)));
            let successor = |edge| match split.iter().position(|&other| other == edge) {
                Some(index) => numbers[block] + 1 + index,
                None => numbers[func.target(edge)],
            };
            let successors = func.edges(block).map(successor).collect();
            let jump = func.edges(block).next().filter(|_| func.op(terminator) == Op::Jump);
            let args = jump.map_or(Vec::new(), |edge| edge_args(self, edge));
            let cold = position > 0 && func.clif.layout.is_cold(block);
            let loop_depth = loops.depth(block);
            self.finish_block(Block { params, successors, args, cold, aside: cold, loop_depth, insts: Vec::new() });

            for &edge in &split {
                let target = func.target(edge);
                let cold = cold || func.clif.layout.is_cold(target);
                self.push(Inst::new(Opcode::Jump, 0));
                self.finish_block(Block {
                    successors: smallvec![numbers[target]],
                    args: edge_args(self, edge),
                    cold,
                    aside: cold || !goes_back(edge) && !falls_through(edge),
                    loop_depth: loop_depth.min(loops.depth(target)),
                    ..Block::default()
                });
            }
        }
        Ok(())
    }

    fn terminator(&mut self, inst: ir::Inst) {
        self.loc = self.func.loc(inst);
        match self.func.op(inst) {
            Op::Jump => self.push(Inst::new(Opcode::Jump, 0)),
            Op::Brif => {
                let condition = self.flags(self.func.arg(inst, 0));
                self.push(Inst::new(Opcode::Branch, 0).when(condition));
            }
            Op::Return => self.leave(&self.func.args(inst)),
            _ => self.push(Inst::new(Opcode::Ud2, 0)),
        }
    }
}
