//! Adds the DWARF sections to an object, with their relocations.

use super::dwarf::Section;
use super::{PlacedFunction, Writer, Written, relocation};
use crate::emit::dwarf::{self, Program, Source};
use crate::ir::{Definition, Symbol};
use cranelift_entity::{EntityRef, SecondaryMap};
use gimli::write::{Address, Relocation, RelocationTarget, Sections};
use object::macho::{MachHeader64, Section64, SegmentCommand64};
use object::write::{SectionId, StandardSegment};
use object::{BinaryFormat, LittleEndian, RelocationKind, SectionKind, SymbolKind, pod};

/// A DWARF section that has been added to the object.
struct Added {
    kind: gimli::SectionId,
    section: SectionId,
    relocations: Vec<Relocation>,
}

/// Where each function that is described lies, and each variable: its section, and its offset there.
type Places = SecondaryMap<Symbol, Option<(SectionId, u64)>>;

impl Writer<'_, '_> {
    pub(super) fn add_debug_info(&mut self, functions: &[PlacedFunction], source: &Source) -> Written<()> {
        let is_mach_o = self.object.format() == BinaryFormat::MachO;
        let (mut places, mut described) = (self.variable_places(), Vec::new());
        // The copy of a merged function that the linker keeps may be another object's.
        for function in functions.iter().filter(|function| !function.is_merged) {
            places[function.symbol] = Some((function.section, function.offset));
            described.push((function.symbol, function.code));
        }
        // With several targets, a variable may have moved to the dispatcher's object. `dsymutil` cannot follow it there.
        let has_moved =
            |symbol: Symbol| matches!(self.module.symbols[symbol].definition, Definition::Import) && !is_mach_o;
        let address = |symbol: Symbol| {
            (places[symbol].is_some() || has_moved(symbol))
                .then(|| Address::Symbol { symbol: symbol.index(), addend: 0 })
        };
        // Apple's linker and debugger read version 5 only in their recent releases.
        let version = source.dwarf_version.unwrap_or(if is_mach_o { 4 } else { 5 });
        let mut sections = Sections::new(Section::new());
        let program = Program { module: self.module, functions: &described, address: &address };
        dwarf::write(&program, source, version, &mut sections)?;

        let mut added = Vec::new();
        sections.for_each_mut(|kind, written| -> Written<()> {
            if !written.bytes.slice().is_empty() {
                let name = if is_mach_o { kind.name().replacen('.', "__", 1) } else { kind.name().into() };
                let segment = self.object.segment_name(StandardSegment::Debug).into();
                let section = self.object.add_section(segment, name.into(), SectionKind::Debug);
                self.object.set_section_data(section, written.bytes.take(), 1);
                added.push(Added { kind, section, relocations: std::mem::take(&mut written.relocations) });
            }
            Ok(())
        })?;
        if is_mach_o {
            self.count_from_start_of_mach_o(&mut places)?;
        }
        for Added { section, relocations, .. } in &added {
            for reference in relocations {
                self.relocate_debug_info(*section, reference, &places, &added)?;
            }
        }
        Ok(())
    }

    fn variable_places(&self) -> Places {
        let mut places = Places::new();
        for (symbol, &id) in self.symbols.iter() {
            if let (Some(id), Definition::Data(_)) = (id, &self.module.symbols[symbol].definition) {
                let own = self.object.symbol(id);
                places[symbol] = own.section.id().map(|section| (section, own.value));
            }
        }
        places
    }

    /// Mach-O's debug sections hold addresses within the object, which is what `dsymutil` and debuggers look up. Only
    /// writing the object tells where its sections are.
    fn count_from_start_of_mach_o(&self, places: &mut Places) -> Written<()> {
        let (bytes, malformed) = (self.object.write()?, |()| "its sections cannot be found");
        let (_, commands) = pod::from_bytes::<MachHeader64<LittleEndian>>(&bytes).map_err(malformed)?;
        let (segment, rest) = pod::from_bytes::<SegmentCommand64<LittleEndian>>(commands).map_err(malformed)?;
        let count = segment.nsects.get(LittleEndian) as usize;
        let (headers, _) = pod::slice_from_bytes::<Section64<LittleEndian>>(rest, count).map_err(malformed)?;
        let is_named =
            |field: &[u8], name: Option<&str>| field.split(|&byte| byte == 0).next() == name.map(str::as_bytes);
        for (section, offset) in places.values_mut().flatten() {
            let own = self.object.section(*section);
            let header =
                headers.iter().find(|it| is_named(&it.sectname, own.name()) && is_named(&it.segname, own.segment()));
            *offset += header.ok_or_else(|| malformed(()))?.addr.get(LittleEndian);
        }
        Ok(())
    }

    /// Fills in one reference from a DWARF section: to a function or a variable, or to a place in another such section.
    fn relocate_debug_info(
        &mut self,
        section: SectionId,
        reference: &Relocation,
        places: &Places,
        added: &[Added],
    ) -> Written<()> {
        let (at, bytes, format) = (reference.offset, usize::from(reference.size), self.object.format());
        let (symbol, start, kind) = match reference.target {
            RelocationTarget::Symbol(index) => match places[Symbol::new(index)] {
                Some((target, offset)) => (self.object.section_symbol(target), offset, RelocationKind::Absolute),
                None => (self.symbol(Symbol::new(index), SymbolKind::Data), 0, RelocationKind::Absolute),
            },
            // Mach-O's debug sections are never merged, so offsets in them stand as they are.
            RelocationTarget::Section(_) if format == BinaryFormat::MachO => {
                let offset = &reference.addend.to_le_bytes()[..bytes];
                self.object.section_mut(section).data_mut()[at..at + bytes].copy_from_slice(offset);
                return Ok(());
            }
            RelocationTarget::Section(kind) => {
                let Some(target) = added.iter().find(|other| other.kind == kind) else { return Ok(()) };
                let kind =
                    if format == BinaryFormat::Coff { RelocationKind::SectionOffset } else { RelocationKind::Absolute };
                (self.object.section_symbol(target.section), 0, kind)
            }
        };
        let addend = start as i64 + reference.addend;
        Ok(self.object.add_relocation(section, relocation(at as u64, symbol, addend, kind, 8 * reference.size))?)
    }
}
