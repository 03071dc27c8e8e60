//! Sends a range of seeds through [workers](crate::worker), and shrinks the first programs that fail.

use crate::case::Case;
use crate::{Result, jit_case, shrink, worker};
use std::io::{BufRead, BufReader};
use std::ops::Range;
use std::process::{Command, Stdio};

/// Shrinking compiles hundreds of programs, so later failures are only listed.
const MOST_SHRUNK: usize = 2;

pub fn check_seeds(seeds: Range<u64>) -> Result {
    let mut failures = Vec::new();
    let mut next = seeds.start;
    // A worker that dies is followed by another, which starts at the next seed.
    while next < seeds.end {
        run_worker(next..seeds.end, &[], |verdict| {
            if verdict != worker::RIGHT {
                let case = jit_case(next);
                eprintln!("seed {next} (--target={} {}): {verdict}", case.target, case.flags());
                failures.push((next, verdict));
            }
            next += 1;
            if next.is_multiple_of(1000) {
                eprintln!("at seed {next}, {} have failed", failures.len());
            }
        })?;
    }
    if failures.is_empty() {
        return Ok(());
    }
    for (seed, verdict) in failures.iter().take(MOST_SHRUNK) {
        eprintln!("seed {seed}, shrunk:\n{}", shrunk(*seed, verdict).filetest());
    }
    let failed: Vec<u64> = failures.iter().map(|(seed, _)| *seed).collect();
    Err(format!("{} of the seeds {seeds:?} fail: {failed:?}", failed.len()).into())
}

/// Passes on the verdict on each seed, up to the one on which the worker dies.
fn run_worker(seeds: Range<u64>, edits: &[usize], mut on_verdict: impl FnMut(String)) -> Result {
    let mut child = Command::new(std::env::current_exe()?)
        .args(["--worker", &format!("{seeds:?}")])
        .args(edits.iter().map(usize::to_string))
        .stdout(Stdio::piped())
        // The message of a panic is shown once, and not again for each edit.
        .stderr(if edits.is_empty() { Stdio::inherit() } else { Stdio::null() })
        .spawn()?;
    for line in BufReader::new(child.stdout.take().expect("it was piped")).lines() {
        on_verdict(line?);
    }
    let status = child.wait()?;
    if !status.success() {
        on_verdict(format!("ended with {status}"));
    }
    Ok(())
}

/// The smallest program found that fails in the same way.
fn shrunk(seed: u64, verdict: &str) -> Case {
    let kind = |verdict: &str| verdict.split(':').next().map(str::to_owned);
    let case = jit_case(seed);
    let program = shrink::shrink(case.program.clone(), |_, edits| {
        let mut fails_alike = false;
        let ran = run_worker(seed..seed + 1, edits, |other| fails_alike = kind(&other) == kind(verdict));
        ran.is_ok() && fails_alike
    });
    let mut small = case;
    small.program = program;
    small
}
