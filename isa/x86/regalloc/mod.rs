//! Register allocation, in one walk over the blocks and in near-linear time.
//!
//! # The idea
//!
//! The walk goes through the instructions in order, and keeps track of the value that each register holds. When an
//! instruction needs a register and none is free, the value whose next use is furthest away is *evicted*. This is
//! Belady's rule for caches.
//!
//! An eviction emits nothing. Every value has a *home*, which is its spill slot, and a later use simply reads the value
//! from there. Only when the walk is over, and it is known which homes were read, are the stores added: one for each
//! such value, at a place that seldom runs. A constant is never stored. It is *rematerialized*, or made again.
//!
//! With only two registers, `xmm0` and `xmm1`:
//!
//! ```text
//! a = load [p]        xmm0 = load [p]
//!                     store xmm0, [slot]          added last, because the slot was read
//! b = load [q]        xmm1 = load [q]
//! c = mul b, b        xmm0 = mul xmm1, xmm1       evicts `a`, as `b` is needed sooner
//! d = add c, b        xmm0 = add xmm0, xmm1       `c` dies here, so `d` can have its register
//! e = add d, a        xmm0 = add xmm0, [slot]     reads `a` from its home, with no reload of its own
//! ```
//!
//! # Vocabulary
//!
//! | Word | Meaning |
//! | --- | --- |
//! | Value | A virtual register. It is defined once: by an instruction, as a block's parameter, or as a constant. |
//! | [`Reg`], [`Register`] | A `Reg` is what an instruction names, which here is nearly always a value. A `Register` is physical. |
//! | [`Role`] | An operand's place in its instruction: `Dst` is the result, `A` and `B` are read, and `Old` is an accumulator. |
//! | To fold | To read a value straight from its home, as a memory operand. Only `B` can be one. |
//! | Tied | The operand whose register the result overwrites, as in SSE's two-operand forms. |
//! | Fixed | A register that an instruction uses by name, as calls and divisions do. |
//! | Position | An instruction's index, counted through all the blocks in order. |
//! | Live range | The positions from a value's definition to the last one that needs it. |
//! | Bundle | A parameter with the arguments that are passed to it. They share a slot, and a register if they can. |
//! | Hint | A register in which a value would save a copy. |
//! | Spill weight | What it would cost to evict a value now. |
//!
//! # The steps
//!
//! | File | Job |
//! | --- | --- |
//! | [`flow`], [`reach`], [`liveness`], [`hints`] | Before the walk: dominators and loops; what can follow a block; live ranges and next uses; bundles and hints |
//! | [`block_entry`] | In the walk, at the start of a block: chooses the values that are in registers there |
//! | [`assign`] | In the walk, at an instruction: gives registers to its operands and results |
//! | [`state`] | For both of those: keeps the contents of the registers, and chooses one that is free or one to evict |
//! | [`edges`] | After the walk: adds moves on each jump, so that the registers are as its target expects |
//! | [`moves`] | Orders moves that should happen all at once |
//! | [`spills`] | Adds the stores, and lays out the slots |
//! | [`check`] | Has `regalloc2`'s checker prove the result, under `--verify` |
//! | [`rewrite`] | Writes the instructions with their physical registers, and the moves among them |
//! | [`history`] | Under `-g`, says where each instruction leaves values |
//!
//! # Invariants
//!
//! - Each block comes after those that dominate it, and a loop's blocks stand together. So one range of positions
//!   covers every place where a value is live.
//! - The targets of a branch have no other predecessor and no parameters. They start with the registers as the branch
//!   leaves them, so moves are needed only before jumps.
//! - A value is in at most one register at a time. While it is in none, it counts as being at home.
//! - Every read of a home goes through [`Allocator::read_home`], which is how the stores are found.
//! - No move changes the flags between an instruction that sets them and one that reads them.

mod assign;
mod block_entry;
mod check;
mod edges;
mod flow;
mod hints;
mod history;
mod liveness;
mod moves;
mod reach;
mod register_set;
mod rewrite;
mod spills;
mod state;

use super::body::Body;
use super::convention::ALWAYS_PRESERVED;
use super::inst::{Inst, Role};
use super::opcodes::Opcode;
use super::registers::{ByClass, GENERAL, MASK, NONE, RBP, RBX, RSP, Reg, VECTOR};
use crate::isa::Features;
use flow::{ControlFlow, Position};
use hints::{BundleId, Hints};
use liveness::Liveness;
use register_set::{Register, RegisterSet};
use spills::SpillInfo;

/// Replaces every virtual register in `body`. It fails only if it is asked to check its result, and that is wrong.
pub(super) fn run(body: &mut Body, features: Features, should_check: bool) -> Result<(), String> {
    let mut allocator = Allocator::new(body, features);
    for (number, block) in body.blocks.iter().enumerate() {
        allocator.enter_block(number);
        allocator.block_entries.push(allocator.contents);
        for &inst in &block.insts {
            allocator.assign(inst);
            allocator.position += 1;
        }
        allocator.block_exits.push(allocator.contents);
    }
    allocator.resolve_edges();
    allocator.add_spill_stores();
    let slots = allocator.lay_out_slots();
    if should_check {
        check::run(&allocator, &slots)?;
    }

    let rewritten = rewrite::blocks(&allocator, &slots);
    if body.shows_values() {
        body.changes = history::changes(&allocator, &slots);
    }
    body.spill_bytes = slots.total_bytes;
    for (block, insts) in body.blocks.iter_mut().zip(rewritten) {
        block.insts = insts;
    }
    Ok(())
}

/// Where a value can be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Storage {
    Register(Register),
    /// The spill slot of a bundle.
    Slot(BundleId),
    /// Nowhere: this constant is made where it is needed.
    Constant(Reg),
    /// A slot that holds a value for a moment, to break a cycle of moves.
    CycleSlot,
    /// A slot that holds a register's value for a moment, while the register carries a move between two slots.
    BorrowSlot,
}

/// A copy, a reload, a store or a rematerialization.
#[derive(Clone, Copy, Debug)]
struct Move {
    to: Storage,
    from: Storage,
    bytes: u8,
}

/// The value in each register, or [`NONE`].
type Contents = [Reg; Register::COUNT];

/// An instruction that the walk has passed.
struct Assigned {
    /// It still names values, but its operands may have been commuted.
    inst: Inst,
    /// By [`Role`]. `B` has none if it is read straight from its home.
    registers: [Option<Register>; Role::COUNT],
}

struct Allocator<'b> {
    // What is known before the walk.
    body: &'b Body,
    has_avx: bool,
    flow: ControlFlow,
    live: Liveness,
    hints: Hints,
    /// The registers that values may have.
    allocatable: ByClass<RegisterSet>,
    /// Those of them that every call preserves.
    callee_saved: RegisterSet,
    /// The size of the widest value, or 16 if that is more.
    widest_value_bytes: u8,

    // Where the walk is, and what is in the registers there.
    block: usize,
    position: Position,
    contents: Contents,
    /// The registers whose contents are not [`NONE`].
    occupied: RegisterSet,
    /// By value, the register that holds it. This is the inverse of `contents`.
    registers: Vec<Option<Register>>,

    // What the walk has learnt so far.
    /// By bundle, the register that its next member should get.
    preferences: Vec<Option<Register>>,
    /// By register, the position until which a bundle will want it back, so that other values should avoid it.
    reserved_until: [Position; Register::COUNT],
    /// By value.
    spills: Vec<SpillInfo>,

    // The result.
    block_entries: Vec<Contents>,
    block_exits: Vec<Contents>,
    /// By position.
    assigned: Vec<Assigned>,
    /// Each move, with the position of the instruction that it comes before.
    moves: Vec<(Position, Move)>,
}

impl<'b> Allocator<'b> {
    fn new(body: &'b Body, features: Features) -> Self {
        let has_avx = features.has(Features::AVX);
        let flow = ControlFlow::new(body);
        let live = Liveness::new(body, &flow);
        let hints = Hints::new(body, &flow, &live, has_avx);

        let mut frame_registers: RegisterSet = [RSP, RBP].into_iter().collect();
        // `alloca` moves the stack pointer, so another register must keep pointing to the variables.
        if body.insts().any(|inst| inst.opcode == Opcode::Alloca) {
            frame_registers.insert(Register::of(RBX));
        }
        let allocatable = ByClass::new(
            RegisterSet::numbered(GENERAL, 0..16) - frame_registers,
            RegisterSet::numbered(VECTOR, if features.has(Features::AVX512) { 0..32 } else { 0..16 }),
            // `k0` cannot mask an instruction.
            RegisterSet::numbered(MASK, 1..8),
        );
        let value_count = body.regs.len();
        Self {
            body,
            has_avx,
            allocatable,
            callee_saved: ALWAYS_PRESERVED.into_iter().collect::<RegisterSet>() - frame_registers,
            widest_value_bytes: body.regs.iter().map(|info| info.bytes).fold(16, u8::max),
            block: 0,
            position: 0,
            contents: [NONE; Register::COUNT],
            occupied: RegisterSet::EMPTY,
            registers: vec![None; value_count],
            preferences: vec![None; value_count],
            reserved_until: [0; Register::COUNT],
            spills: vec![SpillInfo::default(); value_count],
            block_entries: Vec::with_capacity(body.blocks.len()),
            block_exits: Vec::with_capacity(body.blocks.len()),
            assigned: Vec::with_capacity(flow.position_count()),
            moves: Vec::new(),
            flow,
            live,
            hints,
        }
    }
}
