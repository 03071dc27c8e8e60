//! Random signatures, called from C and from ISPC, directly and through pointers. A C compiler is the oracle.
//!
//! A seed gives a target and one batch of signatures. `scripts/signatures.sh` runs these for other compilers and
//! systems, through the variables in [`Tools`].

mod batch;
mod signature;
mod types;

use batch::Batch;
use std::ops::Range;
use std::path::Path;
use std::process::Command;
use types::{Convention, TARGETS};

/// The batches of `cargo test`, and the signatures in each.
const SLICE: (Range<u64>, usize) = (0..4, 20);
/// The signatures in each batch of a longer run.
const LONG_BATCH: usize = 100;

const HOST_CONVENTION: &str = match (cfg!(target_arch = "aarch64"), cfg!(target_vendor = "apple"), cfg!(windows)) {
    (true, true, _) => "apple-arm",
    (true, false, _) => "aapcs",
    (false, _, true) => "windows",
    (false, _, false) => "system-v",
};

struct Tools {
    /// `LANELIFT_CONVENTION`: `system-v`, `windows`, `vectorcall`, `aapcs` or `apple-arm`.
    convention: Convention,
    /// `LANELIFT_CC`: the C compilers, each with its flags, parted by semicolons.
    compilers: String,
    /// `LANELIFT_LINKER`: the C compiler that links.
    linker: String,
    /// `LANELIFT_RUNNER`: what runs the programs, such as `wine`.
    runner: String,
}

impl Tools {
    fn from_environment() -> Self {
        let setting = |name, default: &str| std::env::var(name).unwrap_or_else(|_| default.into());
        let convention = match &*setting("LANELIFT_CONVENTION", HOST_CONVENTION) {
            "system-v" => Convention::SystemV,
            "windows" => Convention::Windows,
            "vectorcall" => Convention::Vectorcall,
            "aapcs" => Convention::Aapcs,
            "apple-arm" => Convention::AppleArm,
            other => panic!("`{other}` is not a convention"),
        };
        Self {
            convention,
            compilers: setting("LANELIFT_CC", "cc"),
            linker: setting("LANELIFT_LINKER", "cc"),
            runner: setting("LANELIFT_RUNNER", ""),
        }
    }

    /// Builds and runs a batch with each C compiler. Gives how many calls each one made.
    fn check(&self, batch: &Batch, folder: &Path) -> Result<Vec<u64>, String> {
        let write = |name: &str, bytes: &[u8]| std::fs::write(folder.join(name), bytes).unwrap();
        write("k.ispc", batch.ispc.as_bytes());
        write("main.c", batch.c.as_bytes());
        let objects = batch.compiler.compile(batch.ispc.as_str()).map_err(|error| error.to_string())?;
        write("k.o", objects.files()[0].bytes());
        write("k.h", objects.files()[0].header().as_bytes());
        let mut calls = Vec::new();
        for compiler in self.compilers.split(';') {
            run(folder, &format!("{compiler} {} -c main.c -o main.o", batch.c_flags), None)?;
            run(folder, &format!("{} main.o k.o -o main.exe", self.linker), None)?;
            let printed = run(folder, &self.runner, Some(&folder.join("main.exe")));
            calls.push(printed.map_err(|error| format!("with {compiler}: {error}"))?.trim().parse().unwrap());
        }
        Ok(calls)
    }
}

/// Runs a command line, with a path for its last word if there is one. Gives what it printed.
fn run(folder: &Path, line: &str, last: Option<&Path>) -> Result<String, String> {
    let mut words = line.split_whitespace().map(Path::new).chain(last);
    let mut command = Command::new(words.next().unwrap());
    let output = command.args(words).current_dir(folder).output().map_err(|error| format!("{command:?}: {error}"))?;
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    if output.status.success() {
        Ok(stdout.into())
    } else {
        Err(format!("{command:?}: {}\n{stdout}{stderr}", output.status))
    }
}

/// `LANELIFT_SIGNATURES=0..100` asks for a longer run.
fn amount() -> (Range<u64>, usize) {
    let Ok(seeds) = std::env::var("LANELIFT_SIGNATURES") else { return SLICE };
    let (first, end) = seeds.split_once("..").expect("a range such as 0..100");
    (first.parse().unwrap()..end.parse().unwrap(), LONG_BATCH)
}

fn has_float16(compiler: &str) -> bool {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("half.c"), "_Float16 half;").unwrap();
    run(folder.path(), &format!("{compiler} -c half.c"), None).is_ok()
}

#[test]
fn random_signatures_agree_with_c() {
    let tools = Tools::from_environment();
    let suitable = TARGETS.iter().filter(|target| match tools.convention {
        Convention::Windows | Convention::Vectorcall if target.name.starts_with("cranelift") => false,
        convention => convention.is_arm() == target.name.starts_with("neon"),
    });
    // Whatever runs code for Arm has NEON.
    let can_run = |name: &str| tools.convention.is_arm() || name.parse::<lanelift::Target>().unwrap().is_supported();
    let (targets, skipped): (Vec<_>, Vec<_>) = suitable.partition(|target| can_run(target.name));
    for target in skipped {
        eprintln!("skipped: this processor cannot run {}", target.name);
    }
    let with_float16 = tools.compilers.split(';').all(has_float16);
    if !with_float16 {
        eprintln!("skipped: `float16`, as the C compiler has no `_Float16`");
    }

    let (seeds, size) = amount();
    let (mut calls, mut failures) = (vec![0; tools.compilers.split(';').count()], 0);
    for seed in seeds.clone() {
        let target = targets[seed as usize % targets.len()];
        let batch = Batch::new(seed, size, target, tools.convention, with_float16);
        let folder = tempfile::tempdir().unwrap();
        match tools.check(&batch, folder.path()) {
            Ok(made) => calls.iter_mut().zip(made).for_each(|(total, made)| *total += made),
            Err(error) => {
                eprintln!("seed {seed}, for {}, in {}: {error}", target.name, folder.keep().display());
                failures += 1;
            }
        }
    }
    assert_eq!(failures, 0, "batches failed");
    for (compiler, calls) in tools.compilers.split(';').zip(calls) {
        assert!(calls > 0);
        println!("{compiler}: {} signatures, {calls} calls", seeds.clone().count() * size);
    }
}
