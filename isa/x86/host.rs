//! What runs on an x86 processor rather than compiles for one: its features, its floating-point mode, and its tiles.

use super::features::{CPUID_BITS, FeatureBits, FeatureWord};
use crate::isa::Features;
use std::arch::x86_64::{__cpuid_count, _xgetbv, CpuidResult};
use std::arch::{asm, is_x86_feature_detected};
use std::sync::LazyLock;

/// Asks the standard library, which remembers the answers: `cpuid` is slow in a virtual machine.
pub(super) fn features() -> Features {
    macro_rules! has_all {
        ($($name:tt),*) => { $(is_x86_feature_detected!($name))&&* };
    }
    let answers = [
        (Features::SSE41, has_all!("sse3", "ssse3", "sse4.1")),
        (Features::SSE42, has_all!("sse4.2", "popcnt")),
        (Features::AVX, has_all!("avx")),
        (Features::AVX2, has_all!("avx2", "f16c", "bmi1", "bmi2", "lzcnt")),
        (Features::FMA, has_all!("fma")),
        (Features::RANDOM, has_all!("rdrand")),
        (Features::AVX512, has_all!("avx512f", "avx512cd", "avx512vl", "avx512bw", "avx512dq")),
        (Features::VBMI, has_all!("avx512vbmi", "avx512vbmi2", "avx512bitalg", "avx512vpopcntdq", "avx512vnni")),
        (Features::AVX_VNNI, has_all!("avxvnni")),
        (Features::AVX512_FP16, has_all!("avx512fp16")),
        // Only AMD's processors have SSE4a.
        (Features::AMD, has_all!("sse4a")),
    ];
    let mut features = Features::NONE;
    for (feature, is_present) in answers {
        if is_present {
            features = features.with(feature);
        }
    }
    if features.has(Features::AVX512_FP16) { features.with(*TILE_FEATURES) } else { features }
}

/// The standard library cannot be asked about these.
static TILE_FEATURES: LazyLock<Features> = LazyLock::new(|| {
    let is_present = |row: &FeatureBits| {
        let word = match row.word {
            FeatureWord::Cpuid { leaf, subleaf, register } => {
                let CpuidResult { eax, ebx, ecx, edx } = __cpuid_count(leaf, subleaf);
                [eax, ebx, ecx, edx][register as usize]
            }
            // SAFETY: this runs only on a processor with AVX-512, for which the system has turned the instruction on.
            FeatureWord::SavedState => unsafe { _xgetbv(0) as u32 },
        };
        word & row.bits == row.bits
    };
    let has = |&feature: &Features| CPUID_BITS.iter().filter(|row| row.feature == feature).all(is_present);
    [Features::AMX, Features::AMX_FP16].into_iter().take_while(has).fold(Features::NONE, Features::with)
});

/// Linux stops a process that uses tiles without asking first, since they make each signal's frame larger.
pub(super) fn ask_for_tiles() -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        const REQUEST_PERMISSION: libc::c_long = 0x1023;
        const TILE_DATA: libc::c_long = 18;
        // SAFETY: this request takes no pointer, and changes only what the process may do.
        if unsafe { libc::syscall(libc::SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) } != 0 {
            return Err(std::io::Error::last_os_error());
        }
    }
    Ok(())
}

/// The contents of the register `MXCSR`, which says how floats round and whether denormals are flushed.
#[derive(Clone, Copy)]
pub(crate) struct FloatMode(u32);

impl FloatMode {
    /// The mode that Rust code is compiled for.
    pub(crate) const DEFAULT: Self = Self(0x1f80);

    pub(crate) fn current() -> Self {
        let mut bits = 0;
        // SAFETY: this writes only `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        Self(bits)
    }

    pub(crate) fn set(self) {
        // SAFETY: the bits are those that the register has held before, or the default ones.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack)) };
    }
}

/// The assembly text of a jump to the operand `function`, for [`task_system!`](crate::task_system).
#[doc(hidden)]
#[macro_export]
macro_rules! jump_to_function {
    () => {
        "jmp {function}"
    };
}
