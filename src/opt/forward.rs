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
use crate::analysis::calls::Calls;
use crate::analysis::dependence::{Dependences, Effect, Outline};
use crate::analysis::masks;
use crate::ir::{Access, Block, Cfg, Func, Inst, Op, TypeExt};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

/// How many accesses are remembered, and how many blocks and writes before a join are searched.
const MOST_KNOWN: usize = 48;
const MOST_BLOCKS: usize = 32;
const MOST_WRITES: usize = 32;

type Blocks = SmallVec<[Block; MOST_BLOCKS]>;
type Writes = SmallVec<[Inst; MOST_WRITES]>;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let cfg = cx.cfg(func);
    let mut writes: SecondaryMap<Block, SmallVec<[Inst; 4]>> = SecondaryMap::new();
    writes.resize(func.block_limit());
    for &block in cfg.order() {
        for inst in func.insts(block) {
            if func.op(inst).is_write() || func.op(inst).may_write() && cx.calls.touches(func, inst).writes {
                writes[block].push(inst);
            }
        }
    }
    let dependences = cx.dependences(func);
    let mut forwarder = Forwarder { func, calls: cx.calls, dependences, unread: Vec::new(), changed: false };
    // The dominators of the current block, each with the accesses whose values memory holds at its end.
    let mut path: Vec<(Block, Vec<Outline>)> = Vec::new();
    for block in cfg.dominator_order() {
        while path.pop_if(|(above, _)| !cfg.dominates(*above, block)).is_some() {}
        let mut known = path.last().map(|(_, known)| known.clone()).unwrap_or_default();
        if !known.is_empty() && cfg.preds(block).len() > 1 {
            match writes_before_join(forwarder.func, &cfg, block, &writes) {
                Some(writes) => writes.into_iter().for_each(|write| forwarder.forget_touched_by(&mut known, write)),
                None => known.retain(|access| access.reads_constant),
            }
        }
        forwarder.visit(block, &mut known);
        path.push((block, known));
    }
    forwarder.changed
}

/// The writes on any path from a join's dominator to it, unless there are too many.
fn writes_before_join(
    func: &Func,
    cfg: &Cfg,
    join: Block,
    writes: &SecondaryMap<Block, SmallVec<[Inst; 4]>>,
) -> Option<Writes> {
    let (mut seen, mut pending, mut found): (Blocks, Blocks, Writes) = Default::default();
    seen.push(cfg.dominator(join));
    pending.push(join);
    while let Some(block) = pending.pop() {
        for source in cfg.preds(block).iter().map(|&edge| func.source(edge)) {
            if seen.contains(&source) {
                continue;
            }
            if seen.len() == MOST_BLOCKS || found.len() + writes[source].len() > MOST_WRITES {
                return None;
            }
            seen.push(source);
            pending.push(source);
            found.extend_from_slice(&writes[source]);
        }
    }
    Some(found)
}

struct Forwarder<'a, 'cx> {
    func: &'a mut Func,
    calls: &'cx Calls,
    dependences: Dependences<'cx>,
    /// Memory for the next block to use.
    unread: Vec<Outline>,
    changed: bool,
}

impl Forwarder<'_, '_> {
    /// `known` has the accesses whose values memory still holds, the oldest first.
    fn visit(&mut self, block: Block, known: &mut Vec<Outline>) {
        // This block's stores that nothing may have read yet.
        let mut unread = std::mem::take(&mut self.unread);
        unread.clear();
        let mut next = Some(self.func.first_inst(block));
        while let Some(inst) = next {
            next = self.func.next_inst(inst);
            match Effect::of(self.func, self.calls, inst) {
                None => {}
                Some(Effect::Opaque(touches)) => {
                    self.forget_touched_by(&mut unread, inst);
                    if touches.writes {
                        self.forget_touched_by(known, inst);
                    }
                }
                Some(Effect::Access(write)) if write.is_write() => {
                    let outline = self.dependences.outline(self.func, &write);
                    self.delete_overwritten(&mut unread, &write);
                    self.forget_touched(known, &write, &outline);
                    if matches!(write.op, Op::Store(_) | Op::MaskedStore(_)) {
                        remember(&mut unread, outline);
                    }
                    remember(known, outline);
                }
                Some(Effect::Access(read)) => match self.find_value(known, &read) {
                    Some(earlier) => self.forward(&earlier, &read),
                    None => {
                        let outline = self.dependences.outline(self.func, &read);
                        self.forget_touched(&mut unread, &read, &outline);
                        remember(known, outline);
                    }
                },
            }
        }
        self.unread = unread;
    }

    /// Drops the accesses whose bytes an access or a barrier may touch.
    fn forget_touched_by(&mut self, accesses: &mut Vec<Outline>, inst: Inst) {
        if accesses.is_empty() {
            return;
        }
        match self.func.access(inst) {
            Some(access) => self.forget_touched(accesses, &access, &self.dependences.outline(self.func, &access)),
            None => accesses.retain(|access| !access.is_open_to_calls()),
        }
    }

    fn forget_touched(&mut self, accesses: &mut Vec<Outline>, by: &Access, outline: &Outline) {
        let (func, dependences) = (&*self.func, &mut self.dependences);
        let mut kept = 0;
        for position in 0..accesses.len() {
            let other = &accesses[position];
            let may_overlap = match outline.may_overlap(other, &dependences.aliases) {
                Some(answer) => answer,
                None => dependences.addresses_may_overlap(func, &Effect::Access(*by), &whole(func, other)),
            };
            if may_overlap {
                continue;
            }
            if kept < position {
                accesses[kept] = accesses[position];
            }
            kept += 1;
        }
        accesses.truncate(kept);
    }

    fn delete_overwritten(&mut self, unread: &mut Vec<Outline>, write: &Access) {
        if !unread.iter().any(|earlier| starts_alike(earlier, write)) {
            return;
        }
        unread.retain(|earlier| {
            let earlier = whole(self.func, earlier);
            let is_overwritten = has_same_place(self.func, &earlier, write) && covers(self.func, write, &earlier);
            if is_overwritten {
                self.func.hide_memory_between(earlier.inst, write.inst);
                self.func.remove(earlier.inst);
                self.changed = true;
            }
            !is_overwritten
        });
    }

    /// The latest access that has what a read would give.
    fn find_value(&mut self, known: &[Outline], read: &Access) -> Option<Access> {
        for earlier in known.iter().rev() {
            if starts_alike(earlier, read) && self.has_value(&whole(self.func, earlier), read) {
                return Some(whole(self.func, earlier));
            }
        }
        None
    }

    /// Whether an earlier access has the value of every lane that a read needs.
    fn has_value(&mut self, earlier: &Access, read: &Access) -> bool {
        let func = &*self.func;
        let (earlier_type, ty) = (func.ty(earlier.data), func.ty(read.data));
        if !has_same_place(func, earlier, read) || earlier_type.bytes() != ty.bytes() || !covers(func, earlier, read) {
            return false;
        }
        match (earlier.op, read.op) {
            // Two lanes may have stored to one place, unless their addresses are known to differ.
            (Op::Scatter(..), _) => {
                self.dependences.lanes.address(func, earlier).has_distinct_lanes(func, ty.lane_bytes())
            }
            // The bytes past a part are not in memory, so only the same load has the same ones.
            (Op::LoadPart(..) | Op::StorePart(..), _) | (_, Op::LoadPart(..)) => {
                earlier.op == read.op && earlier_type == ty
            }
            _ => true,
        }
    }

    fn forward(&mut self, earlier: &Access, read: &Access) {
        let ty = self.func.ty(read.data);
        let mut b = self.func.before(read.inst);
        let mut value = b.bitcast(ty, earlier.data);
        if let (Some(mask), Some(merge)) = (read.mask, read.merge) {
            value = b.select(mask, value, merge);
        }
        self.func.replace(read.inst, &[value]);
        self.changed = true;
    }
}

fn remember(accesses: &mut Vec<Outline>, access: Outline) {
    if accesses.len() > MOST_KNOWN {
        accesses.remove(0);
    }
    accesses.push(access);
}

fn whole(func: &Func, outline: &Outline) -> Access {
    func.access(outline.inst).expect("an outline is of an access")
}

#[inline(always)]
fn starts_alike(earlier: &Outline, access: &Access) -> bool {
    earlier.address == access.address && earlier.offset == access.mem.offset
}

/// Whether two accesses are of the same bytes, if all their lanes are on.
fn has_same_place(func: &Func, a: &Access, b: &Access) -> bool {
    (a.address, a.index, a.mem.offset) == (b.address, b.index, b.mem.offset) && a.size(func) == b.size(func)
}

/// Whether `outer` accesses every lane that `inner` does.
fn covers(func: &Func, outer: &Access, inner: &Access) -> bool {
    if matches!(outer.op, Op::CompressStore(_)) {
        return false;
    }
    match (inner.partial_mask(func), outer.partial_mask(func)) {
        (_, None) => true,
        (None, Some(_)) => false,
        (Some(inner), Some(outer)) => masks::is_inside(func, inner, outer),
    }
}
