//! The types that each operation takes and gives.

use super::{Form, list};
use crate::ir::types::{F32, F64, I8, I16, I32, I64};
use crate::ir::{ANY_LANE, Class, Combine, Func, Op, Type, TypeExt};

pub(crate) fn check_type(ty: Type) -> Result<(), String> {
    let known = [I8, I16, I32, I64, F32, F64].contains(&ty.lane_type()) || ty.is_mask() && ty.is_vector();
    if known && !ty.is_dynamic_vector() {
        Ok(())
    } else {
        Err(format!("has the type {ty}, which is not supported: lanes are i8 to i64, f32 or f64"))
    }
}

/// Checks an operation's types. It need not be in `func` yet.
pub(crate) fn check_operation(func: &Func, op: Op, results: &[Type], args: &[Type], form: Form) -> Result<(), String> {
    results.iter().chain(args).try_for_each(|&ty| check_type(ty))?;
    let rules = Rules { func, after_split: form == Form::Split };
    let holds = match (op.class(), results) {
        (Class::Lanewise | Class::Commutative, &[result]) => rules.lanewise(op, result, args),
        (Class::Convert, &[result]) => rules.convert(op, result, args),
        (Class::Constant | Class::CrossLane, &[result]) => rules.cross_lane(op, result, args),
        (Class::Read, &[result]) => rules.access(op, result, args),
        (Class::Write, []) => args.split_first().is_some_and(|(&value, rest)| rules.access(op, value, rest)),
        _ => effect(op, results, args),
    };
    if holds { Ok(()) } else { Err(format!("cannot take {} and give {}", list(args), list(results))) }
}

fn has_int_lanes(ty: Type) -> bool {
    !ty.is_mask() && !ty.has_float_lanes()
}

fn is_scalar_int(ty: Type) -> bool {
    has_int_lanes(ty) && !ty.is_vector()
}

struct Rules<'a> {
    func: &'a Func,
    after_split: bool,
}

impl Rules<'_> {
    fn is_mask(&self, ty: Type) -> bool {
        ty.is_mask() || self.after_split && ty.is_vector()
    }

    fn governs(&self, mask: Type, data: Type) -> bool {
        self.is_mask(mask) && mask.lane_count() == data.lane_count()
    }

    fn lanewise(&self, op: Op, result: Type, args: &[Type]) -> bool {
        use Op::*;
        let takes = |count: usize| args.len() == count && args.iter().all(|&arg| arg == result);
        match (op, args) {
            (And | Or | Xor | AndNot, _) => takes(2),
            (Not, _) => takes(1),
            (BitSelect, _) => takes(3),
            (Select, &[condition, a, b]) => {
                a == result && b == result && (is_scalar_int(condition) || self.governs(condition, result))
            }
            (Icmp(_) | Fcmp(_), &[a, b]) => {
                let lanes_fit = if matches!(op, Icmp(_)) { has_int_lanes(a) } else { a.has_float_lanes() };
                a == b && lanes_fit && (result == a.condition() || self.is_mask(result) && result == a.as_int())
            }
            (Shl | ShrU | ShrS | Rotl, &[value, count]) => {
                value == result && has_int_lanes(value) && (count == value || is_scalar_int(count))
            }
            (Select | Icmp(_) | Fcmp(_) | Shl | ShrU | ShrS | Rotl, _) => false,
            (PtrAdd | SumAbsDiff, _) => takes(2) && result.lane_type() == I64,
            (DotPairs | DotBytes, _) => takes(2) && result.lane_type() == I32,
            (CompressOrder, _) => takes(1) && result == I64,
            (Neg | Abs | Clz | Ctz | Popcnt | Bswap, _) => takes(1) && has_int_lanes(result),
            (Rcp | Rsqrt, _) => takes(1) && result.lane_type() == F32,
            (FNeg | FAbs | Sqrt | Floor | Ceil | Trunc | Nearest, _) => takes(1) && result.has_float_lanes(),
            (FAdd | FSub | FMul | FDiv | CopySign | FMin | FMax | MinFast | MaxFast, _) => {
                takes(2) && result.has_float_lanes()
            }
            (Fma, _) => takes(3) && result.has_float_lanes(),
            _ => takes(2) && has_int_lanes(result),
        }
    }

    fn convert(&self, op: Op, result: Type, args: &[Type]) -> bool {
        let operand = match *args {
            [operand] => operand,
            [a, b] if self.after_split && a == b && op.is_narrowing() => a,
            _ => return false,
        };
        let (from, to) = (operand.lane_type(), result.lane_type());
        let integers = has_int_lanes(from) && has_int_lanes(to);
        let lanes_fit = match op {
            Op::ExtS | Op::ExtU => integers && from.bits() < to.bits(),
            _ if op.is_narrowing() => integers && from.bits() > to.bits(),
            Op::FloatWiden => (from, to) == (F32, F64),
            Op::FloatNarrow => (from, to) == (F64, F32),
            Op::FromHalf => (from, to) == (I16, F32),
            Op::ToHalf => (from, to) == (F32, I16),
            Op::FromS | Op::FromU => has_int_lanes(from) && to.is_float(),
            _ => from.is_float() && has_int_lanes(to),
        };
        let both_vectors = operand.is_vector() && result.is_vector();
        lanes_fit && (operand.lane_count() == result.lane_count() || self.after_split && both_vectors)
    }

    fn cross_lane(&self, op: Op, result: Type, args: &[Type]) -> bool {
        let lane_of = |vector: Type| if vector.is_mask() { I8 } else { vector.lane_type() };
        let same_lanes = |vector: Type| vector.is_vector() && vector.lane_type() == result.lane_type();
        match (op, args) {
            (Op::Undef, []) => true,
            (Op::Const(bits), []) => !result.is_vector() && bits & !result.lane_ones() == 0,
            (Op::Vconst(constant), []) => {
                result.is_vector() && self.func.constant_bytes(constant).len() == result.bytes() as usize
            }
            (Op::StackAddr(slot), []) => result == I64 && self.func.slots.is_valid(slot),
            (Op::SymbolAddr(_), []) => result == I64,
            (Op::Bitcast, &[from]) => from.bits() == result.bits() && !from.is_mask() && !result.is_mask(),
            (Op::Splat, &[scalar]) => result.is_vector() && scalar == lane_of(result),
            (Op::Extract(lane), &[vector]) => {
                same_lanes(vector) && !result.is_vector() && u32::from(lane) < vector.lane_count()
            }
            (Op::Insert(lane), &[vector, scalar]) => {
                vector == result
                    && result.is_vector()
                    && scalar == result.lane_type()
                    && u32::from(lane) < result.lane_count()
            }
            (Op::ExtractAt, &[vector, I32]) => same_lanes(vector) && !result.is_vector(),
            (Op::Permute | Op::Shuffle(_) | Op::Part(_), _) if !result.is_vector() => false,
            (Op::Permute, &[table, lanes]) => {
                let are_bytes = lanes == result && result.lane_type() == I8;
                same_lanes(table) && !table.is_mask() && (lanes == result.with_lane(I32) || are_bytes)
            }
            (Op::PermutePair, &[low, high, lanes]) => {
                let is_register = (2..=64).contains(&result.lane_count()) && result.lane_bits() == 32;
                low == result && high == result && is_register && lanes == result.as_int()
            }
            (Op::Expand, &[packed, mask]) => {
                packed == result && !result.is_mask() && self.governs(mask, result) && result.lane_count() <= 64
            }
            (Op::ByteLookup, &[table, indices]) => {
                table == result && indices == result && result.lane_type() == I8 && result.lane_count() >= 16
            }
            (Op::Shuffle(pattern), &[a, b]) => {
                let lanes = self.func.pattern(pattern);
                let inside = lanes.iter().all(|&lane| lane == ANY_LANE || u32::from(lane) < 2 * a.lane_count());
                a == b && same_lanes(a) && !a.is_mask() && lanes.len() == result.lane_count() as usize && inside
            }
            (Op::Concat, &[first, _, ..]) => {
                args.iter().all(|&arg| arg == first)
                    && same_lanes(first)
                    && first.lane_count() as usize * args.len() == result.lane_count() as usize
            }
            (Op::Part(index), &[vector]) => {
                same_lanes(vector)
                    && u32::from(index) * result.lane_count() < vector.lane_count()
                    && result.lane_count() <= vector.lane_count()
            }
            (Op::Reduce(combine), &[vector]) => {
                same_lanes(vector) && !result.is_vector() && self.lanewise(combine.op(), vector, &[vector; 2])
            }
            (Op::Any | Op::All, &[mask]) => self.is_mask(mask) && result == I8,
            (Op::MaskBits, &[mask]) => self.is_mask(mask) && mask.lane_count() <= 64 && result == I64,
            (Op::MaskFromBits, &[I64]) => self.is_mask(result) && result.lane_count() <= 64,
            _ => false,
        }
    }

    /// `args` leaves out the value that is stored.
    fn access(&self, op: Op, data: Type, args: &[Type]) -> bool {
        !data.is_mask()
            && match (op, args) {
                (Op::Load(_) | Op::Store(_), &[I64]) => true,
                (Op::LoadPart(_, bytes) | Op::StorePart(_, bytes), &[I64]) => {
                    (1..=data.bytes()).contains(&bytes.into())
                }
                (Op::MaskedLoad(_), &[I64, mask, merge]) => self.governs(mask, data) && merge == data,
                (Op::MaskedStore(_) | Op::CompressStore(_), &[I64, mask]) => self.governs(mask, data),
                (Op::Gather(_, scale) | Op::Scatter(_, scale), &[I64, index, mask]) => {
                    let is_index = index.is_vector() && [I32, I64].contains(&index.lane_type());
                    let lanes_fit = self.governs(mask, data) && index.lane_count() == data.lane_count();
                    scale > 0 && is_index && data.is_vector() && (lanes_fit || self.after_split && self.is_mask(mask))
                }
                _ => false,
            }
    }
}

fn effect(op: Op, results: &[Type], args: &[Type]) -> bool {
    match (op, results, args) {
        (Op::Atomic(Combine::FAdd | Combine::MinFast | Combine::MaxFast), ..) => false,
        (Op::Atomic(_) | Op::AtomicSwap, &[old], &[I64, value]) => is_scalar_int(old) && value == old,
        (Op::AtomicCas, &[old], &[I64, expected, new]) => is_scalar_int(old) && expected == old && new == old,
        (Op::Tile(op), [], _) => op.operands().iter().map(|kind| kind.ty()).eq(args.iter().copied()),
        (Op::Distinct, [], _) => args.iter().all(|&arg| arg == I64),
        (Op::Coherent, [], &[mask]) => mask.is_mask(),
        (Op::Brif | Op::Assume, [], &[condition]) => is_scalar_int(condition),
        (Op::Fence | Op::Unroll(_) | Op::Jump | Op::Trap, [], [])
        | (Op::Clock, [I64], [])
        | (Op::Random, [I16 | I32 | I64, I8], [])
        | (Op::Alloca, [I64], [I64])
        | (Op::Foreach, [], [I32 | I64, I32])
        | (Op::WholeGang, [I8], [I8, I8])
        | (Op::GetFloatMode, [I32], [])
        | (Op::SetFloatMode | Op::JumpTable, [], [I32])
        | (Op::Prefetch(_) | Op::Fail(_), [], [I64])
        | (Op::Return, [], _)
        | (Op::Call(..), ..)
        | (Op::CallIndirect(_), _, [I64, ..]) => true,
        _ => false,
    }
}
