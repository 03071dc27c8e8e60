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
use crate::analysis::{bounds, float_mode};
use crate::ir::{Access, Block, Cfg, Class, Edge, Func, Inst, Loop, Loops, Op, Origin, Value};

/// In instructions, what is worth running before every loop in case the loop needs it.
const SHORT_ARM: usize = 24;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    if loops.all.is_empty() {
        return false;
    }
    let blocks = cfg.order().len();
    loops.all.keys().for_each(|this| _ = preheader(func, &cfg, &loops, this));
    let (cfg, loops) = if func.blocks().count() == blocks {
        (cfg, loops)
    } else {
        let cfg = Cfg::new(func);
        let loops = Loops::new(func, &cfg);
        (cfg, loops)
    };
    let aliases = Aliases::new(func, &cfg, cx.module);
    for this in loops.all.keys() {
        Hoister { func, cx, cfg: &cfg, loops: &loops, aliases: &aliases }.hoist(this);
    }
    true
}

/// What a loop does besides computing values.
#[derive(Default)]
struct Effects {
    written: Vec<Origin>,
    has_barrier: bool,
    changes_float_mode: bool,
}

struct Hoister<'a, 'cx> {
    func: &'a mut Func,
    cx: &'a Context<'cx>,
    cfg: &'a Cfg,
    loops: &'a Loops,
    aliases: &'a Aliases<'a>,
}

impl Hoister<'_, '_> {
    fn hoist(&mut self, this: Loop) {
        let (loops, data) = (self.loops, &self.loops.all[this]);
        let place = self.func.terminator(self.cfg.dominator(data.header));
        let effects = self.effects(this);
        // Control passes a block that dominates these before it leaves the loop or goes round it.
        let ends = |&block: &Block| {
            self.func
                .edges(block)
                .map(|edge| self.func.target(edge))
                .any(|target| target == data.header || !loops.contains(this, target))
        };
        let ends: Vec<Block> = data.blocks.iter().copied().filter(ends).collect();
        for &block in data.blocks.iter().filter(|&&block| loops.innermost(block) == Some(this)) {
            if self.func.is_cold(block) && !self.is_short_fixed_arm(this, block) {
                continue;
            }
            self.hoist_choices(this, block, place);
            let always_runs = !effects.has_barrier && ends.iter().all(|&end| self.cfg.dominates(block, end));
            let mut next = self.func.clif.layout.first_inst(block);
            while let Some(inst) = next {
                next = self.func.clif.layout.next_inst(inst);
                let is_outside = |&arg: &Value| !loops.contains(this, self.func.def_block(arg));
                if self.func.clif.dfg.inst_args(inst).iter().all(is_outside)
                    && self.may_move(inst, always_runs, &effects)
                {
                    self.func.move_before(inst, place);
                }
            }
        }
    }

    fn effects(&self, this: Loop) -> Effects {
        let func = &*self.func;
        let mut effects = Effects::default();
        for inst in self.loops.all[this].blocks.iter().flat_map(|&block| func.insts(block)) {
            let op = func.op(inst);
            if !op.may_write() {
                continue;
            }
            let origin = func.access(inst).map_or(Origin::Unknown, |write| alias::origin(func, &write));
            if !effects.written.contains(&origin) {
                effects.written.push(origin);
            }
            effects.has_barrier |= op.class() == Class::Barrier;
            effects.changes_float_mode |= self.cx.sets_float_mode && float_mode::may_change(op);
        }
        effects
    }

    /// Whether a block is a short arm of a branch whose condition the loop does not change.
    fn is_short_fixed_arm(&self, this: Loop, block: Block) -> bool {
        let &[Edge { branch, .. }] = self.cfg.preds(block) else { return false };
        let is_fixed = || !self.loops.contains(this, self.func.def_block(self.func.arg(branch, 0)));
        self.func.op(branch) == Op::Brif && is_fixed() && self.func.insts(block).nth(SHORT_ARM).is_none()
    }

    /// A parameter that a fixed condition chooses from two fixed values is a select before the loop.
    fn hoist_choices(&mut self, this: Loop, join: Block, place: Inst) -> Option<()> {
        let (func, cfg, loops) = (&mut *self.func, self.cfg, self.loops);
        let is_fixed = |func: &Func, value: Value| !loops.contains(this, func.def_block(value));
        let branch = Some(func.terminator(cfg.dominator(join))).filter(|&branch| func.op(branch) == Op::Brif)?;
        let condition = Some(func.arg(branch, 0)).filter(|&condition| is_fixed(func, condition))?;
        let side = |edge: Edge| {
            let leads_there = |&way: &Edge| {
                way == edge
                    || cfg.preds(func.target(way)).len() == 1 && cfg.dominates(func.target(way), func.source(edge))
            };
            func.edges(cfg.dominator(join)).find(leads_there).map(|way| way.index)
        };
        let [taken, other] = match *cfg.preds(join) {
            [a, b] if (side(a)?, side(b)?) == (0, 1) => [a, b],
            [a, b] if (side(a)?, side(b)?) == (1, 0) => [b, a],
            _ => return None,
        };
        let ways = func.edge_args(taken).into_iter().zip(func.edge_args(other));
        let mut chosen: Vec<_> = func.params(join).iter().copied().zip(ways).collect();
        chosen.retain(|&(_, (taken, other))| is_fixed(func, taken) && is_fixed(func, other));
        chosen.sort_unstable();
        retain_params(func, cfg, join, |param| chosen.binary_search_by_key(&param, |&(param, _)| param).is_err());
        for (param, (taken, other)) in chosen {
            let value = func.before(place).select(condition, taken, other);
            func.alias(param, value);
        }
        Some(())
    }

    fn may_move(&self, inst: Inst, always_runs: bool, effects: &Effects) -> bool {
        let func = &*self.func;
        if let Some(read) = func.access(inst).filter(Access::is_read) {
            let origin = alias::origin(func, &read);
            let is_unchanged = self.aliases.reads_constant(func, &read)
                || !effects.written.iter().any(|&written| self.aliases.may_meet(origin, written));
            return is_unchanged && (always_runs || self.cannot_fault(&read));
        }
        if effects.changes_float_mode && float_mode::affects_inst(func, inst) {
            return false;
        }
        match func.op(inst) {
            op if op.is_division() => {
                always_runs || func.signed_constant_of(func.arg(inst, 1)).is_some_and(|divisor| divisor > 0)
            }
            // A test is best beside its branch, which then needs no register for it.
            Op::Icmp(_) | Op::Fcmp(_) if !func.ty(func.result(inst)).is_vector() => false,
            op => op.is_pure(),
        }
    }

    fn cannot_fault(&self, read: &Access) -> bool {
        match (read.op, read.bytes(self.func), bounds::object_size(self.func, self.cx.module, read.address)) {
            (Op::Load(_), Some(bytes), Some(size)) => bytes.start >= 0 && bytes.end <= size,
            _ => false,
        }
    }
}
