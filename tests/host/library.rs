//! Results of the standard library that must agree to the bit.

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
