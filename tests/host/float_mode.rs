//! Each float operation runs in the mode that holds where the source has it.

use crate::Result;
use lanelift::Compiler;

const TINY: f32 = f32::MIN_POSITIVE / 4.0;

/// What a kernel writes when `x` is a denormal. It runs in a thread of its own, whose mode it may change.
fn written(compiler: Compiler, body: &str) -> Result<[f32; 2]> {
    let source = format!(
        "static noinline void flush() {{ fastmath(); }}
        export void run(uniform float out[], uniform float x, uniform int n) {{ {body} }}"
    );
    let module = compiler.verify(true).jit(source.as_str())?;
    let kernel = module.kernel::<fn(*mut f32, f32, i32)>("run")?;
    let mut out = [-1.0; 2];
    // SAFETY: no kernel writes more than two floats.
    std::thread::scope(|scope| _ = scope.spawn(|| unsafe { kernel.call(out.as_mut_ptr(), TINY, 2) }));
    Ok(out)
}

#[test]
fn nothing_is_shared_moved_or_folded_across_a_change_of_mode() -> Result {
    for change in ["fastmath();", "flush();"] {
        let cases = [
            ("out[0] = 3 * x; CHANGE out[1] = 3 * x;", [3.0 * TINY, 0.0]),
            ("for (uniform int k = 0; k < n; ++k) { out[k] = 3 * x; CHANGE }", [3.0 * TINY, 0.0]),
            ("out[0] = 3 * x; if (n == 2) { CHANGE } out[1] = 3 * x;", [3.0 * TINY, 0.0]),
            ("uniform float a = 0x1p-126; out[0] = a * 0.25f; CHANGE out[1] = a * 0.25f;", [TINY, 0.0]),
            ("out[0] = x * 1; CHANGE out[1] = x * 1;", [TINY, 0.0]),
            ("uniform float p = x * 0x1p100; CHANGE out[0] = out[1] = p + (n - 2);", [TINY * 2f32.powi(100); 2]),
            ("uniform bool b = x > 0; CHANGE out[0] = b ? 1 : 2; out[1] = x > 0 ? 1 : 2;", [1.0, 2.0]),
        ];
        for (body, expected) in cases {
            assert_eq!(written(Compiler::new(), &body.replace("CHANGE", change))?, expected, "{change} in {body}");
        }
    }
    Ok(())
}

#[test]
fn constants_are_flushed_as_variables_are() -> Result {
    let body = "uniform float a = 0x1p-126; out[0] = a * 0.25f; out[1] = reduce_add((varying float)(a * 0.25f));";
    assert_eq!(written(Compiler::new().flush_denormals(true), body)?, [0.0; 2]);
    Ok(())
}
