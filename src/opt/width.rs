//! Estimates whether a function would run faster on a gang twice as wide.
//!
//! A wider gang does two independent copies of each operation. A trip of a loop takes the longer of two times: that
//! of its *work*, which is how long its instructions keep the processor busy, and that of its *waiting* for a chain of
//! results. Doubling the gang doubles the work and leaves the waiting as it is. So it pays in a loop that mostly
//! waits, provided that both copies' values fit the registers.

use crate::ir::{Block, Cfg, Class, Edge, Func, Inst, Loop, Loops, Machine, Op, TypeExt, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many instructions a processor looks ahead. It overlaps the trips of a shorter loop by itself.
const WINDOW: usize = 64;
/// Values that wait in memory between uses cost little, up to about this many.
const CHEAP_SPILLS: u32 = 8;
/// How many times a loop is taken to go round.
const TRIPS: f64 = 8.0;

/// What doubling the gang would gain in a function's innermost loops, in cycles. It is negative for a loss.
pub(crate) fn gain(func: &Func, machine: &Machine) -> f64 {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let hot_loops = || loops.all.iter().filter(|(_, data)| !func.is_cold(data.header));
    let outer: FxHashSet<Loop> = hot_loops().filter_map(|(_, data)| data.parent).collect();
    let mut total = 0.0;
    for (this, data) in hot_loops().filter(|(this, _)| !outer.contains(this)) {
        let blocks: Vec<Block> = data.blocks.iter().copied().filter(|&block| !func.is_cold(block)).collect();
        let (_, latches) = loops.entries_and_latches(func, &cfg, this);
        total += gain_per_trip(func, machine, &blocks, &latches) * TRIPS.powi(data.depth as i32);
    }
    total
}

/// The time of two trips at this width, less that of one at twice the width. The header is the first block.
fn gain_per_trip(func: &Func, machine: &Machine, blocks: &[Block], latches: &[Edge]) -> f64 {
    let insts: Vec<Inst> = blocks.iter().flat_map(|&block| func.insts(block)).collect();
    let work_of = |&inst: &Inst| timing(func.op(inst)).throughput * f64::from(registers_of(func, inst, machine));
    let work: f64 = insts.iter().map(work_of).sum();

    let ready = ready_times(func, blocks);
    let carried = latches.iter().flat_map(|&latch| func.edge_args(latch)).filter(|&value| func.ty(value).is_vector());
    let recurrence = carried.filter_map(|value| ready.get(&value)?.since_last_trip).fold(0.0, f64::max);
    // A chain that the next trip does not need holds it up only as far as the processor cannot see past it.
    let longest_chain = ready.values().map(|time| time.since_start).fold(0.0, f64::max);
    let share_beyond_window = (insts.len() as f64 / (2 * WINDOW) as f64).min(1.0);
    let waiting = recurrence.max(longest_chain * share_beyond_window / 2.0);

    let spills = (2 * pressure(func, &insts, machine)).saturating_sub(machine.vector_registers + CHEAP_SPILLS);
    2.0 * waiting.max(work) - (waiting.max(2.0 * work) + f64::from(spills))
}

/// Whether a hot loop carries varying data from trip to trip. Where none does, a wider gang gains little.
pub(crate) fn has_recurrence(func: &Func) -> bool {
    let cfg = Cfg::new(func);
    let is_data = |value: Value| func.ty(value).is_vector() && !func.ty(value).is_mask();
    let changes_data = |edge: Edge| {
        let mut carried = func.params(func.target(edge)).iter().zip(func.edge_args(edge));
        func.uses_slots() || carried.any(|(&param, arg)| is_data(param) && arg != param)
    };
    let hot_blocks = cfg.order().iter().filter(|&&block| !func.is_cold(block));
    let mut edges = hot_blocks.flat_map(|&block| func.edges(block));
    edges.any(|edge| cfg.dominates(func.target(edge), func.source(edge)) && changes_data(edge))
}

/// In cycles, on a typical processor.
struct Timing {
    /// How long an instruction keeps its unit busy.
    throughput: f64,
    latency: f64,
}

fn timing(op: Op) -> Timing {
    let (throughput, latency) = match op.wrapping() {
        Op::FDiv | Op::Sqrt | Op::DivS | Op::DivU | Op::RemS | Op::RemU => (4.0, 13.0),
        Op::Gather(..) | Op::Scatter(..) => (8.0, 20.0),
        Op::FAdd | Op::FSub => (0.25, 2.5),
        Op::FMul | Op::Fma | Op::Mul | Op::Rcp | Op::Rsqrt => (0.5, 3.5),
        Op::Any | Op::All | Op::MaskBits => (1.0, 4.0),
        Op::Bitcast | Op::Splat => (0.0, 0.0),
        op if op.class() == Class::Convert => (0.5, 4.0),
        _ => (0.3, 1.0),
    };
    Timing { throughput, latency }
}

/// How many vector registers a value takes.
fn registers(func: &Func, value: Value, machine: &Machine) -> u32 {
    match func.ty(value) {
        ty if !ty.is_vector() || func.constant_of(value).is_some() => 0,
        ty if ty.is_mask() => u32::from(!machine.mask_registers),
        ty => ty.bytes().div_ceil(machine.vector_bytes),
    }
}

/// How many machine instructions an instruction is split into.
fn registers_of(func: &Func, inst: Inst, machine: &Machine) -> u32 {
    func.args(inst).iter().chain(func.results(inst)).map(|&value| registers(func, value, machine)).max().unwrap_or(0)
}

/// When a value is ready, in cycles.
#[derive(Clone, Copy, Default)]
struct Ready {
    since_start: f64,
    /// Along the longest chain from a vector that the last trip left, if the value depends on one.
    since_last_trip: Option<f64>,
}

impl Ready {
    fn later(self, other: Self) -> Self {
        let since_last_trip = self.since_last_trip.into_iter().chain(other.since_last_trip).reduce(f64::max);
        Self { since_start: self.since_start.max(other.since_start), since_last_trip }
    }

    fn delayed(self, cycles: f64) -> Self {
        Self { since_start: self.since_start + cycles, since_last_trip: self.since_last_trip.map(|time| time + cycles) }
    }
}

/// When each value of one trip is ready, on a processor with units to spare.
fn ready_times(func: &Func, blocks: &[Block]) -> FxHashMap<Value, Ready> {
    let header = blocks[0];
    let mut times: FxHashMap<Value, Ready> = FxHashMap::default();
    for &param in func.params(header).iter().filter(|&&param| func.ty(param).is_vector()) {
        times.insert(param, Ready { since_start: 0.0, since_last_trip: Some(0.0) });
    }
    let latest = |times: &FxHashMap<Value, Ready>, values: &[Value]| {
        values.iter().filter_map(|value| times.get(value).copied()).fold(Ready::default(), Ready::later)
    };
    for &block in blocks {
        for inst in func.insts(block) {
            let ready = latest(&times, &func.args(inst)).delayed(timing(func.op(inst)).latency);
            times.extend(func.results(inst).iter().map(|&result| (result, ready)));
        }
        for edge in func.edges(block).filter(|&edge| func.target(edge) != header) {
            for (arg, &param) in func.edge_args(edge).into_iter().zip(func.params(func.target(edge))) {
                times.insert(param, latest(&times, &[arg, param]));
            }
        }
    }
    times
}

/// The most vector registers that are live at once, if the instructions run in order.
fn pressure(func: &Func, insts: &[Inst], machine: &Machine) -> u32 {
    let mut live = FxHashSet::default();
    let (mut now, mut most) = (0, 0);
    for &inst in insts.iter().rev() {
        for &result in func.results(inst) {
            if live.remove(&result) {
                now -= registers(func, result, machine);
            }
        }
        // A splat is one register at any width, so it does not count.
        for value in func.uses(inst).filter(|&value| func.op_of(value) != Op::Splat) {
            if live.insert(value) {
                now += registers(func, value, machine);
            }
        }
        most = most.max(now);
    }
    most
}
