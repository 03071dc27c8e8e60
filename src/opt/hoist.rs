//! Moves what a loop does not change to before the loop.
//!
//! A load moves only if nothing in the loop may write its bytes, and it cannot fault or would have
//! run anyway. Little leaves a block that rarely runs, since it would only hold a register.
//!
//! ```text
//! block1:  v1 = splat (load p)              block0:  v1 = splat (load p)
//!          v2 = fmul v0, v1          =>     block1:  v2 = fmul v0, v1
//!          brif v3, block1, block2                   brif v3, block1, block2
//! ```

use super::Context;
use super::blocks::{preheader, retain_params};
use crate::analysis::alias::{self, Aliases};
use crate::analysis::dependence::Effect;
use crate::analysis::{bounds, float_mode};
use crate::ir::{Access, Block, Cfg, Class, Edge, Func, Inst, Loop, Loops, Op, Origin, Value};

/// In instructions, what is worth running before every loop in case the loop needs it.
const SHORT_ARM: usize = 24;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    if loops.all.is_empty() {
        return false;
    }
    for this in loops.all.keys() {
        preheader(func, &cfg, &loops, this);
    }
    if func.blocks().count() != cfg.order().len() {
        cx.analyses.forget_all();
    }
    let (cfg, loops, aliases) = (cx.cfg(func), cx.loops(func), cx.aliases(func));
    // Inner loops come first, so what leaves one may go on to leave the next.
    for (this, data) in &loops.all {
        let before_loop = func.terminator(cfg.dominator(data.header));
        let effects = Effects::of(func, cx, &data.blocks);
        Hoister { func, cx, cfg: &cfg, loops: &loops, aliases: &aliases, this, before_loop, effects }.hoist();
    }
    true
}

/// What a loop does besides computing values.
#[derive(Default)]
struct Effects {
    written: Vec<Origin>,
    /// A call may never return, so nothing after one is sure to run.
    has_barrier: bool,
    changes_float_mode: bool,
}

impl Effects {
    fn of(func: &Func, cx: &Context, blocks: &[Block]) -> Self {
        let mut effects = Self::default();
        for inst in blocks.iter().flat_map(|&block| func.insts(block)).filter(|&inst| func.op(inst).may_write()) {
            let written = Effect::of(func, cx.calls, inst).filter(Effect::may_write).map(|write| write.origin(func));
            effects.written.extend(written.filter(|origin| !effects.written.contains(origin)));
            effects.has_barrier |= func.op(inst).class() == Class::Barrier;
            effects.changes_float_mode |= cx.calls.set_float_mode && float_mode::may_change(func.op(inst));
        }
        effects
    }
}

/// The work on one loop.
struct Hoister<'a, 'cx> {
    func: &'a mut Func,
    cx: &'a Context<'cx>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    aliases: &'a Aliases<'cx>,
    this: Loop,
    /// The jump that ends the preheader.
    before_loop: Inst,
    effects: Effects,
}

impl Hoister<'_, '_> {
    fn hoist(&mut self) {
        let (loops, header) = (self.loops, self.loops.all[self.this].header);
        // The blocks in which a trip can end, by leaving the loop or by going round it.
        let mut ends = loops.all[self.this].blocks.clone();
        ends.retain(|&block| {
            let goes_round = self.func.edges(block).any(|edge| self.func.target(edge) == header);
            goes_round || loops.is_left_from(self.func, self.this, block)
        });
        for block in loops.own_blocks(self.this) {
            if self.func.is_cold(block) && !self.is_short_fixed_arm(block) {
                continue;
            }
            self.hoist_choices(block);
            let always_runs = !self.effects.has_barrier && ends.iter().all(|&end| self.cfg.dominates(block, end));
            let mut next = self.func.insts(block).next();
            while let Some(inst) = next {
                next = self.func.next_inst(inst);
                let has_fixed_operands = self.func.stored_args(inst).iter().all(|&arg| self.is_fixed(arg));
                if has_fixed_operands && self.may_move(inst, always_runs) {
                    self.func.move_before(inst, self.before_loop);
                }
            }
        }
    }

    /// Whether a value is defined outside the loop, or has been moved out.
    fn is_fixed(&self, value: Value) -> bool {
        !self.loops.defines(self.func, self.this, value)
    }

    /// The condition of a two-way branch, if the loop does not change it.
    fn fixed_condition(&self, branch: Inst) -> Option<Value> {
        self.func.branch_condition(branch).filter(|&condition| self.is_fixed(condition))
    }

    /// Whether a block is a short arm of a branch whose condition the loop does not change.
    fn is_short_fixed_arm(&self, block: Block) -> bool {
        let &[edge] = self.cfg.preds(block) else { return false };
        self.fixed_condition(edge.branch).is_some() && self.func.insts(block).nth(SHORT_ARM).is_none()
    }

    /// A parameter that a fixed condition chooses from two fixed values is a select before the loop.
    fn hoist_choices(&mut self, join: Block) {
        let branch = self.func.terminator(self.cfg.dominator(join));
        let (Some(condition), &[first, second]) = (self.fixed_condition(branch), self.cfg.preds(join)) else { return };
        let (taken, other) = match (self.outcome_before(branch, first), self.outcome_before(branch, second)) {
            (Some(true), Some(false)) => (first, second),
            (Some(false), Some(true)) => (second, first),
            _ => return,
        };
        let mut chosen = Vec::new();
        let ways = self.func.edge_args(taken).into_iter().zip(self.func.edge_args(other));
        for (&param, (taken, other)) in self.func.params(join).iter().zip(ways) {
            if self.is_fixed(taken) && self.is_fixed(other) {
                chosen.push((param, taken, other));
            }
        }
        chosen.sort_unstable();
        retain_params(self.func, self.cfg, join, |param| {
            chosen.binary_search_by_key(&param, |choice| choice.0).is_err()
        });
        for (param, taken, other) in chosen {
            let value = self.func.before(self.before_loop).select(condition, taken, other);
            self.func.alias(param, value);
        }
    }

    /// Which way a branch has gone whenever control goes along a later edge, if that is certain.
    fn outcome_before(&self, branch: Inst, later: Edge) -> Option<bool> {
        [true, false].into_iter().find(|&holds| {
            let way = Edge::of_outcome(branch, holds);
            let arm = self.func.target(way);
            way == later || self.cfg.preds(arm).len() == 1 && self.cfg.dominates(arm, self.func.source(later))
        })
    }

    fn may_move(&self, inst: Inst, always_runs: bool) -> bool {
        let func = &*self.func;
        if let Some(read) = func.access(inst).filter(Access::is_read) {
            let origin = alias::origin(func, &read);
            let is_unchanged = self.aliases.reads_constant(func, &read)
                || !self.effects.written.iter().any(|&written| self.aliases.may_meet(origin, written));
            let is_safe_anywhere =
                || matches!(read.op, Op::Load(_)) && bounds::cannot_fault(func, self.cx.module, &read);
            return is_unchanged && (always_runs || is_safe_anywhere());
        }
        match func.op(inst) {
            op if !op.is_pure() => false,
            _ if self.effects.changes_float_mode && float_mode::affects_inst(func, inst) => false,
            // A test is best beside its branch, which then needs no register for it.
            Op::Icmp(_) | Op::Fcmp(_) => func.ty(func.result(inst)).is_vector(),
            _ => always_runs || !func.may_trap(inst),
        }
    }
}
