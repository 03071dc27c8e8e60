//! Pages for compiled code and its data. The code is first writable and then executable, and never both.
//!
//! Pages have the size that the system gives them, which on Arm may be 4, 16 or 64 KiB.

use region::Protection;
use std::io;
use std::ops::Range;

/// On Apple's processors, pages for code are mapped with every right. Each thread then has a switch that lets it
/// either write all such pages or run them, so data must be on other pages.
const HAS_WRITE_SWITCH: bool = cfg!(all(target_os = "macos", target_arch = "aarch64"));

pub(super) struct Pages {
    start: *mut u8,
    /// Those at the start, which are whole pages.
    code_bytes: usize,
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

#[cfg(unix)]
impl Pages {
    /// At least this many zero bytes, at the start of a page.
    pub(super) fn new(code_bytes: usize, bytes: usize) -> io::Result<Self> {
        /// Another thread may map something in the moment between two of our calls.
        const MOST_TRIES: usize = 100;

        let bytes = bytes.max(1).next_multiple_of(region::page::size());
        let to_run = if HAS_WRITE_SWITCH { libc::PROT_EXEC } else { 0 };
        for _ in 0..MOST_TRIES {
            let mut pages = Self::map(std::ptr::null_mut(), bytes, to_run, FOR_CODE).map_err(with_advice)?;
            pages.code_bytes = code_bytes;
            if !HAS_WRITE_SWITCH || pages.map_data_again()? {
                return Ok(pages);
            }
        }
        Err(io::Error::other("the pages for its data are never free beside those for its code"))
    }

    /// Readable and writable pages, at `wish` if that is free.
    fn map(wish: *mut u8, bytes: usize, protection: libc::c_int, flags: libc::c_int) -> io::Result<Self> {
        let protection = libc::PROT_READ | libc::PROT_WRITE | protection;
        // SAFETY: a new anonymous mapping, at an address that the system chooses, replaces nothing.
        let start =
            unsafe { libc::mmap(wish.cast(), bytes, protection, libc::MAP_PRIVATE | libc::MAP_ANON | flags, -1, 0) };
        if start == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        Ok(Self { start: start.cast(), code_bytes: 0, bytes })
    }

    /// Replaces the pages after the code by ordinary ones. Says whether their addresses were still free.
    fn map_data_again(&mut self) -> io::Result<bool> {
        let (start, bytes) = (self.start.wrapping_add(self.code_bytes), self.bytes - self.code_bytes);
        if bytes == 0 {
            return Ok(true);
        }
        self.bytes = self.code_bytes;
        drop(Self { start, code_bytes: 0, bytes });
        let data = Self::map(start, bytes, 0, 0)?;
        if data.start != start {
            return Ok(false);
        }
        self.bytes += bytes;
        std::mem::forget(data);
        Ok(true)
    }
}

#[cfg(unix)]
fn with_advice(error: io::Error) -> io::Error {
    if !cfg!(target_os = "macos") || error.kind() == io::ErrorKind::OutOfMemory {
        return error;
    }
    let advice = "a program with the hardened runtime needs the entitlement com.apple.security.cs.allow-jit";
    io::Error::new(error.kind(), format!("{error}; {advice}"))
}

impl Pages {
    /// At least this many zero bytes, at the start of a page.
    #[cfg(windows)]
    pub(super) fn new(code_bytes: usize, bytes: usize) -> io::Result<Self> {
        let mut allocation = region::alloc(bytes.max(1), Protection::READ_WRITE).map_err(io::Error::other)?;
        Ok(Self { start: allocation.as_mut_ptr(), code_bytes, bytes: allocation.len(), _allocation: allocation })
    }

    pub(super) fn address(&self) -> usize {
        self.start.expose_provenance()
    }

    /// Lets `write` have the bytes, which must not have been sealed yet. It must run no compiled code.
    pub(super) fn fill(&mut self, write: impl FnOnce(&mut [u8])) {
        set_write_switch(true);
        // SAFETY: the mapping is this long, initialised, and borrowed exclusively with `self`.
        write(unsafe { std::slice::from_raw_parts_mut(self.start, self.bytes) });
        set_write_switch(false);
    }

    /// Makes the code executable on every thread, and the pages from there to `writable_start` read-only.
    pub(super) fn seal(&mut self, writable_start: usize) -> io::Result<()> {
        if !HAS_WRITE_SWITCH {
            self.protect(0..self.code_bytes, Protection::READ_EXECUTE)?;
        }
        self.protect(self.code_bytes..writable_start, Protection::READ)?;
        self.forget_old_instructions()
    }

    fn protect(&mut self, range: Range<usize>, protection: Protection) -> io::Result<()> {
        if range.is_empty() {
            return Ok(());
        }
        // SAFETY: the pages are in this mapping, and `&mut self` shows that nothing is borrowing them.
        unsafe { region::protect(self.start.wrapping_add(range.start), range.len(), protection) }
            .map_err(io::Error::other)
    }

    /// An Arm processor's caches and pipelines may still hold what was at these addresses before.
    #[cfg(target_arch = "aarch64")]
    fn forget_old_instructions(&self) -> io::Result<()> {
        // SAFETY: the range is in this mapping, and no thread runs its code yet.
        unsafe { icache_coherence::clear_cache(self.start.cast(), self.code_bytes) }.map_err(io::Error::other)?;
        icache_coherence::pipeline_flush_mt().map_err(io::Error::other)
    }

    #[cfg(not(target_arch = "aarch64"))]
    fn forget_old_instructions(&self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(all(target_os = "macos", target_arch = "aarch64"))]
fn set_write_switch(may_write: bool) {
    // SAFETY: this changes only the rights of this thread, which runs no compiled code while it may write.
    unsafe { libc::pthread_jit_write_protect_np((!may_write).into()) };
}

#[cfg(not(all(target_os = "macos", target_arch = "aarch64")))]
fn set_write_switch(_: bool) {}

#[cfg(unix)]
impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: these are the pages that `map` made, and nothing borrows them any more.
        unsafe { libc::munmap(self.start.cast(), self.bytes) };
    }
}
