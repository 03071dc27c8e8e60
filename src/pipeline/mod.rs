//! Takes a module from wide CLIF to machine code.
//!
//! `passes` has the table of passes, `runner` takes one function through its rows, and `module` decides which
//! functions go through, and when.

mod call_graph;
mod module;
mod parallel;
mod passes;
mod runner;

#[cfg(test)]
pub(crate) use module::Compiled;
pub(crate) use module::{prepare, run};
pub(crate) use passes::PASSES;

use crate::isa;
use crate::opt::Policy;

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub(crate) policy: Policy,
    pub(crate) back_end: isa::Options,
    /// Verify each function after each pass.
    pub(crate) verify: bool,
    /// Optional passes to leave out, by name.
    pub(crate) disabled: Vec<String>,
    /// Passes after which to keep a copy of the whole module, by name. `all` names every pass but `fold`.
    pub(crate) snapshots: Vec<String>,
    pub(crate) time_passes: bool,
}
