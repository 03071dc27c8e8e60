//! The SPMD builder, for hosts that make kernels from a language of their own.
//!
//! A kernel is built by running Rust code on typed values: [`Uniform`], one for the whole gang, and [`Varying`],
//! one for each lane. Control flow is closures, and has the meaning that it has in ISPC.
//!
//! ```
//! use lanelift::kernel::Program;
//!
//! let mut program = Program::new();
//! program.kernel("roots", |k| {
//!     let data = k.param::<*mut f32>("data");
//!     k.foreach(0, k.param::<i32>("n"), |i| {
//!         let x = data.load(i);
//!         k.if_then(x.gt(0.0), || data.store(i, 2.0 * x.sqrt()));
//!     });
//! });
//! let module = lanelift::Compiler::new().jit(&program)?;
//! let mut data = [9.0, -1.0, 4.0];
//! unsafe { module.kernel::<fn(*mut f32, i32)>("roots")?.call(data.as_mut_ptr(), 3) };
//! assert_eq!(data, [6.0, -1.0, 4.0]);
//! # Ok::<(), lanelift::Error>(())
//! ```
//!
//! Types and variabilities are checked by Rust:
//!
//! ```compile_fail,E0277
//! lanelift::kernel::Program::new().kernel("f", |k| k.uniform(0).set(k.lane_index()));
//! ```

mod arithmetic;
mod branch;
mod exits;
mod foreach;
mod host;
mod loops;
mod memory;
mod scalar;
mod switch;
mod variables;

pub(crate) use arithmetic::{BinaryOp, Comparison, FloatRules, UnaryOp};
pub(crate) use cranelift_frontend::{FunctionBuilderContext as Scratch, Variable};
pub(crate) use exits::Exit;
pub(crate) use foreach::Range;
pub use host::{
    Bitwise, Builder, Element, Fits, Float, Integer, Number, Operand, Parameter, PerGang, PerLane, Pointer, Program,
    Signed, Uniform, Val, Var, Variability, Varying,
};
pub(crate) use loops::Unroll;
pub(crate) use memory::Write;
pub(crate) use scalar::Scalar;

use crate::ir::types::{I8, I64};
use crate::ir::{
    Block, Conv, Fault, Func, Inst, Module, Op, OpTable, SourceLoc, Symbol, Type, TypeExt, Value, Values, mask_type,
};
use cranelift_codegen::ir::{InstBuilder, TrapCode};
use cranelift_codegen::isa::{CallConv, TargetFrontendConfig};
use cranelift_entity::{EntitySet, SecondaryMap};
use cranelift_frontend::FunctionBuilder;
use exits::Frame;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What holds for every function of a module.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) lanes: u32,
    /// Whether signed arithmetic wraps. Otherwise it is taken not to overflow.
    pub(crate) wrap_signed: bool,
    pub(crate) floats: FloatRules,
}

/// A value with the type that the source gives it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Typed {
    pub(crate) value: Value,
    pub(crate) scalar: Scalar,
}

/// The standard library, as the builder's clients see it.
pub(crate) trait Library {
    /// Builds the body of the function that `name(args...)` would call in ISPC source, under the current mask.
    /// Gives its result, if it has one, or says why there is no such function.
    fn call(
        &mut self,
        kernel: &mut Kernel,
        module: &mut Module,
        name: &str,
        args: &[Typed],
    ) -> Result<Option<Typed>, String>;
}

/// Builds one function: Cranelift's `FunctionBuilder` with an execution mask.
///
/// A uniform value is a scalar and a varying one is a vector, so a value's type says which it is.
/// This is the only code that knows how control flow acts on the mask. It keeps three promises:
/// no statement runs with all lanes off; an assignment blends and an initialiser does not; and
/// where no lane has left early, the mask after a statement is the very value that it was before.
///
/// Constructs are opened and closed by calls that nest like brackets, such as [`Kernel::begin_if`]
/// and [`Kernel::end_if`].
pub(crate) struct Kernel<'f> {
    builder: FunctionBuilder<'f>,
    table: &'f mut OpTable,
    settings: Settings,
    entry: Block,
    mask: Value,
    all_on: Value,
    all_off: Value,
    /// Carries the mask to a block that has several predecessors.
    carried_mask: Variable,
    /// The address of each variable that starts in memory.
    homes: SecondaryMap<Variable, Option<(Value, Type)>>,
    frames: Vec<Frame>,
    /// The blocks that some reachable block branches to.
    reached: EntitySet<Block>,
    reachable: bool,
    /// Whether new blocks are expected to run rarely.
    cold: bool,
    constants: FxHashMap<(Op, Type, Option<Value>), Value>,
    /// The last of the constants, which open the entry block.
    last_constant: Option<Inst>,
    fault: Option<Fault>,
}

impl<'f> Kernel<'f> {
    /// Starts on a function that has no blocks yet, with all lanes on.
    pub(crate) fn new(func: &'f mut Func, scratch: &'f mut Scratch, settings: Settings) -> Self {
        let mut builder = FunctionBuilder::new(&mut func.clif, scratch);
        let entry = builder.create_block();
        builder.append_block_params_for_function_params(entry);
        builder.switch_to_block(entry);
        builder.seal_block(entry);
        builder.ensure_inserted_block();
        let carried_mask = builder.declare_var(mask_type(settings.lanes));
        let unset = Value::from_u32(0);
        let mut kernel = Self {
            builder,
            table: &mut func.table,
            settings,
            entry,
            mask: unset,
            all_on: unset,
            all_off: unset,
            carried_mask,
            homes: SecondaryMap::new(),
            frames: Vec::new(),
            reached: EntitySet::new(),
            reachable: true,
            cold: false,
            constants: FxHashMap::default(),
            last_constant: None,
            fault: None,
        };
        kernel.all_on = kernel.constant(kernel.mask_type(), 1);
        kernel.all_off = kernel.constant(kernel.mask_type(), 0);
        kernel.mask = kernel.all_on;
        kernel
    }

    /// Returns from the function, once every construct has been closed.
    pub(crate) fn finish(mut self, results: &[Value]) -> Result<(), Fault> {
        self.builder.ins().return_(results);
        self.builder.seal_all_blocks();
        let pointer_width = target_lexicon::PointerWidth::U64;
        let config =
            TargetFrontendConfig { default_call_conv: CallConv::Fast, pointer_width, page_size_align_log2: 12 };
        self.builder.finalize(config);
        self.fault.map_or(Ok(()), Err)
    }

    /// Makes [`Self::finish`] fail. The first fault is kept.
    pub(crate) fn refuse(&mut self, loc: SourceLoc, message: &str) {
        self.fault.get_or_insert_with(|| Fault { loc, message: message.into() });
    }

    pub(crate) fn params(&self) -> Values {
        Values::from_slice(self.builder.block_params(self.entry))
    }

    pub(crate) fn lanes(&self) -> u32 {
        self.settings.lanes
    }

    /// How many instructions have been built.
    pub(crate) fn size(&self) -> usize {
        self.builder.func.dfg.num_insts()
    }

    /// Gives a place in the source to the instructions that follow.
    pub(crate) fn locate(&mut self, loc: SourceLoc) {
        self.builder.set_srcloc(loc);
    }

    pub(crate) fn loc(&self) -> SourceLoc {
        self.builder.srcloc()
    }

    /// Gives the old rules.
    pub(crate) fn set_float_rules(&mut self, rules: FloatRules) -> FloatRules {
        std::mem::replace(&mut self.settings.floats, rules)
    }

    pub(crate) fn mask(&self) -> Value {
        self.mask
    }

    /// Takes the mask that the function was called with, before anything else is built.
    pub(crate) fn start_with_mask(&mut self, mask: Value) {
        self.mask = mask;
    }

    pub(crate) fn mask_type(&self) -> Type {
        mask_type(self.lanes())
    }

    pub(crate) fn ty(&self, value: Value) -> Type {
        self.builder.func.dfg.value_type(value)
    }

    pub(crate) fn is_varying(&self, value: Value) -> bool {
        self.ty(value).is_vector()
    }
}

/// Instructions, as they are: none of these looks at the mask.
impl Kernel<'_> {
    /// Any operation but a terminator.
    pub(crate) fn inst(&mut self, op: Op, results: &[Type], args: &[Value]) -> &[Value] {
        let inst = self.table.make(self.builder.func, op, results, args);
        let block = self.builder.current_block().expect("a kernel is always inside a block");
        self.builder.func.layout.append_inst(inst, block);
        let loc = self.loc();
        if !loc.is_default() {
            self.builder.func.set_srcloc(inst, loc);
        }
        self.builder.inst_results(inst)
    }

    /// An operation with one result.
    pub(crate) fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.inst(op, &[ty], args)[0]
    }

    /// An operation with no result.
    pub(crate) fn effect(&mut self, op: Op, args: &[Value]) {
        self.inst(op, &[], args);
    }

    /// An operation whose result has its first operand's type.
    fn apply(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.op(op, self.ty(a), &[a, b])
    }

    /// `a` where a condition holds and `b` elsewhere. A varying condition needs varying values.
    pub(crate) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        if condition == self.all_on { a } else { self.op(Op::Select, self.ty(a), &[condition, a, b]) }
    }

    /// Whether a condition holds in any lane, on or off.
    fn any(&mut self, mask: Value) -> Value {
        self.op(Op::Any, I8, &[mask])
    }

    /// The lanes of `mask` in which a condition holds.
    fn restrict(&mut self, mask: Value, condition: Value) -> Value {
        if mask == self.all_on { condition } else { self.apply(Op::And, mask, condition) }
    }

    /// Whether a condition holds in any lane that is on.
    pub(crate) fn any_active(&mut self, condition: Value) -> Value {
        if !self.is_varying(condition) {
            return condition;
        }
        let active = self.restrict(self.mask, condition);
        self.any(active)
    }

    /// A value for each lane, if it is not one already. A `bool` becomes a mask.
    pub(crate) fn broadcast(&mut self, scalar: Scalar, value: Value) -> Value {
        if self.is_varying(value) { value } else { self.splat(scalar.varying(self.lanes()), value) }
    }

    fn splat(&mut self, ty: Type, value: Value) -> Value {
        match self.constant_bits(value) {
            Some(bits) => self.constant(ty, bits),
            None => self.op(Op::Splat, ty, &[value]),
        }
    }

    /// One lane of a varying value, or a uniform value itself.
    pub(crate) fn lane(&mut self, value: Value, lane: u32) -> Value {
        if !self.is_varying(value) {
            return value;
        }
        let data = self.mask_to_bytes(value);
        self.op(Op::Extract(lane as u8), self.ty(data).lane_type(), &[data])
    }

    /// One lane of a varying value, chosen by an `i32`.
    pub(crate) fn lane_at(&mut self, value: Value, lane: Value) -> Value {
        let data = self.mask_to_bytes(value);
        self.op(Op::ExtractAt, self.ty(data).lane_type(), &[data, lane])
    }

    /// A varying value in the first lane that is on.
    pub(crate) fn first_active(&mut self, value: Value) -> Value {
        let bits = self.mask_bits(self.mask);
        let lane = self.first_lane(bits);
        self.lane_at(value, lane)
    }

    /// The number of the lowest bit that is set, as an `i32`.
    fn first_lane(&mut self, bits: Value) -> Value {
        let first = self.op(Op::Ctz, I64, &[bits]);
        self.convert(Scalar::I64, Scalar::I32, first)
    }

    /// A varying value made of one uniform value for each lane.
    pub(crate) fn assemble(&mut self, scalar: Scalar, lanes: &[Value]) -> Value {
        let ty = scalar.uniform().lanes(self.lanes());
        let first = self.splat(ty, lanes[0]);
        let insert = |vector, (lane, &value)| self.op(Op::Insert(lane as u8), ty, &[vector, value]);
        let data = lanes.iter().enumerate().skip(1).fold(first, insert);
        if scalar == Scalar::Bool { self.nonzero(data) } else { data }
    }

    /// A mask as the low bits of an `i64`.
    pub(crate) fn mask_bits(&mut self, mask: Value) -> Value {
        self.op(Op::MaskBits, I64, &[mask])
    }

    pub(crate) fn mask_from_bits(&mut self, bits: Value) -> Value {
        self.op(Op::MaskFromBits, self.mask_type(), &[bits])
    }

    pub(crate) fn call(&mut self, callee: Symbol, conv: Conv, results: &[Type], args: &[Value]) -> Values {
        Values::from_slice(self.inst(Op::Call(callee, conv), results, args))
    }

    pub(crate) fn call_address(&mut self, callee: Value, conv: Conv, results: &[Type], args: &[Value]) -> Values {
        let operands: SmallVec<[Value; 8]> = std::iter::once(callee).chain(args.iter().copied()).collect();
        Values::from_slice(self.inst(Op::CallIndirect(conv), results, &operands))
    }
}

/// Constants. Each is made once, in the entry block.
impl Kernel<'_> {
    fn intern(&mut self, op: Op, ty: Type, operand: Option<Value>) -> Value {
        if let Some(&known) = self.constants.get(&(op, ty, operand)) {
            return known;
        }
        let inst = self.table.make(self.builder.func, op, &[ty], operand.as_slice());
        let layout = &mut self.builder.func.layout;
        match self.last_constant.replace(inst).and_then(|last| layout.next_inst(last)) {
            Some(later) => layout.insert_inst(inst, later),
            None => layout.append_inst(inst, self.entry),
        }
        let value = self.builder.func.dfg.first_result(inst);
        self.constants.insert((op, ty, operand), value);
        value
    }

    /// A scalar, vector or mask with the low bits of `bits` in every lane.
    pub(crate) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let lane = if ty.is_mask() { I8 } else { ty.lane_type() };
        let scalar = self.intern(Op::Const(bits & ty.lane_ones()), lane, None);
        if ty.is_vector() { self.intern(Op::Splat, ty, Some(scalar)) } else { scalar }
    }

    /// A vector or mask with these bits in its lanes.
    pub(crate) fn constant_lanes(&mut self, ty: Type, lanes: &[u64]) -> Value {
        if lanes.iter().all(|&lane| lane == lanes[0]) {
            return self.constant(ty, lanes[0]);
        }
        if ty.is_mask() {
            let bits = self.constant(I64, lanes.iter().rev().fold(0, |bits, lane| bits << 1 | lane & 1));
            return self.intern(Op::MaskFromBits, ty, Some(bits));
        }
        let size = ty.lane_bytes() as usize;
        let bytes: Vec<u8> = lanes.iter().flat_map(|lane| lane.to_le_bytes().into_iter().take(size)).collect();
        let constant = self.builder.func.dfg.constants.insert(bytes.into());
        self.intern(Op::Vconst(constant), ty, None)
    }

    /// Each lane's number times `step`, in lanes of the integer type `lane`.
    pub(crate) fn lane_numbers(&mut self, lane: Type, step: u64) -> Value {
        let numbers: SmallVec<[u64; 16]> = (0..u64::from(self.lanes())).map(|number| number * step).collect();
        self.constant_lanes(lane.lanes(self.lanes()), &numbers)
    }

    pub(crate) fn undefined(&mut self, ty: Type) -> Value {
        self.intern(Op::Undef, ty, None)
    }

    pub(crate) fn symbol_address(&mut self, symbol: Symbol) -> Value {
        self.intern(Op::SymbolAddr(symbol), I64, None)
    }

    /// The bits of a constant scalar, or of each lane of a constant splat.
    fn constant_bits(&self, value: Value) -> Option<u64> {
        let dfg = &self.builder.func.dfg;
        let inst = dfg.value_def(value).inst()?;
        match self.table.op(inst) {
            Op::Const(bits) => Some(bits),
            Op::Splat => self.constant_bits(dfg.inst_args(inst)[0]),
            _ => None,
        }
    }
}

/// Blocks. Code that follows a jump goes into a block that leads nowhere.
impl Kernel<'_> {
    fn block(&mut self) -> Block {
        self.builder.create_block()
    }

    /// Goes on in a block that may gain more predecessors. The current block must have ended.
    fn enter_unsealed(&mut self, block: Block) {
        self.builder.switch_to_block(block);
        self.builder.ensure_inserted_block();
        if self.cold {
            self.builder.set_cold_block(block);
        }
        self.reachable = self.reached.contains(block);
    }

    /// Goes on in a block whose predecessors are all known.
    fn enter(&mut self, block: Block) {
        self.builder.seal_block(block);
        self.enter_unsealed(block);
    }

    /// Goes on in a block, with the mask that its predecessors carried to it.
    fn enter_with_mask(&mut self, block: Block) {
        self.enter(block);
        self.take_carried_mask();
    }

    fn carry_mask(&mut self) {
        self.builder.def_var(self.carried_mask, self.mask);
    }

    fn take_carried_mask(&mut self) {
        self.mask = if self.reachable { self.get(self.carried_mask) } else { self.all_off };
    }

    fn enter_dead_end(&mut self) {
        let block = self.block();
        self.enter(block);
    }

    /// Ends the current block.
    fn jump(&mut self, target: Block) {
        if self.reachable {
            self.reached.insert(target);
            self.builder.ins().jump(target, &[]);
        } else {
            self.end_with_trap();
        }
    }

    fn jump_with_mask(&mut self, target: Block) {
        self.carry_mask();
        self.jump(target);
    }

    /// Ends the current block.
    fn branch(&mut self, condition: Value, taken: Block, other: Block) {
        match self.constant_bits(condition) {
            Some(bits) => self.jump(if bits != 0 { taken } else { other }),
            None if self.reachable => {
                self.reached.insert(taken);
                self.reached.insert(other);
                self.builder.ins().brif(condition, taken, &[], other, &[]);
            }
            None => self.end_with_trap(),
        }
    }

    /// Goes on in a new block if a uniform condition holds, and otherwise to `other`.
    fn proceed_if(&mut self, condition: Value, other: Block) {
        let next = self.block();
        self.branch(condition, next, other);
        self.enter(next);
    }

    fn end_with_trap(&mut self) {
        self.builder.ins().trap(TrapCode::unwrap_user(1));
    }

    /// Says that control never gets here, as after a call to `abort`.
    pub(crate) fn unreachable(&mut self) {
        self.end_with_trap();
        self.enter_dead_end();
    }

    /// Marks the blocks that follow as rarely run, if they are or already were. Gives the old setting.
    pub(crate) fn set_cold(&mut self, cold: bool) -> bool {
        let was_cold = self.cold;
        self.cold |= cold;
        was_cold
    }

    pub(crate) fn restore_cold(&mut self, was_cold: bool) {
        self.cold = was_cold;
    }
}
