//! Splits the operations whose lanes change register: conversions, and those that cross lanes.

use super::{Shape, Splitter};
use crate::ir::{ANY_LANE, Machine, Op, Type, TypeExt, Value, Values, int_type};
use crate::legalize::shuffles::{Lane, Plan, Wanted, shift_down};
use smallvec::{SmallVec, smallvec};

impl Splitter<'_> {
    pub(super) fn convert(&mut self, op: Op, result: Value, arg: Value) {
        let pieces = self.pieces[arg].clone();
        self.pieces[result] = self.convert_pieces(op, pieces, self.old.ty(arg), self.old.ty(result));
    }

    pub(super) fn convert_pieces(&mut self, op: Op, pieces: Values, from: Type, to: Type) -> Values {
        let (source, shape) = (self.shape(from), self.shape(to));
        if source.count <= shape.count {
            let piece = |index: u32| {
                let lanes = self.slice(&pieces, source, index * shape.lanes, shape.lanes);
                self.b.op(op, shape.register, &[lanes])
            };
            return (0..shape.count).map(piece).collect();
        }
        if matches!(op, Op::Narrow | Op::MaskNarrow) {
            let half = from.with_lane(int_type(from.lane_bits() / 2));
            let register = self.shape(half).register;
            let packed = pieces.chunks(2).map(|pair| self.b.op(op, register, pair)).collect();
            return if half == to { packed } else { self.convert_pieces(op, packed, half, to) };
        }
        let each = self.shape(to.lanes(source.lanes));
        let converted: Values = pieces.iter().map(|&piece| self.b.op(op, each.register, &[piece])).collect();
        converted.chunks((shape.lanes / each.lanes) as usize).map(|parts| self.join(parts, each.lanes)).collect()
    }

    /// The smallest register with `count` lanes from `start` on at its bottom. They lie in one piece.
    pub(super) fn slice(&mut self, pieces: &[Value], shape: Shape, start: u32, count: u32) -> Value {
        let piece = pieces[(start / shape.lanes) as usize];
        if count == shape.lanes {
            return piece;
        }
        let (start, lanes) = (start % shape.lanes, count.max(Machine::BLOCK_BYTES / shape.register.lane_bytes()));
        let part = self.b.part(piece, lanes, start / lanes);
        match start % lanes {
            0 => part,
            skipped => shift_down(&mut self.b, part, skipped * shape.register.lane_bytes()),
        }
    }

    /// One register with the first `each` lanes of every part, which are a power of two in number.
    pub(super) fn join(&mut self, parts: &[Value], each: u32) -> Value {
        let (low, high) = parts.split_at(parts.len() / 2);
        if low.is_empty() {
            return high[0];
        }
        let (used, low, high) = (each * low.len() as u32, self.join(low, each), self.join(high, each));
        let count = self.b.ty(low).lane_count();
        if used == count {
            return self.b.concat(&[low, high]);
        }
        let lane = |at: u32| if at < 2 * used { (at / used * count + at % used) as u16 } else { ANY_LANE };
        self.b.shuffle(low, high, &(0..count).map(lane).collect::<SmallVec<[u16; 16]>>())
    }

    pub(super) fn cross_lane(&mut self, op: Op, result: Value, args: &[Value]) {
        let (ty, shape) = (self.old.ty(result), self.shape_of(result));
        let (source, mut pieces) = (self.shape_of(args[0]), self.pieces[args[0]].clone());
        let place = |lane: u8| ((u32::from(lane) / source.lanes) as usize, (u32::from(lane) % source.lanes) as u8);
        self.pieces[result] = match op {
            Op::Bitcast => pieces.iter().map(|&piece| self.bitcast(piece, shape.register)).collect(),
            Op::Splat => {
                let splat = match self.b.func.constant_of(pieces[0]) {
                    _ if ty.is_mask() => self.splat_mask(shape.register, pieces[0]),
                    Some(bits) => self.b.constant(shape.register, bits),
                    None => self.b.splat(shape.register, pieces[0]),
                };
                smallvec![splat; shape.count as usize]
            }
            Op::Extract(lane) => smallvec![self.b.extract(pieces[place(lane).0], place(lane).1.into())],
            Op::Insert(lane) => {
                let (piece, lane) = place(lane);
                pieces[piece] = self.b.binary(Op::Insert(lane), pieces[piece], self.scalar(args[1]));
                pieces
            }
            Op::Any | Op::All | Op::MaskBits => smallvec![self.read_mask(op, args[0])],
            Op::MaskFromBits => {
                let piece = |index: u32| {
                    let bits = self.b.with_constant(Op::ShrU, pieces[0], (index * shape.lanes).into());
                    self.b.op(op, shape.register, &[bits])
                };
                (0..shape.count).map(piece).collect()
            }
            Op::Part(_) | Op::Concat => self.cut(op, result, args),
            Op::Shuffle(pattern) => {
                pieces.extend_from_slice(&self.pieces[args[1]]);
                let lanes = self.old.pattern(pattern);
                self.shuffle(&pieces, source, lanes, shape)
            }
            _ => {
                let args: Values = args.iter().map(|&arg| self.scalar(arg)).collect();
                smallvec![self.b.op(op, shape.register, &args)]
            }
        };
    }

    /// A bitcast of a register. A scalar is the first lane of a widened vector.
    fn bitcast(&mut self, piece: Value, to: Type) -> Value {
        let from = self.b.ty(piece);
        let block_of = |scalar: Type| scalar.lanes(Machine::BLOCK_BYTES / scalar.bytes());
        match (from.is_vector(), to.is_vector()) {
            (true, false) => {
                let lanes = self.b.bitcast(block_of(to), piece);
                self.b.extract(lanes, 0)
            }
            (false, true) => {
                let undefined = self.b.undef(block_of(from));
                let lanes = self.b.binary(Op::Insert(0), undefined, piece);
                self.b.bitcast(to, lanes)
            }
            _ => self.b.bitcast(to, piece),
        }
    }

    /// `Part` and `Concat`, of data or of masks.
    fn cut(&mut self, op: Op, result: Value, args: &[Value]) -> Values {
        let (shape, bits) = (self.shape_of(result), self.widths.of(result));
        let source = self.shape_at(self.old.ty(args[0]), bits);
        let pieces: Values = args.iter().flat_map(|&arg| self.get(arg, bits)).collect();
        let start = if let Op::Part(index) = op { u32::from(index) * shape.lanes * shape.count } else { 0 };
        if shape.register.is_mask() {
            self.regroup(&pieces, source.lanes, start, shape)
        } else if shape.lanes <= source.lanes {
            (0..shape.count)
                .map(|index| self.slice(&pieces, source, start + index * shape.lanes, shape.lanes))
                .collect()
        } else {
            pieces.chunks((shape.lanes / source.lanes) as usize).map(|parts| self.join(parts, source.lanes)).collect()
        }
    }

    /// Any lanes of any pieces. Works at the wider of the sources' and the result's registers.
    fn shuffle(&mut self, pieces: &[Value], source: Shape, lanes: &[u16], shape: Shape) -> Values {
        let width = source.register.lane_count().max(shape.register.lane_count());
        let each = source.lanes as u16;
        let wanted = |lanes: &[u16]| {
            let lane = |&at: &u16| (at != ANY_LANE).then(|| Lane { register: (at / each).into(), lane: at % each });
            let mut wanted: Wanted = lanes.iter().map(lane).collect();
            // The same register may come twice, as in `shuffle(a, a)`.
            for lane in wanted.iter_mut().flatten() {
                lane.register =
                    pieces.iter().position(|&piece| piece == pieces[lane.register as usize]).unwrap_or(0) as u32;
            }
            wanted.resize(width as usize, None);
            wanted
        };
        let outputs: Vec<Wanted> = lanes.chunks(shape.lanes as usize).map(wanted).collect();
        let sources: Values = pieces.iter().map(|&piece| self.b.fit(piece, width)).collect();
        let shuffled = Plan::new(sources.len(), width as usize, &outputs).emit(&mut self.b, &sources);
        shuffled.into_iter().map(|piece| self.b.fit(piece, shape.register.lane_count())).collect()
    }
}
