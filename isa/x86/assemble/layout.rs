//! Joins encoded blocks with the fewest and shortest jumps, and aligns inner loops.
//!
//! 1. A block that only jumps on is left out, and whatever led to it leads to its successor.
//! 2. Each other block gets the jumps that it needs, which is none if it falls through to the next.
//! 3. The header of each inner loop is aligned.
//! 4. Every jump starts short. Those that do not reach are made long, until all do. This is *branch relaxation*.
//! 5. The jump tables are filled in.

use crate::isa::x86::body::Body;
use crate::isa::x86::buffer::CodeBuffer;
use crate::isa::x86::encode::{self, Reach};
use crate::isa::x86::inst::{Condition, Detail};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use std::ops::Range;

/// Processors fetch and cache decoded instructions in aligned windows.
const LOOP_ALIGN: usize = 32;
/// A trip takes at least a cycle for each cache line that it lies in, which matters to a loop this short.
const LINE_BYTES: usize = 64;
const SHORT_LOOP_BYTES: usize = 2 * LINE_BYTES;

/// A block's instructions, without the jumps at its end.
#[derive(Clone)]
pub(super) struct EncodedBlock {
    pub(super) number: usize,
    /// Where they are in the buffer, before the blocks are joined.
    pub(super) bytes: Range<usize>,
}

/// A list among the constants, with the distance from some place in the code to each successor of a block. So it needs
/// no relocations.
pub(super) struct JumpTable {
    /// Its offset among the constants.
    pub(super) start: usize,
    /// The end of the instruction that gives that place, before the blocks are joined.
    pub(super) origin: u32,
}

impl JumpTable {
    pub(super) const ENTRY_BYTES: usize = 4;
}

/// A block that is in the final code.
struct Piece {
    block: EncodedBlock,
    jumps: SmallVec<[Jump; 2]>,
    /// If it is the header of an inner loop, the index of that loop's last piece.
    loop_end: Option<usize>,
}

impl Piece {
    fn bytes(&self) -> usize {
        self.block.bytes.len() + self.jumps.iter().map(Jump::bytes).sum::<usize>()
    }
}

struct Jump {
    condition: Option<Condition>,
    /// A block's number.
    target: usize,
    reach: Reach,
}

impl Jump {
    fn new(condition: Option<Condition>, target: usize) -> Self {
        Self { condition, target, reach: Reach::Short }
    }

    fn bytes(&self) -> usize {
        encode::jump_bytes(self.condition, self.reach)
    }
}

/// Rewrites the buffer. `encoded` gives the blocks in the order in which they are there, which is kept.
/// Gives the number and the offset of each block that is left, in order.
pub(super) fn join_blocks(
    body: &Body,
    encoded: &[EncodedBlock],
    jump_tables: &FxHashMap<usize, JumpTable>,
    code: &mut CodeBuffer,
) -> impl Iterator<Item = (usize, usize)> + use<> {
    let destinations = thread_jumps(body, encoded);
    let mut pieces = choose_jumps(body, encoded, &destinations);
    find_inner_loops(body, &mut pieces);
    let offsets = relax(&mut pieces, body.blocks.len());

    let mut bytes = Vec::with_capacity(code.bytes.len() + 8 * pieces.len());
    for piece in &pieces {
        let padding = offsets[piece.block.number] - bytes.len();
        encode::nops(&mut bytes, padding);
        bytes.extend_from_slice(&code.bytes[piece.block.bytes.clone()]);
        for jump in &piece.jumps {
            let distance = offsets[jump.target] as isize - (bytes.len() + jump.bytes()) as isize;
            encode::jump(&mut bytes, jump.condition, distance as i32, jump.reach);
        }
    }
    code.bytes = bytes;

    let new_offset = |old: u32| {
        let holder = pieces.partition_point(|piece| piece.block.bytes.start <= old as usize) - 1;
        let block = &pieces[holder].block;
        (old as usize - block.bytes.start + offsets[block.number]) as u32
    };
    for relocation in &mut code.relocations {
        relocation.offset = new_offset(relocation.offset);
    }
    for event in &mut code.frame_events {
        // The end of an instruction may also be the start of another block, so it is found by its last byte.
        event.end = new_offset(event.end - 1) + 1;
    }
    for (&block, table) in jump_tables {
        let origin = new_offset(table.origin - 1) + 1;
        let entries = code.constants[table.start..].chunks_mut(JumpTable::ENTRY_BYTES);
        for (entry, &successor) in entries.zip(&body.blocks[block].successors) {
            entry.copy_from_slice(&(offsets[destinations[successor]] as i32 - origin as i32).to_le_bytes());
        }
    }
    pieces.into_iter().map(move |piece| (piece.block.number, offsets[piece.block.number]))
}

/// For each block, where a jump to it should go: to itself, or past it if all that it does is jump on.
fn thread_jumps(body: &Body, encoded: &[EncodedBlock]) -> Vec<usize> {
    let mut only_jumps = vec![false; body.blocks.len()];
    for EncodedBlock { number, bytes } in encoded {
        only_jumps[*number] = *number > 0 && bytes.is_empty() && body.blocks[*number].successors.len() == 1;
    }
    let mut destinations: Vec<usize> = (0..body.blocks.len()).collect();
    for number in (0..body.blocks.len()).rev() {
        if !only_jumps[number] {
            continue;
        }
        // A jump back to another empty block is kept, since the two may be an endless loop.
        let successor = body.blocks[number].successors[0];
        if successor > number {
            destinations[number] = destinations[successor];
        } else if !only_jumps[successor] {
            destinations[number] = successor;
        }
    }
    destinations
}

fn choose_jumps(body: &Body, encoded: &[EncodedBlock], destinations: &[usize]) -> Vec<Piece> {
    let kept: Vec<&EncodedBlock> = encoded.iter().filter(|block| destinations[block.number] == block.number).collect();
    let mut pieces = Vec::with_capacity(kept.len());
    for (index, &encoded) in kept.iter().enumerate() {
        let block = &body.blocks[encoded.number];
        let next = kept.get(index + 1).map(|next| next.number);
        let terminator = block.insts.last().map(|inst| inst.detail);
        let jumps = match (terminator, &block.successors[..]) {
            (Some(Detail::Condition(condition)), &[then, otherwise]) => {
                branch(condition, [destinations[then], destinations[otherwise]], encoded.number, next)
            }
            (_, &[only]) if next != Some(destinations[only]) => smallvec![Jump::new(None, destinations[only])],
            _ => SmallVec::new(),
        };
        pieces.push(Piece { block: encoded.clone(), jumps, loop_end: None });
    }
    pieces
}

/// The jumps at the end of a block that branches. `next` is the block that it would fall through to.
fn branch(mut condition: Condition, targets: [usize; 2], block: usize, next: Option<usize>) -> SmallVec<[Jump; 2]> {
    let [mut then, mut otherwise] = targets;
    // If it takes two jumps, the conditional one should be the one that goes back, so that a loop runs only that.
    let otherwise_jumps_back = next != Some(otherwise) && otherwise <= block;
    if next == Some(then) || otherwise_jumps_back {
        condition = condition.inverse();
        std::mem::swap(&mut then, &mut otherwise);
    }
    let conditional = Jump::new(Some(condition), then);
    if next == Some(otherwise) { smallvec![conditional] } else { smallvec![conditional, Jump::new(None, otherwise)] }
}

/// A backward jump ends a loop. The loop is an inner one if no other has ended since its header.
fn find_inner_loops(body: &Body, pieces: &mut [Piece]) {
    // By block, its index among the pieces, once it has been passed.
    let mut passed = vec![None; body.blocks.len()];
    let mut after_last_loop = 0;
    for index in 0..pieces.len() {
        let number = pieces[index].block.number;
        passed[number] = Some(index);
        // Code that is out of line jumps back without being a loop.
        if body.blocks[number].out_of_line {
            continue;
        }
        let Some(header) = pieces[index].jumps.iter().filter_map(|jump| passed[jump.target]).max() else { continue };
        if header >= after_last_loop {
            pieces[header].loop_end = Some(index);
        }
        after_last_loop = index + 1;
    }
}

/// Where a loop of so many bytes should start, if the code before it ends at `end`.
fn loop_start(end: usize, bytes: usize) -> usize {
    let start = end.next_multiple_of(LOOP_ALIGN);
    let takes_extra_line = (start % LINE_BYTES + bytes).div_ceil(LINE_BYTES) > bytes.div_ceil(LINE_BYTES);
    if bytes <= SHORT_LOOP_BYTES && takes_extra_line { end.next_multiple_of(LINE_BYTES) } else { start }
}

/// Lengthens the jumps that do not reach, and gives each block's offset.
fn relax(pieces: &mut [Piece], block_count: usize) -> Vec<usize> {
    let mut offsets = vec![0; block_count];
    loop {
        let mut end: usize = 0;
        for (index, piece) in pieces.iter().enumerate() {
            let start = match piece.loop_end {
                Some(last) => loop_start(end, pieces[index..=last].iter().map(Piece::bytes).sum()),
                None => end,
            };
            offsets[piece.block.number] = start;
            end = start + piece.bytes();
        }
        let mut changed = false;
        for piece in pieces.iter_mut() {
            let mut end = offsets[piece.block.number] + piece.block.bytes.len();
            for jump in &mut piece.jumps {
                end += jump.bytes();
                let distance = offsets[jump.target] as isize - end as isize;
                if jump.reach == Reach::Short && i8::try_from(distance).is_err() {
                    jump.reach = Reach::Long;
                    changed = true;
                }
            }
        }
        if !changed {
            return offsets;
        }
    }
}
