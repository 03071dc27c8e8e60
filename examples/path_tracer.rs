//! A path tracer on tasks, whose kernel calls back to move a progress bar. It writes `path_tracer.png`.

#[path = "shared/image.rs"]
mod image;

use indicatif::ProgressBar;
use lanelift::{Compiler, Error, Module};

#[repr(C)]
struct Sphere {
    center: [f32; 3],
    radius: f32,
    color: [f32; 3],
    mirror: bool,
}

const SCENE: [Sphere; 5] = [
    Sphere { center: [0.0, -100.0, 0.0], radius: 100.0, color: [0.6, 0.6, 0.55], mirror: false },
    Sphere { center: [0.0, 0.8, -0.5], radius: 0.8, color: [0.9, 0.9, 0.9], mirror: true },
    Sphere { center: [-1.5, 0.5, 0.2], radius: 0.5, color: [0.85, 0.2, 0.15], mirror: false },
    Sphere { center: [1.5, 0.6, 0.0], radius: 0.6, color: [0.15, 0.35, 0.85], mirror: false },
    Sphere { center: [0.5, 0.25, 1.2], radius: 0.25, color: [0.95, 0.75, 0.3], mirror: true },
];

/// Called from the threads that run the tasks.
unsafe extern "C" fn row_is_done(progress: *const ProgressBar) {
    // SAFETY: the kernel passes on the pointer that `render` gave it.
    unsafe { &*progress }.inc(1);
}

fn compile() -> Result<Module, Error> {
    let callback = row_is_done as unsafe extern "C" fn(*const ProgressBar);
    Compiler::new().host_function("row_is_done", callback).jit(include_str!("path_tracer.ispc"))
}

fn render(module: &Module, [width, height, samples]: [i32; 3], progress: &ProgressBar) -> Result<Vec<f32>, Error> {
    let kernel = module.kernel::<fn(*const Sphere, i32, *mut f32, i32, i32, i32, *const ProgressBar)>("render")?;
    let mut pixels = vec![0.0; (3 * width * height) as usize];
    // SAFETY: the scene has that many spheres, and the kernel writes three floats for each pixel.
    unsafe { kernel.call(SCENE.as_ptr(), SCENE.len() as i32, pixels.as_mut_ptr(), width, height, samples, progress) };
    Ok(pixels)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (module, [width, height, samples]) = (compile()?, [960, 600, 128]);
    let progress = ProgressBar::new(height as u64);
    let (pixels, time) = image::timed(|| render(&module, [width, height, samples], &progress));
    progress.finish();
    println!("{samples} paths for each of {width} x {height} pixels in {time:.2?}");
    let bytes: Vec<u8> = pixels?.iter().map(|light| (255.0 * light.powf(1.0 / 2.2)) as u8).collect();
    image::save("path_tracer.png", width as usize, &bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::array::from_fn;

    type Vector = [f32; 3];

    fn dot(a: Vector, b: Vector) -> f32 {
        a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
    }

    fn add(a: Vector, scale: f32, b: Vector) -> Vector {
        from_fn(|i| a[i] + scale * b[i])
    }

    fn unit(v: Vector) -> Vector {
        v.map(|x| x / dot(v, v).sqrt())
    }

    fn draw(seed: &mut u32) -> f32 {
        *seed = seed.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        (*seed >> 8) as f32 / (1 << 24) as f32
    }

    fn trace(mut direction: Vector, seed: &mut u32) -> Vector {
        let (mut origin, mut carried) = ([0.0, 1.0, 4.0], [1.0; 3]);
        for _ in 0..6 {
            let hits = SCENE.iter().map(|sphere| {
                let offset = add(origin, -1.0, sphere.center);
                let along = dot(offset, direction);
                (-along - (along * along - dot(offset, offset) + sphere.radius * sphere.radius).sqrt(), sphere)
            });
            let Some((t, sphere)) = hits.filter(|hit| hit.0 > 0.001).min_by(|a, b| a.0.total_cmp(&b.0)) else {
                return from_fn(|i| carried[i] * [0.75 - 0.25 * direction[1], 0.85 - 0.15 * direction[1], 1.0][i]);
            };
            origin = add(origin, t, direction);
            let normal = unit(add(origin, -1.0, sphere.center));
            carried = from_fn(|i| carried[i] * sphere.color[i]);
            direction = if sphere.mirror {
                add(direction, -2.0 * dot(direction, normal), normal)
            } else {
                let (z, angle) = (2.0 * draw(seed) - 1.0, std::f32::consts::TAU * draw(seed));
                let ring = (1.0 - z * z).sqrt();
                unit(add(normal, 1.0, [ring * angle.cos(), ring * angle.sin(), z]))
            };
        }
        [0.0; 3]
    }

    #[test]
    fn path_tracer_agrees_with_scalar_rust() -> Result<(), Error> {
        let (width, height, progress) = (45, 30, ProgressBar::hidden());
        let pixels = render(&compile()?, [width, height, 1], &progress)?;
        assert_eq!(progress.position(), height as u64);
        let differs = |(index, pixel): &(i32, &[f32])| {
            let mut seed = (*index as u32).wrapping_mul(2_654_435_761);
            let right = (index % width - width / 2) as f32 + draw(&mut seed);
            let up = (height / 3 - index / width) as f32 + draw(&mut seed);
            let expected = trace(unit([right, up, -height as f32]), &mut seed);
            !(0..3).all(|i| (pixel[i] - expected[i]).abs() < 0.01)
        };
        // Rounding decides the fate of a ray that grazes a sphere.
        let different = (0..).zip(pixels.chunks(3)).filter(differs).count();
        assert!(different <= 10, "{different} pixels differ");
        Ok(())
    }
}
