//! Objects, and the files that describe them to a host.

pub(crate) mod bindings;
pub(crate) mod dispatch;
pub(crate) mod header;
mod listing;
pub(crate) mod object;

pub(crate) use listing::disassemble;
