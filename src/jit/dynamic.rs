//! Kernels that are called with arguments that are checked at run time.
//!
//! Rust cannot make a call whose signature it learns only at run time. So each export has a second, *clustered* entry,
//! which takes its pointers and then the address of a block that holds all its other arguments. Every such entry takes
//! only words, and one call with enough of them suits them all.

use super::Exports;
use crate::abi::interface::{Export, Interface, Scalar, Type};
use crate::emit::bindings::rust_type;
use crate::emit::reflection::Reflection;
use crate::jit::value::Value;
use crate::source::report::Error;

/// How many words every entry is called with: its pointers, its block's address, and zeros.
/// In C's conventions the caller removes the arguments, so a callee may ignore the last ones.
const WORDS: usize = 32;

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
#[derive(Clone, Copy, Debug)]
pub struct DynamicKernel<'m> {
    address: usize,
    reflection: &'m Reflection,
    export: &'m Export,
    interface: &'m Interface,
}

impl<'m> DynamicKernel<'m> {
    pub(crate) fn find(exports: &'m Exports, name: &str) -> Result<Self, Error> {
        let interface = &exports.interface;
        let index = interface.find_export(name).map_err(Error::new)?;
        let (export, reflection) = (&interface.exports[index], &exports.entries[index].reflection);
        let refuse = |reason: &str| Err(Error::new(format!("`{name}` has no dynamic call, as it {reason}")));
        if reflection.arguments.iter().any(|argument| argument.new_position >= WORDS) {
            return refuse("takes too many pointers");
        }
        let Some(symbol) = exports.entries[index].symbol else {
            return refuse(if export.in_header { "returns a struct" } else { "is not `export`" });
        };
        Ok(Self { address: exports.address(symbol).expose_provenance(), reflection, export, interface })
    }

    /// The kernel's arguments.
    pub fn reflection(&self) -> &'m Reflection {
        self.reflection
    }

    /// Runs the kernel with an argument for each parameter, in order, and gives its result if it has one.
    ///
    /// # Safety
    ///
    /// As for [`Kernel::call`](crate::Kernel::call). Types are checked, but not the lengths of slices,
    /// nor that the kernel leaves a shared slice unchanged.
    pub unsafe fn call(&self, args: &[Value]) -> Result<Option<Value<'static>>, Error> {
        let Export { name, params, result, .. } = self.export;
        if args.len() != params.len() {
            return Err(Error::new(format!("`{name}` takes {} arguments, but is given {}", params.len(), args.len())));
        }
        let (mut words, mut block) = ([0; WORDS], vec![0u8; self.reflection.block_size]);
        for ((value, param), argument) in args.iter().zip(params).zip(&self.reflection.arguments) {
            let bytes = value.encode(&param.ty, self.interface).ok_or_else(|| {
                let ty = rust_type(&param.ty, self.interface);
                Error::new(format!("`{}` of `{name}` is {ty}, but is given {value}", param.name))
            })?;
            words[argument.new_position] = match argument.offset {
                Some(offset) => {
                    block[offset..][..bytes.len()].copy_from_slice(&bytes);
                    block.as_ptr().expose_provenance() as u64
                }
                None => u64::from_le_bytes(bytes.try_into().expect("a pointer has 8 bytes")),
            };
        }
        // SAFETY: the entry takes these words and returns this type, and the caller vouches for the rest.
        let bits = unsafe {
            match result.scalar() {
                Some(Scalar::F16 | Scalar::F32) => self.enter::<f32>(words).to_bits().into(),
                Some(Scalar::F64) => self.enter::<f64>(words).to_bits(),
                _ => self.enter::<u64>(words),
            }
        };
        Ok((*result != Type::Void).then(|| Value::decode(result, bits)))
    }

    /// Like [`Self::call`], with the arguments in any order.
    ///
    /// # Safety
    ///
    /// As for [`Self::call`].
    pub unsafe fn call_named(&self, args: &[(&str, Value)]) -> Result<Option<Value<'static>>, Error> {
        let mut ordered = vec![None; self.export.params.len()];
        for (name, value) in args {
            let position = self.export.find_param(name).map_err(Error::new)?;
            if ordered[position].is_some() {
                return Err(Error::new(format!("`{name}` of `{}` is given twice", self.export.name)));
            }
            ordered[position] = Some(value.clone());
        }
        let mut values = Vec::new();
        for (value, param) in ordered.into_iter().zip(&self.export.params) {
            let Some(value) = value else {
                return Err(Error::new(format!("`{}` of `{}` is not given", param.name, self.export.name)));
            };
            values.push(value);
        }
        // SAFETY: the caller's promise is the same.
        unsafe { self.call(&values) }
    }

    /// Calls the entry with each word as an argument of its own.
    unsafe fn enter<R>(&self, words: [u64; WORDS]) -> R {
        macro_rules! call_with {
            ($($index:literal)*) => {
                std::mem::transmute::<*const u8, unsafe extern "C" fn($(call_with!(@word $index)),*) -> R>(
                    std::ptr::with_exposed_provenance(self.address),
                )($(words[$index]),*)
            };
            (@word $index:literal) => { u64 };
        }
        // SAFETY: see `call`, the only caller.
        unsafe { call_with!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31) }
    }
}
