//! The layout of a function's stack frame, from high addresses to low:
//!
//! ```text
//! arguments on the stack
//! return address, saved rbp        <- rbp on System V
//! saved general registers
//! saved vector registers           <- rbp on Windows, as its unwinder demands
//! padding for alignment
//! canary                           \
//! variables                         |
//! scratch word                      | the locals
//! spill slots                       |
//! outgoing arguments               /  <- rsp, and rbx if `alloca` moves rsp
//! ```
//!
//! A function that calls nothing, saves nothing and keeps nothing in memory has no frame at all.

use crate::ir::{Conv, Func, StackSlot};
use crate::isa::x86::body::{Body, Constant};
use crate::isa::x86::convention::{Convention, SHADOW_BYTES};
use crate::isa::x86::inst::{Address, Anchor, Detail, Inst, Memory};
use crate::isa::x86::opcodes::Opcode;
use crate::isa::x86::registers::{GENERAL, RBP, RBX, RSP, VECTOR, physical};
use crate::isa::x86::targets::PAGE_BYTES;
use crate::isa::{Canaries, Options, Os, StackProtector};
use cranelift_entity::{EntitySet, SecondaryMap};
use regalloc2::{PReg, PRegSet, RegClass};
use smallvec::SmallVec;

/// The most that a function's variables may take on the stack.
const MOST_BYTES: u64 = 1 << 29;
const SCRATCH_BYTES: u64 = 4;
/// The return address and the saved `rbp`.
const LINKAGE_BYTES: u32 = 16;

pub(super) struct Frame {
    pub(super) exists: bool,
    pub(super) is_windows: bool,
    /// The registers that the function must preserve and does write, apart from `rbp`.
    pub(super) saved_generals: SmallVec<[PReg; 8]>,
    pub(super) saved_vectors: SmallVec<[PReg; 10]>,
    /// Whether the upper halves of vector registers may be in use.
    pub(super) uses_upper_halves: bool,
    /// How to make the canary, if the function has one.
    pub(super) canaries: Option<Canaries>,

    /// The register that points to the bottom of the locals. The offsets below count from it.
    pub(super) base: PReg,
    pub(super) locals_bytes: u32,
    pub(super) locals_align: u32,
    /// This is also the offset of the spill slots.
    pub(super) outgoing_bytes: u32,
    scratch_offset: u32,
    slot_offsets: SecondaryMap<StackSlot, u32>,
    canary_offset: u32,
}

/// What a function's instructions ask of its frame.
#[derive(Default)]
struct Needs {
    /// The registers that it, or any function that it calls, may change.
    written: PRegSet,
    /// Whether it calls anything, or addresses the frame.
    uses_stack: bool,
    has_alloca: bool,
    /// Whether a call may leave the upper halves of vector registers in use.
    has_wide_calls: bool,
    /// The bytes of its widest vector.
    widest: u8,
    slots: EntitySet<StackSlot>,
}

impl Needs {
    fn of(body: &Body, os: Os) -> Self {
        let mut needs = Self { widest: 16, ..Self::default() };
        for inst in body.insts() {
            needs.add(body, inst, os);
        }
        needs
    }

    fn add(&mut self, body: &Body, inst: &Inst, os: Os) {
        for role in inst.written_roles() {
            self.written.add(PReg::new(inst[role].vreg(), inst[role].class()));
        }
        if inst.is_call() {
            self.add_call(inst, os);
        }
        if inst.opcode == Opcode::Alloca {
            self.has_alloca = true;
            self.written.add(RBX);
        }

        self.widest = self.widest.max(inst.size);
        // An argument or a result may be wide, with no instruction here to show it.
        if let Some(fixed) = body.fixed_regs(inst) {
            for operand in &fixed.operands {
                self.widest = self.widest.max(body.info(operand.vreg()).bytes);
            }
        }

        if let Some(anchor) = anchor_of(body, inst) {
            self.uses_stack |= anchor.is_in_frame();
            if let Anchor::Slot(slot) = anchor {
                self.slots.insert(slot);
            }
        }
    }

    fn add_call(&mut self, call: &Inst, os: Os) {
        // A call of C that passes wide vectors counts as one of ours, which errs on the safe side.
        let is_plain_c = call.detail == Detail::ClearUpperHalves;
        let callee = Convention::new(if is_plain_c { Conv::C } else { Conv::Lanes }, os);
        for reg in callee.clobbers() {
            if !callee.preserves(reg) {
                self.written.add(reg);
            }
        }
        self.has_wide_calls |= !is_plain_c;
        self.uses_stack = true;
    }

    /// The registers of a class that the prologue must save, apart from `rbp`.
    fn to_save(&self, class: RegClass, convention: Convention) -> impl Iterator<Item = PReg> {
        let written = self.written.into_iter().filter(move |reg| reg.class() == class);
        written.filter(move |&reg| convention.preserves(reg) && reg != RSP && reg != RBP)
    }
}

/// The anchor of an instruction's memory operand, or of the address that it makes as a constant.
fn anchor_of(body: &Body, inst: &Inst) -> Option<Anchor> {
    if let Detail::Constant(value) = inst.detail
        && let Some(Constant::AddressOf(anchor)) = body.info(value).constant
    {
        return Some(anchor);
    }
    inst.memory.map(|memory| memory.anchor)
}

/// The alignment that spill slots and outgoing arguments need.
fn least_alignment(body: &Body, needs: &Needs, is_windows: bool) -> u32 {
    let shadow_bytes = if is_windows { SHADOW_BYTES } else { 0 };
    let may_pass_wide_vector = body.outgoing_bytes >= shadow_bytes + 32;
    let for_vectors = if body.spill_bytes > 0 || may_pass_wide_vector { needs.widest.into() } else { 16 };
    // On System V, a C function counts on a struct or a vector that it is passed on the stack being aligned.
    // Only its words are known here, but nothing is aligned to more than its size.
    let for_c = if is_windows { 16 } else { 1 << body.outgoing_bytes.clamp(16, PAGE_BYTES).ilog2() };
    for_vectors.max(for_c)
}

impl Frame {
    pub(super) fn new(func: &Func, body: &Body, os: Os, options: &Options) -> Result<Self, String> {
        let needs = Needs::of(body, os);
        let convention = Convention::new(func.conv(), os);
        let saved_generals: SmallVec<_> = needs.to_save(GENERAL, convention).collect();
        let saved_vectors: SmallVec<_> = needs.to_save(VECTOR, convention).collect();
        let saves_registers = !saved_generals.is_empty() || !saved_vectors.is_empty();
        let has_variables = needs.has_alloca || !needs.slots.is_empty();
        let canaries = options.canaries.filter(|canaries| has_variables || canaries.level == StackProtector::All);
        let outgoing_bytes = body.outgoing_bytes.next_multiple_of(64);
        let mut frame = Frame {
            exists: options.frame_pointer || needs.uses_stack || saves_registers || canaries.is_some(),
            is_windows: convention.is_windows,
            saved_generals,
            saved_vectors,
            uses_upper_halves: needs.widest > 16 || needs.has_wide_calls,
            canaries,
            base: if needs.has_alloca { RBX } else { RSP },
            locals_bytes: 0,
            locals_align: least_alignment(body, &needs, convention.is_windows),
            outgoing_bytes,
            scratch_offset: outgoing_bytes + body.spill_bytes,
            slot_offsets: SecondaryMap::new(),
            canary_offset: 0,
        };
        frame.place_variables(func, needs.slots.iter().collect())?;
        Ok(frame)
    }

    /// Puts the small variables nearest, where their displacements are short, and the canary above them all.
    fn place_variables(&mut self, func: &Func, mut slots: Vec<StackSlot>) -> Result<(), String> {
        slots.sort_by_key(|&slot| func.slot_size(slot));
        let vector_bytes = if self.uses_upper_halves { 32 } else { 16 };
        let mut end = u64::from(self.scratch_offset) + SCRATCH_BYTES;
        for slot in slots {
            // A variable that vectors may be read from is aligned for them.
            let natural_align = func.slot_size(slot).min(vector_bytes).next_power_of_two();
            let align = func.slot_align(slot).bytes().max(natural_align);
            self.locals_align = self.locals_align.max(align);
            end = end.next_multiple_of(align.into());
            self.slot_offsets[slot] = end as u32;
            end += u64::from(func.slot_size(slot));
        }
        if self.canaries.is_some() {
            end = end.next_multiple_of(8);
            self.canary_offset = end as u32;
            end += 8;
        }
        if end > MOST_BYTES {
            return Err(format!(
                "this function's variables take {end} bytes of stack, and the limit is {MOST_BYTES}; allocate large \
                 arrays with `new`"
            ));
        }
        self.locals_bytes = (end as u32).next_multiple_of(16);
        Ok(())
    }

    /// The slots that have a place, each with its offset. None is at the very bottom, below the scratch word.
    pub(super) fn slots(&self) -> impl Iterator<Item = (StackSlot, u32)> {
        self.slot_offsets.iter().map(|(slot, &offset)| (slot, offset)).filter(|&(_, offset)| offset > 0)
    }

    pub(super) fn canary_address(&self) -> Address {
        Address::based(physical(self.base), self.canary_offset as i32)
    }

    pub(super) fn saved_generals_bytes(&self) -> u32 {
        8 * self.saved_generals.len() as u32
    }

    /// What makes the stack pointer a multiple of 16 again, after the general registers have been pushed.
    pub(super) fn padding_after_pushes(&self) -> u32 {
        self.saved_generals_bytes() % 16
    }

    /// On Windows, all that lies between the saved general registers and `rbp`.
    pub(super) fn saved_vectors_bytes(&self) -> u32 {
        16 * self.saved_vectors.len() as u32 + self.padding_after_pushes()
    }

    /// The same address, from a register in place of an anchor in the frame.
    pub(super) fn resolve(&self, address: Address) -> Address {
        let (base, offset) = match address.memory.anchor {
            Anchor::Slot(slot) => (self.base, self.slot_offsets[slot]),
            Anchor::Spills => (self.base, self.outgoing_bytes),
            Anchor::Scratch => (self.base, self.scratch_offset),
            Anchor::Outgoing => (RSP, 0),
            Anchor::Incoming if self.is_windows => {
                (RBP, self.saved_vectors_bytes() + self.saved_generals_bytes() + LINKAGE_BYTES)
            }
            Anchor::Incoming => (RBP, LINKAGE_BYTES),
            _ => return address,
        };
        let displacement = address.memory.displacement + offset as i32;
        let memory = Memory { anchor: Anchor::Absolute, displacement, ..address.memory };
        Address { memory, base: physical(base), ..address }
    }
}
