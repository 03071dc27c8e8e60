//! Removes the blends that nobody can see.
//!
//! The builder blends every assignment: `x = select(m, new, old)`. Where only lanes inside `m` are
//! [demanded](crate::analysis::demand) of that, the select is `new`. So a variable that only a loop reads is not
//! blended in that loop.
//!
//! ```text
//! v2 = select m, (fadd v0, v1), v0      =>      v2 = fadd v0, v1
//! masked_store v2, p, m                         masked_store v2, p, m
//! ```

use super::Context;
use super::debug::{StaleBindings, Verdict};
use crate::analysis::demand::{Demands, LaneSlots};
use crate::analysis::lane_slots;
use crate::ir::{Cfg, Func, Inst, Node, Op, TypeExt, Value};
use rustc_hash::FxHashMap;

/// What a blend becomes.
#[derive(Clone, Copy)]
enum Rewrite {
    /// Its new value, or a store with no mask.
    Unblended,
    /// A select on only this part of its mask, as all demanded lanes are inside the rest.
    On(Value),
    /// The same, where the mask has the lanes in which this is false.
    Against(Value),
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let blends = find_blends(func, false);
    if blends.is_empty() {
        return false;
    }
    let cfg = cx.cfg(func);
    remove_blends(func, &cfg, &blends, None)
}

/// Also follows lanes through the local arrays that stayed in memory, and unmasks stores to them.
pub(crate) fn run_with_slots(func: &mut Func, cx: &mut Context) -> bool {
    let blends = if func.uses_slots() { find_blends(func, true) } else { Vec::new() };
    if blends.is_empty() {
        return false;
    }
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let accesses = lane_slots::find(func, cx.module, &cx.aliases(func), &mut cx.lanes(func));
    remove_blends(func, &cfg, &blends, Some(LaneSlots { accesses, loops: &loops }))
}

fn find_blends(func: &Func, with_stores: bool) -> Vec<Inst> {
    let is_blend = |&inst: &Inst| match func.op(inst) {
        Op::Select => func.each_arg(inst).next().is_some_and(|condition| func.ty(condition).is_mask()),
        // With no lane on, the address might be anything.
        Op::MaskedStore(mem) => with_stores && mem.some_active,
        _ => false,
    };
    func.each_inst().filter(is_blend).collect()
}

fn remove_blends(func: &mut Func, cfg: &Cfg, blends: &[Inst], lane_slots: Option<LaneSlots>) -> bool {
    let Some(demands) = Demands::new(func, cfg, lane_slots) else { return false };
    let mut rewrites = Vec::new();
    for &blend in blends {
        rewrites.extend(choose(func, &demands, blend).map(|rewrite| (blend, rewrite)));
    }
    if func.has_points() && !rewrites.is_empty() {
        find_stale(func, cfg, &demands, &rewrites).apply(func);
    }
    for &(blend, rewrite) in &rewrites {
        apply(func, blend, rewrite);
    }
    !rewrites.is_empty()
}

fn choose(func: &Func, demands: &Demands, blend: Inst) -> Option<Rewrite> {
    let (mask, demand) = match func.node(blend) {
        Node::Select { condition, .. } => (condition, demands.of(func.result(blend))),
        Node::MaskedStore { mask, .. } => (mask, demands.of_stored(blend)),
        _ => return None,
    };
    let is_inside = |mask: Value| demands.masks.is_inside(demand, mask);
    match func.node_of(mask) {
        _ if is_inside(mask) => Some(Rewrite::Unblended),
        _ if func.op(blend) != Op::Select => None,
        Node::And { a, b } if is_inside(a) => Some(Rewrite::On(b)),
        Node::AndNot { a, b } if is_inside(a) => Some(Rewrite::Against(b)),
        _ => None,
    }
}

/// The variables that the rewrites may change in lanes that nothing demands.
fn find_stale(func: &Func, cfg: &Cfg, demands: &Demands, rewrites: &[(Inst, Rewrite)]) -> StaleBindings {
    // For each blend that is rewritten, a mask in whose lanes it gives what it did.
    let mut blends: FxHashMap<Value, Value> = FxHashMap::default();
    for &(blend, rewrite) in rewrites {
        let Node::Select { condition, .. } = func.node(blend) else { continue };
        let unchanged = match (rewrite, func.node_of(condition)) {
            (Rewrite::On(_) | Rewrite::Against(_), Node::And { a, .. } | Node::AndNot { a, .. }) => a,
            _ => condition,
        };
        blends.insert(func.result(blend), unchanged);
    }
    let changed = blends.keys().copied().chain(demands.values_of_slots());
    StaleBindings::find(func, cfg, changed, |value, lanes| match blends.get(&value) {
        _ if demands.covers(value, lanes) => Verdict::Right,
        Some(&mask) if !lanes.is_some_and(|lanes| demands.masks.holds(mask, lanes)) => Verdict::Wrong,
        _ => Verdict::AsOperands,
    })
}

fn apply(func: &mut Func, blend: Inst, rewrite: Rewrite) {
    if let Node::MaskedStore { mem, value, address, .. } = func.node(blend) {
        func.before(blend).effect(Op::Store(mem.unmasked()), &[value, address]);
        return func.remove(blend);
    }
    let [_, taken, other] = func.operands(blend);
    let value = match rewrite {
        Rewrite::Unblended => taken,
        Rewrite::On(condition) => func.before(blend).select(condition, taken, other),
        Rewrite::Against(condition) => func.before(blend).select(condition, other, taken),
    };
    func.replace(blend, &[value]);
}
