//! Kernels that are called with Rust's own types.

use super::signature::{Mismatch, Parameter, Returned, RustSignature, for_each_arity};
use super::{Exports, Signature};
use crate::source::report::Error;
use std::fmt;
use std::marker::PhantomData;

/// An export with the signature `F`, which cannot outlive its module.
///
/// ```compile_fail,E0505
/// let module = lanelift::Compiler::new().jit("export void f() {}").unwrap();
/// let kernel = module.kernel::<fn()>("f").unwrap();
/// drop(module);
/// unsafe { kernel.call() };
/// ```
pub struct Kernel<'m, F> {
    address: usize,
    module: PhantomData<(&'m Exports, F)>,
}

impl<'m, F: Signature> Kernel<'m, F> {
    pub(crate) fn find(exports: &'m Exports, name: &str) -> Result<Self, Error> {
        let interface = &exports.interface;
        let export = &interface.exports[interface.find_export(name).map_err(Error::new)?];
        let signature = RustSignature::of::<F>();
        if let Err(Mismatch { declared, hint }) = signature.check(&export.prototype(), interface, exports.typed) {
            let asked = signature.spell();
            return Err(Error::new(format!(
                "the kernel `{name}` is `{declared}`, but was asked for as `{asked}`{hint}"
            )));
        }
        Ok(Self { address: exports.address(export.symbol).expose_provenance(), module: PhantomData })
    }
}

macro_rules! call {
    ($($name:ident $type:ident)*) => {
        impl<R: Returned, $($type: Parameter),*> Kernel<'_, fn($($type),*) -> R> {
            /// Runs the kernel.
            ///
            /// # Safety
            ///
            /// A kernel is native code, like a C function. Its source must have no undefined behaviour for these
            /// arguments: above all, each pointer must be valid for whatever the kernel does with it.
            #[allow(clippy::too_many_arguments)]
            #[inline]
            pub unsafe fn call(&self, $($name: $type),*) -> R {
                let address = std::ptr::with_exposed_provenance::<u8>(self.address);
                // SAFETY: `find` has checked the signature, and the borrow of the module keeps its code mapped.
                unsafe { std::mem::transmute::<*const u8, unsafe extern "C" fn($($type),*) -> R>(address)($($name),*) }
            }
        }
    };
}

for_each_arity!(call);

impl<F> Clone for Kernel<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for Kernel<'_, F> {}

impl<F> fmt::Debug for Kernel<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Kernel<{}> at {:#x}", std::any::type_name::<F>(), self.address)
    }
}
