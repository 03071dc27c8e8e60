//! Copies blocks, within a function or from another.

use crate::ir::{Block, Class, Func, Inst, Op, SourceLoc, StackSlot, Type, Value, Values};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type Typed = SmallVec<[(Value, Type); 2]>;
/// An edge's target and arguments.
type Destination = (Block, Values);

struct Instruction {
    original: Inst,
    op: Op,
    args: Values,
    results: Typed,
    loc: SourceLoc,
}

struct Original {
    block: Block,
    is_cold: bool,
    params: Typed,
    insts: Vec<Instruction>,
    edges: SmallVec<[Destination; 2]>,
}

/// Some blocks, each after its dominators, ready to be copied any number of times.
#[derive(Default)]
pub(super) struct Region(Vec<Original>);

/// What stands for each block of a region in one copy of it.
pub(super) type Copies = FxHashMap<Block, Block>;

impl Region {
    pub(super) fn new(func: &Func, blocks: &[Block]) -> Self {
        let typed = |values: &[Value]| values.iter().map(|&value| (value, func.ty(value))).collect();
        let instruction = |inst: Inst| Instruction {
            original: inst,
            op: func.op(inst),
            args: func.args(inst),
            results: typed(func.results(inst)),
            loc: func.loc(inst),
        };
        let original = |&block: &Block| Original {
            block,
            is_cold: func.is_cold(block),
            params: typed(func.params(block)),
            insts: func.insts(block).map(instruction).collect(),
            edges: func.edges(block).map(|edge| (func.target(edge), func.edge_args(edge))).collect(),
        };
        Self(blocks.iter().map(original).collect())
    }

    /// Copies the region into `func`. Values and blocks from outside it are used as they are.
    /// `from` is the function that it was taken from, if that is another. `made` hears of each copy.
    pub(super) fn paste(&self, func: &mut Func, from: Option<&Func>, mut made: impl FnMut(Inst, Inst)) -> Copies {
        let blocks: Copies = self.0.iter().map(|original| (original.block, func.add_block())).collect();
        let size = self.0.iter().map(|original| original.insts.len()).sum();
        let mut values: FxHashMap<Value, Value> = FxHashMap::with_capacity_and_hasher(size, Default::default());
        let mut slots = FxHashMap::default();
        for original in &self.0 {
            let block = blocks[&original.block];
            if original.is_cold {
                func.set_cold(block);
            }
            values.extend(original.params.iter().map(|&(param, ty)| (param, func.add_param(block, ty))));
            for inst in &original.insts {
                let op = from.map_or(inst.op, |from| import(func, from, inst.op, &mut slots));
                let copy_of = |value: &Value| *values.get(value).unwrap_or(value);
                let args: Values = inst.args.iter().map(copy_of).collect();
                let copy = match (op.class(), &inst.results[..]) {
                    // That promise is about the parameters of the function that it stands in.
                    _ if op == Op::Distinct => continue,
                    (Class::Constant, &[(result, ty)]) => {
                        values.insert(result, func.intern(op, ty));
                        continue;
                    }
                    (Class::Terminator, _) if !original.edges.is_empty() => {
                        let edge = |(target, args): &Destination| {
                            (*blocks.get(target).unwrap_or(target), args.iter().map(copy_of).collect())
                        };
                        let edges: SmallVec<[Destination; 2]> = original.edges.iter().map(edge).collect();
                        branch(func, block, inst.loc, &args, &edges)
                    }
                    (_, results) => {
                        let types: SmallVec<[Type; 2]> = results.iter().map(|&(_, ty)| ty).collect();
                        let mut b = func.at_end(block);
                        b.loc = inst.loc;
                        b.inst(op, &types, &args)
                    }
                };
                values.extend(inst.results.iter().map(|&(result, _)| result).zip(func.results(copy).iter().copied()));
                made(inst.original, copy);
            }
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
