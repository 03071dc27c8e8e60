//! What runs on an x86 processor rather than compiles for one: its features, and its floating-point mode.

use crate::isa::Features;
use std::arch::{asm, is_x86_feature_detected};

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
    features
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
