//! Machine code against the reference semantics, on every target.
//!
//! Code for a target that this processor lacks is compiled and checked, and not run. With
//! `LANELIFT_ROUNDS=n`, each test does `n` times as much.

mod shuffles;

use super::{Options, Target};
use crate::ir::types::I64;
use crate::ir::{self, Builder, Conv, Definition, Func, Inline, Linkage, Module, Op, Value};
use crate::jit::link::{self, Image};
use cranelift_entity::SecondaryMap;

/// One target for each set of instructions that we emit.
fn targets() -> Vec<Target> {
    let names = ["sse2", "sse4.1", "sse4.2", "avx1", "avx2", "avx512skx-x8", "avx512skx-x16", "avx512icl-x16"];
    let only = std::env::var("LANELIFT_TARGET").unwrap_or_default();
    let targets: Vec<Target> =
        names.into_iter().filter(|name| name.starts_with(&only)).map(|name| Target::parse(name).unwrap()).collect();
    for target in targets.iter().filter(|target| !target.runs_on_host()) {
        eprintln!("skipped running {target}, which this processor lacks");
    }
    targets
}

fn rounds() -> u64 {
    std::env::var("LANELIFT_ROUNDS").map_or(1, |rounds| rounds.parse().expect("LANELIFT_ROUNDS is a number"))
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    fn below(&mut self, bound: u32) -> u32 {
        (self.bits() % u64::from(bound)) as u32
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }
}

/// A module whose first symbol is a function of one pointer.
fn module(body: impl FnOnce(&mut Builder, Value)) -> Module {
    let mut func = Func::new(Conv::C, &[I64], &[]);
    let entry = func.add_block();
    let pointer = func.add_param(entry, I64);
    let mut builder = func.at_end(entry);
    body(&mut builder, pointer);
    builder.effect(Op::Return, &[]);
    let mut module = Module::default();
    let symbol = module.declare("test", Linkage::Export);
    module.define(symbol, Definition::Function(Box::new(func), Inline::Never));
    module
}

/// A [`module`] in machine code.
struct Loaded {
    image: Image,
    module: Module,
    code: SecondaryMap<ir::Symbol, Option<super::Code>>,
}

impl Loaded {
    /// Gives nothing if the code cannot run here.
    fn new(module: &Module, target: &Target) -> Option<Self> {
        let mut code = SecondaryMap::new();
        for (symbol, func) in module.functions() {
            let options = Options { check: true, jit: true, ..Options::default() };
            code[symbol] = Some(
                super::compile(func, module, target, &options)
                    .unwrap_or_else(|fault| panic!("{fault:?} {}", ir::text::print_module(module))),
            );
        }
        let image = link::load(module, &code, &|_| None).unwrap();
        target.runs_on_host().then(|| Self { image, module: module.clone(), code })
    }

    fn run(&self, memory: &mut [u8]) {
        let entry = self.image.address(self.module.find("test").unwrap()).unwrap();
        // SAFETY: the function takes one pointer, suits this processor, and stays inside the test's memory.
        unsafe { std::mem::transmute::<*const u8, extern "C" fn(*mut u8)>(entry)(memory.as_mut_ptr()) }
    }

    fn listing(&self) -> String {
        self.code.values().flatten().map(|code| super::disassemble(code, &self.module)).collect()
    }
}
