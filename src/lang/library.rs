//! The standard library for clients of the SPMD builder that have no ISPC source.

use super::Options;
use super::check::Checker;
use super::lex::Names;
use super::lower::{Context, Lowerer, Symbols};
use super::typed::{Expr, ExprKind};
use super::types::{Ty, Variability};
use crate::ir::Module;
use crate::kernel::{Kernel, Library, Pointee, Stored, Typed};
use crate::source::diagnostic::Diagnostics;
use crate::source::{SourceMap, Span};

/// Serves one module. Each function is parsed and checked once, when it is first called.
pub(crate) struct StandardLibrary<'s> {
    checker: Checker<'s>,
    symbols: Symbols,
}

impl<'s> StandardLibrary<'s> {
    /// The tables may be empty; they only outlive the library. `module` is the one that the calls will be built in.
    pub(crate) fn new(
        module: &Module,
        names: &'s mut Names,
        sources: &'s mut SourceMap,
        diagnostics: &'s mut Diagnostics,
        options: &'s Options,
    ) -> Self {
        Self { checker: Checker::new(names, sources, diagnostics, options), symbols: Symbols::beside(module) }
    }
}

impl Library for StandardLibrary<'_> {
    fn call(
        &mut self,
        kernel: &mut Kernel,
        module: &mut Module,
        name: &str,
        args: &[Typed],
        pointees: &[Option<Pointee>],
    ) -> Result<Option<Typed>, String> {
        let Self { checker, symbols } = self;
        let mut stand_ins = Vec::new();
        for (position, arg) in args.iter().enumerate() {
            let ty = match pointees.get(position) {
                Some(&Some(Pointee { scalar, stored, is_constant })) => {
                    let target = Ty::uniform(scalar).varying_if(stored == Stored::Varying).with_const(is_constant);
                    checker.program.types.pointer(target, Variability::Uniform)
                }
                _ => Ty::uniform(arg.scalar),
            };
            stand_ins.push(Expr::new(ExprKind::Nothing, ty.varying_if(kernel.is_varying(arg.value)), Span::NONE));
        }
        let call = checker.library_call(name, stand_ins);
        let errors = checker.diagnostics.take(checker.sources);
        let Some(call) = call else { return Err(errors.into_iter().map(|error| error.message).collect()) };
        let signature = &checker.program.types[call.signature];
        if signature.params.len() != args.len() || signature.params.iter().any(|param| param.is_reference()) {
            return Err(format!("`{name}` takes more than plain values"));
        }
        let program = &checker.program;
        let mut cx =
            Context { program, types: &program.types, names: checker.names, options: checker.options, module, symbols };
        let result = Lowerer::new(&mut cx, kernel).library_call(&call, args);
        cx.define_pending().map_err(|faults| faults.into_iter().map(|fault| fault.message).collect::<String>())?;
        Ok(result)
    }
}
