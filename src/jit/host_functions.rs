//! The functions that a host lends to its kernels.

use super::link::{self, Image};
use super::runtime;
use super::signature::{HostFunction, Mismatch, RustSignature, spell};
use crate::abi::interface::Interface;
use crate::ir::{self, Fault, Op};
use crate::isa::{Backend, Codes};
use crate::jit::rust_type::RustType;

/// A function that the host has given to a compiler.
#[derive(Clone, Debug)]
pub(crate) struct Registered {
    name: String,
    address: usize,
    signature: RustSignature,
}

impl Registered {
    pub(crate) fn new<F: HostFunction>(name: &str, function: F) -> Self {
        Self { name: name.into(), address: function.address(), signature: RustSignature::of::<F>() }
    }

    /// Of several functions with one name, the last counts.
    fn find<'f>(functions: &'f [Self], name: &str) -> Option<&'f Self> {
        functions.iter().rfind(|function| function.name == name)
    }

    fn address(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.address)
    }
}

/// Loads a module. Its imports are the host's functions, or else those of the C library and of our run time.
pub(crate) fn link_with_host(
    module: &ir::Module,
    codes: &Codes,
    backend: &'static dyn Backend,
    functions: &[Registered],
) -> Result<Image, String> {
    let resolve =
        |name: &str| Registered::find(functions, name).map(Registered::address).or_else(|| runtime::find(name));
    link::load(module, codes, backend, &resolve)
}

/// Checks that the host's functions have the types that the source gives them.
pub(crate) fn check_host_functions(
    functions: &[Registered],
    module: &ir::Module,
    interface: &Interface,
    typed: bool,
) -> Result<(), Fault> {
    if functions.is_empty() {
        return Ok(());
    }
    for import in &interface.imports {
        let Some(Registered { name, signature, .. }) = Registered::find(functions, &import.prototype.name) else {
            continue;
        };
        if let Err(Mismatch { declared, hint }) = signature.check(&import.prototype, interface, typed) {
            let message =
                format!("`{name}` is declared as `{declared}`, but the host's is `{}`{hint}", signature.spell());
            return Err(Fault { loc: import.loc, message });
        }
    }
    check_calls(functions, module)
}

/// Wide CLIF declares no types, and neither do the calls that the compiler makes itself. Their registers must agree.
fn check_calls(functions: &[Registered], module: &ir::Module) -> Result<(), Fault> {
    for (_, func) in module.functions() {
        for inst in func.all_insts() {
            let Op::Call(callee, _) = func.op(inst) else { continue };
            let host = Registered::find(functions, &module.symbols[callee].name);
            let Some(Registered { name, signature, .. }) = host.filter(|_| module.function(callee).is_none()) else {
                continue;
            };
            let args: Vec<_> = func.args(inst).iter().map(|&arg| func.ty(arg)).collect();
            let returned = func.results(inst).first().map(|&value| func.ty(value));
            let same_args = signature.params.iter().filter_map(RustType::passed_as).eq(args.iter().copied());
            if !same_args || returned != signature.result.passed_as() {
                let called =
                    spell(args.iter().map(ir::Type::to_string), returned.map_or("()".into(), |ty| ty.to_string()));
                let message = format!("`{name}` is called as `{called}`, but the host's is `{}`", signature.spell());
                return Err(Fault { loc: func.loc(inst), message });
            }
        }
    }
    Ok(())
}
