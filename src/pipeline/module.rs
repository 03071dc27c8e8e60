//! Takes a module through the pipeline, in three walks over its call graph:
//!
//! 1. Bottom up, each function inlines its callees, which are simple by then, and is simplified.
//! 2. Top down, a local function takes the constants that all its callers pass, and what nothing calls is dropped.
//! 3. Each function that is left is finished on its own.

use super::call_graph::CallGraph;
use super::runner::{Record, Runner};
use super::{PASSES, Settings, parallel};
use crate::analysis::calls::Calls;
use crate::ir::types::I64;
use crate::ir::{Definition, Fault, Func, Inline, Linkage, Machine, Module, Op, Symbol};
use crate::isa::{Code, Codes, Target};
use crate::legalize::alloca;
use crate::opt::arguments::Arguments;
use crate::opt::inline::Callee;
use crate::opt::{Callees, Context, Goal, Remark};
use cranelift_entity::SecondaryMap;
use std::time::Duration;

pub(crate) struct Compiled {
    /// Each function as the back end took it. What nothing needs is dropped.
    pub(crate) module: Module,
    pub(crate) code: Codes,
    /// In the order of the source.
    pub(crate) remarks: Vec<Remark>,
    /// Each pass's time, summed over functions and threads, if that was asked for.
    pub(crate) times: Vec<(&'static str, Duration)>,
    /// The module after each pass that was asked for.
    pub(crate) snapshots: Vec<(&'static str, Module)>,
}

/// A function on its way through.
struct Job {
    symbol: Symbol,
    func: Func,
    inline: Inline,
    record: Record,
    /// Whether it has been given constant arguments since it was simplified.
    is_bound: bool,
    /// Whether what is left of the module calls it, or takes its address.
    is_used_in_module: bool,
}

/// What every job reads. The module's functions have only their signatures.
struct Shared<'a> {
    module: &'a Module,
    graph: &'a CallGraph,
    machine: Machine,
    settings: &'a Settings,
    calls: Calls,
}

pub(crate) fn run(mut module: Module, target: &Target, settings: &Settings) -> Result<Compiled, Fault> {
    if !target.machine().has(Op::Alloca, I64, I64) {
        alloca::move_to_heap(&mut module);
    }
    let graph = CallGraph::new(&module);
    graph.drop_unused(&mut module);
    let (calls, jobs) = (Calls::new(&module), take_bodies(&mut module, &graph));
    let mut shared = Shared { module: &module, graph: &graph, machine: target.machine(), settings, calls };
    let simplified = shared.simplify_bottom_up(jobs)?;
    let (live, dead) = shared.bind_top_down(simplified)?;
    let finished = in_parallel(live, |job| shared.finish(job, target))?;

    let all_jobs: Vec<&Job> = finished.iter().map(|(job, _)| job).chain(&dead).collect();
    let (remarks, times, snapshots) = (remarks(&all_jobs), times(&all_jobs), snapshots(&module, settings, &all_jobs));
    let mut code = Codes::new();
    for job in dead {
        module.define(job.symbol, Definition::Dropped);
    }
    for (job, own_code) in finished {
        module.define(job.symbol, Definition::Function(Box::new(job.func), job.inline));
        code[job.symbol] = Some(own_code);
    }
    // The last passes may have removed the only use of a symbol.
    let graph = CallGraph::new(&module);
    graph.drop_unused(&mut module);
    for (symbol, own_code) in code.iter_mut() {
        own_code.take_if(|_| !graph.is_needed(symbol));
    }
    Ok(Compiled { module, code, remarks, times, snapshots })
}

/// Runs the passes that simplify each function, for something that is to be done before the whole pipeline runs.
pub(crate) fn prepare(module: &mut Module, target: &Target, settings: &Settings, goal: Goal) -> Result<(), Fault> {
    let mut settings = Settings { snapshots: Vec::new(), time_passes: false, ..settings.clone() };
    settings.policy.goal = goal;
    settings.disabled.extend(goal.passes_left_out().iter().map(|&name| name.into()));
    let graph = CallGraph::new(module);
    let (calls, jobs) = (Calls::new(module), take_bodies(module, &graph));
    let shared = Shared { module, graph: &graph, machine: target.machine(), settings: &settings, calls };
    for job in shared.simplify_bottom_up(jobs)? {
        module.define(job.symbol, Definition::Function(Box::new(job.func), job.inline));
    }
    Ok(())
}

/// Makes a job of each function that is needed, and leaves its signature in the module.
fn take_bodies(module: &mut Module, graph: &CallGraph) -> Vec<Job> {
    let mut jobs = Vec::new();
    for &symbol in &graph.order {
        let Definition::Function(func, inline) = &mut module.symbols[symbol].definition else { continue };
        let mut signature = Func::new(func.conv(), &[], &[]);
        signature.signature = func.signature.clone();
        let func = std::mem::replace(&mut **func, signature);
        jobs.push(Job {
            symbol,
            func,
            inline: *inline,
            record: Record::default(),
            is_bound: false,
            is_used_in_module: false,
        });
    }
    jobs
}

/// The results in the jobs' order, or the first job's fault.
fn in_parallel<T: Send>(jobs: Vec<Job>, work: impl Fn(Job) -> Result<T, Fault> + Sync) -> Result<Vec<T>, Fault> {
    parallel::map(jobs, |job| job.func.insts_made(), work).into_iter().collect()
}

impl Shared<'_> {
    fn with_runner<'r, T>(
        &'r self,
        job: &'r mut Job,
        callees: Callees<'r>,
        work: impl FnOnce(&mut Runner) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let cx = Context {
            callees,
            is_used_in_module: job.is_used_in_module,
            ..Context::new(self.module, &self.machine, self.settings.policy, &self.calls)
        };
        let (symbol, func, record) = (job.symbol, &mut job.func, &mut job.record);
        let mut runner = Runner { symbol, func, cx, settings: self.settings, record, needs_folding: false };
        let result = work(&mut runner);
        let Runner { func, cx, record, .. } = runner;
        for remark in cx.remarks {
            let cause = remark.cause.map(|(loc, reason)| (func.position(loc), reason));
            record.remarks.push(Remark { loc: func.position(remark.loc), cause, ..remark });
        }
        result.map_err(|fault| Fault { loc: func.position(fault.loc), ..fault })
    }

    /// Gives the jobs back with callees before their callers.
    fn simplify_bottom_up(&self, mut waiting: Vec<Job>) -> Result<Vec<Job>, Fault> {
        let level_of = |job: &Job| self.graph.levels[job.symbol];
        waiting.sort_by_key(|job| std::cmp::Reverse(level_of(job)));
        let mut done: Vec<(Job, Callee)> = Vec::with_capacity(waiting.len());
        let mut positions: SecondaryMap<Symbol, Option<usize>> = SecondaryMap::new();
        while let Some(level) = waiting.last().map(level_of) {
            let ready = waiting.split_off(waiting.partition_point(|job| level_of(job) > level));
            let callees =
                |symbol: Symbol| positions[symbol].map(|position| (&done[position].0.func, &done[position].1));
            for (job, callee) in in_parallel(ready, |job| self.simplify(job, &callees))? {
                positions[job.symbol] = Some(done.len());
                done.push((job, callee));
            }
        }
        Ok(done.into_iter().map(|(job, _)| job).collect())
    }

    fn simplify<'d>(
        &self,
        mut job: Job,
        done: &dyn Fn(Symbol) -> Option<(&'d Func, &'d Callee)>,
    ) -> Result<(Job, Callee), Fault> {
        let levels = self.with_runner(&mut job, &|symbol| done(symbol), |runner| {
            runner.inline()?;
            runner.simplify()?;
            Ok(runner.cx.inlined_levels)
        })?;
        let (linkage, references) = (self.module.symbols[job.symbol].linkage, self.graph.references[job.symbol]);
        let callee = Callee::new(&job.func, job.inline, linkage, references, levels, self.settings.policy);
        Ok((job, callee))
    }

    /// Parts the functions that are still needed from those that were inlined everywhere.
    /// Summarises those that are still called.
    fn bind_top_down(&mut self, jobs: Vec<Job>) -> Result<(Vec<Job>, Vec<Job>), Fault> {
        let optimize = self.settings.policy.optimize;
        let mut arguments = self.unknown_calls();
        let (mut live, mut dead) = (Vec::new(), Vec::new());
        for mut job in jobs.into_iter().rev() {
            if !arguments.is_used(job.symbol) {
                // Only its record is needed, and the memory of its body serves those that go on.
                job.func = Func::new(job.func.conv(), &[], &[]);
                dead.push(job);
                continue;
            }
            job.is_bound = optimize && arguments.bind(job.symbol, &mut job.func);
            if job.is_bound {
                // Folding carries the constants on to this function's own calls.
                self.with_runner(&mut job, &|_| None, |runner| runner.fold())?;
            }
            arguments.note_calls(&job.func);
            live.push(job);
        }
        for job in &mut live {
            job.is_used_in_module = arguments.is_called(job.symbol) || arguments.is_pointed_to(job.symbol);
        }
        for job in live.iter().rev().filter(|job| optimize && arguments.is_called(job.symbol)) {
            self.calls.summarize(job.symbol, &job.func, self.module);
        }
        Ok((live, dead))
    }

    /// Notes the functions that may be called with anything: from other objects, through data, or round a cycle.
    fn unknown_calls(&self) -> Arguments {
        let mut arguments = Arguments::default();
        self.graph.recursive.iter().for_each(|&symbol| arguments.note_unknown_calls(symbol));
        for (symbol, decl) in &self.module.symbols {
            if decl.linkage != Linkage::Local {
                arguments.note_unknown_calls(symbol);
            }
            if let Definition::Data(data) = &decl.definition {
                data.pointers.iter().for_each(|pointer| arguments.note_pointer(pointer.symbol));
            }
        }
        arguments
    }

    fn finish(&self, mut job: Job, target: &Target) -> Result<(Job, Code), Fault> {
        let is_bound = job.is_bound;
        let code = self.with_runner(&mut job, &|_| None, |runner| {
            if is_bound {
                runner.simplify()?;
            }
            runner.finish(target)
        })?;
        Ok((job, code))
    }
}

fn remarks(jobs: &[&Job]) -> Vec<Remark> {
    let mut remarks: Vec<Remark> = jobs.iter().flat_map(|job| &job.record.remarks).cloned().collect();
    remarks.sort_by(|a, b| (a.loc.bits(), &a.message).cmp(&(b.loc.bits(), &b.message)));
    remarks.dedup();
    remarks
}

/// The total for each name, in the order of the table.
fn times(jobs: &[&Job]) -> Vec<(&'static str, Duration)> {
    let mut totals: Vec<(&'static str, Duration)> = Vec::new();
    for &(name, time) in jobs.iter().flat_map(|job| &job.record.times) {
        match totals.iter_mut().find(|(known, _)| *known == name) {
            Some((_, total)) => *total += time,
            None => totals.push((name, time)),
        }
    }
    totals.sort_by_key(|&(name, _)| PASSES.iter().position(|pass| pass.name == name).unwrap_or(PASSES.len()));
    totals
}

fn snapshots(module: &Module, settings: &Settings, jobs: &[&Job]) -> Vec<(&'static str, Module)> {
    let mut snapshots = Vec::new();
    for (row, pass) in PASSES.iter().enumerate().filter(|(_, pass)| settings.wants_snapshot(pass)) {
        let mut module = module.clone();
        for job in jobs {
            let definition = match job.record.snapshots.iter().rfind(|&&(own_row, _)| own_row == row) {
                Some((_, func)) => Definition::Function(Box::new(func.clone()), job.inline),
                None => Definition::Dropped,
            };
            module.define(job.symbol, definition);
        }
        snapshots.push((pass.name, module));
    }
    snapshots
}
