//! What a host learns of a module's structs and variables, and the checks of its own types against them.

use crate::{Result, assert_error};
use lanelift::{Compiler, Kind, Value, fields};

const SOURCE: &str = "
    struct Point { float x, y; };
    struct Body { Point path[2]; int8 kind; bool alive; double mass; };
    uniform Body first = { { { 1, 2 }, { 3, 4 } }, 5, true, 6 };
    const uniform int limit = 7;
    static uniform int hidden;
    export uniform double weigh(const uniform Body bodies[]) { return bodies[0].mass + first.path[1].x + hidden; }
    export uniform float across(uniform Point point) { return point.x; }";

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Point {
    x: f32,
    y: f32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
struct Body<P = Point, Mass = f64> {
    path: [P; 2],
    kind: i8,
    alive: bool,
    mass: Mass,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Swapped {
    y: f32,
    x: f32,
}

fields!(Point { x, y });
fields!(Swapped { y, x });
fields!(Body { path, kind, alive, mass });
fields!(Body<Swapped> { path, kind, alive, mass });
fields!(Body<Point, u64> { path, kind, alive, mass });

#[test]
fn reflection_describes_fields() -> Result {
    let module = Compiler::new().jit(SOURCE)?;
    let kernels: Vec<_> = module.reflection().collect();
    let fields = &kernels[0].arguments[0].pointee.as_ref().ok_or("no pointee")?.fields;
    let rows: Vec<_> =
        fields.iter().map(|field| (&*field.name, field.kind, field.offset, field.size, field.count)).collect();
    let expected = [
        ("path", Kind::Struct, 0, 16, 2),
        ("kind", Kind::Signed, 16, 1, 1),
        ("alive", Kind::Bool, 17, 1, 1),
        ("mass", Kind::Float, 24, 8, 1),
    ];
    assert_eq!(rows, expected);
    assert_eq!((&*fields[0].fields[1].name, fields[0].fields[1].offset), ("y", 4));
    assert_eq!(kernels[1].arguments[0].fields, fields[0].fields);
    Ok(())
}

#[test]
fn a_struct_of_the_right_size_must_have_the_right_fields() -> Result {
    let module = Compiler::new().layout::<Body>().layout::<Body<Swapped>>().layout::<Body<Point, u64>>().jit(SOURCE)?;
    module.kernel::<fn(*const Body) -> f64>("weigh")?;
    assert_error(
        module.kernel::<fn(*const Body<Swapped>) -> f64>("weigh"),
        &["`x` is at byte 4", "byte 0 of the kernel's"],
    );
    assert_error(module.kernel::<fn(*const Body<Point, u64>) -> f64>("weigh"), &["byte 24", "double `mass`", "`u64`"]);
    let wrong = std::ptr::null::<Body<Point, u64>>();
    // SAFETY: the call is refused.
    assert_error(unsafe { module.dynamic_kernel("weigh")?.call(&[wrong.into()]) }, &["double `mass`"]);
    Ok(())
}

#[test]
fn variables_can_be_read_and_set() -> Result {
    let module = Compiler::new().jit(SOURCE)?;
    let mut first = module.global::<Body>("first")?;
    assert_eq!(
        first,
        Body { path: [Point { x: 1.0, y: 2.0 }, Point { x: 3.0, y: 4.0 }], kind: 5, alive: true, mass: 6.0 }
    );
    first.path[1].x = 30.0;
    module.set_global("first", first)?;
    // SAFETY: the kernel reads one body.
    assert_eq!(unsafe { module.kernel::<fn(*const Body) -> f64>("weigh")?.call(&first) }, 36.0);
    assert_eq!(module.global::<i32>("limit")?, 7);
    assert_error(module.set_global("limit", 8), &["constant"]);
    assert_error(module.global::<f32>("limit"), &["int32", "`f32`"]);
    assert_error(module.global::<i32>("hidden"), &["no variable `hidden`", "`first`, `limit`"]);
    Ok(())
}

#[test]
fn a_dynamic_call_takes_any_number_of_pointers() -> Result {
    let params: String = (0..100).map(|n| format!("uniform int * uniform p{n}, ")).collect();
    let sum: String = (0..100).map(|n| format!("{n} * *p{n} + ")).collect();
    let module =
        Compiler::new().jit(format!("export uniform float f({params} uniform float x) {{ return {sum} x; }}"))?;
    let kernel = module.dynamic_kernel("f")?.into_owned();
    drop(module);
    let numbers: Vec<i32> = (0..100).collect();
    let mut args: Vec<Value> = numbers.chunks(1).map(Value::from).collect();
    args.push(0.5.into());
    // SAFETY: the kernel reads one number through each pointer.
    let result = unsafe { kernel.get().call(&args)? };
    assert_eq!(result.and_then(|value| value.as_float()), Some(328_350.5));
    Ok(())
}

#[test]
fn notes_and_labels_are_data() {
    let error = Compiler::new().disable_pass("nothing").jit("").unwrap_err();
    assert!(error.diagnostics()[0].notes()[0].starts_with("they are "));
    let error = Compiler::new().jit("void f() {}\nvoid f() {}").unwrap_err();
    let lines: Vec<u32> = error.diagnostics()[0].labels().map(|(place, _)| place.line).collect();
    assert_eq!((error.location().map(|place| place.line), lines), (Some(2), vec![1]));
    let error = Compiler::new().jit("void f(float value) { valu = 1; }").unwrap_err();
    assert!(error.diagnostics()[0].helps()[0].contains("`value`"), "{error}");
}
