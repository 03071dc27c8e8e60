//! The strategies for a pattern that moves bytes from one block to another.
//!
//! All but [`Planner::through_words`] are for registers of two blocks. With AVX-512, little else is left to search for.

use super::pattern::*;
use super::{Plan, Planner, Sources, cheapest};

/// The bytes of a register of two blocks.
const SIZE: usize = 2 * BLOCK;

/// Where [`Planner::units_last`] first tries to put a unit together.
#[derive(Clone, Copy, PartialEq)]
enum Placement {
    /// Where its first byte is.
    InPlace,
    FirstFree,
}

/// Whether [`Planner::blocks_first`] gives the upper block's two inputs to the operands in the other order.
#[derive(Clone, Copy, PartialEq)]
enum UpperBlock {
    Straight,
    Swapped,
}

impl Planner {
    pub(super) fn across_blocks(&self, pattern: &[u8], sources: Sources) -> Plan {
        let best = cheapest([
            self.blocks_first(pattern, sources, UpperBlock::Straight),
            self.blocks_first(pattern, sources, UpperBlock::Swapped),
            self.units_last(pattern, sources, 8, Placement::InPlace),
            self.units_last(pattern, sources, 8, Placement::FirstFree),
            self.units_last(pattern, sources, 4, Placement::InPlace),
            self.units_last(pattern, sources, 4, Placement::FirstFree),
            self.units_first(pattern, sources),
            self.permute_then_blend(pattern, sources),
            self.move_then_clear(pattern, sources),
            Some(self.by_halves(pattern, sources)),
        ]);
        best.expect("the last strategy always applies")
    }

    /// If each block of the result reads at most two blocks, this moves those into line with it, in two operands. What
    /// is left stays within blocks.
    fn blocks_first(&self, pattern: &[u8], sources: Sources, upper_block: UpperBlock) -> Option<Plan> {
        let mut operands = [blank(SIZE), blank(SIZE)];
        let mut rest = Bytes::from_slice(pattern);
        for (block, bytes) in pattern.chunks(BLOCK).enumerate() {
            let mut inputs = blocks_read(bytes);
            if inputs.len() > 2 {
                return None;
            }
            // A block that is already in line comes first, so that it need not move.
            inputs.sort_by_key(|&input| (source_of(input), offset_of(input) / BLOCK != block));
            let is_swapped = upper_block == UpperBlock::Swapped && block == 1;
            for (at, byte) in moves(bytes) {
                let is_second_input = block_entry(byte) != inputs[0];
                let operand = usize::from(is_second_input != is_swapped);
                let offset = block * BLOCK + offset_of(byte) % BLOCK;
                operands[operand][offset] = byte;
                rest[block * BLOCK + at] = entry(operand, offset);
            }
        }
        let first = self.whole_blocks(&operands[0], sources)?;
        let second = self.whole_blocks(&operands[1], sources)?;
        Some(self.search(&rest, [&first, &second]))
    }

    /// Moves all of each block that a pattern takes any byte from, so that other shuffles can share the result.
    fn whole_blocks(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let mut whole = blank(pattern.len());
        for (wanted, block) in pattern.chunks(BLOCK).zip(whole.chunks_mut(BLOCK)) {
            if let Some(&input) = blocks_read(wanted).first() {
                for (byte, offset) in block.iter_mut().zip(0..) {
                    *byte = input + offset;
                }
            }
        }
        self.direct(&whole, sources)
    }

    /// Puts each unit of the result together inside the block that its bytes are in, and then permutes the units.
    fn units_last(&self, pattern: &[u8], sources: Sources, unit: usize, placement: Placement) -> Option<Plan> {
        let mut units = blank(SIZE);
        let mut order = blank(SIZE);
        for (wanted, order) in pattern.chunks(unit).zip(order.chunks_mut(unit)) {
            if is_blank(wanted) {
                continue;
            }
            let (_, first_byte) = first_move(wanted)?;
            let block = block_start(offset_of(first_byte));
            if moves(wanted).any(|(_, byte)| block_start(offset_of(byte)) != block) {
                return None;
            }
            let is_available =
                |&place: &usize| units[place..place + unit] == *wanted || is_blank(&units[place..place + unit]);
            let own_place = offset_of(first_byte) / unit * unit;
            let place = if placement == Placement::InPlace && is_available(&own_place) {
                own_place
            } else {
                (block..block + BLOCK).step_by(unit).find(is_available)?
            };
            units[place..place + unit].copy_from_slice(wanted);
            for (byte, offset) in order.iter_mut().zip(place..) {
                *byte = offset as u8;
            }
        }
        let units = self.search(&units, sources);
        self.direct(&order, [&units, &units])
    }

    /// Permutes four-byte units into the blocks that read them, and then orders each block's bytes.
    fn units_first(&self, pattern: &[u8], sources: Sources) -> Option<Plan> {
        let (units, order) = split_by_groups(pattern, 4, BLOCK)?;
        let units = self.direct(&units, sources)?;
        Some(self.search(&order, [&units, &units]))
    }

    /// Makes each block of the result alone, and joins the two.
    pub(super) fn by_halves(&self, pattern: &[u8], sources: Sources) -> Plan {
        let low = self.one_block(&pattern[..BLOCK], sources);
        match self.one_block(&pattern[BLOCK..], sources) {
            Plan::Undefined => low,
            high => Plan::join(SIZE, &low, &high),
        }
    }

    /// One block of a result, which may read all four blocks of the sources.
    fn one_block(&self, pattern: &[u8], sources: Sources) -> Plan {
        let inputs = blocks_read(pattern);
        if inputs.len() <= 2 {
            return self.with_two_inputs(pattern, &inputs, sources);
        }
        let (first_inputs, second_inputs) = inputs.split_at(2);
        let first = self.with_two_inputs(pattern, first_inputs, sources);
        let second = self.with_two_inputs(pattern, second_inputs, sources);
        let blend = mapped(pattern, |at, byte| entry(usize::from(second_inputs.contains(&block_entry(byte))), at));
        self.search(&blend, [&first, &second])
    }

    /// Those bytes of one block of a result that are zero, or come from these blocks, of which there are at most two.
    fn with_two_inputs(&self, pattern: &[u8], inputs: &[u8], sources: Sources) -> Plan {
        let [first, second] = [0, 1].map(|index| match inputs.get(index) {
            None => Plan::Undefined,
            Some(&input) if offset_of(input) == 0 => sources[source_of(input)].clone(),
            Some(&input) => Plan::high_half(SIZE, sources[source_of(input)]),
        });
        let within_inputs =
            mapped(pattern, |_, byte| match inputs.iter().position(|&input| input == block_entry(byte)) {
                Some(index) => entry(index, offset_of(byte) % BLOCK),
                None if byte == ZERO => ZERO,
                None => ANY,
            });
        self.search(&within_inputs, [&first, &second])
    }

    /// Bytes, with AVX-512 but no `vpermb`. One permutation of 16-bit lanes fetches the lane that holds each even byte
    /// of the result, and another does so for each odd byte. What is left stays within blocks.
    pub(super) fn through_words(&self, pattern: &[u8], sources: Sources) -> Plan {
        let word_start = |at: usize| at / 2 * 2;
        let [even, odd] = [0, 1].map(|parity| {
            let words = (0..pattern.len()).map(|at| match pattern[word_start(at) + parity] {
                ANY => ANY,
                byte => entry(source_of(byte), word_start(offset_of(byte)) + at % 2),
            });
            self.search(&words.collect::<Bytes>(), sources)
        });
        self.search(&mapped(pattern, |at, byte| entry(at % 2, word_start(at) + offset_of(byte) % 2)), [&even, &odd])
    }
}
