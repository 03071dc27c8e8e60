//! The value of an `#if`.

use super::define::Macro;
use super::{Flow, Preprocessor, is_punct};
use crate::lang::lex::{self, Names, Number, Punct, Token, TokenKind};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;
use crate::source::limits;

impl Preprocessor<'_> {
    pub(super) fn evaluate(&mut self, line: &[Token], span: Span) -> Flow<bool> {
        let tokens = self.expand_condition(line, Span { start: span.end - 1, ..span })?;
        let mut parser = Parser { tokens: &tokens, names: self.names, depth: 0 };
        let value = parser.conditional(true).and_then(|value| match parser.tokens[0].kind {
            TokenKind::Eof => Ok(value),
            _ => Err(parser.expected("an operator")),
        });
        match value {
            Ok(value) => Ok(value.bits != 0),
            Err(error) => {
                self.diagnostics.push(error);
                Ok(false)
            }
        }
    }

    /// The line with macros, `defined` and `__has_include` replaced, ending with `Eof`.
    fn expand_condition(&mut self, line: &[Token], end: Span) -> Flow<Vec<Token>> {
        self.push_line(line.iter().map(|&token| token.into()), end);
        let mut tokens = Vec::new();
        loop {
            let mut token = self.next_expanded()?.token;
            if let TokenKind::Ident(name) = token.kind {
                let holds = match self.macros[name].as_deref() {
                    Some(Macro::HasInclude) => self.has_include_operator(token.span)?,
                    _ => &self.names[name] == "defined" && self.defined_operator(token.span)?,
                };
                token.kind = TokenKind::Number(self.names.intern(if holds { "1" } else { "0" }));
            }
            tokens.push(token);
            if token.kind == TokenKind::Eof {
                return Ok(tokens);
            }
        }
    }

    fn defined_operator(&mut self, span: Span) -> Flow<bool> {
        let first = self.next()?.token;
        let enclosed = is_punct(first, Punct::LParen);
        let operand = if enclosed { self.next()?.token } else { first };
        if let TokenKind::Ident(name) = operand.kind
            && (!enclosed || is_punct(self.next()?.token, Punct::RParen))
        {
            return Ok(self.macros[name].is_some());
        }
        self.stop(Diagnostic::error(span, "`defined` needs the name of a macro"))
    }

    fn has_include_operator(&mut self, span: Span) -> Flow<bool> {
        let mut operand: Vec<Token> = Vec::new();
        while !operand.last().is_some_and(|&last| is_punct(last, Punct::RParen) || last.kind == TokenKind::Eof) {
            operand.push(self.next_expanded()?.token);
        }
        let is_closed = is_punct(operand[operand.len() - 1], Punct::RParen);
        match self.header_name(&operand[1..]) {
            Some((name, quoted)) if is_closed => Ok(self.has_include(&name, quoted)),
            _ => self.stop(Diagnostic::error(span, "`__has_include` needs a \"file\" or a <file> in parentheses")),
        }
    }
}

#[derive(Clone, Copy)]
struct Integer {
    bits: i64,
    unsigned: bool,
}

impl From<bool> for Integer {
    fn from(truth: bool) -> Self {
        Self { bits: truth.into(), unsigned: false }
    }
}

/// Evaluates as it parses. An operand that `&&`, `||` or `?:` skips is not `live`, and may divide by zero.
struct Parser<'a> {
    tokens: &'a [Token],
    names: &'a Names,
    depth: usize,
}

type Parsed = Result<Integer, Diagnostic>;

/// The binary operators, from the loosest to the tightest.
const PRECEDENCE: &[&[Punct]] = {
    use Punct::*;
    &[
        &[OrOr],
        &[AndAnd],
        &[Or],
        &[Caret],
        &[And],
        &[EqEq, NotEq],
        &[Less, Greater, LessEq, GreaterEq],
        &[Shl, Shr],
        &[Plus, Minus],
        &[Star, Slash, Percent],
    ]
};

impl Parser<'_> {
    fn eat(&mut self, punct: Punct) -> bool {
        let found = is_punct(self.tokens[0], punct);
        if found {
            self.tokens = &self.tokens[1..];
        }
        found
    }

    fn expected(&self, what: &str) -> Diagnostic {
        Diagnostic::error(self.tokens[0].span, format!("expected {what} in this condition"))
    }

    fn nested(&mut self, parse: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.depth > limits::MACRO_DEPTH {
            let message = format!("this condition is nested past the limit of {}", limits::MACRO_DEPTH);
            return Err(Diagnostic::error(self.tokens[0].span, message));
        }
        self.depth += 1;
        let value = parse(self);
        self.depth -= 1;
        value
    }

    /// conditional = binary ("?" conditional ":" conditional)?
    fn conditional(&mut self, live: bool) -> Parsed {
        let condition = self.binary(0, live)?;
        if !self.eat(Punct::Question) {
            return Ok(condition);
        }
        let holds = condition.bits != 0;
        let first = self.nested(|parser| parser.conditional(live && holds))?;
        if !self.eat(Punct::Colon) {
            return Err(self.expected("`:`"));
        }
        let second = self.nested(|parser| parser.conditional(live && !holds))?;
        Ok(Integer { bits: if holds { first.bits } else { second.bits }, unsigned: first.unsigned || second.unsigned })
    }

    /// binary = unary (operator unary)*
    fn binary(&mut self, loosest: usize, live: bool) -> Parsed {
        let mut left = self.unary(live)?;
        while let Token { kind: TokenKind::Punct(operator), span, .. } = self.tokens[0]
            && let Some(level) = PRECEDENCE.iter().position(|level| level.contains(&operator))
            && level >= loosest
        {
            self.eat(operator);
            let decided = matches!((operator, left.bits != 0), (Punct::OrOr, true) | (Punct::AndAnd, false));
            let right = self.nested(|parser| parser.binary(level + 1, live && !decided))?;
            left = match apply(operator, left, right) {
                None if live => return Err(Diagnostic::error(span, "this condition divides by zero")),
                value => value.unwrap_or(left),
            };
        }
        Ok(left)
    }

    /// unary = ("+" | "-" | "~" | "!") unary | "(" conditional ")" | number | character
    fn unary(&mut self, live: bool) -> Parsed {
        let Token { kind, span, .. } = self.tokens[0];
        let text = kind.text(self.names);
        let value = match kind {
            TokenKind::Punct(operator @ (Punct::Plus | Punct::Minus | Punct::Tilde | Punct::Not)) => {
                self.eat(operator);
                let value = self.nested(|parser| parser.unary(live))?;
                return Ok(match operator {
                    Punct::Minus => Integer { bits: value.bits.wrapping_neg(), ..value },
                    Punct::Tilde => Integer { bits: !value.bits, ..value },
                    Punct::Not => (value.bits == 0).into(),
                    _ => value,
                });
            }
            TokenKind::Punct(Punct::LParen) => {
                self.eat(Punct::LParen);
                let value = self.nested(|parser| parser.conditional(live))?;
                return if self.eat(Punct::RParen) { Ok(value) } else { Err(self.expected("`)`")) };
            }
            TokenKind::Number(_) => match lex::number(text).map_err(|message| Diagnostic::error(span, message))? {
                Number::Int { value, unsigned, .. } => {
                    Integer { bits: value as i64, unsigned: unsigned || value >> 63 == 1 }
                }
                Number::Float { .. } => return Err(self.expected("an integer")),
            },
            TokenKind::Stray(_) if text.len() > 2 && text.starts_with('\'') => match lex::unescape(text).as_deref() {
                Ok(&[byte]) => Integer { bits: byte.cast_signed().into(), unsigned: false },
                _ => return Err(self.expected("one character")),
            },
            _ => return Err(self.expected("a value")),
        };
        self.tokens = &self.tokens[1..];
        Ok(value)
    }
}

/// The result of a binary operator, unless it divides by zero.
fn apply(operator: Punct, left: Integer, right: Integer) -> Option<Integer> {
    let is_shift = matches!(operator, Punct::Shl | Punct::Shr);
    let unsigned = left.unsigned || right.unsigned && !is_shift;
    let [a, b] = [left.bits, right.bits].map(|bits| if unsigned { i128::from(bits as u64) } else { bits.into() });
    let bits = match operator {
        Punct::OrOr => return Some((a != 0 || b != 0).into()),
        Punct::AndAnd => return Some((a != 0 && b != 0).into()),
        Punct::EqEq => return Some((a == b).into()),
        Punct::NotEq => return Some((a != b).into()),
        Punct::Less => return Some((a < b).into()),
        Punct::Greater => return Some((a > b).into()),
        Punct::LessEq => return Some((a <= b).into()),
        Punct::GreaterEq => return Some((a >= b).into()),
        Punct::Or => a | b,
        Punct::Caret => a ^ b,
        Punct::And => a & b,
        Punct::Shl => a << b.clamp(0, 64),
        Punct::Shr => a >> b.clamp(0, 64),
        Punct::Plus => a + b,
        Punct::Minus => a - b,
        Punct::Star => a.wrapping_mul(b),
        Punct::Slash => a.checked_div(b)?,
        _ => a.checked_rem(b)?,
    };
    Some(Integer { bits: bits as i64, unsigned })
}
