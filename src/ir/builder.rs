//! Inserts instructions at one place in a function. Nothing is folded here.

use super::types::I64;
use super::{Block, Func, Inst, IntCC, Op, SourceLoc, Type, TypeExt, Value, Values};

#[derive(Clone, Copy)]
enum Cursor {
    Before(Inst),
    End(Block),
}

pub(crate) struct Builder<'f> {
    pub(crate) func: &'f mut Func,
    cursor: Cursor,
    /// Given to every instruction that is built.
    pub(crate) loc: SourceLoc,
}

impl<'f> Builder<'f> {
    pub(super) fn before(func: &'f mut Func, inst: Inst) -> Self {
        let loc = func.loc(inst);
        Self { func, cursor: Cursor::Before(inst), loc }
    }

    pub(super) fn at_end(func: &'f mut Func, block: Block) -> Self {
        Self { func, cursor: Cursor::End(block), loc: SourceLoc::default() }
    }

    /// Goes on before another instruction, keeping the source location.
    pub(crate) fn go_before(&mut self, inst: Inst) {
        self.cursor = Cursor::Before(inst);
    }

    /// Goes on at the end of a block that has no terminator, keeping the source location.
    pub(crate) fn go_to_end(&mut self, block: Block) {
        self.cursor = Cursor::End(block);
    }

    #[inline]
    fn insert(&mut self, inst: Inst) -> Inst {
        match self.cursor {
            Cursor::Before(later) => self.func.place_before(inst, later),
            Cursor::End(block) => self.func.place_last(inst, block),
        }
        inst
    }

    /// Any instruction but a branch.
    pub(crate) fn inst(&mut self, op: Op, results: &[Type], args: &[Value]) -> Inst {
        let inst = self.func.make(op, results, args, self.loc);
        self.insert(inst)
    }

    /// An operation with one result.
    pub(crate) fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        let inst = self.inst(op, &[ty], args);
        self.func.result(inst)
    }

    /// An operation with no result.
    pub(crate) fn effect(&mut self, op: Op, args: &[Value]) -> Inst {
        self.inst(op, &[], args)
    }

    pub(crate) fn jump(&mut self, target: Block, args: &[Value]) -> Inst {
        let inst = self.func.make_branch(Op::Jump, &[], [(target, args)], self.loc);
        self.insert(inst)
    }

    pub(crate) fn brif(&mut self, condition: Value, taken: (Block, &[Value]), other: (Block, &[Value])) -> Inst {
        let inst = self.func.make_branch(Op::Brif, &[condition], [taken, other], self.loc);
        self.insert(inst)
    }

    /// Each edge is a block and its arguments.
    pub(crate) fn jump_table(&mut self, index: Value, edges: &[(Block, Values)]) -> Inst {
        let edges = edges.iter().map(|(target, args)| (*target, &args[..]));
        let inst = self.func.make_branch(Op::JumpTable, &[index], edges, self.loc);
        self.insert(inst)
    }

    pub(crate) fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.func.constant(ty, bits)
    }

    pub(crate) fn undef(&mut self, ty: Type) -> Value {
        self.func.intern(Op::Undef, ty)
    }

    /// An operation whose result has its operand's type.
    pub(crate) fn unary(&mut self, op: Op, a: Value) -> Value {
        self.op(op, self.ty(a), &[a])
    }

    /// An operation whose result has its first operand's type.
    pub(crate) fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a), &[a, b])
    }

    /// [`Self::binary`] with a constant on the right. A shift's count is a scalar.
    pub(crate) fn with_constant(&mut self, op: Op, a: Value, bits: u64) -> Value {
        let ty = if op.is_shift() { I64 } else { self.ty(a) };
        let b = self.constant(ty, bits);
        self.binary(op, a, b)
    }

    /// A comparison that gives a condition: `i8` or a mask.
    pub(crate) fn icmp(&mut self, cc: IntCC, a: Value, b: Value) -> Value {
        self.op(Op::Icmp(cc), self.ty(a).condition(), &[a, b])
    }

    pub(crate) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.op(Op::Select, self.ty(a), &[condition, a, b])
    }

    pub(crate) fn splat(&mut self, ty: Type, scalar: Value) -> Value {
        self.op(Op::Splat, ty, &[scalar])
    }

    pub(crate) fn extract(&mut self, vector: Value, lane: u32) -> Value {
        self.op(Op::Extract(lane as u8), self.ty(vector).lane_type(), &[vector])
    }

    /// `value` as `ty`, with no instruction if that is its type.
    pub(crate) fn bitcast(&mut self, ty: Type, value: Value) -> Value {
        if self.ty(value) == ty { value } else { self.op(Op::Bitcast, ty, &[value]) }
    }

    /// An integer with lanes of type `lane`: narrowed, extended by `extend`, or as it is.
    pub(crate) fn resize(&mut self, extend: Op, lane: Type, value: Value) -> Value {
        let from = self.ty(value);
        match lane.lane_bits().cmp(&from.lane_bits()) {
            std::cmp::Ordering::Less => self.op(Op::Narrow, from.with_lane(lane), &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(extend, from.with_lane(lane), &[value]),
        }
    }

    /// A shuffle with a result lane for each of `lanes`.
    pub(crate) fn shuffle(&mut self, a: Value, b: Value, lanes: &[u16]) -> Value {
        let pattern = self.func.patterns.intern(lanes);
        self.op(Op::Shuffle(pattern), self.ty(a).lanes(lanes.len() as u32), &[a, b])
    }

    /// The lanes of all `parts`, with no instruction if there is only one.
    pub(crate) fn concat(&mut self, parts: &[Value]) -> Value {
        let ty = self.ty(parts[0]);
        match parts {
            [only] => *only,
            _ => self.op(Op::Concat, ty.lanes(ty.lane_count() * parts.len() as u32), parts),
        }
    }

    /// The part with number `index` when `vector` is cut into parts of `lanes` lanes.
    pub(crate) fn part(&mut self, vector: Value, lanes: u32, index: u32) -> Value {
        let ty = self.ty(vector);
        if ty.lane_count() == lanes { vector } else { self.op(Op::Part(index as u8), ty.lanes(lanes), &[vector]) }
    }

    /// `vector` with `lanes` lanes: its first ones, or itself followed by undefined ones.
    pub(crate) fn fit(&mut self, mut vector: Value, lanes: u32) -> Value {
        while self.ty(vector).lane_count() < lanes {
            let undefined = self.undef(self.ty(vector));
            vector = self.concat(&[vector, undefined]);
        }
        if lanes == 1 { self.extract(vector, 0) } else { self.part(vector, lanes, 0) }
    }
}
