//! Adds the moves on each jump that turn the registers at the end of its block into those that its target starts with.
//!
//! ```text
//! the block ends with     rax = x, rcx = next     jump loop(next)
//! `loop(i)` starts with   rax = i, rdx = x
//! so the moves are        rdx <- rax, rax <- rcx
//! ```
//!
//! The targets of a branch start with the registers as it leaves them, so only jumps need moves.

use super::register_set::RegisterSet;
use super::state::held_values;
use super::{Allocator, Move, Storage};
use crate::isa::x86::registers::Reg;

impl Allocator<'_> {
    pub(super) fn resolve_edges(&mut self) {
        let mut moves = Vec::new();
        for (number, block) in self.body.blocks.iter().enumerate() {
            let &[target] = &block.successors[..] else { continue };
            self.block = number;
            self.resume_after(number);
            moves.clear();

            let expected = self.block_entries[target];
            for (register, value) in held_values(&expected) {
                let range = self.live.range(value);
                let is_param_of_target = range.is_param && range.block as usize == target;
                if !is_param_of_target {
                    moves.push(self.move_into(register, value));
                }
            }
            for (&param, &arg) in self.body.blocks[target].params.iter().zip(&block.args) {
                if self.live.range(param).is_used {
                    moves.push(self.pass_argument(param, arg));
                }
            }
            let jump = self.flow.positions(number).end - 1;
            self.add_parallel_moves(jump, &mut moves, RegisterSet::EMPTY);
        }
    }

    fn pass_argument(&mut self, param: Reg, arg: Reg) -> Move {
        let to = match self.spills[param.vreg()].defined_in {
            Some(register) => Storage::Register(register),
            None => self.home(param),
        };
        // If the parameter arrives in a slot that the argument is stored in anyway, the move does nothing.
        let is_there_already = to == self.home(arg) && self.spills[arg.vreg()].reaches_its_slot();
        let from = if is_there_already { self.read_home(arg) } else { self.read(arg) };
        Move { to, from, bytes: self.body.info(param).bytes.min(self.body.info(arg).bytes) }
    }
}
