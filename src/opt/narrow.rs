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
use crate::ir::{Builder, Func, Inst, MOST_LANES, Machine, Op, Type, TypeExt, Value, Values, int_type};
use cranelift_entity::SecondaryMap;

/// How many operations back from a narrowing its expression is followed.
const MOST_DEPTH: u32 = 12;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let vector_insts = |op: Op| -> Vec<Inst> {
        func.each_inst()
            .filter(|&inst| func.op(inst).wrapping() == op && func.ty(func.result(inst)).is_vector())
            .collect()
    };
    let (narrowings, products) = (vector_insts(Op::Narrow), vector_insts(Op::Mul));
    let uses = if narrowings.is_empty() { SecondaryMap::new() } else { count_uses(func) };
    let mut changed = false;
    // Whole expressions first, since a product that has been rewritten is no longer part of one.
    for inst in narrowings {
        changed |= narrow_expression(func, cx.machine, &uses, inst);
    }
    for inst in products {
        changed |= narrow_product(func, inst);
    }
    changed
}

/// Computes what an `ireduce` narrows in the narrowest lanes that give the same low bits.
fn narrow_expression(func: &mut Func, machine: &Machine, uses: &SecondaryMap<Value, u32>, inst: Inst) -> bool {
    let ([wide], ty) = (func.operands(inst), func.ty(func.result(inst)));
    if matches!(func.op_of(wide), Op::ExtS | Op::ExtU) {
        return false;
    }
    let mut candidates =
        (ty.lane_bits().ilog2()..func.ty(wide).lane_bits().ilog2()).map(|log| ty.with_lane(int_type(1 << log)));
    let Some(narrow) = candidates.find(|&narrow| Search { func, machine, uses, narrow }.can_narrow(wide, MOST_DEPTH))
    else {
        return false;
    };
    let mut b = func.before(inst);
    let value = rebuild(&mut b, wide, narrow);
    let value = b.resize(Op::ExtU, ty.lane_type(), value);
    func.replace(inst, &[value]);
    true
}

/// Multiplies 32-bit lanes as pairs of 16-bit ones, if all the high halves are 0, the product's too.
fn narrow_product(func: &mut Func, inst: Inst) -> bool {
    let ([x, y], product) = (func.operands(inst), func.result(inst));
    let ty = func.ty(product);
    let becomes_shift = func.constant_of(y).is_some_and(u64::is_power_of_two);
    let is_small = |value: Value| Range::of(func, value).is_within(0, 0xffff);
    if ty.lane_type() != I32
        || 2 * ty.lane_count() > MOST_LANES
        || becomes_shift
        || ![product, x, y].into_iter().all(is_small)
    {
        return false;
    }
    let mut b = func.before(inst);
    let [x, y] = [x, y].map(|factor| b.bitcast(I16.lanes(2 * ty.lane_count()), factor));
    let halves = b.binary(Op::Mul, x, y);
    let value = b.bitcast(ty, halves);
    func.replace(inst, &[value]);
    true
}

struct Search<'a> {
    func: &'a Func,
    machine: &'a Machine,
    uses: &'a SecondaryMap<Value, u32>,
    narrow: Type,
}

impl Search<'_> {
    /// Whether the low bits of a value can be had in narrow lanes from narrow data, with no work done twice.
    fn can_narrow(&self, value: Value, depth: u32) -> bool {
        let (func, narrow) = (self.func, self.narrow);
        let (op, args) = func.view(value);
        let op = op.wrapping();
        let narrows = |operand: Value| self.can_narrow(operand, depth - 1);
        let fits_signed = |operand: Value| Range::of(func, operand).fits(narrow);
        let fits_unsigned = |operand: Value| Range::of(func, operand).is_within(0, narrow.lane_ones() as i64);
        let is_short = |count: Value| {
            !func.ty(count).is_vector()
                && func.constant_of(count).is_some_and(|count| count < narrow.lane_bits().into())
        };
        match (op, &args[..]) {
            (Op::Splat | Op::Vconst(_), _) => true,
            (Op::ExtS | Op::ExtU, &[source]) => func.ty(source).lane_bits() <= narrow.lane_bits(),
            _ if depth == 0 || self.uses[value] > 1 || !op.is_lanewise() => false,
            (Op::Select, &[_, taken, other]) => narrows(taken) && narrows(other),
            _ if !self.machine.has(op, narrow, if op.is_shift() { I32 } else { narrow }) => false,
            // The low bits of these depend on the operands' low bits alone.
            (Op::Add | Op::Sub | Op::Mul | Op::And | Op::Or | Op::Xor | Op::AndNot, &[a, b]) => {
                narrows(a) && narrows(b)
            }
            (Op::Shl, &[a, count]) => is_short(count) && narrows(a),
            // These need their operands whole.
            (Op::ShrU, &[a, count]) => is_short(count) && fits_unsigned(a) && narrows(a),
            (Op::ShrS, &[a, count]) => is_short(count) && fits_signed(a) && narrows(a),
            (Op::MinS | Op::MaxS, &[a, b]) => fits_signed(a) && fits_signed(b) && narrows(a) && narrows(b),
            (Op::MinU | Op::MaxU, &[a, b]) => fits_unsigned(a) && fits_unsigned(b) && narrows(a) && narrows(b),
            _ => false,
        }
    }
}

/// Builds an expression that can be narrowed again, in narrow lanes. Folding removes the conversions at its leaves.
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
