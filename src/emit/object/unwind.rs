//! Unwind tables, so that debuggers, profilers and exceptions can pass through our frames.
//!
//! The back end describes each function. This file puts the descriptions where the format has them: in `.eh_frame` for
//! ELF and Mach-O, and in `.pdata` and `.xdata` for Windows.

use super::dwarf::Section;
use super::{PlacedFunction, Written, relocation};
use crate::isa::Backend;
use gimli::write::{Address, EhFrame, FrameTable, RelocationTarget};
use object::write::{Object, SectionId, StandardSection};
use object::{BinaryFormat, RelocationKind, SectionKind};

const EH_FRAME_ALIGN: usize = 8;

pub(super) fn add(object: &mut Object, backend: &dyn Backend, functions: &[PlacedFunction]) -> Written<()> {
    if functions.is_empty() {
        Ok(())
    } else if object.format() == BinaryFormat::Coff {
        add_windows(object, backend, functions)
    } else {
        add_dwarf(object, backend, functions)
    }
}

fn add_dwarf(object: &mut Object, backend: &dyn Backend, functions: &[PlacedFunction]) -> Written<()> {
    let is_mach_o = object.format() == BinaryFormat::MachO;
    // Each entry holds the distance to its function. Apple's compilers write that in 8 bytes, and `ld64.lld` misreads
    // a negative one of 4.
    let distance_size = if is_mach_o { gimli::DW_EH_PE_absptr } else { gimli::DW_EH_PE_sdata4 };
    let mut common_rules = backend.common_frame_rules();
    common_rules.fde_address_encoding = gimli::DW_EH_PE_pcrel | distance_size;
    let mut table = FrameTable::default();
    let common_rules = table.add_cie(common_rules);
    for (index, function) in functions.iter().enumerate() {
        table.add_fde(common_rules, backend.frame_rules(function.code, Address::Symbol { symbol: index, addend: 0 }));
    }
    let mut written = EhFrame(Section::new());
    table.write_eh_frame(&mut written)?;
    let EhFrame(written) = written;

    let section = object.section_id(StandardSection::EhFrame);
    object.append_section_data(section, written.bytes.slice(), EH_FRAME_ALIGN as u64);
    for reference in &written.relocations {
        let RelocationTarget::Symbol(index) = reference.target else { continue };
        let (function, at) = (&functions[index], reference.offset);
        if is_mach_o {
            // Linkers for Mach-O parse these tables, and find a function by its address within the object. There the
            // code is at zero, and the tables follow it.
            let tables_address = object.section(function.section).data().len().next_multiple_of(EH_FRAME_ALIGN);
            let distance = function.offset as i64 - (tables_address + at) as i64;
            object.section_mut(section).data_mut()[at..at + 8].copy_from_slice(&distance.to_le_bytes());
        } else {
            let code = object.section_symbol(function.section);
            let distance = relocation(at as u64, code, function.offset as i64, RelocationKind::Relative, 32);
            object.add_relocation(section, distance)?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct WindowsSections {
    /// `.pdata`: for each function, the offsets in the image of its start, its end and its `UNWIND_INFO`.
    entries: SectionId,
    /// `.xdata`: the `UNWIND_INFO`s.
    infos: SectionId,
}

impl WindowsSections {
    fn add(object: &mut Object) -> Self {
        let mut add = |name: &str| {
            let section = object.add_section(Vec::new(), name.into(), SectionKind::ReadOnlyData);
            // A section in a COMDAT needs a symbol.
            object.section_symbol(section);
            section
        };
        Self { entries: add(".pdata"), infos: add(".xdata") }
    }
}

/// The sections are added only when they are needed, as an empty `.pdata` crashes `lld-link`.
fn add_windows(object: &mut Object, backend: &dyn Backend, functions: &[PlacedFunction]) -> Written<()> {
    let mut shared_sections = None;
    for function in functions {
        let Some(info) = backend.windows_unwind_info(function.code) else { continue };
        // If the linker drops a function, it must drop the function's entry too.
        let sections = match function.comdat {
            Some(comdat) => {
                let own = WindowsSections::add(object);
                object.comdat_mut(comdat).sections.extend([own.entries, own.infos]);
                own
            }
            None => *shared_sections.get_or_insert_with(|| WindowsSections::add(object)),
        };
        let info_offset = object.append_section_data(sections.infos, &info, 4);
        let code = object.section_symbol(function.section);
        let start = (code, function.offset);
        let end = (code, function.offset + function.code.bytes.len() as u64);
        for (symbol, addend) in [start, end, (object.section_symbol(sections.infos), info_offset)] {
            let at = object.append_section_data(sections.entries, &[0; 4], 4);
            let word = relocation(at, symbol, addend as i64, RelocationKind::ImageOffset, 32);
            object.add_relocation(sections.entries, word)?;
        }
    }
    Ok(())
}
