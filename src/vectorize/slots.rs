//! Finds the stack slots whose lanes can be interleaved, as those of a varying array are.
//!
//! Each lane has a slot of its own. In general they lie one after another, so that any arithmetic on an address works,
//! and the address may go anywhere. But if a slot is only ever an array of values of one size, the lanes of each element
//! can lie side by side. An access at a uniform index is then one vector access.

use crate::analysis::known_bits::KnownBits;
use crate::ir::{Block, Func, Inst, Op, StackSlot, Value};
use cranelift_entity::{EntitySet, SecondaryMap};

/// The addresses in the interleaved slots. In a gang, each is represented by its offset in the scalar slot.
pub(super) struct Interleaved {
    slots: SecondaryMap<Value, Option<StackSlot>>,
    /// The slots that cannot be interleaved.
    excluded: EntitySet<StackSlot>,
}

impl Interleaved {
    /// `blocks` has each block after its dominators. The `serial` instructions need true addresses.
    pub(super) fn find(func: &Func, blocks: &[Block], serial: &EntitySet<Inst>) -> Self {
        let mut found = Self { slots: SecondaryMap::new(), excluded: EntitySet::new() };
        if !func.uses_slots() {
            return found;
        }
        // How many low bits of each address's offset are known to be 0, and the size of each slot's accesses.
        let mut zeros: SecondaryMap<Value, u32> = SecondaryMap::new();
        let mut sizes: SecondaryMap<StackSlot, Option<i64>> = SecondaryMap::new();
        for inst in blocks.iter().flat_map(|&block| func.insts(block)) {
            if let Op::StackAddr(slot) = func.op(inst) {
                (found.slots[func.result(inst)], zeros[func.result(inst)]) = (Some(slot), u64::BITS);
            }
            for address in func.uses(inst) {
                let Some(slot) = found.slots[address] else { continue };
                let is_understood = if let Some(offset) = found.offset_added(func, inst, address) {
                    found.slots[func.result(inst)] = Some(slot);
                    zeros[func.result(inst)] = zeros[address].min(KnownBits::of(func, offset).trailing_zeros());
                    true
                } else if let Some(access) = func.access(inst).filter(|access| access.data != address) {
                    let size = access.size(func);
                    let is_aligned = zeros[address].min(access.mem.offset.trailing_zeros()) >= size.ilog2();
                    is_aligned && *sizes[slot].get_or_insert(size) == size
                } else {
                    false
                };
                if !is_understood || serial.contains(inst) {
                    found.excluded.insert(slot);
                }
            }
        }
        found
    }

    /// What an instruction adds to an address, if it is such an addition.
    fn offset_added(&self, func: &Func, inst: Inst, address: Value) -> Option<Value> {
        let (Op::Add, &[a, b]) = (func.op(inst).wrapping(), &func.args(inst)[..]) else { return None };
        Some(if a == address { b } else { a }).filter(|&offset| self.slots[offset].is_none())
    }

    /// The interleaved slot that a value is an address in.
    pub(super) fn slot_of(&self, value: Value) -> Option<StackSlot> {
        self.slots[value].filter(|&slot| !self.excluded.contains(slot))
    }
}
