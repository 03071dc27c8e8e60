//! Where each value is live and used, in terms of *positions*: instructions counted through all blocks.
//!
//! A value's interval runs from its definition to its last use, or to the end of a loop that uses it and
//! does not define it. That covers every place where it is live, with no set kept for any block.

use super::Unit;
use crate::isa::x86::encode::Opcode;
use crate::isa::x86::inst::{Body, GENERAL, Reg, Role};
use regalloc2::{OperandConstraint, OperandKind};
use smallvec::SmallVec;

/// The distance to a use after the end of a loop, or in a cold block.
const FAR: u32 = 1 << 22;
/// How many registers of each class a call takes from the values that live across it.
const TAKEN_BY_CALLS: [i32; 3] = [9, 32, 7];

#[derive(Clone, Copy, Default)]
pub(super) struct Value {
    /// A constant starts at 0, and a parameter at its block's first position.
    pub(super) start: u32,
    /// The last position that needs it. It is `start` if none does.
    pub(super) end: u32,
    pub(super) block: u32,
    pub(super) is_param: bool,
    pub(super) is_used: bool,
    /// Values that pass into one another and are never live together share a slot, and a unit if they can.
    pub(super) family: u32,
    /// The family whose unit it should be made in: its own, or that of a result that overwrites it.
    pub(super) destiny: u32,
    /// The unit that an instruction demands it in.
    pub(super) demanded: Option<Unit>,
    /// Its part of [`Liveness::uses`], and how far the walk has come in that.
    first_use: u32,
    next_use: u32,
    last_use: u32,
}

pub(super) struct Loop {
    pub(super) header: usize,
    pub(super) last_block: usize,
    pub(super) start: u32,
    /// The position after its last.
    pub(super) end: u32,
    parent: Option<usize>,
    /// By class, the most values that are defined in it and live at once, outside cold blocks.
    pub(super) pressure: [i32; 3],
}

#[derive(Clone, Default)]
pub(super) struct BlockInfo {
    pub(super) predecessors: SmallVec<[usize; 2]>,
    pub(super) dominator: usize,
    /// The blocks that it dominates are numbered from the first of these to before the second.
    pub(super) dominated: (u32, u32),
    pub(super) innermost: Option<usize>,
}

pub(super) struct Liveness {
    pub(super) values: Vec<Value>,
    /// Each value's uses outside cold blocks, in order.
    uses: Vec<u32>,
    /// By family, the hull of its members' intervals.
    pub(super) hulls: Vec<(u32, u32)>,
    pub(super) block_starts: Vec<u32>,
    pub(super) blocks: Vec<BlockInfo>,
    pub(super) loops: Vec<Loop>,
    /// The positions of calls outside cold blocks.
    calls: Vec<u32>,
    pub(super) has_alloca: bool,
    /// The bytes of the widest value.
    pub(super) widest: u8,
}

impl Liveness {
    pub(super) fn new(body: &Body, avx: bool) -> Self {
        let mut block_starts = vec![0];
        block_starts.extend(body.blocks.iter().scan(0, |end, block| {
            *end += block.insts.len() as u32;
            Some(*end)
        }));
        let mut live = Self {
            values: vec![Value::default(); body.regs.len()],
            uses: Vec::new(),
            hulls: Vec::new(),
            block_starts,
            blocks: vec![BlockInfo::default(); body.blocks.len()],
            loops: Vec::new(),
            calls: Vec::new(),
            has_alloca: false,
            widest: body.regs.iter().map(|info| info.bytes).fold(16, u8::max),
        };
        live.find_dominators(body);
        live.find_loops();
        live.find_intervals(body);
        live.find_families(body);
        live.find_destinies(body, avx);
        live.find_pressure(body);
        live
    }

    /// Iterates to a fixed point, as Cooper, Harvey and Kennedy do. Only a loop with two entries needs a third round.
    fn find_dominators(&mut self, body: &Body) {
        for (number, block) in body.blocks.iter().enumerate() {
            block.successors.iter().for_each(|&next| self.blocks[next].predecessors.push(number));
        }
        let (mut first_round, mut changed) = (true, true);
        while std::mem::take(&mut changed) {
            for number in 1..self.blocks.len() {
                let known =
                    self.blocks[number].predecessors.iter().copied().filter(|&other| other < number || !first_round);
                let common = known.rev().reduce(|mut a, mut b| {
                    while a != b {
                        (a, b) = (a.min(b), self.blocks[a.max(b)].dominator);
                    }
                    a
                });
                let common = common.expect("a block follows one of its predecessors");
                changed |= std::mem::replace(&mut self.blocks[number].dominator, common) != common || first_round;
            }
            first_round = false;
        }
        let mut sizes = vec![1; self.blocks.len()];
        (1..self.blocks.len()).rev().for_each(|number| sizes[self.blocks[number].dominator] += sizes[number]);
        let mut next_free = vec![0; self.blocks.len()];
        for (number, block) in self.blocks.iter_mut().enumerate() {
            let first = next_free[block.dominator];
            next_free[block.dominator] += sizes[number];
            next_free[number] = first + 1;
            block.dominated = (first, first + sizes[number]);
        }
    }

    pub(super) fn dominates(&self, a: usize, b: usize) -> bool {
        (self.blocks[a].dominated.0..self.blocks[a].dominated.1).contains(&self.blocks[b].dominated.0)
    }

    /// A loop is the blocks from a back edge's target to its source, stretched so that loops nest.
    fn find_loops(&mut self) {
        let mut current: Option<usize> = None;
        for number in 0..self.blocks.len() {
            while let Some(ended) = current.filter(|&open| self.loops[open].last_block < number) {
                current = self.loops[ended].parent;
            }
            if let Some(&last_block) = self.blocks[number].predecessors.last().filter(|&&latch| latch >= number) {
                let (start, end) = (self.block_starts[number], self.block_starts[last_block + 1]);
                let mut outer = current;
                while let Some(short) = outer.filter(|&outer| self.loops[outer].end < end) {
                    (self.loops[short].last_block, self.loops[short].end) = (last_block, end);
                    outer = self.loops[short].parent;
                }
                self.loops.push(Loop { header: number, last_block, start, end, parent: current, pressure: [0; 3] });
                current = Some(self.loops.len() - 1);
            }
            self.blocks[number].innermost = current;
        }
    }

    /// The loops that hold a block, from the inside out.
    fn around(&self, block: usize) -> impl Iterator<Item = &Loop> {
        let indices = std::iter::successors(self.blocks[block].innermost, |&inner| self.loops[inner].parent);
        indices.map(|index| &self.loops[index])
    }

    fn find_intervals(&mut self, body: &Body) {
        let mut hot_uses = Vec::with_capacity(2 * self.block_starts[body.blocks.len()] as usize);
        for (number, block) in body.blocks.iter().enumerate() {
            let first = self.block_starts[number];
            let defined =
                |start, is_param| Value { start, end: start, block: number as u32, is_param, ..Value::default() };
            block.params.iter().for_each(|param| self.values[param.vreg()] = defined(first, true));
            for (inst, position) in block.insts.iter().zip(first..) {
                let mut used = |live: &mut Self, reg: Reg| {
                    live.add_use(reg, number, position);
                    if !block.cold {
                        live.values[reg.vreg()].last_use += 1;
                        hot_uses.push((reg.vreg() as u32, position));
                    }
                };
                inst.reads().for_each(|reg| used(self, reg));
                if inst.opcode == Opcode::Jump {
                    block.args.iter().for_each(|&arg| used(self, arg));
                }
                for role in [Role::Dst, Role::C].into_iter().filter(|&role| inst.has(role) && inst.writes(role)) {
                    self.values[inst[role].vreg()] = defined(position, false);
                }
                for operand in body.pinned_operands(inst) {
                    match (operand.kind(), operand.constraint()) {
                        (OperandKind::Use, OperandConstraint::FixedReg(reg)) => {
                            used(self, operand.vreg());
                            self.values[operand.vreg().vreg()].demanded.get_or_insert(Unit::of(reg));
                        }
                        _ => self.values[operand.vreg().vreg()] = defined(position, false),
                    }
                }
                self.calls.extend((inst.is_call() && !block.cold).then_some(position));
                self.has_alloca |= inst.opcode == Opcode::Alloca;
            }
        }
        let mut total = 0;
        for value in &mut self.values {
            let count = value.last_use;
            (value.first_use, value.next_use, value.last_use) = (total, total, total);
            total += count;
        }
        self.uses = vec![0; total as usize];
        for (reg, position) in hot_uses {
            let value = &mut self.values[reg as usize];
            self.uses[value.last_use as usize] = position;
            value.last_use += 1;
        }
    }

    #[inline]
    fn add_use(&mut self, reg: Reg, block: usize, position: u32) {
        let value = self.values[reg.vreg()];
        let mut end = position;
        if value.block as usize != block && value.end < position {
            end = self
                .around(block)
                .take_while(|outer| outer.header > value.block as usize)
                .last()
                .map_or(end, |outer| outer.end - 1);
        }
        let value = &mut self.values[reg.vreg()];
        (value.end, value.is_used) = (value.end.max(end), true);
    }

    fn find_families(&mut self, body: &Body) {
        let mut parents: Vec<u32> = (0..self.values.len() as u32).collect();
        self.hulls = self.values.iter().map(|value| (value.start, value.end)).collect();
        let root = |parents: &mut Vec<u32>, mut member: u32| {
            while parents[member as usize] != member {
                parents[member as usize] = parents[parents[member as usize] as usize];
                member = parents[member as usize];
            }
            member as usize
        };
        let mut unite = |live: &mut Self, a: Reg, b: Reg| {
            let [a_root, b_root] = [a, b].map(|member| root(&mut parents, member.vreg() as u32));
            let (first, second) =
                (live.hulls[a_root].min(live.hulls[b_root]), live.hulls[a_root].max(live.hulls[b_root]));
            // A parameter is written before its first position, so it cannot share that one.
            let shares = first.1 == second.0 && !live.starts_block(second.0);
            if a_root != b_root && (first.1 < second.0 || shares) {
                parents[b_root] = a_root as u32;
                live.hulls[a_root] = (first.0, second.1);
            }
        };
        let is_variable = |reg: &Reg| body.info(*reg).constant.is_none();
        for (number, block) in body.blocks.iter().enumerate() {
            for (index, &param) in block.params.iter().enumerate() {
                let forward = self.blocks[number].predecessors.iter().filter(|&&earlier| earlier < number);
                let mut args: SmallVec<[Reg; 4]> =
                    forward.map(|&earlier| body.blocks[earlier].args[index]).filter(is_variable).collect();
                // Joining them in order keeps each hull from swallowing the next.
                args.sort_by_key(|arg| self.values[arg.vreg()].start);
                args.retain(|arg| self.values[arg.vreg()].end < self.block_starts[number]);
                args.push(param);
                args.windows(2).for_each(|pair| unite(self, pair[0], pair[1]));
            }
            for &header in block.successors.iter().filter(|&&header| header <= number) {
                let pairs = body.blocks[header].params.iter().zip(&block.args).filter(|(_, arg)| is_variable(arg));
                pairs.for_each(|(&param, &arg)| unite(self, param, arg));
            }
        }
        for (number, value) in self.values.iter_mut().enumerate() {
            value.family = root(&mut parents, number as u32) as u32;
            value.destiny = value.family;
        }
    }

    fn starts_block(&self, position: u32) -> bool {
        self.block_starts.binary_search(&position).is_ok()
    }

    fn find_destinies(&mut self, body: &Body, avx: bool) {
        for (block, &first) in body.blocks.iter().zip(&self.block_starts).rev() {
            for (index, inst) in block.insts.iter().enumerate().rev() {
                let Some(role) = inst.tied(avx) else { continue };
                let result = self.values[inst[Role::Dst].vreg()];
                let operand = &mut self.values[inst[role].vreg()];
                if operand.end == first + index as u32
                    && self.hulls[operand.family as usize] == (operand.start, operand.end)
                {
                    operand.destiny = result.destiny;
                    operand.demanded = operand.demanded.or(result.demanded);
                }
            }
        }
    }

    fn find_pressure(&mut self, body: &Body) {
        if self.loops.is_empty() {
            return;
        }
        let positions = self.block_starts[body.blocks.len()] as usize;
        // How many values are live after each position.
        let mut live = vec![[0; 3]; positions + 1];
        for (value, info) in self.values.iter().zip(&body.regs).filter(|(_, info)| info.constant.is_none()) {
            live[value.start as usize][info.class as usize] += 1;
            live[value.end as usize][info.class as usize] -= 1;
        }
        for position in 1..positions {
            live[position] = [0, 1, 2].map(|class| live[position][class] + live[position - 1][class]);
        }
        for &call in &self.calls {
            live[call as usize] = [0, 1, 2].map(|class| live[call as usize][class] + TAKEN_BY_CALLS[class]);
        }
        let most = |a: [i32; 3], b: [i32; 3]| [0, 1, 2].map(|class| a[class].max(b[class]));
        for (number, block) in self.blocks.iter().enumerate() {
            let Some(inner) = block.innermost.map(|inner| &mut self.loops[inner]) else { continue };
            if !body.blocks[number].cold || body.blocks[inner.header].cold {
                let range = self.block_starts[number] as usize..self.block_starts[number + 1] as usize;
                inner.pressure = live[range].iter().copied().fold(inner.pressure, most);
            }
        }
        for index in (0..self.loops.len()).rev() {
            let Loop { header, start, parent, pressure, .. } = self.loops[index];
            if let Some(outer) =
                parent.filter(|&outer| !body.blocks[header].cold || body.blocks[self.loops[outer].header].cold)
            {
                self.loops[outer].pressure = most(self.loops[outer].pressure, pressure);
            }
            // What is live just before a loop, and not passed to it, is live until its last jump.
            self.loops[index].pressure = [0, 1, 2].map(|class| pressure[class] - live[start as usize - 1][class]);
        }
    }

    /// Whether a value may be needed in a block or after it.
    pub(super) fn is_live_into(&self, reg: Reg, block: usize) -> bool {
        let value = &self.values[reg.vreg()];
        value.end >= self.block_starts[block]
            && value.block as usize != block
            && self.dominates(value.block as usize, block)
    }

    /// How many instructions run, from `position` in `block`, before a value is used. Leaving a loop counts as many.
    /// The position never goes back from one call to the next.
    pub(super) fn distance(&mut self, reg: Reg, block: usize, position: u32) -> u32 {
        let value = &mut self.values[reg.vreg()];
        while value.next_use < value.last_use && self.uses[value.next_use as usize] < position {
            value.next_use += 1;
        }
        let value = *value;
        let next = (value.next_use < value.last_use).then(|| self.uses[value.next_use as usize]);
        let past = &self.uses[value.first_use as usize..value.next_use as usize];
        let mut penalty = 0;
        for outer in self.around(block).take(8) {
            if next.is_some_and(|next| next < outer.end) {
                break;
            }
            if outer.header > value.block as usize && past.last().is_some_and(|&last| last >= outer.start) {
                let again = past[past.partition_point(|&earlier| earlier < outer.start)];
                return penalty + outer.end - position + again - outer.start;
            }
            penalty += FAR;
        }
        next.map_or(16 * FAR, |next| penalty + next - position)
    }

    /// Whether a general value is still needed after the next call.
    pub(super) fn crosses_call(&self, reg: Reg, position: u32) -> bool {
        let next = self.calls.get(self.calls.partition_point(|&call| call <= position));
        reg.class() == GENERAL && next.is_some_and(|&call| call < self.values[reg.vreg()].end)
    }
}
