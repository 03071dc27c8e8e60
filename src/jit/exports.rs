//! A loaded module's exports, with what is needed to check a call of one.

use super::link::Image;
use crate::abi::interface::Interface;
use crate::emit::reflection::Reflection;
use crate::ir::Symbol;

/// The way into an export for a caller that knows only its reflection.
pub(crate) struct Entry {
    pub(crate) reflection: Reflection,
    /// Takes the pointers and then the block. An export that returns a struct has none.
    pub(crate) symbol: Option<Symbol>,
}

pub(crate) struct Exports {
    pub(crate) interface: Interface,
    /// Whether the source had types of its own. Wide CLIF knows no pointers, and no signs.
    pub(crate) typed: bool,
    /// One for each export.
    pub(crate) entries: Vec<Entry>,
    pub(crate) image: Image,
}

impl Exports {
    pub(super) fn address(&self, symbol: Symbol) -> *const u8 {
        self.image.address(symbol).expect("a compiled function is loaded")
    }
}
