//! The code that builds a [frame](super::frame), grows it for `alloca`, and takes it down.

use super::Assembler;
use crate::isa::x86::encode::{self, Reach};
use crate::isa::x86::inst::{Address, Condition, Inst};
use crate::isa::x86::opcodes::Opcode::*;
use crate::isa::x86::registers::{R11, RAX, RBP, RSP, Reg, VECTOR, physical};
use crate::isa::x86::targets::PAGE_BYTES;
use crate::isa::x86::transfer::{load, store};
use crate::isa::x86::unwind::FrameChange;

/// What `alloca` gives is aligned for the widest vector.
const ALLOCA_ALIGN: u32 = 64;

/// Where the saved vector register with this index lies, above `rbp`.
fn saved_vector_offset(index: usize) -> u32 {
    16 * index as u32
}

impl Assembler<'_> {
    pub(super) fn prologue(&mut self) {
        let frame = self.frame;
        if !frame.exists {
            return;
        }
        self.code.push(RBP);
        if frame.is_windows {
            self.save_general_registers();
            self.save_vector_registers_and_set_frame_pointer();
            self.reserve_locals(frame.locals_bytes);
        } else {
            self.set_frame_pointer();
            self.save_general_registers();
            self.reserve_locals(frame.padding_after_pushes() + frame.locals_bytes);
        }
        if frame.base != RSP {
            self.put(Inst::new(Mov, 8).dst(physical(frame.base)).b(physical(RSP)));
        }
    }

    fn set_frame_pointer(&mut self) {
        self.put(Inst::new(Mov_store, 8).dst(physical(RBP)).a(physical(RSP)));
        self.code.note(FrameChange::SetFramePointer);
    }

    fn save_general_registers(&mut self) {
        for &reg in &self.frame.saved_generals {
            self.code.push(reg);
        }
    }

    /// The unwinder of Windows finds saved vector registers only at positive offsets from the frame pointer.
    fn save_vector_registers_and_set_frame_pointer(&mut self) {
        let bytes = self.frame.saved_vectors_bytes();
        if bytes > 0 {
            self.code.update(Sub_imm, 8, RSP, bytes as i32);
            self.code.note(FrameChange::Reserve { bytes });
        }
        self.set_frame_pointer();
        for (index, &reg) in self.frame.saved_vectors.iter().enumerate() {
            let offset = saved_vector_offset(index);
            self.put(store(physical(reg), 16).at(Address::based(physical(RBP), offset as i32)));
            self.code.note(FrameChange::SaveVector { reg, offset });
        }
    }

    /// Lowers the stack pointer by so many bytes, and aligns it.
    fn reserve_locals(&mut self, bytes: u32) {
        let align = self.frame.locals_align;
        let could_skip_guard_page = bytes + align > PAGE_BYTES;
        if could_skip_guard_page {
            self.put(Inst::new(Lea, 8).dst(physical(R11)).at(Address::based(physical(RSP), -(bytes as i32))));
            self.code.update(And_imm, 8, R11, -(align as i32));
            // Each touch would otherwise wait for the last push, which has the same offset in its page.
            self.code.update(Sub_imm, 8, RSP, PAGE_BYTES as i32 / 2);
            self.lower_stack_pointer_to(physical(R11));
        } else {
            self.code.update(Sub_imm, 8, RSP, bytes as i32);
            if align > 16 {
                self.code.update(And_imm, 8, RSP, -(align as i32));
            }
        }
    }

    /// Touches every page on the way down, in order, so that the system sees the stack grow.
    fn lower_stack_pointer_to(&mut self, bottom: Reg) {
        let rsp = physical(RSP);
        let touch = Inst::new(Test, 4).a(physical(RAX));
        let loop_start = self.code.bytes.len();
        self.put(touch.at(Address::based(rsp, 0)));
        self.code.update(Sub_imm, 8, RSP, PAGE_BYTES as i32);
        self.put(Inst::new(Cmp, 8).a(rsp).b(bottom));
        let repeat = Some(Condition::ABOVE);
        let loop_end = self.code.bytes.len() + encode::jump_bytes(repeat, Reach::Short);
        encode::jump(&mut self.code.bytes, repeat, loop_start as i32 - loop_end as i32, Reach::Short);
        self.put(touch.at(Address::based(bottom, 0)));
        self.put(Inst::new(Mov, 8).dst(rsp).b(bottom));
    }

    /// Takes bytes off the stack, and moves the room for outgoing arguments below them.
    pub(super) fn alloca(&mut self, dst: Reg, bytes: Reg) {
        let outgoing_bytes = self.frame.outgoing_bytes as i32;
        let align = self.frame.locals_align.max(ALLOCA_ALIGN) as i32;
        self.put(Inst::new(Lea, 8).dst(dst).at(Address::based(physical(RSP), -outgoing_bytes)));
        self.put(Inst::new(Sub, 8).dst(dst).a(dst).b(bytes));
        self.put(Inst::new(And_imm, 8).dst(dst).b(dst).imm(-align));
        self.lower_stack_pointer_to(dst);
        self.put(Inst::new(Add_imm, 8).dst(dst).b(dst).imm(outgoing_bytes));
    }

    pub(super) fn epilogue(&mut self) {
        let frame = self.frame;
        if !frame.exists {
            self.put(Inst::new(Ret, 0));
            return;
        }
        for (index, &reg) in frame.saved_vectors.iter().enumerate() {
            let address = Address::based(physical(RBP), saved_vector_offset(index) as i32);
            self.put(load(VECTOR, 16).dst(physical(reg)).at(address));
        }
        let last_push =
            if frame.is_windows { frame.saved_vectors_bytes() as i32 } else { -(frame.saved_generals_bytes() as i32) };
        self.put(Inst::new(Lea, 8).dst(physical(RSP)).at(Address::based(physical(RBP), last_push)));
        for &reg in frame.saved_generals.iter().rev() {
            self.code.pop(reg);
        }
        self.code.pop(RBP);
        self.code.note(FrameChange::Leave);
        self.put(Inst::new(Ret, 0));
        self.code.note(FrameChange::Return);
    }
}
