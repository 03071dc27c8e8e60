//! Compiles random ISPC programs, and compares what they write with an oracle that runs one lane at a time.
//!
//! `LANELIFT_PROGRAMS=0..100000` chooses the seeds. A seed also chooses the target and the optimisation level.
//! A failure is shrunk, and printed as a filetest. [`standalone`] takes programs to another processor.

mod generate;
mod number;
mod oracle;
mod print;
mod program;
mod shrink;
#[cfg(unix)]
mod standalone;

use lanelift::{Compiler, Optimization, Source, Target};
use program::{OUTPUTS, Program};
use std::mem::discriminant;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Run = fn(*const u8, *const u8, *const u8, *mut u8, *mut u8, *mut u8, i32, i32);

#[derive(Debug)]
enum Failure {
    Refused(#[expect(dead_code, reason = "it is printed")] String),
    Panicked,
    Wrong(#[expect(dead_code, reason = "it is printed")] String),
}

fn seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("LANELIFT_PROGRAMS") else { return quick };
    let bounds = range.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    bounds.expect("LANELIFT_PROGRAMS is a range of seeds, such as 0..1000")
}

/// Gives nothing for a program that works, or that shrinking has left with no meaning.
fn failure(program: &Program, compiler: &Compiler) -> Option<Failure> {
    let expected = oracle::run(program)?;
    let module = match catch_unwind(AssertUnwindSafe(|| compiler.jit(Source::ispc(print::source(program))))) {
        Ok(Ok(module)) => module,
        Ok(Err(error)) => return Some(Failure::Refused(error.to_string())),
        Err(_) => return Some(Failure::Panicked),
    };
    let kernel = module.kernel::<Run>("run").expect("every program has this kernel");
    let [a, b, c] = program.inputs().map(|(ty, cells)| ty.to_bytes(&cells));
    let mut outputs = OUTPUTS
        .map(|output| program.variables[output].cells[0].to_bytes(&vec![0; expected[output - OUTPUTS[0]].len()]));
    let [x, y, z] = outputs.each_mut().map(|bytes| bytes.as_mut_ptr());
    // SAFETY: the oracle has made the same accesses, to buffers of the same lengths.
    unsafe { kernel.call(a.as_ptr(), b.as_ptr(), c.as_ptr(), x, y, z, program.count as i32, program.argument) };
    OUTPUTS.iter().zip(&outputs).zip(&expected).find_map(|((&output, bytes), cells)| {
        let ty = program.variables[output].cells[0];
        let mut pairs = ty.cells_of(bytes).zip(cells).enumerate();
        let (cell, (got, want)) = pairs.find(|&(_, (got, &want))| ty.canonical(got) != ty.canonical(want))?;
        Some(Failure::Wrong(format!("v{output}[{cell}] is {got:#x}, not {want:#x}")))
    })
}

/// All that a seed chooses.
struct Case {
    program: Program,
    target: Target,
    /// The optimisation level, as a flag.
    level: &'static str,
    compiler: Compiler,
}

impl Case {
    fn new(seed: u64, targets: &[Target]) -> Self {
        // A crash in generated code ends the process, and this says where.
        eprint!("\rseed {seed} ");
        let mut random = generate::Random::new(seed);
        let target = *random.pick(targets);
        let (optimization, level) =
            if random.chance(20) { (Optimization::None, "-O0") } else { (Optimization::Speed, "-O2") };
        let program = generate::program(&mut random);
        let compiler = Compiler::new().target(target).optimization(optimization).wrap_signed_int(program.wraps);
        Self { program, target, level, compiler: compiler.fma(false).verify(seed.is_multiple_of(16)) }
    }
}

#[test]
fn random_programs_agree_with_the_oracle() {
    let (targets, skipped): (Vec<Target>, Vec<Target>) = Target::all().partition(Target::is_supported);
    eprintln!("this processor runs {} targets, and not {}", targets.len(), skipped.len());
    let mut failed = Vec::new();
    for seed in seeds(0..24) {
        let Case { program, target, level, compiler } = Case::new(seed, &targets);
        assert!(oracle::run(&program).is_some(), "seed {seed} gives a program with no meaning");
        if let Some(first) = failure(&program, &compiler) {
            let fails_alike = |smaller: &Program| {
                failure(smaller, &compiler).is_some_and(|other| discriminant(&other) == discriminant(&first))
            };
            let small = shrink::shrink(program, fails_alike);
            let filetest = print::filetest(&small, target, level);
            eprintln!("fails on {target} at {level}: {:?}\n{filetest}", failure(&small, &compiler));
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}
