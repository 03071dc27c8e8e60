//! What it costs to pass an argument to a parameter. `overloads.rs` compares functions by these costs.

use super::Checker;
use crate::kernel::Scalar;
use crate::lang::typed::{Expr, PlaceKind};
use crate::lang::types::{Shape, Ty};

/// The specification gives the order of the costs. Their sizes are those that reproduce ispc's choices.
pub(super) mod cost {
    pub(crate) const EXACT: u32 = 0;
    pub(crate) const ADDS_CONST: u32 = 1;
    pub(crate) const REFERENCE: u32 = 2;
    pub(crate) const COPY_OF_REFERENCE: u32 = 2;
    pub(crate) const DROPS_CONST: u32 = 4;
    pub(crate) const WIDENS: u32 = 8;
    pub(crate) const TO_VARYING: u32 = 16;
    pub(crate) const CONVERTS: u32 = 64;
    pub(crate) const WIDENS_TO_VARYING: u32 = 128;
    pub(crate) const CONVERTS_TO_VARYING: u32 = 192;
    /// Added for a `const` reference to a converted copy, and for a scalar that fills a short vector.
    pub(crate) const LAST_RESORT: u32 = 1024;
}

/// Whether ISPC counts a conversion as losing nothing.
fn widens(from: Scalar, to: Scalar) -> bool {
    if from.is_float() {
        to.is_float() && to > from
    } else if from.bytes() >= 4 {
        to.is_integer() && to.bytes() >= from.bytes()
    } else {
        to != Scalar::Bool && to.bytes() >= from.bytes()
    }
}

/// Whether a conversion makes an integer of a float, or a smaller float or integer of a larger one.
///
/// An integer that becomes a float is not narrowed, as arithmetic on the two converts it in the same way.
pub(super) fn narrows(from: Ty, to: Ty) -> bool {
    let (Some(from), Some(to)) = (from.arithmetic(), to.arithmetic()) else { return false };
    match (from.is_float(), to.is_float()) {
        (true, false) => true,
        (false, true) => false,
        _ => to.bytes() < from.bytes() || to == Scalar::Bool && from != Scalar::Bool,
    }
}

impl Checker<'_> {
    /// Gives nothing if the parameter cannot take the argument. `ty` is the type of the argument's value.
    pub(super) fn argument_cost(&mut self, arg: &Expr, ty: Ty, param: Ty) -> Option<u32> {
        if let Shape::Overloaded(name) = ty.shape {
            return self.overload_of_type(name, param).map(|_| cost::EXACT);
        }
        let place = arg.place();
        let is_reference =
            place.is_some_and(|place| matches!(&place.kind, PlaceKind::Deref(held) if held.ty.is_reference()));
        if !param.is_reference() {
            let copy = if is_reference { cost::COPY_OF_REFERENCE } else { 0 };
            return Some(self.conversion_cost(ty, arg.is_null(self), param)? + copy);
        }

        let target = self.referent(param);
        if !self.binds_directly(arg, target) && !self.same_but_for_const(arg.ty, target) {
            // Only a `const` reference can refer to a converted copy.
            if !target.constant {
                return None;
            }
            return Some(self.conversion_cost(ty, arg.is_null(self), target)? + cost::LAST_RESORT);
        }
        let is_const = place.map_or(arg.constant().is_some(), |place| place.ty.constant);
        match (is_const, target.constant) {
            (true, false) => None,
            (false, true) => Some(cost::REFERENCE + cost::ADDS_CONST),
            _ if is_reference => Some(cost::EXACT),
            _ => Some(cost::REFERENCE),
        }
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
        let conversion = match (is_widening, to_varying) {
            (true, false) => cost::WIDENS,
            (true, true) => cost::WIDENS_TO_VARYING,
            (false, false) => cost::CONVERTS,
            (false, true) => cost::CONVERTS_TO_VARYING,
        };
        let fills_vector = to.is_aggregate() && !from.is_aggregate();
        Some(if fills_vector { conversion + cost::LAST_RESORT } else { conversion })
    }
}
