//! Functions: their parameters, their bodies and their results.
//!
//! A function takes the address for an aggregate result, then its arguments, then the mask. An aggregate
//! argument is the address of a copy that the function may change. `register_calls.rs` has the exception.

use super::places::{Location, Memory};
use super::{Activation, Context, Lowerer};
use crate::ir::types::{I32, I64};
use crate::ir::{Conv, Definition, Fault, Func, Inline, Type, Value, Values, mask_type};
use crate::kernel::{FloatRules, Kernel, Write};
use crate::lang::typed::{Body, Function, FunctionId, Stmt, StmtKind, TASK_VARIABLES, Visibility};
use crate::lang::types::{Convention, Shape, Signature, Ty, Types};
use smallvec::SmallVec;

pub(super) type TypeList = SmallVec<[Type; 8]>;

/// What a caller passes, apart from the mask: an aggregate result's place, and then the parameters.
fn passed(signature: &Signature) -> impl Iterator<Item = &Ty> {
    Some(&signature.result).filter(|ty| ty.is_aggregate()).into_iter().chain(&signature.params)
}

impl Types {
    /// The IR's types for a function's result, unless that is in memory.
    pub(super) fn result_types(&self, signature: &Signature) -> TypeList {
        let mut types = TypeList::new();
        if !signature.result.is_void() && !signature.result.is_aggregate() {
            types.push(self.register_type(signature.result));
        }
        types
    }

    fn param_types(&self, signature: &Signature) -> TypeList {
        let mut types = TypeList::new();
        for &ty in passed(signature) {
            types.push(if ty.is_aggregate() { I64 } else { self.register_type(ty) });
        }
        if signature.convention == Convention::Masked {
            types.push(mask_type(self.lanes));
        }
        types
    }
}

impl<'c> Context<'c> {
    /// Builds a function, whose results `lower` gives from its parameters.
    pub(super) fn build(
        &mut self,
        function: &Function,
        (conv, params, results): (Conv, &[Type], &[Type]),
        lower: impl FnOnce(&mut Lowerer<'_, 'c, '_>, &[Value]) -> Values,
    ) -> Result<Box<Func>, Fault> {
        let mut func = Box::new(Func::new(conv, params, results));
        let mut kernel = Kernel::new(&mut func, self.options.kernel_settings());
        let params = kernel.params();
        kernel.locate(function.span.loc());
        let results = lower(&mut Lowerer::new(self, &mut kernel), &params);
        self.symbols.instructions += kernel.size();
        kernel.finish(&results)?;
        Ok(func)
    }

    pub(super) fn function(&mut self, id: FunctionId) -> Result<Definition, Fault> {
        let (function, types) = (&self.program.functions[id], self.types);
        let signature = &types[function.signature];
        let func = if signature.convention == Convention::Task {
            let params: TypeList = std::iter::once(I64).chain([I32; TASK_VARIABLES.len()]).collect();
            self.build(function, (Conv::C, &params, &[]), |lowerer, params| {
                lowerer.begin_function(id, false);
                let args = lowerer.unpack_task(function, params);
                lowerer.in_task_float_mode(|lowerer| lowerer.whole_function(function, &args))
            })
        } else if self.has_register_calls(function) {
            self.register_function(id)
        } else {
            let (params, results) = (types.param_types(signature), types.result_types(signature));
            self.build(function, (Conv::Lanes, &params, &results), |lowerer, params| {
                lowerer.begin_function(id, false);
                let args = lowerer.take_mask(signature, params);
                lowerer.promise_distinct(signature, args);
                lowerer.whole_function(function, args)
            })
        };
        // If only its entry calls it, it is inlined there, where its mask is known to be all on.
        let only_for_entry = self.has_c_entry(function) && !function.is_referenced;
        Ok(Definition::Function(func?, if only_for_entry { Inline::Always } else { function.inline }))
    }
}

impl<'c> Lowerer<'_, 'c, '_> {
    /// Starts a function with the mask that ends its parameters, if it has one, and gives the others.
    pub(super) fn take_mask<'p>(&mut self, signature: &Signature, params: &'p [Value]) -> &'p [Value] {
        match params.split_last() {
            Some((&mask, others)) if signature.convention == Convention::Masked => {
                self.kernel.start_with_mask(mask);
                others
            }
            _ => params,
        }
    }

    /// ISPC says that no two pointer or reference parameters lead to the same memory. We allow equal ones too.
    pub(super) fn promise_distinct(&mut self, signature: &Signature, args: &[Value]) {
        let mut pointers = Values::new();
        for (&ty, &arg) in passed(signature).zip(args) {
            if self.is_distinct_pointer(ty) {
                pointers.push(arg);
            }
        }
        self.kernel.distinct(&pointers);
    }

    /// Whether a parameter is passed as one address of data.
    pub(super) fn is_distinct_pointer(&self, ty: Ty) -> bool {
        let is_plain_data = |target: Ty| target.soa_width().is_none() && !matches!(target.shape, Shape::Function(_));
        ty.is_aggregate() || !ty.is_varying() && self.types.target(ty).is_some_and(is_plain_data)
    }

    /// The body of the function that is being built, which waits for its tasks before it returns.
    pub(super) fn whole_function(&mut self, function: &'c Function, args: &[Value]) -> Values {
        if function.visibility == Visibility::Library {
            return self.library_body(function, args);
        }
        if function.body.as_ref().is_some_and(|body| body.launches) {
            self.open_task_handle();
        }
        let results = self.body_in_new_activation(function, args);
        self.sync();
        results
    }

    /// Builds a library function in place of a call. Its arithmetic is always exact.
    pub(super) fn library_body(&mut self, function: &'c Function, args: &[Value]) -> Values {
        let was_in_library = std::mem::replace(&mut self.in_library, true);
        let rules = self.kernel.set_float_rules(FloatRules::Exact);
        if function.unmasked {
            self.kernel.begin_unmasked();
        }
        let results = self.body_in_new_activation(function, args);
        if function.unmasked {
            self.kernel.end_unmasked();
        }
        self.kernel.set_float_rules(rules);
        self.in_library = was_in_library;
        results
    }

    /// Lowers a body with variables of its own.
    fn body_in_new_activation(&mut self, function: &'c Function, args: &[Value]) -> Values {
        let body = function.body.as_ref().expect("a function that is lowered has a body");
        let signature = &self.types[function.signature];
        let (result, args) = match args.split_first() {
            Some((&address, rest)) if signature.result.is_aggregate() => {
                (Some(Memory::at(address, signature.result)), rest)
            }
            _ => (None, args),
        };
        let outer =
            std::mem::replace(&mut self.activation, Activation { body: Some(body), result, ..Activation::default() });
        for ((id, local), &arg) in body.locals.iter().zip(args) {
            if local.ty.is_aggregate() {
                self.activation.locals[id] = Some(Location::Memory(Memory::at(arg, local.ty)));
                self.show_aggregate_param(id, Memory::at(arg, local.ty));
            } else {
                self.define_local(id, arg);
            }
        }
        self.end_prologue();
        let results = self.body(body, &self.types.result_types(signature));
        self.activation = outer;
        results
    }

    /// A body whose only `return` is its last statement needs no record of which lanes have returned.
    fn body(&mut self, body: &'c Body, results: &[Type]) -> Values {
        match body.statements.split_last() {
            Some((last @ Stmt { kind: StmtKind::Return(value), span, .. }, earlier))
                if body.returns == 1 && body.labels.is_empty() =>
            {
                self.stay_in_scope_of(last);
                self.statements(earlier);
                self.locate(*span);
                self.begin_statement(last);
                self.result(value.as_ref(), Write::Initialize)
            }
            _ if body.returns == 0 && body.labels.is_empty() => {
                self.statements(&body.statements);
                results.iter().map(|&ty| self.kernel.undefined(ty)).collect()
            }
            _ => {
                if let Some(result) = self.activation.result {
                    self.forget_contents(result);
                }
                self.kernel.begin_body(results);
                self.statements(&body.statements);
                self.forget_variables();
                self.kernel.end_body()
            }
        }
    }
}
