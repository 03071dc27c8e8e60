//! Every lane-wise operation at every lane type, on all pairs of edge values.

use super::{Loaded, agree, compile, edge_values, module, settings, targets};
use crate::ir::types::{F32, F64, I8, I16, I32, I64};
use crate::ir::{FloatCC, IntCC, Mem, Op, Type, TypeExt, lane_from_bytes, semantics};
use crate::isa::Target;
use crate::testing::{Random, seeds};

const INTEGERS: [Type; 4] = [I8, I16, I32, I64];
const FLOATS: [Type; 2] = [F32, F64];
const WIDTHS: [u32; 7] = [1, 2, 4, 8, 16, 32, 64];
/// The room for each operand and for the result.
const SLOT: usize = 512;

/// An operation, the number of its operands, their lane type, and the result's lane type.
type Signature = (Op, usize, Type, Type);

pub(super) fn signatures() -> Vec<Signature> {
    use Op::*;
    let mut all = Vec::new();
    let mut add = |ops: &[Op], count, from: &[Type], to: &dyn Fn(Type) -> Vec<Type>| {
        for (&op, &from) in ops.iter().flat_map(|op| from.iter().map(move |from| (op, from))) {
            all.extend(to(from).into_iter().map(|to| (op, count, from, to)));
        }
    };
    let same = &|ty| vec![ty];
    add(&[Neg, Abs, Not, Clz, Ctz, Popcnt, Bswap], 1, &INTEGERS, same);
    add(&[Add, Sub, Mul, MulHiS, MulHiU, DivS, DivU, RemS, RemU, MinS, MinU, MaxS, MaxU, AvgU], 2, &INTEGERS, same);
    add(&[AddSatS, AddSatU, SubSatS, SubSatU, And, Or, Xor, AndNot, Shl, ShrU, ShrS], 2, &INTEGERS, same);
    add(&[Rotl, AbsDiffU, MulHiRound], 2, &INTEGERS, same);
    add(&[DotPairs, DotBytes], 2, &[I32], same);
    add(&[SumAbsDiff], 2, &[I64], same);
    add(&[BitSelect], 3, &INTEGERS, same);
    add(&IntCC::all().iter().map(|&cc| Icmp(cc)).collect::<Vec<_>>(), 2, &INTEGERS, same);
    add(&[FNeg, FAbs, Sqrt, Floor, Ceil, Trunc, Nearest], 1, &FLOATS, same);
    add(&[FAdd, FSub, FMul, FDiv, CopySign, FMin, FMax, MinFast, MaxFast], 2, &FLOATS, same);
    add(&[Fma], 3, &FLOATS, same);
    add(&FloatCC::all().iter().map(|&cc| Fcmp(cc)).collect::<Vec<_>>(), 2, &FLOATS, same);
    add(&[ExtS, ExtU], 1, &INTEGERS, &|from| INTEGERS.into_iter().filter(|to| to.bits() > from.bits()).collect());
    add(&[Narrow, NarrowSatS, NarrowSatU], 1, &INTEGERS, &|from| {
        INTEGERS.into_iter().filter(|to| to.bits() < from.bits()).collect()
    });
    add(&[FromS, FromU], 1, &INTEGERS, &|_| FLOATS.into());
    add(&[ToS, ToU, ToSatS, ToSatU], 1, &FLOATS, &|_| INTEGERS.into());
    all.extend([(FloatWiden, 1, F32, F64), (FloatNarrow, 1, F64, F32), (FromHalf, 1, I16, F32), (ToHalf, 1, F32, I16)]);
    all.extend([(Rcp, 1, F32, F32), (Rsqrt, 1, F32, F32)]);
    all
}

/// How the second operand is given.
#[derive(Clone, Copy, Debug)]
enum Second {
    Lanes,
    /// One value for all lanes, and for a shift a scalar.
    Uniform,
    Splat,
    Constant(u64),
    /// Constants that differ from lane to lane, which this seed gives.
    Constants(u64),
}

struct Case {
    signature: Signature,
    width: u32,
    second: Second,
    target: Target,
}

impl Case {
    fn is_shift(&self) -> bool {
        matches!(self.signature.0, Op::Shl | Op::ShrU | Op::ShrS | Op::Rotl)
    }

    fn has_scalar_count(&self) -> bool {
        self.is_shift() && (self.width == 1 || matches!(self.second, Second::Uniform | Second::Constant(_)))
    }

    fn constants(&self, seed: u64) -> Vec<u64> {
        let (mut random, edges) = (Random::new(seed), edge_values(self.signature.2));
        (0..self.width).map(|_| random.pick(&edges)).collect()
    }

    /// Compiles the operation, if this processor can run it. A comparison is made visible by choosing between the
    /// first operand and the third.
    fn load(&self) -> Option<Loaded> {
        let (op, count, from, to) = self.signature;
        let [from, to] = [from, to].map(|lane| lane.lanes(self.width));
        let module = module(|builder, pointer| {
            let mut load = |ty, index: usize| builder.op(Op::Load(Mem::at((index * SLOT) as i32)), ty, &[pointer]);
            let (mut args, uniform) = ([0, 1, 2].map(|index| load(from, index)), load(from.lane_type(), 1));
            args[1] = match self.second {
                Second::Constant(bits) => builder.constant(if self.is_shift() { from.lane_type() } else { from }, bits),
                Second::Constants(seed) => builder.func.constant_vector(from, &self.constants(seed)),
                Second::Lanes => args[1],
                _ if self.width == 1 || self.has_scalar_count() => uniform,
                _ => builder.splat(from, uniform),
            };
            let compares = matches!(op, Op::Icmp(_) | Op::Fcmp(_));
            let result = builder.op(op, if compares { from.condition() } else { to }, &args[..count]);
            let result = if compares { builder.select(result, args[2], args[0]) } else { result };
            builder.effect(Op::Store(Mem::at(3 * SLOT as i32)), &[result, pointer]);
        });
        Loaded::new(compile(&module, &self.target, &settings(false)), &self.target)
    }

    /// The result in one lane, unless it is undefined.
    fn expected(&self, [a, b, c]: [u64; 3]) -> Option<u64> {
        let (op, _, from, to) = self.signature;
        let lane = |op, args: &[u64]| semantics::lane(op, to.lanes(self.width), from.lanes(self.width), args);
        match op {
            Op::Icmp(_) | Op::Fcmp(_) => Some(if lane(op, &[a, b])? != 0 { c } else { a }),
            Op::Fma if !self.target.has_fma() => lane(Op::FAdd, &[lane(Op::FMul, &[a, b])?, c]),
            // The processor reads a denormal as zero here, and gives zero for one.
            Op::Rcp | Op::Rsqrt if !(1e-37..1e37).contains(&semantics::to_f64(from, a).abs()) => None,
            _ if self.has_scalar_count() => lane(op, &[a, b % u64::from(from.bits())]),
            _ => lane(op, &[a, b, c]),
        }
    }

    fn is_right(&self, expected: u64, found: u64) -> bool {
        let (op, _, _, to) = self.signature;
        let is_nan_half = |bits: u64| bits & 0x7fff > 0x7c00;
        let relative_error = || (semantics::to_f64(to, found) / semantics::to_f64(to, expected) - 1.0).abs();
        match op {
            _ if agree(to, expected, found) => true,
            Op::ToHalf => is_nan_half(expected) && is_nan_half(found),
            Op::Rcp | Op::Rsqrt => relative_error() < 0.5f64.powi(self.target.machine().estimate_bits as i32),
            _ => false,
        }
    }

    /// The operands of each run, lane by lane. Between them, they pair every first operand with every second one.
    fn runs(&self, random: &mut Random) -> Vec<Vec<[u64; 3]>> {
        let (_, operand_count, from, _) = self.signature;
        let edges = edge_values(from);
        let seconds = match self.second {
            Second::Constant(bits) => vec![bits],
            Second::Constants(seed) => self.constants(seed),
            _ if operand_count == 1 => vec![0],
            _ => edges.clone(),
        };
        let mut firsts = edges.clone();
        // With few pairs there is time for random numbers too, of any magnitude.
        if seconds.len() == 1 {
            firsts.extend((0..64).map(|_| (random.bits() >> random.below(64)) & from.lane_ones()));
        }
        let mut runs = Vec::new();
        for turn in 0..seconds.len() {
            if let Second::Constants(_) = self.second {
                firsts.rotate_left(1);
            }
            for batch in firsts.chunks(self.width as usize) {
                let mut lanes = Vec::new();
                for (lane, &first) in batch.iter().enumerate() {
                    let step = if matches!(self.second, Second::Lanes) { lane } else { 0 };
                    let second =
                        if let Second::Constants(_) = self.second { lane } else { (turn + step) % seconds.len() };
                    lanes.push([first, seconds[second], random.pick(&edges)]);
                }
                runs.push(lanes);
            }
        }
        runs
    }

    /// Describes the first wrong result, if there is one.
    fn fault(&self, random: &mut Random) -> Option<String> {
        let loaded = self.load()?;
        let (op, _, from, to) = self.signature;
        let size = from.bytes() as usize;
        let mut memory = [0; 4 * SLOT];
        for lanes in self.runs(random) {
            // A scalar division with no result traps.
            if op.is_division() && self.width == 1 && self.expected(lanes[0]).is_none() {
                continue;
            }
            for (lane, operands) in lanes.iter().enumerate() {
                for (index, bits) in operands.iter().enumerate() {
                    memory[index * SLOT + lane * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
                }
            }
            loaded.run(&mut memory);
            let results = memory[3 * SLOT..].chunks(to.bytes() as usize).map(lane_from_bytes);
            for (&operands, found) in lanes.iter().zip(results) {
                let Some(expected) = self.expected(operands) else { continue };
                if !self.is_right(expected, found) {
                    let Self { signature, width, second, target } = self;
                    let case = format!("{signature:?} x{width} ({second:?}) on {target}");
                    return Some(format!(
                        "{case} of {operands:x?} gave {found:x}, not {expected:x}\n{}",
                        loaded.listing()
                    ));
                }
            }
        }
        None
    }
}

/// Each seed takes every operation on every target. Any 28 in a row take each width with each kind of second operand.
#[test]
fn every_operation_is_right_on_edge_values() {
    let mut faults = Vec::new();
    for seed in seeds(1) {
        for (target_index, target) in targets().into_iter().enumerate() {
            let mut random = Random::new(seed);
            for (index, signature @ (_, _, from, _)) in signatures().into_iter().enumerate() {
                let turn = seed as usize + index + 3 * target_index;
                let constant = Second::Constant(random.pick(&edge_values(from)));
                let second = [Second::Lanes, constant, Second::Uniform, Second::Splat][turn % 4];
                faults
                    .extend(Case { signature, width: WIDTHS[turn % WIDTHS.len()], second, target }.fault(&mut random));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.concat());
}

#[test]
fn division_by_any_constant_is_exact() {
    let target = Target::host();
    for seed in seeds(200) {
        let mut random = Random::new(seed);
        let (op, ty) = (random.pick(&[Op::DivS, Op::DivU, Op::RemS, Op::RemU]), random.pick(&INTEGERS));
        let divisor = (random.bits() as i64 >> random.below(63)) as u64 & ty.lane_ones();
        let case =
            Case { signature: (op, 2, ty, ty), width: random.pick(&[1, 8]), second: Second::Constant(divisor), target };
        assert_eq!(case.fault(&mut random), None);
    }
}

#[test]
fn division_by_a_constant_in_each_lane_is_exact() {
    for seed in seeds(100) {
        let mut random = Random::new(seed);
        let (op, ty) = (random.pick(&[Op::DivS, Op::DivU, Op::RemS, Op::RemU]), random.pick(&[I16, I32]));
        let case =
            Case { signature: (op, 2, ty, ty), width: 16, second: Second::Constants(seed), target: Target::host() };
        assert_eq!(case.fault(&mut random), None);
    }
}

#[test]
fn multiplication_by_a_sum_of_two_powers_is_exact() {
    for seed in seeds(100) {
        let mut random = Random::new(seed);
        let ty = random.pick(&INTEGERS);
        let [first, second] = [ty.bits(), 3].map(|bound| 1u64 << random.below(bound.into()));
        let factor = random.pick(&[first.wrapping_add(second), first.wrapping_sub(second), second.wrapping_sub(first)]);
        let second = Second::Constant(factor & ty.lane_ones());
        let case = Case { signature: (Op::Mul, 2, ty, ty), width: 16, second, target: Target::host() };
        assert_eq!(case.fault(&mut random), None);
    }
}
