//! The stacks that tasks run on.
//!
//! The threads are rayon's, and may belong to a pool that the host has made, so their own stacks may be too small.

use corosensei::stack::DefaultStack;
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
