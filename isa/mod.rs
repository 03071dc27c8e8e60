//! The back ends.

mod code;
mod code_model;
mod os;
mod protector;
mod x86;

pub(crate) use code::{Code, Codes, FrameStep, Referent, Relocation};
pub(crate) use code_model::{CodeModel, is_zero_filled};
pub(crate) use os::Os;
pub(crate) use protector::Canaries;
pub use protector::StackProtector;
#[cfg(feature = "build")]
pub(crate) use x86::forwarder;
pub(crate) use x86::{
    DispatchState, Syntax, Target, UNPROBED, compile, disassemble, dispatcher, feature_probe, import_stub,
};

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
