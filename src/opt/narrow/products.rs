//! Multiplies and divides small numbers in 32-bit lanes with the instructions for 16-bit lanes or for floats, which are faster.

use super::{Facts, comes_from, vector_insts};
use crate::analysis::range::Ranges;
use crate::ir::types::{F32, I16, I32};
use crate::ir::{Builder, Func, Inst, MOST_LANES, Machine, Node, Op, Type, TypeExt, Value};
use cranelift_entity::{EntitySet, SecondaryMap};

/// A product with a reciprocal in `f32` is off by less than 2^-21 of itself. Up to this dividend, that is less than the
/// distance from any quotient to the next integer.
pub(super) const MOST_FOR_FLOATS: i64 = 1 << 20;

/// Whether a vector can be seen as twice as many 16-bit lanes.
fn has_halves(ty: Type) -> bool {
    ty.lane_type() == I32 && 2 * ty.lane_count() <= MOST_LANES
}

/// Rewrites one multiplication or division of vectors, and says whether it did.
pub(super) fn shorten(func: &mut Func, ranges: &Ranges, inst: Inst) -> bool {
    let ([x, y], result) = (func.operands(inst), func.result(inst));
    let (op, ty) = (func.op(inst), func.ty(result));
    if !has_halves(ty) || func.constant_of(y).is_some_and(u64::is_power_of_two) {
        return false;
    }
    let [of_x, of_y, of_result] = [x, y, result].map(|value| ranges.of(func, value));
    let are_signed_halves = of_x.fits(I16) && of_y.fits(I16);
    let are_unsigned_halves = of_x.fits_unsigned(I16) && of_y.fits_unsigned(I16);
    let mut b = func.before(inst);
    let value = match op {
        // If one factor's high half is zero, so is the second product of the pair.
        Op::Mul if are_signed_halves && (of_x.is_natural() || of_y.is_natural()) => b.binary(Op::DotPairs, x, y),
        Op::Mul if are_signed_halves && let Some(low) = low_half_for_free(&mut b, y) => {
            b.binary(Op::DotPairs, if x == y { low } else { x }, low)
        }
        Op::Mul if are_unsigned_halves && of_result.fits_unsigned(I16) => in_halves(&mut b, op, x, y),
        Op::DivU | Op::DivS | Op::RemU | Op::RemS
            if are_unsigned_halves && let Some(divisor @ 1..) = b.func.constant_of(y) =>
        {
            // The high halves divide zero.
            let divisors = b.constant(ty, divisor << 16 | divisor);
            in_halves(&mut b, if matches!(op, Op::DivU | Op::DivS) { Op::DivU } else { Op::RemU }, x, divisors)
        }
        Op::DivU | Op::DivS
            if of_x.is_within(if op == Op::DivS { -MOST_FOR_FLOATS } else { 0 }, MOST_FOR_FLOATS)
                && let Some(divisor @ 1..=MOST_FOR_FLOATS) = b.func.signed_constant_of(y) =>
        {
            divide_as_floats(&mut b, x, divisor)
        }
        _ => return false,
    };
    func.replace(inst, &[value]);
    true
}

/// A reciprocal that is a little too large, so that an exact quotient does not fall short.
pub(super) fn reciprocal_above(divisor: i64) -> f32 {
    (divisor as f32).recip().next_up()
}

fn divide_as_floats(b: &mut Builder, dividend: Value, divisor: i64) -> Value {
    let ty = b.ty(dividend);
    let float = b.op(Op::FromS, ty.with_lane(F32), &[dividend]);
    let quotient = b.with_constant(Op::FMul, float, reciprocal_above(divisor).to_bits().into());
    b.op(Op::ToS, ty, &[quotient])
}

/// A vector with the high half of each lane cleared, if that takes no more work in a loop than the vector itself.
fn low_half_for_free(b: &mut Builder, value: Value) -> Option<Value> {
    match b.func.node_of(value) {
        Node::Splat { .. } | Node::Vconst { .. } => Some(b.with_constant(Op::And, value, 0xffff)),
        Node::ExtS { value: narrow } if b.ty(narrow).lane_type() == I16 => Some(b.resize(Op::ExtU, I32, narrow)),
        _ => None,
    }
}

fn in_halves(b: &mut Builder, op: Op, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    let [x, y] = [x, y].map(|operand| b.bitcast(I16.lanes(2 * ty.lane_count()), operand));
    let halves = b.binary(op, x, y);
    b.bitcast(ty, halves)
}

/// One of the values that a tree of additions and subtractions sums.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    is_subtracted: bool,
}

/// Computes the products in a sum two at a time, as a filter's taps can be.
///
/// ```text
/// a * 3 + b * 5     =>     dot_pairs [a0 b0 a1 b1 ...], [3 5 3 5 ...]
/// ```
pub(super) fn pair(func: &mut Func, facts: &Facts, machine: &Machine) -> bool {
    // Interleaving is cheaper than extending only if each instruction for it gives a whole register.
    let is_worth_pairing =
        |ty: Type| has_halves(ty) && (ty.bytes() > machine.vector_bytes || ty.bytes() == Machine::BLOCK_BYTES);
    let mut products = vector_insts(func, |op| op == Op::Mul);
    products.retain(|&inst| is_worth_pairing(func.ty(func.result(inst))));
    if products.len() < 2 {
        return false;
    }
    let pairing = Pairing { ranges: facts.ranges(func), uses: facts.uses(func) };
    let low_bits = facts.low_bits(func);
    let mut is_inner = EntitySet::new();
    let mut changed = false;
    // The root of a tree comes after the rest of it.
    for inst in vector_insts(func, |op| matches!(op, Op::Add | Op::Sub)).into_iter().rev() {
        let sum = func.result(inst);
        if is_inner.contains(sum) || !is_worth_pairing(func.ty(sum)) {
            continue;
        }
        let terms = pairing.terms(func, inst, &mut is_inner);
        // A sum that needs only 16 bits is better done all in those.
        let range = pairing.ranges.of(func, sum);
        if low_bits.of(sum) > 16 && !range.fits(I16) && !range.fits_unsigned(I16) {
            changed |= pairing.rewrite(func, inst, &terms, &interleaving_order(machine, func.ty(sum).lane_count()));
        }
    }
    changed
}

struct Pairing<'a> {
    ranges: &'a Ranges,
    uses: &'a SecondaryMap<Value, u32>,
}

impl Pairing<'_> {
    /// Takes a sum apart, as far as nothing else uses its pieces, and adds those to `is_inner`.
    fn terms(&self, func: &Func, root: Inst, is_inner: &mut EntitySet<Value>) -> Vec<Term> {
        let sum = func.result(root);
        let mut terms = Vec::new();
        let mut pending = vec![Term { value: sum, is_subtracted: false }];
        while let Some(term @ Term { value, is_subtracted }) = pending.pop() {
            let is_own = value == sum || (self.uses[value] == 1 && Some(func.def_block(value)) == func.block_of(root));
            let (a, b, subtracts_b) = match func.node_of(value) {
                Node::Add { a, b } if is_own => (a, b, is_subtracted),
                Node::Sub { a, b } if is_own => (a, b, !is_subtracted),
                _ => {
                    terms.push(term);
                    continue;
                }
            };
            is_inner.insert(value);
            pending.extend([Term { value: b, is_subtracted: subtracts_b }, Term { value: a, is_subtracted }]);
        }
        terms
    }

    /// The factors of a term, if both can be had in 16-bit lanes and are needed in no others.
    fn short_factors(&self, func: &Func, term: Term) -> Option<[Value; 2]> {
        let factors @ [_, second] = func.matches(term.value, Op::Mul)?;
        let is_uniform = |factor: Value| func.op_of(factor) == Op::Splat;
        let is_short = |&factor: &Value| {
            self.ranges.of(func, factor).fits(I16)
                && (is_uniform(factor) || (self.uses[factor] == 1 && comes_from(func, factor, I16)))
        };
        let can_negate = is_uniform(second) && self.ranges.of(func, second).low > i16::MIN.into();
        (self.uses[term.value] == 1 && factors.iter().all(is_short) && (can_negate || !term.is_subtracted))
            .then_some(factors)
    }

    fn rewrite(&self, func: &mut Func, root: Inst, terms: &[Term], order: &[u16]) -> bool {
        let (mut paired, mut others) = (Vec::new(), Vec::new());
        for &term in terms {
            match self.short_factors(func, term) {
                Some(factors) => paired.push((term, factors)),
                None => others.push(term),
            }
        }
        if paired.len() < 2 {
            return false;
        }
        if paired.len() % 2 == 1 {
            others.extend(paired.pop().map(|(term, _)| term));
        }
        let ty = func.ty(func.result(root));
        let mut b = func.before(root);
        let mut factors = Vec::new();
        for (term, [x, y]) in paired {
            factors.push([x, if term.is_subtracted { b.unary(Op::Neg, y) } else { y }]);
        }
        let mut sum = b.constant(ty, 0);
        for &[[x1, y1], [x2, y2]] in factors.as_chunks().0 {
            let (xs, ys) = (interleave(&mut b, x1, x2, order), interleave(&mut b, y1, y2, order));
            let products = b.binary(Op::DotPairs, xs, ys);
            sum = b.binary(Op::Add, products, sum);
        }
        let mut places = vec![0; order.len()];
        for (&lane, place) in order.iter().zip(0..) {
            places[usize::from(lane)] = place;
        }
        sum = b.shuffle(sum, sum, &places);
        for Term { value, is_subtracted } in others {
            sum = b.binary(if is_subtracted { Op::Sub } else { Op::Add }, sum, value);
        }
        func.replace(root, &[sum]);
        true
    }
}

/// The order in which 16-bit lanes are cheapest to interleave: of each register, first the low half of each block,
/// and then the high halves. One shuffle of the sum undoes it for all pairs.
fn interleaving_order(machine: &Machine, lanes: u32) -> Vec<u16> {
    let (per_register, per_block) = (machine.vector_bytes as u16 / 2, Machine::BLOCK_BYTES as u16 / 2);
    let mut order: Vec<u16> = (0..lanes as u16).collect();
    order.sort_by_key(|lane| (lane / per_register, lane % per_block >= per_block / 2));
    order
}

/// Lanes whose low halves come from one vector, and whose high halves come from another.
fn interleave(b: &mut Builder, low: Value, high: Value, order: &[u16]) -> Value {
    let ty = b.ty(low);
    let count = ty.lane_count() as u16;
    let [low, high] = [low, high].map(|vector| b.resize(Op::ExtS, I16, vector));
    let pattern: Vec<u16> = order.iter().flat_map(|&lane| [lane, count + lane]).collect();
    let halves = b.shuffle(low, high, &pattern);
    b.bitcast(ty, halves)
}
