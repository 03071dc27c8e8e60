//! Writes a compiled module as an ELF, COFF or Mach-O object. The code is always position-independent.

mod dwarf;
mod lines;
mod unwind;

pub(crate) use lines::Lines;
pub(crate) use unwind::unwind_info;

use super::dispatch;
use crate::interface::MERGED_SUFFIX;
use crate::ir::{Data, Decl, Definition, Linkage, Module, Symbol};
use crate::isa::{Code, CodeModel, Codes, Os, Referent, Target, is_zero_filled};
use cranelift_entity::SecondaryMap;
use object::write::{self, CoffExportStyle, ComdatId, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionFlags,
    SectionKind, SymbolFlags, SymbolKind, SymbolScope,
};

#[derive(Default)]
pub(crate) struct Options<'a> {
    pub(crate) source_name: &'a str,
    /// Gives each function a section, so that a linker can drop it.
    pub(crate) function_sections: bool,
    /// On Windows, exports the global functions from a DLL.
    pub(crate) dllexport: bool,
    /// Second names for variables. In ELF they are weak, so that other objects may have them too.
    pub(crate) aliases: &'a [(Symbol, String)],
    pub(crate) code_model: CodeModel,
    pub(crate) lines: Option<Lines<'a>>,
}

/// The most that a program or a library of Windows may take in memory.
const WINDOWS_IMAGE_BYTES: u64 = 1 << 31;

/// A function in the object.
struct Placed<'a> {
    name: &'a str,
    code: &'a Code,
    section: SectionId,
    offset: u64,
    /// Whether the linker keeps only one of the copies that several objects have.
    is_merged: bool,
    /// In COFF, the group of sections that the linker keeps or drops with this function.
    group: Option<ComdatId>,
}

type Written<T> = Result<T, Box<dyn std::error::Error>>;

pub(crate) fn write(module: &Module, codes: &Codes, target: &Target, options: &Options) -> Result<Vec<u8>, String> {
    let format = match target.os {
        Os::Windows => BinaryFormat::Coff,
        Os::Darwin => BinaryFormat::MachO,
        _ => BinaryFormat::Elf,
    };
    let object = Object::new(format, Architecture::X86_64, Endianness::Little);
    let writer = Writer { object, module, codes, options, symbols: SecondaryMap::new(), far_section: None };
    writer.write().map_err(|error| format!("cannot write the object: {error}"))
}

/// A relocation of `size` bits.
fn relocation(offset: u64, symbol: SymbolId, addend: i64, kind: RelocationKind, size: u8) -> write::Relocation {
    let flags = RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size };
    write::Relocation { offset, symbol, addend, flags }
}

/// A local symbol for a place, since Mach-O's linkers do not follow offsets from a section.
fn label(object: &mut Object, name: String, section: SectionId, value: u64) -> SymbolId {
    let id = object.add_symbol(write::Symbol {
        name: Vec::new(),
        value,
        size: 0,
        kind: SymbolKind::Data,
        scope: SymbolScope::Compilation,
        weak: false,
        section: SymbolSection::Section(section),
        flags: SymbolFlags::None,
    });
    object.symbol_mut(id).name = name.into();
    id
}

struct Writer<'a, 'o> {
    object: Object<'a>,
    module: &'a Module,
    codes: &'a Codes,
    options: &'a Options<'o>,
    symbols: SecondaryMap<Symbol, Option<SymbolId>>,
    /// The section of the variables that may be far from the code.
    far_section: Option<SectionId>,
}

/// Whether other objects may define the same symbol, with the same meaning.
fn is_merged(decl: &Decl) -> bool {
    decl.linkage != Linkage::Local && (decl.name == dispatch::CAP || decl.name.ends_with(MERGED_SUFFIX))
}

impl<'a> Writer<'a, '_> {
    fn write(mut self) -> Written<Vec<u8>> {
        let format = self.object.format();
        let names = self.module.symbols.values().map(|decl| decl.name.as_str());
        if let Some(name) = names.chain([self.options.source_name]).find(|name| name.contains('\0')) {
            return Err(format!("the name {name:?} holds a NUL character").into());
        }
        if !self.options.source_name.is_empty() {
            self.object.add_file_symbol(self.options.source_name.into());
        }
        match format {
            BinaryFormat::Coff => self.check_image_size()?,
            BinaryFormat::MachO => self.begin_mach_o(),
            _ => {}
        }
        let mut placed = Vec::new();
        let mut variables = Vec::new();
        for (symbol, decl) in &self.module.symbols {
            match (&decl.definition, &self.codes[symbol]) {
                (_, Some(code)) => placed.push(self.add_function(symbol, decl, code)),
                (Definition::Data(data), _) => variables.push((data, self.add_data(symbol, decl, data))),
                _ => {}
            }
        }
        for (variable, name) in self.options.aliases {
            self.add_alias(*variable, name);
        }
        for function in &placed {
            self.relocate(function.code, function.section, function.offset)?;
        }
        for (data, (section, offset)) in variables {
            for pointer in &data.pointers {
                let symbol = self.symbol(pointer.symbol, SymbolKind::Data);
                let pointer = relocation(offset + pointer.at, symbol, pointer.addend, RelocationKind::Absolute, 64);
                self.object.add_relocation(section, pointer)?;
            }
        }
        unwind::add(&mut self.object, &placed)?;
        if let Some(lines) = &self.options.lines {
            // The copy of a merged function that the linker keeps may be another object's.
            placed.retain(|function| !function.is_merged);
            lines::add(&mut self.object, &placed, self.options.source_name, lines)?;
        }
        match format {
            BinaryFormat::Elf => {
                self.object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
            }
            BinaryFormat::Coff if self.options.dllexport => self.object.add_coff_exports(CoffExportStyle::Msvc),
            _ => {}
        }
        Ok(self.object.write()?)
    }

    fn check_image_size(&self) -> Written<()> {
        let mut bytes = 0;
        for decl in self.module.symbols.values() {
            if let Definition::Data(data) = &decl.definition {
                bytes += data.size;
            }
        }
        if bytes >= WINDOWS_IMAGE_BYTES {
            let advice = "allocate large arrays with `new`";
            return Err(format!("the variables take {bytes} bytes, and Windows allows 2 GiB; {advice}").into());
        }
        Ok(())
    }

    fn begin_mach_o(&mut self) {
        // Apple's linker warns of an object that does not say which system it is for.
        let mut version = write::MachOBuildVersion::default();
        version.platform = object::macho::PLATFORM_MACOS;
        version.minos = object::macho::Version::new(10, 12, 0);
        self.object.set_macho_build_version(version);
        // This lets `-dead_strip` drop each function and variable by itself.
        self.object.set_subsections_via_symbols();
        // Sections get addresses in the order in which they are added. The unwind tables and the line tables hold
        // such addresses, and count on the code being at zero with the unwind tables next.
        self.object.section_id(StandardSection::Text);
        if self.codes.values().any(Option::is_some) {
            self.object.section_id(StandardSection::EhFrame);
        }
    }

    /// The object's symbol for one of the module's, added when it is first needed.
    fn symbol(&mut self, symbol: Symbol, kind: SymbolKind) -> SymbolId {
        let decl = &self.module.symbols[symbol];
        let is_defined = self.codes[symbol].is_some() || matches!(decl.definition, Definition::Data(_));
        let scope = match decl.linkage {
            Linkage::Local if is_defined => SymbolScope::Compilation,
            _ if is_defined && decl.name.starts_with(dispatch::HIDDEN) => SymbolScope::Linkage,
            _ if self.object.format() == BinaryFormat::Coff && is_merged(decl) => SymbolScope::Linkage,
            _ if kind == SymbolKind::Data && self.object.format() == BinaryFormat::Coff => SymbolScope::Linkage,
            _ => SymbolScope::Dynamic,
        };
        // COFF merges definitions by their sections, and not by weak symbols.
        let weak = is_defined && is_merged(decl) && self.object.format() != BinaryFormat::Coff;
        *self.symbols[symbol].get_or_insert_with(|| {
            self.object.add_symbol(write::Symbol {
                name: decl.name.as_bytes().into(),
                value: 0,
                size: 0,
                kind,
                scope,
                weak,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }

    /// Gives a definition a section of its own. In COFF that is a COMDAT, as a linker drops and merges no other kind.
    fn own_section(&mut self, symbol: Symbol, kind: StandardSection) -> (SectionId, Option<ComdatId>) {
        let decl = &self.module.symbols[symbol];
        let section = self.object.add_subsection(kind, decl.name.as_bytes());
        if self.object.format() != BinaryFormat::Coff {
            return (section, None);
        }
        // The symbol that names a COMDAT must follow the symbol of its section.
        self.object.section_symbol(section);
        let symbol =
            self.symbol(symbol, if kind == StandardSection::Text { SymbolKind::Text } else { SymbolKind::Data });
        let kind = if is_merged(decl) { object::ComdatKind::Any } else { object::ComdatKind::NoDuplicates };
        (section, Some(self.object.add_comdat(write::Comdat { kind, symbol, sections: vec![section] })))
    }

    fn add_function(&mut self, symbol: Symbol, decl: &'a Decl, code: &'a Code) -> Placed<'a> {
        let (section, group) = if self.options.function_sections || is_merged(decl) {
            self.own_section(symbol, StandardSection::Text)
        } else {
            (self.object.section_id(StandardSection::Text), None)
        };
        let id = self.symbol(symbol, SymbolKind::Text);
        let offset = self.object.add_symbol_data(id, section, &code.bytes, Code::ALIGN.into());
        // Zeros between functions would read as instructions that swallow the next one's start.
        const TRAP: u8 = 0xcc;
        let padding = code.bytes.len().next_multiple_of(Code::ALIGN as usize) - code.bytes.len();
        self.object.append_section_data(section, &[TRAP; Code::ALIGN as usize][..padding], 1);
        Placed { name: &decl.name, code, section, offset, is_merged: is_merged(decl), group }
    }

    /// Linkers put this section after all that the code reaches by a displacement. COFF has no such section.
    fn far_section(&mut self) -> SectionId {
        use object::elf::{self, SHF_ALLOC, SHF_WRITE};
        const SHF_X86_64_LARGE: elf::SectionFlags = elf::SectionFlags(0x1000_0000);
        *self.far_section.get_or_insert_with(|| {
            if self.object.format() == BinaryFormat::MachO {
                // Sections of one kind keep the order in which the linker first meets them.
                self.object.section_id(StandardSection::UninitializedData);
                return self.object.add_section(b"__DATA".into(), b"__huge".into(), SectionKind::UninitializedData);
            }
            let section = self.object.add_section(Vec::new(), b".lbss".into(), SectionKind::UninitializedData);
            if let SectionFlags::Elf { sh_flags, .. } = self.object.section_flags_mut(section) {
                *sh_flags = SHF_ALLOC | SHF_WRITE | SHF_X86_64_LARGE;
            }
            section
        })
    }

    fn add_data(&mut self, symbol: Symbol, decl: &Decl, data: &Data) -> (SectionId, u64) {
        let is_far = self.options.code_model.is_far(data);
        let kind = if is_far || data.writable && is_zero_filled(data) {
            StandardSection::UninitializedData
        } else if data.writable {
            StandardSection::Data
        } else if data.pointers.is_empty() {
            StandardSection::ReadOnlyData
        } else {
            StandardSection::ReadOnlyDataWithRel
        };
        let section = match self.object.format() {
            BinaryFormat::Coff if is_merged(decl) => self.own_section(symbol, kind).0,
            BinaryFormat::Elf | BinaryFormat::MachO if is_far => self.far_section(),
            _ => self.object.section_id(kind),
        };
        let (id, align) = (self.symbol(symbol, SymbolKind::Data), data.align.bytes().into());
        if kind == StandardSection::UninitializedData {
            return (section, self.object.add_symbol_bss(id, section, data.size, align));
        }
        let mut bytes = data.bytes.clone();
        bytes.resize(data.size as usize, 0);
        (section, self.object.add_symbol_data(id, section, &bytes, align))
    }

    fn add_alias(&mut self, variable: Symbol, name: &str) {
        let id = self.symbol(variable, SymbolKind::Data);
        let &write::Symbol { value, size, kind, scope, section, flags, .. } = self.object.symbol(id);
        let weak = self.object.format() == BinaryFormat::Elf;
        self.object.add_symbol(write::Symbol { name: name.into(), value, size, kind, scope, weak, section, flags });
    }

    fn relocate(&mut self, code: &Code, section: SectionId, offset: u64) -> Written<()> {
        let constants = (!code.constants.is_empty()).then(|| {
            let section = self.object.section_id(StandardSection::ReadOnlyData);
            let start = self.object.append_section_data(section, &code.constants, Code::ALIGN.into());
            match self.object.format() {
                BinaryFormat::MachO => (label(&mut self.object, format!("l_constants{start}"), section, start), 0),
                _ => (self.object.section_symbol(section), start as i64),
            }
        });
        for relocation in &code.relocations {
            let (symbol, start) = match relocation.to {
                Referent::Constants => constants.ok_or("the code has no constants")?,
                Referent::Callee(symbol) => (self.symbol(symbol, SymbolKind::Text), 0),
                Referent::Address(symbol) | Referent::GotEntry(symbol) => (self.symbol(symbol, SymbolKind::Data), 0),
            };
            let (kind, encoding) = match relocation.to {
                Referent::Constants | Referent::Address(_) => (RelocationKind::Relative, RelocationEncoding::Generic),
                Referent::Callee(_) => (RelocationKind::Relative, RelocationEncoding::X86Branch),
                Referent::GotEntry(_) => (RelocationKind::GotRelative, RelocationEncoding::Generic),
            };
            let flags = RelocationFlags::Generic { kind, encoding, size: 32 };
            let (offset, addend) = (offset + u64::from(relocation.at), start + i64::from(relocation.addend));
            self.object.add_relocation(section, write::Relocation { offset, symbol, addend, flags })?;
        }
        Ok(())
    }
}
