//! Tells a debugger of loaded code, through GDB's JIT interface. lldb has that too.
//!
//! The process keeps a list of ELF files in `__jit_debug_descriptor`, and calls `__jit_debug_register_code` after each
//! change. A debugger has a breakpoint there, and reads the whole list when it attaches.
//!
//! Other compilers in the host may define those two symbols as well. Ours are weak, so that all then share one list. The
//! others do not take our lock, but they only add at the head and remove their own entries. So ours stand between two
//! empty ones that stay for ever, and no link of the list has two writers.

use crate::emit::dwarf::image;
use crate::isa::Architecture;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    file: *const u8,
    file_bytes: u64,
}

// Stable Rust has no other way to define a weak symbol. The descriptor starts with version 1, and an empty list.
std::arch::global_asm!(
    ".pushsection .text.__jit_debug_register_code,\"ax\",%progbits",
    ".weak __jit_debug_register_code",
    ".type __jit_debug_register_code,%function",
    ".p2align 4",
    "__jit_debug_register_code:",
    "nop",
    "ret",
    ".size __jit_debug_register_code,.-__jit_debug_register_code",
    ".popsection",
    ".pushsection .data.__jit_debug_descriptor,\"aw\",%progbits",
    ".weak __jit_debug_descriptor",
    ".type __jit_debug_descriptor,%object",
    ".p2align 3",
    "__jit_debug_descriptor:",
    ".quad 1, 0, 0",
    ".size __jit_debug_descriptor,24",
    ".popsection",
);

unsafe extern "C" {
    fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
}

/// An entry that stays where it is in memory.
struct Link(*mut Entry);

// SAFETY: an entry is only read and written under the lock.
unsafe impl Send for Link {}
// SAFETY: as above.
unsafe impl Sync for Link {}

/// The empty entry that ours follow, once there is one.
static FIRST_OF_OURS: Mutex<Option<Link>> = Mutex::new(None);

/// Dropping it makes the debugger forget the code.
pub(crate) struct Registration {
    entry: Link,
    /// Kept for the entry, which points to it.
    _file: Vec<u8>,
}

impl Registration {
    /// `file` is in ELF, and describes code that is loaded.
    pub(crate) fn new(file: Vec<u8>, architecture: Architecture) -> Result<Self, Box<dyn std::error::Error>> {
        let mut first_of_ours = FIRST_OF_OURS.lock().unwrap_or_else(PoisonError::into_inner);
        if first_of_ours.is_none() {
            let empty = image::empty(architecture)?.leak();
            // SAFETY: the file and the two entries are never freed, and we hold the lock.
            *first_of_ours = Some(Link(unsafe {
                insert(empty, null_mut());
                insert(empty, null_mut())
            }));
        }
        let previous = first_of_ours.as_ref().map_or(null_mut(), |link| link.0);
        // SAFETY: the registration keeps the file until it has removed the entry, and we hold the lock.
        let entry = unsafe { insert(&file, previous) };
        Ok(Self { entry: Link(entry), _file: file })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let _lock = FIRST_OF_OURS.lock().unwrap_or_else(PoisonError::into_inner);
        let entry = self.entry.0;
        // SAFETY: the entry came from a `Box`, and lies between two of ours, which the lock guards.
        unsafe {
            let Entry { next, previous, .. } = *entry;
            ((*previous).next, (*next).previous) = (next, previous);
            announce(UNREGISTER, entry);
            drop(Box::from_raw(entry));
        }
    }
}

/// Adds an entry after another, or first if that is null.
///
/// # Safety
///
/// The caller must hold the lock, and keep the file for as long as the entry is in the list.
unsafe fn insert(file: &[u8], previous: *mut Entry) -> *mut Entry {
    // SAFETY: the descriptor is defined above, or as the interface demands, and every entry in its list is alive.
    unsafe {
        let link = if previous.is_null() { &raw mut __jit_debug_descriptor.first } else { &raw mut (*previous).next };
        let next = *link;
        let entry =
            Box::into_raw(Box::new(Entry { next, previous, file: file.as_ptr(), file_bytes: file.len() as u64 }));
        if !next.is_null() {
            (*next).previous = entry;
        }
        *link = entry;
        announce(REGISTER, entry);
        entry
    }
}

/// # Safety
///
/// The caller must hold the lock.
unsafe fn announce(action: u32, entry: *mut Entry) {
    // SAFETY: the function does nothing itself. A debugger reads the descriptor while it has stopped there.
    unsafe {
        (&raw mut __jit_debug_descriptor.action).write_volatile(action);
        (&raw mut __jit_debug_descriptor.relevant).write_volatile(entry);
        __jit_debug_register_code();
    }
}
