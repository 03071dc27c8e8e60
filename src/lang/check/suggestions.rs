//! The error for a name that means nothing, with a guess at what was meant.

use super::Checker;
use super::scopes::Namespace;
use crate::lang::lex::Name;
use crate::lang::stdlib;
use crate::lang::syntax::Ident;
use crate::source::diagnostic::Diagnostic;

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn one word into another.
fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    // Entry `j` of a row is the distance from a prefix of `a` to the first `j` letters of `b`.
    let mut before_previous = vec![0; b.len() + 1];
    let mut previous: Vec<usize> = (0..=b.len()).collect();
    for i in 0..a.len() {
        let mut row = vec![i + 1];
        for j in 0..b.len() {
            let replaced = previous[j] + usize::from(!a[i].eq_ignore_ascii_case(&b[j]));
            let (deleted, inserted) = (previous[j + 1] + 1, row[j] + 1);
            let mut least = replaced.min(deleted).min(inserted);
            let is_swap = i > 0 && j > 0 && a[i] == b[j - 1] && a[i - 1] == b[j];
            if is_swap {
                least = least.min(before_previous[j - 1] + 1);
            }
            row.push(least);
        }
        before_previous = std::mem::replace(&mut previous, row);
    }
    previous[b.len()]
}

/// Adds the nearest of `known` to an error about `word`, if one is near.
pub(super) fn suggest<'k>(error: Diagnostic, word: &str, known: impl Iterator<Item = &'k str>) -> Diagnostic {
    const LONGEST_WORD: usize = 64;
    if word.len() > LONGEST_WORD {
        return error;
    }
    let most_edits = (word.len() + 1) / 3;
    let of_similar_length = known.filter(|other| other.len().abs_diff(word.len()) <= most_edits);
    match of_similar_length.map(|other| (edit_distance(word.as_bytes(), other.as_bytes()), other)).min() {
        Some((edits, nearest)) if edits <= most_edits => error.help(format!("did you mean `{nearest}`?")),
        _ => error,
    }
}

/// What to write for a type of C that ISPC does not have.
fn advice_for_c_type(word: &str) -> Option<&'static str> {
    Some(match word {
        "char" | "int8_t" | "uint8_t" => "write `int8` or `uint8`",
        "short" | "int16_t" | "uint16_t" => "write `int16` or `uint16`",
        "int32_t" | "uint32_t" => "write `int32` or `uint32`",
        "long" | "int64_t" | "uint64_t" => "write `int64` or `uint64`",
        "union" => "ISPC has no unions; cast a pointer, or use `intbits` and `floatbits`",
        "volatile" => "ISPC has no `volatile`",
        _ => return None,
    })
}

impl Checker<'_> {
    /// Whether a value or a function of this name is declared, but too late for the template that is being checked.
    fn is_declared_later(&self, name: Name) -> bool {
        self.has_later_overload(name) || self.scopes.has_only_later_value(name)
    }

    /// Adds advice to an error about a name, if a declaration that comes later in the file may be what was meant.
    pub(super) fn mention_later_declaration(&self, error: Diagnostic, name: Name) -> Diagnostic {
        if !self.is_declared_later(name) {
            return error;
        }
        error.help(format!("a template does not see the `{}` that is declared later; move it up", &self.names[name]))
    }

    pub(super) fn report_unknown(&mut self, namespace: Namespace, ident: Ident) {
        /// Past this many errors, the search for a near name is not worth its time.
        const SUGGESTIONS: usize = 20;
        if self.may_lack_declarations {
            return;
        }
        let word = &self.names[ident.name];
        let is_value = namespace == Namespace::Value;
        let error =
            Diagnostic::error(ident.span, format!("unknown {} `{word}`", if is_value { "name" } else { "type" }));
        let declared = || self.scopes.visible(namespace).map(|name| &self.names[name]);
        let error = match advice_for_c_type(word) {
            Some(advice) => error.help(advice),
            None if self.diagnostics.error_count() > SUGGESTIONS => error,
            None if self.is_declared_later(ident.name) => self.mention_later_declaration(error, ident.name),
            None if is_value && self.scopes.find(Namespace::Type, ident.name).is_some() => {
                error.note("this is the name of a type, and a value is needed here")
            }
            None if is_value => {
                let functions = self.overloads.keys().map(|&name| &self.names[name]);
                let builtin = stdlib::names().chain(["programIndex", "programCount", "assert", "assume"]);
                suggest(error, word, declared().chain(functions).chain(builtin.map(|name| -> &str { name })))
            }
            None => suggest(
                error,
                word,
                declared().chain(["float", "double", "int", "uint", "bool", "void", "uniform", "varying"]),
            ),
        };
        self.report(error);
    }
}
