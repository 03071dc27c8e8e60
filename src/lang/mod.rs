//! The ISPC front end: tokens, a syntax tree, a typed tree, then calls to the SPMD builder.

pub(crate) mod lex;
pub(crate) mod preprocess;
pub(crate) mod stdlib;
