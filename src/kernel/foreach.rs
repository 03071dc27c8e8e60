//! `foreach` and `foreach_tiled`.
//!
//! The body is built once, and serves both the whole gangs and the ragged end. `whole_gang` tells them apart:
//!
//! ```text
//! for (i = start; i < end; i += lanes) {
//!     whole = whole_gang(i < the end of the last whole gang)
//!     body(i + [0 1 2 3 ...], whole ? all on : the lanes below end)
//!     if (!whole) break;
//! }
//! ```
//!
//! The `peel_tails` pass makes a copy for each case, once it is settled how the body's floats round.

use super::{Comparison, Kernel, Scalar, Unroll, Variable};
use crate::ir::types::{I8, I32};
use crate::ir::{Block, Op, SourceLoc, TypeExt, Value, Values};
use smallvec::SmallVec;

/// With fewer whole gangs than this, the tail is too much of the work to be cold.
const SHORT_ROUNDS: u64 = 4;

/// The uniform bounds of one dimension. The end is not included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub(crate) start: Value,
    pub(crate) end: Value,
    /// The type of the bounds and the index: an integer of 32 or 64 bits.
    pub(crate) scalar: Scalar,
}

/// How a gang is spread over the dimensions of a `foreach`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spread {
    /// Along the innermost alone.
    Row,
    /// Over all of them, as in `foreach_tiled`.
    Tile,
}

/// The uniform loop over one dimension.
#[derive(Clone, Copy)]
struct Dimension {
    range: Range,
    counter: Variable,
    /// How many neighbours along this dimension one gang covers.
    span: u32,
    header: Block,
    exit: Block,
}

/// A `foreach` whose body is being built.
pub(crate) struct Foreach {
    outer: SmallVec<[Dimension; 2]>,
    inner: Dimension,
    /// Whether all lanes are on in this round.
    is_whole: Value,
    /// Whether a round with lanes off may be followed by another, as in a tile that crosses an outer bound.
    has_ragged_rows: bool,
}

/// How many neighbours along each dimension one gang covers.
fn tile(dimensions: usize, lanes: u32, spread: Spread) -> SmallVec<[u32; 4]> {
    let mut spans = SmallVec::from_elem(1, dimensions);
    for doubling in 0..lanes.ilog2() as usize {
        // A tile doubles each dimension in turn, from the innermost outwards.
        let from_innermost = if spread == Spread::Tile { doubling % dimensions } else { 0 };
        spans[dimensions - 1 - from_innermost] *= 2;
    }
    spans
}

impl Kernel<'_> {
    /// Opens a `foreach` over one or more ranges, the outermost first, and gives the varying indices.
    ///
    /// `observer` is a place where the body's lanes may see one another: by a vote, by moving data between lanes, or by
    /// a uniform effect under varying control. `None` promises that there is none, so that gangs can be merged.
    pub(crate) fn begin_foreach(
        &mut self,
        ranges: &[Range],
        spread: Spread,
        unroll: Unroll,
        observer: Option<SourceLoc>,
    ) -> (Foreach, Values) {
        let spans = tile(ranges.len(), self.lanes(), spread);
        let (&range, outer_ranges) = ranges.split_last().expect("a foreach has a dimension");
        let span = spans[ranges.len() - 1];
        let mut whole_end = self.end_of_whole_gangs(range, span);

        let mut outer = SmallVec::new();
        let mut indices = Values::new();
        // The lanes that are inside the ranges of the outer dimensions.
        let mut inside = self.all_on;
        let mut repeats = self.lanes();
        for (&range, &span) in outer_ranges.iter().zip(&spans) {
            repeats /= span;
            let dimension = self.begin_dimension(range, span, Unroll::ByCost);
            let more = self.counter_is_below(dimension, range.end);
            self.proceed_if(more, dimension.exit);
            indices.push(self.lane_indices(dimension, repeats));
            if span > 1 {
                let in_range = self.lanes_in_range(dimension, repeats);
                inside = self.restrict(inside, in_range);
            }
            outer.push(dimension);
        }
        let has_ragged_rows = inside != self.all_on;
        if has_ragged_rows {
            let all_inside = self.op(Op::All, I8, &[inside]);
            whole_end = self.select(all_inside, whole_end, range.start);
        }

        let inner = self.begin_dimension(range, span, unroll);
        let (counter, observer) =
            (self.get(inner.counter), self.constant(I32, observer.map_or(0, |loc| loc.bits().max(1)).into()));
        self.effect(Op::Foreach, &[counter, observer]);
        let is_whole = self.test_whole_gang(inner, whole_end, has_ragged_rows);
        let mut more = self.counter_is_below(inner, range.end);
        if self.constant_bits(is_whole).is_none() {
            // A whole gang implies that there is more. Saying so lets the copy for whole gangs drop the comparison.
            more = self.apply(Op::Or, more, is_whole);
        }
        self.proceed_if(more, inner.exit);
        indices.push(self.lane_indices(inner, 1));
        let mut mask = self.all_on;
        if self.constant_bits(is_whole) != Some(1) {
            let in_range = if has_ragged_rows { self.lanes_in_range(inner, 1) } else { self.lanes_in_tail(inner) };
            let ragged = self.restrict(inside, in_range);
            mask = self.select(is_whole, mask, ragged);
        }
        self.begin_iteration(mask);
        (Foreach { outer, inner, is_whole, has_ragged_rows }, indices)
    }

    pub(crate) fn end_foreach(&mut self, foreach: Foreach) {
        self.end_iteration();
        self.step_foreach(foreach);
    }

    /// What [`Self::end_foreach`] does after [`Self::end_iteration`].
    pub(crate) fn step_foreach(&mut self, foreach: Foreach) {
        let mut goes_on = foreach.is_whole;
        if foreach.has_ragged_rows {
            let has_more = self.has_another_gang(foreach.inner);
            goes_on = self.apply(Op::Or, has_more, goes_on);
        }
        self.end_dimension(foreach.inner, goes_on);
        for &dimension in foreach.outer.iter().rev() {
            // A step of more than one could pass the largest integer.
            let goes_on = if dimension.span > 1 { self.has_another_gang(dimension) } else { self.constant(I8, 1) };
            self.end_dimension(dimension, goes_on);
        }
    }

    /// How many indices a range has, if its bounds are constants.
    fn constant_length(&self, range: Range) -> Option<u64> {
        let (start, end) = (self.constant_bits(range.start)?, self.constant_bits(range.end)?);
        Some(end.wrapping_sub(start) & range.scalar.uniform().lane_ones())
    }

    /// Where the last gang that lies wholly inside a range ends.
    fn end_of_whole_gangs(&mut self, Range { start, end, scalar }: Range, span: u32) -> Value {
        let length = self.apply(Op::Sub, end, start);
        let whole_length = self.with_constant(Op::And, length, u64::from(span).wrapping_neg());
        let whole_end = self.apply(Op::Add, start, whole_length);
        if self.constant_bits(start).is_some_and(|start| start % u64::from(span) == 0) {
            return whole_end;
        }
        // From any other start, an empty range that ends near the least integer can wrap.
        self.apply(if scalar.is_signed() { Op::MinS } else { Op::MinU }, whole_end, end)
    }

    /// Gives whether all lanes are on in this round.
    fn test_whole_gang(&mut self, inner: Dimension, whole_end: Value, has_ragged_rows: bool) -> Value {
        let (length, span) = (self.constant_length(inner.range), u64::from(inner.span));
        let known = match length {
            _ if has_ragged_rows => None,
            Some(length) if length % span == 0 => Some(self.constant(I8, 1)),
            Some(length) if length < span => Some(self.constant(I8, 0)),
            _ => None,
        };
        let holds = known.unwrap_or_else(|| self.counter_is_below(inner, whole_end));
        let tail_is_rare = length.is_none_or(|length| length >= SHORT_ROUNDS * span);
        let tail_is_rare = self.constant(I8, tail_is_rare.into());
        let marked = self.op(Op::WholeGang, I8, &[holds, tail_is_rare]);
        known.unwrap_or(marked)
    }

    fn begin_dimension(&mut self, range: Range, span: u32, unroll: Unroll) -> Dimension {
        let counter = self.variable_with(range.start);
        let header = self.begin_header(unroll);
        Dimension { range, counter, span, header, exit: self.block() }
    }

    /// Steps the counter and goes round again if `goes_on` holds, and then leaves the loop.
    fn end_dimension(&mut self, dimension: Dimension, goes_on: Value) {
        let current = self.get(dimension.counter);
        let next = self.with_constant(addition(dimension.range.scalar), current, dimension.span.into());
        self.define(dimension.counter, next);
        self.branch(goes_on, dimension.header, dimension.exit);
        self.seal(dimension.header);
        self.enter(dimension.exit);
    }

    fn counter_is_below(&mut self, dimension: Dimension, limit: Value) -> Value {
        let current = self.get(dimension.counter);
        self.compare(Comparison::Lt, dimension.range.scalar, current, limit)
    }

    /// How many indices are left, from the counter on. It is unsigned, so it holds any range's length.
    fn indices_left(&mut self, dimension: Dimension) -> Value {
        let current = self.get(dimension.counter);
        self.apply(Op::Sub, dimension.range.end, current)
    }

    fn has_another_gang(&mut self, dimension: Dimension) -> Value {
        let left = self.indices_left(dimension);
        let span = self.constant(self.ty(left), dimension.span.into());
        self.compare(Comparison::Gt, Scalar::U64, left, span)
    }

    /// What each lane adds to a counter: the numbers below the span, each taking `repeats` neighbouring lanes.
    fn lane_offsets(&mut self, scalar: Scalar, span: u32, repeats: u32) -> Value {
        let offsets: SmallVec<[u64; 16]> = (0..self.lanes()).map(|lane| (lane / repeats % span).into()).collect();
        self.constant_lanes(scalar.varying(self.lanes()), &offsets)
    }

    fn lane_indices(&mut self, dimension: Dimension, repeats: u32) -> Value {
        let scalar = dimension.range.scalar;
        let first = self.get(dimension.counter);
        let first = self.broadcast(scalar, first);
        if dimension.span == 1 {
            return first;
        }
        let offsets = self.lane_offsets(scalar, dimension.span, repeats);
        self.apply(addition(scalar), first, offsets)
    }

    /// The lanes whose index is below the end. The indices themselves cannot tell, as those beyond it may wrap.
    fn lanes_in_range(&mut self, dimension: Dimension, repeats: u32) -> Value {
        let left = self.indices_left(dimension);
        let in_this_gang = self.with_constant(Op::MinU, left, dimension.span.into());
        self.first_indices(dimension, in_this_gang, repeats)
    }

    /// The same for the gang after the last whole one. No counter goes into it, so constant bounds make it a constant.
    fn lanes_in_tail(&mut self, dimension: Dimension) -> Value {
        let length = self.apply(Op::Sub, dimension.range.end, dimension.range.start);
        let left = self.with_constant(Op::And, length, u64::from(dimension.span) - 1);
        self.first_indices(dimension, left, 1)
    }

    /// The lanes that have the first `count` indices of a gang.
    fn first_indices(&mut self, dimension: Dimension, count: Value, repeats: u32) -> Value {
        let count = self.convert(dimension.range.scalar, Scalar::I32, count);
        let count = self.splat(I32.lanes(self.lanes()), count);
        let offsets = self.lane_offsets(Scalar::I32, dimension.span, repeats);
        self.compare(Comparison::Gt, Scalar::I32, count, offsets)
    }
}

/// A signed index that is in use lies inside its range, so it has not overflowed.
fn addition(scalar: Scalar) -> Op {
    if scalar.is_signed() { Op::AddNsw } else { Op::Add }
}
