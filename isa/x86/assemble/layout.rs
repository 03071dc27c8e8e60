//! Joins encoded blocks with the fewest and shortest jumps, and aligns inner loops.

use crate::isa::Code;
use crate::isa::x86::encode::{self, Opcode, Reach};
use crate::isa::x86::inst::{Body, Condition};
use smallvec::SmallVec;
use std::ops::Range;

/// Processors fetch and cache decoded instructions in aligned windows.
const LOOP_ALIGN: usize = 32;

struct Jump {
    condition: Option<Condition>,
    /// A block.
    to: usize,
    reach: Reach,
}

impl Jump {
    fn bytes(&self) -> usize {
        match (self.reach, self.condition) {
            (Reach::Short, _) => 2,
            (Reach::Long, None) => 5,
            (Reach::Long, Some(_)) => 6,
        }
    }
}

struct Piece {
    block: usize,
    bytes: Range<usize>,
    jumps: SmallVec<[Jump; 2]>,
    align: usize,
}

/// For each block, the first one from there that does more than jump.
fn destinations(body: &Body, encoded: &[(usize, Range<usize>)]) -> Vec<usize> {
    let mut empty = vec![false; body.blocks.len()];
    for (block, bytes) in encoded {
        empty[*block] = *block > 0 && bytes.is_empty() && body.blocks[*block].successors.len() == 1;
    }
    let mut destinations: Vec<usize> = (0..body.blocks.len()).collect();
    for block in (0..body.blocks.len()).rev().filter(|&block| empty[block]) {
        // An empty block that is jumped back to is kept, since it may be an endless loop.
        match body.blocks[block].successors[0] {
            next if next > block => destinations[block] = destinations[next],
            next if !empty[next] => destinations[block] = next,
            _ => {}
        }
    }
    destinations
}

fn pieces(body: &Body, encoded: &[(usize, Range<usize>)]) -> Vec<Piece> {
    let destinations = destinations(body, encoded);
    let kept: Vec<_> = encoded.iter().filter(|(block, _)| destinations[*block] == *block).collect();
    let piece = |(index, (block, bytes)): (usize, &&(usize, Range<usize>))| {
        let next = kept.get(index + 1).map(|(block, _)| *block);
        let jump = |condition, to| Jump { condition, to, reach: Reach::Short };
        let mut jumps = SmallVec::new();
        let last = body.blocks[*block].insts.last().filter(|inst| inst.opcode == Opcode::Branch);
        match (last.map(|branch| Condition(branch.imm as u8)), &body.blocks[*block].successors[..]) {
            (Some(condition), &[taken, other]) => {
                let (taken, other) = (destinations[taken], destinations[other]);
                // The conditional jump is the one that goes back, if one does.
                let swap = next == Some(taken) || next != Some(other) && other <= *block;
                let (condition, taken, other) =
                    if swap { (condition.inverse(), other, taken) } else { (condition, taken, other) };
                jumps.push(jump(Some(condition), taken));
                jumps.extend((next != Some(other)).then(|| jump(None, other)));
            }
            (_, &[only]) => jumps.extend((next != Some(destinations[only])).then(|| jump(None, destinations[only]))),
            _ => {}
        }
        Piece { block: *block, bytes: bytes.clone(), jumps, align: 1 }
    };
    kept.iter().enumerate().map(piece).collect()
}

/// A loop is an inner one if no other has been closed since its header.
fn align_inner_loops(body: &Body, pieces: &mut [Piece]) {
    let mut positions = vec![usize::MAX; body.blocks.len()];
    let mut closed = 0;
    for index in 0..pieces.len() {
        positions[pieces[index].block] = index;
        let header = pieces[index].jumps.iter().map(|jump| positions[jump.to]).filter(|&header| header <= index).max();
        if let Some(header) = header.filter(|_| !body.blocks[pieces[index].block].aside) {
            if header >= closed {
                pieces[header].align = LOOP_ALIGN;
            }
            closed = index + 1;
        }
    }
}

/// Gives each block's offset, after lengthening the jumps that do not reach.
fn relax(pieces: &mut [Piece], blocks: usize) -> Vec<usize> {
    let mut offsets = vec![0; blocks];
    loop {
        let mut end: usize = 0;
        for piece in pieces.iter() {
            offsets[piece.block] = end.next_multiple_of(piece.align);
            end = offsets[piece.block] + piece.bytes.len() + piece.jumps.iter().map(Jump::bytes).sum::<usize>();
        }
        let mut changed = false;
        for piece in pieces.iter_mut() {
            let mut end = offsets[piece.block] + piece.bytes.len();
            for jump in &mut piece.jumps {
                end += jump.bytes();
                if jump.reach == Reach::Short && i8::try_from(offsets[jump.to] as isize - end as isize).is_err() {
                    (jump.reach, changed) = (Reach::Long, true);
                }
            }
        }
        if !changed {
            return offsets;
        }
    }
}

/// Lays out the blocks, which are given with their bytes in `code`, in order.
pub(super) fn finish(body: &Body, mut code: Code, encoded: &[(usize, Range<usize>)]) -> Code {
    let mut pieces = pieces(body, encoded);
    align_inner_loops(body, &mut pieces);
    let offsets = relax(&mut pieces, body.blocks.len());
    let mut bytes = Vec::with_capacity(code.bytes.len() + 8 * pieces.len());
    for piece in &pieces {
        let padding = offsets[piece.block] - bytes.len();
        encode::nops(&mut bytes, padding);
        bytes.extend_from_slice(&code.bytes[piece.bytes.clone()]);
        for jump in &piece.jumps {
            let distance = offsets[jump.to] as isize - (bytes.len() + jump.bytes()) as isize;
            encode::jump(&mut bytes, jump.condition, distance as i32, jump.reach);
        }
    }
    code.bytes = bytes;

    let moved = |at: u32| {
        let piece = &pieces[pieces.partition_point(|piece| piece.bytes.start <= at as usize) - 1];
        (at as usize - piece.bytes.start + offsets[piece.block]) as u32
    };
    code.relocations.iter_mut().for_each(|relocation| relocation.at = moved(relocation.at));
    code.lines.iter_mut().for_each(|(at, _)| *at = moved(*at));
    code.unwind.iter_mut().for_each(|(after, _)| *after = moved(*after - 1) + 1);
    code
}
