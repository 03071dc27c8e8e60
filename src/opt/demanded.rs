//! Removes the blends that nobody can see.
//!
//! The builder blends every assignment: `x = select(m, new, old)`. This pass finds for each vector a
//! mask outside which none of its lanes affects anything, its *demand*. Where the demand lies inside
//! `m`, the select is `new`. So a variable that only a loop reads is not blended in that loop.
//!
//! Masks form a tree: each lies inside its *parent*, as `and(m, c)` does in `m`. A demand is a node of
//! it that is defined before the value is, so it names the same lanes wherever the value is used.
//!
//! ```text
//! v2 = select m, (fadd v0, v1), v0      =>      v2 = fadd v0, v1
//! masked_store v2, p, m                         masked_store v2, p, m
//! ```

use super::Context;
use crate::analysis::alias::Aliases;
use crate::analysis::lanes::LaneAnalysis;
use crate::analysis::{lane_slots, settles};
use crate::ir::{Block, Cfg, Edge, Func, Inst, Loops, Op, StackSlot, TypeExt, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// How many parents are searched. Masks that nest deeper are taken to be unrelated.
const MOST_STEPS: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Lanes {
    #[default]
    None,
    Inside(Value),
    All,
}

pub(crate) fn run(func: &mut Func, _: &mut Context) -> bool {
    remove_blends(func, None)
}

/// Also follows lanes through the local arrays that stayed in memory, and unmasks stores to them.
pub(crate) fn run_with_slots(func: &mut Func, cx: &mut Context) -> bool {
    func.uses_slots() && remove_blends(func, Some(cx))
}

fn remove_blends(func: &mut Func, with_slots: Option<&Context>) -> bool {
    let is_blend = |inst: Inst| match func.op(inst) {
        Op::Select => func.ty(func.arg(inst, 0)).is_mask(),
        op => matches!(op, Op::MaskedStore(mem) if mem.some_active) && with_slots.is_some(),
    };
    let blends: Vec<Inst> = func.all_insts().into_iter().filter(|&inst| is_blend(inst)).collect();
    if blends.is_empty() {
        return false;
    }
    let cfg = Cfg::new(func);
    let loops = with_slots.map(|_| Loops::new(func, &cfg));
    let mut slots = FxHashMap::default();
    if let (Some(cx), Some(loops)) = (with_slots, &loops) {
        let aliases = Aliases::new(func, &cfg, cx.module);
        slots = lane_slots::find(func, cx.module, &aliases, &mut LaneAnalysis::new(loops, cx.policy.addressing));
    }
    let mut analysis = Analysis {
        loops,
        slots,
        slot_demands: SecondaryMap::new(),
        func,
        cfg: &cfg,
        places: SecondaryMap::new(),
        parents: SecondaryMap::new(),
        demands: SecondaryMap::new(),
        changed: false,
    };
    analysis.number();
    if !settles(|| analysis.find_parents()) || !settles(|| analysis.find_demands()) {
        return false;
    }
    let rewrites: Vec<(Inst, Rewrite)> =
        blends.into_iter().filter_map(|inst| Some((inst, analysis.rewrite(inst)?))).collect();
    for &(inst, rewrite) in &rewrites {
        if let Op::MaskedStore(mem) = func.op(inst) {
            let args = func.args(inst);
            func.before(inst).effect(Op::Store(mem.unmasked()), &args[..2]);
            func.remove(inst);
            continue;
        }
        let (taken, other) = (func.arg(inst, 1), func.arg(inst, 2));
        let value = match rewrite {
            Rewrite::Taken => taken,
            Rewrite::On(condition) => func.before(inst).select(condition, taken, other),
            Rewrite::Against(condition) => func.before(inst).select(condition, other, taken),
        };
        func.replace(inst, &[value]);
    }
    !rewrites.is_empty()
}

#[derive(Clone, Copy)]
enum Rewrite {
    Taken,
    /// The enclosing mask need not be part of the condition.
    On(Value),
    Against(Value),
}

/// A value's block, and its number in reverse postorder. A block's parameters share one.
type Place = (Option<Block>, u32);

struct Analysis<'a> {
    func: &'a Func,
    cfg: &'a Cfg,
    places: SecondaryMap<Value, Place>,
    parents: SecondaryMap<Value, Lanes>,
    demands: SecondaryMap<Value, Lanes>,
    loops: Option<Loops>,
    /// The accesses of slots that keep their lanes apart, and what is demanded of all that each slot holds.
    slots: FxHashMap<Inst, StackSlot>,
    slot_demands: SecondaryMap<StackSlot, Lanes>,
    changed: bool,
}

impl Analysis<'_> {
    fn number(&mut self) {
        let mut next = 0;
        for &block in self.cfg.order() {
            let results = self.func.insts(block).map(|inst| self.func.results(inst));
            for values in std::iter::once(self.func.params(block)).chain(results) {
                next += 1;
                values.iter().for_each(|&value| self.places[value] = (Some(block), next));
            }
        }
    }

    fn lanes_of(&self, mask: Value) -> Lanes {
        match self.func.constant_of(mask) {
            Some(0) => Lanes::None,
            Some(_) => Lanes::All,
            // A loop's parameter that has not been reached is on nowhere, so far.
            None if self.parents[mask] == Lanes::None => Lanes::None,
            None => Lanes::Inside(mask),
        }
    }

    /// A mask, its parent, and so on.
    fn chain(&self, lanes: Lanes) -> impl Iterator<Item = Value> + '_ {
        let mask = |lanes: Lanes| if let Lanes::Inside(mask) = lanes { Some(mask) } else { None };
        std::iter::successors(mask(lanes), move |&inner| mask(self.parents[inner])).take(MOST_STEPS)
    }

    fn is_inside(&self, inner: Lanes, outer: Value) -> bool {
        let earliest = self.places[outer].1;
        let mut candidates = self.chain(inner).take_while(|&mask| self.places[mask].1 >= earliest);
        inner == Lanes::None
            || candidates
                .any(|mask| mask == outer || self.func.matches(mask, Op::And).is_some_and(|[_, other]| other == outer))
    }

    /// The smallest node that holds both.
    fn union(&self, a: Lanes, b: Lanes) -> Lanes {
        let (mut a, mut b) = (a, b);
        for _ in 0..MOST_STEPS {
            match (a, b) {
                _ if a == b => return a,
                (Lanes::None, other) | (other, Lanes::None) => return other,
                (Lanes::Inside(x), Lanes::Inside(y)) if self.places[x].1 > self.places[y].1 => a = self.parents[x],
                (Lanes::Inside(_), Lanes::Inside(y)) => b = self.parents[y],
                _ => break,
            }
        }
        Lanes::All
    }

    /// The smallest node that holds `lanes` and is defined before `value` is.
    fn known_before(&self, lanes: Lanes, value: Value) -> Lanes {
        let (block, number) = self.places[value];
        self.known_at(lanes, (block, number.saturating_sub(1)))
    }

    /// The smallest node that holds `lanes` and is defined at a place or before it.
    fn known_at(&self, lanes: Lanes, (block, number): Place) -> Lanes {
        let is_earlier = |&mask: &Value| {
            let (own_block, own) = self.places[mask];
            own <= number && own_block.zip(block).is_some_and(|(own, block)| self.cfg.dominates(own, block))
        };
        if lanes == Lanes::None { lanes } else { self.chain(lanes).find(is_earlier).map_or(Lanes::All, Lanes::Inside) }
    }

    /// Says whether another round is needed.
    fn find_parents(&mut self) -> bool {
        let func = self.func;
        func.params(func.entry()).iter().for_each(|&param| self.parents[param] = Lanes::All);
        let mut again = false;
        for &block in self.cfg.order() {
            for inst in func.insts(block) {
                for &mask in func.results(inst).iter().filter(|&&result| func.ty(result).is_mask()) {
                    let operand = |index: usize| self.lanes_of(func.arg(inst, index));
                    let parent = match func.op(inst) {
                        Op::And | Op::AndNot => operand(0),
                        Op::Or | Op::Xor => self.union(operand(0), operand(1)),
                        Op::Select => self.union(operand(1), operand(2)),
                        _ => Lanes::All,
                    };
                    self.parents[mask] = self.union(self.parents[mask], parent);
                }
            }
            for edge in func.edges(block) {
                let target = func.target(edge);
                for (arg, &param) in
                    func.edge_args(edge).into_iter().zip(func.params(target)).filter(|&(arg, _)| func.ty(arg).is_mask())
                {
                    let old = self.parents[param];
                    self.parents[param] = self.union(old, self.known_before(self.lanes_of(arg), param));
                    again |= self.parents[param] != old && self.cfg.goes_back(func, edge);
                }
            }
        }
        again
    }

    fn demand(&mut self, value: Value, lanes: Lanes) {
        let old = self.demands[value];
        if lanes == Lanes::None || old == Lanes::All || old == lanes || !self.func.ty(value).is_vector() {
            return;
        }
        self.demands[value] = self.union(old, self.known_at(lanes, self.places[value]));
        self.changed |= self.demands[value] != old;
    }

    /// Says whether another round is needed.
    fn find_demands(&mut self) -> bool {
        let mut again = false;
        for &block in self.cfg.order().iter().rev() {
            self.func.edges(block).for_each(|edge| self.demand_along(edge));
            for inst in self.func.insts(block).rev() {
                again |= self.demand_slot(inst);
                self.demand_operands(inst);
            }
            // Back edges were passed before their header's parameters were known.
            for &edge in self.cfg.preds(block).iter().filter(|&&edge| self.cfg.goes_back(self.func, edge)) {
                self.changed = false;
                self.demand_along(edge);
                again |= self.changed;
            }
        }
        again
    }

    fn demand_along(&mut self, edge: Edge) {
        let (target, args) = (self.func.target(edge), self.func.edge_args(edge));
        for (&arg, &param) in args.iter().zip(self.func.params(target)) {
            let lanes = match self.demands[param] {
                Lanes::Inside(mask) => match self.func.as_param(mask) {
                    Some((block, index)) if block == target => self.lanes_of(args[index]),
                    _ => Lanes::Inside(mask),
                },
                lanes => lanes,
            };
            self.demand(arg, lanes);
        }
    }

    /// Passes a load's demand on to its slot, and says whether that grew.
    fn demand_slot(&mut self, load: Inst) -> bool {
        let (Some(&slot), Some(loops), &[result]) = (self.slots.get(&load), &self.loops, self.func.results(load))
        else {
            return false;
        };
        // A slot keeps its contents from trip to trip, while a mask in a loop changes.
        let is_fixed =
            |&mask: &Value| self.places[mask].0.is_some_and(|block| loops.depth(block) == 0 && self.cfg.is_reducible());
        let lanes = match self.demands[result] {
            Lanes::None => Lanes::None,
            lanes => self.chain(lanes).find(is_fixed).map_or(Lanes::All, Lanes::Inside),
        };
        let old = self.slot_demands[slot];
        self.slot_demands[slot] = self.union(old, lanes);
        self.slot_demands[slot] != old
    }

    /// What is demanded of the bytes that a store writes.
    fn stored_demand(&self, store: Inst) -> Lanes {
        let Some(&slot) = self.slots.get(&store) else { return Lanes::All };
        let block = self.func.block_of(store);
        let dominates =
            |&mask: &Value| self.places[mask].0.zip(block).is_some_and(|(own, block)| self.cfg.dominates(own, block));
        match self.slot_demands[slot] {
            Lanes::None => Lanes::None,
            lanes => self.chain(lanes).find(dominates).map_or(Lanes::All, Lanes::Inside),
        }
    }

    /// The smaller of a demand and a mask, as far as the tree tells.
    fn within(&self, demand: Lanes, mask: Value) -> Lanes {
        match (demand, self.lanes_of(mask)) {
            (Lanes::All, own) => own,
            (Lanes::Inside(outer), own) if self.is_inside(own, outer) => own,
            _ => demand,
        }
    }

    fn demand_operands(&mut self, inst: Inst) {
        let func = self.func;
        let (op, args) = (func.op(inst), func.args(inst));
        let is_tracked = op.is_pure() && func.ty(func.result(inst)).is_vector();
        let own = if is_tracked { self.demands[func.result(inst)] } else { Lanes::All };
        let keeps_lanes = op == Op::Bitcast && func.ty(args[0]).lane_count() == func.ty(func.result(inst)).lane_count();
        for (index, &arg) in args.iter().enumerate() {
            let lanes = match (op, index) {
                _ if own == Lanes::None => return,
                (Op::Select, 1) | (Op::And | Op::AndNot, 1) if func.ty(args[0]).is_mask() => self.within(own, args[0]),
                (Op::Select, 2) if func.ty(args[0]).is_mask() && self.is_inside(own, args[0]) => Lanes::None,
                (Op::MaskedLoad(_), 2) => Lanes::All,
                (Op::Store(_), 0) => self.stored_demand(inst),
                _ if op.is_lanewise() || keeps_lanes => own,
                _ => {
                    op.mask_operand().filter(|&mask| mask != index).map_or(Lanes::All, |mask| self.lanes_of(args[mask]))
                }
            };
            self.demand(arg, lanes);
        }
    }

    fn rewrite(&self, blend: Inst) -> Option<Rewrite> {
        if self.func.op(blend) != Op::Select {
            return self.is_inside(self.stored_demand(blend), self.func.arg(blend, 2)).then_some(Rewrite::Taken);
        }
        let (mask, demand) = (self.func.arg(blend, 0), self.demands[self.func.result(blend)]);
        match self.func.view(mask) {
            _ if self.is_inside(demand, mask) => Some(Rewrite::Taken),
            (Op::And, args) if self.is_inside(demand, args[0]) => Some(Rewrite::On(args[1])),
            (Op::AndNot, args) if self.is_inside(demand, args[0]) => Some(Rewrite::Against(args[1])),
            _ => None,
        }
    }
}
