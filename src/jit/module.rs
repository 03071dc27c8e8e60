//! A module whose code is loaded in this process.

use super::link::{self, Image};
use super::{DynamicKernel, Kernel, Registered, Signature, runtime};
use crate::compiler::Compiler;
use crate::driver::Unit;
use crate::emit;
use crate::ir::{self, Symbol};
use crate::isa::{Codes, Syntax};
use crate::reflection::Reflection;
use crate::report::{Error, Report};
use crate::target::Target;
use std::fmt;
use std::io::Write;
use std::time::Instant;

/// The way into an export for a caller that knows only its reflection.
pub(crate) struct Entry {
    pub(crate) reflection: Reflection,
    /// Takes the pointers and then the block. An export that returns a struct has none.
    pub(crate) symbol: Option<Symbol>,
}

/// Compiled kernels, ready to call from any thread. Dropping it frees their code and variables.
pub struct Module {
    pub(super) unit: Unit,
    /// One for each export.
    pub(super) entries: Vec<Entry>,
    codes: Codes,
    image: Image,
}

impl Module {
    pub(crate) fn load(compiler: &Compiler, mut unit: Unit, codes: Codes, entries: Vec<Entry>) -> Result<Self, Error> {
        let start = Instant::now();
        let resolve = |name: &str| {
            let registered = Registered::find(&compiler.host_functions, name);
            registered.map(|function| function.address()).or_else(|| runtime::find(name))
        };
        let image = link::load(&unit.module, &codes, unit.target.backend(), &resolve).map_err(Error::new)?;
        unit.report.add_time("link", start.elapsed());
        let module = Self { unit, entries, codes, image };
        if compiler.perf_map {
            module.tell_perf()?;
        }
        Ok(module)
    }

    /// Appends each function's address, size and name to the file in which `perf` looks for those of JIT code.
    fn tell_perf(&self) -> Result<(), Error> {
        let mut lines = String::new();
        for (symbol, decl) in &self.unit.module.symbols {
            if let Some(code) = &self.codes[symbol] {
                lines += &format!("{:x} {:x} {}\n", self.address(symbol).addr(), code.bytes.len(), decl.name);
            }
        }
        let path = format!("/tmp/perf-{}.map", std::process::id());
        let file = std::fs::File::options().create(true).append(true).open(&path);
        let written = file.and_then(|mut file| file.write_all(lines.as_bytes()));
        written.map_err(|error| Error::io("write", path.as_ref(), &error))
    }

    pub(super) fn address(&self, symbol: Symbol) -> *const u8 {
        self.image.address(symbol).expect("a compiled function is loaded")
    }

    /// Finds an export, and checks that `F`, a type such as `fn(*const f32, *mut f32, i32)`, is its signature.
    ///
    /// A pointer to a struct is a pointer to any Rust type of the same size, and a `c_void` pointer suits any
    /// pointer. An enum is an `i32`, and a `float16` behind a pointer is a `u16`.
    pub fn kernel<F: Signature>(&self, name: &str) -> Result<Kernel<'_, F>, Error> {
        Kernel::find(self, name)
    }

    /// Finds an export, to call it with arguments whose types are known only at run time.
    pub fn dynamic_kernel(&self, name: &str) -> Result<DynamicKernel<'_>, Error> {
        DynamicKernel::find(self, name)
    }

    /// Each export's name and arguments.
    pub fn reflection(&self) -> impl Iterator<Item = &Reflection> {
        self.entries.iter().map(|entry| &entry.reflection)
    }

    /// What the code was compiled for.
    pub fn target(&self) -> Target {
        Target(self.unit.target)
    }

    /// Warnings, remarks and pass times.
    pub fn report(&self) -> &Report {
        &self.unit.report
    }

    /// The wide CLIF that the last pass left.
    pub fn ir(&self) -> String {
        ir::text::print_module(&self.unit.module)
    }

    /// The machine code, in Intel syntax.
    pub fn disassembly(&self) -> String {
        emit::disassemble(&self.unit.module, &self.codes, &self.unit.target, Syntax::Intel)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kernels: Vec<_> = self.reflection().map(|kernel| &kernel.name).collect();
        f.debug_struct("Module").field("target", &self.target()).field("kernels", &kernels).finish_non_exhaustive()
    }
}
