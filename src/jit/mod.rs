//! Compiled code in this process: its memory, the ways to call it, and what it can call.

mod dynamic;
mod exports;
mod host_functions;
pub(crate) mod link;
mod memory;
pub(crate) mod perf_map;
mod runtime;
mod rust_type;
mod signature;
#[cfg(target_arch = "x86_64")]
mod task_stack;
#[cfg(target_arch = "x86_64")]
pub mod tasks;
mod typed;
mod unwind;
mod value;

pub use dynamic::DynamicKernel;
pub(crate) use exports::{Entry, Exports};
pub(crate) use host_functions::{Registered, check_host_functions, link_with_host};
pub use signature::{HostFunction, Parameter, Returned, Signature};
pub use typed::Kernel;
pub use value::Value;
