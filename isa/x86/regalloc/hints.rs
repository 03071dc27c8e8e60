//! Finds the values that should share a register, so that no copy is needed between them.
//!
//! ```text
//! loop(i):
//!     t = add i, x        without AVX, this overwrites its first operand
//!     next = shl t, 1     and so does this
//!     jump loop(next)
//! ```
//!
//! `next` is passed to `i`, and the two are never live together, so they form a *bundle*. The members of a bundle
//! share one spill slot, and each prefers the register that the bundle had last.
//!
//! `t` is in no such bundle, but `next` will overwrite it. So `t` has a *hint* to be made in that bundle's register.
//! In the same way, a value that a call needs in a certain register has a hint for that one.
//!
//! Correctness never depends on a preference or a hint. One that cannot be met only costs a move.

use super::flow::{ControlFlow, Position};
use super::liveness::Liveness;
use super::register_set::Register;
use crate::isa::x86::body::Body;
use crate::isa::x86::inst::Role;
use crate::isa::x86::registers::Reg;
use smallvec::SmallVec;

/// A bundle is named by the number of one of its members. Most values are alone in theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct BundleId(pub(super) u32);

impl BundleId {
    #[inline]
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The positions from the start of a bundle's first live range to the end of its last, both included.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Span {
    pub(super) start: Position,
    pub(super) end: Position,
}

#[derive(Clone, Copy)]
pub(super) struct ValueHints {
    pub(super) bundle: BundleId,
    /// The bundle whose register it should be made in: that of a result which will overwrite it, or else its own.
    pub(super) hinted_bundle: BundleId,
    /// The register that an instruction will need it in, or need such a result in.
    pub(super) hinted_register: Option<Register>,
}

pub(super) struct Hints {
    /// By value.
    pub(super) values: Vec<ValueHints>,
    /// By bundle.
    pub(super) spans: Vec<Span>,
}

impl Hints {
    pub(super) fn new(body: &Body, flow: &ControlFlow, live: &Liveness, has_avx: bool) -> Self {
        let mut bundles = Bundles::new(flow, live);
        bundles.join_params_with_args(body, live);
        let values = (0..body.regs.len()).map(|value| {
            let bundle = bundles.find(value);
            ValueHints { bundle, hinted_bundle: bundle, hinted_register: None }
        });
        let mut hints = Self { values: values.collect(), spans: bundles.spans };
        hints.hint_fixed_uses(body);
        hints.pass_hints_to_tied_operands(body, flow, live, has_avx);
        hints
    }

    #[inline]
    pub(super) fn of(&self, value: Reg) -> &ValueHints {
        &self.values[value.vreg()]
    }

    /// If instructions need a value in several registers, the first of them decides.
    fn hint_fixed_uses(&mut self, body: &Body) {
        for fixed in body.insts().filter_map(|inst| body.fixed_regs(inst)) {
            for (value, reg) in fixed.uses() {
                self.values[value.vreg()].hinted_register.get_or_insert(Register::of(reg));
            }
        }
    }

    /// Goes backward, so that a hint passes up a whole chain of instructions that each overwrite the last result.
    fn pass_hints_to_tied_operands(&mut self, body: &Body, flow: &ControlFlow, live: &Liveness, has_avx: bool) {
        for (number, block) in body.blocks.iter().enumerate().rev() {
            for (inst, position) in block.insts.iter().zip(flow.positions(number)).rev() {
                let Some(tied) = inst.tied(has_avx) else { continue };
                let range = live.range(inst[tied]);
                let result = *self.of(inst[Role::Dst]);
                let operand = &mut self.values[inst[tied].vreg()];
                let dies_here = range.end == position;
                let is_alone_in_bundle =
                    self.spans[operand.bundle.index()] == Span { start: range.start, end: range.end };
                if dies_here && is_alone_in_bundle {
                    operand.hinted_bundle = result.hinted_bundle;
                    operand.hinted_register = operand.hinted_register.or(result.hinted_register);
                }
            }
        }
    }
}

/// Bundles while they are being formed, as a union-find forest over the values.
struct Bundles<'a> {
    flow: &'a ControlFlow,
    /// By value. A value that is its own parent names its bundle.
    parents: Vec<u32>,
    /// By bundle.
    spans: Vec<Span>,
}

impl<'a> Bundles<'a> {
    fn new(flow: &'a ControlFlow, live: &Liveness) -> Self {
        let spans = live.ranges.iter().map(|range| Span { start: range.start, end: range.end }).collect();
        Self { flow, parents: (0..live.ranges.len() as u32).collect(), spans }
    }

    fn find(&mut self, mut value: usize) -> BundleId {
        while self.parents[value] as usize != value {
            let grandparent = self.parents[self.parents[value] as usize];
            self.parents[value] = grandparent;
            value = grandparent as usize;
        }
        BundleId(value as u32)
    }

    /// Joins the bundles of two values, unless their spans overlap.
    fn try_join(&mut self, kept: Reg, absorbed: Reg) {
        let (kept, absorbed) = (self.find(kept.vreg()), self.find(absorbed.vreg()));
        let earlier = self.spans[kept.index()].min(self.spans[absorbed.index()]);
        let later = self.spans[kept.index()].max(self.spans[absorbed.index()]);
        // One instruction can read the end of one span and write the start of the other. That does not hold at the
        // start of a block, as its parameters are written before its first instruction reads anything.
        let only_touch = earlier.end == later.start && !self.flow.is_start_of_block(later.start);
        if kept != absorbed && (earlier.end < later.start || only_touch) {
            self.parents[absorbed.index()] = kept.0;
            self.spans[kept.index()] = Span { start: earlier.start, end: later.end };
        }
    }

    fn join_params_with_args(&mut self, body: &Body, live: &Liveness) {
        for (number, block) in body.blocks.iter().enumerate() {
            for (index, &param) in block.params.iter().enumerate() {
                let predecessors = self.flow.earlier_predecessors(number).iter();
                let mut chain: SmallVec<[Reg; 4]> = predecessors.map(|&from| body.blocks[from].args[index]).collect();
                let block_start = self.flow.positions(number).start;
                chain.retain(|arg| !body.is_constant(*arg) && live.range(*arg).end < block_start);
                // A span covers the gaps between its members. Joining them in order keeps it from covering the next.
                chain.sort_by_key(|&arg| live.range(arg).start);
                chain.push(param);
                for pair in chain.windows(2) {
                    self.try_join(pair[0], pair[1]);
                }
            }
            // A backward jump's arguments come after the parameters, so they are joined when the jump is reached.
            for &header in block.successors.iter().filter(|&&successor| successor <= number) {
                for (&param, &arg) in body.blocks[header].params.iter().zip(&block.args) {
                    if !body.is_constant(arg) {
                        self.try_join(param, arg);
                    }
                }
            }
        }
    }
}
