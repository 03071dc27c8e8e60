//! Compiles random ISPC programs, and compares what they write with an oracle.
//!
//! `LANELIFT_PROGRAMS=0..100000` chooses the seeds. A seed also chooses the target and the options.
//! Besides running its tests, this executable has two other uses:
//!
//! - `--worker SEEDS [EDITS...]` is the process in which [`search`] runs programs.
//! - `--for-ispc FOLDER` writes programs for `scripts/compare_with_ispc.sh`.

mod case;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod debugger;
mod generate;
mod number;
mod oracle;
mod print;
mod program;
#[path = "../shared/same_code.rs"]
mod same_code;
mod search;
mod shrink;
#[cfg(unix)]
mod standalone;
mod worker;

use case::Case;
use generate::Dialect;
use lanelift::{Source, Target};
use libtest_mimic::{Arguments, Trial};
use std::ops::Range;
use std::sync::LazyLock;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The targets that this processor runs.
static JIT_TARGETS: LazyLock<Vec<Target>> = LazyLock::new(|| Target::all().filter(Target::is_supported).collect());

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match &args[..] {
        [flag, seeds, edits @ ..] if flag == "--worker" => work(seeds, edits),
        #[cfg(unix)]
        [flag, folder] if flag == "--for-ispc" => standalone::write_for_ispc(folder.as_ref(), chosen_seeds(0..200)?),
        _ => {
            let trials = vec![
                Trial::test("random_programs_agree_with_the_oracle", || Ok(check_in_jit()?)),
                #[cfg(unix)]
                Trial::test("standalone_programs_for_avx512", || Ok(standalone::check_avx512(chosen_seeds(0..6)?)?)),
                #[cfg(unix)]
                Trial::test("standalone_programs_for_neon", || Ok(standalone::check_neon(chosen_seeds(0..6)?)?)),
                Trial::test("debug_information_changes_no_code", || Ok(check_same_code()?)),
                #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
                Trial::test("a_debugger_sees_the_same_values", || Ok(debugger::check_seeds(chosen_seeds(0..6)?)?)),
            ];
            libtest_mimic::run(&Arguments::from_args(), trials).exit()
        }
    }
}

fn check_in_jit() -> Result {
    let skipped = Target::all().filter(|target| !target.is_supported()).count();
    eprintln!("this processor runs {} targets, and not {skipped}", JIT_TARGETS.len());
    search::check_seeds(chosen_seeds(0..40)?)
}

fn check_same_code() -> Result {
    let targets: Vec<Target> = Target::all().collect();
    for seed in chosen_seeds(0..12)? {
        let case = Case::new(seed, &targets, Dialect::Lanelift);
        let source = print::source(&case.program);
        same_code::check(&case.compiler(), &Source::ispc(&source))
            .map_err(|error| format!("{source}\nseed {seed} (--target={} {}): {error}", case.target, case.flags()))?;
    }
    Ok(())
}

fn work(seeds: &str, edits: &[String]) -> Result {
    let edits = edits.iter().map(|edit| Ok(edit.parse()?)).collect::<Result<Vec<usize>>>()?;
    worker::run(parse_seeds(seeds)?.map(|seed| {
        let mut case = jit_case(seed);
        for &edit in &edits {
            case.program = shrink::edited(&case.program, edit).expect("the search has made the same edit");
        }
        case
    }));
    Ok(())
}

fn jit_case(seed: u64) -> Case {
    Case::new(seed, &JIT_TARGETS, Dialect::Lanelift)
}

fn chosen_seeds(default: Range<u64>) -> Result<Range<u64>> {
    match std::env::var("LANELIFT_PROGRAMS") {
        Ok(range) => parse_seeds(&range),
        Err(_) => Ok(default),
    }
}

fn parse_seeds(range: &str) -> Result<Range<u64>> {
    let (start, end) = range.split_once("..").ok_or("LANELIFT_PROGRAMS is a range of seeds, such as 0..1000")?;
    Ok(start.parse()?..end.parse()?)
}
