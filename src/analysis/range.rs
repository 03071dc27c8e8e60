//! The interval that an integer stays in, in every lane, found by looking a few operations back.
//!
//! An operation's exact result lies between what its operands' extremes give. If all of that interval fits the
//! type, nothing wraps and it is the range. Otherwise the value can be anything.

use crate::ir::types::I8;
use crate::ir::{Cfg, Func, IntCC, Node, Op, Type, TypeExt, Value};
use cranelift_entity::SecondaryMap;

/// How many operations back a range is followed, and a condition.
const MOST_DEPTH: u32 = 6;
const MOST_CONDITION_DEPTH: u32 = 4;

/// Both ends are signed and included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Range {
    pub(crate) low: i64,
    pub(crate) high: i64,
}

/// Whether a value is a scalar that is known to be 0 or 1.
pub(crate) fn is_condition(func: &Func, value: Value) -> bool {
    func.ty(value) == I8 && is_zero_or_one(func, value, MOST_CONDITION_DEPTH)
}

fn is_zero_or_one(func: &Func, value: Value, depth: u32) -> bool {
    let holds = |operand: Value| depth > 0 && is_zero_or_one(func, operand, depth - 1);
    match func.node_of(value) {
        Node::Icmp { .. } | Node::Fcmp { .. } | Node::Any { .. } | Node::All { .. } | Node::Const { bits: 0 | 1 } => {
            true
        }
        Node::And { a, b } => holds(a) || holds(b),
        Node::AndNot { a, .. } | Node::WholeGang { condition: a, .. } => holds(a),
        Node::Or { a, b } | Node::Xor { a, b } | Node::Select { taken: a, other: b, .. } => holds(a) && holds(b),
        _ => false,
    }
}

impl Range {
    pub(crate) fn of(func: &Func, value: Value) -> Self {
        Search { func, depth: MOST_DEPTH, known: None }.range(value)
    }

    /// The range of an operation's exact result, before it wraps to its type, if that is known.
    pub(crate) fn before_wrapping(func: &Func, value: Value) -> Option<Self> {
        Search { func, depth: MOST_DEPTH, known: None }.exact(value)
    }

    fn whole(ty: Type) -> Self {
        let high = (ty.lane_ones() >> 1) as i64;
        Self { low: !high, high }
    }

    fn up_to(high: i64) -> Self {
        Self { low: 0, high }
    }

    /// The range of an operation whose extremes come from its operands' extremes. `None` is for an overflow.
    fn corners(self, other: Self, apply: impl Fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let [a, b, c, d] = [
            apply(self.low, other.low)?,
            apply(self.low, other.high)?,
            apply(self.high, other.low)?,
            apply(self.high, other.high)?,
        ];
        Some(Self { low: a.min(b).min(c).min(d), high: a.max(b).max(c).max(d) })
    }

    /// Whether it has no negative number.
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

    /// Whether it fits the lanes of `ty` as unsigned numbers.
    pub(crate) fn fits_unsigned(self, ty: Type) -> bool {
        self.is_natural() && self.high as u64 <= ty.lane_ones()
    }

    /// The result of a comparison, if the ranges settle it.
    pub(crate) fn compare(self, cc: IntCC, other: Self) -> Option<bool> {
        use IntCC::*;
        match cc {
            Equal | NotEqual => (self.high < other.low || other.high < self.low).then_some(cc == NotEqual),
            _ if cc == cc.unsigned() && !(self.is_natural() && other.is_natural()) => None,
            SignedLessThan | UnsignedLessThan => self.is_below(other),
            SignedGreaterThan | UnsignedGreaterThan => other.is_below(self),
            SignedGreaterThanOrEqual | UnsignedGreaterThanOrEqual => self.is_below(other).map(|holds| !holds),
            SignedLessThanOrEqual | UnsignedLessThanOrEqual => other.is_below(self).map(|holds| !holds),
        }
    }

    fn is_below(self, other: Self) -> Option<bool> {
        if self.high < other.low {
            Some(true)
        } else if self.low >= other.high {
            Some(false)
        } else {
            None
        }
    }
}

/// The ranges of all of a function's integer vectors. Each builds on those before it, so they see back any distance.
pub(crate) struct Ranges(SecondaryMap<Value, Option<Range>>);

impl Ranges {
    pub(crate) fn new(func: &Func, cfg: &Cfg) -> Self {
        let mut ranges = Self(func.dense_map());
        let is_wanted =
            |value: Value| func.ty(value).is_vector() && !func.ty(value).is_mask() && !func.ty(value).has_float_lanes();
        for &block in cfg.order() {
            for (index, &param) in func.params(block).iter().enumerate() {
                if is_wanted(param) && cfg.is_plain_join(func, block) {
                    let args = cfg.preds(block).iter().map(|&edge| ranges.of(func, func.edge_arg(edge, index)));
                    ranges.0[param] = args.reduce(|a, b| Range { low: a.low.min(b.low), high: a.high.max(b.high) });
                }
            }
            for inst in func.insts(block) {
                if let &[value] = func.results(inst)
                    && is_wanted(value)
                {
                    ranges.0[value] = Some(ranges.of(func, value));
                }
            }
        }
        ranges
    }

    pub(crate) fn of(&self, func: &Func, value: Value) -> Range {
        Search { func, depth: MOST_DEPTH, known: Some(self) }.range(value)
    }
}

/// A look back from a value. Its methods give `None` where nothing is known.
#[derive(Clone, Copy)]
struct Search<'a> {
    func: &'a Func,
    /// How many more operations it may look through.
    depth: u32,
    known: Option<&'a Ranges>,
}

impl Search<'_> {
    fn range(self, value: Value) -> Range {
        if let Some(range) = self.known.and_then(|known| known.0[value]) {
            return range;
        }
        let ty = self.func.ty(value);
        let exact = match self.func.signed_constant_of(value) {
            Some(number) => Some(Range { low: number, high: number }),
            None if self.depth == 0 => None,
            None => Self { depth: self.depth - 1, ..self }.exact(value),
        };
        exact.filter(|range| range.fits(ty)).unwrap_or(Range::whole(ty))
    }

    /// An operand that could be anything settles most operations, without a look at the other.
    fn bounded(self, value: Value) -> Option<Range> {
        Some(self.range(value)).filter(|&range| range != Range::whole(self.func.ty(value)))
    }

    fn natural(self, value: Value) -> Option<Range> {
        Some(self.range(value)).filter(|range| range.is_natural())
    }

    fn positive(self, value: Value) -> Option<Range> {
        Some(self.range(value)).filter(|range| range.low > 0)
    }

    /// The range of a shift's count, if it is always less than the bits of a lane of `ty`.
    fn count(self, count: Value, ty: Type) -> Option<Range> {
        Some(self.range(count)).filter(|range| range.is_within(0, i64::from(ty.lane_bits()) - 1))
    }

    /// The range of the operation that gives a value, as if its type had any number of bits.
    fn exact(self, value: Value) -> Option<Range> {
        let (func, ty) = (self.func, self.func.ty(value));
        let (op, args) = func.view(value);
        match Node::new(op.wrapping(), &args) {
            Node::Vconst { .. } => {
                let lanes = func.constant_lanes(value)?.into_iter().map(|bits| ty.signed(bits));
                Some(Range { low: lanes.clone().min()?, high: lanes.max()? })
            }
            Node::Param {} => {
                let facts = func.counters[value].filter(|facts| facts.is_natural)?;
                Some(Range::up_to(Range::whole(ty).high >> facts.trailing_zeros << facts.trailing_zeros))
            }
            Node::Splat { scalar } => Some(Self { depth: self.depth + 1, ..self }.range(scalar)),
            Node::Icmp { .. } | Node::Fcmp { .. } | Node::Any { .. } | Node::All { .. } if ty == I8 => {
                Some(Range::up_to(1))
            }
            Node::Clz { .. } | Node::Ctz { .. } | Node::Popcnt { .. } => Some(Range::up_to(ty.lane_bits().into())),
            Node::MaskBits { mask } => Some(Range::up_to(2i64.checked_pow(func.ty(mask).lane_count())? - 1)),
            Node::ExtS { value } | Node::Narrow { value } => Some(self.range(value)),
            Node::ExtU { value } => {
                Some(self.natural(value).unwrap_or(Range::up_to(func.ty(value).lane_ones() as i64)))
            }
            Node::Extract { vector, .. } | Node::ExtractAt { vector, .. } | Node::Part { vector, .. } => {
                Some(self.range(vector))
            }
            Node::Permute { table, .. } => Some(self.range(table)),
            Node::Select { taken, other, .. } => {
                let (taken, other) = (self.bounded(taken)?, self.range(other));
                Some(Range { low: taken.low.min(other.low), high: taken.high.max(other.high) })
            }
            node => self.arithmetic(node).or_else(|| self.bitwise(node, ty)),
        }
    }

    /// The range of `x * weight + y * (whole - weight)`, which is half of what its two terms alone allow.
    fn blend(self, first: Value, second: Value) -> Option<Range> {
        let func = self.func;
        let operands = |value: Value, op: Op| {
            func.def(value).filter(|&inst| func.op(inst).wrapping() == op).map(|inst| func.operands::<2>(inst))
        };
        let ([a, b], [c, d]) = (operands(first, Op::Mul)?, operands(second, Op::Mul)?);
        for (y, rest) in [(c, d), (d, c)] {
            let Some([whole, weight]) = operands(rest, Op::Sub).filter(|&[_, weight]| weight == a || weight == b)
            else {
                continue;
            };
            let (whole, x) = (func.signed_constant_of(whole)?, if weight == a { b } else { a });
            let high = self.natural(x)?.high.max(self.natural(y)?.high).checked_mul(whole)?;
            // Neither product has wrapped if their sum fits.
            let range = Range::up_to(high);
            return (self.range(weight).is_within(0, whole) && range.fits(func.ty(first))).then_some(range);
        }
        None
    }

    fn arithmetic(self, node: Node) -> Option<Range> {
        match node {
            Node::Add { a, b } if let Some(range) = self.blend(a, b).or_else(|| self.blend(b, a)) => Some(range),
            Node::Add { a, b } => self.bounded(a)?.corners(self.range(b), i64::checked_add),
            Node::Sub { a, b } => self.bounded(a)?.corners(self.range(b), i64::checked_sub),
            Node::Mul { a, b } if a == b => {
                let range = self.bounded(a)?;
                Some(Range::up_to(range.corners(range, i64::checked_mul)?.high))
            }
            Node::Mul { a, b } => self.bounded(a)?.corners(self.range(b), i64::checked_mul),
            Node::Neg { value } => Range::up_to(0).corners(self.range(value), i64::checked_sub),
            Node::Abs { value } => {
                let range = self.bounded(value)?;
                Some(Range::up_to(range.high.max(range.low.checked_neg()?)))
            }
            Node::MinS { a, b } => self.range(a).corners(self.range(b), |a, b| Some(a.min(b))),
            Node::MaxS { a, b } => self.range(a).corners(self.range(b), |a, b| Some(a.max(b))),
            Node::MinU { a, b } => Some(Range::up_to(self.natural(b).or_else(|| self.natural(a))?.high)),
            Node::MaxU { a, b } => self.natural(a)?.corners(self.natural(b)?, |a, b| Some(a.max(b))),
            Node::RemU { divisor, .. } => Some(Range::up_to(self.positive(divisor)?.high - 1)),
            Node::RemS { divisor, .. } => {
                let high = self.positive(divisor)?.high - 1;
                Some(Range { low: -high, high })
            }
            Node::DivS { dividend, divisor } => self.range(dividend).corners(self.positive(divisor)?, i64::checked_div),
            Node::DivU { dividend, divisor } if !self.range(dividend).is_natural() => {
                let greatest = self.func.ty(dividend).lane_ones() / self.positive(divisor)?.low as u64;
                Some(Range::up_to(i64::try_from(greatest).ok()?))
            }
            Node::DivU { dividend, divisor } => {
                self.natural(dividend)?.corners(self.positive(divisor)?, i64::checked_div)
            }
            _ => None,
        }
    }

    fn bitwise(self, node: Node, ty: Type) -> Option<Range> {
        match node {
            Node::Shl { value, count } => {
                let times_power = |value: i64, count: i64| value.checked_mul(2i64.checked_pow(count as u32)?);
                self.bounded(value)?.corners(self.count(count, ty)?, times_power)
            }
            Node::ShrS { value, count } => {
                self.range(value).corners(self.count(count, ty)?, |a, count| Some(a >> count))
            }
            Node::ShrU { value, count } => {
                let least_count = self.count(count, ty)?.low;
                let greatest = self.natural(value).map_or(ty.lane_ones(), |range| range.high as u64);
                Some(Range::up_to(i64::try_from(greatest >> least_count).ok()?))
            }
            Node::Not { value } if !ty.is_mask() => {
                let range = self.range(value);
                Some(Range { low: !range.high, high: !range.low })
            }
            Node::And { a, b } => {
                let bounds = [self.natural(a), self.natural(b)].into_iter().flatten();
                Some(Range::up_to(bounds.map(|range| range.high).min()?))
            }
            Node::Or { a, b } | Node::Xor { a, b } => {
                let highest = self.natural(a)?.high | self.natural(b)?.high;
                Some(Range::up_to(u64::MAX.unbounded_shr(highest.leading_zeros()) as i64))
            }
            _ => None,
        }
    }
}
