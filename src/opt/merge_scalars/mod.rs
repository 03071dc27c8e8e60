//! Merges scalar stores to neighbouring addresses into one vector store, along with the work that gives their values.
//! This is superword-level parallelism, found from the bottom up.
//!
//! ```text
//! store (fmul (load p), k), q
//! store (fmul (load p+4), k), q+4      =>      store (fmul (load.f32x2 p), (splat k)), q
//! ```
//!
//! The vector code stands where the last of the stores did, so the others must be free to sink there. The scalar
//! code is left for whatever else uses it, and is otherwise dead. `tree` finds the vector code, and prices it.
//!
//! Scalars that are inserted into the lanes of one vector are merged in the same way. So are vectors that fill only a
//! part of a register, such as the rows of a matrix or the trips of an unrolled loop: here they count as scalars.

mod inserts;
mod pack;
mod tree;

use super::{Context, count_uses};
use crate::analysis::calls::Calls;
use crate::analysis::dependence::{Dependences, Effect};
use crate::ir::{Access, Block, Func, Inst, Machine, Mem, Op, TypeExt, Value, Values};
use cranelift_entity::SecondaryMap;
use inserts::Chain;
use rustc_hash::{FxHashMap, FxHashSet};
use tree::Tree;

/// In instructions, how far an access may move.
const MOST_DISTANCE: usize = 512;
/// In instructions, how far to look for the loads that show some memory to be readable.
const NEARBY: usize = 96;
const MOST_LANES: usize = 16;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let hot_blocks: Vec<Block> = func.blocks().filter(|&block| !func.is_cold(block)).collect();
    let rows: Vec<Vec<Access>> = hot_blocks.iter().flat_map(|&block| rows_of_stores(func, cx.machine, block)).collect();
    let has_inserts = func.each_inst().any(|inst| matches!(func.op(inst), Op::Insert(_)));
    // Work that moves might come to run in another float mode.
    if (rows.is_empty() && !has_inserts) || cx.calls.set_float_mode {
        return false;
    }
    let (dependences, uses) = (cx.dependences(func), count_uses(func));
    let chains: Vec<Chain> = hot_blocks.iter().flat_map(|&block| inserts::chains(func, block, &uses)).collect();
    let mut merger = Merger { func, machine: cx.machine, calls: cx.calls, dependences, uses };
    let mut changed = false;
    for row in &rows {
        let mut rest = &row[..];
        while rest.len() > 1 {
            let merged = merger.merge_some(rest);
            changed |= merged > 0;
            rest = &rest[merged.max(1)..];
        }
    }
    for chain in &chains {
        changed |= merger.merge_chain(chain);
    }
    changed
}

/// The stores of a block that are shorter than a register, have one shape and lie side by side, in order of address.
fn rows_of_stores(func: &Func, machine: &Machine, block: Block) -> Vec<Vec<Access>> {
    // A second store to a place begins a new round for its address, so that two sweeps over an array make two rows.
    let mut rounds: FxHashMap<Value, (u32, FxHashSet<i32>)> = FxHashMap::default();
    let mut stores: Vec<(u32, Access)> = Vec::new();
    for inst in func.insts(block) {
        let (Op::Store(mem), Some(store)) = (func.op(inst), func.access(inst)) else { continue };
        let ty = func.ty(store.data);
        if mem.streaming || ty.is_mask() || ty.bytes() >= machine.vector_bytes {
            continue;
        }
        let (round, offsets) = rounds.entry(store.address).or_default();
        if offsets.contains(&mem.offset) {
            *round += 1;
            offsets.clear();
        }
        offsets.insert(mem.offset);
        stores.push((*round, store));
    }
    stores.sort_by_key(|(round, store)| (store.address, *round, store.mem.offset));
    let are_neighbours = |(_, a): &(u32, Access), (_, b): &(u32, Access)| {
        let size = a.size(func);
        let is_alike = b.size(func) == size && func.ty(a.data).lane_count() == func.ty(b.data).lane_count();
        a.address == b.address && is_alike && i64::from(b.mem.offset) - i64::from(a.mem.offset) == size
    };
    let rows = stores.chunk_by(are_neighbours).filter(|row| row.len() > 1);
    rows.map(|row| row.iter().map(|&(_, store)| store).collect()).collect()
}

struct Merger<'a, 'cx> {
    func: &'a mut Func,
    machine: &'a Machine,
    calls: &'a Calls,
    dependences: Dependences<'cx>,
    /// How often each value was used before any merging.
    uses: SecondaryMap<Value, u32>,
}

impl Merger<'_, '_> {
    /// Merges as many of the first stores as gains the most for each, and says how many that was.
    fn merge_some(&mut self, row: &[Access]) -> usize {
        let most = row.len().min(MOST_LANES).min(self.machine.vector_bytes as usize / row[0].size(self.func) as usize);
        let mut best: Option<(f32, &[Access], Tree, Inst)> = None;
        for lanes in (1..=most.ilog2()).rev().map(|log| 1 << log) {
            let stores = &row[..lanes];
            let Some(last) = self.last_if_free_to_sink(stores, &[]) else { continue };
            let stored: Values = stores.iter().map(|store| store.data).collect();
            let tree = Tree::grow(self, &stored, stores, last);
            // The vector needs a store of its own.
            let gain = (tree.gain(self.func, &self.uses, &stored) - 1.0) / lanes as f32;
            if gain > best.as_ref().map_or(0.0, |best| best.0) {
                best = Some((gain, stores, tree, last));
            }
        }
        let Some((_, stores, tree, last)) = best else { return 0 };
        stores.iter().for_each(|store| self.func.hide_memory_between(store.inst, last));
        let vector = tree.build(self.func, last);
        let Access { mem, address, .. } = stores[0];
        self.func.before(last).effect(Op::Store(Mem { align: mem.align, ..mem.plain() }), &[vector, address]);
        stores.iter().for_each(|store| self.func.remove(store.inst));
        stores.len()
    }

    /// Replaces a chain of inserts by vector code if that is shorter, and says whether it did.
    fn merge_chain(&mut self, chain: &Chain) -> bool {
        let tree = Tree::grow(self, &chain.lanes, &[], chain.last);
        if tree.only_inserts() || tree.gain(self.func, &self.uses, &chain.operands) <= 0.0 {
            return false;
        }
        let vector = tree.build(self.func, chain.last);
        let ty = self.func.ty(self.func.result(chain.last));
        let vector = self.func.before(chain.last).bitcast(ty, vector);
        self.func.replace(chain.last, &[vector]);
        true
    }

    /// The accesses that stand shortly before or after an instruction.
    fn accesses_near(&self, inst: Inst) -> impl Iterator<Item = Access> {
        let func = &*self.func;
        let earlier = std::iter::successors(func.previous_inst(inst), |&inst| func.previous_inst(inst)).take(NEARBY);
        let later = std::iter::successors(Some(inst), |&inst| func.next_inst(inst)).take(NEARBY);
        earlier.chain(later).filter_map(|inst| self.func.access(inst))
    }

    /// The last of some accesses of one block, if the others can be made there instead. The `sinking` stores go
    /// further still, so they are not in the way.
    fn last_if_free_to_sink(&mut self, accesses: &[Access], sinking: &[Access]) -> Option<Inst> {
        let func = &*self.func;
        let is_member = |inst: &Inst| accesses.iter().any(|access| access.inst == *inst);
        let first = first_of(func, accesses)?;
        let mut passed: Vec<&Access> = Vec::new();
        for inst in std::iter::successors(Some(first), |&inst| func.next_inst(inst)).take(MOST_DISTANCE) {
            if is_member(&inst) {
                passed.extend(accesses.iter().filter(|access| access.inst == inst));
                if passed.len() == accesses.len() {
                    return Some(inst);
                }
            } else if let Some(effect) = Effect::of(func, self.calls, inst)
                && sinking.iter().all(|store| store.inst != inst)
            {
                let mut conflicting = passed.iter().filter(|access| access.is_write() || effect.may_write());
                if conflicting.any(|access| self.dependences.may_overlap(func, &effect, access)) {
                    return None;
                }
            }
        }
        None
    }
}

/// The earliest of some accesses of one block, if they stand near one another. It looks both ways from one of them.
fn first_of(func: &Func, accesses: &[Access]) -> Option<Inst> {
    let count_at = |inst: Option<Inst>| accesses.iter().filter(|access| Some(access.inst) == inst).count();
    let mut first = Some(accesses.first()?.inst);
    let (mut earlier, mut later, mut found) = (first, first, count_at(first));
    for _ in 0..MOST_DISTANCE {
        if found == accesses.len() {
            return first;
        }
        earlier = earlier.and_then(|inst| func.previous_inst(inst));
        later = later.and_then(|inst| func.next_inst(inst));
        if count_at(earlier) > 0 {
            first = earlier;
        }
        found += count_at(earlier) + count_at(later);
    }
    None
}
