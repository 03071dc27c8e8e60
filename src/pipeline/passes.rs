//! The table of passes. Their order, timing, dumps, verification and `--disable-pass` all come from it.

use crate::analysis::cache::Analysis;
use crate::ir::Func;
use crate::legalize::{canonical_types, coalesce, expand, overlapping_loads, scalarize, split};
use crate::opt::{self, Context, Stage};

/// Whether a row runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Condition {
    Required,
    /// It only improves speed.
    Optional,
    /// Only if some pass has changed the function since the last such row.
    IfChanged,
}

/// Which walk over the module a pass is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// Once, when the function's callees have been simplified.
    Inline,
    /// Before the function's callers inline it. These passes repeat while one asks for that.
    Simplify(Repeat),
    /// Once, when the function's calls and its arguments are final. After a change, the simplifying passes run again.
    Specialize,
    /// Once, when the function's calls and its arguments are final.
    Finish,
}

/// When a change gives the passes before it more to do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repeat {
    Never,
    /// Plainer addresses may let a local leave memory.
    ForSlots,
    Always,
}

pub(crate) struct Pass {
    pub(crate) name: &'static str,
    pub(super) condition: Condition,
    pub(super) phase: Phase,
    /// What rewrites may assume from this pass on.
    pub(super) stage: Stage,
    /// The analyses that it may ask for. A debug build checks that it asks for no other.
    pub(super) needs: &'static [Analysis],
    /// The analyses that still hold after it has changed the function. The verifier checks the control flow's.
    pub(super) keeps: &'static [Analysis],
    /// Says whether it changed the function.
    pub(super) run: fn(&mut Func, &mut Context) -> bool,
}

impl Pass {
    pub(crate) fn is_optional(&self) -> bool {
        self.condition == Condition::Optional
    }
}

macro_rules! passes {
    ($($name:literal $condition:ident $phase:ident $(($repeat:ident))? $stage:ident [$($need:ident)*] [$($keep:ident)*] $run:expr;)*) => {
        &[$(Pass {
            name: $name,
            condition: Condition::$condition,
            phase: Phase::$phase $((Repeat::$repeat))?,
            stage: Stage::$stage,
            needs: &[$(Analysis::$need),*],
            keeps: &[$(Analysis::$keep),*],
            run: $run,
        }),*]
    };
}

/// Every pass, in order. A pass with no `fold` after it leaves its dead code to a later one.
pub(crate) const PASSES: &[Pass] = passes! {
    // Name           Runs      Phase              Stage     Needs               Keeps
    "inline"          Required  Inline             Wide      []                  []                  opt::inline::run;
    "fold"            IfChanged Inline             Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "small_copies"    Optional  Simplify(Never)    Wide      []                  [Cfg Loops]         opt::small_copies::run;
    "fold"            IfChanged Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "counter_facts"   Optional  Simplify(Never)    Wide      [Cfg Loops]         [Cfg Loops Aliases] opt::counter_facts::run;
    "pointer_casts"   Optional  Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::promote_slots::run;
    "fold"            IfChanged Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "addresses"       Optional  Simplify(ForSlots) Wide      [Loops]             [Cfg Loops]         opt::addresses::run;
    "fold"            IfChanged Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "low_lanes"       Optional  Simplify(ForSlots) Wide      [Cfg]               [Cfg Loops]         opt::low_lanes::run;
    "fold"            IfChanged Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "if_convert"      Optional  Simplify(Never)    Wide      [Cfg]               []                  opt::if_convert::run;
    "bypass_blends"   Optional  Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::bypass_blends::run;
    "demanded_lanes"  Optional  Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::demanded::run;
    "uniform_params"  Optional  Simplify(Always)   Wide      [Cfg]               [Cfg Loops]         opt::uniform_params::run;
    "fold"            IfChanged Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "unroll"          Optional  Simplify(Always)   Wide      [Cfg Loops]         []                  opt::unroll::run;
    "fold"            IfChanged Simplify(Never)    Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "contract"        Optional  Finish             Wide      [Cfg Loops]         [Cfg Loops Aliases] opt::contract::run;
    "assumptions"     Required  Specialize         Wide      [Cfg Loops]         [Cfg Loops]         opt::assumptions::run;
    "version_mask"    Optional  Specialize         Wide      []                  []                  opt::version_mask::run;
    "fold"            IfChanged Specialize         Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "trip_counters"   Optional  Finish             Wide      [Cfg Loops]         [Cfg Loops]         opt::trip_counters::run;
    "peel_tails"      Optional  Specialize         Wide      [Cfg Loops]         []                  opt::peel_tails::run;
    "fold"            IfChanged Specialize         Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "widen"           Optional  Specialize         Wide      [Cfg Loops Aliases] []                  opt::widen::run;
    "fold"            IfChanged Specialize         Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "coherent"        Required  Specialize         Wide      [Cfg]               []                  opt::coherent::run;
    "fold"            IfChanged Specialize         Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "origins"         Optional  Finish             Wide      [Cfg]               [Cfg Loops]         opt::origins::run;
    "version_loops"   Optional  Finish             Wide      [Cfg Loops Aliases] []                  opt::version_loops::run;
    "demanded_slots"  Optional  Finish             Wide      [Cfg Loops Aliases] [Cfg Loops Aliases] opt::demanded::run_with_slots;
    "forward"         Optional  Finish             Wide      [Cfg Loops Aliases] [Cfg Loops]         opt::forward::run;
    "rotate"          Optional  Finish             Wide      [Cfg Loops]         []                  opt::rotate::run;
    "fold"            IfChanged Finish             Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "if_convert_again" Optional  Finish             Wide      [Cfg]               []                  opt::if_convert::run_with_loads;
    "promote_memory"  Optional  Finish             Wide      [Cfg Loops Aliases] []                  opt::promote_memory::run;
    "fold"            IfChanged Finish             Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "merge_scalars"   Optional  Finish             Wide      [Cfg Loops Aliases] [Cfg Loops]         opt::merge_scalars::run;
    "fold"            IfChanged Finish             Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "hoist"           Optional  Finish             Wide      [Cfg Loops Aliases] [Cfg Loops Aliases] opt::hoist::run;
    "carry_stores"    Optional  Finish             Wide      [Cfg Loops Aliases] []                  opt::carry_stores::run;
    "unswitch"        Optional  Finish             Wide      [Cfg Loops]         []                  opt::unswitch::run;
    "fold"            IfChanged Finish             Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "unroll_counted"  Optional  Finish             Wide      [Cfg Loops]         []                  opt::unroll_counted::run;
    "fold"            IfChanged Finish             Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "nested_masks"    Optional  Finish             Wide      [Cfg]               [Cfg Loops]         opt::nested_masks::run;
    "fold"            IfChanged Finish             Wide      [Cfg]               [Cfg Loops]         opt::fold::run;
    "reassociate"     Optional  Finish             Wide      [Loops]             [Cfg Loops Aliases] opt::addresses::reassociate;
    "coalesce"        Optional  Finish             Addressed [Cfg Loops Aliases] []                  coalesce::run;
    "scalarize"       Required  Finish             Addressed [Loops Aliases]     []                  scalarize::run;
    "fold"            IfChanged Finish             Addressed [Cfg]               [Cfg Loops]         opt::fold::run;
    "thread_branches" Optional  Finish             Addressed [Cfg]               []                  opt::thread_branches::run;
    "fold"            IfChanged Finish             Addressed [Cfg]               [Cfg Loops]         opt::fold::run;
    "merge_again"     Optional  Finish             Addressed [Cfg Loops Aliases] [Cfg Loops]         opt::merge_scalars::run;
    "fold"            IfChanged Finish             Addressed [Cfg]               [Cfg Loops]         opt::fold::run;
    "narrow"          Optional  Finish             Addressed [Cfg]               [Cfg Loops]         opt::narrow::run;
    "fold"            IfChanged Finish             Addressed [Cfg]               [Cfg Loops]         opt::fold::run;
    "canonical_types" Optional  Finish             Addressed [Cfg]               [Cfg Loops]         canonical_types::run;
    "merge_loads"     Optional  Finish             Addressed [Cfg Loops Aliases] [Cfg Loops]         opt::forward::run;
    "overlapping_loads" Optional Finish            Addressed [Cfg Loops]         [Cfg Loops]         overlapping_loads::run;
    "lane_tables"     Optional  Finish             Addressed [Cfg Loops]         [Cfg Loops]         opt::lane_tables::run;
    "expand"          Required  Finish             Addressed []                  []                  expand::run;
    "split"           Required  Finish             Split     [Cfg Loops]         []                  split::run;
    "fold"            IfChanged Finish             Split     [Cfg]               [Cfg Loops]         opt::fold::run;
    "hoist_again"     Optional  Finish             Split     [Cfg Loops Aliases] [Cfg Loops Aliases] opt::hoist::run;
    "sink"            Optional  Finish             Split     [Cfg Loops]         [Cfg Loops]         opt::sink::run;
    "induction"       Optional  Finish             Split     [Cfg Loops]         []                  opt::induction::run;
    "jump_tables"     Optional  Finish             Split     [Cfg]               []                  opt::jump_tables::run;
    "order"           Required  Finish             Split     [Cfg Loops]         []                  opt::order::run;
};
