//! A host survives a kernel that fails.

use crate::Result;
use lanelift::{Compiler, Error, Optimization, Trap};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering};

/// The trap of a call that failed, and its line.
#[track_caller]
pub(crate) fn trap_and_line<T>(outcome: std::result::Result<T, Error>) -> (Trap, u32) {
    let error = outcome.err().expect("the call fails");
    (error.trap().expect("the error is a kernel's"), error.location().expect("a failure has a place").line)
}

#[test]
fn a_failed_assertion_is_an_error_with_its_place() -> Result {
    let source = "noinline int positive(int x) {
        assert(x > 0);
        return x;
    }
    export uniform int sum(const uniform int src[], uniform int n) {
        int total = 0;
        foreach (i = 0 ... n) if (src[i] != 0) total += positive(src[i]);
        return reduce_add(total);
    }";
    for optimization in [Optimization::None, Optimization::Speed] {
        let module = Compiler::new().verify(true).optimization(optimization).jit(source)?;
        let sum = module.kernel::<fn(*const i32, i32) -> i32>("sum")?;
        let src = [1, 0, 2, -3];
        // SAFETY: no count is above 4.
        unsafe {
            for _ in 0..1000 {
                assert_eq!(trap_and_line(sum.try_call(src.as_ptr(), 4)), (Trap::Assertion, 2));
                assert_eq!(sum.try_call(src.as_ptr(), 3)?, 3);
            }
            let error = module.dynamic_kernel("sum")?.try_call(&[src.as_slice().into(), 4.into()]).unwrap_err();
            assert!(error.diagnostics()[0].message().ends_with("Assertion failed: x > 0"), "{error}");
        }
    }
    Ok(())
}

#[test]
fn only_a_lane_that_is_on_fails_a_division() -> Result {
    let source = "export void guarded(uniform int a[], uniform int n) {
        foreach (i = 0 ... n) a[i] = a[i] != 0 && 100 / a[i] > 1 ? 100 % a[i] : -1;
    }
    export void varying_divisor(uniform int64 a[], uniform int64 dividend, uniform int n) {
        foreach (i = 0 ... n) a[i] = dividend / a[i];
    }
    export uniform int uniform_divisor(uniform int a, uniform int b) { return a % b; }
    export uniform int short_vector(uniform int a) {
        uniform int<3> dividends = {6, 8, 9}, divisors = {1, 2, a}, quotients = dividends / divisors;
        return quotients.x + quotients.y + quotients.z;
    }";
    let module = Compiler::new().verify(true).division_checks(true).jit(source)?;
    let guarded = module.kernel::<fn(*mut i32, i32)>("guarded")?;
    let varying = module.kernel::<fn(*mut i64, i64, i32)>("varying_divisor")?;
    let uniform = module.kernel::<fn(i32, i32) -> i32>("uniform_divisor")?;
    let short_vector = module.kernel::<fn(i32) -> i32>("short_vector")?;
    let (mut small, mut large) = ([0, 7, 0], [5, -1, 0]);
    // SAFETY: no count is above 3.
    unsafe {
        guarded.try_call(small.as_mut_ptr(), 3)?;
        assert_eq!(trap_and_line(varying.try_call(large.as_mut_ptr(), 10, 3)), (Trap::DivisionByZero, 5));
        assert_eq!(trap_and_line(varying.try_call(large.as_mut_ptr(), i64::MIN, 2)), (Trap::Overflow, 5));
        varying.try_call(large.as_mut_ptr(), 10, 2)?;
        assert_eq!(trap_and_line(uniform.try_call(1, 0)), (Trap::DivisionByZero, 7));
        assert_eq!(trap_and_line(uniform.try_call(i32::MIN, -1)), (Trap::Overflow, 7));
        assert_eq!(trap_and_line(short_vector.try_call(0)), (Trap::DivisionByZero, 9));
        assert_eq!((uniform.try_call(7, 4)?, short_vector.try_call(3)?), (3, 13));
    }
    assert_eq!((small, large), ([-1, 2, -1], [2, -10, 0]));
    Ok(())
}

#[test]
fn a_panic_in_a_closure_is_an_error_at_its_call() -> Result {
    let source = r#"extern "C" uniform int add(uniform int8 x, uniform bool twice);
        export uniform int direct(uniform int8 x) {
            return add(x, true);
        }
        export uniform int through_pointer(uniform int8 x) {
            static uniform int (* uniform pointer)(uniform int8, uniform bool) = add;
            return pointer(x, false);
        }"#;
    let total = Arc::new(AtomicI32::new(0));
    let shared = total.clone();
    let add = move |x: i8, twice: bool| {
        assert!(x != 0, "nothing to add");
        let amount = i32::from(x) * if twice { 2 } else { 1 };
        shared.fetch_add(amount, Ordering::Relaxed) + amount
    };
    let module = Compiler::new().verify(true).host_function("add", add).jit(source)?;
    let direct = module.kernel::<fn(i8) -> i32>("direct")?.into_owned();
    let through_pointer = module.kernel::<fn(i8) -> i32>("through_pointer")?.into_owned();
    drop(module);
    // SAFETY: the kernels take no pointers.
    unsafe {
        assert_eq!((direct.call(-3), through_pointer.try_call(1)?), (-6, -5));
        let error = direct.try_call(0).unwrap_err();
        assert!(error.to_string().contains("nothing to add"), "{error}");
        assert_eq!(trap_and_line::<()>(Err(error)), (Trap::Panic, 3));
        assert_eq!(through_pointer.try_call(0).unwrap_err().trap(), Some(Trap::Panic));
    }
    drop((direct, through_pointer));
    assert_eq!(Arc::strong_count(&total), 1);
    Ok(())
}

#[test]
fn a_failure_inside_a_closure_stays_with_the_inner_call() -> Result {
    let inner = Compiler::new().jit("export void check(uniform int x) { assert(x < 5); }")?;
    let check = inner.kernel::<fn(i32)>("check")?.into_owned();
    // SAFETY: the kernel takes no pointers.
    let passes = move |x: i32| unsafe { check.try_call(x) }.is_ok();
    let source = r#"extern "C" uniform bool passes(uniform int x);
        export void outer(uniform int x) {
            assert(!passes(9));
            assert(passes(x));
        }"#;
    let module = Compiler::new().host_function("passes", passes).jit(source)?;
    let outer = module.kernel::<fn(i32)>("outer")?;
    // SAFETY: the kernel takes no pointers.
    unsafe {
        outer.try_call(1)?;
        assert_eq!(trap_and_line(outer.try_call(7)), (Trap::Assertion, 4));
    }
    Ok(())
}

#[test]
fn a_failure_of_a_task_goes_to_the_call_that_launched_it() -> Result {
    let source = "task void leaf(uniform int bad) { assert(taskIndex != bad); }
        task void branch(uniform int bad) { launch[8] leaf(bad); }
        export void tree(uniform int bad) {
            launch[4] branch(bad);
            assert(bad >= 0);
        }";
    let module = Compiler::new().jit(source)?;
    let tree = module.kernel::<fn(i32)>("tree")?;
    for _ in 0..20 {
        // SAFETY: the kernel takes no pointers.
        unsafe {
            assert_eq!(trap_and_line(tree.try_call(5)), (Trap::Assertion, 1));
            assert_eq!(trap_and_line(tree.try_call(-1)), (Trap::Assertion, 5));
            tree.try_call(8)?;
        }
    }
    Ok(())
}

#[test]
fn a_failure_leaves_the_float_mode_as_it_was() -> Result {
    let module = Compiler::new().flush_denormals(true).jit("export void f(uniform int x) { assert(x); }")?;
    // SAFETY: the kernel takes no pointers.
    assert!(unsafe { module.kernel::<fn(i32)>("f")?.try_call(0) }.is_err());
    assert_eq!((std::hint::black_box(f32::MIN_POSITIVE) / 2.0).to_bits(), 0x40_0000);
    Ok(())
}
