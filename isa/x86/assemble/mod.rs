//! Turns a function on physical registers into [`Code`].
//!
//! Each block's instructions are encoded once, without its last jumps. [`layout`] then chooses those
//! jumps and their sizes, and aligns loops.

mod canary;
mod frame;
mod layout;

use super::convention::CLEARS_UPPER_HALVES;
use super::encode::Opcode::*;
use super::encode::{self, Form};
use super::features::Features;
use super::inst::{Address, Anchor, Body, Constant, Inst, MASK, NONE, Reg, Role, VECTOR};
use super::transfer::{copy, load};
use crate::ir::{Func, SourceLoc, Symbol};
use crate::isa::{Code, Options, Referent, Relocation, Target};
use frame::Frame;
use regalloc2::PReg;
use rustc_hash::FxHashMap;

fn physical(reg: PReg) -> Reg {
    Reg::new(reg.hw_enc(), reg.class())
}

struct Assembler<'a> {
    body: &'a Body,
    frame: Frame,
    features: Features,
    code: Code,
    /// Where each constant's bytes are in [`Code::constants`].
    placed: FxHashMap<&'a [u8], u32>,
}

pub(super) fn assemble(func: &Func, body: &Body, target: &Target, options: &Options) -> Result<Code, String> {
    let mut assembler = Assembler {
        body,
        frame: Frame::new(func, body, target.os, options)?,
        features: target.features,
        code: Code::default(),
        placed: FxHashMap::default(),
    };
    assembler.code.bytes.reserve(6 * body.blocks.iter().map(|block| block.insts.len()).sum::<usize>());
    let mut loc = SourceLoc::default();
    let mut pieces = Vec::with_capacity(body.blocks.len());
    for aside in [false, true] {
        for (number, block) in body.blocks.iter().enumerate().filter(|(_, block)| block.aside == aside) {
            let start = assembler.code.bytes.len();
            if options.lines && number == 0 {
                loc = block.insts.iter().map(|inst| inst.loc).find(|loc| !loc.is_default()).unwrap_or(loc);
                assembler.code.lines.push((0, loc));
            }
            for inst in block.insts.iter().filter(|inst| !matches!(inst.opcode, Jump | Branch)) {
                if options.lines && inst.loc != loc && !inst.loc.is_default() {
                    loc = inst.loc;
                    assembler.code.lines.push((assembler.code.bytes.len() as u32, loc));
                }
                assembler.instruction(inst);
            }
            pieces.push((number, start..assembler.code.bytes.len()));
        }
    }
    Ok(layout::finish(body, assembler.code, &pieces))
}

/// The lane that a constant repeats, if it has one of this size.
fn repeated(bytes: &[u8], lane: u8) -> Option<&[u8]> {
    let first = bytes.get(..lane.into())?;
    bytes.chunks(lane.into()).all(|other| other == first).then_some(first)
}

impl<'a> Assembler<'a> {
    fn has(&self, feature: Features) -> bool {
        self.features.has(feature)
    }

    fn instruction(&mut self, inst: &Inst) {
        let dst = inst[Role::Dst];
        if matches!(inst.opcode, Return | Call | CallSymbol)
            && inst.imm == CLEARS_UPPER_HALVES
            && self.frame.wide
            && self.has(Features::AVX)
        {
            self.put(Inst::new(Vzeroupper, 16));
        }
        match inst.opcode {
            Entry => {
                self.prologue();
                self.set_canary();
            }
            Return => {
                self.check_canary();
                self.epilogue();
            }
            Alloca => self.alloca(dst, inst[Role::B]),
            CallSymbol => {
                let Some(Anchor::Symbol(callee)) = inst.memory.map(|memory| memory.anchor) else { return };
                self.call_symbol(callee);
            }
            Materialize | Materialize_keeping_flags => self.materialize(inst),
            Lea => self.put(as_addition(inst).unwrap_or(*inst)),
            _ => match inst.opcode.row().form {
                Form::Merge => self.put_merging(*inst),
                Form::Indexed => self.put_indexed(*inst),
                _ => self.put(*inst),
            },
        }
    }

    fn call_symbol(&mut self, callee: Symbol) {
        self.code.bytes.extend_from_slice(&[encode::CALL, 0, 0, 0, 0]);
        self.relocate(self.code.bytes.len() - 4, Referent::Callee(callee), 0);
    }

    /// Encodes one instruction as it stands.
    fn put(&mut self, mut inst: Inst) {
        let mut referent = None;
        if let Some(address) = inst.address() {
            let displacement = address.memory.displacement;
            referent = match address.memory.anchor {
                Anchor::Symbol(symbol) => Some((Referent::Address(symbol), displacement)),
                Anchor::GotEntry(symbol) => Some((Referent::GotEntry(symbol), 0)),
                Anchor::Pool(entry) => Some((Referent::Constants, self.place_operand(&mut inst, entry) as i32)),
                _ => None,
            };
            inst = inst.at(self.frame.resolve(address));
        }
        let avx = self.has(Features::AVX);
        if let (Some(at), Some((to, addend))) = (encode::encode(&mut self.code.bytes, &inst, avx), referent) {
            self.relocate(at, to, addend);
        }
    }

    /// Records a displacement in the instruction just encoded, which counts from that instruction's end.
    fn relocate(&mut self, at: usize, to: Referent, addend: i32) {
        let addend = addend - (self.code.bytes.len() - at) as i32;
        self.code.relocations.push(Relocation { at: at as u32, to, addend });
    }

    /// Gives a constant operand its place, as one lane if the instruction can broadcast it.
    fn place_operand(&mut self, inst: &mut Inst, entry: u32) -> u32 {
        let row = inst.opcode.row();
        let entry = &self.body.pool[entry as usize][..];
        let whole = inst.access_bytes().filter(|_| inst.opcode != Lea).map_or(entry, |bytes| &entry[..bytes.into()]);
        let lane = repeated(whole, row.broadcast_bytes()).filter(|_| self.has(Features::AVX512) && row.broadcasts);
        inst.broadcast = lane.is_some();
        let bytes = lane.unwrap_or(whole);
        *self.placed.entry(bytes).or_insert_with(|| {
            let offset = self.code.constants.len().next_multiple_of(bytes.len().min(Code::ALIGN as usize));
            self.code.constants.resize(offset, 0);
            self.code.constants.extend_from_slice(bytes);
            offset as u32
        })
    }

    fn clear(&mut self, reg: Reg) {
        self.put(Inst::new(if reg.class() == MASK { Kxorq } else { Xorps }, 16).dst(reg).a(reg).b(reg));
    }

    fn fill(&mut self, reg: Reg, size: u8) {
        let inst = match reg.class() {
            MASK => Inst::new(Kxnorq, 16),
            _ if size == 64 || reg.vreg() >= 16 => Inst::new(Pternlogd, size).with(Role::Old, reg).imm(0xff),
            _ => Inst::new(Pcmpeqd, size),
        };
        self.put(inst.dst(reg).a(reg).b(reg));
    }

    /// Makes the constant of the virtual register whose number is the immediate.
    fn materialize(&mut self, inst: &Inst) {
        let (dst, info) = (inst[Role::Dst], self.body.regs[inst.imm as usize]);
        match info.constant {
            None | Some(Constant::Undefined) => {}
            Some(Constant::Integer(0)) if inst.opcode == Materialize => {
                self.put(Inst::new(Xor, 4).dst(dst).a(dst).b(dst))
            }
            Some(Constant::Integer(value)) => encode::move_immediate(&mut self.code.bytes, dst, value),
            Some(Constant::AddressOf(anchor, offset)) => {
                self.put(Inst::new(Lea, 8).dst(dst).at(Address::at(anchor, offset)))
            }
            Some(Constant::Linked(symbol)) => {
                self.put(Inst::new(Mov, 8).dst(dst).at(Address::at(Anchor::GotEntry(symbol), 0)))
            }
            Some(Constant::Bytes(entry)) => {
                let bytes = &self.body.pool[entry as usize];
                let inst = match repeated(bytes, 1) {
                    Some([0]) => return self.clear(dst),
                    Some([0xff]) if info.bytes != 32 || self.has(Features::AVX2) => return self.fill(dst, info.bytes),
                    _ if bytes.len() > 16 && repeated(bytes, 4).is_some() => Inst::new(Vbroadcastss, info.bytes),
                    _ if bytes.len() > 16 && repeated(bytes, 8).is_some() => Inst::new(Vbroadcastsd, info.bytes),
                    _ => load(dst.class(), bytes.len() as u8),
                };
                self.put(inst.dst(dst).at(Address::at(Anchor::Pool(entry), 0)));
            }
        }
    }

    /// Keeps a one-lane instruction from waiting for the register whose other lanes it would merge in.
    fn put_merging(&mut self, inst: Inst) {
        let (dst, source) = (inst[Role::Dst], inst[Role::B]);
        if source == dst || self.has(Features::AVX) && source != NONE && source.class() == VECTOR {
            return self.put(inst.a(source));
        }
        self.clear(dst);
        self.put(inst.a(dst));
    }

    /// Gives a gather or a scatter a copy of its mask to destroy.
    fn put_indexed(&mut self, mut inst: Inst) {
        let spare = inst[Role::C];
        match inst[if spare.class() == MASK { Role::K } else { Role::B }] {
            NONE => self.fill(spare, inst.size),
            mask => self.put(copy(spare, mask, inst.size)),
        }
        if inst.has(Role::Dst) {
            self.clear(inst[Role::Dst]);
        }
        if spare.class() == MASK {
            inst = inst.with(Role::K, spare).with(Role::C, NONE);
        }
        self.put(inst);
    }
}

/// A `lea` that adds one thing to its own result register, as the shorter `add`.
fn as_addition(inst: &Inst) -> Option<Inst> {
    let Address { memory, base, index } = inst.address().filter(|address| address.memory.anchor == Anchor::Absolute)?;
    let dst = inst[Role::Dst];
    let other = match (memory.shift, memory.displacement) {
        (_, imm) if base == dst && index == NONE => {
            return Some(Inst::new(Add_imm, inst.size).dst(dst).b(dst).imm(imm));
        }
        (0, 0) if base == dst => index,
        (0, 0) if index == dst && base != NONE => base,
        _ => return None,
    };
    Some(Inst::new(Add, inst.size).dst(dst).a(dst).b(other))
}
