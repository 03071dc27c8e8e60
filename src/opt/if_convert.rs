//! Runs a cheap arm whether or not its branch is taken, when it cannot trap and has no effect.
//!
//! ```text
//! brif any(m), arm, join(x)
//! arm:  y = select(m, x + 1, x);  jump join(y)       =>       y = select(m, x + 1, x)
//! ```
//!
//! When no lane is on, the arm's blends give the old values, so nothing more is needed. Any other
//! value that the two ways disagree on takes a select on the branch's condition.

use super::{Context, blocks};
use crate::ir::{Block, Cfg, Edge, FloatCC, Func, Inst, IntCC, Op, Type, TypeExt, Value, Values};

/// What an arm may cost, in simple instructions: behind a test of lanes, and behind a uniform test,
/// which is cheaper and more predictable.
const VARYING_BUDGET: u32 = 14;
const UNIFORM_BUDGET: u32 = 3;
/// Arms nest, and an outer one is whole only once the inner one is gone.
const MOST_ROUNDS: usize = 3;
/// How many blends and masks back a value is followed.
const MOST_DEPTH: u32 = 8;

pub(crate) fn run(func: &mut Func, _: &mut Context) -> bool {
    let mut round = || {
        let cfg = Cfg::new(func);
        let converted = cfg.order().iter().rev().filter(|&&block| convert(func, &cfg, block).is_some()).count();
        if converted > 0 {
            blocks::join(func, &Cfg::new(func));
        }
        converted > 0
    };
    (0..MOST_ROUNDS).take_while(|_| round()).count() > 0
}

/// One of a branch's two ways: through a block of its own, or straight to the join.
struct Way {
    arm: Option<Block>,
    join: Block,
    args: Values,
}

fn way(func: &Func, cfg: &Cfg, edge: Edge) -> Way {
    let target = func.target(edge);
    let is_arm =
        cfg.preds(target).len() == 1 && func.params(target).is_empty() && func.op(func.terminator(target)) == Op::Jump;
    let last = if is_arm { Edge { branch: func.terminator(target), index: 0 } } else { edge };
    Way { arm: is_arm.then_some(target), join: func.target(last), args: func.edge_args(last) }
}

fn convert(func: &mut Func, cfg: &Cfg, block: Block) -> Option<()> {
    let branch = Some(func.terminator(block)).filter(|&branch| func.op(branch) == Op::Brif)?;
    let [taken, other] = [0, 1].map(|index| way(func, cfg, Edge { branch, index }));
    let arms = || [taken.arm, other.arm].into_iter().flatten();
    if taken.join != other.join || arms().any(|arm| func.is_cold(arm) && !func.is_cold(block)) {
        return None;
    }
    let condition = func.arg(branch, 0);
    let mask = func.matches(condition, Op::Any).map(|[mask]| mask);
    let budget = if mask.is_some() { VARYING_BUDGET } else { UNIFORM_BUDGET };
    let body = arms().flat_map(|arm| func.insts(arm)).filter(|&inst| func.op(inst) != Op::Jump);
    let agree = |(&a, &b): (&Value, &Value)| {
        a == b
            || mask.is_some_and(|mask| {
                without_lanes(func, a, mask, MOST_DEPTH) == without_lanes(func, b, mask, MOST_DEPTH)
            })
    };
    let mut total = 0;
    let mut insts = Vec::new();
    for inst in body {
        insts.push(inst);
        // The other arm would now run when lanes are on, so its masks no longer stop it.
        total += cost(func, inst, mask.filter(|_| func.block_of(inst) == taken.arm))?;
        (total <= budget).then_some(())?;
    }
    let agreed: Vec<bool> = taken.args.iter().zip(&other.args).map(agree).collect();
    let selected = taken.args.iter().zip(&agreed).filter(|&(_, &agreed)| !agreed);
    total += selected.map(|(&value, _)| select_cost(func.ty(value))).sum::<u32>();
    (total <= budget).then_some(())?;

    for inst in insts {
        func.move_before(inst, branch);
        forget_activity(func, inst);
    }
    let mut b = func.before(branch);
    let ways = taken.args.iter().zip(&other.args).zip(agreed);
    let args: Values =
        ways.map(|((&taken, &other), agreed)| if agreed { taken } else { b.select(condition, taken, other) }).collect();
    b.jump(taken.join, &args);
    func.remove(branch);
    arms().for_each(|arm| func.clif.layout.remove_block_and_insts(arm));
    Some(())
}

fn select_cost(ty: Type) -> u32 {
    match ty {
        _ if ty.is_vector() => 8,
        _ if ty.is_int() => 1,
        _ => 4,
    }
}

/// `None` for what must not run unless the branch is taken.
fn cost(func: &Func, inst: Inst, mask: Option<Value>) -> Option<u32> {
    let op = func.op(inst);
    let is_local = || {
        func.access(inst).is_some_and(|access| match (func.op_of(access.address), access.bytes(func)) {
            (Op::StackAddr(slot), Some(bytes)) => bytes.start >= 0 && bytes.end <= func.slot_size(slot).into(),
            _ => false,
        })
    };
    match op {
        _ if op.is_division() => {
            func.signed_constant_of(func.arg(inst, 1)).is_some_and(|divisor| divisor > 0).then_some(6)
        }
        Op::FDiv | Op::Sqrt | Op::Reduce(_) | Op::ExtractAt | Op::Permute => Some(6),
        Op::Bitcast | Op::Splat => Some(0),
        Op::Load(_) => is_local().then_some(1),
        Op::MaskedStore(_) => {
            (is_local() && without_lanes(func, func.arg(inst, 2), mask?, MOST_DEPTH).is_none()).then_some(3)
        }
        _ => op.is_pure().then_some(1),
    }
}

/// An access that has left its arm may find no lane on.
fn forget_activity(func: &mut Func, inst: Inst) {
    if let Op::MaskedStore(mem) = func.op(inst) {
        let args = func.args(inst);
        func.before(inst).effect(Op::MaskedStore(mem.unmasked()), &args);
        func.remove(inst);
    }
}

/// What a value is when no lane of `mask` is on. `None` is a mask with no lane on.
fn without_lanes(func: &Func, value: Value, mask: Value, depth: u32) -> Option<Value> {
    let is_mask = func.ty(value).is_mask();
    if value == mask || is_mask && func.constant_of(value) == Some(0) {
        return None;
    }
    let (op, args) = func.view(value);
    let operand = |index: usize| without_lanes(func, args[index], mask, depth - 1);
    match op {
        _ if depth == 0 => Some(value),
        Op::Select if func.ty(args[0]).is_mask() && operand(0).is_none() => operand(2),
        Op::MinFast | Op::MaxFast | Op::MinS | Op::MaxS | Op::MinU | Op::MaxU => {
            unchosen(func, op, &args, mask).map_or(Some(value), |arg| without_lanes(func, arg, mask, depth - 1))
        }
        Op::And | Op::AndNot if is_mask && operand(0).is_none() => None,
        Op::Or if is_mask && operand(0).is_none() => without_lanes(func, args[1], mask, depth / 2),
        Op::Or | Op::AndNot if is_mask && without_lanes(func, args[1], mask, depth / 2).is_none() => {
            without_lanes(func, args[0], mask, depth / 2)
        }
        _ => Some(value),
    }
}

/// What a minimum or a maximum is when no lane of `mask` is on, if it was a select on that mask.
fn unchosen(func: &Func, extreme: Op, args: &[Value], mask: Value) -> Option<Value> {
    let (compare, sides) = func.view(mask);
    let (min, max, less, more) = match compare {
        Op::Fcmp(FloatCC::LessThan) => (Op::MinFast, Op::MaxFast, sides[0], sides[1]),
        Op::Fcmp(FloatCC::GreaterThan) => (Op::MinFast, Op::MaxFast, sides[1], sides[0]),
        Op::Icmp(IntCC::SignedLessThan | IntCC::SignedLessThanOrEqual) => (Op::MinS, Op::MaxS, sides[0], sides[1]),
        Op::Icmp(IntCC::SignedGreaterThan | IntCC::SignedGreaterThanOrEqual) => {
            (Op::MinS, Op::MaxS, sides[1], sides[0])
        }
        Op::Icmp(IntCC::UnsignedLessThan | IntCC::UnsignedLessThanOrEqual) => (Op::MinU, Op::MaxU, sides[0], sides[1]),
        Op::Icmp(IntCC::UnsignedGreaterThan | IntCC::UnsignedGreaterThanOrEqual) => {
            (Op::MinU, Op::MaxU, sides[1], sides[0])
        }
        _ => return None,
    };
    // Of floats, the order of the operands decides what a NaN gives.
    let has = |a: Value, b: Value| args == [a, b] || matches!(compare, Op::Icmp(_)) && args == [b, a];
    (extreme == min && has(less, more)).then_some(more).or((extreme == max && has(more, less)).then_some(less))
}
