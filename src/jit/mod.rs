//! Compiled code in this process: its memory, the ways to call it, and what it can call.

mod dynamic;
mod host_functions;
pub(crate) mod link;
mod memory;
mod module;
mod runtime;
mod signature;
#[cfg(target_arch = "x86_64")]
mod task_stack;
#[cfg(target_arch = "x86_64")]
pub mod tasks;
mod typed;
mod unwind;

pub use dynamic::DynamicKernel;
pub(crate) use host_functions::{Registered, check_host_functions};
pub(crate) use module::Entry;
pub use module::Module;
pub use signature::{HostFunction, Parameter, Returned, Signature};
pub use typed::Kernel;
