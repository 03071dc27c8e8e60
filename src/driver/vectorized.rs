//! Replaces the scalar functions that a host has named with kernels.

use crate::abi::interface::Interface;
use crate::ir::{Fault, Linkage, Module, SourceLoc, Symbol};
use crate::isa::Target;
use crate::opt::Goal;
use crate::pipeline::{self, Settings};
use crate::source::Span;
use crate::source::diagnostic::{Diagnostic, Severity};
use crate::vectorize::{Context, Obstacle, Request, Rows};

/// Simplifies the functions as scalar code, and gives their names to kernels that are yet to be defined.
pub(super) fn prepare(
    module: &mut Module,
    requests: &[Request],
    target: &Target,
    settings: &Settings,
) -> Result<Vec<(Rows, Symbol)>, Fault> {
    if requests.is_empty() {
        return Ok(Vec::new());
    }
    let mut all_rows = Vec::new();
    for request in requests {
        let rows = find(module, &request.function).and_then(|function| Rows::new(module, function, request));
        let rows = rows.map_err(|reason| Fault {
            loc: SourceLoc::default(),
            message: format!("`{}` cannot be vectorised, as {reason}", request.function),
        })?;
        // A local function that nothing calls would not be simplified.
        module.symbols[rows.function].linkage = Linkage::Global;
        all_rows.push(rows);
    }
    pipeline::prepare(module, target, settings, Goal::Vectorizing)?;
    let mut kernels = Vec::new();
    for rows in all_rows {
        let scalar = &mut module.symbols[rows.function];
        let name = scalar.name.clone();
        (scalar.name, scalar.linkage) = (format!("{name}.scalar"), Linkage::Local);
        kernels.push((rows, module.declare(name, Linkage::Export)));
    }
    Ok(kernels)
}

/// Defines the kernels, and puts them first among the interface's exports. Gives warnings about those that are slow.
pub(super) fn define(
    kernels: &[(Rows, Symbol)],
    cx: &mut Context,
    interface: &mut Interface,
) -> Result<Vec<Diagnostic>, Fault> {
    let mut warnings = Vec::new();
    for (position, (rows, symbol)) in kernels.iter().enumerate() {
        warnings.extend(rows.define(cx, *symbol)?.into_iter().map(warning));
        interface.exports.insert(position, rows.export(cx.module, *symbol));
    }
    Ok(warnings)
}

/// The error is words that follow "as".
fn find(module: &Module, name: &str) -> Result<Symbol, String> {
    module.find(name).ok_or_else(|| {
        let names: Vec<String> =
            module.functions().map(|(symbol, _)| format!("`{}`", module.symbols[symbol].name)).collect();
        format!(
            "the module has no such function; it has {}",
            if names.is_empty() { "none".into() } else { names.join(", ") }
        )
    })
}

fn warning(Obstacle { loc, reason, is_sharing }: Obstacle) -> Diagnostic {
    let warning = Diagnostic::new(
        Severity::Performance,
        Span::at(loc),
        format!("the function runs for one row at a time, as {reason}"),
    );
    if is_sharing {
        warning.help("return the value and let the kernel reduce or pack it, or use an atomic update")
    } else {
        warning
    }
}
