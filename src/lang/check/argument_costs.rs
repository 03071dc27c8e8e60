//! What it costs to pass an argument to a parameter. `overloads.rs` compares functions by these costs.

use super::Checker;
use crate::kernel::Scalar;
use crate::lang::typed::{Expr, PlaceKind};
use crate::lang::types::{Shape, Ty};

/// The specification gives the order of the costs. Their sizes are those that reproduce ispc's choices.
pub(super) mod cost {
    pub(crate) const EXACT: u32 = 0;
    /// The types differ only in `const`. A literal is `const`, so this is its cost for a plain parameter of its type.
    pub(crate) const CONST_DIFFERS: u32 = 1;
    /// A value is passed to a reference. For a reference that is passed to a value, this is added to any other cost.
    pub(crate) const REFERENCE_DIFFERS: u32 = 2;
    pub(crate) const REFERENCE_ADDS_CONST: u32 = 4;
    pub(crate) const WIDENS: u32 = 8;
    pub(crate) const TO_VARYING: u32 = 16;
    pub(crate) const CONVERTS: u32 = 64;
    pub(crate) const WIDENS_TO_VARYING: u32 = 128;
    pub(crate) const CONVERTS_TO_VARYING: u32 = 192;
    /// Added for a conversion that ispc does not allow for an argument, such as a `const` reference to a converted
    /// copy.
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

/// Whether a pointer to `const` data would become a plain `void *`.
fn forgets_type_and_const(from: Ty, to: Ty) -> bool {
    from.constant && !from.is_void() && to.is_void() && !to.constant
}

/// Whether an argument is a `const` variable or a constant.
fn is_const(arg: &Expr) -> bool {
    match arg.place() {
        Some(place) => place.ty.constant,
        None => arg.constant().is_some(),
    }
}

/// Whether an argument is itself a reference, and so stands for what that refers to.
fn is_reference(arg: &Expr) -> bool {
    arg.place().is_some_and(|place| matches!(&place.kind, PlaceKind::Deref(held) if held.ty.is_reference()))
}

impl Checker<'_> {
    /// Gives `None`, and reports nothing, if the parameter cannot take the argument. `ty` is the type of the argument's
    /// value, and `param` is `const` if the function declares it so.
    pub(super) fn argument_cost(&mut self, arg: &Expr, ty: Ty, param: Ty) -> Option<u32> {
        if let Shape::Overloaded(name) = ty.shape {
            return self.overload_of_type(name, param).map(|_| cost::EXACT);
        }
        if param.is_reference() {
            self.reference_cost(arg, ty, self.referent(param))
        } else if arg.ty.is_array() {
            self.decay_cost(ty, param)
        } else {
            self.value_cost(arg, ty, param)
        }
    }

    /// The cost of an argument for a parameter that takes a copy of it.
    fn value_cost(&self, arg: &Expr, ty: Ty, param: Ty) -> Option<u32> {
        let is_null = arg.is_null(self);
        let conversion = self.conversion_cost(ty, is_null, param)?;
        Some(if is_null && param.is_pointer() {
            cost::EXACT
        } else if is_reference(arg) {
            conversion.max(cost::CONST_DIFFERS) + cost::REFERENCE_DIFFERS
        } else if is_const(arg) != param.constant {
            conversion.max(cost::CONST_DIFFERS)
        } else {
            conversion
        })
    }

    /// The cost of an argument for a parameter that is a reference to `target`.
    fn reference_cost(&self, arg: &Expr, ty: Ty, target: Ty) -> Option<u32> {
        let needs_conversion = !self.binds_directly(arg, target) && !self.same_but_for_const(arg.ty, target);
        if needs_conversion {
            // Only a `const` reference can refer to a converted copy.
            if !target.constant {
                return None;
            }
            return Some(self.conversion_cost(ty, arg.is_null(self), target)? + cost::LAST_RESORT);
        }
        match (is_const(arg), target.constant) {
            (true, false) => None,
            (false, true) => Some(cost::REFERENCE_ADDS_CONST),
            _ if is_reference(arg) => Some(cost::EXACT),
            _ => Some(cost::REFERENCE_DIFFERS),
        }
    }

    /// The cost of an array that becomes the pointer `from`. In ispc, every type of pointer takes it equally well.
    fn decay_cost(&self, from: Ty, to: Ty) -> Option<u32> {
        let as_pointer = self.conversion_cost(from, false, to)?;
        let to_varying = to.is_varying() && !from.is_varying();
        let conversion = if to_varying { cost::CONVERTS_TO_VARYING } else { cost::CONVERTS };
        let is_allowed_by_ispc = to.is_pointer() && as_pointer < cost::LAST_RESORT;
        Some(if is_allowed_by_ispc { conversion } else { conversion + cost::LAST_RESORT })
    }

    /// How far a pointer's target is from an array's elements: 0 for the same type, 1 if `const` differs, or else 2.
    pub(super) fn element_mismatch(&self, decayed: Ty, param: Ty) -> u32 {
        match (self.types().target(decayed), self.types().target(param)) {
            (Some(element), Some(target)) if element == target => 0,
            (Some(element), Some(target)) if self.same_but_for_const(element, target) => 1,
            _ => 2,
        }
    }

    fn conversion_cost(&self, from: Ty, is_null: bool, to: Ty) -> Option<u32> {
        if to.is_error() {
            return Some(cost::EXACT);
        }
        self.convertible(from, is_null, to).ok()?;
        let to_varying = to.is_varying() && !from.is_varying();
        let is_widening = match (from.shape, to.shape) {
            (a, b) if a == b => return Some(if to_varying { cost::TO_VARYING } else { cost::EXACT }),
            (_, Shape::Pointer(_)) if is_null => return Some(cost::EXACT),
            (Shape::Pointer(a), Shape::Pointer(b)) if forgets_type_and_const(self.types()[a], self.types()[b]) => {
                return Some(cost::CONVERTS + cost::LAST_RESORT);
            }
            (Shape::Pointer(_), Shape::Pointer(_)) if self.same_but_for_const(from, to) => {
                return Some(cost::CONST_DIFFERS);
            }
            (Shape::Scalar(a), Shape::Scalar(b)) => widens(a, b),
            _ => false,
        };
        Some(match (is_widening, to_varying) {
            (true, false) => cost::WIDENS,
            (true, true) => cost::WIDENS_TO_VARYING,
            (false, false) => cost::CONVERTS,
            (false, true) => cost::CONVERTS_TO_VARYING,
        })
    }
}
