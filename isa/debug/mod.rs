//! Describes compiled code for a debugger: its lines, its scopes, and where each variable is at each address.
//!
//! A back end says which instruction is at each address, and where it keeps each value of the IR. The instruction's
//! [point](crate::ir::debug) says which values the variables have there. The rest is the same for every back end.
//!
//! | File | Job |
//! | --- | --- |
//! | [`code_map`] | What a back end reports |
//! | [`rows`] | The line table, and the places for breakpoints |
//! | [`blocks`] | The tree of scopes and inlined calls, with their variables |
//! | [`locate`] | Where a term is at one address, with the help of [`bits`] |
#![cfg_attr(
    not(any(feature = "objects", jit_debugger)),
    allow(dead_code, reason = "only the DWARF writer reads a description")
)]

mod bits;
mod blocks;
mod code_map;
mod locate;
mod rows;

pub(crate) use bits::{Piece, Source, Step, VectorRegister};
pub(crate) use blocks::{Block, BlockKind, Track};
pub(super) use code_map::{CodeMap, Place, shown_values};
pub(crate) use locate::Location;
pub(crate) use rows::Row;

use crate::ir::{Func, Module};

#[derive(Debug, Default)]
pub(crate) struct Description {
    pub(crate) rows: Vec<Row>,
    /// The function's own comes first, and each other after its parent. Code with no variables in its source has none.
    pub(crate) blocks: Vec<Block>,
    /// What a [`Track`] indexes.
    pub(crate) locations: Vec<Location>,
}

pub(super) fn describe(func: &Func, module: &Module, mut code_map: CodeMap) -> Description {
    code_map.finish();
    let mut description = Description { rows: rows::make(func, &code_map), ..Description::default() };
    if let (Some(points), Some(declarations)) = (&func.points, &module.declarations) {
        (description.blocks, description.locations) = blocks::make(func, points, declarations, &code_map);
    }
    description
}
