//! What object files and the JIT's linker need to know of x86.
//!
//! There is one kind of relocation: four bytes that hold the distance from themselves to the referent, plus the
//! addend. The processor counts from the end of the instruction, so the addend makes up the difference.

use crate::isa::protector::CanaryImports;
use crate::isa::{ObjectFacts, Os, Referent, Relocation};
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
};

pub(super) fn relocation_flags(relocation: &Relocation) -> RelocationFlags {
    let (kind, encoding) = match relocation.referent {
        Referent::Constants | Referent::Address(_) => (RelocationKind::Relative, RelocationEncoding::Generic),
        Referent::Callee(_) => (RelocationKind::Relative, RelocationEncoding::X86Branch),
        Referent::GotEntry(_) => (RelocationKind::GotRelative, RelocationEncoding::Generic),
    };
    RelocationFlags::Generic { kind, encoding, size: 32 }
}

pub(super) fn relocate(relocation: &Relocation, code: &mut [u8], code_address: usize, referent_address: usize) {
    let offset = relocation.offset as usize;
    let distance = referent_address.wrapping_sub(code_address + offset) as i32;
    code[offset..offset + 4].copy_from_slice(&distance.wrapping_add(relocation.addend).to_le_bytes());
}

pub(super) fn canary_imports(os: Os) -> CanaryImports {
    match os {
        Os::Linux | Os::Android => CanaryImports { secret: None, failure: Some("__stack_chk_fail") },
        Os::FreeBsd | Os::PlayStation | Os::Darwin => {
            CanaryImports { secret: Some("__stack_chk_guard"), failure: Some("__stack_chk_fail") }
        }
        // This one is in Microsoft's C library, and not in MinGW's.
        Os::Windows => CanaryImports { secret: Some("__security_cookie"), failure: None },
    }
}
