//! What the writer of object files needs to know of x86.

use crate::isa::{ObjectFacts, Referent, Relocation};
use object::elf::SectionFlags;
use object::{Architecture, RelocationEncoding, RelocationFlags, RelocationKind};

const INT3: u8 = 0xcc;
const SHF_X86_64_LARGE: SectionFlags = SectionFlags(0x1000_0000);

pub(super) const OBJECT_FACTS: ObjectFacts = ObjectFacts {
    architecture: Architecture::X86_64,
    // A disassembler would read zeros as instructions that swallow the start of the next function.
    padding_byte: INT3,
    far_section_name: ".lbss",
    far_section_flags: SHF_X86_64_LARGE,
    oldest_macos: (10, 12),
};

pub(super) fn relocation_flags(relocation: &Relocation) -> RelocationFlags {
    let (kind, encoding) = match relocation.referent {
        Referent::Constants | Referent::Address(_) => (RelocationKind::Relative, RelocationEncoding::Generic),
        Referent::Callee(_) => (RelocationKind::Relative, RelocationEncoding::X86Branch),
        Referent::GotEntry(_) => (RelocationKind::GotRelative, RelocationEncoding::Generic),
    };
    RelocationFlags::Generic { kind, encoding, size: 32 }
}
