//! Stack slots and canaries.
//!
//! Cranelift aligns the stack to 16 bytes and no more. No access needs more, but a program may look at an address. So
//! a slot that asks for more, and whose address is used for anything but accesses, gets room to round that up in.

use super::build::access_flags;
use super::{New, TRAP, Translator};
use crate::ir::types::I64;
use crate::ir::{Conv, Func, Node, Op, StackSlot, Value};
use crate::isa::cranelift::{Helper, Named};
use crate::isa::{Canaries, Referent, StackProtector};
use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{InstBuilder, StackSlotData, StackSlotKind};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{EntitySet, SecondaryMap};

const STACK_ALIGN: u32 = 16;

#[derive(Default)]
pub(super) struct Frame {
    /// The new function's slot for each of the old one's.
    slots: SecondaryMap<StackSlot, PackedOption<StackSlot>>,
    /// The old slots whose address is rounded up.
    rounded: EntitySet<StackSlot>,
    /// The slot of the canary, which lies above all others.
    canary: Option<(StackSlot, Canaries)>,
}

/// The slots whose addresses are used for more than adding offsets to them and accessing memory there.
fn observed_slots(func: &Func) -> EntitySet<StackSlot> {
    let mut pointed_into = SecondaryMap::<Value, PackedOption<StackSlot>>::new();
    let mut observed = EntitySet::new();
    for inst in func.each_inst() {
        match func.node(inst) {
            Node::StackAddr { slot } => pointed_into[func.result(inst)] = slot.into(),
            Node::Add { a, b } if pointed_into[a].is_none() || pointed_into[b].is_none() => {
                pointed_into[func.result(inst)] = pointed_into[a].expand().or(pointed_into[b].expand()).into();
            }
            Node::Load { .. } | Node::LoadPart { .. } => {}
            Node::Store { value, .. } | Node::StorePart { value, .. } => observed.extend(pointed_into[value].expand()),
            _ => observed.extend(func.uses(inst).filter_map(|value| pointed_into[value].expand())),
        }
    }
    observed
}

impl Translator<'_> {
    fn add_slot(&mut self, bytes: u32, align: u32) -> StackSlot {
        let data = StackSlotData::new(StackSlotKind::ExplicitSlot, bytes, align.ilog2() as u8);
        self.cursor.func.create_sized_stack_slot(data)
    }

    /// Makes the slots that are used, and sets the canary. The cursor is in the entry block.
    pub(super) fn lay_out_frame(&mut self) {
        let func = self.func;
        let mut used = Vec::new();
        for inst in func.insts(func.entry()) {
            if let Op::StackAddr(slot) = func.op(inst)
                && self.use_counts[func.result(inst)] > 0
            {
                used.push(slot);
            }
        }
        // Small slots come first, where an offset from the stack pointer fits an instruction.
        used.sort_unstable_by_key(|&slot| (func.slot_size(slot), slot));
        used.dedup();
        let asks_for_more = |slot: StackSlot| func.slot_align(slot).bytes() > STACK_ALIGN;
        let observed = if used.iter().copied().any(asks_for_more) { observed_slots(func) } else { EntitySet::new() };
        for &slot in &used {
            let (mut bytes, align) = (func.slot_size(slot), func.slot_align(slot).bytes());
            if asks_for_more(slot) && observed.contains(slot) {
                bytes = bytes.saturating_add(align - STACK_ALIGN);
                self.frame.rounded.insert(slot);
            }
            let new = self.add_slot(bytes, align.min(STACK_ALIGN));
            self.frame.slots[slot] = new.into();
            self.notes.slots.push((slot, new, self.frame.rounded.contains(slot).then_some(align)));
        }
        let is_wanted = |canaries: &Canaries| !used.is_empty() || canaries.level == StackProtector::All;
        if let Some(canaries) = self.options.canaries.filter(is_wanted) {
            let (slot, secret) = (self.add_slot(8, 8), self.canary_secret(canaries));
            let address = self.cursor.ins().stack_addr(I64, slot, 0);
            self.cursor.ins().store(access_flags(), secret, address, 0);
            self.frame.canary = Some((slot, canaries));
        }
    }

    pub(super) fn make_slot_address(&mut self, slot: StackSlot) -> New {
        let new = self.frame.slots[slot].expect("the entry block has the address of each slot that is used");
        if !self.frame.rounded.contains(slot) {
            return self.cursor.ins().stack_addr(I64, new, 0);
        }
        let align = self.func.slot_align(slot).bytes();
        let last_start = self.cursor.ins().stack_addr(I64, new, (align - STACK_ALIGN) as i32);
        let high_bits = self.cursor.ins().iconst(I64, -i64::from(align));
        self.cursor.ins().band(last_start, high_bits)
    }

    fn canary_secret(&mut self, canaries: Canaries) -> New {
        let Some(secret) = canaries.secret else {
            return self.call_named(Named::Helper(Helper::CanarySecret), Conv::C, &[], &[I64])[0];
        };
        let address = self.symbol_address(secret);
        self.cursor.ins().load(I64, access_flags(), address, 0)
    }

    /// Goes on in a new block if the canary is intact.
    pub(super) fn check_canary(&mut self) {
        let Some((slot, canaries)) = self.frame.canary else { return };
        let (secret, address) = (self.canary_secret(canaries), self.cursor.ins().stack_addr(I64, slot, 0));
        let found = self.cursor.ins().load(I64, access_flags(), address, 0);
        let difference = self.cursor.ins().bxor(secret, found);
        let (overrun, intact) = (self.add_block(true), self.add_block(false));
        self.cursor.ins().brif(difference, overrun, &[], intact, &[]);
        self.cursor.goto_bottom(overrun);
        if let Some(failure) = canaries.failure {
            self.call_named(Named::Referent(Referent::Callee(failure)), Conv::C, &[], &[]);
        }
        self.cursor.ins().trap(TRAP);
        self.cursor.goto_bottom(intact);
    }
}
