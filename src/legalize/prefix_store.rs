//! Stores the first lanes of vectors, as the tail of a `foreach` does, where masked stores are missing or slow.
//!
//! Any count of lanes is covered by two pieces of one power of two, which may overlap: one that starts at the first
//! lane, and one that ends at the last. That second one comes from scratch memory.
//!
//! ```text
//! masked_store v, p, (lane < n)     =>     if n >= 4:       p[0 .. 4] = v[0 .. 4];  p[n - 4 .. n] = v[n - 4 .. n]
//!                                          else if n >= 2:  p[0 .. 2] = v[0 .. 2];  p[n - 2 .. n] = v[n - 2 .. n]
//!                                          else if n >= 1:  p[0] = v[0]
//! ```

use super::fork::Fork;
use super::scratch::Scratch;
use crate::analysis::origins;
use crate::ir::types::{I32, I64};
use crate::ir::{Access, Func, Inst, IntCC, Mem, Node, Op, TypeExt, Value, chunk_type};

/// The scalar `i32` that says how many of a mask's first lanes are on, if it has that form.
pub(super) fn count_of(func: &Func, mask: Value) -> Option<Value> {
    let Node::Icmp { cc: IntCC::SignedGreaterThan, a: count, b: numbers } = func.node_of(mask) else { return None };
    let [count] = func.matches(count, Op::Splat).filter(|&[count]| func.ty(count) == I32)?;
    func.constant_lanes(numbers)?.into_iter().zip(0..).all(|(number, lane)| number == lane).then_some(count)
}

/// Replaces masked stores that have one such mask, and nothing but pure operations between them.
pub(super) fn emit(func: &mut Func, scratch: &mut Scratch, stores: &[Inst], count: Value) {
    let accesses: Vec<Access> = stores.iter().filter_map(|&store| func.access(store)).collect();
    let (mut anchor, lanes) = (stores[stores.len() - 1], func.ty(accesses[0].data).lane_count());
    let mut b = func.before(anchor);
    let vectors: Vec<Value> = accesses.iter().map(|access| access.data).collect();
    let (memory, offsets) = scratch.spill(&mut b, &vectors);
    let in_scratch = Mem { origin: origins::of_object(b.func, memory), ..Mem::default() };
    let count = b.with_constant(Op::MinS, count, lanes.into());
    let wide_count = b.resize(Op::ExtS, I64, count);

    for piece in (0..lanes.ilog2()).rev().map(|log| 1u32 << log) {
        let mut b = func.before(anchor);
        let least = b.constant(I32, piece.into());
        let is_enough = b.icmp(IntCC::SignedGreaterThanOrEqual, count, least);
        let fork = Fork::new(func, anchor, is_enough);
        let mut b = func.before(fork.if_true);
        for (access, &offset) in accesses.iter().zip(&offsets) {
            let lane_bytes = b.ty(access.data).lane_bytes();
            let (bytes, mem) = (piece * lane_bytes, access.mem.plain());
            b.effect(Op::StorePart(mem, bytes as u16), &[access.data, access.address]);
            if piece == 1 && lanes > 2 {
                continue;
            }
            let end = b.with_constant(Op::Mul, wide_count, lane_bytes.into());
            let [from, to] = [memory, access.address].map(|start| b.binary(Op::Add, start, end));
            let back = -(bytes as i32);
            let last = b.op(Op::Load(in_scratch.advanced(offset + back)), chunk_type(bytes), &[from]);
            b.effect(Op::Store(mem.advanced(back)), &[last, to]);
        }
        anchor = fork.if_false;
    }
    for &store in stores {
        func.remove(store);
    }
}
