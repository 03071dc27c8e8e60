//! Interleaves a block's independent chains of instructions, as far as the registers allow.
//!
//! A processor looks only so far ahead. Two long chains that stand one after the other, as inlined
//! calls leave them, run mostly one after the other. So the instruction with the longest way to the
//! block's end goes first, unless its result would need a register that is not there.

use super::encode::Form;
use super::encode::Opcode::*;
use super::features::Features;
use super::inst::{Anchor, Body, Constant, Inst, Reg, Role};
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::ops::Range;

/// A shorter run of instructions is all in flight at once, in any order.
const FEWEST: usize = 40;
/// A longer one is scheduled in pieces.
const MOST: usize = 400;
/// By class, the registers that scheduling may fill. A few are left for constants and temporaries.
const LIMITS: [i32; 3] = [12, 14, 6];
const AVX512_LIMITS: [i32; 3] = [12, 29, 6];

/// Cycles until an instruction's result is ready, on a typical processor.
fn latency(inst: &Inst) -> u32 {
    let row = inst.opcode.row();
    let own = match inst.opcode {
        _ if row.form == Form::Indexed => 20,
        Divps | Divpd | Divss | Divsd | Sqrtps | Sqrtpd | Sqrtss | Sqrtsd => 12,
        _ if inst.is_fused() || row.reg != row.rm => 4,
        Addps | Addpd | Addss | Addsd | Subps | Subpd | Subss | Subsd | Mulps | Mulpd | Mulss | Mulsd => 4,
        Cvtdq2ps | Cvttps2dq | Cvtdq2pd | Cvttpd2dq | Cvtps2pd | Cvtpd2ps | Roundps | Roundpd | Rcpps | Rsqrtps => 4,
        Pmulld | Pmullw | Pmuludq | Pmuldq | Pmaddwd | Imul | Imul_imm | Vpermps | Vpermd | Vpermq | Vpermpd => 4,
        _ => 1,
    };
    own + if inst.memory.is_some() && inst.opcode != Lea { 5 } else { 0 }
}

/// Instructions that stay together: one, or a comparison with those that read its flags.
#[derive(Default)]
struct Node {
    insts: Range<usize>,
    followers: SmallVec<[u16; 4]>,
    waiting_for: u16,
    /// The cycles from its start to the end of the run.
    height: u32,
    /// The values that it reads and that it defines, by their numbers in the run.
    reads: SmallVec<[u16; 4]>,
    defines: SmallVec<[u16; 1]>,
}

#[derive(Clone, Copy)]
struct Local {
    class: usize,
    definer: Option<u16>,
    /// The nodes that have yet to read it, and one more if something after the run does.
    readers: u32,
}

/// A run of instructions, as a graph of what must come before what.
struct Graph {
    nodes: Vec<Node>,
    values: Vec<Local>,
}

struct Scheduler {
    /// How often each register is read in the whole function.
    uses: Vec<u32>,
    /// The slots whose address is in some register, and so may be behind any pointer.
    exposed: FxHashSet<Anchor>,
    limits: [i32; 3],
}

pub(crate) fn run(body: &mut Body, features: Features, uses: Vec<u32>) {
    let used = body.regs.iter().zip(&uses).filter(|(_, uses)| **uses > 0);
    let exposed = used.filter_map(|(info, _)| info.constant.and_then(Constant::anchor)).collect();
    let mut scheduler =
        Scheduler { uses, exposed, limits: if features.has(Features::AVX512) { AVX512_LIMITS } else { LIMITS } };
    let computed = body.blocks.iter().flat_map(|block| &block.insts).filter(|inst| inst.opcode == Lea);
    scheduler.exposed.extend(computed.filter_map(|inst| Some(inst.memory?.anchor)));
    for number in 0..body.blocks.len() {
        if body.blocks[number].cold || body.blocks[number].insts.len() < FEWEST {
            continue;
        }
        let mut insts = std::mem::take(&mut body.blocks[number].insts);
        scheduler.block(body, &mut insts);
        body.blocks[number].insts = insts;
    }
}

/// Whether nothing may move past an instruction.
fn is_fixed(inst: &Inst) -> bool {
    let is_plain_store = inst.opcode.row().form == Form::Out && !inst.has(Role::Dst) || inst.opcode == Mov_imm;
    let is_blend = matches!(inst.opcode, Blendvps | Blendvpd | Pblendvb);
    inst.is_barrier() && !is_plain_store || inst.pinned.is_some() && !is_blend
}

impl Scheduler {
    /// Schedules each run between the instructions that must stay.
    fn block(&self, body: &Body, insts: &mut [Inst]) {
        let mut start = 0;
        for end in 0..insts.len() {
            let decides_branch = insts.get(end + 1).is_some_and(|next| next.opcode == Branch);
            let stops = is_fixed(&insts[end]) || decides_branch;
            if stops || end - start >= MOST && !insts[end].opcode.row().reads_flags {
                // What reads the flags of an instruction that stays, stays.
                let first = (start..end).find(|&index| !insts[index].opcode.row().reads_flags).unwrap_or(end);
                if end - first >= FEWEST {
                    self.schedule(body, &mut insts[first..end]);
                }
                start = end + usize::from(stops);
            }
        }
    }

    /// Accesses that may overlap are in one group. Constants are in none.
    fn memory_group(&self, inst: &Inst) -> Option<Anchor> {
        match inst.memory.filter(|_| inst.opcode != Lea)?.anchor {
            Anchor::Pool(_) => None,
            slot @ Anchor::Slot(_) if !self.exposed.contains(&slot) => Some(slot),
            _ => Some(Anchor::Absolute),
        }
    }

    fn graph(&self, body: &Body, insts: &[Inst]) -> Graph {
        let mut graph = Graph { nodes: Vec::with_capacity(insts.len()), values: Vec::with_capacity(2 * insts.len()) };
        let mut numbers: FxHashMap<Reg, (u16, u32)> = FxHashMap::default();
        // For each group, the last store and the loads since.
        let mut accesses: FxHashMap<Anchor, (Option<u16>, SmallVec<[u16; 8]>)> = FxHashMap::default();
        for (index, inst) in insts.iter().enumerate() {
            if !inst.opcode.row().reads_flags {
                graph.nodes.push(Node { insts: index..index, ..Node::default() });
            }
            let node = graph.nodes.len() - 1;
            graph.nodes[node].insts.end += 1;
            graph.nodes[node].height += latency(inst);
            let reads = inst.reads().chain(body.pinned_operands(inst).iter().map(|operand| operand.vreg()));
            for reg in reads.filter(|&reg| body.info(reg).constant.is_none()) {
                let (value, seen) = numbers.entry(reg).or_insert_with(|| (graph.add_value(reg, None), 0));
                *seen += 1;
                if !graph.nodes[node].reads.contains(value) {
                    graph.nodes[node].reads.push(*value);
                    graph.values[usize::from(*value)].readers += 1;
                    graph.order(graph.values[usize::from(*value)].definer, node);
                }
            }
            if inst.has(Role::Dst) {
                let value = graph.add_value(inst[Role::Dst], Some(node as u16));
                numbers.insert(inst[Role::Dst], (value, 0));
                graph.nodes[node].defines.push(value);
            }
            if let Some(group) = self.memory_group(inst) {
                let (store, loads) = accesses.entry(group).or_default();
                graph.order(*store, node);
                if inst.is_barrier() {
                    loads.drain(..).for_each(|load| graph.order(Some(load), node));
                    *store = Some(node as u16);
                } else {
                    loads.push(node as u16);
                }
            }
        }
        for (reg, (value, seen)) in numbers {
            let value = &mut graph.values[usize::from(value)];
            value.readers += u32::from(seen < self.uses[reg.vreg()] || value.definer.is_none());
        }
        for node in (0..graph.nodes.len()).rev() {
            let after = graph.nodes[node].followers.iter().map(|&next| graph.nodes[usize::from(next)].height).max();
            graph.nodes[node].height += after.unwrap_or(0);
        }
        graph
    }

    fn schedule(&self, body: &Body, insts: &mut [Inst]) {
        let mut graph = self.graph(body, insts);
        let mut before = Pressure::new(&graph);
        graph.nodes.iter().for_each(|node| before.pass(node));

        let mut pressure = Pressure::new(&graph);
        let mut ready: Vec<usize> = (0..graph.nodes.len()).filter(|&node| graph.nodes[node].waiting_for == 0).collect();
        let mut ordered = Vec::with_capacity(insts.len());
        while !ready.is_empty() {
            let urgency = |&place: &usize| {
                let node = &graph.nodes[ready[place]];
                (pressure.has_room(node, self.limits).then_some(node.height), std::cmp::Reverse(ready[place]))
            };
            let chosen = ready.swap_remove((0..ready.len()).max_by_key(urgency).unwrap_or(0));
            let node = std::mem::take(&mut graph.nodes[chosen]);
            pressure.pass(&node);
            ordered.extend_from_slice(&insts[node.insts]);
            for next in node.followers.into_iter().map(usize::from) {
                graph.nodes[next].waiting_for -= 1;
                ready.extend((graph.nodes[next].waiting_for == 0).then_some(next));
            }
        }
        if (0..3).all(|class| pressure.peak[class] <= before.peak[class].max(self.limits[class] + 2)) {
            insts.copy_from_slice(&ordered);
        }
    }
}

impl Graph {
    fn add_value(&mut self, reg: Reg, definer: Option<u16>) -> u16 {
        self.values.push(Local { class: reg.class() as usize, definer, readers: 0 });
        self.values.len() as u16 - 1
    }

    fn order(&mut self, earlier: Option<u16>, later: usize) {
        if let Some(earlier) = earlier.map(usize::from).filter(|&earlier| earlier != later) {
            self.nodes[earlier].followers.push(later as u16);
            self.nodes[later].waiting_for += 1;
        }
    }
}

/// How many values of each class are live, as nodes are passed.
struct Pressure {
    values: Vec<Local>,
    live: [i32; 3],
    peak: [i32; 3],
}

impl Pressure {
    fn new(graph: &Graph) -> Self {
        let mut live = [0; 3];
        graph.values.iter().filter(|value| value.definer.is_none()).for_each(|value| live[value.class] += 1);
        Self { values: graph.values.clone(), live, peak: live }
    }

    fn has_room(&self, node: &Node, limits: [i32; 3]) -> bool {
        node.defines.iter().map(|&value| self.values[usize::from(value)].class).all(|class| {
            let frees = |&value: &u16| matches!(self.values[usize::from(value)], Local { readers: 1, class: own, .. } if own == class);
            self.live[class] < limits[class] || node.reads.iter().any(frees)
        })
    }

    fn pass(&mut self, node: &Node) {
        for &value in &node.reads {
            let value = &mut self.values[usize::from(value)];
            value.readers -= 1;
            self.live[value.class] -= i32::from(value.readers == 0);
        }
        for class in node.defines.iter().map(|&value| self.values[usize::from(value)].class) {
            self.live[class] += 1;
            self.peak[class] = self.peak[class].max(self.live[class]);
        }
    }
}
