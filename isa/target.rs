//! Targets and their names. The tables of instruction sets and processors are the back ends' own.

use super::{Architecture, BACKENDS, Backend, Features, Os};
use crate::abi::CConvention;
use crate::ir::{Costs, Machine};
use std::fmt;

/// An instruction set, whose name is the first half of a target's: the `avx2` of `avx2-i32x8`.
#[derive(Debug)]
pub(crate) struct InstructionSet {
    pub(super) backend: &'static dyn Backend,
    /// Its name, and then other spellings.
    pub(super) names: &'static [&'static str],
    /// Ends the names of files and symbols when several targets are built at once.
    pub(crate) suffix: &'static str,
    /// Follows `ISPC_TARGET_` in the macro that is predefined for it.
    pub(crate) macro_name: &'static str,
    /// Orders instruction sets for a dispatcher, and names this one to a program that caps the choice.
    pub(crate) level: u32,
    /// The features that our code may use.
    pub(super) features: Features,
    /// Features that our code does not use, but that a processor must have to count as one of this kind.
    pub(super) identifying_features: Features,
    /// The first is the default.
    pub(super) gangs: &'static [Gang],
    /// Whether the mask's size in a name means nothing, so that `-x16`, `-i8x16` and `-i32x16` are one gang.
    pub(super) ignores_mask_size: bool,
    /// The widest register in which C code for it passes a vector. Our code may use only narrower ones.
    pub(super) c_vector_bytes: u32,
    /// What follows a gang's name, as in `-x16-nozmm`, to keep code out of the widest registers.
    pub(super) without_widest_suffix: Option<&'static str>,
    /// The costs to assume when no processor is named.
    pub(super) costs: Costs,
}

/// The second half of a target's name: the `i32x8` of `avx2-i32x8`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Gang {
    /// The width of a mask's lanes in calls. With mask registers it is 1.
    pub(super) mask_bits: u32,
    pub(super) lanes: u32,
}

/// A processor that `--cpu` can name.
pub(crate) struct Processor {
    pub(super) names: &'static [&'static str],
    /// The name of the best instruction set that it has.
    pub(super) instruction_set: &'static str,
    /// A name such as `generic` stands for no processor in particular, and has no costs of its own.
    pub(super) costs: Option<Costs>,
}

impl InstructionSet {
    fn all() -> impl Iterator<Item = &'static Self> {
        BACKENDS.iter().flat_map(|backend| backend.instruction_sets())
    }

    fn name(&self) -> &'static str {
        self.names[0]
    }

    /// All that a processor must have for a dispatcher, or the target `host`, to choose this instruction set.
    pub(super) fn required_features(&self) -> Features {
        self.features.with(self.identifying_features)
    }

    /// Whether the second half of a target's name, such as `i32x8`, means this gang.
    fn spells(&self, gang: Gang, spelling: &str) -> bool {
        let Some((mask, lanes)) = spelling.split_once('x') else { return false };
        let has_same_mask = if self.ignores_mask_size {
            matches!(mask, "" | "i8" | "i16" | "i32")
        } else {
            mask.strip_prefix('i').is_some_and(|bits| bits.parse() == Ok(gang.mask_bits))
        };
        has_same_mask && lanes.parse() == Ok(gang.lanes)
    }
}

impl Processor {
    fn all() -> impl Iterator<Item = &'static Self> {
        BACKENDS.iter().flat_map(|backend| backend.processors())
    }

    fn named(name: &str) -> Result<&'static Self, String> {
        Self::all().find(|processor| processor.names.contains(&name)).ok_or_else(|| {
            let known: Vec<&str> = Self::all().flat_map(|processor| processor.names).copied().collect();
            format!("unknown CPU `{name}`; the CPUs are {}", known.join(", "))
        })
    }
}

/// All that code is compiled for. It prints as its full name, such as `avx2-i32x8`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Target {
    isa: &'static InstructionSet,
    gang: Gang,
    /// Those of the instruction set, unless some have been switched off.
    pub(super) features: Features,
    pub(super) costs: Costs,
    pub(crate) allowed: Allowed,
    pub(crate) os: Os,
}

/// Parts of an instruction set that a user can switch off because they are slow on some processors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Allowed {
    pub(crate) widest_registers: bool,
    pub(crate) gathers: bool,
    pub(crate) scatters: bool,
}

impl Allowed {
    const ALL: Self = Self { widest_registers: true, gathers: true, scatters: true };
}

impl Target {
    /// An instruction set with its default gang, on the host's system if it has that.
    fn of(isa: &'static InstructionSet) -> Self {
        let systems = isa.backend.systems();
        Self {
            isa,
            gang: isa.gangs[0],
            features: isa.features,
            costs: isa.costs,
            allowed: Allowed::ALL,
            os: if systems.contains(&Os::HOST) { Os::HOST } else { systems[0] },
        }
    }

    /// The best target that this processor runs, tuned for it. If it runs none, this is the first of all.
    pub(crate) fn host() -> Self {
        for backend in BACKENDS {
            let Some(host) = backend.host() else { continue };
            let best = backend.instruction_sets().iter().rfind(|isa| host.features.has(isa.required_features()));
            if let Some(best) = best {
                return Self { costs: host.costs, ..Self::of(best) };
            }
        }
        Self::of(&BACKENDS[0].instruction_sets()[0])
    }

    /// The host's target if it has this architecture, or else the one that every such processor runs.
    pub(crate) fn for_architecture(architecture: Architecture) -> Result<Self, String> {
        let host = Self::host();
        if host.architecture() == architecture {
            return Ok(host);
        }
        let oldest = InstructionSet::all().find(|isa| isa.backend.architecture() == architecture);
        oldest.map(Self::of).ok_or_else(|| architecture.is_left_out())
    }

    /// Reads a name as `--target` takes it. The system is the host's.
    pub(crate) fn parse(name: &str) -> Result<Self, String> {
        let (isa_name, gang_name) = name.split_once('-').unwrap_or((name, ""));
        let default = match InstructionSet::all().find(|isa| isa.names.contains(&isa_name)) {
            Some(isa) => Self::of(isa),
            None if isa_name == "host" => Self::host(),
            None if isa_name == "neon" => return Err(Architecture::Aarch64.is_left_out()),
            None => {
                let known: Vec<&str> = InstructionSet::all().map(InstructionSet::name).collect();
                let known = known.join(", ");
                return Err(format!("unknown target `{name}`; the instruction sets are {known}"));
            }
        };
        let (default, gang_name) =
            match default.isa.without_widest_suffix.and_then(|suffix| gang_name.strip_suffix(suffix)) {
                Some(rest) => (Self { allowed: Allowed { widest_registers: false, ..Allowed::ALL }, ..default }, rest),
                None => (default, gang_name),
            };
        let mut variants = default.with_each_gang();
        let found = match gang_name {
            "" | "auto" => Some(default),
            "x2" => variants.find(|variant| variant.mask_bits() == 32 && variant.lanes() == 2 * default.lanes()),
            _ => variants.find(|variant| default.isa.spells(variant.gang, gang_name)),
        };
        found.ok_or_else(|| {
            let known: Vec<String> = default.with_each_gang().map(|variant| variant.to_string()).collect();
            format!("unknown target `{name}`; {isa_name} has {}", known.join(", "))
        })
    }

    /// Every target, for the host's system.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        InstructionSet::all().flat_map(|isa| Self::of(isa).with_each_gang())
    }

    fn with_each_gang(self) -> impl Iterator<Item = Self> {
        self.isa.gangs.iter().map(move |&gang| Self { gang, ..self })
    }

    /// The default target of a processor, as `--cpu` names it.
    pub(crate) fn for_cpu(cpu: &str) -> Result<Self, String> {
        let processor = Processor::named(cpu)?;
        let target = Self::parse(processor.instruction_set)?;
        Ok(Self { costs: processor.costs.unwrap_or(target.costs), ..target })
    }

    /// The same instructions, chosen by a processor's costs.
    pub(crate) fn tuned_for(self, cpu: &str) -> Result<Self, String> {
        let Some(costs) = Processor::named(cpu)?.costs else { return Ok(self) };
        let best = Self::for_cpu(cpu)?;
        if best.architecture() != self.architecture() || !best.features.has(self.features) {
            return Err(format!("the CPU `{cpu}` cannot run the target `{self}`; its best is `{best}`"));
        }
        Ok(Self { costs, ..self })
    }

    /// The same instructions, chosen by this processor's costs.
    pub(crate) fn tuned_for_host(self) -> Self {
        Self { costs: Self::host().costs, ..self }
    }

    /// The same target on a system that `--target-os` names.
    pub(crate) fn with_os(self, name: &str) -> Result<Self, String> {
        let (os, architecture) = Os::parse(name)?;
        if let Some(other) = architecture.filter(|&named| named != self.architecture()) {
            return Err(format!(
                "`{name}` is a system of {other}, and the target `{self}` is for {}",
                self.architecture()
            ));
        }
        if !self.backend().systems().contains(&os) {
            return Err(format!("the target `{self}` is not supported on `{name}`"));
        }
        Ok(Self { os, ..self })
    }

    /// The same instruction set with the gang of another target, or else with one as wide, if it has either.
    #[cfg(feature = "build")]
    pub(crate) fn with_gang_like(self, other: &Self) -> Self {
        let as_wide = || self.with_each_gang().filter(|variant| variant.lanes() == other.lanes());
        let found = as_wide().find(|variant| variant.mask_bits() == other.mask_bits()).or_else(|| as_wide().next());
        found.unwrap_or(self)
    }

    pub(crate) fn without_fma(self) -> Self {
        Self { features: self.features.without(Features::FMA), ..self }
    }

    pub(crate) fn isa(&self) -> &'static InstructionSet {
        self.isa
    }

    pub(crate) fn backend(&self) -> &'static dyn Backend {
        self.isa.backend
    }

    pub(crate) fn architecture(&self) -> Architecture {
        self.backend().architecture()
    }

    /// Whether one dispatcher could choose between the two.
    pub(crate) fn has_back_end_of(&self, other: &Self) -> bool {
        std::ptr::eq(self.backend().instruction_sets(), other.backend().instruction_sets())
    }

    pub(crate) fn c_convention(&self) -> CConvention {
        self.architecture().c_convention(self.os)
    }

    pub(crate) fn machine(&self) -> Machine {
        self.backend().machine(self)
    }

    /// The gang's size. Where the width is open, the size that fills a register with 32-bit lanes.
    pub(crate) fn lanes(&self) -> u32 {
        self.gang.lanes
    }

    /// The value of `ISPC_MASK_BITS`: 1 with mask registers.
    pub(crate) fn mask_bits(&self) -> u32 {
        self.gang.mask_bits
    }

    /// The value of `TARGET_ELEMENT_WIDTH`: the bytes of the lane type that the target is meant for.
    pub(crate) fn element_bytes(&self) -> u32 {
        if self.mask_bits() == 1 { (self.c_vector_bytes() / self.lanes()).min(4) } else { self.mask_bits() / 8 }
    }

    /// The widest register in which C code for this instruction set passes a vector.
    pub(crate) fn c_vector_bytes(&self) -> u32 {
        self.isa.c_vector_bytes
    }

    pub(crate) fn has_fma(&self) -> bool {
        self.features.has(Features::FMA)
    }

    pub(crate) fn has_random_numbers(&self) -> bool {
        self.features.has(Features::RANDOM)
    }

    /// Whether the target is for this system, and this processor has every instruction that we emit for it.
    pub(crate) fn runs_on_host(&self) -> bool {
        self.os == Os::HOST && self.backend().host().is_some_and(|host| host.features.has(self.features))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (isa, Gang { mask_bits, lanes }) = (self.isa.name(), self.gang);
        if mask_bits == 1 {
            write!(f, "{isa}-x{lanes}")?;
        } else {
            write!(f, "{isa}-i{mask_bits}x{lanes}")?;
        }
        match self.isa.without_widest_suffix {
            Some(suffix) if !self.allowed.widest_registers => f.write_str(suffix),
            _ => Ok(()),
        }
    }
}
