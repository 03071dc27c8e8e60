//! The stacks that tasks and watched calls run on.
//!
//! The threads are rayon's, and may belong to a pool that the host has made, so their own stacks may be too small.
//! Each stack keeps a coroutine that waits for jobs, as resuming one costs a fraction of starting one.

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::Cell;
use std::mem::ManuallyDrop;

/// Twice what a program's main thread has on Linux and macOS. Only the pages that a task touches take memory.
const STACK_BYTES: usize = 16 << 20;

enum Stop {
    Finished,
    Abandoned,
}

/// A job, with its lifetime forgotten.
struct Job(*mut &'static mut dyn FnMut(&Yielder<Job, Stop>));

/// A stack whose coroutine runs one job after another.
struct Runner {
    coroutine: ManuallyDrop<Coroutine<Job, Stop, ()>>,
    /// The thread's next spare runner.
    next: Option<Box<Runner>>,
}

thread_local! {
    /// A thread needs more than one if it runs other tasks while one of its own waits in `sync`.
    static SPARE_RUNNERS: Cell<Option<Box<Runner>>> = const { Cell::new(None) };
}

fn serve_on(stack: DefaultStack) -> Coroutine<Job, Stop, ()> {
    Coroutine::with_stack(stack, |yielder, mut job: Job| {
        loop {
            // SAFETY: `Runner::run` borrows the job until the coroutine is suspended.
            unsafe { (*job.0)(yielder) };
            job = yielder.suspend(Stop::Finished);
        }
    })
}

impl Runner {
    #[cold]
    fn new() -> Box<Self> {
        let stack = DefaultStack::new(STACK_BYTES).expect("a kernel needs memory for its stack");
        Box::new(Self { coroutine: ManuallyDrop::new(serve_on(stack)), next: None })
    }

    #[inline]
    fn take() -> Box<Self> {
        let pop = |spares: &Cell<Option<Box<Self>>>| {
            let mut first = spares.take()?;
            spares.set(first.next.take());
            Some(first)
        };
        // A thread that is ending has no spare runners any more.
        SPARE_RUNNERS.try_with(pop).ok().flatten().unwrap_or_else(Self::new)
    }

    #[inline]
    fn give_back(mut self: Box<Self>) {
        _ = SPARE_RUNNERS.try_with(|spares| {
            self.next = spares.take();
            spares.set(Some(self));
        });
    }

    /// # Safety
    ///
    /// The job may suspend the coroutine only as `Abandoned`, and when nothing on its stack needs dropping.
    #[inline]
    unsafe fn run(&mut self, mut job: &mut dyn FnMut(&Yielder<Job, Stop>)) {
        if let CoroutineResult::Yield(Stop::Abandoned) = self.coroutine.resume(Job((&raw mut job).cast())) {
            self.restart();
        }
    }

    #[cold]
    fn restart(&mut self) {
        // SAFETY: the coroutine is put back at once, and nothing in between can panic.
        let stack = unsafe { self.take_stack() };
        self.coroutine = ManuallyDrop::new(serve_on(stack));
    }

    /// Ends the coroutine without unwinding it, which a host that aborts on panics could not do.
    ///
    /// # Safety
    ///
    /// The coroutine must not be used again.
    unsafe fn take_stack(&mut self) -> DefaultStack {
        // SAFETY: a coroutine that is waiting for a job, or whose job was abandoned, has nothing to drop.
        unsafe {
            self.coroutine.force_reset();
            ManuallyDrop::take(&mut self.coroutine).into_stack()
        }
    }
}

impl Drop for Runner {
    fn drop(&mut self) {
        // SAFETY: this is the last use.
        drop(unsafe { self.take_stack() });
    }
}

pub(super) fn on_large_stack(task: impl FnOnce()) {
    // SAFETY: the task is never abandoned.
    let Ok(()) = unsafe { on_abandonable_stack::<_, std::convert::Infallible>(|_| task()) };
}

/// Does some work on a large stack. The work gets a function that abandons it, and whose argument is the error.
///
/// # Safety
///
/// When the work calls that function, nothing on its stack may need dropping.
#[inline]
pub(super) unsafe fn on_abandonable_stack<R, E>(work: impl FnOnce(&dyn Fn(E)) -> R) -> Result<R, E> {
    let (mut work, mut result, failure) = (Some(work), None, Cell::new(None));
    let mut job = |yielder: &Yielder<Job, Stop>| {
        let abandon = |error| {
            failure.set(Some(error));
            yielder.suspend(Stop::Abandoned);
        };
        result = work.take().map(|work| work(&abandon));
    };
    let mut runner = Runner::take();
    // SAFETY: the caller has promised that nothing is left to drop.
    unsafe { runner.run(&mut job) };
    runner.give_back();
    result.ok_or_else(|| failure.take().expect("work that has no result was abandoned"))
}
