//! Which operations [`translate`](super::translate) takes, at which lane types. `legalize::expand` rewrites the rest.
//!
//! In both tables, `to` is the bits of a lane of the result, and `from` is those of a lane of the first operand.

use crate::ir::{Machine, Op, Type};
use crate::isa::Features;

/// The function behind [`Machine::has`].
pub(super) fn selects(machine: &Machine, op: Op, result: Type, operand: Type) -> bool {
    let is_neon = Features(machine.features).has(Features::NEON);
    match op {
        Op::Fma => machine.fma,
        Op::FromHalf | Op::ToHalf => is_neon,
        // NEON has this, but takes a negative number to zero. The expansion gives what x86 does.
        Op::ToU => false,
        Op::Alloca | Op::Tile(_) => false,
        _ if result.is_vector() || operand.is_vector() => on_vectors(is_neon, op, result, operand),
        _ => on_scalars(op, result, operand),
    }
}

fn on_scalars(op: Op, result: Type, operand: Type) -> bool {
    use Op::*;
    let (to, from) = (result.bits(), operand.bits());
    match op {
        Abs | MinS | MinU | MaxS | MaxU | MulHiS | MulHiU | DivS | DivU | RemS | RemU => to >= 32,
        Clz | Ctz | Popcnt | Rotl | Bswap | ToS | ToSatS | ToSatU => to >= 32,
        FromS | FromU => from >= 32,
        AbsDiffU | MulHiRound | DotPairs | DotBytes | SumAbsDiff | NarrowSatS | NarrowSatU => false,
        AddSatS | AddSatU | SubSatS | SubSatU | AvgU | BitSelect => false,
        _ => true,
    }
}

fn on_vectors(is_neon: bool, op: Op, result: Type, operand: Type) -> bool {
    use Op::*;
    let (to, from) = (result.lane_bits(), operand.lane_bits());
    match op {
        Mul => to > 8 || is_neon,
        MulHiS | MulHiU => to <= 32,
        MulHiRound => to == 16 || (to == 32 && is_neon),
        AddSatS | AddSatU | SubSatS | SubSatU | AvgU => to <= 16 || is_neon,
        NarrowSatS | NarrowSatU => from <= 32 || is_neon,
        // For a shift, `operand` is the type of the count.
        Shl | ShrU | ShrS => !operand.is_vector() || is_neon,
        AbsDiffU | Clz => to <= 32 && is_neon,
        Popcnt | SumAbsDiff => is_neon,
        FromS | FromU => from == 32 || (from == 64 && to == 64),
        ToS => (to == 32 && from == 32) || (to >= 32 && is_neon),
        ToSatS | ToSatU => to == from && (to == 32 || is_neon),
        DivS | DivU | RemS | RemU | Ctz | Rotl | Bswap | DotBytes => false,
        ExtractAt | Reduce(_) | Permute | PermutePair | Expand => false,
        MaskedLoad(_) | MaskedStore(_) | Gather(..) | Scatter(..) | CompressStore(_) => false,
        _ => true,
    }
}
