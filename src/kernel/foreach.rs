//! `foreach` and `foreach_tiled`, `foreach_active` and `foreach_unique`.
//!
//! The body of a `foreach` is built twice: with all lanes on, and for the ragged end.
//!
//! ```text
//! for (i = start; i < start + whole gangs; i += lanes)  body(i + 0 1 2 3 ..., all on)
//! if (i < end)                                          body(i + 0 1 2 3 ..., index < end)
//! ```

use super::{Comparison, Kernel, Scalar, Unroll, Variable};
use crate::ir::types::I32;
use crate::ir::{Block, Op, TypeExt, Value, Values};
use smallvec::SmallVec;

/// With fewer whole gangs than this, the tail is too much of the work to be cold.
const SHORT_ROUNDS: u32 = 4;

/// The uniform `int32` bounds of one dimension. The end is not included.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Range {
    pub(crate) start: Value,
    pub(crate) end: Value,
}

/// How a gang is spread over the dimensions of a `foreach`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Spread {
    /// Along the innermost alone.
    Row,
    /// Over all of them, as in `foreach_tiled`.
    Tile,
}

/// A uniform loop that steps a counter.
#[derive(Clone, Copy)]
struct Counted {
    counter: Variable,
    step: u32,
    header: Block,
    exit: Block,
}

/// A `foreach` whose body is being built.
pub(crate) struct Foreach {
    outer: SmallVec<[Counted; 2]>,
    /// The indices of the outer dimensions.
    indices: Values,
    /// The lanes that are inside the outer dimensions' ranges, if some may not be.
    inside: Option<Value>,
    inner: Counted,
    end: Value,
    /// What each lane adds to the innermost counter.
    offsets: Value,
    /// Once the tail has begun, whether the blocks around it are cold.
    tail: Option<bool>,
    /// Whether the range is known to be so short that the tail is much of the work.
    is_short: bool,
}

/// A `foreach_active` or a `foreach_unique` whose body is being built.
pub(crate) struct Serial {
    /// The bits of the lanes that have yet to run.
    remaining: Variable,
    /// Those that will be left after this round.
    later: Value,
    header: Block,
}

/// How many neighbours along each dimension one gang covers.
fn tile(dimensions: usize, lanes: u32, spread: Spread) -> SmallVec<[u32; 4]> {
    let mut spans = SmallVec::from_elem(1, dimensions);
    for doubling in 0..lanes.ilog2() as usize {
        spans[dimensions - 1 - if spread == Spread::Tile { doubling % dimensions } else { 0 }] *= 2;
    }
    spans
}

impl Kernel<'_> {
    /// Opens a `foreach` over one or more ranges, the outermost first, and gives the varying indices.
    /// Build the body, then call [`Self::repeat_foreach`], and so on for as long as that gives indices.
    pub(crate) fn begin_foreach(&mut self, ranges: &[Range], spread: Spread, unroll: Unroll) -> (Foreach, Values) {
        let spans = tile(ranges.len(), self.lanes(), spread);
        let (&Range { start, end }, outer_ranges) = ranges.split_last().expect("a foreach has a dimension");
        let step = spans[ranges.len() - 1];
        let count = self.apply(Op::Sub, end, start);
        let whole = self.with_constant(Op::And, count, u64::from(step).wrapping_neg());
        let mut whole_end = self.apply(Op::Add, start, whole);
        // An empty range that ends near the least integer can wrap here, unless it starts at a multiple of the step.
        if self.constant_bits(start).is_none_or(|start| start % u64::from(step) != 0) {
            whole_end = self.apply(Op::MinS, whole_end, end);
        }

        let (mut outer, mut indices, mut inside) = (SmallVec::new(), Values::new(), None);
        let mut repeats = self.lanes();
        for (range, &span) in outer_ranges.iter().zip(&spans) {
            repeats /= span;
            let counter = self.variable_with(range.start);
            outer.push(self.begin_counted(counter, range.end, span, Unroll::ByCost));
            let offsets = self.tile_offsets(span, repeats);
            let index = self.lane_indices(counter, offsets);
            indices.push(index);
            if span > 1 {
                let within = self.below(index, range.end);
                inside = Some(inside.map_or(within, |earlier| self.apply(Op::And, earlier, within)));
            }
        }
        if let Some(inside) = inside {
            let all_inside = self.op(Op::All, Scalar::Bool.uniform(), &[inside]);
            whole_end = self.select(all_inside, whole_end, start);
        }

        let counter = self.variable_with(start);
        let inner = self.begin_counted(counter, whole_end, step, unroll);
        let offsets = self.tile_offsets(step, 1);
        let mut all = indices.clone();
        all.push(self.lane_indices(counter, offsets));
        self.begin_iteration(self.all_on);
        let length =
            self.constant_bits(start).zip(self.constant_bits(end)).map(|(start, end)| end.wrapping_sub(start) as u32);
        let is_short = length.is_some_and(|length| length < SHORT_ROUNDS * step);
        (Foreach { outer, indices, inside, inner, end, offsets, tail: None, is_short }, all)
    }

    /// Ends one copy of the body. Gives the indices for another, or closes the `foreach`.
    pub(crate) fn repeat_foreach(&mut self, foreach: &mut Foreach) -> Option<Values> {
        self.end_iteration();
        let Some(cold) = foreach.tail else {
            self.end_counted(foreach.inner);
            return Some(self.begin_tail(foreach));
        };
        if foreach.inside.is_some() {
            self.step_counted(foreach.inner);
        } else {
            self.jump(foreach.inner.exit);
        }
        self.cold = cold;
        self.enter(foreach.inner.exit);
        for &counted in foreach.outer.iter().rev() {
            self.end_counted(counted);
        }
        None
    }

    /// A tile that crosses an outer bound makes a whole row ragged, so the tail is then a loop.
    fn begin_tail(&mut self, foreach: &mut Foreach) -> Values {
        let Counted { counter, step, .. } = foreach.inner;
        foreach.tail = Some(self.set_cold(!foreach.is_short));
        if foreach.inside.is_some() {
            foreach.inner = self.begin_counted(counter, foreach.end, step, Unroll::NEVER);
        } else {
            foreach.inner.exit = self.proceed_below(counter, foreach.end);
        }
        let index = self.lane_indices(counter, foreach.offsets);
        let within = self.below(index, foreach.end);
        let mask = foreach.inside.map_or(within, |inside| self.apply(Op::And, inside, within));
        self.begin_iteration(mask);
        foreach.indices.iter().copied().chain([index]).collect()
    }

    /// Counts up to `span` over the lanes, each number taking `repeats` neighbours.
    fn tile_offsets(&mut self, span: u32, repeats: u32) -> Value {
        let offsets: SmallVec<[u64; 16]> = (0..self.lanes()).map(|lane| (lane / repeats % span).into()).collect();
        self.constant_lanes(I32.lanes(self.lanes()), &offsets)
    }

    fn lane_indices(&mut self, counter: Variable, offsets: Value) -> Value {
        let first = self.get(counter);
        let first = self.broadcast(Scalar::I32, first);
        if self.constant_bits(offsets) == Some(0) { first } else { self.apply(Op::AddNsw, first, offsets) }
    }

    /// Compares what is left of the range, since the lanes beyond its end may have wrapped.
    fn below(&mut self, indices: Value, end: Value) -> Value {
        let end = self.broadcast(Scalar::I32, end);
        let left = self.apply(Op::Sub, end, indices);
        let zero = self.constant(self.ty(left), 0);
        self.compare(Comparison::Gt, Scalar::I32, left, zero)
    }

    /// Goes on if a counter is below `end`, and gives the block to which it goes otherwise.
    fn proceed_below(&mut self, counter: Variable, end: Value) -> Block {
        let (exit, current) = (self.block(), self.get(counter));
        let more = self.compare(Comparison::Lt, Scalar::I32, current, end);
        self.proceed_if(more, exit);
        exit
    }

    fn begin_counted(&mut self, counter: Variable, end: Value, step: u32, unroll: Unroll) -> Counted {
        let header = self.begin_header(unroll);
        Counted { counter, step, header, exit: self.proceed_below(counter, end) }
    }

    fn step_counted(&mut self, counted: Counted) {
        let current = self.get(counted.counter);
        let next = self.with_constant(Op::AddNsw, current, counted.step.into());
        self.define(counted.counter, next);
        self.jump_back(counted.header);
    }

    fn end_counted(&mut self, counted: Counted) {
        self.step_counted(counted);
        self.enter(counted.exit);
    }

    /// Opens a loop that runs once for each lane that is on, with that lane alone. Gives its number, an `int32`.
    pub(crate) fn begin_each_lane(&mut self) -> (Serial, Value) {
        let (mut serial, lane) = self.begin_serial();
        let below = self.with_constant(Op::Sub, serial.later, 1);
        serial.later = self.apply(Op::And, serial.later, below);
        let (numbers, wanted) = (self.lane_numbers(I32, 1), self.broadcast(Scalar::I32, lane));
        let mask = self.compare(Comparison::Eq, Scalar::I32, numbers, wanted);
        self.begin_iteration(mask);
        (serial, lane)
    }

    /// Opens a loop that runs once for each distinct value in the lanes that are on, with the lanes that have it.
    /// Gives that value. Values are the same if their bits are.
    pub(crate) fn begin_each_value(&mut self, values: Value) -> (Serial, Value) {
        let data = self.mask_to_bytes(values);
        let ty = self.ty(data);
        let integers = self.reinterpret(ty.as_int(), data);
        let (mut serial, lane) = self.begin_serial();
        let integer = self.lane_at(integers, lane);
        let wanted = self.splat(ty.as_int(), integer);
        let same = self.compare(Comparison::Eq, Scalar::U64, integers, wanted);
        let mask = self.restrict(self.mask, same);
        let done = self.mask_bits(mask);
        serial.later = self.apply(Op::Xor, serial.later, done);
        let value = self.reinterpret(ty.lane_type(), integer);
        self.begin_iteration(mask);
        (serial, value)
    }

    /// Also gives the first lane that has yet to run. The caller takes the lanes of this round out of `later`.
    fn begin_serial(&mut self) -> (Serial, Value) {
        let all = self.mask_bits(self.mask);
        let remaining = self.variable_with(all);
        let header = self.begin_header(Unroll::NEVER);
        let later = self.get(remaining);
        (Serial { remaining, later, header }, self.first_lane(later))
    }

    pub(crate) fn end_serial(&mut self, serial: Serial) {
        self.end_iteration();
        self.define(serial.remaining, serial.later);
        let exit = self.block();
        let more = self.nonzero(serial.later);
        self.branch(more, serial.header, exit);
        self.builder.seal_block(serial.header);
        self.enter(exit);
    }
}
