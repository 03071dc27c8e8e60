//! Lets a block compute on its lanes in the order in which wide loads and shuffles inside blocks leave them.
//!
//! Two loads of pairs and one such shuffle give the `x` of lanes `0 1 4 5 2 3 6 7`. Putting those in order would take
//! moves across blocks, which a store of pairs would only undo. So where lane-wise work leads from groups of loads to
//! groups of stores, and nothing else sees it, all of it is done in that order.

use super::dense::Dense;
use super::groups::Group;
use super::words;
use crate::ir::{Builder, Func, Inst, Machine, Op, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// How many operations may lie between the loads and the stores.
const MOST_OPERATIONS: usize = 256;

pub(super) struct LaneOrder {
    /// The lane at each position.
    lanes: Vec<u16>,
    /// The lane-wise operations that are done in this order.
    work: Vec<Inst>,
    /// Each value's twin in this order, once that is made.
    twins: FxHashMap<Value, Value>,
}

impl LaneOrder {
    /// If another order is cheaper for some of a block's groups, marks them and changes their addresses to it.
    pub(super) fn choose(
        func: &Func,
        machine: &Machine,
        uses: &SecondaryMap<Value, u32>,
        groups: &mut [Group],
    ) -> Option<Self> {
        let store = groups.iter().find(|group| !group.is_load && can_be_reordered(func, group))?;
        let lanes = order_of_wide_accesses(machine, store)?;
        let suits = |group: &Group| can_be_reordered(func, group) && group.lanes() as usize == lanes.len();
        let mut chosen: Vec<bool> = groups.iter().map(|group| !group.is_load && suits(group)).collect();
        let mut search = Search {
            func,
            anchor: store.anchor(),
            inner_uses: FxHashMap::default(),
            work: Vec::new(),
            leaves: Vec::new(),
        };
        for group in groups.iter().zip(&chosen).filter(|(_, is_chosen)| **is_chosen).map(|(group, _)| group) {
            group.fields.iter().for_each(|field| search.visit(field.value));
        }
        // What comes from elsewhere is permuted.
        let mut saving = 0i64;
        for &leaf in &search.leaves {
            match groups
                .iter()
                .position(|group| group.is_load && suits(group) && group.fields.iter().any(|field| field.value == leaf))
            {
                Some(group) => chosen[group] = true,
                None if func.ty(leaf).is_mask() => return None,
                None => {
                    saving -= i64::from(machine.costs.permute * func.ty(leaf).bytes().div_ceil(machine.vector_bytes))
                }
            }
        }
        let chosen_groups = || groups.iter().zip(&chosen).filter(|(_, is_chosen)| **is_chosen).map(|(group, _)| group);
        let loaded =
            chosen_groups().filter(|group| group.is_load).flat_map(|group| &group.fields).map(|field| field.value);
        let mut reordered = search.work.iter().map(|&inst| func.result(inst)).chain(loaded);
        if reordered.any(|value| search.inner_uses.get(&value) != Some(&uses[value])) {
            return None;
        }
        for group in chosen_groups() {
            let offsets = group.lane_offsets();
            let cost = |offsets: &[i64]| {
                Some(i64::from(Dense::best(machine, group.is_load, offsets, &words::distinct(&group.fields))?.cost))
            };
            saving += cost(&offsets)? - cost(&permuted(&offsets, &lanes))?;
        }
        if saving <= 0 {
            return None;
        }
        for (group, _) in groups.iter_mut().zip(chosen).filter(|(_, is_chosen)| *is_chosen) {
            let offsets = permuted(&group.lane_offsets(), &lanes);
            Rc::make_mut(&mut group.address).lanes = offsets;
            group.is_reordered = true;
        }
        Some(Self { lanes, work: search.work, twins: FxHashMap::default() })
    }

    /// Takes what was loaded for a member, and gives it in the order of the program, which nothing should need.
    pub(super) fn restore(&mut self, b: &mut Builder, loaded: Value) -> Value {
        let mut positions = vec![0; self.lanes.len()];
        for (&lane, position) in self.lanes.iter().zip(0..) {
            positions[usize::from(lane)] = position;
        }
        let in_order = b.shuffle(loaded, loaded, &positions);
        self.twins.insert(in_order, loaded);
        in_order
    }

    /// A value in this order.
    pub(super) fn twin(&mut self, b: &mut Builder, value: Value) -> Value {
        let value = b.func.resolve(value);
        if let Some(&twin) = self.twins.get(&value) {
            return twin;
        }
        let twin = match b.func.def(value).filter(|inst| self.work.contains(inst)) {
            _ if is_alike_in_all_lanes(b.func, value) => value,
            None => b.shuffle(value, value, &self.lanes),
            Some(inst) => {
                let args: Values = b.func.args(inst).into_iter().map(|arg| self.twin(b, arg)).collect();
                b.op(b.func.op(inst), b.ty(value), &args)
            }
        };
        self.twins.insert(value, twin);
        twin
    }
}

/// Whether all lanes are on, at constant offsets, and no two touch the same bytes.
fn can_be_reordered(func: &Func, group: &Group) -> bool {
    let is_plain = func.constant_of(group.mask) == Some(1)
        && group.address.wrapped.is_none()
        && !group.address.has_varying_term(func);
    is_plain
        && group.fields.iter().all(|field| field.size() >= 4)
        && group.address.has_distinct_lanes(func, group.width() as u32)
}

fn is_alike_in_all_lanes(func: &Func, value: Value) -> bool {
    !func.ty(value).is_vector() || matches!(func.op_of(value), Op::Splat | Op::Undef)
}

fn permuted(offsets: &[i64], lanes: &[u16]) -> Vec<i64> {
    lanes.iter().map(|&lane| offsets[usize::from(lane)]).collect()
}

/// The order in which a group's lanes come out of whole registers, if a lane's record divides a block.
fn order_of_wide_accesses(machine: &Machine, group: &Group) -> Option<Vec<u16>> {
    let (block, size, stride) = (i64::from(Machine::BLOCK_BYTES), group.fields[0].size(), group.address.lane(1));
    let (blocks, register_lanes) = (i64::from(machine.vector_bytes) / block, i64::from(machine.vector_bytes) / size);
    let has_records = stride > size && block % stride == 0 && stride % size == 0;
    if !has_records || blocks == 1 || i64::from(group.lanes()) < register_lanes {
        return None;
    }
    let (block_lanes, records_per_block) = (block / size, block / stride);
    let lane_at = |position: i64| {
        let (first, position) = (position - position % register_lanes, position % register_lanes);
        let (block, register) = (position / block_lanes, position % block_lanes / records_per_block);
        (first + (register * blocks + block) * records_per_block + position % records_per_block) as u16
    };
    Some((0..group.lanes().into()).map(lane_at).collect())
}

/// A walk back from stored values, through the lane-wise operations of their block.
struct Search<'a> {
    func: &'a Func,
    anchor: Inst,
    /// How often the walk has come to each value.
    inner_uses: FxHashMap<Value, u32>,
    work: Vec<Inst>,
    /// The vectors at which it has stopped, but for constants.
    leaves: Vec<Value>,
}

impl Search<'_> {
    fn visit(&mut self, value: Value) {
        let (func, value) = (self.func, self.func.resolve(value));
        let count = self.inner_uses.entry(value).or_default();
        *count += 1;
        if *count > 1 || is_alike_in_all_lanes(func, value) || matches!(func.op_of(value), Op::Vconst(_)) {
            return;
        }
        let is_work = |&inst: &Inst| func.op(inst).is_lanewise() && func.block_of(inst) == func.block_of(self.anchor);
        match func.def(value).filter(is_work).filter(|_| self.work.len() < MOST_OPERATIONS) {
            Some(inst) => {
                self.work.push(inst);
                func.args(inst).into_iter().for_each(|arg| self.visit(arg));
            }
            None => self.leaves.push(value),
        }
    }
}
