//! Cuts the wide moves that copy a struct into or out of a slot, where the slot's members are used one by one.
//!
//! A *copy* is a load whose value is only stored, or a store of a constant vector. Cutting one changes no byte that is
//! read or written, so it is always right. It lets `promote_slots` give each member a register of its own, where it would
//! otherwise keep a vector and move the members in and out of that.
//!
//! ```text
//! v1 = load.i32x4 p;  store v1, ss0              v1 = load.f32 p;  v2 = load.f32 p+4;  v3 = load.i64 p+8
//! load.f32 ss0;  load.f32 ss0+4           =>     store v1, ss0;  store v2, ss0+4;  store v3, ss0+8
//!                                                load.f32 ss0;  load.f32 ss0+4
//! ```
//!
//! The pieces are copies too. So in the next round they cut the copies in the slot at their other end.

use super::promote_slots::SlotAccess;
use crate::ir::{Func, Inst, Mem, Node, Op, Type, TypeExt, Value, chunk_type};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Each copy is compared with every access that it overlaps, so a group with more of those than this is left alone.
const LARGEST_GROUP: usize = 1024;

/// A copy is known by its load, or else by its store.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct CopyId(Inst);

/// Where a copy is to be cut, in bytes from its start.
#[derive(Default)]
struct Cuts {
    positions: BTreeSet<u32>,
    /// The type in which some access has just these bytes.
    types: FxHashMap<Range<u32>, Type>,
}

/// For each load whose value is only stored, those stores.
type Stores = FxHashMap<Inst, SmallVec<[Inst; 2]>>;

/// Does one round, and says whether it cut anything. Each slot's accesses are sorted by their first byte.
pub(super) fn run(func: &mut Func, slots: &[Vec<SlotAccess>]) -> bool {
    let mut mixed_groups = Vec::new();
    for accesses in slots {
        for group in SlotAccess::overlapping_groups(accesses) {
            if group.len() <= LARGEST_GROUP && group.iter().any(|access| access.bytes != group[0].bytes) {
                mixed_groups.push(group);
            }
        }
    }
    if mixed_groups.is_empty() {
        return false;
    }
    let stores = find_copies(func);
    let mut all_cuts = BTreeMap::new();
    for group in mixed_groups {
        add_cuts(func, &stores, group, &mut all_cuts);
    }
    for (&CopyId(inst), cuts) in &all_cuts {
        match stores.get(&inst) {
            Some(stores) => cut_load(func, inst, stores, cuts),
            None => cut_constant_store(func, inst, cuts),
        }
    }
    !all_cuts.is_empty()
}

fn find_copies(func: &Func) -> Stores {
    let mut stores = Stores::default();
    let mut used_otherwise = Vec::new();
    for inst in func.each_inst() {
        for value in func.uses(inst) {
            let Some(load) = func.def(value) else { continue };
            if !matches!(func.op(load), Op::Load(mem) if !mem.streaming) {
                continue;
            }
            match func.node(inst) {
                Node::Store { mem, address, .. } if address != value && !mem.streaming => {
                    stores.entry(load).or_default().push(inst);
                }
                _ => used_otherwise.push(load),
            }
        }
    }
    for load in used_otherwise {
        stores.remove(&load);
    }
    stores
}

/// The copy that an access is part of.
fn copy_of(func: &Func, stores: &Stores, access: Inst) -> Option<CopyId> {
    let load = match func.node(access) {
        Node::Store { value, .. } if func.ty(value).is_vector() && func.is_constant(value) => {
            return Some(CopyId(access));
        }
        Node::Store { value, .. } => func.def(value)?,
        _ => access,
    };
    if stores.contains_key(&load) { Some(CopyId(load)) } else { None }
}

/// Finds where the copies among some overlapping accesses should be cut: where another access begins or ends, unless
/// that is in the middle of an access that cannot be cut.
fn add_cuts(func: &Func, stores: &Stores, group: &[SlotAccess], all_cuts: &mut BTreeMap<CopyId, Cuts>) {
    let copies: Vec<Option<CopyId>> = group.iter().map(|access| copy_of(func, stores, access.inst)).collect();
    let is_inside = |position: u32, bytes: &Range<u32>| bytes.start < position && position < bytes.end;
    let mut boundaries: BTreeSet<u32> =
        group.iter().flat_map(|access| [access.bytes.start, access.bytes.end]).collect();
    for (access, copy) in group.iter().zip(&copies) {
        if copy.is_none() {
            boundaries.retain(|&position| !is_inside(position, &access.bytes));
        }
    }
    for (access, &copy) in group.iter().zip(&copies) {
        let Some(copy) = copy else { continue };
        let Range { start, end } = access.bytes;
        if boundaries.range(start + 1..end).next().is_none() {
            continue;
        }
        let is_part = |other: &&SlotAccess| {
            is_inside(other.bytes.start, &access.bytes) || is_inside(other.bytes.end, &access.bytes)
        };
        let parts: Vec<&SlotAccess> = group.iter().filter(is_part).collect();
        // To move one scalar in or out of a vector costs less than the pieces around it would.
        if access.ty.is_vector() && matches!(parts[..], [only] if !only.ty.is_vector()) {
            continue;
        }
        let cuts = all_cuts.entry(copy).or_default();
        cuts.positions.extend(boundaries.range(start + 1..end).map(|position| position - start));
        for part in parts.into_iter().filter(|part| start <= part.bytes.start && part.bytes.end <= end) {
            cuts.types.insert(part.bytes.start - start..part.bytes.end - start, part.ty);
        }
    }
}

/// One load and store of a copy that has been cut. Its type may have more bytes than it does.
struct Piece {
    bytes: Range<u32>,
    ty: Type,
}

impl Piece {
    fn operation(&self, whole: Mem, plain: fn(Mem) -> Op, partial: fn(Mem, u16) -> Op) -> Op {
        let (mem, bytes) = (whole.advanced(self.bytes.start as i32), self.bytes.len());
        if bytes == self.ty.bytes() as usize { plain(mem) } else { partial(mem, bytes as u16) }
    }
}

fn pieces(cuts: &Cuts, size: u32) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for &end in cuts.positions.iter().chain([&size]) {
        if let Some(&ty) = cuts.types.get(&(start..end)) {
            pieces.push(Piece { bytes: start..end, ty });
            start = end;
        }
        while start < end {
            let ty = chunk_type(end - start);
            pieces.push(Piece { bytes: start..start + ty.bytes(), ty });
            start += ty.bytes();
        }
    }
    pieces
}

fn cut_load(func: &mut Func, load: Inst, stores: &[Inst], cuts: &Cuts) {
    let Node::Load { mem, address } = func.node(load) else { unreachable!("a copy with stores is a load") };
    let pieces = pieces(cuts, func.ty(func.result(load)).bytes());
    let mut b = func.before(load);
    let values: Vec<Value> =
        pieces.iter().map(|piece| b.op(piece.operation(mem, Op::Load, Op::LoadPart), piece.ty, &[address])).collect();
    for &store in stores {
        store_pieces(func, store, &pieces, &values);
    }
    func.remove(load);
}

fn cut_constant_store(func: &mut Func, store: Inst, cuts: &Cuts) {
    let Node::Store { value, .. } = func.node(store) else { unreachable!("a copy with no load is a store") };
    let lanes = func.constant_lanes(value).expect("the value is a constant");
    let bytes = func.ty(value).bytes_of_lanes(&lanes);
    let pieces = pieces(cuts, bytes.len() as u32);
    let mut values = Vec::new();
    for piece in &pieces {
        let mut own = bytes[piece.bytes.start as usize..piece.bytes.end as usize].to_vec();
        own.resize(piece.ty.bytes() as usize, 0);
        values.push(func.constant_from_bytes(piece.ty, &own));
    }
    store_pieces(func, store, &pieces, &values);
}

fn store_pieces(func: &mut Func, store: Inst, pieces: &[Piece], values: &[Value]) {
    let Node::Store { mem, address, .. } = func.node(store) else { unreachable!("a copy has only plain stores") };
    let mut b = func.before(store);
    for (piece, &value) in pieces.iter().zip(values) {
        b.effect(piece.operation(mem, Op::Store, Op::StorePart), &[value, address]);
    }
    func.remove(store);
}
