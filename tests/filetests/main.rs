//! Runs each file under `filetests/` as a test. `docs/testing.md` describes the directives.

#[allow(dead_code)]
#[path = "../../src/bin/lanelift/flags.rs"]
mod flags;
mod run;
#[path = "../shared/same_code.rs"]
mod same_code;

use lanelift::stages::Stages;
use lanelift::{Compiler, Diagnostic, Severity, Source, Target};
use libtest_mimic::{Arguments, Trial};
use std::path::{Path, PathBuf};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What a section checks, unless it or the flags name a target.
const DEFAULT_TARGET: &str = "avx2-i32x8";
const SECTIONS: &[&str] =
    &["after", "asm", "remarks", "diagnostics", "header", "bindings", "reflection", "preprocessed"];
const CHECKS: &[&str] = &["check", "sameln", "nextln", "unordered", "not", "regex", "count"];

fn main() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("filetests");
    let trials = files(&root).into_iter().map(|path| {
        let name = path.strip_prefix(&root).unwrap_or(&path).display().to_string();
        Trial::test(name, move || Test::read(&path).and_then(|test| test.check()).map_err(Into::into))
    });
    let skipped = Target::all().filter(|target| !target.is_supported()).map(|target| target.to_string());
    let mut skipped: Vec<String> = skipped.filter_map(|name| Some(name.split_once('-')?.0.into())).collect();
    skipped.dedup();
    let arguments = Arguments::from_args();
    if !skipped.is_empty() && !arguments.list {
        println!("This processor cannot run the machine code of {}.", skipped.join(", "));
    }
    libtest_mimic::run(&arguments, trials.collect()).exit();
}

fn files(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let is_test = |path: &PathBuf| path.extension().is_some_and(|extension| extension == "ispc" || extension == "clif");
    paths.into_iter().flat_map(|path| if is_test(&path) { vec![path] } else { files(&path) }).collect()
}

/// One of the compiler's outputs, and the lines that check it.
struct Section {
    kind: String,
    /// A pass, a target, or both.
    words: Vec<String>,
    checks: Vec<String>,
}

struct Test {
    source: Source,
    flags: Vec<String>,
    sections: Vec<Section>,
    /// Each error or warning that a line must get: the line, the severity, and part of the message.
    expected: Vec<(u32, Severity, String)>,
    runs: Vec<String>,
    targets: Vec<Target>,
}

impl Test {
    fn read(path: &Path) -> Result<Self> {
        let comment = if path.extension().is_some_and(|extension| extension == "clif") { ";" } else { "//" };
        let (flags, sections, expected, runs, targets) = Default::default();
        let mut test = Self { source: Source::file(path)?, flags, sections, expected, runs, targets };
        for (number, line) in (1..).zip(String::from_utf8_lossy(&std::fs::read(path)?).lines()) {
            for note in line.split(&format!("{comment}~")).skip(1) {
                let (kind, text) = note.trim_start_matches('^').split_once(':').ok_or("expected `~ error: text`")?;
                let severity = if kind.trim() == "warning" { Severity::Warning } else { Severity::Error };
                let above = note.chars().take_while(|&c| c == '^').count() as u32;
                test.expected.push((number - above, severity, text.trim().into()));
            }
            if let Some(text) = line.trim_start().strip_prefix(comment) {
                test.directive(text.trim())?;
            }
        }
        Ok(test)
    }

    fn directive(&mut self, line: &str) -> Result {
        if let Some(open) = self.runs.last_mut().filter(|run| run.matches('(').count() > run.matches(')').count()) {
            *open += &format!(" {line}");
            return Ok(());
        }
        let Some((kind, rest)) = line.split_once(':') else { return Ok(()) };
        let words: Vec<String> = rest.split_whitespace().map(String::from).collect();
        match kind {
            "flags" => self.flags.extend(words),
            "targets" => self.targets = words.iter().map(|name| name.parse()).collect::<std::result::Result<_, _>>()?,
            "run" => self.runs.push(rest.trim().into()),
            _ if SECTIONS.contains(&kind) => {
                self.sections.push(Section { kind: kind.into(), words, checks: Vec::new() })
            }
            _ if CHECKS.contains(&kind) => {
                self.sections
                    .last_mut()
                    .ok_or("a check needs a section such as `after: split`")?
                    .checks
                    .push(line.into());
            }
            _ => {}
        }
        Ok(())
    }

    fn compiler(&self, chosen: Option<&str>) -> Result<Compiler> {
        let target = |name: &str| format!("--target={name}");
        let flags =
            [target(DEFAULT_TARGET), "--verify".into()].into_iter().chain(self.flags.clone()).chain(chosen.map(target));
        let command = flags::Command::parse(flags.map(Into::into))?;
        Ok(command.compiler().targets(command.targets()?))
    }

    fn check(&self) -> Result {
        if self.sections.is_empty() && self.expected.is_empty() && self.runs.is_empty() {
            return Err("the file checks nothing".into());
        }
        if !self.expected.is_empty() {
            self.check_diagnostics()?;
        }
        for section in &self.sections {
            let output = self.output(section)?;
            let failed = |problem| format!("in `{}: {}`: {problem}", section.kind, section.words.join(" "));
            check_text(&output, &section.checks).map_err(failed)?;
        }
        same_code::check(&self.compiler(None)?, &self.source)?;
        if self.runs.is_empty() {
            Ok(())
        } else {
            run::check(&self.compiler(None)?, &self.source, &self.runs, &self.targets)
        }
    }

    fn diagnostics(&self, compiler: &Compiler) -> Vec<Diagnostic> {
        compiler
            .compile(&self.source)
            .map_or_else(|error| error.diagnostics().into(), |built| built.report().warnings().into())
    }

    fn check_diagnostics(&self) -> Result {
        let mut found = self.diagnostics(&self.compiler(None)?);
        found.retain(|diagnostic| diagnostic.severity() != Severity::Performance);
        let all = found.iter().map(|diagnostic| format!("{diagnostic}\n")).collect::<String>();
        for (line, severity, text) in &self.expected {
            let position = found.iter().position(|diagnostic| {
                let is_placed = diagnostic.location().is_some_and(|place| place.line == *line);
                is_placed && diagnostic.severity() == *severity && diagnostic.message().contains(text)
            });
            found.remove(position.ok_or_else(|| format!("line {line} does not get `{text}`:\n{all}"))?);
        }
        found.first().map_or(Ok(()), |other| Err(format!("unexpected:\n{other}").into()))
    }

    fn output(&self, section: &Section) -> Result<String> {
        let target = section.words.get(usize::from(section.kind == "after"));
        let compiler = self.compiler(target.map(String::as_str))?;
        let lines =
            |diagnostics: &[Diagnostic]| diagnostics.iter().map(|diagnostic| format!("{diagnostic}\n")).collect();
        Ok(match section.kind.as_str() {
            "after" => {
                let (pass, stages) =
                    (section.words.first().ok_or("name a pass")?, Stages::new(&compiler, &self.source)?);
                stages.text(stages.names().rposition(|name| name == pass).ok_or("there is no such pass")?)
            }
            "preprocessed" => compiler.preprocess(&self.source)?.text,
            "diagnostics" => lines(&self.diagnostics(&compiler)),
            "remarks" => lines(compiler.compile(&self.source)?.report().remarks()),
            "header" => compiler.compile(&self.source)?.files()[0].header(),
            "bindings" => compiler.compile(&self.source)?.rust_bindings(),
            "reflection" => compiler.compile(&self.source)?.reflection_json(),
            _ => compiler.compile(&self.source)?.files().iter().map(|object| object.disassembly()).collect(),
        })
    }
}

fn check_text(output: &str, checks: &[String]) -> Result {
    if checks.is_empty() {
        return Err(format!("nothing is checked in:\n{output}").into());
    }
    let mut builder = filecheck::CheckerBuilder::new();
    for check in checks {
        let Some(rest) = check.strip_prefix("count:") else {
            // An empty expansion at the end lets `gather` match `gather_s4`.
            let is_pattern = !check.starts_with("regex:");
            builder.directive(&if is_pattern { format!("{check}$()") } else { check.clone() })?;
            continue;
        };
        let (wanted, text) = rest.trim().split_once(' ').ok_or("expected `count: NUMBER text`")?;
        let found = output.lines().filter(|line| line.contains(text)).count();
        if found != wanted.parse::<usize>()? {
            return Err(format!("{found} lines have `{text}`, not {wanted}:\n{output}").into());
        }
    }
    match builder.finish().explain(output, filecheck::NO_VARIABLES)? {
        (true, _) => Ok(()),
        (false, explanation) => Err(format!("\n{explanation}").into()),
    }
}
