//! What can be compiled.

use crate::driver::{Content, Input};
#[cfg(feature = "cranelift")]
use crate::ir::import::memory::Item;
use crate::kernel::Program;
use crate::lang::preprocess::read_source;
use crate::source::report::Error;
use crate::source::with_line_feeds;
use std::io::Read;
use std::path::{Path, PathBuf};

/// A program to compile. A string converts into ISPC source, and a built [`Program`] converts too, as do
/// [Cranelift's functions](crate::cranelift).
#[derive(Clone, Debug)]
pub struct Source(pub(super) Input);

impl Source {
    /// ISPC source.
    pub fn ispc(text: impl Into<String>) -> Self {
        Self(Input { name: "<source>".into(), content: Content::Ispc(without_mark(text.into())) })
    }

    /// Wide CLIF, as [`Compiler::clif`](crate::Compiler::clif) gives it.
    pub fn clif(text: impl Into<String>) -> Self {
        Self(Input { name: "<source>".into(), content: Content::Clif(with_line_feeds(without_mark(text.into()))) })
    }

    #[cfg(feature = "cranelift")]
    pub(super) fn of_cranelift(items: Vec<Item>) -> Self {
        Self(Input { name: "<cranelift>".into(), content: Content::Cranelift(items.into()) })
    }

    /// Reads a file in UTF-8 or UTF-16: wide CLIF if its name ends in `.clif`, and otherwise ISPC.
    pub fn file(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::read(path, std::fs::File::open(path).map_err(|error| Error::io("read", path, &error))?)
    }

    /// Like [`Self::file`], with the bytes of `name` taken from a reader.
    pub fn read(name: impl AsRef<Path>, reader: impl Read) -> Result<Self, Error> {
        let name = name.as_ref();
        let text = read_source(reader).map_err(|error| Error::io("read", name, &error))?;
        let is_clif = name.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("clif"));
        Ok(if is_clif { Self::clif(text) } else { Self::ispc(text) }.named(name))
    }

    /// Sets the path that diagnostics show, and beside which `#include "..."` looks first.
    #[must_use]
    pub fn named(self, name: impl Into<PathBuf>) -> Self {
        Self(Input { name: name.into(), ..self.0 })
    }
}

/// `include_str!` keeps a file's byte order mark.
fn without_mark(text: String) -> String {
    text.strip_prefix('\u{feff}').map(String::from).unwrap_or(text)
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        Self::ispc(text)
    }
}

impl From<String> for Source {
    fn from(text: String) -> Self {
        Self::ispc(text)
    }
}

impl From<&String> for Source {
    fn from(text: &String) -> Self {
        Self::ispc(text)
    }
}

impl From<Program> for Source {
    fn from(program: Program) -> Self {
        Self(Input { name: "<builder>".into(), content: Content::Built(program) })
    }
}

impl From<&Program> for Source {
    fn from(program: &Program) -> Self {
        program.clone().into()
    }
}

impl From<&Source> for Source {
    fn from(source: &Source) -> Self {
        source.clone()
    }
}
