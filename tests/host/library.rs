//! Results of the standard library, and of the rewrites that it leans on, that must agree to the bit.

use crate::Result;
use lanelift::{Compiler, MathLibrary, Module};

/// Small and large numbers of both signs, some past the point where an angle takes the slow path.
fn arguments() -> Vec<f64> {
    let mut numbers = vec![0.0, -0.0, 8191.5, -8200.0, 1e7, -3e12, 1e38];
    numbers.extend((-300..300).map(|step| f64::from(step) * 0.137));
    numbers
}

/// An export that stores an expression in `x` for each argument. `x` has the type `ty`, and `s` and `c` are spare.
fn kernel(name: &str, ty: &str, expression: &str) -> String {
    let each = if ty.starts_with("uniform") { "for (uniform int i = 0; i < n; ++i)" } else { "foreach (i = 0 ... n)" };
    format!(
        "export void {name}(uniform double a[], uniform int n) {{
            {each} {{ {ty} x = ({ty})a[i], s, c; a[i] = {expression}; }}
        }}\n"
    )
}

fn result_bits(module: &Module, name: &str) -> Result<Vec<u64>> {
    let mut numbers = arguments();
    let kernel = module.kernel::<fn(*mut f64, i32)>(name)?;
    // SAFETY: the kernel reads and writes as many doubles as it is told of.
    unsafe { kernel.call(numbers.as_mut_ptr(), numbers.len().try_into()?) };
    Ok(numbers.into_iter().map(f64::to_bits).collect())
}

/// Each result has a function of its own, so that the optimiser cannot make two of them one computation.
#[test]
fn sincos_gives_the_bits_of_sin_and_cos() -> Result {
    let compilers = [Compiler::new(), Compiler::new().fma(false), Compiler::new().math_library(MathLibrary::System)];
    for ty in ["varying float", "uniform float", "varying double", "uniform double", "varying float16"] {
        let source = [
            kernel("sine", ty, "sin(x)"),
            kernel("cosine", ty, "cos(x)"),
            kernel("first", ty, "(sincos(x, &s, &c), s)"),
            kernel("second", ty, "(sincos(x, &s, &c), c)"),
            // Here both results stay in use.
            kernel("first_of_both", ty, "(sincos(x, &s, &c), c > 2 ? c : s)"),
            kernel("second_of_both", ty, "(sincos(x, &s, &c), s > 2 ? s : c)"),
        ];
        for (number, compiler) in compilers.iter().enumerate() {
            let module = compiler.jit(source.concat())?;
            for (part, whole) in
                [("first", "sine"), ("second", "cosine"), ("first_of_both", "sine"), ("second_of_both", "cosine")]
            {
                assert!(result_bits(&module, part)? == result_bits(&module, whole)?, "{part}, {ty}, compiler {number}");
            }
        }
    }
    Ok(())
}

/// Runs an export of the form `(uniform uint8 bytes[], uniform int n)` on 512 bytes that count up and wrap.
fn bytes_after(module: &Module, name: &str, n: i32) -> Result<Vec<u8>> {
    let mut bytes = counting_bytes();
    let kernel = module.kernel::<fn(*mut u8, i32)>(name)?;
    // SAFETY: each kernel that is given here touches only the first 512 bytes.
    unsafe { kernel.call(bytes.as_mut_ptr(), n) };
    Ok(bytes)
}

fn counting_bytes() -> Vec<u8> {
    (0..=u8::MAX).cycle().take(512).collect()
}

/// Small sizes become loads and stores, and the largest here is a call.
#[test]
fn copies_of_constant_sizes_move_just_their_bytes() -> Result {
    for size in (0..=36).chain([47, 63, 64, 65, 127, 128, 129, 255, 256, 400]) {
        let module = Compiler::new().jit(format!(
            "export void up(uniform uint8 bytes[], uniform int n) {{ memmove(bytes + n, bytes + 1, {size}); }}
             export void fill(uniform uint8 bytes[], uniform int n) {{ memset(bytes + 1, n, {size}); }}"
        ))?;
        let (mut moved, mut filled) = (counting_bytes(), counting_bytes());
        moved.copy_within(1..=size, 4);
        filled[1..=size].fill(0xa7);
        assert_eq!(bytes_after(&module, "up", 4)?, moved, "memmove of {size}");
        assert_eq!(bytes_after(&module, "fill", 0xa7)?, filled, "memset of {size}");
    }
    Ok(())
}

/// Such loops are unrolled as often as the array could let them run, so the longest count must still be whole.
#[test]
fn loops_over_short_local_arrays_make_every_trip() -> Result {
    for (length, step) in (1..=8u8).flat_map(|length| [(length, 1), (length, 2)]) {
        let module = Compiler::new().jit(format!(
            "export void double_some(uniform uint8 bytes[], uniform int n) {{
                uniform int kept[{length}];
                for (uniform int i = 0; i < n; i += {step})
                    kept[i] = bytes[i + 1];
                for (uniform int i = 0; i < n; i += {step})
                    bytes[i] = 2 * kept[i];
            }}"
        ))?;
        for count in 0..=length {
            let mut expected = counting_bytes();
            for i in (0..count).step_by(step) {
                expected[usize::from(i)] = 2 * (i + 1);
            }
            assert_eq!(bytes_after(&module, "double_some", count.into())?, expected, "{count} of {length} by {step}");
        }
    }
    Ok(())
}
