//! Compiles a source for this machine, and loads it.

use super::cluster_args::{self, Layout};
use super::unit::Unit;
use super::{Input, Options, checked, entry, front};
use crate::analysis::float_mode;
use crate::isa::{Codes, Target};
use crate::jit::{self, DynamicKernel, Entry, Exports, Host, Way};
use crate::source::report::{Error, Report};
use crate::{ir, lang};
use std::sync::Arc;
use std::time::Instant;

/// Kernels that can be called, with what they were made from.
pub(crate) struct LoadedUnit {
    pub(crate) exports: Arc<Exports>,
    pub(crate) target: Target,
    pub(crate) module: ir::Module,
    pub(crate) codes: Codes,
    pub(crate) report: Report,
}

pub(crate) fn load(options: &Options, input: &Input) -> Result<LoadedUnit, Error> {
    options.check()?;
    if options.debug_info && !ir::debug::IS_BUILT {
        return Err(Error::new("debug information for the JIT needs lanelift's feature `debugger`"));
    }
    let mut unit = front::read(options, input, best_target(options)?, lang::Unit::Closed)?;
    unit.interface.host_layouts.clone_from(&options.host_layouts);
    let host = Host::new(&options.host_functions, &options.host_symbols, &unit.sources);
    host.check(&unit.module, &unit.interface, unit.typed).map_err(|fault| unit.error(fault.into()))?;
    let entries = if options.bounds_checks {
        checked::add_entries(&mut unit, options, &host)?
    } else {
        add_entries(&mut unit, options.cluster_args.unwrap_or_default())
    };
    if options.flush_denormals {
        let mut symbols = Vec::new();
        for (export, entry) in unit.interface.exports.iter().zip(&entries) {
            symbols.push(export.symbol);
            // An entry that takes a struct calls the kernel's body directly, and not through its export.
            symbols.extend(entry.way.symbol().filter(|_| export.takes_aggregates()));
        }
        entry::flush_denormals(&mut unit.module, &unit.target.machine(), symbols.into_iter());
    }
    let can_fail = jit::host_calls::lower(&mut unit.module, &host);
    let sets_float_mode = float_mode::is_ever_set(&unit.module);
    let codes = unit.generate(&options.jit_settings())?;

    let uses_tiles = |func: &ir::Func| func.each_inst().any(|inst| matches!(func.op(inst), ir::Op::Tile(_)));
    if unit.module.functions().any(|(_, func)| uses_tiles(func)) {
        unit.target.backend().prepare_tiles(&unit.target).map_err(Error::new)?;
    }
    let start = Instant::now();
    let image = host.link(&unit.module, &codes, unit.target.backend()).map_err(Error::new)?;
    #[cfg(jit_debugger)]
    let image = super::jit_debugger::register(options, input, &unit, &codes, image)?;
    let Unit { target, module, interface, typed, mut report, .. } = unit;
    report.add_time("link", start.elapsed());
    if options.perf_map {
        jit::perf_map::append(&module, &codes, &image)?;
    }
    let exports = Arc::new(Exports {
        interface,
        typed,
        entries,
        image,
        can_fail,
        sets_float_mode,
        has_wide_addresses: options.wide_addresses,
        _host: host,
    });
    Ok(LoadedUnit { exports, target, module, codes, report })
}

/// The newest of the targets that this machine runs.
fn best_target(options: &Options) -> Result<Target, Error> {
    let targets = options.targets();
    let runnable = targets.iter().filter(|target| target.runs_on_host());
    let Some(&best) = runnable.max_by_key(|target| target.isa().level) else {
        return Err(Error::new(format!("this machine cannot run code for {} on {:?}", targets[0], targets[0].os)));
    };
    Ok(best.tuned_for_host())
}

/// Gives each export an entry for dynamic calls.
fn add_entries(unit: &mut Unit, layout: Layout) -> Vec<Entry> {
    let mut entries = Vec::new();
    for (export, reflection) in unit.interface.exports.iter().zip(cluster_args::plan(&unit.interface, layout)) {
        if export.result.is_aggregate() || !export.in_header {
            entries.push(Entry { reflection, way: Way::None });
            continue;
        }
        let clustered = match reflection.block_size {
            0 => export.symbol,
            _ => cluster_args::add_entry(&mut unit.module, export, &unit.interface, &reflection, layout),
        };
        let fits_words = reflection.arguments.iter().all(|argument| argument.new_position < DynamicKernel::WORDS);
        let way = if fits_words {
            Way::Words(clustered)
        } else {
            Way::List(entry::add_list_entry(&mut unit.module, clustered, 0..))
        };
        entries.push(Entry { reflection, way });
    }
    entries
}
