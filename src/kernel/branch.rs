//! `if`, and `unmasked`.
//!
//! A uniform condition is a branch. A varying one runs each arm in turn, if any lane takes it:
//!
//! ```text
//! then = mask & c;  if any(then) { ... }
//! else = mask & !c; if any(else) { ... }
//! ```

use super::exits::{Construct, Exit, Frame};
use super::{Kernel, Variable};
use crate::ir::{Block, Op, Value};

/// An `if` with a uniform condition.
pub(super) struct Branch {
    /// The block of the `else`, until that begins.
    otherwise: Option<Block>,
    end: Block,
}

/// Code that runs under a mask of its own, while other lanes wait for its end.
pub(super) struct Arm {
    pub(super) end: Block,
    outer_mask: Value,
    own_mask: Value,
    role: Role,
}

impl Arm {
    /// The lanes that have continued, if this is one round of a `foreach`.
    pub(super) fn continued(&self) -> Option<Variable> {
        if let Role::Iteration { continued } = self.role { Some(continued) } else { None }
    }

    pub(super) fn is_unmasked(&self) -> bool {
        matches!(self.role, Role::Unmasked { .. })
    }

    /// The lanes that were on before the arm.
    pub(super) fn outer_mask(&self) -> Value {
        self.outer_mask
    }

    /// The lanes that have taken an exit from an `unmasked` block, whether or not they were on before it.
    pub(super) fn exited_lanes(&self, exit: Exit) -> Option<Variable> {
        match (self.role, exit) {
            (Role::Unmasked { continued, .. }, Exit::Continue) => Some(continued),
            (Role::Unmasked { returned, .. }, Exit::Return) => Some(returned),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
enum Role {
    /// Its exits are recorded here, and reach their targets at its end, in the lanes that were on before it.
    Unmasked {
        continued: Variable,
        returned: Variable,
    },
    /// One round of a `foreach`, which `continue` leaves.
    Iteration {
        continued: Variable,
    },
    Then {
        condition: Value,
    },
    Else {
        then: Outcome,
    },
}

/// What became of the lanes of an arm.
#[derive(Clone, Copy)]
struct Outcome {
    /// Those that reached its end, if any can.
    lanes_at_end: Option<Value>,
    /// Whether some lanes may have left it by `break`, `continue` or `return`.
    has_exits: bool,
}

impl Kernel<'_> {
    /// Opens an `if` on a `bool`.
    pub(crate) fn begin_if(&mut self, condition: Value) {
        if self.is_varying(condition) {
            let mask = self.restrict(self.mask, condition);
            self.begin_tested_arm(mask, Role::Then { condition });
        } else {
            let (otherwise, end) = (self.block(), self.block());
            self.carry_mask();
            self.proceed_if(condition, otherwise);
            self.open(Construct::Branch(Branch { otherwise: Some(otherwise), end }));
        }
    }

    pub(crate) fn begin_else(&mut self) {
        if let Some(Frame { construct: Construct::Branch(branch), .. }) = self.frames.last_mut() {
            let (otherwise, end) = (branch.otherwise.take().expect("an `if` has one `else`"), branch.end);
            self.jump_with_mask(end);
            self.enter_with_mask(otherwise);
        } else {
            let (Role::Then { condition }, then) = self.end_arm() else { unreachable!("`else` follows an `if`") };
            let mask = self.apply(Op::AndNot, self.mask, condition);
            self.begin_tested_arm(mask, Role::Else { then });
        }
    }

    pub(crate) fn end_if(&mut self) {
        if let Some(Frame { construct: Construct::Branch(branch), .. }) = self.frames.last() {
            let join = branch.otherwise.unwrap_or(branch.end);
            self.close();
            self.jump_with_mask(join);
            return self.enter_with_mask(join);
        }
        // If no lane has left, the mask is what it was. Otherwise it is the lanes that reached the end of either arm.
        let (then_lanes, else_lanes) = match self.end_arm() {
            (Role::Else { then }, otherwise) if then.has_exits || otherwise.has_exits => {
                (then.lanes_at_end, otherwise.lanes_at_end)
            }
            (Role::Then { condition }, then) if then.has_exits => {
                (then.lanes_at_end, Some(self.apply(Op::AndNot, self.mask, condition)))
            }
            _ => return,
        };
        self.mask = match (then_lanes, else_lanes) {
            (Some(a), Some(b)) => self.apply(Op::Or, a, b),
            (Some(only), None) | (None, Some(only)) => only,
            (None, None) => self.all_off,
        };
        self.skip_if_no_lanes();
    }

    /// Turns all lanes on, until [`Self::end_unmasked`].
    pub(crate) fn begin_unmasked(&mut self) {
        let (continued, returned) = (self.variable_with(self.all_off), self.variable_with(self.all_off));
        self.begin_arm(self.all_on, Role::Unmasked { continued, returned });
    }

    pub(crate) fn end_unmasked(&mut self) {
        let taken = self.frames.last().map(|frame| frame.taken).unwrap_or_default();
        let (Role::Unmasked { continued, returned }, outcome) = self.end_arm() else {
            unreachable!("the innermost construct is an `unmasked` block")
        };
        if taken.continues {
            self.pass_exit_on(Exit::Continue, continued);
        }
        if taken.returns {
            self.pass_exit_on(Exit::Return, returned);
        }
        if outcome.has_exits {
            self.mask = match outcome.lanes_at_end {
                Some(lanes) => self.restrict(self.mask, lanes),
                None => self.all_off,
            };
            self.skip_if_no_lanes();
        }
    }

    /// Of the lanes that took an exit inside an `unmasked` block, only those that are on outside it really leave.
    fn pass_exit_on(&mut self, exit: Exit, exited: Variable) {
        let exited = self.get(exited);
        let leaving = self.restrict(self.mask, exited);
        self.record_exit(exit, leaving);
    }

    /// Opens one round of a `foreach`, in which some lane is on.
    pub(super) fn begin_iteration(&mut self, mask: Value) {
        let continued = self.variable_with(self.all_off);
        self.begin_arm(mask, Role::Iteration { continued });
    }

    pub(crate) fn end_iteration(&mut self) {
        self.end_arm();
    }

    fn begin_arm(&mut self, own_mask: Value, role: Role) -> Block {
        let end = self.block();
        let outer_mask = std::mem::replace(&mut self.mask, own_mask);
        self.open(Construct::Arm(Arm { end, outer_mask, own_mask, role }));
        end
    }

    /// Opens an arm that is skipped if none of its lanes is on.
    fn begin_tested_arm(&mut self, mask: Value, role: Role) {
        let end = self.begin_arm(mask, role);
        self.carry_mask();
        let any = self.any(mask);
        self.proceed_if(any, end);
    }

    /// Goes back to the mask from before the arm.
    fn end_arm(&mut self) -> (Role, Outcome) {
        let Frame { construct: Construct::Arm(arm), taken, first_goto } = self.close() else {
            unreachable!("the innermost construct is an arm")
        };
        self.forbid_goto(first_goto);
        let falls_through = self.reachable;
        self.jump_with_mask(arm.end);
        self.enter(arm.end);
        let has_exits = taken.any() && arm.continued().is_none();
        let lanes_at_end = match (falls_through, has_exits) {
            (false, _) => None,
            (true, false) => Some(arm.own_mask),
            (true, true) => Some(self.get(self.carried_mask)),
        };
        self.mask = arm.outer_mask;
        (arm.role, Outcome { lanes_at_end, has_exits })
    }
}
