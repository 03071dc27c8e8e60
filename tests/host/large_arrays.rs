//! An index that is in bounds reaches its element, however far into the array that is.

use crate::Result;
use lanelift::{Compiler, Target};

const GIB: usize = 1 << 30;
const COUNT: usize = 21;

/// Address space in which only the pages that a test writes take memory.
struct Sparse(*mut u8);

impl Sparse {
    const BYTES: usize = 100 * GIB;

    fn new() -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: this asks for new memory, at no particular address.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), Self::BYTES, libc::PROT_NONE, flags, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED);
        Self(start.cast())
    }

    /// Makes one byte accessible, with its page, and gives its address.
    fn byte(&self, offset: usize) -> *mut u8 {
        assert!(offset < Self::BYTES);
        let address = self.0.wrapping_add(offset);
        // SAFETY: the page is inside the mapping.
        unsafe { region::protect(address, 1, region::Protection::READ_WRITE) }.expect("the page is mapped");
        address
    }
}

impl Drop for Sparse {
    fn drop(&mut self) {
        // SAFETY: nothing uses the mapping any more.
        unsafe { libc::munmap(self.0.cast(), Self::BYTES) };
    }
}

/// An element of the array `a`, which has records of `stride` bytes.
struct Case {
    place: &'static str,
    stride: usize,
    /// What `at[0]` is. Each next one is 1,001 more.
    first: u32,
    /// The number of the record, from `i` and `at[i]`.
    record: fn(u32, u32) -> usize,
}

const CASES: &[Case] = &[
    Case { place: "a[u + 1]", stride: 1, first: 3 << 30, record: |_, u| u as usize + 1 },
    Case { place: "a[u]", stride: 8, first: 0xffff_0000, record: |_, u| u as usize },
    Case { place: "a[u]", stride: 12, first: 0x7fff_e000, record: |_, u| u as usize },
    Case { place: "a[u + 0x90000000u]", stride: 4, first: 0x7000_0000, record: |_, u| u as usize - 0x7000_0000 },
    Case { place: "a[3 * u]", stride: 1, first: 0x5000_0000, record: |_, u| 3 * u as usize },
    Case { place: "a[j]", stride: 3, first: 1_000_000_000, record: |_, j| j as usize },
    Case { place: "a[j]", stride: 40, first: 2_000_000_000, record: |_, j| j as usize },
    Case { place: "a[j - 2026010100]", stride: 20, first: 2_026_010_100, record: |_, j| j as usize - 2_026_010_100 },
    Case { place: "(a + j)[j]", stride: 4, first: 2_000_000_000, record: |_, j| 2 * j as usize },
    Case { place: "a[at[0] + i]", stride: 1, first: 0x7fff_fff8, record: |i, _| 0x7fff_fff8 + i as usize },
    // The lanes that are off are past the wrap: after the end, and before the start.
    Case { place: "a[at[0] + i]", stride: 1, first: 0xffff_ffeb, record: |i, _| 0xffff_ffeb + i as usize },
    Case { place: "a[at[0] + i - 1]", stride: 3, first: 0, record: |i, _| (i as usize).saturating_sub(1) },
];

fn runnable_targets() -> Result<Vec<Target>> {
    let mut targets = Vec::new();
    for name in ["sse4-i32x4", "avx2-i32x8", "avx2-i32x16", "avx512skx-x16"] {
        match name.parse::<Target>()? {
            target if target.is_supported() => targets.push(target),
            _ => println!("skipped {name}, which this processor cannot run"),
        }
    }
    Ok(targets)
}

#[test]
fn every_element_is_in_reach() -> Result {
    for target in runnable_targets()? {
        for case in CASES {
            check(target, case)?;
        }
    }
    Ok(())
}

/// Adds 1 to an element for each `i` but the first, and gives the old values.
fn check(target: Target, &Case { place, stride, first, record }: &Case) -> Result {
    let source = format!(
        "struct Record {{ uint8 bytes[{stride}]; }};
        export void run(void *uniform memory, const uniform uint32 at[], uniform uint8 old[], uniform int n) {{
            uniform Record *uniform a = (uniform Record *uniform)memory;
            foreach (i = 0 ... n) {{
                uint32 u = at[i];
                int j = u;
                if (i > 0)
                    old[i] = {place}.bytes[0]++;
            }}
        }}"
    );
    let module = Compiler::new().verify(true).target(target).jit(source.as_str())?;
    let kernel = module.kernel::<fn(*mut std::ffi::c_void, *const u32, *mut u8, i32)>("run")?;
    let memory = Sparse::new();
    let at: Vec<u32> = (0..COUNT as u32).map(|i| first.wrapping_add(1001 * i)).collect();
    let elements: Vec<*mut u8> = (1..COUNT).map(|i| memory.byte(stride * record(i as u32, at[i]))).collect();
    let expected: Vec<u8> = (1..COUNT as u8).collect();
    let mut old = [0; COUNT];
    // SAFETY: the elements that the kernel names are accessible, and the other arrays have `COUNT` elements.
    let new: Vec<u8> = unsafe {
        elements.iter().zip(&expected).for_each(|(element, &value)| element.write(value));
        kernel.call(memory.0.cast(), at.as_ptr(), old.as_mut_ptr(), COUNT as i32);
        elements.iter().map(|element| element.read() - 1).collect()
    };
    assert_eq!((&old[1..], &new), (&expected[..], &expected), "{place} with a stride of {stride} on {target:?}");
    Ok(())
}

/// OSPRay's path tracer picks a level of a texture so.
#[test]
fn an_index_from_nan_wraps_in_an_array_as_it_does_in_ispc() -> Result {
    let source = "
        struct Texture { int count; int64 levels[4]; };
        static const uniform int table[9] = { 100, 200, 300, 400, 500, 600, 700, 800, 900 };
        static noinline int64 level(const Texture *uniform texture, int number) { return texture->levels[number]; }
        export void pick(const uniform float x[], uniform int64 out[], uniform int n) {
            uniform Texture texture = { 4, { 1, 2, 3, 4 } };
            foreach (i = 0 ... n) {
                int number = min((int)x[i], 2), own[8];
                for (uniform int k = 0; k < 8; ++k)
                    own[k] = 1000 * k;
                out[i] = level(&texture, number) + 10 * texture.levels[number + 1] + table[3 * number + 2] + own[number];
            }
        }";
    let x: Vec<f32> = [f32::NAN, 1.0, f32::INFINITY, 2.5, 0.0].into_iter().cycle().take(COUNT).collect();
    let expected: Vec<i64> = [321, 1632, 321, 2943, 321].into_iter().cycle().take(COUNT).collect();
    for target in runnable_targets()? {
        let mut out = vec![0; COUNT];
        let module = Compiler::new().verify(true).target(target).jit(source)?;
        // SAFETY: both buffers have `COUNT` elements.
        unsafe {
            module.kernel::<fn(*const f32, *mut i64, i32)>("pick")?.call(x.as_ptr(), out.as_mut_ptr(), COUNT as i32)
        };
        assert_eq!(out, expected, "{target}");
    }
    Ok(())
}
