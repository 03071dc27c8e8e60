//! Objects, and the files that describe them to a host.

pub(crate) mod bindings;
pub(crate) mod dispatch;
pub(crate) mod header;
mod lines;
pub(crate) mod object;
mod objects;
mod unwind;

pub(crate) use objects::{Codes, disassemble};
pub use objects::{Object, Objects};
