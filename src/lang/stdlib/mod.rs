//! The standard library: ISPC source, indexed by name when the crate is built.
//!
//! The `.ispc` files beside this one hold it; `build.rs` says how they are expanded over types.

/// One definition of a library function, as text that needs no preprocessing.
pub(crate) struct Overload {
    /// The declaration, up to the body's opening brace.
    pub(crate) head: &'static str,
    /// The body, with its braces.
    pub(crate) body: &'static str,
}

/// The types and tables that the library's functions and their callers need.
pub(crate) const PRELUDE: &str = include_str!("prelude.ispc");

/// Every function's definitions, sorted by name.
static INDEX: &[(&str, &[Overload])] = &[];

pub(crate) fn overloads(name: &str) -> &'static [Overload] {
    INDEX.binary_search_by_key(&name, |&(name, _)| name).map_or(&[], |found| INDEX[found].1)
}

/// The names that users may call.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    INDEX.iter().map(|&(name, _)| name).filter(|name| !name.starts_with("__"))
}

/// A header that `#include` finds with no search path.
pub(crate) fn header(name: &str) -> Option<&'static str> {
    match name {
        "short_vec.isph" => Some(include_str!("short_vec.isph")),
        // All that these declare is always in scope.
        "stdlib.isph" | "core.isph" => Some(""),
        _ => None,
    }
}
