//! The scopes and the variables of a program, for a debugger.

use super::types::TypeDescriber;
use crate::ir::debug::{Declarations, Function, Home, Scope, ScopeData, Variable, VariableData};
use crate::ir::{Symbol, int_type};
use crate::kernel::Scalar;
use crate::lang::data;
use crate::lang::lower::Context;
use crate::lang::typed::{Body, Constant, FunctionId, Global, GlobalId, LocalId, ScopeId, TASK_VARIABLES};
use crate::lang::types::{Convention, Ty, Types};
use crate::source::Span;
use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use std::rc::Rc;

/// The largest variable that is shown although the object has no room for it, as no code uses it.
const MOST_UNUSED_BYTES: u64 = 4096;

/// What has been described of a program so far.
pub(in crate::lang) struct Describer {
    types: TypeDescriber,
    scopes: PrimaryMap<Scope, ScopeData>,
    variables: PrimaryMap<Variable, VariableData>,
    functions: FxHashMap<FunctionId, Rc<Described>>,
    /// The variables that get their homes last, when it is known which have symbols.
    statics: Vec<(GlobalId, Variable)>,
    mask: Variable,
}

/// What stands for the parts of a function's body.
pub(super) struct Described {
    /// A block that declares nothing counts as part of the one around it.
    pub(super) scopes: PrimaryMap<ScopeId, Scope>,
    pub(super) variables: SecondaryMap<LocalId, Option<(Scope, Variable)>>,
}

impl Describer {
    pub(in crate::lang) fn new(cx: &Context) -> Self {
        let mut describer = Self {
            types: TypeDescriber::default(),
            scopes: PrimaryMap::new(),
            variables: PrimaryMap::new(),
            functions: FxHashMap::default(),
            statics: Vec::new(),
            mask: Variable::new(0),
        };
        let lane = Scalar::of(int_type(cx.options.debug_mask_bits()));
        describer.mask = describer.add_variable(cx, "__mask", Span::NONE, Ty::varying(lane), Home::Mask);
        describer
    }

    pub(super) fn mask(&self) -> Variable {
        self.mask
    }

    /// Whether a scope is another, or lies around it.
    pub(super) fn encloses(&self, outer: Scope, mut inner: Scope) -> bool {
        while let Some(parent) = self.scopes[inner].parent.filter(|_| inner.index() > outer.index()) {
            inner = parent;
        }
        inner == outer
    }

    fn add_variable(&mut self, cx: &Context, name: &str, span: Span, ty: Ty, home: Home) -> Variable {
        let typedef = cx.program.typedefs.get(&span).copied();
        let target = cx.types.target(ty).filter(|&target| !ty.is_varying() && cx.types.is_complete(target));
        let data = VariableData {
            name: name.into(),
            position: span.loc(),
            ty: self.types.describe(cx, ty, typedef),
            bytes: cx.types.size(ty),
            target: target.and_then(|target| Some((self.types.describe(cx, target, typedef)?, cx.types.size(target)))),
            home,
        };
        self.variables.push(data)
    }

    fn add_static(&mut self, cx: &Context, id: GlobalId) -> Variable {
        let Global { name, span, ty, .. } = cx.program.globals[id];
        let variable = self.add_variable(cx, &cx.names[name], span, ty, Home::Elsewhere);
        self.statics.push((id, variable));
        variable
    }

    fn add_function(&mut self, cx: &Context, id: FunctionId, body: &Body) -> Described {
        let mut described = Described { scopes: self.add_scopes(cx, id, body), variables: SecondaryMap::new() };
        let signature = &cx.types[cx.program.functions[id].signature];
        let is_taken =
            |name: &str| body.locals.values().any(|local| local.name.is_some_and(|own| &cx.names[own] == name));
        for (local_id, local) in &body.locals {
            let scope = described.scopes[local.scope];
            let after_params = local_id.index().checked_sub(signature.params.len());
            let name = match (local.name, after_params.and_then(|position| TASK_VARIABLES.get(position))) {
                (Some(name), _) => &cx.names[name],
                (None, Some(name)) if signature.convention == Convention::Task && !is_taken(name) => name,
                (None, _) => continue,
            };
            let home = if after_params.is_none() { Home::Parameter(scope) } else { Home::Local(scope) };
            let variable = self.add_variable(cx, name, local.span, local.ty, home);
            self.scopes[scope].variables.push(variable);
            described.variables[local_id] = Some((scope, variable));
        }
        for &(scope, global) in &body.statics {
            let variable = self.add_static(cx, global);
            self.scopes[described.scopes[scope]].variables.push(variable);
        }
        described
    }

    fn add_scopes(&mut self, cx: &Context, id: FunctionId, body: &Body) -> PrimaryMap<ScopeId, Scope> {
        let function = &cx.program.functions[id];
        let own = Function {
            name: cx.names[function.name].into(),
            position: function.span.loc(),
            result: self.types.describe(cx, cx.types[function.signature].result, None),
            is_external: cx.is_linked(function) || cx.has_c_entry(function),
        };
        let statics = body.statics.iter().map(|&(scope, global)| (scope, Some(cx.program.globals[global].name)));
        let declared: Vec<_> = body.locals.values().map(|local| (local.scope, local.name)).chain(statics).collect();
        let mut declaring: FxHashSet<ScopeId> = declared.iter().map(|&(scope, _)| scope).collect();
        // As in C, the outermost block shares the parameters' scope. But here it may hide one of them.
        let (of_params, outermost) = (ScopeId::default(), ScopeId::new(1));
        let params: FxHashSet<_> = declared.iter().filter(|it| it.0 == of_params).map(|it| it.1).collect();
        if !declared.iter().any(|&(scope, name)| scope == outermost && params.contains(&name)) {
            declaring.remove(&outermost);
        }
        let mut scopes = PrimaryMap::new();
        scopes.push(self.scopes.push(ScopeData { parent: None, function: Some(own), variables: Vec::new() }));
        for (block, &parent) in body.scopes.iter().skip(1) {
            let parent = scopes[parent];
            let data = ScopeData { parent: Some(parent), function: None, variables: Vec::new() };
            scopes.push(if declaring.contains(&block) { self.scopes.push(data) } else { parent });
        }
        scopes
    }

    /// Adds a constant that the library declares.
    fn add_builtin(&mut self, cx: &Context, name: &str, ty: Ty, lanes: impl Iterator<Item = u32>) -> Variable {
        let first_bytes = Some(lanes.flat_map(u32::to_le_bytes).collect());
        let home = Home::Static { symbol: None, first_bytes, is_external: false };
        self.add_variable(cx, name, Span::NONE, ty.with_const(true), home)
    }

    /// Adds the global variables, once all code has been lowered. `symbol_of` gives the symbols of those that have one.
    pub(in crate::lang) fn finish(
        mut self,
        cx: &Context,
        symbol_of: impl Fn(GlobalId) -> Option<Symbol>,
    ) -> Declarations {
        let lanes = cx.options.lanes;
        let mut globals = vec![
            self.add_builtin(cx, "programCount", Ty::uniform(Scalar::I32), std::iter::once(lanes)),
            self.add_builtin(cx, "programIndex", Ty::varying(Scalar::I32), 0..lanes),
        ];
        let bodies = cx.program.functions.values().filter_map(|function| function.body.as_ref());
        let in_functions: FxHashSet<GlobalId> = bodies.flat_map(|body| &body.statics).map(|it| it.1).collect();
        for (id, global) in &cx.program.globals {
            if !in_functions.contains(&id) && !global.is_from_library && (global.is_defined || symbol_of(id).is_some())
            {
                globals.push(self.add_static(cx, id));
            }
        }
        for (id, variable) in self.statics {
            let global = &cx.program.globals[id];
            if global.is_defined {
                let first_bytes = if global.is_private { first_bytes(cx.types, global) } else { None };
                self.variables[variable].home =
                    Home::Static { symbol: symbol_of(id), first_bytes, is_external: !global.is_private };
            }
        }
        Declarations {
            types: self.types.finish(cx),
            scopes: self.scopes,
            variables: self.variables,
            globals,
            mask: self.mask,
            mask_lane_bits: cx.options.debug_mask_bits(),
            keeps_variables: cx.options.keeps_variables,
        }
    }
}

impl Context<'_> {
    /// Gives `None` without `-g`.
    pub(super) fn describe_function(&mut self, id: FunctionId) -> Option<Rc<Described>> {
        let body = self.program.functions[id].body.as_ref()?;
        let mut describer = self.symbols.describer.take()?;
        let known = describer.functions.get(&id).cloned();
        let described = known.unwrap_or_else(|| Rc::new(describer.add_function(self, id, body)));
        describer.functions.insert(id, described.clone());
        self.symbols.describer = Some(describer);
        Some(described)
    }
}

/// What a small variable starts with, unless it holds an address.
fn first_bytes(types: &Types, global: &Global) -> Option<Vec<u8>> {
    let size = Some(types.size(global.ty)).filter(|&size| size <= MOST_UNUSED_BYTES)?;
    let mut bytes = vec![0; size as usize];
    let Some(initializer) = &global.initializer else { return Some(bytes) };
    for datum in data::nonzero_scalars(types, initializer).ok()? {
        let width = datum.ty.representation().bytes() as usize;
        for lane in 0..if datum.ty.is_varying() { types.lanes as usize } else { 1 } {
            let bits = match &datum.value {
                Constant::Bits(bits) => *bits,
                Constant::Lanes(lanes) => lanes[lane],
                Constant::Global(..) | Constant::Function(_) => return None,
            };
            bytes[datum.offset as usize + lane * width..][..width].copy_from_slice(&bits.to_le_bytes()[..width]);
        }
    }
    Some(bytes)
}
