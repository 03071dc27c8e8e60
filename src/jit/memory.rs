//! Pages for compiled code. They are first writable and then executable, and never both.

use region::{Allocation, Protection};

pub(super) struct Pages(Allocation);

// SAFETY: `Pages` owns its mapping, and any thread may unmap it. Rust reaches the bytes only through `&mut self`.
unsafe impl Send for Pages {}
// SAFETY: a shared `Pages` gives no access to anything.
unsafe impl Sync for Pages {}

impl Pages {
    /// At least this many zero bytes, at the start of a page.
    pub(super) fn new(bytes: usize) -> region::Result<Self> {
        region::alloc(bytes.max(1), Protection::READ_WRITE).map(Self)
    }

    /// The bytes, which must not have been sealed yet.
    pub(super) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is this long, initialised, and borrowed exclusively with `self`.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr(), self.0.len()) }
    }

    /// Makes the pages before `constants` executable, and those from there to `variables` read-only.
    pub(super) fn seal(&mut self, constants: usize, variables: usize) -> region::Result<()> {
        for (range, protection) in [(0..constants, Protection::READ_EXECUTE), (constants..variables, Protection::READ)]
        {
            if !range.is_empty() {
                // SAFETY: the pages are in this mapping, and `&mut self` shows that nothing is borrowing them.
                unsafe { region::protect(self.0.as_ptr::<u8>().wrapping_add(range.start), range.len(), protection) }?;
            }
        }
        Ok(())
    }
}
