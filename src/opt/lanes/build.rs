//! Builds an address again from its terms: a scalar base, and an index that is as narrow as is safe.

use super::LaneAnalysis;
use super::linear::{Linear, Reading, Term, Terms};
use crate::ir::types::{I32, I64};
use crate::ir::{Builder, Func, Mem, Op, TypeExt, Value};
use crate::opt::range::Range;
use smallvec::SmallVec;

/// The largest scale that a machine's address has.
const MOST_SCALE: i64 = 8;

type TermList = SmallVec<[Term; 4]>;

/// An address as the machine forms it, but for its offset: `base + index * scale`.
pub(crate) struct Address {
    pub(crate) base: Value,
    /// Lanes of `i32` or `i64`. They include the lane constants.
    pub(crate) index: Value,
    pub(crate) scale: u8,
}

/// What an index is summed in.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Width {
    /// 32 bits, which the ranges of its terms prove to be enough.
    Proven,
    /// 32 bits, by `Policy::narrow_addresses`.
    Assumed,
    Wide,
}

impl LaneAnalysis<'_> {
    /// Builds an address that has no varying term, but for its offset and its lane constants.
    pub(crate) fn build_uniform(&self, b: &mut Builder, address: &Linear) -> Value {
        self.sum_uniform(b, &address.terms)
    }

    /// Builds an address for this many lanes, but for its offset.
    pub(crate) fn build_indexed(&self, b: &mut Builder, address: &Linear, lanes: u32) -> Address {
        let all = address.terms.terms.iter().copied();
        let is_varying = |term: &Term| b.ty(term.value).is_vector();
        let varying: TermList = all.clone().filter(is_varying).collect();
        let width = self.index_width(b.func, address, &varying);
        // Unless the varying terms fit on their own, the uniform ones beside them may be what keeps them small.
        let joins =
            |term: &Term| term.wraps() && varying.iter().any(Term::wraps) || width == Width::Assumed && term.in_index;
        let (mut terms, rest): (TermList, _) = all.partition(|term| is_varying(term) || joins(term));
        let base = self.sum_uniform(b, &Terms { terms: rest, ..address.terms });
        let (ty, scale) = (if width == Width::Wide { I64 } else { I32 }.lanes(lanes), scale_of(address, &terms));
        let constants: Vec<u64> = (0..lanes).map(|lane| (address.lane(lane) / scale) as u64).collect();
        let mut index = b.func.constant_vector(ty, &constants);
        if width == Width::Wide {
            collapse_wrapping(b, &mut terms, address.terms.wrapping_scale);
        }
        terms.sort_by_key(|term| self.loops.depth(b.func.def_block(term.value)));
        for term in terms {
            index = add_term(b, index, Term { factor: term.factor / scale, ..term });
        }
        Address { base, index, scale: scale as u8 }
    }

    fn index_width(&self, func: &Func, address: &Linear, varying: &[Term]) -> Width {
        let may_assume = self.narrow_addresses && !varying.iter().any(|term| term.may_cancel);
        let is_word = |term: &Term| match func.ty(term.value).lane_bits() {
            32 => term.reading != Reading::Unsigned || may_assume && term.factor.unsigned_abs() > 1,
            bits => bits < 32,
        };
        let reach = address.lanes.iter().map(|lane| lane.unsigned_abs()).max().unwrap_or(0);
        if !varying.iter().all(is_word) || reach >= 1 << 30 {
            return Width::Wide;
        }
        let bound = |term: &Term| {
            let (ty, range) = (func.ty(term.value), Range::of(func, term.value));
            let most = match term.reading {
                Reading::Unsigned if ty.lane_bits() < 32 => ty.lane_ones(),
                _ => range.high.unsigned_abs().max(range.low.saturating_add(1).unsigned_abs()),
            };
            u128::from(most) * u128::from(term.factor.unsigned_abs())
        };
        let fits = !varying.iter().any(Term::wraps)
            && varying.iter().map(bound).sum::<u128>() + u128::from(reach) < (scale_of(address, varying) as u128) << 31;
        match (fits, may_assume) {
            (true, _) => Width::Proven,
            (false, true) => Width::Assumed,
            (false, false) => Width::Wide,
        }
    }

    /// Sums terms from the outermost loop's inwards, so that what a loop does not change can leave it.
    fn sum_uniform(&self, b: &mut Builder, terms: &Terms) -> Value {
        let mut list = terms.terms.clone();
        collapse_wrapping(b, &mut list, terms.wrapping_scale);
        list.sort_by_key(|term| (self.loops.depth(b.func.def_block(term.value)), term.factor != 1));
        let zero = b.constant(I64, 0);
        list.into_iter().fold(zero, |sum, term| add_term(b, sum, term))
    }
}

/// The largest scale that divides these terms of an address, and its lane constants.
fn scale_of(address: &Linear, terms: &[Term]) -> i64 {
    let parts = terms.iter().map(|term| term.factor).chain(address.lanes.iter().copied());
    let wrapping = if terms.iter().any(Term::wraps) { address.terms.wrapping_scale } else { 0 };
    1 << parts.fold(MOST_SCALE | wrapping as i64, |bits, part| bits | part).trailing_zeros()
}

/// Replaces the wrapping terms with their 32-bit sum.
fn collapse_wrapping(b: &mut Builder, terms: &mut TermList, scale: u64) {
    let wrapping: TermList = terms.iter().filter(|term| term.wraps()).copied().collect();
    let Some(lanes) = wrapping.iter().map(|term| b.ty(term.value).lane_count()).max() else { return };
    let factor = scale.max(1) as i64;
    let zero = b.constant(I32.lanes(lanes), 0);
    let value =
        wrapping.iter().fold(zero, |sum, &term| add_term(b, sum, Term { factor: term.factor / factor, ..term }));
    terms.retain(|term| !term.wraps());
    terms.push(Term { value, reading: Reading::Signed, in_index: true, may_cancel: false, factor });
}

fn add_term(b: &mut Builder, sum: Value, term: Term) -> Value {
    let ty = b.ty(sum);
    let extend = if term.reading == Reading::Unsigned { Op::ExtU } else { Op::ExtS };
    let mut value = b.resize(extend, ty.lane_type(), term.value);
    let (op, factor) = if term.factor < 0 { (Op::Sub, term.factor.wrapping_neg()) } else { (Op::Add, term.factor) };
    // A factor of 12 is 3 and then 4: a machine's address has the second step for free.
    let scale = 1 << factor.trailing_zeros().min(MOST_SCALE.ilog2());
    if factor != scale {
        value = b.with_constant(Op::Mul, value, (factor / scale) as u64);
    }
    if scale != 1 {
        value = b.with_constant(Op::Shl, value, scale.ilog2().into());
    }
    if b.ty(value) != ty {
        value = b.splat(ty, value);
    }
    if op == Op::Add && b.func.constant_of(sum) == Some(0) { value } else { b.binary(op, sum, value) }
}

/// Splits an offset into what an access can hold, and a base that has the rest.
pub(crate) fn near_offset(b: &mut Builder, base: Value, offset: i64) -> (Value, i32) {
    match Mem::near(offset) {
        Some(offset) => (base, offset),
        None => (b.with_constant(Op::Add, base, offset as u64), 0),
    }
}
