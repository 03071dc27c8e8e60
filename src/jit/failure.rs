//! How a host survives a kernel that fails.
//!
//! A *watched* call runs its kernel on a stack of its own. Compiled code that fails calls [`fail`], which switches back
//! to the caller's stack and abandons the other. Nothing on that stack needs dropping, so no unwinding is needed, and
//! a kernel pays nothing until it fails. In a call that is not watched, a failure ends the process.

use crate::ir::SourceLoc;
use crate::source::report::Error;
use crate::source::{SourceMap, Trap};
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::ptr::NonNull;
use std::sync::Arc;

/// Hands an error to the watched call, and does not return.
type Escape = dyn Fn(Box<Error>);

thread_local! {
    /// The way out of the innermost call of a kernel on this thread, if that is watched.
    static ESCAPE: Cell<Option<NonNull<Escape>>> = const { Cell::new(None) };
}

pub(super) fn is_watched() -> bool {
    ESCAPE.get().is_some()
}

/// Runs compiled code, and gives its failure if it has one. If the code `sets_float_mode`, that is undone.
/// The error is boxed so that the outcome fits in registers.
///
/// # Safety
///
/// `call` may be abandoned wherever it is in compiled code, so it must hold nothing there that needs dropping.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
#[inline]
pub(super) unsafe fn watched<R>(sets_float_mode: bool, call: impl FnOnce() -> R) -> Result<R, Box<Error>> {
    let float_mode = sets_float_mode.then(crate::isa::FloatMode::current);
    let (outer, open_groups) = (ESCAPE.get(), super::tasks::count_open_groups());
    let with_escape = |escape: &(dyn Fn(Box<Error>) + '_)| {
        // SAFETY: this only forgets the lifetime. The pointer is withdrawn below, before any other code runs.
        ESCAPE.set(Some(unsafe {
            std::mem::transmute::<NonNull<dyn Fn(Box<Error>) + '_>, NonNull<Escape>>(escape.into())
        }));
        call()
    };
    // SAFETY: the caller vouches for `call`, and the functions here drop what they hold before they escape.
    let outcome = unsafe { super::task_stack::on_abandonable_stack(with_escape) };
    ESCAPE.set(outer);
    if let Some(float_mode) = float_mode {
        float_mode.set();
    }
    if outcome.is_err() {
        super::tasks::drop_open_groups(open_groups);
    }
    outcome
}

/// No back end makes code for this machine, so there is never a kernel to call.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) unsafe fn watched<R>(_sets_float_mode: bool, call: impl FnOnce() -> R) -> Result<R, Box<Error>> {
    Ok(call())
}

/// Runs compiled code whose failure must not reach a watched call further out, as Rust frames may lie between.
#[inline]
pub(super) fn unwatched<R>(call: impl FnOnce() -> R) -> R {
    let outer = ESCAPE.take();
    let result = call();
    ESCAPE.set(outer);
    result
}

/// Hands an error to the watched call, or else shows it and ends the process.
pub(super) fn raise(error: Error) -> ! {
    match ESCAPE.get() {
        // SAFETY: `watched` keeps the closure alive for as long as the pointer is set.
        Some(escape) => unsafe { escape.as_ref()(Box::new(error)) },
        None => _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{error}\n").as_bytes()),
    }
    std::process::abort()
}

/// What compiled code calls when it fails. `place` is a position in `sources`.
///
/// It returns only if the call is not watched and the code `has_own_report`, as ISPC's `assert` has.
///
/// # Safety
///
/// `message` is null, or is text that ends with a zero.
pub(super) unsafe extern "C" fn fail(
    sources: &Arc<SourceMap>,
    place: u32,
    trap: u32,
    message: *const c_char,
    has_own_report: u32,
) {
    if has_own_report != 0 && !is_watched() {
        return;
    }
    let trap = Trap::from_number(trap as u16);
    // SAFETY: the caller vouches for the text.
    let message =
        if message.is_null() { trap.to_string() } else { unsafe { CStr::from_ptr(message) }.to_string_lossy().into() };
    raise(Error::of_trap(trap, message, SourceLoc::new(place), sources));
}
