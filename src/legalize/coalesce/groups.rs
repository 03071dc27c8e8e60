//! Finds the gathers, or the scatters, of a block that can be made as one.
//!
//! Members of a group have one mask and addresses a constant apart. Loads move up to the first of
//! them and stores down to the last, so a group ends where that would pass an access that may alias.

use crate::ir::{Block, Class, Func, Inst, Type, TypeExt, Value};
use crate::opt::addresses;
use crate::opt::alias::{Aliases, Root, data};
use crate::opt::lanes::{LaneAnalysis, Linear, gcd};
use std::ops::Range;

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
    pub(super) address: Linear,
    pub(super) mask: Value,
    /// Whether the mask is known to have a lane on.
    pub(super) some_active: bool,
    /// In program order, each with its field.
    pub(super) members: Vec<Inst>,
    pub(super) fields: Vec<Field>,
    root: Root,
    /// How many of the block's writes are sure to be made before the first member.
    writes_before: usize,
}

impl Group {
    fn new(func: &Func, first: Inst, access: &Access, writes_before: usize) -> Self {
        let op = func.op(first);
        let mut group = Self {
            is_load: op.is_read(),
            address: access.address.clone(),
            mask: mask_of(func, first),
            some_active: op.mem().is_some_and(|mem| mem.some_active),
            members: Vec::new(),
            fields: Vec::new(),
            root: access.root,
            writes_before,
        };
        group.add(func, first, access);
        group
    }

    fn add(&mut self, func: &Func, member: Inst, access: &Access) {
        let (value, offset) = (data(func, member), access.address.offset.wrapping_sub(self.address.offset));
        self.members.push(member);
        self.fields.push(Field { offset, ty: func.ty(value), value });
    }

    pub(super) fn lanes(&self) -> u32 {
        self.fields[0].ty.lane_count()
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

    /// Where the group's code goes.
    pub(super) fn place(&self) -> Inst {
        self.members[if self.is_load { 0 } else { self.members.len() - 1 }]
    }

    /// Whether two lanes' fields are either the same bytes or apart, so that one lane's may go together.
    pub(super) fn lanes_keep_apart(&self, func: &Func) -> bool {
        let span = span(&self.fields);
        let width = span.end.abs_diff(span.start);
        self.address.varying_stride(func).map(|stride| stride >= width).unwrap_or_else(|| {
            let mut lanes = self.address.lanes.clone();
            lanes.sort_unstable();
            lanes.windows(2).all(|pair| pair[0] == pair[1] || pair[0].abs_diff(pair[1]) >= width)
        })
    }
}

/// Any access, as far as aliasing goes.
struct Access {
    root: Root,
    address: Linear,
    /// The bytes at each lane's address. `None` for a barrier.
    size: Option<i64>,
}

impl Access {
    /// `None` for what touches no memory.
    fn of(func: &Func, inst: Inst, analysis: &mut LaneAnalysis, aliases: &Aliases) -> Option<Self> {
        let op = func.op(inst);
        match op.class() {
            Class::Barrier => Some(Self { root: Root::Unknown, address: Linear::default(), size: None }),
            Class::Read | Class::Write => {
                let ty = func.ty(data(func, inst));
                let size = if op.is_indexed() { ty.lane_bytes() } else { ty.bytes() };
                Some(Self {
                    root: aliases.root(func, inst),
                    address: analysis.address(func, inst),
                    size: Some(size.into()),
                })
            }
            _ => None,
        }
    }

    /// Whether it may touch `size` bytes from `start` on, at any lane of an address.
    fn may_touch(&self, func: &Func, aliases: &Aliases, root: Root, address: &Linear, start: i64, size: i64) -> bool {
        let Some(own_size) = self.size.filter(|_| self.address.terms == address.terms) else {
            return aliases.may_meet(self.root, root);
        };
        let distance = address.offset.wrapping_add(start).wrapping_sub(self.address.offset);
        let meet = |distance: i64| -size < distance && distance < own_size;
        match [&self.address, address].map(|address| address.varying_stride(func)) {
            [Some(a), Some(b)] => {
                let stride = gcd(a, b).min(1 << 62) as i64;
                let rest = distance.rem_euclid(stride.max(1));
                meet(rest) || meet(rest - stride)
            }
            _ => {
                let lanes = |address: &Linear| 0..address.lanes.len().max(1) as u32;
                let apart = |own: u32, other: u32| {
                    distance.wrapping_add(address.lane(other)).wrapping_sub(self.address.lane(own))
                };
                lanes(&self.address).any(|own| lanes(address).any(|other| meet(apart(own, other))))
            }
        }
    }
}

/// Groups a block's gathers and scatters, after turning those that need no index into plain accesses.
pub(super) fn find(func: &mut Func, block: Block, analysis: &mut LaneAnalysis, aliases: &Aliases) -> Vec<Group> {
    let insts: Vec<Inst> = func.insts(block).collect();
    let Some(last) = insts.iter().rposition(|&inst| func.op(inst).is_indexed()) else { return Vec::new() };
    let (mut open, mut closed): (Vec<Group>, Vec<Group>) = (Vec::new(), Vec::new());
    let mut writes: Vec<Access> = Vec::new();
    let mut plain = Vec::new();
    for &inst in &insts[..=last] {
        let (is_load, is_indexed) = (func.op(inst).is_read(), func.op(inst).is_indexed());
        if open.is_empty() && !is_indexed {
            continue;
        }
        let Some(access) = Access::of(func, inst, analysis, aliases) else { continue };
        let is_member = is_indexed && !addresses::is_simple(func, inst, &access.address);
        let joined = open.iter().rposition(|group| {
            is_member && group.is_load == is_load && can_join(func, aliases, group, inst, &access, &writes)
        });
        // Earlier stores sink to this one, so a load that rises to a place in between passes them too.
        if let Some(first) = joined.filter(|_| !is_load).map(|own| open[own].writes_before) {
            let loads = open.iter_mut().filter(|group| group.is_load);
            loads.for_each(|group| group.writes_before = group.writes_before.min(first));
        }
        // The stores of every other group would have to pass this access.
        let mut index = 0..;
        closed.extend(open.extract_if(.., |group| {
            let is_own = index.next() == joined;
            if is_own {
                group.add(func, inst, &access);
            }
            let touches =
                |field: &Field| access.may_touch(func, aliases, group.root, &group.address, field.offset, field.size());
            !is_own && !group.is_load && group.fields.iter().any(touches)
        }));
        if is_member && joined.is_none() {
            open.push(Group::new(func, inst, &access, writes.len()));
            closed.extend(open.drain(..open.len().saturating_sub(MOST_OPEN)));
        } else if is_indexed && !is_member {
            plain.push((inst, access.address.clone()));
        }
        if !is_load {
            writes.push(access);
        }
    }
    for (inst, address) in plain {
        addresses::simplify(func, analysis, inst, &address);
    }
    closed.append(&mut open);
    // In order, so that a group finds the scalars that its index was loaded as.
    closed.sort_by(|a, b| func.clif.layout.pp_cmp(a.place(), b.place()));
    closed
}

fn mask_of(func: &Func, access: Inst) -> Value {
    func.arg(access, func.op(access).mask_operand().expect("a gather or a scatter has a mask"))
}

fn can_join(func: &Func, aliases: &Aliases, group: &Group, inst: Inst, access: &Access, writes: &[Access]) -> bool {
    let (address, size) = (&access.address, access.size.unwrap_or(0));
    let mask = mask_of(func, inst);
    let reach = if func.constant_of(mask) == Some(1) { REACH } else { MASKED_REACH };
    let offset = address.offset.wrapping_sub(group.address.offset);
    let is_alike = mask == group.mask && address.terms == group.address.terms && address.lanes == group.address.lanes;
    if !is_alike || offset.unsigned_abs() > reach || group.members.len() == MOST_MEMBERS {
        return false;
    }
    if group.is_load {
        let passed = &writes[group.writes_before..];
        passed.len() <= MOST_PASSED
            && !passed.iter().any(|write| write.may_touch(func, aliases, access.root, address, 0, size))
    } else {
        group.fields.iter().all(|field| field.end() <= offset || offset + size <= field.offset)
    }
}
