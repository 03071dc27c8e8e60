//! Deletes the instructions and block parameters that no effect depends on.

use super::blocks::retain_params;
use crate::ir::{Cfg, Class, Func, Value};
use cranelift_entity::EntitySet;

/// `cfg` must be current, and reach every block.
pub(super) fn run(func: &mut Func, cfg: &Cfg) {
    let live = find_live(func, cfg);
    for &block in cfg.order() {
        let mut next = func.insts(block).next();
        while let Some(inst) = next {
            next = func.next_inst(inst);
            if is_optional(func.op(inst).class()) && !live.contains(func.result(inst)) {
                func.remove(inst);
            }
        }
        if block != func.entry() && !func.params(block).iter().all(|&param| live.contains(param)) {
            retain_params(func, cfg, block, |param| live.contains(param));
        }
    }
}

fn is_optional(class: Class) -> bool {
    !matches!(class, Class::Write | Class::Barrier | Class::Pinned | Class::Terminator)
}

fn find_live(func: &Func, cfg: &Cfg) -> EntitySet<Value> {
    let mut live = EntitySet::with_capacity(func.number_limit());
    let mut pending = Vec::new();
    for inst in cfg.order().iter().flat_map(|&block| func.insts(block)) {
        if is_optional(func.op(inst).class()) {
            continue;
        }
        pending.extend_from_slice(func.stored_args(inst));
        while let Some(value) = pending.pop() {
            let value = func.resolve(value);
            if !live.insert(value) {
                continue;
            }
            if let Some(inst) = func.def(value) {
                pending.extend_from_slice(func.stored_args(inst));
            } else if let Some((block, position)) = func.as_param(value) {
                pending.extend(cfg.preds(block).iter().map(|&edge| func.edge_arg(edge, position)));
            }
        }
    }
    live
}
