//! Blocks and jumps, and the mask that they carry.
//!
//! `Kernel::mask` is a plain SSA value. Where paths with different masks meet, each first *carries* its mask in a
//! variable, and the block where they meet takes it from there.
//!
//! Code that follows a jump cannot run. It is still built, in a *dead end*: a block that nothing leads to.

use super::Kernel;
use crate::ir::{Block, Op, Value};

impl Kernel<'_> {
    pub(crate) fn block(&mut self) -> Block {
        self.func.make_block()
    }

    /// Says that all predecessors of a block are known.
    pub(super) fn seal(&mut self, block: Block) {
        self.variables.seal(self.func, block);
    }

    /// Goes on in a block that may gain more predecessors. The current block must have ended.
    pub(super) fn enter_unsealed(&mut self, block: Block) {
        self.current = block;
        self.func.move_to_end(block);
        if self.cold {
            self.func.set_cold(block);
        }
        self.reachable = self.reached.contains(block);
    }

    /// Goes on in a block whose predecessors are all known.
    pub(crate) fn enter(&mut self, block: Block) {
        self.seal(block);
        self.enter_unsealed(block);
    }

    /// Goes on in a block, with the mask that its predecessors carried to it.
    pub(super) fn enter_with_mask(&mut self, block: Block) {
        self.enter(block);
        self.take_carried_mask();
    }

    pub(super) fn carry_mask(&mut self) {
        self.variables.write(self.carried_mask, self.current, self.mask);
    }

    pub(super) fn take_carried_mask(&mut self) {
        self.mask = if self.reachable { self.get(self.carried_mask) } else { self.all_off };
    }

    pub(super) fn enter_dead_end(&mut self) {
        let block = self.block();
        self.enter(block);
    }

    /// Ends the current block.
    pub(crate) fn jump(&mut self, target: Block) {
        if self.reachable {
            self.reached.insert(target);
            self.builder().jump(target, &[]);
            self.variables.add_edges(self.func, self.current);
        } else {
            self.end_with_trap();
        }
    }

    pub(super) fn jump_with_mask(&mut self, target: Block) {
        self.carry_mask();
        self.jump(target);
    }

    /// Ends the current block.
    pub(crate) fn branch(&mut self, condition: Value, taken: Block, other: Block) {
        match self.constant_bits(condition) {
            Some(bits) => self.jump(if bits != 0 { taken } else { other }),
            None if self.reachable => {
                self.reached.insert(taken);
                self.reached.insert(other);
                self.builder().brif(condition, (taken, &[]), (other, &[]));
                self.variables.add_edges(self.func, self.current);
            }
            None => self.end_with_trap(),
        }
    }

    /// Goes on in a new block if a uniform condition holds, and otherwise to `other`.
    pub(crate) fn proceed_if(&mut self, condition: Value, other: Block) {
        let next = self.block();
        self.branch(condition, next, other);
        self.enter(next);
    }

    pub(crate) fn end_with_trap(&mut self) {
        self.effect(Op::Trap, &[]);
    }

    /// Says that control never gets here, as after a call to `abort`.
    pub(crate) fn unreachable(&mut self) {
        self.end_with_trap();
        self.enter_dead_end();
    }

    /// Marks the blocks that follow as rarely run, if they are or already were. Gives the old setting.
    pub(crate) fn set_cold(&mut self, cold: bool) -> bool {
        let was_cold = self.cold;
        self.cold |= cold;
        was_cold
    }

    pub(crate) fn restore_cold(&mut self, was_cold: bool) {
        self.cold = was_cold;
    }
}
