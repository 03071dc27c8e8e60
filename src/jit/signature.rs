//! The Rust function types that can stand for a kernel's, and the functions that a host lends to its kernels.

use crate::ir::{self, Fault, Op};
use crate::rust_type::RustType;

/// A function type in Rust's syntax.
pub(super) fn spell(params: impl Iterator<Item = String>, result: String) -> String {
    let arrow = if result == "()" { String::new() } else { format!(" -> {result}") };
    format!("fn({}){arrow}", params.collect::<Vec<_>>().join(", "))
}

pub(super) mod sealed {
    use super::RustType;

    pub trait Described {
        fn describe() -> RustType;
    }

    pub trait Function {
        /// The parameters and the result.
        fn describe() -> (Vec<RustType>, RustType);
    }

    pub trait Address {
        fn address(self) -> usize;
    }
}

/// A type that passes between Rust and a kernel: a `bool`, a number or a raw pointer.
pub trait Parameter: sealed::Described + Copy {}

/// A [`Parameter`], or `()`.
pub trait Returned: sealed::Described {}

/// A kernel's type, such as `fn(*mut f32, i32) -> bool`, with up to 16 [`Parameter`]s.
pub trait Signature: sealed::Function {}

/// An `extern "C"` function pointer with up to 16 [`Parameter`]s, safe or not, that a kernel can call.
pub trait HostFunction: sealed::Function + sealed::Address {}

impl<T: Parameter> Returned for T {}
impl Returned for () {}
impl sealed::Described for () {
    fn describe() -> RustType {
        RustType::of::<()>()
    }
}

macro_rules! scalars {
    ($($type:ty)*) => {
        $(impl Parameter for $type {}
        impl sealed::Described for $type {
            fn describe() -> RustType {
                RustType::of::<Self>()
            }
        })*
    };
}

scalars!(bool i8 u8 i16 u16 i32 u32 i64 u64 isize usize f32 f64);

impl<T: 'static> Parameter for *const T {}
impl<T: 'static> sealed::Described for *const T {
    fn describe() -> RustType {
        RustType::pointer::<Self, T>()
    }
}

impl<T: 'static> Parameter for *mut T {}
impl<T: 'static> sealed::Described for *mut T {
    fn describe() -> RustType {
        RustType::pointer::<Self, T>()
    }
}

/// Calls a macro with each length of parameter list.
macro_rules! for_each_arity {
    ($each:ident) => {
        for_each_arity!($each [] a A b B c C d D e E f F g G h H i I j J k K l L m M n N o O p P);
    };
    ($each:ident [$($done:tt)*]) => {
        $each!($($done)*);
    };
    ($each:ident [$($done:tt)*] $name:ident $type:ident $($rest:tt)*) => {
        $each!($($done)*);
        for_each_arity!($each [$($done)* $name $type] $($rest)*);
    };
}

macro_rules! functions {
    ($($name:ident $type:ident)*) => {
        impl<R: Returned, $($type: Parameter),*> Signature for fn($($type),*) -> R {}
        impl<R: Returned, $($type: Parameter),*> sealed::Function for fn($($type),*) -> R {
            fn describe() -> (Vec<RustType>, RustType) {
                (vec![$($type::describe()),*], R::describe())
            }
        }
        functions!(@host (extern "C" fn($($type),*) -> R) $($type)*);
        functions!(@host (unsafe extern "C" fn($($type),*) -> R) $($type)*);
    };
    (@host ($function:ty) $($type:ident)*) => {
        impl<R: Returned, $($type: Parameter),*> HostFunction for $function {}
        impl<R: Returned, $($type: Parameter),*> sealed::Function for $function {
            fn describe() -> (Vec<RustType>, RustType) {
                <fn($($type),*) -> R as sealed::Function>::describe()
            }
        }
        impl<R: Returned, $($type: Parameter),*> sealed::Address for $function {
            fn address(self) -> usize {
                (self as *const u8).expose_provenance()
            }
        }
    };
}

for_each_arity!(functions);
pub(super) use for_each_arity;

/// A function that the host has given to a compiler.
#[derive(Clone, Debug)]
pub(crate) struct Registered {
    pub(super) name: String,
    address: usize,
    params: Vec<RustType>,
    result: RustType,
}

impl Registered {
    pub(crate) fn new<F: HostFunction>(name: &str, function: F) -> Self {
        let (params, result) = F::describe();
        Self { name: name.into(), address: function.address(), params, result }
    }

    pub(super) fn address(&self) -> *const u8 {
        std::ptr::with_exposed_provenance(self.address)
    }
}

/// Checks each call of a host's function against its signature.
pub(crate) fn check_host_functions(functions: &[Registered], module: &ir::Module) -> Result<(), Fault> {
    for (_, func) in module.functions().filter(|_| !functions.is_empty()) {
        for inst in func.all_insts() {
            let Op::Call(callee, _) = func.op(inst) else { continue };
            let name = &module.symbols[callee].name;
            let host = functions.iter().rfind(|function| function.name == *name && module.function(callee).is_none());
            let Some(Registered { params, result, .. }) = host else { continue };
            let args: Vec<_> = func.args(inst).iter().map(|&arg| func.ty(arg)).collect();
            let returned = func.results(inst).first().map(|&value| func.ty(value));
            if !params.iter().filter_map(RustType::passed_as).eq(args.iter().copied()) || returned != result.passed_as()
            {
                let called =
                    spell(args.iter().map(ir::Type::to_string), returned.map_or("()".into(), |ty| ty.to_string()));
                let given = spell(params.iter().map(RustType::to_string), result.to_string());
                let message = format!("`{name}` is called as `{called}`, but the host's is `{given}`");
                return Err(Fault { loc: func.loc(inst), message });
            }
        }
    }
    Ok(())
}
