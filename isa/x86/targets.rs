//! The tables of targets: instruction sets with their gangs, and processors with their costs.

use super::{X86, legal};
use crate::ir::{Costs, Machine};
use crate::isa::target::{Gang, InstructionSet, Processor};
use crate::isa::{Features, Target};

/// The smallest page of memory.
pub(super) const PAGE_BYTES: u32 = 4096;

// Two bits of `MXCSR`: for results, and for operands.
const FLUSH_TO_ZERO: u32 = 1 << 15;
const DENORMALS_ARE_ZERO: u32 = 1 << 6;
pub(in crate::isa) const FLUSH_DENORMAL_BITS: u32 = FLUSH_TO_ZERO | DENORMALS_ARE_ZERO;

const fn gang(mask_bits: u32, lanes: u32) -> Gang {
    Gang { mask_bits, lanes }
}

// Each instruction set is written as its differences from an older one.

const SSE2: InstructionSet = InstructionSet {
    backend: &X86,
    names: &["sse2"],
    suffix: "sse2",
    macro_name: "SSE2",
    level: 20,
    features: Features::NONE,
    identifying_features: Features::NONE,
    gangs: &[gang(32, 4), gang(32, 8)],
    ignores_mask_size: false,
    c_vector_bytes: 16,
    without_widest_suffix: None,
    costs: BLENDED,
};

const SSE41: InstructionSet = InstructionSet {
    names: &["sse4.1"],
    suffix: "sse4",
    macro_name: "SSE4",
    level: 41,
    features: Features::SSE41,
    gangs: &[gang(32, 4), gang(32, 8), gang(8, 16), gang(16, 8)],
    ..SSE2
};

pub(in crate::isa) const SSE42: InstructionSet =
    InstructionSet { names: &["sse4.2", "sse4"], level: 42, features: Features::NEHALEM, ..SSE41 };

const AVX1: InstructionSet = InstructionSet {
    names: &["avx1", "avx"],
    suffix: "avx",
    macro_name: "AVX",
    level: 100,
    features: Features::SANDY_BRIDGE,
    gangs: &[gang(32, 8), gang(32, 4), gang(32, 16), gang(64, 4)],
    c_vector_bytes: 32,
    ..SSE42
};

const AVX2: InstructionSet = InstructionSet {
    names: &["avx2"],
    suffix: "avx2",
    macro_name: "AVX2",
    level: 200,
    features: Features::HASWELL,
    gangs: &[gang(32, 8), gang(32, 4), gang(32, 16), gang(64, 4), gang(8, 32), gang(16, 16)],
    ..AVX1
};

const AVX2_VNNI: InstructionSet = InstructionSet {
    names: &["avx2vnni"],
    suffix: "avx2vnni",
    macro_name: "AVX2VNNI",
    level: 210,
    features: Features::HASWELL.with(Features::AVX_VNNI),
    gangs: &[gang(32, 8), gang(32, 4), gang(32, 16)],
    ..AVX2
};

/// Knights Landing lacks the parts of AVX-512 that the selector counts on, so it gets AVX2 code.
const AVX512_KNL: InstructionSet = InstructionSet {
    names: &["avx512knl"],
    suffix: "avx512knl",
    macro_name: "AVX512KNL",
    level: 500,
    identifying_features: Features::AVX512_ER,
    gangs: &[gang(32, 16)],
    ignores_mask_size: true,
    c_vector_bytes: 64,
    ..AVX2
};

const AVX512_SKX: InstructionSet = InstructionSet {
    names: &["avx512skx"],
    suffix: "avx512skx",
    macro_name: "AVX512SKX",
    level: 510,
    features: Features::SKYLAKE_X,
    gangs: &[gang(1, 16), gang(1, 4), gang(1, 8), gang(1, 32), gang(1, 64)],
    ignores_mask_size: true,
    c_vector_bytes: 64,
    without_widest_suffix: Some("-nozmm"),
    costs: CORE,
    ..AVX2
};

const AVX512_ICL: InstructionSet = InstructionSet {
    names: &["avx512icl"],
    suffix: "avx512icl",
    macro_name: "AVX512ICL",
    level: 520,
    features: Features::ICE_LAKE,
    ..AVX512_SKX
};

const AVX512_SPR: InstructionSet = InstructionSet {
    names: &["avx512spr"],
    suffix: "avx512spr",
    macro_name: "AVX512SPR",
    level: 530,
    features: Features::SAPPHIRE_RAPIDS,
    identifying_features: Features::AVX512_FP16.with(Features::AMX),
    ..AVX512_ICL
};

const AVX512_GNR: InstructionSet = InstructionSet {
    names: &["avx512gnr"],
    suffix: "avx512gnr",
    macro_name: "AVX512GNR",
    level: 540,
    identifying_features: Features::AMX.with(Features::AMX_FP16),
    ..AVX512_SPR
};

const AVX10_2_NVL: InstructionSet = InstructionSet {
    names: &["avx10.2nvl"],
    suffix: "avx10_2nvl",
    macro_name: "AVX10_2NVL",
    level: 1020,
    identifying_features: Features::APX,
    ..AVX512_SPR
};

const AVX10_2_DMR: InstructionSet = InstructionSet {
    names: &["avx10.2dmr", "avx10.2"],
    suffix: "avx10_2dmr",
    macro_name: "AVX10_2DMR",
    level: 1021,
    identifying_features: Features::APX.with(Features::AMX).with(Features::AMX_FP16),
    ..AVX512_SPR
};

/// From the oldest to the newest.
pub(super) static INSTRUCTION_SETS: &[InstructionSet] = &[
    SSE2,
    SSE41,
    SSE42,
    AVX1,
    AVX2,
    AVX2_VNNI,
    AVX512_KNL,
    AVX512_SKX,
    AVX512_ICL,
    AVX512_SPR,
    AVX512_GNR,
    AVX10_2_NVL,
    AVX10_2_DMR,
];

/// Suits both AMD Zen and the Intel parts whose microcode has made gathers slow.
const BLENDED: Costs = Costs {
    load: 2,
    store: 4,
    shuffle: 3,
    permute: 5,
    lane_move: 4,
    gather_lane: 7,
    scatter_lane: 12,
    masked_store: 40,
};
const ZEN: Costs = Costs { shuffle: 2, permute: 6, gather_lane: 8, scatter_lane: 20, masked_store: 72, ..BLENDED };
const CORE: Costs = Costs { shuffle: 4, permute: 4, gather_lane: 6, scatter_lane: 6, masked_store: 5, ..BLENDED };
const GOLDEN_COVE: Costs = Costs { store: 2, shuffle: 2, gather_lane: 2, scatter_lane: 4, ..CORE };

const fn cpu(instruction_set: &'static str, costs: Costs, names: &'static [&'static str]) -> Processor {
    Processor { names, instruction_set, costs: Some(costs) }
}

pub(super) static PROCESSORS: &[Processor] = &[
    Processor { names: &["x86-64", "generic"], instruction_set: "sse2", costs: None },
    cpu("sse2", CORE, &["atom", "bonnell", "core2"]),
    cpu("sse4.1", CORE, &["penryn"]),
    cpu("sse4.2", CORE, &["corei7", "nehalem", "slm", "silvermont"]),
    cpu("avx1", ZEN, &["btver2", "ps4"]),
    cpu("avx1", CORE, &["corei7-avx", "sandybridge", "core-avx-i", "ivybridge"]),
    cpu("avx2", CORE, &["core-avx2", "haswell", "broadwell", "skylake"]),
    cpu("avx2", ZEN, &["znver1", "znver2", "ps5", "znver3"]),
    cpu("avx2vnni", GOLDEN_COVE, &["alderlake", "adl", "meteorlake", "mtl", "arrowlake", "arl", "lunarlake", "lnl"]),
    cpu("avx512knl", CORE, &["knl"]),
    cpu("avx512skx", CORE, &["skx"]),
    cpu("avx512icl", CORE, &["icelake-client", "icl", "icelake-server", "icx", "tigerlake", "tgl"]),
    cpu("avx512icl", ZEN, &["znver4", "znver5"]),
    cpu("avx512spr", GOLDEN_COVE, &["sapphirerapids", "spr"]),
    cpu("avx512gnr", GOLDEN_COVE, &["graniterapids", "gnr"]),
    cpu("avx10.2nvl", GOLDEN_COVE, &["novalake", "nvl"]),
    cpu("avx10.2dmr", GOLDEN_COVE, &["diamondrapids", "dmr"]),
];

/// The likely costs of a processor that is known only by its features.
pub(super) fn guess_costs(features: Features) -> Costs {
    if features.has(Features::AMD) {
        ZEN
    } else if features.has(Features::AVX_VNNI) {
        GOLDEN_COVE
    } else {
        CORE
    }
}

pub(super) fn machine(target: &Target) -> Machine {
    let has_avx512 = target.features.has(Features::AVX512);
    // Narrow AVX-512 gangs exist to keep clear of the 512-bit units.
    let avoids_512_bits = has_avx512 && (target.lanes() < 16 || !target.allowed.widest_registers);
    Machine {
        vector_bytes: if avoids_512_bits { 32 } else { target.features.vector_bytes() },
        vector_registers: if has_avx512 { 32 } else { 16 },
        mask_registers: has_avx512,
        call_mask_bits: target.mask_bits().max(8),
        fma: target.has_fma(),
        truncates_pairs: false,
        gathers: target.allowed.gathers,
        scatters: target.allowed.scatters,
        page_bytes: PAGE_BYTES,
        estimate_bits: if has_avx512 { 14 } else { 11 },
        flush_denormal_bits: FLUSH_DENORMAL_BITS,
        selects: legal::selects,
        features: target.features.with(target.isa().identifying_features).0,
        costs: target.costs,
    }
}
