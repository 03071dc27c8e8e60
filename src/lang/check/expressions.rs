//! Expressions by their form, with names, casts, `sizeof`, `new` and `delete`.

use super::Checker;
use super::conversions::Purpose;
use super::scopes::{Entity, Namespace};
use crate::kernel::Scalar;
use crate::lang::syntax::{self, ExprKind as Syntax, Ident, New, TypeName};
use crate::lang::typed::{Constant, Expr, ExprKind, Place, PlaceKind, TASK_VARIABLES};
use crate::lang::types::{Ty, Variability};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

impl Checker<'_> {
    /// Checks an expression for its value.
    pub(super) fn value(&mut self, expr: &syntax::Expr) -> Expr {
        let checked = self.expr(expr);
        self.rvalue(checked)
    }

    pub(super) fn value_as(&mut self, expr: &syntax::Expr, ty: Ty, purpose: Purpose) -> Expr {
        let checked = self.expr(expr);
        self.convert(checked, ty, purpose)
    }

    /// A uniform or varying `bool`.
    pub(super) fn condition(&mut self, expr: &syntax::Expr) -> Expr {
        let checked = self.expr(expr);
        self.convert_scalar(checked, Scalar::Bool, Purpose::Condition)
    }

    /// Checks an expression, which may be an lvalue.
    pub(super) fn expr(&mut self, expr: &syntax::Expr) -> Expr {
        let span = expr.span;
        if !self.count_node(span) {
            return Expr::error(span);
        }
        match &expr.kind {
            &Syntax::Literal(scalar, bits) => Expr::literal(Ty::uniform(scalar), bits, span),
            Syntax::Null => Expr::literal(self.program.types.pointer(Ty::VOID, Variability::Uniform), 0, span),
            Syntax::Str(_) => self.fail(span, "ISPC has no strings, except for the format of `print`"),
            Syntax::List(_) => self.fail(span, "a list in braces can only be an initialiser"),
            &Syntax::Name(name) => self.name(Ident { name, span }),
            Syntax::Instance(name, args) => self.instance_value(Ident { name: *name, span }, args),
            Syntax::Prefix(op, operand) => {
                let operand = self.expr(operand);
                self.prefix(*op, operand, span)
            }
            Syntax::Step { op, gives, operand } => {
                let operand = self.expr(operand);
                self.step(*op, *gives, operand, span)
            }
            Syntax::Member { object, member, arrow } => {
                let object = self.expr(object);
                self.member(object, *member, *arrow, span)
            }
            Syntax::Infix(_, pair) | Syntax::Assign(_, pair) | Syntax::Comma(pair) | Syntax::Index(pair) => {
                let operands = pair.each_ref().map(|operand| self.expr(operand));
                self.with_two_operands(expr, operands)
            }
            Syntax::Select(operands) => {
                let [condition, a, b] = operands.each_ref().map(|operand| self.expr(operand));
                self.select(condition, a, b, span)
            }
            Syntax::Call(callee, args) => self.call(callee, args, span),
            Syntax::Cast(ty, operand) => self.cast(ty, operand, span),
            Syntax::SizeOfType(name) => {
                let ty = self.type_name(name);
                self.size_of(ty, span)
            }
            Syntax::SizeOf(operand) => {
                let ty = self.expr(operand).ty;
                self.size_of(ty, span)
            }
            Syntax::New(new) => self.allocation(new, span),
            Syntax::Delete(pointer) => self.deletion(pointer, span),
            Syntax::Launch { counts, callee, args } => self.launch(counts, callee, args, span),
            Syntax::Sync => Expr::new(ExprKind::Sync, Ty::VOID, span),
            Syntax::Builtin(ty, name, args) => self.builtin(ty, *name, args, span),
        }
    }

    /// This is apart from [`Self::expr`] to keep the frames of that recursion small.
    fn with_two_operands(&mut self, expr: &syntax::Expr, [a, b]: [Expr; 2]) -> Expr {
        match expr.kind {
            Syntax::Infix(op, _) => self.infix(op, a, b, expr.span),
            Syntax::Assign(op, _) => self.assignment(op, a, b, expr.span),
            Syntax::Index(_) => self.index(a, b, expr.span),
            Syntax::Comma(_) => {
                let (first, last) = (self.rvalue(a), self.rvalue(b));
                let ty = last.ty;
                Expr::new(ExprKind::Sequence(Box::new([first, last])), ty, expr.span)
            }
            _ => unreachable!("no other expression has two operands"),
        }
    }

    fn name(&mut self, ident: Ident) -> Expr {
        let span = ident.span;
        match self.scopes.find(Namespace::Value, ident.name).map(|binding| binding.entity) {
            Some(Entity::Local(id)) => match self.function.body.locals.get(id) {
                Some(local) => self.read(Place::whole(PlaceKind::Local(id), local.ty), span),
                None => self.fail(span, "a local variable cannot be used here"),
            },
            Some(Entity::Global(id)) => {
                self.read(Place::whole(PlaceKind::Global(id), self.program.globals[id].ty), span)
            }
            Some(Entity::Constant(ty, bits)) => Expr::bits(ty, bits, span),
            Some(Entity::Type(_)) | None => self.undeclared_name(ident),
        }
    }

    /// A name that is no variable or enumerator of the program's own.
    fn undeclared_name(&mut self, ident: Ident) -> Expr {
        if let Some(variable) = self.builtin_variable(ident) {
            return variable;
        }
        if let Some(function) = self.function_value(ident) {
            return function;
        }
        let word = &self.names[ident.name];
        if TASK_VARIABLES.contains(&word) {
            return self.fail(ident.span, format!("`{word}` exists only inside a `task` function"));
        }
        self.report_unknown(Namespace::Value, ident);
        Expr::error(ident.span)
    }

    fn builtin_variable(&mut self, ident: Ident) -> Option<Expr> {
        let lanes = u64::from(self.options.lanes);
        let (kind, ty) = match &self.names[ident.name] {
            "programCount" => (ExprKind::Constant(Constant::Bits(lanes)), Ty::uniform(Scalar::I32)),
            "programIndex" => {
                let numbers = Constant::Lanes((0..lanes).collect());
                (ExprKind::Constant(numbers), Ty::varying(Scalar::I32))
            }
            "__mask" => (ExprKind::Mask, Ty::varying(Scalar::Bool)),
            _ => return None,
        };
        Some(Expr::new(kind, ty, ident.span))
    }

    /// A type with no variability takes that of the operand.
    fn cast(&mut self, name: &TypeName, operand: &syntax::Expr, span: Span) -> Expr {
        let (ty, operand) = (self.type_name(name), self.expr(operand));
        if ty.is_reference() {
            // `(T &)x` is `*(T *)&x`.
            let Some(place) = self.lvalue(operand, "cast to a reference") else { return Expr::error(span) };
            let address = self.address_of(place, span);
            let pointer = self.program.types.pointer(self.referent(ty), Variability::Uniform);
            let address = self.convert(address, pointer, Purpose::Cast);
            return self.dereference(address, span);
        }
        let operand = self.rvalue(operand);
        let ty = ty.bound(if operand.ty.is_varying() { Variability::Varying } else { Variability::Uniform });
        Expr { span, ..self.convert(operand, ty, Purpose::Cast) }
    }

    fn size_of(&mut self, ty: Ty, span: Span) -> Expr {
        let ty = ty.bound(Variability::Varying);
        let ty = self.referent(ty);
        if !self.require_complete(ty, span, "the operand of `sizeof`") {
            return Expr::error(span);
        }
        Expr::bits(Ty::uniform(self.options.addressing.size_type()), self.types().size(ty), span)
    }

    fn allocation(&mut self, new: &New, span: Span) -> Expr {
        let allocated = self.type_name(&new.ty).bound(Variability::Uniform);
        if allocated.is_reference() {
            return self.fail(span, "`new` cannot allocate a reference");
        }
        if !self.require_complete(allocated, span, "what `new` allocates") {
            return Expr::error(span);
        }
        let count_type = Ty::uniform(Scalar::U64).varying_if(!new.uniform);
        let count = new.count.as_ref().map(|count| Box::new(self.value_as(count, count_type, Purpose::Count)));
        let uniform_member = self.types().innermost_struct(allocated).and_then(|inner| inner.uniform_member);
        if let Some(member) = uniform_member
            && !new.uniform
            && new.initializer.is_some()
        {
            let error = Diagnostic::error(span, "a varying `new` cannot initialise a struct that has a uniform member");
            return self.fail_with(error.label(member, "this member is uniform"));
        }
        let initializer =
            new.initializer.as_ref().map(|list| Box::new(self.initializer(allocated.varying_if(!new.uniform), list)));
        let ty = self.program.types.pointer(allocated, count_type.variability);
        Expr::new(ExprKind::New { count, initializer }, ty, span)
    }

    fn deletion(&mut self, pointer: &syntax::Expr, span: Span) -> Expr {
        let pointer = self.value(pointer);
        if !pointer.ty.is_pointer() && !pointer.ty.is_error() {
            return self.fail(pointer.span, format!("`delete` needs a pointer, not `{}`", self.spell(pointer.ty)));
        }
        Expr::new(ExprKind::Delete(Box::new(pointer)), Ty::VOID, span)
    }
}
