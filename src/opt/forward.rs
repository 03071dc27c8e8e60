//! Gives a load the value that an earlier access left, and deletes a store that a later one overwrites.
//!
//! What is known of memory flows down the dominator tree. Entering a join, it loses whatever the
//! blocks on the way there may write.
//!
//! ```text
//! store v0, p
//! v1 = load p              =>      store (iadd v0, v0), p
//! store (iadd v1, v1), p
//! ```

use super::Context;
use super::alias::{Aliases, Root, data, extent, writes};
use super::lanes::LaneAnalysis;
use crate::ir::{Block, Cfg, Class, Func, Inst, Loops, Op, TypeExt, Value};
use cranelift_entity::SecondaryMap;

/// How many accesses are remembered, and how many blocks and writes before a join are searched.
const MOST_KNOWN: usize = 48;
const MOST_BLOCKS: usize = 32;
const MOST_WRITES: usize = 32;
/// How many of the masks around an access are searched for another's.
const MOST_MASKS: usize = 8;

/// An access, as far as this pass cares.
#[derive(Clone)]
struct Access {
    inst: Inst,
    root: Root,
    is_constant: bool,
    /// Its address and the bytes from there, unless it is a gather, a scatter or a barrier.
    extent: Option<(Value, std::ops::Range<i64>)>,
}

impl Access {
    fn new(func: &Func, aliases: &Aliases, inst: Inst) -> Self {
        let is_constant = func.op(inst).is_read() && aliases.is_constant(func, inst);
        Self { inst, root: aliases.root(func, inst), is_constant, extent: extent(func, inst) }
    }

    fn may_touch(&self, aliases: &Aliases, other: &Self) -> bool {
        match (&self.extent, &other.extent) {
            _ if self.is_constant || other.is_constant => false,
            (Some((a, own)), Some((b, theirs))) if a == b => own.start < theirs.end && theirs.start < own.end,
            _ => aliases.may_meet(self.root, other.root),
        }
    }
}

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let cfg = Cfg::new(func);
    let aliases = Aliases::new(func, &cfg, cx.module);
    let mut written: SecondaryMap<Block, Vec<Access>> = SecondaryMap::new();
    for &block in cfg.order() {
        written[block] = func
            .insts(block)
            .filter(|&inst| writes(func.op(inst)))
            .map(|inst| Access::new(func, &aliases, inst))
            .collect();
    }
    let loops = Loops::new(func, &cfg);
    let mut analysis = LaneAnalysis::new(&loops, cx.policy.narrow_addresses);
    let mut changed = false;
    let mut path: Vec<(Block, Vec<Access>)> = Vec::new();
    for block in cfg.dominator_order() {
        while path.pop_if(|(above, _)| !cfg.dominates(*above, block)).is_some() {}
        let mut known = path.last().map(|(_, known)| known.clone()).unwrap_or_default();
        if !known.is_empty() && cfg.preds(block).len() > 1 {
            match writes_before_join(func, &cfg, block, &written) {
                Some(writes) => known.retain(|known| !writes.iter().any(|write| write.may_touch(&aliases, known))),
                None => known.retain(|known| known.is_constant),
            }
        }
        changed |= visit(func, &aliases, &mut analysis, block, &mut known);
        path.push((block, known));
    }
    changed
}

/// The writes on any path from a join's dominator to it, unless there are too many.
fn writes_before_join<'a>(
    func: &Func,
    cfg: &Cfg,
    join: Block,
    written: &'a SecondaryMap<Block, Vec<Access>>,
) -> Option<Vec<&'a Access>> {
    let (mut seen, mut pending, mut writes) = (vec![cfg.dominator(join)], vec![join], Vec::new());
    while let Some(block) = pending.pop() {
        for source in cfg.preds(block).iter().map(|&edge| func.source(edge)) {
            if !seen.contains(&source) {
                (seen.len() < MOST_BLOCKS && writes.len() + written[source].len() <= MOST_WRITES).then_some(())?;
                seen.push(source);
                pending.push(source);
                writes.extend(&written[source]);
            }
        }
    }
    Some(writes)
}

fn visit(
    func: &mut Func,
    aliases: &Aliases,
    analysis: &mut LaneAnalysis,
    block: Block,
    known: &mut Vec<Access>,
) -> bool {
    let mut changed = false;
    // This block's stores that nothing may have read yet.
    let mut unread: Vec<Access> = Vec::new();
    let mut next = func.clif.layout.first_inst(block);
    while let Some(inst) = next {
        next = func.clif.layout.next_inst(inst);
        let op = func.op(inst);
        if !op.is_read() && !writes(op) {
            continue;
        }
        let access = Access::new(func, aliases, inst);
        if op.is_read()
            && let Some(value) = known.iter().rev().find_map(|earlier| reuse(func, analysis, earlier, &access))
        {
            func.replace(inst, &[value]);
            changed = true;
            continue;
        }
        if op.is_write() {
            let overwritten: Vec<Access> = unread
                .extract_if(.., |earlier| earlier.extent == access.extent && covers(func, inst, earlier.inst))
                .collect();
            changed |= !overwritten.is_empty();
            overwritten.iter().for_each(|earlier| func.remove(earlier.inst));
        } else {
            // Distinct parameters may be one array all the same, and a store must not vanish from under a load.
            unread.retain(|earlier| {
                !matches!((earlier.root, access.root), (Root::Param(a), Root::Param(b)) if a != b)
                    && !earlier.may_touch(aliases, &access)
            });
        }
        if writes(op) {
            known.retain(|earlier| !access.may_touch(aliases, earlier));
        }
        if matches!(op, Op::Store(_) | Op::MaskedStore(_)) {
            unread.drain(..unread.len().saturating_sub(MOST_KNOWN));
            unread.push(access.clone());
        }
        if op.class() != Class::Barrier {
            known.drain(..known.len().saturating_sub(MOST_KNOWN));
            known.push(access);
        }
    }
    changed
}

fn mask(func: &Func, access: Inst) -> Option<Value> {
    Some(func.arg(access, func.op(access).mask_operand()?)).filter(|&mask| func.constant_of(mask) != Some(1))
}

/// Whether `outer` accesses every lane that `inner` does.
fn covers(func: &Func, outer: Inst, inner: Inst) -> bool {
    let enclosing = |&mask: &Value| {
        Some(func.view(mask)).filter(|(op, _)| matches!(op, Op::And | Op::AndNot)).map(|(_, args)| args[0])
    };
    !matches!(func.op(outer), Op::CompressStore(_))
        && mask(func, outer).is_none_or(|outer| {
            std::iter::successors(mask(func, inner), enclosing).take(MOST_MASKS).any(|mask| mask == outer)
        })
}

/// The value of a read, if an earlier access has it.
fn reuse(func: &mut Func, analysis: &mut LaneAnalysis, earlier: &Access, read: &Access) -> Option<Value> {
    if earlier.extent != read.extent {
        return None;
    }
    let (op, value) = (func.op(read.inst), data(func, earlier.inst));
    let ty = func.ty(func.result(read.inst));
    let is_same_place = match (func.op(earlier.inst), op) {
        (Op::Gather(mem, scale), Op::Gather(own, own_scale)) => {
            (mem.offset, scale) == (own.offset, own_scale) && func.args(earlier.inst)[..2] == func.args(read.inst)[..2]
        }
        // Two lanes may have stored to one place, unless their addresses are known to differ.
        (Op::Scatter(mem, scale), Op::Gather(own, own_scale)) => {
            let args = func.args(earlier.inst);
            (mem.offset, scale) == (own.offset, own_scale)
                && args[1..3] == func.args(read.inst)[..2]
                && analysis.address(func, earlier.inst).has_distinct_lanes(func, ty.lane_bytes())
        }
        (Op::LoadPart(..) | Op::StorePart(..), _) | (_, Op::LoadPart(..)) => {
            func.op(earlier.inst) == op && func.ty(value) == ty
        }
        _ => read.extent.is_some(),
    };
    if !is_same_place || func.ty(value).bytes() != ty.bytes() || !covers(func, earlier.inst, read.inst) {
        return None;
    }
    let args = func.args(read.inst);
    let mut b = func.before(read.inst);
    let value = b.bitcast(ty, value);
    Some(if let Op::MaskedLoad(_) = op { b.select(args[1], value, args[2]) } else { value })
}
