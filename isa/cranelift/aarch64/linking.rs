//! What a linker needs to know of AArch64: relocations, and stubs that jump to a function.
//!
//! A call holds the distance to its callee. An address takes two instructions: `adrp` finds its page of 4 KiB, and
//! then `add` gives the address itself, or `ldr` reads the entry of the global offset table that is there.

use crate::ir::Symbol;
use crate::isa::{AddressPart, Code, Referent, Relocation};
use cranelift_codegen::binemit::Reloc;

/// How far `b` and `bl` reach.
pub(super) const CALL_REACH: usize = 128 << 20;
const PAGE_BITS: u32 = 12;

// Opcodes, with zero in every field.
const ADRP: u32 = 0x9000_0000;
const ADD_IMMEDIATE: u32 = 0x9100_0000;
const LDR_OFFSET: u32 = 0xf940_0000;
const BR: u32 = 0xd61f_0000;
/// The fields of the two registers of `add` and `ldr`.
const REGISTER_FIELDS: u32 = 0x3ff;
/// The register that a stub may change on the way to a function.
const X16: u32 = 16;

fn update_word(code: &mut [u8], offset: u32, change: impl FnOnce(u32) -> u32) {
    let bytes = code[offset as usize..].first_chunk_mut().expect("a relocation is at an instruction");
    *bytes = change(u32::from_le_bytes(*bytes)).to_le_bytes();
}

pub(super) fn adopt_relocation(kind: Reloc, relocation: Relocation, code: &mut [u8]) -> Option<Relocation> {
    let part = match kind {
        Reloc::Arm64Call => AddressPart::Distance,
        Reloc::Aarch64AdrGotPage21 => AddressPart::Page,
        Reloc::Aarch64Ld64GotLo12Nc => AddressPart::OffsetInPage,
        _ => return None,
    };
    if part == AddressPart::OffsetInPage && matches!(relocation.referent, Referent::Address(_)) {
        update_word(code, relocation.offset, |load| ADD_IMMEDIATE | load & REGISTER_FIELDS);
    }
    Some(Relocation { part, ..relocation })
}

pub(super) fn relocate(relocation: &Relocation, code: &mut [u8], code_address: usize, referent_address: usize) {
    let place = code_address + relocation.offset as usize;
    let address = referent_address.wrapping_add_signed(relocation.addend as isize);
    let in_page = address as u32 % (1 << PAGE_BITS);
    let field = match (relocation.part, relocation.referent) {
        (AddressPart::Distance, _) => (address.wrapping_sub(place) / 4) as u32 & 0x3ff_ffff,
        (AddressPart::Page, _) => {
            let pages = (address >> PAGE_BITS).wrapping_sub(place >> PAGE_BITS) as u32;
            (pages & 3) << 29 | (pages >> 2 & 0x7_ffff) << 5
        }
        // A load's offset counts in words of 8 bytes.
        (AddressPart::OffsetInPage, Referent::GotEntry(_)) => (in_page / 8) << 10,
        (AddressPart::OffsetInPage, _) => in_page << 10,
    };
    update_word(code, relocation.offset, |word| word | field);
}

pub(super) fn import_stub(import: Symbol) -> Code {
    let words = [ADRP | X16, LDR_OFFSET | X16 << 5 | X16, BR | X16 << 5];
    let entry = |offset, part| Relocation { offset, referent: Referent::GotEntry(import), addend: 0, part };
    let relocations = vec![entry(0, AddressPart::Page), entry(4, AddressPart::OffsetInPage)];
    Code::stub(words.map(u32::to_le_bytes).concat(), relocations)
}

/// It goes by the global offset table, which reaches any distance, and is the same kind of relocation in every format.
#[cfg(feature = "build")]
pub(super) fn forwarder(callee: Symbol) -> Code {
    import_stub(callee)
}
