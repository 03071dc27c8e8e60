//! Joins one source's modules for several targets under a dispatcher.
//!
//! `export f` becomes `f_avx2` and so on, and the dispatch module's `f` jumps to the best that the
//! processor runs. A global variable moves to the dispatch module, so that all targets share it.
//! One whose size depends on the gang cannot be shared, and each target keeps its own, with its suffix.

use crate::ir::{Align, Data, DataPointer, Decl, Definition, Linkage, Module, Symbol};
use crate::isa::{self, Codes, DispatchState, Target};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// An `int32_t` that a program may set, to keep dispatchers from choosing a higher level of instruction set.
pub(crate) const CAP: &str = "lanelift_max_isa";

/// The dispatch module, with its symbols by name.
#[derive(Default)]
struct Shared {
    module: Module,
    symbols: FxHashMap<String, Symbol>,
}

impl Shared {
    fn symbol(&mut self, name: &str, linkage: Linkage) -> Symbol {
        *self.symbols.entry(name.into()).or_insert_with(|| self.module.declare(name, linkage))
    }

    fn word(&mut self, name: &str, linkage: Linkage, value: i32) -> Symbol {
        let data = Data {
            size: 4,
            bytes: value.to_le_bytes().into(),
            align: Align::of(4),
            writable: true,
            pointers: Vec::new(),
        };
        let symbol = self.symbol(name, linkage);
        self.module.define(symbol, Definition::Data(data));
        symbol
    }

    /// Defines a target's variable here, unless another target's has been.
    fn adopt(&mut self, module: &mut Module, variable: Symbol, mut data: Data, suffix: &str) {
        let symbol = self.symbol(&module.symbols[variable].name, Linkage::Global);
        if matches!(self.module.symbols[symbol].definition, Definition::Data(_)) {
            return;
        }
        for DataPointer { symbol: pointee, .. } in &mut data.pointers {
            // What only its own module could see needs a name that no other object has.
            if module.symbols[*pointee].linkage == Linkage::Local {
                let name = format!("{}.{}_{suffix}", module.symbols[variable].name, module.symbols[*pointee].name);
                (module.symbols[*pointee].name, module.symbols[*pointee].linkage) = (name, Linkage::Global);
            }
            *pointee = self.symbol(&module.symbols[*pointee].name, Linkage::Global);
        }
        self.module.define(symbol, Definition::Data(data));
    }
}

/// The names of the variables that are not of one size on all targets.
fn uneven_variables(targets: &[(Target, Module, Codes)]) -> FxHashSet<String> {
    let mut sizes = FxHashMap::default();
    let decls = targets.iter().flat_map(|(_, module, _)| module.symbols.values());
    let is_uneven = |decl: &&Decl| match &decl.definition {
        Definition::Data(data) if decl.linkage != Linkage::Local => {
            *sizes.entry(decl.name.clone()).or_insert(data.size) != data.size
        }
        _ => false,
    };
    decls.filter(is_uneven).map(|decl| decl.name.clone()).collect()
}

/// Renames the exports and removes the global variables of each target's module, and gives the dispatch module.
pub(crate) fn split(targets: &mut [(Target, Module, Codes)]) -> (Module, Codes) {
    let (mut shared, uneven) = (Shared::default(), uneven_variables(targets));
    let mut oldest_first: Vec<_> = targets.iter_mut().collect();
    oldest_first.sort_by_key(|(target, ..)| target.isa().level);
    let mut choices: SecondaryMap<Symbol, Vec<(Target, Symbol)>> = SecondaryMap::new();
    for (target, module, codes) in oldest_first {
        let suffix = target.isa().suffix;
        for (symbol, decl) in module.symbols.iter_mut() {
            if decl.linkage == Linkage::Export && codes[symbol].is_some() {
                let entry = shared.symbol(&decl.name, Linkage::Export);
                decl.name = format!("{}_{suffix}", decl.name);
                choices[entry].insert(0, (*target, shared.symbol(&decl.name, Linkage::Global)));
            } else if uneven.contains(&decl.name) {
                (decl.name, decl.linkage) = (format!("{}_{suffix}", decl.name), Linkage::Local);
            }
        }
        let is_global = |symbol: &Symbol| module.symbols[*symbol].linkage != Linkage::Local;
        for symbol in module.symbols.keys().filter(is_global).collect::<Vec<_>>() {
            if let Definition::Data(data) = &mut module.symbols[symbol].definition {
                let data = std::mem::take(data);
                module.define(symbol, Definition::Import);
                shared.adopt(module, symbol, data, suffix);
            }
        }
    }

    let state = DispatchState {
        probe: shared.symbol("lanelift.probe", Linkage::Local),
        features: shared.word("lanelift.features", Linkage::Local, 0),
        cap: shared.word(CAP, Linkage::Global, i32::MAX),
    };
    let mut codes = Codes::new();
    codes[state.probe] = Some(isa::feature_probe(state.features));
    for (entry, choices) in choices.iter().filter(|(_, choices)| !choices.is_empty()) {
        codes[entry] = Some(isa::dispatcher(&state, choices));
    }
    (shared.module, codes)
}
