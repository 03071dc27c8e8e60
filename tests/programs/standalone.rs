//! Puts random programs, as objects, into an executable that checks them against the oracle's results.
//!
//! That takes programs to emulators of AVX-512 and of Arm, which are too slow to run the compiler, and to another compiler.

use crate::Result;
use crate::case::Case;
use crate::generate::Dialect;
use crate::print::{self, joined};
use crate::program::ARRAYS;
use lanelift::{Source, Target};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Nothing newer emits other instructions.
const AVX512_SETS: [&str; 2] = ["avx512skx-", "avx512icl-"];
/// On targets with narrower masks, ispc gives integer literals narrower types.
const ISPC_TARGETS: [&str; 6] = ["sse2-i32x4", "sse4.2-i32x4", "avx1-i32x8", "avx2-i32x4", "avx2-i32x8", "avx2-i32x16"];
/// The programs in one executable for NEON.
const BATCH: u64 = 250;
const CHECKER: &str = include_str!("standalone.c");

/// The source, with the seed in the name of each global symbol.
fn source(seed: u64, case: &Case) -> String {
    let globals = (0..case.program.functions.len()).map(|number| format!("f{number}")).chain(["run".into()]);
    joined(globals, "", |name| format!("#define {name} {name}_{seed}\n")) + &print::source(&case.program)
}

/// The row of `cases.h` that calls a program and says what it must write.
fn row(seed: u64, case: &Case) -> String {
    let program = &case.program;
    let literal = |bytes: &[u8]| format!("\"{}\"", joined(bytes, "", |byte| format!("\\{byte:o}")));
    let expected = case.expected().expect("a generated program has a meaning");
    let arrays = joined(0..ARRAYS, ", ", |array| {
        let (ty, before) = (program.element(array), program.contents(array));
        let after = if expected[array] == before { "NULL".into() } else { literal(&expected[array]) };
        let infinity = if ty.is_float() { ty.of_float(f64::INFINITY) } else { 0 };
        format!("{{{}, {after}, {}, {}, {infinity}u}}", literal(&before), program.memory_of[array], ty.bytes())
    });
    format!("CASE({seed}, {}, {}, {{{arrays}}})\n", case.scalar_arguments(), program.array_length())
}

/// Compiles each seed's program for one of the targets whose names begin so. Links them with the checker if there is
/// a C compiler for those targets, and then gives the executable.
fn build(name: &str, sets: &[&str], seeds: Range<u64>, cc: Option<&str>) -> Result<Option<PathBuf>> {
    let is_chosen = |target: &Target| sets.iter().any(|name| target.to_string().starts_with(name));
    let targets: Vec<Target> = Target::all().filter(is_chosen).collect();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::create_dir_all(&folder)?;
    let (mut rows, mut objects) = (String::new(), Vec::new());
    for seed in seeds {
        let case = Case::new(seed, &targets, Dialect::Lanelift);
        let built = case.compiler().compile(Source::ispc(source(seed, &case)));
        let built = built.map_err(|error| format!("seed {seed}: {error}"))?;
        if cc.is_some() {
            let object = format!("{seed}.o");
            std::fs::write(folder.join(&object), built.files()[0].bytes())?;
            objects.push(object);
            rows += &row(seed, &case);
        }
    }
    let Some(cc) = cc else { return Ok(None) };
    std::fs::write(folder.join("cases.h"), rows)?;
    std::fs::write(folder.join("standalone.c"), CHECKER)?;
    let linked = command(cc).args(["standalone.c", "-o", "check"]).args(&objects).current_dir(&folder).status()?;
    assert!(linked.success());
    objects.iter().try_for_each(|object| std::fs::remove_file(folder.join(object)))?;
    Ok(Some(folder.join("check")))
}

/// A program with its first arguments.
fn command(line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().expect("a command line has a program"));
    command.args(words);
    command
}

/// Links the checker for AVX-512, and runs it if the processor can.
pub fn check_avx512(seeds: Range<u64>) -> Result {
    let cc = cfg!(target_arch = "x86_64").then_some("cc");
    let Some(checker) = build("standalone", &AVX512_SETS, seeds, cc)? else { return Ok(()) };
    if "avx512icl".parse::<Target>()?.is_supported() {
        assert!(Command::new(checker).status()?.success());
    } else {
        eprintln!("skipped: this processor cannot run {}", checker.display());
    }
    Ok(())
}

/// Compiles for NEON. `LANELIFT_CC` and `LANELIFT_RUNNER` name what links the checker and runs it.
pub fn check_neon(seeds: Range<u64>) -> Result {
    let tools = std::env::var("LANELIFT_CC").ok().zip(std::env::var("LANELIFT_RUNNER").ok());
    // Several runs may go on at once, each with seeds of its own.
    let folder = format!("standalone_neon_{}", seeds.start);
    let mut has_failed = false;
    for start in seeds.clone().step_by(BATCH as usize) {
        let batch = start..seeds.end.min(start + BATCH);
        let checker = build(&folder, &["neon-"], batch, tools.as_ref().map(|(cc, _)| cc.as_str()))?;
        match checker.zip(tools.as_ref()) {
            Some((checker, (_, runner))) => has_failed |= !command(runner).arg(checker).status()?.success(),
            None => eprintln!("skipped running them, which scripts/arm.sh does"),
        }
    }
    if has_failed { Err("some programs do not agree with the oracle".into()) } else { Ok(()) }
}

/// Writes the checker's source, and for each seed a program, its flags and its row.
pub fn write_for_ispc(folder: &Path, seeds: Range<u64>) -> Result {
    let mut targets = ISPC_TARGETS.iter().map(|name| Ok(name.parse()?)).collect::<Result<Vec<Target>>>()?;
    targets.retain(Target::is_supported);
    std::fs::create_dir_all(folder)?;
    std::fs::write(folder.join("standalone.c"), CHECKER)?;
    for seed in seeds {
        let case = Case::new(seed, &targets, Dialect::Ispc);
        std::fs::write(folder.join(format!("{seed}.ispc")), source(seed, &case))?;
        std::fs::write(folder.join(format!("{seed}.flags")), format!("--target={} {}\n", case.target, case.flags()))?;
        std::fs::write(folder.join(format!("{seed}.row")), row(seed, &case))?;
    }
    Ok(())
}
