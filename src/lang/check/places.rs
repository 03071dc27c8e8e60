//! Lvalues: variables, elements, members and what pointers point to.
//!
//! An lvalue is checked as a `Read` of its place. What uses it then takes the place, or the value.

use super::Checker;
use super::conversions::Purpose;
use super::suggestions::suggest;
use crate::kernel::{BinaryOp, Scalar};
use crate::lang::limits;
use crate::lang::syntax::Ident;
use crate::lang::typed::{Constant, Expr, ExprKind, Place, PlaceKind};
use crate::lang::types::{Shape, Ty, Variability};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// The element of a short vector that a letter names.
fn component(letter: char) -> Option<u8> {
    ["xru", "ygv", "zb", "wa"].iter().position(|names| names.contains(letter)).map(|position| position as u8)
}

fn into_place(expr: Expr) -> Place {
    match expr.kind {
        ExprKind::Read(place) => *place,
        _ => {
            let ty = expr.ty;
            Place::whole(PlaceKind::Temporary(expr), ty)
        }
    }
}

impl Checker<'_> {
    /// The expression that names a place. One that holds a reference stands for what it refers to.
    pub(super) fn read(&mut self, place: Place, span: Span) -> Expr {
        let stored = place.ty.with_const(false);
        let ty = if place.sliced { stored.with_variability(Variability::Uniform) } else { stored };
        if ty.is_reference() && place.scattered {
            return self.fail(span, "a reference cannot be read from a different place in each lane");
        }
        let ty = ty.varying_if(place.scattered);
        self.through_reference(Expr::new(ExprKind::Read(Box::new(place)), ty, span))
    }

    pub(super) fn through_reference(&mut self, expr: Expr) -> Expr {
        let span = expr.span;
        if expr.ty.is_reference() { self.dereference(expr, span) } else { expr }
    }

    /// The value that a `const` variable is known to have.
    pub(super) fn known_value<'e>(&'e self, expr: &'e Expr) -> Option<&'e Constant> {
        match expr.place().map(|place| &place.kind) {
            Some(&PlaceKind::Local(id)) => self.function.body.locals[id].constant.as_ref(),
            Some(&PlaceKind::Global(id)) => self.program.globals[id].constant.as_ref(),
            _ => expr.constant(),
        }
    }

    /// The type that [`Self::rvalue`] would give.
    pub(super) fn value_type(&mut self, expr: &Expr) -> Ty {
        match expr.place() {
            Some(place) if place.ty.is_array() => {
                let element = self.types().part(place.ty, 0).ty;
                self.program.types.pointer(element, Variability::Uniform).varying_if(place.scattered)
            }
            _ => expr.ty,
        }
    }

    /// Takes an expression for its value. An array becomes a pointer to its first element.
    pub(super) fn rvalue(&mut self, expr: Expr) -> Expr {
        let (Some(place), span) = (expr.place(), expr.span) else { return expr };
        match place.ty.shape {
            Shape::Array(..) => {
                let first = self.element(into_place(expr), Expr::bits(Ty::uniform(Scalar::I32), 0, span));
                self.address_of(first, span)
            }
            _ if expr.ty.soa_width().is_some() => self
                .fail(span, format!("`{}` holds several values; index an array of it to get one", self.spell(expr.ty))),
            Shape::Struct(_) if !self.check_whole_struct(place, span) => Expr::error(span),
            _ => match self.known_value(&expr) {
                Some(constant) => Expr::new(ExprKind::Constant(constant.clone()), expr.ty, span),
                None => expr,
            },
        }
    }

    /// Reports an error unless all of a struct can be read at once.
    fn check_whole_struct(&mut self, place: &Place, span: Span) -> bool {
        let uniform_member = self.types().innermost_struct(place.ty).and_then(|inner| inner.uniform_member);
        if let Some(member) = uniform_member
            && place.scattered
        {
            // As in ispc, a plain `*pointer` keeps one lane's value of such a member, and an index is refused.
            let is_plain =
                matches!(&place.kind, PlaceKind::Deref(pointer) if !matches!(pointer.kind, ExprKind::Binary(..)));
            let is_allowed = is_plain && !self.types().is_large(place.ty);
            let subject = format!("each lane has a different `{}` here", self.spell(place.ty));
            let diagnostic = if is_allowed {
                Diagnostic::warning(span, format!("{subject}, but only one lane's uniform members are kept"))
            } else {
                Diagnostic::error(span, format!("{subject}, but a varying one cannot hold them"))
            };
            self.report(
                diagnostic
                    .label(member, "this member is uniform even in a varying struct")
                    .help("remove `uniform` from the member, or access the members one at a time"),
            );
            if !is_allowed {
                return false;
            }
        }
        self.require_complete(place.ty, span, "a value")
    }

    /// Makes a choice between two lvalues of one type an lvalue, and leaves anything else alone.
    pub(super) fn as_lvalue(&mut self, expr: Expr) -> Expr {
        let chooses_place = |[condition, a, b]: &[Expr; 3]| match (a.place(), b.place()) {
            (Some(a), Some(b)) => a.ty == b.ty && !condition.ty.is_aggregate(),
            _ => false,
        };
        let span = expr.span;
        match expr.kind {
            // `c ? a : b` becomes `*(c ? &a : &b)`.
            ExprKind::Select(operands) if chooses_place(&operands) => {
                let [condition, a, b] = *operands;
                let [a, b] = [a, b].map(|arm| self.address_of(into_place(arm), span));
                let pointer = self.select(condition, a, b, span);
                self.dereference(pointer, span)
            }
            _ => expr,
        }
    }

    /// The place that an expression names. Reports an error if it names none.
    pub(super) fn lvalue(&mut self, expr: Expr, action: &str) -> Option<Place> {
        let expr = self.as_lvalue(expr);
        let error = Diagnostic::error(expr.span, format!("cannot {action} this: it is a value, not a variable"));
        match expr.kind {
            _ if expr.ty.is_error() => {}
            ExprKind::Read(place) if !matches!(place.root(), PlaceKind::Temporary(_)) => return Some(*place),
            ExprKind::Swizzle(..) => self.report(error.help("a swizzle is a copy; use its elements one at a time")),
            _ => self.report(error),
        }
        None
    }

    /// The place that an expression names, if it can be written.
    pub(super) fn assignable(&mut self, expr: Expr) -> Option<Place> {
        let (span, ty) = (expr.span, expr.ty);
        let place = self.lvalue(expr, "assign to")?;
        if let Some(error) = self.why_not_assignable(&place, ty, span) {
            self.report(error);
            return None;
        }
        if let PlaceKind::Local(id) = place.kind {
            self.function.body.locals[id].may_change = true;
        }
        if self.require_complete(place.ty, span, "what is assigned to") { Some(place) } else { None }
    }

    /// The error for an assignment to a place whose value has the type `ty`, if there is one.
    fn why_not_assignable(&self, place: &Place, ty: Ty, span: Span) -> Option<Diagnostic> {
        let error = || Diagnostic::error(span, format!("cannot assign to `{}`", self.spell(place.ty)));
        if let &PlaceKind::Local(id) = place.root()
            && self.function.body.locals[id].ty.constant
        {
            Some(error().label(self.function.body.locals[id].span, "this is constant"))
        } else if place.ty.constant {
            Some(error().note("it is `const`"))
        } else if place.ty.is_array() {
            Some(error().help("assign its elements one at a time"))
        } else if ty.soa_width().is_some() {
            Some(error().help("index an array of it, to get one of its values"))
        } else {
            let const_member = self.types().innermost_struct(place.ty)?.const_member?;
            Some(error().label(const_member, "this member is `const`"))
        }
    }

    pub(super) fn address_of(&mut self, place: Place, span: Span) -> Expr {
        if let &PlaceKind::Local(id) = place.root() {
            self.function.body.locals[id].address_taken = true;
        }
        if place.sliced && place.ty.is_array() {
            return self
                .fail(span, "an array inside an element of an `soa` array has no address, as it is not contiguous");
        }
        let ty = self.program.types.pointer(place.ty, Variability::Uniform).varying_if(place.scattered);
        self.folded(ExprKind::AddressOf(Box::new(place)), ty, span)
    }

    /// What a pointer or a reference leads to.
    pub(super) fn dereference(&mut self, pointer: Expr, span: Span) -> Expr {
        match self.types().target(pointer.ty) {
            _ if pointer.ty.is_error() => pointer,
            None => {
                self.fail(span, format!("`{}` is not a pointer, so it cannot be dereferenced", self.spell(pointer.ty)))
            }
            Some(target) if target.is_void() => {
                self.fail(span, "a pointer to `void` cannot be dereferenced; cast it first")
            }
            Some(Ty { shape: Shape::Function(_), .. }) => pointer,
            Some(ty) => {
                let scattered = pointer.ty.is_varying();
                let sliced = pointer.ty.is_pointer() && ty.soa_width().is_some() && !ty.is_array();
                self.read(Place { kind: PlaceKind::Deref(pointer), ty, scattered, sliced }, span)
            }
        }
    }

    /// An integer, from any number.
    pub(super) fn as_index(&mut self, index: Expr) -> Expr {
        let index = self.rvalue(index);
        match index.ty.shape {
            Shape::Scalar(scalar) if scalar.is_integer() => index,
            _ => self.convert_scalar(index, Scalar::I32, Purpose::Index),
        }
    }

    fn element(&self, outer: Place, index: Expr) -> Place {
        let ty = self.types().part(outer.ty, 0).ty;
        let sliced = outer.sliced || ty.soa_width().is_some() && outer.ty.is_array() && !ty.is_array();
        let scattered = outer.scattered || index.ty.is_varying();
        Place { kind: PlaceKind::Element(Box::new(outer), index), ty, scattered, sliced }
    }

    /// `object[index]`
    pub(super) fn index(&mut self, object: Expr, index: Expr, span: Span) -> Expr {
        let index = self.as_index(index);
        if index.ty.is_error() || object.ty.is_error() {
            return Expr::error(span);
        }
        if object.ty.is_pointer() {
            let pointer = self.rvalue(object);
            let moved = self.pointer_arithmetic(BinaryOp::Add, pointer, index, span);
            return self.dereference(moved, span);
        }
        if self.types().element(object.ty).is_none() {
            return self.fail(
                object.span,
                format!("`{}` is not an array, a short vector or a pointer", self.spell(object.ty)),
            );
        }
        let length = self.types().part_count(object.ty) as u64;
        if length > 0 && object.ty.soa_width().is_none() && index.constant_bits().is_some_and(|bits| bits > length) {
            self.warning(index.span, format!("this index is outside `{}`", self.spell(object.ty)));
        }
        let element = self.element(into_place(object), index);
        self.read(element, span)
    }

    /// `object.member` or `object->member`
    pub(super) fn member(&mut self, mut object: Expr, member: Ident, arrow: bool, span: Span) -> Expr {
        if arrow {
            object = self.rvalue(object);
            if object.ty.is_aggregate() {
                return self
                    .fail(span, format!("`{}` is not a pointer; write `.` instead of `->`", self.spell(object.ty)));
            }
            object = self.dereference(object, span);
        }
        let id = match object.ty.shape {
            Shape::Struct(id) => id,
            Shape::Vector(scalar, length) => return self.components(object, scalar, length, member, span),
            Shape::Error => return object,
            Shape::Pointer(_) => {
                return self.fail(span, format!("`{}` is a pointer; write `->` instead of `.`", self.spell(object.ty)));
            }
            _ => return self.fail(span, format!("`{}` has no members", self.spell(object.ty))),
        };
        if !self.require_complete(object.ty, span, "something whose member is used") {
            return Expr::error(span);
        }
        let definition = &self.types().structs[id];
        let Some(position) = definition.position(member.name) else {
            let word = &self.names[member.name];
            let error = Diagnostic::error(member.span, format!("`{}` has no member `{word}`", self.spell(object.ty)));
            return self.fail_with(suggest(
                error,
                word,
                definition.members().iter().map(|other| &self.names[other.name]),
            ));
        };
        let outer = into_place(object);
        let ty = self.types().part(outer.ty, position).ty;
        let (scattered, sliced) = (outer.scattered, outer.sliced);
        self.read(Place { kind: PlaceKind::Member(Box::new(outer), position), ty, scattered, sliced }, span)
    }

    /// One element of a short vector, or a swizzle of several.
    fn components(&mut self, vector: Expr, scalar: Scalar, length: u32, letters: Ident, span: Span) -> Expr {
        let word = &self.names[letters.name];
        let mut chosen = Vec::new();
        for letter in word.chars() {
            match component(letter) {
                Some(position) if u32::from(position) < length && chosen.len() < limits::VECTOR_LENGTH as usize => {
                    chosen.push(position);
                }
                _ => {
                    let message = format!("`{}` has no element `{word}`", self.spell(vector.ty));
                    let names = "the first four elements are `x`, `y`, `z` and `w`, or `r`, `g`, `b` and `a`";
                    return self.fail_with(Diagnostic::error(letters.span, message).note(names));
                }
            }
        }
        if let [only] = chosen[..] {
            return self.index(vector, Expr::bits(Ty::uniform(Scalar::I32), only.into(), span), span);
        }
        let vector = self.rvalue(vector);
        let ty = Ty { shape: Shape::Vector(scalar, chosen.len() as u32), ..vector.ty };
        Expr::new(ExprKind::Swizzle(Box::new(vector), chosen), ty, span)
    }
}
