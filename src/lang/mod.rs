//! The ISPC front end: tokens, a syntax tree, a typed tree, then calls to the SPMD builder.

mod check;
mod checked;
mod constant;
mod data;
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

pub(crate) use checked::Checked;
pub(crate) use library::StandardLibrary;
pub(crate) use lower::Lowered;
pub use options::MathLibrary;
pub(crate) use options::{Addressing, Options, StandardOutput, Unit};
