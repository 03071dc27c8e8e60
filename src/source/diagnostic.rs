//! Errors, warnings and remarks, and how they are shown with their source lines.

use crate::source::{Excerpt, SourceMap, Span};
use annotate_snippets::{AnnotationKind, Group, Level, Origin, Renderer, Snippet};

/// How serious a diagnostic is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// The source cannot be compiled.
    Error,
    /// The source is probably not what was meant.
    Warning,
    /// The source is right, and could be faster.
    Performance,
    /// What the optimiser did, or could not do.
    Remark,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Diagnostic {
    pub(crate) severity: Severity,
    pub(crate) span: Span,
    pub(crate) message: String,
    /// Whether it is a warning that would not stop a build with ispc's `--werror`.
    pub(crate) is_advisory: bool,
    pub(super) labels: Vec<(Span, String)>,
    pub(super) notes: Vec<String>,
    pub(super) help: Vec<String>,
}

/// How many of the macros that gave a token are shown.
const MACROS_SHOWN: usize = 6;
/// Of more source than this only the place is given, as laying it out for each diagnostic would take long.
const BYTES_SHOWN: usize = 1 << 15;

impl Diagnostic {
    pub(crate) fn new(severity: Severity, span: Span, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity, span, message, is_advisory: false, labels: Vec::new(), notes: Vec::new(), help: Vec::new() }
    }

    pub(crate) fn error(span: Span, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, span, message)
    }

    pub(crate) fn warning(span: Span, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, span, message)
    }

    /// A warning that ispc does not give, or that its `--werror` lets through.
    pub(crate) fn advisory(span: Span, message: impl Into<String>) -> Self {
        Self { is_advisory: true, ..Self::warning(span, message) }
    }

    /// Says something of another place, or of the diagnostic's own span.
    pub(crate) fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        self.labels.push((span, text.into()));
        self
    }

    pub(crate) fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    /// Says what to write instead.
    pub(crate) fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(text.into());
        self
    }

    /// The places to show, the main one first.
    fn places<'d>(&'d self, sources: &SourceMap) -> Vec<(Span, Option<&'d str>)> {
        let (own, others): (Vec<_>, Vec<_>) = self.labels.iter().partition(|(span, _)| *span == self.span);
        let outermost = sources.outermost(self.span);
        let mut places = vec![(outermost, own.first().map(|(_, text)| text.as_str()))];
        let inner = std::iter::successors(Some(self.span), |span| sources.macro_call(span.start));
        let in_macros = inner.take_while(|span| span.start != outermost.start).take(MACROS_SHOWN);
        places.extend(in_macros.map(|span| (span, Some("in this macro"))));
        places.extend(others.into_iter().map(|(span, text)| (sources.outermost(*span), Some(text.as_str()))));
        places
    }

    pub(crate) fn render(&self, sources: &SourceMap, color: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Performance => Level::WARNING.with_name("performance warning"),
            Severity::Remark => Level::NOTE.with_name("remark"),
        };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let places = self.places(sources);
        let excerpts: Vec<_> = places.iter().filter_map(|&(span, text)| Some((sources.excerpt(span)?, text))).collect();
        let mut kind = AnnotationKind::Primary;
        for near in excerpts.chunk_by(|a, b| are_near(&a.0, &b.0)) {
            let file = near[0].0.file;
            if let Some((line, column)) = file.rust_place {
                group = group.element(Origin::path(&*file.name).line(line as usize).char_column(column as usize));
                continue;
            }
            let first = near.iter().map(|(excerpt, _)| file.line_of(excerpt.range.start)).min().unwrap_or(1);
            let last = near.iter().map(|(excerpt, _)| file.line_of(excerpt.range.end)).max().unwrap_or(1);
            let start = file.line_start(first);
            let (name, line) = file.presumed(first);
            let lines = &file.text[start..file.line_start(last + 1)];
            if lines.len() > BYTES_SHOWN {
                let at = near[0].0.range.start;
                let (own_line, column) = (file.line_of(at), at - file.line_start(file.line_of(at)) + 1);
                group = group.element(Origin::path(name).line(file.presumed(own_line).1 as usize).char_column(column));
                continue;
            }
            let mut snippet = Snippet::source(lines).path(name).line_start(line as usize);
            for (Excerpt { range, .. }, text) in near {
                snippet = snippet.annotation(kind.span(range.start - start..range.end - start).label(*text));
                kind = AnnotationKind::Context;
            }
            group = group.element(snippet);
        }
        group = group.elements(self.notes.iter().map(|note| Level::NOTE.message(note)));
        group = group.elements(self.help.iter().map(|help| Level::HELP.message(help)));
        if color { Renderer::styled() } else { Renderer::plain() }.render(&[group])
    }
}

/// Whether two places read best in one snippet.
fn are_near(a: &Excerpt, b: &Excerpt) -> bool {
    std::ptr::eq(a.file, b.file) && a.file.line_of(a.range.start).abs_diff(b.file.line_of(b.range.start)) < 200
}

/// All that one compilation has to say, in the order that it was found.
#[derive(Clone, Default)]
pub(crate) struct Diagnostics {
    list: Vec<Diagnostic>,
    errors: usize,
    /// Lines that follow `#pragma ignore warning`, and whether only performance warnings are ignored there.
    ignored: Vec<(Span, bool)>,
}

impl Diagnostics {
    /// No more of each of errors and other diagnostics are kept.
    const MOST: usize = 1000;

    pub(crate) fn push(&mut self, diagnostic: Diagnostic) {
        let is_error = diagnostic.severity == Severity::Error;
        let kept = if is_error { self.errors } else { self.list.len() - self.errors };
        if kept < Self::MOST && self.list.last() != Some(&diagnostic) {
            self.errors += usize::from(is_error);
            self.list.push(diagnostic);
        }
    }

    pub(crate) fn error(&mut self, span: Span, message: impl Into<String>) {
        self.push(Diagnostic::error(span, message));
    }

    pub(crate) fn warning(&mut self, span: Span, message: impl Into<String>) {
        self.push(Diagnostic::warning(span, message));
    }

    pub(crate) fn error_count(&self) -> usize {
        self.errors
    }

    pub(crate) fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub(crate) fn ignore_warnings(&mut self, line: Span, only_performance: bool) {
        self.ignored.push((line, only_performance));
    }

    pub(crate) fn is_ignored(&self, diagnostic: &Diagnostic, sources: &SourceMap) -> bool {
        let position = sources.outermost(diagnostic.span).start;
        self.ignored.iter().any(|&(line, only_performance)| {
            let covered = diagnostic.severity == Severity::Performance
                || diagnostic.severity == Severity::Warning && !only_performance;
            covered && (line.start..line.end).contains(&position)
        })
    }

    /// Takes out the diagnostics that no pragma has turned off. No more can be added.
    pub(crate) fn take(&mut self, sources: &SourceMap) -> Vec<Diagnostic> {
        let mut list = std::mem::take(&mut self.list);
        list.retain(|diagnostic| !self.is_ignored(diagnostic, sources));
        list
    }
}
