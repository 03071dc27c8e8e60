//! What the IR takes from Cranelift: its types, handles, conditions and source positions.
//!
//! `cranelift-codegen` takes longer to build than all our other dependencies together, and always comes with a back end.
//! So a build that neither reads Cranelift's functions nor uses its back ends has the stand-ins of this folder, which
//! have the same names, numbers and meanings. `tests.rs` holds them to that.

#[cfg(any(test, not(has_cranelift_codegen)))]
#[allow(dead_code)]
mod stand_ins {
    pub(crate) mod conditions;
    pub(crate) mod handles;
    pub(crate) mod types;
}
#[cfg(all(test, has_cranelift_codegen))]
mod tests;

#[cfg(has_cranelift_codegen)]
pub(crate) use cranelift_codegen::ir::{
    Block, Constant, Inst, SourceLoc, StackSlot, Type, Value,
    condcodes::{CondCode, FloatCC, IntCC},
    types,
};
#[cfg(not(has_cranelift_codegen))]
pub(crate) use stand_ins::{
    conditions::{CondCode, FloatCC, IntCC},
    handles::{Block, Constant, Inst, SourceLoc, StackSlot, Value},
    types::{self, Type},
};
