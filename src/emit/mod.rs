//! Objects, and the files that describe them to a host.

pub(crate) mod bindings;
mod declarations;
#[cfg(feature = "objects")]
pub(crate) mod dispatch;
#[cfg(any(feature = "objects", jit_debugger))]
pub(crate) mod dwarf;
pub(crate) mod header;
#[cfg(feature = "objects")]
pub(crate) mod json;
#[cfg(feature = "disassembler")]
mod listing;
mod merge;
#[cfg(feature = "objects")]
pub(crate) mod object;
pub(crate) mod reflection;

#[cfg(feature = "disassembler")]
pub(crate) use listing::disassemble;
#[cfg(feature = "objects")]
pub(crate) use merge::check_agreement;
