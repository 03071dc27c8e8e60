//! Estimates whether a function would run faster on a gang twice as wide.
//!
//! A wider gang does two independent copies of each operation. That pays in a loop that waits on a
//! chain of results, provided that both copies' values fit the registers.

use crate::ir::{Block, Cfg, Class, Edge, Func, Inst, LoopData, Loops, Machine, Op, TypeExt, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// How many instructions a processor looks ahead. It overlaps the trips of a shorter loop by itself.
const WINDOW: usize = 64;
/// Values that wait in memory between uses cost little, up to about this many.
const CHEAP_SPILLS: u32 = 8;

/// What doubling the gang would gain in a function's innermost loops. It is negative for a loss.
pub(crate) fn gain(func: &Func, machine: &Machine) -> f64 {
    let cfg = Cfg::new(func);
    let loops = Loops::new(func, &cfg);
    let outer: FxHashSet<_> =
        loops.all.values().filter(|data| !func.is_cold(data.header)).filter_map(|data| data.parent).collect();
    let innermost = loops.all.iter().filter(|(this, data)| !outer.contains(this) && !func.is_cold(data.header));
    let gain = |(this, data): (_, &LoopData)| {
        let blocks: Vec<Block> = data.blocks.iter().copied().filter(|&block| !func.is_cold(block)).collect();
        let insts: Vec<Inst> = blocks.iter().flat_map(|&block| func.insts(block)).collect();
        let work: f64 =
            insts.iter().map(|&inst| timing(func, inst).0 * f64::from(registers_of(func, inst, machine))).sum();
        let (latches, finishes) = (loops.entries_and_latches(func, &cfg, this).1, finish_times(func, &blocks));
        let carried =
            latches.iter().flat_map(|&latch| func.edge_args(latch)).filter(|&value| func.ty(value).is_vector());
        let recurrence = carried.filter_map(|value| finishes.get(&value)?.1).fold(0.0, f64::max);
        let longest = finishes.values().map(|times| times.0).fold(0.0, f64::max);
        let waiting = recurrence.max(longest * (insts.len() as f64 / (2 * WINDOW) as f64).min(1.0) / 2.0);
        let spilled = (2 * pressure(func, &insts, machine)).saturating_sub(machine.vector_registers + CHEAP_SPILLS);
        let (now, then) = (2.0 * waiting.max(work), waiting.max(2.0 * work) + f64::from(spilled));
        (now - then) * 8f64.powi(data.depth as i32)
    };
    innermost.map(gain).sum()
}

/// Whether a hot loop carries varying data from trip to trip. Where none does, a wider gang gains little.
pub(crate) fn has_recurrence(func: &Func) -> bool {
    let cfg = Cfg::new(func);
    let is_data = |value: Value| func.ty(value).is_vector() && !func.ty(value).is_mask();
    let changes_data = |edge: Edge| {
        let (header, args) = (func.target(edge), func.edge_args(edge));
        let mut carried = func.params(header).iter().zip(args);
        func.uses_slots() || carried.any(|(&param, arg)| is_data(param) && arg != param)
    };
    let hot = cfg.order().iter().filter(|&&block| !func.is_cold(block));
    hot.flat_map(|&block| func.edges(block))
        .any(|edge| cfg.dominates(func.target(edge), func.source(edge)) && changes_data(edge))
}

/// An instruction's reciprocal throughput and its latency, in cycles, on a typical processor.
fn timing(func: &Func, inst: Inst) -> (f64, f64) {
    match func.op(inst).wrapping() {
        Op::FDiv | Op::Sqrt | Op::DivS | Op::DivU | Op::RemS | Op::RemU => (4.0, 13.0),
        Op::Gather(..) | Op::Scatter(..) => (8.0, 20.0),
        Op::FAdd | Op::FSub => (0.25, 2.5),
        Op::FMul | Op::Fma | Op::Mul | Op::Rcp | Op::Rsqrt => (0.5, 3.5),
        Op::Any | Op::All | Op::MaskBits => (1.0, 4.0),
        Op::Bitcast | Op::Splat => (0.0, 0.0),
        op if op.class() == Class::Convert => (0.5, 4.0),
        _ => (0.3, 1.0),
    }
}

fn registers(func: &Func, value: Value, machine: &Machine) -> u32 {
    match func.ty(value) {
        ty if !ty.is_vector() || func.constant_of(value).is_some() => 0,
        ty if ty.is_mask() => u32::from(!machine.mask_registers),
        ty => ty.bytes().div_ceil(machine.vector_bytes),
    }
}

fn registers_of(func: &Func, inst: Inst, machine: &Machine) -> u32 {
    func.args(inst).iter().chain(func.results(inst)).map(|&value| registers(func, value, machine)).max().unwrap_or(0)
}

/// When each value of one trip is ready: counting from any start, and from the vectors that the loop carries.
fn finish_times(func: &Func, blocks: &[Block]) -> FxHashMap<Value, (f64, Option<f64>)> {
    let carried = func.params(blocks[0]).iter().filter(|&&param| func.ty(param).is_vector());
    let mut times: FxHashMap<Value, (f64, Option<f64>)> = carried.map(|&param| (param, (0.0, Some(0.0)))).collect();
    let mut raise = |to: Value, from: &[Value], latency: f64| {
        let earlier = from.iter().chain([&to]).filter_map(|value| times.get(value));
        let (any, carried) = earlier.fold((0.0, None), |(any, carried): (f64, Option<f64>), other| {
            (any.max(other.0), carried.into_iter().chain(other.1).reduce(f64::max))
        });
        times.insert(to, (any + latency, carried.map(|time| time + latency)));
    };
    for &block in blocks {
        for inst in func.insts(block) {
            func.results(inst).iter().for_each(|&result| raise(result, &func.args(inst), timing(func, inst).1));
        }
        for edge in func.edges(block).filter(|&edge| func.target(edge) != blocks[0]) {
            func.edge_args(edge)
                .into_iter()
                .zip(func.params(func.target(edge)))
                .for_each(|(arg, &param)| raise(param, &[arg], 0.0));
        }
    }
    times
}

/// The most vector registers that are live at once, if the instructions run in order.
fn pressure(func: &Func, insts: &[Inst], machine: &Machine) -> u32 {
    let (mut live, mut now, mut most) = (FxHashSet::default(), 0, 0);
    for &inst in insts.iter().rev() {
        now -= func
            .results(inst)
            .iter()
            .filter(|result| live.remove(*result))
            .map(|&result| registers(func, result, machine))
            .sum::<u32>();
        // A splat is one register at any width.
        let used = func.uses(inst).filter(|&value| func.op_of(value) != Op::Splat && live.insert(value));
        now += used.map(|value| registers(func, value, machine)).sum::<u32>();
        most = most.max(now);
    }
    most
}
