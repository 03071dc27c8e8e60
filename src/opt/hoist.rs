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

use super::alias::{Aliases, Root, extent, writes};
use super::blocks::{preheader, retain_params};
use super::{Context, bounds};
use crate::ir::{Block, Cfg, Class, Edge, Func, Inst, Loop, Loops, Op, Value};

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
        let mut written: Vec<Root> = Vec::new();
        let mut has_barrier = false;
        for inst in
            data.blocks.iter().flat_map(|&block| self.func.insts(block)).filter(|&inst| writes(self.func.op(inst)))
        {
            let root = self.aliases.root(self.func, inst);
            has_barrier |= self.func.op(inst).class() == Class::Barrier;
            if !written.contains(&root) {
                written.push(root);
            }
        }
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
            let always_runs = !has_barrier && ends.iter().all(|&end| self.cfg.dominates(block, end));
            let mut next = self.func.clif.layout.first_inst(block);
            while let Some(inst) = next {
                next = self.func.clif.layout.next_inst(inst);
                let is_outside = |&arg: &Value| !loops.contains(this, self.func.def_block(arg));
                if self.func.clif.dfg.inst_args(inst).iter().all(is_outside)
                    && self.may_move(inst, always_runs, &written)
                {
                    self.func.move_before(inst, place);
                }
            }
        }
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

    fn may_move(&self, inst: Inst, always_runs: bool, written: &[Root]) -> bool {
        let func = &*self.func;
        match func.op(inst) {
            op if op.is_division() => {
                always_runs || func.signed_constant_of(func.arg(inst, 1)).is_some_and(|divisor| divisor > 0)
            }
            // A test is best beside its branch, which then needs no register for it.
            Op::Icmp(_) | Op::Fcmp(_) if !func.ty(func.result(inst)).is_vector() => false,
            op if op.is_read() => {
                let root = self.aliases.root(func, inst);
                let is_unchanged = self.aliases.is_constant(func, inst)
                    || !written.iter().any(|&other| self.aliases.may_meet(root, other));
                is_unchanged && (always_runs || self.cannot_fault(inst))
            }
            op => op.is_pure(),
        }
    }

    fn cannot_fault(&self, read: Inst) -> bool {
        let Some((address, bytes)) = extent(self.func, read).filter(|_| matches!(self.func.op(read), Op::Load(_)))
        else {
            return false;
        };
        bytes.start >= 0
            && bounds::object_size(self.func, self.cx.module, address).is_some_and(|size| bytes.end <= size)
    }
}
