//! Turns a gather or a scatter whose lanes are neighbours into one vector access, and one whose
//! lanes all read one address into a scalar load.
//!
//! ```text
//! v3 = gather(0, splat(a) + sextend(splat(i) + [0, 1, ...]) * 4, m)   =>   v3 = masked_load(a + i * 4, m)
//! ```
//!
//! A varying index into a short local array of varying values becomes a select for each element, so
//! that the array can stay in registers.

use super::alias::data;
use super::lanes::{LaneAnalysis, Linear, near_offset};
use super::{Context, bounds};
use crate::ir::{Align, Cfg, Func, Inst, IntCC, Loops, Mem, Op, TypeExt, Values};

/// The longest array for which a compare and a blend an element beat a gather or a scatter.
const MOST_SELECTED: i64 = 6;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let mut accesses = func.all_insts();
    accesses.retain(|&inst| func.op(inst).is_indexed());
    if accesses.is_empty() {
        return false;
    }
    let loops = Loops::new(func, &Cfg::new(func));
    let mut analysis = LaneAnalysis::new(&loops, cx.policy.narrow_addresses);
    let mut changed = false;
    for inst in accesses {
        let address = analysis.address(func, inst);
        if is_simple(func, inst, &address) {
            simplify(func, &analysis, inst, &address);
            changed = true;
        } else {
            changed |= select_element(func, cx, inst, &address).is_some();
        }
    }
    changed
}

/// Whether a gather or a scatter needs no index.
pub(crate) fn is_simple(func: &Func, inst: Inst, address: &Linear) -> bool {
    let is_uniform = match func.op(inst) {
        Op::Gather(mem, _) => mem.some_active || func.constant_of(func.arg(inst, 2)) == Some(1),
        _ => false,
    };
    is_uniform && address.lanes.is_empty() && address.varying_stride(func).is_none()
        || address.is_contiguous(func, func.ty(data(func, inst)).lane_bytes())
}

/// Rewrites a gather or a scatter that [`is_simple`].
pub(crate) fn simplify(func: &mut Func, analysis: &LaneAnalysis, inst: Inst, address: &Linear) {
    let (op, args, ty) = (func.op(inst), func.args(inst), func.ty(data(func, inst)));
    let (mem, mask) = (op.mem().unwrap_or_default(), args[args.len() - 1]);
    let (is_load, is_uniform) = (matches!(op, Op::Gather(..)), address.lanes.is_empty());
    let mut b = func.before(inst);
    let base = analysis.build_uniform(&mut b, address);
    let (base, offset) = near_offset(&mut b, base, address.offset);
    let mem = Mem { offset, align: Align::BYTE, ..mem };
    let results = if is_uniform {
        let scalar = b.op(Op::Load(mem.unmasked()), ty.lane_type(), &[base]);
        Some(b.splat(ty, scalar))
    } else if is_load {
        let merge = b.undef(ty);
        Some(b.op(Op::MaskedLoad(mem), ty, &[base, mask, merge]))
    } else {
        b.effect(Op::MaskedStore(mem), &[args[0], base, mask]);
        None
    };
    func.replace(inst, results.as_slice());
}

fn select_element(func: &mut Func, cx: &Context, inst: Inst, address: &Linear) -> Option<()> {
    let (args, ty) = (func.args(inst), func.ty(data(func, inst)));
    let (index, stride) = address.sole_index(func).filter(|&(_, stride)| stride >= ty.bytes().into())?;
    let bounds = bounds::of(func, cx.module, address)
        .filter(|bounds| bounds.is_exact && bounds.offset.unsigned_abs() < 1 << 20)?;
    let in_order = (0..ty.lane_count()).all(|lane| address.lane(lane) == i64::from(lane * ty.lane_bytes()));
    let is_whole = |bytes: i64| bytes % i64::from(ty.bytes()) == 0;
    let is_local = matches!(func.op_of(bounds.object), Op::StackAddr(_));
    if !in_order
        || !is_local
        || ![stride, bounds.offset, bounds.size].into_iter().all(is_whole)
        || bounds.size / stride > MOST_SELECTED
        || func.ty(index).lane_bits() < 32
    {
        return None;
    }
    let (is_load, mask) = (matches!(func.op(inst), Op::Gather(..)), args[args.len() - 1]);
    let mut b = func.before(inst);
    let mut loaded = is_load.then(|| b.undef(ty));
    for offset in (bounds.offset.rem_euclid(stride)..bounds.size).step_by(stride as usize) {
        let element = b.constant(b.ty(index), ((offset - bounds.offset) / stride) as u64);
        let (is_this, mem) = (b.icmp(IntCC::Equal, index, element), Mem::at(offset as i32));
        if let Some(loaded) = &mut loaded {
            let value = b.op(Op::Load(mem), ty, &[bounds.object]);
            *loaded = b.select(is_this, value, *loaded);
        } else {
            let mask = b.binary(Op::And, mask, is_this);
            b.effect(Op::MaskedStore(mem), &[args[0], bounds.object, mask]);
        }
    }
    func.replace(inst, loaded.as_slice());
    Some(())
}

/// Sums each plain access's address anew, from the outermost loop's terms inwards. What a loop does not
/// change can then leave it, and neighbouring accesses share a register.
pub(crate) fn reassociate(func: &mut Func, cx: &mut Context) -> bool {
    let loops = Loops::new(func, &Cfg::new(func));
    let mut analysis = LaneAnalysis::new(&loops, cx.policy.narrow_addresses);
    let mut changed = false;
    for inst in func.all_insts() {
        let mut op = func.op(inst);
        let Some(at) = op.address_operand().filter(|_| !op.is_indexed()) else {
            continue;
        };
        let mut args = func.args(inst);
        if !matches!(func.op_of(args[at]), Op::Add | Op::Sub) {
            continue;
        }
        let address = analysis.address(func, inst);
        let types: Vec<_> = func.results(inst).iter().map(|&result| func.ty(result)).collect();
        let mut b = func.before(inst);
        let base = analysis.build_uniform(&mut b, &address);
        let (base, offset) = near_offset(&mut b, base, address.offset);
        args[at] = base;
        op.mem_mut().into_iter().for_each(|mem| mem.offset = offset);
        let new = b.inst(op, &types, &args);
        func.replace(inst, &Values::from_slice(func.results(new)));
        changed = true;
    }
    changed
}
