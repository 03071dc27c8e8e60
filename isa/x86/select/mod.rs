//! Instruction selection: wide CLIF in, machine instructions on virtual registers out.
//!
//! One forward walk gives each operation its instructions. An operation may look through its operands, and do their
//! work again in a better way. It need not care whether their own instructions are still wanted, because
//! [`fold`](super::fold) then deletes what nothing reads:
//!
//! ```text
//! v1 = ishl i, 2          r1 = shl i, 2               dead now
//! v2 = iadd p, v1         r2 = lea [p + i*4]          dead now
//! v3 = load.f32x8 v2      r3 = movups [p + i*4]
//! ```
//!
//! The function must be legal: each value fits one register, and each operation is one that [`legal`](super::legal)
//! allows. A constant gets a register but no instruction, as the allocator makes it where it is needed. An instruction
//! that reads the flags directly follows the one that sets them, or another reader of the same flags.
//!
//! | File | Selects |
//! | --- | --- |
//! | [`blocks`] | The order of the blocks, and their terminators |
//! | [`scalar`] | Scalar integers, and conditions in the flags, with the help of [`bits`] |
//! | [`vector`] | Lane-wise operations on vectors and on scalar floats, with the help of [`multiply`] |
//! | [`masks`] | Comparisons of lanes, blends, and operations on masks |
//! | [`convert`] | Conversions between lane types, with the help of [`narrow`] |
//! | [`lanes`] | Splats, extractions, insertions and shuffles |
//! | [`memory`] | Loads and stores, with the help of [`addresses`] |
//! | [`calls`] | Calls, returns, and other effects |
//!
//! All of them make their registers and instructions through [`build`].

mod addresses;
mod bits;
mod blocks;
mod build;
mod calls;
mod convert;
mod lanes;
mod masks;
mod memory;
mod multiply;
mod narrow;
mod scalar;
mod tiles;
mod vector;

use super::body::{Block, Body, Constant};
use super::inst::{Anchor, Inst, Role};
use super::opcodes::Opcode;
use super::registers::{GENERAL, MASK, NONE, Reg, VECTOR};
use super::shuffle::{Bytes, Domain, Plan};
use crate::ir::{self, Class, Fault, Func, Module, Node, Op, SourceLoc, Symbol, Type, TypeExt, Value};
use crate::isa::Features;
use crate::isa::{Options, Os, Target};
use cranelift_entity::SecondaryMap;
use narrow::Unsorted;
use regalloc2::RegClass;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// The target has no instructions for an operation at its type, so `legalize` should have rewritten it.
struct NotLegal;

type Selected<T> = Result<T, NotLegal>;

/// What is known of registers within the current block. It is forgotten at the block's end, so that reusing a result
/// never keeps it live for long.
#[derive(Default)]
struct Known {
    /// The result of each step of a shuffle that has been made.
    shuffles: FxHashMap<ShuffleStep, Reg>,
    /// By a register and the size at which it is cut, a register that holds its high half.
    high_halves: FxHashMap<(Reg, u8), Reg>,
    /// The same for the low half, where the register was joined from two.
    low_halves: FxHashMap<(Reg, u8), Reg>,
    /// For a register whose lanes were packed and then put in order, what they were before that.
    unsorted: FxHashMap<Reg, Unsorted>,
    /// For a mask of some type, a general register with a bit for each lane.
    mask_bits: FxHashMap<(Reg, Type), Reg>,
    /// For a register that is the complement of another, that other one.
    complements: FxHashMap<Reg, Reg>,
}

/// All that decides the result of one instruction of a shuffle.
#[derive(PartialEq, Eq, Hash)]
struct ShuffleStep {
    opcode: Opcode,
    size: u8,
    immediate: i32,
    operands: [Reg; Role::COUNT],
}

struct Selector<'a> {
    func: &'a Func,
    module: &'a Module,
    target: &'a Target,
    options: &'a Options,

    body: Body,
    /// The register of each value that has been selected.
    regs: SecondaryMap<Value, Reg>,
    /// For each general register, how many of its low bytes may differ from zero.
    significant_bytes: Vec<u8>,
    /// The registers of the constants so far: of integers and addresses, and of vectors and masks.
    scalar_constants: FxHashMap<Constant, Reg>,
    pooled_constants: FxHashMap<(RegClass, SmallVec<[u8; 32]>), Reg>,
    shuffle_plans: FxHashMap<(Bytes, Domain), Plan>,
    /// Goes up at each write to memory, and at each block. A load may be repeated while this has not changed.
    memory_epoch: u32,
    /// The epoch in which each loaded value was loaded.
    load_epochs: SecondaryMap<Value, u32>,

    // The current block, its instructions so far, and the place in the source of the current operation.
    block: ir::Block,
    insts: Vec<Inst>,
    known: Known,
    loc: SourceLoc,
}

pub(super) fn run(func: &Func, module: &Module, target: &Target, options: &Options) -> Result<Body, Fault> {
    let mut selector = Selector {
        func,
        module,
        target,
        options,
        body: Body::default(),
        regs: SecondaryMap::with_default(NONE),
        significant_bytes: Vec::new(),
        scalar_constants: FxHashMap::default(),
        pooled_constants: FxHashMap::default(),
        shuffle_plans: FxHashMap::default(),
        memory_epoch: 0,
        load_epochs: func.dense_map(),
        block: func.entry(),
        insts: Vec::new(),
        known: Known::default(),
        loc: SourceLoc::default(),
    };
    selector.regs.resize(func.number_limit());
    selector.body.regs.reserve(func.inst_count());
    selector.blocks()?;
    if selector.body.regs.len() >= Reg::MAX {
        let message = format!("this function is too large: it needs more than {} values; split it up", Reg::MAX);
        return Err(Fault { loc: selector.loc, message });
    }
    if func.has_points() {
        let in_registers = selector.regs.iter().filter(|&(_, &reg)| reg != NONE);
        selector.body.value_regs.extend(in_registers.map(|(value, &reg)| (value, reg)));
    }
    Ok(selector.body)
}

fn class_of(ty: Type) -> RegClass {
    if ty.is_mask() {
        MASK
    } else if ty.is_int() {
        GENERAL
    } else {
        VECTOR
    }
}

/// The size of the instructions that compute a value of this type. Narrow integers are computed in 32 bits.
fn operation_size(ty: Type) -> u8 {
    match class_of(ty) {
        GENERAL => ty.bytes().max(4) as u8,
        VECTOR => ty.bytes().max(16) as u8,
        MASK => 16,
    }
}

/// One of four choices, for lanes of 1, 2, 4 or 8 bytes.
fn by_lane<T: Copy>(ty: Type, choices: [T; 4]) -> T {
    choices[ty.lane_bytes().ilog2() as usize]
}

/// One of four choices, for vectors of `f32` and of `f64`, and then for such scalars.
fn by_float(ty: Type, [singles, doubles, single, double]: [Opcode; 4]) -> Opcode {
    match (ty.is_vector(), ty.lane_bytes()) {
        (true, 8) => doubles,
        (true, _) => singles,
        (false, 8) => double,
        (false, _) => single,
    }
}

impl Selector<'_> {
    fn has(&self, feature: Features) -> bool {
        self.target.features.has(feature)
    }

    #[inline]
    fn reg(&self, value: Value) -> Reg {
        self.regs[value]
    }

    fn ty(&self, value: Value) -> Type {
        self.func.ty(value)
    }

    /// Whether an integer operation of this size must be done in two halves, as under AVX without AVX2.
    fn needs_halves(&self, size: u8) -> bool {
        size == 32 && !self.has(Features::AVX2)
    }

    /// The operation that gives a value, if it is in the current block. Looking through one from another block would
    /// keep its operands live for longer, so that counts as a parameter.
    fn local_node(&self, value: Value) -> Node {
        match self.func.def(value) {
            Some(inst) if self.func.block_of(inst) == Some(self.block) => self.func.node(inst),
            _ => Node::Param {},
        }
    }

    /// Whether a value is loaded in the current block, so that the load may be folded into its user.
    fn is_local_load(&self, value: Value) -> bool {
        matches!(self.local_node(value), Node::Load { .. })
    }

    fn internal_error(&self, message: String) -> Fault {
        Fault { loc: self.loc, message: format!("internal error: {message}") }
    }

    /// Refuses a type that fits no register, which only `legalize` could have dealt with.
    fn check_type(&self, ty: Type) -> Result<(), Fault> {
        let fits = if ty.is_mask() {
            self.has(Features::AVX512) && ty.lane_count() <= 64
        } else {
            !ty.is_vector() || (16..=self.target.features.vector_bytes()).contains(&ty.bytes())
        };
        if fits { Ok(()) } else { Err(self.internal_error(format!("`{ty}` is not a register of {}", self.target))) }
    }

    fn instruction(&mut self, inst: ir::Inst) -> Result<(), Fault> {
        let (op, args) = (self.func.op(inst), self.func.args(inst));
        self.loc = self.func.loc(inst);
        // An operation goes by the type of its result, or else by that of what it stores.
        let typed_value = self.func.results(inst).first().or(args.first());
        let ty = typed_value.map_or(ir::types::I64, |&value| self.ty(value));
        self.check_type(ty)?;
        self.operation(inst, op, ty, &args)
            .map_err(|NotLegal| self.internal_error(format!("{} has no `{}` for `{ty}`", self.target, op.name())))?;
        match op.class() {
            Class::Write | Class::Barrier => self.memory_epoch += 1,
            Class::Read => self.load_epochs[self.func.result(inst)] = self.memory_epoch,
            _ => {}
        }
        Ok(())
    }

    /// Adds an operation's instructions, and gives its results their registers.
    fn operation(&mut self, inst: ir::Inst, op: Op, ty: Type, args: &[Value]) -> Selected<()> {
        let node = Node::new(op, args);
        let reg = match (op.class(), args) {
            (Class::Write, _) => return self.write(node, ty),
            (Class::Barrier | Class::Pinned, _) => return self.effect(inst, ty),
            (Class::Constant, _) => self.constant(op, ty),
            (Class::Read, _) => self.read(node, ty)?,
            _ if self.is_mask_operation(op, ty, args) => self.mask_operation(node, ty)?,
            (Class::Convert, &[low, high]) => self.narrow_pair(op, self.ty(low), [self.reg(low), self.reg(high)]),
            (Class::Convert, &[value]) if ty.is_vector() => self.convert_vector(op, ty, value)?,
            (Class::Convert, &[value]) => self.convert_scalar(op, ty, value)?,
            (Class::CrossLane, _) => self.cross_lane(node, ty)?,
            _ if ty.is_int() => self.integer(op, node, ty)?,
            _ if let Some(reg) = self.single_instruction(op, ty, args) => reg,
            _ => self.lanewise(op, node, ty)?,
        };
        self.regs[self.func.result(inst)] = reg;
        Ok(())
    }

    fn constant(&mut self, op: Op, ty: Type) -> Reg {
        match op {
            Op::Const(bits) if ty.is_int() => self.integer_constant(bits),
            Op::Const(bits) => self.pooled(VECTOR, &bits.to_le_bytes()[..ty.bytes() as usize]),
            Op::Vconst(constant) => self.pooled(VECTOR, self.func.constant_bytes(constant)),
            Op::StackAddr(slot) => self.scalar_constant(Constant::AddressOf(Anchor::Slot(slot))),
            Op::SymbolAddr(symbol) if self.is_near(symbol) => {
                self.scalar_constant(Constant::AddressOf(Anchor::Symbol(symbol)))
            }
            Op::SymbolAddr(symbol) => self.scalar_constant(Constant::FromGot(symbol)),
            _ => self.undefined(class_of(ty)),
        }
    }

    /// Whether a symbol is sure to lie within 2 GiB of the code, so that it needs no entry in the global offset table.
    fn is_near(&self, symbol: Symbol) -> bool {
        // No image of Windows is larger than that.
        let is_in_windows_image = self.target.os == Os::Windows && !self.options.jit;
        is_in_windows_image || self.options.is_near(&self.module.symbols[symbol])
    }

    /// Adds a block, with the instructions that have been selected since the last.
    fn finish_block(&mut self, block: Block) {
        self.body.blocks.push(Block { insts: self.insts.clone(), ..block });
        self.insts.clear();
        self.known.shuffles.clear();
        self.known.high_halves.clear();
        self.known.low_halves.clear();
        self.known.unsorted.clear();
        self.known.mask_bits.clear();
        self.known.complements.clear();
        self.memory_epoch += 1;
    }
}
