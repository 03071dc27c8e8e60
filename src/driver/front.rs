//! From any kind of source to a module of wide CLIF, with its interface.

use super::unit::Unit;
use super::{Optimization, Options, entry};
use crate::abi::interface::Interface;
use crate::analysis::pointers;
use crate::isa::{Os, Target};
use crate::kernel::Program;
use crate::lang::lex::{Names, Token};
use crate::lang::preprocess::{self, Platform};
use crate::source::SourceMap;
use crate::source::diagnostic::Diagnostics;
use crate::source::report::{Diagnostic, Error, Report};
use crate::{ir, lang};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;
#[cfg(feature = "cranelift")]
use {super::vectorized, crate::ir::import, crate::vectorize};

/// What is compiled.
#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub(crate) name: PathBuf,
    pub(crate) content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Ispc(String),
    Clif(String),
    #[cfg(feature = "cranelift")]
    Cranelift(Arc<[import::memory::Item]>),
    Built(Program),
}

/// What [`Compiler::preprocess`](crate::Compiler::preprocess) gives.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Preprocessed {
    /// The source with its directives obeyed, and with line markers.
    pub text: String,
    /// A `#define` line for each macro that is defined at the end.
    pub macros: String,
    /// Warnings and included files.
    pub report: Report,
}

/// What the front end reads and writes.
#[derive(Default)]
struct Session {
    names: Names,
    sources: SourceMap,
    diagnostics: Diagnostics,
    report: Report,
}

type FrontEndOutput = (ir::Module, Interface);

pub(super) fn read(options: &Options, input: &Input, target: Target, kind: lang::Unit) -> Result<Unit, Error> {
    let language = language_options(options, &target, kind);
    if language.vectorcall && !matches!(input.content, Content::Ispc(_)) {
        return Err(Error::new("only the exports of ISPC source can be made `__vectorcall`"));
    }
    let typed = matches!(input.content, Content::Ispc(_) | Content::Built(_));
    #[cfg(feature = "cranelift")]
    if typed && !options.vectorized.is_empty() {
        return Err(Error::new("only Cranelift functions and `.clif` files can be vectorised"));
    }
    if options.bounds_checks && (kind != lang::Unit::Closed || matches!(input.content, Content::Clif(_))) {
        return Err(Error::new(
            "bounds checks are only for the JIT, and not for `.clif` text, whose promises cannot be checked",
        ));
    }
    let mut session = Session::default();
    let mut start = Instant::now();
    let lowered = match &input.content {
        Content::Ispc(text) => {
            let tokens = session.preprocess(options, input, text, &target, false).tokens;
            session.report.add_time("preprocess", start.elapsed());
            start = Instant::now();
            session.compile_ispc(&tokens, &language)
        }
        #[cfg(feature = "clif-text")]
        Content::Clif(text) => {
            let module =
                session.parse_clif(input, text, import_rules(options, &target, !options.vectorized.is_empty()));
            session.finish_clif(module, pointers::Order::Left, options, &target, &language)
        }
        #[cfg(feature = "cranelift")]
        Content::Cranelift(items) => {
            let module = import::memory::import(items, import_rules(options, &target, true), &mut session.sources);
            session.finish_clif(module, pointers::Order::Any { offsets: &[] }, options, &target, &language)
        }
        #[cfg(not(feature = "clif-text"))]
        Content::Clif(_) => return Err(Error::new("reading `.clif` text needs lanelift's feature `clif-text`")),
        Content::Built(program) => {
            let mut module = ir::Module::default();
            let places = program.places(&mut session.sources);
            let interface = session.with_library(&language, &mut module, |library, module| {
                program.build(language.kernel_settings(), &places, library, module)
            });
            interface.map(|interface| (module, interface)).map_err(|fault| session.diagnostics.push(fault.into())).ok()
        }
    };
    session.report.add_time("front end", start.elapsed());
    let (sources, diagnostics, report) = session.finish()?;
    let (mut module, interface) = lowered.expect("a front end that gives nothing has reported an error");
    module.may_contract |= typed || options.fast_math;

    let mut unit = Unit { target, module, interface, typed, report, sources, diagnostics };
    for specialization in &options.specializations {
        entry::specialize(&mut unit, specialization).map_err(Error::new)?;
    }
    Ok(unit)
}

pub(crate) fn preprocess(options: &Options, input: &Input) -> Result<Preprocessed, Error> {
    let Content::Ispc(text) = &input.content else { return Err(Error::new("only ISPC source can be preprocessed")) };
    let mut session = Session::default();
    let output = session.preprocess(options, input, text, &options.targets()[0], true);
    let text = preprocess::print(&output.tokens, &session.names, &session.sources);
    Ok(Preprocessed { text, macros: output.macros, report: session.finish()?.2 })
}

/// Wide CLIF follows ISPC where Cranelift's back end differs, unless it `is_scalar_code`.
#[cfg(feature = "cranelift")]
fn import_rules(options: &Options, target: &Target, is_scalar_code: bool) -> import::Rules {
    import::Rules {
        checks_divisions: is_scalar_code || options.division_checks,
        calls_fma: is_scalar_code && !target.has_fma(),
    }
}

fn language_options(options: &Options, target: &Target, unit: lang::Unit) -> lang::Options {
    let machine = target.machine();
    lang::Options {
        lanes: target.lanes(),
        element_bytes: target.element_bytes(),
        isa: target.isa().suffix,
        mask_bits: target.mask_bits(),
        c_convention: target.c_convention(),
        windows: target.os == Os::Windows,
        vectorcall: options.vectorcall && target.os == Os::Windows && unit == lang::Unit::Object,
        vector_bytes: machine.vector_bytes,
        c_vector_bytes: target.c_vector_bytes(),
        has_fma: target.has_fma(),
        has_random_numbers: target.has_random_numbers(),
        estimate_bits: machine.estimate_bits,
        flush_denormal_bits: machine.flush_denormal_bits,
        bsd: target.os.is_apple() || target.os == Os::FreeBsd,
        standard_output: match target.os {
            Os::Linux | Os::Android => lang::StandardOutput::Variable("stdout"),
            Os::Darwin | Os::Ios | Os::IosSimulator | Os::FreeBsd => lang::StandardOutput::Variable("__stdoutp"),
            Os::Windows => lang::StandardOutput::Function("__acrt_iob_func"),
            Os::PlayStation => lang::StandardOutput::Unknown,
        },
        unit,
        addressing: if options.wide_addresses { lang::Addressing::Bits64 } else { lang::Addressing::Bits32 },
        wrap_signed_int: options.wrap_signed_int,
        assertions: options.assertions,
        bounds_checks: options.bounds_checks,
        division_checks: options.division_checks || options.bounds_checks,
        llvm_intrinsics: options.llvm_intrinsics,
        fast_math: options.fast_math,
        flush_denormals: options.flush_denormals,
        math_library: options.math_library,
        stdlib: options.standard_library,
        internal_exports: options.internal_exports,
        debug_info: options.debug_info,
        // Bounds checks must see where each pointer comes from.
        keeps_variables: options.optimization == Optimization::None && !options.bounds_checks,
    }
}

impl Session {
    fn preprocess(
        &mut self,
        options: &Options,
        input: &Input,
        text: &str,
        target: &Target,
        verbatim: bool,
    ) -> preprocess::Output {
        let intrinsics = options.llvm_intrinsics.then_some("ISPC_LLVM_INTRINSICS_ENABLED");
        let platform = Platform {
            isa: target.isa().macro_name,
            lanes: target.lanes(),
            element_bytes: target.element_bytes(),
            mask_bits: target.mask_bits(),
            assertions: options.assertions,
            flags: &[&[target.architecture().macro_name()], target.os.macros(), intrinsics.as_slice()].concat(),
        };
        let input = preprocess::Input {
            path: &input.name,
            text: text.into(),
            predefined: if options.predefined_macros { preprocess::predefined(&platform) } else { String::new() },
            command_line: options.directives.clone(),
            includes: &options.includes,
            verbatim,
        };
        let mut output = preprocess::preprocess(input, &mut self.names, &mut self.sources, &mut self.diagnostics);
        self.report.includes = std::mem::take(&mut output.dependencies);
        output
    }

    /// Gives `None` if it has reported an error, as does [`Self::finish_clif`].
    fn compile_ispc(&mut self, tokens: &[Token], language: &lang::Options) -> Option<FrontEndOutput> {
        let names = std::mem::take(&mut self.names);
        let checked = lang::Checked::new(tokens, names, &mut self.sources, &mut self.diagnostics, language)?;
        match checked.lower(language) {
            Ok(lang::Lowered { module, interface }) => Some((module, interface)),
            Err(faults) => {
                for fault in faults {
                    self.diagnostics.push(fault.into());
                }
                None
            }
        }
    }

    #[cfg(feature = "clif-text")]
    fn parse_clif(&mut self, input: &Input, text: &str, rules: import::Rules) -> Result<ir::Module, ir::Fault> {
        use crate::source::limits::SOURCE_BYTES;

        if text.len() > SOURCE_BYTES {
            let message = format!("the source is past the limit of {} MiB", SOURCE_BYTES >> 20);
            return Err(ir::Fault { loc: ir::SourceLoc::default(), message });
        }
        let base = self.sources.add_file(input.name.display().to_string(), text.to_owned());
        ir::text::parse(text, base, rules)
    }

    /// Vectorises the functions that the options name, and finds the interface.
    #[cfg(feature = "cranelift")]
    fn finish_clif(
        &mut self,
        module: Result<ir::Module, ir::Fault>,
        order: pointers::Order,
        options: &Options,
        target: &Target,
        language: &lang::Options,
    ) -> Option<FrontEndOutput> {
        let finished = module.and_then(|mut module| {
            let kernels = vectorized::prepare(&mut module, &options.vectorized, target, &options.settings())?;
            let mut interface = entry::infer_interface(&module, target.lanes(), order);
            if kernels.is_empty() {
                return Ok((module, interface));
            }
            let is_hosts = |name: &str| {
                options.host_functions.iter().any(|function| function.name == name)
                    || options.host_symbols.iter().any(|symbol| symbol.0 == name)
            };
            let warnings = self.with_library(language, &mut module, |library, module| {
                let settings = language.kernel_settings();
                let has_bounds_checks = options.bounds_checks;
                let mut cx = vectorize::Context { module, library, settings, has_bounds_checks, is_hosts: &is_hosts };
                vectorized::define(&kernels, &mut cx, &mut interface)
            })?;
            for warning in warnings {
                self.diagnostics.push(warning);
            }
            Ok((module, interface))
        });
        finished.map_err(|fault| self.diagnostics.push(fault.into())).ok()
    }

    /// Lets a built program add to a module, with the standard library at hand whatever the options say.
    fn with_library<T>(
        &mut self,
        language: &lang::Options,
        module: &mut ir::Module,
        build: impl FnOnce(&mut lang::StandardLibrary, &mut ir::Module) -> T,
    ) -> T {
        let language = lang::Options { stdlib: true, ..*language };
        let Self { names, sources, diagnostics, .. } = self;
        build(&mut lang::StandardLibrary::new(module, names, sources, diagnostics, &language), module)
    }

    /// Puts the warnings in the report, unless there are errors too.
    fn finish(mut self) -> Result<(Arc<SourceMap>, Diagnostics, Report), Error> {
        let sources = Arc::new(self.sources);
        let list = self.diagnostics.take(&sources).into_iter();
        self.report.warnings = list.map(|diagnostic| Diagnostic::new(diagnostic, &sources)).collect();
        if self.diagnostics.has_errors() {
            return Err(Error::with_diagnostics(self.report.warnings));
        }
        Ok((sources, self.diagnostics, self.report))
    }
}
