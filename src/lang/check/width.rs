//! Whether a function can tell how wide the gang is. The answer errs towards yes.
//!
//! It can if it names the lanes, moves data between them, keeps varying data from one round of a `foreach` to
//! the next, or has a uniform effect where the set of lanes that run together depends on the width. What it can
//! tell through memory is found later, by `analysis::gang`.
//!
//! A function that cannot tell may be lowered for another width than it was checked for. So each constant that the
//! checker works out from the width is noted here too, wherever it comes from: the function's own text, a default
//! argument, or the initialiser of a global variable.

use super::Checker;
use super::statements::Enclosing;
use crate::kernel::Scalar;
use crate::lang::typed::{
    Call, Callee, Constant, Expr, ExprKind, FunctionId, GlobalId, Local, Place, PlaceKind, Program, Visibility,
    WidthUse,
};
use crate::lang::types::Ty;
use cranelift_entity::{EntitySet, SecondaryMap};

impl Checker<'_> {
    /// Notes that the code that is being checked depends on the width at least this much.
    pub(super) fn note_width(&mut self, width: WidthUse) {
        self.function.body.width = self.function.body.width.max(width);
    }

    /// Checks something, and gives how it depends on the width without noting that for the function around it.
    pub(super) fn with_width_use<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> (T, WidthUse) {
        let outer = std::mem::take(&mut self.function.body.width);
        let checked = check(self);
        (checked, std::mem::replace(&mut self.function.body.width, outer))
    }

    /// Whether lanes may have different values here, even in a function that does not name them.
    pub(super) fn may_diverge(&self) -> bool {
        let is_export = |id| matches!(self.program.functions[id].visibility, Visibility::Export { .. });
        self.function.divergence > 0 || !self.function.id.is_some_and(is_export)
    }

    pub(super) fn is_in_foreach(&self) -> bool {
        self.function.enclosing.iter().any(|construct| matches!(construct, Enclosing::Foreach(_)))
    }

    /// Notes a use of a global variable.
    ///
    /// Code of all widths shares a variable, so it must neither have lanes nor lead to any. The exception is constant
    /// data that this file defines, of which each width can have a copy.
    pub(super) fn note_global(&mut self, id: GlobalId) {
        let (global, types) = (&self.program.globals[id], self.types());
        let can_be_copied = global.ty.constant && global.is_defined;
        let shares_lanes = types.has_varying_part(global.ty) && !can_be_copied || types.points_to_lanes(global.ty);
        self.note_width(if shares_lanes { WidthUse::Fixed } else { global.width });
    }

    /// Notes an expression that has been folded to a constant. An offset into varying data grows with the gang.
    pub(super) fn note_folded_address(&mut self, kind: &ExprKind, ty: Ty, constant: &Constant) {
        let steps_over_lanes = match kind {
            ExprKind::Binary(..) => self.points_straight_to_lanes(ty),
            ExprKind::AddressOf(place) => self.types().has_varying_part(place.outermost().ty),
            _ => false,
        };
        let is_at_start = matches!(constant, Constant::Global(_, 0) | Constant::Bits(0));
        if steps_over_lanes && !is_at_start {
            self.note_width(WidthUse::Fixed);
        }
    }

    /// Notes a conversion. One that adds or drops `varying` behind a pointer shows how lanes lie in memory.
    pub(super) fn note_conversion(&mut self, from: &Expr, to: Ty) {
        let keeps_address = !to.is_void() && to.arithmetic() != Some(Scalar::Bool) && !from.is_null(self);
        if keeps_address && self.points_straight_to_lanes(from.ty) != self.points_straight_to_lanes(to) {
            self.note_width(WidthUse::Observed);
        }
    }

    fn points_straight_to_lanes(&self, pointer: Ty) -> bool {
        self.types().target(pointer).is_some_and(|target| self.types().has_varying_part(target))
    }

    /// Called at the end of a function. Its `foreach` could write through a pointer to varying data that is declared
    /// outside it, and so carry that data from one round to the next.
    pub(super) fn note_lasting_locals(&mut self) {
        let types = self.types();
        let is_reachable =
            |local: &Local| local.address_taken && types.has_varying_part(local.ty) || types.points_to_lanes(local.ty);
        let mut locals = self.function.body.locals.values();
        if self.function.has_foreach && locals.any(|local| !local.is_in_foreach && is_reachable(local)) {
            self.note_width(WidthUse::Observed);
        }
    }

    pub(super) fn note_write(&mut self, place: &Place) {
        let local = match place.root() {
            &PlaceKind::Local(id) => Some(&self.function.body.locals[id]),
            _ => None,
        };
        let outlives_round = |local: &Local| self.is_in_foreach() && !local.is_in_foreach;
        let carries_lanes = local.is_some_and(|local| outlives_round(local) && self.types().has_varying_part(local.ty));

        // A uniform write happens once for all lanes that reach it together.
        let is_uniform = !place.scattered && !place.ty.is_varying() && !self.scopes.in_library();
        let is_under_varying_control = match local {
            Some(local) => local.divergence < self.function.divergence,
            None => self.may_diverge(),
        };
        if carries_lanes || is_uniform && is_under_varying_control {
            self.note_width(WidthUse::Observed);
        }
    }

    pub(super) fn note_return(&mut self, result: Ty) {
        let is_uniform = !result.is_varying() && !result.is_void();
        if is_uniform && self.function.divergence > 0 {
            self.note_width(WidthUse::Observed);
        }
    }

    /// Notes a call, whose callee is the last that the body has named.
    pub(super) fn note_call(&mut self, call: &Call) {
        let Callee::Direct(id) = call.callee else { return self.note_width(WidthUse::Observed) };
        if !self.is_library(id) {
            return;
        }
        let signature = self.types()[call.signature].clone();
        if self.scopes.in_library() {
            // The library uses votes such as `any` only to skip work, so they count only where the program calls them.
            if signature.result == Ty::uniform(Scalar::Bool) {
                let body = &mut self.function.body;
                body.votes.extend(body.callees.pop());
            }
            return;
        }
        let reaches_uniform = |&param: &Ty| self.types().target(param).is_some_and(|target| !target.is_varying());
        let has_effect = signature.params.is_empty() || signature.params.iter().any(reaches_uniform);
        let has_uniform_result = !signature.result.is_varying() && !signature.result.is_void();
        let reduces = has_uniform_result && signature.params.iter().any(|param| param.is_varying());
        if has_effect || reduces {
            self.note_width(WidthUse::Observed);
        }
    }
}

/// The functions that depend on the width themselves, are defined elsewhere, or use one that does or is.
pub(in crate::lang) fn functions_that_see_width(program: &Program) -> EntitySet<FunctionId> {
    // For each function, those that name it, each with the least dependence that it inherits.
    let mut callers: SecondaryMap<FunctionId, Vec<(FunctionId, WidthUse)>> = SecondaryMap::new();
    let mut pending = Vec::new();
    for (id, function) in &program.functions {
        let Some(body) = &function.body else {
            pending.push((id, WidthUse::Observed));
            continue;
        };
        pending.push((id, body.width));
        for &callee in &body.callees {
            callers[callee].push((id, WidthUse::Observed));
        }
        for &vote in &body.votes {
            callers[vote].push((id, WidthUse::Fixed));
        }
    }

    let mut widths: SecondaryMap<FunctionId, WidthUse> = SecondaryMap::new();
    let mut found = EntitySet::new();
    while let Some((id, width)) = pending.pop() {
        if width <= widths[id] {
            continue;
        }
        widths[id] = width;
        found.insert(id);
        for &(caller, least_inherited) in &callers[id] {
            if width >= least_inherited {
                pending.push((caller, width));
            }
        }
    }
    found
}
