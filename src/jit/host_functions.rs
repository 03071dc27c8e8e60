//! The functions that a host lends to its kernels.

use super::host_calls::{CLOSURE_SUFFIX, ENTRY_SUFFIX, FAIL, SOURCES};
use super::link::{self, Image};
use super::signature::{HostFunction, Mismatch, RustSignature, spell};
use super::{failure, runtime};
use crate::abi::interface::Interface;
use crate::ir::{self, Fault, Op};
use crate::isa::{Backend, Codes};
use crate::jit::rust_type::RustType;
use crate::source::SourceMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

/// A host's function. It is `pub` only because the sealed traits of [`HostFunction`] name it.
#[derive(Clone, Debug)]
pub struct Callable {
    /// That of a C function: the host's own, or the entry of its closure.
    pub(super) address: usize,
    pub(super) signature: RustSignature,
    pub(super) closure: Option<Closure>,
    /// Whether Rust could call it without `unsafe`.
    pub(super) is_safe: bool,
}

/// A closure's state, which every module that calls it keeps alive.
pub(super) struct Closure(AssertUnwindSafe<Arc<dyn Send + Sync>>);

impl Closure {
    pub(super) fn new(closure: impl Send + Sync + 'static) -> Self {
        Self(AssertUnwindSafe(Arc::new(closure)))
    }

    fn address(&self) -> *const u8 {
        Arc::as_ptr(&self.0).cast()
    }
}

impl Clone for Closure {
    fn clone(&self) -> Self {
        Self(AssertUnwindSafe(Arc::clone(&self.0)))
    }
}

impl std::fmt::Debug for Closure {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "closure at {:?}", self.address())
    }
}

/// A function that the host has given to a compiler.
#[derive(Clone, Debug)]
pub(crate) struct Registered {
    pub(crate) name: String,
    callable: Callable,
}

impl Registered {
    pub(crate) fn new<Kind>(name: &str, function: impl HostFunction<Kind>) -> Self {
        Self { name: name.into(), callable: function.into_callable() }
    }
}

/// All that one module's code reaches of its host.
pub(crate) struct Host {
    functions: Vec<Registered>,
    /// Names with addresses, of which nothing more is known.
    symbols: Vec<(String, usize)>,
    /// Compiled code passes the address of this box's contents when it fails.
    #[expect(clippy::redundant_allocation, reason = "the `Arc` itself needs an address that never changes")]
    sources: Box<Arc<SourceMap>>,
}

impl Host {
    pub(crate) fn new(functions: &[Registered], symbols: &[(String, usize)], sources: &Arc<SourceMap>) -> Self {
        Self { functions: functions.into(), symbols: symbols.into(), sources: Box::new(sources.clone()) }
    }

    /// Of several functions with one name, the last counts.
    pub(super) fn find(&self, name: &str) -> Option<&Callable> {
        self.functions.iter().rfind(|function| function.name == name).map(|function| &function.callable)
    }

    pub(crate) fn defines(&self, name: &str) -> bool {
        self.find(name).is_some() || self.symbols.iter().any(|symbol| symbol.0 == name)
    }

    /// Whether an import is a function that no arguments can make unsafe.
    pub(crate) fn is_harmless(&self, name: &str) -> bool {
        match self.find(name) {
            Some(callable) => callable.is_safe,
            None => !self.defines(name) && runtime::math_function(name).is_some(),
        }
    }

    /// Loads a module. Its imports are the host's functions, or else those of the C library and of our run time.
    pub(crate) fn link(&self, module: &ir::Module, codes: &Codes, backend: &dyn Backend) -> Result<Image, String> {
        link::load(module, codes, backend, &|name| self.resolve(name))
    }

    fn resolve(&self, name: &str) -> Option<*const u8> {
        if let Some(owner) = name.strip_suffix(CLOSURE_SUFFIX) {
            return Some(self.find(owner)?.closure.as_ref()?.address());
        }
        match (name, self.find(name.strip_suffix(ENTRY_SUFFIX).unwrap_or(name))) {
            (FAIL, _) => Some(failure::fail as *const u8),
            (SOURCES, _) => Some((&raw const *self.sources).cast()),
            (_, Some(callable)) => Some(std::ptr::with_exposed_provenance(callable.address)),
            (_, None) => match self.symbols.iter().rfind(|symbol| symbol.0 == name) {
                Some(&(_, address)) => Some(std::ptr::with_exposed_provenance(address)),
                None => runtime::find(name),
            },
        }
    }

    /// Checks that the host's functions have the types that the source gives them.
    pub(crate) fn check(&self, module: &ir::Module, interface: &Interface, typed: bool) -> Result<(), Fault> {
        if self.functions.is_empty() {
            return Ok(());
        }
        for import in &interface.imports {
            let name = &import.prototype.name;
            let Some(Callable { signature, .. }) = self.find(name) else { continue };
            if let Err(Mismatch { declared, hint }) = signature.check(&import.prototype, interface, typed) {
                let message =
                    format!("`{name}` is declared as `{declared}`, but the host's is `{}`{hint}", signature.spell());
                return Err(Fault { loc: import.loc, message });
            }
        }
        self.check_calls(module)
    }

    /// Wide CLIF declares no types, and neither do the calls that the compiler makes itself. Their registers must agree.
    fn check_calls(&self, module: &ir::Module) -> Result<(), Fault> {
        for (_, func) in module.functions() {
            for inst in func.each_inst() {
                let Op::Call(callee, _) = func.op(inst) else { continue };
                let name = &module.symbols[callee].name;
                let Some(Callable { signature, .. }) = self.find(name).filter(|_| module.function(callee).is_none())
                else {
                    continue;
                };
                let args: Vec<_> = func.args(inst).iter().map(|&arg| func.ty(arg)).collect();
                let results: Vec<_> = func.results(inst).iter().map(|&result| func.ty(result)).collect();
                let same_args = signature.params.iter().filter_map(RustType::passed_as).eq(args.iter().copied());
                if !same_args || results != signature.result.passed_as().as_slice() {
                    let returned = results.iter().map(ir::Type::to_string).reduce(|list, ty| list + ", " + &ty);
                    let called = spell(args.iter().map(ir::Type::to_string), returned.unwrap_or("()".into()));
                    let message =
                        format!("`{name}` is called as `{called}`, but the host's is `{}`", signature.spell());
                    return Err(Fault { loc: func.position(func.loc(inst)), message });
                }
            }
        }
        Ok(())
    }
}
