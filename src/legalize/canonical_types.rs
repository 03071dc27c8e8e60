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
use crate::ir::{Class, Func, Op, Type, TypeExt, Value, Values, int_type};
use crate::opt::Context;
use cranelift_entity::{EntitySet, SecondaryMap};

fn canonical(ty: Type) -> Type {
    match ty.bytes() {
        _ if !ty.is_vector() || ty.is_mask() || ty.bytes() > 4 * 256 => ty,
        bytes @ (2 | 4) => int_type(bytes * 8),
        bytes => I32.lanes(bytes / 4),
    }
}

pub(crate) fn run(func: &mut Func, _: &mut Context) -> bool {
    let moved = find_moved(func);
    if moved.is_empty() {
        return false;
    }
    // Each value gets a twin of the canonical type, and becomes a bitcast of it. Folding cancels the casts.
    for block in func.blocks().skip(1).collect::<Vec<_>>() {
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
    for inst in func.all_insts() {
        match func.op(inst) {
            op @ Op::Load(_) if moved.contains(func.result(inst)) => {
                let (ty, address) = (func.ty(func.result(inst)), func.arg(inst, 0));
                let mut b = func.before(inst);
                let twin = b.op(op, canonical(ty), &[address]);
                let cast = b.bitcast(ty, twin);
                func.replace(inst, &[cast]);
            }
            Op::Store(_) => {
                let value = func.arg(inst, 0);
                if let Some([twin]) =
                    func.matches(value, Op::Bitcast).filter(|&[twin]| func.ty(twin) == canonical(func.ty(value)))
                {
                    let (op, address) = (func.op(inst), func.arg(inst, 1));
                    func.before(inst).effect(op, &[twin, address]);
                    func.remove(inst);
                }
            }
            Op::Jump | Op::Brif => {
                for edge in func.edges(func.block_of(inst).expect("a branch is in a block")) {
                    let (target, args) = (func.target(edge), func.edge_args(edge));
                    let types: Vec<Type> = func.params(target).iter().map(|&param| func.ty(param)).collect();
                    let args: Values =
                        args.into_iter().zip(types).map(|(arg, ty)| func.before(inst).bitcast(ty, arg)).collect();
                    func.set_edge(edge, target, &args);
                }
            }
            _ => {}
        }
    }
    true
}

/// The loaded values and block parameters that are in a web with no computation, and not canonical yet.
fn find_moved(func: &Func) -> EntitySet<Value> {
    let is_odd = |&value: &Value| canonical(func.ty(value)) != func.ty(value);
    let mut neighbours: SecondaryMap<Value, Values> = SecondaryMap::new();
    let (mut candidates, mut computed) = (Vec::new(), Vec::new());
    for block in func.blocks() {
        candidates.extend(func.params(block).iter().copied().filter(|param| is_odd(param) && block != func.entry()));
        for inst in func.insts(block) {
            match func.op(inst) {
                Op::Load(_) => candidates.extend(Some(func.result(inst)).filter(is_odd)),
                Op::Store(_) | Op::Bitcast | Op::Call(..) | Op::CallIndirect(_) | Op::Return => {}
                op if op.class() == Class::Constant => {}
                _ => computed.extend(func.args(inst).iter().chain(func.results(inst)).copied().filter(is_odd)),
            }
        }
        for edge in func.edges(block) {
            for (arg, &param) in
                func.edge_args(edge).into_iter().zip(func.params(func.target(edge))).filter(|(arg, _)| is_odd(arg))
            {
                neighbours[arg].push(param);
                neighbours[param].push(arg);
            }
        }
    }
    let mut is_computed = EntitySet::new();
    while let Some(value) = computed.pop() {
        if is_computed.insert(value) {
            computed.extend_from_slice(&neighbours[value]);
        }
    }
    let mut moved = EntitySet::new();
    candidates.into_iter().filter(|&value| !is_computed.contains(value)).for_each(|value| _ = moved.insert(value));
    moved
}
