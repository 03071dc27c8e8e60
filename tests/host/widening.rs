//! Running several gangs of a loop at once, and regrouping their lanes, never changes a result.

use crate::Result;
use fastrand::Rng;
use lanelift::kernel::Program;
use lanelift::{Compiler, Optimization, Source, Target};
use std::ffi::c_void;

/// Work that gains from a wider gang.
const SLOW: &str = "static inline float slow(float x) { while (x < 1000) x = x * 1.01f + 1.5f; return x; }";

fn at_once(gangs: u32) -> Compiler {
    Compiler::new().verify(true).target(crate::baseline("i32x4")).gangs_at_once(Some(gangs))
}

/// What a kernel leaves in `out`, when `src` is another array and when it is `out` itself.
fn results(compiler: &Compiler, source: impl Into<Source>) -> Result<[Vec<f32>; 2]> {
    let module = compiler.jit(source)?;
    let kernel = module.kernel::<fn(*mut f32, *const f32, i32)>("run")?;
    let src: Vec<f32> = (0..120u8).map(f32::from).collect();
    let (mut apart, mut in_place) = (src.clone(), src.clone());
    // SAFETY: no kernel goes past 120 floats when `n` is 37.
    unsafe {
        kernel.call(apart.as_mut_ptr(), src.as_ptr(), 37);
        let both = in_place.as_mut_ptr();
        kernel.call(both, both, 37);
    }
    Ok([apart, in_place])
}

fn runs_gangs_at_once(compiler: &Compiler, source: impl Into<Source>) -> Result<bool> {
    Ok(compiler.jit(source)?.report().remarks().iter().any(|remark| remark.to_string().contains("gangs at once")))
}

#[test]
fn a_loop_is_widened_only_as_far_as_its_results_stay() -> Result {
    let bodies = [
        (true, "out[i] = slow(src[i]);"),
        (true, "out[2 * i] = slow(src[2 * i + 1]); out[2 * i + 1] += 1;"),
        (true, "out[i] = slow(src[i] + programIndex * programCount);"),
        (true, "out[i] = slow(i / 2 + i % 8);"),
        (true, "out[i] = rotate(src[i], 1) + reduce_max(src[i]);"),
        (true, "out[(i * 7) % 5] = slow(i);"),
        (true, "total += slow(src[i]) > 1005 ? i : 1;"),
        (true, "if (slow(src[i]) > 1005) total = max(total, i % 11);"),
        (true, "uniform float w = 1; for (uniform int k = 0; k < n; ++k) w += k; out[i] = slow(w + i);"),
        (true, "float x = i; for (uniform int k = 0; k < n; ++k) { if (x > 50) break; x += k; } out[i] = x;"),
        // These are widened behind a test of their addresses.
        (true, "out[i + 1] = slow(src[i]);"),
        (true, "out[i] = slow(src[i] + src[0]);"),
        (true, "out[i] = slow(src[i]); out[n + i] = i;"),
        (true, "out[i + n / 8] = slow(out[i]);"),
        (true, "out[i] = slow(out[n / 2]);"),
        // These share memory or values between gangs.
        (false, "last = 0.5f * last + slow(src[i]); out[i] = last;"),
        (false, "last += slow(src[i]);"),
        (false, "total += i; out[i] = total;"),
        (false, "total = total * 3 + i;"),
        (false, "add(last, out, i);"),
        (false, "out[i % programCount] += slow(src[i]);"),
        (false, "out[i + 4] = slow(out[i]);"),
        (false, "out[i] = slow(src[i]); out[i + 5] = 0;"),
        (false, "out[i + 4] = slow(element(out, i));"),
        // These can tell which lanes take a branch.
        (false, "if (any(i % 13 == 0)) out[i] = slow(i);"),
        (false, "uniform float w = 1; if (i % 13 == 0) w = 2; out[i] = slow(w);"),
        (false, "uniform float w = 1; if (i % 13 == 0 && ++w > 0) out[i] = 0; out[i] += slow(w);"),
        (false, "uniform float w = 1; float x = i % 13 == 0 ? ++w : 0; out[i] = slow(w + x);"),
        (false, "uniform float w = 1; if (i % 13 == 0) bump(w); out[i] = slow(w);"),
        (false, "uniform int k = 0; while (k < i % 13) ++k; out[i] = slow(k);"),
        (
            false,
            "float x = 0; for (uniform int k = 0, w = 0; k < n; ++k) { x += w; if (k > i) continue; ++w; } out[i] = slow(x);",
        ),
        (false, "uniform float w = 1; switch (n) { default: if (i % 13 > 0) break; w = 2; } out[i] = slow(w);"),
        (false, "Mixed a = {1, 1}, b = {2, 2}; if (i % 13 == 0) a = b; out[i] = slow(a.shared);"),
        (false, "out[i] = slow(sign(i % 13 - 11));"),
        (false, "float x = slow(i); out[i] = ((uniform float *uniform)&x)[1];"),
    ];
    for (is_widened, body) in bodies {
        let source = format!(
            "{SLOW}
            struct Mixed {{ uniform float shared; float own; }};
            static inline void add(float &sum, uniform float out[], int i) {{ sum += slow(i); out[i] = sum; }}
            static inline void bump(uniform float &w) {{ ++w; }}
            static inline uniform int sign(int x) {{ if (x > 0) return 1; return -1; }}
            static noinline float element(uniform float a[], int i) {{ return a[i]; }}
            export void run(uniform float out[], const uniform float src[], uniform int n) {{
                float last = 0;
                int total = programIndex;
                foreach (i = 0 ... n) {{ {body} }}
                out[100 + programIndex] = last + total;
            }}"
        );
        assert_eq!(results(&at_once(4), source.as_str())?, results(&at_once(1), source.as_str())?, "{body}");
        assert_eq!(runs_gangs_at_once(&at_once(4), source.as_str())?, is_widened, "{body}");
        if is_widened {
            let regrouping = at_once(2).regroup_lanes(Some(true));
            assert_eq!(results(&regrouping, source.as_str())?, results(&at_once(1), source.as_str())?, "{body}");
        }
    }
    Ok(())
}

/// The library takes a slower way if any lane needs it. The other lanes must not notice.
#[test]
fn a_lane_does_not_see_that_another_has_a_rare_argument() -> Result {
    let calls = [
        "fmod(x, 0.7f)",
        "frexp(x, &power) + power",
        "rsqrt(x)",
        "log(x)",
        "pow(x, 1.3f)",
        "cbrt(x)",
        "sin(x)",
        "tan(x)",
    ];
    for (call, ty) in calls.iter().flat_map(|call| [(call, "float"), (call, "double")]) {
        let source = format!(
            "export void run(uniform {ty} out[], const uniform double src[], uniform int n) {{
                foreach (i = 0 ... n) {{ {ty} x = src[i]; int power; out[i] = {call}; }}
            }}"
        );
        let mut src: Vec<f64> = (0..256).map(|i| 0.37 * f64::from(i) + 0.01).collect();
        for (position, rare) in [0.0, -2.5, 1e30, 1e-42, 1e-310, 1e300, f64::INFINITY, f64::NAN].iter().enumerate() {
            src[32 * position + 1] = *rare;
        }
        let mut outputs = [[0u64; 256]; 2];
        for (gangs, out) in [1, 4].into_iter().zip(&mut outputs) {
            let module = Compiler::new().gangs_at_once(Some(gangs)).jit(source.as_str())?;
            let kernel = module.kernel::<fn(*mut c_void, *const f64, i32)>("run")?;
            // SAFETY: both arrays have 256 elements of up to 8 bytes.
            unsafe { kernel.call(out.as_mut_ptr().cast(), src.as_ptr(), 256) };
        }
        assert_eq!(outputs[0], outputs[1], "{call} of a {ty}");
    }
    Ok(())
}

/// A loop over three pointers into one array, whose distances are known only when it runs.
fn random_loop(random: &mut Rng, ty: &str) -> String {
    let element = |random: &mut Rng| {
        let pointer = ["a", "b", "c", "view->data"][random.usize(..4)];
        let offset = random.usize(..3) * random.usize(..12);
        let index =
            ["i", "i", "i", "i", "i", "i", "2 * i", "90 - i", "(i & 0)", "(uint)i + (uint)n", "i / 2", "i + start"]
                [random.usize(..12)];
        format!("{pointer}[{index} + {offset}]")
    };
    let mut body = String::new();
    for _ in 0..random.usize(1..3) {
        let [to, first, second] = [(); 3].map(|()| element(random));
        body += &match random.u8(..9) {
            0 => format!("if ({first} & 1) {to} = {second} + i;"),
            1 => format!("total += {first} * {second};"),
            2 => format!("{{ {ty} x = {first}; for (uniform int k = 0; k < n; ++k) x = x * 3 + k; {to} = x; }}"),
            3 => format!("{{ {ty} x = {first}, k = 0; while (x > 3) {{ x >>= 1; ++k; }} {to} = k + {second}; }}"),
            4 => format!(
                "{{ uint64 x = {first}; bool found = false;
                for (uniform int k = 0; k < 9; ++k) {{ x = x * 5 + at[k % 5]; if (x % 7 == 0) {{ found = true; break; }} }}
                if (found) {to} += x >> 3; }}"
            ),
            5 => format!("{{ {ty} x = {first}; if (x % 5 == 0) x = x / (1 + {second} % 3); else if (x & 2) continue; {to} = x; }}"),
            _ => format!("{to} = {first} + 3 * {second};"),
        };
    }
    let looping = match random.u8(..4) {
        0 => format!("for (uniform int j = start; j < n; j += programCount) {{ int i = j + programIndex; {body} }}"),
        1 => format!("foreach (i = 3 ... {}) {{ {body} }}", random.usize(..90)),
        _ => format!("foreach (i = start ... n) {{ {body} }}"),
    };
    format!(
        "struct View {{ uniform {ty} *uniform data; }};
        export uniform uint64 run(uniform {ty} memory[], const uniform int at[], uniform View *uniform view) {{
            uniform {ty} *uniform a = memory + at[0], *uniform b = memory + at[1], *uniform c = memory + at[2];
            uniform int start = at[3], n = at[4];
            uint32 total = programIndex;
            {looping}
            return reduce_add(total * total);
        }}"
    )
}

#[test]
fn random_loops_on_overlapping_arrays_agree_with_no_optimization() -> Result {
    let targets: Vec<Target> = Target::all().filter(|target| target.is_supported() && target.lanes() <= 16).collect();
    let (mut widened, mut regrouped) = (0, 0);
    for seed in crate::seeds(40) {
        let mut random = Rng::with_seed(seed);
        let (ty, bytes) = [("uint8", 1), ("uint16", 2), ("uint32", 4)][random.usize(..3)];
        let source = random_loop(&mut random, ty);
        let compiler = Compiler::new().target(targets[random.usize(..targets.len())]).wide_addresses(random.bool());
        let forced = compiler.clone().gangs_at_once(Some(1 << random.u32(..4))).regroup_lanes(Some(random.u8(..3) > 0));
        let wide = forced.verify(true).jit(source.as_str())?;
        let plain = compiler.optimization(Optimization::None).jit(source.as_str())?;
        let says = |text: &str| wide.report().remarks().iter().any(|remark| remark.to_string().contains(text));
        (widened, regrouped) = (widened + u32::from(says("gangs at once")), regrouped + u32::from(says("regroups")));
        for _ in 0..60 {
            let place =
                |random: &mut Rng| 100 + [0, 0, 300, 600][random.usize(..4)] + random.i32(0..2) * random.i32(0..70);
            let at = [place(&mut random), place(&mut random), place(&mut random), random.i32(0..9), random.i32(0..90)];
            let (viewed, contents) = (place(&mut random) as usize * bytes, random.u64(..));
            let mut outcomes = Vec::new();
            for module in [&wide, &plain] {
                let mut memory = vec![0u8; 1200 * bytes];
                Rng::with_seed(contents).fill(&mut memory);
                let (start, kernel) =
                    (memory.as_mut_ptr(), module.kernel::<fn(*mut c_void, *const i32, *mut c_void) -> u64>("run")?);
                // SAFETY: every index is between -20 and 300, from a place between 100 and 770.
                let total = unsafe {
                    let mut view = start.add(viewed);
                    kernel.call(start.cast(), at.as_ptr(), (&raw mut view).cast())
                };
                outcomes.push((total, memory));
            }
            assert!(outcomes[0] == outcomes[1], "seed {seed}, at {at:?}: {source}");
        }
    }
    println!("{widened} loops were widened, and {regrouped} regrouped");
    assert!(widened > 0 && regrouped > 0);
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
    assert!(runs_gangs_at_once(&at_once(2), &program)?);
    assert_eq!(results(&at_once(2), &program)?, results(&at_once(1), &program)?);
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
    assert!(!runs_gangs_at_once(&at_once(2), &program)?);
    assert_eq!(results(&at_once(2), &program)?, results(&at_once(1), &program)?);
    Ok(())
}
