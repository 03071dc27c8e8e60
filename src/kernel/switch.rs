//! `switch`.
//!
//! On a uniform value it is a search that ends in a jump, of which `opt::jump_tables` may make a table. On a varying
//! one it visits each case in turn, with the lanes that match it and those that fell through to it, and skips a case
//! that has neither.

use super::exits::{Construct, Exit, Frame};
use super::{Comparison, Kernel, Scalar};
use crate::ir::{Block, Op, Value};

/// More values than this are searched by halves.
const LINEAR_SEARCH: usize = 4;

pub(super) struct Switch {
    pub(super) end: Block,
    entry_mask: Value,
    cases: Vec<Case>,
    /// How many of the cases have begun.
    begun: usize,
    /// The selector, if it is varying.
    selector: Option<Value>,
}

struct Case {
    block: Block,
    values: Vec<u64>,
    is_default: bool,
}

impl Switch {
    pub(super) fn is_varying(&self) -> bool {
        self.selector.is_some()
    }

    /// The next place where lanes may be waiting.
    pub(super) fn next_waiting(&self) -> Block {
        self.cases.get(self.begun).filter(|_| self.is_varying()).map_or(self.end, |case| case.block)
    }
}

impl Kernel<'_> {
    /// Opens a `switch` on an integer. Each of `cases` lists the values that lead to one place, in the order
    /// in which [`Self::begin_case`] will reach them. Other values lead to the case numbered `default`.
    pub(crate) fn begin_switch(&mut self, selector: Value, cases: &[Vec<u64>], default: Option<usize>) {
        let end = self.block();
        let case = |(index, values): (usize, &Vec<u64>)| Case {
            block: self.block(),
            values: values.clone(),
            is_default: default == Some(index),
        };
        let cases: Vec<Case> = cases.iter().enumerate().map(case).collect();
        let varying = self.is_varying(selector);
        let switch = Switch { end, entry_mask: self.mask, cases, begun: 0, selector: varying.then_some(selector) };
        if varying {
            self.mask = self.all_off;
            self.jump_with_mask(switch.next_waiting());
        } else {
            let targets = switch.cases.iter().flat_map(|case| case.values.iter().map(|&value| (value, case.block)));
            let mut targets: Vec<_> = targets.collect();
            targets.sort_unstable();
            self.carry_mask();
            self.search(selector, &targets, default.map_or(end, |index| switch.cases[index].block));
        }
        self.enter_dead_end();
        self.open(Construct::Switch(switch));
    }

    /// Ends the current block with a search of `targets`, which are sorted as unsigned numbers.
    fn search(&mut self, selector: Value, targets: &[(u64, Block)], default: Block) {
        if targets.len() > LINEAR_SEARCH {
            let (low, high) = targets.split_at(targets.len() / 2);
            let upper = self.block();
            let is_low = self.compare_with(Comparison::Lt, selector, high[0].0);
            self.proceed_if(is_low, upper);
            self.search(selector, low, default);
            self.enter(upper);
            return self.search(selector, high, default);
        }
        for &(value, block) in targets {
            let differs = self.compare_with(Comparison::Ne, selector, value);
            self.proceed_if(differs, block);
        }
        self.jump(default);
    }

    fn compare_with(&mut self, comparison: Comparison, selector: Value, bits: u64) -> Value {
        let constant = self.constant(self.ty(selector), bits);
        self.compare(comparison, Scalar::U64, selector, constant)
    }

    /// The lanes whose selector is one of some values. A run of consecutive values takes one comparison.
    fn matching(&mut self, selector: Value, mut values: Vec<u64>) -> Value {
        values.sort_unstable();
        let mut matches = self.all_off;
        for run in values.chunk_by(|&value, &next| value + 1 == next) {
            let is_in_run = match *run {
                [first, .., last] => {
                    let offset = self.with_constant(Op::Sub, selector, first);
                    self.compare_with(Comparison::Le, offset, last - first)
                }
                _ => self.compare_with(Comparison::Eq, selector, run[0]),
            };
            matches = if matches == self.all_off { is_in_run } else { self.apply(Op::Or, matches, is_in_run) };
        }
        matches
    }

    /// Places the next case of the innermost `switch`.
    pub(crate) fn begin_case(&mut self) {
        let position = self.frames.iter().rposition(|frame| matches!(frame.construct, Construct::Switch(_)));
        let position = position.expect("a case stands inside a switch");
        let is_nested = position + 1 < self.frames.len();
        let Construct::Switch(switch) = &mut self.frames[position].construct else { return };
        switch.begun += 1;
        let Case { block, is_default, .. } = switch.cases[switch.begun - 1];
        let (entry_mask, next) = (switch.entry_mask, switch.next_waiting());
        let Some(selector) = switch.selector else {
            self.note_goto(position + 1);
            self.jump_with_mask(block);
            return self.enter_with_mask(block);
        };
        // The default case is found by the values that lead elsewhere.
        let values: Vec<u64> = if is_default {
            switch.cases.iter().filter(|case| !case.is_default).flat_map(|case| &case.values).copied().collect()
        } else {
            switch.cases[switch.begun - 1].values.clone()
        };
        if is_nested {
            self.refuse(self.loc(), "a case of a varying `switch` cannot stand inside an `if` or a loop");
        }
        let falls_through = self.reachable;
        self.jump_with_mask(block);
        self.enter(block);
        let listed = self.matching(selector, values);
        self.mask =
            if is_default { self.apply(Op::AndNot, entry_mask, listed) } else { self.restrict(entry_mask, listed) };
        if falls_through {
            let fallen = self.get(self.carried_mask);
            self.mask = self.apply(Op::Or, fallen, self.mask);
        }
        self.carry_mask();
        let any = self.any(self.mask);
        self.proceed_if(any, next);
    }

    pub(crate) fn end_switch(&mut self) {
        let Frame { construct: Construct::Switch(switch), taken, first_goto } = self.close() else {
            unreachable!("the innermost construct is a switch")
        };
        self.jump_with_mask(switch.end);
        if switch.is_varying() || taken.breaks {
            self.forbid_goto(first_goto);
            self.enter(switch.end);
            self.mask = switch.entry_mask;
            if taken.continues {
                self.drop_exited(Exit::Continue);
            }
            if taken.returns {
                self.drop_exited(Exit::Return);
            }
        } else {
            self.enter_with_mask(switch.end);
        }
        if taken.continues || taken.returns {
            self.skip_if_no_lanes();
        }
    }
}
