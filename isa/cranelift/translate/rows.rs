//! Loads four neighbouring floats at once, if each is only spread over a vector.
//!
//! NEON multiplies by a lane of a register as it does by a whole one, so a uniform matrix needs a load for each row:
//!
//! ```text
//! v1 = splat (load.f32 p+4);  v2 = fma v1, ...     =>     v0 = load.f32x4 p;  v2 = fma (v0's lane 1), ...
//! ```

use crate::ir::types::F32;
use crate::ir::{Func, Inst, Node, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

const LANE_BYTES: i32 = 4;
const LANES: i32 = 4;

/// For each load that is part of a row, the load of the row's first lane, and its own lane.
pub(super) type Rows = FxHashMap<Inst, (Inst, u8)>;

pub(super) fn find(func: &Func, use_counts: &SecondaryMap<Value, u32>) -> Rows {
    let mut rows = Rows::default();
    // The loads since the last write whose value only a splat takes, by their address and offset.
    let mut spread: FxHashMap<(Value, i32), Inst> = FxHashMap::default();
    let mut is_only_spread = SecondaryMap::<Value, bool>::new();
    for inst in func.each_inst() {
        if let Node::Splat { scalar } = func.node(inst) {
            is_only_spread[scalar] = use_counts[scalar] == 1 && func.ty(scalar) == F32;
        }
    }
    for inst in func.each_inst() {
        if !func.op(inst).is_pure() && !func.op(inst).is_read() {
            spread.clear();
        }
        let Node::Load { mem, address } = func.node(inst) else { continue };
        if !is_only_spread[func.result(inst)] {
            continue;
        }
        spread.insert((address, mem.offset), inst);
        for start in (0..LANES).map(|lane| mem.offset - lane * LANE_BYTES) {
            let places = (0..LANES).map(|lane| (address, start + lane * LANE_BYTES));
            if places.clone().all(|place| spread.contains_key(&place)) {
                let first = spread[&(address, start)];
                rows.extend(places.filter_map(|place| spread.remove(&place)).zip((0..).map(|lane| (first, lane))));
                break;
            }
        }
    }
    rows
}
