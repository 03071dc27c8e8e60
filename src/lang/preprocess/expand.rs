//! Replaces the uses of macros.

use super::define::{Definition, Macro, Part};
use super::{Flow, Preprocessor, is_punct, predefined};
use crate::lang::lex::{Name, Punct, Token, TokenKind};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use crate::source::limits;

/// A token on its way through expansion.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub(super) token: Token,
    /// It named a macro inside that macro's own expansion, and so is never replaced.
    hidden: bool,
}

impl From<Token> for Piece {
    fn from(token: Token) -> Self {
        Self { token, hidden: false }
    }
}

pub(super) enum Pending {
    Piece(Piece),
    /// Lies below a macro's expansion. When it is reached, the macro is no longer hidden.
    EndOf(Name),
}

/// One use of a macro.
struct Call {
    arguments: Vec<Vec<Piece>>,
    /// Each argument with its own macros expanded, once the body has needed that.
    expanded: Vec<Option<Vec<Piece>>>,
    variadic: bool,
    /// Takes a position in the body to its position in this expansion.
    shift: u32,
}

impl Preprocessor<'_> {
    /// The next token that is not the use of a macro.
    pub(super) fn next_expanded(&mut self) -> Flow<Piece> {
        loop {
            let piece = self.next_marked()?;
            let TokenKind::Ident(name) = piece.token.kind else { return Ok(piece) };
            let Some(meaning) = self.macros[name].clone().filter(|_| !piece.hidden) else { return Ok(piece) };
            let text = match &*meaning {
                Macro::Text(definition) if definition.arity.is_some() && !self.parenthesis_follows() => {
                    return Ok(piece);
                }
                Macro::Text(definition) => {
                    self.expand(name, piece.token, definition)?;
                    continue;
                }
                Macro::Pragma if self.argument_depth == 0 => {
                    self.pragma_operator(piece.token.span)?;
                    continue;
                }
                Macro::Pragma | Macro::HasInclude => return Ok(piece),
                Macro::File => quote(self.sources.locate(piece.token.span.start).map_or("", |place| place.file)),
                Macro::Line => self.sources.locate(piece.token.span.start).map_or(0, |place| place.line).to_string(),
                Macro::Date => quote(&predefined::date_and_time().0),
                Macro::Time => quote(&predefined::date_and_time().1),
                Macro::Counter => {
                    self.counter += 1;
                    (self.counter - 1).to_string()
                }
            };
            self.count_tokens(text.len(), piece.token.span)?;
            let kind = if text.starts_with('"') { TokenKind::Str } else { TokenKind::Number };
            return Ok(Token { kind: kind(self.names.intern(&text)), ..piece.token }.into());
        }
    }

    /// The next token, marked if it names a hidden macro.
    fn next_marked(&mut self) -> Flow<Piece> {
        let mut piece = self.next()?;
        piece.hidden |= matches!(piece.token.kind, TokenKind::Ident(name) if self.hidden[name]);
        Ok(piece)
    }

    fn parenthesis_follows(&mut self) -> bool {
        loop {
            match self.pending.last() {
                Some(Pending::Piece(piece)) => return is_punct(piece.token, Punct::LParen),
                Some(&Pending::EndOf(name)) => self.hidden[name] = false,
                None => return is_punct(self.file().peek(), Punct::LParen),
            }
            self.pending.pop();
        }
    }

    fn pragma_operator(&mut self, span: Span) -> Flow {
        let operand = if self.parenthesis_follows() { self.arguments(span, Some(1))?.0 } else { Vec::new() };
        let operand = self.expand_all(&operand.concat(), span)?;
        let [Piece { token: Token { kind: TokenKind::Str(text), .. }, .. }] = operand[..] else {
            return self.stop(Diagnostic::error(span, "`_Pragma` needs a string in parentheses"));
        };
        let quoted = &self.names[text];
        let text = quoted[1..quoted.len() - 1].replace("\\\"", "\"").replace("\\\\", "\\");
        let line = self.scan(&text, span);
        self.pragma(&line, span)
    }

    /// Counts tokens against the limit, so that no macro runs away.
    fn count_tokens(&mut self, tokens: usize, span: Span) -> Flow {
        self.macro_tokens += tokens;
        if self.macro_tokens <= limits::MACRO_TOKENS && self.sources.size() < limits::POSITIONS {
            return Ok(());
        }
        let message = format!("macros expand past the limit of {} tokens", limits::MACRO_TOKENS);
        self.stop(Diagnostic::error(self.sources.outermost(span), message))
    }

    /// Reads a call's arguments, and gives the span of the whole call.
    /// With `most` arguments, the last one takes all further commas, as `...` does.
    fn arguments(&mut self, name: Span, most: Option<usize>) -> Flow<(Vec<Vec<Piece>>, Span)> {
        self.next()?;
        let (mut arguments, mut argument, mut depth) = (Vec::new(), Vec::new(), 0);
        loop {
            let piece = self.next_marked()?;
            self.count_tokens(1, name)?;
            match piece.token.kind {
                TokenKind::Eof => return self.stop(Diagnostic::error(name, "this macro call has no closing `)`")),
                TokenKind::Punct(Punct::RParen) if depth == 0 => {
                    arguments.push(argument);
                    return Ok((arguments, name.to(piece.token.span)));
                }
                TokenKind::Punct(Punct::Comma) if depth == 0 && most != Some(arguments.len() + 1) => {
                    arguments.push(std::mem::take(&mut argument));
                    continue;
                }
                TokenKind::Punct(Punct::LParen) => depth += 1,
                TokenKind::Punct(Punct::RParen) => depth -= 1,
                _ => {}
            }
            argument.push(piece);
        }
    }

    /// Replaces the use of a macro whose name has been read.
    fn expand(&mut self, name: Name, token: Token, definition: &Definition) -> Flow {
        let (mut arguments, mut span) = (Vec::new(), token.span);
        if let Some(arity) = definition.arity {
            (arguments, span) = self.arguments(span, definition.variadic.then_some(arity))?;
            if arity == 0 && arguments.len() == 1 && arguments[0].is_empty() {
                arguments.clear();
            } else if definition.variadic && arguments.len() + 1 == arity {
                arguments.push(Vec::new());
            }
            if arguments.len() != arity {
                let (name, given, plural) = (&self.names[name], arguments.len(), if arity == 1 { "" } else { "s" });
                let message = format!("the macro `{name}` takes {arity} argument{plural}, but is given {given}");
                self.diagnostics.push(Diagnostic::error(span, message).label(definition.name, "it is defined here"));
                return Ok(());
            }
        }
        self.count_tokens(2, span)?;
        let (Some((first, _)), Some((last, _))) = (definition.body.first(), definition.body.last()) else {
            return Ok(());
        };
        let body = first.span.to(last.span);
        let shift = self.sources.add_expansion(body, span) - body.start;
        let mut call = Call { expanded: vec![None; arguments.len()], arguments, variadic: definition.variadic, shift };
        let mut pieces = self.substitute(&definition.body, &mut call)?;
        if let Some(first) = pieces.first_mut() {
            first.token = Token { starts_line: token.starts_line, spaced: token.spaced, ..first.token };
        }
        self.hidden[name] = true;
        self.pending.push(Pending::EndOf(name));
        self.pending.extend(pieces.into_iter().rev().map(Pending::Piece));
        Ok(())
    }

    /// A macro's body with its arguments put in, and `#` and `##` applied.
    fn substitute(&mut self, body: &[(Token, Part)], call: &mut Call) -> Flow<Vec<Piece>> {
        let mut pieces: Vec<Piece> = Vec::with_capacity(body.len());
        // Where the pieces begin that a `##` would paste onto. There may be none, as an argument may be empty.
        let mut left_start = 0;
        let mut at = 0;
        while at < body.len() {
            let follows_paste = matches!(body[at], (_, Part::Paste));
            if follows_paste {
                at += 1;
            }
            let Some(&(token, part)) = body.get(at) else { break };
            let precedes_paste = matches!(body.get(at + 1), Some((_, Part::Paste)));
            let start = pieces.len();
            at += self.operand(&body[at..], follows_paste || precedes_paste, call, &mut pieces)?;
            self.count_tokens(pieces.len() - start + 1, call.relocate(token).span)?;
            if let Some(first) = pieces.get_mut(start) {
                first.token = Token { starts_line: false, spaced: token.spaced, ..first.token };
            }
            if !follows_paste {
                left_start = start;
            } else if left_start < start {
                let is_variadic_part = call.variadic && part == Part::Parameter(call.arguments.len() - 1);
                self.paste_at(&mut pieces, start, is_variadic_part)?;
            }
        }
        Ok(pieces)
    }

    /// Applies a `##` whose right operand is the pieces from `start` on, and whose left one is not empty.
    fn paste_at(&mut self, pieces: &mut Vec<Piece>, start: usize, is_variadic_part: bool) -> Flow {
        let (left, right_is_empty) = (pieces[start - 1].token, start == pieces.len());
        if is_variadic_part && is_punct(left, Punct::Comma) {
            // As in GNU C, `, ## __VA_ARGS__` pastes nothing, but drops the comma when there is nothing after it.
            if right_is_empty {
                pieces.pop();
            }
        } else if !right_is_empty {
            let right = pieces.remove(start).token;
            pieces[start - 1] = self.paste(left, right)?.into();
        }
        Ok(())
    }

    /// Adds what the start of `body` stands for, and says how many of its tokens that was. An operand of `#` or `##` is
    /// `raw`: the macros in its argument are not expanded first.
    fn operand(&mut self, body: &[(Token, Part)], raw: bool, call: &mut Call, pieces: &mut Vec<Piece>) -> Flow<usize> {
        let (written, part) = body[0];
        let token = call.relocate(written);
        match part {
            Part::Itself | Part::Paste => pieces.push(token.into()),
            Part::Parameter(number) if raw => pieces.extend(&call.arguments[number]),
            Part::Parameter(number) => pieces.extend(self.expanded_argument(call, number, token.span)?),
            Part::Optional(length) => {
                if !self.expanded_argument(call, call.arguments.len() - 1, token.span)?.is_empty() {
                    pieces.extend(self.substitute(&body[2..length], call)?);
                }
                return Ok(length + 1);
            }
            Part::Stringize => {
                let mut operand = Vec::new();
                let length = self.operand(&body[1..], true, call, &mut operand)?;
                let text = quote(&self.spell(operand.iter().map(|piece| piece.token)));
                self.count_tokens(text.len() / 4, token.span)?;
                pieces.push(Token { kind: TokenKind::Str(self.names.intern(&text)), ..token }.into());
                return Ok(length + 1);
            }
        }
        Ok(1)
    }

    fn expanded_argument<'c>(&mut self, call: &'c mut Call, number: usize, span: Span) -> Flow<&'c [Piece]> {
        Ok(match &mut call.expanded[number] {
            Some(known) => known,
            unknown => unknown.insert(self.expand_all(&call.arguments[number], span)?),
        })
    }

    fn paste(&mut self, left: Token, right: Token) -> Flow<Token> {
        let text = [self.text(left), self.text(right)].concat();
        self.count_tokens(text.len() / 4, left.span)?;
        match self.scan(&text, left.span)[..] {
            [Token { kind, .. }] => Ok(Token { kind, ..left }),
            _ => {
                self.diagnostics.error(left.span, format!("pasting gives `{text}`, which is not one token"));
                Ok(left)
            }
        }
    }

    /// Expands tokens on their own, with nothing after them.
    fn expand_all(&mut self, pieces: &[Piece], span: Span) -> Flow<Vec<Piece>> {
        if self.argument_depth > limits::MACRO_DEPTH {
            let message = format!("macro calls are nested past the limit of {}", limits::MACRO_DEPTH);
            return self.stop(Diagnostic::error(self.sources.outermost(span), message));
        }
        self.argument_depth += 1;
        let mut expanded = Vec::with_capacity(pieces.len());
        self.push_line(pieces.iter().copied(), span);
        loop {
            let piece = self.next_expanded()?;
            if piece.token.kind == TokenKind::Eof {
                self.argument_depth -= 1;
                return Ok(expanded);
            }
            expanded.push(piece);
        }
    }

    /// Makes these the next tokens, followed by an `Eof`.
    pub(super) fn push_line(&mut self, pieces: impl DoubleEndedIterator<Item = Piece>, span: Span) {
        let end = Token { kind: TokenKind::Eof, span, starts_line: true, spaced: false };
        self.pending.extend(pieces.chain([end.into()]).rev().map(Pending::Piece));
    }

    pub(super) fn expand_line(&mut self, line: &[Token]) -> Flow<Vec<Token>> {
        let pieces: Vec<Piece> = line.iter().map(|&token| token.into()).collect();
        let span = line.first().map_or(Span::NONE, |token| token.span);
        Ok(self.expand_all(&pieces, span)?.into_iter().map(|piece| piece.token).collect())
    }
}

impl Call {
    /// A token of the macro's body, at its position in this expansion.
    fn relocate(&self, token: Token) -> Token {
        Token { span: Span { start: token.span.start + self.shift, end: token.span.end + self.shift }, ..token }
    }
}

pub(super) fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}
