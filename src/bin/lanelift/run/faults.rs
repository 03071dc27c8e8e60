//! Turns a kernel's crash, on any thread, into an error message and status 1.

use std::io::Write;
use std::ops::Range;
use std::sync::{Mutex, PoisonError};

/// Inaccessible addresses, and what it means when the kernel touches them.
pub struct Guard {
    pub addresses: Range<usize>,
    pub message: String,
}

enum Fault {
    Access { address: usize },
    Division,
    Instruction,
    Abort,
}

struct Watched {
    guards: Vec<Guard>,
    quiet: bool,
}

/// A handler takes no argument of ours, so this is global.
static WATCHED: Mutex<Watched> = Mutex::new(Watched { guards: Vec::new(), quiet: false });

/// While this lives, faults are taken to be the kernel's.
pub struct Watch {
    _handlers: system::Handlers,
}

impl Watch {
    pub fn begin(guards: Vec<Guard>, quiet: bool) -> Self {
        *WATCHED.lock().unwrap_or_else(PoisonError::into_inner) = Watched { guards, quiet };
        Self { _handlers: system::Handlers::install() }
    }
}

/// This runs in a handler, so it must not allocate. Other threads that fault wait at the lock until the process ends.
fn report(fault: Fault) -> ! {
    let watched = WATCHED.lock().unwrap_or_else(PoisonError::into_inner);
    let message = match fault {
        Fault::Access { address } => match watched.guards.iter().find(|guard| guard.addresses.contains(&address)) {
            Some(guard) => &guard.message,
            None => "the kernel reads or writes memory that is not its own, or overflows its stack",
        },
        Fault::Division => "the kernel divides an integer by zero, or its quotient overflows",
        // An Arm processor has no fault for a division, so the code tests its operands and traps.
        Fault::Instruction if cfg!(target_arch = "aarch64") => {
            "the kernel divides an integer by zero, or its quotient overflows, or it reaches a trap"
        }
        Fault::Instruction => "the kernel reaches a trap, or an instruction that this processor lacks",
        Fault::Abort => "the kernel aborts, as it does when an `assert` fails",
    };
    if !watched.quiet {
        for piece in ["error: ", message, "\n"] {
            _ = std::io::stderr().write_all(piece.as_bytes());
        }
    }
    // SAFETY: this ends the process without running any more of its code.
    unsafe { libc::_exit(1) }
}

#[cfg(unix)]
mod system {
    use super::{Fault, report};
    use std::ffi::{c_int, c_void};

    const SIGNALS: [c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];

    /// Holds the handlers that were there before, and puts them back when it is dropped.
    pub struct Handlers([libc::sigaction; SIGNALS.len()]);

    extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, _: *mut c_void) {
        report(match signal {
            libc::SIGFPE => Fault::Division,
            libc::SIGILL => Fault::Instruction,
            libc::SIGABRT => Fault::Abort,
            // SAFETY: the system passes valid details, which for these two signals hold an address.
            _ => Fault::Access { address: unsafe { (*info).si_addr() }.addr() },
        })
    }

    impl Handlers {
        pub fn install() -> Self {
            // SAFETY: all zeros are a valid `sigaction`, and the handler has the type that `SA_SIGINFO` asks for.
            Self(SIGNALS.map(|signal| unsafe {
                let (mut action, mut previous): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
                action.sa_sigaction = on_signal as *const () as libc::sighandler_t;
                // Rust gives each thread a second stack, on which a handler can run when the first has overflowed.
                action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
                libc::sigaction(signal, &action, &mut previous);
                previous
            }))
        }
    }

    impl Drop for Handlers {
        fn drop(&mut self) {
            for (signal, previous) in SIGNALS.into_iter().zip(&self.0) {
                // SAFETY: the system itself has filled in this action.
                unsafe { libc::sigaction(signal, previous, std::ptr::null_mut()) };
            }
        }
    }
}

#[cfg(windows)]
mod system {
    use super::{Fault, report};
    use std::ffi::{c_int, c_void};

    /// The start of Windows's `EXCEPTION_RECORD`.
    #[repr(C)]
    struct Exception {
        code: u32,
        flags: u32,
        cause: *const Exception,
        instruction: *const c_void,
        detail_count: u32,
        /// For an access violation, the kind of access and then its address.
        details: [usize; 2],
    }

    const ACCESS_VIOLATION: u32 = 0xc000_0005;
    const ILLEGAL_INSTRUCTION: u32 = 0xc000_001d;
    const DIVISION_BY_ZERO: u32 = 0xc000_0094;
    const INTEGER_OVERFLOW: u32 = 0xc000_0095;
    const STACK_OVERFLOW: u32 = 0xc000_00fd;
    const CONTINUE_SEARCH: i32 = 0;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn AddVectoredExceptionHandler(
            is_first: u32,
            handler: extern "system" fn(*const *const Exception) -> i32,
        ) -> *mut c_void;
        fn RemoveVectoredExceptionHandler(registration: *mut c_void) -> u32;
    }

    /// Removes the handlers when it is dropped.
    pub struct Handlers {
        registration: *mut c_void,
        previous_on_abort: libc::sighandler_t,
    }

    extern "system" fn on_exception(pointers: *const *const Exception) -> i32 {
        // SAFETY: the system passes a struct that begins with a valid pointer to the record.
        let exception = unsafe { &**pointers };
        report(match exception.code {
            ACCESS_VIOLATION => Fault::Access { address: exception.details[1] },
            STACK_OVERFLOW => Fault::Access { address: 0 },
            DIVISION_BY_ZERO | INTEGER_OVERFLOW => Fault::Division,
            ILLEGAL_INSTRUCTION => Fault::Instruction,
            _ => return CONTINUE_SEARCH,
        })
    }

    extern "C" fn on_abort(_: c_int) {
        report(Fault::Abort)
    }

    impl Handlers {
        pub fn install() -> Self {
            // SAFETY: each handler has the type that its registration asks for.
            unsafe {
                Self {
                    registration: AddVectoredExceptionHandler(1, on_exception),
                    previous_on_abort: libc::signal(libc::SIGABRT, on_abort as *const () as libc::sighandler_t),
                }
            }
        }
    }

    impl Drop for Handlers {
        fn drop(&mut self) {
            // SAFETY: `install` has got both of these from the system.
            unsafe {
                RemoveVectoredExceptionHandler(self.registration);
                libc::signal(libc::SIGABRT, self.previous_on_abort);
            }
        }
    }
}
