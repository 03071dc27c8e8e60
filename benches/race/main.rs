//! Races lanelift against ispc on the kernels beside this file, and checks that both give the same results.
//!
//! ```sh
//! cargo bench --bench race                                  # against the `ispc` on the path
//! cargo bench --bench race -- --targets sse4-i32x4 matmul   # some kernels, by name, folder or path
//! cargo bench --bench race -- --peer "/opt/ispc/bin/ispc --opt=fast-math"
//! ```
//!
//! Each side counts at its best target, and ispc at the best of its commands. It needs `cc`, and Linux on x86-64.

mod kernel;
mod timing;

use kernel::Kernel;
use std::collections::BTreeMap;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use timing::{Contender, Memory};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/race");

struct Options {
    targets: Vec<String>,
    peers: Vec<String>,
    kernels: Vec<PathBuf>,
}

impl Options {
    fn parse() -> Result<Self> {
        let (mut targets, mut peers, mut kernels) = ("avx2-i32x8,avx2-i32x16".to_owned(), Vec::new(), Vec::new());
        let mut arguments = std::env::args().skip(1).filter(|argument| argument != "--bench");
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--targets" => targets = arguments.next().ok_or("`--targets` needs a list")?,
                "--peer" => peers.push(arguments.next().ok_or("`--peer` needs a command")?),
                name => kernels.extend(find_kernels(name)?),
            }
        }
        if peers.is_empty() {
            peers = vec!["ispc".into(), "ispc --opt=disable-gathers".into()];
        }
        if kernels.is_empty() {
            kernels = find_kernels("kernels")?;
        }
        Ok(Self { targets: targets.split(',').map(String::from).collect(), peers, kernels })
    }
}

/// A path, a folder beside this file, or the name of a kernel in `kernels`.
fn find_kernels(name: &str) -> Result<Vec<PathBuf>> {
    let folder = Path::new(FOLDER).join(name);
    if name.ends_with(".ispc") {
        return Ok(vec![name.into()]);
    }
    if !folder.is_dir() {
        return Ok(vec![format!("{FOLDER}/kernels/{name}.ispc").into()]);
    }
    let mut paths = folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

fn run(command: &mut Command) -> Result<()> {
    let output = command.output().map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// `compiler` is a program with its first arguments.
fn build(compiler: &[&str], kernel: &Kernel, target: &str, library: &Path) -> Result<Contender> {
    let object = library.with_extension("o");
    let flags = ["-O2", "--pic", "--woff", &format!("--target={target}"), "-o"];
    run(Command::new(compiler[0]).args(&compiler[1..]).arg(&kernel.path).args(flags).arg(&object))?;
    run(Command::new("cc").arg("-shared").arg(&object).arg("-o").arg(library).arg("-lm"))?;
    Contender::load(library)
}

/// Our best time and ispc's, in microseconds.
fn race(options: &Options, kernel: &Kernel, memory: &mut Memory) -> Result<(f64, f64)> {
    let folder = tempfile::tempdir()?;
    let mut targets = Vec::new();
    for name in &options.targets {
        let target: lanelift::Target = name.parse()?;
        if !target.is_supported() {
            return Err(format!("this processor cannot run {target}").into());
        }
        targets.extend((target.lanes() <= kernel.widest_gang).then_some(name));
    }
    let peers = options.peers.iter().map(|peer| peer.split_whitespace().collect());
    let mut contenders = Vec::new();
    for compiler in std::iter::once(vec![env!("CARGO_BIN_EXE_lanelift")]).chain(peers) {
        for target in &targets {
            contenders.push(build(&compiler, kernel, target, &folder.path().join(format!("{}.so", contenders.len())))?);
        }
    }
    for (ours, theirs) in contenders.iter().zip(&contenders[targets.len()..]).take(targets.len()) {
        kernel.compare(&ours.output(memory, kernel.n), &theirs.output(memory, kernel.n))?;
    }
    let times = timing::median_times(&contenders, memory, kernel.n);
    let best = |times: &[f64]| times.iter().copied().reduce(f64::min).ok_or("every target is too wide for it");
    Ok((best(&times[..targets.len()])?, best(&times[targets.len()..])?))
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}

fn main() -> Result<ExitCode> {
    let (options, mut memory) = (Options::parse()?, Memory::new());
    let mut groups: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    let mut status = ExitCode::SUCCESS;
    println!("{:24}{:10}{:>12}{:>10}{:>8}", "kernel", "group", "lanelift µs", "ispc µs", "ratio");
    for path in &options.kernels {
        let (kernel, name) = (Kernel::read(path)?, path.file_stem().unwrap_or_default().display().to_string());
        match race(&options, &kernel, &mut memory) {
            Ok((ours, theirs)) => {
                println!("{name:24}{:10}{ours:12.1}{theirs:10.1}{:8.2}", kernel.group, theirs / ours);
                groups.entry(kernel.group).or_default().push(theirs / ours);
            }
            Err(error) => {
                println!("{name:24}failed: {error}");
                status = ExitCode::FAILURE;
            }
        }
    }
    let all: Vec<f64> = groups.values().flatten().copied().collect();
    println!("\n{:24}{:>10}{:>12}{:>10}", "group", "kernels", "mean", "least");
    for (group, ratios) in groups.iter().map(|(group, ratios)| (group.as_str(), ratios)).chain([("all", &all)]) {
        let least = ratios.iter().copied().fold(f64::INFINITY, f64::min);
        println!("{group:24}{:10}{:12.2}{least:10.2}", ratios.len(), geometric_mean(ratios));
    }
    Ok(status)
}
