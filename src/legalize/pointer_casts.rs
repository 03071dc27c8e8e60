//! Keeps locals in registers, whatever types their memory is read and written as.
//!
//! A stack slot whose address is used only for accesses at constant offsets is cut into *cells*: the
//! byte ranges that its accesses overlap in. Each cell becomes a variable. An access of a whole cell
//! is at most a bitcast, and one of a part is a lane extract, an insert or a shuffle.
//!
//! ```text
//! store.f32x8 v0, ss0;  v1 = load.i32 ss0+12     =>     v1 = extractlane (bitcast.i32x8 v0), 3
//! ```
//!
//! A slot whose address goes anywhere else stays in memory.

use super::shuffles::fit;
use crate::ir::{ANY_LANE, Builder, Cfg, Func, Inst, MOST_LANES, Op, StackSlot, Type, TypeExt, Value, int_type};
use crate::opt::Context;
use crate::opt::ssa::{self, Touch};
use cranelift_entity::SecondaryMap;
use std::ops::Range;

/// A cell that is accessed in parts must be one vector, even as bytes.
const LARGEST_MIXED: u32 = MOST_LANES;
/// With more cells than this, a slot is better left in memory than spilled back there.
const MOST_CELLS: usize = 256;

struct Access {
    inst: Inst,
    bytes: Range<u32>,
    ty: Type,
}

pub(crate) fn run(func: &mut Func, _: &mut Context) -> bool {
    let mut types = Vec::new();
    let mut touches: SecondaryMap<Inst, Option<Touch>> = SecondaryMap::new();
    // Where each access starts in its cell.
    let mut starts: SecondaryMap<Inst, u32> = SecondaryMap::new();
    for mut accesses in find_accesses(func) {
        accesses.sort_by_key(|access| (access.bytes.start, std::cmp::Reverse(access.bytes.end)));
        let Some(cells) = cut_into_cells(&accesses) else { continue };
        for (ty, accesses) in cells {
            for access in accesses {
                let op = func.op(access.inst);
                let writes = op.is_write();
                let reads = !matches!(op, Op::Store(_)) || access.bytes.len() < ty.bytes() as usize;
                touches[access.inst] = Some(Touch { variable: types.len(), reads, writes });
                starts[access.inst] = access.bytes.start - accesses[0].bytes.start;
            }
            types.push(ty);
        }
    }
    if types.is_empty() {
        return false;
    }
    let cfg = Cfg::new(func);
    ssa::promote(func, &cfg, &types, &touches, |func, inst, cell| rewrite(func, inst, cell, starts[inst]));
    true
}

/// The accesses of each slot that has no other use.
fn find_accesses(func: &Func) -> Vec<Vec<Access>> {
    if !func.uses_slots() {
        return Vec::new();
    }
    let mut slots: Vec<Option<Vec<Access>>> = func.clif.sized_stack_slots.keys().map(|_| Some(Vec::new())).collect();
    for inst in func.each_inst() {
        for (index, value) in func.uses(inst).enumerate() {
            let Op::StackAddr(slot) = func.op_of(value) else { continue };
            match (&mut slots[slot.as_u32() as usize], access(func, inst, index, slot)) {
                (Some(accesses), Some(access)) => accesses.push(access),
                (accesses, _) => *accesses = None,
            }
        }
    }
    slots.into_iter().flatten().filter(|accesses| !accesses.is_empty()).collect()
}

fn access(func: &Func, inst: Inst, operand: usize, slot: StackSlot) -> Option<Access> {
    let access = func.access(inst)?;
    if access.op.address_operand() != Some(operand) || matches!(access.op, Op::CompressStore(_)) {
        return None;
    }
    let bytes = access.bytes(func)?;
    let bytes =
        u32::try_from(bytes.start).ok()?..u32::try_from(bytes.end).ok().filter(|&end| end <= func.slot_size(slot))?;
    let ty = func.ty(access.data);
    (bytes.len() == ty.bytes() as usize || ty.is_vector()).then_some(Access { inst, bytes, ty })
}

/// Each cell's type, with its accesses. They come sorted by their first byte.
fn cut_into_cells(mut accesses: &[Access]) -> Option<Vec<(Type, &[Access])>> {
    let mut cells = Vec::new();
    while let Some(first) = accesses.first() {
        let mut end = first.bytes.end;
        let overlaps = |access: &&Access| {
            access.bytes.start < end && {
                end = end.max(access.bytes.end);
                true
            }
        };
        let count = accesses.iter().take_while(overlaps).count();
        let cell;
        (cell, accesses) = accesses.split_at(count);
        let size = (end - first.bytes.start).next_power_of_two();
        let is_whole = |access: &Access| access.bytes.len() == size as usize && access.ty.bytes() == size;
        let largest = cell.iter().map(|access| access.ty.bytes()).fold(size, u32::max);
        if largest > LARGEST_MIXED && !cell.iter().all(is_whole) || first.ty.lane_bytes() > size {
            return None;
        }
        cells.push((first.ty.lanes(size / first.ty.lane_bytes()), cell));
    }
    (cells.len() <= MOST_CELLS).then_some(cells)
}

/// Replaces an access with work on its cell's value, and gives the cell's value after it.
fn rewrite(func: &mut Func, inst: Inst, cell: Value, start: u32) -> Value {
    let access = func.access(inst).expect("only accesses touch a cell");
    let (op, args, ty) = (access.op, func.args(inst), func.ty(access.data));
    let bytes = start..start + access.size(func) as u32;
    let mut b = func.before(inst);
    let (loaded, after) = match op {
        Op::Load(_) | Op::LoadPart(..) => (Some(read(&mut b, cell, bytes, ty)), cell),
        Op::MaskedLoad(_) => {
            let whole = read(&mut b, cell, bytes, ty);
            (Some(b.select(args[1], whole, args[2])), cell)
        }
        Op::MaskedStore(_) => {
            let old = read(&mut b, cell, bytes.clone(), ty);
            let new = b.select(args[2], args[0], old);
            (None, write(&mut b, cell, bytes, new))
        }
        _ => (None, write(&mut b, cell, bytes, args[0])),
    };
    func.replace(inst, loaded.as_slice());
    after
}

/// The widest lanes in which these bytes of a cell are whole lanes, as near to `ty`'s as can be.
fn common_lane(bytes: &Range<u32>, ty: Type) -> Type {
    let size = 1 << (bytes.start | bytes.end | ty.lane_bytes()).trailing_zeros();
    if size == ty.lane_bytes() { ty.lane_type() } else { int_type(size * 8) }
}

fn as_lanes(b: &mut Builder, value: Value, lane: Type) -> Value {
    b.bitcast(lane.lanes(b.ty(value).bytes() / lane.bytes()), value)
}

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

fn write(b: &mut Builder, cell: Value, bytes: Range<u32>, value: Value) -> Value {
    let (cell_type, ty) = (b.ty(cell), b.ty(value));
    if bytes.len() == cell_type.bytes() as usize {
        return read(b, value, 0..bytes.end, cell_type);
    }
    let lane = common_lane(&bytes, ty);
    let (cell, value) = (as_lanes(b, cell, lane), as_lanes(b, value, lane));
    let (places, count) = (bytes.start / lane.bytes()..bytes.end / lane.bytes(), b.ty(cell).lane_count());
    let written = if b.ty(value).is_vector() {
        let value = fit(b, value, count);
        let source = |at: u32| if places.contains(&at) { count + at - places.start } else { at } as u16;
        b.shuffle(cell, value, &(0..count).map(source).collect::<Vec<_>>())
    } else {
        b.binary(Op::Insert(places.start as u8), cell, value)
    };
    b.bitcast(cell_type, written)
}
