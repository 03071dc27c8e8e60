//! Deletes the instructions and block parameters that no effect depends on.
//!
//! One walk from the back finds nearly all that is live, since it comes to the uses of a value before the value.
//! What a loop passes back to its header is the exception, and is traced at once.

use super::blocks::retain_params;
use crate::ir::{Cfg, Class, Func, Inst, Value};
use cranelift_entity::SecondaryMap;

type Live = SecondaryMap<Value, bool>;

/// `cfg` must be current, and reach every block.
pub(super) fn run(func: &mut Func, cfg: &Cfg) {
    let (live, suspects) = find_live(func, cfg);
    for inst in suspects {
        if !live[func.result(inst)] {
            func.remove(inst);
        }
    }
    for &block in &cfg.order()[1..] {
        if !func.params(block).iter().all(|&param| live[param]) {
            retain_params(func, cfg, block, |param| live[param]);
        }
    }
}

fn is_optional(class: Class) -> bool {
    !matches!(class, Class::Write | Class::Barrier | Class::Pinned | Class::Terminator)
}

/// Also gives the instructions that were not known to be live when the walk passed them.
fn find_live(func: &Func, cfg: &Cfg) -> (Live, Vec<Inst>) {
    let mut live: Live = func.dense_map();
    let (mut suspects, mut passed_back) = (Vec::new(), Vec::new());
    for &block in cfg.order().iter().rev() {
        let mut next = Some(func.terminator(block));
        while let Some(inst) = next {
            next = func.previous_inst(inst);
            if is_optional(func.op(inst).class()) && !live[func.result(inst)] {
                suspects.push(inst);
                continue;
            }
            for arg in func.each_arg(inst) {
                live[arg] = true;
            }
        }
        if func.params(block).is_empty() {
            continue;
        }
        for &edge in cfg.preds(block) {
            let goes_back = cfg.goes_back(func, edge);
            for (arg, param) in func.passed_along(edge) {
                if live[param] && goes_back {
                    passed_back.push(arg);
                } else if live[param] {
                    live[arg] = true;
                }
            }
        }
        trace(func, cfg, &mut live, &mut passed_back);
    }
    (live, suspects)
}

/// Marks some values as live, with all that they are computed from.
fn trace(func: &Func, cfg: &Cfg, live: &mut Live, pending: &mut Vec<Value>) {
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        if let Some(inst) = func.def(value) {
            pending.extend(func.each_arg(inst));
        } else if let Some((block, position)) = func.as_param(value) {
            pending.extend(cfg.preds(block).iter().map(|&edge| func.edge_arg(edge, position)));
        }
    }
}
