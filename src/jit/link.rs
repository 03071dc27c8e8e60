//! Lays a compiled module out in memory, and fills in every address.
//!
//! The image has three parts, each on pages of its own:
//!
//! | Part | Holds |
//! | --- | --- |
//! | Executable | The functions, and a stub for each import, which may be too far away to call directly |
//! | Read-only | The functions' constants, the global offset table, the unwind table, and constant variables |
//! | Writable | The other variables. The large ones come last, where they may be any distance from the code |

use super::memory::Pages;
use super::unwind::{FunctionTable, Registration};
use crate::ir::{Data, Definition, Module, Symbol};
use crate::isa::{Backend, Code, CodeModel, Codes, Referent};
use cranelift_entity::{EntitySet, SecondaryMap};

/// All but the large variables must be within reach of one another's 32-bit displacements.
const MOST_BYTES: usize = 1 << 31;
const ADDRESS_BYTES: usize = size_of::<usize>();

/// A module in memory, ready to run. Dropping it unmaps it.
pub(crate) struct Image {
    /// These two are declared first, so that a debugger and the system forget the code before its pages go.
    #[cfg(jit_debugger)]
    pub(crate) debugger: Option<super::debugger::Registration>,
    _unwinding: Option<Registration>,
    /// Kept for its memory.
    _pages: Pages,
    /// Zero for a symbol that is neither defined nor used.
    addresses: SecondaryMap<Symbol, usize>,
}

impl Image {
    /// The address of a function or a variable.
    pub(crate) fn address(&self, symbol: Symbol) -> Option<*const u8> {
        let address = self.addresses[symbol];
        (address != 0).then(|| std::ptr::with_exposed_provenance(address))
    }
}

/// Loads a module. `resolve` gives the address of an import by its name.
pub(crate) fn load(
    module: &Module,
    codes: &Codes,
    backend: &dyn Backend,
    resolve: &dyn Fn(&str) -> Option<*const u8>,
) -> Result<Image, String> {
    let referenced = referenced_symbols(module, codes);
    let is_import = |&symbol: &Symbol| matches!(module.symbols[symbol].definition, Definition::Import);
    let stubs: Vec<(Symbol, Code)> =
        referenced.iter().filter(is_import).map(|import| (import, backend.import_stub(import))).collect();
    let mut functions = Vec::new();
    for (symbol, code) in codes.iter() {
        functions.extend(code.as_ref().map(|code| (symbol, code)));
    }
    functions.extend(stubs.iter().map(|(import, stub)| (*import, stub)));

    let layout = Layout::new(module, &functions, &referenced, backend)?;
    let mut pages = Pages::new(layout.read_only_start, layout.end)
        .map_err(|error| format!("cannot get memory for the module: {error}"))?;
    let base = pages.address();
    let addresses = find_addresses(module, &layout, base, &referenced, resolve)?;

    pages.fill(|image| {
        for &(symbol, code) in &functions {
            write_function(image, &layout, backend, symbol, code);
        }
        for symbol in referenced.iter() {
            write(image, layout.offsets[symbol].got_entry, &addresses[symbol].to_le_bytes());
        }
        for (symbol, decl) in &module.symbols {
            if let Definition::Data(data) = &decl.definition {
                write_variable(&mut image[layout.offsets[symbol].start..], data, &addresses);
            }
        }
        write(image, layout.unwind_table_start, &layout.unwind_table.bytes(layout.unwind_table_start));
    });
    pages.seal(layout.writable_start).map_err(|error| format!("cannot make code executable: {error}"))?;
    // SAFETY: the table has been written there, and the image keeps the pages for as long as the registration.
    let unwinding = unsafe { layout.unwind_table.register(base, layout.unwind_table_start) };
    Ok(Image {
        #[cfg(jit_debugger)]
        debugger: None,
        _unwinding: unwinding,
        _pages: pages,
        addresses,
    })
}

/// The symbols that some code or some variable refers to.
fn referenced_symbols(module: &Module, codes: &Codes) -> EntitySet<Symbol> {
    let mut referenced = EntitySet::new();
    for (symbol, decl) in &module.symbols {
        if let Some(code) = &codes[symbol] {
            referenced.extend(code.relocations.iter().filter_map(|relocation| relocation.referent.symbol()));
        }
        if let Definition::Data(data) = &decl.definition {
            referenced.extend(data.pointers.iter().map(|pointer| pointer.symbol));
        }
    }
    referenced
}

/// Where in the image the things of one symbol are.
#[derive(Clone, Copy, Default)]
struct Offsets {
    /// The function, the variable, or the import's stub.
    start: usize,
    constants: usize,
    got_entry: usize,
}

#[derive(Default)]
struct Layout {
    offsets: SecondaryMap<Symbol, Offsets>,
    read_only_start: usize,
    unwind_table: FunctionTable,
    unwind_table_start: usize,
    writable_start: usize,
    end: usize,
}

impl Layout {
    fn new(
        module: &Module,
        functions: &[(Symbol, &Code)],
        referenced: &EntitySet<Symbol>,
        backend: &dyn Backend,
    ) -> Result<Self, String> {
        let is_far = |data: &Data| CodeModel::Medium.is_far(data);
        let mut layout = Self::default();
        for &(symbol, code) in functions {
            let start = layout.reserve(code.bytes.len(), Code::ALIGN as usize);
            layout.offsets[symbol].start = start;
            layout.unwind_table.add(backend, start, code);
        }

        if layout.end > backend.call_reach() {
            return Err(format!("the module's code takes more than {} bytes", backend.call_reach()));
        }

        layout.read_only_start = layout.reserve(0, region::page::size());
        for &(symbol, code) in functions {
            layout.offsets[symbol].constants = layout.reserve(code.constants.len(), Code::ALIGN as usize);
        }
        for symbol in referenced.iter() {
            layout.offsets[symbol].got_entry = layout.reserve(ADDRESS_BYTES, ADDRESS_BYTES);
        }
        layout.unwind_table_start = layout.reserve(layout.unwind_table.size(), FunctionTable::ALIGN);
        layout.reserve_variables(module, |data| !data.writable && !is_far(data));

        layout.writable_start = layout.reserve(0, region::page::size());
        layout.reserve_variables(module, |data| data.writable && !is_far(data));
        if layout.end >= MOST_BYTES {
            return Err(format!("the module's code and small variables take more than {MOST_BYTES} bytes"));
        }
        layout.reserve_variables(module, is_far);
        Ok(layout)
    }

    /// Adds room at the end, and gives its offset.
    fn reserve(&mut self, bytes: usize, align: usize) -> usize {
        let start = self.end.next_multiple_of(align);
        self.end = start + bytes;
        start
    }

    fn reserve_variables(&mut self, module: &Module, belongs_here: impl Fn(&Data) -> bool) {
        for (symbol, decl) in &module.symbols {
            if let Definition::Data(data) = &decl.definition
                && belongs_here(data)
            {
                self.offsets[symbol].start = self.reserve(data.size as usize, data.align.bytes() as usize);
            }
        }
    }
}

/// The address of an import is the true one, and not that of its stub.
fn find_addresses(
    module: &Module,
    layout: &Layout,
    base: usize,
    referenced: &EntitySet<Symbol>,
    resolve: &dyn Fn(&str) -> Option<*const u8>,
) -> Result<SecondaryMap<Symbol, usize>, String> {
    let mut addresses = SecondaryMap::new();
    for (symbol, decl) in &module.symbols {
        match decl.definition {
            Definition::Function(..) | Definition::Data(_) => addresses[symbol] = base + layout.offsets[symbol].start,
            Definition::Import if referenced.contains(symbol) => {
                let Some(address) = resolve(&decl.name) else {
                    return Err(format!("`{}` is used but not defined, and the host has not registered it", decl.name));
                };
                addresses[symbol] = address.expose_provenance();
            }
            Definition::Import | Definition::Dropped => {}
        }
    }
    Ok(addresses)
}

fn write(memory: &mut [u8], offset: usize, bytes: &[u8]) {
    memory[offset..offset + bytes.len()].copy_from_slice(bytes);
}

fn write_function(image: &mut [u8], layout: &Layout, backend: &dyn Backend, symbol: Symbol, code: &Code) {
    let (base, own) = (image.as_ptr().addr(), layout.offsets[symbol]);
    write(image, own.start, &code.bytes);
    write(image, own.constants, &code.constants);
    for relocation in &code.relocations {
        let referent = match relocation.referent {
            Referent::Constants => own.constants,
            Referent::Address(other) | Referent::Callee(other) => layout.offsets[other].start,
            Referent::GotEntry(other) => layout.offsets[other].got_entry,
        };
        backend.relocate(relocation, &mut image[own.start..], base + own.start, base + referent);
    }
}

fn write_variable(memory: &mut [u8], data: &Data, addresses: &SecondaryMap<Symbol, usize>) {
    write(memory, 0, &data.bytes);
    for pointer in &data.pointers {
        let address = addresses[pointer.symbol].wrapping_add_signed(pointer.addend as isize);
        write(memory, pointer.at as usize, &address.to_le_bytes());
    }
}
