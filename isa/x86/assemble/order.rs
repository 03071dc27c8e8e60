//! Chooses the order of the blocks in the code.
//!
//! It is their own order, with those that are out of line at the end, except in an inner loop whose paths join just
//! before its test. There the test goes first, so that a trip takes one jump and not two:
//!
//! ```text
//! header:  jump to a or b                      jump header
//! a:       ...; jump latch            latch:   leave if done
//! b:       ...                 =>     header:  jump to a or b
//! latch:   repeat unless done         a:       ...; jump latch
//!                                     b:       ...; jump latch
//! ```

use crate::isa::x86::body::Body;
use smallvec::SmallVec;

pub(super) fn order_blocks(body: &Body) -> Vec<usize> {
    let mut predecessors: Vec<SmallVec<[usize; 2]>> = vec![SmallVec::new(); body.blocks.len()];
    for (number, block) in body.blocks.iter().enumerate().filter(|(_, block)| !block.out_of_line) {
        block.successors.iter().for_each(|&successor| predecessors[successor].push(number));
    }
    // By block, the one in whose place it stands, and its rank there.
    let mut places: Vec<(usize, u8)> = (0..body.blocks.len()).map(|number| (number, 2)).collect();
    for header in 0..body.blocks.len() {
        if let Some([latch, back_edge]) = latch_to_lift(body, &predecessors, header) {
            (places[latch], places[back_edge]) = ((header, 0), (header, 1));
        }
    }
    let mut order: Vec<usize> = (0..body.blocks.len()).collect();
    order.sort_by_key(|&number| (body.blocks[number].out_of_line, places[number]));
    order
}

/// The block with a loop's test, and that of its edge back to `header`, if most paths have to jump to the test.
fn latch_to_lift(body: &Body, predecessors: &[SmallVec<[usize; 2]>], header: usize) -> Option<[usize; 2]> {
    let &[entry, back_edge] = &predecessors[header][..] else { return None };
    let &[latch] = &predecessors[back_edge][..] else { return None };
    if !(entry < header && header < latch && latch < back_edge) || body.blocks[latch].successors.len() != 2 {
        return None;
    }
    // An empty block is the edge of a branch that skips something. One alone may well be rare.
    let paths = &predecessors[latch];
    let arms = paths.iter().filter(|&&path| body.blocks[path].insts.len() > 1).count();
    let depth = body.blocks[header].loop_depth;
    let is_inner = || body.blocks[header..=latch].iter().all(|block| block.out_of_line || block.loop_depth <= depth);
    ((paths.len() > 2 || arms > 1) && is_inner()).then_some([latch, back_edge])
}
