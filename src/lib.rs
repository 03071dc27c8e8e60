//! An SPMD compiler: ISPC source to SSE, AVX2 and AVX-512 code, by JIT or as an object file.
#![allow(dead_code, unused_imports)]

mod diagnostic;
mod emit;
mod interface;
mod ir;
#[path = "../isa/mod.rs"]
mod isa;
mod jit;
mod kernel;
mod lang;
mod legalize;
mod limits;
mod opt;
mod pipeline;
mod source;
#[cfg(test)]
mod testing;
