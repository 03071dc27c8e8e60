//! Calls a kernel on arrays that lie between inaccessible pages.
//!
//! An array seldom fills its pages, so only one of its ends can touch such a page at a time. A kernel is called with
//! each placement in turn, which catches an access that is even one element out on either side.

use super::faults::{Guard, Watch};
use super::npy::Array;
use super::operands::{Contents, Operand};
use crate::Result;
use lanelift::{DynamicKernel, Value};
use region::{Allocation, Protection};
use std::ffi::c_void;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// The least size of the inaccessible range on each side of an array. It takes only addresses, and no memory.
const GUARD_BYTES: usize = 64 << 20;

/// Where in its pages an array lies.
#[derive(Clone, Copy)]
pub enum Placement {
    AtStart,
    AtEnd,
}

/// Room for one array.
struct Buffer {
    pages: Allocation,
    /// The size of each inaccessible range.
    guard_bytes: usize,
    length: usize,
}

impl Buffer {
    fn new(length: usize) -> region::Result<Self> {
        let open_bytes = length.next_multiple_of(region::page::size());
        let guard_bytes = open_bytes.max(GUARD_BYTES);
        let mut pages = region::alloc(open_bytes + 2 * guard_bytes, Protection::NONE)?;
        if open_bytes > 0 {
            // SAFETY: the pages are this buffer's own.
            unsafe { region::protect(pages.as_mut_ptr::<u8>().add(guard_bytes), open_bytes, Protection::READ_WRITE)? };
        }
        Ok(Self { pages, guard_bytes, length })
    }

    fn bytes(&mut self, placement: Placement) -> &mut [u8] {
        let start = match placement {
            Placement::AtStart => self.guard_bytes,
            Placement::AtEnd => self.pages.len() - self.guard_bytes - self.length,
        };
        // SAFETY: `new` has opened the bytes between the guards, which live as long as `self`.
        unsafe { std::slice::from_raw_parts_mut(self.pages.as_mut_ptr::<u8>().add(start), self.length) }
    }

    fn guards(&self, name: &str, array: &Array) -> [Guard; 2] {
        let start = self.pages.as_ptr::<u8>().addr();
        let end = start + self.pages.len();
        let shape: Vec<String> = array.shape.iter().map(usize::to_string).collect();
        let size = if shape.is_empty() { "1".into() } else { shape.join("x") };
        [
            Guard {
                addresses: start..start + self.guard_bytes,
                message: format!("the kernel reads or writes before the start of `{name}`"),
            },
            Guard {
                addresses: end - self.guard_bytes..end,
                message: format!("the kernel reads or writes past the end of `{name}`, whose size is {size}"),
            },
        ]
    }
}

/// A kernel with memory for its arrays. While it lives, a fault ends the process with an error.
pub struct Call<'a> {
    kernel: DynamicKernel<'a>,
    scalars: Vec<(&'a str, Value<'static>)>,
    arrays: Vec<(&'a Operand, &'a Array, Buffer)>,
    _watch: Watch,
}

impl<'a> Call<'a> {
    pub fn new(kernel: DynamicKernel<'a>, operands: &'a [Operand], quiet: bool) -> Result<Self> {
        let (mut scalars, mut arrays, mut guards) = (Vec::new(), Vec::new(), Vec::new());
        for operand in operands {
            let name = operand.name.as_str();
            match &operand.contents {
                Contents::Scalar(value) => scalars.push((name, value.clone())),
                Contents::Array(array) => {
                    let buffer = Buffer::new(array.bytes.len());
                    let buffer = buffer.map_err(|error| format!("cannot get memory for `{name}`: {error}"))?;
                    guards.extend(buffer.guards(name, array));
                    arrays.push((operand, array, buffer));
                }
            }
        }
        Ok(Self { kernel, scalars, arrays, _watch: Watch::begin(guards, quiet) })
    }

    /// Runs the kernel on its arrays' first contents.
    pub fn run(&mut self, placement: Placement) -> Result<(Option<Value<'static>>, Duration)> {
        let mut values = self.scalars.clone();
        for (operand, array, buffer) in &mut self.arrays {
            let bytes = buffer.bytes(placement);
            bytes.copy_from_slice(&array.bytes);
            values.push((&operand.name, bytes.as_mut_ptr().cast::<c_void>().into()));
        }
        let start = Instant::now();
        // SAFETY: the user has asked to run this native code on these arrays.
        let result = unsafe { self.kernel.call_named(&values)? };
        Ok((result, start.elapsed()))
    }

    /// What the last call has left in the arrays that are to be saved, with their paths.
    pub fn arrays(&mut self, placement: Placement) -> Vec<(PathBuf, Array)> {
        let mut saved = Vec::new();
        for (operand, array, buffer) in &mut self.arrays {
            if let Some(path) = &operand.output {
                let (element, shape) = (array.element.clone(), array.shape.clone());
                saved.push((path.clone(), Array { element, shape, bytes: buffer.bytes(placement).into() }));
            }
        }
        saved
    }
}
