//! What the writer of object files needs to know of AArch64.

use crate::isa::{AddressPart, ObjectFacts, Referent, Relocation};
use object::{Architecture, BinaryFormat, RelocationFlags, elf, macho};

pub(super) const OBJECT_FACTS: ObjectFacts = ObjectFacts {
    architecture: Architecture::Aarch64,
    // A word of zeros is `udf`.
    padding_byte: 0,
    // Linkers put a section of zeros that they do not know after `.bss`.
    far_section_name: ".lbss",
    far_section_flags: elf::SectionFlags(0),
    oldest_macos: (11, 0),
};

pub(super) fn relocation_flags(relocation: &Relocation, format: BinaryFormat) -> RelocationFlags {
    let is_got_entry = matches!(relocation.referent, Referent::GotEntry(_));
    let (in_elf, in_mach_o) = match (relocation.part, is_got_entry) {
        (AddressPart::Distance, _) => (elf::R_AARCH64_CALL26, macho::ARM64_RELOC_BRANCH26),
        (AddressPart::Page, false) => (elf::R_AARCH64_ADR_PREL_PG_HI21, macho::ARM64_RELOC_PAGE21),
        (AddressPart::Page, true) => (elf::R_AARCH64_ADR_GOT_PAGE, macho::ARM64_RELOC_GOT_LOAD_PAGE21),
        (AddressPart::OffsetInPage, false) => (elf::R_AARCH64_ADD_ABS_LO12_NC, macho::ARM64_RELOC_PAGEOFF12),
        (AddressPart::OffsetInPage, true) => (elf::R_AARCH64_LD64_GOT_LO12_NC, macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12),
    };
    if format == BinaryFormat::MachO {
        // The length is the logarithm of an instruction's bytes.
        RelocationFlags::MachO { r_type: in_mach_o, r_pcrel: relocation.part != AddressPart::OffsetInPage, r_length: 2 }
    } else {
        RelocationFlags::Elf { r_type: in_elf }
    }
}
