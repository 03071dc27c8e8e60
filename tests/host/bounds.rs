//! Kernels with bounds checks, called with slices that lie beside inaccessible pages.

use crate::{Result, assert_error, seeds};
use lanelift::kernel::Program;
use lanelift::{Compiler, Optimization, SafeKernel, Source, Target, Trap};
use region::Protection;

/// Numbers that touch an inaccessible page at one end. The rest of their page has a pattern that must not change.
struct Fenced {
    pages: region::Allocation,
    /// In words of the middle page.
    range: std::ops::Range<usize>,
}

impl Fenced {
    const PATTERN: i32 = 0x5a5a_5a5a;

    fn new(contents: &[i32], is_at_end: bool) -> Result<Self> {
        let page = region::page::size();
        let mut pages = region::alloc(3 * page, Protection::NONE)?;
        // SAFETY: the middle page is ours, and nothing uses it yet.
        unsafe { region::protect(pages.as_mut_ptr::<u8>().add(page), page, Protection::READ_WRITE)? };
        let start = if is_at_end { page / 4 - contents.len() } else { 0 };
        let mut fenced = Self { pages, range: start..start + contents.len() };
        fenced.page().fill(Self::PATTERN);
        fenced.slice().copy_from_slice(contents);
        Ok(fenced)
    }

    fn page(&mut self) -> &mut [i32] {
        let words = region::page::size() / 4;
        // SAFETY: the middle page is readable and writable.
        unsafe { std::slice::from_raw_parts_mut(self.pages.as_mut_ptr::<i32>().add(words), words) }
    }

    fn slice(&mut self) -> &mut [i32] {
        let range = self.range.clone();
        &mut self.page()[range]
    }

    fn is_intact(&mut self) -> bool {
        let range = self.range.clone();
        self.page().iter().enumerate().all(|(at, &word)| range.contains(&at) || word == Self::PATTERN)
    }
}

/// What a row can see. `k` is any number.
#[derive(Clone, Copy)]
struct Row<'a> {
    src: &'a [i32],
    keys: &'a [i32],
    i: i64,
    k: i64,
}

fn at(slice: &[i32], index: i64) -> Option<i64> {
    slice.get(usize::try_from(index).ok()?).map(|&number| number.into())
}

fn put(slice: &mut [i32], index: i64, number: i64) -> Option<()> {
    slice.get_mut(usize::try_from(index).ok()?).map(|element| *element = number as i32)
}

/// The body of a loop over `i`, and the same in Rust, which gives `None` where an index is out of bounds.
type Body = (&'static str, fn(Row, &mut [i32]) -> Option<()>);

const BODIES: &[Body] = &[
    ("dst[i] = src[i];", |r, dst| put(dst, r.i, at(r.src, r.i)?)),
    ("dst[i] = src[2 * i] ^ src[2 * i + 1];", |r, dst| put(dst, r.i, at(r.src, 2 * r.i)? ^ at(r.src, 2 * r.i + 1)?)),
    ("dst[3 * i + 1] = src[40 - i];", |r, dst| put(dst, 3 * r.i + 1, at(r.src, 40 - r.i)?)),
    ("dst[i] = src[(int64)i + k];", |r, dst| put(dst, r.i, at(r.src, r.i + r.k)?)),
    ("dst[i] = src[k];", |r, dst| put(dst, r.i, at(r.src, r.k)?)),
    ("dst[i] = src[keys[i]];", |r, dst| put(dst, r.i, at(r.src, at(r.keys, r.i)?)?)),
    ("dst[i] = src[(int64)keys[i] - 1];", |r, dst| put(dst, r.i, at(r.src, at(r.keys, r.i)? - 1)?)),
    ("dst[i] = (src + k)[keys[i]];", |r, dst| put(dst, r.i, at(r.src, r.k + at(r.keys, r.i)?)?)),
    ("dst[keys[i]] = i;", |r, dst| put(dst, at(r.keys, r.i)?, r.i)),
    ("dst[i] = src[(uint32)i + (uint32)k];", |r, dst| put(dst, r.i, at(r.src, ((r.i + r.k) as u32).into())?)),
    ("dst[i] = src[(int8)keys[i]];", |r, dst| put(dst, r.i, at(r.src, (at(r.keys, r.i)? as i8).into())?)),
    ("if (i > 0) dst[i] = src[i - 1];", |r, dst| if r.i > 0 { put(dst, r.i, at(r.src, r.i - 1)?) } else { Some(()) }),
    ("if (keys[i] > 9) dst[i] = 1;", |r, dst| if at(r.keys, r.i)? > 9 { put(dst, r.i, 1) } else { Some(()) }),
    ("uniform int t[] = {5, 6, 7, 8}; t[k] = 1; dst[i] = t[i / 16];", |r, dst| {
        let mut table = [5, 6, 7, 8];
        put(&mut table, r.k, 1)?;
        put(dst, r.i, at(&table, r.i / 16)?)
    }),
    ("int t[9]; for (uniform int j = 0; j < 9; j++) t[j] = i + j; dst[i] = t[keys[i] >> 3];", |r, dst| {
        put(dst, r.i, r.i + Some(at(r.keys, r.i)? >> 3).filter(|j| (0..9).contains(j))?)
    }),
    ("int x = 0; for (uniform int j = 0; j < 3; j++) x ^= src[i + j]; dst[i] = x;", |r, dst| {
        put(dst, r.i, at(r.src, r.i)? ^ at(r.src, r.i + 1)? ^ at(r.src, r.i + 2)?)
    }),
    ("const int *p = i & 1 ? src : keys; dst[i] = p[i];", |r, dst| {
        put(dst, r.i, at(if r.i & 1 != 0 { r.src } else { r.keys }, r.i)?)
    }),
];

/// These may overflow or break a promise, so only that they stay inside their slices is checked.
const UNDEFINED: &[&str] = &[
    "dst[i + k] = src[i * k];",
    "dst[keys[i] * k + i] = src[4 * keys[i] + 1];",
    "int j = abs(keys[i]) + 0x7fffff00; if (j >= 0) dst[j % 200] = 100 / (j + 1);",
    "int j; if (k > 3) j = i; dst[j] = src[(int)(1e8f * keys[i])];",
    "assume(k >= 0 && k < 8); dst[k] = 7 / (k + 1);",
    "packed_store_active(dst + k, src[i]);",
    "memcpy(dst + k, (void * uniform)src, end);",
    "atomic_add_global(dst + keys[i], 1);",
];

const LOOPS: &[&str] = &[
    "foreach (i = start ... end)",
    "foreach (i = start ... end)",
    "foreach (int64 i = start ... end)",
    "for (int i = start + programIndex; i < end; i += programCount)",
];

fn number(rng: &mut fastrand::Rng, wildness: u32) -> i32 {
    match rng.u32(..wildness) {
        0 => [i32::MIN, i32::MAX, -1, 1 << 30][rng.usize(..4)].wrapping_add(rng.i32(-9..9)),
        1 => rng.i32(-3..200),
        _ => rng.i32(1..4),
    }
}

type Kernel = SafeKernel<fn(*const i32, *const i32, *mut i32, i32, i32, i32)>;

/// Says whether the call has failed.
fn check_call(rng: &mut fastrand::Rng, kernel: &Kernel, body: Option<Body>) -> Result<bool> {
    let wildness = [3, 60, 100_000][rng.usize(..3)];
    let (start, end, k) = (if rng.u8(..8) == 0 { -2 } else { rng.i32(0..9) }, rng.i32(0..70), number(rng, 8));
    let mut contents = || -> Vec<i32> {
        let length = if rng.u8(..3) == 0 { (end + rng.i32(-2..3)).max(0) } else { rng.i32(40..220) };
        (0..length).map(|_| number(rng, wildness)).collect()
    };
    let (src, keys, mut expected) = (contents(), contents(), contents());
    let mut fenced = Vec::new();
    for contents in [&src, &keys, &expected] {
        fenced.push(Fenced::new(contents, rng.bool())?);
    }
    let [fenced_src, fenced_keys, dst] = &mut fenced[..] else { unreachable!("there are three") };
    let outcome = kernel.call(fenced_src.slice(), fenced_keys.slice(), dst.slice(), start, end, k);
    let call = format!("for {start}..{end} with k = {k}, and lengths {:?}", [src.len(), keys.len(), expected.len()]);
    if !dst.is_intact() {
        return Err(format!("a write has strayed {call}").into());
    }
    let Some((_, row)) = body else { return Ok(outcome.is_err()) };
    let fits =
        (start..end).all(|i| row(Row { src: &src, keys: &keys, i: i.into(), k: k.into() }, &mut expected).is_some());
    match outcome {
        Ok(()) if fits && dst.slice() == expected => Ok(false),
        Err(error) if !fits && error.trap() == Some(Trap::OutOfBounds) => Ok(true),
        _ => Err(format!(
            "{call}, the indices {} and the outcome is {outcome:?}",
            if fits { "fit" } else { "do not fit" }
        )
        .into()),
    }
}

#[test]
fn random_indices_and_lengths_fail_exactly_when_they_are_out_of_bounds() -> Result {
    let targets: Vec<Target> = Target::all().filter(|target| target.is_supported() && target.lanes() <= 16).collect();
    let (mut calls, mut failures) = (0, 0);
    for seed in seeds(50) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let choice = seed as usize % (BODIES.len() + UNDEFINED.len());
        let body = BODIES.get(choice).copied();
        let text = body.map_or_else(|| UNDEFINED[choice - BODIES.len()], |body| body.0);
        let source = format!(
            "export void f(const uniform int src[], const uniform int keys[], uniform int dst[],
                 uniform int start, uniform int end, uniform int k) {{ {} {{ {text} }} }}",
            LOOPS[rng.usize(..LOOPS.len())]
        );
        let optimization = if rng.u8(..8) == 0 { Optimization::None } else { Optimization::Speed };
        let compiler = Compiler::new().bounds_checks(true).verify(true).optimization(optimization);
        let module =
            compiler.target(targets[rng.usize(..targets.len())]).wide_addresses(rng.u8(..4) == 0).jit(&*source)?;
        let kernel = module.safe_kernel("f")?;
        for _ in 0..100 {
            let context = |problem| format!("seed {seed} on {}: {problem}\n{source}", module.target());
            failures += u32::from(check_call(&mut rng, &kernel, body).map_err(context)?);
            calls += 1;
        }
    }
    assert!(calls / 10 < failures && failures < calls - calls / 10, "{failures} of {calls} calls fail");
    Ok(())
}

fn checked() -> Compiler {
    Compiler::new().bounds_checks(true).verify(true)
}

#[test]
fn a_failure_names_the_slice_and_the_place() -> Result {
    let source = "noinline float last(const uniform float values[], int n) {
        return values[n - 1];
    }
    export uniform float f(const uniform float data[], uniform int n) { assert(n != 9); return exp(extract(last(data, n), 0)); }";
    let kernel = checked().jit(source)?.safe_kernel::<fn(*const f32, i32) -> f32>("f")?;
    assert_eq!(kernel.call(&[5.0, 0.0], 2)?, 1.0);
    assert_error(kernel.call(&[], 1), &["out of the bounds of `data`"]);
    assert_eq!(crate::failures::trap_and_line(kernel.call(&[1.0], 0)), (Trap::OutOfBounds, 2));
    assert_eq!(crate::failures::trap_and_line(kernel.call(&[1.0], 9)), (Trap::Assertion, 4));
    Ok(())
}

#[test]
fn built_and_vectorised_kernels_qualify() -> Result {
    let mut program = Program::new();
    program.kernel("mark", |k| {
        let (flags, keys) = (k.param::<*mut bool>("flags"), k.param::<*const u8>("keys"));
        k.foreach_range(0, k.param::<usize>("n"), |i| {
            flags.cast::<u8>().store(keys.load(i), k.call_host::<lanelift::kernel::Uniform<u8>>("seven", ()))
        });
    });
    let (module, mut flags) = (checked().host_function("seven", || 7u8).jit(program)?, [false; 4]);
    let mark = module.safe_dynamic_kernel("mark")?;
    mark.call([flags.as_mut_slice().into(), [3u8, 1].as_slice().into(), 2.into()])?;
    assert_eq!(flags.map(u8::from), [0, 1, 0, 1]);
    assert_error(mark.call([flags.as_mut_slice().into(), [4u8].as_slice().into(), 1.into()]), &["`flags`"]);
    assert_error(mark.call([flags.as_slice().into(), [0u8].as_slice().into(), 1.into()]), &["may be written"]);
    assert_error(mark.call([flags.as_mut_slice().into(), [0f32].as_slice().into(), 1.into()]), &["another type"]);
    assert_error(mark.call([flags.as_mut_slice().into(), 0.into(), 1.into()]), &["takes a slice"]);

    let compiler = checked().vectorize("u0_7", &[lanelift::cranelift::Input::Varying], &[]);
    let swap =
        compiler.jit(crate::cranelift::swap_bytes())?.safe_kernel::<fn(*const u32, *mut u32, usize, usize)>("u0_7")?;
    let mut swapped = [0; 20];
    swap.call(&[1; 20], &mut swapped, 0, 20)?;
    assert_eq!(swapped, [1 << 24; 20]);
    assert_error(swap.call(&[1; 19], &mut swapped, 0, 20), &["`arg0`"]);
    Ok(())
}

#[test]
fn what_cannot_be_made_safe_is_refused() -> Result {
    for (source, reason) in [
        ("export void f(uniform int * uniform p[]) { *p[0] = 1; }", "not computed from a pointer parameter"),
        ("export void f(uniform int64 a) { *(uniform int * uniform)a = 1; }", "not computed from a pointer parameter"),
        (
            "uniform int g(uniform int n) { return n < 2 ? n : g(n - 1) * g(n - 2); } export uniform int f(uniform int n) { return g(n); }",
            "recursive",
        ),
        ("task void t() {} export void f() { launch t(); }", "tasks"),
        ("export void f() { print(\"a\"); }", "cannot have bounds checks"),
        ("extern \"C\" void g(); export void f() { g(); }", "`g` is neither"),
        ("typedef void (*G)(); export void f(uniform G g) { g(); }", "through a pointer"),
        ("struct S { int a; }; export void f(uniform S s) {}", "by value"),
        (
            "const uniform int t[4] = {1}; export void f(uniform int i) { ((uniform int * uniform)t)[i] = 2; }",
            "a constant",
        ),
    ] {
        assert_error(checked().jit(source), &["`f` cannot have bounds checks", reason]);
    }
    assert_error(checked().jit(Source::clif("")), &["`.clif` text"]);
    assert_error(checked().compile("export void f() {}"), &["only for the JIT"]);

    let source = "export void f(const uniform int p[]) { *(uniform int * uniform)p = 1; }";
    assert_error(checked().jit(source)?.safe_kernel::<fn(*const i32)>("f"), &["`p` of `f` may be written"]);
    assert_error(checked().jit(source)?.kernel::<fn(*const i32)>("f"), &["`safe_kernel`"]);
    assert_error(Compiler::new().jit(source)?.safe_kernel::<fn(*mut i32)>("f"), &["`bounds_checks(true)`"]);
    Ok(())
}
