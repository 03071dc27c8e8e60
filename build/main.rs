//! What is done when the crate is built, so that it need not be done each time the compiler starts.

mod library;
mod rules;
mod static_link;

use std::path::PathBuf;

fn main() {
    let folder = PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    library::write_index(&folder);
    rules::write(&folder);
    for argument in static_link::arguments(&folder.join("static")) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
}
