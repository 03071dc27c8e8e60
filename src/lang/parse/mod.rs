//! From tokens to a syntax tree, by recursive descent.
//!
//! As in C, the grammar depends on which names are types, so the parser tracks that much of scope.
//! After an error it skips to the end of the statement or item, so it gives a tree and errors.

mod declaration;
mod declarator;
mod expression;
mod specifiers;
mod statement;

pub(super) use expression::infix_spelling;

use super::Addressing;
use super::lex::{Keyword, Name, Names, Punct, Token, TokenKind};
use super::limits::{self, Excess};
use super::syntax::{Ident, Item, Stmt};
use super::types::builtin_type;
use crate::source::Span;
use crate::source::diagnostic::{Diagnostic, Diagnostics};
use rustc_hash::FxHashMap;

/// What the grammar needs to know of a name.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Type,
    Template,
    Value,
}

/// The roles of the names in scope.
#[derive(Clone, Default)]
pub(super) struct Roles {
    current: FxHashMap<Name, Role>,
    /// Each change, with the role that it replaced.
    undo: Vec<(Name, Option<Role>)>,
}

/// How much of a file has been parsed.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    position: usize,
    nodes: usize,
}

/// An error has been reported, or a limit has been passed.
struct Failed;

type Parsed<T> = Result<T, Failed>;

pub(super) struct Parser<'p> {
    tokens: &'p [Token],
    position: usize,
    /// Whether the first half of a `>>` has been taken as a closing `>`.
    half_shift: bool,
    names: &'p mut Names,
    roles: &'p mut Roles,
    diagnostics: &'p mut Diagnostics,
    depth: u32,
    /// The greatest depth of the expression being parsed, which grows as operators wrap it.
    deepest: u32,
    depth_limit: u32,
    nodes: usize,
    /// The limit that has been passed, after which nothing more is read or reported.
    excess: Option<Excess>,
    is_library: bool,
}

impl<'p> Parser<'p> {
    /// `tokens` end with `Eof`.
    pub(super) fn new(
        tokens: &'p [Token],
        names: &'p mut Names,
        roles: &'p mut Roles,
        diagnostics: &'p mut Diagnostics,
        depth_limit: u32,
    ) -> Self {
        Self {
            tokens,
            position: 0,
            half_shift: false,
            names,
            roles,
            diagnostics,
            depth: 0,
            deepest: 0,
            depth_limit,
            nodes: 0,
            excess: None,
            is_library: false,
        }
    }

    /// The library's text is known not to be deep.
    pub(super) fn for_library(
        tokens: &'p [Token],
        names: &'p mut Names,
        roles: &'p mut Roles,
        diagnostics: &'p mut Diagnostics,
    ) -> Self {
        Self { is_library: true, ..Self::new(tokens, names, roles, diagnostics, u32::MAX) }
    }

    /// The next item of a file, or `None` at its end.
    pub(super) fn next_item(mut self, progress: &mut Progress) -> Result<Option<Item>, Excess> {
        Progress { position: self.position, nodes: self.nodes } = *progress;
        let mut item = None;
        while item.is_none() && self.peek() != TokenKind::Eof {
            if !self.eat(Punct::Semicolon) {
                item = self.recovering(Self::item);
            }
        }
        *progress = Progress { position: self.position, nodes: self.nodes };
        self.excess.map_or(Ok(item), Err)
    }

    /// A library function's declaration, with no `;` after it.
    pub(super) fn library_head(mut self) -> Option<Item> {
        self.item().ok()
    }

    /// A library function's body, in which `types` name types.
    pub(super) fn library_body(mut self, types: impl Iterator<Item = Name>) -> Vec<Stmt> {
        self.scoped(|parser| {
            for name in types {
                parser.declare(name, Role::Type);
            }
            parser.block().unwrap_or_default()
        })
    }

    /// Parses one statement or item, or skips it if it has an error.
    fn recovering<T>(&mut self, parse: fn(&mut Self) -> Parsed<T>) -> Option<T> {
        let start = self.position;
        let parsed = parse(self).ok();
        if parsed.is_none() && self.excess.is_none() {
            self.skip_from(start);
        }
        parsed
    }

    /// Moves past the `;` or `}` that ends what began at `start`, and past the error.
    fn skip_from(&mut self, start: usize) {
        let error = std::mem::replace(&mut self.position, start);
        self.half_shift = false;
        // The two semicolons in the header of a `for` end nothing.
        let is_for = matches!(self.peek(), TokenKind::Keyword(Keyword::For | Keyword::Cfor));
        let (mut braces, mut header_semicolons) = (0, if is_for { 2 } else { 0 });
        loop {
            let ends = match self.peek() {
                TokenKind::Eof => return,
                TokenKind::Punct(Punct::RBrace) if braces == 0 && self.position > start => return,
                TokenKind::Punct(Punct::LBrace) => {
                    braces += 1;
                    false
                }
                TokenKind::Punct(Punct::RBrace) => {
                    braces = 0.max(braces - 1);
                    braces == 0 && self.peek_at(1) != TokenKind::Keyword(Keyword::Else)
                }
                TokenKind::Punct(Punct::Semicolon) if braces == 0 => {
                    header_semicolons -= 1;
                    header_semicolons < 0
                }
                _ => false,
            };
            self.position += 1;
            if ends && self.position > error {
                return;
            }
        }
    }

    /// Parses something one level further down the tree.
    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.depth += 1;
        let parsed = self.count_node(self.depth).and_then(|()| parse(self));
        self.depth -= 1;
        parsed
    }

    /// Parses a chain of operators that group to the left. Each calls [`Self::deepen_chain`].
    fn chain<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let outer = std::mem::replace(&mut self.deepest, self.depth);
        let parsed = parse(self);
        self.deepest = self.deepest.max(outer);
        parsed
    }

    /// Notes that all of the chain so far becomes the left operand of a new node, and so lies one level deeper.
    fn deepen_chain(&mut self) -> Parsed<()> {
        self.count_node(self.deepest + 1)
    }

    /// Counts a node at this depth against the limits.
    fn count_node(&mut self, depth: u32) -> Parsed<()> {
        self.deepest = self.deepest.max(depth);
        self.nodes += 1;
        if depth <= self.depth_limit && self.nodes <= limits::NODES {
            return Ok(());
        }
        let excess = if depth > self.depth_limit { Excess::Nesting } else { Excess::Nodes };
        self.excess.get_or_insert(excess(self.span()));
        self.position = self.tokens.len() - 1;
        Err(Failed)
    }

    fn scoped<T>(&mut self, parse: impl FnOnce(&mut Self) -> T) -> T {
        let mark = self.roles.undo.len();
        let parsed = parse(self);
        for (name, role) in self.roles.undo.drain(mark..).rev() {
            match role {
                Some(role) => self.roles.current.insert(name, role),
                None => self.roles.current.remove(&name),
            };
        }
        parsed
    }

    fn declare(&mut self, name: Name, role: Role) {
        if self.role(name) != role {
            let earlier = self.roles.current.insert(name, role);
            self.roles.undo.push((name, earlier));
        }
    }

    fn role(&self, name: Name) -> Role {
        match self.roles.current.get(&name) {
            Some(&role) => role,
            None if builtin_type(&self.names[name], Addressing::default()).is_some() => Role::Type,
            None => Role::Value,
        }
    }

    fn peek(&self) -> TokenKind {
        if self.half_shift { TokenKind::Punct(Punct::Greater) } else { self.tokens[self.position].kind }
    }

    fn peek_at(&self, ahead: usize) -> TokenKind {
        self.tokens.get(self.position + ahead).map_or(TokenKind::Eof, |token| token.kind)
    }

    fn span(&self) -> Span {
        self.tokens[self.position].span
    }

    fn last_span(&self) -> Span {
        self.tokens[self.position.saturating_sub(1)].span
    }

    /// From `start` to the last token taken.
    fn since(&self, start: Span) -> Span {
        start.to(self.last_span())
    }

    fn advance(&mut self) {
        self.half_shift = false;
        self.position = (self.position + 1).min(self.tokens.len() - 1);
    }

    fn at(&self, punct: Punct) -> bool {
        self.peek() == TokenKind::Punct(punct)
    }

    fn eat_token(&mut self, kind: TokenKind) -> bool {
        let found = self.peek() == kind;
        if found {
            self.advance();
        }
        found
    }

    fn eat(&mut self, punct: Punct) -> bool {
        self.eat_token(TokenKind::Punct(punct))
    }

    fn eat_keyword(&mut self, keyword: Keyword) -> bool {
        self.eat_token(TokenKind::Keyword(keyword))
    }

    fn expect(&mut self, punct: Punct) -> Parsed<()> {
        if self.eat(punct) {
            return Ok(());
        }
        let mut error = self.unexpected(&format!("`{}`", punct.text()));
        if punct == Punct::Semicolon && self.tokens[self.position].starts_line {
            error.span = self.last_span();
            error = error.help("add a `;` after this");
        }
        self.fail_with(error)
    }

    /// Takes a `>`, which may be half of a `>>`.
    fn close_angle(&mut self) -> Parsed<()> {
        if self.at(Punct::Shr) {
            self.half_shift = true;
            return Ok(());
        }
        self.expect(Punct::Greater)
    }

    fn optional_ident(&mut self) -> Option<Ident> {
        let TokenKind::Ident(name) = self.peek() else { return None };
        let span = self.span();
        self.advance();
        Some(Ident { name, span })
    }

    fn ident(&mut self) -> Parsed<Ident> {
        match self.optional_ident() {
            Some(ident) => Ok(ident),
            None => self.expected("a name"),
        }
    }

    /// Parses one or more of something, with commas between them.
    fn separated<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = vec![parse(self)?];
        while self.eat(Punct::Comma) {
            list.push(parse(self)?);
        }
        Ok(list)
    }

    /// Parses a list up to and including its `}`. It may end with a comma.
    fn braced_list<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut list = Vec::new();
        while !self.at(Punct::RBrace) {
            list.push(parse(self)?);
            if !self.eat(Punct::Comma) {
                break;
            }
        }
        self.expect(Punct::RBrace)?;
        Ok(list)
    }

    fn unexpected(&self, wanted: &str) -> Diagnostic {
        let found = match self.peek() {
            TokenKind::Eof => "the end of the file".into(),
            TokenKind::Keyword(keyword) => format!("the keyword `{}`", keyword.text()),
            TokenKind::Pragma(text) => format!("`#pragma {}`", &self.names[text]),
            other => format!("`{}`", other.text(self.names)),
        };
        let span = if self.peek() == TokenKind::Eof { self.last_span() } else { self.span() };
        Diagnostic::error(span, format!("expected {wanted}, found {found}"))
    }

    fn expected<T>(&mut self, wanted: &str) -> Parsed<T> {
        self.fail_with(self.unexpected(wanted))
    }

    fn fail<T>(&mut self, span: Span, message: impl Into<String>) -> Parsed<T> {
        self.fail_with(Diagnostic::error(span, message))
    }

    fn fail_with<T>(&mut self, error: Diagnostic) -> Parsed<T> {
        if self.excess.is_none() {
            self.diagnostics.push(error);
        }
        Err(Failed)
    }
}
