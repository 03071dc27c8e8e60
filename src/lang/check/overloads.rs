//! Chooses among the functions of one name.
//!
//! Each argument's conversion has a cost, and the lowest sum wins. A constant converts more cheaply than
//! any other value, so `max(x, 0)` has the type of `x`.

use super::Checker;
use super::conversions::Refusal;
use super::templates::TemplateId;
use crate::diagnostic::Diagnostic;
use crate::kernel::Scalar;
use crate::lang::lex::Name;
use crate::lang::syntax::Ident;
use crate::lang::typed::{Expr, FunctionId, PlaceKind, TemplateValue, Visibility};
use crate::lang::types::{Shape, Ty};
use crate::source::Span;
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Overload {
    Function(FunctionId),
    Template(TemplateId),
}

/// The costs of conversions, in the order of the specification's list.
mod cost {
    pub(super) const EXACT: u32 = 0;
    pub(super) const REFERENCE: u32 = 2;
    pub(super) const ADDS_CONST: u32 = 1;
    pub(super) const COPY_OF_REFERENCE: u32 = 2;
    pub(super) const DROPS_CONST: u32 = 4;
    pub(super) const WIDENS: u32 = 8;
    pub(super) const TO_VARYING: u32 = 16;
    pub(super) const CONVERTS: u32 = 64;
    pub(super) const WIDENS_TO_VARYING: u32 = 128;
    pub(super) const CONVERTS_TO_VARYING: u32 = 192;
    /// Added for a `const` reference to a converted copy, and for a scalar that fills a short vector.
    pub(super) const LAST_RESORT: u32 = 1024;
}

/// How many of a name's functions an error lists.
const CANDIDATES_SHOWN: usize = 12;

/// A function that a call could mean.
pub(super) struct Candidate {
    id: FunctionId,
    costs: SmallVec<[u32; 4]>,
    /// Settles a tie: the lower wins.
    generality: u32,
}

impl Candidate {
    fn rank(&self) -> (u64, u32) {
        (self.costs.iter().map(|&cost| u64::from(cost)).sum(), self.generality)
    }
}

/// Whether ISPC counts a conversion as losing nothing.
fn widens(from: Scalar, to: Scalar) -> bool {
    match from {
        _ if from.is_float() => to.is_float() && to > from,
        _ if from.bytes() >= 4 => to.is_integer() && to.bytes() >= from.bytes(),
        _ => to != Scalar::Bool && to.bytes() >= from.bytes(),
    }
}

impl Checker<'_> {
    pub(super) fn is_library(&self, id: FunctionId) -> bool {
        self.program.functions[id].visibility == Visibility::Library
    }

    pub(super) fn names_functions(&mut self, name: Name) -> bool {
        !self.scopes.in_library() && self.overloads.contains_key(&name) || !self.library_overloads(name).is_empty()
    }

    /// The file's functions of this name, and then the library's.
    pub(super) fn overloads_of(&mut self, name: Name) -> SmallVec<[Overload; 32]> {
        let declared = self.overloads.get(&name).filter(|_| !self.scopes.in_library());
        let mut all: SmallVec<_> = declared.into_iter().flatten().copied().collect();
        all.extend_from_slice(self.library_overloads(name));
        all
    }

    /// The functions that can take these arguments.
    pub(super) fn viable(&mut self, name: Name, explicit: Option<&[TemplateValue]>, args: &[Expr]) -> Vec<Candidate> {
        let types: SmallVec<[Ty; 4]> = args.iter().map(|arg| self.value_type(arg)).collect();
        let overloads = self.overloads_of(name);
        let candidate = |overload| {
            let (id, generality) = match overload {
                Overload::Function(_) if explicit.is_some() => return None,
                Overload::Function(id) => (id, u32::from(self.is_library(id))),
                Overload::Template(template) => (
                    self.deduced_instance(template, explicit.unwrap_or_default(), args, &types)?,
                    self.generality(template),
                ),
            };
            Some(Candidate { id, costs: self.costs(id, args, &types)?, generality })
        };
        overloads.into_iter().filter_map(candidate).collect()
    }

    fn costs(&mut self, id: FunctionId, args: &[Expr], types: &[Ty]) -> Option<SmallVec<[u32; 4]>> {
        let function = &self.program.functions[id];
        let signature = self.types()[function.signature].clone();
        let has_default = |position| function.defaults.get(position).is_some_and(Option::is_some);
        if args.len() > signature.params.len() || !(args.len()..signature.params.len()).all(has_default) {
            return None;
        }
        let weighted = |((arg, &ty), &param)| {
            let weight = if self.known_value(arg).is_some() { 1 } else { args.len() as u32 + 1 };
            Some(self.argument_cost(arg, ty, param)? * weight)
        };
        args.iter().zip(types).zip(&signature.params).map(weighted).collect()
    }

    /// `ty` is the type of the argument's value.
    fn argument_cost(&mut self, arg: &Expr, ty: Ty, param: Ty) -> Option<u32> {
        if let Shape::Overloaded(name) = ty.shape {
            return self.overload_of_type(name, param).map(|_| cost::EXACT);
        }
        let place = arg.place();
        let is_reference =
            place.is_some_and(|place| matches!(&place.kind, PlaceKind::Deref(held) if held.ty.is_reference()));
        let Some(target) = self.types().target(param).filter(|_| param.is_reference()) else {
            return Some(
                self.conversion_cost(ty, arg.is_null(self), param)?
                    + if is_reference { cost::COPY_OF_REFERENCE } else { 0 },
            );
        };
        let is_const = place.map_or(arg.constant().is_some(), |place| place.ty.constant);
        if self.binds_directly(arg, target) || self.same_but_for_const(arg.ty, target) {
            let adds_const = if target.constant && !is_const { cost::ADDS_CONST } else { 0 };
            let cost = if is_reference && adds_const == 0 { cost::EXACT } else { cost::REFERENCE + adds_const };
            return (target.constant || !is_const).then_some(cost);
        }
        Some(self.conversion_cost(ty, arg.is_null(self), target).filter(|_| target.constant)? + cost::LAST_RESORT)
    }

    fn conversion_cost(&self, from: Ty, is_null: bool, to: Ty) -> Option<u32> {
        if to.is_error() {
            return Some(cost::EXACT);
        }
        self.convertible(from, is_null, to).ok()?;
        let to_varying = to.is_varying() && !from.is_varying();
        let same = if to_varying { cost::TO_VARYING } else { cost::EXACT };
        let is_widening = match (from.shape, to.shape) {
            (a, b) if a == b => return Some(same),
            (_, Shape::Pointer(_)) if is_null => return Some(same + cost::ADDS_CONST),
            (Shape::Pointer(a), Shape::Pointer(b)) if self.same_but_for_const(self.types()[a], self.types()[b]) => {
                return Some(same + if self.types()[b].constant { cost::ADDS_CONST } else { cost::DROPS_CONST });
            }
            (Shape::Scalar(a), Shape::Scalar(b)) | (Shape::Vector(a, _), Shape::Vector(b, _)) => widens(a, b),
            _ => false,
        };
        let fills_vector = if to.is_aggregate() && !from.is_aggregate() { cost::LAST_RESORT } else { 0 };
        Some(
            fills_vector
                + match (is_widening, to_varying) {
                    (true, false) => cost::WIDENS,
                    (true, true) => cost::WIDENS_TO_VARYING,
                    (false, false) => cost::CONVERTS,
                    (false, true) => cost::CONVERTS_TO_VARYING,
                },
        )
    }

    /// The function that a call means. Reports an error if there is none, or no best one.
    pub(super) fn resolve(
        &mut self,
        callee: Ident,
        explicit: Option<&[TemplateValue]>,
        args: &[Expr],
        span: Span,
    ) -> Option<FunctionId> {
        if args.iter().any(|arg| arg.ty.is_error()) {
            return None;
        }
        let candidates = self.viable(callee.name, explicit, args);
        let Some(best) = candidates.iter().min_by_key(|candidate| candidate.rank()) else {
            return self.report_no_match(callee, explicit.is_some(), args, span);
        };
        let tied = || candidates.iter().filter(|other| other.rank() == best.rank());
        if tied().count() > 1 {
            let message =
                format!("the call `{}` could mean more than one function", self.spell_call(callee.name, args));
            let error = self.list_candidates(
                Diagnostic::error(span, message),
                tied().map(|tied| Overload::Function(tied.id)).collect(),
            );
            self.report(error.help("cast the arguments to the types of the one that is meant"));
            return None;
        }
        let suits_better = |other: &Candidate| {
            (0..args.len()).any(|at| {
                other.costs[at] < best.costs[at]
                    && best.costs[at] >= cost::CONVERTS
                    && self.known_value(&args[at]).is_none()
                    && args[at].ty.shape != self.types()[self.program.functions[best.id].signature].params[at].shape
            })
        };
        if candidates.iter().any(suits_better) {
            let (call, chosen) = (self.spell_call(callee.name, args), self.spell_function(best.id));
            self.warning(span, format!("the call `{call}` is ambiguous; it means `{chosen}`"));
        }
        Some(best.id)
    }

    /// A name's only function is still chosen, so that the error is about the argument that does not convert.
    fn report_no_match(&mut self, callee: Ident, is_instance: bool, args: &[Expr], span: Span) -> Option<FunctionId> {
        let overloads = self.overloads_of(callee.name);
        if let [Overload::Function(only)] = overloads[..]
            && !is_instance
        {
            let params = self.types()[self.program.functions[only].signature].clone();
            let refused = |(arg, &param): (&Expr, &Ty)| {
                let ty = self.value_type(arg);
                matches!(self.convertible(ty, false, param), Err(Refusal::Varying))
            };
            if params.params.len() == args.len() && args.iter().zip(&params.params).any(refused) {
                return Some(only);
            }
        }
        let message = format!("no function matches the call `{}`", self.spell_call(callee.name, args));
        let error = self.list_candidates(Diagnostic::error(span, message), overloads.to_vec());
        self.report(error);
        None
    }

    fn list_candidates(&self, mut error: Diagnostic, overloads: Vec<Overload>) -> Diagnostic {
        for &overload in overloads.iter().take(CANDIDATES_SHOWN) {
            error = error.note(match overload {
                Overload::Function(id) => format!("candidate: `{}`", self.spell_function(id)),
                Overload::Template(id) => format!("candidate: `{}`", self.spell_template(id)),
            });
        }
        match overloads.len().saturating_sub(CANDIDATES_SHOWN) {
            0 => error,
            more => error.note(format!("and {more} more")),
        }
    }

    fn spell_call(&self, name: Name, args: &[Expr]) -> String {
        let types: Vec<String> = args
            .iter()
            .map(|arg| {
                self.spell(arg.place().filter(|place| place.ty.constant).map_or(arg.ty, |_| arg.ty.with_const(true)))
            })
            .collect();
        format!("{}({})", &self.names[name], types.join(", "))
    }

    pub(super) fn spell_function(&self, id: FunctionId) -> String {
        let function = &self.program.functions[id];
        let ty = Ty { shape: Shape::Function(function.signature), ..Ty::VOID };
        self.types().spell_around(ty, self.names[function.name].into(), self.names)
    }
}
