//! Which operations the selector takes, at which lane types. `legalize::expand` rewrites the rest.
//!
//! In both tables, `to` is the bits of a lane of the result, and `from` is those of a lane of the first operand.

use crate::ir::tile::TileOp;
use crate::ir::{Combine, IntCC, Machine, Op, Type};
use crate::isa::Features;

/// The function behind [`Machine::has`].
pub(super) fn selects(machine: &Machine, op: Op, result: Type, operand: Type) -> bool {
    let features = Features(machine.features);
    if result.is_vector() || operand.is_vector() {
        on_vectors(features, op, result, operand)
    } else {
        on_scalars(features, op, result, operand)
    }
}

fn on_scalars(features: Features, op: Op, result: Type, operand: Type) -> bool {
    use Op::*;
    let (to, from) = (result.bits(), operand.bits());
    match op {
        Abs | MinS | MinU | MaxS | MaxU | MulHiS | MulHiU | DivS | DivU | RemS | RemU | Clz | Ctz => to >= 32,
        Rotl | Bswap => to >= 32,
        AbsDiffU | MulHiRound | DotPairs | DotBytes | SumAbsDiff | NarrowSatS | NarrowSatU => false,
        Popcnt => to >= 32 && features.has(Features::SSE42),
        AddSatS | AddSatU | SubSatS | SubSatU | AvgU | BitSelect | CopySign | FMin | FMax | ToSatS | ToSatU => false,
        Tile(op) => features.has(if op == TileOp::DotHalves { Features::AMX_FP16 } else { Features::AMX }),
        Fma => features.has(Features::FMA),
        Floor | Ceil | Trunc | Nearest => features.has(Features::SSE41),
        FromHalf | ToHalf => features.has(Features::AVX2),
        Atomic(combine) => combine == Combine::Add,
        FromS => from >= 32,
        ToS => to >= 32,
        FromU => from >= 32 && features.has(Features::AVX512),
        ToU => to >= 32 && features.has(Features::AVX512),
        _ => true,
    }
}

fn on_vectors(features: Features, op: Op, result: Type, operand: Type) -> bool {
    use Op::*;
    let (to, from) = (result.lane_bits(), operand.lane_bits());
    let (sse41, sse42) = (features.has(Features::SSE41), features.has(Features::SSE42));
    let (avx, avx2) = (features.has(Features::AVX), features.has(Features::AVX2));
    let (avx512, vbmi) = (features.has(Features::AVX512), features.has(Features::VBMI));
    match op {
        Mul => to > 8,
        MulHiU => to == 16 || to == 32,
        MulHiS => to == 16 || (to == 32 && sse41),
        Abs => (sse41 && to < 64) || avx512,
        MinS | MaxS => to == 16 || (sse41 && to < 64) || avx512,
        MinU | MaxU => to == 8 || (sse41 && to < 64) || avx512,
        AddSatS | AddSatU | SubSatS | SubSatU | AvgU => to <= 16,
        AbsDiffU | Bswap => false,
        MulHiRound => to == 16 && sse41,
        DotBytes => features.has_dot_products(),
        NarrowSatS => from <= 32,
        NarrowSatU => from <= 32 && (to == 8 || sse41),
        Rotl => avx512 && to >= 32,
        Shl | ShrU | ShrS if to == 8 => false,
        ShrS if to == 64 => avx512,
        // For a shift, `operand` is the type of the count.
        Shl | ShrU | ShrS => !operand.is_vector() || (avx2 && to >= 32) || avx512,
        Clz => avx512 && to >= 32,
        Popcnt => vbmi,
        Icmp(IntCC::Equal | IntCC::NotEqual) => from < 64 || sse41,
        Icmp(_) => from < 64 || sse42,
        DivS | DivU | RemS | RemU | Ctz | CopySign | FMin | FMax | ToSatS | ToSatU => false,
        BitSelect => avx512,
        Fma => features.has(Features::FMA),
        Floor | Ceil | Trunc | Nearest => sse41,
        FromHalf | ToHalf => avx2,
        FromS => from == 32 || (from == 64 && avx512),
        ToS => to == 32 || (to == 64 && avx512),
        FromU => from >= 32 && avx512,
        ToU => to >= 32 && avx512,
        ExtractAt | Reduce(_) => false,
        ByteLookup => sse41,
        PermutePair | Expand => avx512 && to >= 32,
        Permute => to == 32 && avx2,
        MaskedLoad(_) | MaskedStore(_) => (avx && to >= 32) || avx512,
        Gather(..) => avx2 && to >= 32,
        Scatter(..) | CompressStore(_) => avx512 && to >= 32,
        _ => true,
    }
}
