//! The library and the command, as their users meet them.

mod arm;
mod bounds;
mod builder;
#[cfg(all(feature = "cli", unix))]
mod command;
mod cranelift;
#[cfg(target_os = "linux")]
mod debugger;
mod failures;
mod float_mode;
mod fuzz;
mod imports;
mod jit;
#[cfg(unix)]
mod large_arrays;
mod library;
mod limits;
#[cfg(all(feature = "cli", unix))]
mod linking;
mod math;
mod ordinary_files;
#[cfg(all(feature = "cli", unix))]
mod outputs;
#[cfg(all(feature = "cli", unix))]
mod running;
mod scalar_loops;
#[path = "../shared/seeds.rs"]
mod seeds;
mod shared_data;
mod signatures;
#[cfg(all(target_arch = "x86_64", unix))]
mod sse_headers;
mod tasks;
mod tiles;
mod uniform_code;
mod widening;

use seeds::seeds;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The target with this gang that every processor of the host's architecture runs.
fn baseline(gang: &str) -> lanelift::Target {
    let instruction_set = if cfg!(target_arch = "aarch64") { "neon" } else { "sse2" };
    format!("{instruction_set}-{gang}").parse().unwrap()
}

/// Checks that something failed, with a message that holds each of the pieces.
#[track_caller]
fn assert_error<T, E: std::fmt::Display>(outcome: std::result::Result<T, E>, pieces: &[&str]) {
    let message = outcome.err().map_or("no error".into(), |error| error.to_string());
    assert!(pieces.iter().all(|piece| message.contains(piece)), "wanted {pieces:?}, and got {message:.2000}");
}
