//! Kernels that are called with Rust's own types.

use super::signature::{Parameter, Returned, RustSignature, for_each_arity};
use super::{Exports, Signature};
use crate::source::report::Error;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// An export with the signature `F`, which cannot outlive its module. An [`OwnedKernel`] can.
///
/// ```compile_fail,E0505
/// let module = lanelift::Compiler::new().jit("export void f() {}").unwrap();
/// let kernel = module.kernel::<fn()>("f").unwrap();
/// drop(module);
/// unsafe { kernel.call() };
/// ```
pub struct Kernel<'m, F> {
    address: usize,
    exports: &'m Arc<Exports>,
    signature: PhantomData<F>,
}

/// A [`Kernel`] that keeps its module's code and variables alive, so that it can go into a cache or a struct.
///
/// ```
/// let module = lanelift::Compiler::new().jit("export uniform int twice(uniform int x) { return 2 * x; }")?;
/// let twice = module.kernel::<fn(i32) -> i32>("twice")?.into_owned();
/// drop(module);
/// assert_eq!(unsafe { twice.call(21) }, 42);
/// # Ok::<(), lanelift::Error>(())
/// ```
pub struct OwnedKernel<F> {
    address: usize,
    exports: Arc<Exports>,
    signature: PhantomData<F>,
}

impl<F> OwnedKernel<F> {
    fn borrow(&self) -> Kernel<'_, F> {
        Kernel { address: self.address, exports: &self.exports, signature: PhantomData }
    }
}

impl<'m, F: Signature> Kernel<'m, F> {
    pub(crate) fn find(exports: &'m Arc<Exports>, name: &str) -> Result<Self, Error> {
        let export = &exports.interface.exports[exports.find_unchecked(name)?];
        RustSignature::of::<F>().check_kernel(export, exports)?;
        Ok(Self { address: exports.address(export.symbol).expose_provenance(), exports, signature: PhantomData })
    }

    /// The same kernel, which no longer borrows its module.
    pub fn into_owned(self) -> OwnedKernel<F> {
        OwnedKernel { address: self.address, exports: self.exports.clone(), signature: PhantomData }
    }
}

macro_rules! call {
    ($($name:ident $type:ident)*) => {
        #[allow(clippy::too_many_arguments)]
        impl<R: Returned, $($type: Parameter),*> Kernel<'_, fn($($type),*) -> R> {
            fn function(&self) -> unsafe extern "C" fn($($type),*) -> R {
                let address = std::ptr::with_exposed_provenance::<u8>(self.address);
                // SAFETY: `find` has checked the signature, and the borrow of the module keeps its code mapped.
                unsafe { std::mem::transmute::<*const u8, unsafe extern "C" fn($($type),*) -> R>(address) }
            }

            /// Runs the kernel. If it [fails](crate::Trap), the process ends.
            ///
            /// # Safety
            ///
            /// A kernel is native code, like a C function. Its source must have no undefined behaviour for these
            /// arguments: above all, each pointer must be valid for whatever the kernel does with it.
            #[inline]
            pub unsafe fn call(&self, $($name: $type),*) -> R {
                // SAFETY: the caller vouches for the arguments.
                self.exports.run(|| unsafe { self.function()($($name),*) })
            }

            /// Runs the kernel. If it [fails](crate::Trap), that is the error, and it has made some of its writes.
            ///
            /// # Safety
            ///
            /// As for [`Self::call`].
            #[inline]
            pub unsafe fn try_call(&self, $($name: $type),*) -> Result<R, Error> {
                // SAFETY: the caller vouches for the arguments, and they need no dropping.
                unsafe { self.exports.try_run(|| self.function()($($name),*)) }.map_err(|error| *error)
            }
        }

        #[allow(clippy::too_many_arguments)]
        impl<R: Returned, $($type: Parameter),*> OwnedKernel<fn($($type),*) -> R> {
            /// As [`Kernel::call`].
            ///
            /// # Safety
            ///
            /// As for that.
            #[inline]
            pub unsafe fn call(&self, $($name: $type),*) -> R {
                // SAFETY: the caller's promise is the same.
                unsafe { self.borrow().call($($name),*) }
            }

            /// As [`Kernel::try_call`].
            ///
            /// # Safety
            ///
            /// As for that.
            #[inline]
            pub unsafe fn try_call(&self, $($name: $type),*) -> Result<R, Error> {
                // SAFETY: the caller's promise is the same.
                unsafe { self.borrow().try_call($($name),*) }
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

impl<F> Clone for OwnedKernel<F> {
    fn clone(&self) -> Self {
        Self { address: self.address, exports: self.exports.clone(), signature: PhantomData }
    }
}

impl<F> fmt::Debug for OwnedKernel<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.borrow().fmt(f)
    }
}
