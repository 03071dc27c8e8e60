//! Runs a cheap arm whether or not its branch is taken, when it cannot trap and has no effect.
//!
//! ```text
//! brif any(m), arm, join(x)
//! arm:  y = select(m, x + 1, x);  jump join(y)       =>       y = select(m, x + 1, x)
//! ```
//!
//! When no lane is on, the arm's blends give the old values, so nothing more is needed. Any other
//! value that the two ways disagree on takes a select on the branch's condition.
//!
//! Late in the pipeline, an arm may also load, if all that it gives is a mask inside `m`, as the right side of
//! `t > 0 && t < ray.far` does. Its loads then take `m` as their mask.

use super::{Context, blocks, debug};
use crate::analysis::bounds;
use crate::analysis::masks::{self, WhenOff, when_off};
use crate::ir::{Block, Cfg, Class, Edge, Func, Inst, Machine, Module, Node, Op, Type, TypeExt, Value, Values};

/// What an arm may cost, in simple instructions: behind a test of lanes, and behind a uniform test,
/// which is cheaper and more predictable.
const VARYING_BUDGET: u32 = 14;
const UNIFORM_BUDGET: u32 = 4;
/// Arms nest, and an outer one is whole only once the inner one is gone.
const MOST_ROUNDS: usize = 3;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    convert(func, cx, false)
}

/// Also masks loads. Other passes can do less with those, so this runs when they have forwarded what they can.
pub(crate) fn run_with_loads(func: &mut Func, cx: &mut Context) -> bool {
    convert(func, cx, true)
}

fn convert(func: &mut Func, cx: &mut Context, may_mask_loads: bool) -> bool {
    for round in 0..MOST_ROUNDS {
        let cfg = cx.cfg(func);
        let mut converted = false;
        for &block in cfg.order().iter().rev() {
            let Some(mut diamond) = Diamond::at(func, &cfg, block) else { continue };
            diamond.masks_loads = may_mask_loads && diamond.can_mask_loads(func, cx.machine);
            if diamond.is_cheap(func, cx.module) {
                diamond.flatten(func, cx.module);
                converted = true;
            }
        }
        if !converted {
            return round > 0;
        }
        let cfg = cx.renew_cfg(func);
        blocks::join(func, &cfg);
        cx.analyses.forget_all();
    }
    true
}

/// One of a branch's two ways: through a block of its own, or straight to the join.
struct Way {
    arm: Option<Block>,
    join: Block,
    args: Values,
}

impl Way {
    fn along(func: &Func, cfg: &Cfg, edge: Edge) -> Self {
        let (target, last) = (func.target(edge), func.terminator(func.target(edge)));
        let is_arm = cfg.preds(target).len() == 1 && func.params(target).is_empty() && func.op(last) == Op::Jump;
        let into_join = if is_arm { Edge::of_jump(last) } else { edge };
        Self { arm: is_arm.then_some(target), join: func.target(into_join), args: func.edge_args(into_join) }
    }

    /// The arm's instructions, without its jump.
    fn body<'f>(&self, func: &'f Func) -> impl Iterator<Item = Inst> + use<'f> {
        self.arm.into_iter().flat_map(|arm| func.insts(arm)).filter(|&inst| func.op(inst) != Op::Jump)
    }
}

/// A branch whose two ways meet again at once.
struct Diamond {
    branch: Inst,
    condition: Value,
    /// The mask, if the condition is that any of its lanes is on.
    mask: Option<Value>,
    taken: Way,
    other: Way,
    /// Whether the loads of the taken way are to get `mask`.
    masks_loads: bool,
}

impl Diamond {
    /// The diamond that a block ends in, unless an arm is rarer than the block.
    fn at(func: &Func, cfg: &Cfg, block: Block) -> Option<Self> {
        let branch = func.terminator(block);
        let condition = func.branch_condition(branch)?;
        let way = |holds: bool| Way::along(func, cfg, Edge::of_outcome(branch, holds));
        let (taken, other) = (way(true), way(false));
        let has_rare_arm =
            [taken.arm, other.arm].into_iter().flatten().any(|arm| func.is_cold(arm) && !func.is_cold(block));
        let mask = func.matches(condition, Op::Any).map(|[mask]| mask);
        let is_diamond = taken.join == other.join && !has_rare_arm;
        is_diamond.then_some(Self { branch, condition, mask, taken, other, masks_loads: false })
    }

    /// Whether nothing could tell if the taken way loaded only the lanes of the mask.
    fn can_mask_loads(&self, func: &Func, machine: &Machine) -> bool {
        let Some(mask) = self.mask.filter(|&mask| func.ty(mask).is_mask() && self.other.arm.is_none()) else {
            return false;
        };
        let stays_in_lanes = |inst: Inst| match func.op(inst) {
            Op::Load(mem) => {
                let ty = func.ty(func.result(inst));
                ty.lane_count() == func.ty(mask).lane_count() && machine.has(Op::MaskedLoad(mem), ty, ty)
            }
            Op::Splat => true,
            op => matches!(op.class(), Class::Lanewise | Class::Commutative | Class::Convert),
        };
        let is_unseen = |(&taken, &other): (&Value, &Value)| taken == other || masks::is_inside(func, taken, mask);
        self.taken.args.iter().zip(&self.other.args).all(is_unseen) && self.taken.body(func).all(stays_in_lanes)
    }

    /// Whether both arms can always run, at a cost within the budget.
    fn is_cheap(&self, func: &Func, module: &Module) -> bool {
        let budget = if self.mask.is_some() { VARYING_BUDGET } else { UNIFORM_BUDGET };
        let mut total = 0;
        // The other arm would now run when lanes are on, so the mask no longer stops its stores.
        for (way, mask) in [(&self.taken, self.mask), (&self.other, None)] {
            for inst in way.body(func) {
                let is_masked = self.masks_loads && matches!(func.op(inst), Op::Load(_));
                match cost_to_speculate(func, module, inst, mask).or(is_masked.then_some(2)) {
                    Some(cost) if total + cost <= budget => total += cost,
                    _ => return false,
                }
            }
        }
        for (&taken, &other) in self.taken.args.iter().zip(&self.other.args) {
            if self.needs_select(func, taken, other) {
                total += select_cost(func.ty(taken));
            }
        }
        total <= budget
    }

    /// Whether the value of the taken way may differ from the other's, when the branch is not taken.
    fn needs_select(&self, func: &Func, taken: Value, other: Value) -> bool {
        taken != other && self.mask.is_none_or(|mask| when_off(func, taken, mask) != when_off(func, other, mask))
    }

    fn flatten(self, func: &mut Func, module: &Module) {
        let insts: Vec<Inst> = self.taken.body(func).chain(self.other.body(func)).collect();
        debug::arms::move_before_branch(func, &insts, self.branch, self.mask);
        for inst in insts {
            if let (Node::Load { mem, address }, Some(mask)) = (func.node(inst), self.mask)
                && !is_inside_slot(func, module, inst)
            {
                let mut b = func.before(inst);
                let ty = b.ty(b.func.result(inst));
                let zeros = b.constant(ty, 0);
                let loaded = b.op(Op::MaskedLoad(mem.unmasked()), ty, &[address, mask, zeros]);
                func.replace(inst, &[loaded]);
                continue;
            }
            // A store that has left its arm may find no lane on.
            if let Node::MaskedStore { mem, value, address, mask } = func.node(inst) {
                func.before(inst).effect(Op::MaskedStore(mem.unmasked()), &[value, address, mask]);
                func.remove(inst);
            }
        }
        let mut b = func.before(self.branch);
        let mut args = Values::new();
        for (&taken, &other) in self.taken.args.iter().zip(&self.other.args) {
            let needs_select = self.needs_select(b.func, taken, other);
            args.push(if needs_select { b.select(self.condition, taken, other) } else { taken });
        }
        b.jump(self.taken.join, &args);
        func.remove(self.branch);
        for arm in [self.taken.arm, self.other.arm].into_iter().flatten() {
            func.remove_block(arm);
        }
    }
}

fn select_cost(ty: Type) -> u32 {
    match ty {
        _ if ty.is_vector() => 8,
        _ if ty.is_int() => 1,
        _ => 4,
    }
}

/// Whether an instruction is an access to a slot that cannot fault.
fn is_inside_slot(func: &Func, module: &Module, inst: Inst) -> bool {
    let Some(access) = func.access(inst) else { return false };
    matches!(func.op_of(access.address), Op::StackAddr(_)) && bounds::cannot_fault(func, module, &access)
}

/// `None` for what must not run unless its branch is taken. When it is not, no lane of `mask` is on.
fn cost_to_speculate(func: &Func, module: &Module, inst: Inst, mask: Option<Value>) -> Option<u32> {
    let is_local = || is_inside_slot(func, module, inst);
    match func.node(inst) {
        Node::FDiv { .. } | Node::Sqrt { .. } | Node::Reduce { .. } | Node::ExtractAt { .. } | Node::Permute { .. } => {
            Some(6)
        }
        Node::Bitcast { .. } | Node::Splat { .. } | Node::Coherent { .. } => Some(0),
        Node::Load { .. } => is_local().then_some(1),
        Node::MaskedStore { mask: own, .. } => {
            let writes_nothing = mask.is_some_and(|mask| when_off(func, own, mask) == WhenOff::Empty);
            (writes_nothing && is_local()).then_some(3)
        }
        _ if func.may_trap(inst) || !func.op(inst).is_pure() => None,
        _ if func.op(inst).is_division() => Some(6),
        _ => Some(1),
    }
}
