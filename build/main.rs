//! What is done when the crate is built, so that it need not be done each time the compiler starts.

mod library;
mod rules;
mod static_link;

use std::path::PathBuf;

fn main() {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    library::write_index(&folder);
    rules::write(&folder);
    name_configurations();
    for argument in static_link::arguments(&folder.join("static")) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}

/// Gives names to two conditions: that `Cargo.toml` depends on `cranelift-codegen`, and that the JIT tells debuggers of
/// its code, which it does where objects are ELF.
fn name_configurations() {
    let has_feature = |name: &str| std::env::var_os(format!("CARGO_FEATURE_{name}")).is_some();
    let is_for_arm = std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture == "aarch64");
    println!("cargo::rustc-check-cfg=cfg(has_cranelift_codegen)");
    if has_feature("CRANELIFT") || has_feature("AARCH64") || is_for_arm {
        println!("cargo::rustc-cfg=has_cranelift_codegen");
    }
    let is_apple = std::env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple");
    let is_for_x86 = std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|architecture| architecture == "x86_64");
    let has_elf = std::env::var_os("CARGO_CFG_UNIX").is_some() && !is_apple;
    println!("cargo::rustc-check-cfg=cfg(jit_debugger)");
    if has_feature("DEBUGGER") && has_elf && (is_for_arm || is_for_x86) {
        println!("cargo::rustc-cfg=jit_debugger");
    }
}
