//! Finds the exports that would run faster on a gang twice as wide, and would give the same results.

use super::Settings;
use super::call_graph::referents;
use crate::analysis::calls::Calls;
use crate::analysis::gang::{self, Verdict};
use crate::ir::{Cfg, Fault, Func, Linkage, Module, Op, Symbol, Value};
use crate::isa::Target;
use crate::opt::{origins, width};
use cranelift_entity::SecondaryMap;

/// The positions of pairs of parameters.
type Pairs = Vec<(usize, usize)>;

/// An export that gains from a wider gang.
pub(crate) struct Widening {
    pub(crate) symbol: Symbol,
    /// Its results are the same only if the parameters in each of these pairs differ.
    pub(crate) must_differ: Pairs,
}

/// This judges how the functions use memory. Whether one names its lanes is the front end's to say.
pub(crate) fn widenings(module: &Module, target: &Target, settings: &Settings) -> Result<Vec<Widening>, Fault> {
    if !module.functions().any(|(_, func)| width::has_recurrence(func)) {
        return Ok(Vec::new());
    }
    let machine = target.machine();
    let mut gains: SecondaryMap<Symbol, f64> = SecondaryMap::new();
    // What each function needs in order to be blind to its gang. It is `None` for one that is not, or not yet judged.
    let mut conditions: SecondaryMap<Symbol, Option<Pairs>> = SecondaryMap::new();
    let mut calls = Calls::new(module);
    let mut widenings = Vec::new();
    for (symbol, mut func) in super::module::simplified(module.clone(), target, settings)? {
        let cfg = Cfg::new(&func);
        origins::stamp(&mut func, &cfg);
        if let Verdict::Blind(own) = gang::judge(&func, module, settings.policy.addressing, &calls) {
            conditions[symbol] = with_callees(&func, module, own, &conditions);
        }
        calls.summarize(symbol, &func, module);
        let called: f64 = referents(&func).into_iter().map(|callee| gains[callee]).sum();
        gains[symbol] = width::gain(&func, &machine) + called;
        if let Some(must_differ) = conditions[symbol].clone()
            && module.symbols[symbol].linkage == Linkage::Export
            && gains[symbol] > 0.0
        {
            widenings.push(Widening { symbol, must_differ });
        }
    }
    Ok(widenings)
}

/// Adds to the values that must differ for a function's own loops those that must for its callees'.
/// Gives `None` if a callee is not blind, or if any such value is not a parameter.
fn with_callees(
    func: &Func,
    module: &Module,
    mut must_differ: Vec<(Value, Value)>,
    conditions: &SecondaryMap<Symbol, Option<Pairs>>,
) -> Option<Pairs> {
    for inst in func.each_inst() {
        if let Op::Call(callee, _) = func.op(inst)
            && module.function(callee).is_some()
        {
            let args = func.args(inst);
            for &(first, second) in conditions[callee].as_ref()? {
                must_differ.push((*args.get(first)?, *args.get(second)?));
            }
        }
    }
    let position = |value: Value| func.params(func.entry()).iter().position(|&param| param == value);
    must_differ.sort_unstable();
    must_differ.dedup();
    must_differ.into_iter().map(|(first, second)| Some((position(first)?, position(second)?))).collect()
}
