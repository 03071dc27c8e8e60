//! Tells Windows how to unwind JIT code. It takes a function that it does not know for one with no frame, so a
//! backtrace, a crash report or a structured exception would otherwise lose its way in a kernel.
//!
//! On other systems the table is empty.

use crate::isa::{Backend, Code};
use std::ops::Range;

/// A `RUNTIME_FUNCTION`: the offsets of a function's start, its end and its `UNWIND_INFO`.
const ENTRY_BYTES: usize = 12;

#[cfg(windows)]
unsafe extern "system" {
    fn RtlAddFunctionTable(table: usize, count: u32, base: usize) -> bool;
    fn RtlDeleteFunctionTable(table: usize) -> bool;
}

/// The functions that have a frame, in the order of their offsets.
#[derive(Default)]
pub(super) struct FunctionTable(Vec<FramedFunction>);

struct FramedFunction {
    /// Its offsets in the image.
    code: Range<usize>,
    unwind_info: Vec<u8>,
}

impl FunctionTable {
    pub(super) const ALIGN: usize = 4;

    /// Adds a function that comes after all the others.
    pub(super) fn add(&mut self, backend: &dyn Backend, start: usize, code: &Code) {
        if cfg!(windows)
            && let Some(unwind_info) = backend.windows_unwind_info(code)
        {
            self.0.push(FramedFunction { code: start..start + code.bytes.len(), unwind_info });
        }
    }

    pub(super) fn size(&self) -> usize {
        self.0.iter().map(|function| ENTRY_BYTES + function.unwind_info.len()).sum()
    }

    /// All the entries and then all the `UNWIND_INFO`s, to be placed at this offset in the image.
    pub(super) fn bytes(&self, offset: usize) -> Vec<u8> {
        let (mut entries, mut infos) = (Vec::new(), Vec::new());
        for FramedFunction { code, unwind_info } in &self.0 {
            let info_offset = offset + ENTRY_BYTES * self.0.len() + infos.len();
            for word in [code.start, code.end, info_offset] {
                entries.extend((word as u32).to_le_bytes());
            }
            infos.extend(unwind_info);
        }
        [entries, infos].concat()
    }

    /// # Safety
    ///
    /// [`Self::bytes`] must be at `offset` in the image at `base`, until the registration is dropped.
    pub(super) unsafe fn register(&self, base: usize, offset: usize) -> Option<Registration> {
        if self.0.is_empty() {
            return None;
        }
        let registration = Registration { table: base + offset };
        // SAFETY: the caller keeps the table alive.
        #[cfg(windows)]
        unsafe {
            RtlAddFunctionTable(registration.table, self.0.len() as u32, base)
        };
        Some(registration)
    }
}

/// Dropping it withdraws the table.
pub(super) struct Registration {
    #[cfg_attr(not(windows), expect(dead_code))]
    table: usize,
}

#[cfg(windows)]
impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: the system only looks the address up among the tables that it has been given.
        unsafe { RtlDeleteFunctionTable(self.table) };
    }
}
