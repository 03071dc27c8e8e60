//! Unary, binary and assignment operators, and `?:`.
//!
//! Unlike C, ISPC does not promote narrow integers, a shift has its left operand's type, and a compound
//! assignment first converts its right side to the type of its left.

use super::Checker;
use super::conversions::Purpose;
use crate::kernel::{BinaryOp, Comparison, Scalar, UnaryOp};
use crate::lang::parse::infix_spelling;
use crate::lang::syntax::{Infix, Logical, Prefix, Yield};
use crate::lang::typed::{Expr, ExprKind};
use crate::lang::types::{Shape, Ty, Variability};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

fn needs_integers(op: BinaryOp) -> bool {
    !matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Div)
}

/// Arithmetic on `bool`s, unlike logic, is done on integers.
fn without_bool(ty: Ty) -> Ty {
    if ty.arithmetic() == Some(Scalar::Bool) { ty.with_element(Scalar::I32) } else { ty }
}

impl Checker<'_> {
    pub(super) fn prefix(&mut self, op: Prefix, operand: Expr, span: Span) -> Expr {
        let symbol = match op {
            Prefix::Deref => {
                let pointer = self.rvalue(operand);
                return self.dereference(pointer, span);
            }
            Prefix::AddressOf if operand.place().is_none() && self.is_function(&operand) => return operand,
            Prefix::AddressOf => {
                let Some(place) = self.lvalue(operand, "take the address of") else { return Expr::error(span) };
                return self.address_of(place, span);
            }
            Prefix::Plus => "+",
            Prefix::Minus => "-",
            Prefix::Not => "!",
            Prefix::Complement => "~",
        };
        if operand.ty.is_struct()
            && (op != Prefix::Plus || self.has_operator("operator+", std::slice::from_ref(&operand)))
        {
            return self.call_operator(symbol, vec![operand], span);
        }
        let operand = self.rvalue(operand);
        let (unary, ty) = match (op, operand.ty.arithmetic()) {
            _ if operand.ty.is_error() => return operand,
            (Prefix::Plus, _) => {
                let ty = operand.ty;
                return self.convert(operand, ty, Purpose::Cast);
            }
            (Prefix::Not, _) => (UnaryOp::Not, operand.ty.with_element(Scalar::Bool)),
            (Prefix::Minus, Some(_)) => (UnaryOp::Neg, without_bool(operand.ty)),
            (Prefix::Complement, Some(scalar)) if !scalar.is_float() => (UnaryOp::Not, operand.ty),
            _ => return self.fail(span, format!("`{symbol}` does not apply to `{}`", self.spell(operand.ty))),
        };
        let operand = self.convert(operand, ty, Purpose::Operand);
        self.folded(ExprKind::Unary(unary, Box::new(operand)), ty, span)
    }

    fn is_function(&self, expr: &Expr) -> bool {
        matches!(expr.ty.shape, Shape::Overloaded(_)) || self.types().pointed_signature(expr.ty).is_some()
    }

    pub(super) fn infix(&mut self, op: Infix, a: Expr, b: Expr, span: Span) -> Expr {
        if a.ty.is_struct() || b.ty.is_struct() {
            return self.call_operator(infix_spelling(op), vec![a, b], span);
        }
        let (a, b) = (self.rvalue(a), self.rvalue(b));
        if a.ty.is_error() || b.ty.is_error() {
            return Expr::error(span);
        }
        let types = (a.ty, b.ty);
        let checked = match op {
            Infix::Arithmetic(op) if a.ty.is_pointer() || b.ty.is_pointer() => self.pointer_operation(op, a, b, span),
            Infix::Arithmetic(op) => self.arithmetic(op, a, b, span),
            Infix::Compare(comparison) => self.comparison(comparison, a, b, span),
            Infix::Logical(op) => self.logical(op, a, b, span),
        };
        checked.unwrap_or_else(|| self.bad_operands(infix_spelling(op), types, span))
    }

    fn bad_operands(&mut self, symbol: &str, (a, b): (Ty, Ty), span: Span) -> Expr {
        let message = format!("`{symbol}` does not apply to `{}` and `{}`", self.spell(a), self.spell(b));
        let mut error = Diagnostic::error(span, message);
        if [a, b].iter().any(|ty| ty.arithmetic().is_some_and(Scalar::is_float)) && symbol.starts_with('%') {
            error = error.help("`fmod` gives the remainder of floating-point numbers");
        }
        self.fail_with(error)
    }

    fn convert_both(&mut self, ty: Ty, a: Expr, b: Expr) -> Box<[Expr; 2]> {
        Box::new([a, b].map(|operand| self.convert(operand, ty, Purpose::Operand)))
    }

    /// Gives `None`, and reports nothing, if the operator does not apply to these types. So do the methods for the
    /// other kinds of operator.
    fn arithmetic(&mut self, op: BinaryOp, a: Expr, b: Expr, span: Span) -> Option<Expr> {
        let mut ty = self.common_type(a.ty, b.ty)?;
        if needs_integers(op) && [a.ty, b.ty].iter().any(|ty| ty.representation().is_float()) {
            return None;
        }
        if op.is_shift() {
            ty = ty.with_element(a.ty.representation());
        }
        if !op.is_bitwise() {
            ty = without_bool(ty);
        }
        let (a, b) = (self.convert(a, ty, Purpose::Operand), self.right_operand(op, ty, b));
        Some(self.folded(ExprKind::Binary(op, Box::new([a, b])), ty, span))
    }

    /// Converts the right operand of an operation on `ty`. A shift's count stays uniform if it is.
    fn right_operand(&mut self, op: BinaryOp, ty: Ty, operand: Expr) -> Expr {
        let stays_uniform = op.is_shift() && !operand.ty.is_varying();
        let operand = self.convert(
            operand,
            if stays_uniform { ty.with_variability(Variability::Uniform) } else { ty },
            Purpose::Operand,
        );
        if matches!(op, BinaryOp::Div | BinaryOp::Rem) && operand.constant_bits() == Some(0) {
            self.report_warning(Diagnostic::advisory(operand.span, "this divides by zero"));
        }
        operand
    }

    fn pointer_operation(&mut self, op: BinaryOp, a: Expr, b: Expr, span: Span) -> Option<Expr> {
        let is_offset = |expr: &Expr| matches!(expr.ty.shape, Shape::Scalar(_) | Shape::Enum(_));
        match op {
            BinaryOp::Add | BinaryOp::Sub if is_offset(&b) => Some(self.pointer_arithmetic(op, a, b, span)),
            BinaryOp::Add if is_offset(&a) => Some(self.pointer_arithmetic(op, b, a, span)),
            BinaryOp::Sub if self.same_but_for_const(self.types().target(a.ty)?, self.types().target(b.ty)?) => {
                if !self.check_stride(a.ty, span) {
                    return Some(Expr::error(span));
                }
                let pointer = self.common_pointer(&a, &b)?;
                let ty = Ty::uniform(self.options.addressing.distance_type()).varying_if(pointer.is_varying());
                Some(Expr::new(ExprKind::Distance(self.convert_both(pointer, a, b)), ty, span))
            }
            _ => None,
        }
    }

    /// Reports an error unless the size of what a pointer points to is known.
    fn check_stride(&mut self, pointer: Ty, span: Span) -> bool {
        let target = self.types().target(pointer).unwrap_or(Ty::ERROR);
        self.require_complete(target, span, "what a pointer steps over")
    }

    pub(super) fn pointer_arithmetic(&mut self, op: BinaryOp, pointer: Expr, offset: Expr, span: Span) -> Expr {
        if !self.check_stride(pointer.ty, span) {
            return Expr::error(span);
        }
        let offset = self.as_index(offset);
        let ty = pointer.ty.varying_if(offset.ty.is_varying());
        self.folded(ExprKind::Binary(op, Box::new([pointer, offset])), ty, span)
    }

    /// The type in which two pointers, or a pointer and zero, are compared or chosen between.
    fn common_pointer(&self, a: &Expr, b: &Expr) -> Option<Ty> {
        let varying = a.ty.is_varying() || b.ty.is_varying();
        let converts_to = |from: &Expr, to: &Expr| {
            // `NULL` is a `void *`, but beside a real pointer it takes that one's type.
            let would_lose_type = to.is_null(self) && from.ty.is_pointer() && !from.is_null(self);
            let is_allowed = self.convertible(from.ty, from.is_null(self), to.ty.varying_if(varying)).is_ok();
            to.ty.is_pointer() && !would_lose_type && is_allowed
        };
        let only_b_is_const = match (self.types().target(a.ty), self.types().target(b.ty)) {
            (Some(a_target), Some(b_target)) => b_target.constant && !a_target.constant,
            _ => false,
        };
        let common = match (converts_to(b, a), converts_to(a, b)) {
            (true, true) if only_b_is_const => b.ty,
            (true, _) => a.ty,
            (false, true) => b.ty,
            (false, false) => return None,
        };
        Some(common.varying_if(varying))
    }

    fn comparison(&mut self, comparison: Comparison, a: Expr, b: Expr, span: Span) -> Option<Expr> {
        let ty = self.common_type(a.ty, b.ty).or_else(|| self.common_pointer(&a, &b))?;
        let operands = self.convert_both(ty, a, b);
        Some(self.folded(ExprKind::Compare(comparison, operands), ty.with_element(Scalar::Bool), span))
    }

    fn logical(&mut self, op: Logical, a: Expr, b: Expr, span: Span) -> Option<Expr> {
        let ty = self.common_type(a.ty.with_element(Scalar::Bool), b.ty.with_element(Scalar::Bool))?;
        let kind = if ty.is_aggregate() {
            ExprKind::Binary(op.bitwise(), self.convert_both(ty, a, b))
        } else {
            let a = self.convert_scalar(a, Scalar::Bool, Purpose::Condition);
            ExprKind::Logical(op, Box::new([a, self.convert(b, ty, Purpose::Condition)]))
        };
        Some(self.folded(kind, ty, span))
    }

    /// `condition ? a : b`
    pub(super) fn select(&mut self, condition: Expr, a: Expr, b: Expr, span: Span) -> Expr {
        let [condition, a, b] = [condition, a, b].map(|operand| self.rvalue(operand));
        let bools = condition.ty.with_element(Scalar::Bool);
        let condition = self.convert(condition, bools, Purpose::Condition);
        if [&condition, &a, &b].iter().any(|operand| operand.ty.is_error()) {
            return Expr::error(span);
        }
        let Some(ty) = self.selected_type(bools, &a, &b) else { return self.bad_operands("?:", (a.ty, b.ty), span) };
        let [a, b] = *self.convert_both(ty, a, b);
        self.folded(ExprKind::Select(Box::new([condition, a, b])), ty, span)
    }

    /// The type of `condition ? a : b`, if its arms have one in common. Reports nothing.
    fn selected_type(&self, condition: Ty, a: &Expr, b: &Expr) -> Option<Ty> {
        let is_same_struct_or_void = a.ty.shape == b.ty.shape && (a.ty.is_struct() || a.ty.is_void());
        let mut ty = if is_same_struct_or_void {
            a.ty.varying_if(b.ty.is_varying())
        } else {
            self.common_type(a.ty, b.ty).or_else(|| self.common_pointer(a, b))?
        };
        // A short vector of conditions chooses each element, so the result is a short vector too.
        if condition.is_aggregate() {
            ty = self.common_type(ty, condition)?;
        }
        Some(ty.varying_if(condition.is_varying()))
    }

    /// `target = value`, or a compound assignment.
    pub(super) fn assignment(&mut self, op: Option<BinaryOp>, target: Expr, value: Expr, span: Span) -> Expr {
        let symbol = || format!("{}=", op.map_or("", |op| infix_spelling(Infix::Arithmetic(op))));
        let operands = [target, value];
        if operands.iter().any(|operand| operand.ty.is_struct())
            && (op.is_some() || self.has_operator("operator=", &operands))
        {
            return self.call_operator(&symbol(), operands.into(), span);
        }
        let [target, value] = operands;
        if let Some(op) = op {
            let value = self.rvalue(value);
            let types = (target.ty, value.ty);
            return self
                .update(op, target, value, Yield::New, span)
                .unwrap_or_else(|| self.bad_operands(&symbol(), types, span));
        }
        let ty = target.ty;
        let Some(place) = self.assignable(target) else { return Expr::error(span) };
        let value = self.convert(value, ty, Purpose::Assignment);
        Expr::new(ExprKind::Assign(Box::new(place), Box::new(value)), ty, span)
    }

    /// `++` and `--`
    pub(super) fn step(&mut self, op: BinaryOp, gives: Yield, target: Expr, span: Span) -> Expr {
        let symbol = if op == BinaryOp::Add { "++" } else { "--" };
        let one = Expr::bits(Ty::uniform(Scalar::I32), 1, span);
        let ty = target.ty;
        if ty.is_struct() {
            // As in C++, the operator for `x++` takes an extra `int`, which tells it from the one for `++x`.
            let mut operands = vec![target];
            if gives == Yield::Old {
                operands.push(Expr::bits(one.ty, 0, span));
            }
            return self.call_operator(symbol, operands, span);
        }
        let stepped = self.update(op, target, one, gives, span);
        stepped.unwrap_or_else(|| self.fail(span, format!("`{symbol}` does not apply to `{}`", self.spell(ty))))
    }

    /// Gives nothing if the operator does not apply to these types.
    fn update(&mut self, op: BinaryOp, target: Expr, operand: Expr, gives: Yield, span: Span) -> Option<Expr> {
        let ty = target.ty;
        let Some(place) = self.assignable(target) else { return Some(Expr::error(span)) };
        if operand.ty.is_error() {
            return Some(Expr::error(span));
        }
        let operand = if ty.is_pointer() && matches!(op, BinaryOp::Add | BinaryOp::Sub) {
            self.check_stride(ty, span);
            let offset = self.as_index(operand);
            let allowed = if ty.is_varying() { offset.ty } else { offset.ty.with_variability(Variability::Uniform) };
            self.convert(offset, allowed, Purpose::Assignment)
        } else {
            let scalar = ty.arithmetic()?;
            if needs_integers(op) && scalar.is_float() {
                return None;
            }
            self.right_operand(op, ty.with_element(scalar), operand)
        };
        Some(Expr::new(ExprKind::Update { place: Box::new(place), op, operand: Box::new(operand), gives }, ty, span))
    }
}
