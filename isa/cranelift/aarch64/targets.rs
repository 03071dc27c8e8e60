//! The tables of targets: NEON with its gangs, and the processors that have it.

use super::Aarch64;
use crate::ir::Costs;
use crate::isa::Features;
use crate::isa::target::{Gang, InstructionSet, Processor};

pub(super) const FEATURES: Features = Features::NEON.with(Features::FMA);

pub(in crate::isa::cranelift) const GANGS: &[Gang] = &[
    Gang { mask_bits: 32, lanes: 4 },
    Gang { mask_bits: 32, lanes: 8 },
    Gang { mask_bits: 16, lanes: 8 },
    Gang { mask_bits: 16, lanes: 16 },
    Gang { mask_bits: 8, lanes: 16 },
    Gang { mask_bits: 8, lanes: 32 },
];

/// Those of a core with two vector pipes, such as Neoverse N1. There are no gathers, scatters or masked stores, so
/// those cost what moving each lane does.
pub(super) const COSTS: Costs = Costs {
    load: 2,
    store: 4,
    shuffle: 2,
    permute: 2,
    lane_move: 4,
    gather_lane: 10,
    scatter_lane: 12,
    masked_store: 48,
};

pub(super) static INSTRUCTION_SETS: &[InstructionSet] = &[InstructionSet {
    backend: &Aarch64,
    names: &["neon"],
    suffix: "neon",
    macro_name: "NEON",
    level: 1,
    features: FEATURES,
    identifying_features: Features::NONE,
    gangs: GANGS,
    ignores_mask_size: false,
    c_vector_bytes: 16,
    without_widest_suffix: None,
    costs: COSTS,
}];

const fn cpu(names: &'static [&'static str]) -> Processor {
    Processor { names, instruction_set: "neon", costs: Some(COSTS) }
}

pub(super) static PROCESSORS: &[Processor] = &[
    cpu(&["cortex-a35", "cortex-a53", "cortex-a55", "cortex-a57", "cortex-a78", "cortex-a510", "cortex-a520"]),
    cpu(&["apple-a7", "apple-a10", "apple-a11", "apple-a12", "apple-a13", "apple-a14"]),
    cpu(&["apple-a15", "apple-a16", "apple-a17"]),
];
