//! The shape of a function's control flow: positions, predecessors, dominators and loops.

use crate::isa::x86::body::Body;
use smallvec::SmallVec;
use std::ops::Range;

/// An instruction's index, counted through all the blocks in order.
pub(super) type Position = u32;

pub(super) struct ControlFlow {
    /// The position of each block's first instruction, and then the number of all instructions.
    block_starts: Vec<Position>,
    pub(super) blocks: Vec<BlockFlow>,
    /// A loop comes before those inside it.
    pub(super) loops: Vec<Loop>,
}

#[derive(Clone, Default)]
pub(super) struct BlockFlow {
    /// In the order of their numbers.
    pub(super) predecessors: SmallVec<[usize; 2]>,
    pub(super) successors: SmallVec<[usize; 2]>,
    pub(super) is_cold: bool,
    /// Its immediate dominator.
    pub(super) dominator: usize,
    /// With the blocks numbered in preorder of the dominator tree, the numbers of those that it dominates. The first
    /// is its own.
    pub(super) subtree: Range<u32>,
    /// The innermost loop that holds it, as an index into [`ControlFlow::loops`].
    pub(super) innermost_loop: Option<usize>,
}

/// The blocks from the target of a backward jump to its source.
pub(super) struct Loop {
    pub(super) header: usize,
    pub(super) last_block: usize,
    pub(super) positions: Range<Position>,
    pub(super) parent: Option<usize>,
}

impl ControlFlow {
    pub(super) fn new(body: &Body) -> Self {
        let mut block_starts = vec![0];
        let mut blocks = vec![BlockFlow::default(); body.blocks.len()];
        for (number, block) in body.blocks.iter().enumerate() {
            block_starts.push(block_starts[number] + block.insts.len() as Position);
            blocks[number].is_cold = block.cold;
            for &successor in &block.successors {
                blocks[number].successors.push(successor);
                blocks[successor].predecessors.push(number);
            }
        }
        let mut flow = Self { block_starts, blocks, loops: Vec::new() };
        flow.find_dominators();
        flow.number_dominator_tree();
        flow.find_loops();
        flow
    }

    #[inline]
    pub(super) fn positions(&self, block: usize) -> Range<Position> {
        self.block_starts[block]..self.block_starts[block + 1]
    }

    pub(super) fn position_count(&self) -> usize {
        self.block_starts[self.blocks.len()] as usize
    }

    pub(super) fn is_start_of_block(&self, position: Position) -> bool {
        self.block_starts.binary_search(&position).is_ok()
    }

    /// The predecessors that come before a block. The others jump back to it.
    pub(super) fn earlier_predecessors(&self, block: usize) -> &[usize] {
        let predecessors = &self.blocks[block].predecessors;
        &predecessors[..predecessors.partition_point(|&predecessor| predecessor < block)]
    }

    pub(super) fn dominates(&self, dominator: usize, block: usize) -> bool {
        self.blocks[dominator].subtree.contains(&self.blocks[block].subtree.start)
    }

    /// The index of the loop that a block is the header of.
    pub(super) fn loop_headed_by(&self, block: usize) -> Option<usize> {
        self.blocks[block].innermost_loop.filter(|&index| self.loops[index].header == block)
    }

    /// The loops that hold a block, from the inside out.
    pub(super) fn loops_around(&self, block: usize) -> impl Iterator<Item = &Loop> {
        let indices = std::iter::successors(self.blocks[block].innermost_loop, |&inner| self.loops[inner].parent);
        indices.map(|index| &self.loops[index])
    }

    /// This is the iterative algorithm of Cooper, Harvey and Kennedy. The first round ignores backward jumps, whose
    /// sources have no dominator yet. Its answer is final, unless a loop has two entries.
    fn find_dominators(&mut self) {
        for block in 1..self.blocks.len() {
            self.blocks[block].dominator = self.common_dominator(self.earlier_predecessors(block));
        }
        let mut changed = true;
        while changed {
            changed = false;
            for block in 1..self.blocks.len() {
                let dominator = self.common_dominator(&self.blocks[block].predecessors);
                changed |= dominator != self.blocks[block].dominator;
                self.blocks[block].dominator = dominator;
            }
        }
    }

    /// The nearest block that dominates all of these. A dominator always has a lower number than its block.
    fn common_dominator(&self, blocks: &[usize]) -> usize {
        let (&last, others) = blocks.split_last().expect("a block follows one of its predecessors");
        let mut common = last;
        for &block in others.iter().rev() {
            let mut other = block;
            while common != other {
                if common > other {
                    common = self.blocks[common].dominator;
                } else {
                    other = self.blocks[other].dominator;
                }
            }
        }
        common
    }

    /// Fills in [`BlockFlow::subtree`], by which dominance is one comparison.
    fn number_dominator_tree(&mut self) {
        let mut subtree_sizes = vec![1; self.blocks.len()];
        for block in (1..self.blocks.len()).rev() {
            subtree_sizes[self.blocks[block].dominator] += subtree_sizes[block];
        }
        // By block, the number that its next child in the tree will get.
        let mut next_child = vec![0; self.blocks.len()];
        for (number, block) in self.blocks.iter_mut().enumerate() {
            let own = next_child[block.dominator];
            next_child[block.dominator] += subtree_sizes[number];
            next_child[number] = own + 1;
            block.subtree = own..own + subtree_sizes[number];
        }
    }

    fn find_loops(&mut self) {
        let mut current: Option<usize> = None;
        for block in 0..self.blocks.len() {
            while let Some(index) = current
                && self.loops[index].last_block < block
            {
                current = self.loops[index].parent;
            }
            if let Some(&last_block) = self.blocks[block].predecessors.last()
                && last_block >= block
            {
                self.add_loop(block, last_block, current);
                current = Some(self.loops.len() - 1);
            }
            self.blocks[block].innermost_loop = current;
        }
    }

    /// The loops around it are stretched if they would end before it does, so that loops always nest.
    fn add_loop(&mut self, header: usize, last_block: usize, parent: Option<usize>) {
        let positions = self.positions(header).start..self.positions(last_block).end;
        let mut outer = parent;
        while let Some(index) = outer
            && self.loops[index].positions.end < positions.end
        {
            self.loops[index].last_block = last_block;
            self.loops[index].positions.end = positions.end;
            outer = self.loops[index].parent;
        }
        self.loops.push(Loop { header, last_block, positions, parent });
    }
}
