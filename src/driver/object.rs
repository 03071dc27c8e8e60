//! Compiles a source to objects: one for each target, and a dispatcher if there are several.

use super::{Input, Options, debug, read_for_object};
use crate::abi::interface::Interface;
use crate::emit::reflection::Reflection;
use crate::isa::{self, Codes, Target};
use crate::source::SourceMap;
use crate::source::report::{Error, Report};
use crate::{emit, ir};
use rayon::prelude::*;
use std::sync::Arc;
use std::time::Instant;

/// The code of one source, before it is written.
pub(super) struct Generated {
    /// The dispatcher's comes first.
    pub(super) parts: Vec<Part>,
    reflection: Vec<Reflection>,
    report: Report,
}

/// What becomes one object.
pub(crate) struct Part {
    pub(crate) target: Target,
    /// Set for each of several targets.
    pub(crate) suffix: Option<&'static str>,
    pub(crate) module: ir::Module,
    pub(crate) codes: Codes,
    /// A dispatcher has none.
    sources: Option<Arc<SourceMap>>,
    /// Its own or, for a dispatcher, those of all targets.
    pub(crate) interfaces: Vec<Arc<Interface>>,
    /// Second names for variables.
    pub(super) aliases: Vec<(ir::Symbol, String)>,
}

/// The objects of one source.
pub(crate) struct Compiled {
    pub(crate) files: Vec<ObjectFile>,
    pub(crate) reflection: Vec<Reflection>,
    pub(crate) report: Report,
}

pub(crate) struct ObjectFile {
    pub(crate) part: Part,
    pub(crate) bytes: Vec<u8>,
}

pub(crate) fn compile(options: &Options, input: &Input) -> Result<Compiled, Error> {
    generate(options, input)?.write(options, input)
}

fn check_distinct(targets: &[Target]) -> Result<(), Error> {
    for (index, target) in targets.iter().enumerate() {
        if let Some(twin) = targets[..index].iter().find(|other| other.isa().suffix == target.isa().suffix) {
            return Err(Error::new(format!("the targets `{twin}` and `{target}` have the same instruction set")));
        }
        if !target.has_back_end_of(&targets[0]) {
            return Err(Error::new(format!(
                "no program can choose between the targets `{}` and `{target}`",
                targets[0]
            )));
        }
        if target.os != targets[0].os {
            return Err(Error::new("the targets are for different operating systems"));
        }
    }
    Ok(())
}

pub(super) fn generate(options: &Options, input: &Input) -> Result<Generated, Error> {
    options.check()?;
    let targets = options.targets();
    check_distinct(&targets)?;
    let generate_for = |&target: &Target| {
        let (mut unit, reflection) = read_for_object(options, input, target)?;
        let mut settings = options.settings();
        settings.back_end.canaries = isa::Canaries::declare(options.stack_protector, &target, &mut unit.module);
        let codes = unit.generate(&settings)?;
        Ok((unit, reflection, codes))
    };
    let several = targets.len() > 1;
    let results: Vec<Result<_, Error>> = if several {
        targets.par_iter().map(generate_for).collect()
    } else {
        targets.iter().map(generate_for).collect()
    };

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
    pub(super) fn write(self, options: &Options, input: &Input) -> Result<Compiled, Error> {
        let Self { parts, reflection, mut report } = self;
        let start = Instant::now();
        let mut files = Vec::new();
        for part in parts {
            let bytes = write_object(options, input, &part)?;
            files.push(ObjectFile { part, bytes });
        }
        report.add_time("object", start.elapsed());
        Ok(Compiled { files, reflection, report })
    }
}

fn write_object(options: &Options, input: &Input, part: &Part) -> Result<Vec<u8>, Error> {
    let write = |source: Option<&emit::dwarf::Source>| {
        let layout = emit::object::Options {
            source_name: &input.name.display().to_string(),
            function_sections: options.function_sections,
            dllexport: options.dllexport,
            aliases: &part.aliases,
            code_model: options.code_model(),
            source,
        };
        emit::object::write(&part.module, &part.codes, &part.target, &layout).map_err(Error::new)
    };
    match part.sources.as_deref().filter(|_| options.debug_info) {
        Some(sources) => debug::with_source(options, input, sources, |source| write(Some(source))),
        None => write(None),
    }
}
