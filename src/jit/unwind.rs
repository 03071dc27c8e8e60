//! Tells Windows how to unwind JIT code. It takes a function that it does not know for one with no frame, so a
//! backtrace, a crash report or a structured exception would otherwise lose its way in a kernel.
//!
//! On other systems the table is empty.

use crate::emit::object::unwind_info;
use crate::isa::Code;
use std::ops::Range;

/// A `RUNTIME_FUNCTION`: the offsets of a function's start, its end and its `UNWIND_INFO`.
const ENTRY_BYTES: usize = 12;

#[cfg(windows)]
unsafe extern "system" {
    fn RtlAddFunctionTable(table: usize, count: u32, base: usize) -> bool;
    fn RtlDeleteFunctionTable(table: usize) -> bool;
}

/// Each function that has a frame: its place in the image, and its `UNWIND_INFO`.
pub(super) struct FunctionTable(Vec<(Range<usize>, Vec<u8>)>);

impl FunctionTable {
    pub(super) const ALIGN: u64 = 4;

    /// Takes each function's offset and code, in the order of the offsets.
    pub(super) fn new<'a>(functions: impl Iterator<Item = (usize, &'a Code)>) -> Self {
        let framed = functions.filter(|(_, code)| cfg!(windows) && !code.unwind.is_empty());
        Self(framed.map(|(start, code)| (start..start + code.bytes.len(), unwind_info(code))).collect())
    }

    pub(super) fn size(&self) -> usize {
        self.0.iter().map(|(_, info)| ENTRY_BYTES + info.len()).sum()
    }

    /// The entries and then the descriptions, to be placed at this offset in the image.
    pub(super) fn bytes(&self, offset: usize) -> Vec<u8> {
        let (mut entries, mut infos) = (Vec::new(), Vec::new());
        for (code, info) in &self.0 {
            let info_offset = offset + ENTRY_BYTES * self.0.len() + infos.len();
            entries.extend([code.start, code.end, info_offset].iter().flat_map(|&word| (word as u32).to_le_bytes()));
            infos.extend(info);
        }
        [entries, infos].concat()
    }

    /// # Safety
    ///
    /// [`Self::bytes`] must be at `offset` in the image at `base`, until the registration is dropped.
    pub(super) unsafe fn register(&self, base: usize, offset: usize) -> Option<Registration> {
        let registration = (!self.0.is_empty()).then(|| Registration { table: base + offset })?;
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
