//! What a call reads and writes.
//!
//! A function is summarised after its callees, from the origins of its accesses. Its own slots and constant data do
//! not count, since no caller can see a difference. A call of anything that has no summary may do anything.

use super::float_mode;
use super::origins::Origins;
use crate::ir::{Cfg, Class, Conv, Func, Inst, Module, Op, Origin, Symbol};
use cranelift_entity::SecondaryMap;

/// What an instruction may do to memory that has escaped, at places that are not known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Touches {
    pub(crate) reads: bool,
    pub(crate) writes: bool,
}

impl Touches {
    pub(crate) const NOTHING: Self = Self { reads: false, writes: false };
    const ANYTHING: Self = Self { reads: true, writes: true };
}

/// What is known of the calls in a module.
#[derive(Default)]
pub(crate) struct Calls {
    /// Whether any function sets the float mode. If none does, calls are taken to keep it, as C's conventions ask.
    pub(crate) set_float_mode: bool,
    summaries: SecondaryMap<Symbol, Option<Touches>>,
}

impl Calls {
    /// With no summaries yet.
    pub(crate) fn new(module: &Module) -> Self {
        Self { set_float_mode: float_mode::is_ever_set(module), summaries: SecondaryMap::new() }
    }

    /// Summarises a function. Those of its callees that are to have summaries must have them already.
    pub(crate) fn summarize(&mut self, symbol: Symbol, func: &Func, module: &Module) {
        let origins = Origins::new(func, &Cfg::new(func));
        let mut summary = Touches::NOTHING;
        for inst in func.each_inst() {
            let touches = match func.access(inst) {
                // As in a failed assertion. The caller does not go on to see what is written there.
                _ if never_returns(func, inst) => Touches { reads: true, writes: false },
                None => self.touches(func, inst),
                Some(access) => match origins.of(access.pointer(func)) {
                    Origin::Slot(_) => Touches::NOTHING,
                    Origin::Global(variable) if module.is_constant(variable) => Touches::NOTHING,
                    _ => Touches { reads: access.is_read(), writes: access.is_write() },
                },
            };
            summary = Touches { reads: summary.reads || touches.reads, writes: summary.writes || touches.writes };
        }
        self.summaries[symbol] = Some(summary);
    }

    /// What an instruction that is not an access may touch.
    pub(crate) fn touches(&self, func: &Func, inst: Inst) -> Touches {
        match func.op(inst) {
            op if op.class() != Class::Barrier => Touches::NOTHING,
            Op::Call(callee, _) => self.summaries[callee].unwrap_or(Touches::ANYTHING),
            _ => Touches::ANYTHING,
        }
    }
}

/// Whether another thread may be running after an instruction, because of it. A `launch` is a call into C. An ISPC
/// function waits for the tasks that it has launched before it returns.
pub(crate) fn may_start_thread(func: &Func, inst: Inst) -> bool {
    match func.op(inst) {
        Op::Call(_, Conv::Lanes) | Op::CallIndirect(Conv::Lanes) => false,
        op => op.class() == Class::Barrier && !never_returns(func, inst),
    }
}

/// Whether an instruction launches tasks.
pub(crate) fn is_launch(func: &Func, module: &Module, inst: Inst) -> bool {
    matches!(func.op(inst), Op::Call(callee, _) if &*module.symbols[callee].name == "ISPCLaunch")
}

/// Whether an instruction is in a block that ends the program.
pub(crate) fn never_returns(func: &Func, inst: Inst) -> bool {
    func.block_of(inst).is_some_and(|block| func.op(func.terminator(block)) == Op::Trap)
}
