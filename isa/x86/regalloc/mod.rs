//! Register allocation, in one walk over the blocks and in near-linear time.
//!
//! 1. [`liveness`] gives each value one interval, and joins block parameters with their arguments in *families*.
//! 2. [`assign`] walks the instructions. When it needs a register and none is free, it evicts the
//!    value whose next use is furthest. An evicted value is read from memory by the instruction that
//!    uses it, where it can be; a constant is made again, and never spilled.
//! 3. [`boundaries`] chooses what is in registers at the start of each block, which is how a loop gets
//!    its invariants and sheds what it does not use, and makes every edge agree.
//! 4. [`spills`] stores each value that was ever read back, once, at the cheapest place that is early enough.
//!
//! [`check`] has `regalloc2`'s checker prove the result.

mod assign;
mod boundaries;
mod check;
mod liveness;
mod moves;
mod spills;

use super::convention::{ALWAYS_PRESERVED, RBP, RBX, RSP, general};
use super::encode::Opcode;
use super::features::Features;
use super::inst::{Address, Anchor, Body, Constant, GENERAL, Inst, MASK, NONE, Reg, Role, VECTOR};
use super::transfer::{copy, load, store};
use liveness::Liveness;
use regalloc2::{PReg, PRegSet, RegClass};
use std::ops::Range;

/// A physical register of any class: 16 general ones, then 32 vectors, then 8 masks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Unit(u8);

const UNITS: usize = 56;
/// The first unit of each class.
const FIRST_UNITS: [u8; 3] = [0, 16, 48];

impl Unit {
    fn of(reg: PReg) -> Self {
        Self(FIRST_UNITS[reg.class() as usize] + reg.hw_enc() as u8)
    }

    fn index(self) -> usize {
        self.0.into()
    }

    fn bit(self) -> Units {
        1 << self.0
    }

    fn reg(self) -> Reg {
        let class = [GENERAL, VECTOR, VECTOR, MASK][self.index() / 16];
        Reg::new((self.0 - FIRST_UNITS[class as usize]).into(), class)
    }
}

/// A set of units, a bit each.
type Units = u64;

fn each(mut units: Units) -> impl Iterator<Item = Unit> {
    std::iter::from_fn(move || {
        let first = (units != 0).then(|| Unit(units.trailing_zeros() as u8))?;
        units &= units - 1;
        Some(first)
    })
}

/// The registers of a class that have these numbers.
fn numbered(class: RegClass, numbers: Range<u8>) -> Units {
    ((1 << numbers.end) - (1 << numbers.start)) << FIRST_UNITS[class as usize]
}

fn units_of(regs: PRegSet) -> Units {
    regs.into_iter().fold(0, |units, reg| units | Unit::of(reg).bit())
}

/// Where a value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Place {
    Unit(Unit),
    /// The slot of the family with this number.
    Slot(u32),
    /// One of two slots that hold a value only while it is being moved.
    Temporary(u8),
    /// Nowhere: this constant is made when it is needed.
    Constant(Reg),
}

#[derive(Clone, Copy, Debug)]
struct Move {
    to: Place,
    from: Place,
    bytes: u8,
}

/// What is in each unit.
type Holdings = [Reg; UNITS];

struct Allocator<'b> {
    body: &'b Body,
    live: Liveness,
    avx: bool,
    /// The units that values may have, by class.
    allowed: [Units; 3],
    /// The units that every call leaves alone.
    kept_by_calls: Units,

    /// The block and the instruction that the walk is at.
    block: usize,
    position: u32,
    holdings: Holdings,
    occupied: Units,
    /// Where each value is, if it is in a unit.
    units: Vec<Option<Unit>>,
    /// The unit that each family would like, and until when each unit had better be left for one.
    favourites: Vec<Option<Unit>>,
    promised_until: [u32; UNITS],
    spills: Vec<spills::Spill>,
    /// The holdings at the start and at the end of each block.
    entries: Vec<Holdings>,
    exits: Vec<Holdings>,

    /// Each instruction, perhaps with its operands exchanged, and their units. `B` has none if it is read from memory.
    insts: Vec<(Inst, [Option<Unit>; 8])>,
    /// Each move, with the position of the instruction that it comes before.
    moves: Vec<(u32, Move)>,
}

/// Replaces every virtual register in `body`.
pub(super) fn run(body: &mut Body, features: Features, check: bool) -> Result<(), String> {
    let avx = features.has(Features::AVX);
    let live = Liveness::new(body, avx);
    let mut reserved = Unit::of(RSP).bit() | Unit::of(RBP).bit();
    if live.has_alloca {
        reserved |= Unit::of(RBX).bit();
    }
    let vectors = if features.has(Features::AVX512) { 32 } else { 16 };
    // `k0` cannot mask an instruction.
    let allowed = [numbered(GENERAL, 0..16) & !reserved, numbered(VECTOR, 0..vectors), numbered(MASK, 1..8)];
    let mut allocator = Allocator {
        body,
        avx,
        allowed,
        kept_by_calls: units_of(ALWAYS_PRESERVED.into_iter().map(general).collect()) & !reserved,
        block: 0,
        position: 0,
        holdings: [NONE; UNITS],
        occupied: 0,
        units: vec![None; body.regs.len()],
        favourites: vec![None; body.regs.len()],
        promised_until: [0; UNITS],
        spills: vec![Default::default(); body.regs.len()],
        entries: Vec::with_capacity(body.blocks.len()),
        exits: Vec::with_capacity(body.blocks.len()),
        insts: Vec::with_capacity(live.block_starts[body.blocks.len()] as usize),
        moves: Vec::new(),
        live,
    };
    for (number, block) in body.blocks.iter().enumerate() {
        allocator.enter(number);
        for inst in &block.insts {
            allocator.assign(*inst);
            allocator.position += 1;
        }
        allocator.exits.push(allocator.holdings);
    }
    allocator.join_edges();
    allocator.add_stores();
    let slots = allocator.lay_out_slots();
    if check {
        check::run(&allocator, &slots)?;
    }
    let blocks = allocator.rewrite(&slots);
    body.spill_bytes = slots.bytes;
    body.blocks.iter_mut().zip(blocks).for_each(|(block, insts)| block.insts = insts);
    Ok(())
}

impl Allocator<'_> {
    fn allowed(&self, class: RegClass) -> Units {
        self.allowed[class as usize]
    }

    /// Where a value is when it is in no unit.
    fn home(&self, value: Reg) -> Place {
        match self.body.info(value).constant {
            Some(_) => Place::Constant(value),
            None => Place::Slot(self.live.values[value.vreg()].family),
        }
    }

    /// Each block's instructions, on physical registers and with the moves among them.
    fn rewrite(&self, slots: &spills::Slots) -> Vec<Vec<Inst>> {
        let address = |place| match place {
            Place::Constant(value) if let Some(Constant::Bytes(entry)) = self.body.info(value).constant => {
                Address::at(Anchor::Pool(entry), 0)
            }
            _ => Address::at(Anchor::Spills, slots.offset(place) as i32),
        };
        let mut moves = self.moves.iter().peekable();
        let block = |range: &[u32]| {
            let mut insts = Vec::with_capacity((range[1] - range[0]) as usize * 5 / 4);
            for position in range[0]..range[1] {
                let (inst, units) = &self.insts[position as usize];
                while let Some(&(_, Move { to, from, bytes })) = moves.next_if(|(before, _)| *before == position) {
                    insts.push(match (to, from) {
                        (Place::Unit(to), Place::Unit(from)) => copy(to.reg(), from.reg(), bytes),
                        (Place::Unit(to), Place::Constant(value)) => {
                            let reads_flags = inst.opcode.row().reads_flags;
                            let opcode =
                                if reads_flags { Opcode::Materialize_keeping_flags } else { Opcode::Materialize };
                            Inst::new(opcode, bytes).dst(to.reg()).imm(value.vreg() as i32)
                        }
                        (Place::Unit(to), _) => load(to.reg().class(), bytes).dst(to.reg()).at(address(from)),
                        (_, Place::Unit(from)) => store(from.reg(), bytes).at(address(to)),
                        _ => unreachable!("a move goes to or from a register"),
                    });
                }
                let physical = Inst { regs: units.map(|unit| unit.map_or(NONE, Unit::reg)), ..*inst };
                let folded = inst.has(Role::B) && !physical.has(Role::B);
                insts.push(if folded { physical.at(address(self.home(inst[Role::B]))) } else { physical });
            }
            insts
        };
        self.live.block_starts.windows(2).map(block).collect()
    }
}
