//! Rules for the operations that move data between lanes.

use super::Folder;
use crate::analysis::float_mode;
use crate::ir::types::I32;
use crate::ir::{ANY_LANE, Op, Type, TypeExt, Value, Values, semantics};
use smallvec::SmallVec;

impl Folder<'_, '_> {
    pub(super) fn cross_lane(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        let a = args[0];
        let moves_lanes = matches!(op, Op::Bitcast | Op::Splat | Op::Extract(_) | Op::Part(_) | Op::Concat);
        if moves_lanes && args.iter().all(|&arg| self.func.op_of(arg) == Op::Undef) {
            return Some(self.func.intern(Op::Undef, ty));
        }
        match op {
            Op::Bitcast => self.bitcast(ty, a),
            Op::Splat => self.constant(a).map(|bits| self.func.constant(ty, bits)),
            Op::Extract(lane) => self.extract(ty, a, lane.into()),
            Op::ExtractAt => match self.func.matches(a, Op::Splat) {
                Some([scalar]) => Some(scalar),
                None => {
                    let lane = self.constant(args[1])? % u64::from(self.ty(a).lane_count());
                    Some(self.build(Op::Extract(lane as u8), ty, &[a]))
                }
            },
            Op::Insert(lane) => {
                let bits = self.constant(args[1])?;
                let mut lanes = self.func.constant_lanes(a)?;
                lanes[usize::from(lane)] = bits;
                self.vector_constant(ty, &lanes)
            }
            Op::Shuffle(pattern) => {
                let lanes: SmallVec<[u16; 16]> = self.func.pattern(pattern).into();
                self.shuffle(ty, a, args[1], &lanes)
            }
            Op::Permute => self.permute(ty, a, args[1]),
            Op::Part(index) => self.part(ty, a, index.into()),
            Op::Concat => self.concat(ty, args),
            Op::Any | Op::All => self.test_mask(op, a),
            Op::MaskBits => {
                let bits = self.func.constant_lanes(a)?.iter().rev().fold(0, |bits, lane| bits << 1 | lane & 1);
                Some(self.func.constant(ty, bits))
            }
            Op::MaskFromBits => match self.func.matches(a, Op::MaskBits) {
                Some([mask]) => (self.ty(mask) == ty).then_some(mask),
                None => {
                    let bits = self.constant(a)?;
                    let lanes: Vec<u64> = (0..ty.lane_count()).map(|lane| (bits >> lane & 1).wrapping_neg()).collect();
                    self.vector_constant(ty, &lanes)
                }
            },
            Op::Reduce(combine) => {
                let lanes = self.func.constant_lanes(a)?;
                if lanes.iter().any(|&bits| float_mode::may_sum_to_denormal(ty, bits)) {
                    return None;
                }
                let bits = semantics::reduce(combine, ty, lanes)?;
                Some(self.func.constant(ty, bits))
            }
            _ => None,
        }
    }

    fn bitcast(&mut self, ty: Type, a: Value) -> Option<Value> {
        let from = self.ty(a);
        if from == ty {
            return Some(a);
        }
        if self.is_constant(a) {
            let bytes = from.bytes_of_lanes(&self.func.constant_lanes(a)?);
            return Some(self.func.constant_from_bytes(ty, &bytes));
        }
        match self.func.view(a) {
            (Op::Bitcast, args) => Some(self.build(Op::Bitcast, ty, &args)),
            (Op::Splat, args) if from.lane_count() == ty.lane_count() && self.is_wide() => {
                let scalar = self.build(Op::Bitcast, ty.lane_type(), &args);
                Some(self.build(Op::Splat, ty, &[scalar]))
            }
            _ => None,
        }
    }

    fn extract(&mut self, ty: Type, vector: Value, lane: u32) -> Option<Value> {
        let (op, args) = self.func.view(vector);
        let (source, lane) = match op {
            Op::Splat => return Some(args[0]),
            Op::Vconst(_) => {
                let bits = self.func.constant_lanes(vector)?[lane as usize];
                return Some(self.func.constant(ty, bits));
            }
            Op::Insert(inserted) if u32::from(inserted) == lane => return Some(args[1]),
            Op::Insert(_) => (args[0], lane),
            Op::Part(index) => (args[0], u32::from(index) * self.ty(vector).lane_count() + lane),
            Op::Concat | Op::Shuffle(_) => {
                let at =
                    if let Op::Shuffle(pattern) = op { self.func.pattern(pattern)[lane as usize].into() } else { lane };
                if at == ANY_LANE.into() {
                    return Some(self.func.intern(Op::Undef, ty));
                }
                let count = self.ty(args[0]).lane_count();
                (args[(at / count) as usize], at % count)
            }
            // A lane of `uniform + programIndex`, as in `extract(i, 0)`, is scalar arithmetic.
            Op::Add | Op::AddNsw if self.func.op_of(args[0]) == Op::Splat && self.is_constant(args[1]) => {
                let [a, b] = [0, 1].map(|index| self.build(Op::Extract(lane as u8), ty, &[args[index]]));
                return Some(self.binary(Op::Add, a, b));
            }
            _ => return None,
        };
        Some(self.build(Op::Extract(lane as u8), ty, &[source]))
    }

    fn shuffle(&mut self, ty: Type, a: Value, b: Value, lanes: &[u16]) -> Option<Value> {
        let count = self.ty(a).lane_count() as u16;
        let defined = || lanes.iter().copied().zip(0u16..).filter(|&(lane, _)| lane != ANY_LANE);
        let [reads_a, reads_b] = [(a, 0), (b, 1)].map(|(source, side)| {
            self.func.op_of(source) != Op::Undef && defined().any(|(lane, _)| lane / count == side)
        });
        let only = match (reads_a, reads_b) {
            (false, false) => return Some(self.func.intern(Op::Undef, ty)),
            (true, true) if a != b => None,
            (true, _) => Some(a),
            (false, true) => Some(b),
        };
        if self.is_constant(only.unwrap_or(a)) && self.is_constant(only.unwrap_or(b)) {
            let both = [self.func.constant_lanes(only.unwrap_or(a))?, self.func.constant_lanes(only.unwrap_or(b))?];
            let pick = |lane: u16| both[usize::from(lane >= count)][usize::from(lane % count)];
            return self.vector_constant(ty, &lanes.iter().map(|&lane| pick(lane)).collect::<Vec<_>>());
        }
        let source = only?;
        let is_read = |lane: u16| lane != ANY_LANE && [a, b][usize::from(lane / count)] == source;
        if self.ty(source) == ty && defined().all(|(lane, at)| !is_read(lane) || lane % count == at) {
            return Some(source);
        }
        // Two shuffles in a row are one, unless that would draw a cheap pair across blocks.
        let (op, args) = self.func.view(source);
        match op {
            Op::Splat => Some(self.build(Op::Splat, ty, &args)),
            Op::Shuffle(inner) if args[0] == args[1] && (self.is_wide() || self.ty(args[0]) == ty) => {
                let inner = self.func.pattern(inner);
                let pick = |&lane: &u16| if is_read(lane) { inner[usize::from(lane % count)] } else { ANY_LANE };
                let lanes: SmallVec<[u16; 16]> = lanes.iter().map(pick).collect();
                let pattern = self.func.table.intern_pattern(&lanes);
                Some(self.build(Op::Shuffle(pattern), ty, &args))
            }
            _ => None,
        }
    }

    fn permute(&mut self, ty: Type, table: Value, lanes: Value) -> Option<Value> {
        if !self.is_wide() {
            return None;
        }
        if let Some(lanes) = self.func.constant_lanes(lanes) {
            let count = u64::from(self.ty(table).lane_count());
            let lanes: Vec<u16> = lanes.iter().map(|lane| (lane % count) as u16).collect();
            let pattern = self.func.table.intern_pattern(&lanes);
            return Some(self.build(Op::Shuffle(pattern), ty, &[table, table]));
        }
        let scalar = match self.func.matches(table, Op::Splat) {
            Some([scalar]) => scalar,
            None => {
                let [lane] = self.func.matches(lanes, Op::Splat).filter(|&[lane]| self.ty(lane) == I32)?;
                (!self.cx.machine.has(Op::Permute, ty, ty))
                    .then(|| self.build(Op::ExtractAt, ty.lane_type(), &[table, lane]))?
            }
        };
        Some(self.build(Op::Splat, ty, &[scalar]))
    }

    fn part(&mut self, ty: Type, vector: Value, index: u32) -> Option<Value> {
        let count = ty.lane_count();
        if self.ty(vector) == ty {
            return Some(vector);
        }
        if self.is_constant(vector) {
            let lanes = self.func.constant_lanes(vector)?;
            return self.vector_constant(ty, &lanes[(index * count) as usize..][..count as usize]);
        }
        let (op, args) = self.func.view(vector);
        match op {
            Op::Splat => Some(self.build(Op::Splat, ty, &args)),
            Op::Part(outer) => {
                let index = u32::from(outer) * (self.ty(vector).lane_count() / count) + index;
                Some(self.build(Op::Part(index as u8), ty, &args))
            }
            Op::Concat => {
                let each = self.ty(args[0]).lane_count() / count;
                let source = args[index.checked_div(each)? as usize];
                Some(self.build(Op::Part((index % each) as u8), ty, &[source]))
            }
            _ => None,
        }
    }

    fn concat(&mut self, ty: Type, parts: &[Value]) -> Option<Value> {
        if parts.iter().all(|&part| self.is_constant(part)) {
            let lanes: Vec<Vec<u64>> =
                parts.iter().map(|&part| self.func.constant_lanes(part)).collect::<Option<_>>()?;
            return self.vector_constant(ty, &lanes.concat());
        }
        let source_of = |(&part, index): (&Value, u8)| self.func.matches(part, Op::Part(index)).map(|[whole]| whole);
        let sources: Values = parts.iter().zip(0..=u8::MAX).map(source_of).collect::<Option<_>>()?;
        sources.iter().all(|&source| source == sources[0] && self.ty(source) == ty).then_some(sources[0])
    }
}
