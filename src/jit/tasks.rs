//! `launch` and `sync` on rayon: the three functions of ispc's task interface.
//!
//! A launch is only noted. The `sync` that must follow runs all of its function's tasks, and lends its own
//! thread to them, so tasks can launch tasks.

use super::failure;
use super::task_stack::on_large_stack;
use crate::isa::FloatMode;
use crate::source::report::Error;
use rayon::prelude::*;
use std::cell::RefCell;

/// A task's function. It takes the address of its arguments, `threadIndex` and `threadCount`, `taskIndex` and
/// `taskCount`, its index in each of three dimensions, and the count in each.
pub type Task = unsafe extern "C" fn(*mut u8, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32);

struct Launch {
    task: Task,
    /// The address of its arguments.
    data: usize,
    counts: [i32; 3],
    /// That of the launching function, so that a result does not depend on which thread runs the task.
    float_mode: FloatMode,
    /// Whether the launching function runs in a watched call, to which a task's failure then goes.
    is_watched: bool,
}

/// What one call of a function has launched since it last synchronised.
#[derive(Default)]
pub struct Group {
    launches: Vec<Launch>,
    /// The memory that `alloc` has given out, which is freed at the `sync`.
    arguments: Vec<Vec<u8>>,
}

thread_local! {
    /// The groups of this thread's watched calls that have had no `sync` yet.
    static OPEN_GROUPS: RefCell<Vec<*mut Group>> = const { RefCell::new(Vec::new()) };
}

#[inline]
pub(super) fn count_open_groups() -> usize {
    OPEN_GROUPS.try_with(|groups| groups.borrow().len()).unwrap_or(0)
}

/// Frees all open groups but the first ones. A kernel that has failed will never start their tasks.
pub(super) fn drop_open_groups(kept: usize) {
    for group in OPEN_GROUPS.try_with(|groups| groups.borrow_mut().split_off(kept)).unwrap_or_default() {
        // SAFETY: the group came from a box, and the function that had its handle is gone.
        drop(unsafe { Box::from_raw(group) });
    }
}

/// The group that a function's handle names, which is made on first use.
///
/// # Safety
///
/// `handle` points to null, or to what an earlier call left there and no `sync` has been given.
unsafe fn group<'a>(handle: *mut *mut Group) -> &'a mut Group {
    // SAFETY: the handle is a local of the launching function, so only this thread uses it.
    unsafe {
        if (*handle).is_null() {
            *handle = Box::into_raw(Box::default());
            if failure::is_watched() {
                _ = OPEN_GROUPS.try_with(|groups| groups.borrow_mut().push(*handle));
            }
        }
        &mut **handle
    }
}

/// Gives memory for a launch's arguments.
///
/// # Safety
///
/// Only compiled code may call it, as `ISPCAlloc`.
pub unsafe extern "C" fn alloc(handle: *mut *mut Group, size: i64, align: i32) -> *mut u8 {
    let mut bytes = vec![0; size as usize + align as usize];
    let start = bytes.as_mut_ptr().map_addr(|address| address.next_multiple_of(align.max(1) as usize));
    // SAFETY: compiled code keeps to the interface.
    unsafe { group(handle) }.arguments.push(bytes);
    start
}

/// Notes a launch of `x * y * z` tasks.
///
/// # Safety
///
/// Only compiled code may call it, as `ISPCLaunch`.
pub unsafe extern "C" fn launch(handle: *mut *mut Group, task: Task, data: *mut u8, x: i32, y: i32, z: i32) {
    let counts = [x, y, z].map(|count| count.max(0));
    let launch = Launch {
        task,
        data: data.expose_provenance(),
        counts,
        float_mode: FloatMode::current(),
        is_watched: failure::is_watched(),
    };
    // SAFETY: compiled code keeps to the interface.
    unsafe { group(handle) }.launches.push(launch);
}

/// Runs all the tasks of a group, and frees it.
///
/// # Safety
///
/// Only compiled code may call it, as `ISPCSync`.
pub unsafe extern "C" fn sync(handle: *mut Group) {
    if handle.is_null() {
        return;
    }
    _ = OPEN_GROUPS.try_with(|groups| groups.borrow_mut().retain(|&open| open != handle));
    // SAFETY: the handle came from `group`, and compiled code forgets it after this call.
    let group = unsafe { Box::from_raw(handle) };
    let mut outcome = Ok(());
    // While it waits, this thread may run any of the host's jobs, or start the pool's threads, which inherit its mode.
    in_float_mode(FloatMode::DEFAULT, || {
        // Inside a scope every task runs on one of the pool's threads, and so has a thread index.
        outcome = rayon::scope(|_| group.launches.par_iter().try_for_each(Launch::run));
    });
    drop(group);
    if let Err(error) = outcome {
        failure::raise(*error);
    }
}

/// Does some work in a float mode, and then goes back to the thread's own.
fn in_float_mode(mode: FloatMode, work: impl FnOnce()) {
    let own = FloatMode::current();
    mode.set();
    work();
    own.set();
}

impl Launch {
    /// Once a task has failed, the others need not start.
    fn run(&self) -> Result<(), Box<Error>> {
        let [nx, ny, nz] = self.counts;
        let count = nx.saturating_mul(ny).saturating_mul(nz);
        // Tasks are few and uneven, so each can be stolen by itself.
        (0..count).into_par_iter().with_max_len(1).try_for_each(|index| {
            let thread = rayon::current_thread_index().unwrap_or(0) as i32;
            let threads = rayon::current_num_threads() as i32;
            let (x, y, z) = (index % nx, index / nx % ny, index / (nx * ny));
            let data = std::ptr::with_exposed_provenance_mut(self.data);
            // SAFETY: the launching function waits in `sync`, so the task's code and arguments are alive.
            let task = || unsafe { (self.task)(data, thread, threads, index, count, x, y, z, nx, ny, nz) };
            if self.is_watched {
                // SAFETY: the task and the saved mode need no dropping.
                return unsafe { failure::watched(true, || in_float_mode(self.float_mode, task)) };
            }
            failure::unwatched(|| on_large_stack(|| in_float_mode(self.float_mode, task)));
            Ok(())
        })
    }
}

/// Defines `ISPCAlloc`, `ISPCLaunch` and `ISPCSync` on rayon, for kernels with tasks that were compiled ahead of
/// time. Any number of crates in a program may use it. The JIT needs no such thing.
#[macro_export]
macro_rules! task_system {
    () => {
        const _: () = {
            mod task_system {
                $crate::merged_function!("ISPCAlloc", $crate::tasks::alloc);
                $crate::merged_function!("ISPCLaunch", $crate::tasks::launch);
                $crate::merged_function!("ISPCSync", $crate::tasks::sync);

                // A linker reads a crate's object only if something needs it, and may meet the kernels too late to
                // know that. `#[used]` makes it needed.
                #[used]
                static KEPT: unsafe extern "C" fn(*mut $crate::tasks::Group) = $crate::tasks::sync;
            }
        };
    };
}

/// Defines a C function that jumps to a Rust one, such that the linker keeps one of several definitions.
/// Stable Rust can say that only in assembly. `.ifndef` is for definitions that end up in one object.
#[doc(hidden)]
#[macro_export]
macro_rules! merged_function {
    ($name:literal, $function:path) => {
        #[cfg(windows)]
        $crate::merged_function!(@define $name, $function, [
            ::core::concat!(".section .text$", $name, ",\"xr\",discard,", $name),
            ::core::concat!(".globl ", $name)
        ]);
        #[cfg(target_vendor = "apple")]
        $crate::merged_function!(@define ::core::concat!("_", $name), $function, [
            ".text",
            ::core::concat!(".globl _", $name),
            ::core::concat!(".weak_definition _", $name)
        ]);
        #[cfg(not(any(windows, target_vendor = "apple")))]
        $crate::merged_function!(@define $name, $function, [
            ::core::concat!(".section .text.", $name, ",\"ax\",@progbits"),
            ::core::concat!(".weak ", $name),
            ::core::concat!(".type ", $name, ",@function")
        ]);
    };
    (@define $symbol:expr, $function:path, [$($directive:expr),*]) => {
        ::core::arch::global_asm!(
            ::core::concat!(".ifndef ", $symbol),
            $($directive,)*
            ".balign 4",
            ::core::concat!($symbol, ":"),
            $crate::jump_to_function!(),
            ".text",
            ".endif",
            function = sym $function,
        );
    };
}
