//! The ISPC front end: tokens, a syntax tree, a typed tree, then calls to the SPMD builder.

mod check;
mod constant;
pub(crate) mod lex;
mod library;
mod limits;
mod lower;
mod options;
mod parse;
pub(crate) mod preprocess;
pub(crate) mod stdlib;
mod syntax;
mod typed;
mod types;

pub(crate) use library::StandardLibrary;
pub use options::MathLibrary;
pub(crate) use options::{Addressing, Options, StandardOutput, Unit};

use crate::abi::interface::Interface;
use crate::ir::Module;
use crate::source::SourceMap;
use crate::source::diagnostic::{Diagnostic, Diagnostics};
use check::Checker;
use lex::{Names, Token};
use limits::Excess;
use parse::Parser;

/// Each stage recurses over its tree. One that is no deeper than this is safe on the caller's stack.
const SHALLOW_NESTING: u32 = 64;
/// The stack for a deeper one. Only the pages that are used cost anything.
const DEEP_STACK_BYTES: usize = (64 << 10) * limits::NESTING as usize;

/// Compiles preprocessed tokens. Gives nothing if it has reported an error.
pub(crate) fn compile(
    tokens: &[Token],
    names: &mut Names,
    sources: &mut SourceMap,
    diagnostics: &mut Diagnostics,
    options: &Options,
) -> Option<(Module, Interface)> {
    let mut attempt = |nesting| compile_within(nesting, tokens, names, sources, diagnostics, options);
    let error = match attempt(SHALLOW_NESTING) {
        Ok(compiled) => return compiled,
        Err(excess @ Excess::Nodes(_)) => excess.into(),
        Err(Excess::Nesting(span)) => match on_deep_stack(|| attempt(limits::NESTING)) {
            Ok(Ok(compiled)) => return compiled,
            Ok(Err(excess)) => excess.into(),
            Err(error) => {
                Diagnostic::error(span, format!("cannot get the stack that nesting this deep needs: {error}"))
            }
        },
    };
    diagnostics.push(error);
    None
}

fn on_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(DEEP_STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Reports nothing if the source is nested more deeply than `nesting`, or has too many nodes to parse.
fn compile_within(
    nesting: u32,
    tokens: &[Token],
    names: &mut Names,
    sources: &mut SourceMap,
    diagnostics: &mut Diagnostics,
    options: &Options,
) -> Result<Option<(Module, Interface)>, Excess> {
    let mut checker = Checker::new(names, sources, diagnostics, options);
    let (mut roles, mut found) = (checker.roles(), Diagnostics::default());
    let items = Parser::new(tokens, checker.names, &mut roles, &mut found, nesting).file()?;
    found.take(checker.sources).into_iter().for_each(|diagnostic| checker.diagnostics.push(diagnostic));
    checker.check_file(&items);
    if checker.diagnostics.has_errors() {
        return Ok(None);
    }
    let lowered = lower::lower(&checker.program, checker.names, options);
    Ok(lowered.map_err(|faults| faults.into_iter().for_each(|fault| diagnostics.push(fault.into()))).ok())
}
