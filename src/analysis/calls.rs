//! What a call touches.

use super::alias;
use crate::ir::{Class, Func, Inst, Module, Op, Origin, Symbol};
use cranelift_entity::EntitySet;

/// The functions whose results depend on their arguments alone, and that have no effect, unless it is to abort.
#[derive(Default)]
pub(crate) struct SelfContained(EntitySet<Symbol>);

impl SelfContained {
    /// Judges a function whose accesses have their origins. Its callees must have been judged already.
    pub(crate) fn add(&mut self, symbol: Symbol, func: &Func, module: &Module) {
        let stays_inside = |inst: Inst| match func.access(inst).map(|access| alias::origin(func, &access)) {
            Some(Origin::Slot(_)) => true,
            Some(Origin::Global(variable)) => module.is_constant(variable),
            Some(_) => false,
            None => !self.may_touch_memory(func, inst),
        };
        if func.each_inst().all(stays_inside) {
            self.0.insert(symbol);
        }
    }

    /// Whether an instruction that is not an access may touch memory that the program goes on to use.
    pub(crate) fn may_touch_memory(&self, func: &Func, inst: Inst) -> bool {
        let ends_program = || func.block_of(inst).is_some_and(|block| func.op(func.terminator(block)) == Op::Trap);
        match func.op(inst) {
            Op::Call(callee, _) => !self.0.contains(callee) && !ends_program(),
            op => op.class() == Class::Barrier,
        }
    }
}
