//! DWARF line tables, with an entry for each function, so that debuggers and profilers show source.

use super::dwarf::Section;
use super::{PlacedFunction, Written, relocation};
use crate::ir::SourceLoc;
use gimli::write::{
    Address, AttributeValue, DwarfUnit, LineProgram, LineString, Range, RangeList, Relocation, RelocationTarget,
    Sections,
};
use gimli::{Encoding, Format, LineEncoding};
use object::write::{Object, SectionId, StandardSegment};
use object::{BinaryFormat, RelocationKind, SectionKind};

/// A source file's path, a line and a column.
type Position<'a> = (&'a str, u32, u32);

pub(crate) struct Lines<'a> {
    /// What relative paths start from.
    pub(crate) directory: &'a str,
    /// `None` leaves the choice to the object's format.
    pub(crate) dwarf_version: Option<u16>,
    /// Gives `None` for a place that should not be shown, such as one in the standard library.
    pub(crate) locate: &'a dyn Fn(SourceLoc) -> Option<Position<'a>>,
}

/// DWARF cannot hold an empty path, or a NUL in one.
fn path(text: &str) -> Vec<u8> {
    if text.is_empty() { ".".into() } else { text.bytes().filter(|&byte| byte != 0).collect() }
}

/// One compilation unit. An address in it is a symbol whose number is an index into `functions`.
fn describe(functions: &[PlacedFunction], source_name: &str, lines: &Lines, version: u16) -> DwarfUnit {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version };
    let mut dwarf = DwarfUnit::new(encoding);
    let [directory, name] = [lines.directory, source_name].map(|text| LineString::String(path(text)));
    let mut program = LineProgram::new(encoding, LineEncoding::default(), directory, None, name, None);
    let root = dwarf.unit.root();
    let mut ranges = Vec::new();
    for (symbol, function) in functions.iter().enumerate() {
        let length = function.code.bytes.len() as u64;
        let [begin, end] = [0, length as i64].map(|addend| Address::Symbol { symbol, addend });
        program.begin_sequence(Some(begin));
        for &(at, loc) in &function.code.lines {
            let Some((file, line, column)) = (lines.locate)(loc) else { continue };
            let file = program.add_file(LineString::String(path(file)), program.default_directory(), None);
            let row = program.row();
            (row.address_offset, row.file, row.line, row.column) = (at.into(), file, line.into(), column.into());
            program.generate_row();
        }
        program.end_sequence(length);
        ranges.push(Range::StartLength { begin, length });

        let entry = dwarf.unit.add(root, gimli::DW_TAG_subprogram);
        let entry = dwarf.unit.get_mut(entry);
        entry.set(gimli::DW_AT_name, AttributeValue::String(path(function.name)));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(begin));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Address(end));
    }
    dwarf.unit.line_program = program;
    let ranges = dwarf.unit.ranges.add(RangeList(ranges));
    let unit = dwarf.unit.get_mut(root);
    unit.set(gimli::DW_AT_producer, AttributeValue::String(concat!("lanelift ", env!("CARGO_PKG_VERSION")).into()));
    unit.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C99));
    unit.set(gimli::DW_AT_name, AttributeValue::String(path(source_name)));
    unit.set(gimli::DW_AT_comp_dir, AttributeValue::String(path(lines.directory)));
    unit.set(gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
    unit.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    dwarf
}

/// A DWARF section that has been added to the object.
struct Added {
    kind: gimli::SectionId,
    section: SectionId,
    relocations: Vec<Relocation>,
}

pub(super) fn add(object: &mut Object, functions: &[PlacedFunction], source_name: &str, lines: &Lines) -> Written<()> {
    let is_mach_o = object.format() == BinaryFormat::MachO;
    // Apple's linker and debugger read version 5 only in their recent releases.
    let version = lines.dwarf_version.unwrap_or(if is_mach_o { 4 } else { 5 });
    let mut sections = Sections::new(Section::new());
    describe(functions, source_name, lines, version).write(&mut sections)?;

    let mut added = Vec::new();
    sections.for_each_mut(|kind, written| -> Written<()> {
        if !written.bytes.slice().is_empty() {
            let name = if is_mach_o { kind.name().replacen('.', "__", 1) } else { kind.name().into() };
            let segment = object.segment_name(StandardSegment::Debug).into();
            let section = object.add_section(segment, name.into(), SectionKind::Debug);
            object.set_section_data(section, written.bytes.take(), 1);
            added.push(Added { kind, section, relocations: std::mem::take(&mut written.relocations) });
        }
        Ok(())
    })?;
    for Added { section, relocations, .. } in &added {
        for reference in relocations {
            relocate(object, *section, reference, functions, &added)?;
        }
    }
    Ok(())
}

/// Fills in one reference from a DWARF section: to a function, or to a place in another such section.
fn relocate(
    object: &mut Object,
    section: SectionId,
    reference: &Relocation,
    functions: &[PlacedFunction],
    added: &[Added],
) -> Written<()> {
    let (at, bytes) = (reference.offset, usize::from(reference.size));
    let (target, start, kind) = match reference.target {
        // In Mach-O this leaves the function's address within the object, which is what `dsymutil` and debuggers
        // look up.
        RelocationTarget::Symbol(index) => {
            (functions[index].section, functions[index].offset, RelocationKind::Absolute)
        }
        // Mach-O's debug sections are never merged, so offsets in them stand as they are.
        RelocationTarget::Section(_) if object.format() == BinaryFormat::MachO => {
            let offset = &reference.addend.to_le_bytes()[..bytes];
            object.section_mut(section).data_mut()[at..at + bytes].copy_from_slice(offset);
            return Ok(());
        }
        RelocationTarget::Section(kind) => {
            let Some(target) = added.iter().find(|other| other.kind == kind) else { return Ok(()) };
            let is_coff = object.format() == BinaryFormat::Coff;
            (target.section, 0, if is_coff { RelocationKind::SectionOffset } else { RelocationKind::Absolute })
        }
    };
    let symbol = object.section_symbol(target);
    let addend = start as i64 + reference.addend;
    Ok(object.add_relocation(section, relocation(at as u64, symbol, addend, kind, 8 * reference.size))?)
}
