//! Kernels that are called with arguments that are checked at run time.
//!
//! Rust cannot make a call whose signature it learns only at run time. So each export has a second, *clustered* entry,
//! which takes its pointers and then the address of a block that holds all its other arguments. Every such entry takes
//! only words, and one call with enough of them suits them all. An entry with more words than that is reached
//! through a third, which reads them from a list.

use super::{Exports, Way};
use crate::abi::interface::{Export, Scalar};
use crate::emit::bindings::rust_type;
use crate::emit::reflection::Reflection;
use crate::jit::value::Value;
use crate::source::report::Error;
use std::fmt;
use std::sync::Arc;

/// An export whose signature the host learns at run time. It cannot outlive its module.
///
/// ```
/// let source = "export void fill(uniform float dst[], uniform int n, uniform float x) {
///     foreach (i = 0 ... n) dst[i] = x;
/// }";
/// let module = lanelift::Compiler::new().jit(source)?;
/// let fill = module.dynamic_kernel("fill")?;
/// assert_eq!(fill.reflection().arguments[2].name, "x");
///
/// let mut dst = [0f32; 3];
/// unsafe { fill.call_named(&[("x", 1.5.into()), ("n", 3.into()), ("dst", dst.as_mut_slice().into())])? };
/// assert_eq!(dst, [1.5; 3]);
/// # Ok::<(), lanelift::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct DynamicKernel<'m> {
    exports: &'m Arc<Exports>,
    /// The export's position in the interface.
    index: usize,
}

/// A [`DynamicKernel`] that keeps its module's code and variables alive.
#[derive(Clone)]
pub struct OwnedDynamicKernel {
    exports: Arc<Exports>,
    index: usize,
}

impl OwnedDynamicKernel {
    /// The kernel, to call it or to ask for its arguments.
    pub fn get(&self) -> DynamicKernel<'_> {
        DynamicKernel { exports: &self.exports, index: self.index }
    }
}

/// The arguments of one call, as its entry takes them.
struct Packed {
    /// The pointers, the block's address, and zeros.
    words: Vec<u64>,
    /// Kept for its address among the words.
    _block: Vec<u8>,
}

impl<'m> DynamicKernel<'m> {
    /// How many words a clustered entry is called with. In C's conventions the caller removes the arguments, so a
    /// callee may ignore the last ones.
    pub(crate) const WORDS: usize = 32;

    pub(crate) fn find(exports: &'m Arc<Exports>, name: &str) -> Result<Self, Error> {
        let index = exports.find_unchecked(name)?;
        if let Way::None = exports.entries[index].way {
            let reason =
                if exports.interface.exports[index].in_header { "returns a struct" } else { "is not `export`" };
            return Err(Error::new(format!("`{name}` has no dynamic call, as it {reason}")));
        }
        Ok(Self { exports, index })
    }

    /// The same kernel, which no longer borrows its module.
    pub fn into_owned(self) -> OwnedDynamicKernel {
        OwnedDynamicKernel { exports: self.exports.clone(), index: self.index }
    }

    /// The kernel's arguments.
    pub fn reflection(&self) -> &'m Reflection {
        &self.exports.entries[self.index].reflection
    }

    fn export(&self) -> &'m Export {
        &self.exports.interface.exports[self.index]
    }

    /// Runs the kernel with an argument for each parameter, in order, and gives its result if it has one.
    /// If it [fails](crate::Trap), the process ends.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::call`](crate::Kernel::call). Types are checked, but not the lengths of slices,
    /// nor that the kernel leaves a shared slice unchanged.
    pub unsafe fn call(&self, args: &[Value]) -> Result<Option<Value<'static>>, Error> {
        let mut packed = self.pack(args)?;
        // SAFETY: the words are this kernel's, and the caller vouches for the rest.
        let bits = self.exports.run(|| unsafe { self.enter(&mut packed.words) });
        Ok(Value::of_result(&self.export().result, bits))
    }

    /// Like [`Self::call`], but a [failure](crate::Trap) of the kernel is an error too.
    ///
    /// # Safety
    ///
    /// As for [`Self::call`].
    pub unsafe fn try_call(&self, args: &[Value]) -> Result<Option<Value<'static>>, Error> {
        let mut packed = self.pack(args)?;
        // SAFETY: as in `call`. The closure only borrows.
        let bits = unsafe { self.exports.try_run(|| self.enter(&mut packed.words)) }.map_err(|error| *error)?;
        Ok(Value::of_result(&self.export().result, bits))
    }

    /// Like [`Self::call`], with the arguments in any order.
    ///
    /// # Safety
    ///
    /// As for [`Self::call`].
    pub unsafe fn call_named(&self, args: &[(&str, Value)]) -> Result<Option<Value<'static>>, Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.call(&self.in_order(args)?) }
    }

    /// Like [`Self::try_call`], with the arguments in any order.
    ///
    /// # Safety
    ///
    /// As for [`Self::call`].
    pub unsafe fn try_call_named(&self, args: &[(&str, Value)]) -> Result<Option<Value<'static>>, Error> {
        // SAFETY: the caller's promise is the same.
        unsafe { self.try_call(&self.in_order(args)?) }
    }

    fn in_order<'v>(&self, args: &[(&str, Value<'v>)]) -> Result<Vec<Value<'v>>, Error> {
        let export = self.export();
        let mut ordered = vec![None; export.params.len()];
        for (name, value) in args {
            let position = export.find_param(name).map_err(Error::new)?;
            if ordered[position].is_some() {
                return Err(Error::new(format!("`{name}` of `{}` is given twice", export.name)));
            }
            ordered[position] = Some(value.clone());
        }
        let mut values = Vec::new();
        for (value, param) in ordered.into_iter().zip(&export.params) {
            let Some(value) = value else {
                return Err(Error::new(format!("`{}` of `{}` is not given", param.name, export.name)));
            };
            values.push(value);
        }
        Ok(values)
    }

    fn pack(&self, args: &[Value]) -> Result<Packed, Error> {
        let (Export { name, params, .. }, interface) = (self.export(), &self.exports.interface);
        if args.len() != params.len() {
            return Err(Error::new(format!("`{name}` takes {} arguments, but is given {}", params.len(), args.len())));
        }
        let mut words = vec![0; Self::WORDS.max(params.len())];
        let mut block = vec![0u8; self.reflection().block_size];
        for ((value, param), argument) in args.iter().zip(params).zip(&self.reflection().arguments) {
            let as_word = || value.as_word(&param.ty).filter(|_| !self.exports.typed);
            let bytes = value.encode(&param.ty, interface).or_else(as_word).ok_or_else(|| {
                let ty = rust_type(&param.ty, interface);
                let hint =
                    value.layout_difference(&param.ty, interface).map_or(String::new(), |text| format!("; {text}"));
                Error::new(format!("`{}` of `{name}` is {ty}, but is given {value}{hint}", param.name))
            })?;
            words[argument.new_position] = match argument.offset {
                Some(offset) => {
                    block[offset..][..bytes.len()].copy_from_slice(&bytes);
                    block.as_ptr().expose_provenance() as u64
                }
                None => u64::from_le_bytes(bytes.try_into().expect("a pointer has 8 bytes")),
            };
        }
        Ok(Packed { words, _block: block })
    }

    /// Gives the bits of the result.
    ///
    /// # Safety
    ///
    /// The words must be from [`Self::pack`], and the kernel must be sound for them.
    unsafe fn enter(&self, words: &mut [u64]) -> u64 {
        let way = &self.exports.entries[self.index].way;
        let address = self.exports.address(way.symbol().expect("`find` has refused a kernel with no entry"));
        // SAFETY: the entry takes these words, and returns this type.
        unsafe {
            match (way, self.export().result.scalar()) {
                (Way::List(_), _) => call_with_list(address, words),
                (_, Some(Scalar::F16 | Scalar::F32)) => call_with_words::<f32>(address, words).to_bits().into(),
                (_, Some(Scalar::F64)) => call_with_words::<f64>(address, words).to_bits(),
                _ => call_with_words::<u64>(address, words),
            }
        }
    }
}

/// Calls a function that reads its arguments from a list, and leaves its result in the first word.
#[inline]
pub(super) unsafe fn call_with_list(address: *const u8, words: &mut [u64]) -> u64 {
    // SAFETY: the caller knows the function, and that the list is long enough for it.
    unsafe { std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut u64)>(address)(words.as_mut_ptr()) };
    words[0]
}

/// Calls a function with each of the first [`DynamicKernel::WORDS`] words as an argument of its own.
unsafe fn call_with_words<R>(address: *const u8, words: &[u64]) -> R {
    macro_rules! call_with {
        ($($index:literal)*) => {
            std::mem::transmute::<*const u8, unsafe extern "C" fn($(call_with!(@word $index)),*) -> R>(address)(
                $(words[$index]),*
            )
        };
        (@word $index:literal) => { u64 };
    }
    // SAFETY: the caller knows the function.
    unsafe { call_with!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31) }
}

impl fmt::Debug for DynamicKernel<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("DynamicKernel").field(self.reflection()).finish()
    }
}

impl fmt::Debug for OwnedDynamicKernel {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(f)
    }
}
