//! Pictures for the examples.

use std::error::Error;
use std::fs::File;
use std::io::BufWriter;
use std::time::{Duration, Instant};

/// Writes rows of red, green and blue bytes as a PNG.
pub fn save(path: &str, width: usize, pixels: &[u8]) -> Result<(), Box<dyn Error>> {
    let height = pixels.len() / 3 / width;
    let mut encoder = png::Encoder::new(BufWriter::new(File::create(path)?), width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(pixels)?;
    println!("wrote {path}");
    Ok(())
}

/// What `work` gives, and how long it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let start = Instant::now();
    (work(), start.elapsed())
}
