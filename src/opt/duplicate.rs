//! Duplicates parts of a function, such as loops, and keeps the function in SSA form.
//!
//! Once a part has copies, a use outside it must see the value of whichever copy ran last. So each value that is
//! used outside goes through a variable for a while: a stand-in store follows its definition, and a stand-in load
//! comes before each such use. The stores are copied with the part. When all copies are made and wired up,
//! SSA construction replaces the variables with block parameters.

use super::copy::{Copies, Region};
use super::ssa::{self, Touch};
use crate::ir::types::I64;
use crate::ir::{Block, Cfg, Func, Inst, Mem, Node, Op, Type, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// Start it before the first copy is made, and finish it after the last edge is set.
pub(super) struct Duplication {
    /// Each variable's type.
    types: Vec<Type>,
    touches: SecondaryMap<Inst, Option<Touch>>,
}

impl Duplication {
    /// Prepares for copies of some parts, which share no block.
    pub(super) fn start<'p>(func: &mut Func, cfg: &Cfg, parts: impl IntoIterator<Item = &'p [Block]>) -> Self {
        let mut part_of: SecondaryMap<Block, Option<u32>> = SecondaryMap::new();
        let mut parts_of_values: SecondaryMap<Value, Option<u32>> = func.dense_map();
        for (blocks, number) in parts.into_iter().zip(0..) {
            for &block in blocks {
                part_of[block] = Some(number);
                let results = func.insts(block).flat_map(|inst| func.results(inst));
                results.chain(func.params(block)).for_each(|&value| parts_of_values[value] = Some(number));
            }
        }
        let mut duplication = Self { types: Vec::new(), touches: SecondaryMap::new() };
        let mut variables: FxHashMap<Value, usize> = FxHashMap::default();
        for &block in cfg.order() {
            let own_part = part_of[block];
            let is_from_another_part = |value: Value| parts_of_values[value].is_some_and(|part| Some(part) != own_part);
            let mut next = Some(func.first_inst(block));
            while let Some(inst) = next {
                next = func.next_inst(inst);
                let mut needs_variable = false;
                func.for_each_use(inst, |value| needs_variable |= is_from_another_part(value));
                if !needs_variable {
                    continue;
                }
                let mut uses: Vec<Value> = func.uses(inst).collect();
                for value in &mut uses {
                    if is_from_another_part(*value) {
                        let variable =
                            *variables.entry(*value).or_insert_with(|| duplication.add_variable(func, *value));
                        *value = duplication.read(func, variable, inst);
                    }
                }
                func.set_uses(inst, &uses);
            }
        }
        duplication
    }

    /// A new variable, which is set right after a value's definition.
    fn add_variable(&mut self, func: &mut Func, value: Value) -> usize {
        let next = match func.def(value) {
            Some(inst) => func.next_inst(inst).expect("a block ends in a terminator"),
            None => func.first_inst(func.def_block(value)),
        };
        let (variable, nowhere) = (self.types.len(), func.intern(Op::Undef, I64));
        let store = func.before(next).effect(Op::Store(Mem::default()), &[value, nowhere]);
        self.touches[store] = Some(Touch { variable, reads: false, writes: true });
        self.types.push(func.ty(value));
        variable
    }

    fn read(&mut self, func: &mut Func, variable: usize, before: Inst) -> Value {
        let nowhere = func.intern(Op::Undef, I64);
        let load = func.before(before).inst(Op::Load(Mem::default()), &[self.types[variable]], &[nowhere]);
        self.touches[load] = Some(Touch { variable, reads: true, writes: false });
        func.result(load)
    }

    /// Makes a copy of a part, which nothing leads to yet.
    pub(super) fn paste(&mut self, func: &mut Func, part: &Region) -> Copies {
        part.paste(func, None, |original, copy| {
            if let Some(touch) = self.touches[original] {
                self.touches[copy] = Some(touch);
            }
        })
    }

    pub(super) fn finish(self, func: &mut Func) {
        let cfg = Cfg::new(func);
        super::blocks::remove_unreachable(func, &cfg);
        if self.types.is_empty() {
            return;
        }
        ssa::promote(func, &cfg, &self.types, &self.touches, |func, inst, current| match func.node(inst) {
            Node::Store { value, .. } => {
                func.remove(inst);
                value
            }
            _ => {
                func.replace(inst, &[current]);
                current
            }
        });
    }
}
