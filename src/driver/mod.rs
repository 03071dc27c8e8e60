//! Takes a source through the front end and the pipeline, to objects or to the JIT.

mod entry;
mod front;
#[cfg(feature = "build")]
pub(crate) mod library;
mod width;

pub(crate) use front::{Unit, read};

use crate::analysis::lanes::Addressing;
use crate::compiler::{Compiler, Optimization, Preprocessed};
use crate::diagnostic::{Diagnostic, Severity};

use crate::input::Source;
use crate::interface::Interface;
use crate::isa::{self, Codes, Target};
use crate::legalize::cluster_args;
use crate::objects::{Object, Objects};
use crate::reflection::Reflection;
use crate::report::{Error, Report};
use crate::source::{SourceMap, Span};
use crate::{emit, ir, jit, lang, opt, pipeline};
use rayon::prelude::*;
use std::sync::Arc;
use std::time::Instant;

pub(crate) fn passes() -> impl Iterator<Item = (&'static str, bool)> {
    pipeline::PASSES.iter().map(|pass| (pass.name, pass.is_optional()))
}

fn check_options(compiler: &Compiler) -> Result<(), Error> {
    if let Some(cluster_args::Layout::PushConstant { prefix }) = compiler.cluster_args
        && prefix > cluster_args::MOST_PREFIX
    {
        let limit = cluster_args::MOST_PREFIX;
        return Err(Error::new(format!("a push constant prefix of {prefix} bytes is past the limit of {limit}")));
    }
    check_pass_names(compiler)
}

fn check_pass_names(compiler: &Compiler) -> Result<(), Error> {
    let refuse = |message: String, known: Vec<&str>| {
        Err(Diagnostic::error(Span::NONE, message).note(format!("they are {}", known.join(", "))).into())
    };
    let all = || passes().map(|(name, _)| name);
    let optional = || passes().filter_map(|(name, optional)| optional.then_some(name));
    if let Some(name) = compiler.disabled_passes.iter().find(|&name| optional().all(|known| known != name)) {
        return refuse(format!("`{name}` is not a pass that can be turned off"), optional().collect());
    }
    match compiler.print_after.iter().find(|&name| name != "all" && all().all(|known| known != name)) {
        Some(name) => refuse(format!("`{name}` is not a pass"), all().collect()),
        None => Ok(()),
    }
}

/// The targets that were asked for, or else the host's.
pub(crate) fn targets(compiler: &Compiler) -> Vec<Target> {
    let adjusted = |target: Target| if compiler.fma { target } else { target.without_fma() };
    match compiler.targets.as_slice() {
        [] => vec![adjusted(Target::host())],
        targets => targets.iter().map(|target| adjusted(target.0)).collect(),
    }
}

fn code_model(compiler: &Compiler) -> isa::CodeModel {
    if compiler.large_code_model { isa::CodeModel::Large } else { isa::CodeModel::Medium }
}

/// The pipeline's settings for an object.
pub(crate) fn settings(compiler: &Compiler) -> pipeline::Settings {
    pipeline::Settings {
        policy: opt::Policy {
            optimize: compiler.optimization != Optimization::None,
            addressing: if compiler.wide_addresses { Addressing::Bits64 } else { Addressing::Bits32 },
            unroll: compiler.unroll && compiler.optimization == Optimization::Speed,
            remarks: compiler.remarks,
        },
        back_end: isa::Options {
            check: compiler.verify,
            jit: false,
            lines: compiler.debug_info,
            frame_pointer: compiler.frame_pointer || compiler.perf_map,
            code_model: code_model(compiler),
            canaries: None,
        },
        verify: compiler.verify,
        time_passes: compiler.time_passes,
        disabled: compiler.disabled_passes.clone(),
        snapshots: compiler.print_after.clone(),
    }
}

fn jit_settings(compiler: &Compiler) -> pipeline::Settings {
    let settings = settings(compiler);
    let back_end = isa::Options { jit: true, lines: false, code_model: isa::CodeModel::Medium, ..settings.back_end };
    pipeline::Settings { back_end, ..settings }
}

impl Unit {
    /// Runs the pipeline, which leaves the module legal for the target.
    fn generate(&mut self, settings: &pipeline::Settings) -> Result<Codes, Error> {
        let module = std::mem::take(&mut self.module);
        let compiled = pipeline::run(module, &self.target, settings).map_err(|fault| self.error(fault.into()))?;
        self.module = compiled.module;
        compiled.times.into_iter().for_each(|(pass, time)| self.report.add_time(pass, time));
        self.report.dumps =
            compiled.snapshots.iter().map(|(pass, module)| (*pass, ir::text::print_module(module))).collect();
        let mut seen = rustc_hash::FxHashSet::default();
        for remark in compiled.remarks {
            let span = Span::at(remark.loc);
            if !seen.insert((span, remark.message.clone())) {
                continue;
            }
            let new = |severity| Diagnostic::new(severity, span, &remark.message);
            if remark.missed && !self.diagnostics.is_ignored(&new(Severity::Performance), &self.sources) {
                self.report.warnings.push(crate::Diagnostic::new(new(Severity::Performance), &self.sources));
            }
            self.report.remarks.push(crate::Diagnostic::new(new(Severity::Remark), &self.sources));
        }
        Ok(compiled.code)
    }
}

pub(crate) fn preprocess(compiler: &Compiler, source: &Source) -> Result<Preprocessed, Error> {
    front::preprocess_only(compiler, source, &targets(compiler)[0])
}

pub(crate) fn clif(compiler: &Compiler, source: &Source) -> Result<(String, Report), Error> {
    check_options(compiler)?;
    let (unit, _) = read_for_object(compiler, source, targets(compiler)[0])?;
    Ok((ir::text::print_module(&unit.module), unit.report))
}

pub(crate) fn jit(compiler: &Compiler, source: &Source) -> Result<jit::Module, Error> {
    check_options(compiler)?;
    let targets = match compiler.targets.as_slice() {
        [] => targets(compiler).into_iter().map(Target::with_open_width).collect(),
        _ => targets(compiler),
    };
    let runnable = targets.iter().filter(|target| crate::Target(**target).is_supported());
    let Some(&target) = runnable.max_by_key(|target| target.isa().level) else {
        return Err(Error::new(format!("this machine cannot run code for {:?}", crate::Target(targets[0]))));
    };
    let mut unit = read(compiler, source, target.tuned_for_host(), lang::Unit::Closed)?;
    jit::check_host_functions(&compiler.host_functions, &unit).map_err(|fault| unit.error(fault.into()))?;
    let layout = compiler.cluster_args.unwrap_or_default();
    let plans = cluster_args::plan(&unit.interface, layout);
    let entries = unit.interface.exports.iter().zip(plans).map(|(export, reflection)| {
        let symbol = match reflection.block_size {
            _ if export.result.is_aggregate() || !export.in_header => None,
            0 => Some(export.symbol),
            _ => Some(cluster_args::add_entry(&mut unit.module, export, &unit.interface, &reflection, layout)),
        };
        jit::Entry { reflection, symbol }
    });
    let entries: Vec<_> = entries.collect();
    if compiler.flush_denormals {
        // An entry that takes a struct calls the kernel's body, and so passes its export by.
        let exports = unit
            .interface
            .exports
            .iter()
            .zip(&entries)
            .flat_map(|(export, entry)| [Some(export.symbol), entry.symbol.filter(|_| export.takes_aggregates())]);
        entry::flush_denormals(&mut unit.module, &unit.target.machine(), exports.flatten());
    }
    let codes = unit.generate(&jit_settings(compiler))?;
    jit::Module::load(compiler, unit, codes, entries)
}

pub(crate) fn read_for_object(
    compiler: &Compiler,
    source: &Source,
    target: Target,
) -> Result<(Unit, Vec<Reflection>), Error> {
    let mut unit = read(compiler, source, target, lang::Unit::Object)?;
    let reflection = match compiler.cluster_args {
        Some(layout) => {
            // Only the file that defines an export declares the block that it takes.
            unit.interface.declared_exports.clear();
            cluster_args::replace_entries(&mut unit.module, &mut unit.interface, layout).map_err(Error::new)?
        }
        None => unit.interface.exports.iter().map(|export| Reflection::new(export, &unit.interface)).collect(),
    };
    if compiler.flush_denormals {
        entry::flush_denormals(
            &mut unit.module,
            &unit.target.machine(),
            unit.interface.exports.iter().map(|export| export.symbol),
        );
    }
    Ok((unit, reflection))
}

fn check_distinct(targets: &[Target]) -> Result<(), Error> {
    for (index, target) in targets.iter().enumerate() {
        if let Some(twin) = targets[..index].iter().find(|other| other.isa().suffix == target.isa().suffix) {
            return Err(Error::new(format!("the targets `{twin}` and `{target}` have the same instruction set")));
        }
        if target.os != targets[0].os {
            return Err(Error::new("the targets are for different operating systems"));
        }
    }
    Ok(())
}

/// The code of one source, before it is written as objects.
struct Generated {
    /// The dispatcher's comes first.
    parts: Vec<Part>,
    reflection: Vec<Reflection>,
    report: Report,
}

/// What becomes one object.
struct Part {
    target: Target,
    suffix: Option<&'static str>,
    module: ir::Module,
    codes: Codes,
    /// A dispatcher has none.
    sources: Option<Arc<SourceMap>>,
    interfaces: Vec<Arc<Interface>>,
    /// Second names for variables.
    aliases: Vec<(ir::Symbol, String)>,
}

pub(crate) fn compile(compiler: &Compiler, source: &Source) -> Result<Objects, Error> {
    generate(compiler, source)?.write(compiler, source)
}

fn generate(compiler: &Compiler, source: &Source) -> Result<Generated, Error> {
    check_options(compiler)?;
    let targets = targets(compiler);
    check_distinct(&targets)?;
    let one = |&target: &Target| {
        let (mut unit, reflection) = read_for_object(compiler, source, target)?;
        let mut settings = settings(compiler);
        settings.back_end.canaries = isa::Canaries::declare(compiler.stack_protector, &target, &mut unit.module);
        let codes = unit.generate(&settings)?;
        Ok((unit, reflection, codes))
    };
    let several = targets.len() > 1;
    let results: Vec<Result<_, Error>> =
        if several { targets.par_iter().map(one).collect() } else { targets.iter().map(one).collect() };

    let (mut report, mut reflection) = (Report::default(), Vec::new());
    let (mut modules, mut sources, mut interfaces) = (Vec::new(), Vec::new(), Vec::new());
    for result in results {
        let (unit, codes);
        (unit, reflection, codes) = result?;
        report.merge(unit.report);
        modules.push((unit.target, unit.module, codes));
        sources.push(unit.sources);
        interfaces.push(Arc::new(unit.interface));
    }
    let mut parts = Vec::new();
    if several {
        emit::check_agreement(&interfaces.iter().map(Arc::as_ref).collect::<Vec<_>>()).map_err(Error::new)?;
        let (module, codes) = emit::dispatch::split(&mut modules);
        let (target, interfaces) = (targets[0], interfaces.clone());
        parts.push(Part { target, suffix: None, module, codes, sources: None, interfaces, aliases: Vec::new() });
    }
    for (((target, module, codes), sources), interface) in modules.into_iter().zip(sources).zip(interfaces) {
        let (suffix, sources, interfaces) = (several.then_some(target.isa().suffix), Some(sources), vec![interface]);
        parts.push(Part { target, suffix, module, codes, sources, interfaces, aliases: Vec::new() });
    }
    Ok(Generated { parts, reflection, report })
}

impl Generated {
    fn write(self, compiler: &Compiler, source: &Source) -> Result<Objects, Error> {
        let Self { parts, reflection, mut report } = self;
        let start = Instant::now();
        let mut files = Vec::new();
        for part in parts {
            let bytes = write_object(compiler, source, &part)?;
            let Part { target, suffix, module, codes, interfaces, .. } = part;
            files.push(Object { suffix, bytes, target, module, codes, interfaces });
        }
        report.add_time("object", start.elapsed());
        Ok(Objects { files, reflection, report })
    }
}

fn write_object(compiler: &Compiler, source: &Source, part: &Part) -> Result<Vec<u8>, Error> {
    let sources = part.sources.as_deref();
    let locate = |loc: ir::SourceLoc| {
        let place = sources?.locate(Span::at(loc).start).filter(|place| !place.library)?;
        Some((place.file, place.line, place.column))
    };
    let with_lines = compiler.debug_info && sources.is_some();
    let directory = with_lines.then(|| std::env::current_dir().unwrap_or_default().display().to_string());
    let options = emit::object::Options {
        source_name: &source.name.display().to_string(),
        function_sections: compiler.function_sections,
        dllexport: compiler.dllexport,
        aliases: &part.aliases,
        code_model: code_model(compiler),
        lines: directory.as_deref().map(|directory| emit::object::Lines {
            directory,
            dwarf_version: compiler.dwarf_version,
            locate: &locate,
        }),
    };
    emit::object::write(&part.module, &part.codes, &part.target, &options).map_err(Error::new)
}
