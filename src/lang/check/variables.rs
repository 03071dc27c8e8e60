//! Declarations of variables and of type names, in a file or in a function.

use super::Checker;
use super::scopes::{Entity, Namespace};
use super::statements::Enclosing;
use crate::lang::lex::Keyword;
use crate::lang::syntax::{self, Declaration, Ident, Specifiers};
use crate::lang::typed::{Constant, Expr, ExprKind, Global, GlobalId, Local, LocalId, Stmt, StmtKind};
use crate::lang::types::{Shape, Ty, Variability};
use crate::lang::{data, limits};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// One variable of a declaration.
struct Variable {
    ident: Ident,
    ty: Ty,
    least_align: u32,
    initializer: Option<Expr>,
}

impl Variable {
    fn constant(&self) -> Option<Constant> {
        match &self.initializer.as_ref()?.kind {
            ExprKind::Constant(constant) if self.ty.constant && !self.ty.is_aggregate() => Some(constant.clone()),
            _ => None,
        }
    }
}

impl Checker<'_> {
    /// Adds to `out` the statements that initialise local variables.
    pub(super) fn declaration(&mut self, declaration: &Declaration, out: &mut Vec<Stmt>) {
        let specifiers = &declaration.specifiers;
        let base = self.specified_type(specifiers);
        for (declarator, initializer) in &declaration.declarators {
            let Some(ident) = declarator.name else { continue };
            let ty = self.declared_type(base, specifiers, declarator);
            let is_typedef = specifiers.qualifiers.has(Keyword::Typedef);
            let is_variable = !is_typedef && !matches!(ty.shape, Shape::Function(_));
            if !is_variable && let Some(initializer) = initializer {
                self.error(initializer.span, "only a variable can have an initialiser");
            }
            self.forbid_function_qualifiers(specifiers, ty);
            if is_typedef {
                self.type_definition(ident, ty);
            } else if let Shape::Function(signature) = ty.shape {
                self.declare_function(specifiers, declarator, signature);
            } else {
                self.variable(specifiers, ident, ty, initializer.as_ref(), out);
            }
        }
    }

    fn type_definition(&mut self, ident: Ident, ty: Ty) {
        // A struct or an enum with no tag takes the first name that a `typedef` gives it.
        match ty.shape {
            Shape::Struct(id) => _ = self.program.types.structs[id].name.get_or_insert(ident.name),
            Shape::Enum(id) => _ = self.program.types.enums[id].name.get_or_insert(ident.name),
            _ => {}
        }
        self.scopes.bind(Namespace::Type, ident, Entity::Type(ty));
    }

    fn variable(
        &mut self,
        specifiers: &Specifiers,
        ident: Ident,
        ty: Ty,
        initializer: Option<&syntax::Expr>,
        out: &mut Vec<Stmt>,
    ) {
        let is_extern = specifiers.qualifiers.has(Keyword::Extern);
        let is_static = specifiers.qualifiers.has(Keyword::Static);
        if is_extern && is_static {
            self.error(specifiers.span, "a variable cannot be both `static` and `extern`");
        }
        let mut ty = ty.bound(Variability::Varying);
        if let Some(list) = initializer {
            ty = self.sized_by(ty, list);
        }
        let is_import = is_extern && initializer.is_none() && !ty.is_void();
        if !is_import && !self.require_complete(ty, ident.span, "a variable") {
            ty = Ty::ERROR;
        }
        if ty.is_reference() && initializer.is_none() {
            self.error(ident.span, "a reference needs an initialiser, which says what it refers to");
        }
        let least_align = self.requested_align(&specifiers.attributes);
        let initializer = initializer.map(|initializer| self.initializer(ty, initializer));
        let variable = Variable { ident, ty, least_align, initializer };
        if self.scopes.is_outermost() || is_extern {
            self.linked_global(variable, is_static, is_import);
        } else if is_static || self.is_constant_table(&variable) {
            let id = self.add_global(&variable, true);
            self.define_global(id, variable);
            self.declare_value(ident, Entity::Global(id));
            self.function.body.statics.push((self.function.scope, id));
        } else {
            let id = self.declare_local(Some(ident), ty, ident.span);
            let local = &mut self.function.body.locals[id];
            local.least_align = least_align;
            local.constant = variable.constant();
            out.push(self.stmt(StmtKind::Declare(id, variable.initializer), ident.span));
        }
    }

    /// Whether a local array need not be filled each time that its declaration is reached.
    fn is_constant_table(&self, variable: &Variable) -> bool {
        let is_constant = |list| data::nonzero_scalars(self.types(), list).is_ok();
        variable.ty.is_array() && variable.ty.constant && variable.initializer.as_ref().is_some_and(is_constant)
    }

    pub(super) fn declare_local(&mut self, ident: Option<Ident>, ty: Ty, span: Span) -> LocalId {
        let local = Local {
            name: ident.map(|ident| ident.name),
            span,
            scope: self.function.scope,
            ty,
            least_align: 1,
            address_taken: false,
            may_change: matches!(self.function.enclosing.last(), Some(Enclosing::Switch(_) | Enclosing::Unmasked)),
            constant: None,
        };
        let id = self.function.body.locals.push(local);
        if let Some(ident) = ident {
            self.declare_value(ident, Entity::Local(id));
        }
        id
    }

    fn add_global(&mut self, variable: &Variable, is_private: bool) -> GlobalId {
        self.program.globals.push(Global {
            name: variable.ident.name,
            span: variable.ident.span,
            ty: variable.ty,
            least_align: variable.least_align,
            is_private,
            is_from_library: self.scopes.in_library(),
            is_defined: false,
            initializer: None,
            constant: None,
        })
    }

    /// Declares a variable that other declarations of its name also mean.
    fn linked_global(&mut self, variable: Variable, is_static: bool, is_import: bool) {
        let ident = variable.ident;
        let known = self.linked_globals.get(&ident.name).copied();
        let id = known.unwrap_or_else(|| self.add_global(&variable, is_static || self.scopes.in_library()));
        if !self.scopes.in_library() {
            self.linked_globals.insert(ident.name, id);
        }
        let Global { ty: earlier, span, is_defined, .. } = self.program.globals[id];
        if !self.can_redeclare(earlier, variable.ty) {
            let message = format!("`{}` is declared with two types", &self.names[ident.name]);
            let error = Diagnostic::error(ident.span, message);
            self.report(error.label(span, format!("here it is `{}`", self.spell(earlier))));
        } else if !is_import && is_defined {
            self.report_redefinition(ident, span);
        } else if !is_import {
            self.define_global(id, variable);
        }
        if self.scopes.is_outermost() && self.overloads.contains_key(&ident.name) {
            self.error(ident.span, format!("`{}` is already the name of a function", &self.names[ident.name]));
        }
        match known {
            Some(_) => self.scopes.bind(Namespace::Value, ident, Entity::Global(id)),
            None => self.declare_value(ident, Entity::Global(id)),
        }
    }

    /// Whether two declarations of a variable agree. One of them may leave out the length of an array.
    fn can_redeclare(&self, earlier: Ty, later: Ty) -> bool {
        let types = self.types();
        let same_elements = earlier.is_array() && types.element(earlier) == types.element(later);
        let one_is_incomplete = !types.is_complete(earlier) || !types.is_complete(later);
        earlier == later || same_elements && one_is_incomplete || earlier.is_error() || later.is_error()
    }

    fn define_global(&mut self, id: GlobalId, variable: Variable) {
        if let Some(initializer) = &variable.initializer {
            self.check_global_initializer(initializer, variable.ident.span);
        }
        let global = &mut self.program.globals[id];
        global.ty = variable.ty;
        global.span = variable.ident.span;
        global.least_align = global.least_align.max(variable.least_align);
        global.is_defined = true;
        global.constant = variable.constant();
        global.initializer = variable.initializer;
    }

    fn check_global_initializer(&mut self, initializer: &Expr, variable: Span) {
        let scalars = match data::nonzero_scalars(self.types(), initializer) {
            Ok(scalars) => scalars,
            Err(span) => {
                let error =
                    Diagnostic::error(span, "the initialiser of a global or static variable must be a constant");
                return self.report(error.note("it is computed when the program is compiled"));
            }
        };
        // The zeros after the last of these scalars take no room in the object.
        let Some(last) = scalars.last() else { return };
        self.initialized_bytes += last.offset + self.types().size(last.ty);
        if self.initialized_bytes > limits::INITIALIZED_BYTES {
            let limit = limits::INITIALIZED_BYTES;
            self.error(variable, format!("initialised variables take more than the limit of {limit} bytes"));
        }
    }
}
