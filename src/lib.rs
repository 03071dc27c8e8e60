//! An SPMD compiler: ISPC source to SSE, AVX2, AVX-512 and NEON code, by JIT or as an object file.
//!
//! | To | Start at |
//! | --- | --- |
//! | Compile source and call it | [`Compiler::jit`], then [`Module::kernel`] or [`Module::dynamic_kernel`] |
//! | Call it with slices, and without `unsafe` | [`Compiler::bounds_checks`], then [`Module::safe_kernel`] |
//! | Compile a kernel for given arguments | [`Compiler::specialize`] |
//! | Make kernels from Rust code | [`kernel`] |
//! | Compile Cranelift functions, or vectorise a scalar one | [`cranelift`] |
//! | Compile in a `build.rs` | [`Build`] |
//! | Get object files and headers | [`Compiler::compile`] |
#![warn(missing_docs)]
// A build without these features leaves their helpers unused. They cost it no code.
#![cfg_attr(
    not(all(feature = "objects", feature = "disassembler", feature = "clif-text", feature = "cranelift-x86")),
    allow(dead_code, unused_imports)
)]

mod abi;
mod analysis;
mod api;
mod clif;
mod driver;
mod emit;
mod ir;
#[path = "../isa/mod.rs"]
mod isa;
mod jit;
pub mod kernel;
mod lang;
mod legalize;
mod opt;
mod pipeline;
mod source;
#[cfg(test)]
mod testing;
#[cfg(feature = "cranelift")]
mod vectorize;

pub use abi::Plain;
#[doc(hidden)]
pub use abi::Shape;
#[cfg(feature = "build")]
pub use api::build::Build;
pub use api::compiler::Compiler;
#[cfg(feature = "cranelift")]
pub use api::cranelift;
pub use api::module::Module;
#[cfg(feature = "objects")]
pub use api::objects::{Object, Objects};
pub use api::source::Source;
#[doc(hidden)]
pub use api::stages;
pub use api::target::Target;
pub use driver::cluster_args::Layout;
pub use driver::{Optimization, Preprocessed};
pub use emit::reflection::{Argument, Field, Kind, Pointee, Reflection};
pub use isa::StackProtector;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[doc(hidden)]
pub use jit::tasks;
pub use jit::{
    DynamicKernel, HostFunction, Kernel, OwnedDynamicKernel, OwnedKernel, Parameter, Returned, SafeArgument,
    SafeDynamicKernel, SafeKernel, SafeParameter, SafeResult, SafeSignature, Signature, Value,
};
pub use lang::MathLibrary;
pub use lang::preprocess::LANGUAGE_VERSION;
pub use source::Trap;
pub use source::diagnostic::Severity;
pub use source::report::{Diagnostic, Error, Location, Report};

/// Runs the examples of the README and of the guide.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/embedding.md")]
#[doc = include_str!("../docs/cranelift.md")]
struct Guides;
