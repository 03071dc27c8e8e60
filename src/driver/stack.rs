//! Finds the front end a stack that is deep enough, as it recurses on the source's nesting.

use crate::lang::lex::{Keyword, Punct, Token, TokenKind};

/// Enough for the deepest nesting that the limits allow. Only what is touched is ever committed.
const DEEP_STACK: usize = 256 << 20;
/// Nesting for which a small part of any thread's stack is enough.
const SHALLOW: usize = if cfg!(debug_assertions) { 40 } else { 200 };

/// Runs `work` on this thread if the tokens cannot make it go deep, and on one of its own if they might.
pub(super) fn with_room_for<T: Send>(tokens: &[Token], work: impl FnOnce() -> T + Send) -> std::io::Result<T> {
    if is_shallow(tokens) {
        return Ok(work());
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(DEEP_STACK).spawn_scoped(scope, work)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Each level of nesting takes a keyword or a punctuator, and all have ended when their statement has.
fn is_shallow(tokens: &[Token]) -> bool {
    let (mut depth, mut outer) = (0, Vec::new());
    tokens.windows(2).all(|pair| {
        let goes_on = matches!(pair[1].kind, TokenKind::Keyword(Keyword::Else | Keyword::While));
        match pair[0].kind {
            TokenKind::Keyword(Keyword::Template) => return false,
            TokenKind::Punct(Punct::LParen | Punct::LBracket | Punct::LBrace) => {
                depth += 1;
                outer.push(depth);
            }
            TokenKind::Punct(Punct::RParen | Punct::RBracket) => depth = outer.pop().unwrap_or(depth),
            TokenKind::Punct(Punct::RBrace) => {
                let opened = outer.pop().unwrap_or(depth);
                depth = if goes_on { opened } else { outer.last().copied().unwrap_or(0) };
            }
            TokenKind::Punct(Punct::Semicolon) if !goes_on => depth = outer.last().copied().unwrap_or(0),
            TokenKind::Punct(_) | TokenKind::Keyword(_) | TokenKind::Pragma(_) => depth += 1,
            _ => {}
        }
        depth < SHALLOW
    })
}
