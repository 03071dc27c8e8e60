//! Before splitting: narrows a load to the bytes that are used, and a store to the lanes that are defined.
//!
//! ```text
//! v1 = load.f32x8 p;  v2 = extractlane v1, 3     =>     v2 = load.f32 p+12
//! ```

use crate::ir::{ANY_LANE, Func, Inst, Op, TypeExt, Value, Values};
use crate::legalize::shuffles::shift_down;
use crate::opt::Context;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// An instruction that takes some lanes of a loaded vector, and the bytes that those lie in.
type Reader = (Inst, Range<u32>);

pub(super) fn run(func: &mut Func, cx: &mut Context) {
    let insts = func.all_insts();
    // `None` for a load that something uses whole.
    let mut readers: FxHashMap<Inst, Option<Vec<Reader>>> = FxHashMap::default();
    for &inst in insts.iter().filter(|&&inst| func.op(inst) != Op::Bitcast) {
        for (value, load) in func.uses(inst).filter_map(|value| Some((value, load_behind(func, value)?))) {
            match (readers.entry(load).or_insert(Some(Vec::new())), bytes_read(func, inst, value)) {
                (Some(readers), Some(_)) if readers.last().is_some_and(|last| last.0 == inst) => {}
                (Some(readers), Some(bytes)) => readers.push((inst, bytes)),
                (readers, _) => *readers = None,
            }
        }
    }
    for inst in insts {
        if let Some(Some(readers)) = readers.get(&inst) {
            narrow_load(func, cx, inst, readers);
        } else if func.block_of(inst).is_some() && matches!(func.op(inst), Op::Store(_)) {
            narrow_store(func, inst);
        }
    }
}

fn load_behind(func: &Func, value: Value) -> Option<Inst> {
    let value = std::iter::successors(Some(value), |&cast| Some(func.matches::<1>(cast, Op::Bitcast)?[0])).last()?;
    func.def(value).filter(|&inst| matches!(func.op(inst), Op::Load(_)) && func.ty(value).is_vector())
}

fn bytes_read(func: &Func, inst: Inst, vector: Value) -> Option<Range<u32>> {
    let ty = func.ty(vector);
    let lanes = match func.op(inst) {
        Op::Extract(lane) => lane.into()..u32::from(lane) + 1,
        Op::Part(index) => {
            let count = func.ty(func.result(inst)).lane_count();
            u32::from(index) * count..(u32::from(index) + 1) * count
        }
        Op::Shuffle(pattern) if func.ty(func.result(inst)).bytes() < ty.bytes() => {
            let is_own = |arg: &Value| *arg == vector || func.op_of(*arg) == Op::Undef;
            let lanes = func.pattern(pattern).iter().filter(|&&lane| lane != ANY_LANE);
            let lanes = lanes.map(|&lane| u32::from(lane) % ty.lane_count());
            func.args(inst).iter().all(is_own).then_some(lanes.clone().min()?..lanes.max()? + 1)?
        }
        _ => return None,
    };
    Some(lanes.start * ty.lane_bytes()..lanes.end * ty.lane_bytes())
}

fn narrow_load(func: &mut Func, cx: &mut Context, load: Inst, readers: &[Reader]) -> Option<()> {
    let (mem, ty) = (func.op(load).mem()?, func.ty(func.result(load)));
    let lane_of = |func: &Func, reader: Inst| func.ty(func.result(reader)).lane_type();
    let unit = readers.iter().map(|&(reader, _)| lane_of(func, reader).bytes()).max()?;
    let start = readers.iter().map(|(_, bytes)| bytes.start).min()? / unit * unit;
    let size = (readers.iter().map(|(_, bytes)| bytes.end).max()? - start).next_power_of_two();
    let start = start.min(ty.bytes().checked_sub(size).filter(|&rest| rest > 0)?);
    let first = lane_of(func, readers[0].0);
    let mut b = func.before(load);
    let address = b.func.arg(load, 0);
    let narrow = b.op(Op::Load(mem.advanced(start as i32)), first.lanes(size / first.bytes()), &[address]);
    for &(reader, ref bytes) in readers {
        let result = func.ty(func.result(reader));
        let (skipped, count) = (start / result.lane_bytes(), size / result.lane_bytes());
        let whole = ty.bytes() / result.lane_bytes();
        let lanes: SmallVec<[u16; 16]> = match func.op(reader) {
            Op::Shuffle(pattern) => func.pattern(pattern).into(),
            _ => (bytes.start / result.lane_bytes()..bytes.end / result.lane_bytes()).map(|lane| lane as u16).collect(),
        };
        let moved = |&lane: &u16| if lane == ANY_LANE { lane } else { (u32::from(lane) % whole - skipped) as u16 };
        let lanes: SmallVec<[u16; 16]> = lanes.iter().map(moved).collect();
        let mut b = func.before(reader);
        let source = b.bitcast(result.lanes(count), narrow);
        let value = match (count, result.is_vector()) {
            (1, false) => source,
            (1, true) => b.splat(result, source),
            (_, false) => b.extract(source, lanes[0].into()),
            (_, true) => b.shuffle(source, source, &lanes),
        };
        func.replace(reader, &[value]);
    }
    let kept = size.div_ceil(ty.lane_bytes());
    cx.remark(func.loc(load), || format!("narrowed a load to {kept} of {} lanes", ty.lane_count()));
    Some(())
}

/// Whether a lane is plainly undefined.
fn is_undefined(func: &Func, mut vector: Value, mut lane: u32) -> bool {
    loop {
        let (op, args): (Op, Values) = func.view(vector);
        let at = match op {
            Op::Undef => return true,
            Op::Insert(inserted) if u32::from(inserted) == lane => return func.op_of(args[1]) == Op::Undef,
            Op::Shuffle(pattern) if func.pattern(pattern)[lane as usize] == ANY_LANE => return true,
            Op::Shuffle(pattern) => func.pattern(pattern)[lane as usize].into(),
            Op::Insert(_) | Op::Concat => lane,
            _ => return false,
        };
        let count = func.ty(args[0]).lane_count();
        (vector, lane) = (args[(at / count) as usize], at % count);
    }
}

fn narrow_store(func: &mut Func, store: Inst) -> Option<()> {
    let (mem, args) = (func.op(store).mem()?, func.args(store));
    let ty = func.ty(args[0]);
    let mut defined = (0..ty.lane_count()).filter(|&lane| !is_undefined(func, args[0], lane));
    if let Some(first) = defined.next() {
        let count = defined.next_back().unwrap_or(first) + 1 - first;
        if count == ty.lane_count() {
            return None;
        }
        let mut b = func.before(store);
        let skipped = first * ty.lane_bytes();
        let (mem, bytes) = (mem.advanced(skipped as i32), (count * ty.lane_bytes()) as u16);
        match (count, first) {
            (1, _) => {
                let lane = b.extract(args[0], first);
                b.effect(Op::Store(mem), &[lane, args[1]])
            }
            (_, 0) => b.effect(Op::StorePart(mem, bytes), &args),
            _ => {
                let lanes = shift_down(&mut b, args[0], skipped);
                b.effect(Op::StorePart(mem, bytes), &[lanes, args[1]])
            }
        };
    }
    func.remove(store);
    Some(())
}
