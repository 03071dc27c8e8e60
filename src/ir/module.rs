//! A module: the functions and data that become one object file or one JIT unit.

use super::debug::Declarations;
use super::{Align, Func};
use cranelift_entity::{PrimaryMap, entity_impl};
use std::sync::Arc;

/// A function or a variable of a module.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Symbol(u32);
entity_impl!(Symbol, "symbol");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Linkage {
    /// Seen only in this module, and dropped when nothing refers to it.
    Local,
    /// Seen by other objects.
    Global,
    /// Seen by other objects and by the host: an `export` function.
    Export,
}

/// What the source says about inlining a function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Inline {
    #[default]
    ByCost,
    Always,
    Never,
}

/// A variable's first contents.
#[derive(Clone, Debug, Default)]
pub(crate) struct Data {
    pub(crate) size: u64,
    /// The first bytes. The rest is zero.
    pub(crate) bytes: Vec<u8>,
    pub(crate) align: Align,
    pub(crate) writable: bool,
    pub(crate) pointers: Vec<DataPointer>,
}

/// Eight bytes of a variable that hold a symbol's address.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DataPointer {
    pub(crate) at: u64,
    pub(crate) symbol: Symbol,
    pub(crate) addend: i64,
}

#[derive(Clone)]
pub(crate) enum Definition {
    /// Defined in another object.
    Import,
    Function(Box<Func>, Inline),
    Data(Data),
    /// Nothing refers to it any more.
    Dropped,
}

#[derive(Clone)]
pub(crate) struct Decl {
    /// Unique in its module, and without a platform's prefix.
    pub(crate) name: String,
    pub(crate) linkage: Linkage,
    pub(crate) definition: Definition,
}

#[derive(Clone, Default)]
pub(crate) struct Module {
    pub(crate) symbols: PrimaryMap<Symbol, Decl>,
    /// Whether a multiplication may be fused into an addition. ISPC allows that, and Cranelift does not.
    pub(crate) may_contract: bool,
    /// With `-g`, if the source has variables.
    pub(crate) declarations: Option<Arc<Declarations>>,
}

impl Module {
    /// Adds a symbol, which is an import until it is defined.
    pub(crate) fn declare(&mut self, name: impl Into<String>, linkage: Linkage) -> Symbol {
        self.symbols.push(Decl { name: name.into(), linkage, definition: Definition::Import })
    }

    pub(crate) fn define(&mut self, symbol: Symbol, definition: Definition) {
        self.symbols[symbol].definition = definition;
    }

    pub(crate) fn find(&self, name: &str) -> Option<Symbol> {
        self.symbols.iter().find(|(_, decl)| decl.name == name).map(|(symbol, _)| symbol)
    }

    pub(crate) fn function(&self, symbol: Symbol) -> Option<&Func> {
        match &self.symbols[symbol].definition {
            Definition::Function(func, _) => Some(func),
            _ => None,
        }
    }

    /// Whether a symbol is a variable that nothing may write.
    pub(crate) fn is_constant(&self, symbol: Symbol) -> bool {
        matches!(&self.symbols[symbol].definition, Definition::Data(data) if !data.writable)
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = (Symbol, &Func)> {
        self.symbols.keys().filter_map(|symbol| Some((symbol, self.function(symbol)?)))
    }

    pub(crate) fn functions_mut(&mut self) -> impl Iterator<Item = &mut Func> {
        self.symbols.values_mut().filter_map(|decl| match &mut decl.definition {
            Definition::Function(func, _) => Some(&mut **func),
            _ => None,
        })
    }

    /// Adds a local constant that holds some text and a zero after it.
    pub(crate) fn add_text(&mut self, text: &str) -> Symbol {
        let symbol = self.declare(format!("text.{}", self.symbols.len()), Linkage::Local);
        self.define(
            symbol,
            Definition::Data(Data { size: text.len() as u64 + 1, bytes: text.into(), ..Data::default() }),
        );
        symbol
    }
}
