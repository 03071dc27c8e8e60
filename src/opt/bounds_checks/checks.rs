//! Builds the test before an access: a quick one that may be too strict, and behind that a cold one that is exact.
//!
//! ```text
//! a[i], a[3 * i + 1]      one scalar comparison of the lowest lane's offset, as if all lanes were on
//! a[index]                one unsigned comparison of the index with a count, which a loop computes once
//! ```

use super::calls::Run;
use super::objects::Object;
use super::sites::Site;
use crate::ir::types::{I8, I32, I64};
use crate::ir::{Block, Builder, Func, Inst, IntCC, Op, TypeExt, Value};
use crate::source::Trap;

/// A negative constant in an index, as in `a[j - 1]`, needs no exact test if it is above minus this.
const MOST_BIAS: i64 = 1 << 20;

/// The offsets at which so many bytes are inside an object are those below this.
pub(super) fn limit(b: &mut Builder, object: &Object, bytes: i64) -> Value {
    let room = b.with_constant(Op::Sub, object.bytes, bytes as u64 - 1);
    b.with_constant(Op::MaxS, room, 0)
}

/// Whether something is outside all of its objects. `is_outside` gets each, and the offset from that one's start.
fn outside_all(
    b: &mut Builder,
    objects: &[Object],
    offset: Value,
    mut is_outside: impl FnMut(&mut Builder, &Object, Value) -> Value,
) -> Value {
    let mut all = is_outside(b, &objects[0], offset);
    for object in &objects[1..] {
        let distance = b.binary(Op::Sub, objects[0].start, object.start);
        let own_offset = b.binary(Op::Add, offset, distance);
        let this = is_outside(b, object, own_offset);
        all = b.binary(Op::And, all, this);
    }
    all
}

/// Goes to a new cold block before an instruction if a condition holds. Gives that block, and the instruction's.
fn branch_before(func: &mut Func, inst: Inst, condition: Value) -> (Block, Block) {
    let (loc, block) = (func.loc(inst), func.block_of(inst).expect("the instruction is in a block"));
    let (rest, cold) = (func.split_block(inst), func.add_block());
    func.set_cold(cold);
    let mut b = func.at_end(block);
    b.loc = loc;
    b.brif(condition, (cold, &[]), (rest, &[]));
    (cold, rest)
}

/// Ends an empty block with a failure that has an instruction's place.
fn fail_in(func: &mut Func, block: Block, inst: Inst, trap: Trap, object: Option<&Object>) {
    let message = func.intern(object.map_or(Op::Const(0), |object| Op::SymbolAddr(object.message)), I64);
    let loc = func.loc(inst);
    let mut b = func.at_end(block);
    b.loc = loc;
    b.effect(Op::Fail(trap.number()), &[message]);
    b.effect(Op::Trap, &[]);
}

pub(super) fn before_site(func: &mut Func, site: &Site) {
    let mut b = func.before(site.inst);
    let (loc, quick) = (b.loc, quick_test(&mut b, site));
    let mut suspect = quick.unwrap_or_else(|| exact_test(&mut b, site));
    if let Some(exemption) = site.exemption {
        let never = b.constant(I8, 0);
        suspect = b.select(exemption, never, suspect);
    }
    let (mut failure, rest) = branch_before(func, site.inst, suspect);
    if quick.is_some() && site.mask.is_some() {
        let exact = std::mem::replace(&mut failure, func.add_block());
        func.set_cold(failure);
        let mut b = func.at_end(exact);
        b.loc = loc;
        let is_outside = exact_test(&mut b, site);
        b.brif(is_outside, (failure, &[]), (rest, &[]));
    }
    fail_in(func, failure, site.inst, Trap::OutOfBounds, site.objects.first());
}

/// Whether a site may be outside its objects. For one with no mask, it is exact.
fn quick_test(b: &mut Builder, site: &Site) -> Option<Value> {
    let (lowest, bytes) = site.extent()?;
    if site.varying.is_empty() {
        let offset = site.uniform_part(b, lowest);
        return Some(outside_all(b, &site.objects, offset, |b, object, offset| {
            let limit = limit(b, object, bytes);
            b.icmp(IntCC::UnsignedGreaterThanOrEqual, offset, limit)
        }));
    }
    let ([term], [object], Some(mask)) = (&site.varying[..], &site.objects[..], site.mask) else { return None };
    if !(1..MOST_BIAS).contains(&term.factor) {
        return None;
    }
    let constant = site.offset.wrapping_add(lowest);
    let bias =
        if (-MOST_BIAS..0).contains(&constant) { constant.unsigned_abs().div_ceil(term.factor as u64) } else { 0 };

    // The indices from `bias` on are good, and there are `count` of them.
    let (first, limit) = (site.uniform_part(b, lowest + bias as i64 * term.factor), limit(b, object, bytes));
    let first = b.binary(Op::MinU, first, limit);
    let room = b.binary(Op::Sub, limit, first);
    let rounded_up = b.with_constant(Op::Add, room, term.factor as u64 - 1);
    let mut count = b.with_constant(Op::DivU, rounded_up, term.factor as u64);
    let mut index = term.value;
    if b.ty(index).lane_bits() < 64 {
        index = b.resize(term.reading.extension(), I32, index);
        count = b.with_constant(Op::MinU, count, (1 << 31) - bias);
        count = b.resize(Op::ExtU, I32, count);
    }
    let (index, count) = (b.with_constant(Op::Sub, index, bias), b.splat(b.ty(index), count));
    let outside = b.icmp(IntCC::UnsignedGreaterThanOrEqual, index, count);
    Some(any_of(b, mask, outside))
}

fn any_of(b: &mut Builder, mask: Value, condition: Value) -> Value {
    let lanes = b.binary(Op::And, mask, condition);
    b.op(Op::Any, I8, &[lanes])
}

/// Whether a lane that is on is outside the objects.
fn exact_test(b: &mut Builder, site: &Site) -> Value {
    let mask = site.mask.expect("a site with no mask has no lanes, so its quick test is exact");
    let wide = I64.lanes(b.ty(mask).lane_count());
    let (uniform, varying) = (site.uniform_part(b, 0), site.varying_part(b, wide));
    let outside = outside_all(b, &site.objects, uniform, |b, object, uniform| {
        let limit = limit(b, object, site.bytes);
        let (uniform, limit) = (b.splat(wide, uniform), b.splat(wide, limit));
        let offsets = b.binary(Op::Add, uniform, varying);
        b.icmp(IntCC::UnsignedGreaterThanOrEqual, offsets, limit)
    });
    any_of(b, mask, outside)
}

pub(super) fn before_run(func: &mut Func, (run, objects): &(Run, Vec<Object>)) {
    let mut b = func.before(run.inst);
    let offset = b.binary(Op::Sub, run.address, objects[0].start);
    let outside = outside_all(&mut b, objects, offset, |b, object, offset| {
        let start = b.binary(Op::MinU, offset, object.bytes);
        let room = b.binary(Op::Sub, object.bytes, start);
        b.icmp(IntCC::UnsignedGreaterThan, run.bytes, room)
    });
    let (low_bits, zero) = (b.with_constant(Op::And, run.address, run.align - 1), b.constant(I64, 0));
    let is_misaligned = b.icmp(IntCC::NotEqual, low_bits, zero);
    let is_wrong = b.binary(Op::Or, outside, is_misaligned);
    let (failure, _) = branch_before(func, run.inst, is_wrong);
    fail_in(func, failure, run.inst, Trap::OutOfBounds, objects.first());
}

/// The front end's own check of a division may have been dropped on a false promise, and the machine would then trap.
pub(super) fn before_divisions(func: &mut Func) {
    for inst in func.all_insts() {
        if !func.may_trap(inst) || func.ty(func.result(inst)).is_vector() {
            continue;
        }
        let ([dividend, divisor], ty) = (func.operands(inst), func.ty(func.result(inst)));
        let equals = |func: &mut Func, value: Value, bits: u64| {
            let constant = func.constant(ty, bits);
            func.before(inst).icmp(IntCC::Equal, value, constant)
        };
        let mut tests = vec![(equals(func, divisor, 0), Trap::DivisionByZero)];
        if matches!(func.op(inst), Op::DivS | Op::RemS) {
            let (negates, is_least) = (equals(func, divisor, u64::MAX), equals(func, dividend, 1 << (ty.bits() - 1)));
            tests.push((func.before(inst).binary(Op::And, negates, is_least), Trap::Overflow));
        }
        for (condition, trap) in tests {
            let (failure, _) = branch_before(func, inst, condition);
            fail_in(func, failure, inst, trap, None);
        }
    }
}
