//! The kernels of `kernels.ispc` as one would write them in Rust.

pub type Scalar = fn(&[f32], &mut [f32], usize);

pub const KERNELS: [(&str, Scalar); 6] = [
    ("rotate_points", rotate_points),
    ("interpolate", interpolate),
    ("brighten", brighten),
    ("damped_wave", damped_wave),
    ("escape_time", escape_time),
    ("median_of_five", median_of_five),
];

fn rotate_points(src: &[f32], dst: &mut [f32], n: usize) {
    for (&[x, y, z], turned) in src.as_chunks().0.iter().zip(dst.as_chunks_mut().0).take(n) {
        *turned = [0.6 * x - 0.8 * y, 0.8 * x + 0.6 * y, z + 1.0];
    }
}

fn interpolate(src: &[f32], dst: &mut [f32], n: usize) {
    for (x, result) in src.iter().zip(&mut dst[..n]) {
        let place = x * 1000.0;
        let j = place as u32 as usize;
        *result = src[j] + (place - j as f32) * (src[j + 1] - src[j]);
    }
}

fn brighten(src: &[f32], dst: &mut [f32], n: usize) {
    for (word, result) in src.iter().zip(&mut dst[..4 * n]) {
        *result = f32::from_le_bytes(word.to_le_bytes().map(|byte| ((i32::from(byte) * 5) >> 2).min(255) as u8));
    }
}

fn damped_wave(src: &[f32], dst: &mut [f32], n: usize) {
    for (x, result) in src.iter().zip(&mut dst[..n]) {
        *result = (-3.0 * x).exp() * (20.0 * x).sin() + (1.0 + x).ln();
    }
}

fn escape_time(_: &[f32], dst: &mut [f32], n: usize) {
    for (i, result) in dst[..n].iter_mut().enumerate() {
        let cr = 2.0 * i as f32 / n as f32 - 1.5;
        let (mut zr, mut zi, mut steps) = (cr, 0.25, 0u8);
        while steps < 64 && zr * zr + zi * zi <= 4.0 {
            (zr, zi, steps) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + 0.25, steps + 1);
        }
        *result = steps.into();
    }
}

fn median_of_five(src: &[f32], dst: &mut [f32], n: usize) {
    for (&(mut window), result) in src.array_windows::<5>().zip(&mut dst[..n]) {
        for (a, b) in (0..3).flat_map(|a| (a + 1..5).map(move |b| (a, b))) {
            if window[b] < window[a] {
                window.swap(a, b);
            }
        }
        *result = window[2];
    }
}
