//! Gives a varying count of trips a scalar twin, for the uses that only the lanes still in the loop see.
//!
//! In `while (steps < limit) { if (done) break; ++steps; }` each lane keeps its own `steps` for after the loop. But all
//! lanes that are still on have the same number, so the test can be a scalar one.
//!
//! ```text
//! loop(m, steps):  c = icmp slt steps, splat(limit)     =>     loop(m, steps, trips):  c = splat(icmp slt trips, limit)
//! ```

use super::Context;
use super::debug::{StaleBindings, Verdict};
use crate::analysis::counters::Counting;
use crate::analysis::demand::Demands;
use crate::ir::{Edge, Func, Inst, Node, Op, TypeExt, Value};

/// A parameter of a loop's header that starts as a splat, and gains a splat in each lane that goes round again.
struct Count {
    param: Value,
    entry: Edge,
    latch: Edge,
    first: Value,
    step: Value,
    /// The instructions that can take the scalar.
    users: Vec<Inst>,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut demands = None;
    let mut counts = Vec::new();
    for (this, data) in &loops.all {
        let params = func.params(data.header);
        if !params.iter().any(|&param| func.ty(param).is_mask()) {
            continue;
        }
        let counting = Counting::new(func, &cfg, &loops, this);
        let (&[entry], &[latch]) = (&counting.entries[..], &counting.latches[..]) else { continue };
        for (position, &param) in params.iter().enumerate() {
            let Some([first]) = func.matches(func.edge_arg(entry, position), Op::Splat) else { continue };
            let next = func.edge_arg(latch, position);
            let Node::Select { condition, taken: sum, other } = func.node_of(next) else { continue };
            let (add, operands) = func.view(sum);
            if other != param || add.wrapping() != Op::Add || operands[0] != param || !func.ty(condition).is_mask() {
                continue;
            }
            let Some([step]) = func.matches(operands[1], Op::Splat).filter(|&[step]| counting.is_outside(func, step))
            else {
                continue;
            };
            let is_other_user = |&inst: &Inst| {
                let is_update = || [sum, next].contains(&func.result(inst));
                func.op(inst).is_lanewise() && func.args(inst).contains(&param) && !is_update()
            };
            let mut users: Vec<Inst> =
                data.blocks.iter().flat_map(|&block| func.insts(block)).filter(is_other_user).collect();
            if users.is_empty() {
                continue;
            }
            let Some(demands) = demands.get_or_insert_with(|| Demands::new(func, &cfg, None)) else { return false };
            let tree = &demands.masks;
            // Each lane that such a mask has on was on in it on the last trip, and was counted.
            let is_counted = |&(position, &mask): &(usize, &Value)| {
                func.ty(mask) == func.ty(condition) && {
                    let going_on = tree.lanes_of(func.edge_arg(latch, position));
                    tree.is_inside(going_on, condition) && tree.is_inside(going_on, mask)
                }
            };
            let Some((_, &mask)) = params.iter().enumerate().find(is_counted) else { continue };
            users.retain(|&inst| tree.is_inside(demands.of(func.result(inst)), mask));
            if !users.is_empty() {
                counts.push(Count { param, entry, latch, first, step, users });
            }
        }
    }
    if let Some(Some(demands)) = &demands {
        let users = || counts.iter().flat_map(|count| &count.users).map(|&user| func.result(user));
        let verdict = |value: Value, lanes: Option<Value>| match demands.covers(value, lanes) {
            true => Verdict::Right,
            false if users().any(|user| user == value) => Verdict::Wrong,
            false => Verdict::AsOperands,
        };
        StaleBindings::find(func, &cfg, users(), verdict).apply(func);
    }
    for count in &counts {
        add_twin(func, count);
    }
    !counts.is_empty()
}

fn add_twin(func: &mut Func, count: &Count) {
    let (header, ty) = (func.target(count.latch), func.ty(count.param));
    let trips = func.add_param(header, ty.lane_type());
    let next = func.before(count.latch.branch).binary(Op::Add, trips, count.step);
    func.push_edge_arg(count.entry, count.first);
    func.push_edge_arg(count.latch, next);
    for &user in &count.users {
        let splat = func.before(user).splat(ty, trips);
        let mut args = func.args(user);
        args.iter_mut().filter(|arg| **arg == count.param).for_each(|arg| *arg = splat);
        func.set_args(user, &args);
    }
}
