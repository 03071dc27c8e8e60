//! Finds a loop's cells, and the writes that might hit them.

use crate::analysis::alias::{self, Relation};
use crate::analysis::bounds;
use crate::analysis::counters::{Counting, Limit};
use crate::analysis::dependence::{Dependences, Effect};
use crate::analysis::lanes::{Linear, Reading};
use crate::ir::{Access, Cfg, Class, Func, Inst, Mem, Op, Origin, Type, Value};
use crate::opt::Context;
use std::ops::Range;
use std::rc::Rc;

/// More cells than this would only be spilled.
const MOST_CELLS: usize = 12;
/// In instructions, the longest loop that is copied only to save its stores.
const LARGEST_FOR_STORES: usize = 48;
/// How many tests may stand before a loop, and how many inside it.
const MOST_TESTS_BEFORE: usize = 12;
const MOST_TESTS_INSIDE: usize = 3;
/// In bytes, how far apart the cells at one address may be, and how far a write may move with each count.
const LARGEST_SPAN: i64 = 1024;
const LARGEST_STRIDE: u64 = 1 << 20;
/// How many operations back a value is followed, to see that the loop does not change it.
const MOST_DEPTH: u32 = 6;

pub(super) struct Cell {
    /// Its position in [`Plan::spans`].
    pub(super) span: usize,
    pub(super) mem: Mem,
    pub(super) ty: Type,
    pub(super) accesses: Vec<Access>,
    /// Whether it may be loaded before the loop only after a test of its page.
    pub(super) may_fault: bool,
    /// Whether one store at the end of the loop stands for those inside it.
    pub(super) is_stored_late: bool,
}

impl Cell {
    pub(super) fn bytes(&self) -> Range<i64> {
        self.mem.offset.into()..i64::from(self.mem.offset) + i64::from(self.ty.bytes())
    }

    fn has(&self, access: &Access) -> bool {
        self.accesses.iter().any(|own| own.inst == access.inst)
    }

    pub(super) fn is_written(&self) -> bool {
        self.accesses.iter().any(Access::is_write)
    }

    /// What keeping it in a register saves. A cell that is written holds up the next trip until its store is done.
    fn benefit(&self) -> usize {
        if self.is_written() { 4 } else { 1 }
    }
}

/// The cells at one address, with the bytes between them.
#[derive(Clone)]
pub(super) struct Span {
    pub(super) address: Value,
    pub(super) bytes: Range<i64>,
    /// The bytes that the loop is sure to access, or that lie between two such.
    pub(super) sure_bytes: Range<i64>,
}

/// What shows, before a loop, that an access misses a span.
pub(super) enum Test {
    /// Two parameters that differ point into different objects.
    ParamsDiffer(Value, Value),
    /// Its address has no term that the loop changes, but for its counter.
    Misses { span: usize, address: Rc<Linear>, size: i64 },
}

/// A write that is tested each time that it is made.
pub(super) struct Watched {
    pub(super) inst: Inst,
    pub(super) spans: Vec<usize>,
}

pub(super) struct Plan {
    pub(super) cells: Vec<Cell>,
    pub(super) spans: Vec<Span>,
    pub(super) limit: Option<Limit>,
    pub(super) tests: Vec<Test>,
    pub(super) watched: Vec<Watched>,
    /// Whether a test is of an access to the very object that holds a cell, and so may well fail.
    pub(super) may_well_fail: bool,
}

impl Plan {
    fn shares_object(&self, span: usize, origin: Origin) -> bool {
        origin != Origin::Unknown && self.cells.iter().any(|cell| cell.span == span && cell.mem.origin == origin)
    }

    /// `origin` is that of the access that is tested against the span.
    fn add_test(&mut self, test: Test, origin: Origin, span: usize) {
        self.may_well_fail |= self.shares_object(span, origin);
        let is_known = |known: &Test| matches!((known, &test), (Test::ParamsDiffer(a, b), Test::ParamsDiffer(c, d)) if (a, b) == (c, d));
        if !self.tests.iter().any(is_known) {
            self.tests.push(test);
        }
    }
}

/// Gives `None` if nothing is to be gained, or nothing can be known.
pub(super) fn plan(
    func: &Func,
    cx: &Context,
    cfg: &Cfg,
    counting: &Counting,
    dependences: &mut Dependences,
) -> Option<Plan> {
    let mut accesses = Vec::new();
    for inst in counting.loops.all[counting.this].blocks.iter().flat_map(|&block| func.insts(block)) {
        if func.op(inst).class() == Class::Barrier {
            return None;
        }
        accesses.extend(func.access(inst));
    }
    let mut search = Search { func, cx, cfg, counting, accesses, dependences };
    let mut plan = search.plan(false).or_else(|| search.plan(true))?;
    search.store_late(&mut plan);
    Some(plan)
}

struct Search<'a, 'cx, 'm> {
    func: &'a Func,
    cx: &'a Context<'cx>,
    cfg: &'a Cfg,
    counting: &'a Counting<'a>,
    accesses: Vec<Access>,
    dependences: &'a mut Dependences<'m>,
}

impl Search<'_, '_, '_> {
    fn plan(&mut self, may_watch: bool) -> Option<Plan> {
        let mut plan = self.find_cells(true)?;
        let threats = self.conflicts(&plan, Access::is_write);
        if threats.is_empty() {
            // A copy of the loop is too much to pay for one load that does not always run.
            plan = self.find_cells(false)?;
            let is_left_by_hoisting = |cell: &Cell| cell.is_written() || !cell.accesses.iter().any(|a| self.is_sure(a));
            return plan.cells.iter().any(is_left_by_hoisting).then_some(plan);
        }
        let mut tests_inside = 0;
        for (write, span) in threats {
            if let Some(test) = self.test_before(&plan, !may_watch, &write, span) {
                plan.add_test(test, alias::origin(self.func, &write), span);
                continue;
            }
            // A write that runs more often than a trip does, or that is likely to hit, would cost more than is saved.
            let is_in_inner_loop =
                self.func.block_of(write.inst).and_then(|block| self.counting.loops.innermost(block))
                    != Some(self.counting.this);
            let is_likely_to_hit = plan.shares_object(span, alias::origin(self.func, &write));
            if !may_watch || write.index.is_some() || is_in_inner_loop || is_likely_to_hit {
                return None;
            }
            tests_inside += 1;
            match plan.watched.last_mut().filter(|last| last.inst == write.inst) {
                Some(watched) => watched.spans.push(span),
                None => plan.watched.push(Watched { inst: write.inst, spans: vec![span] }),
            }
        }
        let benefit: usize = plan.cells.iter().map(Cell::benefit).sum();
        let pays_for_copy = plan.tests.is_empty() || 16 * benefit >= self.size();
        let pays_for_watching = benefit >= 4 * tests_inside && tests_inside <= MOST_TESTS_INSIDE;
        (pays_for_copy && pays_for_watching && plan.tests.len() <= MOST_TESTS_BEFORE).then_some(plan)
    }

    fn size(&self) -> usize {
        self.counting.loops.size(self.func, self.counting.this)
    }

    /// Marks the cells that every trip writes, if no other read can see them or a test before the loop shows that.
    fn store_late(&mut self, plan: &mut Plan) {
        let is_always_written = |cell: &Cell| cell.accesses.iter().any(|own| own.is_write() && self.is_sure(own));
        let candidates: Vec<usize> =
            (0..plan.cells.len()).filter(|&cell| is_always_written(&plan.cells[cell])).collect();
        if candidates.is_empty() {
            return;
        }
        // A load of another cell is not made in the loop, and that cell has been tested against this one's stores.
        let reads = self.conflicts(plan, |read| read.is_read() && !plan.cells.iter().any(|cell| cell.has(read)));
        let may_add_tests = !plan.tests.is_empty() || self.size() <= LARGEST_FOR_STORES;
        for span in 0..plan.spans.len() {
            let own: Vec<usize> = candidates.iter().copied().filter(|&cell| plan.cells[cell].span == span).collect();
            let reads = || reads.iter().filter(|read| read.1 == span).map(|read| &read.0);
            let tests: Option<Vec<Test>> =
                reads().map(|read| self.test_before(plan, plan.watched.is_empty(), read, span)).collect();
            let has_room = |tests: &Vec<Test>| {
                tests.is_empty() || may_add_tests && plan.tests.len() + tests.len() <= MOST_TESTS_BEFORE
            };
            let Some(tests) = tests.filter(|tests| has_room(tests) && !own.is_empty()) else { continue };
            for (test, read) in tests.into_iter().zip(reads()) {
                plan.add_test(test, alias::origin(self.func, read), span);
            }
            for cell in own {
                plan.cells[cell].is_stored_late = !self.is_read_in_part(plan, &plan.cells[cell]);
            }
        }
    }

    /// Whether a read at a cell's own address takes some of its bytes, but not as that cell.
    fn is_read_in_part(&self, plan: &Plan, cell: &Cell) -> bool {
        let (address, own) = (plan.spans[cell.span].address, cell.bytes());
        let others = self.accesses.iter().filter(|access| access.address == address && !cell.has(access));
        others.filter_map(|access| access.bytes(self.func)).any(|bytes| bytes.start < own.end && own.start < bytes.end)
    }

    /// Whether an access is made on the first trip, however that ends.
    fn is_sure(&self, access: &Access) -> bool {
        let (func, Counting { loops, this, .. }) = (self.func, self.counting);
        let block = func.block_of(access.inst).expect("the access is in a block");
        let mut exits = loops.all[*this].blocks.iter().filter(|&&end| loops.is_left_from(func, *this, end));
        self.counting.runs_every_trip(func, self.cfg, block) && exits.all(|&end| self.cfg.dominates(block, end))
    }

    /// A plan with no tests yet.
    fn find_cells(&self, may_test_pages: bool) -> Option<Plan> {
        let func = self.func;
        let limit = self.counting.limit(func);
        let mut plan = Plan {
            cells: Vec::new(),
            spans: Vec::new(),
            limit,
            tests: Vec::new(),
            watched: Vec::new(),
            may_well_fail: false,
        };
        let mut seen = Vec::new();
        for load in self.accesses.iter().filter(|access| matches!(access.op, Op::Load(_))) {
            if !seen.contains(&load.address) && self.is_fixed(&[], load.address, MOST_DEPTH) {
                seen.push(load.address);
                self.add_cells_at(&mut plan, load.address, may_test_pages);
            }
        }
        (!plan.cells.is_empty()).then_some(plan)
    }

    fn add_cells_at(&self, plan: &mut Plan, address: Value, may_test_pages: bool) {
        let func = self.func;
        let here: Vec<(&Access, Range<i64>)> = (self.accesses.iter())
            .filter(|access| access.address == address)
            .filter_map(|access| Some((access, access.bytes(func)?)))
            .collect();
        let is_plain = |access: &Access| matches!(access.op, Op::Load(_) | Op::Store(_));
        let sure = here.iter().filter(|(access, _)| is_plain(access) && self.is_sure(access));
        let sure_bytes =
            hull(sure.map(|(_, bytes)| bytes.clone())).filter(|bytes| bytes.end - bytes.start <= LARGEST_SPAN);
        let first = plan.cells.len();
        for (load, bytes) in here.iter().filter(|(access, _)| matches!(access.op, Op::Load(_))) {
            let is_known = plan.cells[first..].iter().any(|cell| cell.bytes() == *bytes);
            let is_whole = |(access, other): &&(&Access, Range<i64>)| is_plain(access) && other == bytes;
            let is_cut = (here.iter().filter(|other| !is_whole(other)))
                .any(|(access, other)| access.is_write() && other.start < bytes.end && bytes.start < other.end);
            let is_between_sure =
                sure_bytes.as_ref().is_some_and(|sure| sure.start <= bytes.start && bytes.end <= sure.end);
            let may_fault = !is_between_sure && !bounds::cannot_fault(func, self.cx.module, load);
            let is_near_sure = sure_bytes.as_ref().is_some_and(|sure| sure.start.abs_diff(bytes.start) < 256);
            let is_written = here.iter().any(|(access, other)| access.is_write() && other == bytes);
            let can_load = !may_fault || may_test_pages && is_near_sure && !is_written;
            if is_known || is_cut || !can_load || func.runs_rarely(load.inst) || plan.cells.len() == MOST_CELLS {
                continue;
            }
            let accesses = here.iter().filter(is_whole).map(|(access, _)| **access).collect();
            let (mem, ty) = (if may_fault { Mem::at(load.mem.offset) } else { load.mem.plain() }, func.ty(load.data));
            plan.cells.push(Cell { span: plan.spans.len(), mem, ty, accesses, may_fault, is_stored_late: false });
        }
        if let Some(bytes) = hull(plan.cells[first..].iter().map(Cell::bytes)) {
            plan.spans.push(Span { address, sure_bytes: sure_bytes.unwrap_or(bytes.clone()), bytes });
        }
    }

    /// Those of some accesses that might touch a cell without naming its address, each with the span of that cell.
    fn conflicts(&mut self, plan: &Plan, is_wanted: impl Fn(&Access) -> bool) -> Vec<(Access, usize)> {
        let mut conflicts = Vec::new();
        for access in self.accesses.iter().filter(|access| is_wanted(access)) {
            for (number, span) in plan.spans.iter().enumerate() {
                let matters = |cell: &&Cell| cell.span == number && (access.is_write() || cell.is_written());
                let mut own_accesses = plan.cells.iter().filter(matters).flat_map(|cell| &cell.accesses);
                let names_its_bytes = access.address == span.address && access.index.is_none();
                let effect = Effect::Access(*access);
                if !names_its_bytes && own_accesses.any(|own| self.dependences.may_overlap(self.func, &effect, own)) {
                    conflicts.push((*access, number));
                }
            }
        }
        conflicts
    }

    /// `cells_last` says whether the cells that the loop only reads keep their first values, as they do unless a
    /// watched write hits one.
    fn test_before(&mut self, plan: &Plan, cells_last: bool, access: &Access, span: usize) -> Option<Test> {
        let (func, cells) = (self.func, if cells_last { &plan.cells[..] } else { &[] });
        let cell = plan.cells.iter().find(|cell| cell.span == span)?;
        let origins = [&cell.accesses[0], access].map(|access| alias::origin(func, access));
        if let Relation::SameIfEqual(own, other) = self.dependences.aliases.relation(origins[0], origins[1]) {
            return Some(Test::ParamsDiffer(own.min(other), own.max(other)));
        }
        let address = self.dependences.lanes.address(func, access);
        let counter = plan.limit.filter(|limit| limit.only_rises() && self.is_fixed(cells, limit.bound, MOST_DEPTH));
        let is_known = address.terms.exact.iter().all(|term| match counter {
            Some(limit) if term.value == limit.counter => {
                term.reading == Reading::Signed && term.factor.unsigned_abs() <= LARGEST_STRIDE
            }
            _ => !term.is_varying(func) && self.is_fixed(cells, term.value, MOST_DEPTH),
        });
        let has_near_lanes = address.lanes.iter().all(|lane| lane.unsigned_abs() <= LARGEST_STRIDE);
        (is_known && has_near_lanes && address.wrapped.is_none()).then(|| Test::Misses {
            span,
            address,
            size: access.size(func),
        })
    }

    /// Whether a value can be computed before the loop, from the cells that are only read.
    fn is_fixed(&self, cells: &[Cell], value: Value, depth: u32) -> bool {
        let func = self.func;
        let is_read_from = |cell: &Cell| !cell.is_written() && cell.accesses.iter().any(|load| load.data == value);
        if self.counting.is_outside(func, value) || cells.iter().any(is_read_from) {
            return true;
        }
        func.def(value).is_some_and(|inst| {
            let can_move = depth > 0 && func.op(inst).is_pure() && !func.may_trap(inst);
            can_move && func.args(inst).iter().all(|&arg| self.is_fixed(cells, arg, depth - 1))
        })
    }
}

/// The smallest range that holds all of these.
pub(super) fn hull(ranges: impl Iterator<Item = Range<i64>>) -> Option<Range<i64>> {
    ranges.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))
}
