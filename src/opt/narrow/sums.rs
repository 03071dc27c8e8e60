//! Keeps a running sum in fewer lanes, where its lanes are only ever added up.
//!
//! It then does not matter which lane a term goes to, so one instruction can add neighbouring lanes as it widens them:
//!
//! ```text
//! loop(sum: i32x16):                                  loop(sum: i32x4):
//!     next = iadd sum, (uextend bytes)         =>         next = iadd sum, (sum_abs_diff bytes, 0)
//!     ...                                                 ...
//! reduce_iadd next                                    reduce_iadd next
//! ```
//!
//! The *web* of a reduction is the additions and block parameters that lead to it and to nothing else. Each gets a twin
//! with fewer lanes and the same total. Sums wrap, so the order of the additions changes nothing.

use super::{Facts, comes_from};
use crate::analysis::range::Ranges;
use crate::ir::types::{I8, I16, I32, I64};
use crate::ir::{Builder, Cfg, Combine, Func, Inst, Machine, Node, Op, Type, TypeExt, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::{SmallVec, smallvec};

const MOST_MEMBERS: usize = 256;
/// Leaving a value out of a web can show that another is used outside it too.
const MOST_ATTEMPTS: usize = 4;

/// What a member of a web adds up, or takes over an edge.
#[derive(Clone, Copy)]
struct Addend {
    value: Value,
    /// Only the lanes in which this mask is on, or off, count.
    only_where: Option<(Value, bool)>,
    user: Inst,
}

/// How an addend can be summed into fewer lanes as it is computed.
#[derive(Clone, Copy)]
enum Shortcut {
    Bytes,
    ByteDifferences(Value, Value),
    ByteProducts { unsigned: Value, signed: Value },
    Shorts,
    ShortProducts(Value, Value),
}

impl Shortcut {
    /// How many lanes become one.
    fn ratio(self) -> u32 {
        if matches!(self, Self::Shorts | Self::ShortProducts(..)) { 2 } else { 4 }
    }
}

pub(super) fn run(func: &mut Func, facts: &Facts, machine: &Machine) -> bool {
    let is_total = |&inst: &Inst| func.op(inst) == Op::Reduce(Combine::Add) && func.ty(func.result(inst)) == I32;
    let totals: Vec<Inst> = func.each_inst().filter(is_total).collect();
    if totals.is_empty() {
        return false;
    }
    let (cfg, ranges, uses) = (facts.cfg, facts.ranges(func), facts.uses(func));
    let mut changed = false;
    for total in totals {
        let mut web = Web { cfg, machine, ranges, members: Vec::new(), twins: FxHashMap::default() };
        changed |= web.find(func, uses, total) && web.rewrite(func, total);
    }
    changed
}

struct Web<'a> {
    cfg: &'a Cfg,
    machine: &'a Machine,
    ranges: &'a Ranges,
    members: Vec<Value>,
    twins: FxHashMap<Value, Value>,
}

impl Web<'_> {
    /// What a value is the sum of, or for a parameter one of. It is empty if the value cannot be a member.
    fn addends(&self, func: &Func, uses: Option<&SecondaryMap<Value, u32>>, value: Value) -> SmallVec<[Addend; 2]> {
        if let Some((block, index)) = func.as_param(value) {
            let edges = self.cfg.preds(block).iter();
            return edges
                .map(|&edge| Addend { value: func.edge_arg(edge, index), only_where: None, user: edge.branch })
                .collect();
        }
        let user = func.def(value).expect("a value is a parameter or a result");
        let whole = |value: Value| Addend { value, only_where: None, user };
        // What `sum` adds to `old`, if nothing else uses `sum`.
        let increase = |sum: Value, old: Value| match func.node_of(sum) {
            _ if uses.is_some_and(|uses| uses[sum] != 1) => None,
            Node::Add { a, b } if a == old => Some(b),
            Node::Add { a, b } if b == old => Some(a),
            _ => None,
        };
        match func.node(user) {
            Node::Add { a, b } if let Some(wide) = halved(func, uses, a, b) => smallvec![whole(wide)],
            Node::Add { a, b } => smallvec![whole(a), whole(b)],
            Node::Select { condition, taken, other } if let Some(value) = increase(taken, other) => {
                smallvec![whole(other), Addend { value, only_where: Some((condition, true)), user }]
            }
            Node::Select { condition, taken, other } if let Some(value) = increase(other, taken) => {
                smallvec![whole(taken), Addend { value, only_where: Some((condition, false)), user }]
            }
            _ => SmallVec::new(),
        }
    }

    /// Finds the members, and says whether that came to an end.
    fn find(&mut self, func: &Func, uses: &SecondaryMap<Value, u32>, total: Inst) -> bool {
        let [root] = func.operands(total);
        let mut excluded: FxHashSet<Value> = FxHashSet::default();
        for _ in 0..MOST_ATTEMPTS {
            let mut uses_inside = FxHashMap::from_iter([(root, 1)]);
            let mut pending = vec![root];
            self.members.clear();
            while let Some(value) = pending.pop() {
                let addends = self.addends(func, Some(uses), value);
                if addends.is_empty() || excluded.contains(&value) || self.members.contains(&value) {
                    continue;
                }
                if self.members.len() == MOST_MEMBERS {
                    return false;
                }
                self.members.push(value);
                // A select uses the old sum twice: once as it is, and once to add to. So do the two halves of a wide sum.
                let adds_halves = func.op_of(value) == Op::Add && addends.len() == 1;
                let times = if func.op_of(value) == Op::Select || adds_halves { 2 } else { 1 };
                for addend in addends.iter().filter(|addend| addend.only_where.is_none()) {
                    *uses_inside.entry(addend.value).or_default() += times;
                    pending.push(addend.value);
                }
            }
            let known = excluded.len();
            excluded.extend(self.members.iter().filter(|&member| uses_inside[member] != uses[*member]));
            if excluded.len() == known {
                return true;
            }
        }
        false
    }

    fn is_member(&self, addend: Addend) -> bool {
        addend.only_where.is_none() && self.members.contains(&addend.value)
    }

    fn shortcut(&self, func: &Func, Addend { value, only_where, .. }: Addend) -> Option<Shortcut> {
        let lanes = func.ty(value).lane_count();
        let is_narrow = |value: Value, lane: Type| {
            comes_from(func, value, lane) && only_where.is_none_or(|(mask, _)| comes_from(func, mask, lane))
        };
        let is_unsigned =
            |value: Value, lane| self.ranges.of(func, value).fits_unsigned(lane) && is_narrow(value, lane);
        let is_signed = |value: Value, lane| self.ranges.of(func, value).fits(lane) && is_narrow(value, lane);
        let has_byte_products = lanes >= 8 && self.machine.has(Op::DotBytes, func.ty(value), func.ty(value));
        Some(match func.node_of(value) {
            Node::Splat { .. } | Node::Vconst { .. } if only_where.is_none() => return None,
            _ if lanes < 4 => return None,
            Node::ExtU { value: bytes }
                if lanes >= 8
                    && only_where.is_none()
                    && func.ty(bytes).lane_type() == I8
                    && let Node::AbsDiffU { a, b } = func.node_of(bytes) =>
            {
                Shortcut::ByteDifferences(a, b)
            }
            Node::Mul { a, b } if has_byte_products && is_unsigned(a, I8) && is_signed(b, I8) => {
                Shortcut::ByteProducts { unsigned: a, signed: b }
            }
            Node::Mul { a, b } if has_byte_products && is_unsigned(b, I8) && is_signed(a, I8) => {
                Shortcut::ByteProducts { unsigned: b, signed: a }
            }
            Node::Mul { a, b } if is_signed(a, I16) && is_signed(b, I16) => Shortcut::ShortProducts(a, b),
            _ if lanes >= 8 && is_unsigned(value, I8) => Shortcut::Bytes,
            // This one saves nothing but the extension to a second register.
            _ if is_signed(value, I16) && func.ty(value).bytes() > self.machine.vector_bytes => Shortcut::Shorts,
            _ => return None,
        })
    }

    /// The type of the twins, if most of the addends that are often computed have a shortcut.
    fn twin_type(&self, func: &Func, last: Addend) -> Option<Type> {
        let mut addends: Vec<Addend> =
            self.members.iter().flat_map(|&member| self.addends(func, None, member)).collect();
        addends.push(last);
        let (mut widest, mut ratio, mut balance) = (0, 1, 0);
        for addend in addends {
            let is_constant = addend.only_where.is_none() && func.is_constant(addend.value);
            if self.is_member(addend) || is_constant || func.runs_rarely(addend.user) {
                continue;
            }
            // A loop that has been widened does most of the work, so its addends count for more.
            let lanes = func.ty(addend.value).lane_count();
            match self.shortcut(func, addend) {
                Some(shortcut) => {
                    (widest, ratio) = (widest.max(lanes), ratio.max(shortcut.ratio()));
                    balance += i64::from(lanes);
                }
                None => balance -= i64::from(lanes),
            }
        }
        (ratio > 1 && balance >= 0).then(|| I32.lanes(widest / ratio))
    }

    fn rewrite(&mut self, func: &mut Func, total: Inst) -> bool {
        let [root] = func.operands(total);
        let last = Addend { value: root, only_where: None, user: total };
        let Some(ty) = self.twin_type(func, last) else { return false };
        // Parameters get their twins first, as the web has cycles through them.
        let params: Vec<_> = self.members.iter().filter_map(|&member| Some((member, func.as_param(member)?))).collect();
        for &(param, (block, _)) in &params {
            self.twins.insert(param, func.add_param(block, ty));
        }
        for (_, (block, index)) in params {
            for &edge in self.cfg.preds(block) {
                let mut args = func.edge_args(edge);
                args.push(self.twin(func, Addend { value: args[index], only_where: None, user: edge.branch }, ty));
                func.set_edge(edge, block, &args);
            }
        }
        let twin = self.twin(func, last, ty);
        let sum = func.before(total).op(Op::Reduce(Combine::Add), I32, &[twin]);
        func.replace(total, &[sum]);
        true
    }

    /// A vector of type `ty` whose lanes have the same total as an addend's.
    fn twin(&mut self, func: &mut Func, addend: Addend, ty: Type) -> Value {
        if !self.is_member(addend) {
            let shortcut = self.shortcut(func, addend);
            return condense(&mut func.before(addend.user), addend, shortcut, ty);
        }
        if let Some(&twin) = self.twins.get(&addend.value) {
            return twin;
        }
        let twin = match self.addends(func, None, addend.value)[..] {
            [wide] => self.twin(func, wide, ty),
            [first, second] => {
                let [a, b] = [first, second].map(|inner| self.twin(func, inner, ty));
                func.before(first.user).binary(Op::Add, a, b)
            }
            _ => unreachable!("a sum has two addends, or the halves of one"),
        };
        self.twins.insert(addend.value, twin);
        twin
    }
}

/// The vector that two values are the halves of, if nothing else uses them.
fn halved(func: &Func, uses: Option<&SecondaryMap<Value, u32>>, low: Value, high: Value) -> Option<Value> {
    let ([wide], [other]) = (func.matches(low, Op::Part(0))?, func.matches(high, Op::Part(1))?);
    let are_halves = wide == other && func.ty(wide).lane_count() == 2 * func.ty(low).lane_count();
    (are_halves && uses.is_none_or(|uses| uses[low] == 1 && uses[high] == 1)).then_some(wide)
}

/// Sums the lanes of an addend from outside the web into those of `ty`.
fn condense(b: &mut Builder, addend: Addend, shortcut: Option<Shortcut>, ty: Type) -> Value {
    let lanes = b.ty(addend.value).lane_count();
    // A value in narrower lanes, with zeros in those that do not count.
    let counted = |b: &mut Builder, value: Value, lane: Type| {
        let (value, zeros) = (b.resize(Op::ExtU, lane, value), b.constant(lane.lanes(lanes), 0));
        match addend.only_where {
            Some((mask, true)) => b.select(mask, value, zeros),
            Some((mask, false)) => b.select(mask, zeros, value),
            None => value,
        }
    };
    let mut sums = match shortcut {
        Some(Shortcut::Bytes) => {
            let (bytes, zeros) = (counted(b, addend.value, I8), b.constant(I8.lanes(lanes), 0));
            across_neighbours(b, Op::SumAbsDiff, [bytes, zeros])
        }
        Some(Shortcut::ByteDifferences(x, y)) => across_neighbours(b, Op::SumAbsDiff, [x, y]),
        Some(Shortcut::ByteProducts { unsigned, signed }) => {
            let factors = [counted(b, unsigned, I8), b.resize(Op::ExtU, I8, signed)];
            across_neighbours(b, Op::DotBytes, factors)
        }
        Some(Shortcut::Shorts) => {
            let factors = [counted(b, addend.value, I16), b.constant(I16.lanes(lanes), 1)];
            across_neighbours(b, Op::DotPairs, factors)
        }
        Some(Shortcut::ShortProducts(x, y)) => {
            let factors = [counted(b, x, I16), b.resize(Op::ExtU, I16, y)];
            across_neighbours(b, Op::DotPairs, factors)
        }
        None => counted(b, addend.value, I32),
    };
    while b.ty(sums).lane_count() < ty.lane_count() {
        let zeros = b.constant(b.ty(sums), 0);
        sums = b.concat(&[sums, zeros]);
    }
    while b.ty(sums) != ty {
        let half = b.ty(sums).lane_count() / 2;
        let [low, high] = [0, 1].map(|number| b.part(sums, half, number));
        sums = b.binary(Op::Add, low, high);
    }
    sums
}

/// Applies an operation that reads each of its lanes as several narrower ones. Gives lanes of `i32`.
fn across_neighbours(b: &mut Builder, op: Op, operands: [Value; 2]) -> Value {
    let (lane, narrow) = (if op == Op::SumAbsDiff { I64 } else { I32 }, b.ty(operands[0]));
    // One wide lane would be a scalar, so a short vector is filled up with undefined lanes.
    let bytes = narrow.bytes().max(2 * lane.bytes());
    let [x, y] = operands.map(|operand| {
        let filled = b.fit(operand, bytes / narrow.lane_bytes());
        b.bitcast(lane.lanes(bytes / lane.bytes()), filled)
    });
    let sums = b.binary(op, x, y);
    let sums = b.bitcast(I32.lanes(bytes / 4), sums);
    b.part(sums, narrow.bytes() / 4, 0)
}
