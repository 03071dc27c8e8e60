//! Arithmetic on the bits of constants, with the results that the generated code would give.
//!
//! A value's bits are zero-extended to 64.

use crate::ir::semantics::{from_half, to_half};
use crate::kernel::{BinaryOp, Comparison, Scalar, UnaryOp};
use std::cmp::Ordering;

/// The bits of the nearest value of a floating-point type.
pub(super) fn float_bits(scalar: Scalar, value: f64) -> u64 {
    const BELOW_FLOAT: u64 = (1 << 29) - 1;
    match scalar {
        Scalar::F16 => {
            // Rounding to odd on the way keeps the result from being rounded twice.
            let bits = value.to_bits();
            to_half(f64::from_bits((bits | ((bits & BELOW_FLOAT) + BELOW_FLOAT)) & !BELOW_FLOAT) as f32).into()
        }
        Scalar::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

pub(super) fn float_value(scalar: Scalar, bits: u64) -> f64 {
    match scalar {
        Scalar::F16 => from_half(bits as u16).into(),
        Scalar::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// The value of an integer or a `bool`.
pub(super) fn integer_value(scalar: Scalar, bits: u64) -> i128 {
    let unused = 64 - 8 * scalar.bytes();
    if scalar.is_signed() { ((bits << unused) as i64 >> unused).into() } else { bits.into() }
}

fn wrapped(scalar: Scalar, value: i128) -> u64 {
    value as u64 & if scalar == Scalar::Bool { 1 } else { u64::MAX >> (64 - 8 * scalar.bytes()) }
}

pub(super) fn convert(from: Scalar, to: Scalar, bits: u64) -> u64 {
    match (from.is_float(), to) {
        _ if from == to => bits,
        (true, Scalar::Bool) => (float_value(from, bits) != 0.0).into(),
        (false, Scalar::Bool) => (bits != 0).into(),
        (true, _) if to.is_float() => float_bits(to, float_value(from, bits)),
        (true, _) => wrapped(to, float_value(from, bits) as i128),
        (false, Scalar::F32) => (integer_value(from, bits) as f32).to_bits().into(),
        (false, _) if to.is_float() => float_bits(to, integer_value(from, bits) as f64),
        (false, _) => wrapped(to, integer_value(from, bits)),
    }
}

pub(super) fn unary(op: UnaryOp, scalar: Scalar, bits: u64) -> u64 {
    match op {
        UnaryOp::Neg if scalar.is_float() => bits ^ 1 << (8 * scalar.bytes() - 1),
        UnaryOp::Neg => wrapped(scalar, -i128::from(bits)),
        UnaryOp::Not => wrapped(scalar, !i128::from(bits)),
    }
}

/// Gives nothing for a division of integers by zero, or a shift by more bits than there are.
pub(super) fn binary(op: BinaryOp, scalar: Scalar, a: u64, b: u64) -> Option<u64> {
    if scalar.is_float() {
        let (a, b) = (float_value(scalar, a), float_value(scalar, b));
        let exact = match op {
            BinaryOp::Add => a + b,
            BinaryOp::Sub => a - b,
            BinaryOp::Mul => a * b,
            BinaryOp::Div => a / b,
            _ => return None,
        };
        return Some(float_bits(scalar, exact));
    }
    let count = (b < 8 * u64::from(scalar.bytes())).then_some(b);
    let (a, b) = (integer_value(scalar, a), integer_value(scalar, b));
    let exact = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a.wrapping_mul(b),
        BinaryOp::Div => a.checked_div(b)?,
        BinaryOp::Rem => a.checked_rem(b)?,
        BinaryOp::Shl => a << count?,
        BinaryOp::Shr => a >> count?,
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
    };
    Some(wrapped(scalar, exact))
}

pub(super) fn compare(comparison: Comparison, scalar: Scalar, a: u64, b: u64) -> bool {
    let ordering = if scalar.is_float() {
        float_value(scalar, a).partial_cmp(&float_value(scalar, b))
    } else {
        Some(integer_value(scalar, a).cmp(&integer_value(scalar, b)))
    };
    match comparison {
        Comparison::Eq => ordering.is_some_and(Ordering::is_eq),
        Comparison::Ne => ordering.is_none_or(Ordering::is_ne),
        Comparison::Lt => ordering.is_some_and(Ordering::is_lt),
        Comparison::Le => ordering.is_some_and(Ordering::is_le),
        Comparison::Gt => ordering.is_some_and(Ordering::is_gt),
        Comparison::Ge => ordering.is_some_and(Ordering::is_ge),
    }
}
