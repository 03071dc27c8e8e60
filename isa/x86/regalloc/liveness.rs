//! Where each value is live, how far away its next use is, and how many registers each loop needs.
//!
//! A value has one live range, which runs from its definition to its last use. If that use is in a loop that does not
//! define the value, the next trip will need it again, so the range runs to the end of the loop:
//!
//! ```text
//! 0        a = ...        a
//! 1  loop: b = mul a, a   |  b
//! 2        store b        |  |
//! 3        branch loop    |
//! ```
//!
//! A range may cover blocks in which its value is not live. No set of values is kept for any block: where it matters,
//! [`reach`](super::reach) tells whether a use can follow.

use super::flow::{ControlFlow, Position};
use super::reach::{LastUsers, Reach};
use crate::isa::x86::body::Body;
use crate::isa::x86::opcodes::Opcode;
use crate::isa::x86::registers::{ByClass, CLASSES, Reg};

/// What leaving a loop adds to the distance to a use. It outweighs any distance inside the loop.
const LOOP_EXIT_DISTANCE: u32 = 1 << 22;
/// The distance of a value that only cold blocks still use, or none.
const NEVER: u32 = 16 * LOOP_EXIT_DISTANCE;
/// The most loops that a distance looks through, so that it stays below [`NEVER`].
const MOST_LOOP_EXITS: usize = 8;
/// How many calls inside a value's range are asked whether they lie on its way.
const MOST_CALLS: usize = 8;
/// How many registers a call takes away from the values that live across it.
const CLOBBERED_BY_CALLS: ByClass<i32> = ByClass::new(9, 32, 7);

#[derive(Clone, Copy, Default)]
pub(super) struct LiveRange {
    /// Where it is defined. A constant starts at 0, and a parameter at its block's first position.
    pub(super) start: Position,
    /// The last position that needs it, or `start` if none does.
    pub(super) end: Position,
    /// The block that defines it.
    pub(super) block: u32,
    pub(super) is_param: bool,
    pub(super) is_used: bool,
}

/// One value's part of [`Liveness::use_positions`].
#[derive(Clone, Copy, Default)]
struct UseList {
    start: u32,
    end: u32,
    /// The first use that the walk has not passed yet, as far as is known.
    cursor: u32,
}

pub(super) struct Liveness {
    /// By value.
    pub(super) ranges: Vec<LiveRange>,
    /// By value. Uses in cold blocks are left out, so that they keep nothing in a register.
    use_lists: Vec<UseList>,
    /// The lists of all values, one after the other. Each is in order.
    use_positions: Vec<Position>,
    /// By value.
    last_users: Vec<LastUsers>,
    reach: Reach,
    /// The calls outside cold blocks, in order, each with its block.
    calls: Vec<(Position, usize)>,
    /// By loop, the most values that it defines and that are live at once, outside cold blocks.
    pub(super) loop_pressure: Vec<ByClass<i32>>,
}

impl Liveness {
    pub(super) fn new(body: &Body, flow: &ControlFlow) -> Self {
        let mut live = Self {
            ranges: vec![LiveRange::default(); body.regs.len()],
            use_lists: vec![UseList::default(); body.regs.len()],
            use_positions: Vec::new(),
            last_users: vec![LastUsers::default(); body.regs.len()],
            reach: Reach::new(body, flow),
            calls: Vec::new(),
            loop_pressure: Vec::new(),
        };
        let hot_uses = live.find_ranges(body, flow);
        live.fill_use_lists(&hot_uses);
        if !flow.loops.is_empty() {
            live.loop_pressure = loop_pressure(body, flow, &live.pressure_by_position(body, flow));
        }
        live
    }

    #[inline]
    pub(super) fn range(&self, value: Reg) -> &LiveRange {
        &self.ranges[value.vreg()]
    }

    /// Also notes the calls. Gives the uses outside cold blocks, in order.
    fn find_ranges(&mut self, body: &Body, flow: &ControlFlow) -> Vec<(Reg, Position)> {
        let mut hot_uses = Vec::with_capacity(2 * flow.position_count());
        for (number, block) in body.blocks.iter().enumerate() {
            let defined_at = |start| LiveRange { start, end: start, block: number as u32, ..LiveRange::default() };
            for param in &block.params {
                self.ranges[param.vreg()] = LiveRange { is_param: true, ..defined_at(flow.positions(number).start) };
            }
            for (inst, position) in block.insts.iter().zip(flow.positions(number)) {
                let mut add_use = |value: Reg| {
                    self.extend_range(flow, value, number, position);
                    if !block.cold {
                        hot_uses.push((value, position));
                    }
                };
                inst.reads().for_each(&mut add_use);
                if inst.opcode == Opcode::Jump {
                    block.args.iter().copied().for_each(&mut add_use);
                }
                if let Some(fixed) = body.fixed_regs(inst) {
                    fixed.uses().for_each(|(value, _)| add_use(value));
                    for (value, _) in fixed.defs() {
                        self.ranges[value.vreg()] = defined_at(position);
                    }
                }
                for role in inst.written_roles() {
                    self.ranges[inst[role].vreg()] = defined_at(position);
                }
                if inst.is_call() && !block.cold {
                    self.calls.push((position, number));
                }
            }
        }
        hot_uses
    }

    /// Extends a range to a use, and on to the end of the outermost loop that holds the use but not the definition.
    #[inline]
    fn extend_range(&mut self, flow: &ControlFlow, value: Reg, block: usize, position: Position) {
        let range = &mut self.ranges[value.vreg()];
        let users = &mut self.last_users[value.vreg()];
        if std::mem::replace(&mut range.is_used, true) {
            users.add(block);
        } else {
            *users = LastUsers::first(block);
        }
        if range.end >= position {
            return;
        }
        range.end = position;
        for enclosing in flow.loops_around(block) {
            if enclosing.header <= range.block as usize {
                break;
            }
            range.end = enclosing.positions.end - 1;
        }
    }

    /// Groups the uses by value, with a counting sort.
    fn fill_use_lists(&mut self, uses: &[(Reg, Position)]) {
        let mut counts = vec![0; self.use_lists.len()];
        for (value, _) in uses {
            counts[value.vreg()] += 1;
        }
        let mut start = 0;
        for (list, count) in self.use_lists.iter_mut().zip(counts) {
            *list = UseList { start, end: start, cursor: start };
            start += count;
        }
        self.use_positions = vec![0; uses.len()];
        for &(value, position) in uses {
            let list = &mut self.use_lists[value.vreg()];
            self.use_positions[list.end as usize] = position;
            list.end += 1;
        }
    }

    /// How many registers are taken after each position: by live values other than constants, and by a call there.
    fn pressure_by_position(&self, body: &Body, flow: &ControlFlow) -> Vec<ByClass<i32>> {
        // First each position gets the change that happens there, and then the changes are summed.
        let mut pressure = vec![ByClass::<i32>::default(); flow.position_count()];
        for (range, info) in self.ranges.iter().zip(&body.regs) {
            if info.constant.is_none() {
                pressure[range.start as usize][info.class] += 1;
                pressure[range.end as usize][info.class] -= 1;
            }
        }
        for position in 1..pressure.len() {
            for class in CLASSES {
                pressure[position][class] += pressure[position - 1][class];
            }
        }
        for &(call, _) in &self.calls {
            for class in CLASSES {
                pressure[call as usize][class] += CLOBBERED_BY_CALLS[class];
            }
        }
        pressure
    }

    /// Whether a value that is defined before a block may be needed in the block or after it.
    pub(super) fn is_live_into(&self, flow: &ControlFlow, value: Reg, block: usize) -> bool {
        let range = self.range(value);
        let defining_block = range.block as usize;
        range.end >= flow.positions(block).start
            && defining_block != block
            && flow.dominates(defining_block, block)
            && self.reach.leads_to_use(flow, block, defining_block, self.last_users[value.vreg()])
    }

    /// Whether a value is still needed after a call that can follow a position in `block`.
    pub(super) fn is_live_across_call(&self, flow: &ControlFlow, value: Reg, block: usize, position: Position) -> bool {
        let later = &self.calls[self.calls.partition_point(|&(call, _)| call <= position)..];
        let in_range = later.iter().take_while(|&&(call, _)| call < self.range(value).end);
        in_range.enumerate().any(|(count, &(call, own_block))| {
            count == MOST_CALLS || self.reach.leads(block, own_block) && self.outlives(flow, value, own_block, call)
        })
    }

    /// Whether a value that is defined by a position in `block` may be used after it.
    pub(super) fn outlives(&self, flow: &ControlFlow, value: Reg, block: usize, position: Position) -> bool {
        let (range, positions) = (self.range(value), flow.positions(block));
        if range.end < positions.end {
            return range.end > position;
        }
        let list = self.use_lists[value.vreg()];
        let uses = &self.use_positions[list.start as usize..list.end as usize];
        let next_use = uses.get(uses.partition_point(|&used| used <= position));
        let is_live_in = |&successor: &usize| self.is_live_into(flow, value, successor);
        // The uses in a cold block are not listed.
        flow.blocks[block].is_cold
            || next_use.is_some_and(|used| positions.contains(used))
            || flow.blocks[block].successors.iter().any(is_live_in)
    }

    /// How many instructions run, from `position` in `block`, before a value is used.
    ///
    /// The next use may be an earlier one, on the next trip of a loop. The walk only goes forward, so each value
    /// keeps a cursor in its list of uses, and this takes constant time on average.
    pub(super) fn next_use_distance(
        &mut self,
        flow: &ControlFlow,
        value: Reg,
        block: usize,
        position: Position,
    ) -> u32 {
        let list = &mut self.use_lists[value.vreg()];
        while list.cursor < list.end && self.use_positions[list.cursor as usize] < position {
            list.cursor += 1;
        }
        let past_uses = &self.use_positions[list.start as usize..list.cursor as usize];
        let next_use = self.use_positions[list.cursor as usize..list.end as usize].first().copied();

        let mut exit_distance = 0;
        for enclosing in flow.loops_around(block).take(MOST_LOOP_EXITS) {
            let trip = &enclosing.positions;
            if next_use.is_some_and(|next_use| next_use < trip.end) {
                break;
            }
            let is_invariant = enclosing.header > self.ranges[value.vreg()].block as usize;
            if is_invariant && past_uses.last().is_some_and(|&last_use| last_use >= trip.start) {
                let first_use_in_trip = past_uses[past_uses.partition_point(|&used| used < trip.start)];
                return exit_distance + trip.end - position + (first_use_in_trip - trip.start);
            }
            exit_distance += LOOP_EXIT_DISTANCE;
        }
        next_use.map_or(NEVER, |next_use| exit_distance + next_use - position)
    }
}

/// See [`Liveness::loop_pressure`].
fn loop_pressure(body: &Body, flow: &ControlFlow, by_position: &[ByClass<i32>]) -> Vec<ByClass<i32>> {
    let greater = |a: ByClass<i32>, b: ByClass<i32>| ByClass::from_fn(|class| a[class].max(b[class]));
    // A cold block does not count, unless the whole loop is cold.
    let counts_in = |block: usize, index: usize| !body.blocks[block].cold || body.blocks[flow.loops[index].header].cold;

    let mut peaks = vec![ByClass::default(); flow.loops.len()];
    for (number, block) in flow.blocks.iter().enumerate() {
        if let Some(index) = block.innermost_loop
            && counts_in(number, index)
        {
            for position in flow.positions(number) {
                peaks[index] = greater(peaks[index], by_position[position as usize]);
            }
        }
    }
    for (index, inner) in flow.loops.iter().enumerate().rev() {
        if let Some(parent) = inner.parent
            && counts_in(inner.header, parent)
        {
            peaks[parent] = greater(peaks[parent], peaks[index]);
        }
    }
    // The values that are live after the jump into a loop stay live all through it, and are not its own.
    for (peak, this) in peaks.iter_mut().zip(&flow.loops) {
        let from_outside = by_position[this.positions.start as usize - 1];
        *peak = ByClass::from_fn(|class| peak[class] - from_outside[class]);
    }
    peaks
}
