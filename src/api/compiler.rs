//! The compiler's options, and the ways to run it.

use super::module::Module;
#[cfg(feature = "objects")]
use super::objects::Objects;
use super::source::Source;
use super::target::Target;
use crate::abi::Plain;
use crate::driver::cluster_args::Layout;
use crate::driver::{self, Optimization, Options, Preprocessed, Specialization};
use crate::isa::StackProtector;
use crate::jit::{HostFunction, Registered, Value};
use crate::lang::MathLibrary;
use crate::source::report::{Error, Report};
#[cfg(feature = "cranelift")]
use crate::vectorize::{Input, Output, Request};
use std::path::{Path, PathBuf};

/// A set of options, with which any number of threads can compile at once.
///
/// ```
/// use lanelift::Compiler;
///
/// let compiler = Compiler::new().define("GAIN", "3").fast_math(true);
/// let module = compiler.jit("export uniform int gain() { return GAIN; }")?;
/// let gain = module.kernel::<fn() -> i32>("gain")?;
/// assert_eq!(unsafe { gain.call() }, 3);
/// # Ok::<(), lanelift::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Compiler {
    pub(super) options: Options,
}

/// Compiling.
impl Compiler {
    /// The options that the command has with no flags.
    pub fn new() -> Self {
        Self::default()
    }

    /// Compiles to kernels that this process can call, for the newest of the targets that this machine runs.
    pub fn jit(&self, source: impl Into<Source>) -> Result<Module, Error> {
        driver::load(&self.options, &source.into().0).map(Module)
    }

    /// Compiles to object files: one for a single target, or else one for each and one that dispatches to them.
    #[cfg(feature = "objects")]
    pub fn compile(&self, source: impl Into<Source>) -> Result<Objects, Error> {
        driver::compile(&self.options, &source.into().0).map(Objects::new)
    }

    /// Gives the wide CLIF of a source, before any pass, for the first target.
    #[cfg(feature = "cranelift")]
    pub fn clif(&self, source: impl Into<Source>) -> Result<(String, Report), Error> {
        driver::clif(&self.options, &source.into().0)
    }

    /// Runs only the preprocessor, for the first target.
    pub fn preprocess(&self, source: impl Into<Source>) -> Result<Preprocessed, Error> {
        driver::preprocess(&self.options, &source.into().0)
    }

    /// The names of the passes in order, each with whether [`Self::disable_pass`] takes it.
    pub fn passes() -> impl Iterator<Item = (&'static str, bool)> {
        driver::passes()
    }
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident: $type:ty;)*) => {
        $($(#[$doc])*
        pub fn $name(mut self, $name: $type) -> Self {
            self.options.$name = $name;
            self
        })*
    };
}

/// Options.
impl Compiler {
    /// Sets the target. The default is [`Target::host`], and in the JIT a width that suits each kernel.
    pub fn target(self, target: Target) -> Self {
        self.targets([target])
    }

    /// Sets several targets, each with an instruction set of its own.
    pub fn targets(mut self, targets: impl IntoIterator<Item = Target>) -> Self {
        self.options.targets = targets.into_iter().map(|target| target.0).collect();
        self
    }

    /// Defines a macro, as `-Dname=value` does.
    pub fn define(mut self, name: &str, value: impl std::fmt::Display) -> Self {
        // The empty line keeps a value's last backslash from joining the next directive to it.
        self.options.directives += &format!("#define {}\n\n", format!("{name} {value}").replace('\n', " "));
        self
    }

    /// Removes a macro that is predefined, or that was given earlier.
    pub fn undefine(mut self, name: &str) -> Self {
        self.options.directives += &format!("#undef {}\n\n", name.replace('\n', " "));
        self
    }

    /// Adds a folder in which `#include` looks.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.includes.directories.push(folder.into());
        self
    }

    /// Adds a file that `#include` finds in memory, before any on disk.
    pub fn include_file(mut self, name: impl AsRef<Path>, text: impl Into<String>) -> Self {
        self.options.includes.add(name.as_ref(), text.into());
        self
    }

    /// Binds a uniform parameter of an exported function to a constant, and compiles the function for that value.
    /// The parameter leaves the function's signature.
    ///
    /// ```
    /// let source = "export uniform int times(uniform int x, uniform int factor) { return x * factor; }";
    /// let module = lanelift::Compiler::new().specialize("times", "factor", 8).jit(source)?;
    /// assert_eq!(unsafe { module.kernel::<fn(i32) -> i32>("times")?.call(5) }, 40);
    /// # Ok::<(), lanelift::Error>(())
    /// ```
    pub fn specialize(mut self, kernel: &str, parameter: &str, value: impl Into<Value<'static>>) -> Self {
        let bound = &mut self.options.specializations;
        bound.retain(|earlier| earlier.kernel != kernel || earlier.parameter != parameter);
        bound.push(Specialization { kernel: kernel.into(), parameter: parameter.into(), value: value.into() });
        self
    }

    /// Replaces a scalar Cranelift function with a kernel of the same name, which runs it for each row of a range.
    /// [`cranelift`](crate::cranelift) has an example.
    ///
    /// There is an input for each of its parameters, and an output for each result. With no outputs, each result goes to
    /// an array. The kernel takes, in this order:
    ///
    /// 1. each input but the index: a uniform one as it is, and a varying one as a pointer to its array;
    /// 2. a pointer for each output, except [`Output::Keep`] and [`Output::Ignore`];
    /// 3. `start` and `end`, which have the index's type, or are `i64`s if there is no index.
    #[cfg(feature = "cranelift")]
    pub fn vectorize(mut self, function: &str, inputs: &[Input], outputs: &[Output]) -> Self {
        self.options.vectorized.retain(|earlier| earlier.function != function);
        self.options.vectorized.push(Request {
            function: function.into(),
            inputs: inputs.into(),
            outputs: outputs.into(),
        });
        self
    }

    /// Gives JIT code the address of an import, which may be a function or a variable. Nothing about it is checked.
    pub fn host_symbol(mut self, name: &str, address: *const u8) -> Self {
        self.options.host_symbols.push((name.into(), address.expose_provenance()));
        self
    }

    /// Lets JIT code call a function or a closure, which its source declares as `extern "C"`. The two signatures must
    /// agree. A panic in a closure is a [failure](crate::Trap::Panic) of the kernel.
    ///
    /// ```
    /// let source = r#"
    ///     extern "C" uniform float scale(uniform float x);
    ///     export uniform float f() { return scale(21); }"#;
    /// let gain = 2.0;
    /// let module = lanelift::Compiler::new().host_function("scale", move |x: f32| gain * x).jit(source)?;
    /// assert_eq!(unsafe { module.kernel::<fn() -> f32>("f")?.call() }, 42.0);
    /// # Ok::<(), lanelift::Error>(())
    /// ```
    pub fn host_function<Kind>(mut self, name: &str, function: impl HostFunction<Kind>) -> Self {
        self.options.host_functions.push(Registered::new(name, function));
        self
    }

    /// Makes the JIT compare a struct with the kernel's field by field, wherever a raw pointer leads to it.
    /// Of any other Rust type behind a raw pointer, only the size can be known.
    pub fn layout<T: Plain>(mut self) -> Self {
        self.options.host_layouts.push((std::any::TypeId::of::<T>(), T::shape()));
        self
    }

    /// In objects, makes each export take its pointers and then the address of one block with all its other
    /// arguments. The JIT adds such an entry beside the usual one; this sets its layout.
    pub fn cluster_args(mut self, layout: Layout) -> Self {
        self.options.cluster_args = Some(layout);
        self
    }

    /// Turns off one of the [passes](Self::passes) that only make code faster.
    pub fn disable_pass(mut self, pass: &str) -> Self {
        self.options.disabled_passes.push(pass.into());
        self
    }

    /// Keeps the IR that a [pass](Self::passes), or `all` of them, leaves, for [`Report::dumps`].
    #[cfg(feature = "cranelift")]
    pub fn print_after(mut self, pass: &str) -> Self {
        self.options.print_after.push(pass.into());
        self
    }

    /// Sets the version of an object's line tables, from 2 to 5. The default is 5, and 4 for macOS.
    pub fn dwarf_version(mut self, dwarf_version: u16) -> Self {
        self.options.dwarf_version = Some(dwarf_version);
        self
    }

    setters! {
        /// Sets how hard to optimise.
        optimization: Optimization;
        /// Chooses the standard library's math functions.
        math_library: MathLibrary;
        /// Allows changes to floating-point arithmetic that alter its results. Off by default.
        fast_math: bool;
        /// Allows a multiplication and an addition to be fused, and so rounded once. On by default.
        fma: bool;
        /// Allows 512-bit registers on the targets that have them. On by default.
        widest_registers: bool;
        /// Allows the processor's gather instructions, where they are faster than loading each lane. On by default.
        gathers: bool;
        /// Allows the processor's scatter instructions, likewise. On by default.
        scatters: bool;
        /// Allows loops to be unrolled. On by default.
        unroll: bool;
        /// Makes each loop that allows it run this many gangs at once: 1, 2, 4, 8 or 16. That never changes a result.
        /// By default each loop gets the number that should be fastest.
        gangs_at_once: Option<u32>;
        /// Makes each `foreach` that allows it, or none, set aside the few lanes that need more work until they fill a gang.
        /// That never changes a result. By default it is done where it should be faster.
        regroup_lanes: Option<bool>;
        /// Accepts the `@llvm.x86` intrinsics for matrix tiles. Off by default.
        llvm_intrinsics: bool;
        /// Makes `assert` check its condition. On by default.
        assertions: bool;
        /// Makes an integer division by zero, or of the least integer by -1, a [failure](crate::Trap) if its lane is on.
        /// Off by default. Cranelift functions in memory, and those that are vectorised, always have these checks.
        division_checks: bool;
        /// Makes an access outside a slice or a variable a [failure](crate::Trap), and checks divisions too. Kernels are
        /// then found with [`Module::safe_kernel`], and need no `unsafe`. One that cannot be made safe is an error. It is
        /// only for the JIT, and off by default.
        bounds_checks: bool;
        /// Makes signed integers wrap, where they are otherwise taken not to overflow. Off by default.
        wrap_signed_int: bool;
        /// Makes each export and each task flush denormals to zero while it runs. Off by default.
        flush_denormals: bool;
        /// Gives `size_t` 64 bits, and lets a 32-bit index wrap inside an array: `--addressing=64`. Off by default.
        wide_addresses: bool;
        /// Collects remarks and warnings about performance. On by default.
        remarks: bool;
        /// Defines `ISPC`, `PI`, `TARGET_WIDTH` and the like. On by default.
        predefined_macros: bool;
        /// Declares the standard library. On by default.
        standard_library: bool;
        /// Lets ISPC code call exported functions. On by default.
        internal_exports: bool;
        /// Names JIT functions in `/tmp/perf-PID.map`, where `perf` looks for them. Off by default.
        perf_map: bool;
        /// Describes lines, variables and types for a debugger, in objects and in the JIT. It does not change the code.
        /// Off by default.
        debug_info: bool;
        /// Lets an object link with C code whose variables take more than 2 GiB: `--mcmodel=large`. Off by default.
        large_code_model: bool;
        /// Gives every function a frame pointer. Off by default.
        frame_pointer: bool;
        /// Gives functions of an object stack canaries. The JIT's have none.
        stack_protector: StackProtector;
        /// Puts each function of an object in its own section. Off by default.
        function_sections: bool;
        /// On Windows, makes a DLL export the objects' functions. Off by default.
        dllexport: bool;
        /// On Windows, gives the objects' exports the `__vectorcall` convention. Off by default.
        vectorcall: bool;
        /// Times each pass, for [`Report::pass_times`]. Otherwise that has only the stages around them. Off by default.
        time_passes: bool;
        /// Checks the IR after each pass, and proves the register allocation. Off by default, as it is slow.
        verify: bool;
    }
}
