//! Tests that stop a kernel: assertions, and the checks of a division.

use super::{BinaryOp, Comparison, Kernel, Scalar};
use crate::ir::types::I64;
use crate::ir::{Block, Op, Symbol, TypeExt, Value};
use crate::source::Trap;

/// The code for a failure, while it is being built.
pub(crate) struct Failure {
    /// Where the kernel goes on if it has not failed.
    rest: Block,
    was_cold: bool,
}

impl Kernel<'_> {
    /// Tells a host that is waiting for failures of this one. `message` is text to show in place of the trap's own.
    pub(crate) fn report_failure(&mut self, trap: Trap, message: Option<Symbol>) {
        let message = match message {
            Some(text) => self.symbol_address(text),
            None => self.constant(I64, 0),
        };
        self.effect(Op::Fail(trap.number()), &[message]);
    }

    /// Stops the kernel if a `bool` is true in any lane that is on.
    pub(crate) fn fail_if(&mut self, condition: Value, trap: Trap, message: Option<Symbol>) {
        let failure = self.begin_failure(condition);
        self.report_failure(trap, message);
        self.end_failure(failure);
    }

    /// Opens code that runs if a `bool` is true in any lane that is on, and that ends in a trap.
    pub(crate) fn begin_failure(&mut self, condition: Value) -> Failure {
        let fails = self.any_active(condition);
        let (failure, rest) = (self.block(), self.block());
        self.branch(fails, failure, rest);
        let was_cold = self.set_cold(true);
        self.enter(failure);
        Failure { rest, was_cold }
    }

    pub(crate) fn end_failure(&mut self, Failure { rest, was_cold }: Failure) {
        self.end_with_trap();
        self.restore_cold(was_cold);
        self.enter(rest);
    }

    pub(crate) fn checks_divisions(&self) -> bool {
        self.settings.division_checks
    }

    /// Stops the kernel before an integer division that has no result in some lane that is on.
    pub(super) fn check_division(&mut self, scalar: Scalar, dividend: Value, divisor: Value) {
        let ty = self.ty(divisor);
        let minus_one = ty.lane_ones();
        let known = self.constant_bits(divisor);
        if known.is_none_or(|bits| bits == 0) {
            let is_zero = self.equals(scalar, divisor, 0);
            self.fail_if(is_zero, Trap::DivisionByZero, None);
        }
        if scalar.is_signed() && known.is_none_or(|bits| bits == minus_one) {
            let negates = self.equals(scalar, divisor, minus_one);
            let is_least = self.equals(scalar, dividend, 1 << (ty.lane_bits() - 1));
            let overflows = self.binary(BinaryOp::And, Scalar::Bool, negates, is_least);
            self.fail_if(overflows, Trap::Overflow, None);
        }
    }

    fn equals(&mut self, scalar: Scalar, value: Value, bits: u64) -> Value {
        let constant = self.constant(self.ty(value), bits);
        self.compare(Comparison::Eq, scalar, value, constant)
    }
}
