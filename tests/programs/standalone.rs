//! Links random programs for AVX-512 with the oracle's results, into an executable that checks them.
//!
//! Most machines lack those targets, and an emulator is too slow to run the compiler. This way it runs only kernels.

use crate::number::Ty;
use crate::program::{OUTPUTS, Program};
use crate::{Case, oracle, print, seeds};
use lanelift::{Source, Target};
use std::path::Path;
use std::process::Command;

/// Nothing newer emits other instructions.
const INSTRUCTION_SETS: [&str; 2] = ["avx512skx-", "avx512icl-"];

/// The row of `cases.h` that calls a program and says what it must write.
fn row(seed: u64, program: &Program) -> String {
    let literal = |ty: Ty, cells: &[u64]| -> String {
        let escaped: String = ty.to_bytes(cells).iter().map(|byte| format!("\\{byte:o}")).collect();
        format!("\"{escaped}\"")
    };
    let inputs = program.inputs().map(|(ty, cells)| literal(ty, &cells)).join(", ");
    let expected = oracle::run(program).expect("a generated program has a meaning");
    let outputs = OUTPUTS.iter().zip(&expected).map(|(&output, cells)| {
        let ty = program.variables[output].cells[0];
        let infinity = if ty.is_float() { ty.of_float(f64::INFINITY) } else { 0 };
        format!("{{{}, {}, {}, {infinity}u}}", literal(ty, cells), cells.len(), ty.bits() / 8)
    });
    let outputs = outputs.collect::<Vec<_>>().join(", ");
    format!("CASE({seed}, {}, {}, {{{inputs}}}, {{{outputs}}})\n", program.count, program.argument)
}

#[test]
fn programs_for_avx512_link_into_a_checker() -> Result<(), Box<dyn std::error::Error>> {
    let is_chosen = |target: &Target| INSTRUCTION_SETS.iter().any(|name| target.to_string().starts_with(name));
    let targets: Vec<Target> = Target::all().filter(is_chosen).collect();
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("standalone");
    std::fs::create_dir_all(&folder)?;
    let (mut rows, mut objects) = (String::new(), Vec::new());
    for seed in seeds(0..6) {
        let Case { program, compiler, .. } = Case::new(seed, &targets);
        let globals = (0..program.functions.len()).map(|number| format!("f{number}")).chain(["run".into()]);
        let compiler = globals.fold(compiler, |compiler, name| compiler.define(&name, format!("{name}_{seed}")));
        let (built, object) = (compiler.compile(Source::ispc(print::source(&program)))?, format!("{seed}.o"));
        std::fs::write(folder.join(&object), built.files()[0].bytes())?;
        objects.push(object);
        rows += &row(seed, &program);
    }
    std::fs::write(folder.join("cases.h"), rows)?;
    std::fs::write(folder.join("standalone.c"), include_str!("standalone.c"))?;
    let linked =
        Command::new("cc").args(["standalone.c", "-o", "check"]).args(&objects).current_dir(&folder).status()?;
    assert!(linked.success());
    objects.iter().try_for_each(|object| std::fs::remove_file(folder.join(object)))?;

    let checker = folder.join("check");
    if targets.iter().all(Target::is_supported) {
        assert!(Command::new(checker).status()?.success());
    } else {
        eprintln!("skipped: this processor cannot run {}", checker.display());
    }
    Ok(())
}
