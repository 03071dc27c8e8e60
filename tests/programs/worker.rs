//! Compiles and runs programs, in a process of its own that wrong code may crash.
//!
//! It prints one line for each program: `right`, or a kind of failure, a colon and the details.

use crate::case::Case;
use crate::print;
use crate::program::{ARRAYS, Program};
use lanelift::{Kernel, Source};
use std::ffi::c_void;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

type Array = *mut c_void;
pub type Run = fn(Array, Array, Array, Array, Array, Array, i32, i32, i64, i32);

pub const RIGHT: &str = "right";
/// A program that takes longer than this to compile and run has hung.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn run(cases: impl Iterator<Item = Case>) {
    let (progress, watched) = mpsc::channel();
    std::thread::spawn(move || {
        loop {
            match watched.recv_timeout(PATIENCE) {
                Ok(()) => {}
                Err(RecvTimeoutError::Disconnected) => return,
                Err(RecvTimeoutError::Timeout) => {
                    println!("hung: no result in {PATIENCE:?}");
                    std::process::exit(0);
                }
            }
        }
    });
    for case in cases {
        match check(&case) {
            Ok(()) => println!("{RIGHT}"),
            Err(failure) => println!("{}", failure.replace('\n', " ")),
        }
        progress.send(()).expect("the watcher lives as long as the sender");
    }
}

/// The arrays of a program. Words keep each aligned to 8 bytes, as some spellings of an element assume.
pub struct Buffers([Vec<u64>; ARRAYS]);

impl Buffers {
    pub fn new(program: &Program) -> Self {
        let mut buffers = Self(Default::default());
        buffers.refill(program);
        buffers
    }

    /// Gives the arrays their first contents again, at the same addresses.
    pub fn refill(&mut self, program: &Program) {
        for (array, words) in self.0.iter_mut().enumerate() {
            words.clear();
            words.extend(program.contents(array).as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
        }
    }

    pub fn call(&mut self, kernel: &Kernel<Run>, program: &Program) {
        let pointers = self.0.each_mut().map(|words| words.as_mut_ptr().cast::<c_void>());
        let [a, b, c, x, y, z] = program.memory_of.map(|array| pointers[array]);
        // SAFETY: the oracle makes the same accesses, to buffers of the same lengths.
        unsafe {
            kernel.call(a, b, c, x, y, z, program.count as i32, program.bias, program.wide_bias, program.argument)
        };
    }
}

fn check(case: &Case) -> Result<(), String> {
    let program = &case.program;
    let expected = case.expected().ok_or("meaningless: the oracle refuses it")?;
    let source = Source::ispc(print::source(program));
    let module = case.compiler().jit(source).map_err(|error| format!("refused: {error}"))?;
    let kernel = module.kernel::<Run>("run").map_err(|error| format!("refused: {error}"))?;

    let mut buffers = Buffers::new(program);
    buffers.call(&kernel, program);
    for (array, expected) in expected.iter().enumerate() {
        let ty = program.element(array);
        let found: Vec<u8> = buffers.0[program.memory_of[array]].iter().flat_map(|word| word.to_le_bytes()).collect();
        if found == *expected {
            continue;
        }
        for (element, offset) in (0..found.len()).step_by(ty.bytes()).enumerate() {
            let (found, wanted) = (ty.read(&found[offset..]), ty.read(&expected[offset..]));
            if ty.canonical(found) != ty.canonical(wanted) {
                return Err(format!("wrong: v{array}[{element}] is {found:#x}, not {wanted:#x}"));
            }
        }
    }
    Ok(())
}
