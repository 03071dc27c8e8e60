//! What each lane-wise operation means on one lane.

use crate::ir::types::{F32, I16};
use crate::ir::{Combine, FloatCC, IntCC, Op, Type, TypeExt};
use std::cmp::Ordering;

/// One lane of `op`'s result, from that lane of each operand, as zero-extended bits.
///
/// `result` and `operand` are the whole types of the result and of the first operand. A scalar shift
/// count must already be reduced modulo the lane's bits. `Fma` rounds once. Gives `None` where the
/// lane is undefined (or a scalar division traps), and for an operation that is not lane-wise.
pub(crate) fn lane(op: Op, result: Type, operand: Type, args: &[u64]) -> Option<u64> {
    let [a, b, c] = [0, 1, 2].map(|index| args.get(index).copied().unwrap_or(0));
    let truth = |holds: bool| if holds && result.is_vector() { u64::MAX } else { u64::from(holds) };
    let bits = match op {
        Op::CompressOrder => compress_order(a as u8),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::AndNot => a & !b,
        Op::BitSelect => a & b | !a & c,
        Op::Select if a != 0 => b,
        Op::Select => c,
        Op::Icmp(cc) => truth(compare_integers(cc, operand, a, b)),
        Op::Fcmp(cc) => truth(compare_floats(cc, to_f64(operand, a), to_f64(operand, b))),
        _ if operand.has_float_lanes() => float(op, result, operand, [a, b, c])?,
        _ => integer(op, result, operand, a, b)?,
    };
    Some(bits & result.lane_ones())
}

/// What [`Op::Reduce`] gives for these lanes of the scalar type `ty`.
pub(crate) fn reduce(combine: Combine, ty: Type, mut lanes: Vec<u64>) -> Option<u64> {
    while lanes.len() > 1 {
        let high = lanes.split_off(lanes.len() / 2);
        for (low, high) in lanes.iter_mut().zip(high) {
            *low = lane(combine.op(), ty, ty, &[*low, high])?;
        }
    }
    lanes.pop()
}

fn integer(op: Op, result: Type, ty: Type, a: u64, b: u64) -> Option<u64> {
    let bits = ty.lane_bits();
    let (sa, sb) = (ty.signed(a), ty.signed(b));
    let most = (ty.lane_ones() >> 1) as i64;
    let divides = |value: i64| Some(value as u64).filter(|_| !(sa == !most && sb == -1));
    Some(match op.wrapping() {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Neg => a.wrapping_neg(),
        Op::Abs => sa.unsigned_abs(),
        Op::MulHiS => ((i128::from(sa) * i128::from(sb)) >> bits) as u64,
        Op::MulHiU => ((u128::from(a) * u128::from(b)) >> bits) as u64,
        Op::DivS => divides(sa.checked_div(sb)?)?,
        Op::RemS => divides(sa.checked_rem(sb)?)?,
        Op::DivU => a.checked_div(b)?,
        Op::RemU => a.checked_rem(b)?,
        Op::MinS => sa.min(sb) as u64,
        Op::MaxS => sa.max(sb) as u64,
        Op::MinU => a.min(b),
        Op::MaxU => a.max(b),
        Op::AddSatS => sa.saturating_add(sb).clamp(!most, most) as u64,
        Op::SubSatS => sa.saturating_sub(sb).clamp(!most, most) as u64,
        Op::AddSatU => a.saturating_add(b).min(ty.lane_ones()),
        Op::SubSatU => a.saturating_sub(b),
        Op::AvgU => (a | b) - ((a ^ b) >> 1),
        Op::AbsDiffU => a.abs_diff(b),
        Op::MulHiRound => ((i128::from(sa) * i128::from(sb) + (1 << (bits - 2))) >> (bits - 1)) as u64,
        Op::DotPairs => [0, 16].map(|at| I16.signed(a >> at) * I16.signed(b >> at)).iter().sum::<i64>() as u64,
        Op::DotBytes => byte_pairs(a, b).map(|(a, b)| i64::from(a) * i64::from(b as i8)).sum::<i64>() as u64,
        Op::SumAbsDiff => byte_pairs(a, b).map(|(a, b)| u64::from(a.abs_diff(b))).sum(),
        Op::Rotl => {
            let count = b as u32 % bits;
            a << count | a.unbounded_shr(bits - count)
        }
        Op::Bswap => a.swap_bytes() >> (64 - bits),
        Op::Shl | Op::ShrU if b >= bits.into() => 0,
        Op::Shl => a << b,
        Op::ShrU => a >> b,
        Op::ShrS => (sa >> b.min(63)) as u64,
        Op::Clz => (a.leading_zeros() - (64 - bits)).into(),
        Op::Ctz => a.trailing_zeros().min(bits).into(),
        Op::Popcnt => a.count_ones().into(),
        Op::ExtS => sa as u64,
        Op::ExtU | Op::Narrow | Op::MaskNarrow => a,
        Op::NarrowSatS => {
            let most = (result.lane_ones() >> 1) as i64;
            sa.clamp(!most, most) as u64
        }
        Op::NarrowSatU => sa.clamp(0, result.lane_ones() as i64) as u64,
        Op::FromS if result.lane_type() == F32 => (sa as f32).to_bits().into(),
        Op::FromU if result.lane_type() == F32 => (a as f32).to_bits().into(),
        Op::FromS => (sa as f64).to_bits(),
        Op::FromU => (a as f64).to_bits(),
        Op::FromHalf => from_half(a as u16).to_bits().into(),
        _ => return None,
    })
}

fn byte_pairs(a: u64, b: u64) -> impl Iterator<Item = (u8, u8)> {
    a.to_le_bytes().into_iter().zip(b.to_le_bytes())
}

/// Computes in `f64`, which has bits enough that rounding again to `f32` is exact, except for `Fma`.
fn float(op: Op, result: Type, ty: Type, [a, b, c]: [u64; 3]) -> Option<u64> {
    let sign = 1 << (ty.lane_bits() - 1);
    let [x, y, z] = [a, b, c].map(|bits| to_f64(ty, bits));
    let most = (result.lane_ones() >> 1) as i64;
    let limit = 2f64.powi(result.lane_bits() as i32);
    let value = match op {
        Op::FNeg => return Some(a ^ sign),
        Op::FAbs => return Some(a & !sign),
        Op::CopySign => return Some(a & !sign | b & sign),
        Op::MinFast => return Some(if x < y { a } else { b }),
        Op::MaxFast => return Some(if x > y { a } else { b }),
        Op::FMin if x == y => return Some(a | b),
        Op::FMax if x == y => return Some(a & b),
        Op::ToS => return (x.trunc() >= -limit / 2.0 && x < limit / 2.0).then_some(x as i64 as u64),
        Op::ToU => return (x > -1.0 && x < limit).then_some(x as u64),
        Op::ToSatS => return Some((x as i64).clamp(!most, most) as u64),
        Op::ToSatU => return Some((x as u64).min(result.lane_ones())),
        Op::ToHalf => return Some(to_half(f32::from_bits(a as u32)).into()),
        Op::FMin | Op::FMax if x.is_nan() || y.is_nan() => f64::NAN,
        Op::FMin => x.min(y),
        Op::FMax => x.max(y),
        Op::FAdd => x + y,
        Op::FSub => x - y,
        Op::FMul => x * y,
        Op::FDiv => x / y,
        Op::Fma if ty.lane_type() == F32 => (x as f32).mul_add(y as f32, z as f32).into(),
        Op::Fma => x.mul_add(y, z),
        Op::Sqrt => x.sqrt(),
        Op::Rcp => x.recip(),
        Op::Rsqrt => x.sqrt().recip(),
        Op::Floor => x.floor(),
        Op::Ceil => x.ceil(),
        Op::Trunc => x.trunc(),
        Op::Nearest => x.round_ties_even(),
        Op::FloatWiden | Op::FloatNarrow => x,
        _ => return None,
    };
    Some(from_f64(result, value))
}

/// The number in a lane of a float type.
pub(crate) fn to_f64(ty: Type, bits: u64) -> f64 {
    if ty.lane_type() == F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// The bits of a number in a lane of a float type.
pub(crate) fn from_f64(ty: Type, value: f64) -> u64 {
    if ty.lane_type() == F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn compare_integers(cc: IntCC, ty: Type, a: u64, b: u64) -> bool {
    let (sa, sb) = (ty.signed(a), ty.signed(b));
    match cc {
        IntCC::Equal => a == b,
        IntCC::NotEqual => a != b,
        IntCC::SignedLessThan => sa < sb,
        IntCC::SignedLessThanOrEqual => sa <= sb,
        IntCC::SignedGreaterThan => sa > sb,
        IntCC::SignedGreaterThanOrEqual => sa >= sb,
        IntCC::UnsignedLessThan => a < b,
        IntCC::UnsignedLessThanOrEqual => a <= b,
        IntCC::UnsignedGreaterThan => a > b,
        IntCC::UnsignedGreaterThanOrEqual => a >= b,
    }
}

fn compare_floats(cc: FloatCC, x: f64, y: f64) -> bool {
    use FloatCC::*;
    let Some(order) = x.partial_cmp(&y) else {
        return !matches!(
            cc,
            Ordered | Equal | OrderedNotEqual | LessThan | LessThanOrEqual | GreaterThan | GreaterThanOrEqual
        );
    };
    match cc {
        Ordered => true,
        Unordered => false,
        Equal | UnorderedOrEqual => order == Ordering::Equal,
        NotEqual | OrderedNotEqual => order != Ordering::Equal,
        LessThan | UnorderedOrLessThan => order.is_lt(),
        LessThanOrEqual | UnorderedOrLessThanOrEqual => order.is_le(),
        GreaterThan | UnorderedOrGreaterThan => order.is_gt(),
        GreaterThanOrEqual | UnorderedOrGreaterThanOrEqual => order.is_ge(),
    }
}

pub(crate) fn from_half(half: u16) -> f32 {
    let (exponent, fraction) = (u32::from(half >> 10 & 31), u32::from(half & 1023));
    let magnitude = match exponent {
        0 => (fraction as f32 / (1 << 24) as f32).to_bits(),
        31 => 0x7f80_0000 | fraction << 13 | u32::from(fraction != 0) << 22,
        _ => (exponent + 112) << 23 | fraction << 13,
    };
    f32::from_bits(u32::from(half >> 15) << 31 | magnitude)
}

/// Rounds to the nearest half, ties to even.
pub(crate) fn to_half(value: f32) -> u16 {
    let bits = value.abs().to_bits();
    let magnitude = match bits {
        0x7f80_0001.. => 0x7e00 | bits >> 13 & 1023,
        0x4780_0000.. => 0x7c00,
        0x3880_0000.. => (bits - (112 << 23) + 0xfff + (bits >> 13 & 1)) >> 13,
        _ => (value.abs() * (1 << 24) as f32).round_ties_even() as u32,
    };
    (value.to_bits() >> 31 << 15 | magnitude) as u16
}

/// What [`Op::CompressOrder`] gives.
pub(crate) fn compress_order(bits: u8) -> u64 {
    let all = (0..8).rev().filter(|bit| bits >> bit & 1 == 1).fold(0, |all: u64, bit| all << 8 | bit);
    all & 0xffff_ffff | all.unbounded_shl(8 * bits.count_zeros()) & !0xffff_ffff
}
