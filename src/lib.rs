//! An SPMD compiler: ISPC source to SSE, AVX2 and AVX-512 code, by JIT or as an object file.
//!
//! | To | Start at |
//! | --- | --- |
//! | Compile source and call it | [`Compiler::jit`], then [`Module::kernel`] or [`Module::dynamic_kernel`] |
//! | Compile a kernel for given arguments | [`Compiler::specialize`] |
//! | Make kernels from Rust code | [`kernel`] |
//! | Compile in a `build.rs` | [`Build`] |
//! | Get object files and headers | [`Compiler::compile`] |
#![warn(missing_docs)]

mod abi;
mod analysis;
#[cfg(feature = "build")]
mod build_script;
mod compiler;
mod diagnostic;
mod driver;
mod emit;
mod input;
mod interface;
mod ir;
#[path = "../isa/mod.rs"]
mod isa;
mod jit;
pub mod kernel;
mod lang;
mod legalize;
mod limits;
mod objects;
mod opt;
mod pipeline;
mod reflection;
mod report;
mod rust_type;
mod source;
#[doc(hidden)]
pub mod stages;
mod target;
#[cfg(test)]
mod testing;
mod value;

#[cfg(feature = "build")]
pub use build_script::Build;
pub use compiler::{Compiler, Optimization, Preprocessed};
pub use diagnostic::Severity;
pub use input::Source;
pub use isa::StackProtector;
#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
pub use jit::tasks;
pub use jit::{DynamicKernel, HostFunction, Kernel, Module, Parameter, Returned, Signature};
pub use lang::MathLibrary;
pub use lang::preprocess::LANGUAGE_VERSION;
pub use legalize::cluster_args::Layout;
pub use objects::{Object, Objects};
pub use reflection::{Argument, Kind, Pointee, Reflection};
pub use report::{Diagnostic, Error, Location, Report};
pub use target::Target;
pub use value::Value;

/// Runs the examples of the README and of the guide.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/embedding.md")]
struct Guides;
