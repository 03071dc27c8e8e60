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
mod failures;
mod foreach;
mod host;
mod instructions;
mod loops;
mod memory;
mod points;
mod serial;
mod short_vectors;
mod ssa;
mod switch;
mod variables;

pub(crate) use crate::abi::Scalar;
pub(crate) use arithmetic::{BinaryOp, Comparison, FloatRules, UnaryOp};
pub(crate) use exits::Exit;
pub(crate) use foreach::{Range, Spread};
pub(crate) use host::Pointee;
pub use host::{
    Argument, Arguments, Bitwise, Builder, Dyn, DynPointer, DynVar, Element, Fits, Float, Integer, Number, Operand,
    Outcome, Parameter, PerGang, PerLane, Pointer, Program, RawPointer, Signed, Type, Uniform, Val, Var, Variability,
    Varying, VaryingArray,
};
pub(crate) use loops::Unroll;
pub(crate) use memory::{Stored, Write};
pub(crate) use points::{Holder, Stretch, Visible};
pub(crate) use short_vectors::ShortVector;
pub(crate) use ssa::Variable;

use crate::ir::debug::IS_BUILT;
use crate::ir::{self, Block, Fault, Func, Module, Op, SourceLoc, Value, Values, mask_type};
use cranelift_entity::{EntitySet, SecondaryMap};
use exits::Frame;
use ssa::Variables;

/// What holds for every function of a module.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Settings {
    pub(crate) lanes: u32,
    /// Whether signed arithmetic wraps. Otherwise it is taken not to overflow.
    pub(crate) wrap_signed: bool,
    pub(crate) floats: FloatRules,
    /// Whether an integer division that has no result stops the kernel.
    pub(crate) division_checks: bool,
    /// Whether C may pass a narrow integer in no more than its own bytes, as Apple's does on the stack.
    pub(crate) has_narrow_params: bool,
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
    /// `pointees` says which of the first arguments are pointers. Gives its result, if it has one, or says why there is no such function.
    fn call(
        &mut self,
        kernel: &mut Kernel,
        module: &mut Module,
        name: &str,
        args: &[Typed],
        pointees: &[Option<Pointee>],
    ) -> Result<Option<Typed>, String>;
}

/// Builds one function, with variables and an execution mask.
///
/// A uniform value is a scalar and a varying one is a vector, so a value's type says which it is. The exception is a
/// [`ShortVector`], which has methods of its own.
///
/// This is the only code that knows how structured control flow acts on the mask. It keeps three promises:
/// no statement runs with all lanes off; an assignment blends and an initialiser does not; and
/// where no lane has left early, the mask after a statement is the very value that it was before.
///
/// Constructs are opened and closed by calls that nest like brackets, such as [`Kernel::begin_if`]
/// and [`Kernel::end_if`].
pub(crate) struct Kernel<'f> {
    func: &'f mut Func,
    /// The block that instructions are added to, and the place in the source that they are given.
    current: Block,
    loc: SourceLoc,
    variables: Variables,
    settings: Settings,
    mask: Value,
    all_on: Value,
    all_off: Value,
    /// Carries the mask to a block that has several predecessors.
    carried_mask: Variable,
    /// The address of each variable that starts in memory.
    slots: SecondaryMap<Variable, Option<(Value, ir::Type)>>,
    frames: Vec<Frame>,
    /// The blocks that some reachable block branches to.
    reached: EntitySet<Block>,
    reachable: bool,
    /// Whether new blocks are expected to run rarely.
    cold: bool,
    /// How many calls have been built.
    calls: usize,
    fault: Option<Fault>,
    /// What the client has said of its variables, for a debugger.
    notes: Option<Box<points::Notes>>,
}

impl<'f> Kernel<'f> {
    /// Starts on a function that has no blocks yet, with all lanes on.
    pub(crate) fn new(func: &'f mut Func, settings: Settings) -> Self {
        let entry = func.add_block();
        for ty in func.param_types() {
            func.add_param(entry, ty);
        }
        let mut variables = Variables::default();
        variables.seal(func, entry);
        let carried_mask = variables.declare(mask_type(settings.lanes));
        let unset = Value::from_u32(0);
        let mut kernel = Self {
            func,
            current: entry,
            loc: SourceLoc::default(),
            variables,
            settings,
            mask: unset,
            all_on: unset,
            all_off: unset,
            carried_mask,
            slots: SecondaryMap::new(),
            frames: Vec::new(),
            reached: EntitySet::new(),
            reachable: true,
            cold: false,
            calls: 0,
            fault: None,
            notes: None,
        };
        kernel.all_on = kernel.constant(kernel.mask_type(), 1);
        kernel.all_off = kernel.constant(kernel.mask_type(), 0);
        kernel.mask = kernel.all_on;
        kernel
    }

    /// Returns from the function, once every construct has been closed.
    pub(crate) fn finish(mut self, results: &[Value]) -> Result<(), Fault> {
        self.effect(Op::Return, results);
        for block in self.func.blocks().collect::<Vec<_>>() {
            self.seal(block);
        }
        if IS_BUILT {
            self.attach_points();
        }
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
        Values::from_slice(self.func.params(self.func.entry()))
    }

    pub(crate) fn lanes(&self) -> u32 {
        self.settings.lanes
    }

    /// How many instructions have been built.
    pub(crate) fn size(&self) -> usize {
        self.func.insts_made()
    }

    /// Gives a place in the source to the instructions that follow.
    pub(crate) fn locate(&mut self, loc: SourceLoc) {
        self.loc = loc;
    }

    pub(crate) fn loc(&self) -> SourceLoc {
        self.loc
    }

    /// Builds at the end of the current block.
    fn builder(&mut self) -> ir::Builder<'_> {
        let mut builder = self.func.at_end(self.current);
        builder.loc = self.loc;
        builder
    }

    /// Gives the old rules.
    pub(crate) fn set_float_rules(&mut self, rules: FloatRules) -> FloatRules {
        std::mem::replace(&mut self.settings.floats, rules)
    }

    pub(crate) fn mask(&self) -> Value {
        self.mask
    }

    pub(crate) fn all_on(&self) -> Value {
        self.all_on
    }

    pub(crate) fn current_block(&self) -> Block {
        self.current
    }

    /// Takes the mask that the function was called with, before anything else is built.
    pub(crate) fn start_with_mask(&mut self, mask: Value) {
        self.mask = mask;
    }

    /// Goes on under another mask, for a client that has no open construct, and orders its blocks itself.
    pub(crate) fn continue_under(&mut self, mask: Value) {
        self.mask = mask;
    }

    pub(crate) fn mask_type(&self) -> ir::Type {
        mask_type(self.lanes())
    }

    pub(crate) fn ty(&self, value: Value) -> ir::Type {
        self.func.ty(value)
    }

    pub(crate) fn is_varying(&self, value: Value) -> bool {
        self.ty(value).is_vector()
    }
}
