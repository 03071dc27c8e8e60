//! Loads compiled kernels, and times them in turns, so that a change in the machine's speed falls on all alike.

use crate::Result;
use std::ffi::{CString, c_void};
use std::path::Path;
use std::time::{Duration, Instant};

const WORDS: usize = 1 << 17;
/// Keeps the three arrays from falling on the same sets of the cache.
const PADDING: usize = 272;
const ROUNDS: usize = 121;
const BATCH: Duration = Duration::from_micros(300);

/// Floats in [0, 1), random words, and the output.
pub struct Memory(Vec<u32>);

impl Memory {
    pub fn new() -> Self {
        let (mut memory, mut random) = (Self(vec![0; 3 * (WORDS + PADDING)]), fastrand::Rng::with_seed(1));
        memory.array(0).fill_with(|| random.f32().to_bits());
        memory.array(1).fill_with(|| random.u32(..));
        memory
    }

    /// Each starts a cache line.
    fn array(&mut self, number: usize) -> &mut [u32] {
        let start = self.0.as_ptr().align_offset(64) + number * (WORDS + PADDING);
        &mut self.0[start..][..WORDS]
    }
}

type Run = unsafe extern "C" fn(*const u32, *const u32, *mut u32, i32);

/// A kernel, as one compiler made it for one target.
pub struct Contender(Run);

impl Contender {
    pub fn load(library: &Path) -> Result<Self> {
        let path = CString::new(library.as_os_str().as_encoded_bytes())?;
        // SAFETY: the library holds nothing but a kernel, whose `run` has this type, and it is never unloaded.
        unsafe {
            let handle = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
            let run = if handle.is_null() { handle } else { libc::dlsym(handle, c"run".as_ptr()) };
            std::mem::transmute::<*mut c_void, Option<Run>>(run).map(Self).ok_or("cannot load its `run`".into())
        }
    }

    pub fn output(&self, memory: &mut Memory, n: i32) -> Vec<u32> {
        memory.array(2).fill(0);
        self.time(memory, n, 1);
        memory.array(2).to_vec()
    }

    /// The time of one call, out of so many.
    fn time(&self, memory: &mut Memory, n: i32, calls: u32) -> f64 {
        let [floats, bits, dst] = [0, 1, 2].map(|number| memory.array(number).as_mut_ptr());
        let start = Instant::now();
        with_denormals_flushed(|| {
            for _ in 0..calls {
                // SAFETY: a kernel stays inside these arrays.
                unsafe { self.0(floats, bits, dst, n) }
            }
        });
        start.elapsed().as_secs_f64() / f64::from(calls)
    }
}

/// A stray denormal in a lane that is off would swamp the comparison.
fn with_denormals_flushed(work: impl FnOnce()) {
    let (default, flushing) = (0x1f80u32, 0x9fc0u32);
    // SAFETY: only kernels do floating-point work before the mode is restored.
    let set = |mode: &u32| unsafe { std::arch::asm!("ldmxcsr [{}]", in(reg) mode) };
    set(&flushing);
    work();
    set(&default);
}

/// In microseconds.
pub fn median_times(contenders: &[Contender], memory: &mut Memory, n: i32) -> Vec<f64> {
    let calls: Vec<u32> =
        contenders.iter().map(|one| 1 + (BATCH.as_secs_f64() / one.time(memory, n, 3)) as u32).collect();
    let mut samples = vec![Vec::new(); contenders.len()];
    for _ in 0..ROUNDS {
        for ((contender, &calls), samples) in contenders.iter().zip(&calls).zip(&mut samples) {
            samples.push(contender.time(memory, n, calls));
        }
    }
    samples.iter_mut().map(|samples| *samples.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1 * 1e6).collect()
}
