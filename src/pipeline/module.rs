//! Takes a module through the pipeline: bottom up to simplify and inline, top down to pass constants,
//! and then each function on its own. Large modules use every core, and give the same bytes.

use super::call_graph::CallGraph;
use super::{BACK_END, INLINE, PASSES, Pass, Record, Runner, Settings};
use crate::analysis::float_mode;
use crate::ir::{Definition, Fault, Func, Inline, Linkage, Machine, Module, Symbol};
use crate::isa::{Code, Target};
use crate::opt::arguments::Arguments;
use crate::opt::inline::{self, Callee};
use crate::opt::{Context, Remark, Stage, count_insts};
use cranelift_entity::SecondaryMap;
use std::sync::Mutex;
use std::time::Duration;

/// Below this many instructions, starting a thread costs more than it saves.
const PARALLEL_SIZE: usize = 2000;

pub(crate) struct Compiled {
    /// Each function as the back end took it. What nothing needs is dropped.
    pub(crate) module: Module,
    pub(crate) code: SecondaryMap<Symbol, Option<Code>>,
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
}

/// What every job reads. The module's functions have only their signatures.
struct Shared<'a> {
    module: &'a Module,
    machine: Machine,
    settings: &'a Settings,
    sets_float_mode: bool,
}

pub(crate) fn run(mut module: Module, target: &Target, settings: &Settings) -> Result<Compiled, Fault> {
    let graph = CallGraph::new(&module);
    graph.drop_unused(&mut module);
    let sets_float_mode = float_mode::is_ever_set(&module);
    let jobs = graph.order.iter().filter_map(|&symbol| take_body(&mut module, symbol)).collect();
    let shared = Shared { module: &module, machine: target.machine(), settings, sets_float_mode };
    let simplified = shared.simplify_bottom_up(&graph, jobs)?;
    let (live, dead) = shared.bind_top_down(&graph, simplified);
    let finished = in_parallel(live, |mut job| {
        let is_bound = job.is_bound;
        let code = shared.with_runner(&mut job, |runner| {
            if is_bound {
                runner.simplify()?;
            }
            runner.finish(target)
        })?;
        Ok((job, code))
    })?;

    let records = || finished.iter().map(|(job, _)| job).chain(&dead).map(|job| (job.symbol, &job.record));
    let (remarks, times, snapshots) = (remarks(records()), times(records()), snapshots(&module, settings, records()));
    let mut code = SecondaryMap::new();
    dead.iter().for_each(|job| module.define(job.symbol, Definition::Dropped));
    for (job, own) in finished {
        module.define(job.symbol, Definition::Function(Box::new(job.func), job.inline));
        code[job.symbol] = Some(own);
    }
    let graph = CallGraph::new(&module);
    graph.drop_unused(&mut module);
    code.iter_mut().filter(|&(symbol, _)| graph.levels[symbol] == 0).for_each(|(_, code)| *code = None);
    Ok(Compiled { module, code, remarks, times, snapshots })
}

/// Gives each function, with callees before their callers, after the passes that simplify it.
pub(super) fn simplified(
    mut module: Module,
    target: &Target,
    settings: &Settings,
) -> Result<Vec<(Symbol, Func)>, Fault> {
    let graph = CallGraph::new(&module);
    let sets_float_mode = float_mode::is_ever_set(&module);
    let jobs = graph.order.iter().filter_map(|&symbol| take_body(&mut module, symbol)).collect();
    let shared = Shared { module: &module, machine: target.machine(), settings, sets_float_mode };
    Ok(shared.simplify_bottom_up(&graph, jobs)?.into_iter().map(|job| (job.symbol, job.func)).collect())
}

fn take_body(module: &mut Module, symbol: Symbol) -> Option<Job> {
    let Definition::Function(func, inline) = &mut module.symbols[symbol].definition else { return None };
    let mut signature = Func::new(func.conv(), &[], &[]);
    signature.clif.signature = func.clif.signature.clone();
    Some(Job {
        symbol,
        func: std::mem::replace(func, signature),
        inline: *inline,
        record: Record::default(),
        is_bound: false,
    })
}

impl Shared<'_> {
    fn with_runner<T>(&self, job: &mut Job, work: impl FnOnce(&mut Runner) -> T) -> T {
        let Self { module, ref machine, settings, sets_float_mode } = *self;
        let cx = Context {
            module,
            machine,
            policy: settings.policy,
            stage: Stage::Wide,
            sets_float_mode,
            remarks: Vec::new(),
        };
        let mut runner =
            Runner { symbol: job.symbol, func: &mut job.func, cx, settings, record: &mut job.record, is_dirty: false };
        let result = work(&mut runner);
        runner.record.remarks.append(&mut runner.cx.remarks);
        result
    }

    /// Gives the jobs back with callees before their callers.
    fn simplify_bottom_up(&self, graph: &CallGraph, mut jobs: Vec<Job>) -> Result<Vec<Job>, Fault> {
        jobs.sort_by_key(|job| std::cmp::Reverse(graph.levels[job.symbol]));
        let mut done: Vec<(Job, Callee)> = Vec::with_capacity(jobs.len());
        let mut places: SecondaryMap<Symbol, Option<usize>> = SecondaryMap::new();
        while let Some(level) = jobs.last().map(|job| graph.levels[job.symbol]) {
            let ready = jobs.split_off(jobs.partition_point(|job| graph.levels[job.symbol] > level));
            let find = |symbol: Symbol| places[symbol].map(|place| (&done[place].0.func, &done[place].1));
            let simplified = in_parallel(ready, |mut job| {
                let levels = self.with_runner(&mut job, |runner| {
                    let levels = runner.timed(INLINE, |func, _| inline::run(func, find));
                    runner.pass(INLINE)?;
                    runner.simplify().map(|()| levels)
                })?;
                let (linkage, references) = (self.module.symbols[job.symbol].linkage, graph.references[job.symbol]);
                let callee = Callee::new(&job.func, job.inline, linkage, references, levels, self.settings.policy);
                Ok((job, callee))
            })?;
            for (job, callee) in simplified {
                places[job.symbol] = Some(done.len());
                done.push((job, callee));
            }
        }
        Ok(done.into_iter().map(|(job, _)| job).collect())
    }

    /// Parts the functions that are still needed from those that were inlined everywhere.
    fn bind_top_down(&self, graph: &CallGraph, jobs: Vec<Job>) -> (Vec<Job>, Vec<Job>) {
        let mut arguments = Arguments::default();
        graph.recursive.iter().for_each(|&symbol| arguments.note_unknown_calls(symbol));
        for (symbol, decl) in &self.module.symbols {
            if decl.linkage != Linkage::Local {
                arguments.note_unknown_calls(symbol);
            }
            if let Definition::Data(data) = &decl.definition {
                data.pointers.iter().for_each(|pointer| arguments.note_unknown_calls(pointer.symbol));
            }
        }
        let (mut live, mut dead) = (Vec::new(), Vec::new());
        for mut job in jobs.into_iter().rev() {
            if !arguments.is_used(job.symbol) {
                dead.push(job);
                continue;
            }
            job.is_bound = self.settings.policy.optimize && arguments.bind(job.symbol, &mut job.func);
            if job.is_bound {
                self.with_runner(&mut job, |runner| runner.fold());
            }
            arguments.note_calls(&job.func);
            live.push(job);
        }
        (live, dead)
    }
}

/// The results in the jobs' order, or the first job's fault.
fn in_parallel<T: Send>(jobs: Vec<Job>, work: impl Fn(Job) -> Result<T, Fault> + Sync) -> Result<Vec<T>, Fault> {
    let size = |job: &Job| job.func.clif.dfg.num_insts();
    let (total, largest) = (jobs.iter().map(size).sum::<usize>(), jobs.iter().map(size).max().unwrap_or(0));
    if total - largest < PARALLEL_SIZE {
        return jobs.into_iter().map(work).collect();
    }
    let threads =
        std::thread::available_parallelism().map_or(1, usize::from).min(jobs.len()).min(total.div_ceil(largest));
    let mut queue: Vec<(usize, Job)> = jobs.into_iter().enumerate().collect();
    queue.sort_by_cached_key(|(_, job)| count_insts(&job.func));
    let queue = Mutex::new(queue);
    let take = || queue.lock().ok()?.pop();
    let drain = || std::iter::from_fn(take).map(|(place, job)| (place, work(job))).collect::<Vec<_>>();
    let mut results = std::thread::scope(|scope| {
        // If no thread can be started, this one does all the work.
        let helpers: Vec<_> =
            (1..threads).filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, drain).ok()).collect();
        let mut results = drain();
        results.extend(
            helpers
                .into_iter()
                .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        results
    });
    results.sort_by_key(|&(place, _)| place);
    results.into_iter().map(|(_, result)| result).collect()
}

fn remarks<'a>(records: impl Iterator<Item = (Symbol, &'a Record)>) -> Vec<Remark> {
    let mut remarks: Vec<Remark> = records.flat_map(|(_, record)| record.remarks.iter().cloned()).collect();
    remarks.sort_by(|a, b| (a.loc.bits(), &a.message).cmp(&(b.loc.bits(), &b.message)));
    remarks.dedup();
    remarks
}

fn times<'a>(records: impl Iterator<Item = (Symbol, &'a Record)>) -> Vec<(&'static str, Duration)> {
    let mut totals = Vec::new();
    for (_, record) in records.filter(|(_, record)| !record.times.is_empty()) {
        totals.resize(BACK_END + 1, Duration::ZERO);
        totals.iter_mut().zip(&record.times).for_each(|(total, &time)| *total += time);
    }
    PASSES.iter().map(|pass| pass.name).chain(["fold", "back_end"]).zip(totals).collect()
}

fn snapshots<'a>(
    module: &Module,
    settings: &Settings,
    records: impl Iterator<Item = (Symbol, &'a Record)> + Clone,
) -> Vec<(&'static str, Module)> {
    let asked = PASSES.iter().enumerate().filter(|(_, pass)| settings.snapshots.iter().any(|name| name == pass.name));
    let snapshot = |(row, pass): (usize, &Pass)| {
        let mut module = module.clone();
        for (symbol, record) in records.clone() {
            let func = record.snapshots.iter().rfind(|&&(own, _)| own == row).map(|(_, func)| Box::new(func.clone()));
            match (func, &mut module.symbols[symbol].definition) {
                (Some(func), Definition::Function(body, _)) => *body = func,
                (_, definition) => *definition = Definition::Dropped,
            }
        }
        (pass.name, module)
    };
    asked.map(snapshot).collect()
}
