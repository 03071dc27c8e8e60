//! Keeps locals in registers: scalar replacement of aggregates, whatever types their memory is read and written as.
//!
//! A stack slot whose address is used only for accesses at constant offsets is cut into *cells*: the
//! byte ranges that its accesses overlap in. As a rule those are the members of a struct or the elements of an array.
//! Each cell becomes a variable in SSA form. An access of a whole cell is at most a bitcast, and one of a part, as
//! through a pointer cast, is a lane extract, an insert or a shuffle.
//!
//! ```text
//! store.f32x8 v0, ss0;  v1 = load.i32 ss0+12     =>     v1 = extractlane (bitcast.i32x8 v0), 3
//! ```
//!
//! A slot whose address goes anywhere else stays in memory.

use super::ssa::{self, Touch};
use super::{Context, Goal, debug, split_copies};
use crate::ir::{ANY_LANE, Builder, Func, Inst, MOST_LANES, Op, StackSlot, Type, TypeExt, Value, int_type};
use cranelift_entity::SecondaryMap;
use std::ops::Range;

/// A cell that is accessed in parts must be one vector, even as bytes.
const LARGEST_MIXED: u32 = MOST_LANES;
/// With more cells than this, a slot is better left in memory than spilled back there.
const MOST_CELLS: usize = 256;

/// How many slots in a row a struct's members are followed through, by way of its copies.
const MOST_COPY_ROUNDS: usize = 12;

/// An access at a constant offset in a slot.
pub(super) struct SlotAccess {
    pub(super) inst: Inst,
    pub(super) bytes: Range<u32>,
    pub(super) ty: Type,
}

impl SlotAccess {
    /// Parts accesses that are sorted by their first byte into groups that share no byte.
    pub(super) fn overlapping_groups(accesses: &[Self]) -> impl Iterator<Item = &[Self]> {
        let mut end = 0;
        accesses.chunk_by(move |earlier, next| {
            end = earlier.bytes.end.max(end);
            next.bytes.start < end
        })
    }
}

/// Some accesses that overlap, sorted by their first byte, and a type that has all their bytes.
struct Cell<'a> {
    ty: Type,
    /// How many bytes the accesses span. The type may have more.
    size: u32,
    accesses: &'a [SlotAccess],
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let mut slots = find_accesses(func);
    let mut rounds = 0;
    while rounds < MOST_COPY_ROUNDS && split_copies::run(func, &slots) {
        slots = find_accesses(func);
        rounds += 1;
    }

    let largest_mixed = if cx.policy.goal == Goal::Vectorizing { 0 } else { LARGEST_MIXED };
    let mut types = Vec::new();
    let mut touches: SecondaryMap<Inst, Option<Touch>> = SecondaryMap::new();
    // Where each access starts in its cell.
    let mut starts: SecondaryMap<Inst, u32> = SecondaryMap::new();
    let mut debug_cells = debug::Cells::default();
    for accesses in &slots {
        for cell in cut_into_cells(accesses, largest_mixed).unwrap_or_default() {
            for access in cell.accesses {
                let op = func.op(access.inst);
                let replaces_cell =
                    matches!(op, Op::Store(_) | Op::StorePart(..)) && access.bytes.len() == cell.size as usize;
                touches[access.inst] =
                    Some(Touch { variable: types.len(), reads: !replaces_cell, writes: op.is_write() });
                starts[access.inst] = access.bytes.start - cell.accesses[0].bytes.start;
            }
            if func.has_points() {
                let first = &cell.accesses[0];
                let own = debug::Cell { variable: types.len(), start: first.bytes.start, bytes: cell.size };
                debug_cells.add(func, first.inst, own);
            }
            types.push(cell.ty);
        }
    }
    if types.is_empty() {
        return rounds > 0;
    }
    let cfg = cx.cfg(func);
    let rewrite_access = |func: &mut Func, inst, cell| {
        let keeps_rest = touches[inst].is_some_and(|touch| touch.reads);
        rewrite(func, inst, cell, starts[inst], keeps_rest)
    };
    ssa::promote_observed(func, &cfg, &types, &touches, rewrite_access, |func, inst, current| {
        debug_cells.observe(func, inst, current)
    });
    true
}

/// The accesses of each slot that has no other use, sorted by their first byte.
fn find_accesses(func: &Func) -> Vec<Vec<SlotAccess>> {
    if !func.uses_slots() {
        return Vec::new();
    }
    // A slot's list is `None` once its address has had another use.
    let mut slots: Vec<Option<Vec<SlotAccess>>> = func.slots.keys().map(|_| Some(Vec::new())).collect();
    for inst in func.each_inst() {
        func.for_each_use(inst, |value| {
            let Op::StackAddr(slot) = func.op_of(value) else { return };
            let Some(accesses) = &mut slots[slot.as_u32() as usize] else { return };
            match as_slot_access(func, inst, value, slot) {
                Some(access) => accesses.push(access),
                None => slots[slot.as_u32() as usize] = None,
            }
        });
    }
    let mut found: Vec<Vec<SlotAccess>> = slots.into_iter().flatten().filter(|accesses| !accesses.is_empty()).collect();
    for accesses in &mut found {
        accesses.sort_by_key(|access| (access.bytes.start, std::cmp::Reverse(access.bytes.end)));
    }
    found
}

/// An instruction that uses a slot's address, if it only accesses known bytes inside the slot.
fn as_slot_access(func: &Func, inst: Inst, address: Value, slot: StackSlot) -> Option<SlotAccess> {
    let access = func.access(inst)?;
    let (bytes, ty) = (access.bytes(func)?, func.ty(access.data));
    let is_inside = bytes.start >= 0 && bytes.end <= func.slot_size(slot).into();
    let is_only_address = access.address == address && access.data != address;
    let has_known_lanes = !matches!(access.op, Op::CompressStore(_));
    let is_part_of_scalar = !ty.is_vector() && access.size(func) < ty.bytes().into();
    let bytes = bytes.start as u32..bytes.end as u32;
    (is_inside && is_only_address && has_known_lanes && !is_part_of_scalar).then_some(SlotAccess { inst, bytes, ty })
}

/// Cuts a slot whose accesses are sorted by their first byte. Gives `None` if it is better left in memory.
fn cut_into_cells(all: &[SlotAccess], largest_mixed: u32) -> Option<Vec<Cell<'_>>> {
    let mut cells = Vec::new();
    for accesses in SlotAccess::overlapping_groups(all) {
        let first = &accesses[0];
        let end = accesses.iter().map(|access| access.bytes.end).fold(first.bytes.end, u32::max);
        let size = (end - first.bytes.start).next_power_of_two();
        let is_mixed = accesses.iter().any(|access| access.bytes.len() != size as usize || access.ty.bytes() != size);
        let largest = accesses.iter().map(|access| access.ty.bytes()).fold(size, u32::max);
        if is_mixed && largest > largest_mixed || first.ty.lane_bytes() > size {
            return None;
        }
        cells.push(Cell { ty: first.ty.lanes(size / first.ty.lane_bytes()), size: end - first.bytes.start, accesses });
    }
    (cells.len() <= MOST_CELLS).then_some(cells)
}

/// Replaces an access with work on its cell's value, and gives the cell's value after it.
fn rewrite(func: &mut Func, inst: Inst, cell: Value, start: u32, keeps_rest: bool) -> Value {
    let access = func.access(inst).expect("only accesses touch a cell");
    let (ty, bytes) = (func.ty(access.data), start..start + access.size(func) as u32);
    let mut b = func.before(inst);
    if access.is_read() {
        let mut loaded = read(&mut b, cell, bytes, ty);
        if let (Some(mask), Some(merge)) = (access.mask, access.merge) {
            loaded = b.select(mask, loaded, merge);
        }
        func.replace(inst, &[loaded]);
        return cell;
    }
    let mut stored = access.data;
    if let Some(mask) = access.mask {
        let old = read(&mut b, cell, bytes.clone(), ty);
        stored = b.select(mask, stored, old);
    }
    let cell_type = b.ty(cell);
    let written = if keeps_rest { write(&mut b, cell, bytes, stored) } else { read(&mut b, stored, bytes, cell_type) };
    func.remove(inst);
    written
}

/// The widest lanes in which these bytes of a cell are whole lanes, as near to `ty`'s as can be.
fn common_lane(bytes: &Range<u32>, ty: Type) -> Type {
    let size = 1 << (bytes.start | bytes.end | ty.lane_bytes()).trailing_zeros();
    if size == ty.lane_bytes() { ty.lane_type() } else { int_type(size * 8) }
}

fn as_lanes(b: &mut Builder, value: Value, lane: Type) -> Value {
    b.bitcast(lane.lanes(b.ty(value).bytes() / lane.bytes()), value)
}

/// Some bytes of a cell, as the low bytes of a value of type `ty`.
fn read(b: &mut Builder, cell: Value, bytes: Range<u32>, ty: Type) -> Value {
    if bytes.start == 0 && ty.bytes() == b.ty(cell).bytes() {
        return b.bitcast(ty, cell);
    }
    let lane = common_lane(&bytes, ty);
    let (cell, size) = (as_lanes(b, cell, lane), lane.bytes());
    let value = if !b.ty(cell).is_vector() {
        b.splat(lane.lanes(ty.bytes() / size), cell)
    } else if ty.bytes() == size {
        b.extract(cell, bytes.start / size)
    } else {
        let source = |at: u32| if at < bytes.end / size { at as u16 } else { ANY_LANE };
        b.shuffle(
            cell,
            cell,
            &(bytes.start / size..).take((ty.bytes() / size) as usize).map(source).collect::<Vec<_>>(),
        )
    };
    b.bitcast(ty, value)
}

/// A cell with some of its bytes replaced by the low bytes of `value`.
fn write(b: &mut Builder, cell: Value, bytes: Range<u32>, value: Value) -> Value {
    let (cell_type, ty) = (b.ty(cell), b.ty(value));
    if bytes.len() == cell_type.bytes() as usize {
        return read(b, value, 0..bytes.end, cell_type);
    }
    let lane = common_lane(&bytes, ty);
    let (cell, value) = (as_lanes(b, cell, lane), as_lanes(b, value, lane));
    let (places, count) = (bytes.start / lane.bytes()..bytes.end / lane.bytes(), b.ty(cell).lane_count());
    let written = if b.ty(value).is_vector() {
        let value = b.fit(value, count);
        let source = |at: u32| if places.contains(&at) { count + at - places.start } else { at } as u16;
        b.shuffle(cell, value, &(0..count).map(source).collect::<Vec<_>>())
    } else {
        b.binary(Op::Insert(places.start as u8), cell, value)
    };
    b.bitcast(cell_type, written)
}
