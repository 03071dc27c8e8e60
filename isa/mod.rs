//! The x86-64 back end: targets, instruction selection, registers, calling conventions and encoding.
//!
//! [`compile`] takes one function through [`select`], [`fold`], [`schedule`], [`regalloc`] and [`assemble`].
//! They share the instructions of [`inst`] and the table of [`encode`], and none imports another.

mod abi;
mod assemble;
mod code;
mod code_model;
mod disassemble;
mod encode;
mod features;
mod fold;
mod inst;
mod legal;
mod os;
mod protector;
mod regalloc;
mod schedule;
mod select;
mod shuffle;
mod stubs;
mod target;
#[cfg(test)]
mod tests;
mod transfer;

pub(crate) use code::{Code, Codes, FrameStep, Referent, Relocation};
pub(crate) use code_model::{CodeModel, is_zero_filled};
pub(crate) use disassemble::{Syntax, disassemble};
pub(crate) use os::Os;
pub(crate) use protector::Canaries;
pub use protector::StackProtector;
pub(crate) use stubs::{DispatchState, UNPROBED, dispatcher, feature_probe, import_stub};
pub(crate) use target::Target;

use crate::ir::{Fault, Func, Module};

/// How to compile, besides the target.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// Prove the register allocation, and that every instruction belongs to the target.
    pub(crate) check: bool,
    /// The code is for the JIT, where no other module can take over a symbol that this one defines.
    pub(crate) jit: bool,
    /// Fill in [`Code::lines`].
    pub(crate) lines: bool,
    /// Set up `rbp` even in a function that needs no frame.
    pub(crate) frame_pointer: bool,
    pub(crate) code_model: CodeModel,
    pub(crate) canaries: Option<Canaries>,
}

/// Compiles a function that has been through `legalize`.
pub(crate) fn compile(func: &Func, module: &Module, target: &Target, options: &Options) -> Result<Code, Fault> {
    let fault = |message| {
        let mut locs = func.blocks().flat_map(|block| func.insts(block)).map(|inst| func.loc(inst));
        Fault { loc: locs.find(|loc| !loc.is_default()).unwrap_or_default(), message }
    };
    let internal = |message| fault(format!("internal error: {message}"));
    let mut body = select::select(func, module, target, options)?;
    let uses = fold::run(&mut body, target.features);
    schedule::run(&mut body, target.features, uses);
    regalloc::run(&mut body, target.features, options.check).map_err(internal)?;
    let code = assemble::assemble(func, &body, target, options).map_err(fault)?;
    if options.check {
        disassemble::check_features(&code, target).map_err(internal)?;
    }
    Ok(code)
}
