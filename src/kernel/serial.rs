//! `foreach_active` and `foreach_unique`: loops over the lanes that are on.

use super::{Comparison, Kernel, Scalar, Unroll, Variable, Write};
use crate::ir::types::I32;
use crate::ir::{Block, Op, Type, TypeExt, Value, Values};

/// In instructions, the largest body of a loop over each lane that is copied for each, and the most for all the copies.
const LARGEST_UNROLLED_BODY: usize = 128;
const LARGEST_UNROLLED_LOOP: usize = 2048;

/// A `foreach_active` or a `foreach_unique` whose body is being built.
pub(crate) struct Serial {
    /// The bits of the lanes that have yet to run.
    remaining: Variable,
    /// Those that will be left after this round.
    later: Value,
    header: Block,
    /// Whether each round has one lane, so that a constant mask gives a constant number of rounds.
    has_one_lane_each: bool,
    /// How many instructions and calls the function had before the loop.
    earlier_size: usize,
    earlier_calls: usize,
}

impl Kernel<'_> {
    /// Opens a loop that runs once for each lane that is on, with that lane alone. Gives its number, an `int32`.
    pub(crate) fn begin_each_lane(&mut self) -> (Serial, Value) {
        let (mut serial, lane) = self.begin_serial();
        serial.has_one_lane_each = true;
        let below = self.with_constant(Op::Sub, serial.later, 1);
        serial.later = self.apply(Op::And, serial.later, below);
        let (numbers, wanted) = (self.lane_numbers(I32, 1), self.broadcast(Scalar::I32, lane));
        let mask = self.compare(Comparison::Eq, Scalar::I32, numbers, wanted);
        self.begin_iteration(mask);
        (serial, lane)
    }

    /// Builds a loop over the lanes that are on. `body` gets that lane of each input, and gives scalars of these types,
    /// from which the varying results are put together.
    pub(crate) fn map_lanes(
        &mut self,
        inputs: &[Value],
        types: &[Type],
        body: impl FnOnce(&mut Kernel, &[Value]) -> Values,
    ) -> Values {
        let variables: Vec<_> = types.iter().map(|ty| self.variable(ty.lanes(self.lanes()))).collect();
        let (serial, lane) = self.begin_each_lane();
        let scalars: Values = inputs
            .iter()
            .map(|&input| if self.is_varying(input) { self.lane_at(input, lane) } else { input })
            .collect();
        for (&variable, scalar) in variables.iter().zip(body(self, &scalars)) {
            let spread = self.broadcast(Scalar::of(self.ty(scalar)), scalar);
            self.set(variable, spread, Write::Assign);
        }
        self.end_serial(serial);
        variables.into_iter().map(|variable| self.get(variable)).collect()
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
        let header = self.begin_header(Unroll::ByCost);
        let later = self.get(remaining);
        let (earlier_size, earlier_calls) = (self.size(), self.calls);
        let serial = Serial { remaining, later, header, has_one_lane_each: false, earlier_size, earlier_calls };
        (serial, self.first_lane(later))
    }

    /// Whether to copy the body for each lane, if the mask turns out to be a constant. Each copy then reads its lane
    /// straight from a register. A call may yet be inlined, so its size is not known.
    fn is_worth_unrolling(&self, serial: &Serial) -> bool {
        let body = self.size() - serial.earlier_size;
        let is_small = body <= LARGEST_UNROLLED_BODY && body * self.lanes() as usize <= LARGEST_UNROLLED_LOOP;
        serial.has_one_lane_each && is_small && self.calls == serial.earlier_calls
    }

    pub(crate) fn end_serial(&mut self, serial: Serial) {
        self.end_iteration();
        self.step_serial(serial);
    }

    /// What [`Self::end_serial`] does after [`Self::end_iteration`].
    pub(crate) fn step_serial(&mut self, serial: Serial) {
        self.ask_to_unroll(if self.is_worth_unrolling(&serial) { Unroll::Fully } else { Unroll::NEVER });
        self.define(serial.remaining, serial.later);
        let exit = self.block();
        let more = self.nonzero(serial.later);
        self.branch(more, serial.header, exit);
        self.seal(serial.header);
        self.enter(exit);
    }
}
