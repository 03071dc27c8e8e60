//! Unwind tables, so that debuggers, profilers and exceptions can pass through our frames:
//! `.eh_frame` for ELF and Mach-O, and `.pdata` with `.xdata` for Windows.

use super::dwarf::Section;
use super::{Placed, Written, relocation};
use crate::isa::{Code, FrameStep};
use gimli::write::{
    Address, CallFrameInstruction, CommonInformationEntry, EhFrame, FrameDescriptionEntry, FrameTable, RelocationTarget,
};
use gimli::{Encoding, Format, X86_64};
use object::write::{Object, SectionId, StandardSection};
use object::{BinaryFormat, RelocationKind, SectionKind};

pub(super) fn add(object: &mut Object, functions: &[Placed]) -> Written<()> {
    match object.format() {
        _ if functions.is_empty() => Ok(()),
        BinaryFormat::Coff => add_windows(object, functions),
        _ => add_dwarf(object, functions),
    }
}

fn add_dwarf(object: &mut Object, functions: &[Placed]) -> Written<()> {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version: 1 };
    let mut common = CommonInformationEntry::new(encoding, 1, -8, X86_64::RA);
    // Apple's compilers write a distance in 8 bytes, and `ld64.lld` misreads a negative one of 4.
    let distance = if object.format() == BinaryFormat::MachO { gimli::DW_EH_PE_absptr } else { gimli::DW_EH_PE_sdata4 };
    common.fde_address_encoding = gimli::DW_EH_PE_pcrel | distance;
    common.add_instruction(CallFrameInstruction::Cfa(X86_64::RSP, 8));
    common.add_instruction(CallFrameInstruction::Offset(X86_64::RA, -8));
    let mut table = FrameTable::default();
    let common = table.add_cie(common);
    for (symbol, function) in functions.iter().enumerate() {
        table.add_fde(common, describe(Address::Symbol { symbol, addend: 0 }, function.code));
    }
    let mut frames = EhFrame(Section::new());
    table.write_eh_frame(&mut frames)?;

    let section = object.section_id(StandardSection::EhFrame);
    object.append_section_data(section, frames.0.bytes.slice(), 8);
    for reference in &frames.0.relocations {
        let RelocationTarget::Symbol(index) = reference.target else { continue };
        let (function, at) = (&functions[index], reference.offset);
        if object.format() == BinaryFormat::MachO {
            // Linkers for Mach-O parse these tables, and find a function by its address within the object.
            let tables = object.section(function.section).data().len().next_multiple_of(8);
            let distance = function.offset as i64 - (tables + at) as i64;
            object.section_mut(section).data_mut()[at..at + 8].copy_from_slice(&distance.to_le_bytes());
        } else {
            let code = object.section_symbol(function.section);
            let start = relocation(at as u64, code, function.offset as i64, RelocationKind::Relative, 32);
            object.add_relocation(section, start)?;
        }
    }
    Ok(())
}

fn describe(start: Address, code: &Code) -> FrameDescriptionEntry {
    use CallFrameInstruction::*;
    /// DWARF's numbers for the general registers.
    const NUMBERS: [u16; 16] = [0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];
    let mut entry = FrameDescriptionEntry::new(start, code.bytes.len() as u32);
    let (mut depth, mut framed) = (8, false);
    for &(at, step) in &code.unwind {
        match step {
            FrameStep::Push(reg) => {
                depth += 8;
                if !framed {
                    entry.add_instruction(at, CfaOffset(depth));
                }
                entry.add_instruction(at, Offset(gimli::Register(NUMBERS[usize::from(reg)]), -depth));
            }
            FrameStep::SetFramePointer => {
                framed = true;
                entry.add_instruction(at, CfaRegister(X86_64::RBP));
            }
            FrameStep::Leave => {
                entry.add_instruction(at, RememberState);
                entry.add_instruction(at, Cfa(X86_64::RSP, 8));
            }
            FrameStep::Return => entry.add_instruction(at, RestoreState),
            FrameStep::Reserve(_) | FrameStep::SaveVector(..) => {}
        }
    }
    entry
}

/// Adds a section for the ranges of functions, and one for their `UNWIND_INFO`s.
fn add_windows_sections(object: &mut Object) -> [SectionId; 2] {
    [".pdata", ".xdata"].map(|name| {
        let section = object.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
        object.section_symbol(section);
        section
    })
}

/// A function with no frame needs no entry. The sections are added on demand, as an empty `.pdata` crashes `lld-link`.
fn add_windows(object: &mut Object, functions: &[Placed]) -> Written<()> {
    let mut common_sections = None;
    for function in functions.iter().filter(|function| !function.code.unwind.is_empty()) {
        let [ranges, infos] = match function.group {
            Some(group) => {
                let sections = add_windows_sections(object);
                object.comdat_mut(group).sections.extend(sections);
                sections
            }
            None => *common_sections.get_or_insert_with(|| add_windows_sections(object)),
        };
        let info = object.append_section_data(infos, &unwind_info(function.code), 4);
        let range = object.append_section_data(ranges, &[0; 12], 4);
        let (code, start) = (object.section_symbol(function.section), function.offset);
        let end = start + function.code.bytes.len() as u64;
        let words = [(code, start), (code, end), (object.section_symbol(infos), info)];
        for ((symbol, addend), at) in words.into_iter().zip((range..).step_by(4)) {
            object.add_relocation(ranges, relocation(at, symbol, addend as i64, RelocationKind::ImageOffset, 32))?;
        }
    }
    Ok(())
}

/// An `UNWIND_INFO`: the prologue's steps from last to first. Windows recognises epilogues by itself.
pub(crate) fn unwind_info(code: &Code) -> Vec<u8> {
    const VERSION: u8 = 1;
    const RBP: u8 = 5;
    const PUSH_NONVOL: u8 = 0;
    const ALLOC_LARGE: u8 = 1;
    const SET_FPREG: u8 = 3;
    const SAVE_XMM128: u8 = 8;
    let (mut codes, mut prologue_bytes, mut frame_register) = (Vec::new(), 0, 0);
    for &(at, step) in code.unwind.iter().rev() {
        let (operation, operand, extra) = match step {
            FrameStep::Push(reg) => (PUSH_NONVOL, reg, None),
            FrameStep::Reserve(bytes) => (ALLOC_LARGE, 0, Some(bytes / 8)),
            FrameStep::SetFramePointer => {
                frame_register = RBP;
                (SET_FPREG, 0, None)
            }
            FrameStep::SaveVector(reg, offset) => (SAVE_XMM128, reg, Some(offset / 16)),
            FrameStep::Leave | FrameStep::Return => continue,
        };
        prologue_bytes = prologue_bytes.max(at as u8);
        codes.extend([at as u8, operand << 4 | operation]);
        codes.extend(extra.iter().flat_map(|&extra| (extra as u16).to_le_bytes()));
    }
    let header = [VERSION, prologue_bytes, (codes.len() / 2) as u8, frame_register];
    codes.resize(codes.len().next_multiple_of(4), 0);
    [&header[..], &codes].concat()
}
