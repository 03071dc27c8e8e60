//! What lanes do together: reductions, votes, scans, and moving values between them.

use super::record::{Id, Step};
use super::{Builder, Element, Integer, Number, Operand, PerGang, PerLane, Uniform, Val, Variability, Varying};

impl<'k> Builder<'k> {
    /// Calls a function of the standard library that looks at other lanes.
    #[track_caller]
    fn across_lanes<T: Element, V: Variability>(self, name: &str, args: &[Id]) -> Val<'k, T, V> {
        let result = self.value(Step::library(name), args);
        self.note_sees_lanes();
        result
    }

    /// Each lane's number: `programIndex`.
    #[track_caller]
    pub fn lane_index(self) -> Varying<'k, i32> {
        self.value(Step::LaneIndex, &[])
    }

    /// The gang's width: `programCount`.
    #[track_caller]
    pub fn lane_count(self) -> Uniform<'k, i32> {
        self.value(Step::LaneCount, &[])
    }

    /// A bit for each lane that is on, with lane 0 lowest: `lanemask()`.
    #[track_caller]
    pub fn lane_mask(self) -> Uniform<'k, u64> {
        self.across_lanes("lanemask", &[])
    }

    /// Whether each lane's bit is set. It undoes [`Varying::to_bits`].
    #[track_caller]
    pub fn mask_from_bits(self, bits: impl Operand<'k, u64, Variability = PerGang>) -> Varying<'k, bool> {
        self.value(Step::MaskFromBits, &[bits.to_val(self).id])
    }
}

/// Methods that are a function of the standard library, with no other operand.
macro_rules! of_all_lanes {
    ($($(#[$doc:meta])* $method:ident $name:literal -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> $result {
            self.builder.across_lanes($name, &[self.id])
        }
    )*};
}

/// The same with a uniform `i32`.
macro_rules! with_lane {
    ($($(#[$doc:meta])* $method:ident($operand:ident) -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, $operand: impl Operand<'k, i32, Variability = PerGang>) -> $result {
            self.builder.across_lanes(stringify!($method), &[self.id, $operand.to_val(self.builder).id])
        }
    )*};
}

impl<'k, T: Element> Varying<'k, T> {
    with_lane! {
        /// Its value in one lane.
        extract(lane) -> Uniform<'k, T>;
    }

    /// The same with another value in one lane.
    #[track_caller]
    pub fn insert(
        self,
        lane: impl Operand<'k, i32, Variability = PerGang>,
        value: impl Operand<'k, T, Variability = PerGang>,
    ) -> Self {
        let builder = self.builder;
        builder.across_lanes("insert", &[self.id, lane.to_val(builder).id, value.to_val(builder).id])
    }
}

impl<'k, T: Number> Varying<'k, T> {
    of_all_lanes! {
        /// The sum over the lanes that are on.
        reduce_add "reduce_add" -> Uniform<'k, T>;
        /// The least value in the lanes that are on.
        reduce_min "reduce_min" -> Uniform<'k, T>;
        /// The greatest value in the lanes that are on.
        reduce_max "reduce_max" -> Uniform<'k, T>;
        /// Whether the lanes that are on all have one value.
        reduce_equal "reduce_equal" -> Uniform<'k, bool>;
        /// For each lane, the sum over the earlier lanes that are on.
        exclusive_scan_add "exclusive_scan_add" -> Self;
    }

    with_lane! {
        /// One lane's value in every lane.
        broadcast(lane) -> Self;
        /// Each lane takes the value of the one that is `offset` after it, going round the gang.
        rotate(offset) -> Self;
        /// Like [`Self::rotate`], but a lane beyond the gang gives zero.
        shift(offset) -> Self;
    }

    /// Each lane takes the value of the lane with its number in `from`.
    #[track_caller]
    pub fn shuffle(self, from: impl Operand<'k, i32>) -> Self {
        self.builder.across_lanes("shuffle", &[self.id, self.builder.operand_as::<i32, PerLane>(from)])
    }

    /// Like [`Self::shuffle`], where the lanes of `other` are numbered on from these.
    #[track_caller]
    pub fn shuffle_with(self, other: Self, from: impl Operand<'k, i32>) -> Self {
        self.builder.across_lanes("shuffle", &[self.id, other.id, self.builder.operand_as::<i32, PerLane>(from)])
    }
}

impl<T: Integer> Varying<'_, T> {
    of_all_lanes! {
        /// For each lane, the `&` of the earlier lanes that are on.
        exclusive_scan_and "exclusive_scan_and" -> Self;
        /// For each lane, the `|` of the earlier lanes that are on.
        exclusive_scan_or "exclusive_scan_or" -> Self;
    }
}

impl<'k> Varying<'k, bool> {
    of_all_lanes! {
        /// Whether it holds in any lane that is on.
        any "any" -> Uniform<'k, bool>;
        /// Whether it holds in every lane that is on.
        all "all" -> Uniform<'k, bool>;
        /// Whether it holds in no lane that is on.
        none "none" -> Uniform<'k, bool>;
        /// In how many of the lanes that are on it holds.
        count "popcnt" -> Uniform<'k, i32>;
        /// A bit for each lane that is on and in which it holds, with lane 0 lowest.
        to_bits "packmask" -> Uniform<'k, u64>;
    }
}
