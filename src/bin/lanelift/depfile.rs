//! Lists of the files that a compilation read, for build tools.

use std::path::Path;

/// A rule as make, ninja and CMake read it. Its targets are in make's syntax already.
pub fn make_rule(targets: &[u8], files: &[&Path]) -> Vec<u8> {
    let files: Vec<_> = files.iter().map(|file| escape(file)).collect();
    [targets.into(), b": ".into(), files.join(&b" \\\n "[..]), b"\n".into()].concat()
}

/// One bare path to a line.
pub fn list(files: &[&Path]) -> Vec<u8> {
    files.iter().flat_map(|file| [file.as_os_str().as_encoded_bytes(), b"\n"].concat()).collect()
}

/// A path as one word of a rule.
pub fn escape(path: &Path) -> Vec<u8> {
    let mut escaped = Vec::new();
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'$' => escaped.push(b'$'),
            // Backslashes stand for themselves, except before what one escapes.
            b' ' | b'\t' | b'#' | b'\n' => {
                let backslashes = escaped.iter().rev().take_while(|&&earlier| earlier == b'\\').count();
                escaped.resize(escaped.len() + backslashes + 1, b'\\');
            }
            _ => {}
        }
        escaped.push(byte);
    }
    escaped
}
