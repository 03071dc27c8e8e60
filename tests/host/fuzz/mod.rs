//! A seeded slice of each fuzzer: filetests as they are, and with pieces cut out and moved about.

mod bodies;

use crate::Result;
use std::path::Path;

/// Runs `body` on each filetest with that extension, and on so many changed copies.
fn mutate(extension: &str, copies: usize, body: fn(&[u8])) -> Result {
    let folders = Path::new(env!("CARGO_MANIFEST_DIR")).join("filetests").read_dir()?;
    let files = folders.flatten().filter_map(|folder| folder.path().read_dir().ok()).flatten().flatten();
    let paths: Vec<_> =
        files.map(|file| file.path()).filter(|path| path.extension().is_some_and(|e| e == extension)).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let original = std::fs::read(&path)?;
        let mut rng = fastrand::Rng::with_seed(original.len() as u64);
        let mut below = |bound: usize| rng.usize(..bound);
        for copy in 0..=copies {
            let mut text = original.clone();
            for _ in 0..copy.min(1 + copy % 3) {
                let (from, to) = (below(original.len()), below(text.len()));
                let piece = &original[from..original.len().min(from + below(12))];
                text.splice(to..text.len().min(to + below(12)), piece.iter().copied());
            }
            let outcome = std::panic::catch_unwind(|| body(&text));
            outcome
                .map_err(|_| format!("on this change of {}:\n{}", path.display(), String::from_utf8_lossy(&text)))?;
        }
    }
    Ok(())
}

#[test]
fn preprocessor() -> Result {
    mutate("ispc", 10, bodies::preprocessor)
}

#[test]
fn front_end() -> Result {
    mutate("ispc", 10, bodies::front_end)
}

#[test]
fn clif() -> Result {
    mutate("clif", 30, bodies::clif)
}
