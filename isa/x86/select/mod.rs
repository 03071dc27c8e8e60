//! Instruction selection: wide CLIF in, machine instructions on virtual registers out.
//!
//! One forward walk gives each operation its instructions. An operation may look through its
//! operands and do their work again in a better way; [`fold`](super::fold) then deletes what nothing
//! reads, and folds loads and masks into their users. Constants get no instructions here.

mod blocks;
mod build;
mod calls;
mod convert;
mod lanes;
mod masks;
mod memory;
mod scalar;
mod vector;

use super::encode::Opcode;
use super::features::Features;
use super::inst::{Anchor, Block, Body, Constant, GENERAL, Inst, MASK, NONE, Reg, VECTOR};
use super::shuffle::{Bytes, Domain, Plan};
use crate::ir::{self, Definition, Fault, Func, Linkage, Module, Op, SourceLoc, Symbol, Type, TypeExt, Value};
use crate::isa::{Options, Os, Target};
use cranelift_entity::SecondaryMap;
use regalloc2::RegClass;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// What is known of registers within the block that is being selected.
#[derive(Default)]
struct Local {
    /// Shuffles already made, by opcode, size, immediate and operands.
    shuffles: FxHashMap<(Opcode, u8, i32, [Reg; 5]), Reg>,
    /// The high half of a register of a given size.
    high_halves: FxHashMap<(Reg, u8), Reg>,
    /// The register that a joined one has as its low half.
    low_halves: FxHashMap<(Reg, u8), Reg>,
    /// The register that another is the complement of.
    complements: FxHashMap<Reg, Reg>,
}

struct Selector<'a> {
    func: &'a Func,
    module: &'a Module,
    target: &'a Target,
    options: &'a Options,
    body: Body,
    regs: SecondaryMap<Value, Reg>,
    /// For each general register, how many low bytes may differ from zero.
    significant: Vec<u8>,
    constants: FxHashMap<Constant, Reg>,
    pooled: FxHashMap<(RegClass, SmallVec<[u8; 32]>), Reg>,
    plans: FxHashMap<(Bytes, Domain), Plan>,
    /// Counts blocks and writes to memory. A load may be repeated while this has not changed.
    epoch: u32,
    load_epochs: SecondaryMap<Value, u32>,
    block: ir::Block,
    insts: Vec<Inst>,
    local: Local,
    loc: SourceLoc,
}

pub(super) fn select(func: &Func, module: &Module, target: &Target, options: &Options) -> Result<Body, Fault> {
    let mut selector = Selector {
        func,
        module,
        target,
        options,
        body: Body::default(),
        regs: SecondaryMap::with_default(NONE),
        significant: Vec::new(),
        constants: FxHashMap::default(),
        pooled: FxHashMap::default(),
        plans: FxHashMap::default(),
        epoch: 0,
        load_epochs: SecondaryMap::new(),
        block: func.entry(),
        insts: Vec::new(),
        local: Local::default(),
        loc: SourceLoc::default(),
    };
    selector.regs.resize(func.clif.dfg.num_values());
    selector.blocks()?;
    if selector.body.regs.len() >= Reg::MAX {
        let message = format!("this function is too large: it needs more than {} values; split it up", Reg::MAX);
        return Err(Fault { loc: selector.loc, message });
    }
    Ok(selector.body)
}

fn class_of(ty: Type) -> RegClass {
    match ty {
        _ if ty.is_mask() => MASK,
        _ if ty.is_int() => GENERAL,
        _ => VECTOR,
    }
}

/// The size of the instructions that compute a value of this type.
fn size_of(ty: Type) -> u8 {
    match class_of(ty) {
        GENERAL => ty.bytes().max(4) as u8,
        VECTOR => ty.bytes().max(16) as u8,
        _ => 16,
    }
}

/// One of four choices, for lanes of 1, 2, 4 or 8 bytes.
fn by_lane<T: Copy>(ty: Type, choices: [T; 4]) -> T {
    choices[ty.lane_bytes().ilog2() as usize]
}

/// One of four choices, for vectors of `f32` and of `f64`, and then for such scalars.
fn by_float(ty: Type, choices: [Opcode; 4]) -> Opcode {
    choices[usize::from(ty.lane_bytes() == 8) + 2 * usize::from(!ty.is_vector())]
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

    /// The operation that gives a value, with its operands, if it is in the block being selected.
    fn nearby(&self, value: Value) -> (Op, ir::Values) {
        match self.func.def(value) {
            Some(inst) if self.func.block_of(inst) == Some(self.block) => (self.func.op(inst), self.func.args(inst)),
            _ => (Op::Param, ir::Values::new()),
        }
    }

    /// Refuses what only `legalize` could have dealt with.
    fn check_type(&self, ty: Type) -> Result<(), Fault> {
        let machine_bytes = if self.has(Features::AVX512) {
            64
        } else if self.has(Features::AVX) {
            32
        } else {
            16
        };
        let fits = match class_of(ty) {
            MASK => self.has(Features::AVX512) && ty.lane_count() <= 64,
            _ => !ty.is_vector() || (16..=machine_bytes).contains(&ty.bytes()),
        };
        let message = || format!("internal error: `{ty}` is not a register of {}", self.target);
        if fits { Ok(()) } else { Err(Fault { loc: self.loc, message: message() }) }
    }

    fn instruction(&mut self, inst: ir::Inst) -> Result<(), Fault> {
        let (op, args) = (self.func.op(inst), self.func.args(inst));
        self.loc = self.func.loc(inst);
        let result = self.func.results(inst).first().copied();
        let ty = result.or(args.first().copied()).map_or(ir::types::I64, |value| self.ty(value));
        self.check_type(ty)?;
        let on_vectors = ty.is_vector() || args.first().is_some_and(|&arg| self.ty(arg).is_vector());
        let reg = match op.class() {
            ir::Class::Constant => Some(self.constant(op, ty)),
            ir::Class::Read | ir::Class::Write => self.access(op, ty, &args),
            ir::Class::Barrier | ir::Class::Pinned => self.effect(inst, op, ty, &args),
            _ if self.is_mask_operation(op, ty, &args) => self.mask_operation(op, ty, &args),
            ir::Class::Convert if on_vectors => self.convert_vector(op, ty, &args),
            ir::Class::Convert => self.convert_scalar(op, ty, args[0]),
            ir::Class::CrossLane => self.cross_lane(op, ty, &args),
            _ if ty.is_int() => self.integer(op, ty, &args),
            _ => self.lanewise(op, ty, &args),
        };
        let Some(reg) = reg else {
            let message = format!("internal error: {} has no `{}` for `{ty}`", self.target, op.name());
            return Err(Fault { loc: self.loc, message });
        };
        match op.class() {
            ir::Class::Write | ir::Class::Barrier => self.epoch += 1,
            ir::Class::Read => self.load_epochs[self.func.result(inst)] = self.epoch,
            _ => {}
        }
        if let Some(result) = result.filter(|_| reg != NONE) {
            self.regs[result] = reg;
        }
        Ok(())
    }

    fn constant(&mut self, op: Op, ty: Type) -> Reg {
        match op {
            Op::Const(bits) if ty.is_int() => self.integer_constant(bits),
            Op::Const(bits) => self.pooled(VECTOR, &bits.to_le_bytes()[..ty.bytes() as usize]),
            Op::Vconst(constant) => self.pooled(VECTOR, self.func.constant_bytes(constant)),
            Op::StackAddr(slot) => self.named_constant(Constant::AddressOf(Anchor::Slot(slot), 0)),
            Op::SymbolAddr(symbol) if self.is_near(symbol) => {
                self.named_constant(Constant::AddressOf(Anchor::Symbol(symbol), 0))
            }
            Op::SymbolAddr(symbol) => self.named_constant(Constant::Linked(symbol)),
            _ => self.undefined(class_of(ty)),
        }
    }

    /// Whether a symbol is sure to lie at a fixed distance from the code.
    fn is_near(&self, symbol: Symbol) -> bool {
        let decl = &self.module.symbols[symbol];
        let defined = !matches!(decl.definition, Definition::Import);
        let is_far = matches!(&decl.definition, Definition::Data(data) if self.options.code_model.is_far(data));
        match self.target.os {
            _ if self.options.jit => defined && !is_far,
            // No image of Windows is larger than 2 GiB.
            Os::Windows => true,
            _ => defined && !is_far && decl.linkage == Linkage::Local,
        }
    }

    fn finish_block(&mut self, block: Block) {
        self.body.blocks.push(Block { insts: self.insts.drain(..).collect(), ..block });
        self.local.shuffles.clear();
        self.local.high_halves.clear();
        self.local.low_halves.clear();
        self.local.complements.clear();
        self.epoch += 1;
    }
}
