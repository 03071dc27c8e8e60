//! Which types convert to which, and why one does not.

use super::Checker;
use crate::kernel::Scalar;
use crate::lang::typed::{Expr, ExprKind, Place, PlaceKind};
use crate::lang::types::{Convention, Shape, SignatureId, Ty, Variability};
use crate::source::diagnostic::Diagnostic;

/// Why a value is converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    Cast,
    Initializer,
    Assignment,
    Argument,
    Result,
    Operand,
    Condition,
    Index,
    Count,
}

impl Purpose {
    fn phrase(self) -> &'static str {
        match self {
            Self::Cast => "in a cast",
            Self::Initializer => "in an initialiser",
            Self::Assignment => "in an assignment",
            Self::Argument => "for an argument",
            Self::Result => "for a function's result",
            Self::Operand => "for an operand",
            Self::Condition => "for a condition",
            Self::Index => "for an index",
            Self::Count => "for a bound or a count",
        }
    }
}

pub(super) enum Refusal {
    /// The types would do, if the value were uniform.
    Varying,
    NeedsCast,
    Incompatible,
}

impl Expr {
    /// Whether this is `NULL` or the integer zero.
    pub(super) fn is_null(&self, checker: &Checker) -> bool {
        let is_integer = matches!(self.ty.shape, Shape::Scalar(scalar) if scalar.is_integer());
        self.constant_bits() == Some(0) && (is_integer || checker.types().target(self.ty).is_some_and(Ty::is_void))
    }
}

impl Checker<'_> {
    /// Converts an expression to a bound type, or binds a reference to it.
    pub(super) fn convert(&mut self, expr: Expr, to: Ty, purpose: Purpose) -> Expr {
        if to.is_reference() {
            return self.bind_reference(expr, to, purpose);
        }
        let (mut expr, to) = (self.rvalue(expr), to.with_const(false));
        if let Shape::Overloaded(name) = expr.ty.shape {
            expr = self.choose_by_type(name, to, expr.span);
        }
        if expr.ty.is_error() || to.is_error() {
            return Expr::error(expr.span);
        }
        if expr.ty == to && purpose != Purpose::Cast {
            return expr;
        }
        match self.convertible(expr.ty, expr.is_null(self), to) {
            Ok(()) => {}
            Err(Refusal::NeedsCast) if purpose == Purpose::Cast => {}
            Err(refusal) => return self.refuse(&expr, to, purpose, &refusal),
        }
        let span = expr.span;
        self.folded(ExprKind::Convert(Box::new(expr)), to, span)
    }

    /// Converts to a scalar type, keeping the variability.
    pub(super) fn convert_scalar(&mut self, expr: Expr, to: Scalar, purpose: Purpose) -> Expr {
        let expr = self.rvalue(expr);
        let to = Ty::uniform(to).varying_if(expr.ty.is_varying());
        self.convert(expr, to, purpose)
    }

    /// Whether a value converts with no cast.
    pub(super) fn convertible(&self, from: Ty, is_null: bool, to: Ty) -> Result<(), Refusal> {
        let is_number = |ty: Ty| matches!(ty.shape, Shape::Scalar(_) | Shape::Enum(_));
        let is_integer = |ty: Ty| is_number(ty) && !ty.representation().is_float();
        let shapes = match (from.shape, to.shape) {
            (_, Shape::Void) => return Err(Refusal::NeedsCast),
            _ if to.soa_width().is_some() || from.soa_width().is_some() => Err(Refusal::Incompatible),
            (a, b) if a == b => Ok(()),
            (_, Shape::Pointer(_)) if is_null => Ok(()),
            (Shape::Pointer(a), Shape::Pointer(b)) => self.pointer_convertible(self.types()[a], self.types()[b]),
            (Shape::Pointer(_), Shape::Scalar(Scalar::Bool)) => Ok(()),
            (Shape::Pointer(_), _) if is_integer(to) => Err(Refusal::NeedsCast),
            (_, Shape::Pointer(_)) if is_integer(from) => Err(Refusal::NeedsCast),
            (_, Shape::Scalar(_) | Shape::Vector(..)) if is_number(from) => Ok(()),
            (_, Shape::Enum(_)) if is_number(from) => Err(Refusal::NeedsCast),
            (Shape::Vector(_, a), Shape::Vector(_, b)) if a == b => Ok(()),
            _ => Err(Refusal::Incompatible),
        };
        match shapes {
            Ok(()) | Err(Refusal::NeedsCast) if from.is_varying() && !to.is_varying() => Err(Refusal::Varying),
            shapes => shapes,
        }
    }

    /// Whether a pointer to `from` converts to a pointer to `to`.
    fn pointer_convertible(&self, from: Ty, to: Ty) -> Result<(), Refusal> {
        match (from.shape, to.shape) {
            _ if self.same_but_for_const(from, to) => Ok(()),
            _ if from.soa_width().is_some() && to.soa_width().is_none() => Err(Refusal::Incompatible),
            (_, Shape::Void) => Ok(()),
            (Shape::Function(from), Shape::Function(to)) if self.can_stand_for(from, to) => Ok(()),
            _ => Err(Refusal::NeedsCast),
        }
    }

    /// Whether a function can be called as if it had another signature. It may ignore a mask that it is given.
    pub(super) fn can_stand_for(&self, actual: SignatureId, expected: SignatureId) -> bool {
        let (actual, expected) = (&self.types()[actual], &self.types()[expected]);
        let conventions = match (actual.convention, expected.convention) {
            (Convention::Unmasked, Convention::Masked) => true,
            (Convention::C, Convention::Masked | Convention::Unmasked) => actual.is_same_in_c(),
            (a, b) => a == b,
        };
        let same = |(&a, &b)| self.same_but_for_const(a, b);
        let same_params =
            actual.params.len() == expected.params.len() && actual.params.iter().zip(&expected.params).all(same);
        conventions && same_params && same((&actual.result, &expected.result))
    }

    pub(super) fn same_but_for_const(&self, a: Ty, b: Ty) -> bool {
        let same_shape = match (a.shape, b.shape) {
            (Shape::Pointer(a), Shape::Pointer(b)) | (Shape::Reference(a), Shape::Reference(b)) => {
                self.same_but_for_const(self.types()[a], self.types()[b])
            }
            (a, b) => a == b,
        };
        same_shape && a.variability == b.variability
    }

    fn refuse(&mut self, expr: &Expr, to: Ty, purpose: Purpose, refusal: &Refusal) -> Expr {
        let message = format!("cannot convert `{}` to `{}` {}", self.spell(expr.ty), self.spell(to), purpose.phrase());
        let error = Diagnostic::error(expr.span, message);
        let [from_target, to_target] = [expr.ty, to].map(|ty| self.types().target(ty));
        self.fail_with(match refusal {
            Refusal::Varying => self
                .explain_varying(error, expr)
                .help("make the destination varying, or get one value with `extract` or a `reduce_` function"),
            _ if from_target.zip(to_target).is_some_and(|(from, to)| from.shape == to.shape && from.is_varying()) => {
                error.note("what a pointer points to is uniform unless it is declared `varying`")
            }
            Refusal::NeedsCast => error.help("write a cast, if this is what is meant"),
            Refusal::Incompatible => error,
        })
    }

    /// What a reference refers to. Any other type stands for itself.
    pub(super) fn referent(&self, ty: Ty) -> Ty {
        match ty.shape {
            Shape::Reference(target) => self.types()[target],
            _ => ty,
        }
    }

    /// Whether a reference can refer to the very place that an expression reads.
    pub(super) fn binds_directly(&self, expr: &Expr, target: Ty) -> bool {
        expr.place().is_some_and(|place| !place.scattered && !place.sliced && self.same_but_for_const(place.ty, target))
    }

    fn bind_reference(&mut self, expr: Expr, reference: Ty, purpose: Purpose) -> Expr {
        let (span, target) = (expr.span, self.types().target(reference).unwrap_or(Ty::ERROR));
        let expr = self.as_lvalue(expr);
        if expr.ty.is_error() {
            return expr;
        }
        let is_direct = self.binds_directly(&expr, target);
        let place = match expr.kind {
            ExprKind::Read(place) if is_direct && (target.constant || !place.ty.constant) => *place,
            ExprKind::Read(place) if place.scattered && !target.constant => {
                let error = Diagnostic::error(span, "a reference cannot refer to a different place in each lane");
                let (origin, reason) = self.varying_place_origin(&place, span);
                return self.fail_with(error.label(origin, reason).help("use a pointer, which can be varying"));
            }
            ExprKind::Read(place) if !target.constant => {
                return self
                    .fail(span, format!("`{}` cannot refer to `{}`", self.spell(reference), self.spell(place.ty)));
            }
            _ if purpose == Purpose::Result || !target.constant && purpose != Purpose::Argument => {
                return self.fail(
                    span,
                    format!("`{}` must refer to a variable, and this is only a value", self.spell(reference)),
                );
            }
            _ => Place::whole(PlaceKind::Temporary(self.convert(expr, target, purpose)), target),
        };
        let address = self.address_of(place, span);
        if address.ty.is_error() { address } else { Expr { ty: reference, ..address } }
    }

    /// The type in which two numbers, enums or short vectors are combined.
    pub(super) fn common_type(&self, a: Ty, b: Ty) -> Option<Ty> {
        let (a_scalar, b_scalar) = (a.arithmetic()?, b.arithmetic()?);
        let scalar = match (a.shape, b.shape) {
            (Shape::Enum(_), Shape::Scalar(other) | Shape::Vector(other, _)) if other != Scalar::Bool => other,
            (Shape::Scalar(other) | Shape::Vector(other, _), Shape::Enum(_)) if other != Scalar::Bool => other,
            _ => a_scalar.max(b_scalar),
        };
        let shape = match (a.vector_length(), b.vector_length()) {
            _ if a.shape == b.shape => a.shape,
            (Some(a), Some(b)) if a != b => return None,
            (Some(length), _) | (_, Some(length)) => Shape::Vector(scalar, length),
            (None, None) => Shape::Scalar(scalar),
        };
        Some(Ty::new(shape, Variability::Uniform).varying_if(a.is_varying() || b.is_varying()))
    }
}
