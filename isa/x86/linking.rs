//! What a linker needs to know of x86.
//!
//! There is one kind of relocation: four bytes that hold the distance from themselves to the referent, plus the
//! addend. The processor counts from the end of the instruction, so the addend makes up the difference.

use crate::isa::protector::CanaryImports;
use crate::isa::{Os, Relocation};

pub(super) fn relocate(relocation: &Relocation, code: &mut [u8], code_address: usize, referent_address: usize) {
    let offset = relocation.offset as usize;
    let distance = referent_address.wrapping_sub(code_address + offset) as i32;
    code[offset..offset + 4].copy_from_slice(&distance.wrapping_add(relocation.addend).to_le_bytes());
}

pub(super) fn canary_imports(os: Os) -> CanaryImports {
    match os {
        Os::Linux | Os::Android => CanaryImports { secret: None, failure: Some("__stack_chk_fail") },
        Os::FreeBsd | Os::PlayStation | Os::Darwin | Os::Ios | Os::IosSimulator => {
            CanaryImports { secret: Some("__stack_chk_guard"), failure: Some("__stack_chk_fail") }
        }
        // This one is in Microsoft's C library, and not in MinGW's.
        Os::Windows => CanaryImports { secret: Some("__security_cookie"), failure: None },
    }
}
