//! Gives a local function the constants that all of its callers pass, such as a mask that is all on.

use crate::ir::{Func, Op, Symbol, Value};
use cranelift_entity::EntitySet;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct Arguments {
    /// For each symbol that is used, the constant that each argument has been in every call so far.
    constants: FxHashMap<Symbol, Vec<Option<Op>>>,
    /// The functions that are called by name.
    called: EntitySet<Symbol>,
    /// Those whose address is taken, in a function or in data.
    pointed_to: EntitySet<Symbol>,
}

impl Arguments {
    /// Takes note of the calls in a function that will not change them again.
    pub(crate) fn note_calls(&mut self, caller: &Func) {
        let constant = |arg: Value| match caller.op_of(arg) {
            op @ Op::SymbolAddr(_) => Some(op),
            _ => caller.constant_of(arg).map(Op::Const),
        };
        for inst in caller.each_inst() {
            match caller.op(inst) {
                Op::Call(callee, _) => {
                    let passed: Vec<Option<Op>> = caller.args(inst).into_iter().map(constant).collect();
                    let known = self.constants.entry(callee).or_insert_with(|| passed.clone());
                    for (known, passed) in known.iter_mut().zip(passed) {
                        known.take_if(|known| Some(*known) != passed);
                    }
                    self.called.insert(callee);
                }
                Op::SymbolAddr(callee) => self.note_pointer(callee),
                _ => {}
            }
        }
    }

    pub(crate) fn note_pointer(&mut self, callee: Symbol) {
        self.pointed_to.insert(callee);
        self.note_unknown_calls(callee);
    }

    pub(crate) fn is_pointed_to(&self, symbol: Symbol) -> bool {
        self.pointed_to.contains(symbol)
    }

    pub(crate) fn note_unknown_calls(&mut self, callee: Symbol) {
        self.constants.insert(callee, Vec::new());
    }

    /// Whether anything noted refers to the symbol.
    pub(crate) fn is_used(&self, symbol: Symbol) -> bool {
        self.constants.contains_key(&symbol)
    }

    pub(crate) fn is_called(&self, symbol: Symbol) -> bool {
        self.called.contains(symbol)
    }

    /// Binds the parameters of a function whose callers have all been noted. Its signature stays.
    pub(crate) fn bind(&self, symbol: Symbol, func: &mut Func) -> bool {
        let Some(known) = self.constants.get(&symbol).filter(|known| known.iter().any(Option::is_some)) else {
            return false;
        };
        let entry = func.entry();
        for (index, param) in func.detach_params(entry).into_iter().enumerate() {
            let ty = func.ty(param);
            let constant = match known.get(index).copied().flatten() {
                Some(Op::Const(bits)) => func.constant(ty, bits),
                Some(op) => func.intern(op, ty),
                None => {
                    func.attach_param(entry, param);
                    continue;
                }
            };
            func.add_param(entry, ty);
            func.alias(param, constant);
        }
        true
    }
}
