//! The table of passes, and the running of it on one function: order, timing, dumps and verification.
//!
//! `module` decides which functions go through it, and when.

mod call_graph;
mod module;

#[cfg(test)]
pub(crate) use module::Compiled;
pub(crate) use module::{prefers_wider, run};

use crate::ir::{self, Fault, Func, Symbol};
use crate::isa;
use crate::legalize::{canonical_types, coalesce, expand, pointer_casts, scalarize, split};
use crate::opt::{self, Context, Policy, Stage};
use std::ops::Range;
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

pub(crate) struct Pass {
    pub(crate) name: &'static str,
    need: Need,
    /// What rewrites may assume from this pass on.
    stage: Stage,
    fold: Fold,
    /// Says whether it changed the function.
    run: fn(&mut Func, &mut Context) -> bool,
}

macro_rules! passes {
    ($($name:literal $need:ident $stage:ident $fold:ident $run:expr;)*) => {
        &[$(Pass { name: $name, need: Need::$need, stage: Stage::$stage, fold: Fold::$fold, run: $run }),*]
    };
}

/// Every pass, in order. The first is run by `module`, which has the callees.
pub(crate) const PASSES: &[Pass] = passes! {
    "inline"          Required Wide      Now   |_, _| true;
    "pointer_casts"   Optional Wide      Now   pointer_casts::run;
    "addresses"       Optional Wide      Now   opt::addresses::run;
    "if_convert"      Optional Wide      Later opt::if_convert::run;
    "demanded_lanes"  Optional Wide      Later opt::demanded::run;
    "uniform_params"  Optional Wide      Now   opt::uniform_params::run;
    "unroll"          Optional Wide      Now   opt::unroll::run;
    "demanded_slots"  Optional Wide      Later opt::demanded::run_with_slots;
    "forward"         Optional Wide      Later opt::forward::run;
    "rotate"          Optional Wide      Now   opt::rotate::run;
    "hoist"           Optional Wide      Later opt::hoist::run;
    "reassociate"     Optional Wide      Later opt::addresses::reassociate;
    "coalesce"        Optional Addressed Later coalesce::run;
    "scalarize"       Required Addressed Now   scalarize::run;
    "narrow"          Optional Addressed Now   opt::narrow::run;
    "canonical_types" Optional Addressed Later canonical_types::run;
    "merge_loads"     Optional Addressed Later opt::forward::run;
    "contract"        Optional Addressed Later opt::contract::run;
    "expand"          Required Split     Later |func, cx| { expand::run(func, cx.machine); false };
    "split"           Required Split     Now   split::run;
    "hoist_again"     Optional Split     Later opt::hoist::run;
    "induction"       Optional Split     Later opt::induction::run;
    "order"           Required Split     Later opt::order::run;
};

/// The passes that simplify a function before its callers inline it. Each can give the earlier ones
/// more to do, so they repeat while addresses become plainer, counters become scalars, or loops unroll.
const SIMPLIFY: Range<usize> = 1..7;
const MOST_ROUNDS: usize = 4;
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
        let is_split = pass.stage == Stage::Split && pass.name != "expand";
        ir::verify::check(self.func, self.cx.module, is_split).map_err(|fault| {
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
            for row in SIMPLIFY {
                let changed = self.pass(row)?;
                again |= changed
                    && match PASSES[row].name {
                        "addresses" => self.func.uses_slots(),
                        name => matches!(name, "uniform_params" | "unroll"),
                    };
            }
            if !again {
                break;
            }
        }
        Ok(())
    }

    fn finish(&mut self, target: &isa::Target) -> Result<isa::Code, Fault> {
        for row in SIMPLIFY.end..PASSES.len() {
            self.pass(row)?;
        }
        let options = self.settings.back_end;
        self.timed(BACK_END, |func, cx| isa::compile(func, cx.module, target, &options))
    }
}
