//! A compiled function: bytes, and what a linker, an unwinder and a debugger need to know of them.

use crate::ir::{SourceLoc, Symbol};
use cranelift_entity::SecondaryMap;

/// The code of each function of a module.
pub(crate) type Codes = SecondaryMap<Symbol, Option<Code>>;

#[derive(Clone, Debug, Default)]
pub(crate) struct Code {
    /// Instructions only. They start at a multiple of [`Self::ALIGN`].
    pub(crate) bytes: Vec<u8>,
    /// Read-only data that the instructions refer to, also aligned to [`Self::ALIGN`].
    pub(crate) constants: Vec<u8>,
    pub(crate) relocations: Vec<Relocation>,
    /// The offsets at which the source location changes, if [`Options::lines`](super::Options::lines) is set.
    pub(crate) lines: Vec<(u32, SourceLoc)>,
    /// Each step of the prologue and the epilogues, with the offset just after its instruction.
    pub(crate) unwind: Vec<(u32, FrameStep)>,
}

impl Code {
    pub(crate) const ALIGN: u32 = 64;
}

/// Four bytes of code that hold the distance from themselves to `to`, plus `addend`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relocation {
    pub(crate) at: u32,
    pub(crate) to: Referent,
    pub(crate) addend: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Referent {
    /// The start of the function's own constants.
    Constants,
    Address(Symbol),
    /// A function, or a stub that jumps to it.
    Callee(Symbol),
    /// A word that holds the symbol's address.
    GotEntry(Symbol),
}

impl Referent {
    pub(crate) fn symbol(self) -> Option<Symbol> {
        match self {
            Self::Constants => None,
            Self::Address(symbol) | Self::Callee(symbol) | Self::GotEntry(symbol) => Some(symbol),
        }
    }
}

/// What an instruction does to the frame. Registers have their numbers in the encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FrameStep {
    Push(u8),
    /// Lowers the stack pointer, before the frame pointer is set.
    Reserve(u32),
    /// Copies the stack pointer to `rbp`.
    SetFramePointer,
    /// Saves a vector register's low 16 bytes, this far above the frame pointer.
    SaveVector(u8, u32),
    /// Pops the frame pointer, so that only the return address is left.
    Leave,
    /// Returns. The code that follows has the whole frame again.
    Return,
}
