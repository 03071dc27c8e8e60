//! A module's machine code as text.

use crate::ir::Module;
use crate::isa::{self, Codes, Syntax};

/// Each function's name, and under it its instructions and its constants.
pub(crate) fn disassemble(module: &Module, codes: &Codes, syntax: Syntax) -> String {
    let functions = module.symbols.iter().filter_map(|(symbol, decl)| {
        Some(format!("{}:\n{}", decl.name, isa::disassemble(codes[symbol].as_ref()?, module, syntax)))
    });
    functions.collect::<Vec<_>>().join("\n")
}
