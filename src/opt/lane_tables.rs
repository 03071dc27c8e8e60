//! Stores a vector once before a loop that reads its lanes one by one, as a `foreach_active` does.
//!
//! A lane that is chosen at run time has to be read from memory. Left to itself, each `extract_at` stores its vector.
//!
//! ```text
//! block1(i):                                     store v, ss0
//!     x = extract_at v, i      =>     block1(i):  x = load ss0 + 4 * (i & 7)
//! ```

use super::Context;
use crate::ir::types::I64;
use crate::ir::{Align, Func, Loop, Mem, Node, Op, Origin, StackSlot, TypeExt, Value};
use rustc_hash::FxHashMap;

/// The most that a table is aligned to. A wider vector is stored in several pieces anyway.
const MOST_ALIGN: u32 = 32;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let extracts: Vec<_> = func.each_inst().filter(|&inst| func.op(inst) == Op::ExtractAt).collect();
    if extracts.is_empty() {
        return false;
    }
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut tables: FxHashMap<(Value, Loop), StackSlot> = FxHashMap::default();
    for inst in extracts {
        let (Node::ExtractAt { vector, lane }, Some(block)) = (func.node(inst), func.block_of(inst)) else { continue };
        let outermost = loops.around(block).take_while(|&this| !loops.defines(func, this, vector)).last();
        let Some(outermost) = outermost else { continue };
        let ty = func.ty(vector);

        let table = *tables.entry((vector, outermost)).or_insert_with(|| {
            let slot = func.add_slot(ty.bytes(), Align::of(ty.bytes().min(MOST_ALIGN).into()));
            let start = func.intern(Op::StackAddr(slot), I64);
            let before_loop = func.terminator(cfg.dominator(loops.all[outermost].header));
            func.before(before_loop).effect(Op::Store(inside(slot)), &[vector, start]);
            slot
        });

        let start = func.intern(Op::StackAddr(table), I64);
        let mut b = func.before(inst);
        let lane = b.with_constant(Op::And, lane, u64::from(ty.lane_count()) - 1);
        let lane = b.resize(Op::ExtU, I64, lane);
        let offset = b.with_constant(Op::Shl, lane, ty.lane_bytes().ilog2().into());
        let address = b.binary(Op::Add, start, offset);
        let element = b.op(Op::Load(inside(table)), ty.lane_type(), &[address]);
        func.replace(inst, &[element]);
    }
    !tables.is_empty()
}

fn inside(slot: StackSlot) -> Mem {
    Mem { origin: Origin::Slot(slot), ..Mem::default() }
}
