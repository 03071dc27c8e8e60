//! A module whose code is loaded in this process.

use super::target::Target;
use crate::abi::Plain;
use crate::driver::LoadedUnit;
use crate::emit::reflection::Reflection;
use crate::ir;
use crate::jit::{DynamicKernel, Kernel, SafeDynamicKernel, SafeKernel, SafeSignature, Signature};
use crate::source::report::{Error, Report};
use std::fmt;

/// Compiled kernels, ready to call from any thread. Dropping it frees their code and variables, unless an
/// owned kernel still has them.
pub struct Module(pub(super) LoadedUnit);

impl Module {
    /// Finds an export, and checks that `F`, a type such as `fn(*const f32, *mut f32, i32)`, is its signature.
    ///
    /// A pointer to a struct is a pointer to any Rust type of the same size, or with the same fields if
    /// [`Compiler::layout`](crate::Compiler::layout) has named the type. A `c_void` pointer suits any pointer.
    /// An enum is an `i32`, and a `float16` behind a pointer is a `u16`.
    pub fn kernel<F: Signature>(&self, name: &str) -> Result<Kernel<'_, F>, Error> {
        Kernel::find(&self.0.exports, name)
    }

    /// Finds an export, to call it with arguments whose types are known only at run time.
    pub fn dynamic_kernel(&self, name: &str) -> Result<DynamicKernel<'_>, Error> {
        DynamicKernel::find(&self.0.exports, name)
    }

    /// Finds an export of a module with [bounds checks](crate::Compiler::bounds_checks). `F` is as for [`Self::kernel`],
    /// and the call takes a slice for each pointer in it.
    pub fn safe_kernel<F: SafeSignature>(&self, name: &str) -> Result<SafeKernel<F>, Error> {
        SafeKernel::find(&self.0.exports, name)
    }

    /// The same, to call it with arguments whose types are known only at run time.
    pub fn safe_dynamic_kernel(&self, name: &str) -> Result<SafeDynamicKernel, Error> {
        SafeDynamicKernel::find(&self.0.exports, name)
    }

    /// Reads a global variable that is not `static`. `T` must have its layout.
    ///
    /// ```
    /// let source = "uniform int calls; export void count() { calls++; }";
    /// let module = lanelift::Compiler::new().jit(source)?;
    /// module.set_global("calls", 41)?;
    /// unsafe { module.kernel::<fn()>("count")?.call() };
    /// assert_eq!(module.global::<i32>("calls")?, 42);
    /// # Ok::<(), lanelift::Error>(())
    /// ```
    pub fn global<T: Plain>(&self, name: &str) -> Result<T, Error> {
        self.0.exports.global(name)
    }

    /// Sets a global variable that is neither `static` nor `const`. A kernel that is running meanwhile may see any
    /// mix of the old bytes and the new.
    pub fn set_global<T: Plain>(&self, name: &str, value: T) -> Result<(), Error> {
        self.0.exports.set_global(name, value)
    }

    /// Each export's name and arguments.
    pub fn reflection(&self) -> impl Iterator<Item = &Reflection> {
        self.0.exports.entries.iter().map(|entry| &entry.reflection)
    }

    /// What the code was compiled for.
    pub fn target(&self) -> Target {
        Target(self.0.target)
    }

    /// Warnings, remarks and pass times.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// The wide CLIF that the last pass left.
    #[cfg(feature = "cranelift")]
    pub fn ir(&self) -> String {
        ir::text::print_module(&self.0.module)
    }

    /// The machine code, in Intel syntax.
    #[cfg(feature = "disassembler")]
    pub fn disassembly(&self) -> String {
        crate::emit::disassemble(&self.0.module, &self.0.codes, &self.0.target, crate::isa::Syntax::Intel)
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let kernels: Vec<_> = self.reflection().map(|kernel| &kernel.name).collect();
        f.debug_struct("Module").field("target", &self.target()).field("kernels", &kernels).finish_non_exhaustive()
    }
}
