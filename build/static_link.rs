//! Links the command statically on Linux, as dynamic linking makes a small compilation take a fifth longer.
//!
//! Cargo's configuration cannot ask for this. Its flags apply to the procedural macros of our dependencies too, and
//! those cannot be built with `-C target-feature=+crt-static`. So the linker is given a folder in which each library
//! that Rust asks for is a linker script that names the static archives.

use std::error::Error;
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

/// Uses threads and unwinding, which are what a static C library is likeliest to get wrong.
const PROBE: &str = "fn main() { assert!(std::thread::spawn(|| panic!()).join().is_err()) }";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The linker's arguments. There are none unless this is a release build of the command, and they work here.
pub fn arguments(folder: &Path) -> Vec<String> {
    let is = |name: &str, value: &str| env::var(name).is_ok_and(|found| found == value);
    let is_release_of_command = is("PROFILE", "release") && is("CARGO_FEATURE_CLI", "1");
    let is_native = is("TARGET", "x86_64-unknown-linux-gnu") && is("HOST", "x86_64-unknown-linux-gnu");
    // Flags such as a sanitizer's, or another linker, might not suit a static program.
    let is_plain = is("CARGO_ENCODED_RUSTFLAGS", "") && env::var_os("RUSTC_LINKER").is_none();
    if !is_release_of_command || !is_native || !is_plain {
        return Vec::new();
    }
    let arguments = vec![format!("-L{}", folder.display()), "-static".into(), "-no-pie".into()];
    match write_linker_scripts(folder).and_then(|()| run_probe(folder, &arguments)) {
        Ok(()) => arguments,
        Err(_) => Vec::new(),
    }
}

fn write_linker_scripts(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for (library, archives) in LIBRARIES {
        let mut paths = Vec::new();
        for archive in *archives {
            let path = output_of(Command::new("cc").arg(format!("-print-file-name=lib{archive}.a")))?;
            // The compiler gives back the bare name of a file that it does not have.
            if !path.starts_with('/') {
                return Err(format!("lib{archive}.a is missing").into());
            }
            paths.push(format!("\"{}\"", path.trim()));
        }
        fs::write(folder.join(format!("lib{library}.a")), format!("GROUP({})", paths.join(" ")))?;
    }
    Ok(())
}

fn run_probe(folder: &Path, link_arguments: &[String]) -> Result<()> {
    fs::write(folder.join("probe.rs"), PROBE)?;
    let mut rustc = Command::new(env::var("RUSTC")?);
    rustc.arg(folder.join("probe.rs")).arg("--out-dir").arg(folder);
    rustc.args(link_arguments.iter().map(|argument| format!("-Clink-arg={argument}")));
    output_of(&mut rustc)?;
    output_of(&mut Command::new(folder.join("probe")))?;
    Ok(())
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?} failed").into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
