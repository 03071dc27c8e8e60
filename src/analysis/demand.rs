//! Which lanes of each vector matter.
//!
//! A vector's *demand* is a node of the [mask tree](super::masks) outside which none of its lanes affects anything.
//! Demands start empty and flow backwards from the effects: a masked store demands its value under its mask, and a
//! lane-wise operation passes its own demand on to its operands. The node is always one that is defined before the
//! value is, so it names the same lanes wherever the value is used.

use super::masks::{LaneSet, MaskTree};
use super::settles;
use crate::ir::{Cfg, Edge, Func, Inst, Loops, Node, Op, StackSlot, TypeExt, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// The accesses of the slots that [keep their lanes apart](super::lane_slots), so that demands can flow through them.
pub(crate) struct LaneSlots<'a> {
    pub(crate) accesses: FxHashMap<Inst, StackSlot>,
    pub(crate) loops: &'a Loops,
}

pub(crate) struct Demands<'a> {
    func: &'a Func,
    cfg: &'a Cfg,
    pub(crate) masks: MaskTree<'a>,
    values: SecondaryMap<Value, LaneSet>,
    lane_slots: Option<LaneSlots<'a>>,
    /// What is demanded of all that each such slot holds.
    slots: SecondaryMap<StackSlot, LaneSet>,
}

impl<'a> Demands<'a> {
    /// Gives `None` if the search does not settle.
    pub(crate) fn new(func: &'a Func, cfg: &'a Cfg, lane_slots: Option<LaneSlots<'a>>) -> Option<Self> {
        let masks = MaskTree::new(func, cfg)?;
        let mut demands = Self { func, cfg, masks, values: func.dense_map(), lane_slots, slots: SecondaryMap::new() };
        settles(|| demands.propagate()).then_some(demands)
    }

    pub(crate) fn of(&self, value: Value) -> LaneSet {
        self.values[value]
    }

    /// What is demanded of the bytes that a store writes.
    pub(crate) fn of_stored(&self, store: Inst) -> LaneSet {
        let Some(slot) = self.slot_of(store) else { return LaneSet::All };
        let block = self.func.block_of(store);
        self.masks.widened_until(self.slots[slot], |mask| {
            mask.block.zip(block).is_some_and(|(own, block)| self.cfg.dominates(own, block))
        })
    }

    /// Whether a value is demanded in all lanes of a mask, or else in all. The address of a slot stands for what that holds.
    pub(crate) fn covers(&self, value: Value, lanes: Option<Value>) -> bool {
        let demand = match self.func.op_of(value) {
            Op::StackAddr(slot) => self.slots[slot],
            _ if self.func.ty(value).is_vector() => self.values[value],
            _ => LaneSet::All,
        };
        match demand {
            LaneSet::None => false,
            LaneSet::Inside(mask) => lanes.is_some_and(|lanes| self.masks.holds(mask, lanes)),
            LaneSet::All => true,
        }
    }

    /// The addresses of the slots that demands flow through, and the values that are loaded from those.
    pub(crate) fn values_of_slots(&self) -> Vec<Value> {
        let Some(LaneSlots { accesses, .. }) = &self.lane_slots else { return Vec::new() };
        let slots: FxHashSet<StackSlot> = accesses.values().copied().collect();
        let is_wanted = |&inst: &Inst| match self.func.op(inst) {
            Op::StackAddr(slot) => slots.contains(&slot),
            op => op.is_read() && accesses.contains_key(&inst),
        };
        self.func.each_inst().filter(is_wanted).map(|inst| self.func.result(inst)).collect()
    }

    fn slot_of(&self, access: Inst) -> Option<StackSlot> {
        self.lane_slots.as_ref()?.accesses.get(&access).copied()
    }

    /// Says whether another round is needed.
    fn propagate(&mut self) -> bool {
        let (func, cfg) = (self.func, self.cfg);
        let mut needs_another = false;
        for &block in cfg.order().iter().rev() {
            for edge in func.edges(block) {
                self.demand_along(edge);
            }
            for inst in func.insts(block).rev() {
                needs_another |= self.lane_slots.is_some() && func.op(inst).is_read() && self.demand_slot(inst);
                self.demand_operands(inst);
            }
            // Back edges were passed before their header's parameters were known.
            for &edge in cfg.preds(block).iter().filter(|&&edge| cfg.goes_back(func, edge)) {
                needs_another |= self.demand_along(edge);
            }
        }
        needs_another
    }

    /// Adds to a value's demand, and says whether that grew.
    #[inline(always)]
    fn demand(&mut self, value: Value, lanes: LaneSet) -> bool {
        let old = self.values[value];
        let may_grow = self.func.ty(value).is_vector() && old != lanes && old != LaneSet::All && lanes != LaneSet::None;
        may_grow && self.widen(value, old, lanes)
    }

    fn widen(&mut self, value: Value, old: LaneSet, lanes: LaneSet) -> bool {
        self.values[value] = self.masks.union(old, self.masks.known_at(lanes, self.masks.definition(value)));
        self.values[value] != old
    }

    /// Passes the demands of a block's parameters on to an edge's arguments, and says whether any grew.
    fn demand_along(&mut self, edge: Edge) -> bool {
        let (func, target) = (self.func, self.func.target(edge));
        let mut grew = false;
        for (arg, param) in func.passed_along(edge) {
            let mut lanes = self.values[param];
            // A mask that is a parameter of the same block is, along this edge, the argument for it.
            if let LaneSet::Inside(mask) = lanes
                && let Some((block, position)) = self.func.as_param(mask)
                && block == target
            {
                lanes = self.masks.lanes_of(func.edge_arg(edge, position));
            }
            grew |= self.demand(arg, lanes);
        }
        grew
    }

    /// Passes a load's demand on to its slot, and says whether that grew.
    fn demand_slot(&mut self, load: Inst) -> bool {
        let (Some(slot), Some(lane_slots), &[loaded]) = (self.slot_of(load), &self.lane_slots, self.func.results(load))
        else {
            return false;
        };
        // A slot keeps its contents from trip to trip, while a mask in a loop changes.
        let lanes = self.masks.widened_until(self.values[loaded], |mask| {
            self.cfg.is_reducible() && mask.block.is_some_and(|block| lane_slots.loops.depth(block) == 0)
        });
        let old = self.slots[slot];
        self.slots[slot] = self.masks.union(old, lanes);
        self.slots[slot] != old
    }

    /// The smaller of a demand and a mask, as far as the tree tells.
    fn within(&self, demand: LaneSet, mask: Value) -> LaneSet {
        match (demand, self.masks.lanes_of(mask)) {
            (LaneSet::All, own) => own,
            (LaneSet::Inside(outer), own) if self.masks.is_inside(own, outer) => own,
            _ => demand,
        }
    }

    fn demand_operands(&mut self, inst: Inst) {
        let (func, op) = (self.func, self.func.op(inst));
        let is_tracked = op.is_pure() && func.ty(func.result(inst)).is_vector();
        let own = if is_tracked { self.values[func.result(inst)] } else { LaneSet::All };
        if own == LaneSet::None {
            return;
        }
        let has_own_rule =
            op.is_write() || matches!(op, Op::Select | Op::And | Op::AndNot | Op::Bitcast | Op::Gather(..));
        match if has_own_rule { func.node(inst) } else { Node::Other } {
            Node::Select { condition, taken, other } if func.ty(condition).is_mask() => {
                self.demand(condition, own);
                self.demand(taken, self.within(own, condition));
                self.demand(other, if self.masks.is_inside(own, condition) { LaneSet::None } else { own });
            }
            Node::And { a, b } | Node::AndNot { a, b } if func.ty(a).is_mask() => {
                self.demand(a, own);
                self.demand(b, self.within(own, a));
            }
            Node::Bitcast { value } if func.ty(value).lane_count() == func.ty(func.result(inst)).lane_count() => {
                self.demand(value, own);
            }
            Node::Store { value, .. } => _ = self.demand(value, self.of_stored(inst)),
            Node::MaskedStore { value, mask, .. } | Node::CompressStore { value, mask, .. } => {
                self.demand_under(mask, &[value])
            }
            Node::Gather { index, mask, .. } => self.demand_under(mask, &[index]),
            Node::Scatter { value, index, mask, .. } => self.demand_under(mask, &[value, index]),
            _ => {
                for arg in func.each_arg(inst) {
                    self.demand(arg, if op.is_lanewise() { own } else { LaneSet::All });
                }
            }
        }
    }

    /// Demands all of a mask, and some values where it is on.
    fn demand_under(&mut self, mask: Value, values: &[Value]) {
        self.demand(mask, LaneSet::All);
        for &value in values {
            self.demand(value, self.masks.lanes_of(mask));
        }
    }
}
