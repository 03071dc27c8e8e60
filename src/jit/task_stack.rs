//! The stacks that tasks and watched calls run on.
//!
//! The threads are rayon's, and may belong to a pool that the host has made, so their own stacks may be too small.

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::RefCell;

/// Twice what a program's main thread has on Linux and macOS. Only the pages that a task touches take memory.
const STACK_BYTES: usize = 16 << 20;

thread_local! {
    /// A thread needs more than one if it runs other tasks while one of its own waits in `sync`.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

fn take_stack() -> DefaultStack {
    // A thread that is ending has no spare stacks any more.
    let spare = SPARE_STACKS.try_with(|stacks| stacks.borrow_mut().pop()).ok().flatten();
    spare.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("a kernel needs memory for its stack"))
}

fn give_back(stack: DefaultStack) {
    _ = SPARE_STACKS.try_with(|stacks| stacks.borrow_mut().push(stack));
}

pub(super) fn on_large_stack(task: impl FnOnce()) {
    let mut stack = take_stack();
    corosensei::on_stack(&mut stack, task);
    give_back(stack);
}

/// Does some work on a large stack. The work gets a function that abandons it, and whose argument is the error.
///
/// # Safety
///
/// When the work calls that function, nothing on its stack may need dropping.
#[inline]
pub(super) unsafe fn on_abandonable_stack<R, E>(work: impl FnOnce(&dyn Fn(E)) -> R) -> Result<R, E> {
    let body = |yielder: &Yielder<(), E>, ()| work(&|error| yielder.suspend(error));
    // SAFETY: the coroutine ends before this function returns, so whatever it borrows outlives it.
    let mut coroutine = unsafe { Coroutine::with_stack_unchecked(take_stack(), body) };
    let outcome = match coroutine.resume(()) {
        CoroutineResult::Return(result) => Ok(result),
        CoroutineResult::Yield(error) => {
            // SAFETY: the caller has promised that nothing is left to drop.
            unsafe { coroutine.force_reset() };
            Err(error)
        }
    };
    give_back(coroutine.into_stack());
    outcome
}
