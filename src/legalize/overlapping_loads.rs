//! Makes a load from its two neighbours, where a stencil or a filter loads nearly the same bytes many times.
//!
//! Most such loads cross a cache line, and so count twice. If two loads are at most 16 bytes apart, each block of a
//! load between them is in the same block of those two. So it takes one shuffle of the cheap kind:
//!
//! ```text
//! v1 = load.f32x8 p;  v2 = load.f32x8 p+4;  v3 = load.f32x8 p+8     =>     v2 = shuffle v1, v3, [1 2 9 10 5 6 13 14]
//! ```
//!
//! That is done only for as long as the loads, and not the arithmetic, set the pace of their block.

use crate::ir::{Access, Block, Func, Machine, Op, Type, TypeExt};
use crate::opt::Context;

const BLOCK: i32 = Machine::BLOCK_BYTES as i32;
/// In quarters of a cycle, as the machine's costs are: how long an ordinary vector instruction takes.
const ARITHMETIC: f64 = 1.2;

pub(crate) fn run(func: &mut Func, cx: &mut Context) -> bool {
    // A register of one block seldom crosses a line.
    if cx.machine.vector_bytes == Machine::BLOCK_BYTES {
        return false;
    }
    let loops = cx.loops(func);
    let mut changed = false;
    for this in loops.all.keys().filter(|&this| loops.is_innermost(this)) {
        for block in loops.own_blocks(this) {
            changed |= !func.is_cold(block) && share_in_block(func, cx.machine, block);
        }
    }
    changed
}

fn share_in_block(func: &mut Func, machine: &Machine, block: Block) -> bool {
    let groups = find_groups(func, block);
    if groups.is_empty() {
        return false;
    }
    let mut pace = Pace::of(func, machine, block);
    let mut replaced = Vec::new();
    for mut group in groups {
        let (first, ty) = (group[0].inst, func.ty(group[0].data));
        group.sort_by_key(|load| load.mem.offset);
        let (mut rest, mut moved) = (&group[..], vec![first]);
        while let [low, _, _, ..] = rest {
            let near = rest.iter().rposition(|load| load.mem.offset - low.mem.offset <= BLOCK).unwrap_or(0);
            let high = &rest[near];
            for middle in rest.iter().take(near).skip(1) {
                let [before, after] = [middle.mem.offset - low.mem.offset, high.mem.offset - middle.mem.offset];
                let Some(pattern) = pattern(ty, before, after).filter(|_| pace.trade(machine, ty)) else { continue };
                // Nothing writes between the group's loads, so the two can move up to its first.
                for load in [low.inst, high.inst] {
                    if !moved.contains(&load) {
                        func.move_before(load, first);
                        moved.push(load);
                    }
                }
                let shuffled = func.before(middle.inst).shuffle(low.data, high.data, &pattern);
                replaced.push((middle.inst, shuffled));
            }
            rest = &rest[near.max(1)..];
        }
    }
    for &(load, shuffled) in &replaced {
        func.replace(load, &[shuffled]);
    }
    !replaced.is_empty()
}

/// The lists of three or more vector loads that have one address and one type, with no write between them.
fn find_groups(func: &Func, block: Block) -> Vec<Vec<Access>> {
    let (mut closed, mut open): (Vec<Vec<Access>>, Vec<Vec<Access>>) = Default::default();
    for inst in func.insts(block) {
        if func.op(inst).may_write() {
            closed.append(&mut open);
        } else if let Op::Load(_) = func.op(inst)
            && let Some(load) = func.access(inst).filter(|load| func.ty(load.data).bytes() > Machine::BLOCK_BYTES)
        {
            let is_alike = |other: &Access| other.address == load.address && func.ty(other.data) == func.ty(load.data);
            match open.iter_mut().find(|group| is_alike(&group[0])) {
                Some(group) => group.push(load),
                None => open.push(vec![load]),
            }
        }
    }
    closed.append(&mut open);
    closed.retain(|group| group.len() >= 3);
    closed
}

/// The lanes of a load that is so many bytes after one load and before another, if one instruction can gather them:
/// a shift of two blocks, or a choice of two words from each.
fn pattern(ty: Type, after_low: i32, before_high: i32) -> Option<Vec<u16>> {
    let lane_bytes = ty.lane_bytes() as i32;
    let bytes_from_low = match after_low + before_high {
        _ if after_low % lane_bytes != 0 || before_high % lane_bytes != 0 || after_low.min(before_high) == 0 => {
            return None;
        }
        BLOCK => before_high,
        _ if lane_bytes == 4 && after_low.max(before_high) <= BLOCK / 2 => BLOCK / 2,
        _ => return None,
    };
    let lanes = ty.lane_count() as i32;
    let source = |lane: i32| {
        let is_from_low = lane * lane_bytes % BLOCK < bytes_from_low;
        if is_from_low { lane + after_low / lane_bytes } else { lanes + lane - before_high / lane_bytes }
    };
    Some((0..lanes).map(|lane| source(lane) as u16).collect())
}

/// How long a block keeps each kind of unit busy, in quarters of a cycle.
struct Pace {
    loads: f64,
    arithmetic: f64,
    shuffles: f64,
}

impl Pace {
    fn of(func: &Func, machine: &Machine, block: Block) -> Self {
        let mut pace = Self { loads: 0.0, arithmetic: 0.0, shuffles: 0.0 };
        for inst in func.insts(block) {
            let Some(ty) = func.results(inst).first().map(|&result| func.ty(result)).filter(|ty| ty.is_vector()) else {
                continue;
            };
            match func.op(inst) {
                Op::Load(_) => pace.loads += time_to_load(machine, ty),
                _ if ty.is_mask() => pace.arithmetic += ARITHMETIC,
                _ => pace.arithmetic += ARITHMETIC * registers(machine, ty),
            }
        }
        pace
    }

    fn slowest(&self) -> f64 {
        self.loads.max(self.arithmetic).max(self.shuffles)
    }

    /// Trades a load for a shuffle if that is faster, and says whether it is.
    fn trade(&mut self, machine: &Machine, ty: Type) -> bool {
        let traded = Self {
            loads: self.loads - time_to_load(machine, ty),
            arithmetic: self.arithmetic + ARITHMETIC * registers(machine, ty),
            shuffles: self.shuffles + f64::from(machine.costs.shuffle) * registers(machine, ty),
        };
        let is_faster = traded.slowest() < self.slowest();
        if is_faster {
            *self = traded;
        }
        is_faster
    }
}

fn registers(machine: &Machine, ty: Type) -> f64 {
    ty.bytes().div_ceil(machine.vector_bytes).into()
}

/// At an address that is not aligned. A cache line has 64 bytes.
fn time_to_load(machine: &Machine, ty: Type) -> f64 {
    let crossing = f64::from(ty.bytes().min(machine.vector_bytes)) / 64.0;
    f64::from(machine.costs.load) * (1.0 + crossing) * registers(machine, ty)
}
