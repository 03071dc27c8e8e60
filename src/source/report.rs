//! What a compilation tells its host: errors, warnings, remarks, times and dumps.

use crate::clif::SourceLoc;
use crate::source::diagnostic::{self, Severity};
use crate::source::{Excerpt, SourceMap, Span, Trap};
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

/// An error, a warning or a remark. It prints as the command shows it, and in colour with `{:#}`.
#[derive(Clone)]
pub struct Diagnostic {
    inner: diagnostic::Diagnostic,
    sources: Arc<SourceMap>,
}

/// The place of a [`Diagnostic`]. For text that a macro gave, it is the macro's use.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Location {
    /// The file's name.
    pub file: String,
    /// Counted from 1.
    pub line: u32,
    /// In characters, counted from 1.
    pub column: u32,
    /// The bytes of the file's text, as UTF-8. It is empty for a place in Rust source.
    pub span: Range<usize>,
    /// In a Cranelift function, what `set_srcloc` gave to the instruction.
    #[cfg(feature = "cranelift")]
    pub srcloc: Option<SourceLoc>,
}

impl Diagnostic {
    pub(crate) fn new(inner: diagnostic::Diagnostic, sources: &Arc<SourceMap>) -> Self {
        Self { inner, sources: sources.clone() }
    }

    /// How serious it is.
    pub fn severity(&self) -> Severity {
        self.inner.severity
    }

    /// Whether it is a warning that should not stop a build, even one that takes warnings for errors.
    pub fn is_advisory(&self) -> bool {
        self.inner.is_advisory
    }

    /// Its first line, without the severity.
    pub fn message(&self) -> &str {
        &self.inner.message
    }

    /// Its place in the source, if it has one.
    pub fn location(&self) -> Option<Location> {
        self.locate(self.inner.span)
    }

    /// The facts that it adds, which print after `note:`.
    pub fn notes(&self) -> &[String] {
        &self.inner.notes
    }

    /// What it suggests, which prints after `help:`.
    pub fn helps(&self) -> &[String] {
        &self.inner.help
    }

    /// What it says of particular places, such as an earlier declaration.
    pub fn labels(&self) -> impl Iterator<Item = (Location, &str)> {
        self.inner.labels.iter().filter_map(|(span, text)| Some((self.locate(*span)?, text.as_str())))
    }

    fn locate(&self, span: Span) -> Option<Location> {
        let Excerpt { file, range } = self.sources.excerpt(self.sources.outermost(span))?;
        let line = file.line_of(range.start);
        let column = file.text[file.line_start(line)..range.start].chars().count() as u32 + 1;
        #[cfg(feature = "cranelift")]
        let srcloc = file.srclocs.iter().find(|row| row.0 == line).map(|row| SourceLoc::new(row.1));
        let (name, line) = file.presumed(line);
        let (line, column) = file.rust_place.unwrap_or((line, column));
        Some(Location {
            file: name.into(),
            line,
            column,
            span: range,
            #[cfg(feature = "cranelift")]
            srcloc,
        })
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.inner.render(&self.sources, f.alternate()))
    }
}

impl fmt::Debug for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}")
    }
}

/// Why something failed. It prints as the command shows it, and in colour with `{:#}`.
#[derive(Clone)]
pub struct Error {
    diagnostics: Vec<Diagnostic>,
    trap: Option<Trap>,
}

impl Error {
    pub(crate) fn with_diagnostics(diagnostics: Vec<Diagnostic>) -> Self {
        Self { diagnostics, trap: None }
    }

    /// The failure of a running kernel.
    pub(crate) fn of_trap(trap: Trap, message: String, place: SourceLoc, sources: &Arc<SourceMap>) -> Self {
        let diagnostic = diagnostic::Diagnostic::error(Span::at(place), message);
        Self { diagnostics: vec![Diagnostic::new(diagnostic, sources)], trap: Some(trap) }
    }

    /// An error with no place in a source.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        diagnostic::Diagnostic::error(Span::NONE, message).into()
    }

    pub(crate) fn io(action: &str, path: &Path, error: &std::io::Error) -> Self {
        Self::new(format!("cannot {action} `{}`: {error}", path.display()))
    }

    /// One or more errors, with the warnings that were found among them.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.diagnostics
    }

    /// The place of the first error, if it has one.
    pub fn location(&self) -> Option<Location> {
        self.diagnostics.iter().find(|diagnostic| diagnostic.severity() == Severity::Error)?.location()
    }

    /// Why the kernel was stopped, if this is the failure of one that was running.
    pub fn trap(&self) -> Option<Trap> {
        self.trap
    }
}

impl From<diagnostic::Diagnostic> for Error {
    fn from(placeless: diagnostic::Diagnostic) -> Self {
        Self::with_diagnostics(vec![Diagnostic::new(placeless, &Arc::default())])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, diagnostic) in self.diagnostics.iter().enumerate() {
            f.write_str(if index == 0 { "" } else { "\n\n" })?;
            diagnostic.fmt(f)?;
        }
        Ok(())
    }
}

/// The same as `Display`, so that `unwrap` and a `main` that fails show the source lines.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}")
    }
}

impl std::error::Error for Error {}

/// What a compilation that succeeded has to say.
#[derive(Clone, Debug, Default)]
pub struct Report {
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) remarks: Vec<Diagnostic>,
    pub(crate) times: Vec<(&'static str, Duration)>,
    pub(crate) dumps: Vec<(&'static str, String)>,
    pub(crate) includes: Vec<PathBuf>,
}

impl Report {
    /// Warnings, those about performance among them.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// What the optimiser did with memory accesses, and why a gather or a scatter stayed.
    pub fn remarks(&self) -> &[Diagnostic] {
        &self.remarks
    }

    /// The time that each stage and pass took, summed over functions, threads and targets.
    pub fn pass_times(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.times.iter().copied()
    }

    /// Each pass that [`Compiler::print_after`](crate::Compiler::print_after) named, with the IR that it left.
    pub fn dumps(&self) -> impl Iterator<Item = (&str, &str)> {
        self.dumps.iter().map(|(pass, text)| (*pass, text.as_str()))
    }

    /// The files on disk that the source included.
    pub fn includes(&self) -> &[PathBuf] {
        &self.includes
    }

    pub(crate) fn add_time(&mut self, pass: &'static str, time: Duration) {
        match self.times.iter_mut().find(|(name, _)| *name == pass) {
            Some((_, total)) => *total += time,
            None => self.times.push((pass, time)),
        }
    }

    /// Adds the report of another target, without what the two say alike.
    pub(crate) fn merge(&mut self, other: Report) {
        for (own, new) in [(&mut self.warnings, other.warnings), (&mut self.remarks, other.remarks)] {
            let key = |diagnostic: &Diagnostic| (diagnostic.location(), diagnostic.message().to_owned());
            let known: rustc_hash::FxHashSet<_> = own.iter().map(key).collect();
            own.extend(new.into_iter().filter(|diagnostic| known.is_empty() || !known.contains(&key(diagnostic))));
        }
        other.times.into_iter().for_each(|(pass, time)| self.add_time(pass, time));
        self.dumps.extend(other.dumps);
        let known: rustc_hash::FxHashSet<_> = self.includes.iter().cloned().collect();
        self.includes.extend(other.includes.into_iter().filter(|path| !known.contains(path)));
    }
}
