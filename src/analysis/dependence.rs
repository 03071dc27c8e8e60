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
use crate::ir::{Access, Class, Func, Inst, Origin, Value};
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
    #[inline(always)]
    pub(crate) fn of(func: &Func, calls: &Calls, inst: Inst) -> Option<Self> {
        if func.op(inst).class() != Class::Barrier {
            return func.access(inst).map(Self::Access);
        }
        Some(calls.touches(func, inst)).filter(|&touches| touches != Touches::NOTHING).map(Self::Opaque)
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

/// What settles most questions about an access, for a pass that compares it with many others.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    pub(crate) inst: Inst,
    pub(crate) address: Value,
    pub(crate) offset: i32,
    /// How many bytes it may touch there. It is 0 if each lane has its own address.
    size: u32,
    origin: Origin,
    is_private: bool,
    pub(crate) reads_constant: bool,
}

impl Outline {
    /// Whether a call or another barrier may touch what the access does.
    pub(crate) fn is_open_to_calls(&self) -> bool {
        !self.reads_constant && !self.is_private
    }

    /// Whether two accesses may overlap, if their outlines tell.
    #[inline(always)]
    pub(crate) fn may_overlap(&self, other: &Self, aliases: &Aliases) -> Option<bool> {
        if self.reads_constant || other.reads_constant {
            return Some(false);
        }
        if self.address == other.address && self.size != 0 && other.size != 0 {
            let distance = i64::from(other.offset) - i64::from(self.offset);
            return Some(-i64::from(other.size) < distance && distance < i64::from(self.size));
        }
        let may_meet = match (self.origin, other.origin) {
            (Origin::Slot(own), Origin::Slot(others)) => own == others,
            _ if self.is_private || other.is_private => false,
            (own, others) => aliases.may_meet(own, others),
        };
        if may_meet { None } else { Some(false) }
    }
}

/// Answers for one function, as it was when this was made.
pub(crate) struct Dependences<'m> {
    pub(crate) aliases: Rc<Aliases<'m>>,
    pub(crate) lanes: LaneAnalysis,
}

impl Dependences<'_> {
    pub(crate) fn outline(&self, func: &Func, access: &Access) -> Outline {
        let origin = alias::origin(func, access);
        Outline {
            inst: access.inst,
            address: access.address,
            offset: access.mem.offset,
            size: if access.index.is_some() { 0 } else { access.size(func) as u32 },
            origin,
            is_private: self.aliases.is_private(origin),
            reads_constant: self.aliases.reads_constant(func, access),
        }
    }

    /// Whether an effect may touch any byte that an access does. Addresses are taken apart only if nothing simpler tells.
    pub(crate) fn may_overlap(&mut self, func: &Func, effect: &Effect, access: &Access) -> bool {
        let outline = self.outline(func, access);
        let Effect::Access(other) = effect else { return outline.is_open_to_calls() };
        let quick_answer = self.outline(func, other).may_overlap(&outline, &self.aliases);
        quick_answer.unwrap_or_else(|| self.addresses_may_overlap(func, effect, access))
    }

    /// [`Self::may_overlap`], where outlines have not told.
    pub(crate) fn addresses_may_overlap(&mut self, func: &Func, effect: &Effect, access: &Access) -> bool {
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
