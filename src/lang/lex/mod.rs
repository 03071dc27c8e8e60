//! Cuts text into tokens. Nothing is an error here, as the preprocessor may yet skip it.

mod literal;
mod token;

pub(crate) use literal::{FloatWidth, Number, number, unescape};
pub(crate) use token::{Keyword, Name, Names, Punct, Token, TokenKind};

use crate::source::Span;
use crate::source::limits;

/// The tokens of text that needs no preprocessing and starts at position `base`, ending with `Eof`.
pub(crate) fn tokenize(text: &str, base: u32, names: &mut Names) -> Vec<Token> {
    let mut tokens = scan(text, base, names);
    for token in &mut tokens {
        if let TokenKind::Ident(name) = token.kind {
            token.kind = names.word(name);
        }
    }
    tokens
}

/// Like [`tokenize`], but keywords are still identifiers. It stops once it is past the limit on tokens.
pub(crate) fn scan(text: &str, base: u32, names: &mut Names) -> Vec<Token> {
    let mut tokens = Vec::with_capacity(text.len() / 4 + 1);
    let (mut at, mut starts_line) = (0, true);
    loop {
        let start = skip_space(text, at, &mut starts_line);
        let spaced = start > skip_splices(text.as_bytes(), at);
        let goes_on = start < text.len() && tokens.len() <= limits::SOURCE_TOKENS;
        let (kind, length) = if goes_on { token(&text[start..], names) } else { (TokenKind::Eof, 0) };
        at = start + length;
        let span = Span { start: base + start as u32, end: base + at as u32 };
        tokens.push(Token { kind, span, starts_line: starts_line || length == 0, spaced });
        if length == 0 {
            return tokens;
        }
        starts_line = false;
    }
}

/// Steps over *splices*. A splice is a backslash at the end of a line, which joins the next line to it.
fn skip_splices(bytes: &[u8], mut at: usize) -> usize {
    while bytes.get(at) == Some(&b'\\') {
        let blanks = bytes[at + 1..].iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r')).count();
        if bytes.get(at + 1 + blanks) != Some(&b'\n') {
            break;
        }
        at += blanks + 2;
    }
    at
}

fn skip_space(text: &str, mut at: usize, starts_line: &mut bool) -> usize {
    let bytes = text.as_bytes();
    loop {
        match bytes[at..] {
            [b'\n', ..] => (at, *starts_line) = (at + 1, true),
            [b' ' | b'\t' | b'\r' | b'\x0b' | b'\x0c', ..] => at += 1,
            [b'/', b'/', ..] => at = end_of_logical_line(text, at),
            [b'/', b'*', ..] => match text[at + 2..].find("*/") {
                Some(length) => at += length + 4,
                None => return at,
            },
            [b'\\', ..] if skip_splices(bytes, at) > at => at = skip_splices(bytes, at),
            _ => return at,
        }
    }
}

fn end_of_logical_line(text: &str, mut at: usize) -> usize {
    while let Some(length) = text[at..].find('\n') {
        if !text[at..at + length].trim_end_matches([' ', '\t', '\r']).ends_with('\\') {
            return at + length;
        }
        at += length + 1;
    }
    text.len()
}

/// The token that starts `text`, and its length there.
fn token(text: &str, names: &mut Names) -> (TokenKind, usize) {
    let bytes = text.as_bytes();
    let length = token_length(text);
    if bytes[0] != b'"' && skip_splices(bytes, length) == length {
        return (classify(&text[..length], names), length);
    }
    token_across_splices(text, length, names)
}

/// Like [`token`], for one that may go on after a splice. It is cut from a copy with the lines joined, which grows
/// until the token plainly ends inside it.
fn token_across_splices(text: &str, least_length: usize, names: &mut Names) -> (TokenKind, usize) {
    /// How far past a token's end the scanner may look, as for the `....` of `1....2`.
    const LOOKAHEAD: usize = 4;
    let mut joined = String::new();
    // For each byte of the copy, where its character ends in the text.
    let mut ends = Vec::new();
    let (mut at, mut wanted) = (0, least_length + LOOKAHEAD);
    loop {
        while joined.len() < wanted
            && let Some(next) = text[at..].chars().next()
        {
            joined.push(next);
            ends.resize(joined.len(), at + next.len_utf8());
            at = skip_splices(text.as_bytes(), at + next.len_utf8());
        }
        let length = token_length(&joined);
        if length + LOOKAHEAD <= joined.len() || at == text.len() {
            return (classify(&joined[..length], names), ends[length - 1]);
        }
        wanted *= 2;
    }
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    match *bytes {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_length(bytes),
        [first, ..] if is_word_byte(first) => bytes.iter().take_while(|&&byte| is_word_byte(byte)).count(),
        [b'@', b'l', b'l', b'v', b'm', b'.', ..] => {
            1 + bytes[1..].iter().take_while(|&&byte| is_word_byte(byte) || byte == b'.').count()
        }
        [b'(' | b')' | b',' | b';' | b'[' | b']' | b'{' | b'}', ..] => 1,
        [b'"', ..] => quoted_length(bytes).unwrap_or_else(|unclosed| unclosed),
        [b'\'', ..] => quoted_length(&bytes[..bytes.len().min(12)]).unwrap_or(1),
        // A comment that reaches here has no end.
        [b'/', b'*', ..] => text.len(),
        _ if text.get(..3).and_then(Punct::spelled).is_some() => 3,
        _ if text.get(..2).and_then(Punct::spelled).is_some() => 2,
        _ => text.ceil_char_boundary(1),
    }
}

/// Unlike C's, a number ends before the `...` of a range, and `0xe+1` is a sum.
fn number_length(bytes: &[u8]) -> usize {
    let exponents: &[u8] = if matches!(bytes, [b'0', b'x' | b'X', ..]) { b"pP" } else { b"eEdD" };
    let mut at = 1;
    loop {
        match bytes[at..] {
            [b'.', b'.', b'.', b'.', ..] => return at + 1,
            [b'.', b'.', b'.', ..] => return at,
            // Only the first exponent has a sign. A `d` after it is a suffix.
            [b'+' | b'-', b'0'..=b'9', ..]
                if bytes[..at].iter().position(|byte| exponents.contains(byte)) == Some(at - 1) =>
            {
                at += 1;
            }
            [byte, ..] if byte == b'.' || is_word_byte(byte) => at += 1,
            _ => return at,
        }
    }
}

/// The length up to the closing quote or, as an error, up to the end of the line.
fn quoted_length(bytes: &[u8]) -> Result<usize, usize> {
    let mut at = 1;
    loop {
        match bytes[at..] {
            [] | [b'\n', ..] => return Err(at),
            [byte, ..] if byte == bytes[0] => return Ok(at + 1),
            [b'\\', _, ..] => at += 2,
            _ => at += 1,
        }
    }
}

fn classify(text: &str, names: &mut Names) -> TokenKind {
    match *text.as_bytes() {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => TokenKind::Number(names.intern(text)),
        [first, ..] if is_word_byte(first) => TokenKind::Ident(names.intern(text)),
        // The name of an LLVM intrinsic.
        [b'@', _, ..] => TokenKind::Ident(names.intern(text)),
        [b'"', ..] if quoted_length(text.as_bytes()).is_ok() => TokenKind::Str(names.intern(text)),
        [b'/', b'*', ..] => TokenKind::Stray(names.intern("/*")),
        _ => Punct::spelled(text).map_or_else(|| TokenKind::Stray(names.intern(text)), TokenKind::Punct),
    }
}
