//! Does integer arithmetic on vectors in the narrowest lanes, and the fewest instructions, that give the same bits.
//!
//! The language widens bytes to `int` before it computes with them, which takes four times the registers:
//!
//! ```text
//! v2 = ireduce.i8x8 (iadd (uextend.i32x8 v0), (uextend.i32x8 v1))     =>     v2 = iadd.i8x8 v0, v1
//! ```
//!
//! | Step | What it rewrites |
//! | --- | --- |
//! | [`bytes`] | Shifts and masks that only move whole bytes |
//! | [`sums`] | Running sums of narrow numbers, whose lanes are only ever added up |
//! | [`products::pair`] | Sums of products of 16-bit numbers |
//! | [`widths`] | Whole expressions, into narrower lanes |
//! | [`packs`] | Narrowings of numbers that fit their new lanes |
//! | [`products::shorten`] | The multiplications and divisions of small numbers that are left in 32-bit lanes |
//!
//! The steps before `widths` ask for a narrow operand with an `ireduce`, and leave it to that step to compute the
//! operand so. Idioms with a fixed shape, such as a saturating sum, are folding rules in `rules/narrow.isle`.

mod bytes;
mod packs;
mod products;
mod sums;
#[cfg(test)]
mod tests;
mod widths;

use super::{Context, count_uses, dead};
use crate::analysis::low_bits::LowBits;
use crate::analysis::range::Ranges;
use crate::ir::types::{I8, I16, I32};
use crate::ir::{Cfg, Func, Inst, Machine, Node, Op, Type, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;
use std::cell::OnceCell;

/// How many operations are searched for the narrow data that a value is computed from.
const MOST_SEARCHED: usize = 32;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, machine) = (cx.cfg(func), cx.machine);
    let mut changed = bytes::run(func, machine);
    let mut facts = Facts::new(&cfg);
    if let Some(narrowest) = narrowest_extended(func) {
        if narrowest <= 16 {
            changed |= facts.step(func, |func, facts| sums::run(func, facts, machine));
            changed |= facts.step(func, |func, facts| products::pair(func, facts, machine));
        }
        for lane in [I8, I16, I32].into_iter().filter(|lane| lane.bits() >= narrowest) {
            changed |= facts.step(func, |func, facts| widths::run(func, facts, machine, lane));
        }
    }
    let narrowings = vector_insts(func, |op| op == Op::Narrow);
    let products = vector_insts(func, |op| op == Op::Mul || op.is_division());
    if narrowings.is_empty() && products.is_empty() {
        return changed;
    }
    let ranges = facts.ranges(func);
    for inst in narrowings {
        changed |= packs::run(func, machine, ranges, inst);
    }
    for inst in products {
        changed |= products::shorten(func, ranges, inst);
    }
    changed
}

/// What the steps know of the function. Each fact is worked out when it is first asked for after a change.
struct Facts<'a> {
    cfg: &'a Cfg,
    ranges: OnceCell<Ranges>,
    low_bits: OnceCell<LowBits>,
    uses: OnceCell<SecondaryMap<Value, u32>>,
}

impl<'a> Facts<'a> {
    fn new(cfg: &'a Cfg) -> Self {
        Self { cfg, ranges: OnceCell::new(), low_bits: OnceCell::new(), uses: OnceCell::new() }
    }

    /// Runs a step, and says whether it changed the function. The next must not count the uses in what it left dead.
    fn step(&mut self, func: &mut Func, run: impl FnOnce(&mut Func, &Facts) -> bool) -> bool {
        let changed = run(func, self);
        if changed {
            dead::run(func, self.cfg);
            *self = Self::new(self.cfg);
        }
        changed
    }

    fn ranges(&self, func: &Func) -> &Ranges {
        self.ranges.get_or_init(|| Ranges::new(func, self.cfg))
    }

    fn low_bits(&self, func: &Func) -> &LowBits {
        self.low_bits.get_or_init(|| LowBits::new(func, self.cfg))
    }

    fn uses(&self, func: &Func) -> &SecondaryMap<Value, u32> {
        self.uses.get_or_init(|| count_uses(func))
    }
}

/// The instructions that give a vector by some kind of operation.
fn vector_insts(func: &Func, is_wanted: impl Fn(Op) -> bool) -> Vec<Inst> {
    func.each_inst().filter(|&inst| is_wanted(func.op(inst)) && func.ty(func.result(inst)).is_vector()).collect()
}

/// The bits of the narrowest lanes that are extended, or that something is narrowed to.
fn narrowest_extended(func: &Func) -> Option<u32> {
    let narrow_side = |inst: Inst| match func.node(inst) {
        Node::ExtS { value } | Node::ExtU { value } => value,
        _ => func.result(inst),
    };
    let conversions = vector_insts(func, |op| matches!(op, Op::ExtS | Op::ExtU | Op::Narrow));
    conversions.into_iter().map(|inst| func.ty(narrow_side(inst)).lane_bits()).min()
}

/// How many registers so many lanes of this size take.
fn registers(machine: &Machine, lanes: u32, lane_bits: u32) -> u32 {
    (lanes * lane_bits / 8).div_ceil(machine.vector_bytes)
}

/// Whether a vector or a mask is computed lane by lane from data no wider than `lane`, and from uniform values.
fn comes_from(func: &Func, value: Value, lane: Type) -> bool {
    let mut found = Values::from_slice(&[value]);
    let mut next = 0;
    while let Some(&value) = found.get(next) {
        next += 1;
        let (ty, (op, operands)) = (func.ty(value), func.view(value));
        if !ty.is_vector() || ty.lane_bits() <= lane.bits() || matches!(op, Op::Splat | Op::Vconst(_)) {
            continue;
        }
        if !op.is_lanewise() || ty.has_float_lanes() || found.len() > MOST_SEARCHED {
            return false;
        }
        for operand in operands {
            if !found.contains(&operand) {
                found.push(operand);
            }
        }
    }
    true
}
