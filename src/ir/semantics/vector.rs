//! What the pure operations give for whole values. Each takes the bits to put in an undefined lane.

use super::{lane, reduce};
use crate::ir::{ANY_LANE, Class, Func, Op, Type, TypeExt};
use smallvec::SmallVec;

pub(crate) type Lanes = SmallVec<[u64; 8]>;

/// An operand, with its type.
#[derive(Clone, Copy)]
pub(crate) struct Operand<'a> {
    pub(crate) ty: Type,
    pub(crate) lanes: &'a [u64],
}

impl Operand<'_> {
    /// Whether a lane of a mask is on. An integer vector's top bits say so.
    pub(crate) fn is_on(self, lane: usize) -> bool {
        self.lanes.get(lane).is_some_and(|&bits| if self.ty.is_mask() { bits != 0 } else { self.ty.signed(bits) < 0 })
    }

    pub(crate) fn bytes(self) -> Vec<u8> {
        self.ty.bytes_of_lanes(self.lanes)
    }

    /// The bits of a scalar.
    pub(crate) fn scalar(self) -> u64 {
        self.lanes[0]
    }

    /// The lane with this number, modulo the lane count.
    fn wrapped_lane(self, number: u64) -> u64 {
        self.lanes[number as usize % self.lanes.len()]
    }

    fn each_on(self) -> impl DoubleEndedIterator<Item = bool> {
        (0..self.lanes.len()).map(move |lane| self.is_on(lane))
    }
}

/// The result of a lane-wise operation, unless it traps. `fused` says how `Fma` rounds.
pub(crate) fn lanewise(op: Op, ty: Type, args: &[Operand], fused: bool, undefined: u64) -> Option<Lanes> {
    let mut lanes = Lanes::new();
    for number in 0..ty.lane_count() as usize {
        lanes.push(match one_lane(op, ty, args, number, fused) {
            Some(bits) => bits,
            None if op.is_division() && !ty.is_vector() => return None,
            None => undefined & ty.lane_ones(),
        });
    }
    Some(lanes)
}

/// One lane of a result, unless it is undefined.
fn one_lane(op: Op, ty: Type, args: &[Operand], number: usize, fused: bool) -> Option<u64> {
    // After `split`, a conversion's operands may have fewer lanes than its result.
    if op.class() == Class::Convert {
        let bits = args.iter().flat_map(|arg| arg.lanes).nth(number)?;
        return lane(op, ty, args[0].ty, &[*bits]);
    }
    let own = |arg: &Operand| if arg.ty.is_vector() { arg.lanes[number] } else { arg.scalar() };
    match (op, args) {
        (Op::Shl | Op::ShrU | Op::ShrS, [value, count]) if !count.ty.is_vector() => {
            lane(op, ty, ty, &[own(value), count.scalar() % u64::from(ty.lane_bits())])
        }
        (Op::Select, [condition, taken, other]) if condition.ty.is_vector() => {
            Some(own(if condition.is_on(number) { taken } else { other }))
        }
        (Op::Fma, [a, b, addend]) if !fused => {
            let product = lane(Op::FMul, ty, ty, &[own(a), own(b)])?;
            lane(Op::FAdd, ty, ty, &[product, own(addend)])
        }
        _ => lane(op, ty, args[0].ty, &args.iter().map(own).collect::<SmallVec<[u64; 3]>>()),
    }
}

/// The result of a constant that is no address, or of an operation across lanes.
pub(crate) fn across_lanes(func: &Func, op: Op, ty: Type, args: &[Operand], undefined: u64) -> Lanes {
    let (count, undefined) = (ty.lane_count() as usize, undefined & ty.lane_ones());
    let all_lanes = || args.iter().flat_map(|arg| arg.lanes.iter().copied());
    let every = |bits: u64| Lanes::from_elem(bits, count);
    match (op, args) {
        (Op::Const(bits), _) => every(bits),
        (Op::Vconst(constant), _) => ty.lanes_from_bytes(func.constant_bytes(constant)).collect(),
        (Op::Bitcast, [value]) => ty.lanes_from_bytes(&value.bytes()).collect(),
        (Op::Splat, [condition]) if ty.is_mask() => every((condition.scalar() != 0).into()),
        (Op::Splat, [scalar]) => every(scalar.scalar()),
        (Op::Extract(number), [vector]) => every(vector.wrapped_lane(number.into())),
        (Op::ExtractAt | Op::Permute, [table, numbers]) => {
            numbers.lanes.iter().map(|&number| table.wrapped_lane(number)).collect()
        }
        (Op::PermutePair, [_, _, numbers]) => {
            let both: Lanes = all_lanes().take(2 * count).collect();
            numbers.lanes.iter().map(|&number| both[number as usize % both.len()]).collect()
        }
        (Op::Expand, [packed, mask]) => {
            let mut next = packed.lanes.iter().copied();
            mask.each_on().map(|on| if on { next.next().unwrap_or(undefined) } else { undefined }).collect()
        }
        (Op::ByteLookup, [table, indices]) => {
            let byte = |(place, &index): (usize, &u64)| match index {
                0x80.. => 0,
                _ => table.lanes[place / 16 * 16 + index as usize % 16],
            };
            indices.lanes.iter().enumerate().map(byte).collect()
        }
        (Op::Insert(number), [vector, scalar]) => {
            let mut lanes = Lanes::from_slice(vector.lanes);
            lanes[usize::from(number)] = scalar.scalar();
            lanes
        }
        (Op::Concat, _) => all_lanes().collect(),
        (Op::Part(number), _) => all_lanes().skip(usize::from(number) * count).take(count).collect(),
        (Op::Shuffle(pattern), _) => {
            let both: Lanes = all_lanes().collect();
            let pick = |&source: &u16| if source == ANY_LANE { undefined } else { both[usize::from(source)] };
            func.pattern(pattern).iter().map(pick).collect()
        }
        (Op::Reduce(combine), _) => every(reduce(combine, ty, all_lanes().collect()).unwrap_or(undefined)),
        (Op::Any, [mask]) => every(mask.each_on().any(|on| on).into()),
        (Op::All, [mask]) => every(mask.each_on().all(|on| on).into()),
        (Op::MaskBits, [mask]) => every(mask.each_on().rev().fold(0, |bits, on| bits << 1 | u64::from(on))),
        (Op::MaskFromBits, [bits]) => (0..count).map(|number| (bits.scalar() >> number & 1) * ty.lane_ones()).collect(),
        _ => every(undefined),
    }
}
