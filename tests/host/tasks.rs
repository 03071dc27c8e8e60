//! Tasks and `print` among a host's other threads.

use crate::Result;
use lanelift::Compiler;

lanelift::task_system!();
lanelift::task_system!();

mod elsewhere {
    lanelift::task_system!();
}

#[test]
fn several_task_systems_are_one() {
    use std::ffi::c_void;
    use std::sync::atomic::{AtomicI32, Ordering};

    type Task = extern "C" fn(*mut c_void, i32, i32, i32, i32, i32, i32, i32, i32, i32, i32);
    unsafe extern "C" {
        fn ISPCAlloc(handle: *mut *mut c_void, size: i64, align: i32) -> *mut c_void;
        fn ISPCLaunch(handle: *mut *mut c_void, task: Task, data: *mut c_void, x: i32, y: i32, z: i32);
        fn ISPCSync(handle: *mut c_void);
    }
    static TOTAL: AtomicI32 = AtomicI32::new(0);
    extern "C" fn add(
        _: *mut c_void,
        _: i32,
        _: i32,
        index: i32,
        _: i32,
        _: i32,
        _: i32,
        _: i32,
        _: i32,
        _: i32,
        _: i32,
    ) {
        TOTAL.fetch_add(index, Ordering::Relaxed);
    }

    let mut handle = std::ptr::null_mut();
    // SAFETY: these are the calls that compiled code makes.
    unsafe {
        let data = ISPCAlloc(&mut handle, 8, 8);
        ISPCLaunch(&mut handle, add, data, 5, 1, 1);
        ISPCSync(handle);
    }
    assert_eq!(TOTAL.load(Ordering::Relaxed), 10);
}

#[test]
fn nested_tasks_each_have_a_large_stack() -> Result {
    let source = "
        task void count(uniform int * uniform total, uniform int depth, uniform int n) {
            uniform int cells[2000000];
            cells[0] = 0;
            cells[n] = 1;
            if (depth > 0)
                launch count(&cells[0], depth - 1, n);
            sync;
            *total = cells[0] + cells[n];
        }
        export uniform int run(uniform int n) { uniform int total; launch count(&total, 3, n); sync; return total; }";
    let module = Compiler::new().jit(source)?;
    let run = module.kernel::<fn(i32) -> i32>("run")?;
    let small_pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(256 << 10).build()?;
    // SAFETY: the index is inside the array.
    let call = || unsafe { run.call(1_999_999) };
    assert_eq!((call(), small_pool.install(call)), (4, 4));
    Ok(())
}

#[test]
fn tasks_run_in_the_float_mode_of_their_launcher() -> Result {
    let source = "
        task void halve(uniform float x[]) { x[taskIndex] *= 0.5f; }
        export void run(uniform float x[]) { launch[64] halve(x); }
        export void by_hand(uniform float x[]) { fastmath(); launch[64] halve(x); }";
    let (flushing, plain) = (Compiler::new().flush_denormals(true).jit(source)?, Compiler::new().jit(source)?);
    let halves = |module: &lanelift::Module, name: &str| {
        let mut x = [f32::MIN_POSITIVE; 64];
        // SAFETY: each task has an element.
        unsafe { module.kernel::<fn(*mut f32)>(name).unwrap().call(x.as_mut_ptr()) };
        x.map(f32::to_bits)
    };
    assert_eq!(halves(&flushing, "run"), [0; 64]);
    // `fastmath` changes its thread for good.
    let by_hand = std::thread::scope(|scope| scope.spawn(|| halves(&plain, "by_hand")).join().unwrap());
    assert_eq!(by_hand, [0; 64]);

    let denormal = f32::MIN_POSITIVE.to_bits() / 2;
    assert_eq!(halves(&plain, "run"), [denormal; 64]);
    let on_each_thread = rayon::broadcast(|_| (std::hint::black_box(f32::MIN_POSITIVE) / 2.0).to_bits());
    assert!(on_each_thread.iter().all(|&bits| bits == denormal));
    Ok(())
}

/// The task system here runs the task after the export has put its caller's mode back, as another thread would.
#[cfg(all(feature = "cli", unix))]
#[test]
fn a_task_in_an_object_flushes_denormals_by_itself() -> Result {
    let kernel = "task void halve(uniform float x[]) { if (taskIndex > 0) return; x[0] *= 0.5f; }
        export void run(uniform float x[]) { launch halve(x); }";
    let main = r#"#include <float.h>
        #include <stdio.h>
        void run(float *x);
        static void (*task)(void *, int, int, int, int, int, int, int, int, int, int);
        static long long block[8];
        void *ISPCAlloc(void **handle, long long size, int align) { return block; }
        void ISPCLaunch(void **handle, void *function, void *data, int x, int y, int z) { task = function; }
        void ISPCSync(void *handle) {}
        int main(void) {
            float in_task = FLT_MIN;
            volatile float in_host = FLT_MIN;
            run(&in_task);
            for (int index = 0; index < 2; index++)
                task(block, 0, 1, index, 2, index, 0, 0, 2, 1, 1);
            in_host *= 0.5f;
            printf("%d %d", in_task == 0, in_host == 0);
        }"#;
    let folder = crate::command::Folder::new("task_mode", &[("k.ispc", kernel), ("main.c", main)])?;
    assert_eq!(folder.shell("lanelift k.ispc --opt=reset-ftz-daz -o k.o && cc main.c k.o && ./a.out")?, "1 0");
    Ok(())
}

#[cfg(all(feature = "cli", unix))]
#[test]
fn print_flushes_standard_output_and_no_other_stream() -> Result {
    let main = r#"#include <stdio.h>
        #include <unistd.h>
        void greet(void);
        int main(void) { fputs("unflushed", fopen("other", "w")); greet(); _exit(0); }"#;
    let files = [("k.ispc", r#"export void greet() { print("hello"); }"#), ("main.c", main)];
    let folder = crate::command::Folder::new("print_flush", &files)?;
    assert_eq!(folder.shell("lanelift k.ispc -o k.o && cc main.c k.o && ./a.out && cat other")?, "hello");
    for (system, symbol) in [("macos", "__stdoutp"), ("freebsd", "__stdoutp"), ("windows", "__acrt_iob_func")] {
        assert!(folder.shell(&format!("lanelift k.ispc --target-os={system} --emit-asm"))?.contains(symbol));
    }
    Ok(())
}
