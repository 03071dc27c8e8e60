//! Rust's types as the JIT sees them, to check them against a kernel's.

use crate::interface::{Interface, Scalar, Type};
use crate::ir::{self, Fault, Op, types};
use std::any::{TypeId, type_name};
use std::ffi::c_void;
use std::fmt;

/// A Rust type.
#[derive(Clone, Debug)]
pub struct RustType {
    name: &'static str,
    size: u64,
    align: u64,
    shape: Shape,
}

#[derive(Clone, Debug)]
enum Shape {
    Void,
    Scalar(Scalar),
    Pointer(Box<RustType>),
    Other,
}

macro_rules! scalars {
    ($($type:ty: $scalar:ident),*) => {
        fn scalar_of(id: TypeId) -> Option<Scalar> {
            [$((TypeId::of::<$type>(), Scalar::$scalar)),*].into_iter().find(|row| row.0 == id).map(|row| row.1)
        }

        $(impl Parameter for $type {}
        impl sealed::Described for $type {
            fn describe() -> RustType {
                RustType::of::<Self>()
            }
        })*
    };
}

scalars!(bool: Bool, i8: I8, u8: U8, i16: I16, u16: U16, i32: I32, u32: U32, i64: I64, u64: U64, isize: I64, usize: U64, f32: F32, f64: F64);

impl RustType {
    pub(crate) fn of<T: 'static>() -> Self {
        let id = TypeId::of::<T>();
        let is_void = id == TypeId::of::<()>() || id == TypeId::of::<c_void>();
        let shape = if is_void { Shape::Void } else { scalar_of(id).map_or(Shape::Other, Shape::Scalar) };
        Self { name: type_name::<T>(), size: size_of::<T>() as u64, align: align_of::<T>() as u64, shape }
    }

    fn pointer<P: 'static, T: 'static>() -> Self {
        Self { shape: Shape::Pointer(Box::new(Self::of::<T>())), ..Self::of::<P>() }
    }

    /// Whether a value of this type can stand for one of the kernel's.
    pub(super) fn suits(&self, ty: &Type, interface: &Interface) -> bool {
        match (&self.shape, ty) {
            (Shape::Void, Type::Void) | (Shape::Scalar(Scalar::U32), Type::Enum(_)) => true,
            (Shape::Scalar(scalar), _) => ty.scalar() == Some(*scalar),
            (Shape::Pointer(pointee), _) => pointee.is_pointee_of(ty, interface),
            _ => false,
        }
    }

    /// Whether a pointer to this type can stand for the kernel's `pointer`.
    pub(crate) fn is_pointee_of(&self, pointer: &Type, interface: &Interface) -> bool {
        let Some(pointee) = pointer.pointee() else { return false };
        let mut element = &pointee.ty;
        while let Type::Array(inner, _) | Type::Varying(inner) = element {
            element = inner;
        }
        let size = interface.size_of(element);
        match self.shape {
            _ if size == 0 => true,
            Shape::Void => true,
            Shape::Other if element.is_aggregate() => self.size == size || self.size == interface.size_of(&pointee.ty),
            // An array of the scalars, or a struct of them.
            Shape::Other => self.align >= size && self.size.is_multiple_of(size),
            Shape::Scalar(Scalar::U16) if *element == Type::Scalar(Scalar::F16) => true,
            _ => self.suits(element, interface),
        }
    }

    /// How C passes it. An integer of less than 32 bits is extended.
    pub(super) fn passed_as(&self) -> Option<ir::Type> {
        match self.shape {
            Shape::Void => None,
            Shape::Scalar(scalar) => Some(Type::Scalar(scalar).passed_as()),
            _ => Some(types::I64),
        }
    }
}

impl fmt::Display for RustType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.shape {
            Shape::Other => write!(f, "{} /* {} bytes */", self.name, self.size),
            Shape::Pointer(pointee) => write!(f, "{} {pointee}", self.name.split(' ').next().unwrap_or("*")),
            _ => f.write_str(self.name),
        }
    }
}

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
