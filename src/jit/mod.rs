//! Compiled code in this process.

pub(crate) mod link;
mod memory;
