//! Takes out of a function's tables what passes have removed, so that later passes touch less memory.

use super::body::{Destination, Item, Role};
use super::debug::TermData;
use super::{Func, Inst, Link, Origin, Value};
use cranelift_entity::SecondaryMap;
use cranelift_entity::packed_option::ReservedValue;

/// A function with fewer items than this fits in the cache anyway.
const FEWEST_ITEMS: usize = 512;

/// The new number of each item that is kept, and of what each alias stands for.
pub(super) struct Renumbering(Vec<u32>);

impl Renumbering {
    /// Padding stays what it is.
    pub(super) fn value(&self, value: Value) -> Value {
        self.0.get(value.as_u32() as usize).map_or(value, |&number| Value::from_bits(number))
    }

    pub(super) fn inst(&self, inst: Inst) -> Inst {
        Inst::from_u32(self.0[inst.as_u32() as usize])
    }

    pub(super) fn link(&self, link: Link<Inst>) -> Link<Inst> {
        link.get().map(|inst| self.inst(inst)).into()
    }

    pub(super) fn update(&self, values: &mut [Value]) {
        for value in values {
            *value = self.value(*value);
        }
    }
}

impl Func {
    /// Whether so much has been removed that [`Self::compact`] is worth its time.
    pub(crate) fn is_sparse(&self) -> bool {
        self.number_limit() > FEWEST_ITEMS + 2 * self.inst_count()
    }

    /// Gives values and instructions new numbers, in the order of their old ones. No handle to one stays valid.
    pub(crate) fn compact(&mut self) {
        // An alias among its operands tells that an instruction has changed, and there will be no aliases.
        for inst in self.all_insts() {
            self.item_mut(inst).is_folded = self.is_folded(inst);
        }
        let (kept, numbers) = self.renumber();
        if let Some(mut points) = self.take_points() {
            points.move_terms(self, |_, value| TermData::Value(numbers.value(value)));
            self.points = Some(points);
        }
        self.renumber_constants(&numbers);
        self.renumber_blocks(&numbers);
        let mut old_destinations = std::mem::take(&mut self.destinations);
        let (mut old_args, mut old_results) =
            (std::mem::take(&mut self.long_args), std::mem::take(&mut self.long_results));
        let old_counters = std::mem::replace(&mut self.counters, SecondaryMap::new());
        for (new, &old) in kept.iter().enumerate() {
            let (old_inst, new_inst) = (Inst::from_u32(old as u32), Inst::from_u32(new as u32));
            let mut item = renumbered(self.items[old], &numbers);
            if let Role::Branch { first, count } = &mut item.role {
                let own = &mut old_destinations[*first as usize..][..usize::from(*count)];
                *first = self.destinations.len() as u32;
                for Destination { target, args } in own {
                    numbers.update(args);
                    self.destinations.push(Destination { target: *target, args: std::mem::take(args) });
                }
            }
            if let Some(facts) = old_counters[Value::from_u32(old as u32)] {
                self.counters[Value::from_u32(new as u32)] = Some(facts);
            }
            if item.has_long_args() || matches!(item.role, Role::AmongResults(_)) {
                for (from, to) in [(&mut old_args, &mut self.long_args), (&mut old_results, &mut self.long_results)] {
                    let Some(mut values) = from.remove(&old_inst) else { continue };
                    numbers.update(&mut values);
                    to.insert(new_inst, values);
                }
            }
            (self.items[new], self.locs[new]) = (item, self.locs[old]);
        }
        self.items.truncate(kept.len());
        self.locs.truncate(kept.len());
    }

    /// The items that are still in the function, with their new numbers.
    fn renumber(&self) -> (Vec<usize>, Renumbering) {
        let mut numbers = vec![Value::reserved_value().as_bits(); self.items.len()];
        let (mut kept, mut aliases) = (Vec::new(), Vec::new());
        for (old, item) in self.items.iter().enumerate() {
            let block = match item.role {
                Role::Alias(_) => {
                    aliases.push(old);
                    continue;
                }
                Role::AmongResults(inst) => self.block_of(inst),
                _ => item.block.get(),
            };
            if block.is_some() {
                numbers[old] = kept.len() as u32;
                kept.push(old);
            }
        }
        for alias in aliases {
            numbers[alias] = numbers[self.resolve(Value::from_u32(alias as u32)).as_u32() as usize];
        }
        (kept, Renumbering(numbers))
    }
}

fn renumbered(mut item: Item, numbers: &Renumbering) -> Item {
    numbers.update(&mut item.args);
    (item.previous, item.next) = (numbers.link(item.previous), numbers.link(item.next));
    match &mut item.role {
        Role::Result(value) => *value = numbers.value(*value),
        Role::AmongResults(inst) => *inst = numbers.inst(*inst),
        _ => {}
    }
    if let Some(mem) = item.op.mem_mut()
        && let Origin::Param(param) | Origin::UnsharedParam(param) = &mut mem.origin
    {
        *param = numbers.value(*param);
    }
    item
}
