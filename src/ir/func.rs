//! A function of wide CLIF, read and edited in terms of [`Op`]. `body.rs` and `layout.rs` have its storage.
//!
//! Every value that these methods return has had its aliases resolved.

use super::body::{Destination, Item, Resolved};
use super::compact::Renumbering;
use super::debug::Points;
use super::layout::BlockData;
use super::types::{I8, I64};
use super::{
    Align, Block, Builder, Constant, Conv, Inst, Link, Node, Op, Pattern, Patterns, SourceLoc, StackSlot, Type,
    TypeExt, Value,
};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::sync::Arc;

/// An instruction's operands, or an edge's arguments.
pub(crate) type Values = SmallVec<[Value; 4]>;

/// One of the ways out of a block: its terminator, and which of that's destinations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Edge {
    pub(crate) branch: Inst,
    pub(crate) index: usize,
}

impl Edge {
    /// The only edge of a jump.
    pub(crate) fn of_jump(branch: Inst) -> Self {
        Self { branch, index: 0 }
    }

    /// The edge that a two-way branch takes when its condition holds, or the one that it takes when it does not.
    pub(crate) fn of_outcome(branch: Inst, holds: bool) -> Self {
        Self { branch, index: usize::from(!holds) }
    }

    /// Whether a two-way branch's condition holds along this edge.
    pub(crate) fn outcome(self) -> bool {
        self.index == 0
    }
}

/// What holds of a loop's counter on every trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CounterFacts {
    pub(crate) trailing_zeros: u8,
    /// Whether it is never negative.
    pub(crate) is_natural: bool,
}

#[derive(Clone)]
pub(crate) struct Signature {
    conv: Conv,
    params: SmallVec<[Type; 4]>,
    results: SmallVec<[Type; 4]>,
}

#[derive(Clone, Copy)]
pub(crate) struct SlotData {
    pub(crate) size: u32,
    pub(crate) align: Align,
}

/// A function with Cranelift's types, handles and blocks. `to_clif` gives it as Cranelift's own `Function`.
#[derive(Clone)]
pub(crate) struct Func {
    pub(crate) signature: Signature,
    pub(crate) slots: PrimaryMap<StackSlot, SlotData>,
    /// For some block parameters. A pass records them, and a copy of a block starts without.
    pub(crate) counters: SecondaryMap<Value, Option<CounterFacts>>,
    pub(crate) patterns: Patterns,
    /// With `-g`, what the variables of the source hold at each instruction.
    pub(crate) points: Option<Box<Points>>,
    pub(super) vector_constants: PrimaryMap<Constant, Arc<[u8]>>,
    constants_by_bytes: FxHashMap<Arc<[u8]>, Constant>,
    /// The constants in the entry block, by operation, type and operand.
    constants: FxHashMap<(Op, Type, Option<Value>), Inst>,
    /// What [`Self::constant`] has given, by type and bits. It saves looking up a splat and its scalar.
    numbers: FxHashMap<(Type, u64), Inst>,
    pub(super) items: Vec<Item>,
    /// Each item's place in the source.
    pub(super) locs: Vec<SourceLoc>,
    pub(super) long_args: FxHashMap<Inst, Vec<Value>>,
    pub(super) long_results: FxHashMap<Inst, Vec<Value>>,
    pub(super) destinations: Vec<Destination>,
    pub(super) insts_made: usize,
    pub(super) inst_count: usize,
    pub(super) blocks: Vec<BlockData>,
    pub(super) first_block: Link<Block>,
    pub(super) last_block: Link<Block>,
}

impl Func {
    /// A function with no blocks yet.
    pub(crate) fn new(conv: Conv, params: &[Type], results: &[Type]) -> Self {
        Self {
            signature: Signature { conv, params: params.into(), results: results.into() },
            slots: PrimaryMap::new(),
            counters: SecondaryMap::new(),
            patterns: Patterns::default(),
            points: None,
            vector_constants: PrimaryMap::new(),
            constants_by_bytes: FxHashMap::default(),
            constants: FxHashMap::default(),
            numbers: FxHashMap::default(),
            items: Vec::new(),
            locs: Vec::new(),
            long_args: FxHashMap::default(),
            long_results: FxHashMap::default(),
            destinations: Vec::new(),
            insts_made: 0,
            inst_count: 0,
            blocks: Vec::new(),
            first_block: None.into(),
            last_block: None.into(),
        }
    }

    /// A function with an empty entry block, and that block's parameters.
    pub(crate) fn with_entry(conv: Conv, params: &[Type], results: &[Type]) -> (Self, Values) {
        let mut func = Self::new(conv, params, results);
        let entry = func.add_block();
        let params = params.iter().map(|&ty| func.add_param(entry, ty)).collect();
        (func, params)
    }

    pub(crate) fn conv(&self) -> Conv {
        self.signature.conv
    }

    pub(crate) fn param_types(&self) -> SmallVec<[Type; 4]> {
        self.signature.params.clone()
    }

    pub(crate) fn result_types(&self) -> SmallVec<[Type; 4]> {
        self.signature.results.clone()
    }

    /// Rewrites the signature from the entry block's parameters.
    pub(crate) fn set_signature(&mut self, conv: Conv, results: &[Type]) {
        let params = self.params(self.entry()).iter().map(|&param| self.ty(param)).collect();
        self.signature = Signature { conv, params, results: results.into() };
    }

    #[inline(always)]
    pub(super) fn arg(&self, inst: Inst, index: usize) -> Value {
        self.resolve(self.stored_args(inst)[index])
    }

    /// The operands and the edge arguments.
    #[inline]
    pub(crate) fn uses(&self, inst: Inst) -> smallvec::IntoIter<[Value; 4]> {
        let mut uses = self.args(inst);
        for destination in self.destinations(inst) {
            uses.extend(destination.args.iter().map(|&arg| self.resolve(arg)));
        }
        uses.into_iter()
    }

    /// Calls `visit` with each of [`Self::uses`], which is faster than making the list.
    #[inline(always)]
    pub(crate) fn for_each_use(&self, inst: Inst, mut visit: impl FnMut(Value)) {
        for &arg in self.stored_args(inst) {
            visit(self.resolve(arg));
        }
        for destination in self.destinations(inst) {
            for &arg in &destination.args {
                visit(self.resolve(arg));
            }
        }
    }

    #[inline]
    pub(crate) fn def_block(&self, value: Value) -> Block {
        let block = match self.def(value) {
            Some(inst) => self.block_of(inst),
            None => self.value_item(self.resolve(value)).block.get(),
        };
        block.expect("a value in use is defined in a block")
    }

    /// The operation that gives a value, with its operands.
    #[inline]
    pub(crate) fn view(&self, value: Value) -> (Op, Values) {
        self.def(value).map_or((Op::Param, Values::new()), |inst| (self.op(inst), self.args(inst)))
    }

    /// An instruction with its operands by name.
    #[inline]
    pub(crate) fn node(&self, inst: Inst) -> Node {
        let (args, count) = self.padded_args(inst);
        args.get(..count).map_or(Node::Other, |args| Node::new(self.op(inst), args))
    }

    /// What gives a value, with its operands by name.
    #[inline]
    pub(crate) fn node_of(&self, value: Value) -> Node {
        self.def(value).map_or(Node::Param {}, |inst| self.node(inst))
    }

    /// The operands of an instruction that is known to have this many, for the caller to name.
    #[inline]
    pub(crate) fn operands<const N: usize>(&self, inst: Inst) -> [Value; N] {
        let (args, count) = self.padded_args(inst);
        assert!(count == N, "the operation has this many operands");
        *args.first_chunk().expect("no operation names more operands")
    }

    /// Whether an instruction is a division that could trap, or leave a lane undefined.
    pub(crate) fn may_trap(&self, inst: Inst) -> bool {
        self.op(inst).is_division() && self.signed_constant_of(self.arg(inst, 1)).is_none_or(|divisor| divisor <= 0)
    }

    /// What a two-way branch tests. Any other instruction gives `None`.
    #[inline]
    pub(crate) fn branch_condition(&self, inst: Inst) -> Option<Value> {
        (self.op(inst) == Op::Brif).then(|| self.arg(inst, 0))
    }

    /// The operands of `value`, if `op` gives it.
    #[inline]
    pub(crate) fn matches<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        let inst = self.def(value).filter(|&inst| self.op(inst) == op)?;
        let (args, count) = self.padded_args(inst);
        if count == N { args.first_chunk().copied() } else { None }
    }

    /// The bits of a constant scalar, or of each lane of a constant splat.
    #[inline]
    pub(crate) fn constant_of(&self, value: Value) -> Option<u64> {
        match self.value_item(self.without_splat(value)).op {
            Op::Const(bits) => Some(bits),
            _ => None,
        }
    }

    /// The scalar that a splat repeats, or any other value itself.
    #[inline(always)]
    fn without_splat(&self, value: Value) -> Value {
        let value = self.resolve(value);
        let item = self.value_item(value);
        if matches!(item.op, Op::Splat) { self.resolve(item.args[0]) } else { value }
    }

    /// Whether a value is a constant number, or a constant vector or mask, whose lanes may differ.
    #[inline]
    pub(crate) fn is_constant(&self, value: Value) -> bool {
        let item = self.value_item(self.resolve(value));
        match item.op {
            Op::Const(_) | Op::Vconst(_) => true,
            Op::Splat | Op::MaskFromBits => matches!(self.op_of(item.args[0]), Op::Const(_)),
            _ => false,
        }
    }

    /// [`Self::constant_of`], sign-extended.
    pub(crate) fn signed_constant_of(&self, value: Value) -> Option<i64> {
        self.constant_of(value).map(|bits| self.ty(value).signed(bits))
    }

    /// The bits of each lane of any constant. A mask's lanes are 0 or 1.
    pub(crate) fn constant_lanes(&self, value: Value) -> Option<Vec<u64>> {
        let ty = self.ty(value);
        let count = ty.lane_count() as usize;
        match self.op_of(value) {
            Op::Vconst(constant) => Some(ty.lanes_from_bytes(self.constant_bytes(constant)).collect()),
            Op::MaskFromBits => {
                let bits = self.constant_of(self.arg(self.def(value)?, 0))?;
                Some((0..count).map(|lane| (bits >> lane & 1) * ty.lane_ones()).collect())
            }
            _ => Some(vec![self.constant_of(value)?; count]),
        }
    }

    pub(crate) fn constant_bytes(&self, constant: Constant) -> &[u8] {
        &self.vector_constants[constant]
    }

    pub(crate) fn pattern(&self, pattern: Pattern) -> &[u16] {
        self.patterns.get(pattern)
    }

    /// The convention and the arguments of a call, without the address that it may go through.
    pub(crate) fn call_arguments(&self, inst: Inst) -> Option<(Conv, Values)> {
        match self.op(inst) {
            Op::Call(_, conv) => Some((conv, self.args(inst))),
            Op::CallIndirect(conv) => Some((conv, self.args(inst).into_iter().skip(1).collect())),
            _ => None,
        }
    }

    /// Whether an instruction is a call with the signature of `callee`.
    pub(crate) fn fits_call(&self, call: Inst, callee: &Func) -> bool {
        let agree = |declared: &[Type], values: &[Value]| {
            declared.iter().copied().eq(values.iter().map(|&value| self.ty(value)))
        };
        let signature = &callee.signature;
        self.call_arguments(call).is_some_and(|(conv, args)| {
            conv == callee.conv() && agree(&signature.params, &args) && agree(&signature.results, self.results(call))
        })
    }

    pub(crate) fn uses_slots(&self) -> bool {
        !self.slots.is_empty() && self.insts(self.entry()).any(|inst| matches!(self.op(inst), Op::StackAddr(_)))
    }

    pub(crate) fn slot_size(&self, slot: StackSlot) -> u32 {
        self.slots[slot].size
    }

    pub(crate) fn slot_align(&self, slot: StackSlot) -> Align {
        self.slots[slot].align
    }

    /// The edges out of a block: none, one, a `Brif`'s two, or those of a `JumpTable`.
    #[inline]
    pub(crate) fn edges(&self, block: Block) -> impl DoubleEndedIterator<Item = Edge> + use<> {
        let branch = self.terminator(block);
        (0..self.destinations(branch).len()).map(move |index| Edge { branch, index })
    }

    #[inline]
    pub(crate) fn target(&self, edge: Edge) -> Block {
        self.destinations(edge.branch)[edge.index].target
    }

    #[inline]
    pub(crate) fn source(&self, edge: Edge) -> Block {
        self.block_of(edge.branch).expect("an edge leaves a block")
    }

    pub(crate) fn edge_args(&self, edge: Edge) -> Values {
        self.resolved(&self.destinations(edge.branch)[edge.index].args)
    }

    /// Each argument of an edge, with the parameter that it is for.
    #[inline]
    pub(crate) fn passed_along(&self, edge: Edge) -> impl Iterator<Item = (Value, Value)> + '_ {
        let destination = &self.destinations(edge.branch)[edge.index];
        Resolved { func: self, stored: &destination.args }.zip(self.params(destination.target).iter().copied())
    }

    /// What an edge passes to the parameter at a position.
    #[inline]
    pub(crate) fn edge_arg(&self, edge: Edge, position: usize) -> Value {
        self.resolve(self.destinations(edge.branch)[edge.index].args[position])
    }
}

/// Editing.
impl Func {
    /// Builds before an instruction, at its source location.
    pub(crate) fn before(&mut self, inst: Inst) -> Builder<'_> {
        Builder::before(self, inst)
    }

    /// Builds at the end of a block that has no terminator yet.
    pub(crate) fn at_end(&mut self, block: Block) -> Builder<'_> {
        Builder::at_end(self, block)
    }

    pub(crate) fn add_slot(&mut self, bytes: u32, align: Align) -> StackSlot {
        self.slots.push(SlotData { size: bytes, align })
    }

    pub(crate) fn set_edge(&mut self, edge: Edge, target: Block, args: &[Value]) {
        self.destinations_mut(edge.branch)[edge.index] = Destination { target, args: Values::from_slice(args) };
    }

    /// Sends an edge to another block, with the same arguments.
    pub(crate) fn redirect(&mut self, edge: Edge, target: Block) {
        self.destinations_mut(edge.branch)[edge.index].target = target;
    }

    /// Keeps those arguments of an edge whose positions are marked.
    pub(crate) fn retain_edge_args(&mut self, edge: Edge, are_kept: &[bool]) {
        let mut are_kept = are_kept.iter();
        self.destinations_mut(edge.branch)[edge.index].args.retain(|_| are_kept.next() == Some(&true));
    }

    pub(crate) fn set_edge_arg(&mut self, edge: Edge, position: usize, arg: Value) {
        self.destinations_mut(edge.branch)[edge.index].args[position] = arg;
    }

    /// Has an edge pass one more argument.
    pub(crate) fn push_edge_arg(&mut self, edge: Edge, arg: Value) {
        self.destinations_mut(edge.branch)[edge.index].args.push(arg);
    }
}

/// Constants. Each is made once, at the top of the entry block, so it is usable anywhere.
impl Func {
    /// The value of an operation of the class `Constant`.
    pub(crate) fn intern(&mut self, op: Op, ty: Type) -> Value {
        self.intern_with(op, ty, None)
    }

    fn intern_with(&mut self, op: Op, ty: Type, operand: Option<Value>) -> Value {
        let entry = self.entry();
        if let Some(&inst) = self.constants.get(&(op, ty, operand))
            && self.block_of(inst) == Some(entry)
        {
            return self.result(inst);
        }
        let inst = self.make(op, &[ty], operand.as_slice(), SourceLoc::default());
        // Folding makes a splat of a `Vconst` whose lanes are equal. Any other constant is as simple as can be.
        if !matches!(op, Op::Vconst(_)) {
            self.mark_folded(inst);
        }
        self.place_after(inst, entry, operand.and_then(|operand| self.def(operand)));
        self.constants.insert((op, ty, operand), inst);
        self.result(inst)
    }

    pub(super) fn renumber_constants(&mut self, numbers: &Renumbering) {
        self.numbers.clear();
        for ((op, ty, operand), inst) in std::mem::take(&mut self.constants) {
            if self.block_of(inst).is_some() {
                self.constants.insert((op, ty, operand.map(|operand| numbers.value(operand))), numbers.inst(inst));
            }
        }
    }

    /// A scalar, vector or mask with the low bits of `bits` in every lane.
    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        if let Some(&inst) = self.numbers.get(&(ty, bits))
            && self.block_of(inst) == Some(self.entry())
        {
            return self.result(inst);
        }
        let lane = if ty.is_mask() { I8 } else { ty.lane_type() };
        let scalar = self.intern(Op::Const(bits & ty.lane_ones()), lane);
        let value = if ty.is_vector() { self.intern_with(Op::Splat, ty, Some(scalar)) } else { scalar };
        self.numbers.insert((ty, bits), self.def(value).expect("an instruction gives a constant"));
        value
    }

    /// A constant with these bits in its lanes. A mask's lanes may differ only if it has at most 64.
    pub(crate) fn constant_vector(&mut self, ty: Type, lanes: &[u64]) -> Value {
        if lanes.iter().all(|lane| (lane ^ lanes[0]) & ty.lane_ones() == 0) {
            return self.constant(ty, lanes[0]);
        }
        if ty.is_mask() {
            let bits = self.constant(I64, lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane & 1));
            return self.intern_with(Op::MaskFromBits, ty, Some(bits));
        }
        let constant = self.add_constant_bytes(ty.bytes_of_lanes(lanes));
        self.intern(Op::Vconst(constant), ty)
    }

    /// The immediate of a `Vconst`.
    pub(crate) fn add_constant_bytes(&mut self, bytes: Vec<u8>) -> Constant {
        if let Some(&known) = self.constants_by_bytes.get(&bytes[..]) {
            return known;
        }
        let bytes = Arc::<[u8]>::from(bytes);
        let constant = self.vector_constants.push(bytes.clone());
        self.constants_by_bytes.insert(bytes, constant);
        constant
    }

    /// The constant that is these bytes in memory.
    pub(crate) fn constant_from_bytes(&mut self, ty: Type, bytes: &[u8]) -> Value {
        let lanes: Vec<u64> = ty.lanes_from_bytes(bytes).collect();
        self.constant_vector(ty, &lanes)
    }
}
