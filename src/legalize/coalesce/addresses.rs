//! The scalar address of each lane, made just before it is first needed, so that few are live at once.

use super::groups::{Group, span};
use crate::analysis::lanes::Reading;
use crate::ir::types::{I32, I64};
use crate::ir::{Builder, Func, Mem, Op, Type, Value, Values};
use crate::legalize::scratch::Scratch;
use crate::opt::address_builder::{Indexed, scaled};
use rustc_hash::FxHashMap;

/// The scalars that each vector was assembled from. An index that is made from such a vector in a few
/// steps is made from the scalars instead, so chained look-ups never go through a vector register.
pub(super) type Scalars = FxHashMap<Value, Vec<Value>>;

/// How many operations may be repeated for each lane.
const MOST_STEPS: u32 = 3;

/// Where a lane's index comes from.
enum Source {
    /// There is no index.
    None,
    /// Where the index, of this lane type, was stored.
    Stored(Value, Type),
    /// An index that is made from known scalars.
    Computed(Value),
}

/// How lanes that are off are kept from touching memory that is not theirs.
struct Redirect {
    bits: Value,
    stand_in: Value,
    /// The first byte of a lane's fields.
    start: i64,
    free: Vec<bool>,
}

pub(super) struct LaneAddresses<'a> {
    base: (Value, Mem),
    source: Source,
    reading: Reading,
    scale: i64,
    /// Each lane's constant offset, unless the index includes it.
    lane_offsets: Vec<i64>,
    redirect: Option<Redirect>,
    scalars: &'a Scalars,
    made: Vec<Option<(Value, Mem)>>,
}

impl<'a> LaneAddresses<'a> {
    /// `free` says which lanes may make their accesses even if they are off.
    pub(super) fn new(
        b: &mut Builder,
        scratch: &mut Scratch,
        scalars: &'a Scalars,
        group: &Group,
        base: (Value, Mem),
        indexed: Option<Indexed>,
        free: &[bool],
    ) -> Self {
        let mut is_masked = free.contains(&false);
        let (index, reading, scale, lane_offsets) = match indexed {
            Some(Indexed { index, reading, scale, lane_offsets, .. }) => (Some(index), reading, scale, lane_offsets),
            None => (None, Reading::Signed, 1, group.lane_offsets()),
        };
        let source = match index {
            None => Source::None,
            Some(index) if is_masked && group.is_load && group.some_active && lane_offsets.is_empty() => {
                is_masked = false;
                let safe = like_an_active_lane(b, index, group.mask);
                Source::Stored(scratch.spill(b, &[safe]).0, b.ty(index).lane_type())
            }
            Some(index) if steps(b.func, scalars, index, MOST_STEPS).is_some_and(|steps| steps <= MOST_STEPS) => {
                Source::Computed(index)
            }
            Some(index) => Source::Stored(scratch.spill(b, &[index]).0, b.ty(index).lane_type()),
        };
        let redirect = is_masked.then(|| {
            let span = span(&group.fields);
            let stand_in = scratch.stand_in(b.func, (span.end - span.start) as u32);
            Redirect { bits: b.op(Op::MaskBits, I64, &[group.mask]), stand_in, start: span.start, free: free.to_vec() }
        });
        Self { base, source, reading, scale, lane_offsets, redirect, scalars, made: vec![None; free.len()] }
    }

    /// A lane's address, with the access that its fields' offsets count from.
    pub(super) fn get(&mut self, b: &mut Builder, lane: usize) -> (Value, Mem) {
        if let Some(made) = self.made[lane] {
            return made;
        }
        let (base, mem) = self.base;
        let index = match self.source {
            Source::None => None,
            Source::Stored(memory, ty) => Some(b.op(Op::Load(Mem::at(lane as i32 * ty.bytes() as i32)), ty, &[memory])),
            Source::Computed(index) => Some(self.compute(b, index, lane)),
        };
        let mut made = (base, mem.advanced(self.lane_offsets.get(lane).copied().unwrap_or(0) as i32));
        if let Some(index) = index {
            let index = b.resize(self.reading.extension(), I64, index);
            let bytes = scaled(b, index, self.scale);
            made.0 = b.binary(Op::Add, base, bytes);
        }
        if let Some(Redirect { bits, stand_in, start, .. }) =
            self.redirect.as_ref().filter(|redirect| !redirect.free[lane])
        {
            let own = b.with_constant(Op::Add, made.0, (i64::from(made.1.offset) + start) as u64);
            let is_on = b.with_constant(Op::And, *bits, 1 << lane);
            made = (b.select(is_on, own, *stand_in), Mem { offset: -start as i32, ..mem.plain() });
        }
        *self.made[lane].insert(made)
    }

    fn compute(&self, b: &mut Builder, value: Value, lane: usize) -> Value {
        let ((op, args), ty) = (b.func.view(value), b.ty(value));
        match (self.scalars.get(&b.func.resolve(value)), op) {
            _ if !ty.is_vector() => value,
            (Some(scalars), _) => b.bitcast(ty.lane_type(), scalars[lane]),
            (None, Op::Splat) => args[0],
            (None, _) => {
                let args: Values = args.into_iter().map(|arg| self.compute(b, arg, lane)).collect();
                b.op(op.wrapping(), ty.lane_type(), &args)
            }
        }
    }
}

/// How many operations make a vector from known scalars and splats, if some within `depth` do.
fn steps(func: &Func, scalars: &Scalars, value: Value, depth: u32) -> Option<u32> {
    let (op, args) = func.view(value);
    match op.wrapping() {
        _ if !func.ty(value).is_vector() || op == Op::Splat || scalars.contains_key(&func.resolve(value)) => Some(0),
        Op::Shl | Op::ShrU | Op::ShrS if func.ty(args[1]).is_vector() => None,
        Op::Add
        | Op::Sub
        | Op::Mul
        | Op::And
        | Op::Or
        | Op::Xor
        | Op::Shl
        | Op::ShrU
        | Op::ShrS
        | Op::ExtS
        | Op::ExtU => {
            let operands: Option<u32> = args.iter().map(|&arg| steps(func, scalars, arg, depth.checked_sub(1)?)).sum();
            Some(1 + operands?)
        }
        _ => None,
    }
}

/// An index in which the lanes that are off repeat the first that is on.
fn like_an_active_lane(b: &mut Builder, index: Value, mask: Value) -> Value {
    let ty = b.ty(index);
    let bits = b.op(Op::MaskBits, I64, &[mask]);
    let lane = b.unary(Op::Ctz, bits);
    let lane = b.op(Op::Narrow, I32, &[lane]);
    let first = b.op(Op::ExtractAt, ty.lane_type(), &[index, lane]);
    let first = b.splat(ty, first);
    b.select(mask, index, first)
}
