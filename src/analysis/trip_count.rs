//! How many times a loop goes round, when that is a constant or has a constant bound.
//!
//! The loop's scalar arithmetic is simply run, trip by trip, on the parameters whose values are known. So any way of
//! counting will do: up or down, by shifts, or with two counters.

use super::counters::Counting;
use super::float_mode;
use crate::ir::{Access, Block, Cfg, Class, Edge, Func, Node, Op, Value, semantics};
use rustc_hash::FxHashMap;

/// How many operations back a test is followed.
const MOST_DEPTH: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TripCount {
    /// The most times that control can go back to the header.
    pub(crate) trips: usize,
    /// The edge by which it must leave then, unless it has left by another.
    pub(crate) exit: Edge,
}

/// Gives `None` unless the loop is sure to end within `most` trips.
pub(crate) fn find(func: &Func, cfg: &Cfg, counting: &Counting, most: usize) -> Option<TripCount> {
    let Counting { loops, this, ref entries, ref latches } = *counting;
    let mut exits = Vec::new();
    for block in loops.own_blocks(this).filter(|&block| counting.runs_every_trip(func, cfg, block)) {
        exits.extend(func.edges(block).filter(|&edge| !loops.contains(this, func.target(edge))));
    }
    let header = loops.all[this].header;
    exits.retain(|exit| {
        func.branch_condition(exit.branch).is_some_and(|test| may_be_known(func, header, test, MOST_DEPTH))
    });
    if exits.is_empty() {
        return None;
    }
    let mut trip = Trip { func, values: FxHashMap::default() };
    for trips in 0..=most {
        trip = trip.next(if trips == 0 { entries } else { latches });
        if trip.values.values().all(Option::is_none) {
            return None;
        }
        if let Some(&exit) = exits.iter().find(|&&exit| trip.takes(exit)) {
            return Some(TripCount { trips, exit });
        }
    }
    None
}

/// Whether a value could be known on some trip, if all of the header's parameters were.
fn may_be_known(func: &Func, header: Block, value: Value, depth: u32) -> bool {
    let Some(inst) = func.def(value) else { return func.def_block(value) == header };
    let is_known = |operand: Value| may_be_known(func, header, operand, depth - 1);
    match func.op(inst) {
        Op::Const(_) => true,
        op if depth == 0 || !op.is_lanewise() || func.ty(value).is_vector() => false,
        Op::And => func.each_arg(inst).any(is_known),
        _ => func.each_arg(inst).all(is_known),
    }
}

/// For a loop that walks a local array from its start, the trips after which it would leave the array, and so must end.
pub(crate) fn bounded_by_array(func: &Func, cfg: &Cfg, counting: &Counting, most: usize) -> Option<TripCount> {
    let Counting { loops, this, ref entries, ref latches } = *counting;
    let data = &loops.all[this];
    // A trip that passes the header's test must be sure to come to the access.
    let edges = data.blocks.iter().flat_map(|&block| func.edges(block));
    let mut exits = edges.filter(|&edge| !loops.contains(this, func.target(edge)));
    let exit = exits.next().filter(|&exit| func.source(exit) == data.header)?;
    let mut insts = data.blocks.iter().flat_map(|&block| func.insts(block));
    if exits.next().is_some() || insts.any(|inst| func.op(inst).class() == Class::Barrier) {
        return None;
    }
    let mut walks = Vec::new();
    for block in loops.own_blocks(this).filter(|&block| block != data.header) {
        if counting.runs_every_trip(func, cfg, block) {
            walks.extend(func.accesses(block).filter_map(|access| ArrayWalk::of(func, &access)));
        }
    }
    let mut trip = Trip { func, values: FxHashMap::default() };
    for trips in 0..=most {
        if walks.is_empty() {
            break;
        }
        trip = trip.next(if trips == 0 { entries } else { latches });
        // An access that looks ahead, as `a[i + 1]` does, is often let past the end by programs that ignore its value.
        walks.retain(|walk| trip.value(walk.bytes, MOST_DEPTH).is_some_and(|bytes| trips > 0 || walk.is_first(bytes)));
        if walks.iter().any(|walk| trip.value(walk.bytes, MOST_DEPTH).is_some_and(|bytes| walk.is_beyond(bytes))) {
            return Some(TripCount { trips, exit });
        }
    }
    None
}

/// An access that is sure to be made, in a stack slot.
struct ArrayWalk {
    /// What is added to the slot's address, besides `offset`.
    bytes: Value,
    offset: i64,
    slot_size: i64,
}

impl ArrayWalk {
    fn of(func: &Func, access: &Access) -> Option<Self> {
        let Node::PtrAdd { pointer, bytes } = func.node_of(access.address) else { return None };
        let Op::StackAddr(slot) = func.op_of(pointer) else { return None };
        let is_made = access.index.is_none() && (access.mask.is_none() || access.mem.some_active);
        is_made.then(|| Self { bytes, offset: access.mem.offset.into(), slot_size: func.slot_size(slot).into() })
    }

    fn is_first(&self, bytes: u64) -> bool {
        self.offset.wrapping_add(bytes as i64) == 0
    }

    fn is_beyond(&self, bytes: u64) -> bool {
        self.offset.wrapping_add(bytes as i64) >= self.slot_size
    }
}

/// One trip round the loop.
struct Trip<'a> {
    func: &'a Func,
    /// The scalars that have been asked for, each with its bits if they are known.
    values: FxHashMap<Value, Option<u64>>,
}

impl Trip<'_> {
    /// The trip that begins when control goes along one of some edges to the header.
    fn next(&mut self, edges: &[Edge]) -> Self {
        let func = self.func;
        let mut values = FxHashMap::default();
        for &edge in edges {
            for (arg, param) in func.passed_along(edge).filter(|&(arg, _)| !func.ty(arg).is_vector()) {
                let bits = self.value(arg, MOST_DEPTH);
                let known = values.entry(param).or_insert(bits);
                if *known != bits {
                    *known = None;
                }
            }
        }
        Self { func, values }
    }

    fn takes(&mut self, edge: Edge) -> bool {
        let bits = self.func.branch_condition(edge.branch).and_then(|condition| self.value(condition, MOST_DEPTH));
        bits.is_some_and(|bits| (bits != 0) == edge.outcome())
    }

    fn value(&mut self, value: Value, depth: u32) -> Option<u64> {
        let (func, op, ty) = (self.func, self.func.op_of(value), self.func.ty(value));
        if let Op::Const(bits) = op {
            return Some(bits);
        }
        if let Some(&known) = self.values.get(&value) {
            return known;
        }
        let is_machines_own = matches!(op, Op::Rcp | Op::Rsqrt | Op::Fma);
        if depth == 0 || !op.is_lanewise() || ty.is_vector() || is_machines_own {
            return None;
        }
        let (args, count) = func.padded_args(func.def(value)?);
        let (mut bits, mut all_are_known, mut has_zero) = ([0; 4], true, false);
        for (bits, &arg) in bits.iter_mut().zip(&args[..count]) {
            let known = self.value(arg, depth - 1);
            all_are_known &= known.is_some();
            has_zero |= known == Some(0);
            *bits = known.unwrap_or(0);
        }
        if op.is_shift() {
            bits[1] %= u64::from(ty.lane_bits());
        }
        let known = if all_are_known {
            let (operand, bits) = (func.ty(args[0]), &bits[..count]);
            let result = semantics::lane(op, ty, operand, bits);
            result.filter(|&result| !float_mode::affects_lane(op, (operand, bits), (ty, result)))
        } else {
            // In `i < 4 && any(mask)`, the counter alone can end the loop.
            (op == Op::And && has_zero).then_some(0)
        };
        self.values.insert(value, known);
        known
    }
}
