//! One compilation, from plain options to code.
//!
//! | File | Job |
//! | --- | --- |
//! | `options` | Holds the options, and makes each stage's settings from them |
//! | `front` | Reads any kind of source into a [`Unit`]: wide CLIF and its interface |
//! | `vectorized` | Replaces scalar Cranelift functions with kernels |
//! | `entry`, `cluster_args`, `exports` | Change how an export is entered |
//! | `checked` | Replaces each export with a copy that checks its bounds |
//! | `unit` | Runs the pipeline |
//! | `object`, `library` | Write objects, for one source or for a static library |
//! | `load` | Loads the code into this process |
//! | `debug`, `jit_debugger` | Describe the source, and loaded code, to a debugger |

mod checked;
pub(crate) mod cluster_args;
#[cfg(any(feature = "objects", jit_debugger))]
mod debug;
mod entry;
mod exports;
mod front;
#[cfg(jit_debugger)]
mod jit_debugger;
#[cfg(feature = "build")]
pub(crate) mod library;
mod load;
#[cfg(feature = "objects")]
mod object;
mod options;
mod unit;
#[cfg(feature = "cranelift")]
mod vectorized;

#[cfg(feature = "cranelift")]
pub(crate) use exports::clif;
pub(crate) use exports::read_for_object;
pub use front::Preprocessed;
pub(crate) use front::{Content, Input, preprocess};
pub(crate) use load::{LoadedUnit, load};
#[cfg(feature = "objects")]
pub(crate) use object::{Compiled, ObjectFile, compile};
pub use options::Optimization;
pub(crate) use options::{Options, Specialization, passes};
