//! The tables of targets: instruction sets with their gangs, and processors with their costs.

use super::features::Features;
use super::legal;
use crate::ir::{Costs, Machine};
use crate::isa::Os;
use std::fmt;

/// An instruction set, as a target's name begins.
#[derive(Debug)]
pub(crate) struct Isa {
    /// Its name, then other spellings.
    names: &'static [&'static str],
    /// Ends the names of files and symbols when several targets are built at once.
    pub(crate) suffix: &'static str,
    /// Follows `ISPC_TARGET_` in the macro that is predefined for it.
    pub(crate) macro_name: &'static str,
    /// Orders instruction sets for a dispatcher, and names this one to a program that caps its choice.
    pub(crate) level: u32,
    /// What we emit for it.
    pub(crate) features: Features,
    /// What else a processor must have for a dispatcher to choose it.
    pub(crate) marks: Features,
    /// Each gang as its mask's bits and its lanes. The first is the default.
    gangs: &'static [(u32, u32)],
}

const fn isa(
    level: u32,
    names: &'static [&'static str],
    (suffix, macro_name): (&'static str, &'static str),
    (features, marks): (Features, Features),
    gangs: &'static [(u32, u32)],
) -> Isa {
    Isa { names, suffix, macro_name, level, features, marks, gangs }
}

const SSE4_GANGS: &[(u32, u32)] = &[(32, 4), (32, 8), (8, 16), (16, 8)];
const AVX2_GANGS: &[(u32, u32)] = &[(32, 8), (32, 4), (32, 16), (64, 4), (8, 32), (16, 16)];
/// With mask registers, a mask's lane is one bit.
const AVX512_GANGS: &[(u32, u32)] = &[(1, 16), (1, 4), (1, 8), (1, 32), (1, 64)];

/// From the oldest to the newest, which is the order of a dispatcher's preference.
static ISAS: [Isa; 13] = {
    use Features as F;
    [
        isa(20, &["sse2"], ("sse2", "SSE2"), (F::NONE, F::NONE), &[(32, 4), (32, 8)]),
        isa(41, &["sse4.1"], ("sse4", "SSE4"), (F::SSE41, F::NONE), SSE4_GANGS),
        isa(42, &["sse4.2", "sse4"], ("sse4", "SSE4"), (F::NEHALEM, F::NONE), SSE4_GANGS),
        isa(100, &["avx1", "avx"], ("avx", "AVX"), (F::SANDY_BRIDGE, F::NONE), &[(32, 8), (32, 4), (32, 16), (64, 4)]),
        isa(200, &["avx2"], ("avx2", "AVX2"), (F::HASWELL, F::NONE), AVX2_GANGS),
        isa(210, &["avx2vnni"], ("avx2vnni", "AVX2VNNI"), (F::HASWELL, F::AVX_VNNI), &[(32, 8), (32, 4), (32, 16)]),
        isa(500, &["avx512knl"], ("avx512knl", "AVX512KNL"), (F::HASWELL, F::AVX512_ER), &[(32, 16)]),
        isa(510, &["avx512skx"], ("avx512skx", "AVX512SKX"), (F::SKYLAKE_X, F::NONE), AVX512_GANGS),
        isa(520, &["avx512icl"], ("avx512icl", "AVX512ICL"), (F::ICE_LAKE, F::NONE), AVX512_GANGS),
        isa(530, &["avx512spr"], ("avx512spr", "AVX512SPR"), (F::ICE_LAKE, F::AVX512_FP16), AVX512_GANGS),
        isa(540, &["avx512gnr"], ("avx512gnr", "AVX512GNR"), (F::ICE_LAKE, F::AMX_FP16), AVX512_GANGS),
        isa(1020, &["avx10.2nvl"], ("avx10_2nvl", "AVX10_2NVL"), (F::ICE_LAKE, F::APX), AVX512_GANGS),
        isa(
            1021,
            &["avx10.2dmr", "avx10.2"],
            ("avx10_2dmr", "AVX10_2DMR"),
            (F::ICE_LAKE, F::APX.with(F::AMX_FP16)),
            AVX512_GANGS,
        ),
    ]
};

impl Isa {
    pub(crate) fn name(&self) -> &'static str {
        self.names[0]
    }

    fn named(name: &str) -> Option<&'static Isa> {
        ISAS.iter().find(|isa| isa.names.contains(&name))
    }
}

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

/// Each processor's names, the best instruction set that it has, and its costs.
const CPUS: &[(&[&str], &str, Costs)] = &[
    (&["x86-64", "generic"], "sse2", BLENDED),
    (&["atom", "bonnell", "core2"], "sse2", CORE),
    (&["penryn"], "sse4.1", CORE),
    (&["corei7", "nehalem", "slm", "silvermont"], "sse4.2", CORE),
    (&["btver2", "ps4"], "avx1", ZEN),
    (&["corei7-avx", "sandybridge", "core-avx-i", "ivybridge"], "avx1", CORE),
    (&["core-avx2", "haswell", "broadwell", "skylake"], "avx2", CORE),
    (&["znver1", "znver2", "ps5", "znver3"], "avx2", ZEN),
    (&["alderlake", "adl", "meteorlake", "mtl", "arrowlake", "arl", "lunarlake", "lnl"], "avx2vnni", GOLDEN_COVE),
    (&["knl"], "avx512knl", CORE),
    (&["skx"], "avx512skx", CORE),
    (&["icelake-client", "icl", "icelake-server", "icx", "tigerlake", "tgl"], "avx512icl", CORE),
    (&["znver4", "znver5"], "avx512icl", ZEN),
    (&["sapphirerapids", "spr"], "avx512spr", GOLDEN_COVE),
    (&["graniterapids", "gnr"], "avx512gnr", GOLDEN_COVE),
    (&["novalake", "nvl"], "avx10.2nvl", GOLDEN_COVE),
    (&["diamondrapids", "dmr"], "avx10.2dmr", GOLDEN_COVE),
];

/// All that code is compiled for. It prints as its full name, such as `avx2-i32x8`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    isa: &'static Isa,
    mask_bits: u32,
    lanes: u32,
    open_width: bool,
    pub(crate) features: Features,
    pub(crate) costs: Costs,
    pub(crate) os: Os,
}

impl Target {
    fn of(isa: &'static Isa) -> Self {
        let (mask_bits, lanes) = isa.gangs[0];
        let costs = if isa.features.has(Features::AVX512) { CORE } else { BLENDED };
        Self { isa, mask_bits, lanes, open_width: false, features: isa.features, costs, os: Os::HOST }
    }

    /// The best target that this processor runs, tuned for it.
    pub(crate) fn host() -> Self {
        let found = Features::of_host();
        let best = ISAS.iter().rfind(|isa| found.has(isa.features.with(isa.marks))).unwrap_or(&ISAS[0]);
        let costs = if found.has(Features::AMD) {
            ZEN
        } else if found.has(Features::AVX_VNNI) {
            GOLDEN_COVE
        } else {
            CORE
        };
        Self { costs, ..Self::of(best) }
    }

    /// Reads a name as `--target` takes it. The system is the host's.
    pub(crate) fn parse(name: &str) -> Result<Self, String> {
        let (isa, gang) = name.split_once('-').unwrap_or((name, ""));
        let target = match Isa::named(isa) {
            Some(isa) => Self::of(isa),
            None if isa == "host" => Self::host(),
            None => {
                let known: Vec<_> = ISAS.iter().map(Isa::name).collect();
                return Err(format!(
                    "unknown target `{name}`; the instruction sets are {}, all x86-64",
                    known.join(", ")
                ));
            }
        };
        let gangs = target.isa.gangs.iter().map(|&(mask_bits, lanes)| Self { mask_bits, lanes, ..target });
        let found = match gang {
            "" => Some(target),
            "auto" => Some(target.with_open_width()),
            "x2" => gangs.clone().find(|other| other.mask_bits == 32 && other.lanes == 2 * target.lanes),
            _ => gangs.clone().find(|other| other.is_spelled(gang)),
        };
        found.ok_or_else(|| {
            let known: Vec<_> = gangs.map(|other| other.to_string()).collect();
            format!("unknown target `{name}`; {isa} has {}", known.join(", "))
        })
    }

    /// Whether a name's second half means this gang. AVX-512 names once had mask sizes, which meant nothing.
    fn is_spelled(&self, gang: &str) -> bool {
        let Some((mask, lanes)) = gang.split_once('x') else { return false };
        let same_mask = if self.isa.name().starts_with("avx512") || self.mask_bits == 1 {
            matches!(mask, "" | "i8" | "i16" | "i32")
        } else {
            mask.strip_prefix('i').is_some_and(|bits| bits.parse() == Ok(self.mask_bits))
        };
        same_mask && lanes.parse() == Ok(self.lanes)
    }

    /// Every target, for the host's system.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        ISAS.iter()
            .flat_map(|isa| isa.gangs.iter().map(|&(mask_bits, lanes)| Self { mask_bits, lanes, ..Self::of(isa) }))
    }

    /// The default target of a processor, as `--cpu` names it.
    pub(crate) fn for_cpu(cpu: &str) -> Result<Self, String> {
        let (_, isa, costs) = CPUS.iter().find(|(names, ..)| names.contains(&cpu)).ok_or_else(|| {
            format!("unknown CPU `{cpu}`; the CPUs are {}", Self::cpu_names().collect::<Vec<_>>().join(", "))
        })?;
        Ok(Self { costs: *costs, ..Self::parse(isa)? })
    }

    pub(crate) fn cpu_names() -> impl Iterator<Item = &'static str> {
        CPUS.iter().flat_map(|(names, ..)| names.iter().copied())
    }

    /// The same instructions, chosen by a processor's costs.
    pub(crate) fn tuned_for(self, cpu: &str) -> Result<Self, String> {
        let best = Self::for_cpu(cpu)?;
        match cpu {
            "x86-64" | "generic" => Ok(self),
            _ if best.features.has(self.features) => Ok(Self { costs: best.costs, ..self }),
            _ => Err(format!("the CPU `{cpu}` cannot run the target `{self}`; its best is `{best}`")),
        }
    }

    /// The same instructions, chosen by this processor's costs.
    pub(crate) fn tuned_for_host(self) -> Self {
        Self { costs: Self::host().costs, ..self }
    }

    pub(crate) fn with_os(self, os: Os) -> Self {
        Self { os, ..self }
    }

    pub(crate) fn with_open_width(self) -> Self {
        Self { open_width: true, ..self }
    }

    pub(crate) fn without_fma(self) -> Self {
        Self { features: self.features.without(Features::FMA), ..self }
    }

    /// The same target with a gang of another size, a power of two.
    pub(crate) fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub(crate) fn isa(&self) -> &'static Isa {
        self.isa
    }

    /// The gang's size. Where the width is open, the size that fills a register with 32-bit lanes.
    pub(crate) fn lanes(&self) -> u32 {
        self.lanes
    }

    /// Whether the name was like `avx2-auto`, which lets each kernel have a width of its own.
    pub(crate) fn has_open_width(&self) -> bool {
        self.open_width
    }

    /// The value of `ISPC_MASK_BITS`: 1 with mask registers.
    pub(crate) fn mask_bits(&self) -> u32 {
        self.mask_bits
    }

    /// The value of `TARGET_ELEMENT_WIDTH`: the bytes of the lane type that the target is meant for.
    pub(crate) fn element_bytes(&self) -> u32 {
        if self.mask_bits == 1 { (64 / self.lanes).min(4) } else { self.mask_bits / 8 }
    }

    /// The widest register of the instruction set that was asked for. We may use only narrower ones.
    pub(crate) fn c_vector_bytes(&self) -> u32 {
        const FIRST_AVX512_LEVEL: u32 = 500;
        if self.isa().level >= FIRST_AVX512_LEVEL { 64 } else { self.machine().vector_bytes }
    }

    pub(crate) fn has_fma(&self) -> bool {
        self.features.has(Features::FMA)
    }

    pub(crate) fn has_rdrand(&self) -> bool {
        self.features.has(Features::RDRAND)
    }

    /// Whether this processor has every instruction that we emit for the target.
    pub(crate) fn runs_on_host(&self) -> bool {
        cfg!(target_arch = "x86_64") && Features::of_host().has(self.features)
    }

    pub(crate) fn machine(&self) -> Machine {
        let avx512 = self.features.has(Features::AVX512);
        let vector_bytes = match self.features.has(Features::AVX) {
            // Narrow AVX-512 gangs exist to keep clear of the 512-bit units.
            true if avx512 && self.lanes >= 16 => 64,
            true => 32,
            false => 16,
        };
        Machine {
            vector_bytes,
            vector_registers: if avx512 { 32 } else { 16 },
            mask_registers: avx512,
            call_mask_bits: self.mask_bits.max(8),
            fma: self.has_fma(),
            selects: legal::selects,
            features: self.features.0,
            costs: self.costs,
        }
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let isa = self.isa.name();
        match self.mask_bits {
            _ if self.open_width => write!(f, "{isa}-auto"),
            1 => write!(f, "{isa}-x{}", self.lanes),
            bits => write!(f, "{isa}-i{bits}x{}", self.lanes),
        }
    }
}
