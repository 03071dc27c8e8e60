//! Floating-point arithmetic and rounding.

use super::{Expander, sign_bit};
use crate::ir::types::F32;
use crate::ir::{FloatCC, Node, Op, Type, Value};

impl Expander<'_> {
    pub(super) fn float(&mut self, op: Op, node: Node, ty: Type) -> Option<Value> {
        Some(match node {
            Node::Fma { a, b, addend } => {
                let product = self.binary(Op::FMul, a, b);
                self.binary(Op::FAdd, product, addend)
            }
            Node::CopySign { magnitude, sign } => {
                let (magnitude, sign) = (self.unary(Op::FAbs, magnitude), self.with(Op::And, sign, sign_bit(ty)));
                self.binary(Op::Or, magnitude, sign)
            }
            // The two orders of operands differ only for a NaN, and for zeros of both signs.
            Node::FMin { a, b } => {
                let (one, other) = (self.binary(Op::MinFast, a, b), self.binary(Op::MinFast, b, a));
                self.binary(Op::Or, one, other)
            }
            Node::FMax { a, b } => {
                let (one, other) = (self.binary(Op::MaxFast, a, b), self.binary(Op::MaxFast, b, a));
                let (greater, nan) = (self.binary(Op::And, one, other), self.binary(Op::FAdd, a, b));
                let unordered = self.fcmp(FloatCC::Unordered, a, b);
                self.select(unordered, nan, greater)
            }
            Node::Nearest { value } | Node::Trunc { value } | Node::Floor { value } | Node::Ceil { value } => {
                self.round(op, ty, value)
            }
            _ => return None,
        })
    }

    /// Adding a number whose last bit is worth 1 rounds to the nearest integer. The other roundings are a step from there.
    fn round(&mut self, op: Op, ty: Type, a: Value) -> Value {
        let whole = 2f64.powi(if ty.lane_type() == F32 { 23 } else { 52 });
        let magnitude = self.unary(Op::FAbs, a);
        let raised = self.with_float(Op::FAdd, magnitude, whole);
        let nearest = self.with_float(Op::FSub, raised, whole);
        let stepped = match op {
            Op::Nearest => nearest,
            Op::Trunc => self.step(Op::FSub, FloatCC::GreaterThan, nearest, magnitude),
            _ => {
                let signed = self.binary(Op::CopySign, nearest, a);
                let (step, overshot) =
                    if op == Op::Floor { (Op::FSub, FloatCC::GreaterThan) } else { (Op::FAdd, FloatCC::LessThan) };
                self.step(step, overshot, signed, a)
            }
        };
        let rounded = if op == Op::Floor { stepped } else { self.binary(Op::CopySign, stepped, a) };
        let has_fraction = self.fcmp_with(FloatCC::LessThan, magnitude, whole);
        self.select(has_fraction, rounded, a)
    }

    /// Adds or subtracts 1 where `rounded` compares so with `exact`.
    fn step(&mut self, op: Op, cc: FloatCC, rounded: Value, exact: Value) -> Value {
        let [one, zero] = [1.0, 0.0].map(|number| self.float_constant(self.ty(exact), number));
        let overshot = self.fcmp(cc, rounded, exact);
        let step = self.select(overshot, one, zero);
        self.binary(op, rounded, step)
    }
}
