//! Statements, with the labels, cases and pragmas that stand before them.

use super::{Parsed, Parser, Role};
use crate::kernel::{Exit, Spread, Unroll};
use crate::lang::lex::{self, Keyword, Name, Number, Punct, TokenKind};
use crate::lang::syntax::{Dimension, Expr, Ident, Loop, Stmt, StmtKind};

impl Parser<'_> {
    /// block: `{` statement* `}`
    pub(super) fn block(&mut self) -> Parsed<Vec<Stmt>> {
        let open = self.span();
        self.expect(Punct::LBrace)?;
        self.scoped(|parser| {
            let mut statements = Vec::new();
            while !parser.eat(Punct::RBrace) {
                if parser.peek() == TokenKind::Eof {
                    return parser.fail_with(parser.unexpected("`}`").label(open, "this `{` is never closed"));
                }
                statements.extend(parser.recovering(Self::statement));
            }
            Ok(statements)
        })
    }

    fn statement(&mut self) -> Parsed<Stmt> {
        let start = self.span();
        let kind = self.nested(Self::statement_kind)?;
        Ok(Stmt { kind, span: start })
    }

    /// A statement that is part of another, and so has a scope of its own.
    fn body(&mut self) -> Parsed<Box<Stmt>> {
        self.scoped(Self::statement).map(Box::new)
    }

    fn statement_kind(&mut self) -> Parsed<StmtKind> {
        match self.peek() {
            _ if self.at_label() => self.labeled(),
            TokenKind::Punct(Punct::LBrace) => Ok(StmtKind::Block(self.block()?)),
            TokenKind::Pragma(text) => self.unrolled_loop(text),
            _ if self.begins_type(0) => Ok(StmtKind::Declaration(Box::new(self.declaration()?))),
            TokenKind::Keyword(Keyword::If | Keyword::Cif) => self.conditional_statement(),
            TokenKind::Keyword(Keyword::Switch) => {
                self.advance();
                Ok(StmtKind::Switch { selector: self.parenthesized()?, body: self.body()? })
            }
            TokenKind::Keyword(Keyword::Unmasked) => {
                self.advance();
                Ok(StmtKind::Unmasked(self.block()?))
            }
            _ => match self.scoped(|parser| parser.iteration(Unroll::ByCost))? {
                Some(iteration) => Ok(iteration),
                None => self.simple_statement(),
            },
        }
    }

    /// (`break` | `continue` | `return` expression? | `goto` name | print | expression?) `;`
    fn simple_statement(&mut self) -> Parsed<StmtKind> {
        let kind = if self.eat_keyword(Keyword::Break) {
            StmtKind::Leave(Exit::Break)
        } else if self.eat_keyword(Keyword::Continue) {
            StmtKind::Leave(Exit::Continue)
        } else if self.eat_keyword(Keyword::Return) {
            StmtKind::Return(self.expression_unless(Punct::Semicolon)?)
        } else if self.eat_keyword(Keyword::Goto) {
            StmtKind::Goto(self.ident()?)
        } else if self.eat_keyword(Keyword::Print) {
            self.print()?
        } else {
            self.expression_unless(Punct::Semicolon)?.map_or(StmtKind::Block(Vec::new()), StmtKind::Expr)
        };
        self.expect(Punct::Semicolon)?;
        Ok(kind)
    }

    fn expression_unless(&mut self, end: Punct) -> Parsed<Option<Expr>> {
        if self.at(end) { Ok(None) } else { self.expression().map(Some) }
    }

    /// print: `print` `(` string (`,` assignment)* `)`
    fn print(&mut self) -> Parsed<StmtKind> {
        self.expect(Punct::LParen)?;
        let format = self.string()?;
        let args = if self.eat(Punct::Comma) { self.separated(Self::assignment)? } else { Vec::new() };
        self.expect(Punct::RParen)?;
        Ok(StmtKind::Print { format, args })
    }

    /// `if` `(` expression `)` statement (`else` statement)?
    fn conditional_statement(&mut self) -> Parsed<StmtKind> {
        let is_coherent = self.peek() == TokenKind::Keyword(Keyword::Cif);
        self.advance();
        let (condition, then) = (self.parenthesized()?, self.body()?);
        let otherwise = if self.eat_keyword(Keyword::Else) { Some(self.body()?) } else { None };
        Ok(StmtKind::If { condition, then, otherwise, is_coherent })
    }

    fn at_label(&self) -> bool {
        match self.peek() {
            TokenKind::Keyword(keyword) => matches!(keyword, Keyword::Case | Keyword::Default),
            TokenKind::Ident(_) => self.peek_at(1) == TokenKind::Punct(Punct::Colon),
            _ => false,
        }
    }

    /// ((`case` conditional | `default` | name) `:`)+ statement
    fn labeled(&mut self) -> Parsed<StmtKind> {
        let mut parts = Vec::new();
        while self.at_label() {
            let span = self.span();
            let kind = if self.eat_keyword(Keyword::Case) {
                StmtKind::Case(Some(self.assignment()?))
            } else if self.eat_keyword(Keyword::Default) {
                StmtKind::Case(None)
            } else {
                StmtKind::Label(self.ident()?)
            };
            self.expect(Punct::Colon)?;
            parts.push(Stmt { kind, span });
        }
        if !self.at(Punct::RBrace) {
            parts.push(self.statement()?);
        }
        Ok(StmtKind::Labeled(parts))
    }

    /// (`#pragma` `unroll` count? | `#pragma` `nounroll`) iteration
    fn unrolled_loop(&mut self, text: Name) -> Parsed<StmtKind> {
        let unroll = self.unroll_pragma(text)?;
        self.advance();
        match self.scoped(|parser| parser.iteration(unroll))? {
            Some(iteration) => Ok(iteration),
            None => self.expected("a loop after the `#pragma`"),
        }
    }

    /// What a pragma asks for. The preprocessor passes on only `unroll` and `nounroll`.
    fn unroll_pragma(&mut self, text: Name) -> Parsed<Unroll> {
        let Some(rest) = self.names[text].strip_prefix("unroll") else { return Ok(Unroll::NEVER) };
        let count = rest.trim_matches([' ', '(', ')']);
        if count.is_empty() {
            return Ok(Unroll::Fully);
        }
        match lex::number(count) {
            Ok(Number::Int { value: value @ 1.., .. }) => Ok(Unroll::Times(value.try_into().unwrap_or(u16::MAX))),
            _ => self.fail(self.span(), "the count in `#pragma unroll` must be a positive integer"),
        }
    }

    /// Parses a loop of any kind, if one begins here.
    fn iteration(&mut self, unroll: Unroll) -> Parsed<Option<StmtKind>> {
        let TokenKind::Keyword(keyword) = self.peek() else { return Ok(None) };
        let parse = match keyword {
            Keyword::For | Keyword::Cfor => Self::for_loop,
            Keyword::While | Keyword::Cwhile => Self::while_loop,
            Keyword::Do | Keyword::Cdo => Self::do_loop,
            Keyword::Foreach => |parser: &mut Self, unroll| parser.foreach(Spread::Row, unroll),
            Keyword::ForeachTiled => |parser: &mut Self, unroll| parser.foreach(Spread::Tile, unroll),
            Keyword::ForeachActive => |parser: &mut Self, _| parser.foreach_active(),
            Keyword::ForeachUnique => |parser: &mut Self, _| parser.foreach_unique(),
            _ => return Ok(None),
        };
        self.advance();
        let mut statement = parse(self, unroll)?;
        if let StmtKind::Loop(looping) = &mut statement {
            looping.is_coherent = matches!(keyword, Keyword::Cfor | Keyword::Cwhile | Keyword::Cdo);
        }
        Ok(Some(statement))
    }

    /// `for` `(` (declaration | expression? `;`) expression? `;` expression? `)` statement
    fn for_loop(&mut self, unroll: Unroll) -> Parsed<StmtKind> {
        self.expect(Punct::LParen)?;
        let span = self.span();
        let init = if self.begins_type(0) {
            Some(StmtKind::Declaration(Box::new(self.declaration()?)))
        } else {
            let init = self.expression_unless(Punct::Semicolon)?;
            self.expect(Punct::Semicolon)?;
            init.map(StmtKind::Expr)
        };
        let condition = self.expression_unless(Punct::Semicolon)?;
        self.expect(Punct::Semicolon)?;
        let step = self.expression_unless(Punct::RParen)?;
        self.expect(Punct::RParen)?;
        let (init, body) = (init.map(|kind| Stmt { kind, span }), *self.body()?);
        Ok(StmtKind::Loop(Box::new(Loop {
            init,
            condition,
            step,
            body,
            tests_last: false,
            is_coherent: false,
            unroll,
        })))
    }

    /// `while` `(` expression `)` statement
    fn while_loop(&mut self, unroll: Unroll) -> Parsed<StmtKind> {
        let (condition, body) = (Some(self.parenthesized()?), *self.body()?);
        Ok(StmtKind::Loop(Box::new(Loop {
            init: None,
            condition,
            step: None,
            body,
            tests_last: false,
            is_coherent: false,
            unroll,
        })))
    }

    /// `do` statement `while` `(` expression `)` `;`
    fn do_loop(&mut self, unroll: Unroll) -> Parsed<StmtKind> {
        let body = *self.body()?;
        if !self.eat_keyword(Keyword::While) {
            return self.expected("`while`");
        }
        let condition = Some(self.parenthesized()?);
        self.expect(Punct::Semicolon)?;
        Ok(StmtKind::Loop(Box::new(Loop {
            init: None,
            condition,
            step: None,
            body,
            tests_last: true,
            is_coherent: false,
            unroll,
        })))
    }

    fn loop_variable(&mut self) -> Parsed<Ident> {
        let ident = self.ident()?;
        self.declare(ident.name, Role::Value);
        Ok(ident)
    }

    /// `foreach` `(` (specifiers? name `=` assignment `...` assignment),+ `)` statement
    fn foreach(&mut self, spread: Spread, unroll: Unroll) -> Parsed<StmtKind> {
        self.expect(Punct::LParen)?;
        let dimensions = self.separated(|parser| {
            let is_typed = parser.begins_type(0) && parser.peek_at(1) != TokenKind::Punct(Punct::Assign);
            let ty = if is_typed { Some(parser.specifiers()?) } else { None };
            let name = parser.loop_variable()?;
            parser.expect(Punct::Assign)?;
            let start = parser.assignment()?;
            parser.expect(Punct::Ellipsis)?;
            Ok(Dimension { ty, name, start, end: parser.assignment()? })
        })?;
        self.expect(Punct::RParen)?;
        Ok(StmtKind::Foreach { dimensions, spread, unroll, body: self.body()? })
    }

    /// `foreach_active` `(` name `)` statement
    fn foreach_active(&mut self) -> Parsed<StmtKind> {
        self.expect(Punct::LParen)?;
        let lane = self.loop_variable()?;
        self.expect(Punct::RParen)?;
        Ok(StmtKind::ForeachActive { lane, body: self.body()? })
    }

    /// `foreach_unique` `(` name `in` expression `)` statement
    fn foreach_unique(&mut self) -> Parsed<StmtKind> {
        self.expect(Punct::LParen)?;
        let name = self.loop_variable()?;
        if !self.eat_keyword(Keyword::In) {
            return self.expected("`in`");
        }
        let values = self.expression()?;
        self.expect(Punct::RParen)?;
        Ok(StmtKind::ForeachUnique { name, values, body: self.body()? })
    }
}
