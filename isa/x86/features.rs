//! The features of x86 processors beyond SSE2, and the `cpuid` bits that show them.

use crate::isa::Features;

impl Features {
    /// With SSE3 and SSSE3.
    pub(super) const SSE41: Self = Self(1);
    /// With `popcnt`.
    pub(super) const SSE42: Self = Self(1 << 1);
    pub(super) const AVX: Self = Self(1 << 2);
    /// With F16C, BMI1, BMI2 and `lzcnt`.
    pub(super) const AVX2: Self = Self(1 << 3);
    // Bits 4 and 5 are `FMA` and `RANDOM`, which all back ends share.
    /// F, CD, VL, BW and DQ.
    pub(super) const AVX512: Self = Self(1 << 6);
    /// With VBMI2, BITALG, VPOPCNTDQ and AVX-512's VNNI.
    pub(super) const VBMI: Self = Self(1 << 7);
    pub(super) const AVX_VNNI: Self = Self(1 << 8);

    // These tell processors apart. We emit AMX only where a program asks for it, and nothing of the others.
    pub(super) const AVX512_ER: Self = Self(1 << 9);
    pub(super) const AVX512_FP16: Self = Self(1 << 10);
    pub(super) const AMX_FP16: Self = Self(1 << 11);
    pub(super) const APX: Self = Self(1 << 12);
    /// Tiles, with products of bytes and of `bfloat16`s.
    pub(super) const AMX: Self = Self(1 << 13);
    pub(super) const AMD: Self = Self(1 << 14);

    /// All that come before `AMD`, which are those that [`CPUID_BITS`] describes.
    pub(super) const DETECTABLE: Self = Self(Self::AMD.0 - 1);

    pub(super) const NEHALEM: Self = Self::SSE41.with(Self::SSE42);
    pub(super) const SANDY_BRIDGE: Self = Self::NEHALEM.with(Self::AVX);
    pub(super) const HASWELL: Self = Self::SANDY_BRIDGE.with(Self::AVX2).with(Self::FMA).with(Self::RANDOM);
    pub(super) const SKYLAKE_X: Self = Self::HASWELL.with(Self::AVX512);
    pub(super) const ICE_LAKE: Self = Self::SKYLAKE_X.with(Self::VBMI);
    pub(super) const SAPPHIRE_RAPIDS: Self = Self::ICE_LAKE.with(Self::AVX_VNNI);

    /// Whether there are instructions that add dot products to a register, in either encoding.
    pub(super) fn has_dot_products(self) -> bool {
        self.has(Self::VBMI) || self.has(Self::AVX_VNNI)
    }

    /// The size of the widest register.
    pub(super) fn vector_bytes(self) -> u32 {
        if self.has(Self::AVX512) {
            64
        } else if self.has(Self::AVX) {
            32
        } else {
            16
        }
    }
}

/// One of the four registers that `cpuid` answers in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CpuidRegister {
    Eax,
    Ebx,
    Ecx,
    Edx,
}

/// A word in which the processor or the system describes itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FeatureWord {
    Cpuid {
        leaf: u32,
        subleaf: u32,
        register: CpuidRegister,
    },
    /// `XCR0`, which says which registers the operating system saves.
    SavedState,
}

/// Some bits of one word, all of which must be set for a feature to be there.
pub(super) struct FeatureBits {
    pub(super) feature: Features,
    pub(super) word: FeatureWord,
    pub(super) bits: u32,
}

const fn cpuid(feature: Features, leaf: u32, subleaf: u32, register: CpuidRegister, bits: u32) -> FeatureBits {
    FeatureBits { feature, word: FeatureWord::Cpuid { leaf, subleaf, register }, bits }
}

/// A feature may have several rows, and needs them all. The rows of one word stand together.
pub(super) const CPUID_BITS: &[FeatureBits] = {
    use CpuidRegister::*;
    &[
        cpuid(Features::SSE41, 1, 0, Ecx, 1 | 1 << 9 | 1 << 19),
        cpuid(Features::SSE42, 1, 0, Ecx, 1 << 20 | 1 << 23),
        cpuid(Features::AVX, 1, 0, Ecx, 1 << 28),
        cpuid(Features::AVX2, 1, 0, Ecx, 1 << 29),
        cpuid(Features::FMA, 1, 0, Ecx, 1 << 12),
        cpuid(Features::RANDOM, 1, 0, Ecx, 1 << 30),
        cpuid(Features::AVX2, 7, 0, Ebx, 1 << 3 | 1 << 5 | 1 << 8),
        cpuid(Features::AVX512, 7, 0, Ebx, 1 << 16 | 1 << 17 | 1 << 28 | 1 << 30 | 1 << 31),
        cpuid(Features::AVX512_ER, 7, 0, Ebx, 1 << 27),
        cpuid(Features::VBMI, 7, 0, Ecx, 1 << 1 | 1 << 6 | 1 << 11 | 1 << 12 | 1 << 14),
        cpuid(Features::AVX512_FP16, 7, 0, Edx, 1 << 23),
        cpuid(Features::AMX, 7, 0, Edx, 1 << 22 | 1 << 24 | 1 << 25),
        cpuid(Features::AVX_VNNI, 7, 1, Eax, 1 << 4),
        cpuid(Features::AMX_FP16, 7, 1, Eax, 1 << 21),
        cpuid(Features::APX, 7, 1, Edx, 1 << 21),
        cpuid(Features::AVX2, 0x8000_0001, 0, Ecx, 1 << 5),
        FeatureBits { feature: Features::AVX, word: FeatureWord::SavedState, bits: 0x06 },
        FeatureBits { feature: Features::AVX512, word: FeatureWord::SavedState, bits: 0xe6 },
        FeatureBits { feature: Features::AMX, word: FeatureWord::SavedState, bits: 3 << 17 },
    ]
};
