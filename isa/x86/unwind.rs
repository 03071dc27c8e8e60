//! Tells unwinders what a function does to its frame: in DWARF's terms, or in those of Windows.
//!
//! The assembler notes a [`FrameEvent`] for each instruction of the prologue, and for the end of each epilogue.

use super::registers::RBP;
use crate::isa::Code;
use gimli::write::{Address, CallFrameInstruction, CommonInformationEntry, FrameDescriptionEntry};
use gimli::{Encoding, Format, X86_64};
use regalloc2::PReg;

/// An instruction that changes the frame.
#[derive(Clone, Copy, Debug)]
pub(super) struct FrameEvent {
    /// The offset just after the instruction.
    pub(super) end: u32,
    pub(super) change: FrameChange,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum FrameChange {
    Push(PReg),
    /// Lowers the stack pointer, before the frame pointer is set. Only frames for Windows do that.
    Reserve {
        bytes: u32,
    },
    /// Copies the stack pointer to `rbp`.
    SetFramePointer,
    /// Saves a vector register's low 16 bytes above the frame pointer. Only frames for Windows do that.
    SaveVector {
        reg: PReg,
        offset: u32,
    },
    /// Pops the frame pointer, so that only the return address is left.
    Leave,
    /// Returns. The code that follows has the whole frame again.
    Return,
}

fn events(code: &Code) -> &[FrameEvent] {
    code.unwind.downcast_ref::<Vec<FrameEvent>>().expect("this back end made the code")
}

/// DWARF's numbers for the general registers, in the order of their numbers in the encoding.
pub(super) const DWARF_NUMBERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

/// On entry, the frame holds only the return address. DWARF's *CFA* is the address just above that.
pub(super) fn common_frame_rules() -> CommonInformationEntry {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
    let (code_alignment, data_alignment) = (1, -8);
    let mut rules = CommonInformationEntry::new(encoding, code_alignment, data_alignment, X86_64::RA);
    rules.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
    rules.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
    rules
}

pub(super) fn frame_rules(code: &Code, start: Address) -> FrameDescriptionEntry {
    use CallFrameInstruction::{Cfa, CfaOffset, CfaRegister, Offset, RememberState, RestoreState};
    let mut rules = FrameDescriptionEntry::new(start, code.bytes.len() as u32);
    let mut pushed_bytes = 8;
    let mut has_frame_pointer = false;
    for &FrameEvent { end, change } in events(code) {
        match change {
            FrameChange::Push(reg) => {
                pushed_bytes += 8;
                if !has_frame_pointer {
                    rules.add_instruction(end, CfaOffset(pushed_bytes));
                }
                rules.add_instruction(end, Offset(gimli::Register(DWARF_NUMBERS[reg.hw_enc()]), -pushed_bytes));
            }
            FrameChange::SetFramePointer => {
                has_frame_pointer = true;
                rules.add_instruction(end, CfaRegister(X86_64::RBP));
            }
            FrameChange::Leave => {
                rules.add_instruction(end, RememberState);
                rules.add_instruction(end, Cfa(X86_64::RSP, 8));
            }
            FrameChange::Return => rules.add_instruction(end, RestoreState),
            FrameChange::Reserve { .. } | FrameChange::SaveVector { .. } => {}
        }
    }
    rules
}

/// An `UNWIND_INFO` is a header of four bytes, and then a code for each step of the prologue, from last to first.
/// Windows recognises epilogues by itself.
pub(super) fn windows_unwind_info(code: &Code) -> Option<Vec<u8>> {
    const VERSION: u8 = 1;
    const UWOP_PUSH_NONVOL: u8 = 0;
    const UWOP_ALLOC_LARGE: u8 = 1;
    const UWOP_SET_FPREG: u8 = 3;
    const UWOP_SAVE_XMM128: u8 = 8;

    if events(code).is_empty() {
        return None;
    }
    let mut codes = Vec::new();
    let mut prologue_bytes = 0;
    let mut frame_register = 0;
    for &FrameEvent { end, change } in events(code).iter().rev() {
        // A code takes one slot of two bytes, and a second one if it has a size or an offset.
        let (operation, register, second_slot) = match change {
            FrameChange::Push(reg) => (UWOP_PUSH_NONVOL, reg.hw_enc() as u8, None),
            FrameChange::Reserve { bytes } => (UWOP_ALLOC_LARGE, 0, Some(bytes / 8)),
            FrameChange::SetFramePointer => {
                frame_register = RBP.hw_enc() as u8;
                (UWOP_SET_FPREG, 0, None)
            }
            FrameChange::SaveVector { reg, offset } => (UWOP_SAVE_XMM128, reg.hw_enc() as u8, Some(offset / 16)),
            FrameChange::Leave | FrameChange::Return => continue,
        };
        prologue_bytes = prologue_bytes.max(end as u8);
        codes.extend([end as u8, register << 4 | operation]);
        if let Some(slot) = second_slot {
            codes.extend((slot as u16).to_le_bytes());
        }
    }
    let slot_count = (codes.len() / 2) as u8;
    let mut info = vec![VERSION, prologue_bytes, slot_count, frame_register];
    info.extend(codes);
    info.resize(info.len().next_multiple_of(4), 0);
    Some(info)
}
