//! Objects, and the files that describe them to a host.

pub(crate) mod bindings;
mod declarations;
pub(crate) mod dispatch;
pub(crate) mod header;
mod listing;
mod merge;
pub(crate) mod object;
pub(crate) mod reflection;

pub(crate) use listing::disassemble;
pub(crate) use merge::check_agreement;
