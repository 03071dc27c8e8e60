//! `lanelift run` on kernels and arguments that are wrong.

use crate::command::Folder;
use crate::{Result, assert_error};

const KERNELS: &str = r#"
    #include "empty.isph"
    export void fill(uniform int x[], uniform int n) { foreach (i = 0 ... n) x[i] = i + 1; }
    export void copy(const uniform int src[], uniform int dst[]) { dst[0] = src[0]; }
    export uniform int get(const uniform int x[], uniform int i) { return x[i]; }
    export void set(uniform int x[], uniform int i) { x[i] += 10; }
    task void set_one(uniform int x[], uniform int i) { x[i] = 1; }
    export void in_task(uniform int x[], uniform int i) { launch[4] set_one(x, i); }
    export uniform int divide(uniform int n) { assert(n >= 0); return 6 / n; }
    export void count(uniform int64 end) { foreach (i = 0 ... end) {} }
    export void count_from(uniform int start) { foreach (uint32 i = start ... 1) {} }
    export void report(uniform int n) { print("n is %\n", n); }"#;

/// A folder in which `x.npy` holds 1 to 5.
fn folder(name: &str) -> Result<Folder> {
    let folder = Folder::new(name, &[("k.ispc", KERNELS), ("empty.isph", "")])?;
    run(&folder, "fill x=@x.npy:5 n=5")?;
    Ok(folder)
}

fn run(folder: &Folder, arguments: &str) -> Result<String> {
    folder.shell(&format!("lanelift run k.ispc --woff --kernel {arguments}"))
}

#[test]
fn one_element_outside_an_array_is_an_error() -> Result {
    let folder = folder("run_bounds")?;
    assert!(run(&folder, "get x=@x.npy i=4")?.contains("returned 5"));
    for kernel in ["get x=@x.npy", "set x=@x.npy:@out.npy", "in_task x=@out.npy:5"] {
        for (index, place) in [(5, "past the end of `x`"), (100_000, "past the end"), (-1, "before the start of `x`")] {
            assert_error(run(&folder, &format!("{kernel} i={index}")), &["status: 1", place]);
        }
    }
    assert_error(run(&folder, "set x=@out.npy:0 i=0"), &["status: 1", "past the end"]);
    assert_eq!(folder.shell("ls -A")?, "empty.isph\nk.ispc\nx.npy\n");
    Ok(())
}

#[test]
fn a_foreach_bound_that_does_not_fit_its_index_fails_as_an_assertion() -> Result {
    let folder = folder("run_foreach_bounds")?;
    run(&folder, "count end=-2147483648")?;
    assert_error(run(&folder, "count end=4294967301"), &["k.ispc:10:63: Assertion failed", "int64 i"]);
    assert_error(run(&folder, "count end=-2147483649"), &["does not fit `int32`"]);
    assert_error(run(&folder, "count_from start=-1"), &["does not fit `uint32`"]);
    Ok(())
}

#[test]
fn other_crashes_are_errors_too() -> Result {
    let folder = folder("run_crashes")?;
    assert_error(run(&folder, "divide n=0"), &["status: 1", "by zero"]);
    assert_error(run(&folder, "divide n=-1"), &["status: 1", "Assertion failed: n >= 0"]);
    Ok(())
}

#[test]
fn a_file_is_replaced_only_where_its_argument_says_so() -> Result {
    let folder = folder("run_files")?;
    assert_error(run(&folder, "get x=@x.npy:5 i=0"), &["status: 1", "`const`"]);
    for output in ["./x.npy", "k.ispc", "empty.isph"] {
        assert_error(run(&folder, &format!("copy src=@x.npy dst=@{output}:1")), &["status: 1", "is the input"]);
    }
    assert_error(run(&folder, "copy src=@x.npy dst=@x.npy:@x.npy"), &["status: 1", "is the input"]);
    run(&folder, "set x=@x.npy:@x.npy i=4")?;
    assert!(run(&folder, "get x=@x.npy i=4")?.contains("returned 15"));
    Ok(())
}

#[test]
fn a_kernel_is_heard_once() -> Result {
    let printed = run(&folder("run_print")?, "report n=3 --target=sse2,host")?;
    assert!(printed.starts_with("n is 3\ntarget "), "{printed}");
    assert_eq!(printed.lines().count(), 4, "{printed}");
    Ok(())
}
