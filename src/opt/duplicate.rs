//! Duplicates parts of a function, such as loops, and keeps the function in SSA form.
//!
//! Once a part has copies, a use outside it must see the value of whichever copy ran last. So each value that is
//! used outside goes through a [variable](super::variables) for a while. What sets that is copied with the part.

use super::copy::{Copies, Region};
use super::debug;
use super::variables::{Variable, Variables};
use crate::ir::{Block, Cfg, Func, Value};
use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

/// Start it before the first copy is made, and finish it after the last edge is set.
pub(super) struct Duplication {
    variables: Variables,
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
        let mut variables = Variables::default();
        let mut of_value: FxHashMap<Value, Variable> = FxHashMap::default();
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
                        let variable = *of_value.entry(*value).or_insert_with(|| variables.add_for(func, *value));
                        *value = variables.get(&mut func.before(inst), variable);
                    }
                }
                func.set_uses(inst, &uses);
            }
        }
        debug::copies::begin_duplication(func, &part_of, &parts_of_values, |value| Some(of_value.get(&value)?.0));
        Self { variables }
    }

    /// Makes a copy of a part, which nothing leads to yet.
    pub(super) fn paste(&mut self, func: &mut Func, part: &Region) -> Copies {
        part.paste(func, None, |original, copy| self.variables.note_copy(original, copy))
    }

    pub(super) fn finish(self, func: &mut Func) {
        self.variables.finish(func);
    }
}
