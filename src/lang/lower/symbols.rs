//! The module's symbols: their names, who can see them, and the contents of variables.
//!
//! A mangled name has the function's whole type and the target. It is unlike any of ispc's, so a call
//! between objects that do not agree on how to make it is an error when they are linked.

use super::Context;
use super::debug::Describer;
use super::observers::Observers;
use crate::abi::interface::{MERGED_SUFFIX, decorated};
use crate::ir::{Align, Data, DataPointer, Definition, Fault, Linkage, Module, Symbol};
use crate::lang::Unit;
use crate::lang::data::{self, Datum};
use crate::lang::typed::{Constant, Function, FunctionId, GlobalId, TemplateValue, Visibility};
use crate::lang::types::{Convention, Shape, Ty};
use crate::source::Span;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A variable of at least this many bytes is aligned to them, so that vector accesses do not straddle cache lines.
const VECTOR_ALIGN: u32 = 32;

/// Something that has a symbol.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::lang) enum Entity {
    Function(FunctionId),
    /// The function that C calls, for an export or for the definition of an `extern "C"` function.
    Entry(FunctionId),
    /// What a pointer to a function leads to, if that is not the function itself.
    PointerEntry(FunctionId),
    Global(GlobalId),
}

/// The symbols that have been declared for a program, and those that are still to be defined.
#[derive(Default)]
pub(in crate::lang) struct Symbols {
    of_entities: FxHashMap<Entity, Symbol>,
    /// Those that other objects can name.
    linked: FxHashMap<String, Symbol>,
    texts: FxHashMap<Vec<u8>, Symbol>,
    pending: VecDeque<(Entity, Symbol)>,
    /// How many have been built, in all functions.
    pub(super) instructions: usize,
    pub(super) observers: Observers,
    /// Only with `-g`.
    pub(super) describer: Option<Describer>,
}

impl Symbols {
    /// For adding to a module that has symbols already, whose imports are then not declared a second time.
    pub(in crate::lang) fn beside(module: &Module) -> Self {
        let mut symbols = Self::default();
        for (symbol, decl) in &module.symbols {
            if decl.linkage != Linkage::Local {
                symbols.linked.insert(decl.name.clone(), symbol);
            }
        }
        symbols
    }

    /// The symbol of a variable, if it has needed one.
    pub(super) fn of_global(&self, id: GlobalId) -> Option<Symbol> {
        self.of_entities.get(&Entity::Global(id)).copied()
    }

    pub(super) fn next_pending(&mut self) -> Option<(Entity, Symbol)> {
        self.pending.pop_front()
    }
}

impl Context<'_> {
    fn convention(&self, function: &Function) -> Convention {
        self.types[function.signature].convention
    }

    pub(super) fn has_c_entry(&self, function: &Function) -> bool {
        let is_seen_by_c = matches!(function.visibility, Visibility::Export { .. }) || self.convention(function).is_c();
        is_seen_by_c && function.body.is_some()
    }

    pub(super) fn has_vectorcall_entry(&self, function: &Function) -> bool {
        self.convention(function) == Convention::Vectorcall
            || self.options.vectorcall && matches!(function.visibility, Visibility::Export { .. })
    }

    /// The number that ends the symbol of a `__vectorcall` entry.
    pub(super) fn vectorcall_bytes(&self, function: &Function) -> Option<u64> {
        self.has_vectorcall_entry(function).then(|| self.argument_bytes(&self.types[function.signature]))
    }

    /// Whether other ISPC files can call a function that is defined here.
    pub(super) fn is_linked(&self, function: &Function) -> bool {
        let is_visible = match function.visibility {
            Visibility::Library | Visibility::Private => false,
            Visibility::Mangled => true,
            Visibility::Plain => !self.convention(function).is_c(),
            Visibility::Export { external_only } => !external_only,
        };
        is_visible && self.options.unit != Unit::Closed
    }

    /// The symbol that other objects know by this name. It is an import unless something defines it.
    pub(super) fn linked_symbol(&mut self, name: &str) -> Symbol {
        if let Some(&known) = self.symbols.linked.get(name) {
            return known;
        }
        let symbol = self.module.declare(name, Linkage::Global);
        self.symbols.linked.insert(name.into(), symbol);
        symbol
    }

    /// A symbol that no other object sees, with a number that makes its name unique.
    fn private_symbol(&mut self, name: &str) -> Symbol {
        let name = format!("{name}___{}", self.module.symbols.len());
        self.module.declare(name, Linkage::Local)
    }

    /// The symbol of an entity. On its first use, `declare` gives the symbol and whether this file must define it.
    fn symbol(&mut self, entity: Entity, declare: impl FnOnce(&mut Self) -> (Symbol, bool)) -> Symbol {
        if let Some(&known) = self.symbols.of_entities.get(&entity) {
            return known;
        }
        let (symbol, is_defined_here) = declare(self);
        self.symbols.of_entities.insert(entity, symbol);
        if is_defined_here {
            self.symbols.pending.push_back((entity, symbol));
        }
        symbol
    }

    /// A function's name with only letters, digits and underscores. An operator's symbol becomes hexadecimal.
    fn identifier(&self, function: &Function) -> String {
        let spell = |letter: char| match letter {
            '_' | '0'..='9' | 'a'..='z' | 'A'..='Z' => letter.to_string(),
            _ => format!("_{:x}", u32::from(letter)),
        };
        self.names[function.name].chars().map(spell).collect()
    }

    fn mangled(&self, function: &Function) -> String {
        let mut name = self.identifier(function) + "___";
        let types = self.types;
        for &value in &function.template_values {
            match value {
                TemplateValue::Type(ty) => types.mangle(ty, self.names, &mut name),
                TemplateValue::Constant(_, bits) => name.push_str(&format!("N{bits}_")),
            }
        }
        types.mangle(Ty { shape: Shape::Function(function.signature), ..Ty::VOID }, self.names, &mut name);
        format!(
            "{name}_{}_m{}x{}",
            self.options.isa.replace(['.', '-'], "_"),
            self.options.mask_bits,
            self.options.lanes
        )
    }

    /// The function as ISPC code calls it. For one that has a C entry, this is what the entry calls.
    pub(super) fn function_symbol(&mut self, id: FunctionId) -> Symbol {
        self.symbol(Entity::Function(id), |cx| {
            let function = &cx.program.functions[id];
            let is_elsewhere = function.body.is_none();
            let symbol = match function.visibility {
                _ if !is_elsewhere && !cx.is_linked(function) => cx.private_symbol(&cx.identifier(function)),
                Visibility::Plain => cx.linked_symbol(&cx.names[function.name]),
                _ => cx.linked_symbol(&cx.mangled(function)),
            };
            (symbol, !is_elsewhere)
        })
    }

    /// The function as C calls it, or as it calls C.
    pub(super) fn entry_symbol(&mut self, id: FunctionId) -> Symbol {
        self.symbol(Entity::Entry(id), |cx| {
            let function = &cx.program.functions[id];
            let is_here = function.body.is_some();
            let symbol = cx.linked_symbol(&decorated(&cx.names[function.name], cx.vectorcall_bytes(function)));
            if is_here {
                cx.module.symbols[symbol].linkage = Linkage::Export;
            }
            (symbol, is_here)
        })
    }

    /// What a pointer to a function leads to.
    pub(super) fn pointer_symbol(&mut self, id: FunctionId) -> Symbol {
        let function = &self.program.functions[id];
        if !self.needs_pointer_entry(&self.types[function.signature]) {
            return self.direct_symbol(id);
        }
        self.symbol(Entity::PointerEntry(id), |cx| {
            // Pointers to one function are equal, whichever files take its address.
            let symbol = if function.body.is_none() || cx.is_linked(function) {
                cx.linked_symbol(&(cx.mangled(function) + MERGED_SUFFIX))
            } else {
                cx.private_symbol(&(cx.identifier(function) + ".entry"))
            };
            (symbol, true)
        })
    }

    /// What a direct call of a function leads to.
    pub(super) fn direct_symbol(&mut self, id: FunctionId) -> Symbol {
        if self.convention(&self.program.functions[id]).is_c() {
            self.entry_symbol(id)
        } else {
            self.function_symbol(id)
        }
    }

    pub(super) fn global_symbol(&mut self, id: GlobalId) -> Symbol {
        self.symbol(Entity::Global(id), |cx| {
            let global = &cx.program.globals[id];
            let name = &cx.names[global.name];
            if global.is_defined && global.is_private {
                return (cx.private_symbol(name), true);
            }
            (cx.linked_symbol(name), global.is_defined)
        })
    }

    /// Constant text, with a zero after it.
    pub(super) fn text_symbol(&mut self, text: &[u8]) -> Symbol {
        if let Some(&known) = self.symbols.texts.get(text) {
            return known;
        }
        let symbol = self.private_symbol("text");
        let data = Data { size: text.len() as u64 + 1, bytes: text.to_vec(), ..Data::default() };
        self.module.define(symbol, Definition::Data(data));
        self.symbols.texts.insert(text.to_vec(), symbol);
        symbol
    }

    pub(super) fn span(&self, entity: Entity) -> Span {
        match entity {
            Entity::Function(id) | Entity::Entry(id) | Entity::PointerEntry(id) => self.program.functions[id].span,
            Entity::Global(id) => self.program.globals[id].span,
        }
    }

    pub(super) fn define(&mut self, entity: Entity, symbol: Symbol) -> Result<(), Fault> {
        let definition = match entity {
            Entity::Function(id) => self.function(id)?,
            Entity::Entry(id) => self.c_entry(id)?,
            Entity::PointerEntry(id) => self.pointer_entry(id, symbol)?,
            Entity::Global(id) => Definition::Data(self.data(id)),
        };
        let declared = &mut self.module.symbols[symbol];
        if !matches!(std::mem::replace(&mut declared.definition, definition), Definition::Import) {
            let message = format!("two definitions have the symbol `{}`", declared.name);
            return Err(Fault { loc: self.span(entity).loc(), message });
        }
        Ok(())
    }

    fn data(&mut self, id: GlobalId) -> Data {
        let global = &self.program.globals[id];
        let size = self.types.size(global.ty);
        let mut align = global.least_align.max(self.types.align(global.ty));
        if size >= VECTOR_ALIGN.into() {
            align = align.max(VECTOR_ALIGN);
        }
        let mut data = Data { size, align: Align::of(align.into()), writable: !global.ty.constant, ..Data::default() };
        if let Some(initializer) = &global.initializer {
            for datum in data::nonzero_scalars(self.types, initializer).expect("the initialiser has been checked") {
                self.append_datum(&datum, &mut data);
            }
        }
        data
    }

    /// Adds a scalar that lies after all that `data` has so far.
    fn append_datum(&mut self, datum: &Datum, data: &mut Data) {
        let bytes = datum.ty.representation().bytes() as usize;
        let lanes = if datum.ty.is_varying() { self.options.lanes as usize } else { 1 };
        data.bytes.resize(datum.offset as usize, 0);
        for lane in 0..lanes {
            let at = data.bytes.len() as u64;
            let bits = match datum.value {
                Constant::Bits(bits) => bits,
                Constant::Lanes(ref lanes) => lanes[lane],
                Constant::Global(global, addend) => {
                    data.pointers.push(DataPointer { at, symbol: self.global_symbol(global), addend });
                    0
                }
                Constant::Function(function) => {
                    data.pointers.push(DataPointer { at, symbol: self.pointer_symbol(function), addend: 0 });
                    0
                }
            };
            data.bytes.extend(&bits.to_le_bytes()[..bytes]);
        }
    }
}
