//! Objects, and the files that describe them to a host.

pub(crate) mod dispatch;
mod lines;
pub(crate) mod object;
mod unwind;
