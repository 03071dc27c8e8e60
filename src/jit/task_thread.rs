//! What a task needs of the thread that runs it: a large stack, and the right floating-point mode.
//!
//! The threads are rayon's, and may belong to a pool that the host has made, so neither can be set up once for all.

use corosensei::stack::DefaultStack;
use std::arch::asm;
use std::cell::RefCell;

/// Twice what a program's main thread has on Linux and macOS. Only the pages that a task touches take memory.
const STACK_BYTES: usize = 16 << 20;

thread_local! {
    /// A thread needs more than one if it runs other tasks while one of its own waits in `sync`.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

pub(super) fn on_large_stack(task: impl FnOnce()) {
    let spare = SPARE_STACKS.with_borrow_mut(Vec::pop);
    let mut stack = spare.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a task needs memory for its stack"));
    corosensei::on_stack(&mut stack, task);
    SPARE_STACKS.with_borrow_mut(|stacks| stacks.push(stack));
}

/// The contents of the register `MXCSR`, which says how floats round and whether denormals are flushed.
#[derive(Clone, Copy)]
pub(super) struct FloatMode(u32);

impl FloatMode {
    /// The mode that Rust code is compiled for.
    pub(super) const DEFAULT: Self = Self(0x1f80);

    pub(super) fn current() -> Self {
        let mut bits = 0;
        // SAFETY: this writes only `bits`.
        unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut bits, options(nostack, preserves_flags)) };
        Self(bits)
    }

    fn set(self) {
        // SAFETY: the bits are those that the register has held before, or the default ones.
        unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const self.0, options(nostack)) };
    }

    /// Does some work in this mode, and then goes back to the thread's own.
    pub(super) fn during(self, work: impl FnOnce()) {
        let own = Self::current();
        self.set();
        work();
        own.set();
    }
}
