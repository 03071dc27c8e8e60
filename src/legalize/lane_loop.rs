//! Makes masked accesses in a loop over the lanes that are on: the smallest code for them, and the slowest.
//!
//! The vectors are stored in scratch memory, and each trip copies one lane between there and its own address.
//!
//! ```text
//! bits = mask_bits mask
//! while bits != 0:  lane = ctz bits;  scratch[lane] = base[index[lane]];  bits &= bits - 1
//! ```

use super::scratch::Scratch;
use crate::analysis::origins;
use crate::ir::types::I64;
use crate::ir::{Builder, Func, Inst, Mem, Op, Value, Values};

/// Accesses at `base + index * scale`, or at `base + lane * scale` if there is no index.
pub(super) struct LaneLoop {
    pub(super) is_load: bool,
    pub(super) base: Value,
    pub(super) index: Option<Value>,
    pub(super) scale: u32,
    pub(super) mask: Value,
    /// Each with the vector that is stored or, for a load, with what the lanes that are off get.
    pub(super) accesses: Vec<(Value, Mem)>,
}

impl LaneLoop {
    /// Builds the loop before `anchor`, and gives each load's result.
    pub(super) fn emit(&self, func: &mut Func, scratch: &mut Scratch, anchor: Inst) -> Values {
        let mut b = func.before(anchor);
        let vectors: Vec<Value> = self.accesses.iter().map(|&(vector, _)| vector).chain(self.index).collect();
        let (memory, offsets) = scratch.spill(&mut b, &vectors);
        let count = b.ty(self.mask).lane_count();
        // A word holds the bits of 64 lanes, so a wider gang takes several loops.
        for first_lane in (0..count).step_by(64) {
            let mask = b.part(self.mask, count.min(64), first_lane / 64);
            let bits = b.op(Op::MaskBits, I64, &[mask]);
            let before = b.func.block_of(anchor).expect("the anchor is in a block");
            let after = b.func.split_block(anchor);
            let body = b.func.add_block_like(before);
            let left = b.func.add_param(body, I64);
            b.go_to_end(before);
            b.brif(bits, (body, &[bits]), (after, &[]));

            b.go_to_end(body);
            let lowest = b.unary(Op::Ctz, left);
            let lane = b.with_constant(Op::Add, lowest, first_lane.into());
            self.copy_lane(&mut b, lane, memory, &offsets);
            let less_one = b.with_constant(Op::Add, left, u64::MAX);
            let rest = b.binary(Op::And, left, less_one);
            b.brif(rest, (body, &[rest]), (after, &[]));
            b.go_before(anchor);
        }
        if !self.is_load {
            return Values::new();
        }
        let loads = self.accesses.iter().zip(offsets);
        loads.map(|(&(vector, _), offset)| b.op(Op::Load(Mem::at(offset)), b.ty(vector), &[memory])).collect()
    }

    /// `offsets` says where in `memory` the vector of each access is, and after those the index.
    fn copy_lane(&self, b: &mut Builder, lane: Value, memory: Value, offsets: &[i32]) {
        let in_scratch = Mem { origin: origins::of_object(b.func, memory), ..Mem::default() };
        let index = self.index.map_or(lane, |indices| {
            let ty = b.ty(indices).lane_type();
            let address = element_address(b, memory, lane, ty.bytes());
            b.op(Op::Load(in_scratch.advanced(offsets[self.accesses.len()])), ty, &[address])
        });
        let address = element_address(b, self.base, index, self.scale);
        for (&(vector, mem), &offset) in self.accesses.iter().zip(offsets) {
            let ty = b.ty(vector).lane_type().as_int();
            let spilled = (element_address(b, memory, lane, ty.bytes()), in_scratch.advanced(offset));
            let real = (address, mem.plain());
            let ((from, from_mem), (to, to_mem)) = if self.is_load { (real, spilled) } else { (spilled, real) };
            let scalar = b.op(Op::Load(from_mem), ty, &[from]);
            b.effect(Op::Store(to_mem), &[scalar, to]);
        }
    }
}

/// `base + index * scale`, for a signed scalar index.
fn element_address(b: &mut Builder, base: Value, index: Value, scale: u32) -> Value {
    let index = b.resize(Op::ExtS, I64, index);
    let offset = b.with_constant(Op::Mul, index, scale.into());
    b.binary(Op::Add, base, offset)
}
