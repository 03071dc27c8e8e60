//! The results of compiling ahead of time, as hosts see them.

use crate::abi::interface::Interface;
use crate::driver::{Compiled, ObjectFile};
use crate::emit::bindings::Bindings;
use crate::emit::reflection::Reflection;
use crate::emit::{header, json};
use crate::ir;
use crate::source::report::Report;
#[cfg(feature = "disassembler")]
use crate::{emit::disassemble, isa::Syntax};
use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// The object files of one source. Link all of them.
#[derive(Debug)]
pub struct Objects {
    /// The one with the plain names comes first.
    pub(super) files: Vec<Object>,
    reflection: Vec<Reflection>,
    report: Report,
}

impl Objects {
    pub(super) fn new(Compiled { files, reflection, report }: Compiled) -> Self {
        Self { files: files.into_iter().map(Object).collect(), reflection, report }
    }

    /// A single target's object; or else the dispatcher's, and then one for each target.
    pub fn files(&self) -> &[Object] {
        &self.files
    }

    /// Rust declarations of the exports, and of their structs and enums.
    pub fn rust_bindings(&self) -> String {
        let mut bindings = Bindings::default();
        self.add_bindings(&mut bindings, str::to_owned);
        bindings.text()
    }

    pub(crate) fn add_bindings(&self, bindings: &mut Bindings, symbol_of: impl Fn(&str) -> String) {
        bindings.add(&self.files[0].interfaces(), symbol_of);
    }

    /// Where each export takes its arguments.
    pub fn reflection(&self) -> &[Reflection] {
        &self.reflection
    }

    /// [`Self::reflection`] as JSON.
    pub fn reflection_json(&self) -> String {
        json::write(&self.reflection)
    }

    /// Warnings, remarks, times and included files.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

/// One object file.
pub struct Object(pub(super) ObjectFile);

impl Object {
    fn interfaces(&self) -> Vec<&Interface> {
        self.0.part.interfaces.iter().map(Arc::as_ref).collect()
    }

    /// For one of several targets, what ends the names of its files and symbols, such as `avx2`.
    pub fn suffix(&self) -> Option<&str> {
        self.0.part.suffix
    }

    /// The file: ELF, COFF or Mach-O, by the target's system.
    pub fn bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// A header for C and C++, with `#pragma once`.
    pub fn header(&self) -> String {
        header::write(&self.interfaces(), None)
    }

    /// A header for C and C++, with an include guard made from its path.
    pub fn guarded_header(&self, path: impl AsRef<Path>) -> String {
        header::write(&self.interfaces(), Some(path.as_ref()))
    }

    /// The machine code, in Intel syntax.
    #[cfg(feature = "disassembler")]
    pub fn disassembly(&self) -> String {
        disassemble(&self.0.part.module, &self.0.part.codes, &self.0.part.target, Syntax::Intel)
    }

    /// The machine code, in AT&T syntax.
    #[cfg(feature = "disassembler")]
    pub fn att_disassembly(&self) -> String {
        disassemble(&self.0.part.module, &self.0.part.codes, &self.0.part.target, Syntax::Att)
    }

    /// The wide CLIF that the last pass left.
    #[cfg(feature = "cranelift")]
    pub fn ir(&self) -> String {
        ir::text::print_module(&self.0.part.module)
    }
}

impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Object")
            .field("suffix", &self.0.part.suffix)
            .field("size", &self.0.bytes.len())
            .finish_non_exhaustive()
    }
}
