//! `for`, `while` and `do`.
//!
//! ```text
//! begin_loop   header:  the mask arrives as a block parameter
//! loop_while            (here for `for` and `while`)
//!                       the body
//! begin_step   step:    lanes that continued come back on
//! loop_while            (here for `do`)
//! end_loop     end:     all lanes that entered come back on, unless they returned
//! ```
//!
//! Whether a loop is masked is known only at its end, as any exit from it may be under varying control.
//! One that is not leaves the mask alone, and SSA construction then removes the parameter.

use super::exits::{Construct, Exit, Frame, Taken};
use super::{Kernel, Variable};
use crate::ir::{Block, Op, Value};

/// What the source asks of a loop's unrolling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Unroll {
    #[default]
    ByCost,
    Fully,
    Times(u16),
}

impl Unroll {
    pub(crate) const NEVER: Self = Self::Times(1);
}

pub(super) struct Loop {
    header: Block,
    pub(super) step: Block,
    pub(super) end: Block,
    /// Where a `return` of all lanes that are on jumps to. That block is filled in at the end of the loop, when it is
    /// known whether other lanes may be waiting.
    pub(super) returning: Option<Block>,
    pub(super) continued: Variable,
    entry_mask: Value,
    /// The mask with which the body of this round began.
    round_mask: Value,
    /// Whether lanes can wait at the end while others go round.
    lanes_wait_at_end: bool,
}

impl Kernel<'_> {
    pub(crate) fn begin_loop(&mut self, unroll: Unroll) {
        let entry_mask = self.mask;
        self.carry_mask();
        let header = self.begin_header(unroll);
        self.take_carried_mask();
        let (step, end, continued) = (self.block(), self.block(), self.variable_with(self.all_off));
        let round_mask = self.mask;
        let looping =
            Loop { header, step, end, returning: None, continued, entry_mask, round_mask, lanes_wait_at_end: false };
        self.open(Construct::Loop(looping));
    }

    /// Goes on in a block that a back edge will lead to.
    pub(crate) fn begin_header(&mut self, unroll: Unroll) -> Block {
        let header = self.block();
        self.jump(header);
        // A label in the body can make it reachable, even if the loop's entry is not.
        self.reached.insert(header);
        self.enter_unsealed(header);
        self.ask_to_unroll(unroll);
        header
    }

    /// Applies to the innermost loop around the current block.
    pub(super) fn ask_to_unroll(&mut self, unroll: Unroll) {
        match unroll {
            Unroll::ByCost => {}
            Unroll::Fully => self.effect(Op::Unroll(0), &[]),
            Unroll::Times(count) => self.effect(Op::Unroll(count), &[]),
        }
    }

    /// Ends the current block with the only back edge.
    pub(crate) fn jump_back(&mut self, header: Block) {
        self.jump(header);
        self.seal(header);
    }

    fn innermost_loop(&mut self) -> (&mut Loop, &mut Taken) {
        match self.frames.last_mut() {
            Some(Frame { construct: Construct::Loop(looping), taken, .. }) => (looping, taken),
            _ => unreachable!("the innermost construct is a loop"),
        }
    }

    /// The lanes in which a `bool` is false leave the loop.
    pub(crate) fn loop_while(&mut self, mut condition: Value) {
        let varying = self.is_varying(condition);
        if varying {
            self.mask = self.restrict(self.mask, condition);
            condition = self.any(self.mask);
        }
        self.carry_mask();
        let mask = self.mask;
        let (looping, _) = self.innermost_loop();
        looping.lanes_wait_at_end |= varying;
        looping.round_mask = mask;
        let end = looping.end;
        self.proceed_if(condition, end);
    }

    /// Ends the body. What follows is where `continue` leads.
    pub(crate) fn begin_step(&mut self) {
        let (&mut Loop { step, end, continued, round_mask, returning, .. }, &mut taken) = self.innermost_loop();
        if let Some(returning) = returning
            && taken.continues
        {
            // Lanes that have continued are waiting for the step, so the returning ones cannot take all control away.
            self.jump_with_mask(step);
            self.innermost_loop().0.returning = None;
            self.return_some(returning);
        }
        self.jump_with_mask(step);
        self.enter_with_mask(step);
        if taken.continues {
            let taken = *self.innermost_loop().1;
            if taken.breaks || taken.returns {
                let continued = self.get(continued);
                self.mask = self.apply(Op::Or, self.mask, continued);
                self.carry_mask();
                let any = self.any(self.mask);
                self.proceed_if(any, end);
            } else {
                self.mask = round_mask;
            }
        }
    }

    /// Goes on in the block from which all lanes that are on return, while others still wait in the loop.
    fn return_some(&mut self, returning: Block) {
        self.enter_with_mask(returning);
        self.record_exit(Exit::Return, self.mask);
        self.mask = self.all_off;
    }

    pub(crate) fn end_loop(&mut self) {
        let (looping, taken) = self.innermost_loop();
        let lanes_wait_at_end = looping.lanes_wait_at_end || taken.breaks;
        let (header, end, entry_mask, returning) = (looping.header, looping.end, looping.entry_mask, looping.returning);
        self.carry_mask();
        self.jump_back(header);
        if lanes_wait_at_end && let Some(returning) = returning {
            self.return_some(returning);
            self.jump(end);
        }
        let Frame { taken, first_goto, .. } = self.close();
        if lanes_wait_at_end || taken.continues {
            self.forbid_goto(first_goto);
        }
        if !lanes_wait_at_end && let Some(returning) = returning {
            self.enter_with_mask(returning);
            self.leave(Exit::Return);
            self.end_with_trap();
        }
        self.enter(end);
        let mask_may_differ = taken.returns || first_goto.is_some();
        if lanes_wait_at_end || !mask_may_differ {
            self.mask = entry_mask;
        } else {
            self.take_carried_mask();
        }
        if taken.returns {
            if lanes_wait_at_end {
                self.drop_exited(Exit::Return);
            }
            self.skip_if_no_lanes();
        }
    }
}
