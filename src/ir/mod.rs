//! Wide CLIF: Cranelift IR with vectors of any width, masks and pseudo-operations.

mod access;
mod body;
mod builder;
mod cfg;
mod compact;
pub(crate) mod debug;
pub(crate) mod eval;
#[cfg(feature = "cranelift")]
mod export;
mod func;
#[cfg(feature = "cranelift")]
pub(crate) mod import;
mod layout;
mod link;
mod machine;
mod module;
#[cfg(feature = "cranelift")]
mod names;
mod op;
mod patterns;
pub(crate) mod semantics;
#[cfg(feature = "cranelift")]
pub(crate) mod text;
pub(crate) mod tile;
mod ty;
pub(crate) mod verify;

pub(crate) use crate::clif::{
    Block, CondCode, Constant, FloatCC, Inst, IntCC, SourceLoc, StackSlot, Type, Value, types,
};
pub(crate) use access::{Access, Align, Index, Mem, Origin};
pub(crate) use builder::Builder;
pub(crate) use cfg::{Cfg, Loop, LoopData, Loops};
pub(crate) use func::{CounterFacts, Edge, Func, Values};
pub(crate) use link::Link;
pub(crate) use machine::{Costs, Machine};
pub(crate) use module::{Data, DataPointer, Decl, Definition, Inline, Linkage, Module, Symbol};
pub(crate) use op::{ANY_LANE, Class, Combine, Conv, Locality, Node, Op, Pattern};
pub(crate) use patterns::Patterns;
pub(crate) use ty::{MOST_LANES, TypeExt, chunk_type, int_type, lane_from_bytes, mask_type};

use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// Something wrong with a function, at the place in the source that it came from.
#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub(crate) loc: SourceLoc,
    pub(crate) message: String,
}

impl From<Fault> for Diagnostic {
    fn from(fault: Fault) -> Self {
        Self::error(Span::at(fault.loc), fault.message)
    }
}
