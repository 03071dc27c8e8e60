//! Finds what a debugger needs to know of finished code: the source of each instruction, and where each value is.
//!
//! The allocator has said what each instruction does to the registers and the spill slots. A value is in a place at the
//! start of a block if it is there at the end of every block that leads to it. So a value that is no longer needed can
//! still be seen, until something takes its place.

use super::frame::Frame;
use crate::ir::{Func, SourceLoc, Value};
use crate::isa::debug::{CodeMap, Place, Step, VectorRegister, shown_values};
use crate::isa::x86::body::{Body, Change, Holder};
use crate::isa::x86::inst::Inst;
use crate::isa::x86::opcodes::{Form, Opcode};
use crate::isa::x86::registers::{GENERAL, MASK, NONE, Reg, VECTOR};
use crate::isa::x86::unwind::DWARF_NUMBERS;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

/// How many places are followed at once. The spill slot that was written longest ago is forgotten first.
const MOST_PLACES: usize = 192;

/// A block in the finished code.
pub(super) struct PlacedBlock {
    pub(super) number: usize,
    /// The offset of each of its instructions, and then that of the next block.
    pub(super) offsets: Vec<u32>,
}

/// The virtual registers that some value of the IR is wanted of, each with those values.
type Wanted = FxHashMap<Reg, SmallVec<[Value; 1]>>;

/// What the registers and the spill slots hold, as far as it is wanted.
#[derive(Clone, Default)]
struct Contents(Vec<Held>);

#[derive(Clone, Copy)]
struct Held {
    holder: Holder,
    reg: Reg,
    /// The offset from which it has been there.
    since: u32,
}

/// `blocks` are in the order of the code.
pub(super) fn find(func: &Func, body: &Body, frame: &Frame, blocks: &[PlacedBlock], code_bytes: usize) -> CodeMap {
    let mut code_map = CodeMap::new(code_bytes);
    for block in blocks {
        add_locs(func, &body.blocks[block.number].insts, &block.offsets, &mut code_map);
    }
    if body.changes.is_empty() {
        return code_map;
    }
    let base = DWARF_NUMBERS[frame.base.hw_enc()];
    for (slot, offset) in frame.slots() {
        code_map.set_slot(slot, &[Step::Register(base, offset.into())]);
    }
    let (shown, mut wanted) = (shown_values(func), Wanted::default());
    for &(value, reg) in body.value_regs.iter().filter(|&&(value, _)| shown.contains(value)) {
        wanted.entry(reg).or_default().push(value);
    }
    follow_values(body, &wanted, blocks, |held, end| {
        for &value in &wanted[&held.reg] {
            code_map.add_place(value, held.since..end, place(held.holder, base, frame));
        }
    });
    code_map
}

/// A move of the allocator's belongs to the instruction before it, or at the start of a block to the one after it.
fn add_locs(func: &Func, insts: &[Inst], offsets: &[u32], code_map: &mut CodeMap) {
    let first = insts.iter().map(|inst| inst.loc).find(|loc| !loc.is_default()).unwrap_or_default();
    code_map.set_loc(offsets[0], first);
    for (inst, &offset) in insts.iter().zip(offsets) {
        match inst.opcode {
            Opcode::Entry => code_map.set_loc(offset, func.points.as_ref().map_or(first, |points| points.start)),
            _ if !inst.loc.is_default() => code_map.set_loc(offset, inst.loc),
            _ => {}
        }
        if inst.opcode == Opcode::Return {
            // The epilogue takes the frame down.
            code_map.set_loc(offset + 1, SourceLoc::default());
        }
    }
}

fn place(holder: Holder, base: u16, frame: &Frame) -> Place {
    const XMM0: u16 = 17;
    const XMM16: u16 = 67;
    const K0: u16 = 118;
    let reg = match holder {
        Holder::Slot(offset) => return Place::Memory(Step::Register(base, (frame.outgoing_bytes + offset).into())),
        Holder::Register(reg) => reg,
    };
    let vector = |number, gdb_bytes, lldb_bytes| Place::Vector(VectorRegister { number, gdb_bytes, lldb_bytes });
    match (reg.class(), reg.hw_enc() as u16) {
        (GENERAL, _) => Place::Scalar(DWARF_NUMBERS[reg.hw_enc()]),
        // gdb takes these for `ymm` registers, and lldb for `xmm` ones.
        (VECTOR, number @ ..16) => vector(XMM0 + number, 32, 16),
        // gdb takes these for `xmm` registers, and lldb mistakes them for `ymm0` and later ones.
        (VECTOR, number) => vector(XMM16 + number - 16, 16, 0),
        (MASK, number) => Place::Scalar(K0 + number),
    }
}

/// Calls `report` with each stay of a value in a place, and the offset at which that ends.
fn follow_values(body: &Body, wanted: &Wanted, blocks: &[PlacedBlock], mut report: impl FnMut(Held, u32)) {
    let entries = contents_at_entries(body, wanted);
    let (mut contents, mut end) = (Contents::default(), 0);
    for PlacedBlock { number, offsets } in blocks {
        let mut next = entries[*number].clone().unwrap_or_default();
        for held in &mut next.0 {
            held.since = contents.take(held).map_or(offsets[0], |earlier| earlier.since);
        }
        std::mem::replace(&mut contents, next).0.into_iter().for_each(|held| report(held, offsets[0]));
        for &(index, change) in &body.changes[*number] {
            let (old_end, since) = match index {
                None => (offsets[0], offsets[0]),
                Some(index) => times_of_change(&body.blocks[*number].insts[index], offsets[index], offsets[index + 1]),
            };
            if let Some(old) = contents.apply(body, wanted, change, since) {
                report(old, old_end);
            }
        }
        end = offsets[offsets.len() - 1];
    }
    contents.0.into_iter().for_each(|held| report(held, end));
}

/// The offset up to which an instruction leaves what it overwrites, and the one from which its result is there.
fn times_of_change(inst: &Inst, start: u32, end: u32) -> (u32, u32) {
    // A debugger looks at a caller's last byte before the return address, by when a callee has had the registers.
    let has_steps =
        inst.is_call() || inst.is_gather_or_scatter() || matches!(inst.opcode.row().form, Form::Pseudo | Form::Merge);
    match inst.opcode {
        Opcode::Entry => (start, start),
        _ if has_steps => (end.min(start + 1), end),
        _ => (end, end),
    }
}

fn contents_at_entries(body: &Body, wanted: &Wanted) -> Vec<Option<Contents>> {
    let mut entries: Vec<Option<Contents>> = vec![None; body.blocks.len()];
    let mut has_changed = vec![false; body.blocks.len()];
    (entries[0], has_changed[0]) = (Some(Contents::default()), true);
    while has_changed.contains(&true) {
        for (number, block) in body.blocks.iter().enumerate() {
            if !std::mem::take(&mut has_changed[number]) {
                continue;
            }
            let mut contents = entries[number].clone().unwrap_or_default();
            for &(_, change) in &body.changes[number] {
                contents.apply(body, wanted, change, 0);
            }
            for &successor in &block.successors {
                has_changed[successor] |= entries[successor].is_none();
                let known = entries[successor].get_or_insert_with(|| contents.clone());
                let count = known.0.len();
                known.0.retain(|held| contents.position(held.holder).is_some_and(|at| contents.0[at].reg == held.reg));
                has_changed[successor] |= known.0.len() < count;
            }
        }
    }
    entries
}

impl Contents {
    fn position(&self, holder: Holder) -> Option<usize> {
        self.0.iter().position(|held| held.holder == holder)
    }

    /// Removes the same register in the same place, if it is there.
    fn take(&mut self, same: &Held) -> Option<Held> {
        let position = self.position(same.holder).filter(|&position| self.0[position].reg == same.reg)?;
        Some(self.0.remove(position))
    }

    /// Gives what the change puts an end to.
    fn apply(&mut self, body: &Body, wanted: &Wanted, change: Change, since: u32) -> Option<Held> {
        let (holder, reg) = match change {
            Change::Set(holder, reg) => (holder, if wanted.contains_key(&reg) { reg } else { NONE }),
            Change::Copy { to, from, bytes } => {
                let copied = self.position(from).map(|position| self.0[position].reg);
                (to, copied.filter(|&reg| body.info(reg).bytes <= bytes).unwrap_or(NONE))
            }
        };
        let mut replaced = self.position(holder);
        if replaced.is_some_and(|position| self.0[position].reg == reg) {
            return None;
        }
        if replaced.is_none() && reg != NONE && self.0.len() >= MOST_PLACES {
            replaced = self.0.iter().position(|held| matches!(held.holder, Holder::Slot(_)));
        }
        let old = replaced.map(|position| self.0.remove(position));
        if reg != NONE {
            self.0.push(Held { holder, reg, since });
        }
        old
    }
}
