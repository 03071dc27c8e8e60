//! Gives each kernel the gang width that suits it, on a target such as `avx2-auto`.
//!
//! Only a kernel that cannot tell may be widened, and the module's data and headers stay those of the base width.

use super::entry::Binding;
use super::unit::Unit;
use crate::abi::interface::ExportSymbols;
use crate::ir::types::I8;
use crate::ir::{Definition, Func, Inline, IntCC, Linkage, Module, Op, Symbol, Values};
use crate::pipeline::{self, Settings, Widening};
use rustc_hash::FxHashMap;

/// Replaces the exports that would gain by copies that are twice as wide.
///
/// `lower_copies` adds to the module a copy of the exports at some positions, for a number of lanes. The copies then
/// get the `bindings` that the exports have.
pub(super) fn widen(
    unit: &mut Unit,
    settings: &Settings,
    bindings: &[Binding],
    lower_copies: impl FnOnce(&[usize], u32, &mut Module) -> Option<Vec<ExportSymbols>>,
) {
    let (positions, widenings): (Vec<usize>, Vec<Widening>) = exports_that_gain(unit, settings).into_iter().unzip();
    if positions.is_empty() {
        return;
    }
    let module = &mut unit.module;
    let first_new_symbol = module.symbols.len();
    let Some(copies) = lower_copies(&positions, 2 * unit.target.lanes(), module) else {
        for decl in module.symbols.values_mut().skip(first_new_symbol) {
            decl.definition = Definition::Dropped;
        }
        return;
    };
    for ((position, widening), copy) in positions.into_iter().zip(widenings).zip(copies) {
        for binding in bindings.iter().filter(|binding| binding.export == position) {
            binding.apply(module, copy);
        }
        let export = &mut unit.interface.exports[position];
        if widening.must_differ.is_empty() {
            let definition = std::mem::replace(&mut module.symbols[copy.entry].definition, Definition::Dropped);
            module.define(export.symbol, definition);
            export.body = if copy.body == copy.entry { export.symbol } else { copy.body };
        } else {
            choose_at_run_time(module, export.symbol, copy.entry, &widening.must_differ);
        }
    }
}

/// The exports that can be widened and would be faster for it, each with its position in the interface.
fn exports_that_gain(unit: &Unit, settings: &Settings) -> Vec<(usize, Widening)> {
    let exports = &unit.interface.exports;
    if !settings.policy.optimize || exports.iter().all(|export| export.sees_width) {
        return Vec::new();
    }
    // Any fault will be met again, and reported, by the pipeline.
    let widenings = pipeline::widenings(&unit.module, &unit.target, settings).unwrap_or_default();
    let mut by_symbol: FxHashMap<Symbol, Widening> =
        widenings.into_iter().map(|widening| (widening.symbol, widening)).collect();
    let mut gaining = Vec::new();
    for (position, export) in exports.iter().enumerate() {
        let Some(widening) = by_symbol.remove(&export.symbol) else { continue };
        // A cluster's entry calls the body of such an export directly, so it would miss a test of the parameters.
        let cannot_test = export.takes_aggregates() || export.vectorcall_bytes.is_some();
        let needs_test = !widening.must_differ.is_empty();
        if export.sees_width || needs_test && cannot_test {
            continue;
        }
        gaining.push((position, widening));
    }
    gaining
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
