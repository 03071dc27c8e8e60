//! The order in which a gang runs a function's blocks.
//!
//! It is a walk of the dominator tree in which each loop counts as one node. So a block is followed by all that it
//! dominates in its loop, a loop by all that only it leads to, and every edge leads forwards. Two kinds of *step* are
//! added to the blocks: each loop ends in a latch, which its back edges lead to, and the function ends in an exit,
//! which its returns lead to.
//!
//! A block that only fails is left out. The branch that leads to it makes the test itself, and no lane ever waits there.

use crate::ir::{Block, Cfg, Edge, Func, Loop, Loops, Op, Value, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy)]
pub(super) enum Step {
    Block(Block),
    Latch(Loop),
    Exit,
}

/// The nearest place that all lanes have passed on their way to a step, and that is in the same loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Parent {
    Block(Block),
    /// The entry of the loop that this block heads.
    LoopAt(Block),
}

impl Parent {
    pub(super) fn block(self) -> Block {
        let (Self::Block(block) | Self::LoopAt(block)) = self;
        block
    }
}

/// A way on from a block.
pub(super) struct Way {
    /// The position of the step that it leads to.
    pub(super) target: usize,
    /// For that step's parameters, or the function's results.
    pub(super) args: Values,
}

pub(super) struct Order {
    pub(super) loops: Loops,
    pub(super) steps: Vec<Step>,
    /// For each step but the first.
    pub(super) parents: Vec<Option<Parent>>,
    children: FxHashMap<Parent, Vec<Step>>,
    positions: SecondaryMap<Block, usize>,
    latches: SecondaryMap<Loop, usize>,
}

/// Whether a block does nothing but fail.
pub(super) fn only_fails(func: &Func, block: Block) -> bool {
    block != func.entry() && func.insts(block).all(|inst| matches!(func.op(inst), Op::Fail(_) | Op::Trap))
}

impl Order {
    /// The control flow must be reducible.
    pub(super) fn new(func: &Func, cfg: &Cfg) -> Self {
        let loops = Loops::new(func, cfg);
        let mut children: FxHashMap<Parent, Vec<Step>> = FxHashMap::default();
        for &block in cfg.order()[1..].iter().filter(|&&block| !only_fails(func, block)) {
            let dominator = cfg.dominator(block);
            let left = loops.around(dominator).take_while(|&this| !loops.contains(this, block)).last();
            let parent = left.map_or(Parent::Block(dominator), |this| Parent::LoopAt(loops.all[this].header));
            children.entry(parent).or_default().push(Step::Block(block));
        }
        for (this, data) in &loops.all {
            children.entry(Parent::Block(data.header)).or_default().push(Step::Latch(this));
        }
        children.entry(Parent::Block(func.entry())).or_default().push(Step::Exit);

        let (steps, parents, positions, latches) = Default::default();
        let mut order = Self { loops, steps, parents, children, positions, latches };
        let mut pending = vec![(Step::Block(func.entry()), None)];
        while let Some((step, parent)) = pending.pop() {
            match step {
                Step::Block(block) => {
                    order.positions[block] = order.steps.len();
                    for own in [Parent::LoopAt(block), Parent::Block(block)] {
                        pending.extend(order.children(own).iter().rev().map(|&child| (child, Some(own))));
                    }
                }
                Step::Latch(this) => order.latches[this] = order.steps.len(),
                Step::Exit => {}
            }
            order.steps.push(step);
            order.parents.push(parent);
        }
        order
    }

    pub(super) fn children(&self, parent: Parent) -> &[Step] {
        self.children.get(&parent).map_or(&[], Vec::as_slice)
    }

    pub(super) fn position(&self, step: Step) -> usize {
        match step {
            Step::Block(block) => self.positions[block],
            Step::Latch(this) => self.latches[this],
            Step::Exit => self.steps.len() - 1,
        }
    }

    /// The loop that a block is the header of.
    pub(super) fn loop_at(&self, block: Block) -> Option<Loop> {
        self.loops.innermost(block).filter(|&this| self.loops.all[this].header == block)
    }

    /// The values that the ways into a step give their arguments to. The exit has none.
    pub(super) fn params<'f>(&self, func: &'f Func, step: Step) -> &'f [Value] {
        match step {
            Step::Block(block) => func.params(block),
            Step::Latch(this) => func.params(self.loops.all[this].header),
            Step::Exit => &[],
        }
    }

    /// The ways on from a block. If there are two, the first is taken where its branch's condition holds.
    pub(super) fn ways(&self, func: &Func, block: Block) -> SmallVec<[Way; 2]> {
        let last = func.terminator(block);
        let mut ways = SmallVec::new();
        if func.op(last) == Op::Return {
            ways.push(Way { target: self.position(Step::Exit), args: func.args(last) });
        }
        for edge in func.edges(block).filter(|&edge| !only_fails(func, func.target(edge))) {
            ways.push(Way { target: self.position(self.step_along(func, edge)), args: func.edge_args(edge) });
        }
        ways
    }

    fn step_along(&self, func: &Func, edge: Edge) -> Step {
        let target = func.target(edge);
        match self.loop_at(target) {
            Some(this) if self.loops.contains(this, func.source(edge)) => Step::Latch(this),
            _ => Step::Block(target),
        }
    }

    /// The loops that lie around a value's definition, and not around a block that uses it.
    pub(super) fn loops_left(&self, func: &Func, value: Value, user: Block) -> impl Iterator<Item = Loop> {
        self.loops.around(func.def_block(value)).take_while(move |&this| !self.loops.contains(this, user))
    }
}
