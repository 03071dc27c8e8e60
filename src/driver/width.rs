//! Gives each kernel the gang width that suits it, on a target such as `avx2-auto`.
//!
//! Only a kernel that cannot tell may be widened, and the module's data and headers stay those of the base width.

use super::unit::Unit;
use super::{Input, Options, front};
use crate::ir::types::I8;
use crate::ir::{Conv, Definition, Func, Inline, IntCC, Linkage, Module, Op, Symbol, Values};
use crate::pipeline::Widening;
use crate::{lang, pipeline};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// Replaces the exports that would gain by their like from a second compilation, twice as wide.
pub(super) fn widen(unit: &mut Unit, options: &Options, input: &Input) {
    let settings = options.settings();
    let exports = &unit.interface.exports;
    if !settings.policy.optimize || exports.iter().all(|export| export.sees_width) || passes_functions(&unit.module) {
        return;
    }
    // Any fault will be met again, and reported, by the pipeline.
    let widenings = pipeline::widenings(&unit.module, &unit.target, &settings).unwrap_or_default();
    let mut gaining: FxHashMap<Symbol, Widening> =
        widenings.into_iter().map(|widening| (widening.symbol, widening)).collect();
    for export in exports {
        // A cluster's entry calls the body of such an export, and would pass by a test of its parameters.
        let is_passed_by = export.takes_aggregates() || export.vectorcall_bytes.is_some();
        let needs_test = gaining.get(&export.symbol).is_some_and(|widening| !widening.must_differ.is_empty());
        if export.sees_width || needs_test && is_passed_by {
            gaining.remove(&export.symbol);
        }
    }
    if gaining.is_empty() {
        return;
    }
    // A source that is wrong at another width, as one with a list for `programCount` lanes is, keeps its own.
    let lanes = 2 * unit.target.lanes();
    let Ok(wide) = front::read_at(options, input, unit.target, lanes, lang::Unit::Closed) else { return };
    let Some(symbols) = merge(&mut unit.module, wide.module, lanes) else { return };
    for (export, wider) in unit.interface.exports.iter_mut().zip(&wide.interface.exports) {
        let Some(Widening { must_differ, .. }) = gaining.get(&export.symbol) else { continue };
        let entry = symbols[wider.symbol];
        if must_differ.is_empty() {
            let definition = std::mem::replace(&mut unit.module.symbols[entry].definition, Definition::Dropped);
            unit.module.define(export.symbol, definition);
            export.body = if wider.body == wider.symbol { export.symbol } else { symbols[wider.body] };
        } else {
            choose_at_run_time(&mut unit.module, export.symbol, entry, must_differ);
        }
    }
}

/// Makes an export call `wide` if the parameters in each pair differ, and otherwise what it was before.
fn choose_at_run_time(module: &mut Module, export: Symbol, wide: Symbol, must_differ: &[(usize, usize)]) {
    let narrow = module.declare(format!("{}.narrow", module.symbols[export].name), Linkage::Local);
    let definition = std::mem::replace(&mut module.symbols[export].definition, Definition::Dropped);
    module.define(narrow, definition);
    for callee in [narrow, wide] {
        // An inlined function loses what it knows of its parameters.
        if let Definition::Function(_, inline) = &mut module.symbols[callee].definition {
            *inline = Inline::Never;
        }
    }
    let model = module.function(narrow).expect("an export is a function");
    let (conv, results) = (model.conv(), model.result_types());
    let mut func = Func::new(conv, &[], &[]);
    let [entry, if_apart, if_equal] = [(); 3].map(|()| func.add_block());
    let args: Values =
        model.params(model.entry()).iter().map(|&param| func.add_param(entry, model.ty(param))).collect();
    func.set_signature(conv, &results);
    let mut b = func.at_end(entry);
    let mut all_differ = b.constant(I8, 1);
    for &(first, second) in must_differ {
        let differ = b.icmp(IntCC::NotEqual, args[first], args[second]);
        all_differ = b.binary(Op::And, all_differ, differ);
    }
    b.brif(all_differ, (if_apart, &[]), (if_equal, &[]));
    for (block, callee) in [(if_apart, wide), (if_equal, narrow)] {
        b.go_to_end(block);
        let call = b.inst(Op::Call(callee, conv), &results, &args);
        let returned = Values::from_slice(b.func.results(call));
        b.effect(Op::Return, &returned);
    }
    module.define(export, Definition::Function(Box::new(func), Inline::ByCost));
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
