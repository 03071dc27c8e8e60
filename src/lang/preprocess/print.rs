//! Preprocessed tokens as text, for `-E`.

use super::expand::quote;
use crate::lang::lex::{Names, Token, TokenKind};
use crate::source::SourceMap;

/// Up to this many lines with nothing on them are printed as such, not as a line marker.
const BLANK_LINES: u32 = 8;

/// Text that gives the same tokens on the same lines when it is compiled.
pub(crate) fn print(tokens: &[Token], names: &Names, sources: &SourceMap) -> String {
    let mut text = String::new();
    let (mut file, mut line, mut previous_end) = ("", 0, 0);
    for token in tokens.iter().filter(|token| token.kind != TokenKind::Eof) {
        let spelling = token.kind.text(names);
        let begins_line = token.starts_line || text.ends_with('\n');
        if begins_line && let Some(place) = sources.locate(token.span.start) {
            if place.file == file && (line..=line + BLANK_LINES).contains(&place.line) {
                text.extend((line..place.line).map(|_| '\n'));
            } else {
                end_line(&mut text);
                text += &format!("# {} {}\n", place.line, quote(place.file));
            }
            (file, line) = (place.file, place.line);
            text.extend((1..place.column.min(100)).map(|_| ' '));
        } else if token.spaced || token.span.start != previous_end && could_join(&text, spelling) {
            text.push(' ');
        }
        if let TokenKind::Pragma(_) = token.kind {
            text.truncate(text.trim_end_matches(' ').len());
            line += 1 + u32::from(end_line(&mut text));
            text += &format!("#pragma {spelling}\n");
        } else {
            text += spelling;
        }
        previous_end = token.span.end;
    }
    end_line(&mut text);
    text
}

/// Ends the last line if it is open, and says whether it was.
fn end_line(text: &mut String) -> bool {
    let open = !text.is_empty() && !text.ends_with('\n');
    if open {
        text.push('\n');
    }
    open
}

/// Whether a token could be read as part of the one before it.
fn could_join(before: &str, after: &str) -> bool {
    let in_word = |c: char| c.is_alphanumeric() || "_.".contains(c);
    let in_operator = |c: char| "+-*/%<>=!&|^#".contains(c);
    before.ends_with(in_word) && after.starts_with(in_word)
        || before.ends_with(in_operator) && after.starts_with(in_operator)
}
