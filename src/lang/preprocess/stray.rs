//! The errors for text that is no token of the language.

use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// Characters that word processors and web pages put in place of those that were typed: the characters, their name, and
/// what to write instead.
const LOOK_ALIKES: &[(&str, &str, &str)] = &[
    ("\u{201c}\u{201d}\u{201e}", "a typographic quote", "a plain `\"`"),
    ("\u{2018}\u{2019}", "a typographic quote", "a plain `\"` around text"),
    ("\u{a0}\u{202f}", "a no-break space", "a plain space"),
    ("\u{2002}\u{2003}\u{2009}\u{3000}", "a typographic space", "a plain space"),
    ("\u{200b}\u{200c}\u{200d}\u{feff}", "an invisible character", "nothing"),
    ("\u{2013}\u{2014}\u{2212}", "a typographic dash", "a plain `-`"),
    ("\u{2026}", "a typographic ellipsis", "three dots"),
    ("\u{d7}", "a multiplication sign", "`*`"),
];

pub(super) fn error(text: &str, span: Span) -> Diagnostic {
    let first = text.chars().next().unwrap_or_default();
    let code = format!("U+{:04X}", u32::from(first));
    if let Some((_, name, plain)) = LOOK_ALIKES.iter().find(|(characters, ..)| characters.contains(first)) {
        return Diagnostic::error(span, format!("{name} ({code}) cannot stand in code")).help(format!("write {plain}"));
    }
    match first {
        '/' => Diagnostic::error(Span { end: span.start + 2, ..span }, "this comment has no closing `*/`"),
        '"' => Diagnostic::error(span, "this string has no closing quote"),
        '\'' => Diagnostic::error(span, "ISPC has no character constants").help("write the character's number"),
        '\u{fffd}' => Diagnostic::error(span, "bytes that are not UTF-8 can stand only in a comment"),
        _ => Diagnostic::error(span, format!("the character `{}` ({code}) cannot stand in code", first.escape_debug())),
    }
}
