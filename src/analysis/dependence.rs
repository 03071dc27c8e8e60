//! Whether two accesses can touch the same bytes, when they run with the same values of their operands.
//!
//! Accesses in different objects cannot. Otherwise their addresses must differ only by constants for anything
//! to be known. Two parameters that may be equal are taken to be, since if they are not, nothing overlaps:
//!
//! ```text
//! store dst[2 * i];  load src[2 * i + 1]      ; independent, whether or not dst is src
//! store dst[i];      load src[i]              ; dependent
//! ```

use super::alias::{self, Aliases, Relation};
use super::calls::{Calls, Touches};
use super::lanes::{LaneAnalysis, Linear, gcd};
use crate::ir::{Access, Func, Inst, Origin};
use std::ops::Range;
use std::rc::Rc;

/// The bytes that an access may touch.
#[derive(Clone)]
pub(crate) struct Footprint<'a> {
    pub(crate) origin: Origin,
    pub(crate) address: &'a Linear,
    /// Counted from each lane's address.
    pub(crate) bytes: Range<i64>,
}

impl<'a> Footprint<'a> {
    pub(crate) fn new(func: &Func, access: &Access, address: &'a Linear) -> Self {
        Self { origin: alias::origin(func, access), address, bytes: 0..access.size(func) }
    }

    fn may_overlap(&self, func: &Func, aliases: &Aliases, other: &Footprint) -> bool {
        let relation = aliases.relation(self.origin, other.origin);
        if relation == Relation::Apart {
            return false;
        }
        !self.differs_by_constants(relation, other) || self.constants_may_overlap(func, other)
    }

    /// Whether the two addresses have the same terms, if their objects are the same.
    pub(crate) fn differs_by_constants(&self, relation: Relation, other: &Footprint) -> bool {
        let (own_terms, other_terms) = (&self.address.terms, &other.address.terms);
        match relation {
            Relation::SameIfEqual(own, others) => own_terms.equal_but_for(own, other_terms, others),
            _ => own_terms == other_terms,
        }
    }

    fn constants_may_overlap(&self, func: &Func, other: &Footprint) -> bool {
        let (own, theirs) = (self.address, other.address);
        let [own_size, their_size] = [self, other].map(|footprint| footprint.bytes.end - footprint.bytes.start);
        // Whether bytes of theirs that start this far after ours meet ours.
        let meet = |distance: i64| -their_size < distance && distance < own_size;
        let own_start = own.offset.wrapping_add(self.bytes.start);
        let distance = theirs.offset.wrapping_add(other.bytes.start).wrapping_sub(own_start);

        // Any two lanes are `distance` plus a multiple of the stride apart.
        let stride = gcd(own.lane_stride(func), theirs.lane_stride(func));
        if stride == 0 {
            return meet(distance);
        }
        if let Ok(stride) = i64::try_from(stride) {
            let nearest = distance.rem_euclid(stride);
            if !meet(nearest) && !meet(nearest - stride) {
                return false;
            }
        }
        if own.has_varying_term(func) {
            return true;
        }
        let lanes = |address: &Linear| 0..address.lanes.len().max(1) as u32;
        lanes(own).any(|own_lane| {
            let from_own_lane = distance.wrapping_sub(own.lane(own_lane));
            lanes(theirs).any(|their_lane| meet(from_own_lane.wrapping_add(theirs.lane(their_lane))))
        })
    }
}

/// What an instruction does to memory.
#[derive(Clone, Copy)]
pub(crate) enum Effect {
    Access(Access),
    /// A call or another barrier. It can reach anything but a private slot.
    Opaque(Touches),
}

impl Effect {
    /// `None` for an instruction that touches no memory.
    pub(crate) fn of(func: &Func, calls: &Calls, inst: Inst) -> Option<Self> {
        match (func.access(inst), calls.touches(func, inst)) {
            (Some(access), _) => Some(Self::Access(access)),
            (None, Touches::NOTHING) => None,
            (None, touches) => Some(Self::Opaque(touches)),
        }
    }

    pub(crate) fn may_write(&self) -> bool {
        match self {
            Self::Access(access) => access.is_write(),
            Self::Opaque(touches) => touches.writes,
        }
    }

    pub(crate) fn origin(&self, func: &Func) -> Origin {
        match self {
            Self::Access(access) => alias::origin(func, access),
            Self::Opaque(_) => Origin::Unknown,
        }
    }
}

/// Answers for one function, as it was when this was made.
pub(crate) struct Dependences<'m> {
    pub(crate) aliases: Rc<Aliases<'m>>,
    pub(crate) lanes: LaneAnalysis,
}

impl Dependences<'_> {
    /// Whether an effect may touch any byte that an access does. Addresses are taken apart only if nothing simpler tells.
    pub(crate) fn may_overlap(&mut self, func: &Func, effect: &Effect, access: &Access) -> bool {
        if self.aliases.reads_constant(func, access) {
            return false;
        }
        if let Effect::Access(other) = effect
            && other.address == access.address
            && let (Some(first), Some(second)) = (other.bytes(func), access.bytes(func))
        {
            return first.start < second.end && second.start < first.end;
        }
        if !self.aliases.may_meet(effect.origin(func), alias::origin(func, access)) {
            return false;
        }
        let address = self.lanes.address(func, access);
        self.may_touch(func, effect, &Footprint::new(func, access, &address))
    }

    pub(crate) fn may_touch(&mut self, func: &Func, effect: &Effect, footprint: &Footprint) -> bool {
        match effect {
            Effect::Opaque(_) => !self.aliases.is_private(footprint.origin),
            Effect::Access(access) if self.aliases.reads_constant(func, access) => false,
            Effect::Access(access) => {
                let address = self.lanes.address(func, access);
                Footprint::new(func, access, &address).may_overlap(func, &self.aliases, footprint)
            }
        }
    }
}
