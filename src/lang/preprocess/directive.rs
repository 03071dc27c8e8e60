//! Lines that begin with `#`.

use super::expand::Pending;
use super::{Flow, Preprocessor, is_directive, is_punct};
use crate::lang::lex::{Name, Punct, Token, TokenKind};
use crate::source::Span;
use crate::source::diagnostic::Diagnostic;

/// An `#if` whose `#endif` is yet to come.
pub(super) struct Conditional {
    pub(super) span: Span,
    /// Whether one of its groups has been read.
    taken: bool,
    after_else: bool,
}

impl Preprocessor<'_> {
    pub(super) fn directive(&mut self, hash: Token) -> Flow {
        let line = self.file().rest_of_line();
        let Some((&word, rest)) = line.split_first() else { return Ok(()) };
        let span = hash.span.to(line[line.len() - 1].span);
        match self.text(word) {
            "define" => self.define(rest, span),
            "undef" => {
                if let Some(name) = self.macro_name(rest, span) {
                    self.macros[name] = None;
                }
            }
            "include" => self.include(rest, span)?,
            "if" | "ifdef" | "ifndef" => {
                let taken = self.holds(&line, span)?;
                self.conditionals.push(Conditional { span, taken, after_else: false });
                if !taken {
                    self.skip_groups()?;
                }
            }
            "elif" | "elifdef" | "elifndef" | "else" | "endif" => {
                if !self.end_group(&line, span)? {
                    self.skip_groups()?;
                }
            }
            "error" => self.diagnostics.error(span, format!("#{}", self.spell(line))),
            "warning" => self.diagnostics.push(Diagnostic::advisory(span, format!("#{}", self.spell(line)))),
            "pragma" => self.pragma(rest, span)?,
            "line" => self.renumber(rest, span)?,
            _ if matches!(word.kind, TokenKind::Number(_)) => self.renumber(&line, span)?,
            unknown => self.diagnostics.error(word.span, format!("unknown directive `#{unknown}`")),
        }
        Ok(())
    }

    pub(super) fn macro_name(&mut self, line: &[Token], span: Span) -> Option<Name> {
        if let Some(&Token { kind: TokenKind::Ident(name), .. }) = line.first() {
            return Some(name);
        }
        self.diagnostics.error(line.first().map_or(span, |token| token.span), "expected the name of a macro");
        None
    }

    /// Whether the condition of a directive such as `#if` or `#elifdef` holds.
    fn holds(&mut self, line: &[Token], span: Span) -> Flow<bool> {
        let wanted = match self.text(line[0]) {
            "else" => return Ok(true),
            "if" | "elif" => return self.evaluate(&line[1..], span),
            word => !word.ends_with("ndef"),
        };
        Ok(self.macro_name(&line[1..], span).is_some_and(|name| self.macros[name].is_some() == wanted))
    }

    /// Obeys a directive that ends a group, and says whether the lines after it are read.
    fn end_group(&mut self, line: &[Token], span: Span) -> Flow<bool> {
        let word = self.text(line[0]).to_owned();
        let outer = self.file().outer_conditionals;
        if self.conditionals.len() == outer {
            self.diagnostics.error(span, format!("`#{word}` has no `#if`"));
            return Ok(true);
        }
        let open = self.conditionals.pop().expect("a conditional is open");
        if word == "endif" {
            return Ok(true);
        }
        if open.after_else {
            self.diagnostics.error(span, format!("`#{word}` cannot follow `#else`"));
        }
        let is_read = !open.taken && self.holds(line, span)?;
        self.conditionals.push(Conditional { taken: open.taken || is_read, after_else: word == "else", ..open });
        Ok(is_read)
    }

    /// Skips to the next lines that the innermost conditional lets through.
    fn skip_groups(&mut self) -> Flow {
        let mut depth = 0;
        loop {
            let token = self.file().advance();
            if token.kind == TokenKind::Eof {
                return Ok(());
            }
            if !is_directive(token) {
                continue;
            }
            let line = self.file().rest_of_line();
            let Some(&last) = line.last() else { continue };
            match self.text(line[0]) {
                "if" | "ifdef" | "ifndef" => depth += 1,
                "endif" if depth > 0 => depth -= 1,
                "elif" | "elifdef" | "elifndef" | "else" | "endif" if depth == 0 => {
                    let read = self.end_group(&line, token.span.to(last.span))?;
                    if read {
                        return Ok(());
                    }
                }
                _ => {}
            }
        }
    }

    fn renumber(&mut self, line: &[Token], span: Span) -> Flow {
        let line = self.expand_line(line)?;
        match line.first().and_then(|&number| self.text(number).parse().ok()) {
            Some(number) => {
                let name = self.header_name(&line[1..]).map(|(name, _)| name.replace("\\\\", "\\"));
                self.sources.renumber(span.end, number, name);
            }
            None => self.diagnostics.error(span, "`#line` needs a line number"),
        }
        Ok(())
    }

    /// Obeys a pragma that is about preprocessing. Any other becomes a token.
    pub(super) fn pragma(&mut self, line: &[Token], span: Span) -> Flow {
        let Some((&word, rest)) = line.split_first() else { return Ok(()) };
        let quoted = match *rest {
            [open, Token { kind: TokenKind::Str(text), .. }, _] if is_punct(open, Punct::LParen) => {
                let name = self.names[text].trim_matches('"').to_owned();
                Some(self.names.intern(&name))
            }
            _ => None,
        };
        match (self.text(word), quoted) {
            ("once", _) => self.include_only_once(),
            ("push_macro", Some(name)) => self.saved_macros.entry(name).or_default().push(self.macros[name].clone()),
            ("pop_macro", Some(name)) => {
                if let Some(saved) = self.saved_macros.get_mut(&name).and_then(Vec::pop) {
                    self.macros[name] = saved;
                }
            }
            ("message", Some(text)) => self.diagnostics.push(Diagnostic::advisory(span, &self.names[text])),
            (kind, _) => {
                let rest = if kind == "unroll" { self.expand_line(rest)? } else { rest.to_vec() };
                let text = self.spell([word].into_iter().chain(rest));
                let kind = TokenKind::Pragma(self.names.intern(&text));
                self.pending.push(Pending::Piece(Token { kind, span, starts_line: true, spaced: true }.into()));
            }
        }
        Ok(())
    }
}
