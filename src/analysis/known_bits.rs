//! The bits of an integer that are the same in every lane and on every run, found by looking a few operations back.

use super::range::Range;
use crate::ir::{Func, Node, Type, TypeExt, Value};

/// How many operations back bits are followed.
const MOST_DEPTH: u32 = 4;

/// No bit is in both, and neither has a bit that the lanes lack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct KnownBits {
    pub(crate) zeros: u64,
    pub(crate) ones: u64,
}

impl KnownBits {
    /// Of an integer or a vector of integers.
    pub(crate) fn of(func: &Func, value: Value) -> Self {
        let mut known = Self::search(func, value, MOST_DEPTH);
        let range = Range::of(func, value);
        if range.is_natural() {
            let below_highest = u64::MAX.unbounded_shr(range.high.leading_zeros());
            known.zeros |= !below_highest & func.ty(value).lane_ones();
        }
        known
    }

    /// Whether no bit can be set in both of two values, so that their `or` is their sum.
    pub(crate) fn are_disjoint(func: &Func, a: Value, b: Value) -> bool {
        Self::of(func, a).zeros | Self::of(func, b).zeros == func.ty(a).lane_ones()
    }

    /// How many of the low bits are 0.
    pub(crate) fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    fn exactly(bits: u64) -> Self {
        Self { zeros: !bits, ones: bits }
    }

    fn with_trailing_zeros(count: u32) -> Self {
        Self { zeros: !u64::MAX.unbounded_shl(count), ones: 0 }
    }

    /// What holds of a value that is either of two.
    fn either(self, other: Self) -> Self {
        Self { zeros: self.zeros & other.zeros, ones: self.ones & other.ones }
    }

    fn inverted(self) -> Self {
        Self { zeros: self.ones, ones: self.zeros }
    }

    fn and(self, other: Self) -> Self {
        Self { zeros: self.zeros | other.zeros, ones: self.ones & other.ones }
    }

    fn or(self, other: Self) -> Self {
        self.inverted().and(other.inverted()).inverted()
    }

    /// Applies a change that moves bits, or copies one, to both sets.
    fn moved(self, change: impl Fn(u64) -> u64) -> Self {
        Self { zeros: change(self.zeros), ones: change(self.ones) }
    }

    fn search(func: &Func, value: Value, depth: u32) -> Self {
        let ty = func.ty(value);
        let known = if depth == 0 { Self::default() } else { Self::of_operation(func, value, ty, depth) };
        known.moved(|bits| bits & ty.lane_ones())
    }

    fn of_operation(func: &Func, value: Value, ty: Type, depth: u32) -> Self {
        let of = |operand: Value| Self::search(func, operand, depth - 1);
        let small_count = |count: Value| func.constant_of(count).filter(|&count| count < ty.lane_bits().into());
        let shifted = |value: Value, count: Value, shift: &dyn Fn(Self, u32) -> Self| match small_count(count) {
            Some(count) => shift(of(value), count as u32),
            None => Self::default(),
        };
        match func.node_of(value) {
            Node::Param {} => {
                Self::with_trailing_zeros(func.counters[value].map_or(0, |facts| facts.trailing_zeros.into()))
            }
            Node::Const { bits } => Self::exactly(bits),
            Node::Vconst { .. } => {
                let lanes = func.constant_lanes(value).unwrap_or_default();
                lanes.into_iter().map(Self::exactly).reduce(Self::either).unwrap_or_default()
            }
            Node::Splat { scalar } => Self::search(func, scalar, depth),
            Node::And { a, b } => of(a).and(of(b)),
            Node::AndNot { a, b } => of(a).and(of(b).inverted()),
            Node::Or { a, b } => of(a).or(of(b)),
            Node::Not { value } => of(value).inverted(),
            Node::Xor { a, b } => {
                let (a, b) = (of(a), of(b));
                a.or(b).and(a.and(b).inverted())
            }
            Node::Select { taken, other, .. } => of(taken).either(of(other)),
            Node::MinS { a, b } | Node::MinU { a, b } | Node::MaxS { a, b } | Node::MaxU { a, b } => {
                of(a).either(of(b))
            }
            Node::Shl { value, count } => shifted(value, count, &|known, count| {
                known.moved(|bits| bits << count).and(Self::exactly(u64::MAX << count))
            }),
            Node::ShrU { value, count } => shifted(value, count, &|known, count| {
                known.moved(|bits| bits >> count).and(Self::exactly(ty.lane_ones() >> count))
            }),
            Node::ShrS { value, count } => {
                shifted(value, count, &|known, count| known.moved(|bits| (ty.signed(bits) >> count) as u64))
            }
            Node::Add { a, b } | Node::AddNsw { a, b } | Node::Sub { a, b } | Node::SubNsw { a, b } => {
                Self::with_trailing_zeros(of(a).trailing_zeros().min(of(b).trailing_zeros()))
            }
            Node::Mul { a, b } | Node::MulNsw { a, b } => {
                Self::with_trailing_zeros(of(a).trailing_zeros() + of(b).trailing_zeros())
            }
            Node::ExtU { value } => of(value).and(Self::exactly(func.ty(value).lane_ones())),
            Node::ExtS { value } => of(value).moved(|bits| func.ty(value).signed(bits) as u64),
            Node::Narrow { value } => of(value),
            _ => Self::default(),
        }
    }
}
