//! The order of a function's blocks, and of the instructions in each. Both are doubly linked lists.

use super::body::Role;
use super::compact::Renumbering;
use super::debug::PointLoc;
use super::{Block, Func, Inst, Link, Type, Value, Values};

#[derive(Clone, Default)]
pub(super) struct BlockData {
    params: Values,
    first: Link<Inst>,
    last: Link<Inst>,
    previous: Link<Block>,
    next: Link<Block>,
    is_cold: bool,
}

/// The instructions of a block that have not been given yet.
struct Insts<'f> {
    func: &'f Func,
    first: Option<Inst>,
    last: Option<Inst>,
}

impl Iterator for Insts<'_> {
    type Item = Inst;

    #[inline(always)]
    fn next(&mut self) -> Option<Inst> {
        let inst = self.first?;
        self.first = if self.last == Some(inst) { None } else { self.func.next_inst(inst) };
        Some(inst)
    }
}

impl DoubleEndedIterator for Insts<'_> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Inst> {
        let (first, inst) = (self.first?, self.last?);
        self.last = self.func.previous_inst(inst);
        if first == inst {
            self.first = None;
        }
        Some(inst)
    }
}

/// The instructions of a function that have not been given yet: the rest of a block, and the later blocks.
struct EachInst<'f> {
    func: &'f Func,
    inst: Option<Inst>,
    next_block: Option<Block>,
}

impl Iterator for EachInst<'_> {
    type Item = Inst;

    #[inline(always)]
    fn next(&mut self) -> Option<Inst> {
        loop {
            if let Some(inst) = self.inst {
                self.inst = self.func.next_inst(inst);
                return Some(inst);
            }
            let block = self.func.block(self.next_block?);
            (self.inst, self.next_block) = (block.first.get(), block.next.get());
        }
    }
}

/// Reading.
impl Func {
    #[inline(always)]
    fn block(&self, block: Block) -> &BlockData {
        &self.blocks[block.as_u32() as usize]
    }

    #[inline(always)]
    fn block_mut(&mut self, block: Block) -> &mut BlockData {
        &mut self.blocks[block.as_u32() as usize]
    }

    /// The first block. No edge leads to it.
    #[inline]
    pub(crate) fn entry(&self) -> Block {
        self.first_block.get().expect("a function has a body")
    }

    #[inline]
    pub(crate) fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        std::iter::successors(self.first_block.get(), |&block| self.block(block).next.get())
    }

    /// How many instructions are in the blocks, with the constants.
    pub(crate) fn inst_count(&self) -> usize {
        self.inst_count
    }

    /// Every block has a number below this.
    pub(crate) fn block_limit(&self) -> usize {
        self.blocks.len()
    }

    /// Whether a block is in the layout.
    pub(crate) fn has_block(&self, block: Block) -> bool {
        self.first_block.get() == Some(block) || self.block(block).previous.get().is_some()
    }

    #[inline(always)]
    pub(crate) fn insts(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + '_ {
        let data = self.block(block);
        Insts { func: self, first: data.first.get(), last: data.last.get() }
    }

    /// Every instruction in layout order.
    #[inline]
    pub(crate) fn each_inst(&self) -> impl Iterator<Item = Inst> + '_ {
        EachInst { func: self, inst: None, next_block: self.first_block.get() }
    }

    /// [`Self::each_inst`], as a list that outlives edits.
    pub(crate) fn all_insts(&self) -> Vec<Inst> {
        let mut insts = Vec::with_capacity(self.inst_count);
        for inst in self.each_inst() {
            insts.push(inst);
        }
        insts
    }

    #[inline]
    pub(crate) fn params(&self, block: Block) -> &[Value] {
        &self.block(block).params
    }

    #[inline]
    pub(crate) fn first_inst(&self, block: Block) -> Inst {
        self.block(block).first.get().expect("a block ends in a terminator")
    }

    #[inline]
    pub(crate) fn terminator(&self, block: Block) -> Inst {
        self.block(block).last.get().expect("a block ends in a terminator")
    }

    /// The instruction after this one in its block.
    #[inline(always)]
    pub(crate) fn next_inst(&self, inst: Inst) -> Option<Inst> {
        self.item(inst).next.get()
    }

    #[inline(always)]
    pub(crate) fn previous_inst(&self, inst: Inst) -> Option<Inst> {
        self.item(inst).previous.get()
    }

    /// The block of an instruction, unless it has been removed.
    #[inline(always)]
    pub(crate) fn block_of(&self, inst: Inst) -> Option<Block> {
        self.item(inst).block.get()
    }

    /// Whether a block rarely runs, as a `foreach`'s tail does.
    #[inline]
    pub(crate) fn is_cold(&self, block: Block) -> bool {
        self.block(block).is_cold
    }

    /// Whether an instruction is in a cold block.
    pub(crate) fn runs_rarely(&self, inst: Inst) -> bool {
        self.block_of(inst).is_some_and(|block| self.is_cold(block))
    }
}

/// Editing blocks.
impl Func {
    /// A new block that is not in the layout yet.
    pub(crate) fn make_block(&mut self) -> Block {
        self.blocks.push(BlockData::default());
        Block::from_u32(self.blocks.len() as u32 - 1)
    }

    /// A new block, last in the layout.
    pub(crate) fn add_block(&mut self) -> Block {
        let block = self.make_block();
        self.link_block(block, self.last_block.get());
        block
    }

    pub(crate) fn add_block_after(&mut self, earlier: Block) -> Block {
        let block = self.make_block();
        self.link_block(block, Some(earlier));
        block
    }

    /// A new block after another, which is cold if that is.
    pub(crate) fn add_block_like(&mut self, earlier: Block) -> Block {
        let block = self.add_block_after(earlier);
        self.block_mut(block).is_cold = self.is_cold(earlier);
        block
    }

    /// Puts a block last in the layout, whether or not it is there already.
    pub(crate) fn move_to_end(&mut self, block: Block) {
        if self.has_block(block) {
            self.unlink_block(block);
        }
        self.link_block(block, self.last_block.get());
    }

    /// Removes a block with its instructions.
    pub(crate) fn remove_block(&mut self, block: Block) {
        while let Some(inst) = self.block(block).first.get() {
            self.remove(inst);
        }
        self.detach_params(block);
        self.unlink_block(block);
    }

    pub(super) fn renumber_blocks(&mut self, numbers: &Renumbering) {
        for data in &mut self.blocks {
            numbers.update(&mut data.params);
            (data.first, data.last) = (numbers.link(data.first), numbers.link(data.last));
        }
    }

    pub(crate) fn set_cold(&mut self, block: Block) {
        self.block_mut(block).is_cold = true;
    }

    /// Moves `inst` and all that follows it to a new block, and leaves the old one with no terminator.
    pub(crate) fn split_block(&mut self, inst: Inst) -> Block {
        let rest = self.add_block_like(self.block_of(inst).expect("the instruction is in a block"));
        self.move_rest(inst, rest);
        rest
    }

    /// Moves `first`, and all that follows it in its block, to the end of another block.
    pub(crate) fn move_rest(&mut self, first: Inst, to: Block) {
        let from = self.block_of(first).expect("the instruction is in a block");
        let last = self.terminator(from);
        self.link_insts(from, self.previous_inst(first), None);
        self.link_insts(to, self.block(to).last.get(), Some(first));
        self.block_mut(to).last = last.into();
        let mut next = Some(first);
        while let Some(inst) = next {
            self.item_mut(inst).block = to.into();
            next = self.next_inst(inst);
        }
    }

    /// Puts a block after another, or first in a layout that is empty.
    fn link_block(&mut self, block: Block, earlier: Option<Block>) {
        let later = earlier.and_then(|earlier| self.block(earlier).next.get());
        self.link_blocks(earlier, Some(block));
        self.link_blocks(Some(block), later);
    }

    fn unlink_block(&mut self, block: Block) {
        let data = self.block_mut(block);
        let (earlier, later) = (data.previous.take(), data.next.take());
        self.link_blocks(earlier, later);
    }

    /// Makes two blocks neighbours. `None` stands for an end of the layout.
    fn link_blocks(&mut self, earlier: Option<Block>, later: Option<Block>) {
        match earlier {
            Some(earlier) => self.block_mut(earlier).next = later.into(),
            None => self.first_block = later.into(),
        }
        match later {
            Some(later) => self.block_mut(later).previous = earlier.into(),
            None => self.last_block = earlier.into(),
        }
    }
}

/// Editing parameters.
impl Func {
    pub(crate) fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let param = self.make_param(ty);
        self.attach_param(block, param);
        param
    }

    /// Takes all parameters off a block. Each must be attached again, or given an [`Self::alias`].
    pub(crate) fn detach_params(&mut self, block: Block) -> Values {
        let params = std::mem::take(&mut self.block_mut(block).params);
        for &param in &params {
            self.value_item_mut(param).block = None.into();
        }
        params
    }

    pub(crate) fn attach_param(&mut self, block: Block, param: Value) {
        let position = self.params(block).len() as u32;
        self.block_mut(block).params.push(param);
        let item = self.value_item_mut(param);
        (item.block, item.role) = (block.into(), Role::Param(position));
    }

    /// Takes one parameter off its block, and sends its uses to `value`. No edge may pass it anything.
    pub(crate) fn replace_param(&mut self, param: Value, value: Value) {
        let (block, position) = self.as_param(param).expect("the value is a parameter");
        self.block_mut(block).params.remove(position);
        for later in position..self.params(block).len() {
            self.value_item_mut(self.params(block)[later]).role = Role::Param(later as u32);
        }
        self.alias(param, value);
    }
}

/// Placing instructions.
impl Func {
    /// Makes two instructions of a block neighbours. `None` stands for an end of the block.
    #[inline(always)]
    fn link_insts(&mut self, block: Block, earlier: Option<Inst>, later: Option<Inst>) {
        match earlier {
            Some(earlier) => self.item_mut(earlier).next = later.into(),
            None => self.block_mut(block).first = later.into(),
        }
        match later {
            Some(later) => self.item_mut(later).previous = earlier.into(),
            None => self.block_mut(block).last = earlier.into(),
        }
    }

    #[inline(always)]
    fn place_between(&mut self, inst: Inst, block: Block, earlier: Option<Inst>, later: Option<Inst>) {
        self.inst_count += 1;
        self.item_mut(inst).block = block.into();
        self.link_insts(block, earlier, Some(inst));
        self.link_insts(block, Some(inst), later);
    }

    #[inline]
    pub(super) fn place_before(&mut self, inst: Inst, later: Inst) {
        let block = self.block_of(later).expect("an instruction goes before one that is in a block");
        self.place_between(inst, block, self.previous_inst(later), Some(later));
    }

    #[inline]
    pub(super) fn place_last(&mut self, inst: Inst, block: Block) {
        self.place_between(inst, block, self.block(block).last.get(), None);
    }

    /// Puts an instruction after another, or first in the block.
    pub(super) fn place_after(&mut self, inst: Inst, block: Block, earlier: Option<Inst>) {
        let later = earlier.map_or(self.block(block).first.get(), |earlier| self.next_inst(earlier));
        self.place_between(inst, block, earlier, later);
    }

    #[inline]
    pub(crate) fn remove(&mut self, inst: Inst) {
        let item = self.item_mut(inst);
        let block = item.block.take().expect("an instruction is removed once");
        let (earlier, later) = (item.previous.take(), item.next.take());
        self.link_insts(block, earlier, later);
        self.inst_count -= 1;
    }

    pub(crate) fn move_before(&mut self, inst: Inst, later: Inst) {
        self.remove(inst);
        self.place_before(inst, later);
        if self.has_points() {
            self.set_loc(inst, self.loc(inst).moved());
        }
    }
}
