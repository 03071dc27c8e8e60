//! The arithmetic on lane numbers that the rules of `lanes.isle` need.

use crate::ir::{ANY_LANE, Func, Op, Pattern, Type, Value};

/// A shuffle, seen without the lanes that it takes from an undefined operand.
pub(super) struct Shuffle<'f> {
    func: &'f Func,
    pattern: Pattern,
    operands: [Value; 2],
}

impl<'f> Shuffle<'f> {
    pub(super) fn new(func: &'f Func, pattern: Pattern, a: Value, b: Value) -> Self {
        Self { func, pattern, operands: [a, b] }
    }

    /// For each lane of the result, the operand and the lane of it that it is, unless it is undefined.
    pub(super) fn sources(&self) -> impl Iterator<Item = Option<(Value, usize)>> + '_ {
        let count = self.func.ty(self.operands[0]).lane_count() as usize;
        let defined = self.operands.map(|operand| (self.func.op_of(operand) != Op::Undef).then_some(operand));
        self.func.pattern(self.pattern).iter().map(move |&lane| match lane {
            ANY_LANE => None,
            _ => defined[usize::from(lane) / count].map(|operand| (operand, usize::from(lane) % count)),
        })
    }

    /// The operand that all defined lanes come from.
    pub(super) fn only_source(&self) -> Option<Value> {
        let mut operands = self.sources().flatten().map(|(operand, _)| operand);
        let first = operands.next()?;
        operands.all(|operand| operand == first).then_some(first)
    }

    pub(super) fn keeps_places(&self) -> bool {
        self.sources().enumerate().all(|(place, source)| source.is_none_or(|(_, lane)| lane == place))
    }

    /// The result's lanes, if all that it reads is constant. An undefined lane repeats a defined one.
    pub(super) fn constant_lanes(&self) -> Option<Vec<u64>> {
        let constants = self.operands.map(|operand| self.func.constant_lanes(operand));
        let bits_of = |(operand, lane): (Value, usize)| {
            constants[usize::from(operand != self.operands[0])].as_ref().map(|lanes| lanes[lane])
        };
        let filler = bits_of(self.sources().flatten().next()?)?;
        self.sources().map(|source| source.map_or(Some(filler), bits_of)).collect()
    }

    /// The lanes that it takes, in terms of the operands of its only source, which is a shuffle too.
    pub(super) fn composed_with(&self, inner: Pattern) -> Vec<u16> {
        let inner = self.func.pattern(inner);
        self.sources().map(|source| source.map_or(ANY_LANE, |(_, lane)| inner[lane])).collect()
    }
}

/// How many pieces of one type make up a vector of another. It is 0 if the piece is the larger.
pub(super) fn pieces_in(whole: Type, piece: Type) -> u32 {
    whole.lane_count() / piece.lane_count()
}
