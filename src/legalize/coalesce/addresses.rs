//! The scalar address of each lane, made just before it is first needed, so that few are live at once.

use super::Start;
use super::groups::{Group, span};
use crate::analysis::lanes::Reading;
use crate::ir::types::I64;
use crate::ir::{Builder, Func, Machine, Mem, Node, Op, Type, TypeExt, Value, Values};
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
    /// The index as 64-bit words, and its own lane type. A word leaves its vector register as quickly as one lane
    /// would, and sooner than it could be stored and loaded.
    Words(Value, Type),
    /// An index that is made from known scalars.
    Computed(Value),
}

impl Source {
    fn words(b: &mut Builder, index: Value) -> Self {
        let ty = b.ty(index);
        let whole = b.fit(index, ty.lane_count().max(Machine::BLOCK_BYTES / ty.lane_bytes()));
        Self::Words(b.bitcast(I64.lanes(b.ty(whole).bytes() / 8), whole), ty.lane_type())
    }
}

/// Sends the lanes that are off to scratch memory, so that they touch nothing that is not theirs.
struct Redirect {
    /// The mask, as an integer.
    bits: Value,
    stand_in: Value,
    /// The offset of the first byte of a lane's fields.
    first_byte: i64,
    safe: Vec<bool>,
}

pub(super) struct LaneAddresses<'a> {
    start: Start,
    source: Source,
    reading: Reading,
    scale: i64,
    stride: Option<Value>,
    /// Each lane's constant offset, unless the index includes it.
    lane_offsets: Vec<i64>,
    redirect: Option<Redirect>,
    scalars: &'a Scalars,
    made: Vec<Option<Start>>,
}

impl<'a> LaneAddresses<'a> {
    /// `safe` says which lanes may make their accesses even if they are off.
    pub(super) fn new(
        b: &mut Builder,
        scratch: &mut Scratch,
        scalars: &'a Scalars,
        group: &Group,
        start: Start,
        indexed: Option<Indexed>,
        safe: &[bool],
    ) -> Self {
        let is_masked = safe.contains(&false);
        let stride = indexed.as_ref().and_then(|indexed| indexed.stride);
        let (index, reading, scale, lane_offsets) = match indexed {
            Some(Indexed { index, reading, scale, lane_offsets, .. }) => (Some(index), reading, scale, lane_offsets),
            None => (None, Reading::Signed, 1, group.lane_offsets()),
        };
        let source = match index {
            None => Source::None,
            Some(index) if steps(b.func, scalars, index, MOST_STEPS).is_some_and(|steps| steps <= MOST_STEPS) => {
                Source::Computed(index)
            }
            Some(index) => Source::words(b, index),
        };
        let redirect = is_masked.then(|| {
            let span = span(&group.fields);
            let stand_in = scratch.stand_in(b.func, (span.end - span.start) as u32);
            Redirect {
                bits: b.op(Op::MaskBits, I64, &[group.mask]),
                stand_in,
                first_byte: span.start,
                safe: safe.to_vec(),
            }
        });
        Self { start, source, reading, scale, stride, lane_offsets, redirect, scalars, made: vec![None; safe.len()] }
    }

    /// Where a lane's fields count from.
    pub(super) fn get(&mut self, b: &mut Builder, lane: usize) -> Start {
        if let Some(made) = self.made[lane] {
            return made;
        }
        let index = match self.source {
            Source::None => None,
            Source::Words(words, ty) => Some(self.take_from_words(b, words, ty, lane as u32)),
            Source::Computed(index) => Some(self.compute(b, index, lane)),
        };
        let Start { mut base, mem } = self.start;
        let mut mem = mem.advanced(self.lane_offsets.get(lane).copied().unwrap_or(0) as i32);
        if let Some(index) = index {
            let index = b.resize(self.reading.extension(), I64, index);
            let index = self.stride.map_or(index, |stride| b.binary(Op::Mul, index, stride));
            let bytes = scaled(b, index, self.scale);
            base = b.binary(Op::Add, base, bytes);
        }
        if let Some(redirect) = &self.redirect
            && !redirect.safe[lane]
        {
            let own = b.with_constant(Op::Add, base, (i64::from(mem.offset) + redirect.first_byte) as u64);
            let is_on = b.with_constant(Op::And, redirect.bits, 1 << lane);
            base = b.select(is_on, own, redirect.stand_in);
            mem = Mem { offset: -redirect.first_byte as i32, ..mem.plain() };
        }
        *self.made[lane].insert(Start { base, mem })
    }

    /// One lane of type `ty`. That at the top of a word comes extended already, by the shift that brings it down.
    fn take_from_words(&self, b: &mut Builder, words: Value, ty: Type, lane: u32) -> Value {
        let (word, shift) = (b.extract(words, lane * ty.bits() / 64), lane * ty.bits() % 64);
        let is_top = shift + ty.bits() == 64;
        let op = if is_top && self.reading == Reading::Signed { Op::ShrS } else { Op::ShrU };
        let lowered = b.with_constant(op, word, shift.into());
        if is_top { lowered } else { b.op(Op::Narrow, ty, &[lowered]) }
    }

    /// One lane of a value that [`steps`] accepts, made by scalar operations.
    fn compute(&self, b: &mut Builder, value: Value, lane: usize) -> Value {
        let ty = b.ty(value);
        if !ty.is_vector() {
            return value;
        }
        if let Some(scalars) = self.scalars.get(&b.func.resolve(value)) {
            return b.bitcast(ty.lane_type(), scalars[lane]);
        }
        if let Node::Splat { scalar } = b.func.node_of(value) {
            return scalar;
        }
        let (op, args) = b.func.view(value);
        let args: Values = args.into_iter().map(|arg| self.compute(b, arg, lane)).collect();
        b.op(op.wrapping(), ty.lane_type(), &args)
    }
}

/// How many operations make a vector from known scalars and splats, if some within `depth` do.
fn steps(func: &Func, scalars: &Scalars, value: Value, depth: u32) -> Option<u32> {
    let (op, args) = func.view(value);
    if !func.ty(value).is_vector() || op == Op::Splat || scalars.contains_key(&func.resolve(value)) {
        return Some(0);
    }
    let has_scalar_twin = match func.node_of(value) {
        // A vector of counts shifts otherwise than a scalar count does.
        Node::Shl { count, .. } | Node::ShrU { count, .. } | Node::ShrS { count, .. } => !func.ty(count).is_vector(),
        _ => matches!(op.wrapping(), Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::ExtS | Op::ExtU),
    };
    if !has_scalar_twin || depth == 0 {
        return None;
    }
    let operands: Option<u32> = args.iter().map(|&arg| steps(func, scalars, arg, depth - 1)).sum();
    Some(1 + operands?)
}
