//! A source that has been parsed and checked.
//!
//! Each stage recurses over its tree, so the stages of a deeply nested source run on a thread with a large stack.

use super::Options;
use super::check::Checker;
use super::lex::{Names, Token};
use super::limits::{self, Excess};
use super::lower::{self, Lowered};
use super::typed::Program;
use crate::ir::Fault;
use crate::source::diagnostic::{Diagnostic, Diagnostics};
use crate::source::{SourceMap, Span};

/// A tree that is no deeper than this is safe on the caller's stack.
const SHALLOW_NESTING: u32 = 64;
/// The stack for a deeper one. Only the pages that are used cost anything.
const DEEP_STACK_BYTES: usize = (64 << 10) * limits::NESTING as usize;

/// The typed tree of a source that has no errors.
pub(crate) struct Checked {
    program: Program,
    names: Names,
    /// Where the source passes [`SHALLOW_NESTING`], if it does.
    deep_nesting: Option<Span>,
}

impl Checked {
    /// Parses and checks preprocessed tokens. Gives `None` if it has reported an error.
    pub(crate) fn new(
        tokens: &[Token],
        mut names: Names,
        sources: &mut SourceMap,
        diagnostics: &mut Diagnostics,
        options: &Options,
    ) -> Option<Self> {
        let mut attempt = |nesting| check_within(nesting, tokens, &mut names, sources, diagnostics, options);
        let mut deep_nesting = None;
        let outcome = match attempt(SHALLOW_NESTING) {
            Err(Excess::Nesting(span)) => {
                deep_nesting = Some(span);
                match on_deep_stack(|| attempt(limits::NESTING)) {
                    Ok(outcome) => outcome.map_err(Diagnostic::from),
                    Err(message) => Err(Diagnostic::error(span, message)),
                }
            }
            outcome => outcome.map_err(Diagnostic::from),
        };
        match outcome {
            Ok(Some(program)) => Some(Self { program, names, deep_nesting }),
            Ok(None) => None,
            Err(error) => {
                diagnostics.push(error);
                None
            }
        }
    }

    /// Lowers all that other objects can see.
    pub(crate) fn lower(&self, options: &Options) -> Result<Lowered, Vec<Fault>> {
        self.with_enough_stack(|| lower::whole_program(&self.program, &self.names, options))
    }

    fn with_enough_stack<T: Send>(&self, walk: impl FnOnce() -> Result<T, Vec<Fault>> + Send) -> Result<T, Vec<Fault>> {
        let Some(span) = self.deep_nesting else { return walk() };
        match on_deep_stack(walk) {
            Ok(outcome) => outcome,
            Err(message) => Err(vec![Fault { loc: span.loc(), message }]),
        }
    }
}

impl Drop for Checked {
    /// Dropping a tree recurses too. If there is no stack for that, its memory is leaked.
    fn drop(&mut self) {
        if self.deep_nesting.is_none() {
            return;
        }
        let mut trees = Some((std::mem::take(&mut self.program.functions), std::mem::take(&mut self.program.globals)));
        if on_deep_stack(|| trees = None).is_err() {
            std::mem::forget(trees);
        }
    }
}

fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, String> {
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(DEEP_STACK_BYTES).spawn_scoped(scope, work) {
            Ok(thread) => Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            Err(error) => Err(format!("cannot get the stack that nesting this deep needs: {error}")),
        }
    })
}

/// Gives `Ok(None)` if it has reported an error. It reports nothing if the source is nested more deeply than `nesting`,
/// or has too many nodes to parse.
fn check_within(
    nesting: u32,
    tokens: &[Token],
    names: &mut Names,
    sources: &mut SourceMap,
    diagnostics: &mut Diagnostics,
    options: &Options,
) -> Result<Option<Program>, Excess> {
    let before = diagnostics.clone();
    let mut checker = Checker::new(names, sources, diagnostics, options);
    if let Err(excess) = checker.check_file(tokens, nesting) {
        *checker.diagnostics = before;
        return Err(excess);
    }
    if checker.diagnostics.has_errors() {
        return Ok(None);
    }
    Ok(Some(checker.program))
}
