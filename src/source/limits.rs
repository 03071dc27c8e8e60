//! How much text the compiler takes. `docs/limits.md` states each limit, and a test passes each.

/// The bytes of a source file with all that it includes.
pub(crate) const SOURCE_BYTES: usize = 16 << 20;
/// The tokens of a source file with all that it includes.
pub(crate) const SOURCE_TOKENS: usize = 4 << 20;
/// Files that are open at once through `#include`.
pub(crate) const INCLUDE_DEPTH: usize = 200;
/// Files that are read in all, not counting those that a guard or `#pragma once` skips.
pub(crate) const INCLUDES: usize = 20_000;
/// Macro calls inside one another's arguments, and parentheses in an `#if`.
pub(crate) const MACRO_DEPTH: usize = 200;
/// Tokens that all macro calls together take and give.
pub(crate) const MACRO_TOKENS: usize = 8 << 20;
/// Positions in the source map, of which each macro call takes as many as its body has bytes.
pub(crate) const POSITIONS: u32 = 1 << 31;
