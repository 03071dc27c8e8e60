//! Writes a compiled module as an ELF, COFF or Mach-O object. The code is always position-independent.
//!
//! The `object` crate knows the formats. What is left here is to choose each definition's section and each symbol's
//! scope, which is where the formats differ.

mod debug;
mod dwarf;
mod unwind;

use super::dispatch;
use crate::abi::interface::MERGED_SUFFIX;
use crate::ir::{Data, Decl, Definition, Linkage, Module, Symbol};
use crate::isa::{Backend, Code, CodeModel, Codes, LEVEL_CAP, Os, Referent, Target, is_zero_filled};
use cranelift_entity::SecondaryMap;
use object::write::{self, CoffExportStyle, ComdatId, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{
    BinaryFormat, Endianness, RelocationEncoding, RelocationFlags, RelocationKind, SectionFlags, SectionKind,
    SymbolFlags, SymbolKind, SymbolScope,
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
    /// With `-g`.
    pub(crate) source: Option<&'a super::dwarf::Source<'a>>,
}

/// The most that a program or a library of Windows may take in memory.
const WINDOWS_IMAGE_BYTES: u64 = 1 << 31;

/// A function in the object.
struct PlacedFunction<'a> {
    symbol: Symbol,
    code: &'a Code,
    section: SectionId,
    offset: u64,
    /// Whether the linker keeps only one of the copies that several objects have.
    is_merged: bool,
    /// In COFF, the group of sections that the linker keeps or drops with this function.
    comdat: Option<ComdatId>,
}

type Written<T> = Result<T, Box<dyn std::error::Error>>;

pub(crate) fn write(module: &Module, codes: &Codes, target: &Target, options: &Options) -> Result<Vec<u8>, String> {
    let format = match target.os {
        Os::Windows => BinaryFormat::Coff,
        os if os.is_apple() => BinaryFormat::MachO,
        _ => BinaryFormat::Elf,
    };
    let backend = target.backend();
    let object = Object::new(format, backend.object_facts().architecture, Endianness::Little);
    let writer = Writer {
        object,
        backend,
        os: target.os,
        module,
        codes,
        options,
        symbols: SecondaryMap::new(),
        far_section: None,
    };
    writer.write().map_err(|error| format!("cannot write the object: {error}"))
}

/// A relocation of `size` bits.
fn relocation(offset: u64, symbol: SymbolId, addend: i64, kind: RelocationKind, size: u8) -> write::Relocation {
    let flags = RelocationFlags::Generic { kind, encoding: RelocationEncoding::Generic, size };
    write::Relocation { offset, symbol, addend, flags }
}

/// A local symbol for a place in a section. Mach-O's linkers need one, as they cut sections apart at their symbols.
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
    // Naming it only now keeps the crate from putting an underscore before the name.
    object.symbol_mut(id).name = name.into();
    id
}

struct Writer<'a, 'o> {
    object: Object<'a>,
    backend: &'a dyn Backend,
    os: Os,
    module: &'a Module,
    codes: &'a Codes,
    options: &'a Options<'o>,
    /// The object's symbol for each of the module's that has been needed so far.
    symbols: SecondaryMap<Symbol, Option<SymbolId>>,
    /// The section of the variables that may be far from the code.
    far_section: Option<SectionId>,
}

/// Whether other objects may define the same symbol, with the same meaning.
fn is_merged(decl: &Decl) -> bool {
    decl.linkage != Linkage::Local && (decl.name == LEVEL_CAP || decl.name.ends_with(MERGED_SUFFIX))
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
        // All definitions get their places before any relocation refers to them.
        let mut functions = Vec::new();
        let mut variables = Vec::new();
        for (symbol, decl) in &self.module.symbols {
            if let Some(code) = &self.codes[symbol] {
                functions.push(self.add_function(symbol, decl, code));
            } else if let Definition::Data(data) = &decl.definition {
                variables.push((data, self.add_variable(symbol, decl, data)));
            }
        }
        for (variable, name) in self.options.aliases {
            self.add_alias(*variable, name);
        }
        for function in &functions {
            self.relocate_function(function)?;
        }
        for (data, (section, offset)) in variables {
            for pointer in &data.pointers {
                let symbol = self.symbol(pointer.symbol, SymbolKind::Data);
                let address = relocation(offset + pointer.at, symbol, pointer.addend, RelocationKind::Absolute, 64);
                self.object.add_relocation(section, address)?;
            }
        }

        unwind::add(&mut self.object, self.backend, &functions)?;
        if let Some(source) = self.options.source {
            self.add_debug_info(&functions, source)?;
        }
        match format {
            // Without this section, the linker would make the program's stack executable.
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
        let (platform, (major, minor)) = match self.os {
            Os::Ios => (object::macho::PLATFORM_IOS, (10, 0)),
            Os::IosSimulator => (object::macho::PLATFORM_IOSSIMULATOR, (14, 0)),
            _ => (object::macho::PLATFORM_MACOS, self.backend.object_facts().oldest_macos),
        };
        version.platform = platform;
        version.minos = object::macho::Version::new(major, minor, 0);
        self.object.set_macho_build_version(version);
        // This lets `-dead_strip` drop each function and variable by itself.
        self.object.set_subsections_via_symbols();
        // Sections get addresses in the order in which they are added. The unwind tables hold such addresses, and
        // count on the code being at zero with themselves next.
        self.object.section_id(StandardSection::Text);
        if self.codes.values().any(Option::is_some) {
            self.object.section_id(StandardSection::EhFrame);
        }
    }

    /// The object's symbol for one of the module's, which is added when it is first needed.
    fn symbol(&mut self, symbol: Symbol, kind: SymbolKind) -> SymbolId {
        if let Some(id) = self.symbols[symbol] {
            return id;
        }
        let decl = &self.module.symbols[symbol];
        let is_coff = self.object.format() == BinaryFormat::Coff;
        let is_defined = self.codes[symbol].is_some() || matches!(decl.definition, Definition::Data(_));
        let is_hidden = is_defined && decl.name.starts_with(dispatch::HIDDEN);
        // In COFF, the scope `Dynamic` marks what a DLL exports, and that is only ordinary functions.
        let is_kept_out_of_dll = is_coff && (is_merged(decl) || kind == SymbolKind::Data);
        let scope = if is_defined && decl.linkage == Linkage::Local {
            SymbolScope::Compilation
        } else if is_hidden || is_kept_out_of_dll {
            SymbolScope::Linkage
        } else {
            SymbolScope::Dynamic
        };
        let id = self.object.add_symbol(write::Symbol {
            name: decl.name.as_bytes().into(),
            value: 0,
            size: 0,
            kind,
            scope,
            // COFF merges definitions by their sections, and not by weak symbols.
            weak: is_defined && is_merged(decl) && !is_coff,
            section: SymbolSection::Undefined,
            flags: SymbolFlags::None,
        });
        self.symbols[symbol] = Some(id);
        id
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

    fn add_function(&mut self, symbol: Symbol, decl: &Decl, code: &'a Code) -> PlacedFunction<'a> {
        let (section, comdat) = if self.options.function_sections || is_merged(decl) {
            self.own_section(symbol, StandardSection::Text)
        } else {
            (self.object.section_id(StandardSection::Text), None)
        };
        let id = self.symbol(symbol, SymbolKind::Text);
        let offset = self.object.add_symbol_data(id, section, &code.bytes, Code::ALIGN.into());
        let padding_bytes = code.bytes.len().next_multiple_of(Code::ALIGN as usize) - code.bytes.len();
        let padding = [self.backend.object_facts().padding_byte; Code::ALIGN as usize];
        self.object.append_section_data(section, &padding[..padding_bytes], 1);
        PlacedFunction { symbol, code, section, offset, is_merged: is_merged(decl), comdat }
    }

    /// Linkers put this section after all that the code reaches by a displacement. COFF has no such section.
    fn far_section(&mut self) -> SectionId {
        *self.far_section.get_or_insert_with(|| {
            if self.object.format() == BinaryFormat::MachO {
                // Sections of one kind keep the order in which the linker first meets them.
                self.object.section_id(StandardSection::UninitializedData);
                return self.object.add_section(b"__DATA".into(), b"__huge".into(), SectionKind::UninitializedData);
            }
            let facts = self.backend.object_facts();
            let name = facts.far_section_name.into();
            let section = self.object.add_section(Vec::new(), name, SectionKind::UninitializedData);
            if let SectionFlags::Elf { sh_flags, .. } = self.object.section_flags_mut(section) {
                *sh_flags = object::elf::SHF_ALLOC | object::elf::SHF_WRITE | facts.far_section_flags;
            }
            section
        })
    }

    /// Gives the variable's section, and its offset there.
    fn add_variable(&mut self, symbol: Symbol, decl: &Decl, data: &Data) -> (SectionId, u64) {
        let is_far = self.options.code_model.is_far(data);
        let kind = if is_far || (data.writable && is_zero_filled(data)) {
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

    /// Adds a function's constants. Gives a symbol, and their offset from it.
    fn add_constants(&mut self, code: &Code) -> (SymbolId, i64) {
        let section = self.object.section_id(StandardSection::ReadOnlyData);
        let start = self.object.append_section_data(section, &code.constants, Code::ALIGN.into());
        if self.object.format() == BinaryFormat::MachO {
            (label(&mut self.object, format!("l_constants{start}"), section, start), 0)
        } else {
            (self.object.section_symbol(section), start as i64)
        }
    }

    fn relocate_function(&mut self, function: &PlacedFunction) -> Written<()> {
        let code = function.code;
        let constants = if code.constants.is_empty() { None } else { Some(self.add_constants(code)) };
        for relocation in &code.relocations {
            let (symbol, start) = match relocation.referent {
                Referent::Constants => constants.ok_or("the code has no constants")?,
                Referent::Callee(symbol) => (self.symbol(symbol, SymbolKind::Text), 0),
                Referent::Address(symbol) | Referent::GotEntry(symbol) => (self.symbol(symbol, SymbolKind::Data), 0),
            };
            let entry = write::Relocation {
                offset: function.offset + u64::from(relocation.offset),
                symbol,
                addend: start + i64::from(relocation.addend),
                flags: self.backend.relocation_flags(relocation, self.object.format()),
            };
            self.object.add_relocation(function.section, entry)?;
        }
        Ok(())
    }
}
