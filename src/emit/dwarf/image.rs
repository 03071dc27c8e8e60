//! An ELF file that describes code which is already in memory.
//!
//! It has the code's symbols, its unwind rules and its DWARF, all with true addresses. Its `.text` has no contents, as a
//! debugger reads those from the process.

use super::{Program, Source};
use crate::isa::{Architecture, Backend};
use gimli::LittleEndian;
use gimli::write::{Address, DebugFrame, EndianVec, FrameTable, Sections};
use object::write::elf::{FileHeader, SectionHeader, Sym, Writer};
use object::{Endianness, elf};
use std::ops::Range;

const DEFAULT_DWARF_VERSION: u16 = 5;

type Written<T> = Result<T, Box<dyn std::error::Error>>;

/// The name of a section or of a function, with its bytes or its addresses.
type Named<'a, T> = (&'a str, T);

/// Every address of the program must be a constant.
pub(crate) fn write(program: &Program, source: &Source, backend: &dyn Backend) -> Written<Vec<u8>> {
    let mut dwarf = Sections::new(EndianVec::new(LittleEndian));
    super::write(program, source, source.dwarf_version.unwrap_or(DEFAULT_DWARF_VERSION), &mut dwarf)?;

    let (mut frames, mut functions) = (FrameTable::default(), Vec::new());
    let common_rules = frames.add_cie(backend.common_frame_rules());
    for &(symbol, code) in program.functions {
        let Some(start @ Address::Constant(address)) = (program.address)(symbol) else { continue };
        frames.add_fde(common_rules, backend.frame_rules(code, start));
        functions.push((&*program.module.symbols[symbol].name, address..address + code.bytes.len() as u64));
    }
    dwarf.debug_frame = DebugFrame(EndianVec::new(LittleEndian));
    frames.write_debug_frame(&mut dwarf.debug_frame)?;

    let mut sections = Vec::new();
    dwarf.for_each_mut(|kind, written| -> Written<()> {
        sections.extend(Some((kind.name(), written.take())).filter(|(_, bytes)| !bytes.is_empty()));
        Ok(())
    })?;
    write_file(backend.architecture(), &functions, &sections)
}

/// A file that describes nothing.
pub(crate) fn empty(architecture: Architecture) -> Written<Vec<u8>> {
    write_file(architecture, &[], &[])
}

fn write_file(
    architecture: Architecture,
    functions: &[Named<Range<u64>>],
    sections: &[Named<Vec<u8>>],
) -> Written<Vec<u8>> {
    let mut file = Vec::new();
    let mut writer = Writer::new(Endianness::Little, true, &mut file);
    writer.reserve_file_header();
    let (text_name, text_index) = (writer.add_section_name(b".text"), writer.reserve_section_index());
    let mut places = Vec::new();
    for (name, bytes) in sections {
        writer.reserve_section_index();
        places.push((writer.add_section_name(name.as_bytes()), writer.reserve(bytes.len() as u64, 1)));
    }
    writer.reserve_null_symbol_index();
    let mut names = Vec::new();
    for (name, _) in functions {
        writer.reserve_symbol_index(Some(text_index));
        names.push(writer.add_string(name.split('\0').next().unwrap_or_default().as_bytes()));
    }
    writer.reserve_symtab_section_index();
    writer.reserve_symtab();
    writer.reserve_strtab_section_index();
    writer.reserve_strtab()?;
    writer.reserve_shstrtab_section_index();
    writer.reserve_shstrtab()?;
    writer.reserve_section_headers();

    let e_machine = if architecture == Architecture::Aarch64 { elf::EM_AARCH64 } else { elf::EM_X86_64 };
    writer.write_file_header(&FileHeader { e_type: elf::ET_EXEC, e_machine, ..FileHeader::default() })?;
    for (_, bytes) in sections {
        writer.write(bytes);
    }
    writer.write_null_symbol();
    for ((_, addresses), name) in functions.iter().zip(names) {
        writer.write_symbol(&Sym {
            section: Some(text_index.0),
            st_name: writer.string_offset(Some(name)),
            st_info: elf::SymbolInfo::new(elf::STB_GLOBAL, elf::STT_FUNC),
            st_value: addresses.start,
            st_size: addresses.end - addresses.start,
            st_other: Default::default(),
            st_shndx: Default::default(),
        });
    }
    writer.write_strtab();
    writer.write_shstrtab();

    writer.write_null_section_header();
    let start = functions.iter().map(|(_, addresses)| addresses.start).min().unwrap_or(0);
    let end = functions.iter().map(|(_, addresses)| addresses.end).max().unwrap_or(0);
    writer.write_section_header(&SectionHeader {
        sh_name: writer.section_name_offset(Some(text_name)),
        sh_type: elf::SHT_NOBITS,
        sh_flags: elf::SHF_ALLOC | elf::SHF_EXECINSTR,
        sh_addr: start,
        sh_size: end - start,
        sh_addralign: 1,
        ..SectionHeader::default()
    });
    for ((_, bytes), (name, sh_offset)) in sections.iter().zip(places) {
        writer.write_section_header(&SectionHeader {
            sh_name: writer.section_name_offset(Some(name)),
            sh_type: elf::SHT_PROGBITS,
            sh_offset,
            sh_size: bytes.len() as u64,
            sh_addralign: 1,
            ..SectionHeader::default()
        });
    }
    writer.write_symtab_section_header(1);
    writer.write_strtab_section_header();
    writer.write_shstrtab_section_header();
    Ok(file)
}
