//! A function's frame: its layout, and the code that builds it and takes it down.
//!
//! ```text
//! arguments on the stack
//! return address, rbp              <- rbp on System V
//! saved general registers
//! saved vector registers           <- rbp on Windows, as its unwinder demands
//! padding for alignment
//! canary, slots, scratch, spills
//! outgoing arguments               <- rsp, and rbx if `alloca` moves rsp
//! ```

use super::{Assembler, physical};
use crate::ir::{Conv, Func, StackSlot};
use crate::isa::x86::convention::{CLEARS_UPPER_HALVES, Convention, R11, RAX, RBP, RBX, RSP, SHADOW_BYTES};
use crate::isa::x86::encode::{self, Opcode::*, Reach};
use crate::isa::x86::inst::{Address, Anchor, Body, Condition, Constant, GENERAL, Inst, Memory, Reg, Role, VECTOR};
use crate::isa::x86::transfer::{load, store};
use crate::isa::{Canaries, FrameStep, Options, Os, StackProtector};
use cranelift_entity::SecondaryMap;
use regalloc2::{PReg, PRegSet};
use smallvec::SmallVec;

/// The most that a function's variables may take on the stack.
const MOST_BYTES: u64 = 1 << 29;
/// The stack may grow by this much without touching it, and still not pass its guard.
const PAGE: u32 = 4096;

pub(super) struct Frame {
    exists: bool,
    windows: bool,
    saved: SmallVec<[u8; 8]>,
    saved_vectors: SmallVec<[u8; 10]>,
    /// What the slots are addressed from.
    base: PReg,
    outgoing_bytes: u32,
    spills: u32,
    scratch: u32,
    slots: SecondaryMap<StackSlot, Option<u32>>,
    /// If the function has a canary: how to make it, and its offset.
    canary: Option<(Canaries, u32)>,
    bytes: u32,
    align: u32,
    /// Whether the upper halves of vector registers may be in use.
    pub(super) wide: bool,
}

/// What a function's instructions ask of its frame.
#[derive(Default)]
struct Needs {
    written: PRegSet,
    /// Whether it calls, or addresses the frame.
    frame: bool,
    allocas: bool,
    /// Whether a call may leave the upper halves of vector registers in use.
    dirtying_calls: bool,
    /// The bytes of its widest vector.
    widest: u8,
    /// The slots that it uses, at no place yet.
    slots: SecondaryMap<StackSlot, Option<u32>>,
}

impl Needs {
    fn of(body: &Body, os: Os) -> Self {
        let mut needs = Self { widest: 16, ..Self::default() };
        body.blocks.iter().flat_map(|block| &block.insts).for_each(|inst| needs.add(body, inst, os));
        needs
    }

    fn add(&mut self, body: &Body, inst: &Inst, os: Os) {
        for role in [Role::Dst, Role::C].into_iter().filter(|&role| inst.has(role) && inst.writes(role)) {
            self.written.add(PReg::new(inst[role].vreg(), inst[role].class()));
        }
        if inst.is_call() {
            let conv = if inst.imm == CLEARS_UPPER_HALVES { Conv::C } else { Conv::Lanes };
            let callee = Convention::new(conv, os);
            self.written.union_from(callee.clobbers().into_iter().filter(|&reg| !callee.preserves(reg)).collect());
            self.dirtying_calls |= conv == Conv::Lanes;
        }
        // What a function of ours passes or returns may be wide, with no instruction here to show it.
        let pinned = body.pinned_operands(inst).iter().map(|operand| body.info(operand.vreg()).bytes);
        self.widest = pinned.fold(self.widest.max(inst.size), u8::max);
        if inst.opcode == Alloca {
            self.allocas = true;
            self.written.add(RBX);
        }
        let anchor = match inst.opcode {
            Materialize | Materialize_keeping_flags => body.regs[inst.imm as usize].constant.and_then(Constant::anchor),
            _ => inst.memory.map(|memory| memory.anchor),
        };
        if let Some(Anchor::Slot(slot)) = anchor {
            self.slots[slot] = Some(0);
        }
        self.frame |= inst.is_call() || anchor.is_some_and(Anchor::is_in_frame);
    }
}

impl Frame {
    pub(super) fn new(func: &Func, body: &Body, os: Os, options: &Options) -> Result<Self, String> {
        let needs = Needs::of(body, os);
        let convention = Convention::new(func.conv(), os);
        let to_save = |class| {
            let kept =
                move |reg: &PReg| reg.class() == class && convention.preserves(*reg) && ![RSP, RBP].contains(reg);
            needs.written.into_iter().filter(kept).map(|reg| reg.hw_enc() as u8)
        };
        let saves = to_save(GENERAL).chain(to_save(VECTOR)).next().is_some();
        let has_variables = needs.allocas || needs.slots.values().any(Option::is_some);
        let canaries = options.canaries.filter(|canaries| has_variables || canaries.level == StackProtector::All);
        let may_pass_vectors = body.outgoing_bytes >= 32 + if os == Os::Windows { SHADOW_BYTES } else { 0 };
        let vector_align = if body.spill_bytes > 0 || may_pass_vectors { needs.widest.into() } else { 16 };
        // On System V, a C function counts on a struct or a vector that it is passed on the stack being aligned.
        // Only its words are known here, but nothing is aligned to more than its size.
        let outgoing_align = if os == Os::Windows { 16 } else { 1 << body.outgoing_bytes.clamp(16, PAGE).ilog2() };
        let mut frame = Frame {
            exists: options.frame_pointer || needs.frame || saves || canaries.is_some(),
            windows: os == Os::Windows,
            saved: to_save(GENERAL).collect(),
            saved_vectors: to_save(VECTOR).collect(),
            base: if needs.allocas { RBX } else { RSP },
            outgoing_bytes: body.outgoing_bytes.next_multiple_of(64),
            spills: 0,
            scratch: 0,
            slots: needs.slots,
            canary: canaries.map(|canaries| (canaries, 0)),
            bytes: 0,
            align: outgoing_align.max(vector_align),
            wide: needs.widest > 16 || needs.dirtying_calls,
        };
        frame.lay_out(func, body)?;
        Ok(frame)
    }

    /// Puts the small slots nearest, where their displacements are short.
    fn lay_out(&mut self, func: &Func, body: &Body) -> Result<(), String> {
        self.spills = self.outgoing_bytes;
        self.scratch = self.spills + body.spill_bytes;
        let mut used: Vec<StackSlot> = self.slots.iter().filter(|(_, at)| at.is_some()).map(|(slot, _)| slot).collect();
        used.sort_by_key(|&slot| func.slot_size(slot));
        let mut end = u64::from(self.scratch) + 4;
        for slot in used {
            // A slot that vectors may be read from is aligned for them.
            let natural = func.slot_size(slot).min(if self.wide { 32 } else { 16 }).next_power_of_two();
            let align = func.slot_align(slot).bytes().max(natural);
            self.align = self.align.max(align);
            end = end.next_multiple_of(align.into());
            self.slots[slot] = Some(end as u32);
            end += u64::from(func.slot_size(slot));
        }
        if let Some((_, offset)) = &mut self.canary {
            end = end.next_multiple_of(8) + 8;
            *offset = (end - 8) as u32;
        }
        if end > MOST_BYTES {
            return Err(format!(
                "this function's variables take {end} bytes of stack, and the limit is {MOST_BYTES}; allocate large arrays with `new`"
            ));
        }
        self.bytes = (end as u32).next_multiple_of(16);
        Ok(())
    }

    pub(super) fn canary(&self) -> Option<(Canaries, Address)> {
        self.canary.map(|(canaries, offset)| (canaries, Address::based(physical(self.base), offset as i32)))
    }

    /// On Windows, the room for vector registers, which also aligns `rbp`.
    fn vector_area(&self) -> u32 {
        16 * self.saved_vectors.len() as u32 + self.saved.len() as u32 % 2 * 8
    }

    /// The same address, from a register in place of an anchor in the frame.
    pub(super) fn resolve(&self, address: Address) -> Address {
        let (base, offset) = match address.memory.anchor {
            Anchor::Slot(slot) => (self.base, self.slots[slot].unwrap_or(0)),
            Anchor::Spills => (self.base, self.spills),
            Anchor::Scratch => (self.base, self.scratch),
            Anchor::Outgoing => (RSP, 0),
            Anchor::Incoming if self.windows => (RBP, 16 + 8 * self.saved.len() as u32 + self.vector_area()),
            Anchor::Incoming => (RBP, 16),
            _ => return address,
        };
        let displacement = address.memory.displacement + offset as i32;
        Address {
            memory: Memory { anchor: Anchor::Absolute, displacement, ..address.memory },
            base: physical(base),
            ..address
        }
    }
}

impl Assembler<'_> {
    fn step(&mut self, step: FrameStep) {
        self.code.unwind.push((self.code.bytes.len() as u32, step));
    }

    fn update(&mut self, opcode: encode::Opcode, reg: Reg, imm: i32) {
        self.put(Inst::new(opcode, 8).dst(reg).b(reg).imm(imm));
    }

    fn set_frame_pointer(&mut self) {
        self.put(Inst::new(Mov_store, 8).dst(physical(RBP)).a(physical(RSP)));
        self.step(FrameStep::SetFramePointer);
    }

    pub(super) fn prologue(&mut self) {
        if !self.frame.exists {
            return;
        }
        let (rsp, rbp) = (physical(RSP), physical(RBP));
        for (index, reg) in [RBP.hw_enc() as u8].into_iter().chain(self.frame.saved.clone()).enumerate() {
            encode::push(&mut self.code.bytes, reg);
            self.step(FrameStep::Push(reg));
            if index == 0 && !self.frame.windows {
                self.set_frame_pointer();
            }
        }
        let mut bytes = self.frame.bytes;
        if self.frame.windows {
            let area = self.frame.vector_area();
            if area > 0 {
                self.update(Sub_imm, rsp, area as i32);
                self.step(FrameStep::Reserve(area));
            }
            self.set_frame_pointer();
            for (reg, offset) in self.frame.saved_vectors.clone().into_iter().zip((0..).step_by(16)) {
                self.put(store(Reg::new(reg.into(), VECTOR), 16).at(Address::based(rbp, offset)));
                self.step(FrameStep::SaveVector(reg, offset as u32));
            }
        } else {
            bytes += self.frame.saved.len() as u32 % 2 * 8;
        }
        if bytes + self.frame.align > PAGE {
            let bottom = physical(R11);
            self.put(Inst::new(Lea, 8).dst(bottom).at(Address::based(rsp, -(bytes as i32))));
            self.update(And_imm, bottom, -(self.frame.align as i32));
            self.probe_down_to(bottom);
            self.put(Inst::new(Mov, 8).dst(rsp).b(bottom));
        } else {
            self.update(Sub_imm, rsp, bytes as i32);
            if self.frame.align > 16 {
                self.update(And_imm, rsp, -(self.frame.align as i32));
            }
        }
        if self.frame.base != RSP {
            self.put(Inst::new(Mov, 8).dst(physical(self.frame.base)).b(rsp));
        }
    }

    /// Touches every page from the stack pointer down to an address, in order. Leaves `rsp` at or below it.
    fn probe_down_to(&mut self, bottom: Reg) {
        let rsp = physical(RSP);
        let touch = Inst::new(Test, 4).a(physical(RAX));
        let top = self.code.bytes.len();
        self.put(touch.at(Address::based(rsp, 0)));
        self.update(Sub_imm, rsp, PAGE as i32);
        self.put(Inst::new(Cmp, 8).a(rsp).b(bottom));
        let distance = top as i32 - self.code.bytes.len() as i32 - 2;
        encode::jump(&mut self.code.bytes, Some(Condition::ABOVE), distance, Reach::Short);
        self.put(touch.at(Address::based(bottom, 0)));
    }

    /// Takes bytes off the stack, and moves the room for outgoing arguments below them.
    pub(super) fn alloca(&mut self, dst: Reg, bytes: Reg) {
        let (rsp, outgoing) = (physical(RSP), self.frame.outgoing_bytes as i32);
        self.put(Inst::new(Lea, 8).dst(dst).at(Address::based(rsp, -outgoing)));
        self.put(Inst::new(Sub, 8).dst(dst).a(dst).b(bytes));
        self.update(And_imm, dst, -(self.frame.align.max(64) as i32));
        self.probe_down_to(dst);
        self.put(Inst::new(Mov, 8).dst(rsp).b(dst));
        self.update(Add_imm, dst, outgoing);
    }

    pub(super) fn epilogue(&mut self) {
        if self.frame.exists {
            let rbp = physical(RBP);
            for (reg, offset) in self.frame.saved_vectors.clone().into_iter().zip((0..).step_by(16)) {
                self.put(load(VECTOR, 16).dst(Reg::new(reg.into(), VECTOR)).at(Address::based(rbp, offset)));
            }
            let saved =
                if self.frame.windows { self.frame.vector_area() as i32 } else { -8 * self.frame.saved.len() as i32 };
            self.put(Inst::new(Lea, 8).dst(physical(RSP)).at(Address::based(rbp, saved)));
            for &reg in self.frame.saved.iter().rev().chain(&[RBP.hw_enc() as u8]) {
                encode::pop(&mut self.code.bytes, reg);
            }
            self.step(FrameStep::Leave);
        }
        self.put(Inst::new(Ret, 0));
        if self.frame.exists {
            self.step(FrameStep::Return);
        }
    }
}
