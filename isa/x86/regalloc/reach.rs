//! Which blocks can follow which, so that a value is known to be dead on one side of a branch.
//!
//! ```text
//! 0  branch 1, 2
//! 1  call f;  return        `x` is inside its live range here, but no use of it can follow
//! 2  use x
//! ```
//!
//! A value is live in a block if a use can be reached from there by forward edges, or from the header of a loop around
//! the block that does not define the value. That is exact where each loop has one entry (Boissinot and others, "Fast
//! liveness checking for SSA-form programs", 2008).

use super::flow::ControlFlow;
use crate::isa::x86::body::Body;

/// The table grows with the square of the blocks.
const MOST_BLOCKS: usize = 4096;
const WORD_BITS: usize = u64::BITS as usize;

/// The last few blocks that use a value, the latest first. Where it has fewer, the first of all is repeated.
#[derive(Clone, Copy, Default)]
pub(super) struct LastUsers {
    blocks: [u32; 4],
    has_more: bool,
}

impl LastUsers {
    pub(super) fn first(block: usize) -> Self {
        Self { blocks: [block as u32; 4], has_more: false }
    }

    /// Blocks are added in order.
    pub(super) fn add(&mut self, block: usize) {
        let [latest, second, third, earliest] = self.blocks;
        if latest != block as u32 {
            self.has_more |= earliest != third;
            self.blocks = [block as u32, latest, second, third];
        }
    }
}

pub(super) struct Reach {
    /// A row for each block, with a bit for itself and for each block that forward edges lead to.
    /// It is empty if the function is too large, or if a loop has two entries.
    rows: Vec<u64>,
    row_words: usize,
}

impl Reach {
    pub(super) fn new(body: &Body, flow: &ControlFlow) -> Self {
        let count = body.blocks.len();
        let row_words = count.div_ceil(WORD_BITS);
        let has_one_entry = |header: usize| {
            flow.blocks[header].predecessors.iter().all(|&from| from < header || flow.dominates(header, from))
        };
        if count > MOST_BLOCKS || !flow.loops.iter().all(|this| has_one_entry(this.header)) {
            return Self { rows: Vec::new(), row_words };
        }
        let mut rows = vec![0; count * row_words];
        for (number, block) in body.blocks.iter().enumerate().rev() {
            rows[number * row_words + number / WORD_BITS] = 1 << (number % WORD_BITS);
            for &successor in block.successors.iter().filter(|&&successor| successor > number) {
                for word in successor / WORD_BITS..row_words {
                    rows[number * row_words + word] |= rows[successor * row_words + word];
                }
            }
        }
        Self { rows, row_words }
    }

    /// Whether `to` is `from`, or may follow it by forward edges.
    pub(super) fn leads(&self, from: usize, to: usize) -> bool {
        self.rows.is_empty() || self.rows[from * self.row_words + to / WORD_BITS] >> (to % WORD_BITS) & 1 != 0
    }

    /// Whether a value that `defining_block` defines may be used in `block` or after it.
    pub(super) fn leads_to_use(
        &self,
        flow: &ControlFlow,
        block: usize,
        defining_block: usize,
        users: LastUsers,
    ) -> bool {
        let leads_from = |start: usize| {
            let may_have_forgotten_one = users.has_more && start < users.blocks[3] as usize;
            may_have_forgotten_one || users.blocks.iter().any(|&user| self.leads(start, user as usize))
        };
        let mut headers =
            flow.loops_around(block).map(|this| this.header).take_while(|&header| header > defining_block);
        leads_from(block) || headers.any(leads_from)
    }
}
