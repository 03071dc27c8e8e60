//! Gives each kernel the gang width that suits it, on a target such as `avx2-auto`.
//!
//! Only a kernel that cannot tell may be widened, and the module's data and headers stay those of the base width.

use super::{Unit, front, settings};
use crate::compiler::Compiler;
use crate::input::Source;
use crate::ir::{Conv, Definition, Linkage, Module, Op, Symbol};
use crate::{lang, pipeline};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// Replaces the exports that would gain by their like from a second compilation, twice as wide.
pub(super) fn widen(unit: &mut Unit, compiler: &Compiler, source: &Source) {
    let settings = settings(compiler);
    let exports = &unit.interface.exports;
    if !settings.policy.optimize || exports.iter().all(|export| export.sees_width) || passes_functions(&unit.module) {
        return;
    }
    // Any fault will be met again, and reported, by the pipeline.
    let mut gaining: FxHashSet<Symbol> =
        pipeline::prefers_wider(&unit.module, &unit.target, &settings).into_iter().flatten().collect();
    exports.iter().filter(|export| export.sees_width).for_each(|export| _ = gaining.remove(&export.symbol));
    if gaining.is_empty() {
        return;
    }
    // A source that is wrong at another width, as one with a list for `programCount` lanes is, keeps its own.
    let lanes = 2 * unit.target.lanes();
    let Ok(wide) = front::read_at(compiler, source, unit.target, lanes, lang::Unit::Closed) else { return };
    let Some(symbols) = merge(&mut unit.module, wide.module, lanes) else { return };
    for (export, wider) in unit.interface.exports.iter_mut().zip(&wide.interface.exports) {
        if gaining.contains(&export.symbol) {
            let entry = symbols[wider.symbol];
            let definition = std::mem::replace(&mut unit.module.symbols[entry].definition, Definition::Dropped);
            unit.module.define(export.symbol, definition);
            export.body = if wider.body == wider.symbol { export.symbol } else { symbols[wider.body] };
        }
    }
}

/// Whether an ISPC function might be called through a pointer, and so from code of another width.
fn passes_functions(module: &Module) -> bool {
    let takes_lanes = |symbol: Symbol| module.function(symbol).is_some_and(|func| func.conv() == Conv::Lanes);
    module.symbols.values().any(|decl| match &decl.definition {
        Definition::Data(data) => data.pointers.iter().any(|pointer| takes_lanes(pointer.symbol)),
        Definition::Function(func, _) => func.all_insts().into_iter().any(|inst| match func.op(inst) {
            Op::SymbolAddr(symbol) => takes_lanes(symbol),
            op => op == Op::CallIndirect(Conv::Lanes),
        }),
        _ => false,
    })
}

/// Adds the wide module's functions as local ones, and gives the symbol that each of its own has become.
/// The two share their imports and their variables, so this fails if those do not correspond.
fn merge(base: &mut Module, wide: Module, lanes: u32) -> Option<SecondaryMap<Symbol, Symbol>> {
    let by_name: FxHashMap<String, Symbol> =
        base.symbols.iter().map(|(symbol, decl)| (decl.name.clone(), symbol)).collect();
    let mut symbols = SecondaryMap::with_default(Symbol::from_u32(0));
    let mut copies = FxHashSet::default();
    for (symbol, decl) in &wide.symbols {
        let twin = by_name.get(&decl.name).copied();
        let is_shared = match (&decl.definition, twin.map(|twin| &base.symbols[twin].definition)) {
            (Definition::Data(own), Some(Definition::Data(other)))
                if own.size == other.size && own.bytes == other.bytes =>
            {
                true
            }
            (Definition::Data(own), _) if own.writable || !own.pointers.is_empty() => return None,
            (Definition::Import, twin) => twin.is_some(),
            _ => false,
        };
        symbols[symbol] = match (twin.filter(|_| is_shared), &decl.definition) {
            (Some(twin), _) => twin,
            (_, Definition::Import) => base.declare(&decl.name, decl.linkage),
            _ => base.declare(format!("{}.x{lanes}", decl.name), Linkage::Local),
        };
        copies.extend((!is_shared).then_some(symbol));
    }
    for (symbol, mut decl) in wide.symbols.into_iter().filter(|(symbol, _)| copies.contains(symbol)) {
        if let Definition::Function(func, _) = &mut decl.definition {
            func.map_symbols(|old| symbols[old]);
        }
        base.define(symbols[symbol], decl.definition);
    }
    Some(symbols)
}
