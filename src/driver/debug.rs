//! Hands a unit's source to the DWARF writer.

use super::{Content, Input, Options};
use crate::emit::dwarf;
use crate::ir::SourceLoc;
use crate::source::{SourceMap, Span};

impl dwarf::Files for SourceMap {
    fn locate(&self, position: SourceLoc) -> Option<(&str, u32, u32)> {
        let place = SourceMap::locate(self, Span::at(position).start).filter(|place| !place.library)?;
        Some((place.file, place.line, place.column))
    }
}

/// Calls `write` with the source as debug information names it.
pub(super) fn with_source<T>(
    options: &Options,
    input: &Input,
    sources: &SourceMap,
    write: impl FnOnce(&dwarf::Source) -> T,
) -> T {
    let text = match &input.content {
        Content::Ispc(text) | Content::Clif(text) if !input.name.exists() => Some(&text[..]),
        _ => None,
    };
    write(&dwarf::Source {
        name: &input.name.display().to_string(),
        text,
        directory: &std::env::current_dir().unwrap_or_default().display().to_string(),
        dwarf_version: options.dwarf_version,
        files: sources,
    })
}
