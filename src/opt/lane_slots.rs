//! Finds the stack slots in which each lane only ever sees its own bytes, as in a local array of
//! varying values. What a lane stores there matters only if that lane's loads do.

use super::alias::{Aliases, Root, data};
use super::lanes::LaneAnalysis;
use super::{Context, bounds};
use crate::ir::{Cfg, Func, Inst, Loops, Op, StackSlot, TypeExt};
use rustc_hash::FxHashMap;

/// The accesses of such slots, each with its slot.
pub(super) fn find(func: &Func, cx: &Context, cfg: &Cfg, loops: &Loops) -> FxHashMap<Inst, StackSlot> {
    let aliases = Aliases::new(func, cfg, cx.module);
    let mut analysis = LaneAnalysis::new(loops, cx.policy.narrow_addresses);
    let mut accesses = FxHashMap::default();
    // The lane size and count that all accesses of a slot have, or `None` once one breaks the pattern.
    let mut shapes: FxHashMap<StackSlot, Option<(u32, u32)>> = FxHashMap::default();
    for inst in func.each_inst() {
        let root @ Root::Slot(slot) = aliases.root(func, inst) else { continue };
        let ty = func.ty(data(func, inst));
        let own = (ty.lane_bytes(), ty.lane_count());
        let shape = shapes.entry(slot).or_insert(Some(own).filter(|_| ty.is_vector() && aliases.is_private(root)));
        let keeps_lanes = *shape == Some(own) && {
            let address = analysis.address(func, inst);
            let is_in_order = match func.op(inst) {
                Op::Gather(..) | Op::Scatter(..) => {
                    (0..own.1).all(|lane| address.lane(lane) == i64::from(lane * own.0))
                }
                op => matches!(op, Op::Load(_) | Op::Store(_) | Op::MaskedLoad(_) | Op::MaskedStore(_)),
            };
            let is_whole = |bytes: i64| bytes % i64::from(ty.bytes()) == 0;
            is_in_order
                && bounds::of(func, cx.module, &address)
                    .is_some_and(|bounds| is_whole(bounds.offset) && is_whole(bounds.step) && is_whole(bounds.size))
        };
        *shape = shape.filter(|_| keeps_lanes);
        accesses.insert(inst, slot);
    }
    accesses.retain(|_, slot| shapes[slot].is_some());
    accesses
}
