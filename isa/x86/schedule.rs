//! Interleaves a block's independent chains of instructions, as far as the registers allow.
//!
//! A processor looks only so far ahead. Two long chains that stand one after the other, as inlined calls leave them,
//! run mostly one after the other:
//!
//! ```text
//! a1 a2 a3 ... a30  b1 b2 b3 ... b30     =>     a1 b1 a2 b2 a3 b3 ... a30 b30
//! ```
//!
//! This is list scheduling. A block is cut into *regions* at the instructions that must stay, such as calls. Each
//! region becomes a graph of what must come before what. Of the nodes that are ready, the one with the longest path to
//! the region's end goes first, unless its result would need a register that is not there. If the new order needs too
//! many registers all the same, the old one is kept.

use super::body::{Body, Constant};
use super::inst::{Anchor, Inst, Role};
use super::opcodes::Form;
use super::opcodes::Opcode::*;
use super::registers::{ByClass, CLASSES, Reg};
use crate::ir::debug::PointLoc;
use crate::isa::Features;
use regalloc2::RegClass;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::ops::Range;

/// A shorter region is all in flight at once, in any order.
const SHORTEST_REGION: usize = 40;
/// A longer one is scheduled in pieces, which bounds the time that this takes.
const LONGEST_REGION: usize = 400;
/// The registers that scheduling may fill. A few are left for constants and temporaries.
const LIMITS: ByClass<i32> = ByClass::new(12, 14, 6);
const AVX512_LIMITS: ByClass<i32> = ByClass::new(12, 29, 6);
/// How far past a limit a new order may go before it is thrown away.
const TOLERANCE: i32 = 2;

pub(super) fn run(body: &mut Body, features: Features, use_counts: Vec<u32>) {
    let scheduler = Scheduler {
        exposed: exposed_anchors(body, &use_counts),
        use_counts,
        limits: if features.has(Features::AVX512) { AVX512_LIMITS } else { LIMITS },
    };
    for number in 0..body.blocks.len() {
        if body.blocks[number].cold || body.blocks[number].insts.len() < SHORTEST_REGION {
            continue;
        }
        let mut insts = std::mem::take(&mut body.blocks[number].insts);
        scheduler.schedule_block(body, &mut insts);
        body.blocks[number].insts = insts;
    }
}

/// The anchors whose address is in some register, and so may be behind any pointer.
fn exposed_anchors(body: &Body, use_counts: &[u32]) -> FxHashSet<Anchor> {
    let mut exposed = FxHashSet::default();
    for (info, &use_count) in body.regs.iter().zip(use_counts) {
        if let Some(Constant::AddressOf(anchor)) = info.constant
            && use_count > 0
        {
            exposed.insert(anchor);
        }
    }
    for inst in body.insts() {
        if inst.opcode == Lea
            && let Some(memory) = inst.memory
        {
            exposed.insert(memory.anchor);
        }
    }
    exposed
}

/// Cycles until an instruction's result is ready, on a typical processor.
fn latency(inst: &Inst) -> u32 {
    const LOAD: u32 = 5;
    let row = inst.opcode.row();
    let moves_between_classes = row.reg_class != row.rm_class;
    let operation = match inst.opcode {
        _ if inst.is_gather_or_scatter() => 20,
        Divps | Divpd | Divss | Divsd | Sqrtps | Sqrtpd | Sqrtss | Sqrtsd => 12,
        _ if inst.is_fused() || moves_between_classes => 4,
        Addps | Addpd | Addss | Addsd | Subps | Subpd | Subss | Subsd | Mulps | Mulpd | Mulss | Mulsd => 4,
        Cvtdq2ps | Cvttps2dq | Cvtdq2pd | Cvttpd2dq | Cvtps2pd | Cvtpd2ps | Roundps | Roundpd | Rcpps | Rsqrtps => 4,
        Pmulld | Pmullw | Pmuludq | Pmuldq | Pmaddwd | Imul | Imul_imm | Vpermps | Vpermd | Vpermq | Vpermpd => 4,
        Pmulhw | Pmulhuw | Pmulhrsw | Psadbw | Vpdpbusd | Vpdpbusd_vex | Vpdpwssd | Vpdpwssd_vex => 4,
        _ => 1,
    };
    if inst.memory.is_some() && inst.opcode != Lea { LOAD + operation } else { operation }
}

/// Whether nothing may move past an instruction. A plain store is no barrier, as the graph orders it.
fn is_barrier(inst: &Inst) -> bool {
    let is_plain_store = (inst.opcode.row().form == Form::Out && !inst.has(Role::Dst)) || inst.opcode == Mov_imm;
    let needs_fixed_registers = inst.fixed.is_some() && !inst.blends_by_xmm0();
    (inst.has_side_effects() && !is_plain_store) || needs_fixed_registers
}

struct Scheduler {
    /// How often each register is read in the whole function.
    use_counts: Vec<u32>,
    exposed: FxHashSet<Anchor>,
    limits: ByClass<i32>,
}

impl Scheduler {
    fn schedule_block(&self, body: &Body, insts: &mut [Inst]) {
        let mut start = 0;
        for end in 0..insts.len() {
            let decides_branch = insts.get(end + 1).is_some_and(|next| next.opcode == Branch);
            let must_stay = is_barrier(&insts[end]) || decides_branch;
            let is_full = end - start >= LONGEST_REGION && !insts[end].reads_flags();
            if !must_stay && !is_full {
                continue;
            }
            // The instructions that read the flags of the one before the region stay with it.
            while start < end && insts[start].reads_flags() {
                start += 1;
            }
            if end - start >= SHORTEST_REGION {
                self.schedule_region(body, &mut insts[start..end]);
            }
            start = if must_stay { end + 1 } else { end };
        }
    }

    fn schedule_region(&self, body: &Body, insts: &mut [Inst]) {
        let mut graph = GraphBuilder::build(self, body, insts);
        let mut old_pressure = Pressure::new(&graph);
        for node in &graph.nodes {
            old_pressure.advance_past(node);
        }

        let mut pressure = Pressure::new(&graph);
        let mut ready: Vec<usize> = (0..graph.nodes.len()).filter(|&node| graph.nodes[node].waiting_for == 0).collect();
        let mut ordered = Vec::with_capacity(insts.len());
        let mut stores = body.shows_values().then(|| StoreOrder::new(insts));
        while let Some(index) = self.most_urgent(&ready, &graph, &pressure) {
            let node = std::mem::take(&mut graph.nodes[ready.swap_remove(index)]);
            pressure.advance_past(&node);
            match &mut stores {
                Some(stores) => ordered.extend(node.insts.map(|position| stores.place(position, insts[position]))),
                None => ordered.extend_from_slice(&insts[node.insts]),
            }
            for successor in node.successors.into_iter().map(usize::from) {
                graph.nodes[successor].waiting_for -= 1;
                if graph.nodes[successor].waiting_for == 0 {
                    ready.push(successor);
                }
            }
        }

        let is_affordable =
            |class| pressure.peak[class] <= old_pressure.peak[class].max(self.limits[class] + TOLERANCE);
        if CLASSES.into_iter().all(is_affordable) {
            insts.copy_from_slice(&ordered);
        }
    }

    /// The index in `ready` of the highest node that there is room for. Failing that, and among equals, the old order
    /// decides.
    fn most_urgent(&self, ready: &[usize], graph: &Graph, pressure: &Pressure) -> Option<usize> {
        let mut best: Option<((u32, Reverse<usize>), usize)> = None;
        for (index, &number) in ready.iter().enumerate() {
            let node = &graph.nodes[number];
            let beats_best = |height: u32| best.is_none_or(|(urgency, _)| (height, Reverse(number)) > urgency);
            if !beats_best(node.height) {
                continue;
            }
            let height = if pressure.has_room(node, &self.limits) { node.height } else { 0 };
            if beats_best(height) {
                best = Some(((height, Reverse(number)), index));
            }
        }
        best.map(|(_, index)| index)
    }

    /// Accesses that may overlap are in one group, which is named by an anchor. Constants are in none.
    fn memory_group(&self, inst: &Inst) -> Option<Anchor> {
        if inst.opcode == Lea {
            return None;
        }
        match inst.memory?.anchor {
            Anchor::Pool(_) => None,
            slot @ Anchor::Slot(_) if !self.exposed.contains(&slot) => Some(slot),
            _ => Some(Anchor::Absolute),
        }
    }
}

/// Tells a debugger at which instructions memory is not what it was in the old order.
struct StoreOrder {
    /// The old positions of the stores that have not been placed yet, in order.
    waiting: Vec<usize>,
    /// One more than the greatest old position of a store that has been placed.
    placed_until: usize,
}

impl StoreOrder {
    fn new(insts: &[Inst]) -> Self {
        Self { waiting: (0..insts.len()).filter(|&at| insts[at].has_side_effects()).collect(), placed_until: 0 }
    }

    /// Takes the next instruction of the new order, with its old position.
    fn place(&mut self, position: usize, inst: Inst) -> Inst {
        let is_in_order = self.placed_until <= position && self.waiting.first().is_none_or(|&first| first >= position);
        if let Ok(index) = self.waiting.binary_search(&position) {
            self.waiting.remove(index);
            self.placed_until = self.placed_until.max(position + 1);
        }
        if is_in_order { inst } else { Inst { loc: inst.loc.hiding_memory(), ..inst } }
    }
}

/// An index into [`Graph::nodes`].
type NodeId = u16;
/// An index into [`Graph::values`].
type ValueId = u16;

/// A region, as a graph of what must come before what.
struct Graph {
    /// In the region's old order.
    nodes: Vec<Node>,
    values: Vec<RegionValue>,
}

/// Instructions that stay together: a single one, or a comparison with those that read its flags.
#[derive(Default)]
struct Node {
    insts: Range<usize>,
    successors: SmallVec<[NodeId; 4]>,
    /// How many of the edges that lead here come from nodes that have not been scheduled yet.
    waiting_for: u16,
    /// The cycles from its start to the end of the region, on the longest path.
    height: u32,
    reads: SmallVec<[ValueId; 4]>,
    defines: SmallVec<[ValueId; 1]>,
}

/// A value that the region reads or defines.
#[derive(Clone, Copy)]
struct RegionValue {
    class: RegClass,
    /// `None` if it comes from before the region.
    definition: Option<NodeId>,
    /// The nodes that have yet to read it, and one more if it may be live after the region.
    readers: u32,
    /// How many operands in the region it is.
    use_count: u32,
}

/// The accesses to one group of memory that a new access may have to follow.
#[derive(Default)]
struct Accesses {
    last_store: Option<NodeId>,
    loads_since: SmallVec<[NodeId; 8]>,
}

struct GraphBuilder {
    graph: Graph,
    value_ids: FxHashMap<Reg, ValueId>,
    accesses: FxHashMap<Anchor, Accesses>,
}

impl GraphBuilder {
    fn build(scheduler: &Scheduler, body: &Body, insts: &[Inst]) -> Graph {
        let graph = Graph { nodes: Vec::with_capacity(insts.len()), values: Vec::with_capacity(2 * insts.len()) };
        let value_ids = FxHashMap::with_capacity_and_hasher(3 * insts.len() / 2, Default::default());
        let mut builder = Self { graph, value_ids, accesses: FxHashMap::default() };
        for (index, inst) in insts.iter().enumerate() {
            builder.add_instruction(scheduler, body, index, inst);
        }

        let Self { mut graph, value_ids, .. } = builder;
        for (reg, id) in value_ids {
            let value = &mut graph.values[usize::from(id)];
            let is_read_elsewhere = value.use_count < scheduler.use_counts[reg.vreg()];
            if is_read_elsewhere || value.definition.is_none() {
                value.readers += 1;
            }
        }
        for node in (0..graph.nodes.len()).rev() {
            let successors = graph.nodes[node].successors.iter();
            let rest_of_path = successors.map(|&next| graph.nodes[usize::from(next)].height).max();
            graph.nodes[node].height += rest_of_path.unwrap_or(0);
        }
        graph
    }

    fn add_instruction(&mut self, scheduler: &Scheduler, body: &Body, index: usize, inst: &Inst) {
        if !inst.reads_flags() {
            self.graph.nodes.push(Node { insts: index..index, ..Node::default() });
        }
        let node = (self.graph.nodes.len() - 1) as NodeId;
        self.graph.node(node).insts.end += 1;
        self.graph.node(node).height += latency(inst);

        for reg in inst.reads() {
            self.add_read(body, node, reg);
        }
        if let Some(fixed) = body.fixed_regs(inst) {
            fixed.uses().for_each(|(reg, _)| self.add_read(body, node, reg));
        }
        if inst.has(Role::Dst) {
            let id = self.graph.add_value(inst[Role::Dst], Some(node));
            self.value_ids.insert(inst[Role::Dst], id);
            self.graph.node(node).defines.push(id);
        }
        if let Some(group) = scheduler.memory_group(inst) {
            self.add_access(node, group, inst.has_side_effects());
        }
    }

    fn add_read(&mut self, body: &Body, node: NodeId, reg: Reg) {
        if body.is_constant(reg) {
            return;
        }
        let id = *self.value_ids.entry(reg).or_insert_with(|| self.graph.add_value(reg, None));
        self.graph.values[usize::from(id)].use_count += 1;
        if self.graph.node(node).reads.contains(&id) {
            return;
        }
        self.graph.node(node).reads.push(id);
        let value = &mut self.graph.values[usize::from(id)];
        value.readers += 1;
        if let Some(definition) = value.definition {
            self.graph.add_edge(definition, node);
        }
    }

    /// Any access follows the last store to its group. A store also follows the loads since that one.
    fn add_access(&mut self, node: NodeId, group: Anchor, is_store: bool) {
        let accesses = self.accesses.entry(group).or_default();
        if let Some(store) = accesses.last_store {
            self.graph.add_edge(store, node);
        }
        if is_store {
            for load in accesses.loads_since.drain(..) {
                self.graph.add_edge(load, node);
            }
            accesses.last_store = Some(node);
        } else {
            accesses.loads_since.push(node);
        }
    }
}

impl Graph {
    fn node(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[usize::from(id)]
    }

    fn add_value(&mut self, reg: Reg, definition: Option<NodeId>) -> ValueId {
        self.values.push(RegionValue { class: reg.class(), definition, readers: 0, use_count: 0 });
        (self.values.len() - 1) as ValueId
    }

    fn add_edge(&mut self, earlier: NodeId, later: NodeId) {
        if earlier != later {
            self.node(earlier).successors.push(later);
            self.node(later).waiting_for += 1;
        }
    }
}

/// How many values of each class are live, as a region's nodes are passed in some order.
struct Pressure {
    values: Vec<RegionValue>,
    live: ByClass<i32>,
    peak: ByClass<i32>,
}

impl Pressure {
    fn new(graph: &Graph) -> Self {
        let mut live = ByClass::default();
        for value in &graph.values {
            if value.definition.is_none() {
                live[value.class] += 1;
            }
        }
        Self { values: graph.values.clone(), live, peak: live }
    }

    /// Whether each result of a node finds a register: a spare one, or that of an operand which is read for the last time.
    fn has_room(&self, node: &Node, limits: &ByClass<i32>) -> bool {
        node.defines.iter().all(|&result| {
            let class = self.values[usize::from(result)].class;
            let mut operands = node.reads.iter().map(|&id| &self.values[usize::from(id)]);
            self.live[class] < limits[class] || operands.any(|operand| operand.class == class && operand.readers == 1)
        })
    }

    fn advance_past(&mut self, node: &Node) {
        for &id in &node.reads {
            let value = &mut self.values[usize::from(id)];
            value.readers -= 1;
            if value.readers == 0 {
                self.live[value.class] -= 1;
            }
        }
        for &id in &node.defines {
            let class = self.values[usize::from(id)].class;
            self.live[class] += 1;
            self.peak[class] = self.peak[class].max(self.live[class]);
        }
    }
}
