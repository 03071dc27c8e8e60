//! Code that handles lanes one at a time, through stack memory that a function's accesses share.

use crate::analysis::origins;
use crate::ir::types::I64;
use crate::ir::{Align, Block, Builder, Edge, Func, Inst, Mem, Op, StackSlot, Value, Values};

/// The memory. Each use is over before the next begins.
#[derive(Default)]
pub(super) struct Scratch {
    lanes: Option<StackSlot>,
    stand_in: Option<StackSlot>,
}

fn at_least(func: &mut Func, slot: &mut Option<StackSlot>, bytes: u32, align: Align) -> Value {
    let slot = *slot.get_or_insert_with(|| func.add_slot(bytes, align));
    let data = &mut func.clif.sized_stack_slots[slot];
    (data.size, data.align_shift) = (data.size.max(bytes), data.align_shift.max(align.log2()));
    func.intern(Op::StackAddr(slot), I64)
}

impl Scratch {
    /// Stores vectors where scalar loads can reach their lanes. Gives the address, and each one's offset.
    pub(super) fn spill(&mut self, b: &mut Builder, vectors: &[Value]) -> (Value, Vec<i32>) {
        let each = vectors.iter().map(|&vector| b.ty(vector).bytes()).max().unwrap_or(0);
        let memory = at_least(b.func, &mut self.lanes, each * vectors.len() as u32, Align::of(each.min(32).into()));
        let offsets: Vec<i32> = (0..vectors.len() as i32).map(|index| index * each as i32).collect();
        for (&vector, &offset) in vectors.iter().zip(&offsets) {
            b.effect(Op::Store(Mem::at(offset)), &[vector, memory]);
        }
        (memory, offsets)
    }

    /// Memory that a lane that is off can read and write in place of its own.
    pub(super) fn stand_in(&mut self, func: &mut Func, bytes: u32) -> Value {
        at_least(func, &mut self.stand_in, bytes, Align::of(16))
    }

    /// Makes masked accesses in a loop over the lanes that are on, before `place`. A load's `value` is
    /// what its other lanes get. Gives each load's result.
    pub(super) fn each_lane(&mut self, func: &mut Func, place: Inst, lanes: &LaneLoop) -> Values {
        let mut b = func.before(place);
        let mut vectors: Vec<Value> = lanes.accesses.iter().map(|&(value, _)| value).collect();
        vectors.extend(lanes.index);
        let (memory, offsets) = self.spill(&mut b, &vectors);
        let count = b.ty(lanes.mask).lane_count();
        for first in (0..count).step_by(64) {
            let mask = b.part(lanes.mask, count.min(64), first / 64);
            let bits = b.op(Op::MaskBits, I64, &[mask]);
            let before = b.func.block_of(place).expect("the access is in a block");
            let after = b.func.split_block(place);
            let body = block_like(b.func, before);
            let left = b.func.add_param(body, I64);
            b.go_to_end(before);
            b.brif(bits, (body, &[bits]), (after, &[]));
            b.go_to_end(body);
            let lane = b.unary(Op::Ctz, left);
            let lane = b.with_constant(Op::Add, lane, first.into());
            let in_scratch = Mem { origin: origins::of_object(b.func, memory), ..Mem::default() };
            let mut index = lane;
            if let Some(vector) = lanes.index {
                let ty = b.ty(vector).lane_type();
                let at = indexed(&mut b, memory, lane, ty.bytes());
                index = b.op(Op::Load(in_scratch.advanced(offsets[offsets.len() - 1])), ty, &[at]);
            }
            let address = indexed(&mut b, lanes.base, index, lanes.scale);
            for (&(value, mem), &offset) in lanes.accesses.iter().zip(&offsets) {
                let ty = b.ty(value).lane_type().as_int();
                let own = (indexed(&mut b, memory, lane, ty.bytes()), in_scratch.advanced(offset));
                let other = (address, mem.plain());
                let (from, to) = if lanes.is_load { (other, own) } else { (own, other) };
                let scalar = b.op(Op::Load(from.1), ty, &[from.0]);
                b.effect(Op::Store(to.1), &[scalar, to.0]);
            }
            let less = b.with_constant(Op::Add, left, u64::MAX);
            let rest = b.binary(Op::And, left, less);
            b.brif(rest, (body, &[rest]), (after, &[]));
            b.go_before(place);
        }
        let loads = lanes.accesses.iter().zip(offsets).filter(|_| lanes.is_load);
        loads.map(|(&(value, _), offset)| b.op(Op::Load(Mem::at(offset)), b.ty(value), &[memory])).collect()
    }
}

/// Accesses at `base + index * scale`, or at `base + lane * scale` if there is no index.
pub(super) struct LaneLoop {
    pub(super) is_load: bool,
    pub(super) base: Value,
    pub(super) index: Option<Value>,
    pub(super) scale: u32,
    pub(super) mask: Value,
    pub(super) accesses: Vec<(Value, Mem)>,
}

/// `base + index * scale`, for a signed scalar index.
fn indexed(b: &mut Builder, base: Value, index: Value, scale: u32) -> Value {
    let index = b.resize(Op::ExtS, I64, index);
    let offset = b.with_constant(Op::Mul, index, scale.into());
    b.binary(Op::Add, base, offset)
}

/// A new block after `block`, as cold as that is.
fn block_like(func: &mut Func, block: Block) -> Block {
    let new = func.add_block_after(block);
    if func.is_cold(block) {
        func.set_cold(new);
    }
    new
}

/// Two ways to do something, of which a condition picks the first.
pub(super) struct Fork {
    /// The last instruction of each way. Its code goes before that.
    pub(super) ends: [Inst; 2],
    join: Block,
}

impl Fork {
    /// Forks before `place`, with the second way cold.
    pub(super) fn likely(func: &mut Func, place: Inst, condition: Value) -> Self {
        let fork = Self::new(func, place, condition);
        func.set_cold(func.block_of(fork.ends[1]).expect("each way is a block"));
        fork
    }

    /// Forks before `place`.
    pub(super) fn new(func: &mut Func, place: Inst, condition: Value) -> Self {
        let (before, loc) = (func.block_of(place).expect("the access is in a block"), func.loc(place));
        let join = func.split_block(place);
        let [second, first] = [(); 2].map(|()| block_like(func, before));
        let mut b = func.at_end(before);
        b.loc = loc;
        b.brif(condition, (first, &[]), (second, &[]));
        let ends = [first, second].map(|block| {
            b.go_to_end(block);
            b.jump(join, &[])
        });
        Self { ends, join }
    }

    /// The values that each way made, as they are after the fork.
    pub(super) fn join(self, func: &mut Func, values: [&[Value]; 2]) -> Values {
        for (branch, values) in self.ends.into_iter().zip(values) {
            func.set_edge(Edge { branch, index: 0 }, self.join, values);
        }
        values[0].iter().map(|&value| func.add_param(self.join, func.ty(value))).collect()
    }
}
