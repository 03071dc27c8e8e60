//! A module's machine code as text.

use crate::ir::Module;
use crate::isa::{Codes, Syntax, Target};

/// Each function's name, and under it its instructions and its constants.
pub(crate) fn disassemble(module: &Module, codes: &Codes, target: &Target, syntax: Syntax) -> String {
    let mut functions = Vec::new();
    for (symbol, decl) in &module.symbols {
        if let Some(code) = &codes[symbol] {
            functions.push(format!("{}:\n{}", decl.name, target.backend().disassemble(code, module, syntax)));
        }
    }
    functions.join("\n")
}
