//! Ranges and known bits.

use super::{evaluate, function, pick, pure_values};
use crate::analysis::known_bits::KnownBits;
use crate::analysis::range::{Range, is_condition};
use crate::ir::types::{I8, I16, I32, I64};
use crate::ir::{Builder, IntCC, Op, TypeExt, Value};
use crate::testing::{edge_value, seeds};
use fastrand::Rng;

#[test]
fn a_sum_of_bytes_is_bounded_until_it_wraps() {
    let (func, [sum, wrapped]) = function(&[I8, I8], |b, bytes| {
        let [x, y] = [bytes[0], bytes[1]].map(|byte| b.resize(Op::ExtU, I16, byte));
        let sum = b.binary(Op::Add, x, y);
        [sum, b.with_constant(Op::Mul, sum, 100)]
    });
    assert_eq!(Range::of(&func, sum), Range { low: 0, high: 510 });
    assert_eq!(Range::of(&func, wrapped), Range { low: -32768, high: 32767 });
    assert_eq!(Range::before_wrapping(&func, wrapped), Some(Range { low: 0, high: 51000 }));
}

#[test]
fn a_blend_of_bytes_fits_sixteen_bits() {
    let (func, [blend, overweight]) = function(&[I8, I8, I8], |b, bytes| {
        let [x, y, weight] = [0, 1, 2].map(|number| b.resize(Op::ExtU, I32, bytes[number]));
        [255, 100].map(|whole| {
            let whole = b.constant(I32, whole);
            let rest = b.binary(Op::Sub, whole, weight);
            let (first, second) = (b.binary(Op::Mul, x, weight), b.binary(Op::Mul, rest, y));
            b.binary(Op::Add, first, second)
        })
    });
    assert_eq!(Range::of(&func, blend), Range { low: 0, high: 255 * 255 });
    assert!(!Range::of(&func, overweight).is_natural());
}

#[test]
fn bits_are_followed_through_shifts_and_products() {
    let (func, [odd, multiple]) = function(&[I16], |b, params| {
        let shifted = b.with_constant(Op::Shl, params[0], 3);
        [b.with_constant(Op::Or, shifted, 1), b.with_constant(Op::Mul, shifted, 6)]
    });
    assert_eq!(KnownBits::of(&func, odd), KnownBits { zeros: 0b110, ones: 1 });
    assert_eq!(KnownBits::of(&func, multiple).trailing_zeros(), 4);
}

/// Adds an operation on some of the values, which are integers with one number of lanes.
fn random_operation(b: &mut Builder, random: &mut Rng, values: &[Value]) -> Value {
    use Op::*;
    let a = values[values.len() - 1 - random.usize(..values.len().min(4))];
    let ty = b.ty(a);
    let other = match random.u8(..4) {
        0 => {
            let any = pick(random, values);
            b.resize(pick(random, &[ExtS, ExtU]), ty.lane_type(), any)
        }
        1 => {
            let lanes: Vec<u64> = (0..ty.lane_count()).map(|_| random.u64(..20)).collect();
            b.func.constant_vector(ty, &lanes)
        }
        _ => b.constant(ty, edge_value(random, ty)),
    };
    match random.u8(..10) {
        0 => b.unary(pick(random, &[Neg, Abs, Not, Clz, Ctz, Popcnt]), a),
        1 => b.resize(pick(random, &[ExtS, ExtU]), pick(random, &[I8, I16, I32, I64]), a),
        2 => {
            let condition = b.icmp(pick(random, IntCC::all()), a, other);
            if ty.is_vector() || random.bool() { b.select(condition, a, other) } else { condition }
        }
        3 => b.with_constant(pick(random, &[Shl, ShrU, ShrS]), a, random.u64(..70)),
        4 => {
            let divisor = b.with_constant(Or, other, 1);
            b.binary(pick(random, &[DivU, RemU]), a, divisor)
        }
        _ => {
            let ops = [Add, AddNsw, Sub, Mul, And, And, AndNot, Or, Xor, MinS, MaxS, MinU, MaxU, Shl, ShrU, ShrS];
            b.binary(pick(random, &ops), a, other)
        }
    }
}

#[test]
fn no_value_leaves_its_range_or_breaks_its_known_bits() {
    let mut bounded = 0;
    for seed in seeds(1500) {
        let mut random = Rng::with_seed(seed);
        let lanes = pick(&mut random, &[1, 4]);
        let types = [I8, I16, I32, I64].map(|ty| ty.lanes(lanes));
        let (func, ()) = function(&types, |b, params| {
            let mut values = params.to_vec();
            for _ in 0..12 {
                values.push(random_operation(b, &mut random, &values));
            }
        });
        let values: Vec<Value> = pure_values(&func).into_iter().filter(|&value| !func.ty(value).is_mask()).collect();
        let clif = func.to_clif();
        for _ in 0..6 {
            let inputs = types.iter().map(|&ty| (0..lanes).map(|_| edge_value(&mut random, ty)).collect()).collect();
            for (value, lanes) in evaluate(&func, &values, inputs) {
                let (ty, range, known) = (func.ty(value), Range::of(&func, value), KnownBits::of(&func, value));
                bounded += usize::from(range.is_natural() && !func.is_constant(value));
                for bits in lanes {
                    let context = format_args!("seed {seed}: {value} is {bits:#x} in\n{clif}");
                    assert!((range.low..=range.high).contains(&ty.signed(bits)), "{range:?}, {context}");
                    assert!(bits & known.zeros == 0 && !bits & known.ones == 0, "{known:x?}, {context}");
                    assert!(!is_condition(&func, value) || bits <= 1, "a condition, {context}");
                }
            }
        }
    }
    assert!(bounded > 0, "nothing was known of any value");
}
