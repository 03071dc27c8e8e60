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

pub(crate) enum Way {
    /// There is none, as for an export that returns a struct.
    None,
    /// A function that takes the pointers, and then the address of a block with the other arguments.
    Words(Symbol),
    /// A function that takes the address of a list of those words, and leaves its result in the first.
    List(Symbol),
    /// The only way into an export with bounds checks, with the positions of the parameters that it may write through.
    Checked { entry: Symbol, written: Vec<usize> },
}

impl Way {
    pub(crate) fn symbol(&self) -> Option<Symbol> {
        match *self {
            Self::None => None,
            Self::Words(symbol) | Self::List(symbol) | Self::Checked { entry: symbol, .. } => Some(symbol),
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
    pub(crate) has_wide_addresses: bool,
    /// Kept for the closures and the sources, whose addresses are in the image.
    pub(crate) _host: Host,
}

impl Exports {
    /// The position of an export that is called with raw pointers.
    pub(super) fn find_unchecked(&self, name: &str) -> Result<usize, Error> {
        let index = self.interface.find_export(name).map_err(Error::new)?;
        if let Way::Checked { .. } = self.entries[index].way {
            return Err(Error::new(format!(
                "`{name}` has bounds checks, so ask for it with `safe_kernel` or `safe_dynamic_kernel`"
            )));
        }
        Ok(index)
    }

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
    pub(super) unsafe fn try_run<R>(&self, call: impl FnOnce() -> R) -> Result<R, Box<Error>> {
        // SAFETY: the caller's promise is the same.
        unsafe { failure::watched(self.sets_float_mode, call) }
    }
}
