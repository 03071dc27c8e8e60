//! Turns a call of `memcpy`, `memmove` or `memset` for a few bytes into loads and stores. A local that is only copied
//! or cleared so can then leave memory.
//!
//! ```text
//! call memcpy(p, q, 20)     =>     v0 = load.i32x4 q;  v1 = load.i32 q+16
//!                                  store v0, p;  store v1, p+16
//! ```

use super::Context;
use crate::ir::types::{I8, I32, I64};
use crate::ir::{Builder, Conv, Definition, Func, Machine, Mem, Op, Type, TypeExt, Value, chunk_type};

/// Beyond this many registers, the call costs little beside the work.
const MOST_REGISTERS: u32 = 8;

/// Some bytes that one access moves.
struct Piece {
    mem: Mem,
    ty: Type,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let mut has_changed = false;
    let calls: Vec<_> = func.each_inst().filter(|&inst| matches!(func.op(inst), Op::Call(_, Conv::C))).collect();
    for call in calls {
        let (Op::Call(callee, _), &[to, source, count]) = (func.op(call), &func.args(call)[..]) else { continue };
        let Some(bytes) = func.constant_of(count) else { continue };
        let callee = &cx.module.symbols[callee];
        // A program may declare a function of the same name with other types.
        let is_standard = matches!(callee.definition, Definition::Import)
            && [to, count].iter().chain(func.results(call)).all(|&value| func.ty(value) == I64)
            && func.results(call).len() <= 1;
        if !is_standard || bytes > u64::from(MOST_REGISTERS * cx.machine.vector_bytes) {
            continue;
        }
        let pieces = cut(bytes as u32, cx.machine);
        match (callee.name.as_str(), func.ty(source)) {
            ("memcpy" | "memmove", I64) => copy(&mut func.before(call), to, source, &pieces),
            ("memset", I32) => fill(&mut func.before(call), to, source, &pieces),
            _ => continue,
        }
        let results = vec![to; func.results(call).len()];
        func.replace(call, &results);
        has_changed = true;
    }
    has_changed
}

/// Powers of two that add up to `bytes`, from the largest down.
fn cut(bytes: u32, machine: &Machine) -> Vec<Piece> {
    let (mut pieces, mut offset) = (Vec::new(), 0);
    while offset < bytes {
        let ty = chunk_type(machine.vector_bytes.min(bytes - offset));
        pieces.push(Piece { mem: Mem::at(offset as i32), ty });
        offset += ty.bytes();
    }
    pieces
}

/// All is loaded before anything is stored, so the two ranges may overlap.
fn copy(b: &mut Builder, to: Value, from: Value, pieces: &[Piece]) {
    let values: Vec<Value> = pieces.iter().map(|piece| b.op(Op::Load(piece.mem), piece.ty, &[from])).collect();
    for (piece, value) in pieces.iter().zip(values) {
        b.effect(Op::Store(piece.mem), &[value, to]);
    }
}

/// Each byte gets the low byte of `value`.
fn fill(b: &mut Builder, to: Value, value: Value, pieces: &[Piece]) {
    let byte = b.resize(Op::ExtU, I8, value);
    for piece in pieces {
        let filled = if piece.ty.is_vector() {
            let bytes = b.splat(I8.lanes(piece.ty.bytes()), byte);
            b.bitcast(piece.ty, bytes)
        } else {
            let wide = b.resize(Op::ExtU, piece.ty, byte);
            b.with_constant(Op::Mul, wide, piece.ty.lane_ones() / 0xff)
        };
        b.effect(Op::Store(piece.mem), &[filled, to]);
    }
}
