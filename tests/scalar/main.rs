//! Random scalar functions, vectorised by us and compiled by Cranelift's own back end, must give the same bits.
//!
//! `docs/testing.md` says how to run more of them.
#![cfg(unix)]

mod expressions;
mod generate;
mod reference;
#[path = "../shared/seeds.rs"]
mod seeds;
mod statements;

use generate::{HOST_FUNCTION, Program, RECORD_BYTES, TABLE_BYTES};
use lanelift::cranelift::{ClifModule, Input, Output, module::Module};
use lanelift::{Compiler, DynamicKernel, Optimization, Target, Trap, Value};
use reference::Reference;
use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Enough for two of the widest gangs, and a tail.
const MOST_ROWS: usize = 150;

thread_local! {
    /// The sum of what the host function has returned, which shows that it is called for just the lanes that are on.
    static HOST_TOTAL: Cell<u64> = const { Cell::new(0) };
}

extern "C" fn host_function(wide: u64, narrow: i8) -> u32 {
    let result = (wide.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32 ^ i32::from(narrow) as u32;
    HOST_TOTAL.set(HOST_TOTAL.get().wrapping_add(u64::from(result) + 1));
    result
}

/// What the rows read.
struct Inputs {
    table: Vec<u64>,
    uniform: i32,
    integers: Vec<i32>,
    floats: Vec<f32>,
}

/// All that a run of some rows leaves behind.
#[derive(Clone, Debug, PartialEq)]
struct State {
    records: Vec<u64>,
    shared: [u64; 8],
    results: [Vec<i64>; 2],
    kept: Option<i64>,
    host_total: u64,
}

impl State {
    fn new() -> Self {
        let records =
            (0..(MOST_ROWS * RECORD_BYTES / 8) as u64).map(|word| word.wrapping_mul(0x0123_4567_89ab_cdef)).collect();
        Self { records, shared: [0; 8], results: [vec![-7; MOST_ROWS], vec![-7; MOST_ROWS]], kept: None, host_total: 0 }
    }
}

struct Case {
    inputs: Inputs,
    outputs: [Output; 2],
    rows: Range<usize>,
}

impl Case {
    fn new(rng: &mut fastrand::Rng) -> Self {
        let integer = |rng: &mut fastrand::Rng| if rng.u8(..4) == 0 { rng.i32(..) } else { rng.i32(-3..12) };
        let float = |rng: &mut fastrand::Rng| {
            if rng.u8(..8) == 0 { f32::from_bits(rng.u32(..)) } else { rng.f32() * 20.0 - 5.0 }
        };
        let inputs = Inputs {
            table: (0..TABLE_BYTES / 8).map(|_| rng.u64(..) >> rng.u32(..64)).collect(),
            uniform: integer(rng),
            integers: (0..MOST_ROWS).map(|_| integer(rng)).collect(),
            floats: (0..MOST_ROWS).map(|_| float(rng)).collect(),
        };
        let first =
            [Output::Array, Output::Array, Output::Array, Output::Sum, Output::Min, Output::Max][rng.usize(..6)];
        let second = [Output::Array, Output::Array, Output::Keep, Output::Sum, Output::Ignore][rng.usize(..5)];
        let start = rng.usize(..10);
        Self { inputs, outputs: [first, second], rows: start..rng.usize(start + 20..=MOST_ROWS) }
    }

    fn run_row(&self, reference: &Reference, state: &mut State, row: usize) -> std::result::Result<[i64; 2], Trap> {
        let Inputs { table, uniform, integers, floats } = &self.inputs;
        reference.call(|function| {
            let (records, shared) = (state.records.as_mut_ptr(), state.shared.as_mut_ptr());
            // SAFETY: the generator keeps every access inside these arrays.
            unsafe { function(table.as_ptr(), records, shared, *uniform, row, integers[row], floats[row]).0 }
        })
    }

    /// What a kernel must leave after rows of which none traps.
    fn expected(&self, reference: &Reference, rows: Range<usize>) -> Result<State> {
        let mut state = State::new();
        HOST_TOTAL.set(0);
        let mut results = Vec::new();
        for row in rows.clone() {
            results
                .push(self.run_row(reference, &mut state, row).map_err(|trap| format!("row {row} now gives {trap}"))?);
        }
        state.host_total = HOST_TOTAL.get();
        if self.outputs[1] == Output::Keep {
            results.retain(|result| result[1] != 0);
            state.kept = Some(results.len() as i64);
        }
        let first_element = if state.kept.is_some() { 0 } else { rows.start };
        for (position, array) in state.results.iter_mut().enumerate() {
            let values = results.iter().map(|result| result[position]);
            match self.outputs[position] {
                Output::Array => {
                    array[first_element..].iter_mut().zip(values).for_each(|(element, value)| *element = value)
                }
                Output::Sum => array[0] = values.fold(0, i64::wrapping_add),
                Output::Min => array[0] = values.fold(i64::MAX, i64::min),
                Output::Max => array[0] = values.fold(i64::MIN, i64::max),
                _ => {}
            }
        }
        Ok(state)
    }

    fn actual(&self, kernel: DynamicKernel, rows: Range<usize>) -> std::result::Result<State, lanelift::Error> {
        let (Inputs { table, uniform, integers, floats }, mut state) = (&self.inputs, State::new());
        let pointers = [table.as_ptr(), state.records.as_mut_ptr(), state.shared.as_mut_ptr()];
        let mut args: Vec<Value> = pointers.iter().map(|pointer| pointer.cast::<c_void>().into()).collect();
        args.extend([(*uniform).into(), integers.as_slice().into(), floats.as_slice().into()]);
        for (output, array) in self.outputs.iter().zip(&mut state.results) {
            if !matches!(output, Output::Keep | Output::Ignore) {
                args.push(array.as_mut_ptr().into());
            }
        }
        args.extend([rows.start.into(), rows.end.into()]);
        HOST_TOTAL.set(0);
        // SAFETY: the generator keeps every access inside these arrays.
        state.kept = unsafe { kernel.try_call(&args) }?.and_then(|count| count.as_int());
        state.host_total = HOST_TOTAL.get();
        Ok(state)
    }
}

fn compiler(rng: &mut fastrand::Rng, case: &Case) -> Compiler {
    use Input::{Index, Pointer, Uniform, Varying};

    let targets: Vec<Target> = Target::all().filter(Target::is_supported).collect();
    let mut compiler = Compiler::new().verify(cfg!(debug_assertions) || rng.u8(..8) == 0);
    if rng.u8(..4) > 0 {
        // Wide gangs take long to compile, so the narrower of two is taken.
        let two = [(); 2].map(|()| targets[rng.usize(..targets.len())]);
        compiler = compiler.target(if two[0].lanes() < two[1].lanes() { two[0] } else { two[1] });
    }
    if rng.u8(..8) == 0 {
        compiler = compiler.optimization(Optimization::None);
    }
    let compiler = match rng.bool() {
        true => compiler.host_function(HOST_FUNCTION, host_function as extern "C" fn(u64, i8) -> u32),
        false => compiler.host_function(HOST_FUNCTION, |wide: u64, narrow: i8| host_function(wide, narrow)),
    };
    compiler.vectorize("row", &[Pointer, Pointer, Pointer, Uniform, Index, Varying, Varying], &case.outputs)
}

/// What a seed has exercised.
#[derive(Default, Debug)]
struct Tally {
    rows: usize,
    traps: usize,
    /// The functions of which some part had to stay scalar.
    with_warnings: usize,
}

fn check(seed: u64, tally: &mut Tally) -> Result {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut clif = ClifModule::new();
    let program = Program::new(&mut rng, &mut clif)?;
    let (case, reference) =
        (Case::new(&mut rng), Reference::new(clif.declarations(), &program, host_function as *const u8)?);
    let module = compiler(&mut rng, &case).jit(&clif).map_err(|error| format!("{error}\n{program}"))?;
    let kernel = module.dynamic_kernel("row")?;
    tally.with_warnings +=
        usize::from(module.report().warnings().iter().any(|warning| warning.message().contains("one row")));

    // Each run of rows without a trap must give Cranelift's bits, and with the next row added it must give that's trap.
    let mut start = case.rows.start;
    while start < case.rows.end {
        let mut scratch = State::new();
        let failure =
            (start..case.rows.end).find_map(|row| Some((row, case.run_row(&reference, &mut scratch, row).err()?)));
        let end = failure.map_or(case.rows.end, |(row, _)| row);
        let problem = |text: String| {
            format!("on {}, with {:?}, rows {start}..{end} {text}\n{program}", module.target(), case.outputs)
        };
        let actual = case.actual(kernel, start..end).map_err(|error| problem(format!("fail: {error}")))?;
        let expected = case.expected(&reference, start..end)?;
        if actual != expected {
            return Err(problem(difference(&actual, &expected)).into());
        }
        if let Some((_, trap)) = failure {
            let found = case.actual(kernel, start..end + 1).err().and_then(|error| error.trap());
            if found != Some(trap) {
                return Err(problem(format!("and the next give {found:?}, not {trap:?}")).into());
            }
            tally.traps += 1;
        }
        tally.rows += end - start;
        start = end + 1;
    }
    Ok(())
}

fn difference(actual: &State, expected: &State) -> String {
    let parts = |state: &State| {
        let [first, second] = state.results.clone().map(|array| array.into_iter().map(i64::cast_unsigned).collect());
        let counts = vec![state.kept.unwrap_or(-1) as u64, state.host_total];
        [
            ("result 0", first),
            ("result 1", second),
            ("records", state.records.clone()),
            ("shared", state.shared.into()),
            ("counts", counts),
        ]
    };
    let mut text = String::from("differ:");
    for ((name, ours), (_, theirs)) in parts(actual).into_iter().zip(parts(expected)) {
        if let Some(at) = ours.iter().zip(&theirs).position(|(a, b)| a != b) {
            text += &format!(" word {at} of {name} is {:#x}, not {:#x};", ours[at], theirs[at]);
        }
    }
    text
}

#[test]
fn vectorised_functions_give_the_bits_of_cranelift() -> Result {
    let seeds = seeds::seeds(40);
    let (mut tally, mut failed) = (Tally::default(), Vec::new());
    for seed in seeds.clone() {
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(seed, &mut tally)));
        if let Err(problem) = outcome.unwrap_or_else(|_| Err("a panic".into())) {
            let problem = problem.to_string();
            // Only the first failure is shown with its functions.
            let shown = if failed.is_empty() { &problem } else { problem.lines().next().unwrap_or("") };
            println!("seed {seed}: {shown}");
            failed.push(seed);
        }
    }
    println!("seeds {seeds:?}: {tally:?}");
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    Ok(())
}
