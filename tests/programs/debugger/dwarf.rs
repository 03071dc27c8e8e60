//! Reads the DWARF that the JIT has registered, as a debugger would.

use crate::Result;
use gimli::{AttributeValue, EndianSlice, LittleEndian, UnitOffset};
use object::{Object, ObjectSection};
use std::collections::{HashMap, HashSet};
use std::ops::Range;

pub type Reader<'d> = EndianSlice<'d, LittleEndian>;
type Unit<'u, 'd> = gimli::UnitRef<'u, Reader<'d>>;
type Entry<'d> = gimli::DebuggingInformationEntry<Reader<'d>>;

pub struct Debugged<'d> {
    /// The functions, each with the blocks inside it.
    pub functions: Vec<Block>,
    pub variables: HashMap<UnitOffset, Variable<'d>>,
    /// In the order of their addresses.
    pub rows: Vec<Row>,
    /// The line and the column of each statement.
    pub statements: HashSet<(u64, u64)>,
    pub encoding: gimli::Encoding,
}

#[derive(Clone, Copy)]
pub struct Row {
    pub address: u64,
    pub line: u64,
    pub column: u64,
    pub is_statement: bool,
}

#[derive(Default)]
pub struct Block {
    pub ranges: Vec<Range<u64>>,
    /// For a function or an inlined call.
    pub function: Option<String>,
    pub call_line: u64,
    pub variables: Vec<UnitOffset>,
    pub blocks: Vec<Block>,
}

pub struct Variable<'d> {
    pub name: String,
    /// Its line and column.
    pub declared_at: (u64, u64),
    pub is_parameter: bool,
    pub is_reference: bool,
    pub scalars: Vec<Scalar>,
    /// For a reference or a uniform pointer, the scalars of what it leads to.
    pub target: Vec<Scalar>,
    pub locations: Vec<(Range<u64>, gimli::Expression<Reader<'d>>)>,
}

/// A number or an address within a variable.
#[derive(Clone, Copy)]
pub struct Scalar {
    pub offset: usize,
    pub bytes: usize,
    pub lane: Option<usize>,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Integer,
    Float,
    Address,
}

/// A copy of the ELF file that was registered last.
pub fn registered_file() -> Vec<u8> {
    #[repr(C)]
    struct Descriptor {
        version_and_action: [u32; 2],
        relevant: *const ListEntry,
    }
    #[repr(C)]
    struct ListEntry {
        links: [usize; 2],
        file: *const u8,
        file_bytes: usize,
    }
    unsafe extern "C" {
        static mut __jit_debug_descriptor: Descriptor;
    }
    // SAFETY: only one test of this process asks for debug information, and its module is still loaded.
    unsafe {
        let entry = &*(&raw const __jit_debug_descriptor.relevant).read_volatile();
        std::slice::from_raw_parts(entry.file, entry.file_bytes).to_vec()
    }
}

impl Block {
    pub fn contains(&self, address: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&address))
    }
}

impl<'d> Debugged<'d> {
    /// An array with as many elements as the gang has lanes, and no arrays or structs inside it, is taken to be varying.
    pub fn read(file: &'d [u8], lanes: usize) -> Result<Self> {
        let file = object::File::parse(file)?;
        let dwarf = gimli::Dwarf::load(|id| -> Result<Reader<'d>> {
            Ok(Reader::new(file.section_by_name(id.name()).map_or(Ok(&[][..]), |it| it.data())?, LittleEndian))
        })?;
        let unit = dwarf.unit(dwarf.units().next()?.ok_or("there is no unit")?)?;
        let (unit, encoding) = (unit.unit_ref(&dwarf), unit.encoding());
        let mut debugged = Self {
            functions: Vec::new(),
            variables: HashMap::new(),
            rows: Vec::new(),
            statements: HashSet::new(),
            encoding,
        };
        debugged.functions = debugged.read_block(unit, unit.entries_tree(None)?.root()?, lanes)?.blocks;
        let mut rows = unit.line_program.clone().ok_or("there are no lines")?.rows();
        while let Some((_, row)) = rows.next_row()? {
            let (address, line) = (row.address(), row.line().map_or(0, |line| line.get()));
            let column = if let gimli::ColumnType::Column(column) = row.column() { column.get() } else { 0 };
            if !row.end_sequence() {
                debugged.rows.push(Row { address, line, column, is_statement: row.is_stmt() });
            }
        }
        debugged.rows.sort_by_key(|row| row.address);
        debugged.statements =
            debugged.rows.iter().filter(|row| row.is_statement).map(|row| (row.line, row.column)).collect();
        Ok(debugged)
    }

    /// The row that an address lies in.
    pub fn row_at(&self, address: u64) -> Row {
        self.rows[self.rows.partition_point(|row| row.address <= address) - 1]
    }

    /// The statements that begin at an address. There are several if one begins with an inlined call.
    pub fn statements_at(&self, address: u64) -> impl Iterator<Item = &Row> {
        let rows = self.rows[self.rows.partition_point(|row| row.address < address)..].iter();
        let is_prologue = self.begins_function(address);
        rows.take_while(move |row| row.address == address).filter(move |row| row.is_statement && !is_prologue)
    }

    pub fn begins_function(&self, address: u64) -> bool {
        self.functions.iter().any(|function| function.ranges.first().is_some_and(|range| range.start == address))
    }

    fn read_block(
        &mut self,
        unit: Unit<'_, 'd>,
        node: gimli::EntriesTreeNode<Reader<'d>>,
        lanes: usize,
    ) -> Result<Block> {
        let entry = node.entry();
        let mut block = Block { call_line: number(entry, gimli::DW_AT_call_line), ..Block::default() };
        let mut ranges = unit.die_ranges(entry)?;
        while let Some(range) = ranges.next()? {
            block.ranges.push(range.begin..range.end);
        }
        if entry.tag() != gimli::DW_TAG_lexical_block {
            let origin = referent(unit, entry, gimli::DW_AT_abstract_origin)?;
            block.function = Some(name(unit, origin.as_ref().unwrap_or(entry))?);
        }
        let mut children = node.children();
        while let Some(child) = children.next()? {
            match child.entry().tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => {
                    block.variables.push(child.entry().offset());
                    self.variables.insert(child.entry().offset(), read_variable(unit, child.entry(), lanes)?);
                }
                gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine | gimli::DW_TAG_lexical_block => {
                    block.blocks.push(self.read_block(unit, child, lanes)?);
                }
                _ => {}
            }
        }
        Ok(block)
    }
}

fn number(entry: &Entry, attribute: gimli::DwAt) -> u64 {
    entry.attr_value(attribute).and_then(|value| value.udata_value()).unwrap_or(0)
}

fn name<'d>(unit: Unit<'_, 'd>, entry: &Entry<'d>) -> Result<String> {
    let Some(value) = entry.attr_value(gimli::DW_AT_name) else { return Ok(String::new()) };
    Ok(unit.attr_string(value)?.to_string()?.into())
}

fn referent<'d>(unit: Unit<'_, 'd>, entry: &Entry<'d>, attribute: gimli::DwAt) -> Result<Option<Entry<'d>>> {
    let Some(AttributeValue::UnitRef(offset)) = entry.attr_value(attribute) else { return Ok(None) };
    Ok(Some(unit.entry(offset)?))
}

/// An entry's type, without typedefs and `const`.
fn plain_type<'d>(unit: Unit<'_, 'd>, entry: &Entry<'d>) -> Result<Option<Entry<'d>>> {
    match referent(unit, entry, gimli::DW_AT_type)? {
        Some(ty) if matches!(ty.tag(), gimli::DW_TAG_typedef | gimli::DW_TAG_const_type) => plain_type(unit, &ty),
        ty => Ok(ty),
    }
}

fn read_variable<'d>(unit: Unit<'_, 'd>, entry: &Entry<'d>, lanes: usize) -> Result<Variable<'d>> {
    let mut locations = Vec::new();
    match entry.attr_value(gimli::DW_AT_location) {
        Some(AttributeValue::Exprloc(expression)) => locations.push((0..u64::MAX, expression)),
        Some(value) => {
            let mut list = unit.attr_locations(value)?.ok_or("a location is no list")?;
            while let Some(location) = list.next()? {
                locations.push((location.range.begin..location.range.end, location.data));
            }
        }
        None => {}
    }
    let (scalars, ty) = (scalars_of(unit, entry, lanes)?, plain_type(unit, entry)?.ok_or("a variable is `void`")?);
    let is_pointer = matches!(ty.tag(), gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type);
    Ok(Variable {
        name: name(unit, entry)?,
        declared_at: (number(entry, gimli::DW_AT_decl_line), number(entry, gimli::DW_AT_decl_column)),
        is_parameter: entry.tag() == gimli::DW_TAG_formal_parameter,
        is_reference: ty.tag() == gimli::DW_TAG_reference_type,
        scalars,
        target: if is_pointer { scalars_of(unit, &ty, lanes)? } else { Vec::new() },
        locations,
    })
}

/// The scalars of an entry's type.
fn scalars_of<'d>(unit: Unit<'_, 'd>, entry: &Entry<'d>, lanes: usize) -> Result<Vec<Scalar>> {
    let Some(ty) = plain_type(unit, entry)? else { return Ok(Vec::new()) };
    let bytes = number(&ty, gimli::DW_AT_byte_size) as usize;
    let mut scalars = Vec::new();
    let mut tree = unit.entries_tree(Some(ty.offset()))?;
    let mut children = tree.root()?.children();
    match ty.tag() {
        gimli::DW_TAG_array_type => {
            let length = number(children.next()?.ok_or("an array has no range")?.entry(), gimli::DW_AT_count) as usize;
            let (element, inner) =
                (plain_type(unit, &ty)?.ok_or("an array is of `void`")?, scalars_of(unit, &ty, lanes)?);
            let stride = number(&element, gimli::DW_AT_byte_size) as usize;
            let is_varying =
                length == lanes && !matches!(element.tag(), gimli::DW_TAG_array_type | gimli::DW_TAG_structure_type);
            for index in 0..length {
                let lane = is_varying.then_some(index);
                scalars.extend(inner.iter().map(|it| Scalar {
                    offset: index * stride + it.offset,
                    lane: lane.or(it.lane),
                    ..*it
                }));
            }
        }
        gimli::DW_TAG_structure_type => {
            while let Some(member) = children.next()? {
                let start = number(member.entry(), gimli::DW_AT_data_member_location) as usize;
                let inner = scalars_of(unit, member.entry(), lanes)?;
                scalars.extend(inner.iter().map(|it| Scalar { offset: start + it.offset, ..*it }));
            }
        }
        tag => {
            let kind = match (tag, ty.attr_value(gimli::DW_AT_encoding)) {
                (gimli::DW_TAG_pointer_type | gimli::DW_TAG_reference_type, _) => Kind::Address,
                (_, Some(AttributeValue::Encoding(gimli::DW_ATE_float))) => Kind::Float,
                _ => Kind::Integer,
            };
            scalars.push(Scalar { offset: 0, bytes, lane: None, kind });
        }
    }
    Ok(scalars)
}
