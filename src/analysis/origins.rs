//! Which object each pointer points into.
//!
//! A pointer starts as the address of a stack slot or of a variable, or as a parameter that `distinct` lists. It
//! keeps its origin through `iadd_ptr`, which the front end uses for indexing and for members, and through the
//! operations that only move it. Any other arithmetic gives an integer, which has no origin:
//!
//! ```text
//! v1 = iadd_ptr p, i                      ; points into the object of p
//! v2 = iadd p, (isub q, p)                ; could point anywhere
//! ```

use super::settles;
use crate::ir::types::I64;
use crate::ir::{Cfg, Func, Inst, Op, Origin, Value};
use cranelift_entity::SecondaryMap;

/// `None` is for a value that has had no pointer so far: an undefined one, or a loop's that is yet to be reached.
pub(crate) struct Origins(SecondaryMap<Value, Option<Origin>>);

/// The origin of a value that may be either of two.
fn merge(a: Option<Origin>, b: Option<Origin>) -> Option<Origin> {
    match (a, b) {
        (None, other) | (other, None) => other,
        _ if a == b => a,
        _ => Some(Origin::Unknown),
    }
}

/// The origin of a value that is itself the address of a slot or a variable.
pub(crate) fn of_object(func: &Func, address: Value) -> Origin {
    match func.op_of(address) {
        Op::StackAddr(slot) => Origin::Slot(slot),
        Op::SymbolAddr(symbol) => Origin::Global(symbol),
        _ => Origin::Unknown,
    }
}

impl Origins {
    pub(crate) fn new(func: &Func, cfg: &Cfg) -> Self {
        let mut origins = Self(func.dense_map());
        let params = func.params(func.entry());
        for &param in params {
            origins.0[param] = Some(Origin::Unknown);
        }
        for inst in func.insts(func.entry()).filter(|&inst| func.op(inst) == Op::Distinct) {
            for param in func.args(inst).into_iter().filter(|arg| params.contains(arg)) {
                origins.0[param] = Some(Origin::Param(param));
            }
        }
        if !settles(|| origins.propagate(func, cfg)) {
            for &param in cfg.order()[1..].iter().flat_map(|&block| func.params(block)) {
                origins.0[param] = Some(Origin::Unknown);
            }
            origins.propagate(func, cfg);
        }
        origins
    }

    pub(crate) fn of(&self, pointer: Value) -> Origin {
        self.0[pointer].unwrap_or(Origin::Unknown)
    }

    /// Says whether a loop's parameter changed, so that another round is needed.
    fn propagate(&mut self, func: &Func, cfg: &Cfg) -> bool {
        let may_be_pointer = |value: Value| func.ty(value).lane_type() == I64;
        let mut needs_another = false;
        for &block in cfg.order() {
            for inst in func.insts(block) {
                for &result in func.results(inst) {
                    if may_be_pointer(result) {
                        self.0[result] = self.derive(func, inst, result);
                    }
                }
            }
            for edge in func.edges(block) {
                for (arg, param) in func.passed_along(edge).filter(|&(arg, _)| may_be_pointer(arg)) {
                    let merged = merge(self.0[param], self.0[arg]);
                    needs_another |= merged != self.0[param] && cfg.goes_back(func, edge);
                    self.0[param] = merged;
                }
            }
        }
        needs_another
    }

    fn derive(&self, func: &Func, inst: Inst, result: Value) -> Option<Origin> {
        match (func.op(inst), func.padded_args(inst).0) {
            (Op::Undef, _) => None,
            (Op::PtrAdd | Op::Splat | Op::Extract(_) | Op::ExtractAt, [pointer, ..]) => self.0[pointer],
            (Op::Select, [_, taken, other, _]) => merge(self.0[taken], self.0[other]),
            _ => Some(of_object(func, result)),
        }
    }
}
