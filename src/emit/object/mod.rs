//! Writes a compiled module as an ELF, COFF or Mach-O object. The code is always position-independent.

mod dwarf;
mod lines;
mod unwind;

pub(crate) use lines::Lines;
pub(crate) use unwind::unwind_info;

use super::dispatch;
use crate::ir::{Data, Decl, Definition, Linkage, Module, Symbol};
use crate::isa::{Code, Codes, Os, Referent, Target};
use cranelift_entity::SecondaryMap;
use object::write::{self, CoffExportStyle, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{
    Architecture, BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope,
};

#[derive(Default)]
pub(crate) struct Options<'a> {
    pub(crate) source_name: &'a str,
    /// Gives each function a section, so that a linker can drop it.
    pub(crate) function_sections: bool,
    /// On Windows, exports the global functions from a DLL.
    pub(crate) dllexport: bool,
    pub(crate) lines: Option<Lines<'a>>,
}

/// A function in the object.
struct Placed<'a> {
    name: &'a str,
    code: &'a Code,
    /// A symbol that no other object can take over, and the function's distance from it.
    start: (SymbolId, u64),
}

type Written<T> = Result<T, Box<dyn std::error::Error>>;

pub(crate) fn write(module: &Module, codes: &Codes, target: &Target, options: &Options) -> Result<Vec<u8>, String> {
    let format = match target.os {
        Os::Windows => BinaryFormat::Coff,
        Os::Darwin => BinaryFormat::MachO,
        _ => BinaryFormat::Elf,
    };
    let object = Object::new(format, Architecture::X86_64, Endianness::Little);
    let writer = Writer { object, module, codes, options, symbols: SecondaryMap::new() };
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
}

impl Writer<'_, '_> {
    fn write(mut self) -> Written<Vec<u8>> {
        let format = self.object.format();
        let names = self.module.symbols.values().map(|decl| decl.name.as_str());
        if let Some(name) = names.chain([self.options.source_name]).find(|name| name.contains('\0')) {
            return Err(format!("the name {name:?} holds a NUL character").into());
        }
        if !self.options.source_name.is_empty() {
            self.object.add_file_symbol(self.options.source_name.into());
        }
        let mut functions = Vec::new();
        let mut variables = Vec::new();
        for (symbol, decl) in &self.module.symbols {
            match (&decl.definition, &self.codes[symbol]) {
                (_, Some(code)) => functions.push((symbol, code, self.add_function(symbol, decl, code))),
                (Definition::Data(data), _) => variables.push((data, self.add_data(symbol, decl, data))),
                _ => {}
            }
        }
        let mut placed = Vec::with_capacity(functions.len());
        for (symbol, code, (section, offset)) in functions {
            self.relocate(code, section, offset)?;
            let start = match format {
                BinaryFormat::MachO => {
                    (label(&mut self.object, format!("l_start{}", placed.len()), section, offset), 0)
                }
                _ => (self.object.section_symbol(section), offset),
            };
            placed.push(Placed { name: &self.module.symbols[symbol].name, code, start });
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
            lines::add(&mut self.object, &placed, self.options.source_name, lines)?;
        }
        match format {
            BinaryFormat::Elf => {
                self.object.add_section(Vec::new(), b".note.GNU-stack".into(), SectionKind::Other);
            }
            BinaryFormat::Coff if self.options.dllexport => self.object.add_coff_exports(CoffExportStyle::Msvc),
            BinaryFormat::MachO => self.object.set_macho_build_version(macos_version()),
            _ => {}
        }
        Ok(self.object.write()?)
    }

    /// The object's symbol for one of the module's, added when it is first needed.
    fn symbol(&mut self, symbol: Symbol, kind: SymbolKind) -> SymbolId {
        let decl = &self.module.symbols[symbol];
        let is_defined = self.codes[symbol].is_some() || matches!(decl.definition, Definition::Data(_));
        let scope = match decl.linkage {
            Linkage::Local if is_defined => SymbolScope::Compilation,
            _ if is_defined && decl.name.starts_with(dispatch::HIDDEN) => SymbolScope::Linkage,
            _ if kind == SymbolKind::Data && self.object.format() == BinaryFormat::Coff => SymbolScope::Linkage,
            _ => SymbolScope::Dynamic,
        };
        *self.symbols[symbol].get_or_insert_with(|| {
            self.object.add_symbol(write::Symbol {
                name: decl.name.as_bytes().into(),
                value: 0,
                size: 0,
                kind,
                scope,
                // Every dispatch object defines the cap.
                weak: decl.name == dispatch::CAP,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }

    fn add_function(&mut self, symbol: Symbol, decl: &Decl, code: &Code) -> (SectionId, u64) {
        let section = match self.options.function_sections {
            true => self.object.add_subsection(StandardSection::Text, decl.name.as_bytes()),
            false => self.object.section_id(StandardSection::Text),
        };
        let id = self.symbol(symbol, SymbolKind::Text);
        let offset = self.object.add_symbol_data(id, section, &code.bytes, Code::ALIGN.into());
        // Zeros between functions would read as instructions that swallow the next one's start.
        const TRAP: u8 = 0xcc;
        let padding = code.bytes.len().next_multiple_of(Code::ALIGN as usize) - code.bytes.len();
        self.object.append_section_data(section, &[TRAP; Code::ALIGN as usize][..padding], 1);
        (section, offset)
    }

    fn add_data(&mut self, symbol: Symbol, decl: &Decl, data: &Data) -> (SectionId, u64) {
        let zero = data.pointers.is_empty() && data.bytes.iter().all(|&byte| byte == 0);
        let kind = match data.writable {
            true if zero => StandardSection::UninitializedData,
            true => StandardSection::Data,
            false if data.pointers.is_empty() => StandardSection::ReadOnlyData,
            false => StandardSection::ReadOnlyDataWithRel,
        };
        let (id, align) = (self.symbol(symbol, SymbolKind::Data), data.align.bytes().into());
        let mut section = self.object.section_id(kind);
        if decl.name == dispatch::CAP && self.object.format() == BinaryFormat::Coff {
            // COFF merges equal definitions by their sections, and not by weak symbols.
            section = self.object.add_subsection(kind, decl.name.as_bytes());
            self.object.section_symbol(section);
            self.object.symbol_mut(id).weak = false;
            self.object.add_comdat(write::Comdat {
                kind: object::ComdatKind::Any,
                symbol: id,
                sections: vec![section],
            });
        }
        if kind == StandardSection::UninitializedData {
            return (section, self.object.add_symbol_bss(id, section, data.size, align));
        }
        let mut bytes = data.bytes.clone();
        bytes.resize(data.size as usize, 0);
        (section, self.object.add_symbol_data(id, section, &bytes, align))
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

/// Apple's linker warns of an object that does not say which system it is for.
fn macos_version() -> write::MachOBuildVersion {
    let mut version = write::MachOBuildVersion::default();
    version.platform = object::macho::PLATFORM_MACOS;
    version.minos = object::macho::Version::new(10, 12, 0);
    version
}
