//! How large and how deep a program may be. Past each limit, the answer is an error.

use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// Statements, expressions and declarators inside one another. Each operator of a chain such as `a + b + c` counts.
pub(super) const NESTING: u32 = 4096;
/// Arrays and structs inside one another.
pub(super) const TYPE_DEPTH: u32 = 64;
/// The pointers, dimensions and parameters in one type.
pub(super) const TYPE_PARTS: u32 = 512;
/// The bytes of an array or a struct.
pub(super) const TYPE_BYTES: u64 = i32::MAX as u64;
/// The bytes of all initialised global variables together.
pub(super) const INITIALIZED_BYTES: u64 = 256 << 20;
/// The bytes of one function's variables.
pub(super) const FRAME_BYTES: u64 = 256 << 20;
/// The bytes of a struct that is passed to or from C by value.
pub(super) const C_ARGUMENT_BYTES: u64 = 4096;
pub(super) const VECTOR_LENGTH: u32 = 1024;
pub(super) const SOA_WIDTH: u32 = 256;
pub(super) const ALIGNMENT: u32 = 4096;
pub(super) const FOREACH_DIMENSIONS: usize = 64;
/// Template instances that each ask for the next.
pub(super) const INSTANCE_DEPTH: u32 = 256;
pub(super) const INSTANCES: usize = 20_000;
/// The statements, expressions and declarators of one file. A template's count again for each instance.
pub(super) const NODES: usize = 1_000_000;
/// The instructions of one function before it is optimised, and of one file.
pub(super) const FUNCTION_SIZE: usize = 1_000_000;
pub(super) const MODULE_SIZE: usize = 1_000_000;

/// A limit on the syntax tree, with the place at which it was passed.
#[derive(Clone, Copy)]
pub(super) enum Excess {
    Nesting(Span),
    Nodes(Span),
}

impl From<Excess> for Diagnostic {
    fn from(excess: Excess) -> Self {
        match excess {
            Excess::Nesting(span) => {
                Self::error(span, format!("this is nested more deeply than the limit of {NESTING} levels"))
                    .note("each operator of a chain such as `a + b + c`, and each `else if`, is a level")
            }
            Excess::Nodes(span) => {
                Self::error(span, format!("this file has more than the limit of {NODES} statements and expressions"))
                    .note("those of a template count again for each of its instances")
                    .help("split the file, or let the host pass a large table as an argument")
            }
        }
    }
}
