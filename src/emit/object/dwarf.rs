//! What `gimli` writes unwind tables and debug information into.

use gimli::LittleEndian;
use gimli::write::{EndianVec, RelocateWriter, Relocation};

/// A DWARF section, with the places in it that need relocating.
#[derive(Clone)]
pub(super) struct Section {
    pub(super) bytes: EndianVec<LittleEndian>,
    pub(super) relocations: Vec<Relocation>,
}

impl Section {
    pub(super) fn new() -> Self {
        Self { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }
}

impl RelocateWriter for Section {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}
