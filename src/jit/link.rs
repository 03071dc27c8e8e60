//! Lays a compiled module out in memory, and fills in every address.
//!
//! The image has three parts, each on pages of its own: code with a stub for each import, then
//! constants with the tables of addresses and of frames, then variables. Large variables come last, where they
//! may be any distance from the code.

use super::memory::Pages;
use super::unwind::{FunctionTable, Registration};
use crate::ir::{Data, Definition, Module, Symbol};
use crate::isa::{self, Code, CodeModel, Referent};
use cranelift_entity::SecondaryMap;

/// All but the large variables must be within reach of one another's 32-bit displacements.
const MOST_BYTES: u64 = 1 << 31;
/// Each part starts at a multiple of this.
const PART_ALIGN: u64 = 4096;

/// A module in memory, ready to run. Dropping it unmaps it.
pub(crate) struct Image {
    /// Declared first, so that the system forgets the table before its pages go.
    _unwinding: Option<Registration>,
    /// Kept for its memory.
    _pages: Pages,
    addresses: SecondaryMap<Symbol, usize>,
}

impl Image {
    /// The address of a function or a variable.
    pub(crate) fn address(&self, symbol: Symbol) -> Option<*const u8> {
        Some(self.addresses[symbol]).filter(|&address| address != 0).map(std::ptr::with_exposed_provenance)
    }
}

/// Offsets in the image.
#[derive(Clone, Copy, Default)]
struct Place {
    /// Of a function, a variable, or an import's stub.
    start: usize,
    constants: usize,
    got_entry: usize,
}

#[derive(Default)]
struct Layout {
    places: SecondaryMap<Symbol, Place>,
    end: u64,
}

impl Layout {
    fn take(&mut self, bytes: u64, align: u64) -> usize {
        let start = self.end.next_multiple_of(align);
        self.end = start + bytes;
        start as usize
    }

    fn take_data(&mut self, module: &Module, belongs: impl Fn(&Data) -> bool) {
        for (symbol, decl) in &module.symbols {
            if let Definition::Data(data) = &decl.definition
                && belongs(data)
            {
                self.places[symbol].start = self.take(data.size, data.align.bytes().into());
            }
        }
    }
}

/// Which symbols something refers to.
fn referenced(module: &Module, codes: &SecondaryMap<Symbol, Option<Code>>) -> SecondaryMap<Symbol, bool> {
    let mut used = SecondaryMap::new();
    for (symbol, decl) in &module.symbols {
        let relocations = codes[symbol].iter().flat_map(|code| &code.relocations);
        relocations.filter_map(|relocation| relocation.to.symbol()).for_each(|symbol| used[symbol] = true);
        if let Definition::Data(data) = &decl.definition {
            data.pointers.iter().for_each(|pointer| used[pointer.symbol] = true);
        }
    }
    used
}

/// Loads a module. `resolve` gives the address of an import by its name.
pub(crate) fn load(
    module: &Module,
    codes: &SecondaryMap<Symbol, Option<Code>>,
    resolve: &dyn Fn(&str) -> Option<*const u8>,
) -> Result<Image, String> {
    let used = referenced(module, codes);
    let is_import = |symbol: Symbol| used[symbol] && matches!(module.symbols[symbol].definition, Definition::Import);
    let stubs: Vec<(Symbol, Code)> = module
        .symbols
        .keys()
        .filter(|&symbol| is_import(symbol))
        .map(|symbol| (symbol, isa::import_stub(symbol)))
        .collect();
    let functions = codes.iter().filter_map(|(symbol, code)| Some((symbol, code.as_ref()?)));
    let functions = functions.chain(stubs.iter().map(|(symbol, code)| (*symbol, code)));
    let functions: Vec<(Symbol, &Code)> = functions.collect();

    let mut layout = Layout::default();
    for &(symbol, code) in &functions {
        layout.places[symbol].start = layout.take(code.bytes.len() as u64, Code::ALIGN.into());
    }
    let constants_start = layout.take(0, PART_ALIGN);
    for &(symbol, code) in &functions {
        layout.places[symbol].constants = layout.take(code.constants.len() as u64, Code::ALIGN.into());
    }
    for symbol in module.symbols.keys().filter(|&symbol| used[symbol]) {
        layout.places[symbol].got_entry = layout.take(8, 8);
    }
    let frames = FunctionTable::new(functions.iter().map(|&(symbol, code)| (layout.places[symbol].start, code)));
    let frames_start = layout.take(frames.size() as u64, FunctionTable::ALIGN);
    let is_far = |data: &Data| CodeModel::Medium.is_far(data);
    layout.take_data(module, |data| !data.writable && !is_far(data));
    let variables_start = layout.take(0, PART_ALIGN);
    layout.take_data(module, |data| data.writable && !is_far(data));
    if layout.end >= MOST_BYTES {
        return Err(format!("the module's code and small variables take more than {MOST_BYTES} bytes"));
    }
    layout.take_data(module, is_far);

    let mut pages =
        Pages::new(layout.end as usize).map_err(|error| format!("cannot get memory for the module: {error}"))?;
    let (bytes, places) = (pages.bytes_mut(), &layout.places);
    let base = bytes.as_mut_ptr().expose_provenance();
    let mut addresses = SecondaryMap::new();
    for (symbol, decl) in &module.symbols {
        addresses[symbol] = match decl.definition {
            Definition::Function(..) | Definition::Data(_) => base + places[symbol].start,
            _ if is_import(symbol) => resolve(&decl.name)
                .ok_or_else(|| format!("`{}` is used but not defined, and the host has not registered it", decl.name))?
                .expose_provenance(),
            _ => 0,
        };
    }
    let mut write = |at: usize, new: &[u8]| bytes[at..at + new.len()].copy_from_slice(new);
    for &(symbol, code) in &functions {
        let place = places[symbol];
        write(place.start, &code.bytes);
        write(place.constants, &code.constants);
        for relocation in &code.relocations {
            let at = place.start + relocation.at as usize;
            let to = match relocation.to {
                Referent::Constants => place.constants,
                Referent::Address(symbol) | Referent::Callee(symbol) => places[symbol].start,
                Referent::GotEntry(symbol) => places[symbol].got_entry,
            };
            write(at, &(to as i32 - at as i32).wrapping_add(relocation.addend).to_le_bytes());
        }
    }
    for (symbol, decl) in &module.symbols {
        if used[symbol] {
            write(places[symbol].got_entry, &addresses[symbol].to_le_bytes());
        }
        if let Definition::Data(data) = &decl.definition {
            write(places[symbol].start, &data.bytes);
            for pointer in &data.pointers {
                let address = addresses[pointer.symbol].wrapping_add_signed(pointer.addend as isize);
                write(places[symbol].start + pointer.at as usize, &address.to_le_bytes());
            }
        }
    }
    write(frames_start, &frames.bytes(frames_start));
    pages.seal(constants_start, variables_start).map_err(|error| format!("cannot make code executable: {error}"))?;
    // SAFETY: the table has been written there, and the image keeps the pages for as long as the registration.
    let unwinding = unsafe { frames.register(base, frames_start) };
    Ok(Image { _unwinding: unwinding, _pages: pages, addresses })
}
