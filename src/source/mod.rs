//! Source text, places in it, and what a compilation has to say about them.

pub(crate) mod diagnostic;
pub(crate) mod limits;
mod map;
pub(crate) mod report;
mod trap;

pub(crate) use map::{Excerpt, SourceMap, Span, decode, with_line_feeds};
pub use trap::Trap;
