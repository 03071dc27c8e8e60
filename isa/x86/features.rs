//! Processor features, and the `cpuid` bits that show them.

/// A set of features beyond SSE2.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Features(pub(crate) u64);

impl Features {
    pub(crate) const NONE: Self = Self(0);
    /// With SSE3 and SSSE3.
    pub(crate) const SSE41: Self = Self(1);
    /// With `popcnt`.
    pub(crate) const SSE42: Self = Self(1 << 1);
    pub(crate) const AVX: Self = Self(1 << 2);
    /// With F16C, BMI1, BMI2 and `lzcnt`.
    pub(crate) const AVX2: Self = Self(1 << 3);
    pub(crate) const FMA: Self = Self(1 << 4);
    pub(crate) const RDRAND: Self = Self(1 << 5);
    /// F, CD, VL, BW and DQ.
    pub(crate) const AVX512: Self = Self(1 << 6);
    /// With VBMI2, BITALG and VPOPCNTDQ.
    pub(crate) const VBMI: Self = Self(1 << 7);

    // These only tell processors apart.
    pub(crate) const AVX_VNNI: Self = Self(1 << 8);
    pub(crate) const AVX512_ER: Self = Self(1 << 9);
    pub(crate) const AVX512_FP16: Self = Self(1 << 10);
    pub(crate) const AMX_FP16: Self = Self(1 << 11);
    pub(crate) const APX: Self = Self(1 << 12);
    pub(crate) const AMD: Self = Self(1 << 13);

    /// Those that [`CPUID_BITS`] describes.
    pub(crate) const DETECTABLE: Self = Self(Self::AMD.0 - 1);
    pub(crate) const NEHALEM: Self = Self::SSE41.with(Self::SSE42);
    pub(crate) const SANDY_BRIDGE: Self = Self::NEHALEM.with(Self::AVX);
    pub(crate) const HASWELL: Self = Self::SANDY_BRIDGE.with(Self::AVX2).with(Self::FMA).with(Self::RDRAND);
    pub(crate) const SKYLAKE_X: Self = Self::HASWELL.with(Self::AVX512);
    pub(crate) const ICE_LAKE: Self = Self::SKYLAKE_X.with(Self::VBMI);

    pub(crate) const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// Whether all of `other` is here.
    pub(crate) fn has(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    /// Asks the standard library, which remembers the answers: `cpuid` is slow in a virtual machine.
    #[cfg(target_arch = "x86_64")]
    pub(crate) fn of_host() -> Self {
        macro_rules! all {
            ($($name:tt)*) => { $(std::arch::is_x86_feature_detected!($name))&&* };
        }
        let found = [
            (Self::SSE41, all!("sse3" "ssse3" "sse4.1")),
            (Self::SSE42, all!("sse4.2" "popcnt")),
            (Self::AVX, all!("avx")),
            (Self::AVX2, all!("avx2" "f16c" "bmi1" "bmi2" "lzcnt")),
            (Self::FMA, all!("fma")),
            (Self::RDRAND, all!("rdrand")),
            (Self::AVX512, all!("avx512f" "avx512cd" "avx512vl" "avx512bw" "avx512dq")),
            (Self::VBMI, all!("avx512vbmi" "avx512vbmi2" "avx512bitalg" "avx512vpopcntdq")),
            (Self::AVX_VNNI, all!("avxvnni")),
            (Self::AVX512_FP16, all!("avx512fp16")),
            (Self::AMD, all!("sse4a")),
        ];
        found.into_iter().filter(|&(_, present)| present).fold(Self::NONE, |all, (feature, _)| all.with(feature))
    }

    #[cfg(not(target_arch = "x86_64"))]
    pub(crate) fn of_host() -> Self {
        Self::NONE
    }
}

/// A word that the processor describes itself in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Word {
    /// The register counts from `eax` to `edx`.
    Cpuid { leaf: u32, subleaf: u32, register: u8 },
    /// `XCR0`: which registers the operating system saves.
    SavedState,
}

const fn cpuid(leaf: u32, subleaf: u32, register: char) -> Word {
    Word::Cpuid { leaf, subleaf, register: register as u8 - b'a' }
}

/// A feature is there if all of its bits are set, in each of its rows.
pub(crate) const CPUID_BITS: &[(Word, u32, Features)] = &[
    (cpuid(1, 0, 'c'), 1 | 1 << 9 | 1 << 19, Features::SSE41),
    (cpuid(1, 0, 'c'), 1 << 20 | 1 << 23, Features::SSE42),
    (cpuid(1, 0, 'c'), 1 << 28, Features::AVX),
    (cpuid(1, 0, 'c'), 1 << 29, Features::AVX2),
    (cpuid(1, 0, 'c'), 1 << 12, Features::FMA),
    (cpuid(1, 0, 'c'), 1 << 30, Features::RDRAND),
    (cpuid(7, 0, 'b'), 1 << 3 | 1 << 5 | 1 << 8, Features::AVX2),
    (cpuid(7, 0, 'b'), 1 << 16 | 1 << 17 | 1 << 28 | 1 << 30 | 1 << 31, Features::AVX512),
    (cpuid(7, 0, 'b'), 1 << 27, Features::AVX512_ER),
    (cpuid(7, 0, 'c'), 1 << 1 | 1 << 6 | 1 << 12 | 1 << 14, Features::VBMI),
    (cpuid(7, 0, 'd'), 1 << 23, Features::AVX512_FP16),
    (cpuid(7, 1, 'a'), 1 << 4, Features::AVX_VNNI),
    (cpuid(7, 1, 'a'), 1 << 21, Features::AMX_FP16),
    (cpuid(7, 1, 'd'), 1 << 21, Features::APX),
    (cpuid(0x8000_0001, 0, 'c'), 1 << 5, Features::AVX2),
    (Word::SavedState, 0x06, Features::AVX),
    (Word::SavedState, 0xe6, Features::AVX512),
];
