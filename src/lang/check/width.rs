//! Whether a function can tell how wide the gang is. The answer errs towards yes.
//!
//! It can if it names the lanes, moves data between them, keeps varying data from one round of a `foreach` to
//! the next, or has a uniform effect where the set of lanes that run together depends on the width. What it can
//! tell through memory is found later, by `analysis::gang`.

use super::Checker;
use super::statements::Enclosing;
use crate::kernel::Scalar;
use crate::lang::typed::{Call, Callee, FunctionId, Local, Place, PlaceKind, Program, Visibility};
use crate::lang::types::Ty;
use cranelift_entity::{EntitySet, SecondaryMap};

impl Checker<'_> {
    /// Whether lanes may have different values here, even in a function that does not name them.
    pub(super) fn may_diverge(&self) -> bool {
        let is_export = |id| matches!(self.program.functions[id].visibility, Visibility::Export { .. });
        self.function.divergence > 0 || !self.function.id.is_some_and(is_export)
    }

    pub(super) fn is_in_foreach(&self) -> bool {
        self.function.enclosing.iter().any(|construct| matches!(construct, Enclosing::Foreach(_)))
    }

    /// At the end of a function: its `foreach` could write through a pointer to varying data that outlives a round.
    pub(super) fn note_lasting_locals(&mut self) {
        let (body, types) = (&self.function.body, self.types());
        let is_reachable =
            |local: &Local| local.address_taken && types.has_varying_part(local.ty) || types.points_to_lanes(local.ty);
        let may_carry =
            self.function.has_foreach && body.locals.values().any(|local| !local.is_in_foreach && is_reachable(local));
        self.function.body.sees_width |= may_carry;
    }

    pub(super) fn note_write(&mut self, place: &Place) {
        if let &PlaceKind::Local(id) = place.root() {
            let local = &self.function.body.locals[id];
            self.function.body.sees_width |=
                self.is_in_foreach() && !local.is_in_foreach && self.types().has_varying_part(local.ty);
        }
        if place.scattered || place.ty.is_varying() || self.scopes.in_library() {
            return;
        }
        self.function.body.sees_width |= match place.root() {
            &PlaceKind::Local(id) => self.function.body.locals[id].divergence < self.function.divergence,
            _ => self.may_diverge(),
        };
    }

    pub(super) fn note_return(&mut self, result: Ty) {
        let is_uniform = !result.is_varying() && !result.is_void();
        self.function.body.sees_width |= is_uniform && self.function.divergence > 0;
    }

    pub(super) fn note_pointer_cast(&mut self, from: Ty, to: Ty) {
        let has_lanes = |ty| self.types().target(ty).is_some_and(|target| self.types().has_varying_part(target));
        self.function.body.sees_width |= has_lanes(from) != has_lanes(to);
    }

    /// The library uses tests such as `any` only to skip work, so they count where the program calls them.
    pub(super) fn note_call(&mut self, call: &Call) {
        let signature = self.types()[call.signature].clone();
        match call.callee {
            Callee::Direct(id) if self.is_library(id) && self.scopes.in_library() => {
                if signature.result == Ty::uniform(Scalar::Bool) {
                    self.function.body.callees.pop();
                }
            }
            Callee::Direct(id) if self.is_library(id) => {
                let reaches_uniform =
                    |&param: &Ty| self.types().target(param).is_some_and(|target| !target.is_varying());
                let has_effect = signature.params.iter().any(reaches_uniform) || signature.params.is_empty();
                let reduces = !signature.result.is_varying()
                    && !signature.result.is_void()
                    && signature.params.iter().any(|param| param.is_varying());
                self.function.body.sees_width |= has_effect || reduces;
            }
            Callee::Direct(_) => {}
            Callee::Indirect(_) => self.function.body.sees_width = true,
        }
    }
}

/// The functions that see the width themselves, are defined elsewhere, or use one that does or is.
pub(in crate::lang) fn functions_that_see_width(program: &Program) -> EntitySet<FunctionId> {
    let mut callers: SecondaryMap<FunctionId, Vec<FunctionId>> = SecondaryMap::new();
    let mut pending = Vec::new();
    for (id, function) in &program.functions {
        match &function.body {
            Some(body) if !body.sees_width => body.callees.iter().for_each(|&callee| callers[callee].push(id)),
            _ => pending.push(id),
        }
    }
    let mut found = EntitySet::new();
    while let Some(id) = pending.pop() {
        if found.insert(id) {
            pending.extend(&callers[id]);
        }
    }
    found
}
