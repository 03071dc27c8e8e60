//! An integer as a sum of terms and constants, and what that form tells about the lanes of an address.

use crate::analysis::range::Range;
use crate::ir::{Func, Op, TypeExt, Value};
use smallvec::{SmallVec, smallvec};

/// How a value is read as a 64-bit number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Reading {
    Signed,
    Unsigned,
}

impl Reading {
    /// The operation that widens a value that is read so.
    pub(crate) fn extension(self) -> Op {
        if self == Self::Signed { Op::ExtS } else { Op::ExtU }
    }
}

/// A value times a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Term {
    pub(crate) value: Value,
    pub(crate) reading: Reading,
    pub(crate) factor: i64,
}

impl Term {
    pub(crate) fn is_varying(&self, func: &Func) -> bool {
        func.ty(self.value).is_vector()
    }

    /// The least and the greatest that the term can be, in any lane.
    pub(crate) fn range(&self, func: &Func) -> (i128, i128) {
        let (low, high) = match self.reading {
            Reading::Signed => {
                let Range { low, high } = Range::of(func, self.value);
                (low.into(), high.into())
            }
            Reading::Unsigned => (0, i128::from(func.ty(self.value).lane_ones())),
        };
        let (a, b) = (low * i128::from(self.factor), high * i128::from(self.factor));
        (a.min(b), a.max(b))
    }
}

/// Sorted, with each value once.
pub(crate) type TermList = SmallVec<[Term; 4]>;

/// All of an address but its constants. Accesses with equal `Terms` are a known distance apart.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Terms {
    pub(crate) exact: TermList,
    pub(crate) wrapped: Option<Box<WrappedTerms>>,
}

/// A `SmallVec` clones its elements one by one, even where it could copy them.
impl Clone for Terms {
    fn clone(&self) -> Self {
        Self { exact: TermList::from_slice(&self.exact), wrapped: self.wrapped.clone() }
    }
}

/// The terms of a 32-bit index that may wrap before it is widened and scaled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct WrappedTerms {
    /// They are summed modulo 2^32.
    pub(crate) terms: TermList,
    pub(crate) reading: Reading,
    pub(crate) scale: i64,
    /// The high bits of the index's constant. Indices that differ in them could be on either side of the wrap.
    pub(super) neighbourhood: i64,
}

/// The rest of that index, which differs between the accesses that share its terms.
#[derive(Clone, Debug)]
pub(crate) struct WrappedIndex {
    /// The index as the program computes it.
    pub(crate) value: Value,
    /// Its constants before they are scaled. [`Linear::offset`] and [`Linear::lanes`] include them, scaled.
    pub(crate) offset: i64,
    pub(crate) lanes: Vec<i64>,
}

/// An integer in each lane: `terms + offset + lanes[lane]`.
///
/// With a wrapped index that is not the integer's value. It still gives the distance between two lanes that are
/// on, of this address or of another with the same terms.
#[derive(Clone, Debug, Default)]
pub(crate) struct Linear {
    pub(crate) terms: Terms,
    pub(crate) offset: i64,
    /// Starts with 0, and is empty when all lanes have 0.
    pub(crate) lanes: Vec<i64>,
    pub(crate) wrapped: Option<Box<WrappedIndex>>,
    /// The term that the address takes its origin from.
    pub(crate) pointer: Option<Value>,
}

pub(crate) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Terms {
    /// Whether these terms would be those of `other`, if the pointer `own` were the pointer `others`.
    pub(crate) fn equal_but_for(&self, own: Value, other: &Self, others: Value) -> bool {
        let is = |pointer: Value| move |term: &&Term| term.value == pointer && term.factor == 1;
        let have_pointers =
            self.exact.iter().any(|term| is(own)(&term)) && other.exact.iter().any(|term| is(others)(&term));
        let own_rest = self.exact.iter().filter(|term| !is(own)(term));
        let other_rest = other.exact.iter().filter(|term| !is(others)(term));
        have_pointers && own_rest.eq(other_rest) && self.wrapped == other.wrapped
    }
}

/// Arithmetic, which wraps at 64 bits as an address does.
impl Linear {
    pub(super) fn term(value: Value, reading: Reading) -> Self {
        let exact = smallvec![Term { value, reading, factor: 1 }];
        Self { terms: Terms { exact, wrapped: None }, ..Self::default() }
    }

    pub(super) fn scaled(mut self, by: i64) -> Self {
        let factors = self.terms.exact.iter_mut().map(|term| &mut term.factor);
        let wrapped_scale = self.terms.wrapped.as_mut().map(|wrapped| &mut wrapped.scale);
        for number in factors.chain(wrapped_scale).chain(&mut self.lanes).chain([&mut self.offset]) {
            *number = number.wrapping_mul(by);
        }
        self.tidied()
    }

    pub(super) fn plus(mut self, mut other: Self) -> Self {
        if self.wrapped.is_some() {
            other = other.exact();
        } else {
            (self.terms.wrapped, self.wrapped) = (other.terms.wrapped, other.wrapped);
        }
        for term in other.terms.exact {
            let is_alike = |own: &&mut Term| (own.value, own.reading) == (term.value, term.reading);
            match self.terms.exact.iter_mut().find(is_alike) {
                Some(own) => own.factor = own.factor.wrapping_add(term.factor),
                None => self.terms.exact.push(term),
            }
        }
        self.offset = self.offset.wrapping_add(other.offset);
        self.lanes.resize(self.lanes.len().max(other.lanes.len()), 0);
        for (own, added) in self.lanes.iter_mut().zip(other.lanes) {
            *own = own.wrapping_add(added);
        }
        self.tidied()
    }

    /// The same low 32 bits, with the smallest constants.
    pub(super) fn modulo_word(mut self) -> Self {
        let factors = self.terms.exact.iter_mut().map(|term| &mut term.factor);
        for number in factors.chain(&mut self.lanes).chain([&mut self.offset]) {
            *number = (*number as i32).into();
        }
        self.tidied()
    }

    fn tidied(mut self) -> Self {
        self.terms.exact.retain(|term| term.factor != 0);
        self.terms.exact.sort_unstable();
        if self.lanes.iter().all(|&lane| lane == 0) {
            self.lanes.clear();
        }
        self
    }

    /// The same address with its wrapped index, if it has one, as a single term. That form is the address's value.
    pub(crate) fn exact(&self) -> Self {
        let mut rest = self.clone();
        let (Some(terms), Some(index)) = (rest.terms.wrapped.take(), rest.wrapped.take()) else { return rest };
        let constants = Self { offset: index.offset, lanes: index.lanes, ..Self::default() };
        let whole_index = Self::term(index.value, terms.reading).plus(constants.scaled(-1));
        rest.plus(whole_index.scaled(terms.scale))
    }
}

/// What the form tells.
impl Linear {
    /// The constant part of one lane, without `offset`.
    pub(crate) fn lane(&self, lane: u32) -> i64 {
        self.lanes.get(lane as usize).copied().unwrap_or(0)
    }

    /// Every term, with the factor that it has in the address.
    pub(crate) fn all_terms(&self) -> impl Iterator<Item = Term> + '_ {
        let wrapped = self.terms.wrapped.iter().flat_map(|wrapped| {
            wrapped.terms.iter().map(|&term| Term { factor: term.factor.wrapping_mul(wrapped.scale), ..term })
        });
        self.terms.exact.iter().copied().chain(wrapped)
    }

    /// If it has none, its lanes are constant distances apart.
    pub(crate) fn has_varying_term(&self, func: &Func) -> bool {
        self.all_terms().any(|term| term.is_varying(func))
    }

    /// A number that divides all that the varying terms can add to a lane. It is 0 if there are none.
    fn stride_of_terms(&self, func: &Func) -> u64 {
        let stride_of = |terms: &TermList| {
            let varying = terms.iter().filter(|term| term.is_varying(func));
            varying.fold(0, |stride, term| gcd(stride, term.factor.unsigned_abs()))
        };
        let mut stride = stride_of(&self.terms.exact);
        if let Some(wrapped) = &self.terms.wrapped
            && let inner @ 1.. = stride_of(&wrapped.terms)
        {
            // A sum that wraps keeps only the powers of two among its divisors.
            let scale = wrapped.scale.unsigned_abs();
            stride = gcd(stride, scale.checked_mul(1 << inner.trailing_zeros()).unwrap_or(scale));
        }
        stride
    }

    /// A number that divides the distance between any two lanes. It is 0 if all lanes are equal.
    pub(crate) fn lane_stride(&self, func: &Func) -> u64 {
        self.lanes.iter().fold(self.stride_of_terms(func), |stride, lane| gcd(stride, lane.unsigned_abs()))
    }

    /// Whether lane `n` has the constant `n * stride`, in all of `count` lanes.
    pub(crate) fn has_lanes_in_steps(&self, count: u32, stride: i64) -> bool {
        (0..count).all(|lane| self.lane(lane) == stride.wrapping_mul(lane.into()))
    }

    /// Whether no two lanes' `bytes` can overlap.
    pub(crate) fn has_distinct_lanes(&self, func: &Func, bytes: u32) -> bool {
        let mut places = self.lanes.clone();
        if self.has_varying_term(func) {
            // Varying terms move a lane by whole multiples of their stride, which cannot close these gaps.
            let Ok(stride @ 1..) = i64::try_from(self.stride_of_terms(func)) else { return false };
            places.iter_mut().for_each(|place| *place = place.rem_euclid(stride));
            places.push(stride);
        }
        places.sort_unstable();
        !self.lanes.is_empty() && places.windows(2).all(|pair| pair[0].abs_diff(pair[1]) >= bytes.into())
    }

    /// The varying term of an [exact](Self::exact) address, if it has just one.
    pub(crate) fn sole_varying_term(&self, func: &Func) -> Option<Term> {
        let mut varying = self.terms.exact.iter().filter(|term| term.is_varying(func));
        match (varying.next(), varying.next()) {
            (Some(&term), None) => Some(term),
            _ => None,
        }
    }
}
