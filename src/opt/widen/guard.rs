//! Builds the tests before a wide loop: that enough rounds are left, and that its arrays do not overlap.

use super::Plan;
use crate::analysis::gang::Rounds;
use crate::analysis::gang::memory::{Order, Separation, Sweep};
use crate::ir::types::{I8, I64};
use crate::ir::{Block, Builder, Edge, Func, IntCC, Op, Value, Values};
use rustc_hash::FxHashMap;

/// Where a wide loop begins.
pub(super) struct Entry {
    /// It runs if the tests hold, and has no terminator yet.
    pub(super) block: Block,
    /// The first values of the header's parameters.
    pub(super) args: Values,
    /// A whole set of rounds is left while the counter is below this.
    pub(super) limit: Value,
    /// Where the rounds that are left go on. It has the header's parameters.
    pub(super) onward: Block,
    /// The number of the first instruction of the tests. All later ones belong to the wide loop.
    pub(super) first_number: usize,
}

/// Replaces the jump that ends `preheader`. The tests ask for at least `least_rounds` rounds, and for a separation.
pub(super) fn build(
    func: &mut Func,
    plan: &Plan,
    preheader: Block,
    least_rounds: u32,
    separation: &Separation,
) -> Entry {
    let Plan { rounds, factor, .. } = plan;
    let jump = Edge::of_jump(func.terminator(preheader));
    let (args, loc) = (func.edge_args(jump), func.loc(func.terminator(rounds.header)));
    let (onward, first_number) = (func.target(jump), func.number_limit());
    func.remove(jump.branch);
    let has_rounds = func.add_block_after(preheader);
    let block = func.add_block_after(has_rounds);
    let mut b = func.at_end(preheader);
    b.loc = loc;
    let start = args[rounds.position];
    let mut guard = Guard { b, rounds, first_values: FxHashMap::from_iter([(rounds.counter, start)]) };

    let bound = guard.first_value(rounds.bound);
    let b = &mut guard.b;
    let [later_steps, least_length] =
        [*factor, least_rounds].map(|count| b.constant(b.ty(start), (rounds.step * i64::from(count - 1)) as u64));
    let (length, limit) = (b.binary(Op::Sub, bound, start), b.binary(Op::Sub, bound, later_steps));
    let (has_one, has_all) =
        (b.icmp(rounds.less, start, bound), b.icmp(IntCC::UnsignedGreaterThan, length, least_length));
    let has_enough = b.binary(Op::And, has_one, has_all);
    b.brif(has_enough, (has_rounds, &[]), (onward, &args));

    // These tests may load what the first round would, so they come after the test that there is one.
    b.go_to_end(has_rounds);
    let mut is_apart = b.constant(I8, 1);
    for &(first, second) in &separation.must_differ {
        let differ = b.icmp(IntCC::NotEqual, first, second);
        is_apart = b.binary(Op::And, is_apart, differ);
    }
    for (first, second) in &separation.must_not_meet {
        let do_not_meet = match separation.order {
            Order::OfRounds if first.stride == second.stride => guard.are_rounds_apart(first, second, *factor),
            Order::Any if first.stays_in_record(second) => {
                let (own, others) = (guard.address(first), guard.address(second));
                let (is_in_place, is_apart) =
                    (guard.b.icmp(IntCC::Equal, own, others), guard.are_wholly_apart(first, second, length));
                guard.b.binary(Op::Or, is_in_place, is_apart)
            }
            _ => guard.are_wholly_apart(first, second, length),
        };
        is_apart = guard.b.binary(Op::And, is_apart, do_not_meet);
    }
    guard.b.brif(is_apart, (block, &[]), (onward, &args));
    Entry { block, args, limit, onward, first_number }
}

struct Guard<'a> {
    b: Builder<'a>,
    rounds: &'a Rounds<'a>,
    /// What values of the loop are in its first round.
    first_values: FxHashMap<Value, Value>,
}

impl Guard<'_> {
    /// Computes a value that is fixed, or has a step, as the first round would.
    fn first_value(&mut self, value: Value) -> Value {
        if let Some(&known) = self.first_values.get(&value) {
            return known;
        }
        if self.rounds.counting.is_outside(self.b.func, value) {
            return value;
        }
        let (op, args) = self.b.func.view(value);
        let args: Values = args.into_iter().map(|arg| self.first_value(arg)).collect();
        let first = self.b.op(op, self.b.ty(value), &args);
        self.first_values.insert(value, first);
        first
    }

    /// The address of a sweep in the first round.
    fn address(&mut self, sweep: &Sweep) -> Value {
        let mut sum = self.b.constant(I64, 0);
        for term in &sweep.terms {
            let value = self.first_value(term.value);
            let value = self.b.resize(term.reading.extension(), I64, value);
            let value = self.b.with_constant(Op::Mul, value, term.factor as u64);
            sum = self.b.binary(Op::Add, sum, value);
        }
        sum
    }

    /// Whether no two of `factor` rounds in a row share a byte, for sweeps that move together.
    fn are_rounds_apart(&mut self, first: &Sweep, second: &Sweep, factor: u32) -> Value {
        let (own, others) = (self.address(first), self.address(second));
        let distance = self.b.binary(Op::Sub, others, own);
        // At a distance strictly between these two, the bytes of one round meet.
        let (low, high) = (first.bytes.start - second.bytes.end, first.bytes.end - second.bytes.start);
        let (stride, reach) = (first.stride.abs(), first.stride.abs() * i64::from(factor - 1));
        let is_near = self.is_within(distance, low - reach + 1, high + reach - 1);
        // Nearer still, a round meets only itself, as when an array is changed in place.
        let is_own_round = self.is_within(distance, high - stride, low + stride);
        let is_far = self.b.with_constant(Op::Xor, is_near, 1);
        self.b.binary(Op::Or, is_far, is_own_round)
    }

    /// Whether a signed number is between two constants, both included.
    fn is_within(&mut self, value: Value, least: i64, greatest: i64) -> Value {
        if greatest < least {
            return self.b.constant(I8, 0);
        }
        let above_least = self.b.with_constant(Op::Sub, value, least as u64);
        let width = self.b.constant(I64, (greatest - least) as u64);
        self.b.icmp(IntCC::UnsignedLessThanOrEqual, above_least, width)
    }

    /// Whether two sweeps share no byte in the whole loop, whose counter has `length` to go.
    fn are_wholly_apart(&mut self, first: &Sweep, second: &Sweep, length: Value) -> Value {
        let length = self.b.resize(Op::ExtU, I64, length);
        let before_last = self.b.with_constant(Op::Sub, length, 1);
        let later_rounds = self.b.with_constant(Op::DivU, before_last, self.rounds.step as u64);
        let [(own_start, own_end), (other_start, other_end)] = [first, second].map(|sweep| {
            let first_round = self.address(sweep);
            let moved = self.b.with_constant(Op::Mul, later_rounds, sweep.stride as u64);
            let last_round = self.b.binary(Op::Add, first_round, moved);
            let (lowest, highest) =
                if sweep.stride < 0 { (last_round, first_round) } else { (first_round, last_round) };
            let start = self.b.with_constant(Op::Add, lowest, sweep.bytes.start as u64);
            (start, self.b.with_constant(Op::Add, highest, sweep.bytes.end as u64))
        });
        let is_below = self.b.icmp(IntCC::SignedLessThanOrEqual, own_end, other_start);
        let is_above = self.b.icmp(IntCC::SignedLessThanOrEqual, other_end, own_start);
        let is_apart = self.b.binary(Op::Or, is_below, is_above);
        // With more rounds than this, those products could wrap.
        let most_rounds = self.b.constant(I64, 1 << 36);
        let is_exact = self.b.icmp(IntCC::UnsignedLessThan, later_rounds, most_rounds);
        self.b.binary(Op::And, is_apart, is_exact)
    }
}
