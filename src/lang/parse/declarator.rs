//! Declarators: a name, with the pointers, dimensions and parameters around it.

use super::{Parsed, Parser, Role};
use crate::lang::lex::{Keyword, Punct, TokenKind};
use crate::lang::syntax::{Declarator, Derivation, Ident, Param, Qualifiers, Specifiers};

impl Parser<'_> {
    pub(super) fn declarator_with_name(&mut self) -> Parsed<Declarator> {
        let declarator = self.declarator()?;
        if declarator.name.is_some() { Ok(declarator) } else { self.expected("a name") }
    }

    /// Parses a declarator, and brings its name into scope.
    pub(super) fn named_declarator(&mut self, specifiers: &Specifiers) -> Parsed<Declarator> {
        let declarator = self.declarator_with_name()?;
        if let Some(Ident { name, .. }) = declarator.name {
            if specifiers.qualifiers.has(Keyword::Typedef) {
                self.declare(name, Role::Type);
            } else if declarator.params().is_none() {
                self.declare(name, Role::Value);
            }
        }
        Ok(declarator)
    }

    /// pointers: (`*` qualifier* | `&`)*
    pub(super) fn pointers(&mut self) -> Vec<Derivation> {
        let mut derivations = Vec::new();
        loop {
            if self.eat(Punct::And) {
                derivations.push(Derivation::Reference);
            } else if self.eat(Punct::Star) {
                let mut qualifiers = Qualifiers::default();
                while let TokenKind::Keyword(keyword @ (Keyword::Const | Keyword::Uniform | Keyword::Varying)) =
                    self.peek()
                {
                    qualifiers.add(keyword);
                    self.advance();
                }
                derivations.push(Derivation::Pointer(qualifiers));
            } else {
                return derivations;
            }
        }
    }

    /// declarator: pointers (name template-args? | `(` declarator `)`)? (`[` assignment? `]` | `(` param,* `)`)*
    pub(super) fn declarator(&mut self) -> Parsed<Declarator> {
        self.nested(|parser| {
            let start = parser.span();
            let mut derivations = parser.pointers();
            // A `(` here groups an inner declarator, unless it opens the parameters of an unnamed function.
            let is_group = parser.at(Punct::LParen)
                && match parser.peek_at(1) {
                    TokenKind::Punct(punct) => matches!(punct, Punct::Star | Punct::And | Punct::LParen),
                    TokenKind::Ident(_) => !parser.begins_type(1),
                    _ => false,
                };
            let mut declarator = if is_group {
                parser.advance();
                let inner = parser.declarator()?;
                parser.expect(Punct::RParen)?;
                inner
            } else {
                let name = parser.function_name();
                let has_args = name.is_some() && parser.at(Punct::Less);
                let template_args = if has_args { Some(parser.template_args()?) } else { None };
                Declarator { name, template_args, derivations: Vec::new(), span: start }
            };
            // The pointers apply first, then the suffixes from right to left, and then the inner declarator. So
            // `int *(*p)[2][3]` is a pointer to an array of 2 arrays of 3 pointers.
            let pointers = derivations.len();
            while let Some(suffix) = parser.declarator_suffix()? {
                derivations.push(suffix);
            }
            derivations[pointers..].reverse();
            derivations.append(&mut declarator.derivations);
            let span = declarator.name.map_or(start, |name| name.span);
            Ok(Declarator { derivations, span, ..declarator })
        })
    }

    /// Takes a name, which may be `operator` with its symbol.
    pub(super) fn function_name(&mut self) -> Option<Ident> {
        let ident = self.optional_ident()?;
        let names_operator = matches!(self.peek_at(1), TokenKind::Punct(Punct::LParen | Punct::Less));
        match self.peek() {
            TokenKind::Punct(symbol) if names_operator && &self.names[ident.name] == "operator" => {
                self.advance();
                let name = self.names.intern(&format!("operator{}", symbol.text()));
                Some(Ident { name, span: self.since(ident.span) })
            }
            _ => Some(ident),
        }
    }

    fn declarator_suffix(&mut self) -> Parsed<Option<Derivation>> {
        if self.eat(Punct::LBracket) {
            let length = if self.at(Punct::RBracket) { None } else { Some(self.assignment()?) };
            self.expect(Punct::RBracket)?;
            return Ok(Some(Derivation::Array(length)));
        }
        if !self.eat(Punct::LParen) {
            return Ok(None);
        }
        if self.peek_at(1) == TokenKind::Punct(Punct::RParen) {
            self.eat_keyword(Keyword::Void);
        }
        let params = if self.at(Punct::RParen) { Vec::new() } else { self.separated(Self::param)? };
        self.expect(Punct::RParen)?;
        Ok(Some(Derivation::Function(params)))
    }

    /// param: type-name (`=` initializer)?
    fn param(&mut self) -> Parsed<Param> {
        if self.at(Punct::Ellipsis) {
            return self.fail(self.span(), "a function cannot take a variable number of arguments");
        }
        let ty = self.type_name()?;
        Ok(Param { ty, default: if self.eat(Punct::Assign) { Some(self.initializer()?) } else { None } })
    }
}
