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
mod blocks;
mod branch;
mod constants;
mod exits;
mod foreach;
mod host;
mod instructions;
mod loops;
mod memory;
mod serial;
mod short_vectors;
mod switch;
mod variables;

pub(crate) use crate::abi::Scalar;
pub(crate) use arithmetic::{BinaryOp, Comparison, FloatRules, UnaryOp};
pub(crate) use cranelift_frontend::{FunctionBuilderContext as Scratch, Variable};
pub(crate) use exits::Exit;
pub(crate) use foreach::{Range, Spread};
pub use host::{
    Bitwise, Builder, Element, Fits, Float, Integer, Number, Operand, Parameter, PerGang, PerLane, Pointer, Program,
    Signed, Uniform, Val, Var, Variability, Varying,
};
pub(crate) use loops::Unroll;
pub(crate) use memory::{Stored, Write};
pub(crate) use short_vectors::ShortVector;

use crate::ir::{Block, Fault, Func, Inst, Module, Op, OpTable, SourceLoc, Type, Value, Values, mask_type};
use cranelift_codegen::ir::InstBuilder;
use cranelift_codegen::isa::{CallConv, TargetFrontendConfig};
use cranelift_entity::{EntitySet, SecondaryMap};
use cranelift_frontend::FunctionBuilder;
use exits::Frame;
use rustc_hash::FxHashMap;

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
/// A uniform value is a scalar and a varying one is a vector, so a value's type says which it is. The exception is a
/// [`ShortVector`], which has methods of its own.
///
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
    slots: SecondaryMap<Variable, Option<(Value, Type)>>,
    frames: Vec<Frame>,
    /// The blocks that some reachable block branches to.
    reached: EntitySet<Block>,
    reachable: bool,
    /// Whether new blocks are expected to run rarely.
    cold: bool,
    constants: FxHashMap<(Op, Type, Option<Value>), Value>,
    /// The last of the constants, which open the entry block.
    last_constant: Option<Inst>,
    /// How many calls have been built.
    calls: usize,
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
            slots: SecondaryMap::new(),
            frames: Vec::new(),
            reached: EntitySet::new(),
            reachable: true,
            cold: false,
            constants: FxHashMap::default(),
            last_constant: None,
            calls: 0,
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
        self.detach_unset_vectors();
        let pointer_width = target_lexicon::PointerWidth::U64;
        let config =
            TargetFrontendConfig { default_call_conv: CallConv::Fast, pointer_width, page_size_align_log2: 12 };
        self.builder.finalize(config);
        match self.fault {
            Some(fault) => Err(fault),
            None => Ok(()),
        }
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
