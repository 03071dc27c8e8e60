//! What runs on an Arm processor rather than compiles for one: its floating-point mode.

use std::arch::asm;

/// The contents of the register `FPCR`, which says how floats round and whether denormals are flushed.
#[derive(Clone, Copy)]
pub(crate) struct FloatMode(u64);

impl FloatMode {
    /// The mode that Rust code is compiled for.
    pub(crate) const DEFAULT: Self = Self(0);

    pub(crate) fn current() -> Self {
        let bits;
        // SAFETY: this only reads the register.
        unsafe { asm!("mrs {}, fpcr", out(reg) bits, options(nostack, preserves_flags)) };
        Self(bits)
    }

    pub(crate) fn set(self) {
        // SAFETY: the bits are those that the register has held before, or the default ones.
        unsafe { asm!("msr fpcr, {}", in(reg) self.0, options(nostack)) };
    }
}

/// The assembly text of a jump to the operand `function`, for [`task_system!`](crate::task_system).
#[doc(hidden)]
#[macro_export]
macro_rules! jump_to_function {
    () => {
        "b {function}"
    };
}
