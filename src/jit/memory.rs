//! Pages for compiled code. They are first writable and then executable, and never both.

use region::Protection;
use std::io;

pub(super) struct Pages {
    start: *mut u8,
    bytes: usize,
    /// Frees the pages when it is dropped.
    #[cfg(windows)]
    _allocation: region::Allocation,
}

// SAFETY: `Pages` owns its mapping, and any thread may unmap it. Rust reaches the bytes only through `&mut self`.
unsafe impl Send for Pages {}
// SAFETY: a shared `Pages` gives no access to anything.
unsafe impl Sync for Pages {}

/// The hardened runtime of macOS runs unsigned code only from pages that were mapped with this flag. It refuses the
/// flag to a program that lacks the entitlement. Other programs may use the flag freely.
#[cfg(target_os = "macos")]
const FOR_CODE: libc::c_int = libc::MAP_JIT;
#[cfg(all(unix, not(target_os = "macos")))]
const FOR_CODE: libc::c_int = 0;

impl Pages {
    /// At least this many zero bytes, at the start of a page.
    #[cfg(unix)]
    pub(super) fn new(bytes: usize) -> io::Result<Self> {
        let bytes = bytes.max(1).next_multiple_of(region::page::size());
        let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON | FOR_CODE);
        // SAFETY: a new anonymous mapping, at an address that the system chooses, replaces nothing.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0) };
        if start == libc::MAP_FAILED {
            let error = io::Error::last_os_error();
            if cfg!(target_os = "macos") && error.kind() != io::ErrorKind::OutOfMemory {
                let advice =
                    "a program with the hardened runtime needs the entitlement com.apple.security.cs.allow-jit";
                return Err(io::Error::new(error.kind(), format!("{error}; {advice}")));
            }
            return Err(error);
        }
        Ok(Self { start: start.cast(), bytes })
    }

    /// At least this many zero bytes, at the start of a page.
    #[cfg(windows)]
    pub(super) fn new(bytes: usize) -> io::Result<Self> {
        let mut allocation = region::alloc(bytes.max(1), Protection::READ_WRITE).map_err(io::Error::other)?;
        Ok(Self { start: allocation.as_mut_ptr(), bytes: allocation.len(), _allocation: allocation })
    }

    /// The bytes, which must not have been sealed yet.
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this long, initialised, and borrowed exclusively with `self`.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) }
    }

    /// Makes the pages before the first offset executable, and those from there to the second read-only.
    pub(super) fn seal(&mut self, read_only_start: usize, writable_start: usize) -> region::Result<()> {
        let parts =
            [(0..read_only_start, Protection::READ_EXECUTE), (read_only_start..writable_start, Protection::READ)];
        for (range, protection) in parts {
            if !range.is_empty() {
                // SAFETY: the pages are in this mapping, and `&mut self` shows that nothing is borrowing them.
                unsafe { region::protect(self.start.wrapping_add(range.start), range.len(), protection) }?;
            }
        }
        Ok(())
    }
}

#[cfg(unix)]
impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `new` made, and nothing borrows it any more.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}
