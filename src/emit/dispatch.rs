//! Joins one source's modules for several targets under a dispatcher.
//!
//! `export f` becomes `f_avx2` and so on, and the dispatch module's `f` jumps to the best that the
//! processor runs. A global variable moves to the dispatch module, with the static ones that it points to,
//! so that all targets share them. One that depends on the target cannot be shared: each target keeps its own.

use crate::ir::{Align, Conv, Data, DataPointer, Definition, Linkage, Module, Symbol};
use crate::isa::{self, Codes, DispatchState, Target};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// An `int32_t` that a program may set, to keep dispatchers from choosing a higher level of instruction set.
pub(crate) const CAP: &str = "lanelift_max_isa";

/// Begins the names that the objects of one source share, and that no other program or library may see.
pub(crate) const HIDDEN: &str = "lanelift.";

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
    fn adopt(&mut self, module: &Module, variable: Symbol, mut data: Data) {
        let symbol = self.symbol(&module.symbols[variable].name, Linkage::Global);
        if let Definition::Data(known) = &mut self.module.symbols[symbol].definition {
            known.align = known.align.max(data.align);
            return;
        }
        for DataPointer { symbol: pointee, .. } in &mut data.pointers {
            *pointee = self.symbol(&module.symbols[*pointee].name, Linkage::Global);
        }
        self.module.define(symbol, Definition::Data(data));
    }
}

fn data_of(module: &Module, symbol: Symbol) -> Option<&Data> {
    if let Definition::Data(data) = &module.symbols[symbol].definition { Some(data) } else { None }
}

fn global_variables(module: &Module) -> impl Iterator<Item = (Symbol, &Data)> {
    let globals = module.symbols.keys().filter(|&symbol| module.symbols[symbol].linkage != Linkage::Local);
    globals.filter_map(|symbol| Some((symbol, data_of(module, symbol)?)))
}

/// Makes the static variables that a global one leads to global too.
/// They are named by the order in which it reaches them, which is the same on every target.
fn expose_pointees(module: &mut Module) {
    for root in global_variables(module).map(|(symbol, _)| symbol).collect::<Vec<_>>() {
        let (mut pending, mut count) = (vec![root], 0);
        while let Some(variable) = pending.pop() {
            let pointers = data_of(module, variable).map_or(Vec::new(), |data| data.pointers.clone());
            for DataPointer { symbol, .. } in pointers {
                if module.symbols[symbol].linkage == Linkage::Local && data_of(module, symbol).is_some() {
                    let name = format!("{HIDDEN}{}.{count}", module.symbols[root].name);
                    (module.symbols[symbol].name, module.symbols[symbol].linkage) = (name, Linkage::Global);
                    count += 1;
                    pending.push(symbol);
                }
            }
        }
    }
}

/// The names of the global variables that depend on the target: by their size or their first value, or
/// because they lead to such a variable or to a function that only one target can call.
fn private_variables(targets: &[(Target, Module, Codes)]) -> FxHashSet<String> {
    let mut first_values = FxHashMap::default();
    let mut holders: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    let mut pending = Vec::new();
    for (_, module, _) in targets {
        let name = |symbol: Symbol| module.symbols[symbol].name.as_str();
        let is_bound = |pointer: &DataPointer| {
            module.symbols[pointer.symbol].linkage == Linkage::Local
                || module.function(pointer.symbol).is_some_and(|func| func.conv() == Conv::Lanes)
        };
        for (variable, data) in global_variables(module) {
            let pointers = data.pointers.iter().map(|pointer| (pointer.at, name(pointer.symbol), pointer.addend));
            let value = (data.size, &data.bytes, pointers.collect::<Vec<_>>());
            let differs = *first_values.entry(name(variable)).or_insert_with(|| value.clone()) != value;
            if differs || data.pointers.iter().any(is_bound) {
                pending.push(name(variable));
            }
            for pointer in &data.pointers {
                holders.entry(name(pointer.symbol)).or_default().push(name(variable));
            }
        }
    }
    let mut private = FxHashSet::default();
    while let Some(name) = pending.pop() {
        private.insert(name.to_owned());
        pending.extend(holders.remove(name).unwrap_or_default());
    }
    private
}

/// Renames the exports and removes the global variables of each target's module, and gives the dispatch module.
pub(crate) fn split(targets: &mut [(Target, Module, Codes)]) -> (Module, Codes) {
    targets.iter_mut().for_each(|(_, module, _)| expose_pointees(module));
    let (mut shared, private) = (Shared::default(), private_variables(targets));
    let mut oldest_first: Vec<_> = targets.iter_mut().collect();
    oldest_first.sort_by_key(|(target, ..)| target.isa().level);
    let mut choices: SecondaryMap<Symbol, Vec<(Target, Symbol)>> = SecondaryMap::new();
    for (target, module, codes) in oldest_first {
        let suffix = target.isa().suffix;
        for symbol in global_variables(module).map(|(symbol, _)| symbol).collect::<Vec<_>>() {
            let decl = &mut module.symbols[symbol];
            if private.contains(&decl.name) {
                (decl.name, decl.linkage) = (format!("{}_{suffix}", decl.name), Linkage::Local);
            } else if let Definition::Data(data) = std::mem::replace(&mut decl.definition, Definition::Import) {
                shared.adopt(module, symbol, data);
            }
        }
        for (symbol, decl) in module.symbols.iter_mut() {
            if decl.linkage == Linkage::Export && codes[symbol].is_some() {
                let entry = shared.symbol(&decl.name, Linkage::Export);
                // The decoration of `__vectorcall` stays last.
                decl.name.insert_str(decl.name.find("@@").unwrap_or(decl.name.len()), &format!("_{suffix}"));
                choices[entry].insert(0, (*target, shared.symbol(&decl.name, Linkage::Global)));
            }
        }
    }

    let state = DispatchState {
        probe: shared.symbol("lanelift.probe", Linkage::Local),
        features: shared.word("lanelift.features", Linkage::Local, isa::UNPROBED),
        cap: shared.word(CAP, Linkage::Global, i32::MAX),
    };
    let mut codes = Codes::new();
    codes[state.probe] = Some(isa::feature_probe(state.features));
    for (entry, choices) in choices.iter().filter(|(_, choices)| !choices.is_empty()) {
        codes[entry] = Some(isa::dispatcher(&state, choices));
    }
    (shared.module, codes)
}
