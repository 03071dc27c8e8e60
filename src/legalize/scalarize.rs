//! Rewrites the masked accesses that the machine lacks, or is slow at.
//!
//! - A store whose mask is a constant, with its first lanes on, stores just those. So does one with a count of them.
//! - In a stack slot that no other thread can reach, a masked store is a load, a blend and a store.
//! - Otherwise a test picks a plain access when that is safe: for a store, when all lanes are on; for a
//!   load, also when it stays on the page of a lane that is on.
//! - Several stores also get a path for a single lane.
//! - What is left becomes a loop over the lanes that are on.
//!
//! ```text
//! masked_store.i8x8 v0, p, m     =>     brif all(m), block1, block2
//!                                       block1:  store v0, p
//!                                       block2:  a loop over the set bits of m
//! ```

use super::fork::Fork;
use super::lane_loop::LaneLoop;
use super::scratch::Scratch;
use super::{prefix_store, single_lane};
use crate::analysis::{alias, bounds, calls};
use crate::ir::types::{I8, I64};
use crate::ir::{Access, Func, Inst, IntCC, Node, Op, TypeExt, Value};
use crate::opt::Context;

/// Stores that share a test wait for the last of them, so their values stay in registers until then.
const MOST_SHARING: usize = 8;
/// In registers.
const MOST_IN_PIECES: u32 = 8;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    let insts = func.all_insts();
    if cx.policy.optimize && insts.iter().any(|&inst| matches!(func.op(inst), Op::MaskedLoad(_) | Op::MaskedStore(_))) {
        unmask_inside_objects(func, cx, &insts);
    }
    let mut scalarizer = Scalarizer { func, cx, scratch: Scratch::default(), waiting: Vec::new() };
    for inst in scalarizer.func.all_insts() {
        scalarizer.visit(inst);
    }
    true
}

/// Drops the mask of an access whose whole vector is inside a slot or a variable.
fn unmask_inside_objects(func: &mut Func, cx: &mut Context, insts: &[Inst]) {
    let (aliases, mut lanes) = (cx.aliases(func), cx.lanes(func));
    let may_start_threads = insts.iter().any(|&inst| calls::may_start_thread(func, inst));
    let launches = may_start_threads && insts.iter().any(|&inst| calls::is_launch(func, cx.module, inst));
    for &inst in insts {
        let (Op::MaskedLoad(mem) | Op::MaskedStore(mem)) = func.op(inst) else { continue };
        let Some(access @ Access { mask: Some(mask), .. }) = func.access(inst) else { continue };
        let size = access.size(func);
        let Some(bounds) = bounds::of(func, cx.module, &lanes.address(func, &access)) else { continue };
        // A vector at a multiple of its size is inside the object if one of its lanes is.
        let is_aligned = [bounds.size, bounds.offset, bounds.step].iter().all(|part| part % size == 0);
        let is_inside = bounds.holds(&(0..size)) || mem.some_active && is_aligned;
        // A variable whose address is passed on is as good as private, if no other thread can have it.
        let origin = alias::origin(func, &access);
        let stays_in_thread = !may_start_threads || !launches && aliases.is_only_lent(origin);
        let is_own_variable = matches!(func.op_of(access.address), Op::StackAddr(_)) && stays_in_thread;
        let is_unshared = is_own_variable || aliases.is_private(origin);
        let may_rewrite_bytes = is_unshared && !cx.machine.mask_registers;
        if !is_inside || access.is_write() && !may_rewrite_bytes {
            continue;
        }
        let mut b = func.before(inst);
        let old = b.op(Op::Load(mem.unmasked()), b.ty(access.data), &[access.address]);
        let loaded = access.merge.map(|merge| b.select(mask, old, merge));
        if access.is_write() {
            let blended = b.select(mask, access.data, old);
            b.effect(Op::Store(mem.unmasked()), &[blended, access.address]);
        }
        func.replace(inst, loaded.as_slice());
    }
}

struct Scalarizer<'a, 'cx> {
    func: &'a mut Func,
    cx: &'a Context<'cx>,
    scratch: Scratch,
    /// The latest masked stores, which have one mask, and nothing but pure operations between them.
    waiting: Vec<Inst>,
}

impl Scalarizer<'_, '_> {
    fn visit(&mut self, inst: Inst) {
        let op = self.func.op(inst);
        if !op.is_pure() && !self.can_share_test(inst) {
            self.finish_stores();
        }
        match op {
            Op::MaskedStore(_) => match self.leading_lanes(inst) {
                Some(count) => self.store_leading_lanes(inst, count),
                None => self.waiting.push(inst),
            },
            Op::MaskedLoad(_) if !self.is_legal(inst) && self.cx.policy.optimize => self.load_whole_if_safe(inst),
            Op::MaskedLoad(_) | Op::Gather(..) | Op::Scatter(..) if !self.is_legal(inst) => self.replace_by_loop(inst),
            _ => {}
        }
    }

    fn access(&self, inst: Inst) -> Access {
        self.func.access(inst).expect("only accesses are rewritten")
    }

    fn mask(&self, inst: Inst) -> Value {
        self.access(inst).mask.expect("only masked accesses are rewritten")
    }

    fn is_legal(&self, inst: Inst) -> bool {
        let Access { op, data, index, .. } = self.access(inst);
        let ty = self.func.ty(data);
        self.cx.machine.has(op, ty, ty) && index.is_none_or(|index| matches!(index.scale, 1 | 2 | 4 | 8))
    }

    fn is_hot(&self, inst: Inst) -> bool {
        self.cx.policy.optimize && !self.func.runs_rarely(inst)
    }

    /// How many lanes are on, if the mask is a constant in which those come first.
    fn leading_lanes(&self, inst: Inst) -> Option<u32> {
        let lanes = self.func.constant_lanes(self.mask(inst))?;
        let count = lanes.iter().take_while(|&&lane| lane != 0).count();
        (count > 0 && lanes[count..].iter().all(|&lane| lane == 0)).then_some(count as u32)
    }

    fn store_leading_lanes(&mut self, store: Inst, count: u32) {
        let Access { mem, data, address, .. } = self.access(store);
        let bytes = (count * self.func.ty(data).lane_bytes()) as u16;
        self.func.before(store).effect(Op::StorePart(mem.unmasked(), bytes), &[data, address]);
        self.func.remove(store);
    }

    fn can_share_test(&self, inst: Inst) -> bool {
        let (Some(&first), Op::MaskedStore(_)) = (self.waiting.first(), self.func.op(inst)) else { return false };
        self.waiting.len() < MOST_SHARING && self.mask(first) == self.mask(inst)
    }

    fn finish_stores(&mut self) {
        let stores = std::mem::take(&mut self.waiting);
        let Some(&last) = stores.last() else { return };
        let costs = &self.cx.machine.costs;
        let is_slow = costs.masked_store > 4 * costs.store || stores.iter().any(|&store| !self.is_legal(store));
        let count = prefix_store::count_of(self.func, self.mask(last));
        if let Some(count) = count.filter(|_| is_slow && self.cx.policy.optimize && self.have_few_bytes(&stores)) {
            return prefix_store::emit(self.func, &mut self.scratch, &stores, count);
        }
        if is_slow && self.is_hot(last) {
            let mask = self.mask(last);
            let all_on = self.func.before(last).op(Op::All, I8, &[mask]);
            self.func.hide_memory_between(stores[0], last);
            let fork = Fork::likely(self.func, last, all_on);
            for &store in &stores {
                let Access { mem, data, address, .. } = self.access(store);
                let mut b = self.func.before(store);
                b.go_before(fork.if_true);
                b.effect(Op::Store(mem.unmasked()), &[data, address]);
                self.func.move_before(store, fork.if_false);
            }
            if stores.iter().all(|&store| self.is_legal(store)) {
                single_lane::add_path(self.func, self.cx.machine, &stores);
            }
        }
        for store in stores {
            if !self.is_legal(store) {
                self.replace_by_loop(store);
            }
        }
    }

    /// Whether it is worth a copy of some stores for each size of piece.
    fn have_few_bytes(&self, stores: &[Inst]) -> bool {
        let bytes: u32 = stores.iter().map(|&store| self.func.ty(self.access(store).data).bytes()).sum();
        bytes <= MOST_IN_PIECES * self.cx.machine.vector_bytes
    }

    fn load_whole_if_safe(&mut self, load: Inst) {
        let Node::MaskedLoad { mem, address, mask, merge } = self.func.node(load) else { return };
        let ty = self.func.ty(self.func.result(load));
        let mut b = self.func.before(load);
        let is_safe = if mem.some_active {
            let page = u64::from(self.cx.machine.page_bytes);
            let start = b.with_constant(Op::Add, address, i64::from(mem.offset) as u64);
            let start_in_page = b.with_constant(Op::And, start, page - 1);
            let last_safe_start = b.constant(I64, page - u64::from(ty.bytes()));
            b.icmp(IntCC::UnsignedLessThanOrEqual, start_in_page, last_safe_start)
        } else {
            b.op(Op::All, I8, &[mask])
        };
        let fork = Fork::likely(self.func, load, is_safe);
        let mut b = self.func.before(fork.if_true);
        let whole = b.op(Op::Load(mem.unmasked()), ty, &[address]);
        let merged = b.select(mask, whole, merge);
        let by_lane = self.lane_loop(load).emit(self.func, &mut self.scratch, fork.if_false);
        let joined = fork.join(self.func, &[merged], &by_lane);
        self.func.replace(load, &joined);
    }

    fn replace_by_loop(&mut self, inst: Inst) {
        let loaded = self.lane_loop(inst).emit(self.func, &mut self.scratch, inst);
        self.func.replace(inst, &loaded);
    }

    fn lane_loop(&mut self, inst: Inst) -> LaneLoop {
        let access = self.access(inst);
        let ty = self.func.ty(access.data);
        let vector = match access.merge {
            Some(merge) => merge,
            None if access.is_read() => self.func.intern(Op::Undef, ty),
            None => access.data,
        };
        LaneLoop {
            is_load: access.is_read(),
            base: access.address,
            index: access.index.map(|index| index.lanes),
            scale: access.index.map_or(ty.lane_bytes(), |index| index.scale.into()),
            mask: self.mask(inst),
            accesses: vec![(vector, access.mem)],
        }
    }
}
