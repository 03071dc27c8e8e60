//! The interval that an integer stays in, in every lane, found by looking a few operations back.

use crate::ir::types::I8;
use crate::ir::{Func, IntCC, Op, Type, TypeExt, Value};

/// How many operations back a range is followed, and a condition.
const DEPTH: u32 = 6;
const CONDITION_DEPTH: u32 = 4;

/// Both ends are signed and included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub(crate) low: i64,
    pub(crate) high: i64,
}

/// Whether a scalar is known to be 0 or 1.
pub(crate) fn is_condition(func: &Func, value: Value) -> bool {
    fn within(func: &Func, value: Value, depth: u32) -> bool {
        let (op, args) = func.view(value);
        let holds = |&arg: &Value| depth > 0 && within(func, arg, depth - 1);
        match op {
            Op::Icmp(_) | Op::Fcmp(_) | Op::Any | Op::All | Op::Const(0 | 1) => true,
            Op::And => args.iter().any(holds),
            Op::AndNot | Op::WholeGang => holds(&args[0]),
            Op::Or | Op::Xor => args.iter().all(holds),
            Op::Select => args[1..].iter().all(holds),
            _ => false,
        }
    }
    func.ty(value) == I8 && within(func, value, CONDITION_DEPTH)
}

impl Range {
    pub(crate) fn of(func: &Func, value: Value) -> Self {
        Self::search(func, value, DEPTH)
    }

    fn whole(ty: Type) -> Self {
        let high = (ty.lane_ones() >> 1) as i64;
        Self { low: !high, high }
    }

    fn search(func: &Func, value: Value, depth: u32) -> Self {
        let ty = func.ty(value);
        let found = func.def(value).filter(|_| depth > 0).and_then(|inst| {
            let op = func.op(inst);
            match op {
                Op::Const(bits) => Some(Self { low: ty.signed(bits), high: ty.signed(bits) }),
                Op::Vconst(_) => {
                    let lanes = func.constant_lanes(value)?.into_iter().map(|bits| ty.signed(bits));
                    Some(Self { low: lanes.clone().min()?, high: lanes.max()? })
                }
                Op::Splat => Some(Self::search(func, func.arg(inst, 0), depth)),
                _ => Self::of_operation(func, op, ty, &func.args(inst), depth - 1),
            }
        });
        found.filter(|range| range.fits(ty)).unwrap_or(Self::whole(ty))
    }

    /// The range of an operation's exact result, before it wraps to its type.
    pub(crate) fn before_wrapping(func: &Func, value: Value) -> Option<Self> {
        let (op, args) = func.view(value);
        Self::of_operation(func, op, func.ty(value), &args, DEPTH)
    }

    fn of_operation(func: &Func, op: Op, ty: Type, args: &[Value], depth: u32) -> Option<Self> {
        let arg = |index: usize| Self::search(func, args[index], depth);
        // An operand that could be anything settles most operations, without a look at the other.
        let bounded = |index: usize| Some(arg(index)).filter(|&range| range != Self::whole(ty));
        let natural = |index: usize| Some(arg(index)).filter(|range| range.is_natural());
        let up_to = |high: i64| Self { low: 0, high };
        let bits = i64::from(ty.lane_bits());
        let count = || Some(arg(1)).filter(|count| count.is_within(0, bits - 1));
        match op.wrapping() {
            Op::Icmp(_) | Op::Fcmp(_) | Op::Any | Op::All if ty == I8 => Some(up_to(1)),
            Op::Clz | Op::Ctz | Op::Popcnt => Some(up_to(bits)),
            Op::MaskBits => Some(up_to(1i64.checked_shl(func.ty(args[0]).lane_count()).filter(|&end| end > 0)? - 1)),
            Op::ExtS | Op::Narrow if args.len() == 1 => Some(arg(0)),
            Op::ExtU => Some(natural(0).unwrap_or(up_to(func.ty(args[0]).lane_ones() as i64))),
            Op::Extract(_) | Op::ExtractAt | Op::Part(_) | Op::Permute => Some(arg(0)),
            Op::Add => bounded(0)?.corners(arg(1), i64::checked_add),
            Op::Sub => bounded(0)?.corners(arg(1), i64::checked_sub),
            Op::Mul => bounded(0)?.corners(arg(1), i64::checked_mul),
            Op::Neg => up_to(0).corners(arg(0), i64::checked_sub),
            Op::Abs => bounded(0).and_then(|a| Some(up_to(a.high.max(a.low.checked_neg()?)))),
            Op::Shl => bounded(0)?.corners(count()?, |a, count| a.checked_mul(2i64.checked_pow(count as u32)?)),
            Op::ShrS => arg(0).corners(count()?, |a, count| Some(a >> count)),
            Op::ShrU => {
                let (count, a) = (count()?, arg(0));
                let high = if a.is_natural() { a.high as u64 } else { ty.lane_ones() };
                Some(up_to(i64::try_from(high >> count.low).ok()?))
            }
            Op::And => match natural(1) {
                Some(b) => Some(up_to(natural(0).map_or(b.high, |a| a.high.min(b.high)))),
                None => Some(up_to(natural(0)?.high)),
            },
            Op::Or | Op::Xor => {
                let high = natural(0)?.high | natural(1)?.high;
                Some(up_to(u64::MAX.checked_shr(high.leading_zeros()).unwrap_or(0) as i64))
            }
            Op::MinS => arg(0).corners(arg(1), |a, b| Some(a.min(b))),
            Op::MaxS => arg(0).corners(arg(1), |a, b| Some(a.max(b))),
            Op::MinU => Some(up_to(natural(1).or_else(|| natural(0))?.high)),
            Op::MaxU => natural(0)?.corners(natural(1)?, |a, b| Some(a.max(b))),
            Op::RemU => Some(up_to(Some(arg(1)).filter(|divisor| divisor.low > 0)?.high - 1)),
            Op::DivU => natural(0)?.corners(Some(arg(1)).filter(|divisor| divisor.low > 0)?, i64::checked_div),
            Op::Select => {
                let (a, b) = (bounded(1)?, arg(2));
                Some(Self { low: a.low.min(b.low), high: a.high.max(b.high) })
            }
            _ => None,
        }
    }

    /// The range of an operation whose extremes come from its operands' extremes.
    fn corners(self, other: Self, apply: impl Fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let values = [
            apply(self.low, other.low)?,
            apply(self.low, other.high)?,
            apply(self.high, other.low)?,
            apply(self.high, other.high)?,
        ];
        Some(Self { low: values.into_iter().min()?, high: values.into_iter().max()? })
    }

    pub(crate) fn is_natural(self) -> bool {
        self.low >= 0
    }

    pub(crate) fn is_within(self, low: i64, high: i64) -> bool {
        low <= self.low && self.high <= high
    }

    /// Whether it fits the lanes of `ty` as signed numbers.
    pub(crate) fn fits(self, ty: Type) -> bool {
        let whole = Self::whole(ty);
        self.is_within(whole.low, whole.high)
    }

    /// The result of a comparison, if the ranges settle it.
    pub(crate) fn compare(self, cc: IntCC, other: Self) -> Option<bool> {
        use IntCC::*;
        let below = |a: Self, b: Self| (a.high < b.low || a.low >= b.high).then_some(a.high < b.low);
        match cc {
            Equal | NotEqual => (self.high < other.low || other.high < self.low).then_some(cc == NotEqual),
            _ if cc == cc.unsigned() && !(self.is_natural() && other.is_natural()) => None,
            SignedLessThan | UnsignedLessThan => below(self, other),
            SignedGreaterThan | UnsignedGreaterThan => below(other, self),
            SignedGreaterThanOrEqual | UnsignedGreaterThanOrEqual => below(self, other).map(|holds| !holds),
            SignedLessThanOrEqual | UnsignedLessThanOrEqual => below(other, self).map(|holds| !holds),
        }
    }
}
