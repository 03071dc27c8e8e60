//! The `;;` lines, which allow fused multiplications, give a function's linkage and define variables:
//!
//! ```text
//! ;; contract
//! ;; function %helper local inline
//! ;; data %table local writable size=16 align=8 bytes=2a00 pointer=8:%helper:0
//! ```

use crate::ir::import::Importer;
use crate::ir::names::{escape, unescape};
use crate::ir::{Align, Conv, Data, DataPointer, Definition, Inline, Linkage, Module, Symbol};

const LINKAGES: [(Linkage, &str); 3] =
    [(Linkage::Local, "local"), (Linkage::Global, "global"), (Linkage::Export, "export")];
const INLINING: [(Inline, &str); 2] = [(Inline::Always, "inline"), (Inline::Never, "noinline")];
/// The largest variable, which is also the most that a 32-bit displacement spans.
const MOST_BYTES: u64 = 1 << 30;

/// The line of a module whose multiplications may be fused into additions.
pub(super) const CONTRACT: &str = ";; contract";

/// The linkage of a function that has no `;;` line.
pub(super) fn default_linkage(conv: Conv) -> Linkage {
    if conv == Conv::Lanes { Linkage::Global } else { Linkage::Export }
}

fn word_for<T: PartialEq>(table: &[(T, &'static str)], value: T) -> Option<String> {
    table.iter().find(|row| row.0 == value).map(|row| row.1.to_owned())
}

fn meaning<T: Copy>(table: &[(T, &str)], word: &str) -> Option<T> {
    table.iter().find(|row| row.1 == word).map(|row| row.0)
}

/// A symbol's line, if it needs one.
pub(super) fn print(module: &Module, symbol: Symbol) -> Option<String> {
    let decl = &module.symbols[symbol];
    let mut words = Vec::from_iter(word_for(&LINKAGES, decl.linkage));
    let kind = match &decl.definition {
        Definition::Function(func, Inline::ByCost) if decl.linkage == default_linkage(func.conv()) => return None,
        Definition::Function(_, inline) => {
            words.extend(word_for(&INLINING, *inline));
            "function"
        }
        Definition::Data(data) => {
            words.extend(data.writable.then(|| "writable".into()));
            words.push(format!("size={} align={}", data.size, data.align.bytes()));
            let hex: String = data.bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            words.extend((!hex.is_empty()).then(|| format!("bytes={hex}")));
            words.extend(data.pointers.iter().map(|DataPointer { at, symbol, addend }| {
                format!("pointer={at}:%{}:{addend}", escape(&module.symbols[*symbol].name))
            }));
            "data"
        }
        Definition::Import | Definition::Dropped => return None,
    };
    Some(format!(";; {kind} %{} {}\n", escape(&decl.name), words.join(" ")))
}

/// Obeys a line of the file, if it is one of these. Functions are already defined.
pub(super) fn read(line: &str, importer: &mut Importer) -> Result<(), String> {
    importer.module.may_contract |= line.trim() == CONTRACT;
    let mut words = line.split_whitespace();
    let (Some(";;"), Some(kind @ ("function" | "data")), Some(name)) =
        (words.next(), words.next(), words.next().and_then(|name| name.strip_prefix('%')))
    else {
        return Ok(());
    };
    // Cranelift's reader refuses a NUL in any other name, but takes these lines for comments.
    if line.contains('\0') {
        return Err("a name cannot hold a NUL character".into());
    }
    let symbol = importer.symbol_named(unescape(name));
    let mut data = Data::default();
    for word in words {
        let decl = &mut importer.module.symbols[symbol];
        if let Some(linkage) = meaning(&LINKAGES, word) {
            decl.linkage = linkage;
        } else if let (Some(wanted), Definition::Function(_, inline)) = (meaning(&INLINING, word), &mut decl.definition)
        {
            *inline = wanted;
        } else if kind == "function" || read_data(word, &mut data, |name| importer.symbol_named(name)).is_none() {
            return Err(format!("`{word}` is not an attribute of this {kind}"));
        }
    }
    data.size = data.size.max(data.bytes.len() as u64);
    let module = &mut importer.module;
    match (kind, &module.symbols[symbol].definition) {
        ("function", Definition::Function(..)) => {}
        ("function", _) => return Err(format!("the file has no function `%{name}`")),
        _ if data.size > MOST_BYTES => return Err(format!("a variable is past the limit of {MOST_BYTES} bytes")),
        _ if data.pointers.iter().any(|pointer| pointer.at.saturating_add(8) > data.size) => {
            return Err("a pointer lies outside its variable".into());
        }
        (_, Definition::Import) => module.define(symbol, Definition::Data(data)),
        _ => return Err(format!("`%{name}` is defined twice")),
    }
    Ok(())
}

/// Adds what one word says of a variable. Gives `None` if the word is malformed.
fn read_data(word: &str, data: &mut Data, symbol_named: impl FnOnce(String) -> Symbol) -> Option<()> {
    match word.split_once('=').unwrap_or((word, "")) {
        ("writable", "") => data.writable = true,
        ("size", size) => data.size = size.parse().ok()?,
        ("align", bytes) => data.align = Align::of(bytes.parse().ok()?),
        ("bytes", hex) => {
            let byte = |at: usize| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
            data.bytes = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>()?;
        }
        ("pointer", fields) => {
            let (at, rest) = fields.split_once(":%")?;
            let (name, addend) = rest.split_once(':')?;
            let (at, addend) = (at.parse().ok()?, addend.parse().ok()?);
            data.pointers.push(DataPointer { at, symbol: symbol_named(unescape(name)), addend });
        }
        _ => return None,
    }
    Some(())
}
