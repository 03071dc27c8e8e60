//! All that `opt` and `legalize` know of a target: widths, what is legal, and costs.

use super::{Op, Type};

#[derive(Clone, Copy)]
pub(crate) struct Machine {
    /// The widest register. The narrowest is [`Self::BLOCK_BYTES`].
    pub(crate) vector_bytes: u32,
    pub(crate) vector_registers: u32,
    /// Whether masks live in registers of their own, and so keep their type after `split`.
    pub(crate) mask_registers: bool,
    /// Otherwise, the width of a mask's lanes when it is passed to a function or returned.
    pub(crate) call_mask_bits: u32,
    pub(crate) fma: bool,
    /// Whether one instruction keeps the low half of each lane of two registers.
    pub(crate) truncates_pairs: bool,
    /// Whether the user allows these instructions. [`Self::has`] takes that into account.
    pub(crate) gathers: bool,
    pub(crate) scatters: bool,
    /// The smallest page. If one byte of a page can be read, all can.
    pub(crate) page_bytes: u32,
    /// How many bits of `Rcp` and `Rsqrt` are right.
    pub(crate) estimate_bits: u32,
    /// The bits of the float mode that make denormal operands and results zero.
    pub(crate) flush_denormal_bits: u32,
    /// Whether the selector takes an operation whose result and first operand have these types.
    /// For an access, both are the data's type, and for a shift the second is the count's.
    /// Only the lane types, and whether they are vectors, matter.
    pub(crate) selects: fn(&Machine, Op, Type, Type) -> bool,
    /// The back end's own record of its features, for `selects` to read.
    pub(crate) features: u64,
    pub(crate) costs: Costs,
}

impl Machine {
    /// Shuffles are cheap inside blocks of this size, and dearer across them.
    pub(crate) const BLOCK_BYTES: u32 = 16;

    pub(crate) fn has(&self, op: Op, result: Type, operand: Type) -> bool {
        match op {
            Op::Gather(..) if !self.gathers => false,
            Op::Scatter(..) if !self.scatters => false,
            _ => (self.selects)(self, op, result, operand),
        }
    }
}

/// Reciprocal throughputs, in quarters of a cycle.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Costs {
    pub(crate) load: u32,
    pub(crate) store: u32,
    /// A shuffle inside blocks.
    pub(crate) shuffle: u32,
    /// A shuffle of a whole register by a table of lanes.
    pub(crate) permute: u32,
    /// Moving a lane to a scalar register or back.
    pub(crate) lane_move: u32,
    /// Each lane of a hardware gather.
    pub(crate) gather_lane: u32,
    /// Each lane of a hardware scatter.
    pub(crate) scatter_lane: u32,
    /// A masked store of a whole register.
    pub(crate) masked_store: u32,
}
