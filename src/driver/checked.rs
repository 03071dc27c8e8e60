//! Replaces each export of a unit with a copy that checks its bounds, and that a host can call without `unsafe`.

use super::unit::Unit;
use super::{Options, entry};
use crate::abi::interface::Export;
use crate::emit::reflection::Reflection;
use crate::ir::{Definition, Fault, Inline, Linkage, SourceLoc, Symbol};
use crate::jit::{Entry, Host, Way};
use crate::opt::{Goal, bounds_checks};
use crate::pipeline;
use crate::source::report::Error;

pub(super) fn add_entries(unit: &mut Unit, options: &Options, host: &Host) -> Result<Vec<Entry>, Error> {
    // Which kernels qualify must not depend on how hard they are optimised.
    let mut settings = options.jit_settings();
    (settings.policy.optimize, settings.policy.unroll, settings.policy.remarks) = (true, true, false);
    settings.disabled.clear();
    pipeline::prepare(&mut unit.module, &unit.target, &settings, Goal::BoundsChecks)
        .map_err(|fault| unit.error(fault.into()))?;
    for decl in unit.module.symbols.values_mut().filter(|decl| matches!(decl.definition, Definition::Function(..))) {
        decl.linkage = Linkage::Local;
    }

    let mut entries = Vec::new();
    for index in 0..unit.interface.exports.len() {
        let export = unit.interface.exports[index].clone();
        let (symbol, way) = add_checked_copy(unit, &export, options, host).map_err(|fault| {
            let message = format!("`{}` cannot have bounds checks, as {}", export.name, fault.message);
            unit.error(Fault { message, ..fault }.into())
        })?;
        entries.push(Entry { reflection: Reflection::new(&export, &unit.interface), way });
        unit.interface.exports[index] = Export { symbol, body: symbol, ..export };
    }
    Ok(entries)
}

/// The fault's message is words that follow "as".
fn add_checked_copy(unit: &mut Unit, export: &Export, options: &Options, host: &Host) -> Result<(Symbol, Way), Fault> {
    let refusal = |reason: &str| Fault { loc: SourceLoc::default(), message: reason.into() };
    if export.takes_aggregates() || export.result.is_aggregate() {
        return Err(refusal("it takes or returns a struct or a short vector by value"));
    }
    if !export.in_header {
        return Err(refusal("it is `extern \"C\"` and not `export`"));
    }
    let pointers = export.params.iter().enumerate().filter(|(_, param)| param.ty.pointee().is_some());
    let slices: Vec<(usize, &str)> = pointers.map(|(position, param)| (position, param.name.as_str())).collect();
    let request = bounds_checks::Request {
        slices: &slices,
        is_harmless: &|name| host.is_harmless(name),
        is_from_c: &|name| !host.defines(name),
        addressing: options.settings().policy.addressing,
    };
    let mut func = unit.module.function(export.symbol).expect("an export is a function").clone();
    let written_slices = bounds_checks::add(&mut func, &mut unit.module, &request)?;
    let symbol = unit.module.declare(format!("{}.checked", export.name), Linkage::Export);
    unit.module.define(symbol, Definition::Function(Box::new(func), Inline::Never));

    let written = slices.iter().zip(written_slices).filter(|slice| slice.1).map(|(slice, _)| slice.0).collect();
    let positions =
        (0..export.params.len()).map(|position| 2 * position).chain(slices.iter().map(|slice| 2 * slice.0 + 1));
    Ok((symbol, Way::Checked { entry: entry::add_list_entry(&mut unit.module, symbol, positions), written }))
}
