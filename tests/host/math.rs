//! The standard library's math against the `libm` crate's, at a few thousand arguments of every size.
//! `scripts/measure_ulps.py` is the thorough measure.

use crate::Result;
use lanelift::Compiler;

/// A call, its reference, and the ulps that it may be out by as a float and as a double.
type Case = (&'static str, fn(f64, f64) -> f64, [f64; 2]);

const CASES: &[Case] = &[
    ("exp(x)", |x, _| libm::exp(x), [1.5, 2.0]),
    ("expm1(x)", |x, _| libm::expm1(x), [2.0, 3.0]),
    ("log(x)", |x, _| libm::log(x), [1.5, 2.0]),
    ("log1p(x)", |x, _| libm::log1p(x), [2.0, 2.0]),
    ("pow(x, y)", libm::pow, [200.0, 3.0]),
    ("cbrt(x)", |x, _| libm::cbrt(x), [1.5, 4.0]),
    ("sin(x)", |x, _| libm::sin(x), [3.0, 3.0]),
    ("cos(x)", |x, _| libm::cos(x), [3.0, 3.0]),
    ("tan(x)", |x, _| libm::tan(x), [4.5, 5.0]),
    ("asin(x)", |x, _| libm::asin(x), [3.0, 3.0]),
    ("acos(x)", |x, _| libm::acos(x), [3.0, 2.0]),
    ("erf(x)", |x, _| libm::erf(x), [2.2, 2.0]),
    ("erfc(x)", |x, _| libm::erfc(x), [4.0, 5.0]),
    ("atan(x)", |x, _| libm::atan(x), [3.0, 3.0]),
    ("atan2(x, y)", libm::atan2, [3.0, 3.0]),
    ("sinh(x)", |x, _| libm::sinh(x), [2.5, 3.0]),
    ("cosh(x)", |x, _| libm::cosh(x), [2.0, 3.0]),
    ("tanh(x)", |x, _| libm::tanh(x), [3.0, 4.0]),
    ("fmod(x, y)", libm::fmod, [0.0, 0.0]),
];

/// Every pair of special values, and then numbers near 1 and of any size.
fn arguments(most_exponent: i32) -> Vec<[f64; 2]> {
    let special =
        [0.0, 0.5, 1.0, 2.0, 3.0, f64::INFINITY, f64::NAN, 1e-40, 2e-45, 1e-310].into_iter().flat_map(|x| [x, -x]);
    let pairs = special.clone().flat_map(|x| special.clone().map(move |y| [x, y]));
    let number = |index: i32| {
        let range = if index % 5 == 0 { most_exponent } else { 7 };
        (f64::from(index) * 0.618_033_988_749_895 % 2.0 - 1.0) * 2f64.powi(index * 7919 % (2 * range + 1) - range)
    };
    pairs.chain((0..3000).map(|index| [number(index), number(index * 3 + 1)])).collect()
}

macro_rules! accuracy_test {
    ($name:ident, $float:ty, $ispc:literal, $column:literal) => {
        #[test]
        fn $name() -> Result {
            let kernels = CASES.iter().enumerate().map(|(index, (call, ..))| {
                format!(
                    "export void f{index}(uniform T a[][2], uniform T out[][2], uniform int n) {{
                        foreach (i = 0 ... n) {{ T x = a[i][0], y = a[i][1]; out[i][0] = {call}; }}
                        for (uniform int i = 0; i < n; i++) {{ uniform T x = a[i][0], y = a[i][1]; out[i][1] = {call}; }}
                    }}"
                )
            });
            let source: String = kernels.collect();
            let mut inputs: Vec<_> = arguments(<$float>::MAX_EXP - 1).into_iter().map(|pair| pair.map(|x| x as $float)).collect();
            for target in [crate::baseline("i32x4"), lanelift::Target::host()] {
                let module = Compiler::new().define("T", $ispc).target(target).jit(&source)?;
                for (index, (call, reference, bounds)) in CASES.iter().enumerate() {
                    let kernel = module.kernel::<fn(*mut [$float; 2], *mut [$float; 2], i32)>(&format!("f{index}"))?;
                    let mut outputs = inputs.clone();
                    // SAFETY: both buffers have that many pairs.
                    unsafe { kernel.call(inputs.as_mut_ptr(), outputs.as_mut_ptr(), inputs.len() as i32) };
                    for (&[x, y], found) in inputs.iter().zip(outputs).flat_map(|(pair, found)| found.map(|one| (pair, one))) {
                        let exact = reference(x.into(), y.into());
                        let near = exact as $float;
                        let error = (f64::from(found) - exact).abs() / f64::from(near.abs().next_up() - near.abs());
                        let is_close = error <= bounds[$column] && found.is_sign_negative() == near.is_sign_negative();
                        let holds = is_close || found.to_bits() == near.to_bits() || found.is_nan() && near.is_nan();
                        assert!(holds, "on {target}, {call} at x = {x:e}, y = {y:e} is {found:e}, not {near:e}");
                    }
                }
            }
            Ok(())
        }
    };
}

accuracy_test!(floats_are_accurate, f32, "float", 0);
accuracy_test!(doubles_are_accurate, f64, "double", 1);
