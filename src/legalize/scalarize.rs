//! Rewrites the masked accesses that the machine lacks, or is slow at.
//!
//! - In a stack slot that does not escape, a masked store is a load, a blend and a store.
//! - Otherwise a test picks a plain access when that is safe: for a store, when all lanes are on; for a
//!   load, also when it stays on the page of a lane that is on.
//! - What is left becomes a loop over the lanes that are on.
//!
//! ```text
//! masked_store.i8x8 v0, p, m     =>     brif all(m), block1, block2
//!                                       block1:  store v0, p
//!                                       block2:  a loop over the set bits of m
//! ```

use super::scratch::{Fork, LaneLoop, Scratch};
use crate::analysis::{alias, bounds};
use crate::ir::types::{I8, I64};
use crate::ir::{Func, Inst, IntCC, Mem, Op, TypeExt, Value};
use crate::opt::Context;

/// Stores that share a test wait for the last of them, so their values stay in registers until then.
const MOST_SHARING: usize = 8;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let insts = func.all_insts();
    if cx.policy.optimize && insts.iter().any(|&inst| matches!(func.op(inst), Op::MaskedLoad(_) | Op::MaskedStore(_))) {
        unmask_inside_objects(func, cx, &insts);
    }
    let mut scratch = Scratch::default();
    let mut stores: Vec<Inst> = Vec::new();
    for inst in func.all_insts() {
        let op = func.op(inst);
        let shares = |&first: &Inst| matches!(op, Op::MaskedStore(_)) && func.arg(first, 2) == func.arg(inst, 2);
        if !op.is_pure() && (stores.len() == MOST_SHARING || !stores.first().is_some_and(shares)) {
            masked_stores(func, cx, &mut scratch, &std::mem::take(&mut stores));
        }
        match op {
            Op::MaskedStore(_) => stores.push(inst),
            Op::MaskedLoad(mem) if !is_legal(func, cx, inst) => masked_load(func, cx, &mut scratch, inst, mem),
            Op::Gather(..) | Op::Scatter(..) if !is_legal(func, cx, inst) => by_lane(func, &mut scratch, inst),
            _ => {}
        }
    }
    true
}

fn is_legal(func: &Func, cx: &Context, inst: Inst) -> bool {
    let access = func.access(inst).expect("only accesses are judged");
    let (op, ty) = (access.op, func.ty(access.data));
    cx.machine.has(op, ty, ty)
        && !matches!(op, Op::Gather(_, scale) | Op::Scatter(_, scale) if !matches!(scale, 1 | 2 | 4 | 8))
}

fn is_hot(func: &Func, cx: &Context, inst: Inst) -> bool {
    cx.policy.optimize && !func.runs_rarely(inst)
}

/// Drops the mask of an access whose whole vector is inside a slot or a variable.
fn unmask_inside_objects(func: &mut Func, cx: &mut Context, insts: &[Inst]) {
    let (aliases, mut lanes) = (cx.aliases(func), cx.lanes(func));
    for &inst in insts {
        let Some(access) = func.access(inst) else { continue };
        let (Op::MaskedLoad(mem) | Op::MaskedStore(mem), Some(mask)) = (access.op, access.mask) else { continue };
        let size = access.size(func);
        let Some(bounds) = bounds::of(func, cx.module, &lanes.address(func, &access)) else { continue };
        // A vector at a multiple of its size is inside the object if one of its lanes is.
        let is_aligned = [bounds.size, bounds.offset, bounds.step].iter().all(|part| part % size == 0);
        let is_inside = bounds.holds(&(0..size)) || mem.some_active && is_aligned;
        let may_rewrite_bytes = !cx.machine.mask_registers && aliases.is_private(alias::origin(func, &access));
        if !is_inside || access.is_write() && !may_rewrite_bytes {
            continue;
        }
        let mut b = func.before(inst);
        let old = b.op(Op::Load(mem.unmasked()), b.ty(access.data), &[access.address]);
        let loaded = access.merge.map(|merge| b.select(mask, old, merge));
        if access.is_write() {
            let blended = b.select(mask, access.data, old);
            b.effect(Op::Store(mem.unmasked()), &[blended, access.address]);
        }
        func.replace(inst, loaded.as_slice());
    }
}

/// Neighbouring stores under one mask.
fn masked_stores(func: &mut Func, cx: &Context, scratch: &mut Scratch, stores: &[Inst]) {
    let Some(&last) = stores.last() else { return };
    let costs = &cx.machine.costs;
    let is_slow = costs.masked_store > 4 * costs.store || !stores.iter().all(|&store| is_legal(func, cx, store));
    if is_slow && is_hot(func, cx, last) {
        let mask = func.arg(last, 2);
        let all_on = func.before(last).op(Op::All, I8, &[mask]);
        let fork = Fork::likely(func, last, all_on);
        for &store in stores {
            let (mem, args) = (func.op(store).mem().unwrap_or_default(), func.args(store));
            let mut b = func.before(store);
            b.go_before(fork.ends[0]);
            b.effect(Op::Store(mem.unmasked()), &args[..2]);
            func.move_before(store, fork.ends[1]);
        }
    }
    for &store in stores {
        if !is_legal(func, cx, store) {
            by_lane(func, scratch, store);
        }
    }
}

fn masked_load(func: &mut Func, cx: &Context, scratch: &mut Scratch, load: Inst, mem: Mem) {
    if !is_hot(func, cx, load) {
        return by_lane(func, scratch, load);
    }
    let (args, ty) = (func.args(load), func.ty(func.result(load)));
    let mut b = func.before(load);
    let is_safe = if mem.some_active {
        let start = b.with_constant(Op::Add, args[0], i64::from(mem.offset) as u64);
        let page = u64::from(cx.machine.page_bytes);
        let in_page = b.with_constant(Op::And, start, page - 1);
        let last = b.constant(I64, page - u64::from(ty.bytes()));
        b.icmp(IntCC::UnsignedLessThanOrEqual, in_page, last)
    } else {
        b.op(Op::All, I8, &[args[1]])
    };
    let fork = Fork::likely(func, load, is_safe);
    let mut b = func.before(fork.ends[0]);
    let whole = b.op(Op::Load(mem.unmasked()), ty, &[args[0]]);
    let merged = b.select(args[1], whole, args[2]);
    let lanes = each_lane(func, scratch, load, fork.ends[1]);
    let joined = fork.join(func, [&[merged], lanes.as_slice()]);
    func.replace(load, &joined);
}

fn by_lane(func: &mut Func, scratch: &mut Scratch, access: Inst) {
    let loaded = each_lane(func, scratch, access, access);
    func.replace(access, loaded.as_slice());
}

/// Makes an access lane by lane before `place`, and gives what it loads.
fn each_lane(func: &mut Func, scratch: &mut Scratch, inst: Inst, place: Inst) -> Option<Value> {
    let access = func.access(inst).expect("only accesses are made lane by lane");
    let ty = func.ty(access.data);
    let value = match access.merge {
        Some(merge) => merge,
        None if access.is_read() => func.intern(Op::Undef, ty),
        None => access.data,
    };
    let lanes = LaneLoop {
        is_load: access.is_read(),
        base: access.address,
        index: access.index.map(|index| index.lanes),
        scale: access.index.map_or(ty.lane_bytes(), |index| index.scale.into()),
        mask: access.mask.expect("the access is masked"),
        accesses: vec![(value, access.mem)],
    };
    scratch.each_lane(func, place, &lanes).first().copied()
}
