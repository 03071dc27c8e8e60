//! Debug information in DWARF, for an object or for the JIT. `gimli` encodes it.
//!
//! A module is one compilation unit. Its language is given as C++, which has references and `bool`.
//!
//! | File | Writes |
//! | --- | --- |
//! | `lines` | The line table |
//! | `types` | Types |
//! | `scopes` | Functions, blocks, inlined calls and variables |
//! | `locations` | Where a variable is |
//! | `image` | The ELF file that tells a debugger of JIT code |

#[cfg(jit_debugger)]
pub(crate) mod image;
mod lines;
mod locations;
mod scopes;
mod types;

use crate::ir::debug::{Scope, SourceType};
use crate::ir::{Module, SourceLoc, Symbol};
use crate::isa::Code;
use gimli::write::{
    Address, AttributeValue, Dwarf, FileId, FileInfo, LineProgram, LineString, Range, RangeList, Sections, StringTable,
    Unit, UnitEntryId, Writer,
};
use gimli::{DwAt, DwTag, Encoding, Format, LineEncoding};
use rustc_hash::FxHashMap;

/// The files of a module's source.
pub(crate) trait Files {
    /// A position's path, line and column. Gives `None` for a place that is not shown, as in the standard library.
    fn locate(&self, position: SourceLoc) -> Option<(&str, u32, u32)>;
}

/// The source of a module.
pub(crate) struct Source<'a> {
    pub(crate) name: &'a str,
    /// The text of that file, if a debugger cannot read it from there. Only version 5 has room for it.
    pub(crate) text: Option<&'a str>,
    /// What relative paths start from.
    pub(crate) directory: &'a str,
    /// `None` leaves the choice to the object's format.
    pub(crate) dwarf_version: Option<u16>,
    pub(crate) files: &'a dyn Files,
}

/// What is described.
pub(crate) struct Program<'a> {
    pub(crate) module: &'a Module,
    pub(crate) functions: &'a [(Symbol, &'a Code)],
    /// The address of a function or a variable, if it has one.
    pub(crate) address: &'a dyn Fn(Symbol) -> Option<Address>,
}

/// DWARF cannot hold an empty name, or a NUL in one.
fn name_bytes(text: &str) -> Vec<u8> {
    if text.is_empty() { ".".into() } else { text.bytes().filter(|&byte| byte != 0).collect() }
}

/// An address so many bytes further on.
fn advanced(address: Address, bytes: u64) -> Address {
    match address {
        Address::Constant(start) => Address::Constant(start + bytes),
        Address::Symbol { symbol, addend } => Address::Symbol { symbol, addend: addend + bytes as i64 },
    }
}

pub(crate) fn write<W: Writer>(
    program: &Program,
    source: &Source,
    version: u16,
    sections: &mut Sections<W>,
) -> gimli::write::Result<()> {
    let encoding = Encoding { address_size: 8, format: Format::Dwarf32, version };
    let [directory, name] = [source.directory, source.name].map(|text| LineString::String(name_bytes(text)));
    let text = source.text.map(|text| LineString::String(name_bytes(&format!("{text}\n"))));
    let file = FileInfo { source: text, ..FileInfo::default() };
    let mut lines = LineProgram::new(encoding, LineEncoding::default(), directory, None, name, Some(file));
    lines.file_has_source = source.text.is_some();
    let mut dwarf = Dwarf::new();
    let id = dwarf.units.add(Unit::new(encoding, lines));
    let mut builder = Builder {
        program,
        source,
        unit: dwarf.units.get_mut(id),
        strings: &mut dwarf.strings,
        files: FxHashMap::default(),
        types: FxHashMap::default(),
        pending_types: Vec::new(),
        inlined_functions: FxHashMap::default(),
        empty_procedure: None,
    };
    builder.compilation_unit();
    dwarf.write(sections)
}

struct Builder<'a> {
    program: &'a Program<'a>,
    source: &'a Source<'a>,
    unit: &'a mut Unit,
    strings: &'a mut StringTable,
    files: FxHashMap<&'a str, FileId>,
    /// The entry of each type that has been needed, and those that are still empty.
    types: FxHashMap<SourceType, UnitEntryId>,
    pending_types: Vec<SourceType>,
    /// The entry that the inlined copies of a function refer to.
    inlined_functions: FxHashMap<Scope, UnitEntryId>,
    /// What the locations that lldb would misread call, once there is one.
    empty_procedure: Option<UnitEntryId>,
}

impl Builder<'_> {
    fn compilation_unit(&mut self) {
        let (root, mut ranges) = (self.unit.root(), Vec::new());
        self.add_globals();
        for &(symbol, code) in self.program.functions {
            let (Some(start), Some(description)) = ((self.program.address)(symbol), &code.description) else {
                continue;
            };
            let length = code.bytes.len() as u64;
            self.add_lines(&description.rows, start, length);
            self.add_function(symbol, description, start, length);
            ranges.push(Range::StartLength { begin: start, length });
        }
        self.finish_types();
        self.set_text(root, gimli::DW_AT_producer, concat!("lanelift ", env!("CARGO_PKG_VERSION")));
        self.set(root, gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C_plus_plus));
        self.set_text(root, gimli::DW_AT_name, self.source.name);
        self.set_text(root, gimli::DW_AT_comp_dir, self.source.directory);
        self.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        let ranges = self.unit.ranges.add(RangeList(ranges));
        self.set(root, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }

    /// A new entry, with its name if it has one.
    fn add(&mut self, parent: UnitEntryId, tag: DwTag, name: Option<&str>) -> UnitEntryId {
        let entry = self.unit.add(parent, tag);
        if let Some(name) = name {
            self.set_text(entry, gimli::DW_AT_name, name);
        }
        entry
    }

    fn set(&mut self, entry: UnitEntryId, attribute: DwAt, value: AttributeValue) {
        self.unit.get_mut(entry).set(attribute, value);
    }

    fn set_flag(&mut self, entry: UnitEntryId, attribute: DwAt) {
        self.set(entry, attribute, AttributeValue::Flag(true));
    }

    fn set_number(&mut self, entry: UnitEntryId, attribute: DwAt, number: u64) {
        self.set(entry, attribute, AttributeValue::Udata(number));
    }

    /// A reference to a shared string needs a relocation, which takes more room than a short name.
    fn set_text(&mut self, entry: UnitEntryId, attribute: DwAt, text: &str) {
        const RELOCATED_BYTES: usize = 28;
        let bytes = name_bytes(text);
        let value = match bytes.len() {
            ..RELOCATED_BYTES => AttributeValue::String(bytes),
            _ => AttributeValue::StringRef(self.strings.add(bytes)),
        };
        self.set(entry, attribute, value);
    }

    /// Sets the attributes for a file, a line and a column, if a position is to be shown.
    fn set_position(&mut self, entry: UnitEntryId, attributes: [DwAt; 3], position: SourceLoc) {
        if let Some((file, line, column)) = self.locate(position) {
            self.set(entry, attributes[0], AttributeValue::FileIndex(Some(file)));
            self.set_number(entry, attributes[1], line.into());
            self.set_number(entry, attributes[2], column.into());
        }
    }

    fn set_declared_at(&mut self, entry: UnitEntryId, position: SourceLoc) {
        self.set_position(entry, [gimli::DW_AT_decl_file, gimli::DW_AT_decl_line, gimli::DW_AT_decl_column], position);
    }
}
