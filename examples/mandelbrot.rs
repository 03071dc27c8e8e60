//! Compiles an ISPC kernel, races it against the same loop in Rust, and writes `mandelbrot.png`.

#[path = "shared/image.rs"]
mod image;

use image::timed;
use lanelift::{Compiler, Error, Module};

const SOURCE: &str = include_str!("mandelbrot.ispc");
const LIMIT: i32 = 256;

fn with_kernel(module: &Module, width: usize, height: usize) -> Result<Vec<i32>, Error> {
    let kernel = module.kernel::<fn(*mut i32, i32, i32, i32)>("mandelbrot")?;
    let mut steps = vec![0; width * height];
    // SAFETY: the kernel writes `width * height` integers.
    unsafe { kernel.call(steps.as_mut_ptr(), width as i32, height as i32, LIMIT) };
    Ok(steps)
}

fn in_scalar_rust(width: usize, height: usize) -> Vec<i32> {
    let pixel = 3.0 / width as f32;
    let escape_time = |index: usize| {
        let (x, y) = ((index % width) as f32, (index / width) as f32 - (height / 2) as f32);
        let (cr, ci) = (x * pixel - 2.1, y * pixel);
        let (mut zr, mut zi, mut steps) = (cr, ci, 0);
        while steps < LIMIT && zr * zr + zi * zi <= 4.0 {
            (zr, zi, steps) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci, steps + 1);
        }
        steps
    };
    (0..width * height).map(escape_time).collect()
}

fn color(steps: i32) -> [u8; 3] {
    let t = (steps as f32 / LIMIT as f32).sqrt();
    [9.0 * (1.0 - t) * t * t * t, 15.0 * ((1.0 - t) * t).powi(2), 8.5 * (1.0 - t).powi(3) * t]
        .map(|c| (255.0 * c) as u8)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (width, height) = (1536, 1152);
    let (module, compile_time) = timed(|| Compiler::new().jit(SOURCE));
    let module = module?;
    let (steps, kernel_time) = timed(|| with_kernel(&module, width, height));
    let (_, scalar_time) = timed(|| std::hint::black_box(in_scalar_rust(width, height)));
    println!("compiled for {} in {compile_time:.2?}", module.target());
    let speed_up = scalar_time.div_duration_f64(kernel_time);
    println!("kernel {kernel_time:.1?}, scalar Rust {scalar_time:.1?}: a speed-up of {speed_up:.1}x");
    image::save("mandelbrot.png", width, &steps?.into_iter().flat_map(color).collect::<Vec<_>>())
}

#[test]
fn mandelbrot_agrees_with_scalar_rust() -> Result<(), Error> {
    let module = Compiler::new().fma(false).jit(SOURCE)?;
    assert_eq!(with_kernel(&module, 77, 50)?, in_scalar_rust(77, 50));
    Ok(())
}
