//! Splits the operations whose lanes change register: conversions, and those that cross lanes.

use super::{Shape, Splitter};
use crate::ir::{ANY_LANE, Inst, Machine, Node, Op, Type, TypeExt, Value, Values, int_type};
use crate::legalize::shuffles::{Lane, Plan, Wanted, shift_down};
use smallvec::{SmallVec, smallvec};

impl Splitter<'_> {
    pub(super) fn convert(&mut self, inst: Inst) {
        let ([operand], result) = (self.old.operands(inst), self.old.result(inst));
        let (from, to, pieces) = (self.old.ty(operand), self.old.ty(result), self.pieces[operand].clone());
        self.pieces[result] = self.convert_pieces(self.old.op(inst), pieces, from, to);
    }

    pub(super) fn convert_pieces(&mut self, op: Op, pieces: Values, from: Type, to: Type) -> Values {
        let (source, shape) = (self.shape(from), self.shape(to));
        if source.count <= shape.count {
            // Each new register comes from the lanes of one old one, or from some of them.
            let piece = |index: u32| {
                let lanes = self.slice(&pieces, source, index * shape.lanes, shape.lanes);
                self.b.op(op, shape.register, &[lanes])
            };
            return (0..shape.count).map(piece).collect();
        }
        if op.is_narrowing() {
            // Two registers are packed into one with lanes of half the width, as often as it takes.
            let half = from.with_lane(int_type(from.lane_bits() / 2));
            let register = self.shape(half).register;
            // The next step reads its operand as signed.
            let step = if op == Op::NarrowSatU && half != to { Op::NarrowSatS } else { op };
            let packed = pieces.chunks(2).map(|pair| self.b.op(step, register, pair)).collect();
            return if half == to { packed } else { self.convert_pieces(op, packed, half, to) };
        }
        // Each register is converted to a smaller one, and those are joined.
        let small = self.shape(to.lanes(source.lanes));
        let converted: Values = pieces.iter().map(|&piece| self.b.op(op, small.register, &[piece])).collect();
        converted.chunks((shape.lanes / small.lanes) as usize).map(|parts| self.join(parts, small.lanes)).collect()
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

    /// One register with the first `lanes_each` lanes of every part. The parts are a power of two in number.
    pub(super) fn join(&mut self, parts: &[Value], lanes_each: u32) -> Value {
        if let [only] = *parts {
            return only;
        }
        let (low_parts, high_parts) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.join(low_parts, lanes_each), self.join(high_parts, lanes_each));
        let (used, capacity) = (lanes_each * low_parts.len() as u32, self.b.ty(low).lane_count());
        if used == capacity {
            return self.b.concat(&[low, high]);
        }
        let mut lanes: SmallVec<[u16; 16]> =
            (0..used).chain(capacity..capacity + used).map(|lane| lane as u16).collect();
        lanes.resize(capacity as usize, ANY_LANE);
        self.b.shuffle(low, high, &lanes)
    }

    pub(super) fn cross_lane(&mut self, inst: Inst) {
        let (op, result) = (self.old.op(inst), self.old.result(inst));
        let shape = self.shape_of(result);
        self.pieces[result] = match self.old.node(inst) {
            Node::Bitcast { value } => {
                self.pieces[value].clone().into_iter().map(|piece| self.bitcast(piece, shape.register)).collect()
            }
            Node::Splat { scalar } => {
                let scalar = self.scalar(scalar);
                let splat = match self.b.func.constant_of(scalar) {
                    _ if self.old.ty(result).is_mask() => self.splat_mask(shape.register, scalar),
                    Some(bits) => self.b.constant(shape.register, bits),
                    None => self.b.splat(shape.register, scalar),
                };
                smallvec![splat; shape.count as usize]
            }
            Node::Extract { lane, vector } => {
                let (piece, lane) = self.locate(vector, lane);
                smallvec![self.b.extract(self.pieces[vector][piece], lane.into())]
            }
            Node::Insert { lane, vector, scalar } => {
                let ((piece, lane), mut pieces) = (self.locate(vector, lane), self.pieces[vector].clone());
                pieces[piece] = self.b.binary(Op::Insert(lane), pieces[piece], self.scalar(scalar));
                pieces
            }
            Node::Any { mask } | Node::All { mask } | Node::MaskBits { mask } => smallvec![self.read_mask(op, mask)],
            Node::MaskFromBits { bits } => {
                let piece = |index: u32| {
                    let bits = self.b.with_constant(Op::ShrU, self.scalar(bits), (index * shape.lanes).into());
                    self.b.op(op, shape.register, &[bits])
                };
                (0..shape.count).map(piece).collect()
            }
            Node::Shuffle { pattern, a, b } => {
                let sources: Values = self.pieces[a].iter().chain(&self.pieces[b]).copied().collect();
                self.shuffle(&sources, self.shape_of(a), self.old.pattern(pattern), shape)
            }
            Node::ByteLookup { table, indices } => {
                let pairs = self.pieces[table].clone().into_iter().zip(self.pieces[indices].clone());
                pairs.map(|(table, indices)| self.b.binary(op, table, indices)).collect()
            }
            Node::Expand { packed, mask } => {
                let mask = self.mask_at(mask, shape.register.lane_bits())[0];
                smallvec![self.b.op(op, shape.register, &[self.scalar(packed), mask])]
            }
            Node::Part { number, vector } => {
                self.take_lanes(&[vector], u32::from(number) * shape.lanes * shape.count, result)
            }
            _ if op == Op::Concat => self.take_lanes(&self.old.args(inst), 0, result),
            // `expand` has left the other operations only where each operand is one register.
            _ => {
                let args: Values = self.old.args(inst).iter().map(|&arg| self.scalar(arg)).collect();
                smallvec![self.b.op(op, shape.register, &args)]
            }
        };
    }

    /// Which piece of a vector holds a lane, and as which of its own lanes.
    fn locate(&self, vector: Value, lane: u8) -> (usize, u8) {
        let lanes_each = self.shape_of(vector).lanes;
        ((u32::from(lane) / lanes_each) as usize, (u32::from(lane) % lanes_each) as u8)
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

    /// The pieces of a `result` that is the lanes from `start` on of some vectors, or masks, laid end to end.
    fn take_lanes(&mut self, vectors: &[Value], start: u32, result: Value) -> Values {
        let (shape, bits) = (self.shape_of(result), self.widths.of(result));
        let source = self.shape_at(self.old.ty(vectors[0]), bits);
        let pieces: Values = vectors.iter().flat_map(|&vector| self.pieces_at(vector, bits)).collect();
        if shape.register.is_mask() {
            self.regroup(&pieces, source.lanes, start, shape)
        } else if shape.lanes <= source.lanes {
            let starts = (0..shape.count).map(|index| start + index * shape.lanes);
            starts.map(|start| self.slice(&pieces, source, start, shape.lanes)).collect()
        } else {
            pieces.chunks((shape.lanes / source.lanes) as usize).map(|parts| self.join(parts, source.lanes)).collect()
        }
    }

    /// Any lanes of any pieces. Works at the wider of the sources' and the result's registers.
    fn shuffle(&mut self, pieces: &[Value], source: Shape, lanes: &[u16], shape: Shape) -> Values {
        let width = source.register.lane_count().max(shape.register.lane_count());
        let lanes_each = source.lanes as u16;
        let locate = |lane: u16| {
            // A register that comes twice, as in `shuffle(a, a)`, goes by its first number.
            let piece = pieces[usize::from(lane / lanes_each)];
            let register = pieces.iter().take_while(|&&earlier| earlier != piece).count() as u32;
            Lane { register, lane: lane % lanes_each }
        };
        let mut outputs = Vec::new();
        for lanes in lanes.chunks(shape.lanes as usize) {
            let mut wanted: Wanted = lanes.iter().map(|&lane| (lane != ANY_LANE).then(|| locate(lane))).collect();
            wanted.resize(width as usize, None);
            outputs.push(wanted);
        }
        let sources: Values = pieces.iter().map(|&piece| self.b.fit(piece, width)).collect();
        let shuffled = Plan::new(sources.len(), width as usize, &outputs).emit(&mut self.b, &sources);
        shuffled.into_iter().map(|piece| self.b.fit(piece, shape.register.lane_count())).collect()
    }
}
