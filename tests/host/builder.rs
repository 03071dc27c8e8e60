//! Kernels that are built, not written.

use crate::{Result, assert_error};
use lanelift::kernel::{Builder, Program};
use lanelift::{Compiler, Target};

/// The steps of the Collatz sequence, up to a limit, for the odd inputs; and their sum.
fn collatz(k: Builder) {
    let (src, dst) = (k.param::<*const u32>("src"), k.param::<*mut u8>("dst"));
    let (n, limit, total) = (k.param::<i32>("n"), k.param::<u8>("limit"), k.varying(0i64));
    k.foreach(0, n, |i| {
        let (x, steps) = (k.varying(src.load(i)), k.varying(0u8));
        k.if_then((x.get() & 1).eq(0), || k.continue_loop());
        let step = || {
            k.if_then(steps.get().ge(limit), || k.break_loop());
            k.if_else((x.get() % 2).eq(0), || x.set(x.get() >> 1), || x.set(3 * x.get() + 1));
            steps.set(steps.get() + 1);
        };
        k.while_loop(|| x.get().ne(1), step);
        dst.store(i, steps.get());
        total.set(total.get() + steps.get().cast::<i64>());
    });
    k.returns(total.get().reduce_add());
}

#[test]
fn control_flow_diverges_as_in_ispc() -> Result {
    let mut program = Program::new();
    program.kernel("collatz", collatz).kernel("pick", |k| {
        let (first, x) = (k.param::<bool>("first"), k.param::<i8>("x"));
        k.returns((!first).select(-x, x.max(5)));
    });
    let src: Vec<u32> = (1..=37).collect();
    let sequence = |x: u32| std::iter::successors(Some(x), |x| Some(if x % 2 == 0 { x / 2 } else { 3 * x + 1 }));
    let expected: Vec<u8> =
        src.iter().map(|&x| (x % 2) as u8 * sequence(x).take_while(|&x| x != 1).count().min(20) as u8).collect();
    for target in [crate::baseline("i32x4"), crate::baseline("i32x8"), Target::host()] {
        let module = Compiler::new().verify(true).target(target).jit(&program)?;
        let (kernel, pick) = (
            module.kernel::<fn(*const u32, *mut u8, i32, u8) -> i64>("collatz")?,
            module.kernel::<fn(bool, i8) -> i8>("pick")?,
        );
        let mut dst = vec![0; 37];
        // SAFETY: both buffers have 37 elements.
        unsafe {
            assert_eq!(
                kernel.call(src.as_ptr(), dst.as_mut_ptr(), 37, 20),
                expected.iter().map(|&steps| i64::from(steps)).sum::<i64>()
            );
            assert_eq!([pick.call(false, 3), pick.call(true, -3)], [-3, 5]);
        }
        assert_eq!(dst, expected);
    }
    let objects =
        Compiler::new().targets(["sse2", "avx512skx"].map(|name| name.parse::<Target>().unwrap())).compile(&program)?;
    assert!(
        objects.files()[0]
            .header()
            .contains("int64_t collatz(const uint32_t *src, uint8_t *dst, int32_t n, uint8_t limit)")
    );
    Ok(())
}

#[test]
fn misuse_is_an_error() {
    let compiled = |build: fn(Builder)| Compiler::new().jit(&*Program::new().kernel("f", build));
    assert_error(compiled(|k| k.break_loop()), &["`f`", "`break_loop`", "builder.rs"]);
    assert_error(compiled(|k| k.while_loop(|| true, || k.foreach(0, 8, |_| k.break_loop()))), &["`break_loop`"]);
    assert_error(compiled(|k| k.continue_loop()), &["outside any loop"]);
    let restarting = |k: Builder| {
        let condition = || {
            k.continue_loop();
            true
        };
        k.while_loop(condition, || ());
    };
    assert_error(compiled(restarting), &["condition"]);
    assert_error(compiled(|k| k.foreach(0, 8, |_| k.foreach(0, 8, |_| ()))), &["inside another"]);
    assert_error(compiled(|k| k.if_then(true, || k.returns(1))), &["`returns`"]);
    assert_error(compiled(|k| _ = [k.param::<i32>("n"), k.param::<i32>("n")]), &["one name"]);
    let escaping = |k: Builder| {
        let mut kept = None;
        k.if_then(k.param::<bool>("c"), || kept = Some(k.lane_count() + 1));
        k.returns(kept.unwrap());
    };
    assert_error(compiled(escaping), &["after the branch"]);
}
