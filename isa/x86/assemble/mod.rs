//! Turns a function on physical registers into [`Code`].
//!
//! 1. [`frame`] lays out the stack frame.
//! 2. This file encodes each block, in the order that [`order`] gives, without the jumps at its end. It expands the
//!    pseudo-instructions, and gives each constant that is read from memory its place. The prologue and the epilogues
//!    come from [`prologue`].
//! 3. [`layout`] joins the blocks with the shortest jumps that reach, and aligns loops.
//! 4. Under `-g`, [`code_map`] finds the source of each instruction, and the places of values.

mod canary;
mod code_map;
mod frame;
mod layout;
mod order;
mod prologue;

use super::body::{Body, Constant};
use super::buffer::CodeBuffer;
use super::encode;
use super::inst::{Address, Anchor, Detail, Inst, Role};
use super::opcodes::Form;
use super::opcodes::Opcode::*;
use super::registers::{MASK, NONE, Reg, VECTOR};
use super::transfer::{copy, load};
use crate::ir::debug::IS_BUILT;
use crate::ir::{Func, Module};
use crate::isa::{Code, Features, Options, Target, debug};
use code_map::PlacedBlock;
use frame::Frame;
use layout::{EncodedBlock, JumpTable};
use rustc_hash::FxHashMap;

/// A guess, by which the buffer is given its first size.
const TYPICAL_INSTRUCTION_BYTES: usize = 6;

struct Assembler<'a> {
    body: &'a Body,
    frame: &'a Frame,
    features: Features,
    code: CodeBuffer,
    /// Where each constant's bytes are in [`Code::constants`].
    constant_offsets: FxHashMap<&'a [u8], u32>,
    /// The block that is being encoded.
    block: usize,
    /// By block.
    jump_tables: FxHashMap<usize, JumpTable>,
    /// For a debugger, by block, the offset of each instruction from the block's start. Otherwise it is empty.
    inst_offsets: Vec<Vec<u32>>,
}

pub(super) fn run(
    func: &Func,
    module: &Module,
    body: &Body,
    target: &Target,
    options: &Options,
) -> Result<Code, String> {
    let frame = Frame::new(func, body, target.os, options)?;
    let mut assembler = Assembler {
        body,
        frame: &frame,
        features: target.features,
        code: CodeBuffer { has_avx: target.features.has(Features::AVX), ..CodeBuffer::default() },
        constant_offsets: FxHashMap::default(),
        block: 0,
        jump_tables: FxHashMap::default(),
        inst_offsets: vec![Vec::new(); if options.describe { body.blocks.len() } else { 0 }],
    };
    let instruction_count: usize = body.blocks.iter().map(|block| block.insts.len()).sum();
    assembler.code.bytes.reserve(TYPICAL_INSTRUCTION_BYTES * instruction_count);
    let encoded: Vec<_> = order::order_blocks(body).into_iter().map(|number| assembler.block(number)).collect();
    let starts = layout::join_blocks(body, &encoded, &assembler.jump_tables, &mut assembler.code);
    let mut code = assembler.code.finish();
    if IS_BUILT && options.describe {
        let blocks = place_blocks(starts, assembler.inst_offsets, code.bytes.len());
        let code_map = code_map::find(func, body, &frame, &blocks, code.bytes.len());
        code.description = Some(debug::describe(func, module, code_map).into());
    }
    Ok(code)
}

/// `starts` has the number and the offset of each block of the finished code.
fn place_blocks(
    starts: impl Iterator<Item = (usize, usize)>,
    mut inst_offsets: Vec<Vec<u32>>,
    code_bytes: usize,
) -> Vec<PlacedBlock> {
    let (mut blocks, mut starts) = (Vec::new(), starts.peekable());
    while let Some((number, start)) = starts.next() {
        let mut offsets = std::mem::take(&mut inst_offsets[number]);
        offsets.iter_mut().for_each(|offset| *offset += start as u32);
        offsets.push(starts.peek().map_or(code_bytes, |&(_, next)| next) as u32);
        blocks.push(PlacedBlock { number, offsets });
    }
    blocks
}

/// The lane of this size that a constant repeats, if there is one.
fn repeated_lane(bytes: &[u8], lane_bytes: u8) -> Option<&[u8]> {
    let first = bytes.get(..lane_bytes.into())?;
    bytes.chunks(lane_bytes.into()).all(|lane| lane == first).then_some(first)
}

impl<'a> Assembler<'a> {
    fn has(&self, feature: Features) -> bool {
        self.features.has(feature)
    }

    fn block(&mut self, number: usize) -> EncodedBlock {
        self.block = number;
        let start = self.code.bytes.len();
        for inst in &self.body.blocks[number].insts {
            if let Some(offsets) = self.inst_offsets.get_mut(number) {
                offsets.push((self.code.bytes.len() - start) as u32);
            }
            if !matches!(inst.opcode, Jump | Branch) {
                self.instruction(*inst);
            }
        }
        EncodedBlock { number, bytes: start..self.code.bytes.len() }
    }

    fn instruction(&mut self, inst: Inst) {
        if inst.detail == Detail::ClearUpperHalves && self.frame.uses_upper_halves && self.has(Features::AVX) {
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
            TableOrigin => {
                encode::address_of_next(&mut self.code.bytes, inst[Role::Dst]);
                self.jump_table().origin = self.code.bytes.len() as u32;
            }
            Alloca => self.alloca(inst[Role::Dst], inst[Role::B]),
            CallSymbol => match inst.memory.map(|memory| memory.anchor) {
                Some(Anchor::Symbol(callee)) => self.code.call(callee),
                _ => unreachable!("a direct call names its callee"),
            },
            Materialize | Materialize_keeping_flags => self.materialize(&inst),
            Lea => self.put(as_addition(&inst).unwrap_or(inst)),
            _ if inst.opcode.row().form == Form::Merge => self.put_merging(inst),
            _ if inst.is_gather_or_scatter() => self.put_gather_or_scatter(inst),
            _ => self.put(inst),
        }
    }

    /// Encodes one real instruction, after finding the place of an operand in the frame or in the pool.
    fn put(&mut self, mut inst: Inst) {
        if let Some(address) = inst.address() {
            inst = match address.memory.anchor {
                Anchor::Pool(entry) => self.with_placed_constant(inst, entry),
                Anchor::JumpTable => inst.at(Address::at(Anchor::Constants, self.jump_table().start as i32)),
                _ => inst.at(self.frame.resolve(address)),
            };
        }
        self.code.put(inst);
    }

    /// The current block's table, which gets its room among the constants when it is first asked for.
    fn jump_table(&mut self) -> &mut JumpTable {
        self.jump_tables.entry(self.block).or_insert_with(|| {
            let start = self.code.constants.len().next_multiple_of(JumpTable::ENTRY_BYTES);
            let entries = self.body.blocks[self.block].successors.len();
            self.code.constants.resize(start + entries * JumpTable::ENTRY_BYTES, 0);
            JumpTable { start, origin: 0 }
        })
    }

    /// Places as much of a constant as an instruction reads. That is one lane, if the instruction can broadcast it.
    fn with_placed_constant(&mut self, mut inst: Inst, entry: u32) -> Inst {
        let mut bytes: &'a [u8] = &self.body.pool[entry as usize];
        if inst.opcode != Lea
            && let Some(read) = inst.access_bytes()
        {
            bytes = &bytes[..read.into()];
        }
        let row = inst.opcode.row();
        if self.has(Features::AVX512)
            && row.broadcasts
            && let Some(lane) = repeated_lane(bytes, row.broadcast_bytes())
        {
            inst.broadcast = true;
            bytes = lane;
        }
        let offset = *self.constant_offsets.entry(bytes).or_insert_with(|| {
            let align = bytes.len().min(Code::ALIGN as usize);
            let offset = self.code.constants.len().next_multiple_of(align);
            self.code.constants.resize(offset, 0);
            self.code.constants.extend_from_slice(bytes);
            offset as u32
        });
        inst.at(Address::at(Anchor::Constants, offset as i32))
    }

    /// Sets a vector or a mask to all zeros.
    fn clear(&mut self, reg: Reg) {
        self.put(Inst::new(if reg.class() == MASK { Kxorq } else { Xorps }, 16).dst(reg).a(reg).b(reg));
    }

    /// Sets a vector or a mask to all ones.
    fn fill(&mut self, reg: Reg, size: u8) {
        // Under EVEX, a comparison gives a mask and not a vector.
        let needs_evex = size == 64 || reg.vreg() >= 16;
        let inst = if reg.class() == MASK {
            Inst::new(Kxnorq, 16)
        } else if needs_evex {
            Inst::new(Pternlogd, size).with(Role::Old, reg).imm(0xff)
        } else {
            Inst::new(Pcmpeqd, size)
        };
        self.put(inst.dst(reg).a(reg).b(reg));
    }

    /// Makes a constant in a register, in the cheapest way.
    fn materialize(&mut self, inst: &Inst) {
        let Detail::Constant(value) = inst.detail else { unreachable!("`Materialize` names its constant") };
        let (dst, info) = (inst[Role::Dst], self.body.info(value));
        let may_change_flags = inst.opcode == Materialize;
        match info.constant {
            None | Some(Constant::Undefined) => {}
            Some(Constant::Integer(0)) if may_change_flags => self.put(Inst::new(Xor, 4).dst(dst).a(dst).b(dst)),
            Some(Constant::Integer(bits)) => encode::move_immediate(&mut self.code.bytes, dst, bits),
            Some(Constant::AddressOf(anchor)) => self.put(Inst::new(Lea, 8).dst(dst).at(Address::at(anchor, 0))),
            Some(Constant::FromGot(symbol)) => {
                self.put(Inst::new(Mov, 8).dst(dst).at(Address::at(Anchor::GotEntry(symbol), 0)));
            }
            Some(Constant::Bytes(entry)) => self.materialize_vector(dst, info.bytes, entry),
        }
    }

    fn materialize_vector(&mut self, dst: Reg, size: u8, entry: u32) {
        let bytes = &self.body.pool[entry as usize];
        // AVX without AVX2 cannot compare 32 bytes of integers.
        let can_fill = size != 32 || self.has(Features::AVX2);
        let inst = match repeated_lane(bytes, 1) {
            Some([0]) => return self.clear(dst),
            Some([0xff]) if can_fill => return self.fill(dst, size),
            _ if bytes.len() > 16 && repeated_lane(bytes, 4).is_some() => Inst::new(Vbroadcastss, size),
            _ if bytes.len() > 16 && repeated_lane(bytes, 8).is_some() => Inst::new(Vbroadcastsd, size),
            _ => load(dst.class(), bytes.len() as u8),
        };
        self.put(inst.dst(dst).at(Address::at(Anchor::Pool(entry), 0)));
    }

    /// An instruction such as `sqrtss` writes one lane, and merges in the others from a register whose value it
    /// must wait for. So that register is made either the source, which it waits for anyway, or a fresh zero.
    fn put_merging(&mut self, inst: Inst) {
        let (dst, source) = (inst[Role::Dst], inst[Role::B]);
        let is_vector = source != NONE && source.class() == VECTOR;
        if source == dst || (self.has(Features::AVX) && is_vector) {
            self.put(inst.a(source));
        } else {
            self.clear(dst);
            self.put(inst.a(dst));
        }
    }

    /// A gather or a scatter destroys its mask, so it is given a copy in its scratch register, `C`.
    fn put_gather_or_scatter(&mut self, mut inst: Inst) {
        let scratch = inst[Role::C];
        let mask = if scratch.class() == MASK { inst[Role::K] } else { inst[Role::B] };
        if mask == NONE {
            self.fill(scratch, inst.size);
        } else {
            self.put(copy(scratch, mask, inst.size));
        }
        // A gather merges into its result's register, and would wait for that register's old value.
        if inst.has(Role::Dst) {
            self.clear(inst[Role::Dst]);
        }
        if scratch.class() == MASK {
            inst = inst.with(Role::K, scratch).with(Role::C, NONE);
        }
        self.put(inst);
    }
}

/// The shorter `add` that does what a `lea` does, if that adds just one thing to its own result's register.
fn as_addition(lea: &Inst) -> Option<Inst> {
    let Address { memory, base, index } = lea.address()?;
    if memory.anchor != Anchor::Absolute {
        return None;
    }
    let dst = lea[Role::Dst];
    if base == dst && index == NONE {
        return Some(Inst::new(Add_imm, lea.size).dst(dst).b(dst).imm(memory.displacement));
    }
    let is_plain_sum = memory.shift == 0 && memory.displacement == 0 && base != NONE;
    if !is_plain_sum || (base != dst && index != dst) {
        return None;
    }
    let other = if base == dst { index } else { base };
    Some(Inst::new(Add, lea.size).dst(dst).a(dst).b(other))
}
