//! Compiling and calling kernels in this process.

use crate::{Result, assert_error};
use lanelift::{Compiler, Error, Kind, Layout, Module, Severity, Source, Target, Value};
use std::ffi::c_void;
use std::sync::atomic::{AtomicI32, Ordering};

const SCALE: &str = "
export void scale(const uniform float src[], uniform int n, uniform float dst[], uniform float gain) {
    foreach (i = 0 ... n) dst[i] = gain * src[i];
}";

fn scaled(module: &Module, gain: f32) -> Result<Vec<f32>> {
    let src: Vec<f32> = (0..19u8).map(f32::from).collect();
    let mut dst = vec![0.0; src.len()];
    let kernel = module.kernel::<fn(*const f32, i32, *mut f32, f32)>("scale")?;
    // SAFETY: both buffers have 19 floats.
    unsafe { kernel.call(src.as_ptr(), 19, dst.as_mut_ptr(), gain) };
    Ok(dst)
}

#[test]
fn a_wrong_signature_names_both() -> Result {
    let module = Compiler::new().jit(SCALE)?;
    let actual = "`fn(*const f32, i32, *mut f32, f32)`";
    assert_error(module.kernel::<fn(*const f64, i32, *mut f32, f32)>("scale"), &[actual, "`fn(*const f64, i32,"]);
    assert_error(module.kernel::<fn(*const f32, u32, *mut f32, f32)>("scale"), &[actual]);
    assert_error(module.kernel::<fn(*const f32, i32, *mut f32, f32) -> i32>("scale"), &[actual, "-> i32"]);
    assert_error(module.kernel::<fn()>("shrink"), &["`shrink`", "`scale`"]);
    module.kernel::<fn(*const c_void, i32, *mut [f32; 3], f32)>("scale")?;

    let module = Compiler::new().jit("struct P { float x, y; }; export void f(uniform P p[]) {}")?;
    module.kernel::<fn(*mut (f32, f32))>("f")?;
    assert_error(module.kernel::<fn(*mut [f32; 3])>("f"), &["*mut P /* 8 bytes */", "12 bytes"]);
    Ok(())
}

#[test]
fn a_dynamic_call_takes_every_kind_of_argument_in_every_layout() -> Result {
    let source = "
        struct Inner { int8 tag; int16 pair[2]; };
        struct Wide { float<2> v; };
        struct Big { int values[100]; };
        export uniform double sum(uniform int8 a, uniform double out[], uniform Inner s, uniform float16 h, uniform bool t,
                                  uniform uint16 b, uniform Wide v, uniform int64 c, uniform Big big) {
            out[0] = a; out[1] = s.tag; out[2] = s.pair[1]; out[3] = h; out[4] = t; out[5] = b; out[6] = v.v.y;
            out[7] = big.values[99];
            return c;
        }
        export uniform int8 negate(uniform int8 x) { return -x; }
        export uniform float16 halve(uniform float16 x) { return x / 2; }";
    for layout in [Layout::Natural, Layout::UniformBuffer, Layout::PushConstant { prefix: 12 }] {
        let module = Compiler::new().verify(true).cluster_args(layout).jit(source)?;
        let sum = module.dynamic_kernel("sum")?;
        let mut vector = [0f32, 2.5].map(f32::to_le_bytes).concat();
        vector.resize(sum.reflection().arguments[6].size, 0);
        let mut out = [0f64; 8];
        let args = [
            (-3).into(),
            out.as_mut_slice().into(),
            Value::bytes([0xfe, 0, 0, 0, 7, 1]),
            0.75.into(),
            true.into(),
            65535.into(),
            Value::bytes(vector),
            (-1i64 << 40).into(),
            Value::bytes((0..100).flat_map(i32::to_le_bytes).collect::<Vec<_>>()),
        ];
        // SAFETY: `out` has the eight elements that are written, and the other kernels touch no memory.
        unsafe {
            assert_eq!(sum.call(&args)?.and_then(|value| value.as_float()), Some(-(2f64.powi(40))));
            assert_eq!(module.dynamic_kernel("negate")?.call(&[5.into()])?.and_then(|value| value.as_int()), Some(-5));
            assert_eq!(
                module.dynamic_kernel("halve")?.call(&[3.into()])?.and_then(|value| value.as_float()),
                Some(1.5)
            );
        }
        assert_eq!(out, [-3.0, -2.0, 263.0, 0.75, 1.0, 65535.0, 2.5, 99.0]);
    }
    Ok(())
}

#[test]
fn a_dynamic_call_checks_its_arguments() -> Result {
    let module = Compiler::new().jit(SCALE)?;
    let kernel = module.dynamic_kernel("scale")?;
    let places: Vec<_> = kernel.reflection().arguments.iter().map(|a| (a.kind, a.new_position, a.offset)).collect();
    let expected =
        [(Kind::Pointer, 0, None), (Kind::Signed, 2, Some(0)), (Kind::Pointer, 1, None), (Kind::Float, 2, Some(4))];
    assert_eq!(places, expected);
    let (floats, doubles) = (Value::from([0f32].as_slice()), Value::from([0f64].as_slice()));
    // SAFETY: each call is refused before the kernel runs.
    unsafe {
        assert_error(kernel.call(&[]), &["takes 4 arguments"]);
        assert_error(kernel.call(&[doubles, 0.into(), floats.clone(), 1.into()]), &["`src`", "*const f32", "f64"]);
        assert_error(kernel.call(&[floats.clone(), u32::MAX.into(), floats.clone(), 1.into()]), &["`n`", "4294967295"]);
        assert_error(kernel.call_named(&[("src", floats)]), &["`n`", "not given"]);
        assert_error(kernel.call_named(&[("count", 1.into())]), &["`count`", "`gain`"]);
    }
    Ok(())
}

#[test]
fn a_bound_stride_coalesces() -> Result {
    let source = "export void pick(const uniform float src[], uniform int stride, uniform float dst[]) {
        foreach (i = 0 ... 32) dst[i] = src[i * stride];
    }";
    let is_coalesced =
        |module: &Module| module.report().remarks().iter().any(|remark| remark.message().contains("coalesced"));
    assert!(!is_coalesced(&Compiler::new().jit(source)?));
    let module = Compiler::new().specialize("pick", "stride", 2).jit(source)?;
    assert!(is_coalesced(&module));
    let (src, mut dst): ([f32; 64], _) = (std::array::from_fn(|i| i as f32), [0.0; 32]);
    // SAFETY: the buffers are as long as the kernel needs.
    unsafe { module.kernel::<fn(*const f32, *mut f32)>("pick")?.call(src.as_ptr(), dst.as_mut_ptr()) };
    assert_eq!(dst, std::array::from_fn(|i| 2.0 * i as f32));
    assert_error(Compiler::new().specialize("pick", "stride", 2.5).jit(source), &["`stride`", "i32", "2.5"]);
    Ok(())
}

#[test]
fn nested_tasks_call_the_host() -> Result {
    extern "C" fn add(total: *const AtomicI32, amount: i32) {
        // SAFETY: the kernel passes on the pointer that it is given below.
        unsafe { &*total }.fetch_add(amount, Ordering::Relaxed);
    }
    let source = r#"
        extern "C" void add(void * uniform total, uniform int amount);
        task void inner(void * uniform total, uniform int outer) {
            add(total, threadIndex < threadCount ? 100 * outer + 10 * taskIndex1 + taskIndex0 : -1000000);
        }
        task void outer(void * uniform total) { launch[2, 3] inner(total, taskIndex); }
        export void start(void * uniform total) { launch[4] outer(total); sync; launch[0] outer(total); }"#;
    let module = Compiler::new().host_function("add", add as extern "C" fn(*const AtomicI32, i32)).jit(source)?;
    let total = AtomicI32::new(0);
    // SAFETY: the pointer goes only to `add`.
    unsafe { module.kernel::<fn(*const AtomicI32)>("start")?.call(&total) };
    assert_eq!(total.into_inner(), 6 * 600 + 4 * (60 + 3));

    extern "C" fn wrong(_: f64) {}
    assert_error(Compiler::new().jit(source), &["`add`", "registered"]);
    assert_error(
        Compiler::new().host_function("add", wrong as extern "C" fn(f64)).jit(source),
        &["c_void, i32)", "fn(f64)"],
    );
    Ok(())
}

#[test]
fn a_host_function_must_have_the_declared_types() -> Result {
    extern "C" fn note(_: *const f32, _: i32) -> bool {
        true
    }
    let compiler = Compiler::new().host_function("note", note as extern "C" fn(*const f32, i32) -> bool);
    // The function is only ever called through a pointer.
    let declared = |result: &str, params: &str| {
        let source =
            format!("extern \"C\" uniform {result} note({params}); export void *uniform f() {{ return note; }}");
        compiler.jit(source.as_str())
    };
    declared("bool", "const uniform float values[], uniform int count")?;
    declared("bool", "void *uniform values, uniform int count")?;
    assert_error(declared("bool", "uniform double values[], uniform int count"), &["fn(*mut f64, i32)", ":1:"]);
    assert_error(declared("bool", "uniform int64 values, uniform int count"), &["fn(i64, i32)", "*const f32"]);
    assert_error(declared("bool", "uniform float values[], uniform int8 count"), &["i8)"]);
    assert_error(declared("int", "uniform float values[], uniform int count"), &["-> i32", "-> bool"]);
    assert_error(declared("bool", "float values[], uniform int count"), &["`values`", "lack `uniform`"]);
    assert_error(declared("bool", "uniform float values[], int count"), &["`count` is varying"]);
    Ok(())
}

#[test]
fn errors_are_values_with_places() {
    let source =
        Source::ispc("#include \"lib/a.h\"\nexport void f() {\n  /* é */ uniform int x = LANE;\n}").named("k.ispc");
    let compiler =
        Compiler::new().include_file("lib/a.h", "#include \"../b.h\"").include_file("b.h", "#define LANE programIndex");
    let error = compiler.jit(source).unwrap_err();
    let diagnostic = &error.diagnostics()[0];
    let place = diagnostic.location().unwrap();
    assert_eq!(
        (diagnostic.severity(), place.file.as_str(), place.line, place.column),
        (Severity::Error, "k.ispc", 3, 27)
    );
    assert_error(Err::<(), _>(error), &["--> k.ispc:3:27", "b.h:1", "#define LANE"]);
}

#[test]
fn a_target_that_cannot_run_is_an_error() -> Result {
    let foreign = Target::host().with_os(if cfg!(target_os = "freebsd") { "linux" } else { "freebsd" })?;
    for target in Target::all().filter(|target| !target.is_supported()).chain([foreign]) {
        assert_error(Compiler::new().target(target).jit(SCALE), &["cannot run", &target.to_string()]);
    }
    Ok(())
}

#[test]
fn emitted_clif_compiles_to_the_same_results() -> Result {
    let (text, _) = Compiler::new().clif(SCALE)?;
    assert_eq!(
        scaled(&Compiler::new().verify(true).jit(Source::clif(text))?, 2.0)?,
        scaled(&Compiler::new().jit(SCALE)?, 2.0)?
    );
    Ok(())
}

#[test]
fn denormals_are_flushed_only_inside_the_kernel() -> Result {
    let tiny = f32::MIN_POSITIVE / 64.0;
    assert_eq!(scaled(&Compiler::new().flush_denormals(true).jit(SCALE)?, tiny)?[2], 0.0);
    assert_eq!(scaled(&Compiler::new().jit(SCALE)?, tiny)?[2].to_bits(), (2.0 * tiny).to_bits());
    Ok(())
}

#[test]
fn denormals_are_flushed_in_a_kernel_that_takes_a_struct() -> Result {
    let source = "struct Box { float x; }; export uniform float twice(uniform Box box) { return 2 * box.x; }";
    let module = Compiler::new().flush_denormals(true).jit(source)?;
    let tiny = Value::bytes((f32::MIN_POSITIVE / 64.0).to_le_bytes());
    // SAFETY: the kernel takes no pointer.
    let result = unsafe { module.dynamic_kernel("twice")?.call(&[tiny])? };
    assert_eq!(result.and_then(|value| value.as_float()), Some(0.0));
    Ok(())
}

#[test]
fn eight_threads_compile_and_run_at_once() -> Result {
    fn shareable<T: Send + Sync>(value: T) -> T {
        value
    }
    let compiler = shareable(Compiler::new());
    let shared = shareable::<std::result::Result<Module, Error>>(compiler.jit(SCALE))?;
    std::thread::scope(|scope| {
        for thread in 1..=8u8 {
            let (compiler, shared, gain) = (&compiler, &shared, f32::from(thread));
            scope.spawn(move || {
                for _ in 0..5 {
                    let own = compiler.clone().define("K", thread).jit(SCALE.replace("gain *", "K * gain *")).unwrap();
                    assert_eq!(scaled(&own, 1.0).unwrap(), scaled(shared, gain).unwrap());
                    assert_eq!(scaled(&own, 1.0).unwrap()[18], 18.0 * gain);
                }
            });
        }
    });
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn perf_learns_the_kernels_names() -> Result {
    let _module = Compiler::new().perf_map(true).jit(SCALE)?;
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = std::fs::read_to_string(&path)?;
    std::fs::remove_file(path)?;
    assert!(map.lines().any(|line| line.ends_with(" scale")), "{map}");
    Ok(())
}

#[cfg(windows)]
#[test]
fn windows_unwinds_through_a_kernel() -> Result {
    unsafe extern "system" {
        fn RtlCaptureStackBackTrace(skip: u32, count: u32, frames: *mut usize, hash: *mut u32) -> u16;
    }
    fn callers() -> Vec<usize> {
        let mut frames = [0; 60];
        // SAFETY: there is room for that many frames.
        let count = unsafe { RtlCaptureStackBackTrace(0, 60, frames.as_mut_ptr(), std::ptr::null_mut()) };
        frames[..count.into()].into()
    }
    extern "C" fn trace(found: *mut Vec<usize>) {
        // SAFETY: the kernel passes on the pointer that it is given below.
        unsafe { *found = callers() };
    }
    let source = r#"
        extern "C" void trace(void * uniform found);
        static noinline float deep(void * uniform found, float x, uniform int n) {
            if (n > 1) return deep(found, x * x, n - 1) + x;
            trace(found);
            return x;
        }
        export uniform float enter(void * uniform found) { return reduce_add(deep(found, programIndex, 3)); }"#;
    let module = Compiler::new().host_function("trace", trace as extern "C" fn(*mut Vec<usize>)).jit(source)?;
    let mut found = Vec::new();
    // SAFETY: the pointer goes only to `trace`.
    unsafe { module.kernel::<fn(*mut Vec<usize>) -> f32>("enter")?.call(&mut found) };
    let outer = callers();
    assert!(found.ends_with(&outer[2..]), "{found:x?} does not end like {outer:x?}");
    Ok(())
}

#[test]
fn emitted_clif_reads_back_with_a_skipped_declaration() -> Result {
    let source = "export uniform int f(uniform bool skips) {
        if (skips) goto later;
        int x = 1;
    later:
        if (programIndex < 2) x = 5;
        return extract(x, 1);
    }";
    let module = Compiler::new().verify(true).jit(Source::clif(Compiler::new().clif(source)?.0))?;
    // SAFETY: the kernel touches no memory.
    assert_eq!(unsafe { module.kernel::<fn(i32) -> i32>("f")?.call(1) }, 5);
    Ok(())
}
