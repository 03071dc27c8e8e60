//! Blurs a PNG with a kernel that is compiled for its radius: `blur [IN.png [RADIUS]]` writes `blur.png`.

#[path = "shared/image.rs"]
mod image;

use image::timed;
use lanelift::Compiler;
use std::error::Error;

const SOURCE: &str = include_str!("blur.ispc");

/// Red, green and blue bytes, with the edge pixels repeated `radius` times on every side.
struct Padded {
    bytes: Vec<u8>,
    width: usize,
    radius: usize,
}

impl Padded {
    fn new(pixels: &[u8], width: usize, radius: usize) -> Self {
        let places = |length: usize| (0..length + 2 * radius).map(move |at| at.saturating_sub(radius).min(length - 1));
        let starts = places(pixels.len() / 3 / width).flat_map(|y| places(width).map(move |x| 3 * (y * width + x)));
        Self { bytes: starts.flat_map(|at| &pixels[at..at + 3]).copied().collect(), width, radius }
    }

    /// Filters down the columns and then along the rows. `pass` fills its second argument from its first,
    /// which is longer by twice the radius times its third.
    fn blur(&self, pass: impl Fn(&[u8], &mut [u8], usize)) -> Vec<u8> {
        let row = 3 * (self.width + 2 * self.radius);
        let mut tall = vec![0; self.bytes.len() - 2 * self.radius * row];
        pass(&self.bytes, &mut tall, row);
        let mut blurred = vec![0; tall.len() / row * 3 * self.width];
        tall.chunks(row).zip(blurred.chunks_mut(3 * self.width)).for_each(|(src, dst)| pass(src, dst, 3));
        blurred
    }
}

/// The picture from the general kernel and from the specialised one, each with its best time.
fn both_ways(picture: &Padded, rounds: usize) -> Result<[(Vec<u8>, std::time::Duration); 2], lanelift::Error> {
    let radius = picture.radius as i32;
    let modules = (Compiler::new().jit(SOURCE)?, Compiler::new().specialize("blur", "radius", radius).jit(SOURCE)?);
    let general = modules.0.kernel::<fn(*const u8, *mut u8, i32, i32, i32)>("blur")?;
    let special = modules.1.kernel::<fn(*const u8, *mut u8, i32, i32)>("blur")?;
    let best = |is_special: bool| {
        // SAFETY: `Padded::blur` gives a source that is long enough.
        let pass = |src: &[u8], dst: &mut [u8], step: usize| unsafe {
            match is_special {
                true => special.call(src.as_ptr(), dst.as_mut_ptr(), dst.len() as i32, step as i32),
                false => general.call(src.as_ptr(), dst.as_mut_ptr(), dst.len() as i32, step as i32, radius),
            }
        };
        (0..rounds).map(|_| timed(|| picture.blur(pass))).min_by_key(|(_, time)| *time).unwrap_or_default()
    };
    Ok([best(false), best(true)])
}

fn load(path: &str) -> Result<(Vec<u8>, usize), Box<dyn Error>> {
    let mut decoder = png::Decoder::new(std::io::BufReader::new(std::fs::File::open(path)?));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info()?;
    let mut bytes = vec![0; reader.output_buffer_size().ok_or("the picture is too large")?];
    let frame = reader.next_frame(&mut bytes)?;
    let rgb = |pixel: &[u8]| if pixel.len() < 3 { [pixel[0]; 3] } else { [pixel[0], pixel[1], pixel[2]] };
    Ok((bytes.chunks(frame.color_type.samples()).flat_map(rgb).collect(), frame.width as usize))
}

fn test_card(width: usize, height: usize) -> (Vec<u8>, usize) {
    let pixel = |(x, y): (usize, usize)| [((x / 16 + y / 16) % 2 * 255) as u8, (x * y / 64) as u8, (x ^ y) as u8];
    ((0..width * height).map(|index| (index % width, index / width)).flat_map(pixel).collect(), width)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let (pixels, width) = arguments.next().map_or_else(|| Ok(test_card(1024, 768)), |path| load(&path))?;
    let radius: u8 = arguments.next().map_or(Ok(3), |text| text.parse())?;
    let [(_, general), (blurred, special)] = both_ways(&Padded::new(&pixels, width, radius.into()), 10)?;
    let speed_up = general.div_duration_f64(special);
    println!("any radius {general:.2?}, radius {radius} alone {special:.2?}: a speed-up of {speed_up:.1}x");
    image::save("blur.png", width, &blurred)
}

#[test]
fn blur_agrees_with_scalar_rust() -> Result<(), lanelift::Error> {
    let (pixels, width) = test_card(37, 21);
    for radius in [0, 1, 3, 6] {
        let (picture, total) = (Padded::new(&pixels, width, radius), (radius + 1) * (radius + 1));
        let expected = picture.blur(|src, dst, step| {
            for (i, byte) in dst.iter_mut().enumerate() {
                let term = |k: usize| usize::from(src[i + k * step]) * (radius + 1 - k.abs_diff(radius));
                *byte = (((0..=2 * radius).map(term).sum::<usize>() + total / 2) / total) as u8;
            }
        });
        assert_eq!(both_ways(&picture, 1)?.map(|(blurred, _)| blurred), [expected.clone(), expected]);
    }
    Ok(())
}
