//! Finds the stack slots in which each lane only ever sees its own bytes, as in a local array of
//! varying values. What a lane stores there matters only if that lane's loads do.

use super::alias::{self, Aliases};
use super::bounds;
use super::lanes::LaneAnalysis;
use crate::ir::{Access, Func, Inst, Module, Op, Origin, StackSlot, Type, TypeExt};
use rustc_hash::FxHashMap;

/// The accesses of such slots, each with its slot.
pub(crate) fn find(
    func: &Func,
    module: &Module,
    aliases: &Aliases,
    lanes: &mut LaneAnalysis,
) -> FxHashMap<Inst, StackSlot> {
    let mut accesses = FxHashMap::default();
    // The shape that all accesses of a slot have, or `None` once one breaks the pattern.
    let mut shapes: FxHashMap<StackSlot, Option<Type>> = FxHashMap::default();
    for access in func.all_accesses() {
        let origin @ Origin::Slot(slot) = alias::origin(func, &access) else { continue };
        let own = func.ty(access.data).as_int();
        let shape = shapes.entry(slot).or_insert(Some(own).filter(|_| aliases.is_private(origin)));
        if *shape != Some(own) || !keeps_lanes(func, module, lanes, &access) {
            *shape = None;
        }
        accesses.insert(access.inst, slot);
    }
    accesses.retain(|_, slot| shapes[slot].is_some());
    accesses
}

/// Whether lane `n` accesses lane `n` of some vector, if its slot is seen as an array of vectors.
fn keeps_lanes(func: &Func, module: &Module, lanes: &mut LaneAnalysis, access: &Access) -> bool {
    let ty = func.ty(access.data);
    let address = lanes.address(func, access).exact();
    let is_in_order = match access.op {
        Op::Gather(..) | Op::Scatter(..) => address.has_lanes_in_steps(ty.lane_count(), ty.lane_bytes().into()),
        Op::Load(_) | Op::Store(_) | Op::MaskedLoad(_) | Op::MaskedStore(_) => ty.is_vector(),
        _ => false,
    };
    let is_whole = |bytes: i64| bytes % i64::from(ty.bytes()) == 0;
    is_in_order
        && bounds::of(func, module, &address)
            .is_some_and(|bounds| is_whole(bounds.offset) && is_whole(bounds.step) && is_whole(bounds.size))
}
