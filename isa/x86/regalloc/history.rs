//! Tells what an allocation does to each register and spill slot, so that values can be found for a debugger.

use super::register_set::Register;
use super::spills::Slots;
use super::state::held_values;
use super::{Allocator, Assigned, Storage};
use crate::isa::x86::body::{Change, Holder};
use crate::isa::x86::registers::NONE;

/// The changes of each block, in order. Their instructions are counted as [`rewrite`](super::rewrite) writes them.
pub(super) fn changes(allocator: &Allocator, slots: &Slots) -> Vec<Vec<(Option<usize>, Change)>> {
    let holder = |storage: Storage| match storage {
        Storage::Register(register) => Some(Holder::Register(register.preg())),
        Storage::Constant(_) => None,
        slot => Some(Holder::Slot(slots.offset(slot))),
    };
    let mut moves = allocator.moves.iter().peekable();
    let mut blocks = Vec::new();
    for (number, block) in allocator.body.blocks.iter().enumerate() {
        let mut changes = Vec::new();
        for (register, value) in held_values(&allocator.block_entries[number]) {
            changes.push((None, Change::Set(Holder::Register(register.preg()), value)));
        }
        for &param in &block.params {
            if allocator.live.range(param).is_used && allocator.spills[param.vreg()].defined_in.is_none() {
                changes.extend(holder(allocator.home(param)).map(|home| (None, Change::Set(home, param))));
            }
        }
        let mut index = 0;
        for position in allocator.flow.positions(number) {
            while let Some((_, step)) = moves.next_if(|&&(before, _)| before == position) {
                let to = holder(step.to).expect("no move leads to a constant");
                let copy = |from| Change::Copy { to, from, bytes: step.bytes };
                changes.push((Some(index), holder(step.from).map_or(Change::Set(to, NONE), copy)));
                index += 1;
            }
            add_results(allocator, &allocator.assigned[position as usize], |change| {
                changes.push((Some(index), change))
            });
            index += 1;
        }
        blocks.push(changes);
    }
    blocks
}

fn add_results(allocator: &Allocator, Assigned { inst, registers }: &Assigned, mut add: impl FnMut(Change)) {
    if let Some(fixed) = allocator.body.fixed_regs(inst) {
        fixed.clobbers.into_iter().for_each(|reg| add(Change::Set(Holder::Register(reg), NONE)));
        fixed.defs().for_each(|(value, reg)| add(Change::Set(Holder::Register(reg), value)));
    }
    for role in inst.written_roles() {
        if let Some(reg) = registers[role as usize].map(Register::preg) {
            add(Change::Set(Holder::Register(reg), inst[role]));
        }
    }
}
