//! An integer as a sum of terms and constants, and what that form tells about the lanes of an address.

use crate::ir::{Func, TypeExt, Value};
use crate::opt::range::Range;
use smallvec::{SmallVec, smallvec};

/// How a value is read as a 64-bit number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Reading {
    Signed,
    Unsigned,
    /// Only its low 32 bits matter.
    Wrapping,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Term {
    pub(super) value: Value,
    pub(super) reading: Reading,
    /// It came from a narrow varying index, so it may be needed to keep that index's sum small.
    pub(super) in_index: bool,
    /// It is varying, and another part of a 64-bit sum may cancel it, so it cannot be assumed to be small.
    pub(super) may_cancel: bool,
    pub(super) factor: i64,
}

impl Term {
    pub(super) fn wraps(&self) -> bool {
        self.reading == Reading::Wrapping
    }
}

/// All of an address but its constants. Accesses with equal `Terms` are a known distance apart.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Terms {
    pub(super) terms: SmallVec<[Term; 4]>,
    /// What the `Wrapping` terms' sum is scaled by, or 0 if there are none.
    pub(super) wrapping_scale: u64,
}

/// An integer in each lane: `terms + offset + lanes[lane]`.
#[derive(Clone, Debug, Default)]
pub(crate) struct Linear {
    pub(crate) terms: Terms,
    pub(crate) offset: i64,
    /// Starts with 0, and is empty when all lanes have 0.
    pub(crate) lanes: Vec<i64>,
    /// Wrapping terms stand for an unsigned index, which they equal only while it is below 2^31.
    pub(super) assumes_natural: bool,
}

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Linear {
    pub(super) fn term(value: Value, reading: Reading) -> Self {
        let terms = smallvec![Term { value, reading, in_index: false, may_cancel: false, factor: 1 }];
        Self { terms: Terms { terms, wrapping_scale: 0 }, ..Self::default() }
    }

    pub(super) fn scaled(mut self, by: i64) -> Self {
        self.terms.terms.iter_mut().for_each(|term| term.factor = term.factor.wrapping_mul(by));
        self.terms.wrapping_scale = self.terms.wrapping_scale.wrapping_mul(by.unsigned_abs());
        self.offset = self.offset.wrapping_mul(by);
        self.lanes.iter_mut().for_each(|lane| *lane = lane.wrapping_mul(by));
        self
    }

    pub(super) fn plus(mut self, other: Self) -> Self {
        let terms = &mut self.terms.terms;
        for term in other.terms.terms {
            match terms.iter_mut().find(|own| Term { factor: term.factor, ..**own } == term) {
                Some(own) => own.factor = own.factor.wrapping_add(term.factor),
                None => terms.push(term),
            }
        }
        terms.retain(|term| term.factor != 0);
        terms.sort_unstable();
        self.terms.wrapping_scale = gcd(self.terms.wrapping_scale, other.terms.wrapping_scale);
        self.offset = self.offset.wrapping_add(other.offset);
        self.assumes_natural |= other.assumes_natural;
        self.lanes.resize(self.lanes.len().max(other.lanes.len()), 0);
        self.lanes.iter_mut().zip(other.lanes).for_each(|(own, lane)| *own = own.wrapping_add(lane));
        if self.lanes.iter().all(|&lane| lane == 0) {
            self.lanes.clear();
        }
        self
    }

    /// The same low 32 bits, with the smallest constants.
    pub(super) fn modulo_word(mut self) -> Self {
        let factors = self.terms.terms.iter_mut().map(|term| &mut term.factor);
        factors.chain(&mut self.lanes).chain([&mut self.offset]).for_each(|number| *number = (*number as i32).into());
        self.plus(Self::default())
    }

    /// The constant part of one lane, without `offset`.
    pub(crate) fn lane(&self, lane: u32) -> i64 {
        self.lanes.get(lane as usize).copied().unwrap_or(0)
    }

    /// A number that divides the distance between any two lanes' addresses, if a term is varying.
    pub(crate) fn varying_stride(&self, func: &Func) -> Option<u64> {
        let varying = self.terms.terms.iter().filter(|term| func.ty(term.value).is_vector());
        let step = |term: &Term| match term.reading {
            // A sum that wraps keeps only the powers of two among its divisors.
            Reading::Wrapping => {
                self.terms.wrapping_scale
                    << (term.factor / self.terms.wrapping_scale.max(1) as i64).trailing_zeros().min(16)
            }
            _ => term.factor.unsigned_abs(),
        };
        let stride = varying.map(step).reduce(gcd)?;
        Some(self.lanes.iter().fold(stride, |stride, lane| gcd(stride, lane.unsigned_abs())))
    }

    /// Whether the lanes are neighbours of `bytes` each, in order.
    pub(crate) fn is_contiguous(&self, func: &Func, bytes: u32) -> bool {
        let in_order = self.lanes.iter().zip(0..).all(|(&offset, lane)| offset == lane * i64::from(bytes));
        !self.lanes.is_empty() && in_order && self.varying_stride(func).is_none()
    }

    /// Whether no two lanes' `bytes` can overlap.
    pub(crate) fn has_distinct_lanes(&self, func: &Func, bytes: u32) -> bool {
        // Varying terms move a lane by whole multiples of their stride, which cannot close these gaps.
        let stride = Self { lanes: Vec::new(), ..self.clone() }
            .varying_stride(func)
            .map(|stride| stride.clamp(1, 1 << 62) as i64);
        let mut places: Vec<i64> =
            self.lanes.iter().map(|&lane| stride.map_or(lane, |stride| lane.rem_euclid(stride))).collect();
        places.extend(stride);
        places.sort_unstable();
        !self.lanes.is_empty() && places.windows(2).all(|pair| pair[0].abs_diff(pair[1]) >= bytes.into())
    }

    /// The value and the factor of the only varying term, if there is one and it does not wrap.
    pub(crate) fn sole_index(&self, func: &Func) -> Option<(Value, i64)> {
        let mut varying = self.terms.terms.iter().filter(|term| func.ty(term.value).is_vector());
        let (term, None) = (varying.next()?, varying.next()) else { return None };
        (!term.wraps()).then_some((term.value, term.factor))
    }

    /// Each term's value and factor, with the value's range if that is what it is read as.
    pub(crate) fn parts<'a>(&'a self, func: &'a Func) -> impl Iterator<Item = (Value, i64, Option<Range>)> + 'a {
        self.terms.terms.iter().map(|term| {
            let ty = func.ty(term.value);
            let range = match term.reading {
                Reading::Signed => Some(Range::of(func, term.value)),
                Reading::Unsigned => Some(Range { low: 0, high: ty.lane_ones() as i64 }),
                Reading::Wrapping => None,
            };
            (term.value, term.factor, range)
        })
    }
}
