//! Turns a scalar function into a kernel that runs it over a range of *rows*, a gang at a time.
//!
//! The function has been simplified as scalar code, so small callees are inlined and most slots are gone.
//!
//! | File | Job |
//! | --- | --- |
//! | `order` | Puts the blocks in an order in which a loop, and all that a block dominates, lie together |
//! | `flow` | Finds which values are uniform, and where lanes may be waiting while each block runs |
//! | `slots` | Finds the stack slots whose lanes can be interleaved |
//! | `sharing` | Finds the accesses through which rows would see one another |
//! | `plan` | Runs those four until they agree, for the function and for each callee |
//! | `control`, `instructions`, `bitmaps`, `calls` | Build a function's body for a gang, by its plan |
//! | `rows` | Builds the loop around that body, with its arrays and its reductions |
//!
//! What cannot run in lanes runs as scalar code, for one lane after another: an instruction, a run of instructions,
//! a callee, or at worst the whole function. So every function gets a kernel.

mod bitmaps;
mod calls;
mod control;
mod flow;
mod instructions;
mod order;
mod plan;
mod rows;
mod sharing;
mod slots;

pub(crate) use plan::Obstacle;
pub(crate) use rows::Rows;

use crate::ir::Module;
use crate::kernel::{Library, Settings};

/// What one parameter of a scalar function is to its kernel. See [`Compiler::vectorize`](crate::Compiler::vectorize).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Input {
    /// The same for every row. The kernel takes it as it is.
    Uniform,
    /// A uniform `i64` that is an address. If no parameter is marked so, those that addresses are built on count as
    /// pointers. That matters for headers, for reflection, and for which arguments of a safe call are slices.
    Pointer,
    /// The row's number, an `i32` or an `i64`. The kernel does not take it.
    Index,
    /// A value for each row. The kernel takes a pointer to an array, and a row gets the element with its number.
    Varying,
}

/// What a kernel does with one result of its scalar function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Output {
    /// The kernel takes a pointer to an array, and a row writes the element with its number.
    Array,
    /// An integer that says whether the row is kept. The other outputs then see only the rows that are: arrays are
    /// written from element 0 on without gaps, in the rows' order. The kernel returns how many rows it has kept.
    Keep,
    /// The kernel takes a pointer to one value, to which it writes the sum. Integers wrap, and floats are added in an
    /// order that depends on the target.
    Sum,
    /// Likewise for the least value. Integers count as signed, and NaNs are passed over. With no rows it is the
    /// greatest integer, or infinity.
    Min,
    /// Likewise for the greatest value.
    Max,
    /// The result is dropped.
    Ignore,
}

/// A host's wish for a kernel.
#[derive(Clone, Debug)]
pub(crate) struct Request {
    pub(crate) function: String,
    pub(crate) inputs: Vec<Input>,
    /// It may be empty, which stands for an array for each result.
    pub(crate) outputs: Vec<Output>,
}

/// What vectorising needs besides a function.
pub(crate) struct Context<'a> {
    pub(crate) module: &'a mut Module,
    pub(crate) library: &'a mut dyn Library,
    pub(crate) settings: Settings,
    pub(crate) has_bounds_checks: bool,
    /// Whether the host has given a function of this name, which our library then does not replace.
    pub(crate) is_hosts: &'a dyn Fn(&str) -> bool,
}
