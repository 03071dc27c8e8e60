//! Links the command statically on Linux, as dynamic linking takes a third of a small compilation's time.
//!
//! `-C target-feature=+crt-static` cannot be set for one binary of a package. So the linker is given a folder
//! in which each library that Rust asks for stands for its static archive.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

/// What Rust's standard library links, and the archives that take its place.
const LIBRARIES: &[(&str, &[&str])] = &[
    ("c", &["c", "gcc_eh", "gcc"]),
    ("gcc_s", &["gcc_eh", "gcc"]),
    ("m", &["m"]),
    ("dl", &["dl"]),
    ("pthread", &["pthread"]),
    ("rt", &["rt"]),
    ("util", &["util"]),
];

const PROBE: &str = "fn main() { assert!(std::thread::spawn(|| panic!()).join().is_err()) }";

/// The linker's arguments, if this is a release build of the command and a small program works with them.
pub fn arguments(folder: &Path) -> Option<Vec<String>> {
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found == value);
    let is_native = is("TARGET", "x86_64-unknown-linux-gnu") && is("HOST", "x86_64-unknown-linux-gnu");
    // Flags such as a sanitizer's, or another linker, might not suit a static program.
    let is_plain = is("CARGO_ENCODED_RUSTFLAGS", "") && env::var_os("RUSTC_LINKER").is_none();
    (is_native && is_plain && is("PROFILE", "release") && is("CARGO_FEATURE_CLI", "1")).then_some(())?;

    fs::create_dir_all(folder).ok()?;
    for (library, archives) in LIBRARIES {
        let paths = archives.iter().map(|archive| {
            let found = Command::new("cc").arg(format!("-print-file-name=lib{archive}.a")).output().ok()?;
            Some(format!("\"{}\" ", String::from_utf8(found.stdout).ok().filter(|path| path.starts_with('/'))?.trim()))
        });
        fs::write(folder.join(format!("lib{library}.a")), format!("GROUP({})", paths.collect::<Option<String>>()?))
            .ok()?;
    }
    let arguments = vec![format!("-L{}", folder.to_str()?), "-static".into(), "-no-pie".into()];
    fs::write(folder.join("probe.rs"), PROBE).ok()?;
    let mut rustc = Command::new(env::var_os("RUSTC")?);
    rustc.arg(folder.join("probe.rs")).arg("--out-dir").arg(folder);
    rustc.args(arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    (succeeds(&mut rustc) && succeeds(&mut Command::new(folder.join("probe")))).then_some(arguments)
}
