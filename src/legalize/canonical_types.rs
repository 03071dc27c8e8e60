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
    let mut neighbours: SecondaryMap<Value, Values> = SecondaryMap::new();
    let (mut candidates, mut computed) = (Vec::new(), Vec::new());
    for block in func.blocks() {
        if block != func.entry() {
            candidates.extend(func.params(block).iter().copied().filter(would_change));
        }
        for inst in func.insts(block) {
            let results = func.results(inst).iter().copied();
            match func.op(inst) {
                Op::Load(_) => candidates.extend(results.filter(would_change)),
                Op::Store(_) | Op::Bitcast | Op::Call(..) | Op::CallIndirect(_) | Op::Return => {}
                op if op.class() == Class::Constant => {}
                _ => computed.extend(func.args(inst).into_iter().chain(results).filter(would_change)),
            }
        }
        for edge in func.edges(block) {
            for (arg, &param) in func.edge_args(edge).into_iter().zip(func.params(func.target(edge))) {
                if would_change(&arg) {
                    neighbours[arg].push(param);
                    neighbours[param].push(arg);
                }
            }
        }
    }
    // One computation rules out its whole web.
    let mut is_ruled_out = EntitySet::new();
    while let Some(value) = computed.pop() {
        if is_ruled_out.insert(value) {
            computed.extend_from_slice(&neighbours[value]);
        }
    }
    let mut moved = EntitySet::new();
    moved.extend(candidates.into_iter().filter(|&value| !is_ruled_out.contains(value)));
    moved
}
