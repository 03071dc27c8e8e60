//! Kernels that are called with Rust's own types.

use super::signature::{Parameter, Returned, for_each_arity, spell};
use super::{Module, Signature};
use crate::emit::bindings::rust_type;
use crate::interface::{Interface, Type};
use crate::report::Error;
use crate::rust_type::RustType;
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
    module: PhantomData<(&'m Module, F)>,
}

impl<'m, F: Signature> Kernel<'m, F> {
    pub(super) fn find(module: &'m Module, name: &str) -> Result<Self, Error> {
        let interface = &module.unit.interface;
        let export = &interface.exports[interface.find_export(name).map_err(Error::new)?];
        let (params, result) = F::describe();
        let suits = |rust: &RustType, ty: &Type| {
            rust.suits(ty, interface)
                || !module.unit.typed && *ty != Type::Void && rust.passed_as() == Some(ty.passed_as())
        };
        let same_params = params.len() == export.params.len()
            && params.iter().zip(&export.params).all(|(rust, param)| suits(rust, &param.ty));
        if same_params && suits(&result, &export.result) {
            return Ok(Self { address: module.address(export.symbol).expose_provenance(), module: PhantomData });
        }
        let describe = |ty: &Type| match ty.pointee().map_or(ty, |pointee| &pointee.ty) {
            inner if inner.is_aggregate() => {
                format!("{} /* {} bytes */", rust_type(ty, interface), interface.size_of(inner))
            }
            _ => rust_type(ty, interface),
        };
        let actual = spell(export.params.iter().map(|param| describe(&param.ty)), describe(&export.result));
        let asked = spell(params.iter().map(RustType::to_string), result.to_string());
        let mut message = format!("the kernel `{name}` is `{actual}`, but was asked for as `{asked}`");
        let mut pairs = params.iter().zip(&export.params);
        if let Some((_, param)) =
            pairs.find(|(rust, param)| !suits(rust, &param.ty) && leads_to_lanes(&param.ty, interface))
        {
            message += &format!("; `{}` points to varying data, so its declaration may lack `uniform`", param.name);
        }
        Err(Error::new(message))
    }
}

/// Whether a pointer leads to varying values, or to varying structs.
fn leads_to_lanes(pointer: &Type, interface: &Interface) -> bool {
    match pointer.pointee().map(|pointee| pointee.ty.without_arrays()) {
        Some(Type::Varying(_)) => true,
        Some(&Type::Struct(index)) => interface.structs[index].varying,
        _ => false,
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
