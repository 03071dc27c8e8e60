//! The standard library: ISPC source, indexed by name when the crate is built.
//!
//! The `.ispc` files beside this one hold it; `build/library.rs` says how they are expanded over types.

use super::MathLibrary;
use std::ops::Range;

/// A range of the library's text.
#[derive(Clone, Copy)]
struct Text(u32, u32);

impl Text {
    fn get(self) -> &'static str {
        &TEXT[self.0 as usize..self.1 as usize]
    }
}

/// One definition of a library function, as text that needs no preprocessing.
pub(crate) struct Overload {
    head: Text,
    body: Text,
}

impl Overload {
    /// The declaration, up to the body's opening brace.
    pub(crate) fn head(&self) -> &'static str {
        self.head.get()
    }

    /// The body, with its braces.
    pub(crate) fn body(&self) -> &'static str {
        self.body.get()
    }
}

include!(concat!(env!("OUT_DIR"), "/stdlib_index.rs"));

/// The types that the library's functions and their callers need.
pub(crate) const PRELUDE: &str = "struct RNGState { unsigned int z1, z2, z3, z4; };";

fn find(name: &str) -> Option<&'static [Overload]> {
    let found = &INDEX[INDEX.binary_search_by_key(&name, |(name, _)| name.get()).ok()?].1;
    Some(&OVERLOADS[found.start.into()..found.end.into()])
}

pub(crate) fn overloads(name: &str, math: MathLibrary) -> &'static [Overload] {
    let from_system = (math == MathLibrary::System).then(|| find(&format!("__system_{name}")));
    from_system.flatten().or_else(|| find(name)).unwrap_or_default()
}

/// The names that users may call.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    INDEX.iter().map(|(name, _)| name.get()).filter(|name| !name.starts_with("__"))
}

/// A header that `#include` finds with no search path.
pub(crate) fn header(name: &str) -> Option<&'static str> {
    match name {
        "amx.isph" => Some(include_str!("amx.isph")),
        "intrinsics/emmintrin.isph" => Some(include_str!("intrinsics/emmintrin.isph")),
        "intrinsics/xmmintrin.isph" => Some(include_str!("intrinsics/xmmintrin.isph")),
        "short_vec.isph" => Some(include_str!("short_vec.isph")),
        // All that these declare is always in scope.
        "stdlib.isph" | "core.isph" => Some(""),
        _ => None,
    }
}
