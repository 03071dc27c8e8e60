//! What a host names. These types hold options and results, and leave the work to `driver`.

#[cfg(feature = "build")]
pub(crate) mod build;
pub(crate) mod compiler;
#[cfg(feature = "cranelift")]
pub mod cranelift;
pub(crate) mod module;
#[cfg(feature = "objects")]
pub(crate) mod objects;
pub(crate) mod source;
pub mod stages;
pub(crate) mod target;
