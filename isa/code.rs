//! A compiled function: bytes, and what a linker, an unwinder and a debugger need to know of them.

use super::debug::Description;
use crate::ir::Symbol;
use cranelift_entity::SecondaryMap;
use std::any::Any;
use std::sync::Arc;

/// The code of each function of a module.
pub(crate) type Codes = SecondaryMap<Symbol, Option<Code>>;

#[derive(Clone, Debug)]
pub(crate) struct Code {
    /// Instructions only. They start at a multiple of [`Self::ALIGN`].
    pub(crate) bytes: Vec<u8>,
    /// Read-only data that the instructions refer to, also aligned to [`Self::ALIGN`].
    pub(crate) constants: Vec<u8>,
    pub(crate) relocations: Vec<Relocation>,
    /// For a debugger, if [`Options::describe`](super::Options::describe) is set.
    pub(crate) description: Option<Arc<Description>>,
    /// A back end's own record of the frame, from which it writes unwind tables when they are asked for.
    pub(super) unwind: Arc<dyn Any + Send + Sync>,
}

impl Code {
    pub(crate) const ALIGN: u32 = 64;

    /// Code with no constants, no description and no frame.
    #[cfg(any(feature = "aarch64", target_arch = "aarch64"))]
    pub(super) fn stub(bytes: Vec<u8>, relocations: Vec<Relocation>) -> Self {
        Self { bytes, constants: Vec::new(), relocations, description: None, unwind: Arc::new(()) }
    }
}

/// A place in the code that must be filled in once the address of its referent is known.
///
/// Only the back end knows how the bytes there hold an address. See [`Backend::relocate`](super::Backend::relocate).
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relocation {
    /// From the start of the function.
    pub(crate) offset: u32,
    pub(crate) referent: Referent,
    /// Is added to the referent's address.
    pub(crate) addend: i32,
    pub(crate) part: AddressPart,
}

/// What the code holds of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AddressPart {
    /// Its distance from the place.
    Distance,
    /// The distance of its page from that of the place.
    Page,
    OffsetInPage,
}

/// What a relocation refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Referent {
    /// The start of the function's own constants.
    Constants,
    Address(Symbol),
    /// A function, or a stub that jumps to it.
    Callee(Symbol),
    /// The word in the global offset table that holds the symbol's address.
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
