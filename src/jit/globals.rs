//! Reads and sets a loaded module's variables.
//!
//! A kernel may be running on another thread, so each byte is reached as an atomic.

use super::Exports;
use crate::abi::Plain;
use crate::abi::interface::Global;
use crate::source::report::Error;
use std::sync::atomic::{AtomicU8, Ordering};

impl Exports {
    /// A variable that has the layout of `T`, with its bytes.
    fn variable<T: Plain>(&self, name: &str) -> Result<(&Global, &[AtomicU8]), Error> {
        let global = self.interface.find_global(name).map_err(Error::new)?;
        let size = self.interface.size_of(&global.ty);
        let difference = if self.typed {
            T::shape().check_is(&global.ty, &self.interface).err()
        } else {
            (size != size_of::<T>() as u64).then(|| format!("it has {size} bytes"))
        };
        if let Some(difference) = difference {
            return Err(Error::new(format!(
                "the variable `{name}` is no `{}`: {difference}",
                std::any::type_name::<T>()
            )));
        }
        // SAFETY: the variable has this many bytes, and the image lives as long as `self`.
        Ok((global, unsafe { std::slice::from_raw_parts(self.address(global.symbol).cast(), size_of::<T>()) }))
    }

    pub(crate) fn global<T: Plain>(&self, name: &str) -> Result<T, Error> {
        let (_, shared) = self.variable::<T>(name)?;
        let mut bytes: Vec<u8> = shared.iter().map(|byte| byte.load(Ordering::Relaxed)).collect();
        for offset in T::shape().bool_offsets() {
            bytes[offset] = (bytes[offset] != 0).into();
        }
        // SAFETY: these are as many bytes as `T` has, its `bool`s are 0 or 1, and its other parts take any bits.
        Ok(unsafe { bytes.as_ptr().cast::<T>().read_unaligned() })
    }

    pub(crate) fn set_global<T: Plain>(&self, name: &str, value: T) -> Result<(), Error> {
        let (global, shared) = self.variable::<T>(name)?;
        if global.constant {
            return Err(Error::new(format!("the variable `{name}` is constant")));
        }
        let source = (&raw const value).cast::<u8>();
        T::shape().each_part(0, &mut |start, part| {
            for (offset, byte) in shared.iter().enumerate().skip(start as usize).take(part.size as usize) {
                // SAFETY: the byte is inside a field of the value, and so is no padding.
                byte.store(unsafe { source.add(offset).read() }, Ordering::Relaxed);
            }
        });
        Ok(())
    }
}
