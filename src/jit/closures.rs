//! The C functions through which compiled code calls a host's closures.
//!
//! Each takes the closure, the module's sources and the place of the call, and then the closure's own arguments.

use super::failure;
use super::host_functions::{Callable, Closure};
use super::signature::{HostFunction, Parameter, Returned, RustSignature, for_each_arity, sealed};
use crate::ir::SourceLoc;
use crate::source::report::Error;
use crate::source::{SourceMap, Trap};
use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// A panic cannot unwind through compiled code, so it becomes the kernel's failure.
fn without_unwinding<R>(sources: &Arc<SourceMap>, place: u32, call: impl FnOnce() -> R) -> R {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result,
        Err(payload) => failure::raise(Error::of_trap(Trap::Panic, describe(payload), SourceLoc::new(place), sources)),
    }
}

fn describe(payload: Box<dyn Any + Send>) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str).or_else(|| payload.downcast_ref().copied());
    match text {
        Some(text) => format!("{}: {text}", Trap::Panic),
        None => Trap::Panic.to_string(),
    }
}

macro_rules! closures {
    ($($name:ident $type:ident)*) => {
        impl<Body, R: Returned, $($type: Parameter),*> HostFunction<fn($($type),*) -> R> for Body
        where
            Body: Fn($($type),*) -> R + Send + Sync + 'static,
        {
        }

        impl<Body, R: Returned, $($type: Parameter),*> sealed::Host<fn($($type),*) -> R> for Body
        where
            Body: Fn($($type),*) -> R + Send + Sync + 'static,
        {
            fn into_callable(self) -> Callable {
                extern "C" fn entry<Body: Fn($($type),*) -> R, R, $($type: Parameter),*>(
                    body: &Body,
                    sources: &Arc<SourceMap>,
                    place: u32,
                    $($name: $type::Register),*
                ) -> R {
                    without_unwinding(sources, place, || body($($type::from_register($name)),*))
                }
                Callable {
                    address: (entry::<Body, R, $($type),*> as *const u8).expose_provenance(),
                    signature: RustSignature::of::<fn($($type),*) -> R>(),
                    closure: Some(Closure::new(self)),
                    is_safe: true,
                }
            }
        }
    };
}

for_each_arity!(closures);
