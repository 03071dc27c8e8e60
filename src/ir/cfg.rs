//! The shape of a function's control flow: order, predecessors, dominators and loops.

use super::{Block, Edge, Func, Link, Value};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use std::ops::Range;

const UNREACHED: u32 = u32::MAX;

#[derive(Clone, Copy, Default)]
struct Node {
    /// Its predecessors are this run of `Cfg::preds`.
    first_pred: u32,
    pred_count: u32,
    /// The position of the immediate dominator. The entry's is its own.
    dominator: u32,
    /// The blocks that this one dominates are numbered `first..first + dominated`.
    first: u32,
    dominated: u32,
}

impl Node {
    #[inline]
    fn preds(&self) -> Range<usize> {
        self.first_pred as usize..(self.first_pred + self.pred_count) as usize
    }
}

/// The blocks that the entry reaches. Editing edges leaves it stale.
pub(crate) struct Cfg {
    order: Vec<Block>,
    positions: SecondaryMap<Block, u32>,
    nodes: Vec<Node>,
    preds: Vec<Edge>,
    /// The position of the block that each of those leaves.
    sources: Vec<u32>,
    is_reducible: bool,
}

impl Cfg {
    pub(crate) fn new(func: &Func) -> Self {
        let mut positions = SecondaryMap::with_default(UNREACHED);
        positions.resize(func.block_limit());
        let mut order = Vec::with_capacity(func.block_limit());
        let mut stack = Vec::with_capacity(func.block_limit());
        stack.push((func.entry(), false));
        while let Some((block, finished)) = stack.pop() {
            if finished {
                order.push(block);
            } else if positions[block] == UNREACHED {
                positions[block] = 0;
                stack.push((block, true));
                for destination in func.destinations(func.terminator(block)) {
                    stack.push((destination.target, false));
                }
            }
        }
        order.reverse();
        for (position, &block) in order.iter().enumerate() {
            positions[block] = position as u32;
        }
        let nodes = vec![Node { dominator: UNREACHED, ..Node::default() }; order.len()];
        let mut cfg = Self { order, positions, nodes, preds: Vec::new(), sources: Vec::new(), is_reducible: true };
        let back_edges = cfg.list_preds(func);
        cfg.nodes[0].dominator = 0;
        cfg.improve_dominators();
        cfg.number_dominator_tree();
        cfg.is_reducible = back_edges.iter().all(|&edge| cfg.dominates(func.target(edge), func.source(edge)));
        if !cfg.is_reducible {
            while cfg.improve_dominators() {}
            cfg.number_dominator_tree();
        }
        cfg
    }

    /// Sorts the edges by their targets, and gives those that go back.
    fn list_preds(&mut self, func: &Func) -> Vec<Edge> {
        let mut edges = Vec::with_capacity(2 * self.order.len());
        for (source, &block) in self.order.iter().enumerate() {
            let branch = func.terminator(block);
            for (index, destination) in func.destinations(branch).iter().enumerate() {
                let target = self.positions[destination.target];
                self.nodes[target as usize].pred_count += 1;
                edges.push((Edge { branch, index }, source as u32, target));
            }
        }
        let mut total = 0;
        for node in &mut self.nodes {
            node.first_pred = total;
            total += std::mem::take(&mut node.pred_count);
        }
        self.preds = vec![Edge::of_jump(func.terminator(func.entry())); edges.len()];
        self.sources = vec![0; edges.len()];
        let mut back_edges = Vec::new();
        for (edge, source, target) in edges {
            let node = &mut self.nodes[target as usize];
            (self.preds[node.preds().end], self.sources[node.preds().end]) = (edge, source);
            node.pred_count += 1;
            if target <= source {
                back_edges.push(edge);
            }
        }
        back_edges
    }

    /// A round of Cooper, Harvey and Kennedy's iteration, which says whether it changed anything.
    /// One is enough unless a loop has two entries.
    fn improve_dominators(&mut self) -> bool {
        let mut changed = false;
        for position in 1..self.nodes.len() {
            let mut common = None;
            for &source in self.sources[self.nodes[position].preds()].iter().rev() {
                if self.nodes[source as usize].dominator != UNREACHED {
                    common = Some(common.map_or(source, |other| self.common_dominator(other, source)));
                }
            }
            let common = common.unwrap_or(0);
            changed |= std::mem::replace(&mut self.nodes[position].dominator, common) != common;
        }
        changed
    }

    fn common_dominator(&self, mut a: u32, mut b: u32) -> u32 {
        while a != b {
            let later = if a > b { &mut a } else { &mut b };
            *later = self.nodes[*later as usize].dominator;
        }
        a
    }

    fn number_dominator_tree(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.dominated = 1);
        for position in (1..self.nodes.len()).rev() {
            let Node { dominator, dominated, .. } = self.nodes[position];
            self.nodes[dominator as usize].dominated += dominated;
        }
        let mut next = vec![1; self.nodes.len()];
        for position in 1..self.nodes.len() {
            let node = &mut self.nodes[position];
            node.first = next[node.dominator as usize];
            next[node.dominator as usize] += node.dominated;
            next[position] = node.first + 1;
        }
    }

    /// Reverse postorder: a block comes after its dominators, and a branch's first edge before its second.
    pub(crate) fn order(&self) -> &[Block] {
        &self.order
    }

    /// The blocks in an order in which those that a block dominates follow it directly.
    pub(crate) fn dominator_order(&self) -> Vec<Block> {
        let mut blocks = self.order.clone();
        for (node, &block) in self.nodes.iter().zip(&self.order) {
            blocks[node.first as usize] = block;
        }
        blocks
    }

    /// Whether every cycle is a natural loop. A `goto` into a loop makes one that is not.
    pub(crate) fn is_reducible(&self) -> bool {
        self.is_reducible
    }

    #[inline]
    pub(crate) fn reaches(&self, block: Block) -> bool {
        self.positions[block] != UNREACHED
    }

    /// Where a block stands in [`Self::order`].
    #[inline]
    pub(crate) fn position(&self, block: Block) -> usize {
        self.positions[block] as usize
    }

    /// Whether an edge leads to a block that is no later in [`Self::order`]. Every cycle has one.
    #[inline]
    pub(crate) fn goes_back(&self, func: &Func, edge: Edge) -> bool {
        self.position(func.target(edge)) <= self.position(func.source(edge))
    }

    #[inline]
    pub(crate) fn preds(&self, block: Block) -> &[Edge] {
        &self.preds[self.nodes[self.position(block)].preds()]
    }

    /// Whether a block has edges into it, and all of them come from earlier blocks, so that it heads no loop.
    pub(crate) fn is_plain_join(&self, func: &Func, block: Block) -> bool {
        let goes_forward = |&edge: &Edge| self.position(func.source(edge)) < self.position(block);
        !self.preds(block).is_empty() && self.preds(block).iter().all(goes_forward)
    }

    /// Whether this is what [`Self::new`] would give for a function now.
    pub(crate) fn describes(&self, func: &Func) -> bool {
        let fresh = Self::new(func);
        self.order == fresh.order && self.order.iter().all(|&block| self.preds(block) == fresh.preds(block))
    }

    /// The immediate dominator. The entry is its own.
    pub(crate) fn dominator(&self, block: Block) -> Block {
        self.order[self.nodes[self.position(block)].dominator as usize]
    }

    /// Whether every path to `b` passes `a`. A block dominates itself.
    #[inline]
    pub(crate) fn dominates(&self, a: Block, b: Block) -> bool {
        let (a, b) = (&self.nodes[self.position(a)], &self.nodes[self.position(b)]);
        b.first.wrapping_sub(a.first) < a.dominated
    }
}

/// A natural loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Loop(u32);
entity_impl!(Loop, "loop");

pub(crate) struct LoopData {
    pub(crate) header: Block,
    pub(crate) parent: Option<Loop>,
    /// 1 for an outermost loop.
    pub(crate) depth: u32,
    /// In reverse postorder, with those of inner loops.
    pub(crate) blocks: Vec<Block>,
}

/// The natural loops of a function, each inner loop before the one around it.
pub(crate) struct Loops {
    pub(crate) all: PrimaryMap<Loop, LoopData>,
    innermost: SecondaryMap<Block, Link<Loop>>,
}

impl Loops {
    pub(crate) fn new(func: &Func, cfg: &Cfg) -> Self {
        let mut loops = Self { all: PrimaryMap::new(), innermost: SecondaryMap::new() };
        let sources = |block: Block| cfg.preds(block).iter().map(|&edge| func.source(edge));
        let mut stack = Vec::new();
        loops.innermost.resize(func.block_limit());
        for &header in cfg.order().iter().rev() {
            for latch in sources(header) {
                if cfg.dominates(header, latch) {
                    stack.push(latch);
                }
            }
            if stack.is_empty() {
                continue;
            }
            let this = loops.all.push(LoopData { header, parent: None, depth: 1, blocks: Vec::new() });
            loops.innermost[header] = this.into();
            while let Some(block) = stack.pop() {
                match loops.around(block).last() {
                    None => {
                        loops.innermost[block] = this.into();
                        stack.extend(sources(block));
                    }
                    Some(inner) if inner != this => {
                        loops.all[inner].parent = Some(this);
                        stack.extend(sources(loops.all[inner].header));
                    }
                    Some(_) => {}
                }
            }
        }
        for this in loops.all.keys().rev() {
            loops.all[this].depth += loops.all[this].parent.map_or(0, |parent| loops.all[parent].depth);
        }
        for &block in cfg.order() {
            let mut next = loops.innermost(block);
            while let Some(this) = next {
                loops.all[this].blocks.push(block);
                next = loops.all[this].parent;
            }
        }
        loops
    }

    #[inline]
    pub(crate) fn innermost(&self, block: Block) -> Option<Loop> {
        self.innermost[block].get()
    }

    /// The loops that hold a block, from the inside out.
    pub(crate) fn around(&self, block: Block) -> impl Iterator<Item = Loop> + '_ {
        std::iter::successors(self.innermost(block), |&this| self.all[this].parent)
    }

    pub(crate) fn depth(&self, block: Block) -> u32 {
        self.innermost(block).map_or(0, |this| self.all[this].depth)
    }

    #[inline]
    pub(crate) fn contains(&self, this: Loop, block: Block) -> bool {
        // A loop comes before those around it.
        let mut next = self.innermost(block);
        while let Some(inner) = next.filter(|inner| inner.0 < this.0) {
            next = self.all[inner].parent;
        }
        next == Some(this)
    }

    /// Whether a value is defined inside a loop.
    #[inline]
    pub(crate) fn defines(&self, func: &Func, this: Loop, value: Value) -> bool {
        self.contains(this, func.def_block(value))
    }

    /// The blocks of a loop that are in no loop inside it.
    pub(crate) fn own_blocks(&self, this: Loop) -> impl Iterator<Item = Block> + '_ {
        self.all[this].blocks.iter().copied().filter(move |&block| self.innermost(block) == Some(this))
    }

    pub(crate) fn is_innermost(&self, this: Loop) -> bool {
        self.own_blocks(this).count() == self.all[this].blocks.len()
    }

    /// Whether a block has an edge out of a loop.
    pub(crate) fn is_left_from(&self, func: &Func, this: Loop, block: Block) -> bool {
        func.edges(block).any(|edge| !self.contains(this, func.target(edge)))
    }

    /// How many instructions a loop has, with those of the loops inside it.
    pub(crate) fn size(&self, func: &Func, this: Loop) -> usize {
        self.all[this].blocks.iter().map(|&block| func.insts(block).count()).sum()
    }

    /// The edges into a loop's header: those from outside the loop, and those from inside.
    pub(crate) fn entries_and_latches(&self, func: &Func, cfg: &Cfg, this: Loop) -> (Vec<Edge>, Vec<Edge>) {
        cfg.preds(self.all[this].header).iter().partition(|&&edge| !self.contains(this, func.source(edge)))
    }
}
