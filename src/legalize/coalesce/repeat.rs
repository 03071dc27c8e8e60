//! Makes the lanes that are off repeat the last lane that is on, so that all of them can make their accesses.
//!
//! A load then reads nothing new. A store writes what that lane does, which no other lane overwrites.
//!
//! ```text
//! mask [1 0 1 0], index [5 ? 9 ?]     =>     index [5 9 9 9]
//! ```

use crate::ir::types::{I8, I32, I64};
use crate::ir::{Builder, Machine, Op, TypeExt, Value};

/// The mask has at most 64 lanes, and one of them is on. All that depends only on the mask is shared between calls.
pub(super) fn last_active_lane(b: &mut Builder, machine: &Machine, vector: Value, mask: Value) -> Value {
    let ty = b.ty(vector);
    let bits = b.op(Op::MaskBits, I64, &[mask]);
    let zeros = b.unary(Op::Clz, bits);
    let last = b.with_constant(Op::Xor, zeros, 63);
    let last = b.op(Op::Narrow, I32, &[last]);

    let bytes = I8.lanes(Machine::BLOCK_BYTES);
    let permutes_at_once = match ty.bytes() {
        Machine::BLOCK_BYTES => machine.has(Op::ByteLookup, bytes, bytes),
        size => size <= machine.vector_bytes && machine.has(Op::Permute, ty, ty),
    };
    if permutes_at_once {
        let numbers: Vec<u64> = (0..ty.lane_count().into()).collect();
        let (own, last) = (b.func.constant_vector(ty.with_lane(I32), &numbers), b.splat(ty.with_lane(I32), last));
        let sources = b.select(mask, own, last);
        return b.op(Op::Permute, ty, &[vector, sources]);
    }
    let repeated = b.op(Op::ExtractAt, ty.lane_type(), &[vector, last]);
    let repeated = b.splat(ty, repeated);
    b.select(mask, vector, repeated)
}
