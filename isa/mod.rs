//! The x86-64 back end: targets, instruction selection, registers, calling conventions and encoding.

mod code;
mod features;
mod legal;
mod target;

pub(crate) use code::{Code, FrameStep, Referent, Relocation};
pub(crate) use target::{Isa, Os, Target};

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
}

/// Compiles a function that has been through `legalize`.
pub(crate) fn compile(_func: &Func, _module: &Module, _target: &Target, _options: &Options) -> Result<Code, Fault> {
    Err(Fault { loc: Default::default(), message: "the selector is not written yet".into() })
}
