//! Cuts vectors that are wider than a register into pieces, and widens those narrower than any.
//!
//! Takes wide CLIF in which `scalarize` and `expand` have left only operations that the machine has.
//! Gives a function whose vectors each fill a register, and whose masks are the machine's own.
//!
//! ```text
//! v2 = fadd.f32x16 v0, v1     =>     v4 = fadd.f32x8 v0, v2
//!                                    v5 = fadd.f32x8 v1, v3
//! ```
//!
//! It builds a new function, in which each old value is a list of registers, its *pieces*. Their type and number are
//! the value's *shape*. A mask takes the shape of the data that it governs, so it has one for each lane width, and
//! `mask_widths` chooses the one that it is kept in.

mod lanes;
mod mask_widths;
mod masks;
mod memory;
mod pairs;
mod trim;

use crate::ir::debug::{Form, Points, TermData};
use crate::ir::{
    Block, Builder, Class, Edge, Func, Inst, Machine, Op, StackSlot, Type, TypeExt, Value, Values, int_type, mask_type,
};
use crate::opt::Context;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use mask_widths::MaskWidths;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

/// The registers that hold a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Shape {
    register: Type,
    count: u32,
    /// The lanes of each register that mean something: all of them, unless the value was widened.
    lanes: u32,
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    if cx.policy.optimize {
        trim::run(func, cx);
        pairs::run(func);
    }
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut split = Func::new(func.conv(), &[], &[]);
    split.reserve(func.number_limit().min(2 * func.inst_count()));
    let mut blocks = SecondaryMap::new();
    for &block in cfg.order() {
        let new = split.add_block();
        if func.is_cold(block) {
            split.set_cold(new);
        }
        blocks[block] = Some(new);
    }
    let (entry, mut points) = (split.entry(), func.take_points());
    let mut splitter = Splitter {
        old: func,
        b: split.at_end(entry),
        machine: cx.machine,
        widths: MaskWidths::choose(func, &cfg, &loops, cx.machine),
        blocks,
        pieces: std::iter::repeat_with(Values::new).take(func.number_limit()).collect(),
        unconverted: FxHashMap::default(),
        slots: FxHashMap::default(),
    };
    for &block in cfg.order() {
        splitter.add_params(block);
    }
    for &block in cfg.order() {
        splitter.split_block(block);
    }
    if let Some(points) = &mut points {
        points.move_terms(func, |points, value| splitter.term(points, value));
    }
    let results = splitter.passed_types(func.result_types());
    split.points = points;
    split.set_signature(func.conv(), &results);
    *func = split;
    true
}

struct Splitter<'a> {
    old: &'a Func,
    b: Builder<'a>,
    machine: &'a Machine,
    widths: MaskWidths,
    blocks: SecondaryMap<Block, Option<Block>>,
    /// The registers of each old value. A mask's are at its chosen width.
    pieces: PrimaryMap<Value, Values>,
    /// Masks as they were made, by their lanes' bits, where that is not the chosen width.
    unconverted: FxHashMap<(Value, u32), Values>,
    slots: FxHashMap<StackSlot, StackSlot>,
}

impl Splitter<'_> {
    /// The shape of data.
    fn shape(&self, ty: Type) -> Shape {
        if !ty.is_vector() {
            return Shape { register: ty, count: 1, lanes: 1 };
        }
        let bytes = ty.bytes().clamp(Machine::BLOCK_BYTES, self.machine.vector_bytes);
        let register = ty.lanes(bytes / ty.lane_bytes());
        let lanes = ty.lane_count().min(register.lane_count());
        Shape { register, count: ty.lane_count() / lanes, lanes }
    }

    /// The shape of any value. A mask's is that of data with lanes of `bits`.
    fn shape_at(&self, ty: Type, bits: u32) -> Shape {
        if !ty.is_mask() {
            return self.shape(ty);
        }
        let shape = self.shape(ty.with_lane(int_type(bits)));
        if self.machine.mask_registers {
            Shape { register: mask_type(shape.register.lane_count()), ..shape }
        } else {
            shape
        }
    }

    fn shape_of(&self, value: Value) -> Shape {
        self.shape_at(self.old.ty(value), self.widths.of(value))
    }

    /// The registers of any value, a mask's at lanes of `bits`.
    fn pieces_at(&mut self, value: Value, bits: u32) -> Values {
        if self.old.ty(value).is_mask() { self.mask_at(value, bits) } else { Values::from_slice(&self.pieces[value]) }
    }

    /// [`Self::pieces_at`], if that is one register which is there already.
    #[inline]
    fn only_piece(&self, value: Value, bits: u32) -> Option<Value> {
        let needs_making = self.old.ty(value).is_mask() && self.widths.of(value) != bits;
        match *self.pieces[value].as_slice() {
            [piece] if !needs_making => Some(piece),
            _ => None,
        }
    }

    fn scalar(&self, value: Value) -> Value {
        self.pieces[value][0]
    }

    /// What a variable that had a value has now.
    fn term(&self, points: &mut Points, value: Value) -> TermData {
        let (ty, pieces) = (self.old.ty(value), &self.pieces[value]);
        match pieces[..] {
            [] => TermData::Unknown,
            [only] if self.b.ty(only) == ty => TermData::Value(only),
            _ => {
                let registers = pieces.iter().map(|&piece| points.terms.push(TermData::Value(piece))).collect();
                TermData::Composite(Form::Registers { ty, lanes_each: self.shape_of(value).lanes }, registers)
            }
        }
    }

    /// The types that values take in a call or a return.
    fn passed_types(&self, types: impl IntoIterator<Item = Type>) -> SmallVec<[Type; 4]> {
        let shapes = types.into_iter().map(|ty| self.shape_at(ty, self.machine.call_mask_bits));
        shapes.flat_map(|shape| std::iter::repeat_n(shape.register, shape.count as usize)).collect()
    }

    fn passed(&mut self, args: &[Value]) -> Values {
        args.iter().flat_map(|&arg| self.pieces_at(arg, self.machine.call_mask_bits)).collect()
    }

    /// Gives values the registers that a call or a caller passed for them.
    fn receive(&mut self, values: &[Value], mut registers: &[Value]) {
        let bits = self.machine.call_mask_bits;
        for &value in values {
            let own;
            (own, registers) = registers.split_at(self.shape_at(self.old.ty(value), bits).count as usize);
            self.define(value, bits, own.into());
        }
    }

    /// Gives a value its registers. A mask's are at lanes of `bits`.
    fn define(&mut self, value: Value, bits: u32, mut pieces: Values) {
        let ty = self.old.ty(value);
        if ty.is_mask() && bits != self.widths.of(value) {
            self.unconverted.insert((value, bits), pieces.clone());
            pieces = self.resize_mask(pieces, ty, bits, self.widths.of(value));
        }
        self.pieces[value] = pieces;
    }

    fn new_block(&self, block: Block) -> Block {
        self.blocks[block].expect("a block that an edge leads to is reached")
    }

    fn add_params(&mut self, block: Block) {
        let (new, params) = (self.new_block(block), self.old.params(block));
        if block == self.old.entry() {
            let types = self.passed_types(params.iter().map(|&param| self.old.ty(param)));
            let registers: Values = types.into_iter().map(|ty| self.b.func.add_param(new, ty)).collect();
            return self.receive(params, &registers);
        }
        for &param in params {
            let shape = self.shape_of(param);
            self.pieces[param] = (0..shape.count).map(|_| self.b.func.add_param(new, shape.register)).collect();
        }
    }

    fn split_block(&mut self, block: Block) {
        self.b.go_to_end(self.new_block(block));
        for inst in self.old.insts(block) {
            self.b.loc = self.old.loc(inst);
            let op = self.old.op(inst);
            match op.class() {
                Class::Read | Class::Write => self.access(inst),
                Class::Terminator if matches!(op, Op::Jump | Op::Brif) => self.branch(inst),
                Class::Terminator | Class::Barrier | Class::Pinned => self.call(inst),
                Class::Constant => self.constant(op, self.old.result(inst)),
                Class::CrossLane => self.cross_lane(inst),
                Class::Convert => self.convert(inst),
                Class::Lanewise | Class::Commutative => self.lanewise(inst),
            }
        }
    }

    fn branch(&mut self, branch: Inst) {
        if let Some(condition) = self.old.branch_condition(branch) {
            let (taken, taken_args) = self.edge(Edge::of_outcome(branch, true));
            let (other, other_args) = self.edge(Edge::of_outcome(branch, false));
            self.b.brif(self.scalar(condition), (taken, &taken_args), (other, &other_args));
        } else {
            let (target, args) = self.edge(Edge::of_jump(branch));
            self.b.jump(target, &args);
        }
    }

    /// An edge's new target, and the pieces of its arguments.
    fn edge(&mut self, edge: Edge) -> (Block, Values) {
        let target = self.old.target(edge);
        let mut args = Values::new();
        for (arg, param) in self.old.passed_along(edge) {
            match self.only_piece(arg, self.widths.of(param)) {
                Some(piece) => args.push(piece),
                None => args.extend(self.pieces_at(arg, self.widths.of(param))),
            }
        }
        (self.new_block(target), args)
    }

    /// Calls, returns, and the operations that take and give only scalars.
    fn call(&mut self, inst: Inst) {
        let args = self.passed(&self.old.args(inst));
        let results = self.old.results(inst);
        let types = self.passed_types(results.iter().map(|&result| self.old.ty(result)));
        let new = self.b.inst(self.old.op(inst), &types, &args);
        self.receive(results, &Values::from_slice(self.b.func.results(new)));
    }

    /// The new function's slot for one of the old function's.
    fn slot(&mut self, old: StackSlot) -> StackSlot {
        let (size, align) = (self.old.slot_size(old), self.old.slot_align(old));
        *self.slots.entry(old).or_insert_with(|| self.b.func.add_slot(size, align))
    }

    fn constant(&mut self, op: Op, result: Value) {
        let shape = self.shape_of(result);
        let op = match op {
            Op::Vconst(_) => return self.pieces[result] = self.constant_pieces(result, shape),
            Op::StackAddr(slot) => Op::StackAddr(self.slot(slot)),
            op => op,
        };
        self.pieces[result] = smallvec![self.b.func.intern(op, shape.register); shape.count as usize];
    }

    /// A constant vector or mask in a given shape. The lanes that widening adds repeat the real ones.
    fn constant_pieces(&mut self, value: Value, shape: Shape) -> Values {
        let mut lanes = self.old.constant_lanes(value).expect("the value is a constant");
        if self.old.ty(value).is_mask() {
            // A lane that is on has all its bits set.
            lanes.iter_mut().for_each(|lane| *lane = lane.wrapping_neg());
        }
        let piece = |lanes: &[u64]| {
            let repeated = lanes.repeat((shape.register.lane_count() / shape.lanes) as usize);
            self.b.func.constant_vector(shape.register, &repeated)
        };
        lanes.chunks(shape.lanes as usize).map(piece).collect()
    }

    /// The one register of each of a few operands. Most values have no more.
    fn only_pieces(&self, args: &[Value], bits: u32) -> Option<[Value; 4]> {
        let mut pieces = [args[0]; 4];
        for (piece, &arg) in pieces.iter_mut().zip(args) {
            *piece = self.only_piece(arg, bits)?;
        }
        Some(pieces)
    }

    fn lanewise(&mut self, inst: Inst) {
        let (op, (args, count), result) = (self.old.op(inst), self.old.padded_args(inst), self.old.result(inst));
        let (args, ty) = (&args[..count], self.old.ty(result));
        // Masks take the lane width of the data: the result's or, in a comparison, the operands'.
        let data = [ty, self.old.ty(args[0])].into_iter().find(|ty| ty.is_vector() && !ty.is_mask());
        let bits = data.map_or(self.widths.of(result), Type::lane_bits);
        let shape = self.shape_at(ty, bits);
        if shape.count == 1
            && let Some(operands) = self.only_pieces(args, bits)
        {
            let piece = self.b.op(op.wrapping(), shape.register, &operands[..count]);
            return self.define(result, bits, smallvec![piece]);
        }
        let operands: SmallVec<[Values; 3]> = args.iter().map(|&arg| self.pieces_at(arg, bits)).collect();
        let mut pieces = Values::new();
        for index in 0..shape.count as usize {
            // A scalar operand, such as a shift's count, has one piece that serves for all.
            let args: Values = operands.iter().map(|pieces| pieces[index % pieces.len()]).collect();
            pieces.push(self.b.op(op.wrapping(), shape.register, &args));
        }
        self.define(result, bits, pieces);
    }
}
