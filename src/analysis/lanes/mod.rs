//! Lane analysis: an address as a sum of uniform terms, varying terms, and a constant for each lane.
//!
//! `p[3*i + 1]` in a `foreach` has only uniform terms, and lane constants 12 apart, so it is a strided
//! access. `p[j]` and `p[j+1]` with a varying `j` have the same terms, so they are one run per lane.
//!
//! Arithmetic on 64 bits wraps just as an address does, so it can always be taken apart. A narrower index is
//! taken apart where it is known not to wrap: by its `nsw` promise or by its range. The sum is then exact.
//!
//! A varying 32-bit index that may wrap, such as an unsigned one, is kept as a *wrapped index*. Its constants
//! tell how far its lanes are from one another, and from those of its neighbours, but never leave it. That rests
//! on the one thing that 32-bit addressing assumes: no array has elements on both sides of the wrap, which would
//! be 2^32 elements apart.

mod linear;

pub(crate) use linear::{Linear, Reading, Term, TermList, Terms, WrappedIndex, WrappedTerms, gcd};

use super::known_bits::KnownBits;
use super::range::Range;
use crate::ir::types::I32;
use crate::ir::{Access, Func, Inst, Loops, Op, Type, TypeExt, Value};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// A value with more terms than this, or further back, stays whole.
const MOST_TERMS: usize = 8;
const MOST_DEPTH: u32 = 24;
/// Wrapped indices are neighbours if their constants differ by less than this.
const NEIGHBOURHOOD: i64 = 1 << 16;

/// How far the offsets of a program reach.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Addressing {
    /// Neighbouring accesses are never 2^32 elements apart.
    #[default]
    Bits32,
    Bits64,
}

/// What a value's form must be true of.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Goal {
    /// Its value as a number.
    Number(Reading),
    /// Only its low 32 bits.
    LowBits,
    /// Its value, with each narrow varying index left whole, as the program computes it.
    AsWritten,
}

pub(crate) struct LaneAnalysis {
    loops: Rc<Loops>,
    addressing: Addressing,
    values: FxHashMap<(Value, Goal), Linear>,
    addresses: FxHashMap<Inst, Rc<Linear>>,
}

impl LaneAnalysis {
    pub(crate) fn new(loops: Rc<Loops>, addressing: Addressing) -> Self {
        Self { loops, addressing, values: FxHashMap::default(), addresses: FxHashMap::default() }
    }

    pub(crate) fn addressing(&self) -> Addressing {
        self.addressing
    }

    /// Where each lane of a gather or a scatter goes, or where any other access starts.
    pub(crate) fn address(&mut self, func: &Func, access: &Access) -> Rc<Linear> {
        if let Some(known) = self.addresses.get(&access.inst) {
            return known.clone();
        }
        let mut address = self.read_address(func, access, Goal::Number(Reading::Signed));
        // Another varying term could make up for a wrap between two lanes, so their distance would be unknown.
        let has_wrapped_lanes = address.wrapped.as_ref().is_some_and(|index| !index.lanes.is_empty());
        if has_wrapped_lanes && address.terms.exact.iter().any(|term| term.is_varying(func)) {
            address = address.exact();
        }
        self.addresses.entry(access.inst).or_insert(Rc::new(address)).clone()
    }

    /// The same address, exactly, with each narrow varying index as one term.
    pub(crate) fn address_as_written(&mut self, func: &Func, access: &Access) -> Linear {
        self.read_address(func, access, Goal::AsWritten)
    }

    fn read_address(&mut self, func: &Func, access: &Access, goal: Goal) -> Linear {
        let mut address = self.read(func, access.address, goal, 0);
        address.offset = address.offset.wrapping_add(access.mem.offset.into());
        if let Some(index) = access.index {
            let lanes = self.widened(func, index.lanes, Reading::Signed, goal, 0);
            address = address.plus(lanes.scaled(index.scale.into()));
        }
        address.pointer = find_pointer(func, access.pointer(func), &address);
        address
    }

    /// A value that is extended to 64 bits, or has them already.
    fn widened(&mut self, func: &Func, value: Value, reading: Reading, goal: Goal, depth: u32) -> Linear {
        let ty = func.ty(value);
        if ty.lane_bits() == 64 {
            return self.read(func, value, goal, depth);
        }
        if goal == Goal::AsWritten && ty.is_vector() {
            return whole(func, value, reading);
        }
        let exact = self.read(func, value, Goal::Number(reading), depth);
        // The lanes that are on are found from the bits of a mask, of which there are 64 at most.
        let may_keep_wrapped = self.addressing == Addressing::Bits32 && ty.lane_type() == I32 && ty.lane_count() <= 64;
        if !may_keep_wrapped || !exact.has_varying_term(func) {
            return exact;
        }
        let low_bits = self.read(func, value, Goal::LowBits, depth);
        let has_near_lanes = low_bits.lanes.iter().all(|lane| lane.abs() < NEIGHBOURHOOD);
        // `p[u]` takes this form too, so that it is the neighbour of `p[u + 1]`.
        let is_unsigned = exact.terms.exact.iter().any(|term| term.reading == Reading::Unsigned);
        let tells_more = !low_bits.has_varying_term(func) || low_bits.offset != exact.offset || is_unsigned;
        if has_near_lanes && tells_more { wrapped(value, reading, low_bits) } else { exact }
    }

    fn read(&mut self, func: &Func, value: Value, goal: Goal, depth: u32) -> Linear {
        if let Op::Const(bits) = func.op_of(value)
            && depth < MOST_DEPTH
        {
            let constant = Linear { offset: as_number(func.ty(value), bits, goal), ..Linear::default() };
            return if goal == Goal::LowBits { constant.modulo_word() } else { constant };
        }
        if let Some(known) = self.values.get(&(value, goal)) {
            return known.clone();
        }
        let parts = if depth < MOST_DEPTH { self.take_apart(func, value, goal, depth + 1) } else { None };
        let linear = match (parts.filter(|parts| parts.terms.exact.len() <= MOST_TERMS), goal) {
            (Some(parts), Goal::LowBits) => parts.modulo_word(),
            (Some(parts), _) => parts,
            (None, Goal::Number(reading)) => whole(func, value, reading),
            (None, _) => whole(func, value, Reading::Signed),
        };
        self.values.insert((value, goal), linear.clone());
        linear
    }

    /// A value in terms of its operands, or `None` if it stays whole.
    fn take_apart(&mut self, func: &Func, value: Value, goal: Goal, depth: u32) -> Option<Linear> {
        let (ty, (op, args)) = (func.ty(value), func.view(value));
        let number = |bits: u64| as_number(ty, bits, goal);
        match (op.wrapping(), &args[..]) {
            (Op::Vconst(_), _) => {
                let lanes = func.constant_lanes(value)?;
                let offset = number(lanes[0]);
                let lanes = lanes.into_iter().map(|bits| number(bits).wrapping_sub(offset)).collect();
                Some(Linear { offset, lanes, ..Linear::default() })
            }
            (Op::Splat, &[scalar]) => Some(self.read(func, scalar, goal, depth)),
            (Op::ExtS, &[narrow]) if ty.lane_bits() == 64 => {
                Some(self.widened(func, narrow, Reading::Signed, goal, depth))
            }
            (Op::ExtU, &[narrow]) if ty.lane_bits() == 64 => {
                Some(self.widened(func, narrow, Reading::Unsigned, goal, depth))
            }
            (Op::Neg, &[operand]) => {
                Some(self.read(func, operand, operands_goal(func, value, goal)?, depth).scaled(-1))
            }
            (Op::Mul, &[operand, factor]) => {
                let factor = func.signed_constant_of(factor)?;
                Some(self.read(func, operand, operands_goal(func, value, goal)?, depth).scaled(factor))
            }
            (Op::Shl, &[operand, count]) => {
                let count = func.constant_of(count).filter(|&count| count < ty.lane_bits().into())?;
                Some(self.read(func, operand, operands_goal(func, value, goal)?, depth).scaled(1 << count))
            }
            // Where no bit is set in both, no carry is lost and nothing wraps.
            (Op::Or, &[first, second]) if func.is_constant(second) && KnownBits::are_disjoint(func, first, second) => {
                Some(self.read(func, first, goal, depth).plus(self.read(func, second, goal, depth)))
            }
            (Op::Add | Op::Sub, &[first, second]) => {
                let goal = operands_goal(func, value, goal)?;
                let sign = if op.wrapping() == Op::Sub { -1 } else { 1 };
                let starts_at_pointer = op == Op::PtrAdd && func.op_of(first) != Op::PtrAdd;
                let (first, second) = (self.read(func, first, goal, depth), self.read(func, second, goal, depth));
                let is_worth_it = starts_at_pointer || self.is_worth_parting(func, value, &first, &second);
                is_worth_it.then(|| first.plus(second.scaled(sign)))
            }
            _ => None,
        }
    }

    /// A sum stays whole when its two sides are alike: rebuilding it could only make it longer.
    fn is_worth_parting(&self, func: &Func, sum: Value, first: &Linear, second: &Linear) -> bool {
        let ty = func.ty(sum);
        let has_constants = [first, second].iter().any(|side| side.offset != 0 || !side.lanes.is_empty());
        if has_constants || ty.is_vector() && ty.lane_bits() == 64 {
            return true;
        }
        let mut terms = first.all_terms().chain(second.all_terms());
        if ty.is_vector() {
            // The uniform terms can then be summed in scalars.
            return !terms.all(|term| term.is_varying(func));
        }
        // The terms of an outer loop can then be summed there.
        let mut depths = terms.map(|term| self.loops.depth(func.def_block(term.value)));
        depths.next().is_none_or(|first| depths.any(|depth| depth != first))
    }
}

fn as_number(ty: Type, bits: u64, goal: Goal) -> i64 {
    if goal == Goal::Number(Reading::Unsigned) { bits as i64 } else { ty.signed(bits) }
}

/// A value as one term.
fn whole(func: &Func, value: Value, reading: Reading) -> Linear {
    let is_natural = reading == Reading::Unsigned && Range::of(func, value).is_natural();
    Linear::term(value, if is_natural { Reading::Signed } else { reading })
}

/// How to read the operands of some arithmetic, or `None` if it may wrap where that matters.
fn operands_goal(func: &Func, value: Value, goal: Goal) -> Option<Goal> {
    let (ty, op) = (func.ty(value), func.op_of(value));
    let Goal::Number(reading) = goal else { return Some(goal) };
    let has_promise = op != op.wrapping() && reading == Reading::Signed;
    let stays_in_range = || {
        let range = Range::before_wrapping(func, value).filter(|range| range.fits(ty));
        range.is_some_and(|range| reading == Reading::Signed || range.is_natural())
    };
    (ty.lane_bits() == 64 || has_promise || stays_in_range()).then_some(Goal::Number(Reading::Signed))
}

/// An index that is widened after it has wrapped, from the form of its low bits.
fn wrapped(value: Value, reading: Reading, low_bits: Linear) -> Linear {
    let Linear { terms, offset, lanes, .. } = low_bits;
    let neighbourhood = (offset + NEIGHBOURHOOD / 2).div_euclid(NEIGHBOURHOOD);
    let wrapped = WrappedTerms { terms: terms.exact, reading, scale: 1, neighbourhood };
    Linear {
        terms: Terms { exact: TermList::new(), wrapped: Some(Box::new(wrapped)) },
        wrapped: Some(Box::new(WrappedIndex { value, offset, lanes: lanes.clone() })),
        offset,
        lanes,
        pointer: None,
    }
}

/// The term of an address that offsets were added to by `iadd_ptr` alone, to give `operand`.
fn find_pointer(func: &Func, mut operand: Value, address: &Linear) -> Option<Value> {
    for _ in 0..=MOST_DEPTH {
        if address.terms.exact.iter().any(|term| term.value == operand && term.factor == 1) {
            return Some(operand);
        }
        match func.view(operand) {
            (Op::PtrAdd | Op::Splat, args) => operand = args[0],
            _ => break,
        }
    }
    None
}
