//! The stack of open constructs, and the ways of leaving them early: `break`, `continue`, `return` and `goto`.
//!
//! When no other lane is waiting between here and its target, an exit is a plain jump. Otherwise the
//! lanes that leave are recorded in the target's frame and turned off, and control moves to the nearest
//! place where lanes may be waiting. Each frame that they pass recomputes the mask when it closes.
//!
//! An `unmasked` block turns on lanes that never entered the constructs around it. When such a lane meets an exit,
//! it only skips the rest of the block.

use super::branch::{Arm, Branch};
use super::loops::Loop;
use super::switch::Switch;
use super::{Kernel, Variable, Write};
use crate::ir::{Block, Op, SourceLoc, Type, Value, Values};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Break,
    Continue,
    Return,
}

/// The exits that some lanes, but perhaps not all, have taken from inside a construct.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Taken {
    pub(super) breaks: bool,
    pub(super) continues: bool,
    pub(super) returns: bool,
}

impl Taken {
    pub(super) fn any(self) -> bool {
        self != Self::default()
    }
}

pub(super) struct Frame {
    pub(super) construct: Construct,
    pub(super) taken: Taken,
    /// The first `goto` or label inside.
    pub(super) first_goto: Option<SourceLoc>,
}

pub(super) enum Construct {
    Body(Body),
    /// An `if` with a uniform condition.
    Branch(Branch),
    /// An arm of an `if` with a varying condition, an `unmasked` block, or the body of a `foreach` of any kind.
    Arm(Arm),
    Loop(Loop),
    Switch(Switch),
}

/// The body of the function, or of one that is built in place of a call.
pub(super) struct Body {
    entry_mask: Value,
    end: Block,
    results: SmallVec<[Variable; 1]>,
    returned: Variable,
}

impl Kernel<'_> {
    pub(super) fn open(&mut self, construct: Construct) {
        self.frames.push(Frame { construct, taken: Taken::default(), first_goto: None });
    }

    pub(super) fn close(&mut self) -> Frame {
        self.frames.pop().expect("constructs are closed in the order that they were opened")
    }

    /// Refuses a `goto` that would leave or enter a construct in which some lanes are waiting.
    pub(super) fn forbid_goto(&mut self, place: Option<SourceLoc>) {
        if let Some(loc) = place {
            self.refuse(
                loc,
                "`goto` and its label are only legal under uniform control flow, where all lanes go together",
            );
        }
    }

    /// Opens the construct that `return` leaves.
    pub(crate) fn begin_body(&mut self, results: &[Type]) {
        let results = results.iter().map(|&ty| self.variable(ty)).collect();
        let (end, returned) = (self.block(), self.variable_with(self.all_off));
        self.open(Construct::Body(Body { entry_mask: self.mask, end, results, returned }));
    }

    /// Gives the values that were returned.
    pub(crate) fn end_body(&mut self) -> Values {
        let Construct::Body(body) = self.close().construct else { unreachable!("the innermost construct is a body") };
        self.jump(body.end);
        self.enter(body.end);
        self.mask = body.entry_mask;
        body.results.iter().map(|&result| self.get(result)).collect()
    }

    /// How a `return` writes the result. It may overwrite all lanes, unless some may have returned already.
    pub(crate) fn result_write(&self) -> Write {
        let frames = &self.frames[self.target(Exit::Return)..];
        let is_first = frames.iter().all(|frame| {
            let repeats = matches!(frame.construct, Construct::Loop(_)) || frame.first_goto.is_some();
            !repeats && !frame.taken.returns
        });
        if is_first { Write::Initialize } else { Write::Assign }
    }

    /// The lanes whose result a `return` may set, if an `unmasked` block has turned on others that must keep theirs.
    pub(crate) fn returning_lanes(&mut self) -> Option<Value> {
        if self.result_write() == Write::Initialize {
            return None;
        }
        let mut lanes = self.all_on;
        let outer_masks: Values = self.unmasked_blocks(Exit::Return).map(Arm::outer_mask).collect();
        for mask in outer_masks {
            lanes = self.restrict(lanes, mask);
        }
        (lanes != self.all_on).then_some(lanes)
    }

    /// Sets the results of the innermost body, in the lanes that are on.
    pub(crate) fn set_results(&mut self, values: &[Value]) {
        let write = self.result_write();
        let results = self.body().results.clone();
        for (result, &value) in results.into_iter().zip(values) {
            self.set(result, value, write);
        }
    }

    /// The `unmasked` blocks that an exit leaves, from the outermost.
    fn unmasked_blocks(&self, exit: Exit) -> impl Iterator<Item = &Arm> {
        self.frames[self.target(exit)..].iter().filter_map(|frame| match &frame.construct {
            Construct::Arm(arm) if arm.is_unmasked() => Some(arm),
            _ => None,
        })
    }

    fn body(&self) -> &Body {
        match &self.frames[self.target(Exit::Return)].construct {
            Construct::Body(body) => body,
            _ => unreachable!("only a body is the target of a return"),
        }
    }

    /// The position of the frame that an exit leads to.
    fn target(&self, exit: Exit) -> usize {
        let is_target = |frame: &Frame| match (&frame.construct, exit) {
            (Construct::Body(_), Exit::Return) | (Construct::Switch(_), Exit::Break) => true,
            (Construct::Loop(_), Exit::Break | Exit::Continue) => true,
            (Construct::Arm(arm), Exit::Continue) => arm.continued().is_some(),
            _ => false,
        };
        self.frames.iter().rposition(is_target).expect("an exit stands inside a construct that it can leave")
    }

    /// All lanes that are on take an exit.
    pub(crate) fn leave(&mut self, exit: Exit) {
        if !self.reachable {
            return;
        }
        let block = match self.direct_exit(exit) {
            Some(target) => target,
            None => {
                self.record_exit(exit, self.mask);
                self.mask = self.all_off;
                self.nearest_waiting()
            }
        };
        self.jump_with_mask(block);
        self.enter_dead_end();
    }

    /// The lanes in which a condition holds take an exit.
    pub(crate) fn leave_if(&mut self, exit: Exit, condition: Value) {
        if self.is_varying(condition) {
            let leaving = self.restrict(self.mask, condition);
            self.record_exit(exit, leaving);
            self.mask = self.apply(Op::AndNot, self.mask, condition);
            self.skip_if_no_lanes();
        } else {
            self.begin_if(condition);
            self.leave(exit);
            self.end_if();
        }
    }

    /// The block that an exit can jump straight to. Gives `None` if the jump would pass lanes that are waiting.
    fn direct_exit(&mut self, exit: Exit) -> Option<Block> {
        let target = self.target(exit);
        for position in (target..self.frames.len()).rev() {
            let Frame { construct, taken, .. } = &mut self.frames[position];
            match construct {
                Construct::Branch(_) => {}
                Construct::Body(body) => return Some(body.end),
                Construct::Arm(arm) => return (position == target).then_some(arm.end),
                Construct::Switch(switch) if switch.is_varying() => return None,
                Construct::Switch(switch) if position == target => return Some(switch.end),
                Construct::Switch(_) if taken.breaks => return None,
                Construct::Switch(_) => {}
                Construct::Loop(looping) => {
                    return match exit {
                        Exit::Continue => Some(looping.step),
                        Exit::Break => (!taken.continues).then_some(looping.end),
                        Exit::Return => Some(*looping.returning.get_or_insert_with(|| self.func.make_block())),
                    };
                }
            }
        }
        None
    }

    /// Notes that some lanes take an exit. The caller turns them off.
    pub(super) fn record_exit(&mut self, exit: Exit, lanes: Value) {
        let target = self.target(exit);
        for Frame { taken, .. } in &mut self.frames[target..] {
            match exit {
                Exit::Break => taken.breaks = true,
                Exit::Continue => taken.continues = true,
                Exit::Return => taken.returns = true,
            }
        }
        if let Some(set) = self.exited_lanes(exit) {
            let earlier = self.get(set);
            let all = if earlier == self.all_off { lanes } else { self.apply(Op::Or, earlier, lanes) };
            self.define(set, all);
        }
    }

    /// The variable that holds the lanes that have taken an exit. `break` needs none, since all lanes that entered a
    /// loop or a `switch` come back on at its end.
    fn exited_lanes(&self, exit: Exit) -> Option<Variable> {
        if let Some(block) = self.unmasked_blocks(exit).last() {
            return block.exited_lanes(exit);
        }
        match (&self.frames[self.target(exit)].construct, exit) {
            (Construct::Body(body), _) => Some(body.returned),
            (Construct::Loop(looping), Exit::Continue) => Some(looping.continued),
            (Construct::Arm(arm), _) => arm.continued(),
            _ => None,
        }
    }

    /// Turns off the lanes that have taken an exit.
    pub(super) fn drop_exited(&mut self, exit: Exit) {
        if let Some(set) = self.exited_lanes(exit) {
            let exited = self.get(set);
            self.mask = self.apply(Op::AndNot, self.mask, exited);
        }
    }

    /// Where to go, with the mask, once no lane is on.
    fn nearest_waiting(&mut self) -> Block {
        for frame in self.frames.iter().rev() {
            return match &frame.construct {
                Construct::Branch(_) => continue,
                Construct::Body(body) => body.end,
                Construct::Arm(arm) => arm.end,
                Construct::Loop(looping) if frame.taken.continues => looping.step,
                Construct::Loop(looping) => looping.end,
                Construct::Switch(switch) => switch.next_waiting(),
            };
        }
        unreachable!("lanes leave only a construct that is open")
    }

    /// Skips what follows if no lane is on.
    pub(super) fn skip_if_no_lanes(&mut self) {
        if self.reachable {
            let waiting = self.nearest_waiting();
            self.carry_mask();
            if self.mask == self.all_off {
                self.jump(waiting);
                self.enter_dead_end();
            } else {
                let any = self.any(self.mask);
                self.proceed_if(any, waiting);
            }
        }
    }

    /// A place that `goto` can lead to.
    pub(crate) fn label(&mut self) -> Block {
        self.block()
    }

    pub(crate) fn place_label(&mut self, label: Block) {
        self.note_goto(self.target(Exit::Return));
        self.jump_with_mask(label);
        self.reached.insert(label);
        self.enter_unsealed(label);
        self.take_carried_mask();
    }

    pub(crate) fn goto(&mut self, label: Block) {
        self.note_goto(self.target(Exit::Return));
        self.jump_with_mask(label);
        self.enter_dead_end();
    }

    /// Notes a jump that can enter or leave the frames from this position on.
    pub(super) fn note_goto(&mut self, outermost: usize) {
        let loc = self.loc();
        for frame in &mut self.frames[outermost..] {
            frame.first_goto.get_or_insert(loc);
        }
    }
}
