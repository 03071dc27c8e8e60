//! Copies blocks, within a function or from another.

use super::debug;
use crate::ir::debug::IS_BUILT;
use crate::ir::{Block, Class, Func, Inst, Op, SourceLoc, StackSlot, Type, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::ops::Range;

/// An edge's target and arguments.
type Destination = (Block, Values);

/// A value that a region uses.
#[derive(Clone, Copy)]
enum Operand {
    /// The region's own parameter or result at this position, which each copy has anew.
    Own(u32),
    Outside(Value),
}

struct Instruction {
    original: Inst,
    op: Op,
    /// A run of the region's operands, and one of its types.
    args: Range<u32>,
    results: Range<u32>,
    loc: SourceLoc,
    is_folded: bool,
}

struct Original {
    block: Block,
    is_cold: bool,
    params: Range<u32>,
    insts: Range<u32>,
    edges: SmallVec<[(Block, Range<u32>); 2]>,
}

/// Some blocks, each after its dominators, ready to be copied any number of times.
#[derive(Default)]
pub(super) struct Region {
    blocks: Vec<Original>,
    insts: Vec<Instruction>,
    operands: Vec<Operand>,
    /// The type of each of its own values.
    types: Vec<Type>,
    /// Only if the function has debug information, which names values too.
    positions: Option<Positions>,
}

/// What stands for each block of a region in one copy of it.
pub(super) type Copies = FxHashMap<Block, Block>;

/// The position of each of a region's own values.
type Positions = FxHashMap<Value, u32>;

fn run_of<'a, T>(all: &'a [T], run: &Range<u32>) -> &'a [T] {
    &all[run.start as usize..run.end as usize]
}

impl Region {
    pub(super) fn new(func: &Func, blocks: &[Block]) -> Self {
        let size = blocks.iter().map(|&block| func.insts(block).count()).sum();
        let mut region = Self { insts: Vec::with_capacity(size), ..Self::default() };
        let mut positions = Positions::with_capacity_and_hasher(size, Default::default());
        for &block in blocks {
            let (params, first) = (region.add_values(func, func.params(block), &mut positions), region.insts.len());
            for inst in func.insts(block) {
                let args = region.add_operands(func.each_arg(inst), &positions);
                let results = region.add_values(func, func.results(inst), &mut positions);
                // Folding makes each constant once in a function, so it must see one that is copied.
                let is_constant = func.only_result(inst).is_some_and(|result| func.is_constant(result));
                let (op, loc, is_folded) = (func.op(inst), func.loc(inst), func.is_folded(inst) && !is_constant);
                region.insts.push(Instruction { original: inst, op, args, results, loc, is_folded });
            }
            let mut edges = SmallVec::new();
            for edge in func.edges(block) {
                let args = region.add_operands(func.edge_args(edge).into_iter(), &positions);
                edges.push((func.target(edge), args));
            }
            let insts = first as u32..region.insts.len() as u32;
            region.blocks.push(Original { block, is_cold: func.is_cold(block), params, insts, edges });
        }
        region.positions = func.has_points().then_some(positions);
        region
    }

    fn add_values(&mut self, func: &Func, values: &[Value], positions: &mut Positions) -> Range<u32> {
        let first = self.types.len() as u32;
        for &value in values {
            positions.insert(value, self.types.len() as u32);
            self.types.push(func.ty(value));
        }
        first..self.types.len() as u32
    }

    fn add_operands(&mut self, values: impl Iterator<Item = Value>, positions: &Positions) -> Range<u32> {
        let first = self.operands.len() as u32;
        for value in values {
            self.operands.push(positions.get(&value).map_or(Operand::Outside(value), |&own| Operand::Own(own)));
        }
        first..self.operands.len() as u32
    }

    /// Puts in `values` what stands for a run of operands in the copy that has these values of its own.
    fn look_up(&self, run: &Range<u32>, own: &[Value], values: &mut Vec<Value>) {
        values.clear();
        for &operand in run_of(&self.operands, run) {
            values.push(match operand {
                Operand::Own(position) => own[position as usize],
                Operand::Outside(value) => value,
            });
        }
    }

    /// Copies the region into `func`. Values and blocks from outside it are used as they are.
    /// If it was taken from another function, `inlined` has that and the place of its call. `made` hears of each copy.
    pub(super) fn paste(
        &self,
        func: &mut Func,
        inlined: Option<(&Func, SourceLoc)>,
        mut made: impl FnMut(Inst, Inst),
    ) -> Copies {
        let (from, first_number) = (inlined.map(|(callee, _)| callee), func.number_limit());
        let blocks: Copies = self.blocks.iter().map(|original| (original.block, func.add_block())).collect();
        let (mut own, mut args) = (Vec::with_capacity(self.types.len()), Vec::new());
        let mut slots = FxHashMap::default();
        func.reserve(self.insts.len() + self.types.len() / 8);
        for original in &self.blocks {
            let block = blocks[&original.block];
            if original.is_cold {
                func.set_cold(block);
            }
            for &ty in run_of(&self.types, &original.params) {
                own.push(func.add_param(block, ty));
            }
            for inst in run_of(&self.insts, &original.insts) {
                let op = from.map_or(inst.op, |from| import(func, from, inst.op, &mut slots));
                self.look_up(&inst.args, &own, &mut args);
                let copy = match (op.class(), run_of(&self.types, &inst.results)) {
                    // That promise is about the parameters of the function that it stands in.
                    _ if op == Op::Distinct => continue,
                    (Class::Constant, &[ty]) => {
                        own.push(func.intern(op, ty));
                        continue;
                    }
                    (_, &[ty])
                        if op == Op::Splat
                            && let Some(bits) = func.constant_of(args[0]) =>
                    {
                        own.push(func.constant(ty, bits));
                        continue;
                    }
                    (Class::Terminator, _) if !original.edges.is_empty() => {
                        let condition = args.first().copied();
                        let mut edges: SmallVec<[Destination; 2]> = SmallVec::new();
                        for (target, run) in &original.edges {
                            self.look_up(run, &own, &mut args);
                            edges.push((*blocks.get(target).unwrap_or(target), Values::from_slice(&args)));
                        }
                        branch(func, block, inst.loc, condition.as_slice(), &edges)
                    }
                    (_, types) => {
                        let mut b = func.at_end(block);
                        b.loc = inst.loc;
                        b.inst(op, types, &args)
                    }
                };
                for &result in func.results(copy) {
                    own.push(result);
                }
                if inst.is_folded {
                    func.mark_folded(copy);
                }
                made(inst.original, copy);
            }
        }
        if IS_BUILT && let Some(positions) = &self.positions {
            let copy_of = |value: Value| Some(own[*positions.get(&value)? as usize]);
            debug::copies::describe(func, inlined, &func.insts_since(first_number), copy_of);
        }
        blocks
    }
}

/// Ends a block with a jump or a two-way branch.
fn branch(func: &mut Func, block: Block, loc: SourceLoc, args: &[Value], edges: &[Destination]) -> Inst {
    let mut b = func.at_end(block);
    b.loc = loc;
    match (args, edges) {
        (&[condition], [taken, other]) => b.brif(condition, (taken.0, &taken.1), (other.0, &other.1)),
        (_, edges) => b.jump(edges[0].0, &edges[0].1),
    }
}

/// An operation of `from`, with the immediates that are `from`'s own made anew in `func`.
fn import(func: &mut Func, from: &Func, mut op: Op, slots: &mut FxHashMap<StackSlot, StackSlot>) -> Op {
    // That promise is only for as long as `from` runs.
    if let Some(mem) = op.mem_mut() {
        mem.readonly = false;
    }
    match op {
        Op::Vconst(constant) => Op::Vconst(func.add_constant_bytes(from.constant_bytes(constant).into())),
        Op::Shuffle(pattern) => Op::Shuffle(func.patterns.intern(from.pattern(pattern))),
        Op::StackAddr(slot) => Op::StackAddr(
            *slots.entry(slot).or_insert_with(|| func.add_slot(from.slot_size(slot), from.slot_align(slot))),
        ),
        op => op,
    }
}
