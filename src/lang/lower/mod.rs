//! From the typed tree to calls of the SPMD builder.
//!
//! A scalar lives in a register unless its address is taken, and an aggregate lives in a stack slot, which the optimiser
//! may turn into registers. An expression is evaluated in one of three forms:
//!
//! | Form | For | File |
//! | --- | --- | --- |
//! | A list of scalars | Any type that is not large | `expressions` |
//! | One vector of the IR | A uniform short vector | `short_vectors` |
//! | Bytes that go from memory to memory | An aggregate that is only copied, or is large | `copies` |
//!
//! Only what other objects can see is lowered, with whatever that uses.

mod c_abi;
mod calls;
mod copies;
mod debug;
mod expressions;
mod functions;
mod heap;
mod interface;
mod observers;
mod places;
mod pointers;
mod print;
mod register_calls;
mod runtime;
mod short_vectors;
mod statements;
mod symbols;
mod tasks;

pub(super) use symbols::Symbols;

use super::lex::Names;
use super::typed::{Body, FunctionId, LabelId, LocalId, Program, Visibility};
use super::types::{Ty, Types};
use super::{Options, limits};
use crate::abi::interface::Interface;
use crate::ir::debug::IS_BUILT;
use crate::ir::{Block, Fault, Module, Type, Value};
use crate::kernel::{FloatRules, Kernel, Settings};
use crate::source::Span;
use cranelift_entity::SecondaryMap;
use places::{Location, Memory};
use smallvec::SmallVec;

/// What all functions of a module share.
pub(super) struct Context<'c> {
    pub(super) program: &'c Program,
    pub(super) types: &'c Types,
    pub(super) names: &'c Names,
    pub(super) options: &'c Options,
    pub(super) module: &'c mut Module,
    pub(super) symbols: &'c mut Symbols,
}

/// Lowers one function.
pub(super) struct Lowerer<'l, 'c, 'f> {
    cx: &'l mut Context<'c>,
    kernel: &'l mut Kernel<'f>,
    types: &'c Types,
    activation: Activation<'c>,
    /// Whether this is a library function's body, whose instructions keep the place of the call.
    in_library: bool,
    frame_bytes: u64,
    /// The address of the task system's handle, in a function that launches tasks.
    task_handle: Option<Value>,
    progress: debug::Progress,
}

/// The variables of one body: the function's own, or a library function's.
#[derive(Default)]
struct Activation<'c> {
    body: Option<&'c Body>,
    locals: SecondaryMap<LocalId, Option<Location>>,
    labels: SecondaryMap<LabelId, Option<Block>>,
    /// Where an aggregate result goes.
    result: Option<Memory>,
}

impl Options {
    fn float_rules(&self) -> FloatRules {
        if self.fast_math { FloatRules::Fast } else { FloatRules::Exact }
    }

    pub(crate) fn kernel_settings(&self) -> Settings {
        Settings {
            lanes: self.lanes,
            wrap_signed: self.wrap_signed_int,
            floats: self.float_rules(),
            division_checks: self.division_checks,
            has_narrow_params: self.c_convention == crate::abi::CConvention::AppleArm,
        }
    }
}

/// A program as a module of wide CLIF.
pub(crate) struct Lowered {
    pub(crate) module: Module,
    pub(crate) interface: Interface,
}

/// Lowers a program that has no errors.
pub(super) fn whole_program(program: &Program, names: &Names, options: &Options) -> Result<Lowered, Vec<Fault>> {
    let (mut module, mut symbols) = (Module::default(), Symbols::default());
    let mut cx = Context { program, types: &program.types, names, options, module: &mut module, symbols: &mut symbols };
    if IS_BUILT && options.debug_info {
        cx.symbols.describer = Some(debug::Describer::new(&cx));
    }
    for (id, function) in &program.functions {
        if cx.has_c_entry(function) {
            cx.entry_symbol(id);
        }
        if function.body.is_some() && function.visibility != Visibility::Library && cx.is_linked(function) {
            cx.function_symbol(id);
        }
    }
    for (id, global) in &program.globals {
        if !global.is_private && global.is_defined {
            cx.global_symbol(id);
        }
    }
    cx.define_pending()?;
    let entries = cx.functions_with_c_entries();
    let interface = interface::describe(&mut cx, &entries);
    if IS_BUILT && let Some(describer) = cx.symbols.describer.take() {
        cx.module.declarations = Some(describer.finish(&cx, |id| cx.symbols.of_global(id)).into());
    }
    Ok(Lowered { module, interface })
}

impl Context<'_> {
    /// The functions that C can call, in the order of the interface's exports.
    fn functions_with_c_entries(&self) -> Vec<FunctionId> {
        let functions = &self.program.functions;
        functions.keys().filter(|&id| self.has_c_entry(&functions[id])).collect()
    }

    /// Defines every symbol that has been asked for, and those that they ask for.
    pub(super) fn define_pending(&mut self) -> Result<(), Vec<Fault>> {
        let mut faults = Vec::new();
        while let Some((pending, symbol)) = self.symbols.next_pending() {
            if let Err(fault) = self.define(pending, symbol) {
                faults.push(fault);
            }
            if self.symbols.instructions > limits::MODULE_SIZE {
                let message = format!("this file gives more than the limit of {} instructions", limits::MODULE_SIZE);
                faults.push(Fault { loc: self.span(pending).loc(), message });
                break;
            }
        }
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}

impl<'l, 'c, 'f> Lowerer<'l, 'c, 'f> {
    pub(super) fn new(cx: &'l mut Context<'c>, kernel: &'l mut Kernel<'f>) -> Self {
        let types = cx.types;
        Self {
            cx,
            kernel,
            types,
            activation: Activation::default(),
            in_library: false,
            frame_bytes: 0,
            task_handle: None,
            progress: debug::Progress::default(),
        }
    }

    fn locate(&mut self, span: Span) {
        if !self.in_library && span != Span::NONE {
            self.kernel.locate(span.loc());
        }
    }

    /// Builds something whose instructions have this place in the source.
    fn at_span<T>(&mut self, span: Span, build: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.kernel.loc();
        self.locate(span);
        let built = build(self);
        self.kernel.locate(outer);
        built
    }

    /// Refuses a function that has grown past the limit. Nothing more need be built then.
    fn is_too_large(&mut self) -> bool {
        let too_large = self.kernel.size() > limits::FUNCTION_SIZE;
        if too_large {
            let message = format!("this function has more than the limit of {} instructions", limits::FUNCTION_SIZE);
            self.kernel.refuse(self.kernel.loc(), &message);
        }
        too_large
    }
}

impl Types {
    /// The IR's type for a value that is not an aggregate.
    fn register_type(&self, ty: Ty) -> Type {
        if ty.is_varying() { ty.representation().varying(self.lanes) } else { ty.representation().uniform() }
    }

    /// The types of the scalars that a value is made of.
    fn scalar_types(&self, ty: Ty) -> SmallVec<[Ty; 4]> {
        let mut types = SmallVec::new();
        self.each_scalar(ty, 0, &mut |part| types.push(part.ty));
        types
    }
}
