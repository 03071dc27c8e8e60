//! What the JIT tells a debugger. `tests/programs/debugger/` checks the values that it describes.

use crate::Result;
use lanelift::Compiler;
use object::{Object, ObjectSection, ObjectSymbol};

#[repr(C)]
struct Descriptor {
    version_and_action: [u32; 2],
    relevant: *const Entry,
    first: *const Entry,
}

#[repr(C)]
struct Entry {
    next: *const Entry,
    previous: *const Entry,
    file: *const u8,
    file_bytes: usize,
}

unsafe extern "C" {
    static mut __jit_debug_descriptor: Descriptor;
}

/// The files that a debugger would find if it attached now.
fn registered_files() -> Vec<Vec<u8>> {
    let mut files = Vec::new();
    // SAFETY: only the one test here changes the list.
    unsafe {
        let mut next = (&raw const __jit_debug_descriptor.first).read_volatile();
        while let Some(entry) = next.as_ref() {
            files.push(std::slice::from_raw_parts(entry.file, entry.file_bytes).to_vec());
            next = entry.next;
        }
    }
    files
}

fn registered_functions() -> Vec<String> {
    let mut names = Vec::new();
    for file in registered_files() {
        names.extend(object::File::parse(&*file).unwrap().symbols().map(|symbol| symbol.name().unwrap().to_owned()));
    }
    names.sort();
    names
}

#[test]
fn a_debugger_knows_the_modules_that_ask_for_it_while_they_live() -> Result {
    let source = |name: &str| format!("export void {name}(uniform int a[]) {{ a[programIndex] = 7; }}");
    let _unasked = Compiler::new().jit(source("unasked"))?;
    assert!(registered_files().is_empty());

    let compiler = Compiler::new().debug_info(true);
    let (first, second) = (compiler.jit(source("first"))?, compiler.jit(source("second"))?);
    assert_eq!(registered_functions(), ["first", "second"]);
    let has_text = |file: &Vec<u8>| {
        let lines = object::File::parse(&**file).unwrap().section_by_name(".debug_line").map(|it| it.data().unwrap());
        String::from_utf8_lossy(lines.unwrap_or_default()).contains(&source("second"))
    };
    assert!(registered_files().iter().any(has_text), "source that is in no file goes with its lines");

    let kernel = first.kernel::<fn(*mut i32)>("first")?.into_owned();
    drop((first, second));
    assert_eq!(registered_functions(), ["first"], "an owned kernel keeps its module");
    drop(kernel);
    assert!(registered_functions().is_empty());

    let mut program = lanelift::kernel::Program::new();
    program.kernel("built", |k| {
        let data = k.param::<*mut i32>("data");
        k.foreach(0, 100, |i| data.store(i, i));
    });
    let _built = compiler.jit(&program)?;
    assert_eq!(registered_functions(), ["built"]);
    Ok(())
}
