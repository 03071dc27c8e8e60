//! From any kind of source to a module of wide CLIF, with its interface.

use super::{entry, width};
use crate::compiler::{Compiler, Preprocessed};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::input::{Content, Source};
use crate::interface::Interface;
use crate::isa::{Os, Target};
use crate::lang::lex::Names;
use crate::lang::preprocess::{self, Platform};
use crate::report::{Error, Report};
use crate::source::{SourceMap, Span};
use crate::{ir, lang, limits};
use std::sync::Arc;
use std::time::Instant;

/// One source, for one target, on its way to machine code.
pub(crate) struct Unit {
    pub(crate) target: Target,
    pub(crate) module: ir::Module,
    pub(crate) interface: Interface,
    /// Whether the source had types of its own. Wide CLIF knows no pointers, and no signs.
    pub(crate) typed: bool,
    pub(crate) report: Report,
    pub(super) sources: Arc<SourceMap>,
    pub(super) diagnostics: Diagnostics,
}

impl Unit {
    pub(crate) fn error(&self, diagnostic: Diagnostic) -> Error {
        Error { diagnostics: vec![crate::Diagnostic::new(diagnostic, &self.sources)] }
    }
}

/// What the front end reads and writes.
#[derive(Default)]
struct Session {
    names: Names,
    sources: SourceMap,
    diagnostics: Diagnostics,
    report: Report,
}

pub(crate) fn read(compiler: &Compiler, source: &Source, target: Target, kind: lang::Unit) -> Result<Unit, Error> {
    let mut unit = read_at(compiler, source, target, target.lanes(), kind)?;
    if target.has_open_width() {
        let start = Instant::now();
        width::widen(&mut unit, compiler, source);
        unit.report.add_time("choice of width", start.elapsed());
    }
    Ok(unit)
}

/// Reads a source for a gang of so many lanes. Its macros are the target's all the same.
pub(super) fn read_at(
    compiler: &Compiler,
    source: &Source,
    target: Target,
    lanes: u32,
    kind: lang::Unit,
) -> Result<Unit, Error> {
    let mut session = Session::default();
    let mut start = Instant::now();
    let options = options(compiler, &target.with_lanes(lanes), kind);
    if options.vectorcall && !matches!(source.content, Content::Ispc(_)) {
        return Err(Error::new("only the exports of ISPC source can be made `__vectorcall`"));
    }
    let built = match &source.content {
        Content::Ispc(text) => {
            let tokens = session.preprocess(compiler, source, text, &target, false).tokens;
            session.report.add_time("preprocess", std::mem::replace(&mut start, Instant::now()).elapsed());
            lang::compile(&tokens, &mut session.names, &mut session.sources, &mut session.diagnostics, &options)
        }
        Content::Clif(text) => session.parse_clif(source, text, lanes),
        Content::Built(program) => {
            let Session { names, sources, diagnostics, .. } = &mut session;
            let options = lang::Options { stdlib: true, ..options };
            let mut library = lang::StandardLibrary::new(names, sources, diagnostics, &options);
            Some(program.build(options.kernel_settings(), &mut library).map_err(Error::new)?)
        }
    };
    session.report.add_time("front end", start.elapsed());
    let (sources, diagnostics, report) = session.finish()?;
    let (mut module, interface) = built.expect("a front end that gives nothing has reported an error");
    let typed = !matches!(source.content, Content::Clif(_));
    module.may_contract |= typed || compiler.fast_math;
    let mut unit = Unit { target, module, interface, typed, report, sources, diagnostics };
    for (kernel, parameter, value) in &compiler.specializations {
        entry::specialize(&mut unit, kernel, parameter, value).map_err(Error::new)?;
    }
    Ok(unit)
}

pub(super) fn preprocess_only(compiler: &Compiler, source: &Source, target: &Target) -> Result<Preprocessed, Error> {
    let Content::Ispc(text) = &source.content else { return Err(Error::new("only ISPC source can be preprocessed")) };
    let mut session = Session::default();
    let output = session.preprocess(compiler, source, text, target, true);
    let text = preprocess::print(&output.tokens, &session.names, &session.sources);
    Ok(Preprocessed { text, macros: output.macros, report: session.finish()?.2 })
}

fn options(compiler: &Compiler, target: &Target, unit: lang::Unit) -> lang::Options {
    let machine = target.machine();
    lang::Options {
        lanes: target.lanes(),
        element_bytes: target.element_bytes(),
        isa: target.isa().suffix,
        mask_bits: target.mask_bits(),
        windows: target.os == Os::Windows,
        vectorcall: compiler.vectorcall && target.os == Os::Windows && unit == lang::Unit::Object,
        vector_bytes: machine.vector_bytes,
        c_vector_bytes: target.c_vector_bytes(),
        has_fma: target.has_fma(),
        has_random_numbers: target.has_random_numbers(),
        estimate_bits: machine.estimate_bits,
        flush_denormal_bits: machine.flush_denormal_bits,
        bsd: matches!(target.os, Os::Darwin | Os::FreeBsd),
        standard_output: match target.os {
            Os::Linux | Os::Android => lang::StandardOutput::Variable("stdout"),
            Os::Darwin | Os::FreeBsd => lang::StandardOutput::Variable("__stdoutp"),
            Os::Windows => lang::StandardOutput::Function("__acrt_iob_func"),
            Os::PlayStation => lang::StandardOutput::Unknown,
        },
        unit,
        addressing: if compiler.wide_addresses { lang::Addressing::Bits64 } else { lang::Addressing::Bits32 },
        wrap_signed_int: compiler.wrap_signed_int,
        assertions: compiler.assertions,
        fast_math: compiler.fast_math,
        flush_denormals: compiler.flush_denormals,
        math_library: compiler.math_library,
        stdlib: compiler.standard_library,
        internal_exports: compiler.internal_exports,
    }
}

impl Session {
    fn preprocess(
        &mut self,
        compiler: &Compiler,
        source: &Source,
        text: &str,
        target: &Target,
        verbatim: bool,
    ) -> preprocess::Output {
        let platform = Platform {
            isa: target.isa().macro_name,
            lanes: target.lanes(),
            element_bytes: target.element_bytes(),
            mask_bits: target.mask_bits(),
            assertions: compiler.assertions,
            flags: target.os.macros(),
        };
        let input = preprocess::Input {
            path: &source.name,
            text: text.into(),
            predefined: if compiler.predefined_macros { preprocess::predefined(&platform) } else { String::new() },
            command_line: compiler.directives.clone(),
            includes: &compiler.includes,
            verbatim,
        };
        let mut output = preprocess::preprocess(input, &mut self.names, &mut self.sources, &mut self.diagnostics);
        self.report.includes = std::mem::take(&mut output.dependencies);
        output
    }

    fn parse_clif(&mut self, source: &Source, text: &str, lanes: u32) -> Option<(ir::Module, Interface)> {
        if text.len() > limits::SOURCE_BYTES {
            self.diagnostics
                .error(Span::NONE, format!("the source is past the limit of {} MiB", limits::SOURCE_BYTES >> 20));
            return None;
        }
        let base = self.sources.add_file(source.name.display().to_string(), text.to_owned());
        let module = ir::text::parse(text, base).map_err(|fault| self.diagnostics.push(fault.into())).ok()?;
        let interface = entry::infer_interface(&module, lanes);
        Some((module, interface))
    }

    /// Puts the warnings in the report, unless there are errors too.
    fn finish(mut self) -> Result<(Arc<SourceMap>, Diagnostics, Report), Error> {
        let sources = Arc::new(self.sources);
        let list = self.diagnostics.take(&sources).into_iter();
        self.report.warnings = list.map(|diagnostic| crate::Diagnostic::new(diagnostic, &sources)).collect();
        if self.diagnostics.has_errors() {
            return Err(Error { diagnostics: self.report.warnings });
        }
        Ok((sources, self.diagnostics, self.report))
    }
}
