//! Kernels with bounds checks, which take slices and are called without `unsafe`.
//!
//! Each has an entry that reads a list with two words for each parameter: its value, and for a slice its bytes.

use super::dynamic::call_with_list;
use super::signature::{Parameter, RustSignature, for_each_arity};
use super::{Exports, Signature, Value, Way};
use crate::abi::interface::{Export, Param};
use crate::abi::{Plain, Shape};
use crate::emit::bindings::rust_type;
use crate::emit::reflection::Reflection;
use crate::source::report::Error;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

/// Without wide addresses, the compiler takes it that no array has 2^32 elements.
const MOST_SLICE_BYTES: u64 = 4_000_000_000;

mod sealed {
    use super::{Passed, Shape};

    /// What a slice's type says: its elements, and whether it can be written.
    pub struct SliceType(pub(super) Option<(Shape, bool)>);

    pub trait Signature {
        fn slice_types() -> Vec<SliceType>;
    }

    pub trait Result {
        fn from_word(word: u64) -> Self;
    }

    pub struct Lowered(pub(super) Passed);
}

use sealed::{Lowered, SliceType};

/// One argument, as the entry takes it.
#[derive(Clone, Copy)]
struct Passed {
    words: [u64; 2],
    /// For a `&mut` slice whose elements have `bool`s, the shape of those.
    with_bools: Option<fn() -> Shape>,
}

impl Passed {
    fn scalar(word: u64) -> Self {
        Self { words: [word, 0], with_bools: None }
    }

    fn shared<T>(slice: &[T]) -> Self {
        Self { words: [slice.as_ptr().expose_provenance() as u64, size_of_val(slice) as u64], with_bools: None }
    }

    fn exclusive<T: Plain>(slice: &mut [T]) -> Self {
        let (bytes, with_bools) = (size_of_val(slice) as u64, T::HAS_BOOL.then_some(T::shape as fn() -> Shape));
        Self { words: [slice.as_mut_ptr().expose_provenance() as u64, bytes], with_bools }
    }

    /// A kernel can write any byte to a `bool`, and Rust allows only 0 and 1.
    ///
    /// # Safety
    ///
    /// The bytes must be a slice of this shape that is still borrowed.
    unsafe fn mend_bools(start: u64, bytes: u64, shape: &Shape) {
        let offsets = shape.bool_offsets();
        for element in (start..start + bytes).step_by(shape.size.max(1) as usize) {
            for offset in &offsets {
                let byte = std::ptr::with_exposed_provenance_mut::<u8>(element as usize + offset);
                // SAFETY: the byte is a `bool` of the slice.
                unsafe { byte.write((byte.read() != 0).into()) };
            }
        }
    }
}

/// A [`Parameter`] of a [`SafeKernel`]: a `bool`, a number, or a pointer to a [`Plain`] type.
pub trait SafeParameter: Parameter {
    /// What a call takes for it: `&[T]` for `*const T`, `&mut [T]` for `*mut T`, and otherwise the type itself.
    type Argument<'a>;

    #[doc(hidden)]
    fn slice_type() -> SliceType;
    #[doc(hidden)]
    fn lower(argument: Self::Argument<'_>) -> Lowered;
}

/// The result of a [`SafeKernel`]: a `bool`, a number or `()`.
pub trait SafeResult: super::Returned + sealed::Result {}

/// The type of a [`SafeKernel`], such as `fn(*mut f32, i32) -> bool`, with up to 16 [`SafeParameter`]s.
pub trait SafeSignature: Signature + sealed::Signature {}

impl SafeResult for () {}
impl sealed::Result for () {
    fn from_word(_: u64) {}
}

/// The arguments of each row are how a value becomes a word, and back.
macro_rules! scalars {
    ($($($type:ty)*: $to_word:expr, $from_word:expr;)*) => {$($(
        impl SafeParameter for $type {
            type Argument<'a> = Self;

            fn slice_type() -> SliceType {
                SliceType(None)
            }

            #[inline]
            fn lower(argument: Self) -> Lowered {
                let to_word: fn(Self) -> u64 = $to_word;
                Lowered(Passed::scalar(to_word(argument)))
            }
        }

        impl SafeResult for $type {}
        impl sealed::Result for $type {
            #[inline]
            fn from_word(word: u64) -> Self {
                let from_word: fn(u64) -> Self = $from_word;
                from_word(word)
            }
        }

        impl From<$type> for SafeArgument<'_> {
            fn from(value: $type) -> Self {
                Self(Given::Scalar(value.into()), PhantomData)
            }
        }
    )*)*};
}

scalars! {
    i8 u8 i16 u16 i32 u32 i64 isize usize: |number| number as u64, |word| word as Self;
    u64: std::convert::identity, std::convert::identity;
    bool: u64::from, |word| word as u8 != 0;
    f32: |number| number.to_bits().into(), |word| f32::from_bits(word as u32);
    f64: f64::to_bits, f64::from_bits;
}

impl<T: Plain> SafeParameter for *const T {
    type Argument<'a> = &'a [T];

    fn slice_type() -> SliceType {
        SliceType(Some((T::shape(), false)))
    }

    fn lower(argument: &[T]) -> Lowered {
        Lowered(Passed::shared(argument))
    }
}

impl<T: Plain> SafeParameter for *mut T {
    type Argument<'a> = &'a mut [T];

    fn slice_type() -> SliceType {
        SliceType(Some((T::shape(), true)))
    }

    fn lower(argument: &mut [T]) -> Lowered {
        Lowered(Passed::exclusive(argument))
    }
}

/// An export with bounds checks.
#[derive(Clone)]
struct Checked {
    exports: Arc<Exports>,
    /// Its position in the interface.
    index: usize,
    address: usize,
}

impl Checked {
    fn find(exports: &Arc<Exports>, name: &str) -> Result<Self, Error> {
        let index = exports.interface.find_export(name).map_err(Error::new)?;
        let Way::Checked { entry, .. } = exports.entries[index].way else {
            return Err(Error::new(format!("`{name}` has no safe call; compile it with `bounds_checks(true)`")));
        };
        Ok(Self { exports: exports.clone(), index, address: exports.address(entry).expose_provenance() })
    }

    fn export(&self) -> &Export {
        &self.exports.interface.exports[self.index]
    }

    fn error(&self, param: &Param, problem: impl fmt::Display) -> Error {
        Error::new(format!("`{}` of `{}` {problem}", param.name, self.export().name))
    }

    #[cold]
    fn too_long(&self, position: usize) -> Box<Error> {
        let problem = "has more than 4,000,000,000 bytes, which needs `wide_addresses(true)`";
        Box::new(self.error(&self.export().params[position], problem))
    }

    /// Checks that a parameter is given a slice if it is a pointer, and one that suits it.
    fn check_slice(&self, position: usize, slice: Option<&(Shape, bool)>) -> Result<(), Error> {
        let param = &self.export().params[position];
        let (pointee, (shape, is_mutable)) = match (param.ty.pointee(), slice) {
            (None, None) => return Ok(()),
            (None, Some(_)) => return Err(self.error(param, "is not a pointer")),
            (Some(_), None) => return Err(self.error(param, "is a pointer, so it takes a slice")),
            (Some(pointee), Some(slice)) => (pointee, slice),
        };
        let way = &self.exports.entries[self.index].way;
        if !is_mutable && matches!(way, Way::Checked { written, .. } if written.contains(&position)) {
            return Err(self.error(param, "may be written, so it must be `*mut`, and takes a `&mut` slice"));
        }
        let is_bits =
            !self.exports.typed && pointee.ty.scalar().is_some_and(|scalar| u64::from(scalar.bytes()) == shape.size);
        match shape.check_is_element(&pointee.ty, &self.exports.interface) {
            Err(difference) if !is_bits => Err(self.error(param, format_args!("has another type: {difference}"))),
            _ => Ok(()),
        }
    }

    /// Gives the bits of the result. `words` has room for two for each argument, and for one at least.
    ///
    /// # Safety
    ///
    /// There must be an argument for each parameter, which [`Self::check_slice`] has passed and which is still borrowed.
    #[inline(always)]
    unsafe fn call(&self, args: &[Passed], words: &mut [u64]) -> Result<u64, Box<Error>> {
        for (position, arg) in args.iter().enumerate() {
            if arg.words[1] > MOST_SLICE_BYTES && !self.exports.has_wide_addresses {
                return Err(self.too_long(position));
            }
            // A copy of both words at once would wait for the two stores that have just written them.
            (words[2 * position], words[2 * position + 1]) = (arg.words[0], arg.words[1]);
        }
        let address = std::ptr::with_exposed_provenance(self.address);
        // SAFETY: the entry stays inside the slices, and writes only those that are exclusive. The closure only borrows.
        let result = unsafe { self.exports.try_run(|| call_with_list(address, words)) };
        for arg in args {
            if let Some(shape) = arg.with_bools {
                // SAFETY: the caller still borrows the slices.
                unsafe { Passed::mend_bools(arg.words[0], arg.words[1], &shape()) };
            }
        }
        result
    }
}

/// An export with [bounds checks](crate::Compiler::bounds_checks), whose signature is `F`. It keeps its module's code
/// and variables alive.
///
/// ```
/// let source = "export void copy(const uniform int src[], uniform int dst[], uniform int n) {
///     foreach (i = 0 ... n) dst[i] = src[i];
/// }";
/// let module = lanelift::Compiler::new().bounds_checks(true).jit(source)?;
/// let copy = module.safe_kernel::<fn(*const i32, *mut i32, i32)>("copy")?;
/// let mut dst = [0; 3];
/// copy.call(&[1, 2, 3], &mut dst, 3)?;
/// assert_eq!(dst, [1, 2, 3]);
/// assert_eq!(copy.call(&[1, 2], &mut dst, 3).unwrap_err().trap(), Some(lanelift::Trap::OutOfBounds));
/// # Ok::<(), lanelift::Error>(())
/// ```
pub struct SafeKernel<F>(Checked, PhantomData<F>);

impl<F: SafeSignature> SafeKernel<F> {
    pub(crate) fn find(exports: &Arc<Exports>, name: &str) -> Result<Self, Error> {
        let (kernel, signature) = (Checked::find(exports, name)?, RustSignature::of::<F>());
        signature.check_kernel(kernel.export(), exports)?;
        for (position, slice) in F::slice_types().iter().enumerate() {
            kernel.check_slice(position, slice.0.as_ref())?;
        }
        Ok(Self(kernel, PhantomData))
    }
}

macro_rules! call {
    (@room $name:ident) => { [0; 2] };
    ($($name:ident $type:ident)*) => {
        impl<R: SafeResult, $($type: SafeParameter),*> SafeSignature for fn($($type),*) -> R {}
        impl<R: SafeResult, $($type: SafeParameter),*> sealed::Signature for fn($($type),*) -> R {
            fn slice_types() -> Vec<SliceType> {
                vec![$($type::slice_type()),*]
            }
        }

        #[allow(clippy::too_many_arguments)]
        impl<R: SafeResult, $($type: SafeParameter),*> SafeKernel<fn($($type),*) -> R> {
            /// Runs the kernel, with a slice for each pointer. If it [fails](crate::Trap), that is the error, and it has
            /// made some of its writes.
            #[inline]
            pub fn call(&self, $($name: $type::Argument<'_>),*) -> Result<R, Error> {
                let args: [Passed; _] = [$($type::lower($name).0),*];
                let mut words = [$(call!(@room $name),)* [0; 2]];
                // SAFETY: `find` has checked each parameter, and the slices are borrowed until this returns.
                unsafe { self.0.call(&args, words.as_flattened_mut()) }.map(R::from_word).map_err(|error| *error)
            }
        }
    };
}

for_each_arity!(call);

/// An argument of a [`SafeDynamicKernel`]. It is made with `into()` from a `bool`, a number, or a slice of a [`Plain`]
/// type. Numbers suit parameters as those of a [`Value`] do.
pub struct SafeArgument<'a>(Given, PhantomData<&'a mut [u8]>);

enum Given {
    Scalar(Value<'static>),
    /// With its elements, and whether it can be written.
    Slice(Passed, (Shape, bool)),
}

impl<'a, T: Plain> From<&'a [T]> for SafeArgument<'a> {
    fn from(slice: &'a [T]) -> Self {
        Self(Given::Slice(Passed::shared(slice), (T::shape(), false)), PhantomData)
    }
}

impl<'a, T: Plain> From<&'a mut [T]> for SafeArgument<'a> {
    fn from(slice: &'a mut [T]) -> Self {
        Self(Given::Slice(Passed::exclusive(slice), (T::shape(), true)), PhantomData)
    }
}

/// A [`SafeKernel`] whose signature the host learns at run time.
#[derive(Clone)]
pub struct SafeDynamicKernel(Checked);

impl SafeDynamicKernel {
    pub(crate) fn find(exports: &Arc<Exports>, name: &str) -> Result<Self, Error> {
        Checked::find(exports, name).map(Self)
    }

    /// The kernel's arguments.
    pub fn reflection(&self) -> &Reflection {
        &self.0.exports.entries[self.0.index].reflection
    }

    /// Runs the kernel with an argument for each parameter, in order, and gives its result if it has one. An argument of
    /// the wrong type is an error, and so is a [failure](crate::Trap).
    pub fn call<'a>(&self, args: impl IntoIterator<Item = SafeArgument<'a>>) -> Result<Option<Value<'static>>, Error> {
        let (Export { name, params, result, .. }, args) = (self.0.export(), Vec::from_iter(args));
        if args.len() != params.len() {
            return Err(Error::new(format!("`{name}` takes {} arguments, but is given {}", params.len(), args.len())));
        }
        let passed = args.iter().enumerate().map(|(position, arg)| self.lower(position, &arg.0));
        let passed = passed.collect::<Result<Vec<_>, _>>()?;
        // SAFETY: `lower` has checked each argument, and `args` still has their borrows.
        let bits = unsafe { self.0.call(&passed, &mut vec![0; 2 * passed.len() + 1]) }.map_err(|error| *error)?;
        Ok(Value::of_result(result, bits))
    }

    fn lower(&self, position: usize, given: &Given) -> Result<Passed, Error> {
        let (param, interface) = (&self.0.export().params[position], &self.0.exports.interface);
        match given {
            Given::Slice(passed, slice_type) => self.0.check_slice(position, Some(slice_type)).map(|()| *passed),
            Given::Scalar(value) => {
                self.0.check_slice(position, None)?;
                let problem = || {
                    self.0.error(param, format_args!("is {}, but is given {value}", rust_type(&param.ty, interface)))
                };
                value.bits(&param.ty, interface).map(Passed::scalar).ok_or_else(problem)
            }
        }
    }
}

impl<F> Clone for SafeKernel<F> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

impl<F> fmt::Debug for SafeKernel<F> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "SafeKernel<{}> `{}`", std::any::type_name::<F>(), self.0.export().name)
    }
}

impl fmt::Debug for SafeDynamicKernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("SafeDynamicKernel").field(self.reflection()).finish()
    }
}

impl fmt::Debug for SafeArgument<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.0 {
            Given::Scalar(value) => write!(f, "{value}"),
            Given::Slice(passed, (shape, _)) => write!(f, "{} bytes of {}", passed.words[1], shape.name),
        }
    }
}
