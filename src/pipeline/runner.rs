//! Takes one function through rows of the table of passes, with their timing, dumps and verification.

use super::Settings;
use super::passes::{Condition, PASSES, Pass, Phase, Repeat};
use crate::ir::verify::{self, Form};
use crate::ir::{Fault, Func, Symbol, tile};
use crate::isa::{Code, Target};
use crate::opt::{Context, Remark, Stage};
use std::time::{Duration, Instant};

/// How many times the simplifying passes may run.
const MOST_ROUNDS: usize = 4;

/// What running passes on one function leaves besides the function.
#[derive(Default)]
pub(super) struct Record {
    pub(super) remarks: Vec<Remark>,
    /// Each pass that ran, or the back end, with its time, if that was asked for.
    pub(super) times: Vec<(&'static str, Duration)>,
    /// By row. A pass that runs twice leaves two, of which the later counts.
    pub(super) snapshots: Vec<(usize, Func)>,
}

impl Settings {
    pub(super) fn wants_snapshot(&self, pass: &Pass) -> bool {
        self.snapshots.iter().any(|name| name == pass.name || name == "all" && pass.condition != Condition::IfChanged)
    }
}

pub(super) struct Runner<'a> {
    pub(super) symbol: Symbol,
    pub(super) func: &'a mut Func,
    pub(super) cx: Context<'a>,
    pub(super) settings: &'a Settings,
    pub(super) record: &'a mut Record,
    /// Whether anything has changed since the last fold.
    pub(super) needs_folding: bool,
}

impl Runner<'_> {
    /// Folds a function that has been changed from outside.
    pub(super) fn fold(&mut self) -> Result<(), Fault> {
        self.needs_folding = true;
        let fold = PASSES.iter().find(|pass| pass.condition == Condition::IfChanged).expect("the table has a fold");
        self.run(fold).map(|_| ())
    }

    /// Inlines the callees that the context gives, and folds what the front end has built.
    pub(super) fn inline(&mut self) -> Result<(), Fault> {
        self.needs_folding = true;
        for row in rows(|phase| phase == Phase::Inline) {
            self.run_with_fold(row)?;
        }
        Ok(())
    }

    pub(super) fn simplify(&mut self) -> Result<(), Fault> {
        for _ in 0..MOST_ROUNDS {
            let mut needs_another = false;
            for row in rows(|phase| matches!(phase, Phase::Simplify(_))) {
                let changed = self.run_with_fold(row)?;
                needs_another |= match PASSES[row].phase {
                    Phase::Simplify(Repeat::Always) => changed,
                    Phase::Simplify(Repeat::ForSlots) => changed && self.func.uses_slots(),
                    _ => false,
                };
            }
            if !needs_another {
                break;
            }
        }
        Ok(())
    }

    /// Runs the rest of the passes, and then the back end.
    pub(super) fn finish(&mut self, target: &Target) -> Result<Code, Fault> {
        for row in rows(|phase| matches!(phase, Phase::Specialize | Phase::Finish)) {
            if self.run_with_fold(row)? && PASSES[row].phase == Phase::Specialize {
                self.simplify()?;
            }
        }
        tile::check(self.func, self.cx.machine)?;
        let options = self.settings.back_end;
        self.timed("back_end", |func, cx| target.backend().compile(func, cx.module, target, &options))
    }

    /// Runs a pass, and the `fold` after it if there is one, so that a dump shows no dead code.
    /// Says whether the pass changed anything.
    fn run_with_fold(&mut self, row: usize) -> Result<bool, Fault> {
        let changed = self.run(&PASSES[row])?;
        let fold = PASSES.get(row + 1).filter(|next| next.condition == Condition::IfChanged);
        if let Some(fold) = fold {
            self.run(fold)?;
        }
        for (row, pass) in PASSES.iter().enumerate().skip(row).take(1 + usize::from(fold.is_some())) {
            if self.settings.wants_snapshot(pass) {
                self.record.snapshots.push((row, self.func.clone()));
            }
        }
        Ok(changed)
    }

    fn run(&mut self, pass: &Pass) -> Result<bool, Fault> {
        let is_on = match pass.condition {
            Condition::Required => true,
            Condition::Optional => {
                self.cx.policy.optimize && !self.settings.disabled.iter().any(|name| name == pass.name)
            }
            Condition::IfChanged => self.needs_folding,
        };
        (self.cx.stage, self.cx.analyses.allowed) = (pass.stage, pass.needs);
        let changed = is_on && self.timed(pass.name, pass.run);
        if changed {
            self.needs_folding = pass.condition != Condition::IfChanged;
            self.cx.analyses.keep(pass.keeps);
        }
        if is_on && self.settings.verify {
            self.verify(pass, changed)?;
        }
        Ok(changed)
    }

    fn timed<T>(&mut self, name: &'static str, work: impl FnOnce(&mut Func, &mut Context) -> T) -> T {
        let start = self.settings.time_passes.then(Instant::now);
        let result = work(self.func, &mut self.cx);
        self.record.times.extend(start.map(|start| (name, start.elapsed())));
        result
    }

    fn verify(&self, pass: &Pass, changed: bool) -> Result<(), Fault> {
        let form = if pass.stage == Stage::Split { Form::Split } else { Form::Wide };
        let mut checked = if changed { verify::check(self.func, self.cx.module, form) } else { Ok(()) };
        if checked.is_ok() && !self.cx.analyses.is_current(self.func) {
            checked = Err(Fault { loc: Default::default(), message: "it keeps control flow that it changed".into() });
        }
        let name = &self.cx.module.symbols[self.symbol].name;
        checked.map_err(|fault| Fault {
            message: format!("internal error in `{name}` after `{}`: {}", pass.name, fault.message),
            ..fault
        })
    }
}

/// The rows of some phases, without the folds, which run with the pass before them.
fn rows(is_wanted: impl Fn(Phase) -> bool) -> impl Iterator<Item = usize> {
    (0..PASSES.len()).filter(move |&row| is_wanted(PASSES[row].phase) && PASSES[row].condition != Condition::IfChanged)
}
