//! Wide CLIF as text, which Cranelift's reader accepts. `docs/clif.md` describes it.
//!
//! What CLIF cannot say of a symbol stands in a comment that begins with `;;`.

mod attributes;
#[cfg(feature = "clif-text")]
mod parse;
mod print;

#[cfg(feature = "clif-text")]
pub(crate) use parse::parse;
pub(crate) use print::print_module;
