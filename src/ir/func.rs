//! A function of wide CLIF, read and edited in terms of [`Op`].
//!
//! Every value that these methods return has had its aliases resolved.

use super::table::signature;
use super::types::{I8, I64};
use super::{
    Align, Block, Builder, Constant, Conv, Inst, Node, Op, OpTable, Pattern, SourceLoc, StackSlot, Type, TypeExt, Value,
};
use cranelift_codegen::ir::{
    AbiParam, BlockArg, BlockCall, Function, InstructionData, JumpTableData, Opcode, StackSlotData, StackSlotKind,
    UserFuncName, ValueDef,
};
use cranelift_codegen::isa::CallConv;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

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

/// An ordinary Cranelift function, with the operation that each instruction stands for.
#[derive(Clone)]
pub(crate) struct Func {
    pub(crate) clif: Function,
    pub(crate) table: OpTable,
    /// The constants in the entry block, by operation, type and operand.
    constants: FxHashMap<(Op, Type, Option<Value>), Inst>,
}

impl Func {
    /// A function with no blocks yet.
    pub(crate) fn new(conv: Conv, params: &[Type], results: &[Type]) -> Self {
        let clif = Function::with_name_signature(UserFuncName::default(), signature(conv, params, results));
        Self { clif, table: OpTable::default(), constants: FxHashMap::default() }
    }

    pub(crate) fn conv(&self) -> Conv {
        match self.clif.signature.call_conv {
            CallConv::Fast => Conv::Lanes,
            CallConv::Winch => Conv::Vectorcall,
            _ => Conv::C,
        }
    }

    pub(crate) fn result_types(&self) -> SmallVec<[Type; 4]> {
        self.clif.signature.returns.iter().map(|result| result.value_type).collect()
    }

    /// Rewrites the signature from the entry block's parameters.
    pub(crate) fn set_signature(&mut self, conv: Conv, results: &[Type]) {
        let params: Vec<Type> = self.clif.dfg.block_param_types(self.entry()).collect();
        self.clif.signature = signature(conv, &params, results);
    }

    /// The first block. No edge leads to it.
    pub(crate) fn entry(&self) -> Block {
        self.clif.layout.entry_block().expect("a function has a body")
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = Block> + '_ {
        self.clif.layout.blocks()
    }

    pub(crate) fn insts(&self, block: Block) -> impl DoubleEndedIterator<Item = Inst> + '_ {
        self.clif.layout.block_insts(block)
    }

    /// Every instruction in layout order.
    pub(crate) fn each_inst(&self) -> impl Iterator<Item = Inst> + '_ {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// [`Self::each_inst`], as a list that outlives edits.
    pub(crate) fn all_insts(&self) -> Vec<Inst> {
        self.each_inst().collect()
    }

    pub(crate) fn params(&self, block: Block) -> &[Value] {
        self.clif.dfg.block_params(block)
    }

    pub(crate) fn first_inst(&self, block: Block) -> Inst {
        self.clif.layout.first_inst(block).expect("a block ends in a terminator")
    }

    pub(crate) fn terminator(&self, block: Block) -> Inst {
        self.clif.layout.last_inst(block).expect("a block ends in a terminator")
    }

    /// The block of an instruction, unless it has been removed.
    pub(crate) fn block_of(&self, inst: Inst) -> Option<Block> {
        self.clif.layout.inst_block(inst)
    }

    /// Whether a block rarely runs, as a `foreach`'s tail does.
    pub(crate) fn is_cold(&self, block: Block) -> bool {
        self.clif.layout.is_cold(block)
    }

    /// Whether an instruction is in a cold block.
    pub(crate) fn runs_rarely(&self, inst: Inst) -> bool {
        self.block_of(inst).is_some_and(|block| self.is_cold(block))
    }

    #[inline]
    pub(crate) fn op(&self, inst: Inst) -> Op {
        match self.table.ops[inst] {
            Op::Param => self.foreign_op(inst),
            op => op,
        }
    }

    /// Reads what Cranelift's `FunctionBuilder` makes: terminators, and zeros for unset variables.
    fn foreign_op(&self, inst: Inst) -> Op {
        let opcode = self.clif.dfg.insts[inst].opcode();
        if opcode.is_terminator() { Op::from_opcode(opcode).unwrap_or(Op::Trap) } else { Op::Undef }
    }

    /// The operands, without a branch's edge arguments.
    #[inline]
    pub(crate) fn args(&self, inst: Inst) -> Values {
        // Passes spend much of their time here. A list that is made whole is faster than one that grows.
        let whole = |values: [Value; 4], count: usize| Values::from_buf_and_len(values, count);
        let unused = Value::from_u32(0);
        match *self.clif.dfg.inst_args(inst) {
            [a] => whole([self.resolve(a), unused, unused, unused], 1),
            [a, b] => whole([self.resolve(a), self.resolve(b), unused, unused], 2),
            [a, b, c] => whole([self.resolve(a), self.resolve(b), self.resolve(c), unused], 3),
            ref others => others.iter().map(|&arg| self.resolve(arg)).collect(),
        }
    }

    #[inline]
    fn arg(&self, inst: Inst, index: usize) -> Value {
        self.resolve(self.clif.dfg.inst_args(inst)[index])
    }

    /// The operands and the edge arguments.
    pub(crate) fn uses(&self, inst: Inst) -> smallvec::IntoIter<[Value; 4]> {
        let mut uses = self.args(inst);
        (0..self.destinations(inst).len()).for_each(|index| uses.extend(self.edge_args(Edge { branch: inst, index })));
        uses.into_iter()
    }

    pub(crate) fn results(&self, inst: Inst) -> &[Value] {
        self.clif.dfg.inst_results(inst)
    }

    #[inline]
    pub(crate) fn result(&self, inst: Inst) -> Value {
        self.clif.dfg.first_result(inst)
    }

    #[inline]
    pub(crate) fn resolve(&self, value: Value) -> Value {
        if self.table.results[value].0.is_some() { value } else { self.clif.dfg.resolve_aliases(value) }
    }

    #[inline]
    pub(crate) fn ty(&self, value: Value) -> Type {
        match self.table.results[value] {
            (inst, ty) if inst.is_some() => ty,
            _ => self.clif.dfg.value_type(value),
        }
    }

    /// The instruction that gives a value, unless it is a block parameter.
    #[inline]
    pub(crate) fn def(&self, value: Value) -> Option<Inst> {
        self.table.results[value].0.expand().or_else(|| self.clif.dfg.value_def(value).inst())
    }

    /// The block and position of a block parameter.
    pub(crate) fn as_param(&self, value: Value) -> Option<(Block, usize)> {
        match self.clif.dfg.value_def(value) {
            ValueDef::Param(block, index) => Some((block, index)),
            _ => None,
        }
    }

    pub(crate) fn def_block(&self, value: Value) -> Block {
        match self.def(value) {
            Some(inst) => self.block_of(inst).expect("a value in use is defined in a block"),
            None => self.clif.dfg.value_def(value).unwrap_block(),
        }
    }

    #[inline]
    pub(crate) fn op_of(&self, value: Value) -> Op {
        self.def(value).map_or(Op::Param, |inst| self.op(inst))
    }

    /// The operation that gives a value, with its operands.
    #[inline]
    pub(crate) fn view(&self, value: Value) -> (Op, Values) {
        self.def(value).map_or((Op::Param, Values::new()), |inst| (self.op(inst), self.args(inst)))
    }

    /// An instruction with its operands by name.
    #[inline]
    pub(crate) fn node(&self, inst: Inst) -> Node {
        Node::new(self.op(inst), &self.args(inst))
    }

    /// What gives a value, with its operands by name.
    #[inline]
    pub(crate) fn node_of(&self, value: Value) -> Node {
        self.def(value).map_or(Node::Param {}, |inst| self.node(inst))
    }

    /// The operands of an instruction that is known to have this many, for the caller to name.
    #[inline]
    pub(crate) fn operands<const N: usize>(&self, inst: Inst) -> [Value; N] {
        let args: [Value; N] = self.clif.dfg.inst_args(inst).try_into().expect("the operation has this many operands");
        args.map(|arg| self.resolve(arg))
    }

    /// Whether an instruction is a division that could trap, or leave a lane undefined.
    pub(crate) fn may_trap(&self, inst: Inst) -> bool {
        self.op(inst).is_division() && self.signed_constant_of(self.arg(inst, 1)).is_none_or(|divisor| divisor <= 0)
    }

    /// What a two-way branch tests. Any other instruction gives `None`.
    pub(crate) fn branch_condition(&self, inst: Inst) -> Option<Value> {
        (self.op(inst) == Op::Brif).then(|| self.arg(inst, 0))
    }

    /// The operands of `value`, if `op` gives it.
    #[inline]
    pub(crate) fn matches<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        let inst = self.def(value).filter(|&inst| self.op(inst) == op)?;
        let args: [Value; N] = self.clif.dfg.inst_args(inst).try_into().ok()?;
        Some(args.map(|arg| self.resolve(arg)))
    }

    /// The bits of a constant scalar, or of each lane of a constant splat.
    #[inline]
    pub(crate) fn constant_of(&self, value: Value) -> Option<u64> {
        let inst = self.def(value)?;
        match self.op(inst) {
            Op::Const(bits) => Some(bits),
            Op::Splat => self.constant_of(self.arg(inst, 0)),
            _ => None,
        }
    }

    /// Whether a value is a constant number, or a constant vector or mask, whose lanes may differ.
    #[inline]
    pub(crate) fn is_constant(&self, value: Value) -> bool {
        let Some(inst) = self.def(value) else { return false };
        match self.op(inst) {
            Op::Const(_) | Op::Vconst(_) => true,
            Op::Splat | Op::MaskFromBits => self.is_constant(self.arg(inst, 0)),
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
        self.clif.dfg.constants.get(constant).as_slice()
    }

    pub(crate) fn pattern(&self, pattern: Pattern) -> &[u16] {
        self.table.pattern(pattern)
    }

    pub(crate) fn loc(&self, inst: Inst) -> SourceLoc {
        self.clif.srcloc(inst)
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
        let agree = |declared: &[AbiParam], values: &[Value]| {
            declared.iter().map(|param| param.value_type).eq(values.iter().map(|&value| self.ty(value)))
        };
        let signature = &callee.clif.signature;
        self.call_arguments(call).is_some_and(|(conv, args)| {
            conv == callee.conv() && agree(&signature.params, &args) && agree(&signature.returns, self.results(call))
        })
    }

    pub(crate) fn uses_slots(&self) -> bool {
        self.insts(self.entry()).any(|inst| matches!(self.op(inst), Op::StackAddr(_)))
    }

    pub(crate) fn slot_size(&self, slot: StackSlot) -> u32 {
        self.clif.sized_stack_slots[slot].size
    }

    pub(crate) fn slot_align(&self, slot: StackSlot) -> Align {
        Align::of(1 << self.clif.sized_stack_slots[slot].align_shift)
    }

    /// The edges out of a block: none, one, a `Brif`'s two, or those of a `JumpTable`.
    pub(crate) fn edges(&self, block: Block) -> impl DoubleEndedIterator<Item = Edge> + use<> {
        let branch = self.terminator(block);
        (0..self.destinations(branch).len()).map(move |index| Edge { branch, index })
    }

    pub(crate) fn target(&self, edge: Edge) -> Block {
        self.destinations(edge.branch)[edge.index].block(&self.clif.dfg.value_lists)
    }

    pub(crate) fn source(&self, edge: Edge) -> Block {
        self.block_of(edge.branch).expect("an edge leaves a block")
    }

    pub(crate) fn edge_args(&self, edge: Edge) -> Values {
        let mut values = Values::new();
        for arg in self.destinations(edge.branch)[edge.index].args(&self.clif.dfg.value_lists) {
            if let BlockArg::Value(value) = arg {
                values.push(self.resolve(value));
            }
        }
        values
    }

    fn destinations(&self, branch: Inst) -> &[BlockCall] {
        match &self.clif.dfg.insts[branch] {
            InstructionData::Jump { destination, .. } => std::slice::from_ref(destination),
            InstructionData::Brif { blocks, .. } => blocks,
            InstructionData::BranchTable { table, .. } => self.clif.dfg.jump_tables[*table].as_slice(),
            _ => &[],
        }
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

    /// A new block, last in the layout.
    pub(crate) fn add_block(&mut self) -> Block {
        let block = self.clif.dfg.make_block();
        self.clif.layout.append_block(block);
        block
    }

    pub(crate) fn add_block_after(&mut self, earlier: Block) -> Block {
        let block = self.clif.dfg.make_block();
        self.clif.layout.insert_block_after(block, earlier);
        block
    }

    /// A new block after another, which is cold if that is.
    pub(crate) fn add_block_like(&mut self, earlier: Block) -> Block {
        let block = self.add_block_after(earlier);
        if self.is_cold(earlier) {
            self.set_cold(block);
        }
        block
    }

    pub(crate) fn set_cold(&mut self, block: Block) {
        self.clif.layout.set_cold(block);
    }

    /// Moves `inst` and all that follows it to a new block, and leaves the old one with no terminator.
    pub(crate) fn split_block(&mut self, inst: Inst) -> Block {
        let cold = self.runs_rarely(inst);
        let rest = self.clif.dfg.make_block();
        self.clif.layout.split_block(rest, inst);
        if cold {
            self.set_cold(rest);
        }
        rest
    }

    pub(crate) fn add_param(&mut self, block: Block, ty: Type) -> Value {
        self.clif.dfg.append_block_param(block, ty)
    }

    pub(crate) fn add_slot(&mut self, bytes: u32, align: Align) -> StackSlot {
        self.clif.create_sized_stack_slot(StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, align.log2()))
    }

    pub(crate) fn set_args(&mut self, inst: Inst, args: &[Value]) {
        self.clif.dfg.inst_args_mut(inst).copy_from_slice(args);
    }

    pub(crate) fn set_edge(&mut self, edge: Edge, target: Block, args: &[Value]) {
        let call = self.block_call(target, args);
        match &mut self.clif.dfg.insts[edge.branch] {
            InstructionData::Jump { destination, .. } => *destination = call,
            InstructionData::Brif { blocks, .. } => blocks[edge.index] = call,
            _ => unreachable!("only the edges of a jump or a two-way branch are changed"),
        }
    }

    fn block_call(&mut self, target: Block, args: &[Value]) -> BlockCall {
        BlockCall::new(target, args.iter().map(|&arg| BlockArg::Value(arg)), &mut self.clif.dfg.value_lists)
    }

    pub(super) fn make_jump(&mut self, target: Block, args: &[Value]) -> Inst {
        let destination = self.block_call(target, args);
        let inst = self.clif.dfg.make_inst(InstructionData::Jump { opcode: Opcode::Jump, destination });
        self.table.ops[inst] = Op::Jump;
        inst
    }

    pub(super) fn make_brif(&mut self, arg: Value, edges: [(Block, &[Value]); 2]) -> Inst {
        let blocks = edges.map(|(target, args)| self.block_call(target, args));
        let inst = self.clif.dfg.make_inst(InstructionData::Brif { opcode: Opcode::Brif, arg, blocks });
        self.table.ops[inst] = Op::Brif;
        inst
    }

    /// Cranelift's instruction also has a default edge. It is never taken, and repeats the first.
    pub(super) fn make_jump_table(&mut self, arg: Value, edges: &[(Block, Values)]) -> Inst {
        let calls: Vec<BlockCall> = edges.iter().map(|(target, args)| self.block_call(*target, args)).collect();
        let default = calls[0].deep_clone(&mut self.clif.dfg.value_lists);
        let table = self.clif.create_jump_table(JumpTableData::new(default, &calls));
        let inst = self.clif.dfg.make_inst(InstructionData::BranchTable { opcode: Opcode::BrTable, arg, table });
        self.table.ops[inst] = Op::JumpTable;
        inst
    }

    pub(crate) fn remove(&mut self, inst: Inst) {
        self.clif.layout.remove_inst(inst);
    }

    pub(crate) fn move_before(&mut self, inst: Inst, later: Inst) {
        self.clif.layout.remove_inst(inst);
        self.clif.layout.insert_inst(inst, later);
    }

    /// Removes an instruction, and sends the uses of its results to `values`.
    pub(crate) fn replace(&mut self, inst: Inst, values: &[Value]) {
        let results = Values::from_slice(self.results(inst));
        self.clif.dfg.clear_results(inst);
        for (&result, &value) in results.iter().zip(values) {
            self.table.results[result].0 = None.into();
            self.clif.dfg.change_to_alias(result, value);
        }
        self.remove(inst);
    }

    /// Takes all parameters off a block. Each must be attached again, or given an [`Self::alias`].
    pub(crate) fn detach_params(&mut self, block: Block) -> Values {
        let params = Values::from_slice(self.params(block));
        self.clif.dfg.detach_block_params(block);
        params
    }

    pub(crate) fn attach_param(&mut self, block: Block, param: Value) {
        self.clif.dfg.attach_block_param(block, param);
    }

    /// Sends the uses of a detached parameter to `value`.
    pub(crate) fn alias(&mut self, param: Value, value: Value) {
        self.clif.dfg.change_to_alias(param, value);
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
        let inst = self.table.make(&mut self.clif, op, &[ty], operand.as_slice());
        let later = match operand.and_then(|operand| self.def(operand)) {
            Some(earlier) => self.clif.layout.next_inst(earlier),
            None => self.clif.layout.first_inst(entry),
        };
        match later {
            Some(later) => self.clif.layout.insert_inst(inst, later),
            None => self.clif.layout.append_inst(inst, entry),
        }
        self.constants.insert((op, ty, operand), inst);
        self.result(inst)
    }

    /// A scalar, vector or mask with the low bits of `bits` in every lane.
    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let lane = if ty.is_mask() { I8 } else { ty.lane_type() };
        let scalar = self.intern(Op::Const(bits & ty.lane_ones()), lane);
        if ty.is_vector() { self.intern_with(Op::Splat, ty, Some(scalar)) } else { scalar }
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
        let constant = self.clif.dfg.constants.insert(ty.bytes_of_lanes(lanes).into());
        self.intern(Op::Vconst(constant), ty)
    }

    /// The constant that is these bytes in memory.
    pub(crate) fn constant_from_bytes(&mut self, ty: Type, bytes: &[u8]) -> Value {
        let lanes: Vec<u64> = ty.lanes_from_bytes(bytes).collect();
        self.constant_vector(ty, &lanes)
    }
}
