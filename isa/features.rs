//! Sets of processor features.

/// A set of features, one bit each. Each back end names its own, in the bits that are not named here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Features(pub(super) u64);

impl Features {
    /// Only what every processor of the architecture has.
    pub(super) const NONE: Self = Self(0);
    /// Fused multiply-add.
    pub(super) const FMA: Self = Self(1 << 4);
    /// An instruction that gives random numbers.
    pub(super) const RANDOM: Self = Self(1 << 5);

    pub(super) const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(super) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether all of `other` is in this set.
    pub(super) fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}
