//! Estimates how many rounds of a loop are best run together.
//!
//! A trip of a loop takes the longer of two times: that of its *work*, which is how long its instructions keep the
//! processor busy, and that of its *waiting* for a chain of results. More rounds leave the waiting as it is, and add
//! work only as far as they need more registers. So they pay in a loop that mostly waits, or whose vectors fill only
//! part of a register, provided that their values fit the registers.

use crate::analysis::gang::{Independence, Rounds};
use crate::ir::{Block, Cfg, Class, Func, Inst, Loop, Loops, Machine, Op, TypeExt, Value, Values};
use rustc_hash::{FxHashMap, FxHashSet};

// These numbers were fitted to the times of the kernels in `benches/race`, at each factor, on a Zen 3.

/// How many waiting instructions a processor holds. It overlaps the trips of a shorter loop by itself.
const WINDOW: f64 = 64.0;
/// How much longer a chain takes than its latencies add up to, when it shares the processor.
const CONTENTION: f64 = 1.5;
/// Values that wait in memory between uses are free up to this many, and then cost so many cycles each.
const FREE_SPILLS: u32 = 5;
const SPILL: f64 = 0.3;
/// A value that goes from trip to trip needs room for its work too. Past this share of the registers, each costs more.
const CARRIED_SHARE: f64 = 0.375;
const CARRIED_SPILL: f64 = 2.0;
/// How many times an inner loop is taken to go round.
const TRIPS: f64 = 16.0;
/// Twice the lanes wait longer for the slowest of them, and take an arm that few need more often.
const LONGER_LOOP: f64 = 1.06;
const LIKELIER_ARM: f64 = 2.0;
/// What more rounds must gain, to pay for their code and for the rounds that are left over.
const LEAST_GAIN: f64 = 1.12;

/// Whether a loop that is no `foreach` is worth judging: it has a loop inside that carries vectors.
pub(super) fn may_gain_without_mark(func: &Func, loops: &Loops, this: Loop) -> bool {
    let carries_data = |header: Block| func.params(header).iter().any(|&param| func.ty(param).is_vector());
    let data = &loops.all[this];
    let is_child = |block: Block| loops.innermost(block).is_some_and(|inner| loops.all[inner].parent == Some(this));
    let heads_loop = |block: Block| loops.innermost(block).is_some_and(|inner| loops.all[inner].header == block);
    data.blocks.iter().any(|&block| is_child(block) && heads_loop(block) && carries_data(block))
}

/// One loop of the nest, without the loops inside it.
struct Body {
    /// Each with whether every trip runs it.
    insts: Vec<(Inst, bool)>,
    /// How many trips it makes in a round.
    weight: f64,
    /// In cycles: the longest chain from one trip to the next, and the longest inside a trip.
    recurrence: f64,
    longest_chain: f64,
    /// The vectors that go from trip to trip.
    carried: Values,
    /// Whether it ends when its last lane does.
    ends_by_vote: bool,
}

pub(super) struct Model<'a> {
    func: &'a Func,
    machine: &'a Machine,
    proof: &'a Independence,
    bits: FxHashMap<Value, u32>,
    addresses: FxHashSet<Value>,
}

impl<'a> Model<'a> {
    pub(super) fn new(func: &'a Func, machine: &'a Machine, rounds: &Rounds, proof: &'a Independence) -> Self {
        Self { func, machine, proof, bits: needed_bits(func, rounds), addresses: address_arithmetic(func, rounds) }
    }

    /// A power of two, up to `most`.
    pub(super) fn best_factor(&self, cfg: &Cfg, rounds: &Rounds, most: u32) -> u32 {
        let loops = rounds.counting.loops;
        let mut bodies = Vec::new();
        for &header in rounds.blocks().iter().filter(|&&block| !self.func.is_cold(block)) {
            if let Some(this) = loops.innermost(header).filter(|&this| loops.all[this].header == header) {
                let weight = TRIPS.powi((loops.all[this].depth - loops.depth(rounds.header)) as i32);
                bodies.push(self.body(cfg, rounds, this, weight));
            }
        }
        let time_of_round =
            |factor: u32| bodies.iter().map(|body| self.time(body, factor)).sum::<f64>() / f64::from(factor);
        let (mut best, mut best_time) = (1, time_of_round(1));
        for factor in (1..=most.ilog2()).map(|doublings| 1 << doublings) {
            let time = time_of_round(factor);
            if time * LEAST_GAIN < best_time {
                (best, best_time) = (factor, time);
            }
        }
        best
    }

    /// In cycles, the work of some blocks for one round. The loops that begin after the first block count in full.
    pub(super) fn work(&self, loops: &Loops, blocks: &[Block]) -> f64 {
        let mut work = 0.0;
        for &block in blocks.iter().filter(|&&block| !self.func.is_cold(block)) {
            let trips = TRIPS.powi(loops.depth(block).saturating_sub(loops.depth(blocks[0])) as i32);
            let of_inst = |inst: Inst| self.timing(inst).throughput * self.machine_insts(inst, 1);
            work += trips * self.func.insts(block).map(of_inst).sum::<f64>();
        }
        work
    }

    fn body(&self, cfg: &Cfg, rounds: &Rounds, this: Loop, weight: f64) -> Body {
        let (func, loops) = (self.func, rounds.counting.loops);
        let blocks: Vec<Block> = loops.own_blocks(this).filter(|&block| !func.is_cold(block)).collect();
        let (_, latches) = loops.entries_and_latches(func, cfg, this);
        // What the rounds share in their own loop does not change, and will leave it.
        let stays = |&inst: &Inst| {
            let is_address = func.results(inst).iter().any(|result| self.addresses.contains(result));
            !is_address && (this != rounds.counting.this || func.uses(inst).any(|value| self.proof.own.contains(value)))
        };
        let mut insts = Vec::new();
        for &block in &blocks {
            let always_runs = latches.iter().all(|&latch| cfg.dominates(block, func.source(latch)));
            insts.extend(func.insts(block).filter(stays).map(|inst| (inst, always_runs)));
        }
        let ready = self.ready_times(&blocks, stays);
        let passed = latches.iter().flat_map(|&latch| func.edge_args(latch));
        let recurrence = passed.filter_map(|value| ready.get(&value)?.since_last_trip).fold(0.0, f64::max);
        let longest_chain = ready.values().map(|time| time.since_start).fold(0.0, f64::max);
        let carried: Values =
            func.params(blocks[0]).iter().copied().filter(|&param| func.ty(param).is_vector()).collect();
        let ends_by_vote = carried.iter().any(|&param| func.ty(param).is_mask());
        Body { insts, weight, recurrence, longest_chain, carried, ends_by_vote }
    }

    /// When each vector of one trip is ready, on a processor with units to spare. The header is the first block.
    fn ready_times(&self, blocks: &[Block], counts: impl Fn(&Inst) -> bool) -> FxHashMap<Value, Ready> {
        let (func, header) = (self.func, blocks[0]);
        let mut times: FxHashMap<Value, Ready> = FxHashMap::default();
        for &param in func.params(header).iter().filter(|&&param| func.ty(param).is_vector()) {
            times.insert(param, Ready { since_start: 0.0, since_last_trip: Some(0.0) });
        }
        let latest = |times: &FxHashMap<Value, Ready>, values: &[Value]| {
            values.iter().filter_map(|value| times.get(value).copied()).fold(Ready::default(), Ready::later)
        };
        for &block in blocks {
            for inst in func.insts(block) {
                let latency = if counts(&inst) { self.timing(inst).latency } else { 0.0 };
                let ready = latest(&times, &func.args(inst)).delayed(latency);
                let vectors = func.results(inst).iter().filter(|&&result| func.ty(result).is_vector());
                times.extend(vectors.map(|&result| (result, ready)));
            }
            for edge in func.edges(block).filter(|&edge| func.target(edge) != header) {
                for (arg, param) in func.passed_along(edge) {
                    times.insert(param, latest(&times, &[arg, param]));
                }
            }
        }
        times
    }

    fn timing(&self, inst: Inst) -> Timing {
        let op = self.func.op(inst).wrapping();
        let (throughput, latency) = match op {
            Op::Gather(..) | Op::Scatter(..) if self.proof.separation.regular.contains(inst) => (1.5, 3.0),
            Op::Gather(..) | Op::Scatter(..) => (8.0, 16.0),
            Op::FDiv | Op::Sqrt => (2.5, 13.0),
            Op::DivS | Op::DivU | Op::RemS | Op::RemU => (3.0, 14.0),
            Op::Popcnt | Op::Clz | Op::Ctz => (3.0, 8.0),
            Op::FAdd | Op::FSub => (0.25, 3.0),
            Op::FMul | Op::Fma | Op::Mul | Op::Rcp | Op::Rsqrt => (0.4, 3.5),
            Op::Any | Op::All | Op::MaskBits => (1.0, 4.0),
            Op::Bitcast | Op::Splat => (0.0, 0.0),
            Op::ExtS | Op::ExtU | Op::Narrow => (0.3, 2.0),
            _ if op.class() == Class::Convert => (0.5, 4.0),
            _ if op.is_read() || op.is_write() => (0.7, 1.0),
            _ => (0.3, 1.0),
        };
        Timing { throughput, latency }
    }

    /// In cycles, what a body takes for `factor` rounds together.
    fn time(&self, body: &Body, factor: u32) -> f64 {
        let doublings = if self.proof.has_votes { factor.ilog2() as i32 } else { 0 };
        let (mut work, mut size) = (0.0, 0.0);
        for &(inst, always_runs) in &body.insts {
            let count = self.machine_insts(inst, factor);
            let likelihood = if always_runs { 1.0 } else { LIKELIER_ARM.powi(doublings) };
            work += self.timing(inst).throughput * count * likelihood;
            size += count;
        }
        // A chain that the next trip does not need holds it up only as far as the processor cannot see past it.
        let waiting = body.recurrence.max(body.longest_chain * CONTENTION * size / (size + WINDOW));
        let registers = self.machine.vector_registers;
        let carried: u32 = body.carried.iter().map(|&value| self.registers(value, factor)).sum();
        work += SPILL * f64::from(self.pressure(body, factor).saturating_sub(registers + FREE_SPILLS));
        work += CARRIED_SPILL * (f64::from(carried) - CARRIED_SHARE * f64::from(registers)).max(0.0);
        let trips = if body.ends_by_vote { body.weight * LONGER_LOOP.powi(doublings) } else { body.weight };
        // The longer of the two, and a little more where they are close.
        (waiting.powi(4) + work.powi(4)).sqrt().sqrt() * trips
    }

    /// How many vector registers a value takes.
    fn registers(&self, value: Value, factor: u32) -> u32 {
        let ty = self.func.ty(value);
        if !ty.is_vector() || self.func.constant_of(value).is_some() {
            return 0;
        }
        let copies = if self.proof.own.contains(value) { factor } else { 1 };
        let bits = self.bits.get(&value).copied().unwrap_or(if ty.is_mask() { 32 } else { ty.lane_bits() });
        (ty.lane_count() * copies * bits / 8).div_ceil(self.machine.vector_bytes)
    }

    /// How many machine instructions an instruction becomes. Scalar arithmetic hides behind the vector work.
    fn machine_insts(&self, inst: Inst, factor: u32) -> f64 {
        let (func, op) = (self.func, self.func.op(inst));
        let values = || func.args(inst).into_iter().chain(func.results(inst).iter().copied());
        let registers = |factor: u32| values().map(|value| self.registers(value, factor)).max().unwrap_or(0);
        let differs = values().any(|value| self.proof.own.contains(value));
        let is_for_each_round = match op.class() {
            Class::Read | Class::Write => !self.proof.separation.contiguous.contains(inst),
            Class::CrossLane => !matches!(op, Op::Bitcast | Op::Splat | Op::Any | Op::All),
            _ => false,
        };
        f64::from(match op {
            Op::Gather(..) | Op::Scatter(..) => {
                let lanes = func.access(inst).map_or(1, |access| func.ty(access.data).lane_count());
                return f64::from(lanes * if differs { factor } else { 1 }) / 8.0;
            }
            _ if is_for_each_round => registers(1).max(1) * if differs { factor } else { 1 },
            // The parts of a mask are combined, and tested once.
            Op::Any | Op::All => return 0.7 + 0.3 * f64::from(registers(factor)),
            // Halves are converted half a register at a time, and those must be cut apart and put together.
            Op::FromHalf | Op::ToHalf => (3 * registers(factor)).saturating_sub(2),
            _ => registers(factor),
        })
    }

    /// The most vector registers that are live at once, if the instructions run in order.
    fn pressure(&self, body: &Body, factor: u32) -> u32 {
        let func = self.func;
        let registers = |value: Value| {
            let is_elsewhere = func.ty(value).is_mask() && self.machine.mask_registers;
            // A splat is one register at any width, and can be an operand in memory.
            if is_elsewhere || func.op_of(value) == Op::Splat { 0 } else { self.registers(value, factor) }
        };
        let mut live = FxHashSet::default();
        let (mut now, mut most) = (0, 0);
        for &(inst, _) in body.insts.iter().rev() {
            for &result in func.results(inst) {
                if live.remove(&result) {
                    now -= registers(result);
                }
            }
            for value in func.uses(inst).filter(|value| !self.addresses.contains(value)) {
                if live.insert(value) {
                    now += registers(value);
                }
            }
            most = most.max(now);
        }
        most
    }
}

/// The vectors of 64-bit addresses, and the steps that make them from indices. The accesses will take those over.
fn address_arithmetic(func: &Func, rounds: &Rounds) -> FxHashSet<Value> {
    let accesses = rounds.blocks().iter().flat_map(|&block| func.accesses(block));
    let mut pending: Vec<Value> = accesses.filter_map(|access| Some(access.index?.lanes)).collect();
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        let (op, args) = func.view(value);
        if matches!(op, Op::PtrAdd | Op::Mul | Op::Shl | Op::ExtS | Op::ExtU)
            && func.ty(value).lane_bits() == 64
            && found.insert(value)
        {
            pending.extend(args);
        }
    }
    found
}

/// Guesses how many bits the lanes of each integer vector and mask will have, once `narrow` has done its work.
fn needed_bits(func: &Func, rounds: &Rounds) -> FxHashMap<Value, u32> {
    let mut bits: FxHashMap<Value, u32> = FxHashMap::default();
    for inst in rounds.insts(func).filter(|&inst| func.op(inst).is_lanewise()) {
        let (op, result) = (func.op(inst).wrapping(), func.result(inst));
        let of_operand = |operand: Value| match func.ty(operand) {
            ty if !ty.is_vector() || func.op_of(operand) == Op::Splat => 8,
            ty => bits.get(&operand).copied().unwrap_or(if ty.is_mask() { 32 } else { ty.lane_bits() }),
        };
        let widest = func.args(inst).into_iter().map(of_operand).max().unwrap_or(8);
        let needed = match op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl => widest.max(16),
            _ => widest,
        };
        let ty = func.ty(result);
        if ty.is_vector() && !ty.has_float_lanes() {
            bits.insert(result, needed.min(ty.lane_bits()));
        }
    }
    bits
}

/// In cycles, on a typical processor.
struct Timing {
    /// How long an instruction keeps its unit busy.
    throughput: f64,
    latency: f64,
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
