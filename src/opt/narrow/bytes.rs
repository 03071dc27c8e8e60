//! Finds shifts, masks and ors that together only move the bytes of one value.
//!
//! ```text
//! (x >> 24) | (x >> 8 & 0xff00) | (x << 8 & 0xff0000) | (x << 24)     =>     bswap x
//! ```
//!
//! In a vector any such move is one shuffle, as when pixels go from RGBA to BGRA. In a scalar only a reversal is cheap.

use crate::ir::types::I8;
use crate::ir::{Builder, Func, MOST_LANES, Machine, Node, Op, TypeExt, Value};

const MOST_DEPTH: u32 = 10;
/// Fewer operations than this are as fast as a shuffle.
const FEWEST_OPERATIONS: u32 = 3;

/// Where each byte of a lane comes from.
#[derive(Clone, Copy)]
struct Moves {
    source: Value,
    /// The number of a byte of the source's lane, or `None` for zero.
    bytes: [Option<u8>; 8],
    operations: u32,
}

pub(super) fn run(func: &mut Func, machine: &Machine) -> bool {
    let mut changed = false;
    // The outermost `or` of an expression is the last.
    let ors: Vec<_> = func.each_inst().filter(|&inst| func.op(inst) == Op::Or).collect();
    for inst in ors.into_iter().rev() {
        let result = func.result(inst);
        let ty = func.ty(result);
        if ty.is_mask() || ty.has_float_lanes() || ty.lane_bytes() == 1 {
            continue;
        }
        let moves = trace(func, result, MOST_DEPTH);
        if moves.operations < FEWEST_OPERATIONS {
            continue;
        }
        let bytes = &moves.bytes[..ty.lane_bytes() as usize];
        let is_reversal = bytes.iter().rev().zip(0..).all(|(&byte, place)| byte == Some(place));
        let value = if ty.is_vector() && ty.bytes() <= MOST_LANES && machine.has(Op::ByteLookup, ty, ty) {
            shuffle(&mut func.before(inst), moves.source, bytes)
        } else if is_reversal && machine.has(Op::Bswap, ty, ty) {
            func.before(inst).unary(Op::Bswap, moves.source)
        } else {
            continue;
        };
        func.replace(inst, &[value]);
        changed = true;
    }
    changed
}

/// Any value is at least its own bytes, each in its place.
fn trace(func: &Func, value: Value, depth: u32) -> Moves {
    let size = func.ty(value).lane_bytes() as usize;
    let itself =
        Moves { source: value, bytes: std::array::from_fn(|at| (at < size).then_some(at as u8)), operations: 0 };
    if depth == 0 {
        return itself;
    }
    let whole_bytes = |count: Value| {
        func.constant_of(count).filter(|&bits| bits % 8 == 0 && bits < 8 * size as u64).map(|bits| bits as usize / 8)
    };
    // `from` gives the byte of the operand that each byte of the result is.
    let moved = |operand: Value, from: &dyn Fn(usize) -> Option<usize>| {
        let inner = trace(func, operand, depth - 1);
        let byte = |at: usize| from(at).filter(|&from| at < size && from < size).and_then(|from| inner.bytes[from]);
        Moves { bytes: std::array::from_fn(byte), operations: inner.operations + 1, ..inner }
    };
    match func.node_of(value) {
        Node::Shl { value, count } if let Some(by) = whole_bytes(count) => moved(value, &|at| at.checked_sub(by)),
        Node::ShrU { value, count } if let Some(by) = whole_bytes(count) => moved(value, &|at| Some(at + by)),
        Node::Rotl { value, count } if let Some(by) = whole_bytes(count) => {
            moved(value, &|at| Some((at + size - by) % size))
        }
        Node::And { a, b }
            if let Some(kept) = func.constant_of(b).map(u64::to_le_bytes)
                && kept.iter().all(|&byte| byte == 0 || byte == 0xff) =>
        {
            moved(a, &|at| (kept[at] != 0).then_some(at))
        }
        Node::Or { a, b } => {
            let (a, b) = (trace(func, a, depth - 1), trace(func, b, depth - 1));
            let overlap = (0..size).any(|at| a.bytes[at].is_some() && b.bytes[at].is_some());
            if overlap || a.source != b.source {
                return itself;
            }
            let bytes = std::array::from_fn(|at| a.bytes[at].or(b.bytes[at]));
            Moves { source: a.source, bytes, operations: a.operations + b.operations + 1 }
        }
        _ => itself,
    }
}

fn shuffle(b: &mut Builder, source: Value, bytes: &[Option<u8>]) -> Value {
    let ty = b.ty(source);
    let count = ty.bytes() as u16;
    let mut pattern = Vec::new();
    for lane_start in (0..count).step_by(bytes.len()) {
        for (byte, place) in bytes.iter().zip(lane_start..) {
            pattern.push(byte.map_or(count + place, |byte| lane_start + u16::from(byte)));
        }
    }
    let as_bytes = I8.lanes(count.into());
    let (source, zeros) = (b.bitcast(as_bytes, source), b.constant(as_bytes, 0));
    let shuffled = b.shuffle(source, zeros, &pattern);
    b.bitcast(ty, shuffled)
}
