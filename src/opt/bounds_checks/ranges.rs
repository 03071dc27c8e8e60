//! Tests, once before a counted loop, the ranges that its contiguous and strided accesses walk through.
//!
//! ```text
//! foreach (i = 0 ... n) dst[i] = src[2 * i];      =>      if (both ranges fit) the loop, with checks only in its tail
//!                                                         else                 a copy that checks each access
//! ```
//!
//! So the test may be too strict, as for an access under a condition, and a failure still comes at its very place.

use super::checks::limit;
use super::sites::{NEAR, Site, add_terms};
use crate::analysis::counters::Counting;
use crate::analysis::lanes::{Reading, Term, TermList};
use crate::ir::types::{I8, I32, I64};
use crate::ir::{
    Block, Builder, Cfg, CondCode, Edge, Func, Inst, IntCC, Loop, Loops, Node, Op, TypeExt, Value, Values,
};
use crate::opt::copy::Region;
use crate::opt::duplicate::Duplication;
use crate::opt::{blocks, count_uses};

/// A counter's factor and step are below this, so that no range which is tested can wrap.
const MOST_FACTOR: u64 = 1 << 20;
/// In instructions. The checks in a longer loop cost little beside the rest of it.
const LARGEST_LOOP: usize = 2000;

/// A loop that goes round again only after its *guard*, `counter < bound`, has held.
pub(super) struct Counted {
    this: Loop,
    header: Block,
    entry: Edge,
    counter: Value,
    step: u64,
    bound: Value,
    is_signed: bool,
    guard: Guard,
    /// The addition that steps the counter, if its result is used only where the guard has held.
    addition: Option<Inst>,
    is_foreach: bool,
}

#[derive(Clone, Copy)]
enum Guard {
    /// It has held in the blocks that this one dominates.
    Passed(Block),
    /// This value says whether it has held. A `foreach` also runs its body once when it has not.
    WholeGang(Value),
}

/// A loop whose ranges are tested before it.
pub(super) struct Tested {
    header: Block,
    entry: Edge,
    all_fit: Value,
    /// Whether a kernel that is going to succeed may still fail that test.
    is_too_strict: bool,
}

/// Gives each loop one way in, from a block that leads nowhere else.
pub(super) fn add_preheaders(func: &mut Func) {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    for this in loops.all.keys() {
        blocks::preheader(func, &cfg, &loops, this);
    }
}

pub(super) fn find_loops(func: &Func, cfg: &Cfg, loops: &Loops) -> Vec<Counted> {
    let uses = count_uses(func);
    let counted = |this: Loop| {
        let (counting, header) = (Counting::new(func, cfg, loops, this), loops.all[this].header);
        let (&[entry], &[latch]) = (&counting.entries[..], &counting.latches[..]) else { return None };
        let (condition, guard) = find_guard(func, cfg, header, latch)?;
        let Node::Icmp { cc, a, b } = func.node_of(condition) else { return None };
        let (cc, counter, bound) =
            if counting.counter(func, a).is_some() { (cc, a, b) } else { (cc.swap_args(), b, a) };
        let stepping = counting.counter(func, counter)?;
        let step = func.constant_of(stepping.step).filter(|step| (1..MOST_FACTOR).contains(step))?;
        let is_order = matches!(cc, IntCC::SignedLessThan | IntCC::UnsignedLessThan);
        if !is_order || !matches!(func.ty(counter), I32 | I64) || !counting.can_be_computed_before(func, bound) {
            return None;
        }
        let is_guarded = matches!(guard, Guard::Passed(block) if cfg.dominates(block, func.def_block(stepping.next)));
        let addition = func.def(stepping.next).filter(|_| is_guarded || uses[stepping.next] == 1);
        let is_foreach = func.insts(header).any(|inst| func.op(inst) == Op::Foreach);
        let is_signed = cc == IntCC::SignedLessThan;
        Some(Counted { this, header, entry, counter, step, bound, is_signed, guard, addition, is_foreach })
    };
    loops.all.keys().filter_map(counted).collect()
}

/// A condition that has held whenever the loop goes round again.
fn find_guard(func: &Func, cfg: &Cfg, header: Block, latch: Edge) -> Option<(Value, Guard)> {
    if let Some(is_whole) = func.branch_condition(latch.branch).filter(|_| latch.outcome())
        && let Node::WholeGang { condition, .. } = func.node_of(is_whole)
    {
        return (func.def_block(is_whole) == header).then_some((condition, Guard::WholeGang(is_whole)));
    }
    let test = func.terminator(header);
    let (condition, body) = (func.branch_condition(test)?, func.target(Edge::of_outcome(test, true)));
    (cfg.preds(body).len() == 1 && cfg.dominates(body, func.source(latch))).then_some((condition, Guard::Passed(body)))
}

/// A value that a loop does not change, computed before that loop.
fn before_loop(b: &mut Builder, counting: &Counting, value: Value) -> Value {
    if counting.is_outside(b.func, value) {
        return value;
    }
    let (op, args) = b.func.view(value);
    let args: Values = args.into_iter().map(|arg| before_loop(b, counting, arg)).collect();
    b.op(op, b.ty(value), &args)
}

/// Builds the tests, and exempts the sites that they cover. No two of the loops that get one share a block.
pub(super) fn test_before_loops(
    func: &mut Func,
    cfg: &Cfg,
    loops: &Loops,
    all: &[Counted],
    sites: &mut [Site],
) -> Vec<Tested> {
    let is_in_foreach = |counted: &Counted| {
        all.iter()
            .any(|other| other.is_foreach && other.this != counted.this && loops.contains(other.this, counted.header))
    };
    let mut tested = Vec::new();
    for counted in all {
        let is_chosen = (counted.is_foreach || loops.is_innermost(counted.this)) && !is_in_foreach(counted);
        if is_chosen && loops.size(func, counted.this) <= LARGEST_LOOP {
            let counting = Counting::new(func, cfg, loops, counted.this);
            let covered = sites.iter_mut().filter(|site| counted.covers(func, cfg, &counting, site)).collect();
            tested.extend(counted.test(func, cfg, &counting, covered));
        }
    }
    tested
}

impl Counted {
    fn covers(&self, func: &Func, cfg: &Cfg, counting: &Counting, site: &Site) -> bool {
        let moves_steadily = |term: &Term| {
            if term.value != self.counter {
                return counting.can_be_computed_before(func, term.value);
            }
            term.factor.unsigned_abs() < MOST_FACTOR && (term.reading == Reading::Signed || !self.is_signed)
        };
        let follows_guard = match self.guard {
            Guard::Passed(body) => cfg.dominates(body, site.block),
            Guard::WholeGang(_) => site.block != self.header,
        };
        let is_regular = site.varying.is_empty() && site.objects.len() == 1 && site.extent().is_some();
        counting.loops.contains(self.this, site.block)
            && follows_guard
            && is_regular
            && site.uniform.iter().all(moves_steadily)
    }

    fn test(&self, func: &mut Func, cfg: &Cfg, counting: &Counting, sites: Vec<&mut Site>) -> Option<Tested> {
        if sites.is_empty() {
            return None;
        }
        let always_runs = |site: &Site| counting.runs_every_trip(func, cfg, site.block);
        let walks_alike = |a: &Site, b: &Site| (&a.objects, &a.uniform, a.offset) == (&b.objects, &b.uniform, b.offset);
        let is_too_strict =
            sites.iter().any(|site| !sites.iter().any(|other| always_runs(other) && walks_alike(site, other)));

        let mut b = func.before(self.entry.branch);
        let (is_empty, mut all_fit, ends) = self.first_and_last(&mut b, counting);
        for site in &sites {
            let (lowest, bytes) = site.extent().expect("a site that is covered has an extent");
            let limit = limit(&mut b, &site.objects[0], bytes);
            for end in ends {
                let at_end = |term: &Term| match term.value {
                    value if value == self.counter => Term { value: end, ..*term },
                    value => Term { value: before_loop(&mut b, counting, value), ..*term },
                };
                let terms: TermList = site.uniform.iter().map(at_end).collect();
                let constant = b.constant(I64, site.offset.wrapping_add(lowest) as u64);
                let offset = add_terms(&mut b, constant, &terms);
                let fits = b.icmp(IntCC::UnsignedLessThan, offset, limit);
                all_fit = b.binary(Op::And, all_fit, fits);
            }
        }
        all_fit = b.binary(Op::Or, all_fit, is_empty);
        for site in sites {
            site.exemption = Some(match self.guard {
                Guard::Passed(_) => all_fit,
                Guard::WholeGang(is_whole) => func.before(site.inst).binary(Op::And, all_fit, is_whole),
            });
        }
        Some(Tested { header: self.header, entry: self.entry, all_fit, is_too_strict })
    }

    /// Gives whether the guard never holds; whether the counter goes steadily up to its bound; and, as `i64`s, its
    /// first and last value for which the guard holds.
    fn first_and_last(&self, b: &mut Builder, counting: &Counting) -> (Value, Value, [Value; 2]) {
        let (_, position) = b.func.as_param(self.counter).expect("a counter is a parameter");
        let (extension, at_least) = match self.is_signed {
            true => (Op::ExtS, IntCC::SignedGreaterThanOrEqual),
            false => (Op::ExtU, IntCC::UnsignedGreaterThanOrEqual),
        };
        let (first, bound) = (b.func.edge_arg(self.entry, position), before_loop(b, counting, self.bound));
        let (first, bound) = (b.resize(extension, I64, first), b.resize(extension, I64, bound));
        let length = b.binary(Op::Sub, bound, first);
        let distance = b.with_constant(Op::Sub, length, 1);
        let beyond_last = b.with_constant(Op::RemU, distance, self.step);
        let whole_steps = b.binary(Op::Sub, distance, beyond_last);
        let last = b.binary(Op::Add, first, whole_steps);

        let (near, highest) =
            (b.constant(I64, NEAR), b.constant(I64, (b.ty(self.counter).lane_ones() >> 1) - self.step));
        let (is_short, cannot_wrap) =
            (b.icmp(IntCC::UnsignedLessThan, distance, near), b.icmp(at_least, highest, bound));
        (b.icmp(at_least, first, bound), b.binary(Op::And, is_short, cannot_wrap), [first, last])
    }
}

/// Gives each tested loop its copy. Then promises again that a counter cannot overflow, wherever that is proved.
pub(super) fn make_versions(func: &mut Func, all: &[Counted], tested: &[Tested]) {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let blocks_of = |header: Block| &loops.all[loops.innermost(header).expect("a header is in its loop")].blocks[..];
    let mut duplication = Duplication::start(func, &cfg, tested.iter().map(|test| blocks_of(test.header)));
    for &Tested { header, entry, all_fit, is_too_strict } in tested {
        let careful = duplication.paste(func, &Region::new(func, blocks_of(header)));
        for &block in blocks_of(header) {
            settle(func, block, all_fit, true);
            settle(func, careful[&block], all_fit, false);
            if !is_too_strict {
                func.set_cold(careful[&block]);
            }
        }
        let args = func.edge_args(entry);
        func.before(entry.branch).brif(all_fit, (header, &args), (careful[&header], &args));
        func.remove(entry.branch);
    }
    for counted in all.iter().filter(|counted| counted.is_signed) {
        let cannot_overflow = counted.step == 1 || tested.iter().any(|test| test.header == counted.header);
        if let Some(addition) = counted.addition.filter(|&addition| cannot_overflow && func.op(addition) == Op::Add) {
            func.set_op(addition, Op::AddNsw);
        }
    }
    duplication.finish(func);
}

/// Replaces a condition with its outcome, in one block.
fn settle(func: &mut Func, block: Block, condition: Value, holds: bool) {
    let outcome = func.constant(I8, holds.into());
    for inst in func.insts(block).collect::<Vec<_>>() {
        if let Some(position) = func.args(inst).iter().position(|&arg| arg == condition) {
            func.set_arg(inst, position, outcome);
        }
    }
}
