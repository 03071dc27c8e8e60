//! What the fuzzers of `fuzz/` do with each input. None may panic, hang, or meet an internal error.

use lanelift::{Compiler, Error, Source, Target};

fn source(name: &str, bytes: &[u8]) -> Source {
    Source::read(name, bytes).expect("a slice can be read")
}

/// The input's length chooses the target, so that a failure can be repeated.
fn compiler(bytes: &[u8]) -> Compiler {
    let target = Target::all().nth(bytes.len() % Target::all().count()).expect("there are targets");
    Compiler::new().target(target).verify(true)
}

fn check_error(error: &Error) {
    let text = error.to_string();
    assert!(!error.diagnostics().iter().any(|diagnostic| diagnostic.message().starts_with("internal error")), "{text}");
}

pub fn preprocessor(bytes: &[u8]) {
    match compiler(bytes).preprocess(source("input.ispc", bytes)) {
        Ok(output) => output.report.warnings().iter().for_each(|warning| _ = warning.to_string()),
        Err(error) => check_error(&error),
    }
}

/// What the front end accepts must also be well-formed IR, which reads back.
pub fn front_end(bytes: &[u8]) {
    match compiler(bytes).clif(source("input.ispc", bytes)) {
        Ok((text, _)) if text.len() < 1 << 20 => _ = compiler(bytes).clif(Source::clif(text)).expect("IR reads back"),
        Ok(_) => {}
        Err(error) => check_error(&error),
    }
}

pub fn clif(bytes: &[u8]) {
    compiler(bytes).compile(source("input.clif", bytes)).err().iter().for_each(check_error);
}
