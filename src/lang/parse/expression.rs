//! Expressions. Infix operators are parsed by climbing a table of precedences.

use super::{Parsed, Parser, Role};
use crate::kernel::{BinaryOp, Comparison, Scalar};
use crate::lang::constant::float_bits;
use crate::lang::lex::{self, FloatWidth, Keyword, Name, Number, Punct, TokenKind};
use crate::lang::syntax::{
    Declarator, Expr, ExprKind, Infix, LAUNCH_DIMENSIONS, Logical, New, Prefix, TypeName, Yield,
};
use crate::source::Span;

/// The precedence of `+` and `-`.
const ADDITIVE: u8 = 9;

/// Each infix operator with its precedence.
const INFIX: [(Punct, Infix, u8); 18] = [
    (Punct::Star, Infix::Arithmetic(BinaryOp::Mul), 10),
    (Punct::Slash, Infix::Arithmetic(BinaryOp::Div), 10),
    (Punct::Percent, Infix::Arithmetic(BinaryOp::Rem), 10),
    (Punct::Plus, Infix::Arithmetic(BinaryOp::Add), ADDITIVE),
    (Punct::Minus, Infix::Arithmetic(BinaryOp::Sub), ADDITIVE),
    (Punct::Shl, Infix::Arithmetic(BinaryOp::Shl), 8),
    (Punct::Shr, Infix::Arithmetic(BinaryOp::Shr), 8),
    (Punct::Less, Infix::Compare(Comparison::Lt), 7),
    (Punct::LessEq, Infix::Compare(Comparison::Le), 7),
    (Punct::Greater, Infix::Compare(Comparison::Gt), 7),
    (Punct::GreaterEq, Infix::Compare(Comparison::Ge), 7),
    (Punct::EqEq, Infix::Compare(Comparison::Eq), 6),
    (Punct::NotEq, Infix::Compare(Comparison::Ne), 6),
    (Punct::And, Infix::Arithmetic(BinaryOp::And), 5),
    (Punct::Caret, Infix::Arithmetic(BinaryOp::Xor), 4),
    (Punct::Or, Infix::Arithmetic(BinaryOp::Or), 3),
    (Punct::AndAnd, Infix::Logical(Logical::And), 2),
    (Punct::OrOr, Infix::Logical(Logical::Or), 1),
];

pub(in crate::lang) fn infix_spelling(op: Infix) -> &'static str {
    let (punct, ..) = INFIX.iter().find(|&&(_, listed, _)| listed == op).expect("every operator is in the table");
    punct.text()
}

/// The operator that a compound assignment such as `+=` applies.
fn compound_operator(punct: Punct) -> Option<BinaryOp> {
    Some(match punct {
        Punct::PlusAssign => BinaryOp::Add,
        Punct::MinusAssign => BinaryOp::Sub,
        Punct::StarAssign => BinaryOp::Mul,
        Punct::SlashAssign => BinaryOp::Div,
        Punct::PercentAssign => BinaryOp::Rem,
        Punct::ShlAssign => BinaryOp::Shl,
        Punct::ShrAssign => BinaryOp::Shr,
        Punct::AndAssign => BinaryOp::And,
        Punct::OrAssign => BinaryOp::Or,
        Punct::CaretAssign => BinaryOp::Xor,
        _ => return None,
    })
}

/// The first type that holds an integer literal, among those that its suffix allows.
fn integer_type(value: u64, unsigned: bool, longs: u8) -> Scalar {
    match value {
        ..=0x7fff_ffff if longs < 2 && !unsigned => Scalar::I32,
        ..=0xffff_ffff if longs < 2 => Scalar::U32,
        ..=0x7fff_ffff_ffff_ffff if !unsigned => Scalar::I64,
        _ => Scalar::U64,
    }
}

impl Parser<'_> {
    fn node(&self, start: Span, kind: ExprKind) -> Expr {
        Expr { kind, span: self.since(start) }
    }

    pub(super) fn parenthesized(&mut self) -> Parsed<Expr> {
        self.expect(Punct::LParen)?;
        let inner = self.expression()?;
        self.expect(Punct::RParen)?;
        Ok(inner)
    }

    /// expression: assignment (`,` assignment)*
    pub(super) fn expression(&mut self) -> Parsed<Expr> {
        self.chain(|parser| {
            let mut left = parser.assignment()?;
            while parser.eat(Punct::Comma) {
                let (start, right) = (left.span, parser.assignment()?);
                parser.deepen_chain()?;
                left = parser.node(start, ExprKind::Comma(Box::new([left, right])));
            }
            Ok(left)
        })
    }

    /// assignment: infix (`?` expression `:` assignment | assignment-operator assignment)?
    pub(super) fn assignment(&mut self) -> Parsed<Expr> {
        self.nested(|parser| {
            let left = parser.infix(0)?;
            let start = left.span;
            let kind = match parser.peek() {
                TokenKind::Punct(Punct::Question) => {
                    parser.advance();
                    let then = parser.expression()?;
                    parser.expect(Punct::Colon)?;
                    ExprKind::Select(Box::new([left, then, parser.assignment()?]))
                }
                TokenKind::Punct(punct) if punct == Punct::Assign || compound_operator(punct).is_some() => {
                    parser.advance();
                    ExprKind::Assign(compound_operator(punct), Box::new([left, parser.assignment()?]))
                }
                _ => return Ok(left),
            };
            Ok(parser.node(start, kind))
        })
    }

    /// An expression between `<` and `>`, which therefore has no comparison or shift.
    pub(super) fn angled_expression(&mut self) -> Parsed<Expr> {
        self.nested(|parser| parser.infix(ADDITIVE))
    }

    /// infix: prefix (operator prefix)*, with operators of at least this precedence.
    fn infix(&mut self, lowest: u8) -> Parsed<Expr> {
        self.chain(|parser| {
            let mut left = parser.prefix()?;
            while let TokenKind::Punct(punct) = parser.peek()
                && let Some(&(_, op, precedence)) = INFIX.iter().find(|&&(listed, ..)| listed == punct)
                && precedence >= lowest
            {
                parser.advance();
                parser.deepen_chain()?;
                let (start, right) = (left.span, parser.nested(|parser| parser.infix(precedence + 1))?);
                left = parser.node(start, ExprKind::Infix(op, Box::new([left, right])));
            }
            Ok(left)
        })
    }

    /// Takes a prefix operator's last token, and parses its operand.
    fn operand(&mut self) -> Parsed<Box<Expr>> {
        self.advance();
        self.nested(Self::prefix).map(Box::new)
    }

    /// `(` type-name, up to the `)`.
    fn parenthesized_type(&mut self) -> Parsed<Box<TypeName>> {
        self.advance();
        let ty = self.type_name()?;
        if let Some(name) = ty.declarator.name {
            return self.fail(name.span, format!("expected a type or `)`, found `{}`", &self.names[name.name]));
        }
        if self.at(Punct::RParen) { Ok(Box::new(ty)) } else { self.expected("`)`") }
    }

    /// prefix: (operator | `(` type-name `)` | `sizeof` | `delete` `[]`?) prefix
    /// | `sizeof` `(` type-name `)` | new | launch | postfix
    fn prefix(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.peek() {
            TokenKind::Punct(Punct::Plus) => ExprKind::Prefix(Prefix::Plus, self.operand()?),
            TokenKind::Punct(Punct::Minus) => ExprKind::Prefix(Prefix::Minus, self.operand()?),
            TokenKind::Punct(Punct::Not) => ExprKind::Prefix(Prefix::Not, self.operand()?),
            TokenKind::Punct(Punct::Tilde) => ExprKind::Prefix(Prefix::Complement, self.operand()?),
            TokenKind::Punct(Punct::Star) => ExprKind::Prefix(Prefix::Deref, self.operand()?),
            TokenKind::Punct(Punct::And) => ExprKind::Prefix(Prefix::AddressOf, self.operand()?),
            TokenKind::Punct(punct @ (Punct::PlusPlus | Punct::MinusMinus)) => {
                let op = if punct == Punct::PlusPlus { BinaryOp::Add } else { BinaryOp::Sub };
                ExprKind::Step { op, gives: Yield::New, operand: self.operand()? }
            }
            TokenKind::Punct(Punct::LParen) if self.begins_type(1) => {
                ExprKind::Cast(self.parenthesized_type()?, self.operand()?)
            }
            TokenKind::Keyword(Keyword::Sizeof) => self.size_of()?,
            TokenKind::Keyword(Keyword::Delete) => self.delete()?,
            TokenKind::Keyword(Keyword::New | Keyword::Uniform | Keyword::Varying) => self.allocation()?,
            TokenKind::Keyword(Keyword::Launch) => self.launch()?,
            _ => return self.chain(Self::postfix),
        };
        Ok(self.node(start, kind))
    }

    fn size_of(&mut self) -> Parsed<ExprKind> {
        if self.peek_at(1) != TokenKind::Punct(Punct::LParen) || !self.begins_type(2) {
            return Ok(ExprKind::SizeOf(self.operand()?));
        }
        self.advance();
        let ty = self.parenthesized_type()?;
        self.advance();
        Ok(ExprKind::SizeOfType(ty))
    }

    fn delete(&mut self) -> Parsed<ExprKind> {
        if [self.peek_at(1), self.peek_at(2)] == [Punct::LBracket, Punct::RBracket].map(TokenKind::Punct) {
            self.position += 2;
        }
        Ok(ExprKind::Delete(self.operand()?))
    }

    /// new: (`uniform` | `varying`)? `new` specifiers pointers (`[` expression `]` | `(` initializer,* `)`)?
    fn allocation(&mut self) -> Parsed<ExprKind> {
        if ![self.peek(), self.peek_at(1)].contains(&TokenKind::Keyword(Keyword::New)) {
            return self.expected("an expression");
        }
        let uniform = self.eat_keyword(Keyword::Uniform);
        self.eat_keyword(Keyword::Varying);
        self.advance();
        let specifiers = self.specifiers()?;
        let declarator =
            Declarator { name: None, template_args: None, derivations: self.pointers(), span: specifiers.span };
        let (mut count, mut initializer) = (None, None);
        let start = self.span();
        if self.eat(Punct::LBracket) {
            count = Some(self.expression()?);
            self.expect(Punct::RBracket)?;
        } else if self.eat(Punct::LParen) {
            let values = if self.at(Punct::RParen) { Vec::new() } else { self.separated(Self::initializer)? };
            self.expect(Punct::RParen)?;
            initializer = Some(self.node(start, ExprKind::List(values)));
        }
        if self.at(Punct::LParen) {
            return self.fail(self.span(), "`new` cannot have both a count and an initialiser");
        }
        Ok(ExprKind::New(Box::new(New { uniform, ty: TypeName { specifiers, declarator }, count, initializer })))
    }

    /// launch: `launch` (`[` assignment,+ `]` | (`[` assignment `]`)*) postfix `(` assignment,* `)`
    fn launch(&mut self) -> Parsed<ExprKind> {
        let start = self.span();
        self.advance();
        let mut counts = Vec::new();
        while counts.len() <= LAUNCH_DIMENSIONS && self.eat(Punct::LBracket) {
            // `launch[z][y][x]` lists the dimensions in the opposite order to `launch[x, y, z]`.
            counts.splice(0..0, self.separated(Self::assignment)?);
            self.expect(Punct::RBracket)?;
        }
        if counts.len() > LAUNCH_DIMENSIONS {
            return self.fail(self.since(start), "`launch` takes at most three dimensions");
        }
        match self.nested(|parser| parser.chain(Self::postfix))? {
            Expr { kind: ExprKind::Call(callee, args), .. } => Ok(ExprKind::Launch { counts, callee, args }),
            other => self.fail(other.span, "`launch` needs a call of a task, such as `launch[n] work(data)`"),
        }
    }

    /// postfix: primary (`[` expression `]` | `(` assignment,* `)` | (`.` | `->`) name | `++` | `--`)*
    fn postfix(&mut self) -> Parsed<Expr> {
        use Punct::{Arrow, Dot, LBracket, LParen, MinusMinus, PlusPlus};
        let start = self.span();
        let mut left = self.primary()?;
        while let TokenKind::Punct(punct @ (LBracket | LParen | Dot | Arrow | PlusPlus | MinusMinus)) = self.peek() {
            self.advance();
            self.deepen_chain()?;
            let kind = match punct {
                LBracket => {
                    let index = self.expression()?;
                    self.expect(Punct::RBracket)?;
                    ExprKind::Index(Box::new([left, index]))
                }
                LParen => {
                    let args = if self.at(Punct::RParen) { Vec::new() } else { self.separated(Self::assignment)? };
                    self.expect(Punct::RParen)?;
                    ExprKind::Call(Box::new(left), args)
                }
                Dot | Arrow => {
                    ExprKind::Member { object: Box::new(left), member: self.ident()?, arrow: punct == Arrow }
                }
                _ => {
                    let op = if punct == PlusPlus { BinaryOp::Add } else { BinaryOp::Sub };
                    ExprKind::Step { op, gives: Yield::Old, operand: Box::new(left) }
                }
            };
            left = self.node(start, kind);
        }
        Ok(left)
    }

    /// primary: literal | name template-args? | `sync` | `(` expression `)`
    fn primary(&mut self) -> Parsed<Expr> {
        let start = self.span();
        let kind = match self.peek() {
            TokenKind::Punct(Punct::LParen) => self.parenthesized()?.kind,
            TokenKind::Ident(_) => self.name()?,
            TokenKind::Str(_) => ExprKind::Str(self.string()?),
            single => {
                let kind = match single {
                    TokenKind::Number(text) => self.number(text)?,
                    TokenKind::Keyword(Keyword::True) => ExprKind::Literal(Scalar::Bool, 1),
                    TokenKind::Keyword(Keyword::False) => ExprKind::Literal(Scalar::Bool, 0),
                    TokenKind::Keyword(Keyword::Null) => ExprKind::Null,
                    TokenKind::Keyword(Keyword::Sync) => ExprKind::Sync,
                    TokenKind::Keyword(Keyword::InvokeSycl) => {
                        return self.fail(start, "`invoke_sycl` is for GPU targets, which lanelift does not support");
                    }
                    _ => return self.expected("an expression"),
                };
                self.advance();
                kind
            }
        };
        Ok(self.node(start, kind))
    }

    fn name(&mut self) -> Parsed<ExprKind> {
        let Some(ident) = self.function_name() else { return self.expected("a name") };
        if self.at(Punct::Less) && self.role(ident.name) == Role::Template {
            return Ok(ExprKind::Instance(ident.name, self.nested(Self::template_args)?));
        }
        if self.at(Punct::LParen) && &self.names[ident.name] == "__builtin" {
            return self.builtin();
        }
        Ok(ExprKind::Name(ident.name))
    }

    /// `__builtin` `(` type-name `,` name (`,` assignment)* `)`
    fn builtin(&mut self) -> Parsed<ExprKind> {
        self.advance();
        let ty = Box::new(self.type_name()?);
        self.expect(Punct::Comma)?;
        let name = self.ident()?.name;
        let args = if self.eat(Punct::Comma) { self.separated(Self::assignment)? } else { Vec::new() };
        self.expect(Punct::RParen)?;
        Ok(ExprKind::Builtin(ty, name, args))
    }

    fn number(&mut self, text: Name) -> Parsed<ExprKind> {
        let span = self.span();
        match lex::number(&self.names[text]) {
            Ok(Number::Int { value, unsigned, longs, .. }) => {
                Ok(ExprKind::Literal(integer_type(value, unsigned, longs), value))
            }
            Ok(Number::Float { value, width, bare }) => {
                let scalar = match width {
                    FloatWidth::Half => Scalar::F16,
                    FloatWidth::Single => Scalar::F32,
                    FloatWidth::Double => Scalar::F64,
                };
                let message = "a floating-point literal should have a point, as in `1.0`";
                match (bare, scalar) {
                    (true, Scalar::F32) => self.diagnostics.warning(span, message),
                    (true, _) => self.diagnostics.error(span, message),
                    (false, _) => {}
                }
                Ok(ExprKind::Literal(scalar, float_bits(scalar, value)))
            }
            Err(message) => self.fail(span, message),
        }
    }

    /// One or more string literals, joined.
    pub(super) fn string(&mut self) -> Parsed<Vec<u8>> {
        if !matches!(self.peek(), TokenKind::Str(_)) {
            return self.expected("a string");
        }
        let mut bytes = Vec::new();
        while let TokenKind::Str(text) = self.peek() {
            bytes.extend(lex::unescape(&self.names[text]).or_else(|message| self.fail(self.span(), message))?);
            self.advance();
        }
        Ok(bytes)
    }
}
