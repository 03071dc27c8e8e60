//! The table of passes, and the running of it on one function: order, timing, dumps and verification.
//!
//! `module` decides which functions go through it, and when.

mod call_graph;
mod module;
mod widening;

#[cfg(test)]
pub(crate) use module::Compiled;
pub(crate) use module::run;
pub(crate) use widening::{Widening, widenings};

use crate::ir::verify::{self, Form};
use crate::ir::{Fault, Func, Symbol};
use crate::isa;
use crate::legalize::{canonical_types, coalesce, expand, pointer_casts, scalarize, split};
use crate::opt::{self, Context, Policy, Stage};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Required,
    /// It only improves speed.
    Optional,
}

/// When to fold what a pass has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fold {
    Now,
    /// The next pass does not mind dead or foldable code.
    Later,
}

/// Which walk over the module a pass is part of.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Phase {
    /// Run by `module`, which has the callees.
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
enum Repeat {
    Never,
    /// Plainer addresses may let a local leave memory.
    ForSlots,
    Always,
}

pub(crate) struct Pass {
    pub(crate) name: &'static str,
    need: Need,
    phase: Phase,
    /// What rewrites may assume from this pass on.
    stage: Stage,
    fold: Fold,
    /// Says whether it changed the function.
    run: fn(&mut Func, &mut Context) -> bool,
}

macro_rules! passes {
    ($($name:literal $need:ident $phase:ident $(($repeat:ident))? $stage:ident $fold:ident $run:expr;)*) => {
        &[$(Pass {
            name: $name,
            need: Need::$need,
            phase: Phase::$phase $((Repeat::$repeat))?,
            stage: Stage::$stage,
            fold: Fold::$fold,
            run: $run,
        }),*]
    };
}

/// Every pass, in order.
pub(crate) const PASSES: &[Pass] = passes! {
    "inline"          Required Inline             Wide      Now   |_, _| true;
    "pointer_casts"   Optional Simplify(Never)    Wide      Now   pointer_casts::run;
    "addresses"       Optional Simplify(ForSlots) Wide      Now   opt::addresses::run;
    "if_convert"      Optional Simplify(Never)    Wide      Later opt::if_convert::run;
    "demanded_lanes"  Optional Simplify(Never)    Wide      Later opt::demanded::run;
    "uniform_params"  Optional Simplify(Always)   Wide      Now   opt::uniform_params::run;
    "unroll"          Optional Simplify(Always)   Wide      Now   opt::unroll::run;
    "contract"        Optional Finish             Wide      Later opt::contract::run;
    "peel_tails"      Optional Specialize         Wide      Now   opt::peel_tails::run;
    "origins"         Optional Finish             Wide      Later opt::origins::run;
    "version_loops"   Optional Finish             Wide      Later opt::version_loops::run;
    "demanded_slots"  Optional Finish             Wide      Later opt::demanded::run_with_slots;
    "forward"         Optional Finish             Wide      Later opt::forward::run;
    "rotate"          Optional Finish             Wide      Now   opt::rotate::run;
    "hoist"           Optional Finish             Wide      Later opt::hoist::run;
    "reassociate"     Optional Finish             Wide      Later opt::addresses::reassociate;
    "coalesce"        Optional Finish             Addressed Later coalesce::run;
    "scalarize"       Required Finish             Addressed Now   scalarize::run;
    "narrow"          Optional Finish             Addressed Now   opt::narrow::run;
    "canonical_types" Optional Finish             Addressed Later canonical_types::run;
    "merge_loads"     Optional Finish             Addressed Later opt::forward::run;
    "expand"          Required Finish             Addressed Later expand::run;
    "split"           Required Finish             Split     Now   split::run;
    "hoist_again"     Optional Finish             Split     Later opt::hoist::run;
    "induction"       Optional Finish             Split     Later opt::induction::run;
    "order"           Required Finish             Split     Later opt::order::run;
};

/// How many times the simplifying passes may run.
const MOST_ROUNDS: usize = 4;
/// The row of `inline`.
const INLINE: usize = 0;
/// Rows of the time table that are not passes.
const FOLD: usize = PASSES.len();
const BACK_END: usize = PASSES.len() + 1;

impl Pass {
    pub(crate) fn is_optional(&self) -> bool {
        self.need == Need::Optional
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) policy: Policy,
    pub(crate) back_end: isa::Options,
    /// Verify each function after each pass.
    pub(crate) verify: bool,
    /// Optional passes to leave out, by name.
    pub(crate) disabled: Vec<String>,
    /// Passes after which to keep a copy of the whole module, by name.
    pub(crate) snapshots: Vec<String>,
    pub(crate) time_passes: bool,
}

/// What running passes on one function leaves besides the function.
#[derive(Default)]
struct Record {
    remarks: Vec<opt::Remark>,
    /// By row of [`PASSES`], and then [`FOLD`] and [`BACK_END`]. Empty unless asked for.
    times: Vec<Duration>,
    /// By row. A pass that runs twice leaves two, of which the later counts.
    snapshots: Vec<(usize, Func)>,
}

/// Takes one function through passes.
struct Runner<'a> {
    symbol: Symbol,
    func: &'a mut Func,
    cx: Context<'a>,
    settings: &'a Settings,
    record: &'a mut Record,
    /// Whether anything has changed since the last fold.
    is_dirty: bool,
}

impl Runner<'_> {
    fn timed<T>(&mut self, row: usize, work: impl FnOnce(&mut Func, &mut Context) -> T) -> T {
        let start = self.settings.time_passes.then(Instant::now);
        let result = work(self.func, &mut self.cx);
        if let Some(start) = start {
            self.record.times.resize(BACK_END + 1, Duration::ZERO);
            self.record.times[row] += start.elapsed();
        }
        result
    }

    fn fold(&mut self) {
        self.timed(FOLD, opt::fold::run);
        self.is_dirty = false;
    }

    /// Runs one row of the table, and says whether the pass changed anything.
    fn pass(&mut self, row: usize) -> Result<bool, Fault> {
        let pass = &PASSES[row];
        let is_named = |names: &[String]| names.iter().any(|name| name == pass.name);
        let is_off = pass.is_optional() && (!self.cx.policy.optimize || is_named(&self.settings.disabled));
        self.cx.stage = pass.stage;
        let changed = !is_off && self.timed(row, pass.run);
        self.is_dirty |= changed;
        if changed {
            self.verify(pass, "")?;
        }
        if self.is_dirty && pass.fold == Fold::Now {
            self.fold();
            self.verify(pass, " and folding")?;
        }
        if is_named(&self.settings.snapshots) {
            self.record.snapshots.push((row, self.func.clone()));
        }
        Ok(changed)
    }

    fn verify(&self, pass: &Pass, step: &str) -> Result<(), Fault> {
        if !self.settings.verify {
            return Ok(());
        }
        let form = if pass.stage == Stage::Split { Form::Split } else { Form::Wide };
        verify::check(self.func, self.cx.module, form).map_err(|fault| {
            let name = &self.cx.module.symbols[self.symbol].name;
            Fault {
                message: format!("internal error in `{name}` after `{}`{step}: {}", pass.name, fault.message),
                ..fault
            }
        })
    }

    fn simplify(&mut self) -> Result<(), Fault> {
        for _ in 0..MOST_ROUNDS {
            let mut again = false;
            for (row, pass) in PASSES.iter().enumerate() {
                let Phase::Simplify(repeat) = pass.phase else { continue };
                if self.pass(row)? {
                    again |= repeat == Repeat::Always || repeat == Repeat::ForSlots && self.func.uses_slots();
                }
            }
            if !again {
                break;
            }
        }
        Ok(())
    }

    fn finish(&mut self, target: &isa::Target) -> Result<isa::Code, Fault> {
        for (row, pass) in PASSES.iter().enumerate() {
            if matches!(pass.phase, Phase::Specialize | Phase::Finish) {
                let changed = self.pass(row)?;
                if changed && pass.phase == Phase::Specialize {
                    self.simplify()?;
                }
            }
        }
        let options = self.settings.back_end;
        self.timed(BACK_END, |func, cx| target.backend().compile(func, cx.module, target, &options))
    }
}
