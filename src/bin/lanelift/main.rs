//! The `lanelift` command, which stands in for `ispc`. `docs/command-line.md` is its manual.

mod arguments;
mod depfile;
mod flags;
mod heap;
mod output;
mod run;

use flags::{Command, Emit, Macros, Query};
use lanelift::{Compiler, Diagnostic, LANGUAGE_VERSION, Object, Objects, Report, Severity, Source, Target};
use output::Outputs;
use std::ffi::OsStr;
use std::io::{IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Unless `--error-limit` says otherwise.
const ERRORS_SHOWN: usize = 50;

#[global_allocator]
static HEAP: heap::Heap = heap::Heap;

fn main() -> ExitCode {
    let (command, outcome) = match read_command() {
        Ok(command) => {
            let outcome = obey(&command);
            (command, outcome)
        }
        Err(error) => (Command::default(), Err(error.into())),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    match error.downcast_ref::<lanelift::Error>() {
        Some(error) => command.show(error.diagnostics()),
        None => command.say(&format!("error: {error}\n")),
    }
    ExitCode::FAILURE
}

fn read_command() -> std::result::Result<Command, String> {
    let (arguments, files) = arguments::all()?;
    let mut command = Command::parse(arguments)?;
    command.argument_files = files;
    Ok(command)
}

fn obey(command: &Command) -> Result {
    match (command.query, command.operands.as_slice()) {
        (Some(query), _) => Ok(output::print(answer(query))?),
        (_, [run, file, arguments @ ..]) if run == "run" => run::run(command, file, arguments),
        (_, [file]) => compile(command, file),
        (_, []) => Err("no input file; see `--help`".into()),
        (_, [first, second, ..]) => Err(format!("one file is compiled at a time, not {first:?} and {second:?}").into()),
    }
}

fn answer(query: Query) -> String {
    let (major, minor) = LANGUAGE_VERSION;
    let pass = |(name, optional)| format!("{name}{}\n", if optional { " (optional)" } else { "" });
    match query {
        Query::Help => flags::help(),
        // Build tools take the first number for ispc's, and CMake wants `ISPC), ` before it.
        Query::Version => {
            format!("lanelift (compatible with ISPC), {major}.{minor}.0 (lanelift {})\n", env!("CARGO_PKG_VERSION"))
        }
        Query::Targets => Target::all().map(|target| format!("{target}\n")).collect(),
        Query::Passes => Compiler::passes().map(pass).collect(),
    }
}

fn read(file: &OsStr) -> Result<Source> {
    Ok(if file == "-" { Source::read("<stdin>", std::io::stdin())? } else { Source::file(file)? })
}

fn compile(command: &Command, file: &OsStr) -> Result {
    let compiler = command.compiler().targets(command.targets()?);
    let source = read(file)?;
    let (file, output) = (Path::new(file), command.output.as_deref().unwrap_or(Path::new("-")));
    match command.emit {
        Emit::Preprocessed => {
            let result = compiler.preprocess(source)?;
            let text = match command.macros {
                Macros::Hidden => result.text,
                Macros::Alone => result.macros,
                Macros::AfterText => result.text + &result.macros,
            };
            finish(command, file, &result.report, |outputs| Ok(outputs.write(output, text)?))
        }
        Emit::Clif => {
            let (text, report) = compiler.clif(source)?;
            finish(command, file, &report, |outputs| Ok(outputs.write(output, text)?))
        }
        Emit::Object | Emit::Assembly => {
            // The process is about to end, so freeing would only take time.
            let objects = std::mem::ManuallyDrop::new(compiler.compile(source)?);
            finish(command, file, objects.report(), |outputs| write_objects(command, &objects, outputs))
        }
    }
}

/// Shows the report, and then writes the outputs and the lists of dependencies: all of them, or none.
fn finish(command: &Command, source: &Path, report: &Report, write: impl FnOnce(&mut Outputs) -> Result) -> Result {
    command.report(report)?;
    let includes = report.includes().iter().map(PathBuf::as_path);
    let inputs: Vec<&Path> = std::iter::once(source).filter(|source| *source != "-").chain(includes).collect();
    let mut outputs = Outputs::sparing(command.files_read(source, report));
    write(&mut outputs)?;
    if command.make_rule {
        let targets = match &command.rule_targets {
            Some(text) => text.as_encoded_bytes().into(),
            None => depfile::escape(command.output.as_deref().unwrap_or(&source.with_extension("o"))),
        };
        outputs.write(command.rule_file.as_deref().unwrap_or(Path::new("-")), depfile::make_rule(&targets, &inputs))?;
    }
    if let Some(path) = &command.include_list {
        outputs.write(path, depfile::list(&inputs))?;
    }
    Ok(outputs.commit()?)
}

/// The path with `_avx2` or the like before its last extension.
fn suffixed(path: &Path, object: &Object) -> PathBuf {
    let (Some(suffix), Some(stem)) = (object.suffix(), path.file_stem().filter(|_| path != "-" && path != "/dev/null"))
    else {
        return path.into();
    };
    let mut name = stem.to_owned();
    name.extend(["_", suffix].map(OsStr::new));
    name.extend(path.extension().into_iter().flat_map(|extension| [OsStr::new("."), extension]));
    path.with_file_name(name)
}

fn write_objects(command: &Command, objects: &Objects, outputs: &mut Outputs) -> Result {
    for object in objects.files() {
        match (&command.output, command.emit) {
            (Some(path), Emit::Object) if path == Path::new("-") && objects.files().len() > 1 => {
                return Err("the objects of several targets cannot go to standard output".into());
            }
            (Some(path), Emit::Object) => outputs.write(&suffixed(path, object), object.bytes())?,
            (None, Emit::Object) => {}
            (path, _) => {
                let text = if command.att_syntax { object.att_disassembly() } else { object.disassembly() };
                outputs.write(&suffixed(path.as_deref().unwrap_or(Path::new("-")), object), text)?
            }
        }
        if let Some(path) = command.header.as_deref().map(|path| suffixed(path, object)) {
            outputs.write(&path, if command.include_guard { object.guarded_header(&path) } else { object.header() })?;
        }
    }
    if let Some(path) = &command.bindings {
        outputs.write(path, objects.rust_bindings())?;
    }
    if let Some(path) = &command.reflection {
        outputs.write(path, objects.reflection_json())?;
    }
    Ok(())
}

impl Command {
    /// Every file that a compilation has read.
    fn files_read(&self, source: &Path, report: &Report) -> Vec<PathBuf> {
        [&[source.to_owned()], report.includes(), &self.argument_files].concat()
    }

    /// Writes to standard error. If that fails, there is nowhere to say so.
    fn say(&self, text: &str) {
        if !self.quiet && !text.is_empty() {
            _ = std::io::stderr().write_all(text.as_bytes());
        }
    }

    fn is_shown(&self, diagnostic: &Diagnostic) -> bool {
        match diagnostic.severity() {
            Severity::Warning => !self.no_warnings,
            Severity::Performance => !(self.no_warnings || self.no_performance_warnings || self.remarks),
            _ => true,
        }
    }

    fn show(&self, diagnostics: &[Diagnostic]) {
        let mut errors = 0;
        for diagnostic in diagnostics.iter().filter(|diagnostic| self.is_shown(diagnostic)) {
            errors += usize::from(diagnostic.severity() == Severity::Error);
            if errors > self.error_limit.unwrap_or(ERRORS_SHOWN) {
                return self.say("there are more errors; `--error-limit` sets how many are shown\n");
            }
            let color = self.color || std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            self.say(&if color { format!("{diagnostic:#}\n\n") } else { format!("{diagnostic}\n\n") });
        }
    }

    /// Shows what was asked for, and fails if a warning is an error.
    fn report(&self, report: &Report) -> Result {
        report.dumps().for_each(|(pass, text)| self.say(&format!("; after {pass}\n{text}\n")));
        self.show(report.warnings());
        self.show(if self.remarks { report.remarks() } else { &[] });
        if self.time_passes {
            let total = ("total", report.pass_times().map(|(_, time)| time).sum());
            let rows = report.pass_times().chain([total]);
            rows.for_each(|(pass, time)| self.say(&format!("{:9.3} ms  {pass}\n", time.as_secs_f64() * 1e3)));
        }
        let is_fatal = |warning: &Diagnostic| warning.severity() == Severity::Warning && self.is_shown(warning);
        if self.warnings_are_errors && report.warnings().iter().any(is_fatal) {
            return Err("warnings are errors, because of `--werror`".into());
        }
        Ok(())
    }
}
