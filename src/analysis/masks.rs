//! How masks are related.
//!
//! The builder narrows a mask as `and(m, c)` or `and_not(m, c)`, with the enclosing mask first. So masks form a
//! tree, in which each lies inside its *parent*. The functions here follow single operations, and [`MaskTree`] also
//! follows masks through joins and round loops.

use super::settles;
use crate::ir::{Block, Cfg, FloatCC, Func, IntCC, Node, Op, TypeExt, Value};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// How many operations back a mask is followed.
const MOST_DEPTH: u32 = 8;
/// How many parents are searched in the tree. Masks that nest deeper are taken to be unrelated.
const MOST_PARENTS: usize = 64;

/// Whether `inner` is `outer`, or is made from it by one operation that only clears bits. They need not be masks.
pub(crate) fn is_directly_inside(func: &Func, inner: Value, outer: Value) -> bool {
    match func.node_of(inner) {
        _ if inner == outer => true,
        Node::And { a, b } => a == outer || b == outer,
        Node::AndNot { a, .. } => a == outer,
        _ => false,
    }
}

/// Whether `inner` is `outer`, or was narrowed from it in a few steps.
pub(crate) fn is_inside(func: &Func, inner: Value, outer: Value) -> bool {
    let enclosing = |&mask: &Value| match func.node_of(mask) {
        Node::And { a, .. } | Node::AndNot { a, .. } => Some(a),
        _ => None,
    };
    std::iter::successors(Some(inner), enclosing).take(MOST_DEPTH as usize).any(|mask| mask == outer)
}

/// Whether two masks have no lane in common, because they were narrowed by the two outcomes of one test.
pub(crate) fn are_disjoint(func: &Func, a: Value, b: Value) -> bool {
    let own = outcomes(func, a);
    outcomes(func, b).iter().any(|&(test, holds)| own.contains(&(test, !holds)))
}

/// Some masks that are on, or off, in every lane in which this one is on.
fn outcomes(func: &Func, mut mask: Value) -> SmallVec<[(Value, bool); 8]> {
    let mut outcomes = SmallVec::new();
    for _ in 0..MOST_DEPTH / 2 {
        outcomes.push((mask, true));
        let (outcome, enclosing) = match func.node_of(mask) {
            Node::And { a, b } => ((b, true), a),
            Node::AndNot { a, b } => ((b, false), a),
            Node::Not { value } => {
                outcomes.push((value, false));
                break;
            }
            _ => break,
        };
        outcomes.push(outcome);
        mask = enclosing;
    }
    outcomes
}

/// Whether a mask is a caller's or a loop's, or compares a counter. It is then all on, most of the time.
pub(crate) fn is_usually_on(func: &Func, mask: Value) -> bool {
    fn search(func: &Func, mask: Value, depth: u32) -> bool {
        let is_counter =
            |value: Value| matches!(func.view(value).1[..], [_, lanes] if matches!(func.op_of(lanes), Op::Vconst(_)));
        match func.node_of(mask) {
            Node::Param {} => true,
            Node::Select { taken, .. } => func.constant_of(taken) == Some(1),
            Node::And { a, b } => depth > 0 && search(func, a, depth - 1) && search(func, b, depth - 1),
            Node::Icmp { a, b, .. } => is_counter(a) || is_counter(b),
            _ => false,
        }
    }
    search(func, mask, MOST_DEPTH / 2)
}

/// What a value is when no lane of some mask is on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WhenOff {
    /// A mask with no lane on.
    Empty,
    /// A mask with every lane on.
    Full,
    Equals(Value),
}

/// What `value` is when no lane of `mask` is on. At worst that is itself.
pub(crate) fn when_off(func: &Func, value: Value, mask: Value) -> WhenOff {
    search_when_off(func, value, mask, MOST_DEPTH)
}

fn search_when_off(func: &Func, value: Value, mask: Value, depth: u32) -> WhenOff {
    let is_mask = func.ty(value).is_mask();
    if value == mask || is_mask && func.constant_of(value) == Some(0) {
        return WhenOff::Empty;
    }
    if is_mask && func.constant_of(value) == Some(1) {
        return WhenOff::Full;
    }
    if depth == 0 {
        return WhenOff::Equals(value);
    }
    let follow = |operand: Value| search_when_off(func, operand, mask, depth - 1);
    // Where both operands are searched, each gets half of what is left, which keeps the work small.
    let glance_at = |operand: Value| search_when_off(func, operand, mask, depth / 2);
    match func.node_of(value) {
        Node::Select { condition, other, .. }
            if func.ty(condition).is_mask() && follow(condition) == WhenOff::Empty =>
        {
            follow(other)
        }
        Node::And { a, .. } | Node::AndNot { a, .. } if is_mask && follow(a) == WhenOff::Empty => WhenOff::Empty,
        Node::Not { value } if is_mask && follow(value) == WhenOff::Empty => WhenOff::Full,
        Node::Or { a, b } if is_mask && follow(a) == WhenOff::Empty => glance_at(b),
        Node::Or { a, b } | Node::AndNot { a, b } if is_mask && glance_at(b) == WhenOff::Empty => glance_at(a),
        _ => unchosen_operand(func, value, mask).map_or(WhenOff::Equals(value), follow),
    }
}

/// If `value` is a minimum or a maximum that was a select on `mask`: what it gives where the mask is off.
fn unchosen_operand(func: &Func, value: Value, mask: Value) -> Option<Value> {
    use IntCC::*;
    let (extreme, operands) = func.view(value);
    let (min, max, less, greater) = match func.node_of(mask) {
        Node::Fcmp { cc: FloatCC::LessThan, a, b } => (Op::MinFast, Op::MaxFast, a, b),
        Node::Fcmp { cc: FloatCC::GreaterThan, a, b } => (Op::MinFast, Op::MaxFast, b, a),
        Node::Icmp { cc: SignedLessThan | SignedLessThanOrEqual, a, b } => (Op::MinS, Op::MaxS, a, b),
        Node::Icmp { cc: SignedGreaterThan | SignedGreaterThanOrEqual, a, b } => (Op::MinS, Op::MaxS, b, a),
        Node::Icmp { cc: UnsignedLessThan | UnsignedLessThanOrEqual, a, b } => (Op::MinU, Op::MaxU, a, b),
        Node::Icmp { cc: UnsignedGreaterThan | UnsignedGreaterThanOrEqual, a, b } => (Op::MinU, Op::MaxU, b, a),
        _ => return None,
    };
    // Of floats, the order of the operands decides what a NaN gives.
    let has_operands = |first: Value, second: Value| {
        operands[..] == [first, second] || min != Op::MinFast && operands[..] == [second, first]
    };
    if extreme == min && has_operands(less, greater) {
        Some(greater)
    } else if extreme == max && has_operands(greater, less) {
        Some(less)
    } else {
        None
    }
}

/// A set of lanes that is a node of the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum LaneSet {
    #[default]
    None,
    /// Those that are on in a mask.
    Inside(Value),
    All,
}

/// Where a value is defined.
#[derive(Clone, Copy, Default)]
pub(crate) struct Definition {
    /// It is `None` for a value in unreachable code.
    pub(crate) block: Option<Block>,
    /// Counts instructions in reverse postorder. A block's parameters share one number.
    number: u32,
}

/// The parent of each mask. A parent is defined before its child, so it names the same lanes wherever that is used.
pub(crate) struct MaskTree<'a> {
    func: &'a Func,
    cfg: &'a Cfg,
    definitions: SecondaryMap<Value, Definition>,
    parents: SecondaryMap<Value, LaneSet>,
}

impl<'a> MaskTree<'a> {
    /// Gives `None` if the search does not settle.
    pub(crate) fn new(func: &'a Func, cfg: &'a Cfg) -> Option<Self> {
        let mut tree = Self { func, cfg, definitions: func.dense_map(), parents: func.dense_map() };
        // The masks that each block's instructions give, one block after another, and where each block's end.
        let (mut masks, mut ends) = (Vec::new(), Vec::with_capacity(cfg.order().len()));
        let mut number = 0;
        for &block in cfg.order() {
            number += 1;
            for &param in func.params(block) {
                tree.definitions[param] = Definition { block: Some(block), number };
            }
            for inst in func.insts(block) {
                number += 1;
                for &result in func.results(inst) {
                    tree.definitions[result] = Definition { block: Some(block), number };
                    if func.ty(result).is_mask() {
                        masks.push(result);
                    }
                }
            }
            ends.push(masks.len());
        }
        func.params(func.entry()).iter().for_each(|&param| tree.parents[param] = LaneSet::All);
        settles(|| tree.widen_parents(&masks, &ends)).then_some(tree)
    }

    /// Each parent starts with no lanes, and grows to hold its mask. Says whether another round is needed.
    fn widen_parents(&mut self, masks: &[Value], ends: &[usize]) -> bool {
        let func = self.func;
        let (mut needs_another, mut start) = (false, 0);
        for (&block, &end) in self.cfg.order().iter().zip(ends) {
            for &mask in &masks[std::mem::replace(&mut start, end)..end] {
                let parent = match func.node_of(mask) {
                    Node::And { a, .. } | Node::AndNot { a, .. } => self.lanes_of(a),
                    Node::Or { a, b } | Node::Xor { a, b } | Node::Select { taken: a, other: b, .. } => {
                        self.union(self.lanes_of(a), self.lanes_of(b))
                    }
                    _ => LaneSet::All,
                };
                self.parents[mask] = self.union(self.parents[mask], parent);
            }
            for edge in func.edges(block) {
                for (arg, param) in func.passed_along(edge).filter(|&(arg, _)| func.ty(arg).is_mask()) {
                    let old = self.parents[param];
                    let Definition { block, number } = self.definitions[param];
                    let just_before = Definition { block, number: number.saturating_sub(1) };
                    self.parents[param] = self.union(old, self.known_at(self.lanes_of(arg), just_before));
                    needs_another |= self.parents[param] != old && self.cfg.goes_back(func, edge);
                }
            }
        }
        needs_another
    }

    pub(crate) fn definition(&self, value: Value) -> Definition {
        self.definitions[value]
    }

    pub(crate) fn lanes_of(&self, mask: Value) -> LaneSet {
        match self.func.constant_of(mask) {
            Some(0) => LaneSet::None,
            Some(_) => LaneSet::All,
            // A loop's parameter that has not been reached is on nowhere, so far.
            None if self.parents[mask] == LaneSet::None => LaneSet::None,
            None => LaneSet::Inside(mask),
        }
    }

    /// A set's mask, its parent, and so on.
    fn ancestors(&self, lanes: LaneSet) -> impl Iterator<Item = Value> + '_ {
        let mask_of = |lanes: LaneSet| if let LaneSet::Inside(mask) = lanes { Some(mask) } else { None };
        std::iter::successors(mask_of(lanes), move |&inner| mask_of(self.parents[inner])).take(MOST_PARENTS)
    }

    pub(crate) fn is_inside(&self, inner: LaneSet, outer: Value) -> bool {
        let earliest = self.definitions[outer].number;
        let mut candidates = self.ancestors(inner).take_while(|&mask| self.definitions[mask].number >= earliest);
        let is_outer =
            |mask: Value| mask == outer || matches!(self.func.node_of(mask), Node::And { b, .. } if b == outer);
        inner == LaneSet::None || candidates.any(is_outer)
    }

    /// Whether every lane of the mask `inner` is one of `outer`.
    pub(crate) fn holds(&self, outer: Value, inner: Value) -> bool {
        self.is_inside(self.lanes_of(inner), outer)
    }

    /// The smallest node that holds both.
    pub(crate) fn union(&self, mut a: LaneSet, mut b: LaneSet) -> LaneSet {
        for _ in 0..MOST_PARENTS {
            match (a, b) {
                _ if a == b => return a,
                (LaneSet::None, other) | (other, LaneSet::None) => return other,
                // The later of two masks cannot be the other's ancestor.
                (LaneSet::Inside(x), LaneSet::Inside(y)) if self.definitions[x].number > self.definitions[y].number => {
                    a = self.parents[x];
                }
                (LaneSet::Inside(_), LaneSet::Inside(y)) => b = self.parents[y],
                _ => break,
            }
        }
        LaneSet::All
    }

    /// The smallest node that holds `lanes` and whose mask is suitable.
    pub(crate) fn widened_until(&self, mut lanes: LaneSet, is_suitable: impl Fn(Definition) -> bool) -> LaneSet {
        for _ in 0..MOST_PARENTS {
            match lanes {
                LaneSet::Inside(mask) if !is_suitable(self.definitions[mask]) => lanes = self.parents[mask],
                _ => return lanes,
            }
            if lanes == LaneSet::None {
                break;
            }
        }
        LaneSet::All
    }

    /// The smallest node that holds `lanes` and is defined at a place or before it.
    pub(crate) fn known_at(&self, lanes: LaneSet, place: Definition) -> LaneSet {
        self.widened_until(lanes, |mask| {
            mask.number <= place.number
                && mask.block.zip(place.block).is_some_and(|(own, block)| self.cfg.dominates(own, block))
        })
    }
}
