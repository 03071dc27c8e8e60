//! Rewrites what a module asks of its host into plain calls: failures, and calls of closures.
//!
//! ```text
//! fail division_by_zero      =>      call %lanelift.fail(%lanelift.sources, place, number, ...)
//! v2 = call %noise(v1)       =>      v2 = call %noise.closure_entry(%noise.closure, %lanelift.sources, place, v1)
//! ```
//!
//! The place is a constant argument from here on, so it stays right however the passes copy and merge the code.

use super::host_functions::Host;
use super::signature::RustSignature;
use crate::abi::ARGUMENT_REGISTERS;
use crate::ir::types::{I32, I64};
use crate::ir::{
    Builder, Conv, Definition, Func, Inline, Linkage, Module, Node, Op, Symbol, Type, Value, Values, int_type,
};
use rustc_hash::FxHashMap;

/// The imports that only [`Host`] defines. No source can spell these names.
pub(super) const FAIL: &str = "lanelift.fail";
pub(super) const SOURCES: &str = "lanelift.sources";
pub(super) const ENTRY_SUFFIX: &str = ".closure_entry";
pub(super) const CLOSURE_SUFFIX: &str = ".closure";

/// The imports through which one closure is called.
#[derive(Clone, Copy)]
struct ClosureSymbols<'a> {
    signature: &'a RustSignature,
    entry: Symbol,
    closure: Symbol,
    sources: Symbol,
}

/// The IR's types for a function's parameters, when so many integers come before them. Apple's systems on Arm do not
/// extend a narrow integer that is on the stack.
fn param_types(signature: &RustSignature, mut integers: usize) -> Vec<Type> {
    let packs_stack = cfg!(all(target_vendor = "apple", target_arch = "aarch64"));
    let mut types = Vec::new();
    for param in &signature.params {
        let Some(ty) = param.passed_as() else { continue };
        integers += usize::from(ty.is_int());
        let is_packed = packs_stack && ty == I32 && integers > ARGUMENT_REGISTERS;
        types.push(if is_packed { int_type(8 * param.size() as u32) } else { ty });
    }
    types
}

impl ClosureSymbols<'_> {
    fn call(self, b: &mut Builder, results: &[Type], args: &[Value]) -> Values {
        let closure = b.func.intern(Op::SymbolAddr(self.closure), I64);
        let mut operands = vec![closure];
        operands.extend(sources_and_place(b, self.sources));
        for (&arg, ty) in args.iter().zip(param_types(self.signature, operands.len())) {
            operands.push(if ty.bits() < b.ty(arg).bits() { b.op(Op::Narrow, ty, &[arg]) } else { arg });
        }
        let call = b.inst(Op::Call(self.entry, Conv::C), results, &operands);
        b.func.results(call).into()
    }

    /// A function that calls the closure, for code that takes its address.
    fn stand_in(self) -> Func {
        let (params, result) = (param_types(self.signature, 0), self.signature.result.passed_as());
        let (mut func, args) = Func::with_entry(Conv::C, &params, result.as_slice());
        let mut b = func.at_end(func.entry());
        let results = self.call(&mut b, result.as_slice(), &args);
        b.effect(Op::Return, &results);
        func
    }
}

fn sources_and_place(b: &mut Builder, sources: Symbol) -> [Value; 2] {
    [b.func.intern(Op::SymbolAddr(sources), I64), b.constant(I32, b.func.position(b.loc).bits().into())]
}

/// Says whether the module's code can fail.
pub(crate) fn lower(module: &mut Module, host: &Host) -> bool {
    let (fail, sources) = (module.declare(FAIL, Linkage::Global), module.declare(SOURCES, Linkage::Global));
    let closures = define_closures(module, host, sources);
    let mut can_fail = !closures.is_empty();
    for func in module.functions_mut() {
        let is_request = |op: Op| match op {
            Op::Call(callee, _) => closures.contains_key(&callee),
            _ => matches!(op, Op::Fail(_)),
        };
        let requests: Vec<_> = func.each_inst().filter(|&inst| is_request(func.op(inst))).collect();
        can_fail |= !requests.is_empty();
        for inst in requests {
            if let Node::Fail { number, message } = func.node(inst) {
                let has_own_report = func.next_inst(inst).is_some_and(|next| func.op(next) != Op::Trap);
                let mut b = func.before(inst);
                let [sources, place] = sources_and_place(&mut b, sources);
                let [number, has_own_report] = [number.into(), has_own_report.into()].map(|bits| b.constant(I32, bits));
                b.effect(Op::Call(fail, Conv::C), &[sources, place, number, message, has_own_report]);
                func.remove(inst);
            } else if let Op::Call(callee, _) = func.op(inst) {
                let types: Vec<Type> = func.results(inst).iter().map(|&result| func.ty(result)).collect();
                let args = func.args(inst);
                let results = closures[&callee].call(&mut func.before(inst), &types, &args);
                func.replace(inst, &results);
            }
        }
    }
    can_fail
}

/// Defines each import that is a closure as a function that calls it.
fn define_closures<'a>(module: &mut Module, host: &'a Host, sources: Symbol) -> FxHashMap<Symbol, ClosureSymbols<'a>> {
    let mut closures = FxHashMap::default();
    for symbol in module.symbols.keys() {
        let decl = &module.symbols[symbol];
        let callable = host.find(&decl.name).filter(|_| matches!(decl.definition, Definition::Import));
        let Some(callable) = callable.filter(|callable| callable.closure.is_some()) else { continue };
        let names = [ENTRY_SUFFIX, CLOSURE_SUFFIX].map(|suffix| decl.name.clone() + suffix);
        let [entry, closure] = names.map(|name| module.declare(name, Linkage::Global));
        let symbols = ClosureSymbols { signature: &callable.signature, entry, closure, sources };
        module.define(symbol, Definition::Function(Box::new(symbols.stand_in()), Inline::Never));
        module.symbols[symbol].linkage = Linkage::Local;
        closures.insert(symbol, symbols);
    }
    closures
}
