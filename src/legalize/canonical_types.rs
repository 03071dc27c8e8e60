//! Gives data that is only moved one type for its size, so that equal loads merge.
//!
//! Values that loads, stores, block parameters and bitcasts tie together form a *web*. If nothing
//! computes with a web's values except through a bitcast, they all become lanes of `i32`, or a
//! scalar if they are no larger than that. Signatures never change: an argument of a call is moved
//! as its web's type, and cast back there, which costs no instruction.
//!
//! ```text
//! v1 = load.i8x16 v0;  v2 = load.i16x8 v0;  store v1, v3;  store v2, v4
//!     =>   v1 = load.i32x4 v0;  store v1, v3;  store v1, v4
//! ```

use crate::ir::types::I32;
use crate::ir::{Block, Class, Func, Inst, MOST_LANES, Node, Op, Type, TypeExt, Value, Values, int_type};
use crate::opt::Context;
use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashMap;

fn canonical(ty: Type) -> Type {
    if !ty.is_vector() || ty.is_mask() || ty.bytes() > I32.bytes() * MOST_LANES {
        ty
    } else if ty.bytes() <= I32.bytes() {
        int_type(ty.bits())
    } else {
        I32.lanes(ty.bytes() / I32.bytes())
    }
}

/// Each value that is only moved gets a twin of the canonical type, and becomes a bitcast of that. Folding then
/// cancels the casts.
pub(crate) fn run(func: &mut Func, _: &mut Context) -> bool {
    let moved = find_moved(func);
    if moved.is_empty() {
        return false;
    }
    let blocks: Vec<Block> = func.blocks().collect();
    for &block in &blocks[1..] {
        retype_params(func, block, &moved);
    }
    for block in blocks {
        for inst in func.insts(block).collect::<Vec<_>>() {
            retype_access(func, inst, &moved);
        }
        cast_edge_args(func, block);
    }
    true
}

fn retype_params(func: &mut Func, block: Block, moved: &EntitySet<Value>) {
    let first = func.first_inst(block);
    for param in func.detach_params(block) {
        let ty = func.ty(param);
        if moved.contains(param) {
            let twin = func.add_param(block, canonical(ty));
            let cast = func.before(first).bitcast(ty, twin);
            func.alias(param, cast);
        } else {
            func.attach_param(block, param);
        }
    }
}

fn retype_access(func: &mut Func, inst: Inst, moved: &EntitySet<Value>) {
    match func.node(inst) {
        Node::Load { mem, address } if moved.contains(func.result(inst)) => {
            let ty = func.ty(func.result(inst));
            let mut b = func.before(inst);
            let twin = b.op(Op::Load(mem), canonical(ty), &[address]);
            let cast = b.bitcast(ty, twin);
            func.replace(inst, &[cast]);
        }
        Node::Store { mem, value, address } => {
            if let Node::Bitcast { value: twin } = func.node_of(value)
                && func.ty(twin) == canonical(func.ty(value))
            {
                func.before(inst).effect(Op::Store(mem), &[twin, address]);
                func.remove(inst);
            }
        }
        _ => {}
    }
}

/// Gives each argument the type that its parameter has now.
fn cast_edge_args(func: &mut Func, block: Block) {
    for edge in func.edges(block) {
        let (target, mut args) = (func.target(edge), func.edge_args(edge));
        for (position, arg) in args.iter_mut().enumerate() {
            let ty = func.ty(func.params(target)[position]);
            *arg = func.before(edge.branch).bitcast(ty, *arg);
        }
        func.set_edge(edge, target, &args);
    }
}

/// The loaded values and block parameters that are in a web with no computation, and not canonical yet.
fn find_moved(func: &Func) -> EntitySet<Value> {
    let would_change = |&value: &Value| canonical(func.ty(value)) != func.ty(value);
    let mut neighbours: FxHashMap<Value, Values> = FxHashMap::default();
    let mut candidates = Vec::new();
    let mut is_computed: SecondaryMap<Value, bool> = func.dense_map();
    for block in func.blocks() {
        if block != func.entry() {
            candidates.extend(func.params(block).iter().copied().filter(would_change));
        }
        for inst in func.insts(block) {
            match func.op(inst) {
                Op::Load(_) if would_change(&func.result(inst)) => candidates.push(func.result(inst)),
                Op::Load(_) | Op::Store(_) | Op::Bitcast | Op::Call(..) | Op::CallIndirect(_) | Op::Return => {}
                op if op.class() == Class::Constant => {}
                _ => {
                    func.each_arg(inst).for_each(|arg| is_computed[arg] = true);
                    func.results(inst).iter().for_each(|&result| is_computed[result] = true);
                }
            }
        }
        for edge in func.edges(block) {
            for (arg, param) in func.passed_along(edge).filter(|(arg, _)| would_change(arg)) {
                neighbours.entry(arg).or_default().push(param);
                neighbours.entry(param).or_default().push(arg);
            }
        }
    }
    // One computation rules out its whole web.
    let mut pending: Vec<Value> = neighbours.keys().copied().filter(|&value| is_computed[value]).collect();
    while let Some(value) = pending.pop() {
        for &neighbour in &neighbours[&value] {
            if !std::mem::replace(&mut is_computed[neighbour], true) {
                pending.push(neighbour);
            }
        }
    }
    let mut moved = EntitySet::new();
    moved.extend(candidates.into_iter().filter(|&value| !is_computed[value]));
    moved
}
