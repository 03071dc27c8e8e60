//! Passes that make wide CLIF faster.
//!
//! Each pass is a `run` that takes one function and says whether it changed it. A pass may leave
//! dead or foldable code behind: a later row of the pipeline folds it.

pub(crate) mod address_builder;
pub(crate) mod addresses;
pub(crate) mod arguments;
pub(crate) mod assumptions;
mod blocks;
pub(crate) mod bounds_checks;
pub(crate) mod bypass_blends;
pub(crate) mod carry_stores;
pub(crate) mod coherent;
pub(crate) mod contract;
mod copy;
pub(crate) mod counter_facts;
mod dead;
mod debug;
pub(crate) mod demanded;
mod duplicate;
pub(crate) mod fold;
pub(crate) mod forward;
pub(crate) mod hoist;
pub(crate) mod if_convert;
pub(crate) mod induction;
pub(crate) mod inline;
pub(crate) mod jump_tables;
pub(crate) mod lane_tables;
pub(crate) mod low_lanes;
pub(crate) mod merge_scalars;
pub(crate) mod narrow;
pub(crate) mod nested_masks;
pub(crate) mod order;
pub(crate) mod origins;
pub(crate) mod peel_tails;
pub(crate) mod promote_memory;
pub(crate) mod promote_slots;
pub(crate) mod rotate;
pub(crate) mod sink;
pub(crate) mod small_copies;
mod split_copies;
mod ssa;
pub(crate) mod thread_branches;
pub(crate) mod trip_counters;
pub(crate) mod uniform_params;
pub(crate) mod unroll;
pub(crate) mod unroll_counted;
pub(crate) mod unswitch;
pub(crate) mod variables;
pub(crate) mod version_loops;
pub(crate) mod version_mask;
pub(crate) mod widen;

use crate::analysis::alias::Aliases;
use crate::analysis::cache::Cache;
use crate::analysis::calls::Calls;
use crate::analysis::dependence::Dependences;
use crate::analysis::lanes::{Addressing, LaneAnalysis};
use crate::ir::{Block, Cfg, Class, Func, Loops, Machine, Module, Op, SourceLoc, Symbol, Value};
use cranelift_entity::SecondaryMap;
use std::rc::Rc;

/// What the user allows and asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Policy {
    /// Run the passes that only improve speed.
    pub(crate) optimize: bool,
    pub(crate) addressing: Addressing,
    /// Unroll loops that have no pragma.
    pub(crate) unroll: bool,
    /// Add up floats in another order.
    pub(crate) reorder_floats: bool,
    /// How many rounds run together in each loop that allows it, if that is not left to their cost. A power of two.
    pub(crate) rounds_at_once: Option<u32>,
    /// Whether lanes are set aside in each loop that allows it, or in none, if that is not left to their cost.
    pub(crate) regroup: Option<bool>,
    pub(crate) remarks: bool,
    pub(crate) goal: Goal,
}

/// What a function is being simplified for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Goal {
    MachineCode,
    /// Scalar code must stay scalar.
    Vectorizing,
    /// Every call that can be is inlined, and the accesses keep their indices.
    BoundsChecks,
}

impl Goal {
    /// The optional passes that would be in the way.
    pub(crate) fn passes_left_out(self) -> &'static [&'static str] {
        match self {
            Self::MachineCode => &[],
            Self::Vectorizing => &["small_copies", "unroll"],
            Self::BoundsChecks => &["addresses", "low_lanes"],
        }
    }
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            optimize: true,
            addressing: Addressing::Bits32,
            unroll: true,
            reorder_floats: false,
            rounds_at_once: None,
            regroup: None,
            remarks: false,
            goal: Goal::MachineCode,
        }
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
    /// Another place that explains it, with what happens there.
    pub(crate) cause: Option<(SourceLoc, &'static str)>,
}

/// Gives a callee that is ready to be inlined, with its body.
pub(crate) type Callees<'a> = &'a dyn Fn(Symbol) -> Option<(&'a Func, &'a inline::Callee)>;

/// What a pass knows besides its function.
pub(crate) struct Context<'a> {
    /// For data and signatures: functions' bodies are out of it while passes run.
    pub(crate) module: &'a Module,
    pub(crate) machine: &'a Machine,
    pub(crate) policy: Policy,
    pub(crate) stage: Stage,
    /// The stage at which the function was last folded.
    pub(crate) folded_stage: Stage,
    pub(crate) calls: &'a Calls,
    pub(crate) callees: Callees<'a>,
    /// How many functions lie inlined inside one another in this one.
    pub(crate) inlined_levels: u32,
    /// Whether the module still calls this function, or takes its address.
    pub(crate) is_used_in_module: bool,
    pub(crate) analyses: Cache<'a>,
    pub(crate) remarks: Vec<Remark>,
}

impl<'a> Context<'a> {
    /// For a function that is yet to go through any pass, and has nothing to inline.
    pub(crate) fn new(module: &'a Module, machine: &'a Machine, policy: Policy, calls: &'a Calls) -> Self {
        let (analyses, remarks) = (Cache::default(), Vec::new());
        let stage = Stage::Wide;
        Self {
            module,
            machine,
            policy,
            stage,
            folded_stage: stage,
            calls,
            callees: &|_| None,
            inlined_levels: 0,
            is_used_in_module: false,
            analyses,
            remarks,
        }
    }

    pub(crate) fn cfg(&mut self, func: &Func) -> Rc<Cfg> {
        self.analyses.cfg(func)
    }

    /// The control flow after a pass has changed it.
    pub(crate) fn renew_cfg(&mut self, func: &Func) -> Rc<Cfg> {
        self.analyses.forget_all();
        self.cfg(func)
    }

    pub(crate) fn loops(&mut self, func: &Func) -> Rc<Loops> {
        self.analyses.loops(func)
    }

    pub(crate) fn aliases(&mut self, func: &Func) -> Rc<Aliases<'a>> {
        self.analyses.aliases(func, self.module)
    }

    /// It works out each address when it is asked, so a pass makes its own.
    pub(crate) fn lanes(&mut self, func: &Func) -> LaneAnalysis {
        LaneAnalysis::new(self.loops(func), self.policy.addressing)
    }

    pub(crate) fn dependences(&mut self, func: &Func) -> Dependences<'a> {
        Dependences { aliases: self.aliases(func), lanes: self.lanes(func) }
    }

    /// Reports a success.
    pub(crate) fn remark(&mut self, loc: SourceLoc, message: impl FnOnce() -> String) {
        if self.policy.remarks {
            self.remarks.push(Remark { loc, message: message(), missed: false, cause: None });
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

/// Whether a loop asks not to be copied, as the one that takes the last rounds after a wide loop does.
fn is_kept_single(func: &Func, header: Block) -> bool {
    func.insts(header).any(|inst| func.op(inst) == Op::Unroll(1))
}

/// How many times each value is used.
pub(crate) fn count_uses(func: &Func) -> SecondaryMap<Value, u32> {
    let mut counts = func.dense_map();
    for inst in func.each_inst() {
        func.for_each_use(inst, |value| counts[value] += 1);
    }
    counts
}
