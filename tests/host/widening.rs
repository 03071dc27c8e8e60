//! A target such as `sse2-auto` gives the results of its default gang, whichever gang it picks.

use crate::Result;
use lanelift::Compiler;
use lanelift::kernel::Program;

#[test]
fn only_a_kernel_that_cannot_tell_is_widened() -> Result {
    let source = "
        static uniform int calls;
        static float chain(float x) { while (x < 1000) x = x * x + 1.5f; return x; }
        export void blind(uniform float a[], uniform int n) { ++calls; foreach (i = 0 ... n) a[i] = chain(a[i]); }
        export uniform int seeing(uniform float a[]) { a[programIndex] = chain(a[programIndex]); return 100 * calls + programCount; }";
    let module = Compiler::new().verify(true).target("sse2-auto".parse()?).jit(source)?;
    let wide = Compiler::new().target("sse2-auto".parse()?).clif(source)?.0;
    assert!(wide.contains("f32x8") && wide.contains("f32x4"), "{wide}");
    let mut data = [30.0; 11];
    // SAFETY: neither kernel goes past 11 floats.
    unsafe {
        module.kernel::<fn(*mut f32, i32)>("blind")?.call(data.as_mut_ptr(), 11);
        assert_eq!(module.kernel::<fn(*mut f32) -> i32>("seeing")?.call(data.as_mut_ptr()), 104);
    }
    assert_eq!(data, [901.5 * 901.5 + 1.5; 11]);
    Ok(())
}

/// Work that gains from a wider gang.
const SLOW: &str = "static float slow(float x) { while (x < 1000) x = x * 1.01f + 1.5f; return x; }";

/// What a kernel leaves in `out`, when `src` is another array and when it is `out` itself.
fn results(target: &str, source: impl Into<lanelift::Source>) -> Result<[Vec<f32>; 2]> {
    let module = Compiler::new().verify(true).target(target.parse()?).jit(source)?;
    let kernel = module.kernel::<fn(*mut f32, *const f32, i32)>("run")?;
    let src: Vec<f32> = (0..100u8).map(f32::from).collect();
    let (mut apart, mut in_place) = (src.clone(), src.clone());
    // SAFETY: no kernel goes past 100 floats when `n` is 37.
    unsafe {
        kernel.call(apart.as_mut_ptr(), src.as_ptr(), 37);
        let both = in_place.as_mut_ptr();
        kernel.call(both, both, 37);
    }
    Ok([apart, in_place])
}

#[test]
fn a_kernel_is_widened_only_as_far_as_its_results_stay() -> Result {
    let bodies = [
        (true, "foreach (i = 0 ... n) out[i] = slow(src[i]);"),
        (true, "foreach (i = 0 ... n) { out[2 * i] = slow(src[2 * i + 1]); out[2 * i + 1] += 1; }"),
        (true, "foreach (y = 0 ... 2, x = 0 ... n) out[y * n + x] = slow(x + y);"),
        (true, "foreach (i = 0 ... n) { float t[9]; for (int k = 0; k < 9; ++k) t[k] = k; out[i] = slow(t[i % 9]); }"),
        // These are widened behind a test that the two arrays differ.
        (true, "foreach (i = 1 ... n) out[i] = slow(src[i - 1]);"),
        (true, "foreach (i = 0 ... n) out[i] = slow(src[i] + src[0]);"),
        (false, "float last = 0; foreach (i = 0 ... n) { last = 0.5f * last + slow(src[i]); out[i] = last; }"),
        (false, "float sums[9] = {0}; foreach (i = 0 ... n) { sums[i % 9] += slow(src[i]); out[i] = sums[i % 9]; }"),
        (false, "float last = 0; foreach (i = 0 ... n) add(last, out, i);"),
        (false, "float last = 0; add_all(last, out, n);"),
        (false, "int last = 0; foreach (i = 0 ... 8) last = slow(i) / 20; out[last] = 0;"),
        (false, "foreach (i = 0 ... n) out[i % TARGET_WIDTH] += slow(src[i]);"),
        (false, "foreach (i = 0 ... n) out[i + 4] = slow(out[i]);"),
        (false, "foreach (i = 0 ... n) { out[i] = slow(src[i]); out[i + 5] = 0; }"),
        (false, "foreach (i = 0 ... n) out[i + 4] = slow(element(out, i));"),
        (false, "uniform float a[50] = {0}; foreach (i = 0 ... n) { a[i + 4] = slow(a[i]); out[i] = a[i]; }"),
    ];
    for (is_widened, body) in bodies {
        let source = format!(
            "{SLOW}
            static void add(float &sum, uniform float out[], int i) {{ sum += slow(i); out[i] = sum; }}
            static void add_all(float &sum, uniform float out[], uniform int n) {{ foreach (i = 0 ... n) add(sum, out, i); }}
            static noinline float element(uniform float a[], int i) {{ return a[i]; }}
            export void run(uniform float out[], const uniform float src[], uniform int n) {{ {body} }}"
        );
        let clif = Compiler::new().target("sse2-auto".parse()?).clif(source.as_str())?.0;
        assert_eq!(clif.contains("f32x8"), is_widened, "{body}");
        assert_eq!(results("sse2-auto", source.as_str())?, results("sse2-i32x4", source.as_str())?, "{body}");
    }
    Ok(())
}

/// The source is checked for the default gang alone, so what the checker works out from that must not be widened.
#[test]
fn a_constant_of_the_default_gang_keeps_a_kernel_from_being_widened() -> Result {
    let cases = [
        (true, "static const float scale = 2;", "scale"),
        (true, "const float table[3] = {1, 2, 3};", "table[i % 3]"),
        (
            true,
            "struct S { uniform int8 a; float b[2]; }; static const S all[2] = {{1, {2, 3}}, {4, {5, 6}}};",
            "all[i % 2].b[1]",
        ),
        (
            true,
            "struct S { uniform int8 a; double b, c; }; static inline double f(S s) { return s.b + s.c; } \
                static double g(int i) { S s = {1, i, 2 * i}; return f(s); }",
            "g(i)",
        ),
        (true, "static const uniform float shared[2] = {5, 7};", "shared[i % 2]"),
        (true, "extern \"C\" uniform float twice(uniform float x) { return 2 * x; }", "twice(n)"),
        (true, "static int f(int x = programIndex) { return x; }", "f(i)"),
        (false, "static int f(int x = programIndex) { return x; }", "f()"),
        (false, "static const int lane = programIndex;", "lane"),
        (
            false,
            "static const uniform int count = programCount; static const uniform int half = count / 2;",
            "i % half",
        ),
        (false, "static const int lanes[2] = {{3, 1, 4, 1}, {5, 9, 2, 6}};", "lanes[i % 2]"),
        (false, "static const uniform int bytes = sizeof(varying float);", "bytes"),
        (false, "static const float table[3] = {1, 2, 3};", "*(table + 2)"),
        (false, "static const float table[3] = {1, 2, 3};", "*&table[2]"),
        (false, "static const float table[2] = {1, 2}; static const varying float *uniform p = table;", "p[i % 2]"),
        (false, "static float f(float x) { void *uniform p = &x; return ((uniform float *uniform)p)[1]; }", "f(i)"),
    ];
    for (is_widened, declarations, value) in cases {
        let source = format!(
            "{SLOW} {declarations}
            export void run(uniform float out[], const uniform float src[], uniform int n) {{
                foreach (i = 0 ... n) out[i] = slow(src[i] + {value});
            }}"
        );
        let clif = Compiler::new().target("sse2-auto".parse()?).clif(source.as_str())?.0;
        assert_eq!(clif.contains("f32x8"), is_widened, "{declarations} {value}");
        let (chosen, default) = (results("sse2-auto", source.as_str())?, results("sse2-i32x4", source.as_str())?);
        assert_eq!(chosen, default, "{declarations} {value}");
    }
    Ok(())
}

#[test]
fn a_list_of_lanes_in_one_kernel_does_not_hold_back_another() -> Result {
    let source = format!(
        "{SLOW}
        export void listed(uniform int out[]) {{ int lanes = {{3, 1, 4, 1}}; out[programIndex] = lanes; }}
        export void run(uniform float out[], const uniform float src[], uniform int n) {{
            foreach (i = 0 ... n) out[i] = slow(src[i]);
        }}"
    );
    let clif = Compiler::new().target("sse2-auto".parse()?).clif(source.as_str())?.0;
    assert!(clif.contains("f32x8"), "{clif}");
    assert_eq!(results("sse2-auto", source.as_str())?, results("sse2-i32x4", source.as_str())?);
    Ok(())
}

#[test]
fn a_built_kernel_is_widened_with_its_library_calls() -> Result {
    let mut program = Program::new();
    program.kernel("run", |k| {
        let (out, _) = (k.param::<*mut f32>("out"), k.param::<*const f32>("src"));
        k.foreach(0, k.param::<i32>("n"), |i| {
            let x = k.varying(out.load(i));
            k.while_loop(|| x.get().lt(1000.0), || x.set(x.get() * 1.01 + 1.5));
            out.store(i, x.get().sqrt());
        });
    });
    assert!(Compiler::new().target("sse2-auto".parse()?).clif(&program)?.0.contains("f32x8"));
    assert_eq!(results("sse2-auto", &program)?, results("sse2-i32x4", &program)?);
    Ok(())
}

#[test]
fn a_built_kernel_that_keeps_a_varying_between_rounds_is_not_widened() -> Result {
    let mut program = Program::new();
    program.kernel("run", |k| {
        let (out, src) = (k.param::<*mut f32>("out"), k.param::<*const f32>("src"));
        let smooth = k.varying(0.0f32);
        k.foreach(0, k.param::<i32>("n"), |i| {
            smooth.set(0.5 * smooth.get() + src.load(i));
            out.store(i, smooth.get());
        });
    });
    assert_eq!(results("sse2-auto", &program)?, results("sse2-i32x4", &program)?);
    Ok(())
}
