//! Run time against scalar Rust, compile time, and what each optional pass buys.
//!
//! `cargo bench -- FILE.ispc...` times only the compilation of those files, and `cargo bench -- soak`
//! watches memory over 100,000 rounds of compile, run and drop. Each time is the best of many.

mod kernels;

use kernels::KERNELS;
use lanelift::{Compiler, Error, Module, Source, Target};
use std::hint::black_box;
use std::time::{Duration, Instant};

const SOURCE: &str = include_str!("kernels.ispc");
const MANDELBROT: &str = include_str!("../../examples/mandelbrot.ispc");
const COUNT: usize = 4096;

/// The least time, in microseconds, that `work` takes in about `budget` milliseconds of trying.
fn best<T>(budget: u64, mut work: impl FnMut() -> T) -> f64 {
    let (start, mut least) = (Instant::now(), Duration::MAX);
    while start.elapsed() < Duration::from_millis(budget) {
        let round = Instant::now();
        black_box(work());
        least = least.min(round.elapsed());
    }
    least.as_secs_f64() * 1e6
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

fn input() -> Vec<f32> {
    (0..4 * COUNT as u32).map(|index| (index.wrapping_mul(2_654_435_761) >> 8) as f32 / (1 << 24) as f32).collect()
}

/// A kernel's time in each module, once its results have been checked against Rust's.
/// The modules take turns, so that a change in the machine's speed falls on all alike.
fn kernel_times<const N: usize>(
    modules: [&Module; N],
    (name, scalar): (&str, kernels::Scalar),
) -> Result<[f64; N], Error> {
    let (src, mut times) = (input(), [f64::MAX; N]);
    let mut expected = vec![0.0; src.len()];
    scalar(&src, &mut expected, COUNT);
    for turn in 0..20 * N {
        let (kernel, mut dst) = (modules[turn % N].kernel::<fn(*const (), *mut (), i32)>(name)?, vec![0f32; src.len()]);
        // SAFETY: both buffers have the 4n floats that a kernel may touch.
        let time = best(2, || unsafe { kernel.call(src.as_ptr().cast(), dst.as_mut_ptr().cast(), COUNT as i32) });
        times[turn % N] = times[turn % N].min(time);
        let agreeing = dst.iter().zip(&expected).filter(|(a, b)| a.to_bits() == b.to_bits() || (*a - *b).abs() < 1e-3);
        assert!(agreeing.count() >= src.len() - COUNT / 100, "`{name}` disagrees with Rust");
    }
    Ok(times)
}

fn run_times() -> Result<(), Error> {
    let (module, src, mut dst) = (Compiler::new().jit(SOURCE)?, input(), input());
    println!("{:18}{:>12}{:>12}{:>10}", module.target(), "lanelift µs", "Rust µs", "speed-up");
    for (name, scalar) in KERNELS {
        let [time] = kernel_times([&module], (name, scalar))?;
        let rust = best(40, || scalar(black_box(&src), black_box(&mut dst), black_box(COUNT)));
        println!("{name:18}{time:12.2}{rust:12.2}{:9.1}x", rust / time);
    }
    Ok(())
}

fn pass_values() -> Result<(), Error> {
    let compiler = Compiler::new().target(Target::host());
    let with_all = compiler.jit(SOURCE)?;
    println!("\n{:18}{:>12}{:>12}", "without", "mean time", "worst time");
    for (pass, _) in Compiler::passes().filter(|&(_, optional)| optional) {
        let without = compiler.clone().disable_pass(pass).jit(SOURCE)?;
        let ratio = |kernel| kernel_times([&without, &with_all], kernel).map(|[without, with]| without / with);
        let ratios = KERNELS.into_iter().map(ratio).collect::<Result<Vec<_>, _>>()?;
        let (worst, (name, _)) =
            ratios.iter().zip(KERNELS).max_by(|a, b| a.0.total_cmp(b.0)).expect("there are kernels");
        println!("{pass:18}{:11.2}x{worst:11.2}x  {name}", geometric_mean(&ratios));
    }
    Ok(())
}

fn compile_times(sources: &[(&str, Source)]) -> Result<(), Error> {
    println!("\n{:32}{:>12}", "source to callable code", "ms");
    let (compiler, mut times) = (Compiler::new(), Vec::new());
    for (name, source) in sources {
        compiler.jit(source)?;
        let time = best(200, || compiler.jit(source)) / 1e3;
        println!("{:32}{time:12.2}", name.rsplit('/').next().unwrap_or(name));
        times.push(time);
    }
    println!("{:32}{:12.2}", "geometric mean", geometric_mean(&times));
    Ok(())
}

/// Reads Linux's `/proc`.
fn soak() -> Result<(), Box<dyn std::error::Error>> {
    let source = "export void f(uniform float a[]) { foreach (i = 0 ... 16) a[i] += 1; }";
    let mut sums = [0f32; 16];
    for round in 1..=100_000 {
        // SAFETY: the kernel touches 16 floats.
        unsafe { Compiler::new().jit(source)?.kernel::<fn(*mut f32)>("f")?.call(sums.as_mut_ptr()) };
        if round == 1000 || round % 25_000 == 0 {
            let status = std::fs::read_to_string("/proc/self/status")?;
            let resident = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap_or("").trim();
            let mappings = std::fs::read_to_string("/proc/self/maps")?.lines().count();
            println!("after {:6} rounds: {resident} resident, {mappings} mappings", sums[15]);
        }
    }
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    match arguments.as_slice() {
        [] => {
            run_times()?;
            pass_values()?;
            compile_times(&[("mandelbrot.ispc", MANDELBROT.into()), ("kernels.ispc", SOURCE.into())])?;
        }
        [word] if word == "soak" => soak()?,
        paths => {
            let sources = paths.iter().map(|path| Ok((path.as_str(), Source::file(path)?)));
            compile_times(&sources.collect::<Result<Vec<_>, Error>>()?)?;
        }
    }
    Ok(())
}
