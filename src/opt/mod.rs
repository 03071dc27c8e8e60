//! Passes that make wide CLIF faster.
//!
//! Each pass is a `run` that takes one function and says whether it changed it. A pass may leave
//! dead or foldable code behind: the pipeline folds after it.

pub(crate) mod address_builder;
pub(crate) mod addresses;
pub(crate) mod arguments;
pub(crate) mod blocks;
pub(crate) mod contract;
mod copy;
pub(crate) mod dead;
pub(crate) mod demanded;
pub(crate) mod fold;
pub(crate) mod forward;
pub(crate) mod hoist;
pub(crate) mod if_convert;
pub(crate) mod induction;
pub(crate) mod inline;
pub(crate) mod narrow;
pub(crate) mod order;
pub(crate) mod origins;
pub(crate) mod peel_tails;
pub(crate) mod rotate;
pub(crate) mod ssa;
pub(crate) mod uniform_params;
pub(crate) mod unroll;
pub(crate) mod version_loops;
pub(crate) mod width;

use crate::analysis::lanes::Addressing;
use crate::ir::{Class, Func, Machine, Module, Op, SourceLoc, Value};
use cranelift_entity::SecondaryMap;

/// What the user allows and asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// Run the passes that only improve speed.
    pub(crate) optimize: bool,
    pub(crate) addressing: Addressing,
    /// Unroll loops that have no pragma.
    pub(crate) unroll: bool,
    pub(crate) remarks: bool,
}

impl Default for Policy {
    fn default() -> Self {
        Self { optimize: true, addressing: Addressing::Bits32, unroll: true, remarks: false }
    }
}

/// How far a function has come, which limits the operations that a rewrite may introduce.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    /// Any operation, with promises not to overflow kept for lane analysis.
    Wide,
    /// Accesses are final, so those promises are dropped.
    Addressed,
    /// Only what the machine has.
    Split,
}

/// Something that a pass did or could not do, at its place in the source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Remark {
    pub(crate) loc: SourceLoc,
    pub(crate) message: String,
    /// Whether it reports slow code that is left, and not a success.
    pub(crate) missed: bool,
}

/// What a pass knows besides its function.
pub(crate) struct Context<'a> {
    /// For data and signatures: functions' bodies are out of it while passes run.
    pub(crate) module: &'a Module,
    pub(crate) machine: &'a Machine,
    pub(crate) policy: Policy,
    pub(crate) stage: Stage,
    /// Whether any function of the module sets the float mode.
    pub(crate) sets_float_mode: bool,
    pub(crate) remarks: Vec<Remark>,
}

impl Context<'_> {
    /// Reports a success.
    pub(crate) fn remark(&mut self, loc: SourceLoc, message: impl FnOnce() -> String) {
        if self.policy.remarks {
            self.remarks.push(Remark { loc, message: message(), missed: false });
        }
    }
}

/// How many instructions a function has, without its constants. One with a `foreach` counts twice, for the tail
/// that is still to be made.
pub(crate) fn count_insts(func: &Func) -> usize {
    let (mut count, mut copies) = (0, 1);
    for inst in func.each_inst() {
        match func.op(inst) {
            Op::WholeGang => copies = 2,
            op if op.class() == Class::Constant || op == Op::Splat => {}
            _ => count += 1,
        }
    }
    count * copies
}

/// How many times each value is used.
pub(crate) fn count_uses(func: &Func) -> SecondaryMap<Value, u32> {
    let mut counts = SecondaryMap::with_capacity(func.clif.dfg.num_values());
    for inst in func.each_inst() {
        func.uses(inst).for_each(|value| counts[value] += 1);
    }
    counts
}
