//! The ISPC front end: tokens, a syntax tree, a typed tree, then calls to the SPMD builder.

pub(crate) mod lex;
mod options;
pub(crate) mod preprocess;
pub(crate) mod stdlib;

pub use options::MathLibrary;
pub(crate) use options::{Options, Unit};

use crate::diagnostic::Diagnostics;
use crate::interface::Interface;
use crate::ir::Module;
use crate::source::SourceMap;
use lex::{Names, Token};

/// Compiles preprocessed tokens. Gives nothing if it has reported an error.
pub(crate) fn compile(
    tokens: &[Token],
    _names: &mut Names,
    _sources: &mut SourceMap,
    diagnostics: &mut Diagnostics,
    _options: &Options,
) -> Option<(Module, Interface)> {
    diagnostics.error(tokens[0].span, "the parser is not built yet");
    None
}
