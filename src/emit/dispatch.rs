//! Joins one source's modules for several targets under a *dispatch module*.
//!
//! ```text
//! sse2: f, counter      avx2: f, counter      =>      sse2: f_sse2      avx2: f_avx2      dispatch: f, counter
//! ```
//!
//! The dispatch module's `f` jumps to the best version that the processor runs. A global variable moves to the dispatch
//! module, with the static ones that it points to, so that all targets share them. A variable that depends on the
//! target cannot be shared: each target keeps its own, which is *private*.

use crate::ir::{Conv, Data, DataPointer, Definition, Linkage, Module, Symbol};
use crate::isa::{Codes, Dispatcher, Target};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// Begins the names that the objects of one source share, and that no other program or library may see.
pub(crate) const HIDDEN: &str = "lanelift.";

/// Renames the exports and removes the global variables of each target's module, and gives the dispatch module.
pub(crate) fn split(targets: &mut [(Target, Module, Codes)]) -> (Module, Codes) {
    for (_, module, _) in targets.iter_mut() {
        expose_pointees(module);
    }
    let private = private_variables(targets);
    let backend = targets[0].0.backend();

    let mut dispatch = DispatchModule::default();
    let mut oldest_first: Vec<_> = targets.iter_mut().collect();
    oldest_first.sort_by_key(|(target, ..)| target.isa().level);
    for (target, module, codes) in oldest_first {
        dispatch.take_variables(target, module, &private);
        dispatch.add_exports(target, module, codes);
    }

    let DispatchModule { mut module, versions, .. } = dispatch;
    let dispatchers: Vec<_> = versions.into_iter().map(|(symbol, versions)| Dispatcher { symbol, versions }).collect();
    let codes = backend.dispatchers(&dispatchers, &mut module);
    (module, codes)
}

#[derive(Default)]
struct DispatchModule {
    module: Module,
    symbols_by_name: FxHashMap<String, Symbol>,
    /// For each export, its versions from the newest instruction set to the oldest.
    versions: BTreeMap<Symbol, Vec<(Target, Symbol)>>,
}

impl DispatchModule {
    /// The symbol with this name, which is declared if it is new.
    fn symbol(&mut self, name: &str, linkage: Linkage) -> Symbol {
        *self.symbols_by_name.entry(name.into()).or_insert_with(|| self.module.declare(name, linkage))
    }

    fn take_variables(&mut self, target: &Target, module: &mut Module, private: &FxHashSet<String>) {
        for variable in global_variables(module) {
            let decl = &mut module.symbols[variable];
            if private.contains(&decl.name) {
                decl.name = format!("{}_{}", decl.name, target.isa().suffix);
                decl.linkage = Linkage::Local;
            } else if let Definition::Data(data) = std::mem::replace(&mut decl.definition, Definition::Import) {
                self.define_variable(module, variable, data);
            }
        }
    }

    /// Defines a target's variable here, unless another target's has been.
    fn define_variable(&mut self, module: &Module, variable: Symbol, mut data: Data) {
        let symbol = self.symbol(&module.symbols[variable].name, Linkage::Global);
        if let Definition::Data(known) = &mut self.module.symbols[symbol].definition {
            known.align = known.align.max(data.align);
            return;
        }
        for pointer in &mut data.pointers {
            pointer.symbol = self.symbol(&module.symbols[pointer.symbol].name, Linkage::Global);
        }
        self.module.define(symbol, Definition::Data(data));
    }

    /// Gives a target's exports its suffix, and makes each the newest version of its plain name.
    fn add_exports(&mut self, target: &Target, module: &mut Module, codes: &Codes) {
        for (symbol, decl) in &mut module.symbols {
            if decl.linkage != Linkage::Export || codes[symbol].is_none() {
                continue;
            }
            let dispatcher = self.symbol(&decl.name, Linkage::Export);
            // The decoration of `__vectorcall` stays last.
            let name_end = decl.name.find("@@").unwrap_or(decl.name.len());
            decl.name.insert_str(name_end, &format!("_{}", target.isa().suffix));
            let version = self.symbol(&decl.name, Linkage::Global);
            self.versions.entry(dispatcher).or_default().insert(0, (*target, version));
        }
    }
}

fn data_of(module: &Module, symbol: Symbol) -> Option<&Data> {
    if let Definition::Data(data) = &module.symbols[symbol].definition { Some(data) } else { None }
}

/// The variables that a module defines, and that other objects can see.
fn global_variables(module: &Module) -> Vec<Symbol> {
    let is_global = |symbol: Symbol| module.symbols[symbol].linkage != Linkage::Local;
    module.symbols.keys().filter(|&symbol| is_global(symbol) && data_of(module, symbol).is_some()).collect()
}

/// Makes the static variables that a global one leads to global too. They are named by the order in which it reaches
/// them, which is the same on every target.
fn expose_pointees(module: &mut Module) {
    for root in global_variables(module) {
        let mut pending = vec![root];
        let mut count = 0;
        while let Some(variable) = pending.pop() {
            let pointers = data_of(module, variable).map_or(Vec::new(), |data| data.pointers.clone());
            for DataPointer { symbol: pointee, .. } in pointers {
                if module.symbols[pointee].linkage == Linkage::Local && data_of(module, pointee).is_some() {
                    module.symbols[pointee].name = format!("{HIDDEN}{}.{count}", module.symbols[root].name);
                    module.symbols[pointee].linkage = Linkage::Global;
                    count += 1;
                    pending.push(pointee);
                }
            }
        }
    }
}

/// A variable's first contents, in a form that can be compared between modules.
#[derive(Clone, PartialEq)]
struct Contents<'m> {
    size: u64,
    bytes: &'m [u8],
    /// Each pointer's offset, the name of what it points to, and its addend.
    pointers: Vec<(u64, &'m str, i64)>,
}

impl<'m> Contents<'m> {
    fn of(module: &'m Module, data: &'m Data) -> Self {
        let by_name = |pointer: &DataPointer| (pointer.at, &*module.symbols[pointer.symbol].name, pointer.addend);
        Self { size: data.size, bytes: &data.bytes, pointers: data.pointers.iter().map(by_name).collect() }
    }
}

/// Whether a pointer leads to a function that only code of one target can call, or name.
fn points_into_one_target(module: &Module, pointer: &DataPointer) -> bool {
    module.symbols[pointer.symbol].linkage == Linkage::Local
        || module.function(pointer.symbol).is_some_and(|func| func.conv() == Conv::Lanes)
}

/// The names of the global variables that depend on the target: by their size or their first value, or because they
/// lead to such a variable, or to a function of one target.
fn private_variables(targets: &[(Target, Module, Codes)]) -> FxHashSet<String> {
    let mut first_contents: FxHashMap<&str, Contents> = FxHashMap::default();
    // By name, the variables that point to it.
    let mut pointed_to_by: FxHashMap<&str, Vec<&str>> = FxHashMap::default();
    let mut pending = Vec::new();
    for (_, module, _) in targets {
        for variable in global_variables(module) {
            let Some(data) = data_of(module, variable) else { continue };
            let name = module.symbols[variable].name.as_str();
            let contents = Contents::of(module, data);
            for &(_, pointee, _) in &contents.pointers {
                pointed_to_by.entry(pointee).or_default().push(name);
            }
            let differs = *first_contents.entry(name).or_insert_with(|| contents.clone()) != contents;
            if differs || data.pointers.iter().any(|pointer| points_into_one_target(module, pointer)) {
                pending.push(name);
            }
        }
    }
    let mut private = FxHashSet::default();
    while let Some(name) = pending.pop() {
        private.insert(name.to_owned());
        pending.extend(pointed_to_by.remove(name).unwrap_or_default());
    }
    private
}
