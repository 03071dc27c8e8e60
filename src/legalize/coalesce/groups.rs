//! Finds the gathers, or the scatters, of a block that can be made as one.
//!
//! Members of a group have one mask and addresses a constant apart. Loads move up to the first of
//! them and stores down to the last, so a group ends where that would pass an access that may alias.

use crate::analysis::alias;
use crate::analysis::calls::Calls;
use crate::analysis::dependence::{Dependences, Effect, Footprint};
use crate::analysis::lanes::Linear;
use crate::ir::{Access, Block, Func, Inst, Loops, Origin, Type, TypeExt, Value};
use crate::opt::addresses;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;

/// How many groups may be open, and how many writes a load may pass. These keep the search linear.
const MOST_OPEN: usize = 16;
const MOST_PASSED: usize = 64;
const MOST_MEMBERS: usize = 256;
/// How far a member may be from the first. Under a mask, a lane that is off needs a stand-in this large.
const REACH: u64 = 1 << 20;
const MASKED_REACH: u64 = 256;

/// A vector with a lane at each of a group's lane addresses, plus `offset`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Field {
    pub(super) offset: i64,
    pub(super) ty: Type,
    /// What is loaded or stored.
    pub(super) value: Value,
}

impl Field {
    pub(super) fn size(&self) -> i64 {
        self.ty.lane_bytes().into()
    }

    pub(super) fn end(&self) -> i64 {
        self.offset + self.size()
    }
}

/// The bytes of one lane that some fields lie in.
pub(super) fn span(fields: &[Field]) -> Range<i64> {
    fields.iter().map(|field| field.offset).min().unwrap_or(0)..fields.iter().map(Field::end).max().unwrap_or(0)
}

pub(super) struct Group {
    pub(super) is_load: bool,
    /// The first member's.
    pub(super) address: Rc<Linear>,
    pub(super) origin: Origin,
    pub(super) mask: Value,
    /// Whether the mask is known to have a lane on.
    pub(super) some_active: bool,
    /// In program order, each with its field.
    pub(super) members: Vec<Inst>,
    pub(super) fields: Vec<Field>,
    /// Whether its lanes are in the block's [own order](super::lane_order), and not the program's.
    pub(super) is_reordered: bool,
    /// How many of the block's writes are sure to be made before the first member.
    writes_before: usize,
}

impl Group {
    fn new(func: &Func, first: &Access, address: Rc<Linear>, writes_before: usize) -> Self {
        Self {
            is_load: first.is_read(),
            address,
            origin: alias::origin(func, first),
            mask: first.mask.expect("a gather or a scatter has a mask"),
            some_active: first.mem.some_active,
            members: vec![first.inst],
            fields: vec![Field { offset: 0, ty: func.ty(first.data), value: first.data }],
            is_reordered: false,
            writes_before,
        }
    }

    fn add(&mut self, func: &Func, member: &Access, address: &Linear) {
        let offset = address.offset.wrapping_sub(self.address.offset);
        self.members.push(member.inst);
        self.fields.push(Field { offset, ty: func.ty(member.data), value: member.data });
    }

    fn footprint(&self, field: &Field) -> Footprint<'_> {
        Footprint { origin: self.origin, address: &self.address, bytes: field.offset..field.end() }
    }

    pub(super) fn lanes(&self) -> u32 {
        self.fields[0].ty.lane_count()
    }

    /// The bytes from a lane's first field to the end of its last.
    pub(super) fn width(&self) -> u64 {
        let span = span(&self.fields);
        span.end.abs_diff(span.start)
    }

    pub(super) fn lane_offsets(&self) -> Vec<i64> {
        (0..self.lanes()).map(|lane| self.address.lane(lane)).collect()
    }

    /// The bytes from the first that any lane accesses to the last, counted from the group's address.
    pub(super) fn extent(&self) -> Range<i64> {
        let (lanes, span) = (self.lane_offsets(), span(&self.fields));
        let [first, last] = [lanes.iter().min(), lanes.iter().max()].map(|lane| lane.copied().unwrap_or(0));
        first.saturating_add(span.start)..last.saturating_add(span.end)
    }

    /// The member that the group's code goes before: the first load, or the last store.
    pub(super) fn anchor(&self) -> Inst {
        self.members[if self.is_load { 0 } else { self.members.len() - 1 }]
    }

    /// Whether two lanes' fields are either the same bytes or apart, so that one lane's may go together.
    pub(super) fn lanes_keep_apart(&self, func: &Func) -> bool {
        let width = self.width();
        if self.address.has_varying_term(func) {
            return self.address.lane_stride(func) >= width;
        }
        let mut lanes = self.address.lanes.clone();
        lanes.sort_unstable();
        lanes.windows(2).all(|pair| pair[0] == pair[1] || pair[0].abs_diff(pair[1]) >= width)
    }
}

/// Groups a block's gathers and scatters, after turning those that need no index into plain accesses.
pub(super) fn find(
    func: &mut Func,
    block: Block,
    loops: &Loops,
    calls: &Calls,
    dependences: &mut Dependences,
) -> Vec<Group> {
    let insts: Vec<Inst> = func.insts(block).collect();
    let Some(last) = insts.iter().rposition(|&inst| func.op(inst).is_indexed()) else { return Vec::new() };
    let mut search = Search { func, dependences, open: Vec::new(), closed: Vec::new(), writes: Vec::new() };
    let mut plain = Vec::new();
    for &inst in &insts[..=last] {
        if search.open.is_empty() && !func.op(inst).is_indexed() {
            continue;
        }
        let Some(effect) = Effect::of(func, calls, inst) else { continue };
        if let Effect::Access(access @ Access { index: Some(_), .. }) = effect {
            let address = search.dependences.lanes.address(func, &access);
            if !addresses::needs_no_index(func, &access, &address) {
                search.add_member(access, address);
                continue;
            }
            plain.push((inst, address));
        }
        search.pass(effect, None);
    }
    let mut groups = search.closed;
    groups.append(&mut search.open);
    for (inst, address) in plain {
        let access = func.access(inst).expect("a gather or a scatter is an access");
        addresses::drop_index(func, loops, &access, &address);
    }
    // In order, so that a group finds the scalars that its index was loaded as.
    let indexed = insts.into_iter().filter(|&inst| func.op(inst).is_indexed());
    let positions: FxHashMap<Inst, usize> = indexed.zip(0..).collect();
    groups.sort_by_key(|group| positions[&group.anchor()]);
    groups
}

/// A walk through one block.
struct Search<'a, 'cx> {
    func: &'a Func,
    dependences: &'a mut Dependences<'cx>,
    /// The groups that can still gain members.
    open: Vec<Group>,
    closed: Vec<Group>,
    /// All that may have written memory so far, in order.
    writes: Vec<Effect>,
}

impl Search<'_, '_> {
    /// Puts a gather or a scatter in the latest group that can take it, or in a new one.
    fn add_member(&mut self, access: Access, address: Rc<Linear>) {
        let joined = (0..self.open.len()).rfind(|&position| self.can_join(position, &access, &address));
        match joined {
            Some(position) => self.open[position].add(self.func, &access, &address),
            None => self.open.push(Group::new(self.func, &access, address, self.writes.len())),
        }
        let own = joined.unwrap_or(self.open.len() - 1);
        if access.is_write() {
            // Earlier stores sink to this one, so a load that rises to a place in between passes them too.
            let first_store = self.open[own].writes_before;
            for loads in self.open.iter_mut().filter(|group| group.is_load) {
                loads.writes_before = loads.writes_before.min(first_store);
            }
        }
        self.pass(Effect::Access(access), Some(own));
        // A full group gains nothing by staying open, and each later access would be compared with all its members.
        self.closed.extend(self.open.extract_if(.., |group| group.members.len() == MOST_MEMBERS));
        if self.open.len() > MOST_OPEN {
            self.closed.push(self.open.remove(0));
        }
    }

    /// Goes past an effect, and closes the groups of stores that cannot sink past it, but for its `own` group.
    fn pass(&mut self, effect: Effect, own: Option<usize>) {
        let (func, dependences) = (self.func, &mut *self.dependences);
        let own_first_member = own.map(|own| self.open[own].members[0]);
        let is_blocked = |group: &mut Group| {
            let is_touched = |field: &Field| dependences.may_touch(func, &effect, &group.footprint(field));
            !group.is_load && Some(group.members[0]) != own_first_member && group.fields.iter().any(is_touched)
        };
        self.closed.extend(self.open.extract_if(.., is_blocked));
        if effect.may_write() {
            self.writes.push(effect);
        }
    }

    fn can_join(&mut self, position: usize, access: &Access, address: &Linear) -> bool {
        let (func, group) = (self.func, &self.open[position]);
        let is_alike = group.is_load == access.is_read()
            && access.mask == Some(group.mask)
            && alias::origin(func, access) == group.origin
            && address.terms == group.address.terms
            && address.lanes == group.address.lanes;
        let reach = if access.partial_mask(func).is_some() { MASKED_REACH } else { REACH };
        let offset = address.offset.wrapping_sub(group.address.offset);
        if !is_alike || offset.unsigned_abs() > reach {
            return false;
        }
        if group.is_load {
            let (passed, footprint) = (&self.writes[group.writes_before..], Footprint::new(func, access, address));
            passed.len() <= MOST_PASSED
                && !passed.iter().any(|write| self.dependences.may_touch(func, write, &footprint))
        } else {
            group.fields.iter().all(|field| field.end() <= offset || offset + access.size(func) <= field.offset)
        }
    }
}
