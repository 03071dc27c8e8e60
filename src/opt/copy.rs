//! Copies blocks, within a function or from another, and repairs the uses of what they define.

use super::ssa::{self, Touch};
use crate::ir::types::I64;
use crate::ir::{Block, Cfg, Class, Func, Inst, Mem, Op, SourceLoc, StackSlot, Type, Value, Values};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

type Typed = SmallVec<[(Value, Type); 2]>;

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
    edges: SmallVec<[(Block, Values); 2]>,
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
                let mapped =
                    |list: &Values| list.iter().map(|value| *values.get(value).unwrap_or(value)).collect::<Values>();
                let op = from.map_or(inst.op, |from| import(func, from, inst.op, &mut slots));
                let args = mapped(&inst.args);
                let edges: SmallVec<[(Block, Values); 2]> = original
                    .edges
                    .iter()
                    .filter(|_| op.class() == Class::Terminator)
                    .map(|(target, args)| (*blocks.get(target).unwrap_or(target), mapped(args)))
                    .collect();
                let mut b = func.at_end(block);
                b.loc = inst.loc;
                let copy = match &edges[..] {
                    [only] => b.jump(only.0, &only.1),
                    [taken, other] => b.brif(args[0], (taken.0, &taken.1), (other.0, &other.1)),
                    _ if op == Op::Distinct => continue,
                    _ if op.class() == Class::Constant => {
                        values.insert(inst.results[0].0, func.intern(op, inst.results[0].1));
                        continue;
                    }
                    _ => b.inst(op, &inst.results.iter().map(|&(_, ty)| ty).collect::<SmallVec<[Type; 2]>>(), &args),
                };
                values.extend(inst.results.iter().map(|&(result, _)| result).zip(func.results(copy).iter().copied()));
                made(inst.original, copy);
            }
        }
        blocks
    }
}

/// An operation of `from`, with the immediates that are `from`'s own made anew in `func`.
fn import(func: &mut Func, from: &Func, mut op: Op, slots: &mut FxHashMap<StackSlot, StackSlot>) -> Op {
    // That promise is only for as long as `from` runs.
    if let Some(mem) = op.mem_mut() {
        mem.readonly = false;
    }
    match op {
        Op::Vconst(constant) => Op::Vconst(func.clif.dfg.constants.insert(from.constant_bytes(constant).into())),
        Op::Shuffle(pattern) => Op::Shuffle(func.table.intern_pattern(from.pattern(pattern))),
        Op::StackAddr(slot) => Op::StackAddr(
            *slots.entry(slot).or_insert_with(|| func.add_slot(from.slot_size(slot), from.slot_align(slot))),
        ),
        op => op,
    }
}

/// Values that are used outside the region that defines them. Once the region has copies, such a use
/// must see whichever copy ran last, so for a while each value goes through a variable.
pub(super) struct Escapes {
    types: Vec<Type>,
    touches: SecondaryMap<Inst, Option<Touch>>,
}

impl Escapes {
    /// `regions` numbers the blocks that are about to be copied.
    pub(super) fn open(func: &mut Func, cfg: &Cfg, regions: &SecondaryMap<Block, Option<u32>>) -> Self {
        let mut this = Self { types: Vec::new(), touches: SecondaryMap::new() };
        let mut variables: FxHashMap<Value, usize> = FxHashMap::default();
        // The stand-in loads and stores are never run, so any address will do.
        let nowhere = func.intern(Op::Undef, I64);
        for &block in cfg.order() {
            for inst in func.insts(block).collect::<Vec<_>>() {
                let escapes =
                    |&value: &Value| regions[func.def_block(value)].is_some_and(|own| Some(own) != regions[block]);
                if !func.uses(inst).any(|value| escapes(&value)) {
                    continue;
                }
                let mut uses: Vec<(Value, bool)> = func.uses(inst).map(|value| (value, escapes(&value))).collect();
                for (value, _) in uses.iter_mut().filter(|(_, escapes)| *escapes) {
                    let variable = *variables.entry(*value).or_insert_with(|| this.add(func, *value, nowhere));
                    let load = func.before(inst).inst(Op::Load(Mem::default()), &[this.types[variable]], &[nowhere]);
                    this.touches[load] = Some(Touch { variable, reads: true, writes: false });
                    *value = func.result(load);
                }
                func.clif.dfg.overwrite_inst_values(inst, uses.into_iter().map(|(value, _)| value));
            }
        }
        this
    }

    fn add(&mut self, func: &mut Func, value: Value, nowhere: Value) -> usize {
        let layout = &func.clif.layout;
        let next = func.def(value).map_or(layout.first_inst(func.def_block(value)), |inst| layout.next_inst(inst));
        let store = func
            .before(next.expect("a block ends in a terminator"))
            .effect(Op::Store(Mem::default()), &[value, nowhere]);
        self.touches[store] = Some(Touch { variable: self.types.len(), reads: false, writes: true });
        self.types.push(func.ty(value));
        self.types.len() - 1
    }

    /// Copies a region of the function.
    pub(super) fn paste(&mut self, func: &mut Func, region: &Region) -> Copies {
        region.paste(func, None, |original, copy| {
            if let Some(touch) = self.touches[original] {
                self.touches[copy] = Some(touch);
            }
        })
    }

    pub(super) fn close(self, func: &mut Func) {
        let cfg = Cfg::new(func);
        super::blocks::remove_unreachable(func, &cfg);
        ssa::promote(func, &cfg, &self.types, &self.touches, |func, inst, value| {
            let after = if func.results(inst).is_empty() { func.arg(inst, 0) } else { value };
            func.replace(inst, &[value]);
            after
        });
    }
}
