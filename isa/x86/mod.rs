//! The x86-64 back end: targets, instruction selection, registers, calling conventions and encoding.
//!
//! [`compile`] takes one function through [`select`], [`fold`], [`schedule`], [`regalloc`] and [`assemble`].
//! They share the instructions of [`inst`] and the table of [`encode`], and none imports another.

mod assemble;
mod convention;
mod disassemble;
mod encode;
mod features;
mod fold;
mod inst;
mod legal;
mod regalloc;
mod schedule;
mod select;
mod shuffle;
mod stubs;
mod target;
#[cfg(test)]
mod tests;
mod transfer;

pub(crate) use disassemble::{Syntax, disassemble};
#[cfg(feature = "build")]
pub(crate) use stubs::forwarder;
pub(crate) use stubs::{DispatchState, UNPROBED, dispatcher, feature_probe, import_stub};
pub(crate) use target::Target;

use super::{Code, Options};
use crate::ir::{Fault, Func, Module};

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
