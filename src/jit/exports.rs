//! A loaded module's exports, with what is needed to check a call of one, and to make it.

use super::failure;
use super::host_functions::Host;
use super::link::Image;
use crate::abi::interface::Interface;
use crate::emit::reflection::Reflection;
use crate::ir::Symbol;
use crate::source::report::Error;

/// The way into an export for a caller that knows only its reflection.
pub(crate) struct Entry {
    pub(crate) reflection: Reflection,
    pub(crate) way: Way,
}

#[derive(Clone, Copy)]
pub(crate) enum Way {
    /// There is none, as for an export that returns a struct.
    None,
    /// A function that takes the pointers, and then the address of a block with the other arguments.
    Words(Symbol),
    /// A function that takes the address of a list of those words, and leaves its result in the first.
    List(Symbol),
}

impl Way {
    pub(crate) fn symbol(self) -> Option<Symbol> {
        match self {
            Self::None => None,
            Self::Words(symbol) | Self::List(symbol) => Some(symbol),
        }
    }
}

pub(crate) struct Exports {
    pub(crate) interface: Interface,
    /// Whether the source had types of its own. Wide CLIF knows no pointers, and no signs.
    pub(crate) typed: bool,
    /// One for each export.
    pub(crate) entries: Vec<Entry>,
    pub(crate) image: Image,
    /// Whether the code has anything that can fail, or that changes the floating-point mode.
    pub(crate) can_fail: bool,
    pub(crate) sets_float_mode: bool,
    /// Kept for the closures and the sources, whose addresses are in the image.
    pub(crate) _host: Host,
}

impl Exports {
    pub(super) fn address(&self, symbol: Symbol) -> *const u8 {
        self.image.address(symbol).expect("a compiled function is loaded")
    }

    /// Makes a call of this module's code, in which a failure ends the process.
    #[inline]
    pub(super) fn run<R>(&self, call: impl FnOnce() -> R) -> R {
        if self.can_fail { failure::unwatched(call) } else { call() }
    }

    /// Makes a call of this module's code, and gives its failure if it has one. The thread keeps its float mode.
    ///
    /// # Safety
    ///
    /// As for [`failure::watched`].
    #[inline]
    pub(super) unsafe fn try_run<R>(&self, call: impl FnOnce() -> R) -> Result<R, Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { failure::watched(self.sets_float_mode, call) }
    }
}
