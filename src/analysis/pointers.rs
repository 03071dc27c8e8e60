//! Which values are pointers, in a function that has only integers for them. It is a guess, for a host's sake: no pass
//! relies on it.

use crate::ir::types::I64;
use crate::ir::{Cfg, Func, Node, Op, Value};
use cranelift_entity::EntitySet;

/// How many additions back an offset is recognised.
const MOST_DEPTH: u32 = 6;

/// Where an addition has its pointer.
#[derive(Clone, Copy)]
pub(crate) enum Order<'a> {
    Left,
    /// On the left, unless that looks like an offset, or is one of these.
    Any {
        offsets: &'a [Value],
    },
}

/// The values that some access's address is built on, by adding offsets to them.
pub(crate) fn find(func: &Func, order: Order) -> EntitySet<Value> {
    let mut pending = Vec::new();
    for inst in func.each_inst() {
        match func.node(inst) {
            _ if func.op(inst) == Op::Distinct => pending.extend(func.args(inst)),
            Node::Atomic { address, .. }
            | Node::AtomicSwap { address, .. }
            | Node::AtomicCas { address, .. }
            | Node::Prefetch { address, .. } => pending.push(address),
            // With a constant base, the pointers are in the index.
            Node::Gather { base, index, .. } | Node::Scatter { base, index, .. } if func.is_constant(base) => {
                pending.push(index)
            }
            _ => pending.extend(func.access(inst).map(|access| access.address)),
        }
    }
    let (cfg, mut found) = (Cfg::new(func), EntitySet::new());
    while let Some(value) = pending.pop() {
        if func.ty(value).lane_type() != I64 || !found.insert(value) {
            continue;
        }
        if let Some((block, position)) = func.as_param(value) {
            pending.extend(cfg.preds(block).iter().map(|&edge| func.edge_args(edge)[position]));
        }
        match (func.node_of(value), order) {
            (Node::Add { a, b }, Order::Any { offsets }) if is_offset(func, a, offsets, MOST_DEPTH) => pending.push(b),
            (Node::PtrAdd { pointer, .. } | Node::Splat { scalar: pointer }, _) => pending.push(pointer),
            (Node::Add { a, .. } | Node::Sub { a, .. }, _) => pending.push(a),
            (Node::Select { taken, other, .. }, _) => pending.extend([taken, other]),
            _ => {}
        }
    }
    found
}

fn is_offset(func: &Func, value: Value, offsets: &[Value], depth: u32) -> bool {
    match func.node_of(value) {
        Node::Param {} => offsets.contains(&value),
        Node::Add { a, b } => depth > 0 && [a, b].into_iter().all(|side| is_offset(func, side, offsets, depth - 1)),
        Node::Load { .. } | Node::Select { .. } | Node::Sub { .. } | Node::PtrAdd { .. } => false,
        Node::StackAddr { .. } | Node::SymbolAddr { .. } | Node::Splat { .. } => false,
        _ => true,
    }
}
