//! The JIT compares Rust's types with those of kernels and of the functions that they call.

use crate::{Result, assert_error};
use lanelift::Compiler;
use std::ffi::c_void;

#[test]
fn a_pointer_to_varying_data_needs_a_whole_gang() -> Result {
    let source = "export void forgot(float data[]) { data[0] = programIndex; }";
    let module = Compiler::new().target(crate::baseline("i32x4")).jit(source)?;
    assert_error(module.kernel::<fn(*mut f32)>("forgot"), &["*mut [f32; 4]", "`data`", "`uniform`"]);
    assert_error(module.kernel::<fn(*mut [f32; 2])>("forgot"), &["`uniform`"]);
    module.kernel::<fn(*mut c_void)>("forgot")?;

    let mut gang = [0f32; 4];
    // SAFETY: the array is one varying value.
    unsafe {
        assert_error(module.dynamic_kernel("forgot")?.call(&[gang.as_mut_slice().into()]), &["a pointer to f32"]);
        module.kernel::<fn(*mut [f32; 4])>("forgot")?.call(&mut gang);
    }
    assert_eq!(gang, [0.0, 1.0, 2.0, 3.0]);
    Ok(())
}
