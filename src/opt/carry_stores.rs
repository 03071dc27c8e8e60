//! Passes what one trip of a loop stores to the next trip in a register, if that would only load it again.
//!
//! A recurrence such as `a[i] = a[i - 1] + x` then does not wait for memory on each trip. The store stays.
//!
//! ```text
//! loop(i):  y = load a[i - 1] + x      =>      jump loop(1, load a[0])
//!           store y, a[i]                      loop(i, last):  y = last + x
//!           jump loop(i + 1)                                   store y, a[i];  jump loop(i + 1, y)
//! ```

use super::Context;
use super::blocks::preheader;
use crate::analysis::calls::Calls;
use crate::analysis::counters::Counting;
use crate::analysis::dependence::{Dependences, Effect};
use crate::analysis::lanes::{Addressing, Linear};
use crate::ir::types::{I32, I64};
use crate::ir::{Access, Block, Builder, Cfg, Class, Edge, Func, Inst, Op, TypeExt, Value, Values};

/// In instructions. A longer loop has no registers to spare, and hides a load's latency.
const LARGEST_LOOP: usize = 200;
/// How many operations deep an address may be computed inside the loop.
const MOST_DEPTH: u32 = 6;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let (cfg, loops) = (cx.cfg(func), cx.loops(func));
    let mut found = Vec::new();
    let mut dependences = None;
    for (this, data) in &loops.all {
        if !loops.is_innermost(this) || func.is_cold(data.header) || loops.size(func, this) > LARGEST_LOOP {
            continue;
        }
        let counting = Counting::new(func, &cfg, &loops, this);
        let &[latch] = &counting.latches[..] else { continue };
        let dependences = dependences.get_or_insert_with(|| cx.dependences(func));
        let addressing = cx.policy.addressing;
        let pairs = Search { func, cfg: &cfg, calls: cx.calls, counting: &counting, addressing, dependences }.pairs();
        if !pairs.is_empty() {
            found.push((this, latch, pairs));
        }
    }
    let preheaders: Vec<Block> = found.iter().map(|(this, ..)| preheader(func, &cfg, &loops, *this)).collect();
    for ((_, latch, pairs), block) in found.iter().zip(preheaders) {
        pairs.iter().for_each(|pair| carry(func, Edge::of_jump(func.terminator(block)), *latch, pair));
    }
    !found.is_empty()
}

/// A load in a loop's header, and the store whose value it finds on the next trip.
struct Pair {
    load: Inst,
    store: Inst,
}

fn carry(func: &mut Func, entry: Edge, latch: Edge, pair: &Pair) {
    let [load, store] = [pair.load, pair.store].map(|inst| func.access(inst).expect("it is an access"));
    let (header, ty) = (func.target(entry), func.ty(load.data));
    let mut b = func.before(entry.branch);
    let address = on_first_trip(&mut b, entry, load.address);
    let first = b.op(load.op, ty, &[address]);
    let carried = func.add_param(header, ty);
    for (edge, arg) in [(entry, first), (latch, store.data)] {
        let mut args = func.edge_args(edge);
        args.push(arg);
        func.set_edge(edge, header, &args);
    }
    func.replace(load.inst, &[carried]);
}

/// Computes before a loop what some value of its header is on the first trip.
fn on_first_trip(b: &mut Builder, entry: Edge, value: Value) -> Value {
    if b.func.def_block(value) != b.func.target(entry) {
        return value;
    }
    if let Some((_, position)) = b.func.as_param(value) {
        return b.func.edge_arg(entry, position);
    }
    let (op, args) = b.func.view(value);
    let args: Values = args.into_iter().map(|arg| on_first_trip(b, entry, arg)).collect();
    b.op(op, b.ty(value), &args)
}

struct Search<'a, 'cx> {
    func: &'a Func,
    cfg: &'a Cfg,
    calls: &'a Calls,
    counting: &'a Counting<'a>,
    addressing: Addressing,
    dependences: &'a mut Dependences<'cx>,
}

impl Search<'_, '_> {
    fn pairs(&mut self) -> Vec<Pair> {
        let (func, data) = (self.func, &self.counting.loops.all[self.counting.this]);
        let regular_blocks = data.blocks.iter().filter(|&&block| self.counting.runs_every_trip(func, self.cfg, block));
        let stores: Vec<Access> =
            regular_blocks.flat_map(|&block| func.accesses(block)).filter(|it| matches!(it.op, Op::Store(_))).collect();
        // These are sure to run once the loop is entered.
        let first_insts = func.insts(data.header).take_while(|&inst| func.op(inst).class() != Class::Barrier);
        let loads = first_insts.filter_map(|inst| func.access(inst)).filter(|it| matches!(it.op, Op::Load(_)));
        let mut pairs = Vec::new();
        for load in loads {
            let store = stores.iter().find(|store| self.reaches(store, &load));
            pairs.extend(store.map(|store| Pair { load: load.inst, store: store.inst }));
        }
        pairs
    }

    /// Whether a load finds what a store wrote on the trip before.
    fn reaches(&mut self, store: &Access, load: &Access) -> bool {
        let func = self.func;
        if store.mem.origin != load.mem.origin || func.ty(store.data) != func.ty(load.data) {
            return false;
        }
        let [written, read] = [store, load].map(|access| self.dependences.lanes.address(func, access));
        let is_next_address = written.terms == read.terms
            && self.step(&read).is_some_and(|step| step != 0 && read.offset.wrapping_add(step) == written.offset);
        is_next_address && self.is_arithmetic(load.address, MOST_DEPTH) && !self.is_overwritten(store, load)
    }

    /// The constant that each trip adds to an address. A 32-bit counter does not wrap, for the reason in `induction`.
    fn step(&self, address: &Linear) -> Option<i64> {
        let func = self.func;
        let mut bytes: i64 = 0;
        for term in address.all_terms().filter(|term| !self.counting.is_outside(func, term.value)) {
            let (ty, counter) = (func.ty(term.value), self.counting.counter(func, term.value)?);
            if ty != I64 && (ty != I32 || self.addressing == Addressing::Bits64) {
                return None;
            }
            bytes = bytes.checked_add(term.factor.checked_mul(ty.signed(func.constant_of(counter.step)?))?)?;
        }
        Some(bytes)
    }

    /// Whether the header computes a value from its parameters and from what comes before the loop.
    fn is_arithmetic(&self, value: Value, depth: u32) -> bool {
        let func = self.func;
        let Some(inst) = func.def(value).filter(|_| !self.counting.is_outside(func, value)) else { return true };
        depth > 0 && func.op(inst).is_pure() && func.args(inst).iter().all(|&arg| self.is_arithmetic(arg, depth - 1))
    }

    /// Whether a write may touch the bytes after the store on one trip, or before the load on the next.
    fn is_overwritten(&mut self, store: &Access, load: &Access) -> bool {
        let (func, cfg, blocks) = (self.func, self.cfg, &self.counting.loops.all[self.counting.this].blocks);
        let onward = |inst: Inst| std::iter::successors(func.next_inst(inst), |&inst| func.next_inst(inst));
        let comes_before = |block: Block, inst: Inst, access: &Access| match func.block_of(access.inst) {
            Some(own) if own == block => onward(inst).any(|later| later == access.inst),
            own => own.is_some_and(|own| cfg.dominates(block, own)),
        };
        for (block, inst) in blocks.iter().flat_map(|&block| func.insts(block).map(move |inst| (block, inst))) {
            let Some(write) = Effect::of(func, self.calls, inst).filter(Effect::may_write) else { continue };
            let may_follow_store = || inst != store.inst && !comes_before(block, inst, store);
            if self.dependences.may_overlap(func, &write, store) && may_follow_store()
                || self.dependences.may_overlap(func, &write, load) && comes_before(block, inst, load)
            {
                return true;
            }
        }
        false
    }
}
