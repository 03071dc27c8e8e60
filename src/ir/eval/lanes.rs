//! What the operations with no effects give. A value is its lanes' bits, zero-extended.

use super::memory::GARBAGE;
use crate::ir::{ANY_LANE, Func, Op, Type, TypeExt, semantics};
use smallvec::SmallVec;

pub(crate) type Lanes = SmallVec<[u64; 8]>;

/// An operand, with its type.
#[derive(Clone, Copy)]
pub(super) struct Operand<'a> {
    pub(super) ty: Type,
    pub(super) lanes: &'a [u64],
}

impl Operand<'_> {
    /// Whether a lane of a mask is on. An integer vector's top bits say so.
    pub(super) fn is_on(self, lane: usize) -> bool {
        self.lanes.get(lane).is_some_and(|&bits| if self.ty.is_mask() { bits != 0 } else { self.ty.signed(bits) < 0 })
    }

    pub(super) fn bytes(self) -> Vec<u8> {
        self.ty.bytes_of_lanes(self.lanes)
    }
}

pub(super) fn undefined(ty: Type) -> u64 {
    u64::from_le_bytes([GARBAGE; 8]) & ty.lane_ones()
}

pub(super) fn from_bytes(ty: Type, bytes: &[u8]) -> Lanes {
    ty.lanes_from_bytes(bytes).collect()
}

/// The result of a lane-wise operation, unless it traps. `fused` says how `Fma` rounds.
pub(super) fn lanewise(op: Op, ty: Type, args: &[Operand], fused: bool) -> Option<Lanes> {
    let first = args[0];
    let lane = |index: usize| {
        let mut bits: SmallVec<[u64; 3]> = SmallVec::new();
        if matches!(op, Op::Narrow | Op::MaskNarrow) {
            bits.push(*args.get(index / first.lanes.len())?.lanes.get(index % first.lanes.len())?);
        } else {
            for arg in args {
                bits.push(*arg.lanes.get(if arg.ty.is_vector() { index } else { 0 })?);
            }
        }
        match op {
            Op::Shl | Op::ShrU | Op::ShrS if !args[1].ty.is_vector() => bits[1] %= u64::from(ty.lane_bits()),
            Op::Select if first.ty.is_vector() => bits[0] = first.is_on(index).into(),
            Op::Fma if !fused => {
                return semantics::lane(Op::FAdd, ty, ty, &[semantics::lane(Op::FMul, ty, ty, &bits)?, bits[2]]);
            }
            _ => {}
        }
        semantics::lane(op, ty, first.ty, &bits)
    };
    let traps = op.is_division() && !ty.is_vector();
    (0..ty.lane_count() as usize).map(|index| lane(index).or((!traps).then(|| undefined(ty)))).collect()
}

/// The result of a constant that is no address, or of an operation across lanes.
pub(super) fn cross_lane(func: &Func, op: Op, ty: Type, args: &[Operand]) -> Lanes {
    let count = ty.lane_count() as usize;
    let all = || args.iter().flat_map(|arg| arg.lanes.iter().copied());
    let on = || (0..args[0].lanes.len()).map(|lane| args[0].is_on(lane));
    let pick = |lane: &u64| args[0].lanes[*lane as usize % args[0].lanes.len()];
    let every = |bits: u64| Lanes::from_elem(bits, count);
    match op {
        Op::Const(bits) => every(bits),
        Op::Vconst(constant) => from_bytes(ty, func.constant_bytes(constant)),
        Op::Bitcast => from_bytes(ty, &args[0].bytes()),
        Op::Splat if ty.is_mask() => every((args[0].lanes[0] != 0).into()),
        Op::Splat => every(args[0].lanes[0]),
        Op::Extract(lane) => every(pick(&lane.into())),
        Op::ExtractAt | Op::Permute => args[1].lanes.iter().map(pick).collect(),
        Op::Insert(lane) => {
            (0..count).map(|at| if at == lane.into() { args[1].lanes[0] } else { args[0].lanes[at] }).collect()
        }
        Op::Concat => all().collect(),
        Op::Part(index) => all().skip(usize::from(index) * count).take(count).collect(),
        Op::Shuffle(pattern) => {
            let source: Lanes = all().collect();
            let lane = |&lane: &u16| if lane == ANY_LANE { undefined(ty) } else { source[usize::from(lane)] };
            func.pattern(pattern).iter().map(lane).collect()
        }
        Op::Reduce(combine) => every(semantics::reduce(combine, ty, all().collect()).unwrap_or(undefined(ty))),
        Op::Any => every(on().any(|on| on).into()),
        Op::All => every(on().all(|on| on).into()),
        Op::MaskBits => every(on().rev().fold(0, |bits, on| bits << 1 | u64::from(on))),
        Op::MaskFromBits => (0..count).map(|lane| (args[0].lanes[0] >> lane & 1) * ty.lane_ones()).collect(),
        _ => every(undefined(ty)),
    }
}
