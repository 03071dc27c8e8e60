//! The seeds of a random check, for the unit tests and for the test programs.

use std::ops::Range;

/// Those that `LANELIFT_SEEDS=first..end` asks for, or else the first `count`.
pub(crate) fn seeds(count: u64) -> Range<u64> {
    let Ok(text) = std::env::var("LANELIFT_SEEDS") else { return 0..count };
    let parse = || {
        let (first, end) = text.split_once("..")?;
        Some(first.parse().ok()?..end.parse().ok()?)
    };
    parse().expect("LANELIFT_SEEDS is a range, such as 0..100")
}
