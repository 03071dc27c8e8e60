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
use super::lanes::{LaneAnalysis, Linear, gcd};
use crate::ir::{Access, Func, Origin};
use std::ops::Range;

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

    pub(crate) fn may_overlap(&self, func: &Func, aliases: &Aliases, other: &Footprint) -> bool {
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

/// Whether two accesses may touch the same bytes. Their addresses are taken apart only if nothing simpler tells.
pub(crate) fn may_overlap(func: &Func, aliases: &Aliases, lanes: &mut LaneAnalysis, a: &Access, b: &Access) -> bool {
    if a.address == b.address
        && let (Some(first), Some(second)) = (a.bytes(func), b.bytes(func))
    {
        return first.start < second.end && second.start < first.end;
    }
    if !aliases.may_meet(alias::origin(func, a), alias::origin(func, b)) {
        return false;
    }
    let (first, second) = (lanes.address(func, a), lanes.address(func, b));
    Footprint::new(func, a, &first).may_overlap(func, aliases, &Footprint::new(func, b, &second))
}
