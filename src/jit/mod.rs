//! Compiled code in this process: its memory, the ways to call it, and what it can call.

mod closures;
#[cfg(jit_debugger)]
pub(crate) mod debugger;
mod dynamic;
mod exports;
mod failure;
mod globals;
pub(crate) mod host_calls;
mod host_functions;
pub(crate) mod link;
mod memory;
pub(crate) mod perf_map;
mod runtime;
mod rust_type;
mod safe;
mod signature;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod task_stack;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
pub mod tasks;
mod typed;
mod unwind;
mod value;

pub use dynamic::{DynamicKernel, OwnedDynamicKernel};
pub(crate) use exports::{Entry, Exports, Way};
pub(crate) use host_functions::{Host, Registered};
pub use safe::{SafeArgument, SafeDynamicKernel, SafeKernel, SafeParameter, SafeResult, SafeSignature};
pub use signature::{HostFunction, Parameter, Returned, Signature};
pub use typed::{Kernel, OwnedKernel};
pub use value::Value;
