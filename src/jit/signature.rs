//! The Rust function types that can stand for the source's, and the check that one does.

use super::Exports;
use super::host_functions::Callable;
use crate::abi::interface::{Export, Interface, Prototype, Type};
use crate::emit::bindings::rust_type;
use crate::jit::rust_type::RustType;
use crate::source::report::Error;

/// A function type in Rust's syntax.
pub(super) fn spell(params: impl Iterator<Item = String>, result: String) -> String {
    let arrow = if result == "()" { String::new() } else { format!(" -> {result}") };
    format!("fn({}){arrow}", params.collect::<Vec<_>>().join(", "))
}

/// The types of a Rust function's parameters and result.
#[derive(Clone, Debug)]
pub(super) struct RustSignature {
    pub(super) params: Vec<RustType>,
    pub(super) result: RustType,
}

/// How a Rust function's type differs from the source's.
pub(super) struct Mismatch {
    /// The source's type, in Rust's syntax.
    pub(super) declared: String,
    /// What to add to the message. It is empty if no likely cause is known.
    pub(super) hint: String,
}

impl RustSignature {
    pub(super) fn of<F: sealed::Function>() -> Self {
        let (params, result) = F::describe();
        Self { params, result }
    }

    pub(super) fn spell(&self) -> String {
        spell(self.params.iter().map(RustType::to_string), self.result.to_string())
    }

    /// Checks that this is an export's type. The error names both.
    pub(super) fn check_kernel(&self, export: &Export, exports: &Exports) -> Result<(), Error> {
        self.check(&export.prototype(), &exports.interface, exports.typed).map_err(|Mismatch { declared, hint }| {
            let (name, asked) = (&export.name, self.spell());
            Error::new(format!("the kernel `{name}` is `{declared}`, but was asked for as `{asked}`{hint}"))
        })
    }

    /// A source that is not `typed` knows no pointers and no signs, so only how a value is passed must agree.
    pub(super) fn check(&self, prototype: &Prototype, interface: &Interface, typed: bool) -> Result<(), Mismatch> {
        let suits = |rust: &RustType, ty: &Type| {
            rust.suits(ty, interface) || !typed && *ty != Type::Void && rust.passed_as() == Some(ty.passed_as())
        };
        let unsuited = self.params.iter().zip(&prototype.params).filter(|(rust, param)| !suits(rust, &param.ty));
        let unsuited: Vec<_> = unsuited.map(|(_, param)| param).collect();
        if self.params.len() == prototype.params.len() && unsuited.is_empty() && suits(&self.result, &prototype.result)
        {
            return Ok(());
        }
        let describe = |ty: &Type| match ty.pointee().map_or(ty, |pointee| &pointee.ty) {
            inner if inner.is_aggregate() => {
                format!("{} /* {} bytes */", rust_type(ty, interface), interface.size_of(inner))
            }
            _ => rust_type(ty, interface),
        };
        let declared = spell(prototype.params.iter().map(|param| describe(&param.ty)), describe(&prototype.result));
        let mut hint = String::new();
        if let Some(param) = unsuited.iter().find(|param| has_lanes(&param.ty, interface)) {
            let name = if param.name.is_empty() { "a parameter".into() } else { format!("`{}`", param.name) };
            let fault = if param.ty.pointee().is_some() { "points to varying data" } else { "is varying" };
            hint = format!("; {name} {fault}, so its declaration may lack `uniform`");
        }
        for (rust, param) in self.params.iter().zip(&prototype.params) {
            if let Some(difference) = rust.layout_difference(&param.ty, interface) {
                hint = format!("; {difference}");
            }
        }
        Err(Mismatch { declared, hint })
    }
}

/// Whether a value is varying, or a pointer leads to varying values or structs.
fn has_lanes(ty: &Type, interface: &Interface) -> bool {
    match ty.pointee().map_or(ty, |pointee| &pointee.ty).without_arrays() {
        Type::Varying(_) => true,
        &Type::Struct(index) => interface.structs[index].varying,
        _ => false,
    }
}

pub(super) mod sealed {
    use super::{Callable, RustType};

    pub trait Described {
        fn describe() -> RustType;
    }

    pub trait Function {
        /// The parameters and the result.
        fn describe() -> (Vec<RustType>, RustType);
    }

    pub trait Received {
        /// A type that holds whatever compiled code may pass for it.
        type Register;
        fn from_register(register: Self::Register) -> Self;
    }

    pub trait Host<Kind> {
        fn into_callable(self) -> Callable;
    }

    /// The kind of host function that is no closure.
    pub enum FunctionPointer {}
}

/// A type that passes between Rust and a kernel: a `bool`, a number or a raw pointer.
pub trait Parameter: sealed::Described + sealed::Received + Copy {}

/// A [`Parameter`], or `()`.
pub trait Returned: sealed::Described {}

/// A kernel's type, such as `fn(*mut f32, i32) -> bool`, with up to 16 [`Parameter`]s.
pub trait Signature: sealed::Function {}

/// A function with up to 16 [`Parameter`]s that a kernel can call: a closure or a Rust function that is `Send`, `Sync`
/// and `'static`, or an `extern "C"` function pointer, safe or not. `Kind` only tells these apart, and is inferred.
pub trait HostFunction<Kind = sealed::FunctionPointer>: sealed::Host<Kind> {}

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

macro_rules! received {
    ($($type:ty: $register:ty),*) => {$(
        impl sealed::Received for $type {
            type Register = $register;

            fn from_register(register: $register) -> Self {
                register as Self
            }
        }
    )*};
}

received!(i8: u32, u8: u32, i16: u32, u16: u32, i32: i32, u32: u32, i64: i64, u64: u64);
received!(isize: isize, usize: usize, f32: f32, f64: f64);

impl sealed::Received for bool {
    type Register = u32;

    fn from_register(register: u32) -> Self {
        register as u8 != 0
    }
}

impl<T> sealed::Received for *const T {
    type Register = Self;

    fn from_register(register: Self) -> Self {
        register
    }
}

impl<T> sealed::Received for *mut T {
    type Register = Self;

    fn from_register(register: Self) -> Self {
        register
    }
}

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
        functions!(@host (extern "C" fn($($type),*) -> R) true $($type)*);
        functions!(@host (unsafe extern "C" fn($($type),*) -> R) false $($type)*);
    };
    (@host ($function:ty) $is_safe:literal $($type:ident)*) => {
        impl<R: Returned, $($type: Parameter),*> HostFunction for $function {}
        impl<R: Returned, $($type: Parameter),*> sealed::Host<sealed::FunctionPointer> for $function {
            fn into_callable(self) -> Callable {
                let (address, signature) = ((self as *const u8).expose_provenance(), RustSignature::of::<fn($($type),*) -> R>());
                Callable { address, signature, closure: None, is_safe: $is_safe }
            }
        }
    };
}

for_each_arity!(functions);
pub(super) use for_each_arity;
