//! Computes only the low lanes where a constant mask turns the others off, as in a `foreach` shorter than the gang.
//!
//! First each such access becomes one of a narrower vector, with no mask if its lanes are all on. Then, from the stores
//! backwards, each operation of which only the low lanes are used becomes narrow too.
//!
//! ```text
//! v1 = masked_load.f32x8 p, [1 1 1 1 0 0 0 0]              v1 = load.f32x4 p
//! masked_store (fadd v1, v1), q, [1 1 1 1 0 0 0 0]    =>   store (fadd v1, v1), q
//! ```
//!
//! Each narrow value is padded back to its old type, and each use takes the low part of that. Folding cancels the two.

use super::{Context, count_uses};
use crate::ir::{Access, Builder, Func, Inst, Node, Op, TypeExt, Value, Values};
use rustc_hash::FxHashMap;

/// How many enclosing masks are searched for a constant one.
const MOST_DEPTH: u32 = 4;

/// The uses of a vector that take only its low part.
#[derive(Clone, Copy, Default)]
struct LowUses {
    count: u32,
    /// The most lanes that one of them takes.
    lanes: u32,
}

impl LowUses {
    fn add(&mut self, lanes: u32) {
        self.count += 1;
        self.lanes = self.lanes.max(lanes);
    }
}

type Demands = FxHashMap<Value, LowUses>;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let is_masked = |inst: Inst| matches!(func.op(inst), Op::MaskedLoad(_) | Op::MaskedStore(_));
    let has_plan = |inst: Inst| func.access(inst).is_some_and(|access| Plan::of(func, &access).is_some());
    if !func.each_inst().any(|inst| is_masked(inst) && has_plan(inst) || func.op(inst) == Op::Part(0)) {
        return false;
    }
    let mut changed = false;
    let uses = count_uses(func);
    let mut demands = Demands::default();
    for &block in cx.cfg(func).order().iter().rev() {
        for inst in func.insts(block).rev().collect::<Vec<_>>() {
            let op = func.op(inst);
            if let Some(access) = func.access(inst) {
                if let Some(plan) = Plan::of(func, &access) {
                    narrow_access(func, &access, plan, &mut demands);
                    changed = true;
                }
            } else if op == Op::Part(0)
                && let Node::Part { vector, .. } = func.node_of(func.result(inst))
            {
                // An earlier run may have stopped here, at the result of a loop that has since been unrolled.
                demands.entry(vector).or_default().add(func.ty(func.result(inst)).lane_count());
            } else if op.is_lanewise()
                && let Some(&LowUses { count, lanes }) = demands.get(&func.result(inst))
                && count == uses[func.result(inst)]
            {
                narrow_operation(func, inst, lanes, &mut demands);
                changed = true;
            }
        }
    }
    changed
}

/// What becomes of a masked load or store.
#[derive(Clone, Copy)]
struct Plan {
    /// How many lanes its vector keeps.
    lanes: u32,
    /// If its mask is a constant whose first lanes are on and whose others are off, how many are on.
    leading: Option<u32>,
}

impl Plan {
    fn of(func: &Func, access: &Access) -> Option<Self> {
        let (Op::MaskedLoad(_) | Op::MaskedStore(_), Some(mask)) = (access.op, access.mask) else { return None };
        let all_lanes = func.ty(mask).lane_count();
        let reach = reach(func, mask, MOST_DEPTH);
        if reach == 0 || reach == all_lanes {
            return None;
        }
        let lanes = reach.next_power_of_two().max(2);
        let is_leading = func.constant_lanes(mask).is_some_and(|bits| !bits[..reach as usize].contains(&0));
        let leading = if is_leading { Some(reach) } else { None };
        if lanes < all_lanes || is_leading { Some(Self { lanes, leading }) } else { None }
    }
}

/// The number of a mask's lanes up to the last that may be on.
fn reach(func: &Func, mask: Value, depth: u32) -> u32 {
    match func.node_of(mask) {
        Node::And { a, b } if depth > 0 => reach(func, a, depth - 1).min(reach(func, b, depth - 1)),
        Node::AndNot { a, .. } if depth > 0 => reach(func, a, depth - 1),
        Node::MaskFromBits { bits } if let Some(bits) = func.constant_of(bits) => {
            (u64::BITS - bits.leading_zeros()).min(func.ty(mask).lane_count())
        }
        _ => func.ty(mask).lane_count(),
    }
}

/// The low lanes of an operand. A scalar, such as the count of a shift, stays as it is.
fn low_part(b: &mut Builder, operand: Value, lanes: u32, demands: &mut Demands) -> Value {
    if b.ty(operand).lane_count() <= lanes {
        return operand;
    }
    demands.entry(operand).or_default().add(lanes);
    b.part(operand, lanes, 0)
}

fn narrow_operation(func: &mut Func, inst: Inst, lanes: u32, demands: &mut Demands) {
    let (op, args, ty) = (func.op(inst), func.args(inst), func.ty(func.result(inst)));
    let mut b = func.before(inst);
    let args: Values = args.into_iter().map(|arg| low_part(&mut b, arg, lanes, demands)).collect();
    let narrow = b.op(op, ty.lanes(lanes), &args);
    let padded = b.fit(narrow, ty.lane_count());
    func.lose_for_debugger(func.result(inst));
    func.replace(inst, &[padded]);
}

fn narrow_access(func: &mut Func, access: &Access, Plan { lanes, leading }: Plan, demands: &mut Demands) {
    let (ty, mask) = (func.ty(access.data), access.mask.expect("the access is masked"));
    let narrow_type = ty.lanes(lanes);
    let plain = access.mem.unmasked();
    let bytes = |count: u32| (count * ty.lane_bytes()) as u16;
    let mut b = func.before(access.inst);

    let Some(merge) = access.merge else {
        let value = low_part(&mut b, access.data, lanes, demands);
        match leading {
            Some(count) if count == lanes => b.effect(Op::Store(plain), &[value, access.address]),
            Some(count) => b.effect(Op::StorePart(plain, bytes(count)), &[value, access.address]),
            None => {
                let mask = low_part(&mut b, mask, lanes, demands);
                b.effect(access.op, &[value, access.address, mask])
            }
        };
        return func.remove(access.inst);
    };

    let needs_merge = b.func.op_of(merge) != Op::Undef;
    let narrow = match leading {
        Some(count) if count == lanes => b.op(Op::Load(plain), narrow_type, &[access.address]),
        Some(count) => b.op(Op::LoadPart(plain, bytes(count)), narrow_type, &[access.address]),
        None => {
            // The merge below uses the whole mask, so this is then not its only kind of use.
            let mask = if needs_merge { b.part(mask, lanes, 0) } else { low_part(&mut b, mask, lanes, demands) };
            let undefined = b.undef(narrow_type);
            b.op(access.op, narrow_type, &[access.address, mask, undefined])
        }
    };
    let mut loaded = b.fit(narrow, ty.lane_count());
    if needs_merge {
        loaded = b.select(mask, loaded, merge);
    }
    func.replace(access.inst, &[loaded]);
}
