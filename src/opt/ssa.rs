//! Turns variables that are read and written by instructions into values and block parameters.
//!
//! This is the construction of Cytron and others. A variable gets a parameter in each block where two of its values
//! can meet. A walk down the dominator tree then knows each variable's current value, and undoes a block's writes
//! when it leaves that block's subtree.

use crate::ir::{Block, Cfg, Func, Inst, Op, Type, Value};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// What an instruction does to a variable, which is an index into the list of types.
#[derive(Clone, Copy)]
pub(super) struct Touch {
    pub(super) variable: usize,
    /// Whether what it does depends on the variable's value.
    pub(super) reads: bool,
    pub(super) writes: bool,
}

/// The value of each variable, where the walk is.
pub(super) struct Current {
    pub(super) values: Vec<Value>,
    /// Whether the walk is at the first instruction of a block.
    pub(super) is_at_block_start: bool,
    block: Block,
    /// For a variable that several blocks write and that has no parameters, the block that wrote it last. Its value is
    /// known only there.
    only_in: Vec<Option<Block>>,
}

impl Current {
    /// A variable's value, for someone who looks where no instruction reads it.
    pub(super) fn known_value(&self, variable: usize) -> Option<Value> {
        self.only_in[variable].is_none_or(|block| block == self.block).then(|| self.values[variable])
    }
}

/// Calls `rewrite` on each touching instruction with its variable's value there. That replaces the
/// instruction, and gives the variable's value after it. Variables start undefined.
pub(super) fn promote(
    func: &mut Func,
    cfg: &Cfg,
    types: &[Type],
    touches: &SecondaryMap<Inst, Option<Touch>>,
    rewrite: impl FnMut(&mut Func, Inst, Value) -> Value,
) {
    promote_observed(func, cfg, types, touches, rewrite, |_, _, _| {});
}

/// [`promote`], which shows `observe` each instruction of a function with debug information before it is rewritten.
pub(super) fn promote_observed(
    func: &mut Func,
    cfg: &Cfg,
    types: &[Type],
    touches: &SecondaryMap<Inst, Option<Touch>>,
    mut rewrite: impl FnMut(&mut Func, Inst, Value) -> Value,
    mut observe: impl FnMut(&mut Func, Inst, &Current),
) {
    let (joins, only_in) = find_joins(func, cfg, types.len(), touches);
    let values = types.iter().map(|&ty| func.intern(Op::Undef, ty)).collect();
    let mut current = Current { values, is_at_block_start: true, block: func.entry(), only_in };
    // The blocks that dominate the current one, each with the length of `undo` on entering it.
    let mut path: Vec<(Block, usize)> = Vec::new();
    let mut undo: Vec<(usize, Value)> = Vec::new();
    for block in cfg.dominator_order() {
        while let Some((_, length)) = path.pop_if(|(above, _)| !cfg.dominates(*above, block)) {
            undo.drain(length..).rev().for_each(|(variable, value)| current.values[variable] = value);
        }
        path.push((block, undo.len()));
        for &variable in &joins[block] {
            let param = func.add_param(block, types[variable]);
            undo.push((variable, std::mem::replace(&mut current.values[variable], param)));
        }
        (current.block, current.is_at_block_start) = (block, true);
        let mut next = func.insts(block).next();
        while let Some(inst) = next {
            next = func.next_inst(inst);
            if func.has_points() {
                observe(func, inst, &current);
                current.is_at_block_start = false;
            }
            if let Some(Touch { variable, writes, .. }) = touches[inst] {
                let after = rewrite(func, inst, current.values[variable]);
                if writes {
                    undo.push((variable, std::mem::replace(&mut current.values[variable], after)));
                    current.only_in[variable] = current.only_in[variable].and(Some(block));
                }
            }
        }
        for edge in func.edges(block) {
            let target = func.target(edge);
            if !joins[target].is_empty() {
                let mut args = func.edge_args(edge);
                args.extend(joins[target].iter().map(|&variable| current.values[variable]));
                func.set_edge(edge, target, &args);
            }
        }
    }
}

/// The variables that need a parameter in each block: the iterated dominance frontier of their writes. Also gives
/// the first [`Current::only_in`].
fn find_joins(
    func: &Func,
    cfg: &Cfg,
    count: usize,
    touches: &SecondaryMap<Inst, Option<Touch>>,
) -> (SecondaryMap<Block, Vec<usize>>, Vec<Option<Block>>) {
    let mut frontiers: SecondaryMap<Block, SmallVec<[Block; 2]>> = SecondaryMap::new();
    let mut writers: Vec<SmallVec<[Block; 2]>> = vec![SmallVec::new(); count];
    let mut crosses_blocks = vec![false; count];
    for &block in cfg.order() {
        for &edge in cfg.preds(block) {
            let mut above = func.source(edge);
            while above != cfg.dominator(block) && frontiers[above].last() != Some(&block) {
                frontiers[above].push(block);
                above = cfg.dominator(above);
            }
        }
        for Touch { variable, reads, writes } in func.insts(block).filter_map(|inst| touches[inst]) {
            let is_set_here = writers[variable].last() == Some(&block);
            crosses_blocks[variable] |= reads && !is_set_here;
            if writes && !is_set_here {
                writers[variable].push(block);
            }
        }
    }
    let is_local = |variable: usize| !crosses_blocks[variable] && writers[variable].len() > 1;
    let only_in = (0..count).map(|variable| is_local(variable).then(|| func.entry())).collect();
    let mut joins: SecondaryMap<Block, Vec<usize>> = SecondaryMap::new();
    for (variable, mut pending) in writers.into_iter().enumerate().filter(|&(variable, _)| crosses_blocks[variable]) {
        while let Some(block) = pending.pop() {
            for &join in &frontiers[block] {
                if joins[join].last() != Some(&variable) {
                    joins[join].push(variable);
                    pending.push(join);
                }
            }
        }
    }
    (joins, only_in)
}
