//! Machine code against the reference semantics, on every target.
//!
//! Code for a target that this processor lacks is compiled and checked, and not run.
//! `LANELIFT_SEEDS=first..end` runs other and more cases, and `LANELIFT_TARGET=avx512` only some targets.

mod operations;
mod programs;
mod shuffles;

use crate::ir::types::I64;
use crate::ir::{Builder, Conv, Definition, Func, Inline, Linkage, Module, Op, Type, TypeExt, Value, semantics};
use crate::isa::{Options, Syntax, Target};
use crate::jit::Host;
use crate::jit::link::Image;
use crate::opt::Policy;
use crate::pipeline::{self, Compiled, Settings};

/// One target for each set of instructions that we emit.
fn targets() -> Vec<Target> {
    let names = [
        "sse2",
        "sse4.1",
        "sse4.2",
        "avx1",
        "avx2",
        "avx2vnni",
        "avx512skx-x8",
        "avx512skx-x16",
        "avx512icl-x16",
        "neon",
        "cranelift",
    ];
    let only = std::env::var("LANELIFT_TARGET").unwrap_or_default();
    let names = names.into_iter().filter(|name| name.starts_with(&only));
    let targets: Vec<Target> = names.map(|name| Target::parse(name).unwrap()).collect();
    for target in targets.iter().filter(|target| !target.runs_on_host()) {
        eprintln!("skipped running {target}, which this processor lacks");
    }
    targets
}

/// Adds a function whose body gives its results.
fn define(
    module: &mut Module,
    name: &str,
    conv: Conv,
    params: &[Type],
    body: impl FnOnce(Builder, &[Value]) -> Vec<Value>,
) {
    let mut func = Func::new(conv, params, &[]);
    let entry = func.add_block();
    let params: Vec<Value> = params.iter().map(|&ty| func.add_param(entry, ty)).collect();
    let results = body(func.at_end(entry), &params);
    let last = func.blocks().last().unwrap();
    func.at_end(last).effect(Op::Return, &results);
    func.set_signature(conv, &results.iter().map(|&result| func.ty(result)).collect::<Vec<_>>());
    let symbol = module.declare(name, Linkage::Export);
    module.define(symbol, Definition::Function(Box::new(func), Inline::Never));
}

/// A module with the function `test`, which takes one pointer.
fn module(body: impl FnOnce(&mut Builder, Value)) -> Module {
    let mut module = Module::default();
    define(&mut module, "test", Conv::C, &[I64], |mut builder, params| {
        body(&mut builder, params[0]);
        Vec::new()
    });
    module
}

fn settings(optimize: bool) -> Settings {
    Settings {
        policy: Policy { optimize, ..Policy::default() },
        back_end: Options { check: true, jit: true, ..Options::default() },
        verify: true,
        ..Settings::default()
    }
}

fn compile(module: &Module, target: &Target, settings: &Settings) -> Compiled {
    pipeline::run(module.clone(), target, settings)
        .unwrap_or_else(|fault| panic!("{} on {target}\n{}", fault.message, crate::ir::text::print_module(module)))
}

/// A module in machine code.
struct Loaded {
    image: Image,
    compiled: Compiled,
    target: Target,
}

impl Loaded {
    /// Gives nothing if the code cannot run here.
    fn new(compiled: Compiled, target: &Target) -> Option<Self> {
        let image =
            Host::new(&[], &[], &Default::default()).link(&compiled.module, &compiled.code, target.backend()).unwrap();
        target.runs_on_host().then_some(Self { image, compiled, target: *target })
    }

    fn run(&self, memory: &mut [u8]) {
        let entry = self.image.address(self.compiled.module.find("test").unwrap()).unwrap();
        // SAFETY: the function takes one pointer, suits this processor, and stays inside the test's memory.
        unsafe { std::mem::transmute::<*const u8, extern "C" fn(*mut u8)>(entry)(memory.as_mut_ptr()) }
    }

    fn listing(&self) -> String {
        crate::emit::disassemble(&self.compiled.module, &self.compiled.code, &self.target, Syntax::Intel)
    }
}

/// Whether two lanes have the same bits, or are both NaN.
fn agree(ty: Type, a: u64, b: u64) -> bool {
    a == b || ty.has_float_lanes() && [a, b].iter().all(|&bits| semantics::to_f64(ty.lane_type(), bits).is_nan())
}

/// The bits of the values of a lane type at which operations tend to go wrong.
fn edge_values(ty: Type) -> Vec<u64> {
    if ty.has_float_lanes() {
        let powers = [-24, -14, 7, 8, 15, 16, 23, 24, 31, 32, 52, 63, 64].map(|power| 2f64.powi(power));
        let others = [
            0.0,
            0.3,
            0.5,
            1.0,
            1.5,
            2.5,
            1e-7,
            1.00048828125,
            65519.0,
            65520.0,
            3e9,
            1e19,
            1e38,
            f64::INFINITY,
            f64::NAN,
        ];
        let exact = powers.into_iter().chain(others).map(|number| semantics::from_f64(ty.lane_type(), number));
        let just_below = [0.5, 2f64.powi(23), 2f64.powi(31), 2f64.powi(52), 2f64.powi(63)];
        let just_below = just_below.map(|number| semantics::from_f64(ty.lane_type(), number) - 1);
        let sign = 1 << (ty.lane_bits() - 1);
        return exact.chain(just_below).chain([1]).flat_map(|bits| [bits, bits | sign]).collect();
    }
    let (bits, top) = (u64::from(ty.lane_bits()), 1 << (ty.lane_bits() - 1));
    let small = [
        0,
        1,
        2,
        3,
        6,
        7,
        10,
        14,
        100,
        255,
        641,
        0x3ff,
        0x7c00,
        0x100_0001,
        0x1ff_ffff,
        0x8000_0000,
        bits - 1,
        bits,
        bits + 1,
    ];
    let large = [top - 1, top, top / 2, top / 2 + top / (1 << 25).min(top) + 1, 0x9e37_79b9_7f4a_7c15];
    let mut values: Vec<u64> = small
        .into_iter()
        .chain(large)
        .flat_map(|value| [value, value.wrapping_neg()])
        .map(|value| value & ty.lane_ones())
        .collect();
    values.sort_unstable();
    values.dedup();
    values
}
