//! What each way in costs beside ISPC text, and what bounds checks cost: `cargo bench --bench embedding`.

use lanelift::cranelift::{Input, Output};
use lanelift::kernel::{Builder, Program};
use lanelift::{Compiler, Module, Source};
use std::time::{Duration, Instant};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROWS: usize = 1 << 16;
const TEXT: &str = include_str!("kernels.ispc");

fn mandelbrot(k: Builder) {
    let (xs, ys, limit) = (k.param::<*const f32>("xs"), k.param::<*const f32>("ys"), k.param::<i32>("limit"));
    let counts = k.param::<*mut i32>("counts");
    k.foreach_range(k.param::<i64>("start"), k.param::<i64>("end"), |i| {
        let (x0, y0) = (xs.load(i), ys.load(i));
        let (x, y, count) = (k.varying(x0), k.varying(y0), k.varying(0));
        let step = || {
            let (xx, yy) = (x.get() * x.get(), y.get() * y.get());
            k.if_then((xx + yy).gt(4.0), || k.break_loop());
            y.set(y0 + (x.get() + x.get()) * y.get());
            x.set(x0 + (xx - yy));
            count.set(count.get() + 1);
        };
        k.while_loop(|| count.get().lt(limit), step);
        counts.store(i, count.get());
    });
}

fn collatz(k: Builder) {
    let (src, counts) = (k.param::<*const u32>("src"), k.param::<*mut i32>("counts"));
    k.foreach_range(k.param::<i64>("start"), k.param::<i64>("end"), |i| {
        let (x, count) = (k.varying(src.load(i)), k.varying(0));
        let step = || {
            k.if_else((x.get() & 1).eq(0), || x.set(x.get() >> 1), || x.set(3 * x.get() + 1));
            count.set(count.get() + 1);
        };
        k.while_loop(|| x.get().ne(1), step);
        counts.store(i, count.get());
    });
}

fn filter(k: Builder) {
    let (src, limit, dst) = (k.param::<*const f32>("src"), k.param::<f32>("limit"), k.param::<*mut f32>("dst"));
    let length = k.uniform(0i64);
    k.foreach_range(k.param::<i64>("start"), k.param::<i64>("end"), |i| {
        let x = src.load(i);
        k.if_then(x.gt(limit), || dst.push_packed(length, x));
    });
    k.returns(length.get());
}

/// Runs some contestants in turn, and prints each one's best time as a multiple of the first's.
fn race(name: &str, labels: &[&str], mut run: impl FnMut(usize) -> Result) -> Result {
    let mut best = vec![Duration::MAX; labels.len()];
    for _ in 0..100 {
        for (contestant, best) in best.iter_mut().enumerate() {
            let start = Instant::now();
            run(contestant)?;
            *best = start.elapsed().min(*best);
        }
    }
    print!("{name:12}{} {:.2} ns a row", labels[0], best[0].as_secs_f64() * 1e9 / ROWS as f64);
    for (label, time) in labels.iter().zip(&best).skip(1) {
        print!(", {label} {:.2}", time.div_duration_f64(best[0]));
    }
    println!();
    Ok(())
}

fn ways_in(rng: &mut fastrand::Rng) -> Result {
    use Input::{Uniform, Varying};

    let vectorizer = Compiler::new()
        .vectorize("mandelbrot", &[Varying, Varying, Uniform], &[])
        .vectorize("collatz", &[Varying], &[])
        .vectorize("filter", &[Varying, Uniform], &[Output::Keep, Output::Array]);
    let clif = Source::clif(include_str!("kernels.clif"));
    let mut program = Program::new();
    program.kernel("mandelbrot", mandelbrot).kernel("collatz", collatz).kernel("filter", filter);
    let modules: [Module; 4] = [
        Compiler::new().jit(TEXT)?,
        Compiler::new().jit(program)?,
        vectorizer.jit(clif.clone())?,
        vectorizer.fast_math(true).jit(clif)?,
    ];
    let labels = ["ISPC text", "builder", "scalar CLIF", "scalar CLIF with fusing"];

    let xs: Vec<f32> = (0..ROWS).map(|row| (row % 256) as f32 / 85.0 - 2.0).collect();
    let ys: Vec<f32> = (0..ROWS).map(|row| (row / 256) as f32 / 128.0 - 1.0).collect();
    let (numbers, floats): (Vec<u32>, Vec<f32>) = (1..=ROWS as u32).map(|number| (number, rng.f32())).unzip();
    let (mut counts, mut kept, end) = (vec![0; ROWS], vec![0.0; ROWS], ROWS as i64);
    race("mandelbrot", &labels, |way| {
        let kernel = modules[way].kernel::<fn(*const f32, *const f32, i32, *mut i32, i64, i64)>("mandelbrot")?;
        // SAFETY: each array has all the rows, as in the other races.
        unsafe { kernel.call(xs.as_ptr(), ys.as_ptr(), 256, counts.as_mut_ptr(), 0, end) };
        Ok(())
    })?;
    race("collatz", &labels[..3], |way| {
        let kernel = modules[way].kernel::<fn(*const u32, *mut i32, i64, i64)>("collatz")?;
        // SAFETY: as above.
        unsafe { kernel.call(numbers.as_ptr(), counts.as_mut_ptr(), 0, end) };
        Ok(())
    })?;
    race("filter", &labels[..3], |way| {
        let kernel = modules[way].kernel::<fn(*const f32, f32, *mut f32, i64, i64) -> i64>("filter")?;
        // SAFETY: as above.
        unsafe { kernel.call(floats.as_ptr(), 0.5, kept.as_mut_ptr(), 0, end) };
        Ok(())
    })
}

/// Times calls of `n` rows each.
fn bounds_checks(rng: &mut fastrand::Rng, n: usize) -> Result {
    type Kernel = fn(*const f32, *const i32, *mut f32, i32);

    println!("\n{n} rows a call");
    let (unchecked, checked) = (Compiler::new().jit(TEXT)?, Compiler::new().bounds_checks(true).jit(TEXT)?);
    let src: Vec<f32> = (0..3 * n).map(|_| 2.0 * rng.f32()).collect();
    let (keys, mut dst): (Vec<i32>, _) = ((0..n).map(|_| rng.i32(0..n as i32)).collect(), vec![0.0; n]);
    for name in ["scale", "soften", "stencil", "strided", "gather", "interpolate", "scatter"] {
        let (raw, safe) = (unchecked.kernel::<Kernel>(name)?, checked.safe_kernel::<Kernel>(name)?);
        race(name, &["unchecked", "checked"], |way| {
            for _ in 0..ROWS / n {
                match way {
                    // SAFETY: the checked kernel shows that these are in bounds.
                    0 => unsafe { raw.call(src.as_ptr(), keys.as_ptr(), dst.as_mut_ptr(), n as i32) },
                    _ => safe.call(&src, &keys, &mut dst, n as i32)?,
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn main() -> Result {
    let mut rng = fastrand::Rng::with_seed(1);
    ways_in(&mut rng)?;
    // These arrays stay in the second cache, and in the first, so memory does not hide the checks.
    bounds_checks(&mut rng, 16_384)?;
    bounds_checks(&mut rng, 2_048)?;
    // What is left is the cost of a call.
    bounds_checks(&mut rng, 1)
}
