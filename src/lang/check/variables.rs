//! Declarations of variables and of type names, in a file or in a function.

use super::Checker;
use super::scopes::{Entity, Namespace};
use super::statements::Enclosing;
use crate::lang::lex::Keyword;
use crate::lang::limits;
use crate::lang::syntax::{self, Declaration, Ident, Specifiers};
use crate::lang::typed::{Constant, Datum, Expr, ExprKind, Global, GlobalId, Local, LocalId, Stmt, StmtKind};
use crate::lang::types::{Shape, Ty, Variability};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// One variable of a declaration.
struct Variable {
    ident: Ident,
    ty: Ty,
    align: u32,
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
            if let Some(initializer) =
                initializer.as_ref().filter(|_| is_typedef || matches!(ty.shape, Shape::Function(_)))
            {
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
        let align = self.requested_align(&specifiers.attributes).max(self.types().align(ty));
        let initializer = initializer.map(|initializer| self.initializer(ty, initializer));
        let variable = Variable { ident, ty, align, initializer };
        if self.scopes.is_outermost() || is_extern {
            self.linked_global(&variable, is_static, is_import);
        } else if is_static || self.is_constant_table(&variable) {
            let id = self.add_global(&variable, true);
            self.define_global(id, &variable);
            self.declare_value(ident, Entity::Global(id));
        } else {
            let id = self.declare_local(Some(ident), ty, ident.span);
            let local = &mut self.function.body.locals[id];
            (local.align, local.constant) = (align, variable.constant());
            out.push(Stmt { kind: StmtKind::Declare(id, variable.initializer), span: ident.span });
        }
    }

    /// Whether a local array need not be filled each time that its declaration is reached.
    fn is_constant_table(&self, variable: &Variable) -> bool {
        let is_constant = |list| self.flatten(list, 0, &mut Vec::new()).is_ok();
        variable.ty.is_array() && variable.ty.constant && variable.initializer.as_ref().is_some_and(is_constant)
    }

    pub(super) fn declare_local(&mut self, ident: Option<Ident>, ty: Ty, span: Span) -> LocalId {
        let local = Local {
            name: ident.map(|ident| ident.name),
            span,
            ty,
            align: self.types().align(ty),
            address_taken: false,
            may_change: matches!(self.function.enclosing.last(), Some(Enclosing::Switch(_) | Enclosing::Unmasked)),
            constant: None,
            divergence: self.function.divergence,
            is_in_foreach: self.is_in_foreach(),
        };
        let id = self.function.body.locals.push(local);
        ident.into_iter().for_each(|ident| self.declare_value(ident, Entity::Local(id)));
        id
    }

    fn add_global(&mut self, variable: &Variable, is_private: bool) -> GlobalId {
        let &Variable { ident: Ident { name, span }, ty, align, .. } = variable;
        self.program.globals.push(Global { name, span, ty, align, is_private, contents: None, constant: None })
    }

    /// Declares a variable that other declarations of its name also mean.
    fn linked_global(&mut self, variable: &Variable, is_static: bool, is_import: bool) {
        let ident = variable.ident;
        let known = self.linked_globals.get(&ident.name).copied();
        let id = known.unwrap_or_else(|| self.add_global(variable, is_static || self.scopes.in_library()));
        if !self.scopes.in_library() {
            self.linked_globals.insert(ident.name, id);
        }
        let Global { ty: earlier, span, ref contents, .. } = self.program.globals[id];
        let same_elements = earlier.is_array() && self.types().element(earlier) == self.types().element(variable.ty);
        let completes = same_elements && !(self.types().is_complete(earlier) && self.types().is_complete(variable.ty));
        if earlier != variable.ty && !completes && !earlier.is_error() && !variable.ty.is_error() {
            let message = format!("`{}` is declared with two types", &self.names[ident.name]);
            self.report(
                Diagnostic::error(ident.span, message).label(span, format!("here it is `{}`", self.spell(earlier))),
            );
        } else if !is_import && contents.is_some() {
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

    fn define_global(&mut self, id: GlobalId, variable: &Variable) {
        let mut contents = Vec::new();
        if let Some(Err(span)) =
            variable.initializer.as_ref().map(|initializer| self.flatten(initializer, 0, &mut contents))
        {
            let error = Diagnostic::error(span, "the initialiser of a global or static variable must be a constant");
            self.report(error.note("it is computed when the program is compiled"));
        }
        self.initialized_bytes += contents.last().map_or(0, |last| last.offset + self.types().size(last.ty));
        if !contents.is_empty() && self.initialized_bytes > limits::INITIALIZED_BYTES {
            let message =
                format!("initialised variables take more than the limit of {} bytes", limits::INITIALIZED_BYTES);
            self.error(variable.ident.span, message);
        }
        let global = &mut self.program.globals[id];
        (global.ty, global.span, global.align) = (variable.ty, variable.ident.span, global.align.max(variable.align));
        (global.contents, global.constant) = (Some(contents), variable.constant());
    }

    /// Lists the scalars of a constant initialiser, or gives the place of a part that is not constant.
    fn flatten(&self, expr: &Expr, offset: u64, out: &mut Vec<Datum>) -> Result<(), Span> {
        match &expr.kind {
            ExprKind::Nothing | ExprKind::Constant(Constant::Bits(0)) => {}
            ExprKind::Constant(value) => {
                self.types().each_scalar(expr.ty, offset, &mut |part| {
                    out.push(Datum { offset: part.offset, ty: part.ty, value: value.clone() });
                });
            }
            ExprKind::List(parts) if expr.ty.is_aggregate() => {
                for (position, part) in parts.iter().enumerate() {
                    self.flatten(part, offset + self.types().part(expr.ty, position).offset, out)?;
                }
            }
            _ => return Err(expr.span),
        }
        Ok(())
    }
}
