//! What a pass must tell the [debug information](crate::ir::debug), so that no variable is shown with a wrong value.
//!
//! Most passes need none of this: a value that is replaced by an equal one, or deleted, is followed without their help.
//! Without `-g`, each of these calls returns at once.
//!
//! | A pass that | Calls |
//! | --- | --- |
//! | Copies code | Nothing, if it uses `Region` and `Duplication`, which call [`copies`] |
//! | Moves an instruction | Nothing, if it uses `move_before`. An arm that loses its test needs [`arms`] |
//! | Changes the lanes or the bits of a value that nothing reads | [`StaleBindings::find`] |
//! | Drops or delays a store | `Func::hide_memory_between` |
//! | Takes a stack slot out of memory | [`Cells`] |
//! | Sends an edge past a block with parameters | `Func::lose_for_debugger` |
//!
//! `tests/programs/debugger/` finds a pass that forgets to.

pub(super) mod arms;
mod cells;
pub(super) mod copies;
mod stale;

pub(super) use cells::{Cell, Cells};
pub(super) use stale::{StaleBindings, Verdict};
