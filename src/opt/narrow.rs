//! Does integer arithmetic in narrower lanes where that gives the same bits.
//!
//! A sum of bytes that is stored as bytes needs no 32-bit lanes on the way, and takes half or a
//! quarter of the registers without them. A 32-bit product that fits 16 bits is a 16-bit product.
//!
//! ```text
//! v2 = ireduce.i8x8 (iadd (uextend.i32x8 v0), (uextend.i32x8 v1))     =>     v2 = iadd.i8x8 v0, v1
//! ```

use super::{Context, count_uses};
use crate::analysis::range::Range;
use crate::ir::types::{I16, I32};
use crate::ir::{Builder, Func, MOST_LANES, Op, Type, TypeExt, Value, Values, int_type};
use cranelift_entity::SecondaryMap;

const MOST_DEPTH: u32 = 12;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let mut uses = None;
    let mut changed = false;
    let mut insts = func.all_insts();
    insts.retain(|&inst| {
        matches!(func.op(inst).wrapping(), Op::Narrow | Op::Mul) && func.ty(func.result(inst)).is_vector()
    });
    // Whole trees first, since a product that has been rewritten is no longer part of one.
    insts.sort_by_key(|&inst| func.op(inst) != Op::Narrow);
    for inst in insts {
        let op = func.op(inst);
        let (args, ty) = (func.args(inst), func.ty(func.result(inst)));
        let value = if op == Op::Narrow {
            let tree = Tree { func, cx, uses: uses.get_or_insert_with(|| count_uses(func)) };
            let mut widths = (ty.lane_bits().ilog2()..func.ty(args[0]).lane_bits().ilog2())
                .map(|log| ty.with_lane(int_type(1 << log)));
            let is_leaf = matches!(func.op_of(args[0]), Op::ExtS | Op::ExtU);
            let Some(narrow) = widths.find(|&narrow| !is_leaf && tree.narrows(args[0], narrow, MOST_DEPTH)) else {
                continue;
            };
            let mut b = func.before(inst);
            let value = rebuild(&mut b, args[0], narrow);
            b.resize(Op::ExtU, ty.lane_type(), value)
        } else if ty.lane_type() == I32
            && 2 * ty.lane_count() <= MOST_LANES
            && is_small_product(func, func.result(inst), &args)
        {
            let mut b = func.before(inst);
            let [x, y] = [0, 1].map(|index| b.bitcast(I16.lanes(ty.lane_count() * 2), args[index]));
            let product = b.binary(Op::Mul, x, y);
            b.bitcast(ty, product)
        } else {
            continue;
        };
        func.replace(inst, &[value]);
        changed = true;
    }
    changed
}

fn is_small_product(func: &Func, product: Value, factors: &[Value]) -> bool {
    let is_shift = func.constant_of(factors[1]).is_some_and(u64::is_power_of_two);
    !is_shift && [product, factors[0], factors[1]].iter().all(|&value| Range::of(func, value).is_within(0, 0xffff))
}

struct Tree<'a, 'cx> {
    func: &'a Func,
    cx: &'a Context<'cx>,
    uses: &'a SecondaryMap<Value, u32>,
}

impl Tree<'_, '_> {
    /// Whether the low bits of `value` can be had in `narrow` lanes from narrow data, with no work done twice.
    fn narrows(&self, value: Value, narrow: Type, depth: u32) -> bool {
        let (op, args) = self.func.view(value);
        let all = |args: &[Value]| args.iter().all(|&arg| self.narrows(arg, narrow, depth - 1));
        let fit = |args: &[Value], signed: bool| {
            args.iter()
                .map(|&arg| Range::of(self.func, arg))
                .all(|range| if signed { range.fits(narrow) } else { range.is_within(0, narrow.lane_ones() as i64) })
        };
        let is_short = || {
            !self.func.ty(args[1]).is_vector()
                && self.func.constant_of(args[1]).is_some_and(|count| count < narrow.lane_bits().into())
        };
        let op = op.wrapping();
        match op {
            Op::Splat | Op::Vconst(_) => true,
            Op::ExtS | Op::ExtU => self.func.ty(args[0]).lane_bits() <= narrow.lane_bits(),
            _ if depth == 0 || self.uses[value] > 1 || args.len() < 2 => false,
            Op::Select => all(&args[1..]),
            _ if !op.is_lanewise() || !self.cx.machine.has(op, narrow, if op.is_shift() { I32 } else { narrow }) => {
                false
            }
            Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::AndNot => all(&args),
            Op::Shl => is_short() && all(&args[..1]),
            Op::ShrU | Op::ShrS => is_short() && fit(&args[..1], op == Op::ShrS) && all(&args[..1]),
            Op::MinS | Op::MaxS => fit(&args, true) && all(&args),
            Op::MinU | Op::MaxU => fit(&args, false) && all(&args),
            _ => false,
        }
    }
}

fn rebuild(b: &mut Builder, value: Value, narrow: Type) -> Value {
    let (op, args) = b.func.view(value);
    if matches!(op, Op::Splat | Op::Vconst(_) | Op::ExtS | Op::ExtU) {
        return b.op(Op::Narrow, narrow, &[value]);
    }
    let is_data = |b: &Builder, arg: Value| b.ty(arg) == b.ty(value);
    let args: Values =
        args.into_iter().map(|arg| if is_data(b, arg) { rebuild(b, arg, narrow) } else { arg }).collect();
    b.op(op.wrapping(), narrow, &args)
}
