//! Before splitting: narrows a load to the bytes that are used, and a store to the lanes that are defined.
//!
//! ```text
//! v1 = load.f32x8 p;  v2 = extractlane v1, 3     =>     v2 = load.f32 p+12
//! ```
//!
//! A load that is only widened is made in parts, which saves taking each out of a register. The lanes of
//! read-only memory are loaded again even if the whole vector is needed too, as it is to test a gather's bounds.

use crate::ir::{ANY_LANE, Access, Class, Func, Inst, Machine, Node, Op, Type, TypeExt, Value};
use crate::legalize::shuffles::shift_down;
use crate::opt::{Context, count_uses};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::{Range, RangeInclusive};

/// How many scalars a load may become. Each takes a register from there to its use, and fewer are as well narrowed.
const SCALAR_COUNTS: RangeInclusive<usize> = 3..=8;

/// An instruction that takes only some lanes of a loaded vector.
struct Reader {
    inst: Inst,
    /// The bytes of the vector that those lanes lie in.
    bytes: Range<u32>,
}

pub(super) fn run(func: &mut Func, cx: &mut Context) {
    load_in_parts(func, cx.machine);
    let insts = func.all_insts();
    let (readers, used_whole) = partial_readers(func, &insts);
    for inst in insts {
        if !matches!(func.op(inst), Op::Load(_) | Op::Store(_)) {
            continue;
        }
        let access = func.access(inst).expect("loads and stores are accesses");
        if access.is_write() {
            narrow_store(func, &access);
        } else if let Some(readers) = readers.get(&inst) {
            let are_scalars = readers.iter().all(|reader| matches!(func.op(reader.inst), Op::Extract(_)));
            let suits_scalars = are_scalars && SCALAR_COUNTS.contains(&readers.len()) && !access.mem.streaming;
            let is_used_whole = used_whole.contains(&inst);
            if suits_scalars && (!is_used_whole || access.mem.readonly) {
                load_scalars(func, &access, readers);
            } else if !is_used_whole {
                narrow_load(func, cx, &access, readers);
            }
        }
    }
}

/// Cuts each load whose one use is a conversion into the parts that fill a register once they are converted.
fn load_in_parts(func: &mut Func, machine: &Machine) {
    let mut uses = None;
    for inst in func.all_insts() {
        if func.op(inst).class() != Class::Convert || func.ty(func.result(inst)).bytes() <= machine.vector_bytes {
            continue;
        }
        let ([source], wide) = (func.operands(inst), func.ty(func.result(inst)));
        let (Node::Load { mem, address }, ty) = (func.node_of(source), func.ty(source)) else { continue };
        if ty.lane_bits() >= wide.lane_bits() || uses.get_or_insert_with(|| count_uses(func))[source] > 1 {
            continue;
        }
        let (load, part) =
            (func.def(source).expect("a load gives it"), ty.lanes(machine.vector_bytes / wide.lane_bytes()));
        let op = func.op(inst);
        let mut converted = Vec::new();
        for offset in (0..ty.bytes()).step_by(part.bytes() as usize) {
            let loaded = func.before(load).op(Op::Load(mem.advanced(offset as i32)), part, &[address]);
            converted.push(func.before(inst).op(op, part.with_lane(wide), &[loaded]));
        }
        let whole = func.before(inst).concat(&converted);
        func.replace(inst, &[whole]);
        func.remove(load);
    }
}

/// The readers of each vector load that has some, and those of these loads that something else uses whole.
fn partial_readers(func: &Func, insts: &[Inst]) -> (FxHashMap<Inst, Vec<Reader>>, FxHashSet<Inst>) {
    let mut readers: FxHashMap<Inst, Vec<Reader>> = FxHashMap::default();
    for &inst in insts {
        if !matches!(func.op(inst), Op::Extract(_) | Op::Part(_) | Op::Shuffle(_)) {
            continue;
        }
        for value in func.each_arg(inst) {
            let Some(load) = vector_load_behind(func, value) else { continue };
            let Some(bytes) = bytes_read(func, inst, value) else { continue };
            let known = readers.entry(load).or_default();
            // A shuffle may take the same vector twice.
            if known.last().is_none_or(|last| last.inst != inst) {
                known.push(Reader { inst, bytes });
            }
        }
    }
    let mut used_whole = FxHashSet::default();
    for &inst in insts.iter().filter(|&&inst| func.op(inst) != Op::Bitcast) {
        if used_whole.len() == readers.len() {
            break;
        }
        func.for_each_use(inst, |value| {
            if let Some(load) = vector_load_behind(func, value)
                && readers.contains_key(&load)
                && bytes_read(func, inst, value).is_none()
            {
                used_whole.insert(load);
            }
        });
    }
    (readers, used_whole)
}

/// The load of a vector that gives `value`, perhaps through bitcasts.
fn vector_load_behind(func: &Func, mut value: Value) -> Option<Inst> {
    while let Some([source]) = func.matches(value, Op::Bitcast) {
        value = source;
    }
    func.def(value).filter(|&inst| matches!(func.op(inst), Op::Load(_)) && func.ty(value).is_vector())
}

/// The bytes of `vector` that an instruction reads, if it is one that picks lanes from nothing else.
fn bytes_read(func: &Func, inst: Inst, vector: Value) -> Option<Range<u32>> {
    let ty = func.ty(vector);
    let is_own = |operand: Value| operand == vector || func.op_of(operand) == Op::Undef;
    let lanes = match func.node(inst) {
        Node::Extract { lane, .. } => lane.into()..u32::from(lane) + 1,
        Node::Part { number, .. } => {
            let count = func.ty(func.result(inst)).lane_count();
            u32::from(number) * count..(u32::from(number) + 1) * count
        }
        Node::Shuffle { pattern, a, b }
            if func.ty(func.result(inst)).bytes() < ty.bytes() && is_own(a) && is_own(b) =>
        {
            let defined = func.pattern(pattern).iter().filter(|&&lane| lane != ANY_LANE);
            let lanes = defined.map(|&lane| u32::from(lane) % ty.lane_count());
            lanes.clone().min()?..lanes.max()? + 1
        }
        _ => return None,
    };
    Some(lanes.start * ty.lane_bytes()..lanes.end * ty.lane_bytes())
}

/// Loads each lane that is extracted by itself, which costs less than taking it from a vector register.
fn load_scalars(func: &mut Func, load: &Access, readers: &[Reader]) {
    for reader in readers {
        let (mem, ty) = (load.mem.advanced(reader.bytes.start as i32), func.ty(func.result(reader.inst)));
        // What cannot change is loaded where it is needed, and takes no register until then.
        let place = if mem.readonly { reader.inst } else { load.inst };
        let scalar = func.before(place).op(Op::Load(mem), ty, &[load.address]);
        func.replace(reader.inst, &[scalar]);
    }
}

/// Loads the smallest power of two of bytes that serves every reader, if that is less than the whole vector.
fn narrow_load(func: &mut Func, cx: &mut Context, load: &Access, readers: &[Reader]) {
    let ty = func.ty(load.data);
    let lane_type_of = |reader: &Reader| func.ty(func.result(reader.inst)).lane_type();
    let (mut largest_lane, mut used) = (1, readers[0].bytes.clone());
    for reader in readers {
        largest_lane = largest_lane.max(lane_type_of(reader).bytes());
        used = used.start.min(reader.bytes.start)..used.end.max(reader.bytes.end);
    }
    let start = used.start / largest_lane * largest_lane;
    let size = (used.end - start).next_power_of_two();
    if size >= ty.bytes() {
        return;
    }
    // Rounding the size up must not take the load past the end of the original.
    let start = start.min(ty.bytes() - size);
    let lane = lane_type_of(&readers[0]);
    let narrow_op = Op::Load(load.mem.advanced(start as i32));
    let narrow = func.before(load.inst).op(narrow_op, lane.lanes(size / lane.bytes()), &[load.address]);
    for reader in readers {
        redirect(func, reader, ty, narrow, start);
    }
    let kept = size.div_ceil(ty.lane_bytes());
    cx.remark(func.loc(load.inst), || format!("narrowed a load to {kept} of {} lanes", ty.lane_count()));
}

/// Makes a reader take its lanes from `narrow`, which has the bytes from `start` on of a vector of type `whole`.
fn redirect(func: &mut Func, reader: &Reader, whole: Type, narrow: Value, start: u32) {
    let result = func.ty(func.result(reader.inst));
    let in_lanes = |bytes: u32| (bytes / result.lane_bytes()) as u16;
    let old_lanes: SmallVec<[u16; 16]> = match func.op(reader.inst) {
        Op::Shuffle(pattern) => func.pattern(pattern).into(),
        _ => (in_lanes(reader.bytes.start)..in_lanes(reader.bytes.end)).collect(),
    };
    let renumbered =
        |&lane: &u16| if lane == ANY_LANE { lane } else { lane % in_lanes(whole.bytes()) - in_lanes(start) };
    let lanes: SmallVec<[u16; 16]> = old_lanes.iter().map(renumbered).collect();
    let source_type = result.lanes(in_lanes(func.ty(narrow).bytes()).into());
    let mut b = func.before(reader.inst);
    let source = b.bitcast(source_type, narrow);
    let value = match (source_type.is_vector(), result.is_vector()) {
        (false, false) => source,
        (false, true) => b.splat(result, source),
        (true, false) => b.extract(source, lanes[0].into()),
        (true, true) => b.shuffle(source, source, &lanes),
    };
    func.replace(reader.inst, &[value]);
}

/// Whether a lane is plainly undefined.
fn is_undefined(func: &Func, mut vector: Value, mut lane: u32) -> bool {
    loop {
        // The lane's number among those of all the operands.
        let source = match func.node_of(vector) {
            Node::Undef {} => return true,
            Node::Insert { lane: own, scalar, .. } if u32::from(own) == lane => return func.op_of(scalar) == Op::Undef,
            Node::Shuffle { pattern, .. } => match func.pattern(pattern)[lane as usize] {
                ANY_LANE => return true,
                source => source.into(),
            },
            _ if matches!(func.op_of(vector), Op::Insert(_) | Op::Concat) => lane,
            _ => return false,
        };
        let (_, operands) = func.view(vector);
        let lanes_each = func.ty(operands[0]).lane_count();
        (vector, lane) = (operands[(source / lanes_each) as usize], source % lanes_each);
    }
}

/// Stores only the lanes from the first that is defined to the last.
fn narrow_store(func: &mut Func, store: &Access) {
    let (ty, Access { data, address, .. }) = (func.ty(store.data), *store);
    if !matches!(func.op_of(data), Op::Undef | Op::Insert(_) | Op::Shuffle(_) | Op::Concat) {
        return;
    }
    let mut defined = (0..ty.lane_count()).filter(|&lane| !is_undefined(func, data, lane));
    let Some(first) = defined.next() else { return func.remove(store.inst) };
    let count = defined.next_back().unwrap_or(first) + 1 - first;
    if count == ty.lane_count() {
        return;
    }
    let skipped_bytes = first * ty.lane_bytes();
    let mem = store.mem.advanced(skipped_bytes as i32);
    let mut b = func.before(store.inst);
    if count == 1 {
        let lane = b.extract(data, first);
        b.effect(Op::Store(mem), &[lane, address]);
    } else {
        let lanes = if first == 0 { data } else { shift_down(&mut b, data, skipped_bytes) };
        b.effect(Op::StorePart(mem, (count * ty.lane_bytes()) as u16), &[lanes, address]);
    }
    func.remove(store.inst);
}
