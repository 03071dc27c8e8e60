//! The integers for which a comparison with a constant holds.
//!
//! If the greatest integer is followed by the least, they are always one run, whether the comparison is signed or not.
//! A number is in a run if `number - start`, as an unsigned number, is less than the run's length. So two comparisons
//! whose runs meet in one run are one comparison.

use crate::ir::{CondCode, IntCC, Type, TypeExt};

/// It is neither empty nor all of its type.
#[derive(Clone, Copy)]
pub(super) struct Interval {
    pub(super) start: u64,
    pub(super) length: u64,
    /// The greatest unsigned number of the type.
    ones: u64,
}

impl Interval {
    /// Where `x cc bound` holds, unless that is everywhere or nowhere.
    pub(super) fn of(ty: Type, cc: IntCC, bound: u64) -> Option<Self> {
        let ones = ty.lane_ones();
        let least = if cc == cc.unsigned() { 0 } else { ones / 2 + 1 };
        let (start, end) = match cc.unsigned() {
            IntCC::Equal => (bound, bound.wrapping_add(1)),
            IntCC::UnsignedLessThan => (least, bound),
            IntCC::UnsignedLessThanOrEqual => (least, bound.wrapping_add(1)),
            _ => return Self::of(ty, cc.complement(), bound).map(Self::outside),
        };
        let length = end.wrapping_sub(start) & ones;
        (length != 0).then_some(Self { start, length, ones })
    }

    pub(super) fn outside(self) -> Self {
        Self {
            start: self.start.wrapping_add(self.length) & self.ones,
            length: self.length.wrapping_neg() & self.ones,
            ..self
        }
    }

    /// The numbers in both, if they are one run.
    pub(super) fn overlap(self, other: Self) -> Option<Self> {
        match (self.cut_at_start_of(other), other.cut_at_start_of(self)) {
            (Some(run), None) | (None, Some(run)) => Some(run),
            (Some(run), Some(_)) if self.start == other.start => Some(run),
            _ => None,
        }
    }

    /// The run that both have from where `other` starts, if that is inside this one.
    fn cut_at_start_of(self, other: Self) -> Option<Self> {
        let skipped = other.start.wrapping_sub(self.start) & self.ones;
        (skipped < self.length).then(|| Self { length: other.length.min(self.length - skipped), ..other })
    }
}
