//! A module's machine code as text.

use crate::ir::Module;
use crate::isa::{self, Codes};

/// Each function's name, and under it its instructions and its constants.
pub(crate) fn disassemble(module: &Module, codes: &Codes) -> String {
    let functions = module.symbols.iter().filter_map(|(symbol, decl)| {
        Some(format!("{}:\n{}", decl.name, isa::disassemble(codes[symbol].as_ref()?, module)))
    });
    functions.collect::<Vec<_>>().join("\n")
}
